#include "base/diag.h"

#include <stdio.h>
#include <stdlib.h>

const char *jm_kind_name(jm_kind kind)
{
    static const char *const names[] = {"race",          "deadlock",   "unmatched-flag", "out-of-bounds",
                                        "uninitialized", "capacity",   "misaligned",     "wrong-core",
                                        "invalid",       "portability"};
    return names[kind];
}

bool jm_same_loc(jm_loc a, jm_loc b)
{
    return a.line == b.line && a.column == b.column &&
           (a.file == b.file || (a.file && b.file && strcmp(a.file, b.file) == 0));
}

static jm_loc loc_of(const jumar_location *location)
{
    return (jm_loc){location->file, location->line, location->column};
}

static const char *keep(jumar_report *report, const char *string)
{
    const char *copy = jm_copy_string(&report->arena, string, strlen(string));
    report->out_of_memory |= !copy;
    return copy ? copy : "";
}

JM_PRINTF(2, 0) static const char *keep_formatted(jumar_report *report, const char *format, va_list args)
{
    jm_text text = {0};
    jm_text_vprintf(&text, format, args);
    report->out_of_memory |= text.failed;
    const char *kept = keep(report, jm_text_string(&text));
    jm_text_free(&text);
    return kept;
}

static jumar_finding *add_finding(jumar_report *report)
{
    if (report->count == report->capacity) {
        size_t capacity = 2 * report->capacity + 8;
        jumar_finding **findings = realloc(report->findings, capacity * sizeof *findings);
        if (!findings) {
            report->out_of_memory = true;
            return NULL;
        }
        report->findings = findings;
        report->capacity = capacity;
    }
    jumar_finding *finding = JM_NEW(&report->arena, jumar_finding);
    if (finding)
        report->findings[report->count++] = finding;
    else
        report->out_of_memory = true;
    return finding;
}

static void add_location(jm_diag diag, jm_loc loc, const char *note)
{
    jumar_finding *finding = diag.finding;
    for (int i = 0; i < finding->location_count; i++) {
        jumar_location *known = &finding->locations[i];
        if (!*known->note && jm_same_loc(loc_of(known), loc)) {
            known->note = note;
            return;
        }
    }
    if (loc.file && finding->location_count < JUMAR_MAX_LOCATIONS)
        finding->locations[finding->location_count++] =
            (jumar_location){keep(diag.report, loc.file), loc.line, loc.column, note};
}

jm_diag jm_vreport(jumar_report *report, jm_severity severity, jm_kind kind, jm_loc loc, const char *format,
                   va_list args)
{
    jm_diag diag = {report, add_finding(report)};
    if (!diag.finding)
        return diag;
    *diag.finding = (jumar_finding){.kind = jm_kind_name(kind),
                                    .is_error = severity != JM_WARNING,
                                    .is_fatal = severity == JM_FATAL,
                                    .message = keep_formatted(report, format, args),
                                    .cores = "",
                                    .fix = ""};
    add_location(diag, loc, "");
    return diag;
}

jm_diag jm_report(jumar_report *report, jm_severity severity, jm_kind kind, jm_loc loc, const char *format,
                  ...)
{
    va_list args;
    va_start(args, format);
    jm_diag diag = jm_vreport(report, severity, kind, loc, format, args);
    va_end(args);
    return diag;
}

void jm_note(jm_diag diag, jm_loc loc, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (diag.finding)
        add_location(diag, loc, keep_formatted(diag.report, format, args));
    va_end(args);
}

void jm_reword(jm_diag diag, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (diag.finding)
        diag.finding->message = keep_formatted(diag.report, format, args);
    va_end(args);
}

void jm_fix(jm_diag diag, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (diag.finding)
        diag.finding->fix = keep_formatted(diag.report, format, args);
    va_end(args);
}

void jm_seen_on(jm_diag diag, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (diag.finding)
        diag.finding->cores = keep_formatted(diag.report, format, args);
    va_end(args);
}

jm_diag jm_report_copy(jumar_report *report, const jumar_finding *finding)
{
    jumar_finding *copy = add_finding(report);
    if (copy) {
        *copy = *finding;
        copy->message = keep(report, finding->message);
        copy->cores = keep(report, finding->cores);
        copy->fix = keep(report, finding->fix);
        for (int i = 0; i < copy->location_count; i++) {
            copy->locations[i].file = keep(report, finding->locations[i].file);
            copy->locations[i].note = keep(report, finding->locations[i].note);
        }
    }
    return (jm_diag){report, copy};
}

bool jm_is_reported(const jumar_report *report, jm_kind kind, jm_loc loc)
{
    for (size_t i = 0; i < report->count; i++) {
        const jumar_finding *finding = report->findings[i];
        if (finding->kind == jm_kind_name(kind) && finding->location_count &&
            jm_same_loc(loc_of(&finding->locations[0]), loc))
            return true;
    }
    return false;
}

jumar_report *jumar_report_new(void)
{
    return calloc(1, sizeof(jumar_report));
}

void jumar_report_clear(jumar_report *report)
{
    jm_arena_free(&report->arena);
    jm_text_free(&report->output);
    free(report->findings);
    *report = (jumar_report){0};
}

void jumar_report_free(jumar_report *report)
{
    if (report)
        jumar_report_clear(report);
    free(report);
}

size_t jumar_report_count(const jumar_report *report)
{
    return report->count;
}

const jumar_finding *jumar_report_finding(const jumar_report *report, size_t index)
{
    return index < report->count ? report->findings[index] : NULL;
}

const char *jumar_report_output(const jumar_report *report, size_t *length)
{
    if (length)
        *length = report->output.length;
    return jm_text_string(&report->output);
}
