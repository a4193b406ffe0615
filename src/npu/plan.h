/* What a core keeps from one run of an instruction's site for the next. While the operands keep their shapes,
 * they need not be measured again, nor a way found to compute the values. */
#ifndef JM_NPU_PLAN_H
#define JM_NPU_PLAN_H

#include "npu/execute/execute.h"
#include "npu/memory.h"

enum { JM_PLANNED_OPERANDS = 5 };

typedef struct jm_planned_view {
    jm_view view;
    const jm_memory *memory;
    uint64_t granules; /* none in GM, or when no values are computed */
    int index;
    int misalignment; /* the bits of its start that must be 0 */
} jm_planned_view;

struct jm_site_plan {
    int view_count;
    bool may_lend;
    int64_t work;
    uint8_t *firsts[JM_PLANNED_OPERANDS];
    jm_recipe recipe;
    jm_planned_view views[JM_PLANNED_OPERANDS]; /* sources first, as in any instruction */
    jm_place places[JM_PLANNED_OPERANDS];
};

/* After an instruction has run with its operands admitted at these places. */
void jm_make_plan(const jm_event *event, const jm_place *places);
/* Follows a view to another start. False, with nothing changed, when it would not be admitted there. */
bool jm_move_planned_view(jm_site_plan *plan, jm_planned_view *planned, const jm_view *view);
/* Computes the values when some operand is not at hand, or the plan's recipe alone will not do. */
void jm_compute_by_plan(jm_core *core, const jm_instruction *instruction, const jm_site_plan *plan);

static inline jm_site_plan *jm_plan_of(const jm_core *core, const jm_instruction *instruction)
{
    unsigned slot = (unsigned)instruction->site % JM_PLANS;
    return instruction->site && core->planned_sites[slot] == instruction->site ? &core->plans[slot] : NULL;
}

static inline bool jm_is_at_hand(const jm_planned_view *planned, const jm_place *place)
{
    return jm_are_at_hand(planned->memory, planned->granules, place->footprint.begin, place->end);
}

/* Computes the instruction's values, and leaves its places in the plan. False when it does not fit the plan.
 */
static inline __attribute__((always_inline)) bool
jm_follow_plan(jm_core *core, const jm_instruction *instruction, jm_site_plan *plan)
{
    const jm_operand *operands = instruction->operands;
    bool is_direct = !plan->may_lend && plan->recipe.run;
    for (jm_planned_view *planned = plan->views, *end = planned + plan->view_count; planned < end;
         planned++) {
        const jm_view *view = &operands[planned->index].view, *known = &planned->view;
        if (view->rows != known->rows || view->cols != known->cols || view->pitch != known->pitch ||
            view->step != known->step)
            return false;
        if ((view->offset != known->offset || view->slot != known->slot) &&
            !jm_move_planned_view(plan, planned, view))
            return false;
        is_direct = is_direct && jm_is_at_hand(planned, &plan->places[planned->index]);
    }
    core->group->budget -= plan->work;
    if (!is_direct || !plan->recipe.run(&plan->recipe, operands, plan->firsts))
        jm_compute_by_plan(core, instruction, plan);
    return true;
}

#endif
