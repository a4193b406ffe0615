/* Carries out an instruction that computes: admits its operands, has its values computed, and shows it to the
 * observers. */
#include "npu/plan.h"

#include <inttypes.h>
#include <stdlib.h>

/* More than any memory holds. Only a view that repeats its elements can be this large and inside one. */
enum { MOST_OPERAND_BYTES = 512 << 10 };

bool jm_may_be_unaligned(const jm_instruction *instruction, int index)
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
    if (!excess || jm_may_be_unaligned(event->instruction, index))
        return true;
    jm_diag diag = jm_core_report(event->core, JM_FATAL, JM_MISALIGNED, event->loc,
                                  "`%s` is used from %d bytes past a %d-byte boundary of %s", buffer->name,
                                  excess, alignment, jm_space_name(buffer->space));
    jm_note_range(diag, place, event->pipe, event->loc);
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
        jm_bytes_of_view(view) <= MOST_OPERAND_BYTES)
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
           !jm_is_empty(&instruction->operands[index].view);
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
static void execute_clipped(jm_access *access, const jm_instruction *instruction, const jm_place *place,
                            jm_view *operand, uint8_t **firsts, int index)
{
    jm_group *group = access->event->core->group;
    const jm_view *view = place->view;
    uint8_t *dense = calloc((size_t)(view->rows * view->cols), (size_t)jm_size_of(view->buffer->dtype));
    if (!dense) {
        jm_stop_group(group, JUMAR_NO_MEMORY);
        return;
    }
    *operand = (jm_view){view->buffer, 0, 0, view->rows, view->cols, view->cols, 1};
    firsts[index] = dense;
    copy_inside(place, dense, true);
    jm_execute(access, instruction, firsts, group->launch->tiles, group->scratch.bytes);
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
        jm_execute_form(access, instruction, NULL, group->launch->tiles, group->scratch.bytes);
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
    if (!holder || !jm_is_reachable(holder, view->buffer, event->loc))
        return false;
    if (!jm_locate(holder, view, effect_of(instruction, index), place))
        jm_report_outside(event->core, place, event->pipe, event->loc);
    return !event->core->group->is_over && has_sane_size(event, view) && is_aligned(event, index, place);
}

uint8_t *jm_reach_operand(jm_group *group, jm_op op, const jm_place *place, bool is_whole)
{
    const jm_op_info *info = &jm_ops[op];
    bool is_in_fractals = jm_is_in_fractals(place->view);
    /* A store never borrows, since observers look at what it moves. */
    bool may_borrow = info->pipe == JM_PIPE_V && place->effect == JM_READS;
    uint8_t *first = may_borrow ? (uint8_t *)jm_borrow(group, place) : NULL;
    if (!first) {
        /* A reduction or a comparison may be given more room than it has results. */
        bool is_filled = is_whole && place->effect == JM_WRITES && jm_is_covered(place) &&
                         info->form != JM_FORM_REDUCE && info->form != JM_FORM_COMPARE;
        jm_prepare_bytes(group, place->memory, place->footprint.begin, place->end, is_filled);
        first = place->bytes + place->start;
    }
    return is_in_fractals ? first - (place->start - place->base) : first;
}

/* An instruction as it is executed: other views may stand in for those of its operands. */
typedef struct execution {
    jm_instruction instruction;
    uint8_t *firsts[JM_MAX_OPERANDS];
    jm_operand operands[JM_MAX_OPERANDS]; /* once any has a stand-in */
} execution;

static jm_view *stand_in(execution *run, int index)
{
    jm_instruction *instruction = &run->instruction;
    if (instruction->operands != run->operands)
        instruction->operands = memcpy(run->operands, instruction->operands,
                                       (size_t)instruction->operand_count * sizeof(jm_operand));
    return &run->operands[index].view;
}

static void reach(jm_group *group, execution *run, int index, const jm_place *place, bool is_whole)
{
    const jm_memory *memory = &group->memories[place->memory];
    jm_view lent;
    group->budget -= jm_bytes_of_view(place->view);
    bool may_be_lent = memory->lent && place->effect == JM_READS && jm_is_in_fractals(place->view);
    run->firsts[index] = may_be_lent ? (uint8_t *)jm_find_lent_tile(memory, place, &lent) : NULL;
    if (run->firsts[index])
        *stand_in(run, index) = lent;
    else
        run->firsts[index] = jm_reach_operand(group, run->instruction.op, place, is_whole);
}

/* Fills in the places. False when an operand is refused. */
static bool run_regular(jm_access *access, jm_place *places)
{
    const jm_event *event = access->event;
    const jm_instruction *instruction = event->instruction;
    jm_group *group = event->core->group;
    execution run;
    run.instruction = *instruction;
    int clipped = -1;
    bool is_whole = true, computes = !is_hollow(instruction);
    /* Sources first, so that what the destination will overwrite is not left unprepared for them. */
    for (int i = instruction->operand_count - 1; i >= 0; i--) {
        jm_place *place = &places[i];
        run.firsts[i] = NULL;
        if (!is_in_memory(instruction, i)) {
            place->effect = JM_NO_EFFECT;
            is_whole &= !instruction->operands[i].view.buffer;
        } else if (!admit(event, i, place)) {
            return false;
        } else if (computes && place->is_inside) {
            reach(group, &run, i, place, is_whole);
        } else if (computes) {
            clipped = i;
        }
    }
    if (clipped >= 0)
        execute_clipped(access, &run.instruction, &places[clipped], stand_in(&run, clipped), run.firsts,
                        clipped);
    else if (computes && !(is_whole && jm_may_lend(group, &run.instruction, &places[0]) &&
                           jm_try_lending(group, &run.instruction, &places[0], run.firsts[1])))
        jm_execute(access, &run.instruction, run.firsts, group->launch->tiles, group->scratch.bytes);
    return true;
}

static __attribute__((noinline)) void run_unplanned(const jm_event *event, const jm_stamp *stamps)
{
    jm_group *group = event->core->group;
    jm_access access = {event, stamps};
    jm_place places[JM_MAX_OPERANDS];
    if (jm_ops[event->instruction->op].form == JM_FORM_IRREGULAR) {
        run_irregular(&access);
    } else if (run_regular(&access, places) && !group->is_over) {
        if (event->instruction->site)
            jm_make_plan(event, places);
        JM_OBSERVE(group, execute, event, JM_OWN(stamps), places);
    }
}

void jm_run_instruction(const jm_event *event, const jm_stamp *stamps)
{
    jm_group *group = event->core->group;
    jm_site_plan *plan = jm_plan_of(event->core, event->instruction);
    if (!plan || !jm_follow_plan(event->core, event->instruction, plan))
        run_unplanned(event, stamps);
    else if (!group->is_over)
        JM_OBSERVE(group, execute, event, JM_OWN(stamps), plan->places);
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
