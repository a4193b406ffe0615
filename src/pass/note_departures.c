/* Changes nothing. Warns where an adapter kernel has a plain meaning that upstream, or the chip, is known to
 * refuse or to miss, in the cases that no other pass comes across in its own work. */
#include "ir/build.h"
#include "ir/flow.h"
#include "pass/pass.h"
#include "pass/region.h"

typedef struct inspector {
    jm_module *module;
    jm_facts facts;
    bool is_pto;
    jm_loc loc;
    bool is_guarded; /* a branch may rule out what the ranges allow */
    const jm_stmt *pipelined;
} inspector;

/* A range this wide comes from a value that nothing is known about. */
static bool is_known(jm_range range)
{
    return range.least > -(1 << 24) && range.most < 1 << 30;
}

static void inspect_division(void *context, const jm_expr *expr)
{
    const inspector *self = context;
    if (expr->kind != JM_EXPR_CALL || (expr->fn != JM_FN_FLOORDIV && expr->fn != JM_FN_FLOORMOD) ||
        self->is_guarded)
        return;
    jm_range range = jm_range_of(&self->facts, expr->args[0]);
    if (range.least < 0 && is_known(range))
        jm_fix(jm_warn(self->module, self->loc,
                       "the left side of this `%s` can be negative, and upstream then rounds towards zero, "
                       "unlike Python",
                       expr->fn == JM_FN_FLOORDIV ? "//" : "%"),
               "add a multiple of the divisor to it first");
}

static int64_t bytes_of(const inspector *self, const jm_ref *ref)
{
    int64_t count = 0;
    jm_is_const(jm_ref_size(self->module, ref), &count);
    return count < 0 || count > JM_MAX_TENSOR_BYTES ? 0 : count * jm_size_of(ref->buffer->dtype);
}

static bool may_lie_outside(const inspector *self, const jm_ref *region)
{
    for (int d = 0; region->kind == JM_REGION && !self->is_guarded && d < region->buffer->rank; d++) {
        jm_range room = jm_difference_range(&self->facts, region->buffer->shape[d], region->start[d]);
        if ((d == region->buffer->rank - 1 || d == jm_row_dimension(region)) && room.least <= 0 &&
            is_known(room))
            return true;
    }
    return false;
}

static bool is_cut_in_matrix(const jm_ref *ref)
{
    for (int d = (int)jm_max(ref->buffer->rank - 2, 0); ref->kind == JM_REGION && d < ref->buffer->rank; d++)
        if (!jm_equals(ref->start[d], 0))
            return true;
    return false;
}

static void inspect_copy(const inspector *self, const jm_stmt *copy)
{
    jm_module *module = self->module;
    const jm_ref *to = copy->args[0].ref, *from = copy->args[1].ref;
    jm_space source = from->buffer->space, target = to->buffer->space;
    const jm_ref *gm = source == JM_GM && target == JM_L1    ? from
                       : source == JM_L0C && target == JM_GM ? to
                                                             : NULL;
    if (gm && may_lie_outside(self, gm))
        jm_fix(jm_warn(module, copy->loc,
                       "this tile can lie wholly outside `%s`, and upstream then copies all of it instead of "
                       "nothing",
                       gm->buffer->name),
               "skip the copy with an `if` when it does");
    if (source == JM_UB && target == JM_UB && to->buffer->dtype == from->buffer->dtype &&
        bytes_of(self, to) % 32 && !self->is_pto)
        jm_fix(jm_warn(module, copy->loc,
                       "a copy within UB moves whole blocks of 32 bytes, and this one has %lld bytes",
                       (long long)bytes_of(self, to)),
               "pad the buffers, or use T.tile.add with 0");
    bool crosses = (source == JM_L0C && target == JM_UB) || (source == JM_UB && target == JM_L1);
    if (crosses && !jm_is_const(self->facts.kernel->grid, NULL))
        jm_fix(jm_warn(module, copy->loc,
                       "upstream makes the hidden workspace for this copy only when the grid is a constant"),
               "pass a workspace tensor, and copy through it");
}

static void inspect_product(const inspector *self, const jm_stmt *product)
{
    for (int i = 0; i < 3; i++)
        if (is_cut_in_matrix(product->args[i].ref))
            jm_fix(jm_warn(self->module, product->loc,
                           "upstream finds the start of this slice of `%s` as if it were stored by rows, "
                           "which it is not",
                           product->args[i].ref->buffer->name),
                   "give the buffer a leading dimension, and index whole tiles");
    const jm_ref *a = jm_matrix_window(self->module, product->args[1].ref);
    bool a_turns = jm_equals(product->args[3].expr, 1), b_turns = jm_equals(product->args[4].expr, 1);
    bool is_long = jm_range_of(&self->facts, a_turns ? a->rows : a->cols).least > 128;
    if (product->op == JM_OP_GEMM && is_long && jm_size_of(a->buffer->dtype) != 2 && (a_turns || !b_turns) &&
        !self->is_pto)
        jm_fix(
            jm_warn(
                self->module, product->loc,
                "for K above 128, some releases of upstream step through these operands as if %s had 2 bytes",
                jm_dtype_name(a->buffer->dtype)),
            "use tiles with K up to 128");
}

/* The Vector unit of A2 and A3 computes in float16, float32, int16 and int32, and only moves the rest. */
static bool is_computable(const jm_op_info *op, jm_dtype dtype)
{
    unsigned dtypes = JM_BIT(JM_F16) | JM_BIT(JM_F32) | JM_BIT(JM_I16) | JM_BIT(JM_I32);
    if (op->dtypes == JM_INTEGERS)
        dtypes |= JM_BIT(JM_U16) | JM_BIT(JM_U32);
    return op->fn == JM_FN_COPY || dtypes & JM_BIT(dtype);
}

static void inspect_vector_op(const inspector *self, const jm_stmt *stmt)
{
    jm_module *module = self->module;
    const jm_op_info *op = &jm_ops[stmt->op];
    const jm_ref *data = stmt->args[op->form == JM_FORM_COMPARE].ref;
    bool is_arithmetic = op->form == JM_FORM_MAP || op->form == JM_FORM_REDUCE || op->form == JM_FORM_COMPARE;
    if (is_arithmetic && !module->chip->architecture->links_cube_to_vector &&
        !is_computable(op, data->buffer->dtype))
        jm_fix(jm_warn(module, stmt->loc, "the Vector unit of this chip has no `%s` for %s", op->text,
                       jm_dtype_name(data->buffer->dtype)),
               "cast to %s first", jm_is_float(data->buffer->dtype) ? "float32" : "int32");
    if (op->form == JM_FORM_COMPARE && bytes_of(self, data) % 256 && !self->is_pto)
        jm_fix(jm_warn(module, stmt->loc,
                       "the chip compares whole repeats of 256 bytes, and `%s` has %lld here",
                       data->buffer->name, (long long)bytes_of(self, data)),
               "pad the operands");
    const jm_ref *matrix = op->form == JM_FORM_TRANSPOSE ? jm_matrix_window(module, data) : NULL;
    if (matrix && jm_is_const(matrix->rows, NULL) && jm_is_const(matrix->cols, NULL) &&
        (matrix->rows->value.i | matrix->cols->value.i) % 16)
        jm_fix(jm_warn(module, stmt->loc, "upstream transposes only tiles whose sizes are multiples of 16"),
               "pad the tile");
}

static void inspect_pipeline(const inspector *self, const jm_stmt *loop)
{
    if (self->pipelined)
        jm_fix(
            jm_warn(self->module, loop->loc, "upstream cannot pipeline a loop inside another pipelined loop"),
            "make one of them T.serial");
    for (const jm_stmt *load = loop->body.first; load; load = load->next) {
        if (!jm_is_copy(load) || load->args[1].ref->buffer->space != JM_GM)
            continue;
        const jm_buffer *buffer = load->args[0].ref->buffer;
        bool has_both_cores = false;
        const jm_stmt *again = NULL;
        for (const jm_stmt *other = loop->body.first; other; other = other->next) {
            const jm_buffer *written = jm_is_copy(other) ? other->args[0].ref->buffer : NULL;
            has_both_cores |= written && written->space != JM_GM &&
                              jm_space_owner(written->space) != jm_space_owner(buffer->space);
            again = written == buffer && other != load ? other : again;
        }
        if (again && !has_both_cores)
            jm_fix(jm_warn(self->module, loop->loc,
                           "upstream refuses a pipelined loop that copies into `%s` twice", buffer->name),
                   "give each copy a buffer of its own");
    }
}

static void inspect_block(inspector self, const jm_block *block)
{
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        self.loc = stmt->loc;
        jm_visit_parts(&(jm_visitor){&self, .expr = inspect_division}, stmt);
        if (jm_is_copy(stmt))
            inspect_copy(&self, stmt);
        else if (jm_has_form(stmt, JM_FORM_MATMUL))
            inspect_product(&self, stmt);
        else if (stmt->kind == JM_OP && jm_ops[stmt->op].pipe == JM_PIPE_V)
            inspect_vector_op(&self, stmt);

        inspector inner = self;
        inner.is_guarded |= stmt->kind == JM_IF || stmt->kind == JM_WHILE ||
                            (stmt->kind == JM_FOR && !jm_is_const(jm_trips(&self.facts, stmt), NULL));
        if (stmt->kind == JM_FOR && stmt->loop == JM_PIPELINED && stmt->stages) {
            inspect_pipeline(&self, stmt);
            inner.pipelined = stmt;
        }
        inspect_block(inner, &stmt->body);
        inspect_block(inner, &stmt->otherwise);
        self.is_guarded |= jm_may_jump(stmt);
    }
}

void jm_pass_note_departures(jm_module *module, jm_kernel *kernel)
{
    if (module->dialect == JM_ADAPTER)
        inspect_block(
            (inspector){module, jm_gather_facts(module, kernel), .is_pto = module->options[JM_TARGET_PTO]},
            &kernel->body);
}
