/* Which bytes are defined, and where the others were first read. */
#include "check/checker.h"

#include <stdlib.h>

/* Stand-ins for an origin, until a read gives them one. */
enum { UNWRITTEN = JM_SOURCE_MASK, STRAY = UNWRITTEN - 1, MOST_SOURCES = STRAY - 1 };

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
    if (!shadow->details && !(shadow->details = malloc(sizeof *shadow->details))) {
        watch->out_of_memory = true;
        return false;
    }
    shadow->details->masks[block].defined = defined & bit ? UINT32_MAX : 0;
    shadow->details->masks[block].has_origin = 0;
    atomic_store_explicit(&shadow->defined[block / 64], defined & ~bit, memory_order_relaxed);
    shadow->detailed[block / 64] |= bit;
    shadow->is_used = true;
    return true;
}

void jm_define_bytes(jm_watch *watch, jm_shadow *shadow, int64_t offset, int64_t count)
{
    uint64_t block = (uint64_t)offset / JM_SHADOW_BLOCK;
    if (!jm_all_set(shadow->defined, block, block) && open_block(watch, shadow, block) &&
        (shadow->details->masks[block].defined |= jm_byte_mask(offset, count)) == UINT32_MAX)
        set_all(shadow->defined, block, block, false);
}

/* Marks those of `count` elements of 1 << `shift` bytes, all within one block, that have an origin. */
static void put_in_block(jm_watch *watch, jm_shadow *shadow, int64_t offset, int64_t count, int shift,
                         const jm_origin *origins)
{
    uint64_t block = (uint64_t)offset / JM_SHADOW_BLOCK;
    uint32_t undefined = 0;
    for (int64_t i = 0; i < count; i++)
        undefined |= origins[i] ? jm_byte_mask(offset + (i << shift), 1 << shift) : 0;
    if (!undefined || !open_block(watch, shadow, block))
        return;
    shadow->details->masks[block].defined &= ~undefined;
    shadow->details->masks[block].has_origin |= undefined;
    for (int64_t i = 0; i < count << shift; i++)
        shadow->details->origins[offset + i] = origins[i >> shift];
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

/* ---- Element by element ---- */

static jm_origin origin_for(jm_watch *watch, jm_cause cause, const jm_place *place, const jm_loc *loc,
                            int64_t begin, int64_t end)
{
    size_t count = watch->sources.count;
    for (size_t i = 0; i < count; i++) {
        const jm_source *source = &watch->sources.items[i];
        if (source->loc == loc && source->cause == cause && source->buffer == place->view->buffer)
            return (jm_origin)i + 1;
    }
    if (count == MOST_SOURCES || !JM_RESERVE(watch, watch->sources, count + 1))
        return 0;
    watch->sources.items[count] =
        (jm_source){cause, place->view->buffer, loc, place->base, {begin, end - begin, 0, 1}};
    return (jm_origin)++watch->sources.count;
}

/* Visits a view's elements in order, in pieces that are contiguous and lie within one 32-byte block. */
typedef struct walk {
    const jm_place *place;
    int shift; /* of the element size */
    int64_t cols;
    const int64_t *column_offsets; /* NULL when rows are contiguous */
    int64_t row, col, row_offset;
    int64_t offset, count, index; /* of the piece */
} walk;

/* In every layout an element's offset is a term for its row plus a term for its column. */
static walk start_walk(jm_watch *watch, const jm_place *place, bool by_bytes)
{
    const jm_view *view = place->view;
    int shift = __builtin_ctz((unsigned)jm_size_of(view->buffer->dtype));
    walk w = {.place = place,
              .shift = by_bytes ? 0 : shift,
              .cols = by_bytes ? view->cols << shift : view->cols,
              .row_offset = place->start};
    if (by_bytes || view->cols == 1 || (view->step == 1 && view->buffer->tiling.layout == JM_ROW_MAJOR))
        return w;
    if (!JM_RESERVE(watch, watch->column_offsets, view->cols)) {
        w.row = view->rows;
        return w;
    }
    for (int64_t col = 0, offset = 0; col < view->cols; col++) {
        jm_find_element(place, 0, col, &offset);
        watch->column_offsets.items[col] = offset - place->start;
    }
    w.column_offsets = watch->column_offsets.items;
    return w;
}

static inline bool step(walk *w)
{
    w->index += w->count;
    if ((w->col += w->count) == w->cols) {
        w->col = 0;
        if (++w->row < w->place->view->rows)
            jm_find_element(w->place, w->row, 0, &w->row_offset);
    }
    if (w->row >= w->place->view->rows)
        return false;
    const int64_t *offsets = w->column_offsets;
    w->offset = w->row_offset + (offsets ? offsets[w->col] : w->col << w->shift);
    int64_t most =
        jm_min(w->cols - w->col, jm_max(1, (JM_SHADOW_BLOCK - w->offset % JM_SHADOW_BLOCK) >> w->shift));
    w->count = offsets ? 1 : most;
    while (offsets && w->count < most &&
           offsets[w->col + w->count] == offsets[w->col] + (w->count << w->shift))
        w->count++;
    return true;
}

static void get_from_chip(const jm_shadow *shadow, const walk *w, jm_origin mask, jm_origin *origins)
{
    uint64_t block = (uint64_t)w->offset / JM_SHADOW_BLOCK;
    bool is_defined = jm_all_set(shadow->defined, block, block);
    if (is_defined || !(shadow->detailed[block / 64] >> block % 64 & 1)) {
        for (int64_t i = 0; i < w->count; i++)
            origins[i] = is_defined ? 0 : UNWRITTEN;
        return;
    }
    const jm_details *details = shadow->details;
    for (int64_t i = 0; i < w->count; i++) {
        uint32_t undefined =
            jm_byte_mask(w->offset + (i << w->shift), 1 << w->shift) & ~details->masks[block].defined;
        uint32_t named = undefined & details->masks[block].has_origin;
        origins[i] = named ? details->origins[block * JM_SHADOW_BLOCK + (uint64_t)__builtin_ctz(named)] & mask
                     : undefined ? UNWRITTEN
                                 : 0;
    }
}

static void get_from_tensor(const jm_watch *watch, const walk *w, jm_origin *origins)
{
    const jm_watched_tensor *tensor = tensor_of(watch, w->place);
    size_t index = (size_t)w->place->view->buffer->tensor;
    jm_origin kept = index < watch->scratch_origins.count ? watch->scratch_origins.items[index] : 0;
    for (int64_t i = 0; i < w->count; i++) {
        uint64_t unit = (uint64_t)(w->offset + (i << w->shift)) >> tensor->unit_shift;
        origins[i] = jm_all_set(tensor->defined, unit, unit) ? 0 : kept ? kept : UNWRITTEN;
    }
}

static bool is_stray(const jm_place *place, int64_t offset)
{
    return offset < place->base || offset >= place->base + place->view->buffer->bytes;
}

/* Replaces a stand-in by the origin that this read gives it. */
static void name_origins(jm_watch *watch, const jm_place *place, const jm_loc *loc, bool by_bytes,
                         jm_origin stand_in, jm_origin *origins)
{
    int64_t begin = INT64_MAX, end = 0, total = 0;
    for (walk w = start_walk(watch, place, by_bytes); step(&w); total += w.count) {
        for (int64_t i = 0; i < w.count; i++) {
            if (origins[w.index + i] == stand_in) {
                begin = jm_min(begin, w.offset + (i << w.shift));
                end = jm_max(end, w.offset + ((i + 1) << w.shift));
            }
        }
    }
    jm_origin origin =
        origin_for(watch, stand_in == STRAY ? JM_STRAY_READ : JM_NEVER_WRITTEN, place, loc, begin, end);
    for (int64_t i = 0; i < total; i++)
        origins[i] = origins[i] == stand_in ? origin : origins[i];
}

bool jm_load_origins(jm_watch *watch, const jm_place *place, const jm_loc *loc, bool by_bytes,
                     jm_origin *origins)
{
    if (jm_is_all_defined(watch, place))
        return false;
    bool strays = jm_strays(place), has_unwritten = false, has_stray = false;
    jm_origin any = 0;
    for (walk w = start_walk(watch, place, by_bytes); step(&w);) {
        jm_origin *piece = origins + w.index;
        if (place->memory == JM_GM)
            get_from_tensor(watch, &w, piece);
        else
            get_from_chip(&watch->shadows[place->memory], &w, by_bytes ? UINT32_MAX : JM_SOURCE_MASK, piece);
        for (int64_t i = 0; i < w.count; i++) {
            if (strays && is_stray(place, w.offset + (i << w.shift))) {
                piece[i] = STRAY;
                has_stray = true;
            }
            has_unwritten |= piece[i] == UNWRITTEN;
            any |= piece[i];
        }
    }
    if (has_unwritten)
        name_origins(watch, place, loc, by_bytes, UNWRITTEN, origins);
    if (has_stray)
        name_origins(watch, place, loc, by_bytes, STRAY, origins);
    return any != 0;
}

/* A workspace remembers which elements are undefined, but only one origin for all of them. */
static void put_in_tensor(jm_watch *watch, const walk *w, const jm_origin *origins)
{
    const jm_watched_tensor *tensor = tensor_of(watch, w->place);
    size_t tensors = (size_t)watch->launch->tensor_count;
    if (!tensor->defined || !JM_RESERVE(watch, watch->scratch_origins, tensors))
        return;
    if (!watch->scratch_origins.count)
        memset(watch->scratch_origins.items, 0, (watch->scratch_origins.count = tensors) * sizeof(jm_origin));
    for (int64_t i = 0; i < w->count; i++) {
        uint64_t unit = (uint64_t)(w->offset + (i << w->shift)) >> tensor->unit_shift;
        if (origins[i]) {
            watch->scratch_origins.items[w->place->view->buffer->tensor] = origins[i];
            atomic_fetch_and_explicit(&tensor->defined[unit / 64], ~(UINT64_C(1) << unit % 64),
                                      memory_order_relaxed);
        }
    }
}

void jm_store_origins(jm_watch *watch, const jm_place *place, bool by_bytes, const jm_origin *origins)
{
    jm_define(watch, place);
    for (walk w = start_walk(watch, place, by_bytes); step(&w);) {
        if (place->memory == JM_GM)
            put_in_tensor(watch, &w, origins + w.index);
        else
            put_in_block(watch, &watch->shadows[place->memory], w.offset, w.count, w.shift,
                         origins + w.index);
    }
}

void jm_mark_stray_write(jm_watch *watch, const jm_place *place, const jm_loc *loc)
{
    jm_origin origin = origin_for(watch, JM_STRAY_WRITE, place, loc, place->footprint.begin, place->end);
    for (walk w = start_walk(watch, place, false); step(&w);)
        for (int64_t i = 0; i < w.count; i++)
            if (is_stray(place, w.offset + (i << w.shift)))
                put_in_block(watch, &watch->shadows[place->memory], w.offset + (i << w.shift), 1, w.shift,
                             &origin);
}
