/* Where instructions and tasks enter a core. Many are so small that any work here would show, so a core with
 * nothing queued takes the usual ones by the shortest way. */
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
        return jm_has_pipe(core, pipe) ? jm_submit(&event, NULL)
                                       : refuse_core(core, op->text, instruction->loc);
    }
}

/* ---- When nothing is queued ---- */

static inline bool is_flag(const jm_instruction *instruction)
{
    return instruction->op == JM_OP_SET_FLAG || instruction->op == JM_OP_WAIT_FLAG;
}

/* The flag of a set, or of a wait that need not wait, if the core has used it before and so found it valid.
 */
static inline jm_flag *open_flag(const jm_core *core, const jm_instruction *instruction)
{
    const jm_operand *operands = instruction->operands;
    uint64_t from = operands[0].scalar.bits, to = operands[1].scalar.bits, id = operands[2].scalar.bits;
    if (from >= JM_PIPE_COUNT || to >= JM_PIPE_COUNT || id >= JM_FLAG_IDS)
        return NULL;
    jm_flag *flag = jm_find_flag(core, instruction->is_generated, (int)from, (int)to, (int)id);
    return flag && (flag->raised || instruction->op == JM_OP_SET_FLAG) ? flag : NULL;
}

static __attribute__((noinline)) bool issue_observed(jm_core *core, const jm_instruction *instruction)
{
    jm_event event = {core,
                      core->index,
                      JM_PIPE_S,
                      core->issued + !instruction->continues,
                      instruction->loc,
                      instruction,
                      is_flag(instruction) ? open_flag(core, instruction) : NULL};
    if (event.flag)
        event.pipe = (jm_pipe)(instruction->op == JM_OP_SET_FLAG ? event.flag->from : event.flag->to);
    else if (jm_plan_of(core, instruction))
        event.pipe = jm_ops[instruction->op].pipe;
    else if (instruction->op == JM_OP_BARRIER && instruction->operands[0].scalar.i != JM_PIPE_ALL &&
             jm_has_pipe(core, (jm_pipe)instruction->operands[0].scalar.i))
        event.pipe = (jm_pipe)instruction->operands[0].scalar.i;
    else
        return issue(core, instruction);
    core->issued = event.number;
    JM_OBSERVE(core->group, issue, &event, NULL);
    if (instruction->site)
        jm_run_instruction(&event, NULL);
    else
        jm_run_sync(&event, NULL);
    if (event.flag)
        jm_count_issued_flag(event.flag, instruction);
    return jm_spend(core, JM_WORK_PER_ISSUE);
}

static __attribute__((noinline)) bool issue_planned(jm_core *core, const jm_instruction *instruction,
                                                    jm_site_plan *plan)
{
    return jm_follow_plan(core, instruction, plan) ? jm_spend(core, JM_WORK_PER_ISSUE)
                                                   : issue(core, instruction);
}

bool jm_core_issue(jm_core *core, const jm_instruction *instruction)
{
    if (core->group->is_over)
        return false;
    if (core->queued || !core->is_eager)
        return issue(core, instruction);
    if (core->group->observer_count)
        return issue_observed(core, instruction);
    if (instruction->op == JM_OP_BARRIER)
        return true;
    jm_site_plan *plan = jm_plan_of(core, instruction);
    if (plan)
        return issue_planned(core, instruction, plan);
    jm_flag *flag = is_flag(instruction) ? open_flag(core, instruction) : NULL;
    if (!flag)
        return issue(core, instruction);
    if (instruction->op == JM_OP_SET_FLAG)
        jm_raise_flag(flag, NULL);
    else
        jm_lower_flag(flag);
    jm_count_issued_flag(flag, instruction);
    return true;
}

bool jm_core_issue_task(jm_core *core, const jm_task *task)
{
    if (core->group->is_over)
        return false;
    jm_event event = {core, core->index, task->pipe, ++core->issued, task->loc, NULL, NULL};
    return jm_has_pipe(core, task->pipe) ? jm_submit(&event, task) : refuse_core(core, "loop", task->loc);
}
