/* Vector work that no instruction of the VM does goes to the NPU as a task. */
#include "ascendc/vector.h"

enum { MOST_OPERANDS = 40 };

typedef struct captured {
    jm_ac_routine *routine;
    jm_ac_core *core;
    jm_instruction instruction;
    jm_operand operands[MOST_OPERANDS];
} captured;

static void run(jm_access *access, const void *context)
{
    const captured *work = context;
    jm_instruction instruction = work->instruction;
    instruction.operands = work->operands;
    uint8_t *scratch = jm_access_workspace(access);
    jm_op_job job = {.access = access,
                     .instruction = &instruction,
                     .info = &jm_ops[instruction.op],
                     .tiles = work->core->run->launch.tiles,
                     .free = scratch,
                     .end = scratch + JM_EXECUTE_SCRATCH_BYTES};
    jm_effort effort = {.style = JM_IN_INSTRUCTIONS, .instructions = 1};
    effort.bytes[job.info->cost] = work->routine(&job, work->core);
    if (job.info->fn != JM_FN_COPY)
        effort.operations = effort.bytes[job.info->cost] / jm_size_of(jm_dtype_of(&job, 0));
    jm_report_effort(access, &effort);
}

void jm_ac_issue_routine(jm_ac_core *core, jm_ac_routine *routine, jm_op like, const jm_operand *operands,
                         int count)
{
    assert(count <= MOST_OPERANDS);
    captured work;
    work.routine = routine;
    work.core = core;
    work.instruction = (jm_instruction){.op = like, .operand_count = count, .loc = &core->site->loc};
    memcpy(work.operands, operands, (size_t)count * sizeof *operands);
    jm_task task = {.run = run,
                    .captured = &work,
                    .captured_bytes = offsetof(captured, operands) + (size_t)count * sizeof *operands,
                    .pipe = JM_PIPE_V,
                    .loc = &core->site->loc};
    core->has_issued = false;
    if (!jm_core_issue_task(core->npu, &task))
        jm_ac_stop(core);
}
