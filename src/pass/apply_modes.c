/* Mainline keeps the atomic mode, the HF32 mode and the pad value in registers of each core. Cells stand for
 * them, and each operation takes what it needs as an operand. A store's `combine` must be a constant, so the
 * modes that can reach it are followed through the program, and it branches only where there are several. */
#include "ir/build.h"
#include "pass/pass.h"

/* An atomic mode is a jm_combine and a dtype, as one number. A set of them has a bit each. */
typedef uint64_t modes;
static_assert(JM_COMBINE_COUNT * JM_DTYPE_COUNT <= 64, "a set of modes fits a word");

enum { ATOMIC, HF32, PAD, REGISTER_COUNT };

typedef struct applier {
    jm_module *module;
    jm_var *cells[REGISTER_COUNT]; /* of those that the kernel sets */
} applier;

static int register_set_by(const jm_stmt *stmt)
{
    if (stmt->kind != JM_OP)
        return -1;
    return stmt->op == JM_OP_SET_ATOMIC ? ATOMIC
           : stmt->op == JM_OP_SET_HF32 ? HF32
           : stmt->op == JM_OP_SET_PAD  ? PAD
                                        : -1;
}

static int mode_set_by(const jm_stmt *stmt)
{
    int combine = (int)stmt->args[0].expr->value.i, dtype = 0;
    while (dtype < JM_DTYPE_COUNT - 1 && strcmp(jm_dtypes[dtype].name, stmt->args[1].text) != 0)
        dtype++;
    return combine == JM_REPLACE ? JM_REPLACE : dtype * JM_COMBINE_COUNT + combine;
}

static bool add_mode(void *context, jm_stmt *stmt)
{
    if (register_set_by(stmt) == ATOMIC)
        *(modes *)context |= (modes)1 << mode_set_by(stmt);
    return true;
}

static void emit_store(jm_builder out, const jm_stmt *store, int mode, bool is_certain)
{
    jm_module *module = out.module;
    const jm_buffer *tensor = store->args[0].ref->buffer;
    jm_dtype dtype = (jm_dtype)(mode / JM_COMBINE_COUNT);
    if (mode == JM_REPLACE || dtype == tensor->dtype) {
        jm_stmt *copy = jm_clone(module, store);
        copy->args[copy->arg_count - 1].expr =
            jm_cast(module, JM_I64, jm_int(module, mode % JM_COMBINE_COUNT));
        jm_append(out.block, copy);
    } else if (is_certain) {
        jm_refuse(module, store->loc,
                  "T.set_atomic chose %s, but this stores %s to `%s`: give it that dtype, or call "
                  "T.set_atomic_none() first",
                  jm_dtype_name(dtype), jm_dtype_name(tensor->dtype), tensor->name);
    } else {
        jm_emit_op(out, JM_OP_ASSERT,
                   JM_ARGS({.expr = jm_bool(module, false)},
                           {.text = "T.set_atomic chose another dtype than this store has"}));
    }
}

static void combine_store(const applier *self, jm_block *block, jm_stmt *store, modes possible)
{
    jm_module *module = self->module;
    jm_block cases = {0};
    jm_builder out = {module, &cases, store->loc};
    modes rest = possible;
    for (; rest & (rest - 1); rest &= rest - 1) {
        int mode = __builtin_ctzll(rest);
        emit_store(jm_emit_if(out, jm_with(module, JM_FN_EQ, jm_use(module, self->cells[ATOMIC]), mode)),
                   store, mode, false);
        out.block = &out.block->last->otherwise;
    }
    emit_store(out, store, __builtin_ctzll(rest), rest == possible);
    jm_replace(block, store, &cases);
}

static void assign_cell(const applier *self, jm_block *block, jm_stmt *stmt, int which)
{
    jm_module *module = self->module;
    jm_stmt *assignment = jm_new_stmt(module, JM_ASSIGN, stmt->loc);
    assignment->var = self->cells[which];
    assignment->value =
        which == ATOMIC ? jm_cast(module, JM_I64, jm_int(module, mode_set_by(stmt))) : stmt->args[0].expr;
    jm_replace(block, stmt, &(jm_block){assignment, assignment});
}

static void give_pad_value(const applier *self, jm_stmt *pad)
{
    jm_module *module = self->module;
    jm_dtype dtype = pad->args[0].ref->buffer->dtype;
    if (!self->cells[PAD])
        jm_refuse(module, pad->loc,
                  "this copy pads with a value that nothing has set: pass `pad_value`, or call "
                  "T.ascend_set_copy_pad_value first");
    pad->args[1].expr =
        jm_bitcast(module, dtype, jm_cast(module, jm_bits_dtype(dtype), jm_use(module, self->cells[PAD])));
}

static void give_hf32_mode(const applier *self, jm_stmt *product)
{
    if (self->cells[HF32] && product->args[1].ref->buffer->dtype == JM_F32 &&
        product->arg_count <= JM_HF32_OPERAND) {
        jm_arg args[JM_HF32_OPERAND + 1] = {
            [JM_HF32_OPERAND] = {.expr = jm_use(self->module, self->cells[HF32])}};
        memcpy(args, product->args, JM_HF32_OPERAND * sizeof *args);
        product->args = jm_new_op(self->module, product->op, product->loc, JM_COUNT(args), args)->args;
        product->arg_count = JM_COUNT(args);
    }
}

static modes apply_to_op(const applier *self, jm_block *block, jm_stmt *stmt, modes possible)
{
    int which = register_set_by(stmt);
    if (which == ATOMIC)
        possible = (modes)1 << mode_set_by(stmt);
    if (which >= 0)
        assign_cell(self, block, stmt, which);
    else if ((stmt->op == JM_OP_STORE || stmt->op == JM_OP_FIXPIPE) && self->cells[ATOMIC])
        combine_store(self, block, stmt, possible);
    else if (stmt->op == JM_OP_PAD)
        give_pad_value(self, stmt);
    else if (stmt->op == JM_OP_GEMM)
        give_hf32_mode(self, stmt);
    /* Unit flags arrive as generated locks. Automatic flags keep the same order. */
    else if ((stmt->op == JM_OP_LOCK || stmt->op == JM_OP_UNLOCK) && stmt->is_generated &&
             self->module->options[JM_AUTO_SYNC])
        jm_remove(block, stmt);
    return possible;
}

/* Returns the atomic modes that are possible at the block's end. */
static modes apply(const applier *self, jm_block *block, modes possible)
{
    for (jm_stmt *stmt = block->first, *next; stmt; stmt = next) {
        next = stmt->next;
        if (stmt->kind == JM_OP) {
            possible = apply_to_op(self, block, stmt, possible);
            continue;
        }
        if (jm_is_loop(stmt))
            jm_visit_stmt(&(jm_visitor){&possible, .stmt = add_mode}, stmt);
        possible = apply(self, &stmt->body, possible) | apply(self, &stmt->otherwise, possible);
    }
    return possible;
}

static bool make_cell(void *context, jm_stmt *stmt)
{
    static const char *const names[] = {"atomic_mode", "hf32_mode", "pad_bits"};
    applier *self = context;
    int which = register_set_by(stmt);
    if (which >= 0 && !self->cells[which])
        self->cells[which] = jm_new_var(self->module, names[which], JM_VAR_CELL, JM_I64, stmt->loc);
    return true;
}

void jm_pass_apply_modes(jm_module *module, jm_kernel *kernel)
{
    if (module->dialect != JM_MAINLINE)
        return;
    applier self = {.module = module};
    jm_visit_block(&(jm_visitor){&self, .stmt = make_cell}, &kernel->body);
    apply(&self, &kernel->body, (modes)1 << JM_REPLACE);
    for (int i = 0; i < REGISTER_COUNT; i++)
        if (self.cells[i])
            jm_declare_cell(module, &kernel->body, self.cells[i], 0);
}
