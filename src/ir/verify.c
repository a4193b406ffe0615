/* Holds a module to the op table and to the rules of its stage, so that passes and back ends need not.
 * What users can get wrong is refused in their terms. */
#include "ir/ir.h"

#include <inttypes.h>

typedef struct verifier {
    jm_module *module;
    bool *var_visible, *buffer_visible; /* by id */
    const jm_stmt **var_task;           /* the task that declares each variable */
    const jm_stmt *stmt, *task, *loop;  /* the current one, and the innermost around it */
    jm_core_kind core;
    jm_loc loc;
} verifier;

#define REQUIRE(condition, ...) ((condition) ? (void)0 : jm_refuse(self->module, self->loc, __VA_ARGS__))

static void check_use(void *context, const jm_expr *expr)
{
    verifier *self = context;
    if (expr->kind == JM_EXPR_VAR)
        REQUIRE(self->var_visible[expr->var->id], "`%s` is used outside the block that defines it",
                expr->var->name);
    if (jm_is_builtin(expr, JM_THREAD_ID))
        REQUIRE(self->task && self->task->task == JM_TASK_SIMT, "threads exist only inside T.SimtVF");
}

static void check_ref(void *context, const jm_ref *ref, jm_effect effect)
{
    verifier *self = context;
    const jm_buffer *buffer = ref->buffer;
    REQUIRE(self->buffer_visible[buffer->id], "`%s` belongs to another kernel", buffer->name);
    if (self->module->stage == JM_TILE_IR || effect == JM_NO_EFFECT)
        return;
    jm_core_kind owner = jm_space_owner(buffer->space);
    bool is_operand = ref->kind == JM_WINDOW;
    REQUIRE(is_operand || owner != JM_CUBE,
            "single elements of `%s` cannot be read or written, since it is in %s: copy it to UB first",
            buffer->name, jm_space_name(buffer->space));
    REQUIRE(is_operand || owner == JM_EITHER_CORE || owner == self->core, "the Cube core cannot reach `%s`",
            buffer->name);
    REQUIRE(buffer->space != JM_REGISTERS || self->task,
            "`%s` lives in registers, so only T.SimtVF or T.SimdVF can use it", buffer->name);
}

/* Shapes and grids are evaluated on the host, before any core runs. */
static void check_launch_value(void *context, const jm_expr *expr)
{
    verifier *self = context;
    bool is_known = expr->kind == JM_EXPR_VAR ? expr->var->kind <= JM_VAR_SYMBOL
                                              : expr->kind != JM_EXPR_LOAD && expr->kind != JM_EXPR_BUILTIN;
    REQUIRE(
        is_known && !jm_is_float(expr->dtype),
        "a tensor's shape or a grid must be integer arithmetic on constants, symbols and scalar parameters");
}

static void check_shape(verifier *self, const jm_buffer *buffer)
{
    int64_t bytes = jm_size_of(buffer->dtype), extent;
    for (int i = 0; i < buffer->rank; i++) {
        bool may_vary = buffer->storage != buffer && self->module->stage == JM_TILE_IR;
        if (!may_vary)
            jm_visit_expr(&(jm_visitor){self, .expr = check_launch_value}, buffer->strides[i]);
        if (!jm_is_const(buffer->shape[i], &extent)) {
            REQUIRE(buffer->space == JM_GM,
                    "the shape of `%s` must be known at compile time, since it is on the chip", buffer->name);
            if (!may_vary)
                jm_visit_expr(&(jm_visitor){self, .expr = check_launch_value}, buffer->shape[i]);
            continue;
        }
        REQUIRE(extent >= (buffer->space != JM_GM), "`%s` has an extent of %" PRId64, buffer->name, extent);
        REQUIRE(extent <= JM_MAX_TENSOR_BYTES / bytes, "`%s` has more than 2^46 bytes, which no device holds",
                buffer->name);
        bytes *= jm_max(extent, 1);
    }
}

static void check_buffer(verifier *self, const jm_buffer *buffer)
{
    jm_stage stage = self->module->stage;
    self->loc = buffer->loc;
    check_shape(self, buffer);
    REQUIRE(self->buffer_visible[buffer->storage->id] || buffer->storage == buffer,
            "`%s` belongs to another kernel", buffer->storage->name);
    REQUIRE(stage == JM_TILE_IR || buffer->space < JM_SHARED, "`%s` has no memory", buffer->name);
    if (stage == JM_MACHINE_IR && jm_is_on_chip(buffer->space) && buffer->storage == buffer)
        REQUIRE(buffer->address != JM_NO_ADDRESS, "`%s` has no address", buffer->name);
    self->buffer_visible[buffer->id] = true;
}

static void refuse_space(const verifier *self, const jm_operand_info *operand, const jm_buffer *buffer)
{
    const char *wanted = jm_space_name((jm_space)__builtin_ctz(operand->spaces));
    jm_diag diag = jm_refusal(self->module, JM_INVALID, self->loc,
                              "`%s` is in %s, where `%s` cannot have its operand `%s`", buffer->name,
                              jm_space_name(buffer->space), jm_ops[self->stmt->op].text, operand->name);
    if (operand->effect == JM_READS && (int)__builtin_ctz(operand->spaces) < JM_MEMORY_COUNT)
        jm_fix(diag, "use a buffer in %s, and fill it with T.copy first", wanted);
    else
        jm_fix(diag, "use a buffer in %s", wanted);
    jm_stop(self->module);
}

static void check_operand(verifier *self, int index)
{
    const jm_stmt *stmt = self->stmt;
    const jm_op_info *op = &jm_ops[stmt->op];
    const jm_operand_info *operand = jm_operand_of(stmt->op, index);
    const jm_ref *ref = stmt->args[index].ref;
    const jm_buffer *buffer = ref->buffer,
                    *like = operand->like < 0 ? buffer : stmt->args[operand->like].ref->buffer;
    REQUIRE(index > 0 || op->dtypes & JM_BIT(buffer->dtype),
            "`%s` cannot work on `%s`, which is %s: cast it first", op->text, buffer->name,
            jm_dtype_name(buffer->dtype));
    if (buffer->dtype != like->dtype) {
        jm_diag diag =
            jm_refusal(self->module, JM_INVALID, self->loc,
                       "the operands of `%s` must share a dtype, but `%s` is %s and `%s` is %s", op->text,
                       like->name, jm_dtype_name(like->dtype), buffer->name, jm_dtype_name(buffer->dtype));
        jm_fix(diag, "cast one of them into a buffer of the other's dtype first");
        jm_stop(self->module);
    }
    /* Until scopes are inferred, and in mainline until tasks are lowered, spaces are provisional. */
    if (self->module->stage == JM_TILE_IR)
        return;
    if (!(operand->spaces & JM_BIT(buffer->space)))
        refuse_space(self, operand, buffer);
    REQUIRE(ref->kind == JM_WINDOW, "the operand `%s` of `%s` must be a window", operand->name, op->text);
}

static void check_matmul(verifier *self)
{
    const jm_arg *args = self->stmt->args;
    jm_dtype c = args[0].ref->buffer->dtype, a = args[1].ref->buffer->dtype, b = args[2].ref->buffer->dtype;
    unsigned inputs = c == JM_I32 ? JM_BIT(JM_I8) : (JM_FLOATS & ~JM_BIT(JM_F64)) | JM_FLOAT8S;
    if (c == JM_F32 && self->module->dialect == JM_MAINLINE)
        inputs |= JM_BIT(JM_U8); /* pairs of float4 */
    REQUIRE(self->stmt->arg_count != JM_SCALES_OPERAND + 1, "a product needs scales for both operands");
    bool are_float8 = JM_BIT(a) & JM_FLOAT8S && JM_BIT(b) & JM_FLOAT8S;
    REQUIRE((a == b || are_float8) && JM_BIT(a) & inputs,
            "the Cube cannot multiply %s by %s into %s: use one float type into float32, or int8 into int32",
            jm_dtype_name(a), jm_dtype_name(b), jm_dtype_name(c));
    REQUIRE(jm_is_const(args[3].expr, NULL) && jm_is_const(args[4].expr, NULL),
            "whether an operand is transposed must be known at compile time");
}

static void check_op(verifier *self)
{
    const jm_stmt *stmt = self->stmt;
    const jm_op_info *op = &jm_ops[stmt->op];
    jm_stage stage = self->module->stage;
    for (int i = 0; i < stmt->arg_count; i++)
        if (stmt->args[i].ref)
            check_operand(self, i);
    if (op->form == JM_FORM_MATMUL)
        check_matmul(self);
    if (stmt->op == JM_OP_SET_FLAG || stmt->op == JM_OP_WAIT_FLAG) {
        int64_t from = stmt->args[0].expr->value.i, to = stmt->args[1].expr->value.i;
        REQUIRE(from != JM_PIPE_ALL && to != JM_PIPE_ALL,
                "a flag goes from one pipe to another, not to or from all");
    }
    if (op->form == JM_FORM_SIMD || op->form == JM_FORM_LANEWISE || op->form == JM_FORM_SIMT)
        REQUIRE(self->task, "`%s` works only inside T.SimdVF or T.SimtVF", op->text);
    if (stage == JM_TILE_IR)
        return;
    REQUIRE(op->form != JM_FORM_SURFACE && !stmt->count && (stmt->op != JM_OP_GEMM || stage == JM_CORE_IR),
            "this `%s` belongs to an earlier stage", op->text);
    REQUIRE(jm_kind_has_pipe(self->core, op->pipe), "the %s core cannot run `%s`", jm_core_name(self->core),
            op->text);
    REQUIRE(op->form != JM_FORM_SYNC || !self->task,
            "flags and barriers cannot stand inside a loop over elements");
}

static void check_placement(verifier *self)
{
    const jm_stmt *stmt = self->stmt;
    bool is_lowered = self->module->stage != JM_TILE_IR;
    switch (stmt->kind) {
    case JM_ASSIGN:
        REQUIRE(stmt->var->kind == JM_VAR_CELL && self->var_visible[stmt->var->id],
                "`%s` cannot be assigned here: make it with T.alloc_var", stmt->var->name);
        REQUIRE(self->var_task[stmt->var->id] == self->task,
                "`%s` was made outside this vector function, which may read it but not assign it",
                stmt->var->name);
        break;
    case JM_BREAK:
    case JM_CONTINUE:
        REQUIRE(self->loop && self->loop->loop != JM_PARALLEL, "only a serial loop can be left early");
        break;
    case JM_FOR:
        REQUIRE(!is_lowered || stmt->loop != JM_PARALLEL || self->task,
                "T.Parallel must stand inside T.SimtVF or T.SimdVF");
        break;
    case JM_TASK:
        REQUIRE(!self->task, "vector functions do not nest");
        REQUIRE(stmt->task != JM_TASK_SIMT || stmt->threads, "a simt task needs its number of threads");
        break;
    case JM_SCOPE:
        REQUIRE(!is_lowered, "a core's scope cannot stand inside another");
        break;
    default:
        break;
    }
}

static void check_block(verifier *self, const jm_block *block)
{
    const jm_stmt *task = self->task, *loop = self->loop;
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        self->stmt = stmt;
        self->loc = stmt->loc;
        check_placement(self);
        if (stmt->kind == JM_OP)
            check_op(self);
        jm_visit_parts(&(jm_visitor){self, .expr = check_use, .ref = check_ref}, stmt);
        if (stmt->kind == JM_LET || stmt->kind == JM_FOR) {
            self->var_visible[stmt->var->id] = true;
            self->var_task[stmt->var->id] = task;
        }
        self->task = stmt->kind == JM_TASK ? stmt : task;
        self->loop = jm_is_loop(stmt) ? stmt : stmt->kind == JM_TASK ? NULL : loop;
        check_block(self, &stmt->body);
        check_block(self, &stmt->otherwise);
        self->task = task;
        self->loop = loop;
        if (stmt->kind == JM_FOR)
            self->var_visible[stmt->var->id] = false;
    }
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next)
        if (stmt->kind == JM_LET)
            self->var_visible[stmt->var->id] = false;
}

static void check_cores(verifier *self, const jm_kernel *kernel)
{
    REQUIRE(kernel->cubes + kernel->vectors > 0 && !kernel->splits_vectors,
            "the kernel must say what cores it has");
    for (const jm_stmt *scope = kernel->body.first; scope; scope = scope->next) {
        self->loc = scope->loc;
        REQUIRE(scope->kind == JM_SCOPE && jm_core_program(kernel, scope->core) == &scope->body &&
                    (scope->core == JM_CUBE ? kernel->cubes : kernel->vectors),
                "a kernel holds one scope for each kind of core that it has, and nothing else");
        self->core = scope->core;
        check_block(self, &scope->body);
    }
}

static void check_kernel(verifier *self, const jm_kernel *kernel)
{
    JM_EACH (buffer, kernel->buffers)
        check_buffer(self, *buffer);
    self->loc = kernel->loc;
    jm_visit_expr(&(jm_visitor){self, .expr = check_launch_value}, kernel->grid);
    int64_t blocks = 0;
    jm_is_const(kernel->grid, &blocks);
    REQUIRE(blocks >= 0 && blocks <= INT32_MAX, "the grid has %" PRId64 " blocks; it must have from 0 to %d",
            blocks, INT32_MAX);
    if (self->module->stage == JM_TILE_IR)
        check_block(self, &kernel->body);
    else
        check_cores(self, kernel);
    JM_EACH (buffer, kernel->buffers)
        self->buffer_visible[(*buffer)->id] = false;
}

void jm_verify(jm_module *module)
{
    verifier state = {.module = module,
                      .var_visible = JM_NEW_ARRAY(module->arena, bool, module->vars.count),
                      .var_task = JM_NEW_ARRAY(module->arena, const jm_stmt *, module->vars.count),
                      .buffer_visible = JM_NEW_ARRAY(module->arena, bool, module->buffers.count)};
    verifier *self = &state;
    JM_EACH (symbol, module->symbols) {
        self->loc = (*symbol)->loc;
        REQUIRE(JM_BIT((*symbol)->dtype) & JM_INTEGERS, "the symbol `%s` must be an integer",
                (*symbol)->name);
        self->var_visible[(*symbol)->id] = true;
    }
    JM_EACH (param, module->params) {
        if (param->tensor)
            check_buffer(self, param->tensor);
        else
            self->var_visible[param->scalar->id] = true;
    }
    JM_EACH (kernel, module->kernels)
        check_kernel(self, *kernel);
}
