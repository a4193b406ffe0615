#include "base/names.h"

struct jm_name {
    const char *text;
    size_t length;
    int value;
};

static struct jm_name *find(const jm_names *names, const char *text, size_t length)
{
    uint32_t hash = 2166136261u; /* FNV-1a */
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 16777619u;
    for (size_t at = hash;; at++) {
        struct jm_name *entry = &names->entries[at & (names->capacity - 1)];
        if (!entry->text || (entry->length == length && memcmp(entry->text, text, length) == 0))
            return entry;
    }
}

int *jm_name_slot(jm_arena *arena, jm_names *names, const char *text, size_t length)
{
    if (2 * names->count >= names->capacity) {
        jm_names old = *names;
        names->capacity = old.capacity ? 4 * old.capacity : 64;
        names->entries = JM_NEW_ARRAY(arena, struct jm_name, names->capacity);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.entries[i].text)
                *find(names, old.entries[i].text, old.entries[i].length) = old.entries[i];
    }
    struct jm_name *entry = find(names, text, length);
    if (!entry->text) {
        *entry = (struct jm_name){text, length, 0};
        names->count++;
    }
    return &entry->value;
}
