#include "npu/findings.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct jm_sighting {
    jm_severity severity;
    jm_kind kind;
    jm_loc loc;
    jm_witness first;
    size_t order; /* among the findings of its thread */
    const jumar_finding *finding;
    int64_t witnesses;
    int64_t latest_turn; /* with the cores of that block, so that each counts once */
    unsigned latest_cores;
} jm_sighting;

const char *jm_core_label(int core)
{
    static const char *const labels[JM_BLOCK_CORES] = {"the cube core", "vector core 0", "vector core 1"};
    return labels[core];
}

static bool same_site(const jm_sighting *a, const jm_sighting *b)
{
    return a->kind == b->kind && a->severity == b->severity && jm_same_loc(a->loc, b->loc);
}

static void count_witness(jm_sighting *sighting, jm_witness witness)
{
    if (sighting->latest_turn != witness.turn)
        sighting->latest_cores = 0;
    sighting->witnesses += !(sighting->latest_cores & JM_BIT(witness.core));
    sighting->latest_turn = witness.turn;
    sighting->latest_cores |= JM_BIT(witness.core);
}

jm_diag jm_findings_add(jm_findings *findings, jm_witness witness, jm_severity severity, jm_kind kind,
                        const jm_loc *loc, const char *format, va_list args)
{
    jumar_report *report = &findings->report;
    size_t count = report->count;
    jm_sighting new = {.severity = severity, .kind = kind, .loc = *loc, .first = witness, .order = count};
    for (size_t i = 0; i < count; i++) {
        if (same_site(&findings->sightings[i], &new)) {
            count_witness(&findings->sightings[i], witness);
            return (jm_diag){report, NULL};
        }
    }
    jm_sighting *sightings = realloc(findings->sightings, (count + 1) * sizeof new);
    if (!sightings) {
        report->out_of_memory = true;
        return (jm_diag){report, NULL};
    }
    findings->sightings = sightings;
    jm_diag diag = jm_vreport(report, severity, kind, *loc, format, args);
    new.finding = diag.finding;
    count_witness(&new, witness);
    sightings[count] = new;
    return diag;
}

static int by_turn(const void *left, const void *right)
{
    const jm_sighting *a = left, *b = right;
    if (a->first.turn != b->first.turn)
        return a->first.turn < b->first.turn ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

/* Keeps the first sighting of each site, as far as the block with the first fatal one. */
static size_t keep_firsts(jm_sighting *all, size_t count, bool *has_fatal)
{
    size_t kept = 0;
    int64_t last_turn = INT64_MAX;
    qsort(all, count, sizeof *all, by_turn);
    for (size_t i = 0; i < count && all[i].first.turn <= last_turn; i++) {
        if (all[i].severity == JM_FATAL) {
            if (*has_fatal)
                continue;
            *has_fatal = true;
            last_turn = all[i].first.turn;
        }
        size_t known = 0;
        while (known < kept && !same_site(&all[known], &all[i]))
            known++;
        if (known < kept)
            all[known].witnesses += all[i].witnesses;
        else
            all[kept++] = all[i];
    }
    return kept;
}

static bool names(const jumar_finding *finding, jm_loc loc)
{
    for (int i = 0; i < finding->location_count; i++) {
        const jumar_location *at = &finding->locations[i];
        if (jm_same_loc((jm_loc){at->file, at->line, at->column}, loc))
            return true;
    }
    return false;
}

/* A warning says nothing beside an error of its kind there. A read that lost a race finds an undefined
 * value only by chance, and the race is the bug. */
static bool is_echo(const jm_sighting *sighting, const jm_sighting *all, size_t count)
{
    for (const jm_sighting *other = all; other < all + count; other++) {
        if (other->severity == JM_WARNING)
            continue;
        if (sighting->severity == JM_WARNING && other->kind == sighting->kind &&
            jm_same_loc(other->loc, sighting->loc))
            return true;
        if (sighting->kind == JM_UNINITIALIZED && other->kind == JM_RACE &&
            names(other->finding, sighting->loc))
            return true;
    }
    return false;
}

/* How far the other threads got before a fatal finding stopped them is chance, so nothing is counted then. */
static void copy_out(const jm_sighting *sighting, bool counts, jumar_report *report)
{
    jm_diag diag = jm_report_copy(report, sighting->finding);
    const char *core = jm_core_label(sighting->first.core);
    if (*sighting->finding->cores)
        return;
    if (counts && sighting->witnesses > 1)
        jm_seen_on(diag, "%s of block %" PRId64 ", and %" PRId64 " more", core, sighting->first.block,
                   sighting->witnesses - 1);
    else
        jm_seen_on(diag, "%s of block %" PRId64, core, sighting->first.block);
}

bool jm_findings_merge(jm_findings *const *parts, int count, jumar_report *report)
{
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        if (parts[i]->report.out_of_memory)
            return false;
        total += parts[i]->report.count;
    }
    if (total == 0)
        return true;
    jm_sighting *all = malloc(total * sizeof *all);
    if (!all)
        return false;
    total = 0;
    for (int i = 0; i < count; i++)
        for (size_t j = 0; j < parts[i]->report.count; j++)
            all[total++] = parts[i]->sightings[j];
    bool has_fatal = false;
    total = keep_firsts(all, total, &has_fatal);
    for (size_t i = 0; i < total; i++)
        if (!is_echo(&all[i], all, total))
            copy_out(&all[i], !has_fatal, report);
    free(all);
    return !report->out_of_memory;
}

void jm_findings_clear(jm_findings *findings)
{
    jumar_report_clear(&findings->report);
    free(findings->sightings);
    findings->sightings = NULL;
}
