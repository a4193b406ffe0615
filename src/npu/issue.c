/* Where instructions and tasks enter a core. Many are so small that any work here would show, so a core that
 * runs freely takes the usual ones by the shortest way. */
#include "npu/plan.h"

static bool refuse_core(jm_core *core, const char *what, const jm_loc *loc)
{
    jm_core_kind kind = jm_kind_of_core(core->index);
    jm_diag diag = jm_core_report(core, JM_FATAL, JM_WRONG_CORE, loc, "a %s core cannot run this %s",
                                  jm_core_name(kind), what);
    jm_fix(diag, "move it to the %s core's part of the kernel",
           jm_core_name(kind == JM_CUBE ? JM_VECTOR : JM_CUBE));
    return false;
}

static __attribute__((noinline)) bool issue(jm_core *core, const jm_instruction *instruction)
{
    const jm_op_info *op = &jm_ops[instruction->op];
    assert(op->form != JM_FORM_SURFACE && op->form != JM_FORM_SIMD && op->form != JM_FORM_LANEWISE);
    jm_pipe pipe = instruction->pipe == JM_PIPE_S ? op->pipe : instruction->pipe;
    core->issued += !instruction->continues;
    jm_event event = {core, core->index, pipe, core->issued, instruction->loc, instruction, NULL};
    switch (op->form) {
    case JM_FORM_SYNC:
        return jm_issue_sync(&event);
    case JM_FORM_DEBUG:
        return jm_run_debug(core, instruction) && jm_spend(core, JM_WORK_PER_ISSUE);
    case JM_FORM_CACHE: /* scalar accesses go straight to memory here */
        return true;
    default:
        assert(instruction->operand_count <= JM_MAX_OPERANDS);
        if (!jm_has_pipe(core, pipe))
            return refuse_core(core, op->text, instruction->loc);
        if (!jm_runs_freely(core))
            return jm_submit(&event, NULL);
        jm_run_instruction(&event, NULL);
        return jm_spend(core, JM_WORK_PER_ISSUE);
    }
}

static __attribute__((noinline)) bool issue_planned(jm_core *core, const jm_instruction *instruction,
                                                    jm_site_plan *plan)
{
    return jm_follow_plan(core, instruction, plan) ? jm_spend(core, JM_WORK_PER_ISSUE)
                                                   : issue(core, instruction);
}

/* A set or a wait that holds nothing up. A flag that the core has used before is known to be valid. */
static inline bool pass_flag(jm_core *core, const jm_instruction *instruction)
{
    const jm_operand *operands = instruction->operands;
    uint64_t from = operands[0].scalar.bits, to = operands[1].scalar.bits, id = operands[2].scalar.bits;
    if (from >= JM_PIPE_COUNT || to >= JM_PIPE_COUNT || id >= JM_FLAG_IDS)
        return false;
    jm_flag *flag = jm_find_flag(core, instruction->is_generated, (int)from, (int)to, (int)id);
    if (flag && instruction->op == JM_OP_SET_FLAG) {
        flag->sets++, flag->fired++, flag->raised++;
        flag->set_loc = instruction->loc;
        return true;
    }
    if (!flag || !flag->raised)
        return false;
    flag->waits++, flag->raised--;
    return true;
}

bool jm_core_issue(jm_core *core, const jm_instruction *instruction)
{
    if (core->group->is_over)
        return false;
    if (!jm_runs_freely(core))
        return issue(core, instruction);
    jm_site_plan *plan = jm_plan_of(core, instruction);
    if (plan)
        return issue_planned(core, instruction, plan);
    bool is_flag = instruction->op == JM_OP_SET_FLAG || instruction->op == JM_OP_WAIT_FLAG;
    return instruction->op == JM_OP_BARRIER || (is_flag && pass_flag(core, instruction)) ||
           issue(core, instruction);
}

bool jm_core_issue_task(jm_core *core, const jm_task *task)
{
    if (core->group->is_over)
        return false;
    jm_event event = {core, core->index, task->pipe, ++core->issued, task->loc, NULL, NULL};
    return jm_has_pipe(core, task->pipe) ? jm_submit(&event, task) : refuse_core(core, "loop", task->loc);
}
