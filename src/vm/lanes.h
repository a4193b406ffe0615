/* The state of a running task, and the operations on batches of lanes. */
#ifndef JM_VM_LANES_H
#define JM_VM_LANES_H

#include "vm/task.h"

typedef struct jm_mask {
    const uint8_t *on; /* 0 or 1 for each lane; not read when all or none are */
    int count;
} jm_mask;

typedef struct jm_read {
    const jm_buffer *buffer;
    int64_t where[6];
} jm_read;

typedef struct jm_batch {
    jm_access *access;
    jm_core *core;
    const jm_run *run;
    const jm_tile_library *tiles;
    const jm_task_code *task;
    uint8_t *scratch;
    jm_lanes *values;
    int rows, cols, lanes;
    int true_lanes,
        first_lane; /* while the rows are a loop's trips: how many there are, and whose turn it is */
    jm_mask active;
    struct jm_loop_masks *loop;
    jm_effort *effort; /* NULL unless the clock is on */
    jm_read reads[4];  /* the latest that all lanes took part in */
    unsigned trips, read_count;
    bool is_over; /* the launch is */
} jm_batch;

static inline bool jm_all_active(const jm_batch *batch)
{
    return batch->active.count == batch->lanes;
}

static inline bool jm_is_active(const jm_batch *batch, int lane)
{
    return jm_all_active(batch) || batch->active.on[lane];
}

static inline int jm_first_active(const jm_batch *batch)
{
    int lane = 0;
    while (!jm_is_active(batch, lane))
        lane++;
    return lane;
}

static inline void jm_shape_batch(jm_batch *batch, int rows, int cols)
{
    batch->rows = rows;
    batch->cols = cols;
    batch->lanes = rows * cols;
}

/* Room that any step may use while it runs. */
static inline uint8_t *jm_spare(const jm_batch *batch, int index)
{
    return batch->scratch + (size_t)index * jm_value_area(batch->task);
}

static inline jm_origin *jm_area_origins(const jm_batch *batch, uint8_t *area)
{
    return (jm_origin *)(area + jm_element_area(batch->task));
}

static inline jm_origin jm_origin_at(const jm_lanes *value, int lane)
{
    return value->origins && value->origins[lane] ? value->origins[lane] : value->origin;
}

static inline bool jm_may_be_undefined(const jm_lanes *value)
{
    return value->origins || value->origin;
}

static inline void jm_set_form(jm_lanes *value, jm_spread spread, int64_t pitch, int64_t step)
{
    value->spread = spread;
    value->pitch = pitch;
    value->step = step;
    value->origins = NULL;
    value->origin = 0;
}

static inline void jm_set_uniform(jm_lanes *value, jm_scalar scalar, jm_origin origin)
{
    jm_set_form(value, JM_UNIFORM, 0, 0);
    value->first = scalar;
    value->origin = origin;
}

/* ---- Control (lanes.c, lane_loops.c, lane_trips.c) ---- */

/* Runs a loop's body once. Afterwards the active lanes are those that did not break. */
void jm_run_trip(jm_batch *batch, const jm_step *loop);
void jm_run_batches(jm_batch *batch, const jm_step *step);
void jm_run_share(jm_batch *batch, const jm_step *step);
/* Runs the trips that all lanes have in common, if that is worth while, and leaves the rest. */
void jm_run_trips_together(jm_batch *batch, const jm_step *loop);
/* An assignment to a running total, and a store to one, in such a batch. */
void jm_add_to_cell(jm_batch *batch, const jm_step *step);
void jm_add_to_element(jm_batch *batch, const jm_step *step);
/* Reports an active lane's undefined value as having decided something. */
void jm_decide_by(jm_batch *batch, const jm_lanes *value, const jm_loc *loc);

/* ---- Values (lane_values.c) ---- */

/* to[i] = from[offsets[i] - least] */
void jm_gather(uint8_t *to, const uint8_t *from, const int64_t *offsets, int64_t least, int size, int count);

/* False, with nothing changed, when some lane's value would not fit the dtype. */
bool jm_set_linear(const jm_batch *batch, jm_lanes *value, int64_t first, int64_t pitch, int64_t step);
/* Makes the value whatever its own area holds, with no origins, and returns that area. */
uint8_t *jm_set_varying(const jm_batch *batch, jm_lanes *value);
jm_scalar jm_lane_value(const jm_batch *batch, const jm_lanes *value, int lane);
/* The lanes' elements one after another, written to `room` unless they lie so already. */
const uint8_t *jm_dense(const jm_batch *batch, const jm_lanes *value, uint8_t *room);
/* For a kernel. It may use that spare area. */
jm_input jm_as_input(const jm_batch *batch, const jm_lanes *value, int spare);
void jm_copy_value(const jm_batch *batch, jm_lanes *to, const jm_lanes *from);
/* to = on ? a : b in each lane; `to` may be `b`. */
void jm_blend(const jm_batch *batch, jm_lanes *to, const uint8_t *on, const jm_lanes *a, const jm_lanes *b);

/* ---- Arithmetic (lane_maps.c, lane_sums.c) ---- */

/* A map or a cast. */
void jm_run_map(jm_batch *batch, const jm_step *step);
void jm_run_sum(jm_batch *batch, const jm_step *step);
/* Whether it is worth computing straight into memory, and then the same into rows `pitch` apart. */
bool jm_can_map_in_place(const jm_batch *batch, const jm_step *step);
void jm_map_into(const jm_batch *batch, const jm_step *step, uint8_t *to, int64_t pitch);

/* ---- Memory (lane_memory.c) ---- */

/* Consecutive lanes whose elements lie at regular strides. */
typedef struct jm_span {
    int lane, rows, cols;
    jm_strided memory; /* with no data for one element that is out of bounds, and has been reported */
    jm_view view;      /* without the repeats of a stride of 0 */
} jm_span;

/* Goes through the active lanes' elements in as few spans as it can, declaring each access. */
typedef struct jm_walk {
    jm_batch *batch;
    const jm_place *place;
    jm_effect effect;
    const jm_loc *loc;
    int64_t *offsets;
    int next, singly_until;
    jm_span span;
} jm_walk;

/* The span is left as it is: clearing it would take as long as a short access does. */
static inline void jm_start_walk(jm_walk *walk, jm_batch *batch, const jm_place *place, jm_effect effect,
                                 const jm_loc *loc)
{
    walk->batch = batch;
    walk->place = place;
    walk->effect = effect;
    walk->loc = loc;
    walk->offsets = NULL;
    walk->next = walk->singly_until = 0;
}

/* Uses the last two spare areas. */
bool jm_next_span(jm_walk *walk);
/* The origins of the span's elements, for each of its lanes; false when all are defined. */
bool jm_read_span_origins(const jm_walk *walk, jm_origin *origins);
/* From the span's lanes of `value`. */
void jm_write_span_origins(const jm_walk *walk, const jm_lanes *value);
void jm_load_lanes(jm_batch *batch, const jm_place *place, jm_lanes *result, bool copies, const jm_loc *loc);
void jm_store_lanes(jm_batch *batch, const jm_place *place, const jm_lanes *value, const jm_loc *loc);
void jm_run_store(jm_batch *batch, const jm_step *step);

/* ---- Checks (lane_checks.c) ---- */

/* How many of the lanes of the next doubtful access would be watched. Once it is 0, it stays so for the
 * block. */
int jm_lanes_to_watch(const jm_batch *batch);
void jm_run_fence(const jm_batch *batch, bool forgets);
void jm_run_watch(const jm_batch *batch, const jm_step *step);
void jm_check_divisor(const jm_batch *batch, const jm_step *step);

/* ---- For the clock (effort.c) ---- */

jm_effort jm_start_effort(const jm_task_code *task);
/* Counts a step that has just run. */
void jm_count_step(const jm_batch *batch, const jm_step *step);

/* ---- Operations (simt.c, simd.c) ---- */

void jm_run_simt_op(jm_batch *batch, const jm_step *step);
void jm_run_simd_op(jm_batch *batch, const jm_step *step);
void jm_reset_registers(jm_batch *batch);
/* After a batch of iterations, each register holds what the last of them left. */
void jm_keep_last_registers(jm_batch *batch);

#endif
