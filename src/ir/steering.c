/* Works backwards from what steers directly, ignoring order, until nothing more is marked. */
#include "ir/steering.h"

typedef struct marks {
    bool *buffers, *vars;
    bool has_changed;
} marks;

static void mark(marks *self, bool *flag)
{
    self->has_changed |= !*flag;
    *flag = true;
}

static void mark_source(void *context, const jm_expr *expr)
{
    marks *self = context;
    if (expr->kind == JM_EXPR_VAR)
        mark(self, &self->vars[expr->var->id]);
    else if (expr->kind == JM_EXPR_LOAD)
        mark(self, &self->buffers[expr->ref->buffer->storage->id]);
}

static void mark_expr(marks *self, const jm_expr *expr)
{
    if (expr)
        jm_visit_expr(&(jm_visitor){self, .expr = mark_source}, expr);
}

static void mark_address(void *self, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    for (int d = 0; d < ref->buffer->rank; d++)
        mark_expr(self, ref->start[d]);
    const jm_expr *rest[] = {ref->slot, ref->rows, ref->cols, ref->pitch, ref->step};
    for (int i = 0; i < JM_COUNT(rest); i++)
        mark_expr(self, rest[i]);
}

/* A choice between two values is no branch, unless it guards a load from GM. */
static void mark_guard(void *self, const jm_expr *expr)
{
    for (int side = 1; expr->kind == JM_EXPR_SELECT && side <= 2; side++)
        if (expr->args[side]->kind == JM_EXPR_LOAD && expr->args[side]->ref->buffer->space == JM_GM)
            mark_expr(self, expr->args[0]);
}

/* Whether the operand decides which bytes of memory are touched. */
static bool chooses_bytes(const jm_stmt *stmt, int index)
{
    const jm_op_info *op = &jm_ops[stmt->op];
    const jm_operand_info *operand = jm_operand_of(stmt->op, index);
    if (operand->role == JM_ROLE_INT || operand->role == JM_ROLE_FLAG)
        return op->form != JM_FORM_SIMT;
    bool reaches_memory = false;
    for (int i = 0; i < stmt->arg_count; i++)
        reaches_memory |= stmt->args[i].ref && stmt->args[i].ref->buffer->space == JM_UB;
    static const char *const names[] = {"offsets", "indices", "index", "bits", "mask"};
    for (int i = 0; i < JM_COUNT(names); i++)
        if (strcmp(names[i], operand->name) == 0)
            return reaches_memory && (op->form == JM_FORM_IRREGULAR || op->form == JM_FORM_SIMD);
    return false;
}

static void mark_operands(marks *self, const jm_stmt *stmt)
{
    bool is_needed = false;
    for (int i = 0; i < stmt->arg_count; i++) {
        const jm_ref *ref = stmt->args[i].ref;
        is_needed |= ref && jm_effect_on(stmt, i) & JM_WRITES && self->buffers[ref->buffer->storage->id];
    }
    for (int i = 0; i < stmt->arg_count; i++) {
        if (!is_needed && !chooses_bytes(stmt, i))
            continue;
        if (stmt->args[i].ref)
            mark(self, &self->buffers[stmt->args[i].ref->buffer->storage->id]);
        mark_expr(self, stmt->args[i].expr);
    }
}

static bool mark_stmt(void *context, jm_stmt *stmt)
{
    marks *self = context;
    switch (stmt->kind) {
    case JM_LET:
    case JM_ASSIGN:
        mark_expr(self, self->vars[stmt->var->id] ? stmt->value : NULL);
        break;
    case JM_STORE:
        mark_expr(self, self->buffers[stmt->ref->buffer->storage->id] ? stmt->value : NULL);
        break;
    case JM_OP:
        if (jm_ops[stmt->op].form == JM_FORM_DEBUG)
            return false;
        mark_operands(self, stmt);
        break;
    default:
        mark_expr(self, stmt->start);
        mark_expr(self, stmt->value);
    }
    return true;
}

/* No value passes between buffers that the planner has put in the same bytes. */
static bool may_alias(const jm_buffer *a, const jm_buffer *b)
{
    return a->storage == a && b->storage == b && jm_is_on_chip(a->space) &&
           !(a->is_planned && b->is_planned) && jm_addresses_meet(a, b);
}

static void mark_aliases(marks *self, const jm_kernel *kernel)
{
    JM_EACH (marked, kernel->buffers) {
        if (!self->buffers[(*marked)->id])
            continue;
        JM_EACH (other, kernel->buffers)
            if (may_alias(*marked, *other))
                mark(self, &self->buffers[(*other)->id]);
    }
}

const bool *jm_find_steering(jm_module *module)
{
    marks self = {JM_NEW_ARRAY(module->arena, bool, module->buffers.count + 1),
                  JM_NEW_ARRAY(module->arena, bool, module->vars.count + 1), true};
    while (self.has_changed) {
        self.has_changed = false;
        JM_EACH (kernel, module->kernels) {
            jm_visit_block(&(jm_visitor){&self, mark_stmt, mark_guard, mark_address}, &(*kernel)->body);
            mark_aliases(&self, *kernel);
        }
    }
    return self.buffers;
}
