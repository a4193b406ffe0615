#include "npu/place.h"

#include <inttypes.h>

/* Beyond any memory, yet small enough that a few such offsets can be added. */
#define FARTHEST (INT64_C(1) << 56)

static inline bool is_near(int64_t offset)
{
    return offset > -FARTHEST && offset < FARTHEST;
}

static inline bool scale(int64_t a, int64_t b, int64_t *product)
{
    return !__builtin_mul_overflow(a, b, product) && is_near(*product);
}

static inline bool find_base(const jm_view *view, int64_t *base)
{
    if (!scale(view->slot, view->buffer->version_bytes, base))
        return false;
    *base += view->buffer->space == JM_GM ? 0 : view->buffer->address;
    return true;
}

/* One direction of a view, in ascending addresses. */
typedef struct axis {
    int64_t count, stride, span;
} axis;

static inline bool make_axis(int64_t count, int64_t stride, int size, axis *out, int64_t *lowest)
{
    if (count == 1 || stride == 0) {
        *out = (axis){1, 0, 0};
        return true;
    }
    out->count = count;
    if (!scale(stride, size, &out->stride) || !scale(out->stride, count - 1, &out->span))
        return false;
    if (stride < 0) {
        *lowest += out->span;
        *out = (axis){count, -out->stride, -out->span};
    }
    return true;
}

/* Repeats the footprint along an axis whose stride is no less than the earlier ones'. */
static inline void extend(jm_place *place, axis along)
{
    jm_footprint *footprint = &place->footprint;
    if (along.count == 1)
        return;
    if (footprint->count == 1 && along.stride <= footprint->run) {
        footprint->run += along.span;
    } else if (footprint->count == 1) {
        footprint->pitch = along.stride;
        footprint->count = along.count;
    } else if (along.stride == footprint->count * footprint->pitch) {
        footprint->count *= along.count;
    } else {
        place->layers = along.count;
        place->layer_pitch = along.stride;
    }
}

static inline bool measure_rows(jm_place *place)
{
    const jm_view *view = place->view;
    int size = jm_size_of(view->buffer->dtype);
    if (!scale(view->offset, size, &place->start))
        return false;
    place->start += place->base;
    int64_t lowest = place->start;
    axis across, down;
    if (!make_axis(view->cols, view->step, size, &across, &lowest) ||
        !make_axis(view->rows, view->pitch, size, &down, &lowest))
        return false;
    place->footprint = (jm_footprint){lowest, size, 0, 1};
    bool is_by_rows = across.stride <= down.stride;
    extend(place, is_by_rows ? across : down);
    extend(place, is_by_rows ? down : across);
    place->end = lowest + across.span + down.span + size;
    return true;
}

/* The last two dimensions of a buffer in fractals. */
static int64_t tile_cols(const jm_placement *buffer)
{
    return jm_max(1, buffer->shape[buffer->rank - 1]);
}

static int64_t tile_rows(const jm_placement *buffer)
{
    return buffer->rank > 1 ? jm_max(1, buffer->shape[buffer->rank - 2]) : 1;
}

/* A view's first element: the elements stored before its tile, and its position in the tile. */
typedef struct corner {
    int64_t tile, row, col;
} corner;

static bool find_corner(const jm_view *view, corner *at)
{
    enum { LARGEST = 1 << 24 };
    *at = (corner){0, 0, 0};
    if (view->offset < 0 || view->offset > LARGEST || view->rows > LARGEST || view->cols > LARGEST)
        return false;
    if (view->offset) {
        const jm_placement *buffer = view->buffer;
        int64_t rows = tile_rows(buffer), cols = tile_cols(buffer), row = view->offset / cols;
        *at =
            (corner){row / rows * buffer->tiling.rows * buffer->tiling.cols, row % rows, view->offset % cols};
    }
    return true;
}

bool jm_find_rectangle(const jm_view *view, uint8_t *base, jm_matrix *matrix)
{
    const jm_placement *buffer = view->buffer;
    corner at;
    find_corner(view, &at);
    *matrix = jm_tiled_matrix(base + at.tile * jm_size_of(buffer->dtype), buffer->dtype, &buffer->tiling);
    matrix->rows.start = at.row;
    matrix->cols.start = at.col;
    return (view->step == 1 || view->cols == 1) && (view->pitch == tile_cols(buffer) || view->rows == 1);
}

/* The number of groups of `unit`, a power of two, that [first, first + count) reaches into. */
static int64_t groups(int64_t first, int64_t count, int unit)
{
    int shift = __builtin_ctz((unsigned)unit);
    return ((first + count - 1) >> shift) - (first >> shift) + 1;
}

static bool measure_fractals(jm_place *place)
{
    const jm_view *view = place->view;
    const jm_tiling *tiling = &view->buffer->tiling;
    corner at;
    if (!find_corner(view, &at))
        return false;
    int size = jm_size_of(view->buffer->dtype), c0 = tiling->c0;
    int64_t first, run, pitch, count; /* in elements */
    if (tiling->layout == JM_ZN) {
        first = (at.row & -c0) * tiling->cols + at.col * c0;
        run = view->cols * c0, pitch = tiling->cols * c0, count = groups(at.row, view->rows, c0);
    } else if (tiling->layout == JM_ZZ) {
        first = (at.row & -16) * tiling->cols + (at.col & -c0) * 16;
        run = groups(at.col, view->cols, c0) * 16 * c0, pitch = tiling->cols * 16;
        count = groups(at.row, view->rows, 16);
    } else {
        first = (at.col & -c0) * tiling->rows + at.row * c0;
        run = view->rows * c0, pitch = tiling->rows * c0, count = groups(at.col, view->cols, c0);
    }
    int64_t tile = place->base + at.tile * size;
    place->start = tile + (view->offset ? jm_tiling_offset(tiling, at.row, at.col) * size : 0);
    place->footprint = (jm_footprint){tile + first * size, run * size, 0, 1};
    extend(place, (axis){count, pitch * size, (count - 1) * pitch * size});
    place->end = jm_footprint_end(&place->footprint);
    return true;
}

void jm_measure(jm_place *place)
{
    bool is_row_major = place->view->buffer->tiling.layout == JM_ROW_MAJOR;
    place->layers = 1;
    place->layer_pitch = 0;
    if (find_base(place->view, &place->base) &&
        (is_row_major ? measure_rows(place) : measure_fractals(place))) {
        place->is_inside = place->footprint.begin >= 0 && place->end <= place->capacity;
        return;
    }
    place->base = place->start = place->end = place->layers = 0;
    place->footprint = (jm_footprint){0, 0, 0, 1};
    place->is_inside = false;
}

bool jm_find_element(const jm_place *place, int64_t row, int64_t col, int64_t *offset)
{
    const jm_view *view = place->view;
    const jm_tiling *tiling = &view->buffer->tiling;
    int size = jm_size_of(view->buffer->dtype);
    int64_t base, element, down, across;
    corner at;
    if (tiling->layout != JM_ROW_MAJOR && find_corner(view, &at))
        element = at.tile + jm_tiling_offset(tiling, at.row + row, at.col + col);
    else if (is_near(view->offset) && scale(row, view->pitch, &down) && scale(col, view->step, &across))
        element = view->offset + down + across;
    else
        return false;
    if (!find_base(view, &base))
        return false;
    *offset = base + element * size;
    return *offset >= 0 && *offset + size <= place->capacity;
}

/* The row-major position of the element that is stored `stored` elements into a buffer. Padding counts as
 * the nearest real element. */
static int64_t logical_position(const jm_placement *buffer, int64_t stored)
{
    const jm_tiling *tiling = &buffer->tiling;
    if (tiling->layout == JM_ROW_MAJOR)
        return stored;
    int64_t c0 = tiling->c0, elements = jm_max(1, tiling->rows * tiling->cols), within = stored % elements;
    int64_t line = within / c0, row = line % tiling->rows, col = line / tiling->rows * c0 + within % c0;
    if (tiling->layout == JM_ZN) {
        row = line / tiling->cols * c0 + within % c0;
        col = line % tiling->cols;
    } else if (tiling->layout == JM_ZZ) {
        row = within / (16 * tiling->cols) * 16 + line % 16;
        col = line / 16 * c0 % tiling->cols + within % c0;
    }
    int64_t rows = tile_rows(buffer), cols = tile_cols(buffer);
    return (stored / elements * rows + jm_min(row, rows - 1)) * cols + jm_min(col, cols - 1);
}

void jm_describe_range(jm_text *text, const jm_placement *buffer, int64_t base, const jm_footprint *footprint)
{
    int size = jm_size_of(buffer->dtype);
    int64_t first = (footprint->begin - base) / size, last = (jm_footprint_end(footprint) - 1 - base) / size;
    if (first < 0 || buffer->rank == 0) {
        jm_text_printf(text, "elements %" PRId64 " to %" PRId64 " of %s", first, last, buffer->name);
        return;
    }
    first = logical_position(buffer, first);
    last = logical_position(buffer, last);
    int64_t low[JUMAR_MAX_RANK] = {0}, high[JUMAR_MAX_RANK] = {0};
    for (int d = buffer->rank - 1; d > 0; d--) {
        int64_t extent = jm_max(1, buffer->shape[d]);
        low[d] = first % extent, high[d] = last % extent;
        first /= extent, last /= extent;
        if (first != last &&
            (high[d] < low[d] || (footprint->count == 1 && buffer->tiling.layout == JM_ROW_MAJOR)))
            low[d] = 0, high[d] = extent - 1;
    }
    low[0] = first, high[0] = last;
    jm_text_put(text, buffer->name);
    for (int d = 0; d < buffer->rank; d++) {
        jm_text_printf(text, "%s%" PRId64, d ? ", " : "[", low[d]);
        if (high[d] != low[d])
            jm_text_printf(text, ":%" PRId64, high[d] + 1);
    }
    jm_text_put(text, "]");
}
