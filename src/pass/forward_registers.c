/* Computes a simd register straight into the variable that it is only copied to. `r = vadd(r, x)` is then one
 * operation, as it is on the chip. */
#include "pass/pass.h"

static void count_use(void *uses, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    ((int *)uses)[ref->buffer->storage->id]++;
}

/* Whether each lane of the result comes from the same lane of the inputs, or from memory. */
static bool can_work_in_place(const jm_stmt *stmt)
{
    if (jm_ops[stmt->op].form == JM_FORM_LANEWISE)
        return jm_equals(stmt->args[stmt->arg_count - 1].expr, 0);
    return stmt->op == JM_OP_VLD || stmt->op == JM_OP_VFLUSH;
}

static bool forward(void *uses, jm_block *block, jm_stmt *copy)
{
    jm_stmt *maker = copy->prev;
    if (!jm_is_op(copy, JM_OP_VCOPY) || !maker || maker->kind != JM_OP || !can_work_in_place(maker))
        return true;
    const jm_ref *value = copy->args[1].ref;
    if (jm_same_ref(maker->args[0].ref, value) && ((int *)uses)[value->buffer->storage->id] == 2) {
        maker->args[0] = copy->args[0];
        jm_remove(block, copy);
    }
    return false;
}

void jm_pass_forward_registers(jm_module *module, jm_kernel *kernel)
{
    int *uses = JM_NEW_ARRAY(module->arena, int, module->buffers.count);
    jm_visit_block(&(jm_visitor){uses, .ref = count_use}, &kernel->body);
    jm_edit_block(&kernel->body, forward, uses);
}
