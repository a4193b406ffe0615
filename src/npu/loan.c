/* Loads that are put off. A copy from a tensor that the launch never changes leaves its bytes where they
 * are, and readers are pointed there. The copy is made after all when something needs them on the chip.
 * A tile that is lent to L1 is lent on to L0, so the Cube reads its operands from the tensors. */
#include "npu/memory.h"

/* Less than this costs more to keep track of than to copy. */
enum { LEAST_LOAN_BYTES = 1024, LEAST_ROW_BYTES = 256 };

static bool may_share_bytes(const jm_tensor *a, const jm_tensor *b)
{
    return a->spans || b->spans ||
           ((uintptr_t)a->data < (uintptr_t)b->data + (uintptr_t)b->bytes &&
            (uintptr_t)b->data < (uintptr_t)a->data + (uintptr_t)a->bytes);
}

void jm_survey_tensors(jm_run *run)
{
    const jm_launch *launch = run->launch;
    if (!launch->may_defer_loads || launch->scene) /* a scene copies the memories as they stand */
        return;
    for (int i = 0; i < jm_min(launch->tensor_count, 64); i++) {
        bool is_written = false, is_read = false;
        for (const jm_tensor *other = launch->tensors; other < launch->tensors + launch->tensor_count;
             other++) {
            bool is_shared = may_share_bytes(&launch->tensors[i], other);
            is_written |= is_shared && other->is_written;
            is_read |= is_shared && other->is_read;
        }
        run->lenders |= (uint64_t)!is_written << i;
        run->unread |= (uint64_t)!is_read << i;
    }
}

static jm_view source_of(const jm_instruction *load)
{
    jm_view from = load->operands[1].view;
    bool transposes = load->op != JM_OP_LOAD && load->operands[2].scalar.i;
    return transposes ? (jm_view){from.buffer, 0, 0, from.cols, from.rows, from.step, from.pitch} : from;
}

bool jm_may_lend(const jm_group *group, const jm_instruction *instruction, const jm_place *dst)
{
    jm_op op = instruction->op;
    if ((op != JM_OP_LOAD && op != JM_OP_LOAD_L1 && op != JM_OP_LOAD_L0) ||
        dst->footprint.run < LEAST_LOAN_BYTES)
        return false;
    jm_view from = source_of(instruction);
    const jm_placement *tensor = from.buffer;
    if (tensor->space != JM_GM || tensor->tensor >= 64 || !(group->run->lenders >> tensor->tensor & 1) ||
        jm_is_in_fractals(&from) || !jm_are_alike(dst->view, &from))
        return false;
    if (op == JM_OP_LOAD)
        return !jm_is_in_fractals(dst->view) && jm_is_flat(dst->view) &&
               (jm_is_flat(&from) ||
                (from.step == 1 && from.cols * jm_size_of(tensor->dtype) >= LEAST_ROW_BYTES));
    return jm_is_in_fractals(dst->view) && jm_is_covered(dst);
}

static bool is_one_run(const jm_loan *loan)
{
    return !loan->is_in_fractals && jm_is_flat(&loan->view);
}

bool jm_try_lending(jm_group *group, const jm_instruction *load, const jm_place *dst, const uint8_t *source)
{
    jm_memory *memory = &group->memories[dst->memory];
    if (memory->loan_count == JM_MAX_LOANS)
        return false;
    jm_loan *loan = &memory->loans[memory->loan_count];
    loan->is_in_fractals = load->op != JM_OP_LOAD;
    if (loan->is_in_fractals && !jm_find_rectangle(dst->view, dst->bytes + dst->base, &loan->fractals))
        return false;
    loan->begin = dst->footprint.begin;
    loan->end = dst->end;
    loan->overwritten = 0;
    loan->is_read = false;
    loan->source = source;
    loan->view = source_of(load);
    memory->loan_count++;
    /* Memory can be on its way while the reader is being set up. */
    for (int at = 0; is_one_run(loan) && at < LEAST_LOAN_BYTES; at += 64)
        __builtin_prefetch(source + at);
    memory->lent |= jm_granules_of(memory, loan->begin, loan->end);
    return true;
}

static const jm_loan *loan_around(const jm_memory *memory, const jm_place *place)
{
    for (const jm_loan *loan = memory->loans; loan < memory->loans + memory->loan_count; loan++)
        if (loan->begin <= place->footprint.begin && place->end <= loan->end)
            return loan;
    return NULL;
}

const uint8_t *jm_find_lent(const jm_memory *memory, const jm_place *place)
{
    /* Memory is slow to walk in strides, so such a reader is better off with the copy. */
    if (place->footprint.count > 1 || place->layers > 1)
        return NULL;
    const jm_loan *loan = loan_around(memory, place);
    return loan && is_one_run(loan) ? loan->source + (place->start - loan->begin) : NULL;
}

jm_loan *jm_find_unread_rows(jm_memory *memory, const jm_place *place)
{
    jm_loan *loan = (jm_loan *)loan_around(memory, place);
    bool is_exact = loan && loan->begin == place->start && loan->end == place->end &&
                    loan->view.buffer->dtype == place->view->buffer->dtype;
    return is_exact && !loan->is_read && !loan->is_in_fractals && !is_one_run(loan) ? loan : NULL;
}

/* Whether the `count` positions of `part` are among the `most` of `whole`. */
static bool is_along(const jm_axis *part, int64_t count, const jm_axis *whole, int64_t most)
{
    return part->inner == whole->inner && part->outer == whole->outer && part->shift == whole->shift &&
           part->start >= whole->start && part->start + count <= whole->start + most;
}

const uint8_t *jm_find_lent_tile(const jm_memory *memory, const jm_place *place, jm_view *view)
{
    const jm_loan *loan = loan_around(memory, place);
    const jm_view *wanted = place->view;
    jm_matrix part;
    if (!loan || !loan->is_in_fractals || !jm_find_rectangle(wanted, place->bytes + place->base, &part))
        return NULL;
    const jm_matrix *whole = &loan->fractals;
    const jm_view *from = &loan->view;
    if (part.data != whole->data || part.dtype != whole->dtype ||
        !is_along(&part.rows, wanted->rows, &whole->rows, from->rows) ||
        !is_along(&part.cols, wanted->cols, &whole->cols, from->cols))
        return NULL;
    *view = (jm_view){from->buffer, 0, 0, wanted->rows, wanted->cols, from->pitch, from->step};
    int64_t down = part.rows.start - whole->rows.start, across = part.cols.start - whole->cols.start;
    return loan->source + (down * from->pitch + across * from->step) * jm_size_of(part.dtype);
}

static void make_copy(const jm_group *group, const jm_memory *memory, const jm_loan *loan)
{
    const jm_tile_library *tiles = group->launch->tiles;
    const jm_view *view = &loan->view;
    uint8_t *first = memory->storage.bytes + loan->begin - loan->overwritten;
    if (loan->is_in_fractals) {
        jm_matrix from = jm_strided_matrix(loan->source, view->buffer->dtype, view->pitch, view->step);
        memcpy(group->scratch.bytes, first, (size_t)loan->overwritten);
        tiles->copy(&loan->fractals, &from, view->rows, view->cols);
        memcpy(first, group->scratch.bytes, (size_t)loan->overwritten);
        return;
    }
    int64_t count = is_one_run(loan) ? 1 : view->rows, bytes = (loan->end - loan->begin) / count;
    jm_rows rows = {first, loan->source, count,
                    bytes, bytes,        count > 1 ? view->pitch * jm_size_of(view->buffer->dtype) : 0};
    tiles->copy_rows(&rows, jm_is_cold(view->buffer) ? JM_COLD_SRC : JM_WARM);
}

void jm_settle_loans(jm_group *group, jm_memory *memory, int64_t begin, int64_t end, bool is_overwritten)
{
    for (int i = memory->loan_count - 1; i >= 0; i--) {
        jm_loan *loan = &memory->loans[i];
        if (loan->end <= begin || end <= loan->begin)
            continue;
        bool loses_start = is_overwritten && begin <= loan->begin;
        /* Products of different sizes take turns at the start of L0, and what is left over is seldom read. */
        if (loses_start && end < loan->end && loan->is_in_fractals) {
            loan->overwritten += end - loan->begin;
            loan->begin = end;
            continue;
        }
        if (!loses_start || end < loan->end)
            make_copy(group, memory, loan);
        if (i < --memory->loan_count)
            *loan = memory->loans[memory->loan_count];
    }
    memory->lent = 0;
    for (const jm_loan *loan = memory->loans; loan < memory->loans + memory->loan_count; loan++)
        memory->lent |= jm_granules_of(memory, loan->begin, loan->end);
}
