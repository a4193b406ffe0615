/* Which bytes are defined, and the origins of the others. */
#include "check/checker.h"

#include <stdlib.h>

/* ---- Bits. Blocks on several threads may share a word of a tensor's bits. ---- */

static inline void set_mask(_Atomic uint64_t *bits, uint64_t word, uint64_t mask, bool is_shared)
{
    uint64_t old = jm_word_at(bits, word);
    if (!is_shared)
        atomic_store_explicit(&bits[word], old | mask, memory_order_relaxed);
    else if (mask & ~old)
        atomic_fetch_or_explicit(&bits[word], mask, memory_order_relaxed);
}

static inline void set_all(_Atomic uint64_t *bits, uint64_t first, uint64_t last, bool is_shared)
{
    uint64_t mask = UINT64_MAX << first % 64;
    for (uint64_t word = first / 64; word < last / 64; word++, mask = UINT64_MAX)
        set_mask(bits, word, mask, is_shared && mask != UINT64_MAX);
    set_mask(bits, last / 64, mask & UINT64_MAX >> (63 - last % 64), is_shared);
}

/* ---- Blocks of on-chip memory ---- */

void jm_reset_shadows(jm_watch *watch)
{
    for (int i = JM_UB; i < JM_BLOCK_MEMORIES; i++) {
        jm_shadow *shadow = &watch->shadows[i];
        if (shadow->is_used) {
            memset((void *)shadow->defined, 0, sizeof shadow->defined);
            memset(shadow->detailed, 0, sizeof shadow->detailed);
        }
        shadow->is_used = false;
    }
    watch->sources.count = watch->scratch_origins.count = 0;
}

/* Gives a block details that say what it holds now, for changing them. False when out of memory. */
static inline bool open_block(jm_watch *watch, jm_shadow *shadow, uint64_t block)
{
    uint64_t bit = UINT64_C(1) << block % 64, defined = jm_word_at(shadow->defined, block / 64);
    if (shadow->detailed[block / 64] & bit & ~defined)
        return true;
    if (!shadow->details)
        shadow->details = malloc(sizeof *shadow->details);
    if (!shadow->details) {
        watch->out_of_memory = true;
        return false;
    }
    shadow->details->blocks[block].defined = defined & bit ? UINT32_MAX : 0;
    shadow->details->blocks[block].has_origin = 0;
    atomic_store_explicit(&shadow->defined[block / 64], defined & ~bit, memory_order_relaxed);
    shadow->detailed[block / 64] |= bit;
    shadow->is_used = true;
    return true;
}

void jm_define_bytes(jm_watch *watch, jm_shadow *shadow, int64_t offset, int64_t count)
{
    uint64_t block = (uint64_t)offset / JM_SHADOW_BLOCK;
    if (jm_all_set(shadow->defined, block, block) || !open_block(watch, shadow, block))
        return;
    shadow->details->blocks[block].defined |= jm_byte_mask(offset, count);
    if (shadow->details->blocks[block].defined == UINT32_MAX)
        set_all(shadow->defined, block, block, false);
}

/* Gives an origin to some bytes of a block. */
static void mark_bytes(jm_watch *watch, jm_shadow *shadow, uint64_t block, uint32_t bytes, jm_origin origin)
{
    if (!open_block(watch, shadow, block))
        return;
    struct jm_block_details *details = &shadow->details->blocks[block];
    jm_origin *each = &shadow->details->origins[block * JM_SHADOW_BLOCK];
    if (!(details->has_origin & ~details->defined & ~bytes) || details->shared == origin) {
        details->shared = origin;
    } else {
        for (int i = 0; i < JM_SHADOW_BLOCK; i++)
            each[i] = bytes >> i & 1 ? origin : details->shared ? details->shared : each[i];
        details->shared = 0;
    }
    details->defined &= ~bytes;
    details->has_origin |= bytes;
}

void jm_mark_range(jm_watch *watch, jm_shadow *shadow, int64_t begin, int64_t end, jm_origin origin)
{
    for (int64_t next; begin < end; begin = next) {
        next = jm_min(end, (begin | (JM_SHADOW_BLOCK - 1)) + 1);
        mark_bytes(watch, shadow, (uint64_t)begin / JM_SHADOW_BLOCK, jm_byte_mask(begin, next - begin),
                   origin);
    }
}

static bool range_is_defined(const jm_shadow *shadow, int64_t begin, int64_t end)
{
    int64_t first = jm_min(end, (begin + JM_SHADOW_BLOCK - 1) & -JM_SHADOW_BLOCK),
            last = jm_max(first, end & -JM_SHADOW_BLOCK);
    return (begin == first || jm_bytes_are_defined(shadow, begin, first - begin)) &&
           (first == last || jm_all_set(shadow->defined, (uint64_t)first / JM_SHADOW_BLOCK,
                                        (uint64_t)last / JM_SHADOW_BLOCK - 1)) &&
           (last == end || jm_bytes_are_defined(shadow, last, end - last));
}

static void define_range(jm_watch *watch, jm_shadow *shadow, int64_t begin, int64_t end)
{
    int64_t first = jm_min(end, (begin + JM_SHADOW_BLOCK - 1) & -JM_SHADOW_BLOCK),
            last = jm_max(first, end & -JM_SHADOW_BLOCK);
    if (begin < first)
        jm_define_bytes(watch, shadow, begin, first - begin);
    if (first < last)
        set_all(shadow->defined, (uint64_t)first / JM_SHADOW_BLOCK, (uint64_t)last / JM_SHADOW_BLOCK - 1,
                false);
    if (last < end)
        jm_define_bytes(watch, shadow, last, end - last);
}

/* ---- Whole places ---- */

static const jm_watched_tensor *tensor_of(const jm_watch *watch, const jm_place *place)
{
    return &watch->check->tensors[place->view->buffer->tensor];
}

static bool run_is_defined(const jm_watch *watch, const jm_place *place, int64_t begin, int64_t end)
{
    if (place->memory != JM_GM)
        return range_is_defined(&watch->shadows[place->memory], begin, end);
    const jm_watched_tensor *tensor = tensor_of(watch, place);
    return jm_all_set(tensor->defined, (uint64_t)begin >> tensor->unit_shift,
                      (uint64_t)(end - 1) >> tensor->unit_shift);
}

bool jm_is_all_defined(const jm_watch *watch, const jm_place *place)
{
    if (jm_strays(place))
        return false;
    if (place->memory == JM_GM ? !tensor_of(watch, place)->defined || !place->is_inside
                               : jm_span_is_defined(watch, place))
        return true;
    for (int64_t layer = 0; layer < place->layers; layer++) {
        jm_footprint bytes = jm_layer_of(place, layer);
        for (int64_t i = 0, begin = bytes.begin; i < bytes.count; i++, begin += bytes.pitch)
            if (!run_is_defined(watch, place, begin, begin + bytes.run))
                return false;
    }
    return true;
}

static void define_in_tensor(const jm_watched_tensor *tensor, const jm_place *place)
{
    for (int64_t layer = 0; tensor->defined && layer < place->layers; layer++) {
        jm_footprint bytes = jm_layer_of(place, layer);
        if (!place->is_inside && !jm_clip_footprint(&bytes, 0, place->capacity))
            continue;
        for (int64_t i = 0, begin = bytes.begin; i < bytes.count; i++, begin += bytes.pitch)
            set_all(tensor->defined, (uint64_t)begin >> tensor->unit_shift,
                    (uint64_t)(begin + bytes.run - 1) >> tensor->unit_shift, true);
    }
}

void jm_define(jm_watch *watch, const jm_place *place)
{
    if (place->memory == JM_GM) {
        define_in_tensor(tensor_of(watch, place), place);
        return;
    }
    jm_shadow *shadow = &watch->shadows[place->memory];
    if (jm_span_is_defined(watch, place))
        return;
    shadow->is_used = true;
    for (int64_t layer = 0; layer < place->layers; layer++) {
        jm_footprint bytes = jm_layer_of(place, layer);
        for (int64_t i = 0, begin = bytes.begin; i < bytes.count; i++, begin += bytes.pitch)
            define_range(watch, shadow, begin, begin + bytes.run);
    }
}
