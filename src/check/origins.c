/* Moves origins between the shadows and arrays that have one for each element of a view. Undefined elements
 * come in stretches, so both directions work a stretch at a time. */
#include "check/checker.h"

/* Visits a view's elements in order, in pieces that are contiguous in memory. */
typedef struct walk {
    const jm_place *place;
    int shift; /* of the element size */
    int64_t cols;
    const int64_t *column_offsets; /* NULL when rows are contiguous */
    int64_t row, col, row_offset;
    int64_t begin, end, count, index; /* of the piece */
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
    w->col += w->count;
    if (w->col == w->cols) {
        w->col = 0;
        if (++w->row < w->place->view->rows)
            jm_find_element(w->place, w->row, 0, &w->row_offset);
    }
    if (w->row >= w->place->view->rows)
        return false;
    const int64_t *offsets = w->column_offsets;
    w->count = offsets ? 1 : w->cols;
    while (offsets && w->col + w->count < w->cols &&
           offsets[w->col + w->count] == offsets[w->col] + (w->count << w->shift))
        w->count++;
    w->begin = w->row_offset + (offsets ? offsets[w->col] : 0);
    w->end = w->begin + (w->count << w->shift);
    return true;
}

/* Where the piece enters and leaves its on-chip buffer. */
static void find_inside(const walk *w, int64_t *first, int64_t *last)
{
    int64_t whole = -(INT64_C(1) << w->shift), base = w->place->base;
    *first = jm_min(w->end, jm_max(w->begin, base));
    *last = jm_max(*first, jm_min(w->end, base + (w->place->view->buffer->bytes & whole)));
}

/* ---- Sources ---- */

/* One access, which may be the first to meet undefined bytes. */
typedef struct encounter {
    jm_watch *watch;
    const jm_place *place;
    const jm_loc *loc;
    size_t known_sources;
} encounter;

/* The origin that the access gives to these bytes. A source describes the first access of its site. */
static jm_origin origin_for(const encounter *e, jm_cause cause, int64_t begin, int64_t end)
{
    jm_watch *watch = e->watch;
    size_t index = 0, count = watch->sources.count;
    jm_source *source = watch->sources.items;
    while (index < count && !(source[index].loc == e->loc && source[index].cause == cause &&
                              source[index].buffer == e->place->view->buffer))
        index++;
    if (index == count) {
        if (count == JM_SOURCE_MASK || !JM_RESERVE(watch, watch->sources, count + 1))
            return 0;
        watch->sources.items[watch->sources.count++] =
            (jm_source){cause, e->place->view->buffer, e->loc, e->place->base, {begin, end - begin, 0, 1}};
    } else if (index >= e->known_sources) {
        jm_footprint *bytes = &source[index].bytes;
        int64_t first = jm_min(begin, bytes->begin);
        *bytes = (jm_footprint){first, jm_max(end, bytes->begin + bytes->run) - first, 0, 1};
    }
    return (jm_origin)index + 1;
}

/* ---- Loading ---- */

typedef struct loading {
    encounter encounter;
    walk walk;
    jm_origin mask, any;
    jm_origin *origins;
} loading;

static void give(loading *l, int64_t begin, int64_t end, jm_origin origin)
{
    jm_origin *origins = l->origins + l->walk.index + ((begin - l->walk.begin) >> l->walk.shift);
    for (int64_t i = 0, count = (end - begin) >> l->walk.shift; i < count; i++)
        origins[i] = origin;
    l->any |= origin;
}

static void give_new(loading *l, int64_t begin, int64_t end, jm_cause cause)
{
    if (begin < end)
        give(l, begin, end, origin_for(&l->encounter, cause, begin, end));
}

enum { UNWRITTEN = -1, MIXED = -2 };

/* The one origin of some bytes of a block, 0 if they are defined, or one of the above. */
static inline int64_t origin_in_block(const jm_shadow *shadow, uint64_t block, uint32_t bytes)
{
    if (jm_word_at(shadow->defined, block / 64) >> block % 64 & 1)
        return 0;
    if (!(shadow->detailed[block / 64] >> block % 64 & 1))
        return UNWRITTEN;
    const struct jm_block_details *details = &shadow->details->blocks[block];
    uint32_t undefined = bytes & ~details->defined, named = undefined & details->has_origin;
    if (!undefined)
        return 0;
    return named == bytes && details->shared ? (int64_t)details->shared
           : !named && undefined == bytes    ? UNWRITTEN
                                             : MIXED;
}

/* An element is undefined if any of its bytes is. */
static int64_t origin_of_element(const jm_shadow *shadow, int64_t offset, int64_t size)
{
    uint64_t block = (uint64_t)offset / JM_SHADOW_BLOCK;
    const struct jm_block_details *details = &shadow->details->blocks[block];
    uint32_t undefined = jm_byte_mask(offset, size) & ~details->defined,
             named = undefined & details->has_origin;
    if (!named)
        return undefined ? UNWRITTEN : 0;
    return details->shared
               ? details->shared
               : shadow->details->origins[block * JM_SHADOW_BLOCK + (uint64_t)__builtin_ctz(named)];
}

/* A stretch of elements with one origin, which is given out when the next one differs. */
typedef struct stretch {
    int64_t begin, origin;
} stretch;

static inline void continue_with(loading *l, stretch *s, int64_t offset, int64_t origin)
{
    if (origin == s->origin)
        return;
    if (s->origin == UNWRITTEN)
        give_new(l, s->begin, offset, JM_NEVER_WRITTEN);
    else
        give(l, s->begin, offset, (jm_origin)s->origin & l->mask);
    *s = (stretch){offset, origin};
}

static void load_from_chip(loading *l)
{
    const jm_shadow *shadow = &l->encounter.watch->shadows[l->walk.place->memory];
    int64_t size = INT64_C(1) << l->walk.shift, first, last;
    find_inside(&l->walk, &first, &last);
    give_new(l, l->walk.begin, first, JM_STRAY_READ);
    give_new(l, last, l->walk.end, JM_STRAY_READ);
    stretch s = {first, 0};
    for (int64_t at = first, next; at < last; at = next) {
        next = jm_min(last, (at | (JM_SHADOW_BLOCK - 1)) + 1);
        int64_t origin = origin_in_block(shadow, (uint64_t)at / JM_SHADOW_BLOCK, jm_byte_mask(at, next - at));
        if (origin != MIXED)
            continue_with(l, &s, at, origin);
        for (; origin == MIXED && at < next; at += size)
            continue_with(l, &s, at, origin_of_element(shadow, at, size));
    }
    continue_with(l, &s, last, MIXED);
}

static void load_from_tensor(loading *l)
{
    const jm_watch *watch = l->encounter.watch;
    size_t index = (size_t)l->walk.place->view->buffer->tensor;
    const jm_watched_tensor *tensor = &watch->check->tensors[index];
    jm_origin kept = index < watch->scratch_origins.count ? watch->scratch_origins.items[index] : 0;
    stretch s = {l->walk.begin, 0};
    for (int64_t at = l->walk.begin; at < l->walk.end; at += INT64_C(1) << l->walk.shift) {
        uint64_t unit = (uint64_t)at >> tensor->unit_shift;
        continue_with(l, &s, at,
                      jm_all_set(tensor->defined, unit, unit) ? 0
                      : kept                                  ? (int64_t)kept
                                                              : UNWRITTEN);
    }
    continue_with(l, &s, l->walk.end, MIXED);
}

bool jm_load_origins(jm_watch *watch, const jm_place *place, const jm_loc *loc, bool by_bytes,
                     jm_origin *origins)
{
    if (jm_is_all_defined(watch, place))
        return false;
    loading l = {{watch, place, loc, watch->sources.count},
                 start_walk(watch, place, by_bytes),
                 by_bytes ? UINT32_MAX : JM_SOURCE_MASK,
                 0,
                 origins};
    while (step(&l.walk)) {
        if (place->memory == JM_GM)
            load_from_tensor(&l);
        else
            load_from_chip(&l);
    }
    return l.any != 0;
}

/* ---- Storing ---- */

int64_t jm_stretch_length(const jm_origin *origins, int64_t count)
{
    enum { AT_ONCE = 16 };
    int64_t length = 1;
    while (length + AT_ONCE <= count &&
           memcmp(origins + length - 1, origins + length, AT_ONCE * sizeof *origins) == 0)
        length += AT_ONCE;
    while (length < count && origins[length] == origins[0])
        length++;
    return length;
}

/* A workspace remembers which elements are undefined, but only one origin for all of them. */
static void mark_in_tensor(jm_watch *watch, int index, int64_t begin, int64_t end, jm_origin origin)
{
    const jm_watched_tensor *tensor = &watch->check->tensors[index];
    size_t tensors = (size_t)watch->launch->tensor_count;
    if (!tensor->defined || !JM_RESERVE(watch, watch->scratch_origins, tensors))
        return;
    if (!watch->scratch_origins.count)
        memset(watch->scratch_origins.items, 0, tensors * sizeof(jm_origin));
    watch->scratch_origins.count = tensors;
    watch->scratch_origins.items[index] = origin;
    uint64_t last = (uint64_t)(end - 1) >> tensor->unit_shift;
    for (uint64_t unit = (uint64_t)begin >> tensor->unit_shift; unit <= last; unit = (unit | 63) + 1) {
        uint64_t mask =
            UINT64_MAX << unit % 64 & (unit / 64 == last / 64 ? UINT64_MAX >> (63 - last % 64) : UINT64_MAX);
        atomic_fetch_and_explicit(&tensor->defined[unit / 64], ~mask, memory_order_relaxed);
    }
}

void jm_store_origins(jm_watch *watch, const jm_place *place, bool by_bytes, const jm_origin *origins)
{
    jm_define(watch, place);
    for (walk w = start_walk(watch, place, by_bytes); step(&w);) {
        for (int64_t i = 0, length; i < w.count; i += length) {
            length = jm_stretch_length(origins + w.index + i, w.count - i);
            jm_origin origin = origins[w.index + i];
            int64_t begin = w.begin + (i << w.shift), end = begin + (length << w.shift);
            if (origin && place->memory == JM_GM)
                mark_in_tensor(watch, place->view->buffer->tensor, begin, end, origin);
            else if (origin)
                jm_mark_range(watch, &watch->shadows[place->memory], begin, end, origin);
        }
    }
}

void jm_mark_stray_write(jm_watch *watch, const jm_place *place, const jm_loc *loc)
{
    encounter e = {watch, place, loc, watch->sources.count};
    jm_origin origin = origin_for(&e, JM_STRAY_WRITE, place->footprint.begin, place->end);
    for (walk w = start_walk(watch, place, false); origin && step(&w);) {
        int64_t first, last;
        find_inside(&w, &first, &last);
        jm_mark_range(watch, &watch->shadows[place->memory], w.begin, first, origin);
        jm_mark_range(watch, &watch->shadows[place->memory], last, w.end, origin);
    }
}
