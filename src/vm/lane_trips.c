/* Runs the trips of a serial loop together. Each row of lanes in turn gets batches of its own, in which a row
 * is a trip. */
#include "vm/lanes.h"

/* The clock counts by the forms of values, and races are looked for trip by trip. */
static bool may_take_together(const jm_batch *batch, const jm_trips *trips)
{
    if (batch->effort || jm_lanes_to_watch(batch) || !jm_all_active(batch) ||
        batch->cols * JM_FEWEST_TRIPS > JM_USUAL_LANES)
        return false;
    JM_EACH (import, trips->imports)
        if (batch->values[*import].origins)
            return false;
    const jm_lanes *index = &batch->values[trips->index];
    return index->spread == JM_UNIFORM && index->first.i >= INT32_MIN && !index->origin &&
           !jm_may_be_undefined(&batch->values[trips->stop]);
}

static int64_t earliest_stop(const jm_batch *batch, const jm_lanes *stop)
{
    int64_t least = INT32_MAX;
    for (int lane = 0; lane < (stop->spread == JM_UNIFORM ? 1 : batch->lanes); lane++)
        least = jm_min(least, jm_lane_value(batch, stop, lane).i);
    return least;
}

/* One row of a value, repeated in every row. */
static jm_lanes repeat_row(jm_lanes value, int row)
{
    if (value.spread == JM_VARYING)
        value.data += row * value.pitch * jm_size_of(value.dtype);
    else if (value.spread == JM_LINEAR)
        value.first.i += row * value.pitch;
    if (value.spread == JM_VARYING && !value.step)
        value.first = jm_scalar_load(value.dtype, value.data);
    value.spread = value.step ? value.spread : JM_UNIFORM;
    value.pitch = 0;
    return value;
}

static void give_own_lanes(const jm_batch *batch, jm_lanes *cell)
{
    if (cell->spread == JM_VARYING)
        return;
    jm_origin origin = cell->origin;
    jm_dense(batch, cell, batch->scratch + cell->area);
    jm_set_varying(batch, cell);
    cell->origin = origin;
}

static void run_row(jm_batch *batch, const jm_step *loop, int64_t first, int64_t end)
{
    for (; first < end && !batch->is_over; first += batch->rows) {
        jm_shape_batch(batch, (int)jm_min(JM_USUAL_LANES / batch->cols, end - first), batch->cols);
        batch->active = (jm_mask){.count = batch->lanes};
        jm_set_linear(batch, &batch->values[loop->trips->index], first, 1, 0);
        jm_run_trip(batch, loop);
    }
}

void jm_run_trips_together(jm_batch *batch, const jm_step *loop)
{
    const jm_trips *trips = loop->trips;
    if (!may_take_together(batch, trips))
        return;
    jm_lanes *values = batch->values, whole[JM_MAX_IMPORTS];
    int64_t first = values[trips->index].first.i, end = earliest_stop(batch, &values[trips->stop]);
    int rows = batch->rows, cols = batch->cols;
    if (first >= end || end - first < (int64_t)JM_FEWEST_TRIPS * rows)
        return;
    JM_EACH (total, trips->totals)
        give_own_lanes(batch, &values[*total]);
    for (int i = 0; i < trips->imports.count; i++)
        whole[i] = values[trips->imports.items[i]];

    batch->true_lanes = batch->lanes;
    for (int row = 0; row < rows; row++) {
        batch->first_lane = row * cols;
        for (int i = 0; i < trips->imports.count; i++)
            values[trips->imports.items[i]] = repeat_row(whole[i], row);
        run_row(batch, loop, first, end);
    }
    batch->true_lanes = batch->first_lane = 0;

    jm_shape_batch(batch, rows, cols);
    batch->active = (jm_mask){.count = batch->lanes};
    for (int i = 0; i < trips->imports.count; i++)
        values[trips->imports.items[i]] = whole[i];
    jm_set_uniform(&values[trips->index], (jm_scalar){.i = end}, 0);
}

/* ---- Running totals ---- */

/* Gives each lane of a row the first origin among its trips, unless it has one. */
static void gather_origins(const jm_batch *batch, const jm_step *map, const jm_lanes *total,
                           jm_origin *origins)
{
    for (int lane = 0; lane < batch->lanes; lane++) {
        jm_origin *own = &origins[lane % batch->cols];
        for (int i = 0; i < map->count && !*own && jm_is_active(batch, lane); i++)
            if (&batch->values[map->args[i]] != total)
                *own = jm_origin_at(&batch->values[map->args[i]], lane);
    }
}

static bool brings_undefined(const jm_batch *batch, const jm_step *map, const jm_lanes *total)
{
    for (int i = 0; i < map->count; i++)
        if (&batch->values[map->args[i]] != total && jm_may_be_undefined(&batch->values[map->args[i]]))
            return true;
    return false;
}

/* Applies the map to one trip after another, with `row` in place of its argument `total`. */
static void fold_trips(const jm_batch *batch, const jm_step *map, const jm_lanes *total, uint8_t *row)
{
    int size = jm_size_of(total->dtype), cols = batch->cols, pitches[3] = {0};
    jm_input inputs[3];
    for (int i = 0; i < map->count; i++) {
        const jm_lanes *value = &batch->values[map->args[i]];
        inputs[i] = value == total ? (jm_input){row, false} : jm_as_input(batch, value, i);
        pitches[i] = value == total || inputs[i].is_uniform ? 0 : cols * size;
    }
    jm_map_kernel *kernel = batch->tiles->find_map(map->fn, total->dtype);
    uint8_t *next = jm_all_active(batch) ? row : jm_spare(batch, 3);
    for (int trip = 0; trip < batch->rows; trip++) {
        kernel(next, inputs, cols);
        if (next != row)
            batch->tiles->select(
                row, (jm_input[]){{batch->active.on + trip * cols, false}, {next, false}, {row, false}}, size,
                cols);
        for (int i = 0; i < map->count; i++)
            inputs[i].data = (const uint8_t *)inputs[i].data + pitches[i];
    }
}

void jm_add_to_cell(jm_batch *batch, const jm_step *step)
{
    const jm_step *map = step->body.items;
    jm_lanes *cell = &batch->values[step->result];
    uint8_t *own = batch->scratch + cell->area;
    fold_trips(batch, map, cell, own + (size_t)batch->first_lane * jm_size_of(cell->dtype));
    if (cell->origin || !brings_undefined(batch, map, cell))
        return;
    jm_origin *origins = jm_area_origins(batch, own);
    if (!cell->origins)
        cell->origins = memset(origins, 0, (size_t)batch->true_lanes * sizeof *origins);
    gather_origins(batch, map, cell, origins + batch->first_lane);
}

void jm_add_to_element(jm_batch *batch, const jm_step *step)
{
    const jm_step *map = step->body.items;
    const jm_lanes *loaded = &batch->values[map->args[step->count - 1]];
    jm_lanes *result = &batch->values[map->result];
    jm_batch one = *batch;
    jm_shape_batch(&one, 1, batch->cols);
    one.active.count = one.lanes;
    jm_copy_value(&one, result, loaded);
    give_own_lanes(&one, result);
    uint8_t *own = batch->scratch + result->area;
    fold_trips(batch, map, loaded, own);
    if (brings_undefined(batch, map, NULL)) {
        jm_origin *origins = memset(jm_area_origins(batch, own), 0, (size_t)one.lanes * sizeof *origins);
        gather_origins(batch, map, NULL, origins);
        result->origins = origins;
    }
    jm_store_lanes(&one, &step->place, result, step->loc);
}
