/* Gives each `shared` and `fragment` buffer a memory, from what the program does with it. */
#include "ir/flow.h"
#include "pass/pass.h"

static void settle(const jm_ref *ref, jm_space provisional, jm_space space)
{
    if (ref->buffer->storage->space == provisional)
        ref->buffer->storage->space = space;
}

static jm_space space_of(const jm_ref *ref)
{
    return ref->buffer->storage->space;
}

static bool settle_matmul(void *context, jm_stmt *stmt)
{
    (void)context;
    static const jm_space positions[] = {JM_L0C, JM_L0A, JM_L0B};
    for (int i = 0; jm_has_form(stmt, JM_FORM_MATMUL) && i < 3; i++) {
        settle(stmt->args[i].ref, JM_FRAGMENT, positions[i]);
        settle(stmt->args[i].ref, JM_SHARED, JM_L1);
    }
    return true;
}

/* What feeds L0A or L0B can only be in L1. */
static bool settle_feeder(void *context, jm_stmt *stmt)
{
    (void)context;
    const jm_ref *to = NULL, *from = NULL;
    if (jm_is_op(stmt, JM_OP_COPY)) {
        to = stmt->args[0].ref;
        from = stmt->args[1].ref;
    } else if (stmt->kind == JM_STORE && stmt->value->kind == JM_EXPR_LOAD) {
        to = stmt->ref;
        from = stmt->value->ref;
    }
    if (to && (space_of(to) == JM_L0A || space_of(to) == JM_L0B))
        settle(from, JM_SHARED, JM_L1);
    return true;
}

/* Vector work on a fragment makes sense only in UB, where upstream would have chosen L0C. */
static bool settle_vector_operand(void *context, jm_stmt *stmt)
{
    jm_module *module = context;
    for (int i = 0; stmt->kind == JM_OP && jm_ops[stmt->op].pipe == JM_PIPE_V && i < stmt->arg_count; i++) {
        const jm_ref *ref = stmt->args[i].ref;
        if (!ref || space_of(ref) != JM_FRAGMENT)
            continue;
        settle(ref, JM_FRAGMENT, JM_UB);
        jm_fix(jm_warn(module, ref->buffer->loc,
                       "upstream would put the fragment `%s` in L0C, where `%s` cannot reach it",
                       ref->buffer->name, jm_ops[stmt->op].text),
               "allocate it with T.alloc_ub or T.alloc_shared");
    }
    return true;
}

static bool note_operands(void *context, jm_stmt *stmt)
{
    bool *is_operand = context;
    for (int i = 0; i < stmt->arg_count; i++)
        if (stmt->args[i].ref)
            is_operand[stmt->args[i].ref->buffer->storage->id] = true;
    return true;
}

static void warn_of_loop_only_buffers(jm_module *module, const jm_kernel *kernel)
{
    bool *is_operand = JM_NEW_ARRAY(module->arena, bool, module->buffers.count);
    jm_visit_block(&(jm_visitor){is_operand, .stmt = note_operands}, &kernel->body);
    JM_EACH (item, kernel->buffers) {
        const jm_buffer *buffer = *item;
        if (buffer->space == JM_SHARED && buffer->storage == buffer && !is_operand[buffer->id] &&
            jm_effect_within(&(jm_stmt){JM_SCOPE, .body = kernel->body}, buffer))
            jm_fix(jm_warn(module, buffer->loc,
                           "no call uses `%s`, so upstream would leave it in L1, where loops cannot reach it",
                           buffer->name),
                   "allocate it with T.alloc_ub");
    }
}

void jm_pass_infer_scopes(jm_module *module, jm_kernel *kernel)
{
    bool is_adapter = module->dialect == JM_ADAPTER;
    jm_visit_block(&(jm_visitor){.stmt = settle_matmul}, &kernel->body);
    jm_visit_block(&(jm_visitor){.stmt = settle_feeder}, &kernel->body);
    if (is_adapter) {
        jm_visit_block(&(jm_visitor){module, .stmt = settle_vector_operand}, &kernel->body);
        warn_of_loop_only_buffers(module, kernel);
    }
    JM_EACH (item, kernel->buffers) {
        jm_buffer *buffer = *item;
        if (buffer->storage != buffer)
            buffer->space = buffer->storage->space;
        else if (buffer->space == JM_SHARED)
            buffer->space = JM_UB;
        else if (buffer->space == JM_FRAGMENT)
            buffer->space = is_adapter ? JM_L0C : JM_REGISTERS;
    }
}
