/* Races between blocks. Only meetings order blocks, so at each meeting and at the end all their accesses
 * are sorted by address and swept, in an order that owes nothing to the host's threads. */
#include "check/checker.h"

#include <stdlib.h>

/* What the sweep needs of a use, packed so that neighbours are quick to pass over. */
typedef struct span {
    int64_t begin, end;
    int64_t pitch, phase, run; /* phase is where its runs start within the pitch */
    jm_global_use *use;
} span;

typedef struct sweep {
    jm_check *check;
    jm_findings *findings;
    span *spans;
    size_t count;
    const span **open[3]; /* reads, writes and atomics that reach as far as the sweep has come */
    size_t open_count[3];
} sweep;

enum { READS, WRITES, ATOMICS };

static int class_of(const jm_global_use *use)
{
    return use->use.effect == JM_READS ? READS : use->use.effect == JM_ATOMIC ? ATOMICS : WRITES;
}

static int by_address(const void *left, const void *right)
{
    const span *a = left, *b = right;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    const jm_global_use *x = a->use, *y = b->use;
    int64_t differences[] = {x->block - y->block, x->use.lane - y->use.lane, x->use.time - y->use.time,
                             a->end - b->end, x->use.effect - y->use.effect};
    for (int i = 0; i < JM_COUNT(differences); i++)
        if (differences[i])
            return differences[i] < 0 ? -1 : 1;
    return 0;
}

/* A scalar store reaches over whole cache lines. */
static span span_of(jm_global_use *use)
{
    const jm_footprint *bytes = &use->use.bytes;
    if (use->use.pipe == JM_PIPE_S && use->use.effect == JM_WRITES)
        return (span){bytes->begin & -JM_CACHE_LINE, jm_round_up(use->use.end, JM_CACHE_LINE), 0, 0, 0, use};
    return (span){bytes->begin, use->use.end, bytes->pitch, bytes->pitch ? bytes->begin % bytes->pitch : 0,
                  bytes->run,   use};
}

static bool are_side_by_side(const span *a, const span *b)
{
    int64_t gap = b->phase - a->phase + (b->phase < a->phase ? a->pitch : 0);
    return a->pitch && a->pitch == b->pitch && gap >= a->run && gap + b->run <= a->pitch;
}

static bool comes_before(const jm_global_use *a, const jm_global_use *b)
{
    for (int kind = 0; kind < JM_CORE_KINDS; kind++)
        if (a->released[kind] && a->released[kind] <= b->known[kind])
            return true;
    return false;
}

static void compare_with_open(sweep *s, int class, const span *next)
{
    size_t kept = 0;
    for (size_t i = 0; i < s->open_count[class]; i++) {
        const span *other = s->open[class][i];
        if (other->end <= next->begin)
            continue;
        s->open[class][kept++] = other;
        jm_global_use *a = other->use, *b = next->use;
        if (are_side_by_side(other, next) || a->block == b->block || comes_before(a, b) || comes_before(b, a))
            continue;
        jm_verdict verdict = jm_judge(s->check, a, b);
        if (verdict == JM_HARMLESS)
            continue;
        jm_report_block_race(s->check->launch, s->findings, a, b, verdict);
        /* Thousands of blocks may make one access; comparing each with each would add nothing. */
        b->is_repeat |= a->use.loc == b->use.loc && a->use.effect == b->use.effect &&
                        (verdict != JM_SAME_BYTES || jm_same_footprint(&a->use.bytes, &b->use.bytes));
    }
    s->open_count[class] = kept;
}

/* The first pass compares writes with writes, which finds the twins that the second needs for the rest. */
static void sweep_once(sweep *s, bool is_first)
{
    memset(s->open_count, 0, sizeof s->open_count);
    for (const span *next = s->spans; next < s->spans + s->count; next++) {
        int class = class_of(next->use);
        if (next->use->is_repeat || (is_first && class != WRITES))
            continue;
        for (int other = READS; other <= ATOMICS; other++)
            if (is_first ? other == WRITES : other != class)
                compare_with_open(s, other, next);
        if (!next->use->is_repeat)
            s->open[class][s->open_count[class]++] = next;
    }
}

void jm_check_blocks(jm_check *check, void *const *groups, int count, jm_findings *findings)
{
    size_t total = 0;
    for (int i = 0; i < count; i++)
        total += ((jm_watch *)groups[i])->log.count + ((jm_watch *)groups[i])->nodes.count;
    if (total == 0 || check->launch->blocks == 1)
        return;
    sweep s = {check, findings, malloc(total * sizeof(span)), 0, {NULL}, {0}};
    const span **open = malloc(3 * total * sizeof *open);
    check->out_of_memory |= !s.spans || !open;
    if (s.spans && open) {
        bool has_only_writes = true;
        for (int i = 0; i < count; i++) {
            jm_watch *watch = groups[i];
            for (size_t j = 0; j < watch->log.count; j++)
                s.spans[s.count++] = span_of(&watch->log.items[j]);
            for (size_t j = 1; j < watch->nodes.count; j++)
                s.spans[s.count++] = span_of(&watch->nodes.items[j].global);
        }
        for (size_t i = 0; i < s.count; i++)
            has_only_writes &= class_of(s.spans[i].use) == WRITES;
        for (size_t class = READS; class <= ATOMICS; class++)
            s.open[class] = open + class * total;
        qsort(s.spans, s.count, sizeof *s.spans, by_address);
        sweep_once(&s, true);
        if (!has_only_writes)
            sweep_once(&s, false);
    }
    free(s.spans);
    free(open);
}

static void release(jm_global_use *use, const jm_meeting *meeting, const jm_stamp *sent, int64_t number)
{
    for (int kind = 0; kind < JM_CORE_KINDS; kind++)
        if (meeting->kinds & JM_BIT(kind) && !use->released[kind] &&
            use->use.time <= sent->words[use->use.lane])
            use->released[kind] = number;
}

/* Meetings are numbered in order, and knowing of one counts as knowing of the earlier ones of its kind. */
void jm_check_meeting(void *state, const jm_meeting *meeting)
{
    jm_check *check = state;
    int64_t number = ++check->meetings, met[JM_CORE_KINDS] = {0};
    for (int i = 0; i < meeting->group_count; i++) {
        for (int kind = 0; kind < JM_CORE_KINDS; kind++)
            met[kind] = jm_max(
                met[kind], meeting->kinds & JM_BIT(kind) ? number : meeting->stamps[i]->words[JM_MET + kind]);
    }
    jm_check_blocks(check, meeting->groups, meeting->group_count, meeting->findings);
    for (int i = 0; i < meeting->group_count; i++) {
        jm_watch *watch = meeting->groups[i];
        memcpy(&meeting->stamps[i]->words[JM_MET], met, sizeof met);
        if (meeting->is_complete)
            watch->nodes.count = watch->log.count = 0, watch->root = 0;
        for (size_t j = 0; j < watch->log.count; j++)
            release(&watch->log.items[j], meeting, meeting->stamps[i], number);
        for (size_t j = 1; j < watch->nodes.count; j++)
            release(&watch->nodes.items[j].global, meeting, meeting->stamps[i], number);
    }
}
