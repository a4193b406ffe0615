/* A core's flags, and the signals that raised ones hold. */
#include "npu/machine.h"

#include <stdlib.h>

jm_flag *jm_get_flag(jm_core *core, bool is_generated, int from, int to, int id)
{
    uint16_t *position = &core->flag_by_key[jm_flag_key(is_generated, from, to, id)];
    if (!*position) {
        core->flags[core->flag_count] =
            (jm_flag){.from = from, .to = to, .id = id, .is_generated = is_generated};
        *position = (uint16_t)++core->flag_count;
    }
    return &core->flags[*position - 1];
}

/* ---- Signals. They carry only stamps, so a launch with no observer has none. ---- */

jm_signal *jm_new_signal(jm_group *group)
{
    if (!group->observer_count)
        return NULL;
    jm_signal *signal = group->spare_signals;
    if (signal)
        group->spare_signals = signal->next;
    else
        signal = calloc(1, sizeof *signal);
    if (!signal)
        jm_stop_group(group, JUMAR_NO_MEMORY);
    return signal;
}

void jm_recycle(jm_group *group, jm_signal *signal)
{
    if (signal) {
        signal->next = group->spare_signals;
        group->spare_signals = signal;
    }
}

jm_signal *jm_copy_signal(jm_group *group, const jm_signal *signal)
{
    jm_signal *copy = signal ? jm_new_signal(group) : NULL;
    if (copy)
        *copy = *signal;
    return copy;
}

jm_signal *jm_join_signals(jm_group *group, jm_signal *a, jm_signal *b)
{
    if (!a || !b)
        return a ? a : b;
    for (int o = 0; o < group->observer_count; o++)
        for (int i = 0; i < JM_STAMP_WORDS; i++)
            a->stamps[o].words[i] = jm_max(a->stamps[o].words[i], b->stamps[o].words[i]);
    jm_recycle(group, b);
    return a;
}

void jm_forget_flags(jm_core *core)
{
    for (jm_flag *flag = core->flags; flag < core->flags + core->flag_count; flag++) {
        while (flag->oldest)
            jm_recycle(core->group, jm_lower_flag(flag));
        core->flag_by_key[jm_flag_key(flag->is_generated, flag->from, flag->to, flag->id)] = 0;
    }
    core->flag_count = 0;
}

void jm_deliver(jm_core *core, bool is_generated, int channel, int id, const jm_loc *loc, jm_signal *signal)
{
    jm_flag *flag = jm_get_flag(core, is_generated, JM_PIPE_ALL, channel, id);
    flag->set_loc = loc;
    jm_raise_flag(flag, signal);
    core->group->changes++;
}

void jm_spell_flag(jm_text *text, const jm_launch *launch, const char *verb, int from, int to, int id)
{
    if (launch->is_ascendc)
        jm_text_printf(text, "%sFlag<HardEvent::%s_%s>(%d)", strcmp(verb, "set") ? "Wait" : "Set",
                       jm_pipe_name((jm_pipe)from), jm_pipe_name((jm_pipe)to), id);
    else if (launch->is_mainline)
        jm_text_printf(text, "T.ascend_%s_flag(\"%s_%s\", %d)", verb, jm_pipe_name((jm_pipe)from),
                       jm_pipe_name((jm_pipe)to), id);
    else
        jm_text_printf(text, "T.%s_flag(\"%s\", \"%s\", %d)", verb, jm_pipe_texts[from], jm_pipe_texts[to],
                       id);
}
