/* The scratch, views of other dtypes, and what can be proved about where operands lie. */
#include "emit/ascendc/emitter.h"

/* Select keeps its own data in the last 8 KiB of an A2's UB. */
enum { SELECT_BYTES = 8 << 10, SCALAR_BYTES = 3 * JM_CCE_BLOCK };

int64_t jm_cce_end_of(const jm_cce *e, jm_space space)
{
    int64_t end = 0;
    JM_EACH (item, e->kernel->buffers) {
        const jm_buffer *buffer = *item;
        if (buffer->space == space && buffer->storage == buffer && buffer != e->scratch)
            end = jm_max(end, buffer->address + jm_storage_bytes(buffer));
    }
    return end;
}

static jm_buffer *new_row_buffer(jm_cce *e, const char *name, jm_dtype dtype, int64_t count)
{
    jm_buffer *buffer = jm_new_buffer(e->module, name, dtype, JM_UB, e->kernel->loc);
    buffer->rank = 1;
    buffer->shape[0] = jm_int(e->module, count);
    return buffer;
}

void jm_cce_place_scratch(jm_cce *e)
{
    bool selects = jm_holds_op(&e->kernel->body, JM_OP_SELECT);
    const jm_architecture *chip = e->module->chip->architecture;
    int64_t start = jm_round_up(jm_cce_end_of(e, JM_UB), JM_CCE_BLOCK), end = chip->ub_capacity_with_simt;
    e->spares_select_area = jm_cce_is_950(e) || start <= end - SELECT_BYTES;
    if (selects && e->spares_select_area && !jm_cce_is_950(e))
        end -= SELECT_BYTES;
    e->scratch_room = jm_max(end - start, 0);
    e->scratch_used = 0;
    e->scalar_scratch = NULL;
    e->scratch = new_row_buffer(e, "scratch", JM_U8, e->scratch_room);
    e->scratch->address = start;
}

static jm_buffer *view_of(jm_cce *e, jm_buffer *buffer, jm_dtype dtype)
{
    jm_buffer *storage = buffer->storage;
    JM_EACH (view, e->views)
        if ((*view)->storage == storage && (*view)->dtype == dtype)
            return *view;
    int64_t bytes = storage->space == JM_GM ? JM_MAX_TENSOR_BYTES : jm_version_bytes(storage);
    jm_buffer *view = new_row_buffer(e, jm_cce_format(e, "%s_%s", storage->name, jm_dtypes[dtype].text),
                                     dtype, bytes / jm_size_of(dtype));
    view->storage = storage;
    view->space = storage->space;
    JM_PUSH(e->arena, e->views, view);
    return view;
}

static jm_ref *row_at(const jm_cce *e, jm_buffer *buffer, const jm_expr *first, const jm_expr *count)
{
    jm_ref *row = jm_cce_row(e, jm_whole(e->module, buffer), count);
    row->start[0] = first;
    return row;
}

jm_ref *jm_cce_try_scratch(jm_cce *e, jm_dtype dtype, int64_t at, int64_t count)
{
    int64_t end = jm_round_up(at + count * jm_size_of(dtype), JM_CCE_BLOCK);
    if (end > e->scratch_room)
        return NULL;
    e->scratch_used = jm_max(e->scratch_used, end);
    return row_at(e, view_of(e, e->scratch, dtype), jm_int(e->module, at / jm_size_of(dtype)),
                  jm_int(e->module, count));
}

jm_ref *jm_cce_scratch(jm_cce *e, jm_dtype dtype, int64_t at, int64_t count)
{
    jm_ref *scratch = jm_cce_try_scratch(e, dtype, at, count);
    if (scratch)
        return scratch;
    jm_fix(jm_refusal(e->module, JM_CAPACITY, e->loc,
                      "in Ascend C this line needs %lld bytes of UB to work in, and the buffers leave %lld",
                      (long long)jm_round_up(at + count * jm_size_of(dtype), JM_CCE_BLOCK),
                      (long long)e->scratch_room),
           "use smaller tiles, or let buffers share memory with TL_ASCEND_MEMORY_PLANNING");
    jm_stop(e->module);
}

jm_ref *jm_cce_scalar_scratch(jm_cce *e)
{
    if (!e->scalar_scratch)
        e->scalar_scratch = jm_cce_scratch(e, JM_F32, e->scratch_used, SCALAR_BYTES / 4);
    return e->scalar_scratch;
}

static const jm_expr *rescaled(const jm_cce *e, const jm_expr *count, int from, int to)
{
    return jm_simplify(&e->facts, from >= to ? jm_with(e->module, JM_FN_MUL, count, from / to)
                                             : jm_with(e->module, JM_FN_FLOORDIV, count, to / from));
}

const jm_ref *jm_cce_view(jm_cce *e, const jm_ref *row, jm_dtype dtype)
{
    if (row->buffer->dtype == dtype)
        return row;
    int from = jm_size_of(row->buffer->dtype), to = jm_size_of(dtype);
    jm_ref *view = row_at(e, view_of(e, row->buffer, dtype), rescaled(e, jm_cce_offset(e, row), from, to),
                          rescaled(e, row->cols, from, to));
    view->slot = row->slot;
    return view;
}

static void flatten(void *context, jm_ref *ref)
{
    jm_cce *e = context;
    const jm_expr *last_stride = ref->buffer->strides[ref->buffer->rank - 1];
    if (ref->kind != JM_WINDOW || !last_stride || jm_equals(last_stride, 1))
        return;
    ref->start[0] = jm_offset(e->module, ref);
    ref->buffer = view_of(e, ref->buffer, ref->buffer->dtype);
}

void jm_cce_flatten_windows(jm_cce *e, jm_block *program)
{
    jm_rewrite_block(&(jm_rewriter){e->module, e, .ref = flatten}, program);
}

jm_ref *jm_cce_element(const jm_cce *e, const jm_ref *window, const jm_expr *row, const jm_expr *col)
{
    jm_module *module = e->module;
    jm_ref *element = jm_copy_ref(module, window);
    element->kind = JM_ELEMENT;
    element->rows = element->cols = element->pitch = element->step = NULL;

    const jm_expr **last = &element->start[element->buffer->rank - 1];
    if (row && !jm_equals(window->rows, 1))
        *last = jm_add(module, *last, jm_binary(module, JM_FN_MUL, row, window->pitch));
    if (col)
        *last = jm_add(module, *last, jm_binary(module, JM_FN_MUL, col, window->step));
    return element;
}

jm_ref *jm_cce_row(const jm_cce *e, const jm_ref *start, const jm_expr *count)
{
    return jm_window(e->module, start, jm_int(e->module, 1), count, count);
}

/* ---- Proofs ---- */

static bool is_atom_multiple(const jm_cce *e, const jm_expr *atom, int64_t unit)
{
    int64_t divisor;
    if (atom->kind == JM_EXPR_SELECT)
        return jm_cce_is_multiple(e, atom->args[1], unit) && jm_cce_is_multiple(e, atom->args[2], unit);
    if (atom->kind != JM_EXPR_CALL)
        return false;
    switch (atom->fn) {
    case JM_FN_MUL:
        return jm_cce_is_multiple(e, atom->args[0], unit) || jm_cce_is_multiple(e, atom->args[1], unit);
    case JM_FN_MIN:
    case JM_FN_MAX:
    case JM_FN_FLOORMOD:
        return jm_cce_is_multiple(e, atom->args[0], unit) && jm_cce_is_multiple(e, atom->args[1], unit);
    case JM_FN_FLOORDIV:
        return jm_is_const(atom->args[1], &divisor) && divisor > 0 && divisor < INT32_MAX / unit &&
               jm_cce_is_multiple(e, atom->args[0], unit * divisor);
    default:
        return false;
    }
}

bool jm_cce_is_multiple(const jm_cce *e, const jm_expr *value, int64_t unit)
{
    jm_linear form = jm_linear_of(&e->facts, value);
    for (int i = 0; i < form.count; i++) {
        int64_t rest = unit / jm_common_divisor(unit, form.terms[i].factor % unit);
        if (rest > 1 && !is_atom_multiple(e, form.terms[i].atom, rest))
            return false;
    }
    return form.constant % unit == 0;
}

bool jm_cce_is_blocks(const jm_cce *e, const jm_expr *count, jm_dtype dtype)
{
    return jm_cce_is_multiple(e, count, JM_CCE_BLOCK / jm_size_of(dtype));
}

bool jm_cce_is_aligned(const jm_cce *e, const jm_ref *ref)
{
    return jm_cce_is_blocks(e, jm_offset(e->module, ref), ref->buffer->dtype);
}

bool jm_cce_is_flat(const jm_cce *e, const jm_ref *window)
{
    return (jm_equals(window->step, 1) || jm_equals(window->cols, 1)) &&
           (jm_equals(window->rows, 1) || jm_provably_equal(&e->facts, window->pitch, window->cols));
}

/* Of two rows. */
bool jm_cce_may_overlap(const jm_cce *e, const jm_ref *a, const jm_ref *b)
{
    const jm_buffer *left = a->buffer->storage, *right = b->buffer->storage;
    if (left != right)
        return jm_addresses_meet(left, right);
    if (a->buffer->dtype != b->buffer->dtype || !jm_same_expr(a->slot, b->slot))
        return true;
    jm_range apart = jm_difference_range(&e->facts, jm_offset(e->module, a), jm_offset(e->module, b));
    return apart.least < jm_range_of(&e->facts, b->cols).most &&
           apart.most > -jm_range_of(&e->facts, a->cols).most;
}

static const jm_expr *first_byte(const jm_cce *e, const jm_ref *ref)
{
    jm_module *module = e->module;
    const jm_buffer *storage = ref->buffer->storage;
    const jm_expr *byte = jm_with(module, JM_FN_MUL, jm_offset(module, ref), jm_size_of(ref->buffer->dtype));
    if (ref->slot)
        byte = jm_add(module, byte, jm_with(module, JM_FN_MUL, ref->slot, jm_version_bytes(storage)));
    return jm_with(module, JM_FN_ADD, byte, storage->address);
}

bool jm_cce_is_shifted(const jm_cce *e, const jm_ref *a, const jm_ref *b)
{
    enum { FARTHEST = 1 << 20 };
    int64_t apart, rows, cols, a_pitch, b_pitch;
    int a_size = jm_size_of(a->buffer->dtype), b_size = jm_size_of(b->buffer->dtype);
    if (!jm_constant_difference(&e->facts, first_byte(e, b), first_byte(e, a), &apart) ||
        !jm_is_const(a->rows, &rows) || !jm_is_const(a->cols, &cols) || !jm_is_const(a->pitch, &a_pitch) ||
        !jm_is_const(b->pitch, &b_pitch) || !jm_equals(a->step, 1) || !jm_equals(b->step, 1))
        return false;
    int64_t least = jm_min(jm_min(rows, cols), jm_min(a_pitch, b_pitch));
    if (least < 0 || jm_max(jm_max(rows, cols), jm_max(a_pitch, b_pitch)) > FARTHEST || apart < -FARTHEST ||
        apart > FARTHEST || (apart == 0 && a_size == b_size && (rows == 1 || a_pitch == b_pitch)))
        return false;
    /* Walks the rows of both in ascending order. */
    for (int64_t i = 0, j = 0; i < rows && j < rows;) {
        int64_t a_start = i * a_pitch * a_size, b_start = apart + j * b_pitch * b_size;
        if (a_start + cols * a_size <= b_start)
            i++;
        else if (b_start + cols * b_size <= a_start)
            j++;
        else
            return true;
    }
    return false;
}
