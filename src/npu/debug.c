/* Runs printf, dump and assert, and keeps what they print until the launch ends. */
#include "npu/memory.h"

#include <stdlib.h>

static void run_printf(jm_core *core, const jm_instruction *instruction)
{
    jm_text problem = {0};
    if (!jm_print_values(&core->output, instruction, &problem))
        jm_fix(jm_core_report(core, JM_FATAL, JM_INVALID, instruction->loc, "%s", jm_text_string(&problem)),
               "%s", JM_PRINTF_FIX);
    jm_text_free(&problem);
}

/* Shows elements as far as the memory or tensor goes. It needs no flag, so it waits for what writes them. */
static void run_dump(jm_core *core, const jm_instruction *instruction)
{
    enum { SRC, TAG, COUNT };
    const jm_view *view = &instruction->operands[SRC].view;
    jm_view first = {view->buffer, view->slot, view->offset, 1, 1, 1, 1};
    int64_t count = instruction->operands[COUNT].scalar.i, size = jm_size_of(view->buffer->dtype);
    jm_place place;
    if (count <= 0 || (int)view->buffer->space >= JM_MEMORY_COUNT ||
        !jm_locate(core, &first, JM_READS, &place)) {
        jm_print_dump(&core->output, instruction, NULL, 0);
        return;
    }
    count = jm_min(count, (place.capacity - place.start) / size);
    place.end = place.start + count * size;
    if (!core->running_tasks && !jm_await_conflicts(core, &place))
        return;
    jm_prepare(core->group, &place);
    jm_print_dump(&core->output, instruction, place.bytes + place.start, count);
}

bool jm_run_debug(jm_core *core, const jm_instruction *instruction)
{
    if (core->group->run->options.no_values)
        return !core->group->is_over;
    if (instruction->op == JM_OP_PRINTF) {
        run_printf(core, instruction);
    } else if (instruction->op == JM_OP_DUMP) {
        run_dump(core, instruction);
    } else if (!instruction->operands[0].scalar.i) {
        const char *message = instruction->operands[1].text;
        jm_core_report(core, JM_FATAL, JM_INVALID, instruction->loc, "assertion failed%s%s",
                       *message ? ": " : "", message);
    }
    return !core->group->is_over;
}

static bool make_room(jm_group *group)
{
    size_t count = group->printout_count;
    if (!group->printed)
        group->printed =
            calloc((size_t)group->launch->chip->cube_cores * JM_BLOCK_CORES, sizeof *group->printed);
    if (!group->printed || count & (count - 1))
        return group->printed != NULL;
    jm_kept_printout *larger = realloc(group->printouts, (2 * count + 1) * sizeof *larger);
    if (larger)
        group->printouts = larger;
    return larger != NULL;
}

/* What does not fit beside this group's earlier blocks will not fit beside all of them. */
void jm_keep_output(jm_group *group)
{
    for (jm_core *core = group->cores; core < group->cores + JM_BLOCK_CORES; core++) {
        if (!core->output.bytes && !core->output.failed)
            continue;
        jm_printout printout = {group->block, core->index, core->output};
        int64_t chip_core = jm_chip_core_of(&printout, group->launch->chip);
        core->output = (jm_text){0};
        if (printout.text.failed || !make_room(group)) {
            jm_stop_group(group, JUMAR_NO_MEMORY);
        } else if (printout.text.length && group->printed[chip_core] <= JM_OUTPUT_BYTES) {
            group->printed[chip_core] += (int64_t)printout.text.length;
            group->printouts[group->printout_count++] = (jm_kept_printout){group->turn, printout};
            continue;
        }
        jm_text_free(&printout.text);
    }
}

void jm_merge_output(jm_group *const *groups, int count, int64_t last_turn, jm_text *out)
{
    size_t total = 0, kept = 0;
    for (int i = 0; i < count; i++)
        total += groups[i]->printout_count;
    if (total == 0)
        return;
    jm_printout *all = malloc(total * sizeof *all);
    out->failed |= !all;
    for (int i = 0; all && i < count; i++)
        for (size_t j = 0; j < groups[i]->printout_count; j++)
            if (groups[i]->printouts[j].turn <= last_turn)
                all[kept++] = groups[i]->printouts[j].printout;
    jm_show_printouts(out, groups[0]->launch, all, kept);
    free(all);
}

void jm_forget_output(jm_group *group)
{
    for (size_t i = 0; i < group->printout_count; i++)
        jm_text_free(&group->printouts[i].printout.text);
    free(group->printouts);
    free(group->printed);
    group->printouts = NULL;
    group->printed = NULL;
    group->printout_count = 0;
}
