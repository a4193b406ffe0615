/* The launch's tables of sites and buffers. Records never move or change their keys, so they can be read
 * without the lock, and the NPU can tell them apart by address. */
#include "ascendc/bridge.h"

static size_t bucket_of(const int64_t *key)
{
    uint64_t bits = 0;
    for (int i = 0; i < JM_AC_KEY_WORDS; i++)
        bits = (bits + (uint64_t)key[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return (size_t)(bits >> 40) % JM_AC_BUCKETS;
}

static jm_ac_record *find(jm_ac_record *record, const int64_t *key)
{
    while (record && memcmp(record->key, key, sizeof record->key) != 0)
        record = record->next;
    return record;
}

void *jm_ac_intern(jm_ac_core *core, jm_ac_record_kind kind, const int64_t *key, size_t size,
                   void (*fill)(jm_ac_core *core, void *record, const void *context), const void *context)
{
    jm_ac_run *run = core->run;
    jm_ac_record *_Atomic *bucket = &run->records[kind][bucket_of(key)];
    jm_ac_record *record = find(*bucket, key);
    if (record)
        return record;
    pthread_mutex_lock(&run->lock);
    record = find(*bucket, key);
    if (!record) {
        record = jm_alloc(&run->arena, 1, size);
        if (record) {
            memcpy(record->key, key, sizeof record->key);
            fill(core, record, context);
            record->next = *bucket;
            *bucket = record;
        }
    }
    pthread_mutex_unlock(&run->lock);
    if (!record)
        jm_ac_out_of_memory(core);
    return record;
}

const void *jm_ac_next_record(const jm_ac_run *run, jm_ac_record_kind kind, const void *record)
{
    const jm_ac_record *last = record, *next = last ? last->next : NULL;
    for (size_t bucket = last ? bucket_of(last->key) + 1 : 0; !next && bucket < JM_AC_BUCKETS; bucket++)
        next = run->records[kind][bucket];
    return next;
}
