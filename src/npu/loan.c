/* Loads that are put off. A copy from a tensor that the launch never changes leaves its bytes where they
 * are, and readers are pointed there. The copy is made after all when something needs them on the chip. */
#include "npu/memory.h"

/* Less than this costs more to keep track of than to copy. */
enum { LEAST_LOAN_BYTES = 1024 };

static bool may_share_bytes(const jm_tensor *a, const jm_tensor *b)
{
    return a->spans || b->spans ||
           ((uintptr_t)a->data < (uintptr_t)b->data + (uintptr_t)b->bytes &&
            (uintptr_t)b->data < (uintptr_t)a->data + (uintptr_t)a->bytes);
}

uint64_t jm_find_lenders(const jm_launch *launch)
{
    if (!launch->may_defer_loads || launch->scene) /* a scene copies the memories as they stand */
        return 0;
    uint64_t lenders = 0;
    for (int i = 0; i < jm_min(launch->tensor_count, 64); i++) {
        bool is_constant = true;
        for (const jm_tensor *other = launch->tensors; other < launch->tensors + launch->tensor_count;
             other++)
            is_constant &= !other->is_written || !may_share_bytes(&launch->tensors[i], other);
        lenders |= (uint64_t)is_constant << i;
    }
    return lenders;
}

static bool is_one_run(const jm_view *view)
{
    return view->buffer->tiling.layout == JM_ROW_MAJOR && view->step == 1 &&
           (view->rows == 1 || view->pitch == view->cols);
}

bool jm_try_lending(jm_group *group, const jm_place *dst, const jm_place *src)
{
    const jm_view *to = dst->view, *from = src->view;
    jm_memory *memory = &group->memories[dst->memory];
    if (dst->footprint.run < LEAST_LOAN_BYTES || memory->loan_count == JM_MAX_LOANS ||
        from->buffer->tensor >= 64 || !(group->run->lenders >> from->buffer->tensor & 1) || !is_one_run(to) ||
        !is_one_run(from) || to->rows != from->rows || to->cols != from->cols ||
        to->buffer->dtype != from->buffer->dtype)
        return false;
    memory->loans[memory->loan_count++] =
        (jm_loan){dst->start, dst->end, src->bytes + src->start, jm_is_cold(from->buffer)};
    memory->lent |= jm_granules_of(memory, dst->start, dst->end);
    return true;
}

const uint8_t *jm_find_lent(const jm_memory *memory, const jm_place *place)
{
    /* Memory is slow to walk in strides, so such a reader is better off with the copy. */
    if (place->footprint.count > 1 || place->layers > 1)
        return NULL;
    for (const jm_loan *loan = memory->loans; loan < memory->loans + memory->loan_count; loan++)
        if (loan->begin <= place->footprint.begin && place->end <= loan->end)
            return loan->source + (place->start - loan->begin);
    return NULL;
}

void jm_settle_loans(jm_group *group, jm_memory *memory, int64_t begin, int64_t end, bool is_overwritten)
{
    int kept = 0;
    memory->lent = 0;
    for (const jm_loan *loan = memory->loans; loan < memory->loans + memory->loan_count; loan++) {
        if (loan->end <= begin || end <= loan->begin) {
            memory->lent |= jm_granules_of(memory, loan->begin, loan->end);
            memory->loans[kept++] = *loan;
        } else if (!is_overwritten || loan->begin < begin || end < loan->end) {
            jm_rows rows = {
                memory->storage.bytes + loan->begin, loan->source, 1, loan->end - loan->begin, 0, 0};
            group->launch->tiles->copy_rows(&rows, loan->is_cold ? JM_COLD_SRC : JM_WARM);
        }
    }
    memory->loan_count = kept;
}
