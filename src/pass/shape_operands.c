/* Makes every memory operand the window that its operation's form calls for. A vector operand is a start and
 * a count; a slice of columns keeps its plain meaning, which upstream would lose. */
#include "ir/build.h"
#include "pass/pass.h"
#include "pass/region.h"

typedef struct shaper {
    jm_module *module;
    jm_facts facts;
    jm_var *deq_scale; /* of the core being shaped, if it sets one */
} shaper;

/* An element stands for the rest of its buffer. */
static const jm_expr *count_of(jm_module *module, const jm_ref *ref)
{
    if (ref->kind != JM_ELEMENT)
        return jm_ref_size(module, ref);
    return jm_sub(module, jm_stride(module, ref->buffer, -1), jm_offset(module, ref));
}

static bool provably_differ(const shaper *self, const jm_expr *a, const jm_expr *b)
{
    jm_range difference = jm_difference_range(&self->facts, a, b);
    return difference.least > 0 || difference.most < 0;
}

static void warn_of_columns(const shaper *self, const jm_stmt *stmt, const jm_ref *ref)
{
    if (self->module->dialect == JM_ADAPTER && stmt->op != JM_OP_MOVE && stmt->op != JM_OP_CAST)
        jm_fix(jm_warn(self->module, stmt->loc,
                       "upstream would ignore the gaps in this slice of `%s`, and use consecutive elements "
                       "from its start",
                       ref->buffer->name),
               "work on one row at a time, or copy the slice into a buffer of its own");
}

static const jm_ref *strided(const shaper *self, const jm_stmt *stmt, const jm_ref *ref)
{
    if (ref->kind == JM_WINDOW)
        return ref;
    const jm_ref *window = jm_strided_window(self->module, ref);
    if (!window)
        jm_refuse(self->module, stmt->loc,
                  "this slice of `%s` has gaps in more than one dimension: loop over the outer one",
                  ref->buffer->name);
    warn_of_columns(self, stmt, ref);
    return window;
}

/* Operands with gaps fix the rows and columns, and consecutive ones follow them. */
static void shape_map(const shaper *self, jm_stmt *stmt)
{
    jm_module *module = self->module;
    const jm_expr *count = stmt->count ? stmt->count : count_of(module, stmt->args[0].ref);
    const jm_ref *model = NULL;
    for (jm_arg *arg = stmt->args; arg < stmt->args + stmt->arg_count; arg++) {
        if (!arg->ref || (arg->ref->kind != JM_WINDOW && jm_is_contiguous(arg->ref)))
            continue;
        if (arg->ref->kind == JM_REGION && provably_differ(self, count, jm_ref_size(module, arg->ref)))
            continue;
        arg->ref = strided(self, stmt, arg->ref);
        if (model && provably_differ(self, model->cols, arg->ref->cols))
            jm_refuse(module, stmt->loc, "the slices of `%s` and `%s` have rows of different lengths",
                      model->buffer->name, arg->ref->buffer->name);
        model = model ? model : arg->ref;
    }
    for (jm_arg *arg = stmt->args; arg < stmt->args + stmt->arg_count; arg++) {
        if (!arg->ref)
            continue;
        const jm_ref *old = arg->ref;
        jm_ref *window = model ? jm_window(module, old, model->rows, model->cols,
                                           old->kind == JM_WINDOW ? old->pitch : model->cols)
                               : jm_flat_window(module, old, count);
        window->step = old->kind == JM_WINDOW ? old->step : window->step;
        arg->ref = window;
    }
}

static const jm_ref *flat(const shaper *self, const jm_stmt *stmt, const jm_ref *ref, const jm_expr *count)
{
    if (!jm_is_contiguous(ref))
        jm_refuse(
            self->module, stmt->loc,
            "`%s` needs consecutive elements, but this slice of `%s` has gaps: work on one row at a time",
            jm_ops[stmt->op].text, ref->buffer->name);
    return jm_flat_window(self->module, ref, count);
}

/* One row of `count` elements, which may be a column of the buffer. */
static const jm_ref *line(const shaper *self, const jm_stmt *stmt, const jm_ref *ref, const jm_expr *count)
{
    jm_ref *window = jm_flat_window(self->module, ref, count);
    const jm_ref *runs = ref->kind == JM_WINDOW  ? ref
                         : jm_is_contiguous(ref) ? NULL
                                                 : jm_strided_window(self->module, ref);
    if (runs)
        window->step = jm_equals(runs->cols, 1) ? runs->pitch : runs->step;
    if (ref->kind != JM_WINDOW && !jm_equals(window->step, 1))
        warn_of_columns(self, stmt, ref);
    return window;
}

static void shape_masked(const shaper *self, jm_stmt *stmt)
{
    jm_module *module = self->module;
    const jm_expr *count = stmt->count ? stmt->count : count_of(module, stmt->args[1].ref);
    int mask = jm_operand_named(stmt->op, "bits"), bits = 8 * jm_size_of(stmt->args[mask].ref->buffer->dtype);
    const jm_expr *words = jm_groups(module, count, bits);
    for (int i = 0; i < stmt->arg_count; i++)
        if (stmt->args[i].ref)
            stmt->args[i].ref = flat(self, stmt, stmt->args[i].ref, i == mask ? words : count);
}

static bool is_along_rows(const shaper *self, const jm_stmt *stmt)
{
    const jm_expr *axis = stmt->args[2].expr;
    if (!jm_equals(axis, 0) && !jm_equals(axis, 1))
        jm_refuse(self->module, stmt->loc, "the axis must be the constant 0 or 1");
    return jm_equals(axis, 1);
}

static void warn_of_reduction(const shaper *self, const jm_stmt *stmt, const jm_ref *src)
{
    jm_module *module = self->module;
    int64_t cols, pitch, size = jm_size_of(src->buffer->dtype);
    if (module->dialect != JM_ADAPTER || module->options[JM_TARGET_PTO] || !jm_is_const(src->cols, &cols) ||
        !jm_is_const(src->pitch, &pitch))
        return;
    if (!jm_equals(src->rows, 1) && jm_round_up(cols * size, 32) != pitch * size)
        jm_fix(jm_warn(module, stmt->loc,
                       "upstream would take the rows of `%s` to be %lld bytes apart, but they are %lld",
                       src->buffer->name, (long long)jm_round_up(cols * size, 32), (long long)pitch * size),
               "give the buffer rows of that length");
    else if (stmt->op == JM_OP_REDUCE_SUM && src->buffer->dtype == JM_F16 &&
             jm_equals(stmt->args[3].expr, 0) && (cols > 128 || !is_along_rows(self, stmt)))
        jm_fix(jm_warn(module, stmt->loc, "upstream sums float16 only along rows of up to 128 elements"),
               "cast to float32 first");
}

static void shape_reduce(const shaper *self, jm_stmt *stmt)
{
    const jm_ref *src = jm_matrix_window(self->module, stmt->args[1].ref);
    if (stmt->args[1].ref->kind != JM_WINDOW)
        warn_of_reduction(self, stmt, src);
    stmt->args[1].ref = src;
    stmt->args[0].ref =
        line(self, stmt, stmt->args[0].ref, is_along_rows(self, stmt) ? src->rows : src->cols);
}

static void shape_broadcast(const shaper *self, jm_stmt *stmt)
{
    jm_module *module = self->module;
    const jm_ref *dst = jm_matrix_window(module, stmt->args[0].ref), *src = stmt->args[1].ref;
    if (jm_same_expr(jm_ref_size(module, dst), jm_ref_size(module, src))) {
        stmt->op = JM_OP_MOVE;
        stmt->arg_count = 2;
        shape_map(self, stmt);
        return;
    }
    bool along_rows = is_along_rows(self, stmt);
    jm_ref *row = jm_copy_ref(module, line(self, stmt, src, along_rows ? dst->rows : dst->cols));
    if (jm_equals(jm_ref_size(module, src), 1) && src->kind != JM_ELEMENT)
        row->step = jm_int(module, 0);
    stmt->args[0].ref = dst;
    stmt->args[1].ref = row;
}

static void shape_transpose(const shaper *self, jm_stmt *stmt)
{
    jm_module *module = self->module;
    const jm_ref *dst = jm_matrix_window(module, stmt->args[0].ref),
                 *src = jm_matrix_window(module, stmt->args[1].ref);
    bool fits = !provably_differ(self, dst->rows, src->cols) && !provably_differ(self, dst->cols, src->rows);
    jm_ref *turned = jm_window(module, dst, src->cols, src->rows, fits ? dst->pitch : src->rows);
    turned->step = fits ? dst->step : turned->step;
    stmt->args[0].ref = turned;
    stmt->args[1].ref = src;
}

/* M and N come from the accumulator, as far as the operands reach, and K from A. */
static void shape_matmul(const shaper *self, jm_stmt *stmt)
{
    jm_module *module = self->module;
    const jm_ref *c = jm_matrix_window(module, stmt->args[0].ref),
                 *a = jm_matrix_window(module, stmt->args[1].ref),
                 *b = jm_matrix_window(module, stmt->args[2].ref);
    bool a_turns = jm_equals(stmt->args[3].expr, 1), b_turns = jm_equals(stmt->args[4].expr, 1);
    const jm_expr *k = a_turns ? a->rows : a->cols;
    if (provably_differ(self, k, b_turns ? b->cols : b->rows))
        jm_refuse(module, stmt->loc,
                  "`%s` and `%s` disagree on the length of the sum (K): check their shapes and which are "
                  "transposed",
                  a->buffer->name, b->buffer->name);
    const jm_expr *m = jm_binary(module, JM_FN_MIN, c->rows, a_turns ? a->cols : a->rows);
    const jm_expr *n = jm_binary(module, JM_FN_MIN, c->cols, b_turns ? b->rows : b->cols);
    stmt->args[0].ref = jm_window(module, c, m, n, c->pitch);
    stmt->args[1].ref = jm_window(module, a, a_turns ? k : m, a_turns ? m : k, a->pitch);
    stmt->args[2].ref = jm_window(module, b, b_turns ? n : k, b_turns ? k : n, b->pitch);
    for (int i = JM_SCALES_OPERAND; i < stmt->arg_count; i++)
        stmt->args[i].ref = jm_matrix_window(module, stmt->args[i].ref);
    if (a->buffer->space == JM_L0A)
        stmt->op = JM_OP_MMA;
}

static void shape_irregular(const shaper *self, jm_stmt *stmt)
{
    jm_module *module = self->module;
    jm_form form = jm_ops[stmt->op].form;
    for (jm_arg *arg = stmt->args; arg < stmt->args + stmt->arg_count; arg++) {
        if (!arg->ref || arg->ref->kind == JM_WINDOW)
            continue;
        const jm_expr *count = count_of(module, arg->ref);
        if (arg->ref->kind == JM_ELEMENT && (form == JM_FORM_SIMD || form == JM_FORM_LANEWISE))
            count = jm_int(module, 256 / jm_size_of(arg->ref->buffer->dtype));
        if (arg->ref->kind == JM_ELEMENT && form == JM_FORM_SIMT)
            count = jm_int(module, 1);
        arg->ref = form == JM_FORM_IRREGULAR ? flat(self, stmt, arg->ref, count)
                                             : jm_flat_window(module, arg->ref, count);
    }
}

/* The scale is a register of the core, which a cell stands for. */
static void apply_deq_scale(const shaper *self, jm_stmt *stmt)
{
    if (stmt->op == JM_OP_SET_DEQ_SCALE) {
        *stmt = (jm_stmt){JM_ASSIGN,
                          stmt->loc,
                          stmt->prev,
                          stmt->next,
                          .var = self->deq_scale,
                          .value = stmt->args[0].expr};
    } else if (stmt->op == JM_OP_CAST && self->deq_scale && stmt->args[0].ref->buffer->dtype == JM_F16 &&
               stmt->args[1].ref->buffer->dtype == JM_I32) {
        stmt->op = JM_OP_DEQUANTIZE;
        stmt->args[2].expr = jm_use(self->module, self->deq_scale);
    }
}

/* Upstream finishes all of the core's work before it reads an element as the scalar of arithmetic. */
static bool waits_for_element(const jm_module *module, const jm_stmt *stmt)
{
    if (module->dialect != JM_ADAPTER || module->options[JM_AUTO_SYNC] || stmt->op == JM_OP_MUL_ADD ||
        stmt->op == JM_OP_SHL || stmt->op == JM_OP_SHR)
        return false;
    const jm_expr *scalar =
        jm_operand_of(stmt->op, 2)->role == JM_ROLE_MEMORY_OR_VALUE ? stmt->args[2].expr : NULL;
    if (scalar && scalar->kind == JM_EXPR_CAST)
        scalar = scalar->args[0];
    return scalar && scalar->kind == JM_EXPR_LOAD;
}

static bool shape(void *context, jm_block *block, jm_stmt *stmt)
{
    const shaper *self = context;
    if (stmt->kind != JM_OP)
        return true;
    if (waits_for_element(self->module, stmt)) {
        jm_block barrier = {0};
        jm_emit_barrier((jm_builder){self->module, &barrier, stmt->loc}, JM_PIPE_ALL);
        jm_splice_before(block, stmt, &barrier);
    }
    switch (jm_ops[stmt->op].form) {
    case JM_FORM_MAP:
    case JM_FORM_CONVERT:
    case JM_FORM_IOTA:
        shape_map(self, stmt);
        break;
    case JM_FORM_COMPARE:
    case JM_FORM_SELECT:
        shape_masked(self, stmt);
        break;
    case JM_FORM_REDUCE:
        shape_reduce(self, stmt);
        break;
    case JM_FORM_BROADCAST:
        shape_broadcast(self, stmt);
        break;
    case JM_FORM_TRANSPOSE:
        shape_transpose(self, stmt);
        break;
    case JM_FORM_MATMUL:
        shape_matmul(self, stmt);
        break;
    default:
        shape_irregular(self, stmt);
        break;
    }
    stmt->count = NULL;
    apply_deq_scale(self, stmt);
    return false;
}

static bool find_deq_scale(void *context, jm_stmt *stmt)
{
    shaper *self = context;
    if (jm_is_op(stmt, JM_OP_SET_DEQ_SCALE) && !self->deq_scale)
        self->deq_scale = jm_new_var(self->module, "deq_scale", JM_VAR_CELL, JM_F32, stmt->loc);
    return true;
}

void jm_pass_shape_operands(jm_module *module, jm_kernel *kernel)
{
    shaper self = {module, jm_gather_facts(module, kernel), NULL};
    for (jm_stmt *scope = kernel->body.first; scope; scope = scope->next) {
        self.deq_scale = NULL;
        jm_visit_block(&(jm_visitor){&self, .stmt = find_deq_scale}, &scope->body);
        jm_edit_block(&scope->body, shape, &self);
        if (self.deq_scale)
            jm_declare_cell(module, &scope->body, self.deq_scale, 1);
    }
}
