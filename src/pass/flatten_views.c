/* A view's strides, and in GM its shape, may use the kernel's own variables. Later passes copy and rename
 * variables, so every reference to such a view becomes one to a flat twin, with its offset written out. */
#include "ir/build.h"
#include "pass/pass.h"
#include "pass/region.h"

typedef struct flattener {
    jm_module *module;
    const jm_buffer *view;
    jm_buffer *twin;
} flattener;

static void note_variable(void *context, const jm_expr *expr)
{
    *(bool *)context |= expr->kind == JM_EXPR_LOAD || expr->kind == JM_EXPR_BUILTIN ||
                        (expr->kind == JM_EXPR_VAR && expr->var->kind > JM_VAR_SYMBOL);
}

static void flatten(void *context, jm_ref *ref)
{
    const flattener *self = context;
    if (ref->buffer != self->view)
        return;
    ref->start[0] = jm_offset(self->module, ref);
    ref->extent[0] = jm_ref_size(self->module, ref);
    ref->buffer = self->twin;
}

static bool is_one_run(const jm_ref *ref)
{
    if (ref->kind == JM_ELEMENT)
        return ref->buffer->rank == 1 && !ref->buffer->strides[0];
    for (int d = 0; ref->kind == JM_REGION && d < ref->buffer->rank - 1; d++)
        if (!jm_equals(ref->extent[d], 1))
            return false;
    return ref->kind == JM_WINDOW || jm_is_contiguous(ref);
}

/* Mainline's copies are windows by now. The adapter's would lose their rows. */
static bool copies_rows(const jm_stmt *stmt, const void *view)
{
    for (int i = 0; jm_is_copy(stmt) && i < 2; i++)
        if (stmt->args[i].ref->buffer == view && !is_one_run(stmt->args[i].ref))
            return true;
    return false;
}

static void refuse_rows(jm_module *module, const jm_kernel *kernel, const jm_buffer *view)
{
    const jm_stmt *copy = jm_find_in_block(&kernel->body, copies_rows, view);
    if (!copy)
        return;
    jm_fix(jm_refusal(module, JM_INVALID, copy->loc,
                      "the shape or strides of `%s` depend on values inside the kernel, so a copy can take "
                      "only consecutive elements of one row",
                      view->name),
           "copy a slice of one row at a time, or give the view a shape of constants and symbols");
    jm_stop(module);
}

static jm_buffer *flat_twin(jm_module *module, const jm_buffer *view)
{
    jm_buffer *twin = jm_new_buffer(module, view->name, view->dtype, view->space, view->loc);
    const jm_expr *bytes =
        jm_with(module, JM_FN_MUL, jm_stride(module, view->storage, -1), jm_size_of(view->storage->dtype));
    twin->storage = view->storage;
    twin->rank = 1;
    twin->shape[0] = view->space == JM_GM
                         ? jm_int(module, INT64_C(1) << 40) /* the tensor's real end decides */
                         : jm_with(module, JM_FN_FLOORDIV, bytes, jm_size_of(view->dtype));
    return twin;
}

void jm_pass_flatten_views(jm_module *module, jm_kernel *kernel)
{
    JM_EACH (item, kernel->buffers) {
        bool varies = false;
        for (int d = 0; d < (*item)->rank; d++) {
            jm_visit_expr(&(jm_visitor){&varies, .expr = note_variable}, (*item)->shape[d]);
            jm_visit_expr(&(jm_visitor){&varies, .expr = note_variable}, (*item)->strides[d]);
        }
        if (!varies)
            continue;
        refuse_rows(module, kernel, *item);
        flattener self = {module, *item, flat_twin(module, *item)};
        jm_rewrite_block(&(jm_rewriter){module, &self, .ref = flatten}, &kernel->body);
        *item = self.twin;
    }
}
