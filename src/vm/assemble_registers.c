/* Places a simd task's registers in its register file. Most are written once and soon read for the last
 * time. Those share places, so that a long body still works within the host's first cache. */
#include "vm/simd.h"
#include "vm/task_assembler.h"

static const jm_register_file *find_file(const jm_task_assembler *ta, const jm_buffer *storage)
{
    JM_EACH (file, ta->registers)
        if (file->storage == storage)
            return file;
    return NULL;
}

void jm_place_registers(jm_task_assembler *ta, jm_place *place)
{
    const jm_buffer *storage = place->buffer->storage;
    place->register_bytes = jm_register_bytes(storage);
    int64_t bytes = jm_private_bytes(ta->as, storage);
    if (bytes == 0 || bytes % place->register_bytes)
        jm_refuse(ta->module, storage->loc, "`%s` must be made of whole registers of %d bytes", storage->name,
                  JM_REGISTER_BYTES);
    place->register_count = (int)(bytes / place->register_bytes);
    const jm_register_file *file = find_file(ta, storage);
    place->first_register = file ? file->first : ta->task->register_count;
    if (file)
        return;
    JM_PUSH(ta->arena, ta->registers, (jm_register_file){storage, place->first_register, NULL});
    ta->task->register_count += place->register_count;
}

typedef struct use_count {
    const jm_buffer *storage;
    int count;
} use_count;

static void count_use(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    use_count *uses = context;
    uses->count += ref->buffer->storage == uses->storage;
}

/* The statement that last uses the register, if `first` sets it without reading it and every use is in the
 * rest of its block. */
static const jm_stmt *last_use(const jm_task_assembler *ta, jm_stmt *first, const jm_buffer *storage)
{
    use_count uses = {storage, 0};
    for (jm_stmt *stmt = first; stmt; stmt = stmt->next) {
        jm_visit_stmt(&(jm_visitor){&uses, .ref = count_use}, stmt);
        if (stmt == first && uses.count > 1)
            return NULL;
        if (uses.count == ta->as->buffers[storage->id].references)
            return stmt;
    }
    return NULL;
}

void jm_release_registers(jm_task_assembler *ta, const jm_stmt *stmt)
{
    JM_EACH (file, ta->registers)
        if (file->last_use == stmt) {
            JM_PUSH(ta->arena, ta->free_registers, file->first);
            file->last_use = NULL;
        }
}

void jm_claim_registers(jm_task_assembler *ta, jm_stmt *stmt)
{
    const jm_op_info *op = &jm_ops[stmt->op];
    if (op->form == JM_FORM_LANEWISE && !jm_equals(stmt->args[stmt->arg_count - 1].expr, 0))
        return; /* it merges with the old value */
    jm_release_registers(ta, stmt);
    for (int i = 0; i < stmt->arg_count && op->operands[i].effect == JM_WRITES; i++) {
        const jm_buffer *storage = stmt->args[i].ref->buffer->storage;
        bool is_new = storage->space == JM_REGISTERS && !find_file(ta, storage) &&
                      jm_private_bytes(ta->as, storage) == jm_register_bytes(storage);
        const jm_stmt *last = is_new ? last_use(ta, stmt, storage) : NULL;
        if (!last)
            continue;
        int first = ta->free_registers.count ? ta->free_registers.items[--ta->free_registers.count]
                                             : ta->task->register_count++;
        JM_PUSH(ta->arena, ta->registers, (jm_register_file){storage, first, last});
    }
}
