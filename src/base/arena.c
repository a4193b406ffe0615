#include "base/arena.h"

#include "jumar.h"

#include <stdio.h>
#include <stdlib.h>

enum { CHUNK_BYTES = 64 * 1024 };

struct jm_chunk {
    struct jm_chunk *next;
    size_t capacity;
    _Alignas(16) unsigned char bytes[];
};

static void *exhausted(jm_arena *arena)
{
    if (arena->escape)
        longjmp(*arena->escape, JUMAR_NO_MEMORY);
    return NULL;
}

void *jm_alloc(jm_arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return exhausted(arena);
    bytes = (bytes + 15) & ~(size_t)15;

    if (!arena->chunks || bytes > arena->chunks->capacity - arena->used) {
        size_t capacity = bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES;
        struct jm_chunk *chunk = malloc(sizeof *chunk + capacity);
        if (!chunk)
            return exhausted(arena);
        chunk->next = arena->chunks;
        chunk->capacity = capacity;
        arena->chunks = chunk;
        arena->used = 0;
    }
    void *memory = arena->chunks->bytes + arena->used;
    arena->used += bytes;
    return memset(memory, 0, bytes);
}

char *jm_copy_string(jm_arena *arena, const char *text, size_t length)
{
    char *copy = jm_alloc(arena, length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

void *jm_grow(jm_arena *arena, void *items, int count, int *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    *capacity = count ? 2 * count : 4;
    void *larger = jm_alloc(arena, (size_t)*capacity, size);
    return count ? memcpy(larger, items, (size_t)count * size) : larger;
}

const char *jm_vformat(jm_arena *arena, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = jm_alloc(arena, size, 1);
    (void)vsnprintf(text, size, format, args);
    return text;
}

void jm_arena_free(jm_arena *arena)
{
    while (arena->chunks) {
        struct jm_chunk *chunk = arena->chunks;
        arena->chunks = chunk->next;
        free(chunk);
    }
    arena->used = 0;
}
