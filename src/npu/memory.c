#include "npu/memory.h"

#include <inttypes.h>

/* A view through an address may reach only the allocation that holds the address. */
bool jm_is_in_allocation(const jm_tensor *tensor, jm_place *place)
{
    int64_t low = 0, high = tensor->span_count;
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        *(tensor->spans[middle].begin <= place->base ? &low : &high) = middle;
    }
    if (low == high || !place->layers)
        return false;
    place->capacity = tensor->spans[low].end;
    place->is_inside = place->footprint.begin >= tensor->spans[low].begin && place->end <= place->capacity;
    return place->is_inside;
}

void jm_clear_granules(jm_group *group, jm_memory *memory, uint64_t granules, int64_t keep_begin,
                       int64_t keep_end)
{
    int64_t size = INT64_C(1) << memory->granule_shift;
    memory->ready |= granules;
    for (; granules; granules &= granules - 1) {
        int64_t begin = __builtin_ctzll(granules) * size;
        if (begin < keep_begin || begin + size > keep_end)
            memset(memory->storage.bytes + begin, group->run->options.poison ? 0xff : 0, (size_t)size);
    }
}

/* ---- Faults ---- */

static const char *verb_of(jm_effect effect)
{
    return effect & JM_WRITES ? "writes" : "reads";
}

void jm_note_range(jm_diag diag, const jm_place *place, jm_pipe pipe, const jm_loc *loc)
{
    if (!diag.finding || !place->layers)
        return;
    jm_text range = {0};
    jm_footprint whole = place->footprint;
    if (place->layers > 1)
        whole = (jm_footprint){whole.begin, place->end - whole.begin, 0, 1};
    jm_describe_range(&range, place->view->buffer, place->base, &whole);
    jm_note(diag, *loc, "%s %s %s", jm_pipe_name(pipe), verb_of(place->effect), jm_text_string(&range));
    jm_text_free(&range);
}

void jm_report_outside(jm_core *core, const jm_place *place, jm_pipe pipe, const jm_loc *loc)
{
    const jm_placement *buffer = place->view->buffer;
    jm_diag diag;
    if (jm_addressed_tensor(core, buffer)) {
        diag = jm_core_report(core, JM_FATAL, JM_OUT_OF_BOUNDS, loc,
                              "this %s outside any tensor at the address of `%s`", verb_of(place->effect),
                              buffer->name);
        jm_fix(diag, "give T.make_tensor the data_ptr() of a live npu tensor that is large enough");
    } else if (buffer->space == JM_GM) {
        diag = jm_core_report(
            core, JM_ERROR, JM_OUT_OF_BOUNDS, loc, "this %s outside `%s`, which holds %" PRId64 " elements",
            verb_of(place->effect), buffer->name, place->capacity / jm_size_of(buffer->dtype));
        jm_fix(diag,
               "keep the index inside the tensor, or pass a tensor that is as large as the kernel assumes");
    } else {
        diag = jm_core_report(core, JM_FATAL, JM_OUT_OF_BOUNDS, loc,
                              "this %s outside `%s`, and outside the %" PRId64 " KiB of %s",
                              verb_of(place->effect), buffer->name, place->capacity >> 10,
                              jm_space_name(buffer->space));
        jm_fix(diag, "keep the index and the count inside the buffer");
    }
    jm_note_range(diag, place, pipe, loc);
}

bool jm_refuse_memory(jm_core *core, const jm_placement *buffer, const jm_loc *loc)
{
    jm_diag diag = jm_core_report(core, JM_FATAL, JM_WRONG_CORE, loc,
                                  "`%s` is in %s, which a %s core does not have", buffer->name,
                                  jm_space_name(buffer->space), jm_core_name(jm_kind_of_core(core->index)));
    jm_fix(diag, "move this to the %s core's part of the kernel",
           jm_core_name(jm_space_owner(buffer->space)));
    return false;
}
