#include "ir/upstream.h"

/* Its code generator does this for an element that stands in for a tile, with or without automatic sync. */
static bool takes_an_element(const jm_stmt *stmt)
{
    for (int i = 0; i < stmt->arg_count; i++) {
        const jm_expr *value = stmt->args[i].expr;
        if (!value || jm_operand_of(stmt->op, i)->role != JM_ROLE_MEMORY_OR_VALUE)
            continue;
        if ((value->kind == JM_EXPR_CAST ? value->args[0] : value)->kind == JM_EXPR_LOAD)
            return true;
    }
    return false;
}

static bool loads_an_address(const jm_stmt *stmt)
{
    for (int i = 0; i < stmt->arg_count; i++)
        for (int d = 0; stmt->args[i].ref && d < stmt->args[i].ref->buffer->rank; d++)
            if (jm_reads_memory(stmt->args[i].ref->start[d]))
                return true;
    return false;
}

int jm_upstream_barriers(const jm_module *module, const jm_stmt *stmt)
{
    if (module->dialect != JM_ADAPTER || stmt->is_generated || stmt->is_internal)
        return 0;
    bool is_automatic = module->options[JM_AUTO_SYNC];
    switch (stmt->kind) {
    case JM_IF:
        return is_automatic ? 2 : 0;
    case JM_LET:
        return is_automatic && jm_reads_memory(stmt->value);
    case JM_OP:
        return takes_an_element(stmt) || (is_automatic && loads_an_address(stmt));
    default:
        return 0;
    }
}
