/* Every way to memory: instructions, tasks and the scalar unit. Nothing gets past here that is outside its
 * memory or tensor. */
#include "npu/execute/execute.h"
#include "npu/machine.h"

#include <inttypes.h>
#include <stdlib.h>

/* More than any memory holds. Only a view that repeats its elements can be this large and inside one. */
enum { MOST_OPERAND_BYTES = 512 << 10 };
enum { WORK_PER_SCALAR = 32 };

static inline void find_memory(jm_core *core, const jm_placement *buffer, jm_place *place)
{
    jm_group *group = core->group;
    place->memory =
        buffer->space == JM_UB && core->index > JM_FIRST_VECTOR_CORE ? JM_SECOND_UB : (int)buffer->space;
    if (buffer->space == JM_GM) {
        place->bytes = group->launch->tensors[buffer->tensor].data;
        place->capacity = group->launch->tensors[buffer->tensor].bytes;
    } else {
        assert(jm_is_on_chip(buffer->space));
        place->bytes = group->memories[place->memory].storage.bytes;
        place->capacity = group->memories[place->memory].capacity;
    }
}

static inline bool is_empty(const jm_view *view)
{
    return !view->buffer || view->rows <= 0 || view->cols <= 0;
}

/* Most views are one run of bytes, of a size at which nothing can overflow. */
static inline bool measure_quickly(jm_place *place)
{
    const jm_view *view = place->view;
    const jm_placement *buffer = view->buffer;
    if (view->step != 1 || (view->rows != 1 && view->pitch != view->cols) ||
        buffer->tiling.layout != JM_ROW_MAJOR || (uint64_t)(view->rows | view->cols) >> 24 ||
        (uint64_t)view->offset >> 48 || (uint64_t)view->slot >> 8)
        return false;
    int64_t size = jm_size_of(buffer->dtype), bytes = view->rows * view->cols * size;
    place->base = view->slot * buffer->version_bytes + (buffer->space == JM_GM ? 0 : buffer->address);
    place->start = place->base + view->offset * size;
    place->footprint = (jm_footprint){place->start, bytes, 0, 1};
    place->layers = 1;
    place->layer_pitch = 0;
    place->end = place->start + bytes;
    place->is_inside = place->end <= place->capacity;
    return true;
}

/* A view through an address may reach only the allocation that holds the address. */
static bool is_in_allocation(const jm_tensor *tensor, jm_place *place)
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

static inline const jm_tensor *addressed_tensor(const jm_core *core, const jm_placement *buffer)
{
    const jm_tensor *tensor = buffer->space == JM_GM ? &core->group->launch->tensors[buffer->tensor] : NULL;
    return tensor && tensor->spans ? tensor : NULL;
}

static inline bool locate(jm_core *core, const jm_view *view, jm_effect effect, jm_place *place)
{
    place->view = view;
    place->effect = is_empty(view) ? JM_NO_EFFECT : effect;
    if (is_empty(view))
        return false;
    find_memory(core, view->buffer, place);
    if (!measure_quickly(place))
        jm_measure(place);
    const jm_tensor *addressed = place->is_inside ? NULL : addressed_tensor(core, view->buffer);
    return addressed ? is_in_allocation(addressed, place) : place->is_inside;
}

bool jm_locate(jm_core *core, const jm_view *view, jm_effect effect, jm_place *place)
{
    return locate(core, view, effect, place);
}

/* ---- First contents ---- */

static void clear_granules(jm_group *group, jm_memory *memory, uint64_t granules, int64_t keep_begin,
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

static inline void prepare_bytes(jm_group *group, int index, int64_t begin, int64_t end, bool is_overwritten)
{
    if (index == JM_GM)
        return;
    jm_memory *memory = &group->memories[index];
    uint64_t from_first = UINT64_MAX << (begin >> memory->granule_shift);
    uint64_t to_last = UINT64_MAX >> (63 - ((end - 1) >> memory->granule_shift));
    uint64_t fresh = from_first & to_last & ~memory->ready;
    if (fresh)
        clear_granules(group, memory, fresh, begin, is_overwritten ? end : begin);
}

void jm_prepare(jm_group *group, const jm_place *place)
{
    prepare_bytes(group, place->memory, place->footprint.begin, place->end, false);
}

/* ---- Faults ---- */

static const char *verb_of(jm_effect effect)
{
    return effect & JM_WRITES ? "writes" : "reads";
}

static void note_range(jm_diag diag, const jm_place *place, jm_pipe pipe, const jm_loc *loc)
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

/* Fatal on the chip; in GM the run goes on. */
static void report_outside(jm_core *core, const jm_place *place, jm_pipe pipe, const jm_loc *loc)
{
    const jm_placement *buffer = place->view->buffer;
    jm_diag diag;
    if (addressed_tensor(core, buffer)) {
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
    note_range(diag, place, pipe, loc);
}

static inline bool is_reachable(jm_core *core, const jm_placement *buffer, const jm_loc *loc)
{
    bool is_cube = core->index == JM_CUBE_CORE;
    if (buffer->space == JM_GM || (buffer->space == JM_UB) != is_cube)
        return true;
    jm_diag diag = jm_core_report(core, JM_FATAL, JM_WRONG_CORE, loc,
                                  "`%s` is in %s, which a %s core does not have", buffer->name,
                                  jm_space_name(buffer->space), jm_core_name(jm_kind_of_core(core->index)));
    jm_fix(diag, "move this to the %s core's part of the kernel",
           jm_core_name(jm_space_owner(buffer->space)));
    return false;
}

/* A reduction's results, scales, and an operand that repeats single elements, may start at any element. */
static bool may_be_unaligned(const jm_instruction *instruction, int index)
{
    const jm_view *view = &instruction->operands[index].view;
    bool holds_scales = view->buffer->space > JM_UB && view->buffer->tiling.layout == JM_ROW_MAJOR;
    return instruction->is_generated || holds_scales ||
           (index == 0 && jm_ops[instruction->op].cost == JM_COST_REDUCE) || (index > 0 && view->step == 0);
}

static inline bool is_aligned(const jm_event *event, int index, const jm_place *place)
{
    const jm_placement *buffer = place->view->buffer;
    int alignment = event->core->group->launch->chip->architecture->alignment[buffer->space];
    int excess = (int)(place->start & (alignment - 1));
    if (!excess || may_be_unaligned(event->instruction, index))
        return true;
    jm_diag diag = jm_core_report(event->core, JM_FATAL, JM_MISALIGNED, event->loc,
                                  "`%s` is used from %d bytes past a %d-byte boundary of %s", buffer->name,
                                  excess, alignment, jm_space_name(buffer->space));
    note_range(diag, place, event->pipe, event->loc);
    if (buffer->space == JM_UB)
        jm_fix(diag,
               "start at a multiple of %d elements; to shift data by less, move the start in global memory, "
               "which needs no alignment",
               alignment / jm_size_of(buffer->dtype));
    else
        jm_fix(diag, "start at a whole fractal: a multiple of 16 rows and %d columns", buffer->tiling.c0);
    return false;
}

static inline bool has_sane_size(const jm_event *event, const jm_view *view)
{
    if (view->rows <= MOST_OPERAND_BYTES && view->cols <= MOST_OPERAND_BYTES &&
        view->rows * view->cols * jm_size_of(view->buffer->dtype) <= MOST_OPERAND_BYTES)
        return true;
    jm_diag diag =
        jm_core_report(event->core, JM_FATAL, JM_OUT_OF_BOUNDS, event->loc,
                       "%" PRId64 " by %" PRId64 " elements of `%s` are more than any on-chip memory holds",
                       view->rows, view->cols, view->buffer->name);
    jm_fix(diag, "keep the count inside the buffer");
    return false;
}

/* ---- Instructions ---- */

/* Some scalar operands change what an instruction does to its destination, which is its first operand. */
static inline jm_effect effect_of(const jm_instruction *instruction, int index)
{
    enum { ACCUMULATE = 3, INIT = 5 };
    const jm_op_info *op = &jm_ops[instruction->op];
    int last = instruction->operand_count - 1;
    if (index > 0)
        return op->operands[index].effect;
    if (op->operands[last].role == JM_ROLE_COMBINE && instruction->operands[last].scalar.i != JM_REPLACE)
        return JM_ATOMIC;
    if (op->form == JM_FORM_REDUCE && instruction->operands[ACCUMULATE].scalar.i)
        return JM_MODIFIES;
    if (op->form == JM_FORM_MATMUL && instruction->operands[INIT].scalar.i)
        return JM_WRITES;
    return op->operands[0].effect;
}

static inline bool is_in_memory(const jm_instruction *instruction, int index)
{
    jm_role role = jm_ops[instruction->op].operands[index].role;
    return (role == JM_ROLE_MEMORY || role == JM_ROLE_MEMORY_OR_VALUE) &&
           !is_empty(&instruction->operands[index].view);
}

static inline bool is_hollow(const jm_instruction *instruction)
{
    const jm_placement *result = instruction->operands[0].view.buffer;
    return result && result->is_hollow;
}

static void copy_inside(const jm_place *place, uint8_t *dense, bool to_dense)
{
    size_t size = (size_t)jm_size_of(place->view->buffer->dtype);
    for (int64_t row = 0, offset; row < place->view->rows; row++)
        for (int64_t col = 0; col < place->view->cols; col++, dense += size)
            if (jm_find_element(place, row, col, &offset))
                memcpy(to_dense ? dense : place->bytes + offset, to_dense ? place->bytes + offset : dense,
                       size);
}

/* Runs a transfer against a dense stand-in for the GM operand that leaves its tensor: what is outside reads
 * as zero, and is dropped when written. */
static void execute_clipped(jm_access *access, const jm_place *place, int index, uint8_t **bases)
{
    jm_group *group = access->event->core->group;
    const jm_view *view = place->view;
    uint8_t *dense = calloc((size_t)(view->rows * view->cols), (size_t)jm_size_of(view->buffer->dtype));
    if (!dense) {
        jm_stop_group(group, JUMAR_NO_MEMORY);
        return;
    }
    jm_instruction instruction = *access->event->instruction;
    jm_operand operands[JM_MAX_OPERANDS];
    instruction.operands =
        memcpy(operands, instruction.operands, (size_t)instruction.operand_count * sizeof *operands);
    operands[index].view = (jm_view){view->buffer, 0, 0, view->rows, view->cols, view->cols, 1};
    bases[index] = dense;
    copy_inside(place, dense, true);
    jm_execute(access, &instruction, bases, group->launch->tiles, group->scratch.bytes);
    if (place->effect & JM_WRITES)
        copy_inside(place, dense, false);
    free(dense);
}

static void run_irregular(jm_access *access)
{
    const jm_event *event = access->event;
    const jm_instruction *instruction = event->instruction;
    jm_group *group = event->core->group;
    for (int i = 0; i < instruction->operand_count; i++) {
        jm_place place;
        if (!is_in_memory(instruction, i))
            continue;
        jm_locate(event->core, &instruction->operands[i].view, effect_of(instruction, i), &place);
        if (!has_sane_size(event, place.view) || !is_aligned(event, i, &place))
            return;
    }
    event->core->running_tasks++;
    /* Only running it tells the checker what it touches. */
    if (!is_hollow(instruction) || !group->run->options.no_check)
        jm_execute(access, instruction, NULL, group->launch->tiles, group->scratch.bytes);
    event->core->running_tasks--;
    JM_OBSERVE(group, end_task, event, JM_OWN(access->stamps));
}

/* The core whose memory holds an operand: the 950's links write into another's. NULL when there is none. */
static inline jm_core *holder_of(const jm_event *event, int index)
{
    const jm_instruction *instruction = event->instruction;
    jm_group *group = event->core->group;
    if (index > 0 || (instruction->op != JM_OP_UB_TO_L1 && instruction->op != JM_OP_L0C_TO_UB))
        return event->core;
    if (instruction->op == JM_OP_UB_TO_L1)
        return &group->cores[JM_CUBE_CORE];
    int64_t vector = instruction->operands[2].scalar.i;
    if (vector >= 0 && vector < group->launch->vectors)
        return &group->cores[JM_FIRST_VECTOR_CORE + vector];
    jm_fix(jm_core_report(event->core, JM_FATAL, JM_INVALID, event->loc,
                          "this copy goes to Vector core %" PRId64 ", but the block has %d", vector,
                          group->launch->vectors),
           "count `sub_blockid` from 0");
    return NULL;
}

static inline bool admit(const jm_event *event, int index, jm_place *place)
{
    const jm_instruction *instruction = event->instruction;
    const jm_view *view = &instruction->operands[index].view;
    jm_core *holder = holder_of(event, index);
    if (!holder || !is_reachable(holder, view->buffer, event->loc))
        return false;
    if (!locate(holder, view, effect_of(instruction, index), place))
        report_outside(event->core, place, event->pipe, event->loc);
    return !event->core->group->is_over && has_sane_size(event, view) && is_aligned(event, index, place);
}

void jm_run_instruction(const jm_event *event, const jm_stamp *stamps)
{
    const jm_instruction *instruction = event->instruction;
    jm_group *group = event->core->group;
    jm_access access = {event, stamps};
    if (jm_ops[instruction->op].form == JM_FORM_IRREGULAR) {
        run_irregular(&access);
        return;
    }
    jm_place places[JM_MAX_OPERANDS];
    uint8_t *bases[JM_MAX_OPERANDS];
    int clipped = -1;
    bool has_empty_operand = false, computes = !is_hollow(instruction);
    /* Sources first, so that what the destination will overwrite is not left uncleared for them. */
    for (int i = instruction->operand_count - 1; i >= 0; i--) {
        jm_place *place = &places[i];
        const jm_view *view = &instruction->operands[i].view;
        bases[i] = NULL;
        if (!is_in_memory(instruction, i)) {
            place->effect = JM_NO_EFFECT;
            has_empty_operand |= view->buffer != NULL;
            continue;
        }
        if (!admit(event, i, place))
            return;
        if (!computes)
            continue;
        if (!place->is_inside) {
            clipped = i;
            continue;
        }
        int64_t bytes = view->rows * view->cols * jm_size_of(view->buffer->dtype);
        prepare_bytes(group, place->memory, place->footprint.begin, place->end,
                      place->effect == JM_WRITES && !has_empty_operand && bytes == place->footprint.run &&
                          bytes == place->end - place->footprint.begin);
        bases[i] = place->bytes + place->base;
        group->budget -= bytes;
    }
    if (clipped >= 0)
        execute_clipped(&access, &places[clipped], clipped, bases);
    else if (computes)
        jm_execute(&access, instruction, bases, group->launch->tiles, group->scratch.bytes);
    if (!group->is_over)
        JM_OBSERVE(group, execute, event, JM_OWN(stamps), places);
}

/* ---- The order that the vendor's compiler adds ---- */

static bool overlaps(const jm_place *a, const jm_place *b)
{
    return (uintptr_t)a->bytes + (uintptr_t)a->footprint.begin < (uintptr_t)b->bytes + (uintptr_t)b->end &&
           (uintptr_t)b->bytes + (uintptr_t)b->footprint.begin < (uintptr_t)a->bytes + (uintptr_t)a->end;
}

/* What a task or an irregular instruction will touch is not known yet, so it conflicts with everything. */
static bool conflicts(const jm_entry *entry, const jm_place *place)
{
    const jm_instruction *instruction = entry->event.instruction;
    if (!instruction || jm_ops[instruction->op].form == JM_FORM_IRREGULAR)
        return true;
    for (int i = 0; i < instruction->operand_count; i++) {
        jm_place other;
        if (!is_in_memory(instruction, i) || !((effect_of(instruction, i) | place->effect) & JM_WRITES))
            continue;
        jm_locate(entry->event.core, &instruction->operands[i].view, JM_READS, &other);
        if (other.memory == place->memory && (!other.is_inside || overlaps(&other, place)))
            return true;
    }
    return false;
}

bool jm_await_conflicts(jm_core *core, const jm_place *place)
{
    for (int pipe = 0; pipe < JM_PIPE_COUNT; pipe++) {
        const jm_queue *queue = &core->queues[pipe];
        int position = queue->count - 1;
        while (position >= 0 && !conflicts(jm_queued(queue, position), place))
            position--;
        if (position >= 0 && !jm_drain_pipe(core, (jm_pipe)pipe, jm_queued(queue, position)->event.number))
            return false;
    }
    return true;
}

static inline bool scalar_must_wait(const jm_core *core)
{
    return core->queued && core->index != JM_CUBE_CORE && core->group->launch->vendor_sync;
}

/* ---- The scalar unit ---- */

static uint8_t *reach_carefully(jm_core *core, const jm_view *view, jm_effect effect,
                                jm_scalar_access *access)
{
    jm_view element = {view->buffer, view->slot, view->offset, 1, 1, 1, 1};
    jm_place place;
    if (core->group->is_over || !is_reachable(core, view->buffer, access->loc))
        return NULL;
    if (!jm_locate(core, &element, effect, &place)) {
        report_outside(core, &place, JM_PIPE_S, access->loc);
        return NULL;
    }
    if (scalar_must_wait(core) && !jm_await_conflicts(core, &place))
        return NULL;
    jm_prepare(core->group, &place);
    access->memory = place.memory, access->base = place.base, access->offset = place.start;
    return place.bytes + place.start;
}

/* NULL when the element is out of reach, which has then been reported. */
static inline uint8_t *reach_element(jm_core *core, const jm_view *view, jm_effect effect,
                                     jm_scalar_access *access)
{
    const jm_placement *buffer = view->buffer;
    bool is_usual = buffer->space == JM_GM || (buffer->space == JM_UB && core->index != JM_CUBE_CORE);
    if (!is_usual || view->slot || (uint64_t)view->offset >> 48 || scalar_must_wait(core))
        return reach_carefully(core, view, effect, access);
    jm_place place;
    find_memory(core, buffer, &place);
    int size = jm_size_of(buffer->dtype);
    access->memory = place.memory;
    access->base = buffer->space == JM_GM ? 0 : buffer->address;
    access->offset = access->base + view->offset * size;
    if (access->offset + size > place.capacity)
        return reach_carefully(core, view, effect, access);
    prepare_bytes(core->group, place.memory, access->offset, access->offset + size, false);
    return place.bytes + access->offset;
}

bool jm_core_load(jm_core *core, const jm_view *element, const jm_loc *loc, jm_scalar *value,
                  jm_origin *origin)
{
    jm_group *group = core->group;
    jm_scalar_access access = {
        .core = core, .core_index = core->index, .buffer = element->buffer, .loc = loc};
    const uint8_t *bytes = reach_element(core, element, JM_READS, &access);
    *value = bytes ? jm_scalar_load(element->buffer->dtype, bytes) : (jm_scalar){0};
    *origin = 0;
    for (int o = 0; bytes && o < group->observer_count; o++)
        if (group->observers[o]->load)
            *origin |= group->observers[o]->load(group->states[o], &access);
    return jm_spend(core, WORK_PER_SCALAR);
}

static inline void put_scalar(uint8_t *bytes, jm_scalar value, int size)
{
    if (size == 4)
        memcpy(bytes, &value, 4);
    else if (size == 2)
        memcpy(bytes, &value, 2);
    else
        memcpy(bytes, &value, (size_t)size);
}

bool jm_core_store(jm_core *core, const jm_view *element, const jm_loc *loc, jm_scalar value,
                   jm_origin origin)
{
    jm_scalar_access access = {
        .core = core, .core_index = core->index, .buffer = element->buffer, .loc = loc};
    uint8_t *bytes = reach_element(core, element, JM_WRITES, &access);
    if (bytes) {
        JM_OBSERVE(core->group, store, &access, value, origin);
        put_scalar(bytes, value, jm_size_of(element->buffer->dtype));
    }
    return jm_spend(core, WORK_PER_SCALAR);
}

void jm_core_compute(jm_core *core, int64_t steps)
{
    JM_OBSERVE(core->group, compute, core->index, steps);
}

void jm_core_depends_on(jm_core *core, jm_origin origin, const jm_loc *loc)
{
    if (origin)
        JM_OBSERVE(core->group, depends_on, core, origin, loc);
}

/* ---- Tasks ---- */

static inline bool is_recalled(const jm_event *event, const jm_stamp *stamps, const jm_task *task)
{
    const jm_group *group = event->core->group;
    return group->run->options.no_values && group->observer_count == 1 && group->observers[0]->recall &&
           group->observers[0]->recall(group->states[0], event, stamps, task);
}

void jm_run_task(const jm_event *event, const jm_stamp *stamps, const jm_task *task)
{
    jm_access access = {event, stamps};
    event->core->running_tasks++;
    if (!is_recalled(event, stamps, task))
        task->run(&access, task->captured);
    event->core->running_tasks--;
    JM_OBSERVE(event->core->group, end_task, event, JM_OWN(stamps));
}

void jm_report_effort(jm_access *access, const jm_effort *effort)
{
    JM_OBSERVE(access->event->core->group, effort, access->event, JM_OWN(access->stamps), effort);
}

jm_core *jm_access_core(jm_access *access)
{
    return access->event->core;
}

void *jm_access_scratch(jm_access *access)
{
    return access->event->core->task_scratch[access->event->pipe == JM_PIPE_S].bytes;
}

void *jm_touch(jm_access *access, const jm_view *view, jm_effect effect, const jm_loc *loc)
{
    const jm_event *event = access->event;
    jm_core *core = event->core;
    jm_place place;
    if (is_empty(view))
        return core->group->scratch.bytes; /* any address will do */
    if (!is_reachable(core, view->buffer, loc))
        return NULL;
    if (!locate(core, view, effect, &place)) {
        if (view->rows == 1 && view->cols == 1)
            report_outside(core, &place, event->pipe, loc);
        return NULL;
    }
    if (event->pipe == JM_PIPE_S && scalar_must_wait(core))
        jm_await_conflicts(core, &place);
    jm_prepare(core->group, &place);
    core->group->budget -= place.footprint.run;
    JM_OBSERVE(core->group, touch, event, JM_OWN(access->stamps), &place, loc);
    return place.bytes + place.start;
}

bool jm_read_origins(jm_access *access, const jm_view *view, const jm_loc *loc, jm_origin *origins)
{
    jm_group *group = access->event->core->group;
    jm_place place;
    if (!group->observer_count || !jm_locate(access->event->core, view, JM_READS, &place))
        return false;
    for (int o = 0; o < group->observer_count; o++)
        if (group->observers[o]->read_origins &&
            group->observers[o]->read_origins(group->states[o], &place, loc, origins))
            return true;
    return false;
}

void jm_write_origins(jm_access *access, const jm_view *view, const jm_loc *loc, const jm_origin *origins)
{
    jm_group *group = access->event->core->group;
    jm_place place;
    if (group->observer_count && jm_locate(access->event->core, view, JM_WRITES, &place))
        JM_OBSERVE(group, write_origins, access->event, &place, loc, origins);
}
