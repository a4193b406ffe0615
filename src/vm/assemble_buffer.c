/* Where the bytecode finds each buffer. */
#include "vm/assembler.h"
#include "vm/task.h"

enum { PRIVATE_LIMIT = 1 << 20 };

bool jm_may_overlap(const jm_buffer *a, const jm_buffer *b)
{
    a = a->storage;
    b = b->storage;
    return a == b || (a->space == JM_GM && b->space == JM_GM) || /* one tensor may be passed twice */
           jm_addresses_meet(a, b);
}

int jm_placement_of(jm_assembler *as, const jm_buffer *buffer)
{
    jm_buffer_use *use = &as->buffers[buffer->id];
    if (jm_is_private(buffer))
        jm_refuse(as->module, as->stmt->loc,
                  "`%s` is in registers, where this operation cannot reach it; copy it to UB first",
                  buffer->name);
    if (!use->placement) {
        if (buffer->storage != buffer)
            jm_placement_of(as, buffer->storage);
        JM_PUSH(as->arena, as->kernel->buffers, buffer);
        use->placement = as->kernel->buffers.count;
    }
    return use->placement - 1;
}

int64_t jm_private_bytes(jm_assembler *as, const jm_buffer *buffer)
{
    const jm_buffer *storage = buffer->storage;
    int64_t count = jm_element_count(storage);
    if (count > PRIVATE_LIMIT / jm_size_of(storage->dtype)) {
        jm_diag diag = jm_refusal(as->module, JM_CAPACITY, storage->loc,
                                  "`%s` has %lld elements, far more than registers can hold", storage->name,
                                  (long long)count);
        jm_fix(diag, "keep it in UB, and work on a part at a time");
        jm_stop(as->module);
    }
    return count * jm_size_of(storage->dtype);
}

const jm_buffer_use *jm_frame_buffer(jm_assembler *as, const jm_buffer *buffer)
{
    jm_buffer_use *use = &as->buffers[buffer->storage->id];
    if (!use->first_word) {
        use->first_word = jm_new_words(as, jm_ceil_div(jm_private_bytes(as, buffer), sizeof(jm_scalar)));
        use->origin_word = jm_new_words(as, jm_element_count(buffer->storage));
    }
    return use;
}

static jm_buffer *flat_twin(jm_assembler *as, const jm_buffer *buffer)
{
    jm_buffer_use *use = &as->buffers[buffer->id];
    if (!use->flat) {
        use->flat = jm_new_buffer(as->module, buffer->name, buffer->dtype, buffer->space, buffer->loc);
        use->flat->storage = buffer->storage;
        use->flat->rank = 1;
        use->flat->shape[0] = jm_int(as->module, jm_version_bytes(buffer) / jm_size_of(buffer->dtype));
    }
    return use->flat;
}

static const jm_expr *by(jm_assembler *as, jm_fn fn, const jm_expr *a, int64_t b)
{
    return jm_binary(as->module, fn, a, jm_int(as->module, b));
}

const jm_ref *jm_stored_element(jm_assembler *as, const jm_ref *ref)
{
    const jm_buffer *buffer = ref->buffer;
    if (buffer->layout == JM_ROW_MAJOR)
        return ref;
    if (buffer->rank < 2 || (jm_buffer_tiling(buffer).layout != JM_NZ && buffer->layout != JM_ACC))
        jm_refuse(as->module, as->stmt->loc, "single elements of `%s` cannot be reached in its layout",
                  buffer->name);

    jm_module *module = as->module;
    jm_tiling tiling = jm_buffer_tiling(buffer);
    const jm_expr *row = ref->start[buffer->rank - 2], *col = ref->start[buffer->rank - 1];
    const jm_expr *panel = jm_int(module, 0);
    for (int d = 0; d < buffer->rank - 2; d++)
        panel = jm_binary(module, JM_FN_ADD, jm_binary(module, JM_FN_MUL, panel, buffer->shape[d]),
                          ref->start[d]);
    panel = jm_binary(module, JM_FN_ADD, by(as, JM_FN_MUL, panel, tiling.cols / tiling.c0),
                      by(as, JM_FN_FLOORDIV, col, tiling.c0));
    row = jm_binary(module, JM_FN_ADD, by(as, JM_FN_MUL, panel, tiling.rows), row);

    jm_ref *stored = jm_copy_ref(module, ref);
    stored->kind = JM_ELEMENT;
    stored->buffer = flat_twin(as, buffer);
    stored->start[0] = jm_binary(module, JM_FN_ADD, by(as, JM_FN_MUL, row, tiling.c0),
                                 by(as, JM_FN_FLOORMOD, col, tiling.c0));
    return stored;
}
