#include "npu/plan.h"

#include <stdlib.h>

enum { BYTES_AHEAD = 512 };

static bool can_plan(const jm_core *core, const jm_instruction *instruction, const jm_place *places)
{
    if (instruction->operand_count > JM_PLANNED_OPERANDS)
        return false;
    for (int i = 0; i < instruction->operand_count; i++) {
        const jm_placement *buffer = instruction->operands[i].view.buffer;
        if (buffer && (!places[i].effect || !places[i].is_inside || buffer->space > JM_UB ||
                       buffer->tiling.layout != JM_ROW_MAJOR || jm_addressed_tensor(core, buffer)))
            return false;
    }
    return true;
}

static void follow_place(jm_site_plan *plan, jm_planned_view *planned, bool computes)
{
    const jm_place *place = &plan->places[planned->index];
    plan->firsts[planned->index] = place->bytes + place->start;
    planned->granules = computes && place->memory != JM_GM
                            ? jm_granules_of(planned->memory, place->footprint.begin, place->end)
                            : 0;
}

static bool compute_nothing(const jm_recipe *recipe, const jm_operand *operands, uint8_t *const *firsts)
{
    (void)recipe, (void)operands, (void)firsts;
    return true;
}

static void add_view(jm_site_plan *plan, const jm_event *event, int index, bool computes)
{
    const jm_group *group = event->core->group;
    const jm_view *view = &event->instruction->operands[index].view;
    jm_place *place = &plan->places[index];
    jm_planned_view *planned = &plan->views[plan->view_count++];
    int alignment = group->launch->chip->architecture->alignment[view->buffer->space];
    *planned =
        (jm_planned_view){*view, &group->memories[place->memory], .index = index,
                          .misalignment = jm_may_be_unaligned(event->instruction, index) ? 0 : alignment - 1};
    place->view = &planned->view;
    follow_place(plan, planned, computes);
    plan->work += computes ? jm_bytes_of_view(view) : 0;
}

void jm_make_plan(const jm_event *event, const jm_place *places)
{
    jm_core *core = event->core;
    const jm_instruction *instruction = event->instruction;
    if (!can_plan(core, instruction, places))
        return;
    if (!core->plans)
        core->plans = malloc(JM_PLANS * sizeof *core->plans);
    if (!core->plans) /* it runs as well without */
        return;
    jm_site_plan *plan = &core->plans[instruction->site % JM_PLANS];
    core->planned_sites[instruction->site % JM_PLANS] = instruction->site;
    bool computes = !places[0].view->buffer->is_hollow;
    plan->view_count = 0;
    plan->work = 0;
    memcpy(plan->places, places, (size_t)instruction->operand_count * sizeof *places);
    for (int i = instruction->operand_count - 1; i >= 0; i--)
        if (places[i].effect)
            add_view(plan, event, i, computes);
    plan->may_lend = computes && jm_may_lend(core->group, instruction, &places[0]);
    if (computes)
        jm_find_recipe(&plan->recipe, instruction, core->group->launch->tiles);
    else
        plan->recipe.run = compute_nothing;
    /* Whatever follows a block on another thread comes after the atomic update that hands out the next. */
    const jm_placement *result = places[0].view->buffer;
    if (result->space == JM_GM && jm_is_cold(result) && result->tensor < 64 &&
        core->group->run->unread >> result->tensor & 1)
        plan->recipe.warmth = JM_UNWATCHED_DST;
}

bool jm_move_planned_view(jm_site_plan *plan, jm_planned_view *planned, const jm_view *view)
{
    jm_place *place = &plan->places[planned->index];
    const jm_placement *buffer = view->buffer;
    if (!jm_starts_nearby(view))
        return false;
    int64_t base = jm_base_of(view), start = base + view->offset * jm_size_of(buffer->dtype);
    int64_t begin = place->footprint.begin + (start - place->start),
            end = place->end + (start - place->start);
    if (begin < 0 || end > place->capacity || start & planned->misalignment)
        return false;
    planned->view.slot = view->slot, planned->view.offset = view->offset;
    place->base = base, place->start = start, place->footprint.begin = begin, place->end = end;
    follow_place(plan, planned, planned->granules != 0);
    return true;
}

/* A function of two tiles whose rows still lie in tensors reads both at once, which the host's memory serves
 * faster than one after the other. Any later reader gets a copy, since rows so far apart crowd the caches. */
static bool try_mapping_lent_rows(jm_group *group, const jm_instruction *instruction,
                                  const jm_site_plan *plan)
{
    const jm_op_info *info = &jm_ops[instruction->op];
    if (info->form != JM_FORM_MAP || jm_fns[info->fn].arity != 2 || plan->view_count != 3 ||
        !plan->recipe.run)
        return false;
    jm_memory *memory = &group->memories[plan->places[0].memory];
    jm_loan *a = jm_find_unread_rows(memory, &plan->places[1]),
            *b = jm_find_unread_rows(memory, &plan->places[2]);
    if (!a || !b || a == b || !jm_are_alike(&a->view, &b->view))
        return false;
    a->is_read = b->is_read = true;
    int64_t size = jm_size_of(a->view.buffer->dtype), rows = a->view.rows, cols = a->view.cols;
    int64_t pitches[] = {a->view.pitch * size, b->view.pitch * size};
    const uint8_t *sources[] = {a->source, b->source};
    uint8_t *results = jm_reach_operand(group, instruction->op, &plan->places[0], true);
    for (int64_t r = 0; r < rows; r++) {
        jm_input inputs[] = {{sources[0] + r * pitches[0], false}, {sources[1] + r * pitches[1], false}};
        for (int64_t at = 0; r + 1 < rows && at < jm_min(cols * size, BYTES_AHEAD); at += 64)
            for (int i = 0; i < 2; i++)
                __builtin_prefetch((const uint8_t *)inputs[i].data + pitches[i] + at);
        plan->recipe.kernel(results + r * cols * size, inputs, cols);
    }
    return true;
}

void jm_compute_by_plan(jm_core *core, const jm_instruction *instruction, const jm_site_plan *plan)
{
    jm_group *group = core->group;
    uint8_t *firsts[JM_PLANNED_OPERANDS] = {0};
    if (try_mapping_lent_rows(group, instruction, plan))
        return;
    for (const jm_planned_view *planned = plan->views; planned < plan->views + plan->view_count; planned++) {
        const jm_place *place = &plan->places[planned->index];
        firsts[planned->index] = jm_is_at_hand(planned, place)
                                     ? plan->firsts[planned->index]
                                     : jm_reach_operand(group, instruction->op, place, true);
    }
    if ((plan->may_lend && jm_try_lending(group, instruction, &plan->places[0], firsts[1])) ||
        (plan->recipe.run && plan->recipe.run(&plan->recipe, instruction->operands, firsts)))
        return;
    /* Only irregular instructions, which have no plans, use more of their event than its core. */
    jm_access access = {&(jm_event){.core = core}, NULL};
    jm_execute_form(&access, instruction, firsts, group->launch->tiles, group->scratch.bytes);
}
