/* Timed launches, and the search for syncs that order nothing. */
#include "api/trial.h"
#include "timing/timing.h"

#include <stdlib.h>

jumar_profile *jumar_profile_new(const jumar_profile_options *options)
{
    jumar_profile *profile = calloc(1, sizeof *profile);
    if (profile)
        jm_read_options(&profile->options, sizeof profile->options, options);
    return profile;
}

void jumar_profile_free(jumar_profile *profile)
{
    if (profile)
        jm_clear_profile(profile);
    free(profile);
}

const jumar_timing *jumar_profile_timing(const jumar_profile *profile)
{
    return &profile->timing;
}

double jumar_roofline_us(const char *chip, const char *dtype, double cube_flops, double vector_flops,
                         double bytes)
{
    const jm_chip *found = chip ? jm_find_chip(chip) : NULL;
    return found ? jm_roofline(found, jm_dtype_named(dtype, JM_F32), cube_flops, vector_flops, bytes) : -1;
}

/* ---- Syncs that order nothing. Each is tried by running the kernel without it. ---- */

typedef struct search {
    const jumar_program *program;
    const jumar_arg *args;
    size_t count;
    jm_trial trial;
    jm_loc *omitted;
    jumar_status status; /* of the search, which a refused trial does not end */
} search;

typedef struct outcome {
    bool is_sound;
    size_t warnings;
    double duration_us;
} outcome;

static outcome attempt(search *self, bool is_brief, jumar_profile *timed)
{
    jumar_report *report = jumar_report_new();
    self->trial.is_brief = is_brief;
    self->trial.options.profile = timed;
    jumar_status status = report
                              ? jm_launch_trial(self->program, self->args, self->count, &self->trial, report)
                              : JUMAR_NO_MEMORY;
    outcome result = {status == JUMAR_OK, 0, timed ? timed->timing.duration_us : 0};
    for (size_t i = 0; report && i < report->count; i++) {
        result.is_sound &= !report->findings[i]->is_error;
        result.warnings++;
    }
    if (status > JUMAR_REFUSED)
        self->status = status;
    if (timed)
        jm_clear_profile(timed);
    jumar_report_free(report);
    return result;
}

static bool is_no_worse(outcome without, outcome with)
{
    return without.is_sound && without.warnings <= with.warnings;
}

static bool name_sync(jumar_profile *profile, const jm_user_sync *sync, double saving_us)
{
    jm_text note = {0};
    jm_loc at = sync->sites.items[0];
    if (sync->sites.count == 1 && sync->to == JM_PIPE_ALL)
        jm_text_put(&note, "the barrier on all pipes");
    else if (sync->sites.count == 1)
        jm_text_printf(&note, "the barrier on %s", jm_pipe_name(sync->to));
    else
        jm_text_printf(&note, "the flag from %s to %s", jm_pipe_name(sync->from), jm_pipe_name(sync->to));
    for (int i = 1; i < sync->sites.count; i++)
        jm_text_printf(&note, "%s%d",
                       i > 1                   ? ", "
                       : sync->sites.count > 2 ? ", with lines "
                                               : ", with line ",
                       sync->sites.items[i].line);
    const char *text = note.failed ? NULL : jm_copy_string(&profile->arena, note.bytes, note.length);
    profile->idle_syncs[profile->timing.idle_sync_count++] =
        (jumar_idle_sync){{at.file ? at.file : "", at.line, at.column, text}, saving_us};
    jm_text_free(&note);
    return text != NULL;
}

/* What is found stays out, so that two syncs that stand in for each other are not both named. */
static void try_each(search *self, jumar_profile *profile)
{
    jumar_profile timed = {.options.warm_l2 = profile->options.warm_l2};
    outcome brief = attempt(self, true, NULL), whole = attempt(self, false, &timed);
    JM_EACH (sync, profile->syncs) {
        int kept = self->trial.omitted_count;
        if (!sync->sites.count || !whole.is_sound || self->status != JUMAR_OK)
            continue;
        JM_EACH (site, sync->sites)
            self->omitted[self->trial.omitted_count++] = *site;
        outcome without = {0};
        if (is_no_worse(attempt(self, true, NULL), brief))
            without = attempt(self, false, &timed);
        if (!is_no_worse(without, whole)) {
            self->trial.omitted_count = kept;
            continue;
        }
        double saving_us = whole.duration_us - without.duration_us;
        if (!name_sync(profile, sync, saving_us > 0 ? saving_us : 0))
            self->status = JUMAR_NO_MEMORY;
        whole = without;
    }
}

static jumar_status find_idle_syncs(search *self, jumar_profile *profile)
{
    size_t sites = 0;
    JM_EACH (sync, profile->syncs)
        sites += (size_t)sync->sites.count;
    if (!sites)
        return JUMAR_OK;
    self->trial.omitted = self->omitted = JM_NEW_ARRAY(&profile->arena, jm_loc, sites);
    profile->timing.idle_syncs = profile->idle_syncs = JM_NEW_ARRAY(&profile->arena, jumar_idle_sync, sites);
    if (!self->omitted || !profile->idle_syncs)
        return JUMAR_NO_MEMORY;
    jumar_launch_options *options = &self->trial.options;
    self->trial.scene = NULL;
    options->no_values = true;
    options->no_check = options->poison = false;
    options->schedule = JUMAR_SCHEDULE_PROGRAM;
    try_each(self, profile);
    return self->status;
}

jumar_status jm_launch_timed(const jumar_program *program, const jumar_arg *args, size_t count,
                             const jm_trial *trial, jumar_report *report)
{
    jumar_profile *profile = trial->options.profile;
    jm_clear_profile(profile);
    jumar_status status = jm_launch_trial(program, args, count, trial, report);
    if (status == JUMAR_OK)
        status = find_idle_syncs(&(search){program, args, count, *trial, NULL, JUMAR_OK}, profile);
    if (status != JUMAR_OK)
        jm_clear_profile(profile);
    return status;
}
