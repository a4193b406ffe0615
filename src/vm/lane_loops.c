/* Maps the iterations of a nest of independent loops to lanes. */
#include "vm/lanes.h"

enum { FULL_ENOUGH = 256 }; /* lanes; a batch this large is not worth giving up linear indices to grow */

#define ENDLESS (INT64_MAX / 4)

typedef struct nest {
    const jm_bounds *ranges;
    int depth;
    bool is_shared; /* among the present lanes, whose rows then mean nothing to it */
    int64_t start[JUMAR_MAX_RANK], extent[JUMAR_MAX_RANK], total;
} nest;

static nest measure(jm_batch *batch, const jm_step *step)
{
    nest loops = {step->ranges, step->count, step->kind == JM_STEP_SHARE, .total = 1};
    int lane = jm_first_active(batch);
    assert(loops.depth > 0 && loops.depth <= JUMAR_MAX_RANK);
    for (int d = 0; d < loops.depth; d++) {
        const jm_lanes *start = &batch->values[step->ranges[d].start],
                       *stop = &batch->values[step->ranges[d].stop];
        jm_decide_by(batch, start, step->loc);
        jm_decide_by(batch, stop, step->loc);
        loops.start[d] = jm_lane_value(batch, start, lane).i;
        int64_t end = jm_lane_value(batch, stop, lane).i;
        /* A loop that is cut short here would never have finished anyway. */
        uint64_t trips = end > loops.start[d] ? (uint64_t)end - (uint64_t)loops.start[d] : 0;
        loops.extent[d] = trips > ENDLESS ? ENDLESS : (int64_t)trips;
        if (__builtin_mul_overflow(loops.total, loops.extent[d], &loops.total) || loops.total > ENDLESS)
            loops.total = ENDLESS;
    }
    return loops;
}

static void locate(const nest *loops, int64_t iteration, int64_t *position)
{
    assert(loops->depth > 0 && loops->depth <= JUMAR_MAX_RANK);
    for (int d = loops->depth - 1; d > 0; d--) {
        position[d] = iteration % loops->extent[d];
        iteration /= loops->extent[d];
    }
    position[0] = iteration;
}

/* Gives the active lanes the iterations from `first` on, `stride` apart. */
static void list_indices(jm_batch *batch, const nest *loops, int64_t first, int stride)
{
    int64_t position[JUMAR_MAX_RANK];
    uint8_t *indices[JUMAR_MAX_RANK];
    int last = loops->depth - 1;
    for (int d = 0; d <= last; d++)
        indices[d] = jm_set_varying(batch, &batch->values[loops->ranges[d].index]);
    locate(loops, first, position);
    for (int lane = 0; lane < batch->lanes; lane++) {
        if (!jm_is_active(batch, lane))
            continue;
        for (int d = 0; d <= last; d++) {
            /* Lanes are written in order, so the next one overwrites the excess bytes. */
            int64_t index = loops->start[d] + position[d];
            memcpy(indices[d] + (size_t)lane * jm_size_of(batch->values[loops->ranges[d].index].dtype),
                   &index, sizeof index);
        }
        first += stride;
        position[last] += stride;
        if (position[last] >= loops->extent[last])
            locate(loops, first, position);
    }
}

/* The same for a full batch that stays within one trip of the outer loops. */
static bool set_linear_indices(jm_batch *batch, const nest *loops, int64_t first, int stride)
{
    int64_t position[JUMAR_MAX_RANK];
    int last = loops->depth - 1;
    locate(loops, first, position);
    int rows = loops->is_shared ? 1 : batch->rows, cols = batch->lanes / rows;
    if (position[last] + (int64_t)(cols - 1) * stride >= loops->extent[last] ||
        (last > 0 && position[last - 1] + rows > loops->extent[last - 1]))
        return false;
    for (int d = 0; d <= last; d++) {
        int step = d == last ? stride : 0, pitch = loops->is_shared ? step * batch->cols : d == last - 1;
        if (!jm_set_linear(batch, &batch->values[loops->ranges[d].index], loops->start[d] + position[d],
                           pitch, step))
            return false;
    }
    return true;
}

static void set_indices(jm_batch *batch, const nest *loops, int64_t first, int stride)
{
    if (batch->lanes == 1) {
        int64_t position[JUMAR_MAX_RANK];
        locate(loops, first, position);
        for (int d = 0; d < loops->depth; d++)
            jm_set_uniform(&batch->values[loops->ranges[d].index],
                           (jm_scalar){.i = loops->start[d] + position[d]}, 0);
    } else if (!jm_all_active(batch) || !set_linear_indices(batch, loops, first, stride)) {
        list_indices(batch, loops, first, stride);
    }
}

/* Whole rows of the innermost loop where they fit, else a part of one. */
static void shape_next(jm_batch *batch, const nest *loops, int64_t done, int width)
{
    int last = loops->depth - 1;
    int64_t cols = loops->extent[last];
    if (last == 0 || 2 * cols > width) {
        jm_shape_batch(batch, 1, (int)jm_min(width, cols - done % cols));
        return;
    }
    int64_t rows = jm_min(width / cols, (loops->total - done) / cols), trip = loops->extent[last - 1];
    if (trip >= FULL_ENOUGH / cols)
        rows = jm_min(rows, trip - done / cols % trip);
    jm_shape_batch(batch, (int)rows, (int)cols);
}

void jm_run_batches(jm_batch *batch, const jm_step *step)
{
    nest loops = measure(batch, step);
    int rows = batch->rows, cols = batch->cols;
    jm_mask active = batch->active;
    for (int64_t done = 0; done < loops.total && !batch->is_over; done += batch->lanes) {
        shape_next(batch, &loops, done, step->width);
        batch->active = (jm_mask){.count = batch->lanes};
        set_indices(batch, &loops, done, 1);
        jm_run_trip(batch, step);
        jm_keep_last_registers(batch);
    }
    jm_shape_batch(batch, rows, cols);
    batch->active = active;
}

/* The first `count` lanes of the active ones. */
static jm_mask first_lanes(const jm_batch *batch, int count, uint8_t *room)
{
    for (int lane = 0, left = count; lane < batch->lanes; lane++)
        left -= room[lane] = left > 0 && jm_is_active(batch, lane);
    return (jm_mask){room, count};
}

void jm_run_share(jm_batch *batch, const jm_step *step)
{
    nest loops = measure(batch, step);
    jm_mask workers = batch->active;
    int width = loops.total % (workers.count * step->width) == 0 ? step->width : 1;
    for (int64_t done = 0; done < loops.total && !batch->is_over; done += workers.count * width) {
        for (int turn = 0; turn < width; turn++) {
            batch->active = workers;
            if (loops.total - done < workers.count)
                batch->active = first_lanes(batch, (int)(loops.total - done), batch->scratch + step->area);
            set_indices(batch, &loops, done + turn, width);
            jm_run_trip(batch, step);
        }
    }
    batch->active = workers;
}
