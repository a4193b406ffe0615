/* Turns an expression over rows and columns into the Vector unit's calls. Values on the way live in the
 * scratch, a strip of each row at a time. */
#include "emit/ascendc/emitter.h"

/* The rest of UB is left for the library's calls to borrow. */
enum { MOST_STRIP_BYTES = 32 << 10 };

typedef struct vectorizer {
    jm_cce *e;
    jm_module *module;
    const jm_cce_nest *nest;
    jm_builder out;
    const jm_expr *row, *first, *count; /* the strip at hand */
    int64_t width;                      /* the most elements of a strip */
    int64_t bytes;                      /* that each element of a strip takes in the scratch so far */
    int calls;
    bool has_failed;
} vectorizer;

static const jm_ref *fail(vectorizer *self, jm_dtype dtype)
{
    self->has_failed = true;
    return jm_cce_view(self->e, jm_cce_row(self->e, jm_whole(self->module, self->e->scratch), self->count),
                       dtype);
}

static const jm_ref *temporary(vectorizer *self, jm_dtype dtype)
{
    int64_t at = self->nest->scratch_from + self->bytes * self->width;
    self->bytes += jm_size_of(dtype);
    const jm_ref *strip = jm_cce_try_scratch(self->e, dtype, at, self->width);
    return strip ? jm_cce_row(self->e, strip, self->count) : fail(self, dtype);
}

static const jm_ref *place_for(vectorizer *self, const jm_ref *target, jm_dtype dtype)
{
    return target ? target : temporary(self, dtype);
}

/* An earlier call, here or for another statement, may still be using the scratch. */
static void call(vectorizer *self, jm_op op, int count, const jm_arg *args)
{
    if (self->calls++ || self->bytes)
        jm_emit_barrier(self->out, JM_PIPE_V);
    jm_emit_op(self->out, op, count, args);
}

/* ---- Operands ---- */

static const jm_expr *in_strip(const vectorizer *self, const jm_expr *expr)
{
    expr = jm_substitute(self->module, expr, self->nest->row, self->row);
    return jm_simplify(&self->e->facts, jm_substitute(self->module, expr, self->nest->col, self->first));
}

static bool is_uniform(const vectorizer *self, const jm_expr *expr)
{
    return !jm_mentions(expr, self->nest->col);
}

static const jm_expr *scalar_of(vectorizer *self, const jm_expr *expr)
{
    if (jm_reads_memory(expr) && self->module->options[JM_NO_VENDOR_SYNC])
        jm_emit_barrier(self->out, JM_PIPE_ALL);
    return in_strip(self, expr);
}

/* The strip that an element sweeps, if it is consecutive and starts on a block. */
static const jm_ref *strip_of(vectorizer *self, const jm_ref *element)
{
    const jm_cce_nest *nest = self->nest;
    jm_module *module = self->module;
    const jm_expr *zero = jm_int(module, 0), *offset = jm_offset(module, element);
    jm_linear form = jm_linear_of(&self->e->facts, offset);
    const jm_expr *start = jm_substitute(module, offset, nest->col, zero);
    if (nest->starts_aligned)
        start = jm_sub(module, start, jm_substitute(module, start, nest->row, zero));
    else if (jm_equals(nest->rows, 1))
        start = jm_substitute(module, start, nest->row, zero);
    bool is_placed = element->buffer->space == JM_GM ||
                     (element->buffer->space == JM_UB && element->buffer->layout == JM_ROW_MAJOR &&
                      jm_cce_is_blocks(self->e, start, element->buffer->dtype));
    if (!is_placed || jm_factor_of(&form, nest->col) != 1 ||
        jm_is_nonlinear_in(&self->e->facts, &form, nest->col) ||
        (element->slot && !is_uniform(self, element->slot)))
        return fail(self, element->buffer->dtype);
    return jm_cce_row(self->e, in_strip(self, jm_load(module, element))->ref, self->count);
}

/* The same strip in the dtype that calls on bits take. */
static const jm_ref *bits_of(vectorizer *self, const jm_ref *strip)
{
    if (jm_size_of(strip->buffer->dtype) == 1 && !jm_cce_is_multiple(self->e, self->nest->cols, 2))
        return fail(self, JM_I16);
    return jm_cce_view(self->e, strip, JM_I16);
}

static const jm_ref *moved(vectorizer *self, const jm_ref *strip, const jm_ref *target)
{
    if (!target || jm_same_ref(strip, target))
        return strip;
    bool is_whole = jm_cce_is_blocks(self->e, self->count, strip->buffer->dtype);
    call(self, JM_OP_MOVE,
         JM_ARGS({.ref = is_whole ? target : bits_of(self, target)},
                 {.ref = is_whole ? strip : bits_of(self, strip)}));
    return target;
}

static void transfer(vectorizer *self, jm_op op, const jm_ref *to, const jm_ref *from)
{
    jm_emit_barrier(self->out, JM_PIPE_ALL);
    jm_emit_op(self->out, op, op == JM_OP_STORE ? 3 : 2,
               (jm_arg[]){{.ref = to}, {.ref = from}, {.expr = jm_int(self->module, JM_REPLACE)}});
    jm_emit_barrier(self->out, JM_PIPE_ALL);
}

static const jm_ref *loaded(vectorizer *self, const jm_ref *element, const jm_ref *target)
{
    const jm_ref *strip = strip_of(self, element);
    if (strip->buffer->space != JM_GM)
        return moved(self, strip, target);
    target = place_for(self, target, element->buffer->dtype);
    transfer(self, JM_OP_LOAD, target, strip);
    return target;
}

static const jm_ref *filled(vectorizer *self, const jm_expr *value, const jm_ref *target)
{
    jm_module *module = self->module;
    const jm_ref *strip = target = place_for(self, target, value->dtype);
    value = scalar_of(self, value);
    if (value->kind == JM_EXPR_CONST && !value->value.bits && jm_size_of(value->dtype) == 8) {
        strip = jm_cce_view(self->e, target, JM_I32);
        value = jm_int(module, 0);
    } else if (jm_size_of(value->dtype) == 1) {
        strip = bits_of(self, target);
        value = jm_is_float(value->dtype) ? jm_bitcast(module, JM_U8, value) : jm_cast(module, JM_U8, value);
        value = jm_with(module, JM_FN_MUL, value, 0x0101);
    }
    self->has_failed |= !(jm_cce_calls[JM_OP_FILL].dtypes & JM_BIT(strip->buffer->dtype));
    call(self, JM_OP_FILL, JM_ARGS({.ref = strip}, {.expr = value}));
    return target;
}

/* ---- Conversions ---- */

/* A step towards a dtype that no one Cast reaches. All but the last step lose nothing that it keeps. */
static jm_dtype step_between(jm_dtype to, jm_dtype from)
{
    bool to_byte = to == JM_I8 || to == JM_U8;
    if (from == JM_I8 || from == JM_U8 || (to_byte && (from == JM_I16 || from == JM_F32)))
        return JM_F16;
    if (from == JM_I64 && !jm_is_float(to))
        return JM_I32;
    return from == JM_I32 && to_byte ? JM_I16 : JM_F32;
}

static const jm_ref *cast(vectorizer *self, const jm_ref *strip, jm_dtype to, jm_rounding rounding,
                          const jm_ref *target)
{
    jm_dtype from = strip->buffer->dtype, step = step_between(to, from);
    if (jm_cce_cast_mode(self->e, to, from, rounding)) {
        target = place_for(self, target, to);
        call(self, JM_OP_CAST,
             JM_ARGS({.ref = target}, {.ref = strip}, {.expr = jm_int(self->module, rounding)}));
        return target;
    }
    bool leads_back = step_between(to, step) == from && !jm_cce_cast_mode(self->e, to, step, rounding);
    if (step == from || step == to || leads_back || !jm_cce_cast_mode(self->e, step, from, JM_ROUND_EVEN))
        return fail(self, to);
    if (from == JM_F32)
        strip = cast(self, strip, JM_F32, rounding, NULL);
    /* Rounding twice in one direction is rounding once. */
    jm_rounding first = from != JM_F32 && rounding != JM_ROUND_ODD ? rounding : JM_ROUND_EVEN;
    return cast(self, cast(self, strip, step, first, NULL), to, rounding, target);
}

static const jm_ref *evaluate(vectorizer *self, const jm_expr *expr, const jm_ref *target);

/* As C converts, which the chip does too unless an integer would have to wrap. */
static const jm_ref *converted(vectorizer *self, const jm_expr *expr, const jm_ref *target)
{
    jm_dtype to = expr->dtype, from = expr->args[0]->dtype;
    bool may_wrap = !jm_is_float(to) && !jm_is_float(from) &&
                    (jm_size_of(to) <= jm_size_of(from) || !jm_dtypes[to].is_signed);
    if (may_wrap)
        return fail(self, to);
    return cast(self, evaluate(self, expr->args[0], NULL), to,
                jm_is_float(to) ? JM_ROUND_EVEN : JM_ROUND_TRUNC, target);
}

/* ---- Functions ---- */

static jm_op op_for(jm_fn fn)
{
    for (jm_op op = JM_OP_ADD; op < JM_OP_COUNT; op++)
        if (jm_ops[op].fn == fn && jm_cce_calls[op].dtypes)
            return op;
    return JM_OP_COUNT;
}

/* JM_ROUND_ODD for a function that does not round. */
static jm_rounding rounding_of(jm_fn fn)
{
    jm_rounding rounding = 0;
    while (rounding < JM_COUNT(jm_cce_rounders) && jm_cce_rounders[rounding] != fn)
        rounding++;
    return rounding;
}

/* The same value in functions that the chip has, or NULL when there is nothing to change. */
static const jm_expr *respelt(const vectorizer *self, const jm_expr *expr)
{
    jm_module *module = self->module;
    const jm_expr *a = expr->args[0], *b = expr->args[1], *c = expr->args[2];
    jm_fn fn = expr->fn;
    bool is_real = jm_is_float(expr->dtype);
    bool commutes = fn == JM_FN_ADD || fn == JM_FN_MUL || fn == JM_FN_MIN || fn == JM_FN_MAX;
    if (expr->dtype == JM_BF16 || (expr->dtype == JM_F16 && rounding_of(fn) != JM_ROUND_ODD))
        return jm_cce_in_float32(module, expr);
    if (commutes && is_uniform(self, a))
        return jm_binary(module, fn, b, a);
    if (fn == JM_FN_SUB && is_uniform(self, b))
        return jm_binary(module, JM_FN_ADD, a, jm_call(module, JM_FN_NEG, &b));
    if (fn == JM_FN_CLAMP)
        return jm_binary(module, JM_FN_MIN, jm_binary(module, JM_FN_MAX, a, b), c);
    if (fn == JM_FN_NEG)
        return jm_binary(module, JM_FN_MUL, a, jm_cast(module, a->dtype, jm_int(module, -1)));
    if (fn == JM_FN_FMA && !is_real)
        return jm_add(module, jm_binary(module, JM_FN_MUL, a, b), c);
    if (fn == JM_FN_ABS && !is_real && jm_dtypes[a->dtype].is_signed)
        return jm_binary(module, JM_FN_MAX, a, jm_call(module, JM_FN_NEG, &a));
    if (fn == JM_FN_RELU && expr->dtype == JM_I16)
        return jm_binary(module, JM_FN_MAX, a, jm_cast(module, JM_I16, jm_int(module, 0)));
    return NULL;
}

/* The dtype in which the call gives the same bits. */
static jm_dtype carrier_of(jm_op op, jm_dtype dtype)
{
    if (jm_cce_calls[op].dtypes == JM_BIT(JM_I16) && dtype != JM_BOOL)
        return JM_I16;
    bool ignores_sign = op == JM_OP_ADD || op == JM_OP_SUB || op == JM_OP_MUL;
    return ignores_sign && dtype == JM_U16 ? JM_I16 : ignores_sign && dtype == JM_U32 ? JM_I32 : dtype;
}

static const jm_ref *carried(vectorizer *self, const jm_ref *strip, jm_dtype carrier)
{
    return carrier == JM_I16 ? bits_of(self, strip) : jm_cce_view(self->e, strip, carrier);
}

static const jm_ref *applied(vectorizer *self, const jm_expr *expr, const jm_ref *target)
{
    jm_op op = op_for(expr->fn);
    if (op == JM_OP_COUNT)
        return fail(self, expr->dtype);
    const jm_cce_call *form = &jm_cce_calls[op];
    jm_dtype carrier = carrier_of(op, expr->dtype);
    bool takes_scalar = form->with_scalar && is_uniform(self, expr->args[1]), clashes = false;
    if (!(form->dtypes & JM_BIT(carrier)) || (!form->name && !takes_scalar))
        return fail(self, expr->dtype);

    jm_arg args[3] = {{0}};
    int sources = (int)jm_min(expr->arg_count, 2);
    for (int i = 0; i < sources - takes_scalar; i++) {
        const jm_ref *strip = evaluate(self, expr->args[i], NULL);
        clashes |= target && jm_cce_may_overlap(self->e, strip, target);
        args[1 + i].ref = carried(self, strip, carrier);
    }
    const jm_ref *result = form->is_library && clashes ? NULL : target;
    if (op == JM_OP_MUL_ADD) {
        bool accumulates = target && expr->args[2]->kind == JM_EXPR_LOAD &&
                           !is_uniform(self, expr->args[2]) &&
                           jm_same_ref(strip_of(self, expr->args[2]->ref), target);
        result = accumulates ? target : evaluate(self, expr->args[2], temporary(self, expr->dtype));
    }
    result = place_for(self, result, expr->dtype);
    args[0].ref = carried(self, result, carrier);
    if (takes_scalar)
        args[2].expr = scalar_of(self, expr->args[1]);
    call(self, op, 1 + sources, args);
    return moved(self, result, target);
}

/* Returns the strip that holds the values, which is `target` if there is one. */
static const jm_ref *evaluate(vectorizer *self, const jm_expr *expr, const jm_ref *target)
{
    if (self->has_failed)
        return fail(self, expr->dtype);
    if (is_uniform(self, expr))
        return filled(self, expr, target);
    if (expr->kind == JM_EXPR_LOAD)
        return loaded(self, expr->ref, target);
    if (expr->kind == JM_EXPR_CAST)
        return converted(self, expr, target);
    if (expr->kind != JM_EXPR_CALL || jm_fns[expr->fn].is_test)
        return fail(self, expr->dtype);
    const jm_expr *other = respelt(self, expr);
    if (other)
        return evaluate(self, other, target);
    if (expr->dtype == JM_F32 && rounding_of(expr->fn) != JM_ROUND_ODD)
        return cast(self, evaluate(self, expr->args[0], NULL), JM_F32, rounding_of(expr->fn), target);
    return applied(self, expr, target);
}

/* ---- Nests ---- */

static void emit_strip(vectorizer *self)
{
    const jm_cce_nest *nest = self->nest;
    jm_dtype dtype = nest->dst->buffer->dtype;
    const jm_ref *dst = strip_of(self, nest->dst), *target = dst->buffer->space == JM_GM ? NULL : dst;
    const jm_ref *result = nest->converts
                               ? cast(self, evaluate(self, nest->value, NULL), dtype, nest->rounding, target)
                               : evaluate(self, nest->value, target);
    if (!target)
        transfer(self, JM_OP_STORE, dst, result);
}

typedef struct flattener {
    const jm_cce *e;
    const jm_cce_nest *nest;
    int64_t cols;
    bool is_flat;
} flattener;

static void check_flat(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    flattener *self = context;
    const jm_facts *facts = &self->e->facts;
    jm_linear form = jm_linear_of(facts, jm_offset(self->e->module, ref));
    int64_t step = jm_factor_of(&form, self->nest->col);
    self->is_flat &= (step == 0 || step == 1) && jm_factor_of(&form, self->nest->row) == step * self->cols &&
                     !jm_is_nonlinear_in(facts, &form, self->nest->row) &&
                     !jm_is_nonlinear_in(facts, &form, self->nest->col) &&
                     !(ref->slot && jm_mentions(ref->slot, self->nest->row));
}

static const jm_expr *without_loads(void *module, const jm_expr *expr)
{
    return expr->kind == JM_EXPR_LOAD ? jm_const(module, expr->dtype, (jm_scalar){0}) : expr;
}

/* A column becomes a row, and rows that follow each other become one. */
static jm_cce_nest in_longest_rows(const jm_cce *e, jm_cce_nest nest)
{
    jm_module *module = e->module;
    const jm_expr *zero = jm_int(module, 0);
    if (jm_equals(nest.cols, 1) && !jm_equals(nest.rows, 1)) {
        jm_var *col = nest.col;
        nest.col = nest.row, nest.row = col;
        nest.cols = nest.rows, nest.rows = jm_int(module, 1);
    }
    flattener self = {e, &nest, 0, false};
    self.is_flat = jm_is_const(nest.cols, &self.cols) && self.cols > 0;
    jm_visitor visitor = {&self, .ref = check_flat};
    jm_visit_ref(&visitor, nest.dst, JM_WRITES);
    jm_visit_expr(&visitor, nest.value);
    const jm_expr *rest = jm_rewrite_expr(&(jm_rewriter){module, module, .expr = without_loads}, nest.value);
    if (self.is_flat && !jm_mentions(rest, nest.row) && !jm_mentions(rest, nest.col)) {
        nest.cols = jm_binary(module, JM_FN_MUL, nest.rows, nest.cols);
        nest.rows = jm_int(module, 1);
    }
    if (jm_equals(nest.rows, 1)) {
        nest.dst = jm_substitute(module, jm_load(module, nest.dst), nest.row, zero)->ref;
        nest.value = jm_substitute(module, nest.value, nest.row, zero);
    }
    return nest;
}

bool jm_cce_vectorize(jm_cce *e, jm_builder out, const jm_cce_nest *given)
{
    jm_module *module = e->module;
    jm_cce_nest nest = in_longest_rows(e, *given);
    jm_range cols = jm_range_of(&e->facts, nest.cols);
    const jm_expr *zero = jm_int(module, 0);
    const jm_expr *count = cols.least < 0 ? jm_with(module, JM_FN_MAX, nest.cols, 0) : nest.cols;

    jm_block unused = {0};
    int64_t scratch_used = e->scratch_used;
    vectorizer self = {e,    module, &nest, {module, &unused, out.loc},
                       zero, zero,   count, .width = JM_CCE_BLOCK};
    emit_strip(&self);
    e->scratch_used = scratch_used;
    if (self.has_failed || e->core != JM_VECTOR)
        return false;

    int64_t room = jm_min((e->scratch_room - nest.scratch_from) / 2, MOST_STRIP_BYTES);
    int64_t width = self.bytes ? jm_max(room / self.bytes / JM_CCE_BLOCK, 1) * JM_CCE_BLOCK : 0;
    self = (vectorizer){e, module, &nest, out, zero, zero, count, .width = width};
    if (!jm_equals(nest.rows, 1))
        self.out = jm_emit_for(self.out, "row", nest.rows, &self.row);
    if (width && cols.most > width) {
        const jm_expr *strips = jm_groups(module, count, width);
        self.out = jm_emit_for(self.out, "strip", strips, &self.first);
        self.first = jm_with(module, JM_FN_MUL, self.first, width);
        self.count = jm_cce_is_multiple(e, count, width)
                         ? jm_int(module, width)
                         : jm_with(module, JM_FN_MIN, jm_sub(module, count, self.first), width);
    } else if (width) {
        self.width = jm_round_up(jm_max(cols.most, 1), JM_CCE_BLOCK);
    }
    emit_strip(&self);
    return true;
}

jm_cce_nest jm_cce_new_nest(jm_cce *e, const jm_expr *rows, const jm_expr *cols)
{
    return (jm_cce_nest){.row = jm_new_var(e->module, "row", JM_VAR_LOOP, JM_I32, e->loc),
                         .col = jm_new_var(e->module, "col", JM_VAR_LOOP, JM_I32, e->loc),
                         .rows = rows,
                         .cols = cols};
}

const jm_ref *jm_cce_at(const jm_cce *e, const jm_cce_nest *nest, const jm_ref *window)
{
    return jm_cce_element(e, window, jm_use(e->module, nest->row), jm_use(e->module, nest->col));
}
