/* Sorting and merging, on 8-byte records of a score and an index. */
#include "ascendc/vector.h"

#include <inttypes.h>
#include <math.h>

enum { GROUP = 32, RECORD = 8, LISTS = 4 };

static jm_operand records(jumar_ac_tensor tensor, int64_t first, int64_t count)
{
    return jm_ac_row(jm_ac_after(tensor, first * RECORD), count * RECORD / jm_ac_size(tensor));
}

/* `operands` has room for the destination before its lists. */
static void merge(jm_ac_core *core, jumar_ac_tensor dst, int64_t first, jm_operand *operands, int lists)
{
    int64_t total = 0;
    for (int i = 1; i <= lists; i++)
        total += operands[i].view.cols * jm_ac_size(dst) / RECORD;
    operands[0] = records(dst, first, total);
    jm_ac_issue(core, lists > 1 ? JM_OP_MERGE : JM_OP_MOVE, JM_PIPE_S, operands, 1 + lists);
}

/* Merges runs four at a time. */
static void merge_runs(jm_ac_core *core, jumar_ac_tensor dst, jumar_ac_tensor src, int64_t count, int64_t run)
{
    for (int64_t first = 0; first < count; first += LISTS * run) {
        jm_operand operands[1 + LISTS];
        int lists = 0;
        for (int64_t start = first; lists < LISTS && start < count; start += run)
            operands[++lists] = records(src, start, jm_min(run, count - start));
        merge(core, dst, first, operands, lists);
    }
}

void jumar_ac_sort(JUMAR_AC_DST_SRC, const jumar_ac_tensor *indices, const jumar_ac_tensor *spare,
                   int64_t repeats)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    int64_t count = jm_ac_field(core, "repeatTime", repeats, 8) * GROUP;
    jumar_ac_tensor sides[] = {jm_ac_in_ub(core, dst),
                               jm_ac_as(jm_ac_in_ub(core, spare ? spare : dst), (jm_dtype)dst->dtype)};
    int side = 0; /* so that the last round ends in dst */
    for (int64_t run = GROUP; spare && run < count; run *= LISTS)
        side = !side;
    JM_AC_ISSUE(core, JM_OP_SORT32, records(sides[side], 0, count), jm_ac_row(jm_ac_in_ub(core, src), count),
                jm_ac_row(jm_ac_in_ub(core, indices), count));
    for (int64_t run = GROUP; spare && run < count; run *= LISTS, side = !side)
        merge_runs(core, sides[!side], sides[side], count, run);
}

/* How far a merge gets in each list before one of them runs out. */
static int64_t measure_merge(jm_op_job *job, jm_ac_core *core)
{
    int lists = job->instruction->operand_count;
    int64_t width = RECORD / jm_size_of(jm_dtype_of(job, 0)), taken[LISTS] = {0}, lengths[LISTS] = {0};
    const float *scores[LISTS];
    bool has_run_out = false;
    for (int i = 0; i < lists; i++) {
        lengths[i] = jm_length_of(job, i) / width;
        jm_elements read = jm_read(job, i, (jm_places){0, lengths[i], 1, width});
        scores[i] = (float *)jm_converted(job, &read, JM_F32).data;
        has_run_out |= !lengths[i];
    }
    while (lists && !has_run_out) {
        int best = 0;
        for (int i = 1; i < lists; i++) {
            float score = scores[i][taken[i]], leader = scores[best][taken[best]];
            best = score > leader || (isnan(score) && !isnan(leader)) ? i : best;
        }
        has_run_out = ++taken[best] == lengths[best];
    }
    core->registers[JUMAR_AC_RESULT] =
        (uint64_t)(taken[0] | taken[1] << 16 | taken[2] << 32 | taken[3] << 48);
    return 0;
}

void jumar_ac_merge(jumar_ac_site at, const jumar_ac_tensor *dst, const jumar_ac_lists *lists)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    if (lists->valid_bits != 3 && lists->valid_bits != 7 && lists->valid_bits != 15)
        jm_ac_refuse(core, JM_INVALID, "use 3, 7 or 15, for two, three or four lists",
                     "validBit cannot be %" PRId64, lists->valid_bits);
    jumar_ac_tensor to = jm_ac_in_ub(core, dst);
    int count = __builtin_popcount((unsigned)lists->valid_bits);
    int64_t total = 0, width = RECORD / jm_ac_size(to),
            repeats = jm_ac_field(core, "repeatTimes", lists->repeats, 8);
    jm_operand operands[1 + LISTS];
    for (int i = 0; i < count; i++) {
        jumar_ac_tensor list = jm_ac_find(core, &lists->tensors[i], JM_BIT(JM_UB));
        jm_ac_check_alignment(core, &list, RECORD);
        operands[1 + i] = records(list, 0, jm_ac_field(core, "a list's length", lists->lengths[i], 12));
        total += operands[1 + i].view.cols / width;
    }
    if (lists->stops_early) {
        jm_ac_issue_routine(core, measure_merge, JM_OP_MERGE, operands + 1, count);
        jm_ac_order(core, JM_PIPE_V, JM_PIPE_S);
        for (int i = 0; i < count; i++)
            operands[1 + i].view.cols =
                (int64_t)(core->registers[JUMAR_AC_RESULT] >> 16 * i & UINT16_MAX) * width;
    }
    for (int64_t r = 0; r < repeats; r++) {
        merge(core, to, r * total, operands, count);
        for (int i = 1; i <= count; i++)
            operands[i].view.offset += total * width;
    }
}

void jumar_ac_extract(JUMAR_AC_DST_SRC, const jumar_ac_tensor *dst_indices, int64_t repeats)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return;
    jumar_ac_tensor from = jm_ac_in_ub(core, src), indices = jm_ac_in_ub(core, dst_indices);
    jumar_ac_tensor tags = jm_ac_as(jm_ac_after(from, RECORD / 2), (jm_dtype)indices.dtype);
    int64_t count = jm_ac_field(core, "repeatTime", repeats, 8) * GROUP;
    JM_AC_ISSUE(core, JM_OP_MOVE, jm_ac_row(jm_ac_in_ub(core, dst), count),
                jm_ac_window(from, 1, count, 0, RECORD / jm_ac_size(from)));
    JM_AC_ISSUE(core, JM_OP_MOVE, jm_ac_row(indices, count), jm_ac_window(tags, 1, count, 0, 2));
}
