/* Puts a race into words, with the lines to add that mend it. */
#include "check/checker.h"

#include <inttypes.h>

static const char *noun_of(const jm_use *use)
{
    if (use->by == JM_BY_SCALAR)
        return use->effect == JM_READS ? "scalar load" : "scalar store";
    if (use->by == JM_BY_TASK)
        return "loop";
    switch (jm_ops[use->by].form) {
    case JM_FORM_TRANSFER:
        return use->effect == JM_ATOMIC ? "atomic copy" : "copy";
    case JM_FORM_MATMUL:
        return "matrix multiply";
    default:
        return use->by == JM_OP_MOVE ? "copy" : use->by == JM_OP_FILL_L1 ? "fill" : jm_ops[use->by].text;
    }
}

/* `who` names the core where the two differ in that. */
static void note_use(jm_diag diag, const jm_use *use, const char *who)
{
    jm_text range = {0};
    jm_describe_range(&range, use->buffer, use->base, &use->bytes);
    const char *verb = use->effect == JM_READS ? "reads" : use->effect == JM_WRITES ? "writes" : "updates";
    jm_note(diag, *use->loc, "%s%s%s %s %s", jm_pipe_name(use->pipe), *who ? " of " : "", who, verb,
            jm_text_string(&range));
    jm_text_free(&range);
}

static void add_aliasing(jm_text *message, const jm_use *a, const jm_use *b)
{
    if (strcmp(a->buffer->name, b->buffer->name) != 0)
        jm_text_printf(message, " (`%s` and `%s` overlap in memory)", a->buffer->name, b->buffer->name);
}

static const char *store_alike(const jm_use *store)
{
    return store->buffer->is_hollow ? "store values that were not compared (they are off) to one place in"
                                    : "store the same bytes to";
}

static void describe_in_core(jm_text *message, const jm_use *first, const jm_use *second, jm_verdict verdict)
{
    const char *name = second->buffer->name,
               *earlier = strcmp(noun_of(first), noun_of(second)) ? "the" : "an earlier";
    if (verdict == JM_SAME_BYTES)
        jm_text_printf(message, "the %s and %s %s %s `%s`", noun_of(second), earlier, noun_of(first),
                       store_alike(second), name);
    else if (first->effect == JM_READS)
        jm_text_printf(message, "the %s may overwrite `%s` while %s %s is still reading it", noun_of(second),
                       name, earlier, noun_of(first));
    else if (second->effect & JM_READS)
        jm_text_printf(message, "the %s may read `%s` before %s %s has filled it", noun_of(second), name,
                       earlier, noun_of(first));
    else
        jm_text_printf(message, "the %s may write `%s` before %s %s has finished writing it", noun_of(second),
                       name, earlier, noun_of(first));
    add_aliasing(message, second, first);
}

/* If one of them reads, it is the second. */
static void describe_across(jm_text *message, const jm_use *first, const char *first_core,
                            const jm_use *second, const char *second_core, jm_verdict verdict)
{
    const char *name = second->buffer->name;
    if (verdict == JM_SAME_BYTES)
        jm_text_printf(message, "%s and %s %s `%s`", first_core, second_core, store_alike(second), name);
    else if (verdict == JM_SHARED_LINE)
        jm_text_printf(message,
                       "scalar stores of %s and %s share a 64-byte line of `%s`, so one may undo the other",
                       first_core, second_core, name);
    else if (second->effect == JM_READS)
        jm_text_printf(message, "%s may read `%s` before, while or after %s writes it", second_core, name,
                       first_core);
    else
        jm_text_printf(message, "%s and %s write the same elements of `%s` in no fixed order", first_core,
                       second_core, name);
    add_aliasing(message, second, first);
}

/* ---- Fixes ---- */

static int free_id(uint64_t used, int ids)
{
    int id = __builtin_ctzll(~used | UINT64_C(1) << ids);
    return id < ids ? id : -1;
}

static bool has_flags_between(const jm_use *a, const jm_use *b)
{
    unsigned pipes = JM_BIT(a->pipe) | JM_BIT(b->pipe);
    return a->core != JM_CUBE_CORE ||
           !(pipes & JM_BIT(JM_PIPE_S) || pipes == (JM_BIT(JM_PIPE_M) | JM_BIT(JM_PIPE_MTE3)));
}

static void spell_order_in_core(jm_text *fix, const jm_watch *watch, const jm_use *first,
                                const jm_use *second)
{
    enum { USER_EVENT_IDS = 6 }; /* the manual reserves the last two */
    int id = free_id(watch->cores[first->core].used_ids[first->pipe][second->pipe], USER_EVENT_IDS);
    jm_text_printf(fix, "just before line %d, add ", second->statement->line);
    if (first->pipe != second->pipe && id >= 0 && has_flags_between(first, second)) {
        jm_spell_flag(fix, watch->launch, "set", first->pipe, second->pipe, id);
        jm_text_put(fix, " and ");
        jm_spell_flag(fix, watch->launch, "wait", first->pipe, second->pipe, id);
        if (watch->launch->is_ascendc)
            jm_text_put(
                fix, "; or if a queue serves these pipes, call EnQue after the write, DeQue before the read "
                     "and FreeTensor after it");
        return;
    }
    jm_pipe pipe = first->pipe == second->pipe ? (jm_pipe)first->pipe : JM_PIPE_ALL;
    if (watch->launch->is_ascendc)
        jm_text_printf(fix, "PipeBarrier<PIPE_%s>()", jm_pipe_name(pipe));
    else if (watch->launch->is_mainline)
        jm_text_printf(fix, "T.ascend_pipe_barrier(\"PIPE_%s\")", jm_pipe_name(pipe));
    else if (pipe == JM_PIPE_ALL)
        jm_text_put(fix, "T.barrier_all()");
    else
        jm_text_printf(fix, "T.pipe_barrier(\"%s\")", jm_pipe_texts[pipe]);
}

static void spell_order_across(jm_text *fix, const jm_watch *watch, const jm_use *first, const jm_use *second)
{
    enum { USER_CROSS_IDS = 11 }; /* sync_all takes the rest */
    int id = (int)jm_max(0, free_id(watch->used_cross_ids, USER_CROSS_IDS));
    int mode = first->core == JM_CUBE_CORE || second->core == JM_CUBE_CORE ? 2 : 1;
    /* The scalar unit cannot set a cross-core flag, but any pipe that it issues one to comes after it. */
    const char *from = jm_pipe_name(first->pipe == JM_PIPE_S ? JM_PIPE_MTE3 : (jm_pipe)first->pipe);
    jm_text_printf(fix, "just after line %d, add ", first->statement->line);
    if (watch->launch->is_ascendc)
        jm_text_printf(fix, "CrossCoreSetFlag<%d, PIPE_%s>(%d)", mode, from, id);
    else if (watch->launch->is_mainline)
        jm_text_printf(fix, "T.ascend_cross_core_set_flag(%d, \"PIPE_%s\", %d)", mode, from, id);
    else
        jm_text_printf(fix, "T.set_cross_flag(\"%s\", %d%s)", from, id, mode == 1 ? ", 1" : "");
    jm_text_printf(fix, "; just before line %d, add ", second->statement->line);
    if (watch->launch->is_ascendc)
        jm_text_printf(fix, "CrossCoreWaitFlag(%d)", id);
    else if (watch->launch->is_mainline)
        jm_text_printf(fix, "T.ascend_cross_core_wait_flag(%d, \"PIPE_%s\", %d)", mode,
                       jm_pipe_name(second->pipe), id);
    else
        jm_text_printf(fix, "T.wait_cross_flag(%d)", id);
    if (watch->used_cross_ids)
        jm_text_put(fix, "; if a loop reuses these elements, also signal back before they are written again");
}

static void give_fix(const jm_watch *watch, const jm_pending_fix *race)
{
    jm_text fix = {0};
    if (race->first.core == race->second.core)
        spell_order_in_core(&fix, watch, &race->first, &race->second);
    else
        spell_order_across(&fix, watch, &race->first, &race->second);
    jm_fix(race->diag, "%s", jm_text_string(&fix));
    jm_text_free(&fix);
}

void jm_finish_fixes(jm_watch *watch)
{
    for (size_t i = 0; i < watch->fixes.count; i++)
        give_fix(watch, &watch->fixes.items[i]);
    watch->fixes.count = 0;
}

/* For what no flag would mend. `share` is what a kernel divides its work by. */
static bool fix_by_sharing_out(jm_diag diag, const jm_launch *launch, const jm_use *second,
                               jm_verdict verdict, const char *share)
{
    if (verdict == JM_SAME_BYTES)
        jm_fix(diag, "the result is right, but the work is done twice: divide it by the %s", share);
    else if (verdict == JM_SHARED_LINE)
        jm_fix(diag,
               "gather the values in UB and copy them out with %s, or give each core whole 64-byte lines",
               launch->is_ascendc ? "DataCopyPad" : "T.copy");
    else if (second->effect != JM_READS)
        jm_fix(
            diag,
            "make the index depend on the %s; if the values should add up, zero the tensor first and use %s",
            share,
            launch->is_ascendc    ? "SetAtomicAdd"
            : launch->is_mainline ? "T.set_atomic"
                                  : "T.tile.atomic_add");
    else
        return false;
    return true;
}

/* ---- Findings ---- */

static jm_severity severity_of(jm_verdict verdict)
{
    return verdict == JM_SAME_BYTES ? JM_WARNING : JM_ERROR;
}

void jm_report_race(jm_watch *watch, const jm_use *other, const jm_use *use, jm_verdict verdict)
{
    bool is_in_core = other->core == use->core,
         is_swapped = is_in_core ? other->time > use->time : other->effect == JM_READS;
    const jm_use *first = is_swapped ? use : other, *second = is_swapped ? other : use;
    const char *first_core = is_in_core ? "" : jm_core_label(first->core),
               *second_core = is_in_core ? "" : jm_core_label(second->core);
    jm_diag diag =
        jm_core_report(watch->cores[second->core].core, severity_of(verdict), JM_RACE, second->loc, "%s", "");
    if (!diag.finding)
        return;
    jm_text message = {0};
    if (is_in_core)
        describe_in_core(&message, first, second, verdict);
    else
        describe_across(&message, first, first_core, second, second_core, verdict);
    jm_reword(diag, "%s", jm_text_string(&message));
    jm_text_free(&message);
    note_use(diag, second, second_core);
    note_use(diag, first, first_core);

    bool are_both_vectors = !is_in_core && first->core != JM_CUBE_CORE && second->core != JM_CUBE_CORE;
    if ((are_both_vectors || verdict == JM_SHARED_LINE) &&
        fix_by_sharing_out(diag, watch->launch, second, verdict, "Vector core's id"))
        return;
    if (!is_in_core && verdict == JM_SAME_BYTES) {
        jm_fix(diag,
               "the result is right, but the work is done twice: put it in the scope of one kind of core");
        return;
    }
    jm_pending_fix race = {diag, *first, *second};
    give_fix(watch, &race);
    if (JM_RESERVE(watch, watch->fixes, watch->fixes.count + 1))
        watch->fixes.items[watch->fixes.count++] = race;
}

JM_PRINTF(4, 5)
static jm_diag add_finding(jm_findings *findings, jm_severity severity, const jm_loc *loc, const char *format,
                           ...)
{
    va_list args;
    va_start(args, format);
    jm_diag diag =
        jm_findings_add(findings, (jm_witness){INT64_MAX, 0, 0}, severity, JM_RACE, loc, format, args);
    va_end(args);
    return diag;
}

void jm_report_block_race(const jm_launch *launch, jm_findings *findings, const jm_global_use *a,
                          const jm_global_use *b, jm_verdict verdict)
{
    const jm_global_use *first = a->use.effect == JM_READS ? b : a, *second = first == a ? b : a;
    jm_diag diag = add_finding(findings, launch->has_unseen_order ? JM_WARNING : severity_of(verdict),
                               second->use.loc, "%s", "");
    if (!diag.finding)
        return;
    jm_text message = {0}, first_block = {0}, second_block = {0};
    jm_text_printf(&first_block, "block %" PRId64, first->block);
    jm_text_printf(&second_block, "block %" PRId64, second->block);
    describe_across(&message, &first->use, jm_text_string(&first_block), &second->use,
                    jm_text_string(&second_block), verdict);
    if (launch->has_unseen_order)
        jm_text_put(&message, ", unless IBSet and IBWait order them");
    jm_reword(diag, "%s", jm_text_string(&message));
    note_use(diag, &second->use, jm_text_string(&second_block));
    note_use(diag, &first->use, jm_text_string(&first_block));
    jm_seen_on(diag, "%s of %s and %s of %s", jm_core_label(first->use.core), jm_text_string(&first_block),
               jm_core_label(second->use.core), jm_text_string(&second_block));
    if (!fix_by_sharing_out(diag, launch, &second->use, verdict, "block's id"))
        jm_fix(diag,
               "blocks run in no fixed order: read from a tensor that no block writes, use two kernels, or "
               "put %s between the two",
               launch->is_ascendc    ? "SyncAll()"
               : launch->is_mainline ? "T.ascend_sync_inter_arrive and T.ascend_sync_inter_wait"
                                     : "T.sync_all()");
    jm_text_free(&message);
    jm_text_free(&first_block);
    jm_text_free(&second_block);
}
