/* Bytecode for the statements of each core's program. */
#include "ir/upstream.h"
#include "vm/assembler.h"
#include "vm/simd.h"

#define OPERAND_FIELD(word, field) ((word) + (int)(offsetof(jm_operand, field) / sizeof(jm_scalar)))

enum { OPERAND_WORDS = sizeof(jm_operand) / sizeof(jm_scalar) };

static_assert(sizeof(void *) == sizeof(jm_scalar), "a word holds a pointer");

static void assemble_block(jm_assembler *as, const jm_block *block);

/* ---- Which variables loads can reach ---- */

typedef struct taint_search {
    jm_assembler *as;
    bool is_tainted, has_changed;
} taint_search;

static void note_taint(void *context, const jm_expr *expr)
{
    taint_search *search = context;
    search->is_tainted |= expr->kind == JM_EXPR_LOAD ||
                          (expr->kind == JM_EXPR_VAR && search->as->may_be_undefined[expr->var->id]);
}

static bool spread_taint(void *context, jm_stmt *stmt)
{
    taint_search *search = context;
    if ((stmt->kind == JM_LET || stmt->kind == JM_ASSIGN) && !search->as->may_be_undefined[stmt->var->id]) {
        search->is_tainted = false;
        jm_visit_expr(&(jm_visitor){search, .expr = note_taint}, stmt->value);
        search->as->may_be_undefined[stmt->var->id] = search->is_tainted;
        search->has_changed |= search->is_tainted;
    }
    return true;
}

static void find_tainted(jm_assembler *as, const jm_block *program)
{
    for (taint_search search = {as, .has_changed = true}; search.has_changed;) {
        search.has_changed = false;
        jm_visit_block(&(jm_visitor){&search, .stmt = spread_taint}, program);
    }
}

/* ---- Which tasks are plain scalar code, and which private buffers are the core's ---- */

/* Only a task can run an atomic, which has a scalar task to itself. */
static bool may_be_plain(const jm_stmt *task)
{
    for (const jm_stmt *stmt = task->body.first; stmt; stmt = stmt->next)
        if (stmt->kind == JM_OP && jm_ops[stmt->op].form == JM_FORM_SIMT)
            return false;
    return task->task == JM_TASK_SCALAR;
}

static bool is_outside_vector_task(void *context, jm_stmt *stmt)
{
    (void)context;
    return stmt->kind != JM_TASK || may_be_plain(stmt);
}

static void keep_on_core(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    ((jm_assembler *)context)->buffers[ref->buffer->storage->id].is_on_core = true;
}

static void count_reference(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    ((jm_assembler *)context)->buffers[ref->buffer->storage->id].references++;
}

typedef struct order_search {
    jm_assembler *as;
    bool needs_order;
} order_search;

static bool note_order(void *context, jm_stmt *stmt)
{
    order_search *search = context;
    bool is_parallel = stmt->kind == JM_FOR && stmt->loop == JM_PARALLEL;
    search->needs_order |= stmt->kind == JM_OP || stmt->kind == JM_ASSIGN ||
                           (is_parallel && !jm_is_independent(search->as, stmt));
    return !search->needs_order;
}

static void note_private(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    ((order_search *)context)->needs_order |= jm_is_private(ref->buffer);
}

/* The scalar unit takes a loop's iterations in order, and scripts rely on that. */
static bool needs_order(jm_assembler *as, jm_stmt *task)
{
    order_search search = {as, false};
    if (may_be_plain(task))
        jm_visit_block(&(jm_visitor){&search, note_order, .ref = note_private}, &task->body);
    return search.needs_order;
}

/* ---- Statements ---- */

static void assign(jm_assembler *as, const jm_var *cell, const jm_expr *expr)
{
    jm_word value = jm_assemble_expr(as, jm_cast(as->module, cell->dtype, expr), JM_ANY_WORD);
    jm_word target = as->vars[cell->id];
    jm_emit(as, as->level, (jm_code){JM_BC_MOVE, .d = target.word, .a = value.word});
    if (target.origin)
        jm_emit(as, as->level, (jm_code){JM_BC_MOVE, .d = target.origin, .a = value.origin});
}

static void declare(jm_assembler *as, const jm_var *var, const jm_expr *expr)
{
    jm_word *place = &as->vars[var->id];
    if (var->kind != JM_VAR_CELL) {
        *place = jm_snapshot(as, jm_assemble_expr(as, jm_cast(as->module, var->dtype, expr), JM_ANY_WORD));
        return;
    }
    *place = (jm_word){.word = jm_new_words(as, 1), .is_cell = true};
    if (as->may_be_undefined[var->id])
        place->origin = jm_new_words(as, 1);
    assign(as, var, expr);
}

static void set_field(jm_assembler *as, int word, size_t offset, const void *value, size_t size)
{
    memcpy((char *)&as->core->image.items[word] + offset, value, size);
}

/* Returns the word that holds the origin of a value that the operation computes with. */
static int assemble_operand(jm_assembler *as, const jm_stmt *stmt, int index, int word)
{
    const jm_arg *arg = &stmt->args[index];
    if (arg->ref) {
        jm_assemble_view(as, arg->ref, OPERAND_FIELD(word, view));
    } else if (arg->text) {
        set_field(as, word, offsetof(jm_operand, text), &arg->text, sizeof arg->text);
        set_field(as, word, offsetof(jm_operand, dtype), &(jm_dtype){JM_TEXT_OPERAND}, sizeof(jm_dtype));
    } else {
        jm_role role = jm_operand_of(stmt->op, index)->role;
        set_field(as, word, offsetof(jm_operand, dtype), &arg->expr->dtype, sizeof arg->expr->dtype);
        if (role == JM_ROLE_INT || role == JM_ROLE_FLAG)
            jm_assemble_decisive(as, arg->expr, OPERAND_FIELD(word, scalar));
        else
            return jm_assemble_expr(as, arg->expr, OPERAND_FIELD(word, scalar)).origin;
    }
    return JM_ZERO_WORD;
}

static bool meets_blocks(const jm_stmt *stmt)
{
    int64_t mode;
    if (stmt->op == JM_OP_SET_CROSS_FLAG)
        return !jm_is_const(stmt->args[jm_operand_named(stmt->op, "mode")].expr, &mode) || mode == 0;
    return stmt->op == JM_OP_SYNC_ALL;
}

/* Whether the operation computes, and is told how by constants alone. */
static bool is_steady(const jm_stmt *stmt)
{
    for (int i = 0; i < stmt->arg_count; i++) {
        jm_role role = jm_operand_of(stmt->op, i)->role;
        bool is_value = role == JM_ROLE_VALUE || role == JM_ROLE_MEMORY_OR_VALUE || role == JM_ROLE_REAL;
        if (stmt->args[i].expr && !is_value && !jm_is_const(stmt->args[i].expr, NULL))
            return false;
    }
    return jm_ops[stmt->op].form < JM_FORM_IRREGULAR;
}

static void assemble_op(jm_assembler *as, const jm_stmt *stmt)
{
    if (jm_is_simd_op(stmt->op) || jm_ops[stmt->op].form == JM_FORM_SIMT)
        jm_refuse(as->module, stmt->loc, "the scalar unit cannot run `%s`", jm_ops[stmt->op].text);
    int first = jm_new_words(as, stmt->arg_count * OPERAND_WORDS);
    int origin = JM_ZERO_WORD;
    for (int i = 0; i < stmt->arg_count; i++)
        origin =
            jm_join_origins(as, as->level, origin, assemble_operand(as, stmt, i, first + i * OPERAND_WORDS));
    jm_instruction instruction = {.op = stmt->op,
                                  .is_generated = stmt->is_generated,
                                  .operand_count = stmt->arg_count,
                                  .site = is_steady(stmt) ? ++as->steady_sites : 0};
    int site = jm_new_site(as, (jm_site){instruction, .first_word = first});
    jm_emit(as, as->level, (jm_code){JM_BC_ISSUE, .a = origin, .c = site});
    as->kernel->meets_blocks |= meets_blocks(stmt);
}

static void open_loop(jm_assembler *as)
{
    jm_level *level = JM_NEW(as->arena, jm_level);
    *level = (jm_level){.outer = as->level, .depth = as->level->depth + 1};
    as->level = level;
}

/* Ends the body with `back`, and places it after what was hoisted out of it. */
static void close_loop(jm_assembler *as, jm_code back)
{
    jm_level *level = as->level;
    JM_EACH (position, level->continues)
        jm_land_jump(as, *position);
    back.d = -level->code.count;
    jm_emit(as, level, back);
    JM_EACH (position, level->breaks)
        jm_land_jump(as, *position);
    as->level = level->outer;
    JM_EACH (code, level->code)
        jm_emit(as, as->level, *code);
}

static jm_word bound(jm_assembler *as, const jm_stmt *loop, const jm_expr *expr)
{
    return jm_snapshot(as,
                       jm_assemble_decisive(as, jm_cast(as->module, loop->var->dtype, expr), JM_ANY_WORD));
}

static void assemble_for(jm_assembler *as, const jm_stmt *stmt)
{
    int start = bound(as, stmt, stmt->start).word, stop = bound(as, stmt, stmt->value).word;
    int counter = jm_new_words(as, 2), has_trips = counter + 1;
    jm_emit(as, as->level, (jm_code){JM_BC_MOVE, .d = counter, .a = start});
    jm_emit(as, as->level, (jm_code){JM_BC_LT, .d = has_trips, .a = start, .b = stop});
    int skip = jm_emit(as, as->level, (jm_code){JM_BC_JUMP_UNLESS, .a = has_trips});
    open_loop(as);
    as->vars[stmt->var->id] = (jm_word){.word = counter, .level = as->level};
    assemble_block(as, &stmt->body);
    close_loop(as, (jm_code){JM_BC_NEXT, .a = counter, .b = stop});
    jm_land_jump(as, skip);
}

static int jump_unless(jm_assembler *as, const jm_expr *condition)
{
    jm_word value = jm_assemble_decisive(as, jm_cast(as->module, JM_BOOL, condition), JM_ANY_WORD);
    return jm_emit(as, as->level, (jm_code){JM_BC_JUMP_UNLESS, .a = value.word});
}

static int jump(jm_assembler *as)
{
    return jm_emit(as, as->level, (jm_code){.opcode = JM_BC_JUMP});
}

static void assemble_while(jm_assembler *as, const jm_stmt *stmt)
{
    open_loop(as);
    int leave = jump_unless(as, stmt->value);
    JM_PUSH(as->arena, as->level->breaks, leave);
    assemble_block(as, &stmt->body);
    close_loop(as, (jm_code){.opcode = JM_BC_JUMP});
}

static void assemble_if(jm_assembler *as, const jm_stmt *stmt)
{
    int pending = jump_unless(as, stmt->value);
    assemble_block(as, &stmt->body);
    if (stmt->otherwise.first) {
        int to_end = jump(as);
        jm_land_jump(as, pending);
        assemble_block(as, &stmt->otherwise);
        pending = to_end;
    }
    jm_land_jump(as, pending);
}

static void assemble_stmt(jm_assembler *as, jm_stmt *stmt)
{
    as->stmt = stmt;
    switch (stmt->kind) {
    case JM_LET:
        declare(as, stmt->var, stmt->value);
        break;
    case JM_ASSIGN:
        assign(as, stmt->var, stmt->value);
        break;
    case JM_STORE:
        jm_assemble_store(as, stmt->ref, stmt->value);
        break;
    case JM_OP:
        assemble_op(as, stmt);
        break;
    case JM_FOR:
        assemble_for(as, stmt);
        break;
    case JM_WHILE:
        assemble_while(as, stmt);
        break;
    case JM_IF:
        assemble_if(as, stmt);
        break;
    case JM_BREAK:
        JM_PUSH(as->arena, as->level->breaks, jump(as));
        break;
    case JM_CONTINUE:
        JM_PUSH(as->arena, as->level->continues, jump(as));
        break;
    case JM_SCOPE:
        assemble_block(as, &stmt->body);
        break;
    case JM_TASK:
        if (needs_order(as, stmt))
            assemble_block(as, &stmt->body);
        else
            jm_assemble_task(as, stmt);
        break;
    }
}

static void assemble_pause(jm_assembler *as, const jm_stmt *stmt)
{
    as->stmt = stmt;
    jm_emit(as, as->level, (jm_code){JM_BC_PAUSE, .c = jm_new_site(as, (jm_site){.first_word = 0})});
}

static void assemble_block(jm_assembler *as, const jm_block *block)
{
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        int barriers = jm_upstream_barriers(as->module, stmt);
        if (barriers)
            assemble_pause(as, stmt);
        assemble_stmt(as, stmt);
        if (barriers > 1)
            assemble_pause(as, stmt);
    }
}

static void assemble_core(jm_assembler *as, jm_core_code *core, const jm_block *program)
{
    for (int id = 0; id < as->module->buffers.count; id++) {
        jm_buffer_use *use = &as->buffers[id];
        *use = (jm_buffer_use){.placement = use->placement, .flat = use->flat};
    }
    memset(as->vars, 0, (size_t)as->module->vars.count * sizeof *as->vars);
    as->core = core;
    as->steady_sites = 0;
    as->top = as->level = JM_NEW(as->arena, jm_level);
    jm_new_words(as, JM_ZERO_WORD + 1);
    find_tainted(as, program);
    jm_visit_block(&(jm_visitor){as, is_outside_vector_task, .ref = keep_on_core}, program);
    jm_visit_block(&(jm_visitor){as, .ref = count_reference}, program);
    assemble_block(as, program);
    jm_emit(as, as->top, (jm_code){.opcode = JM_BC_END});
    core->code = as->top->code.items;
}

const jm_bytecode *jm_assemble(jm_module *module)
{
    jm_arena *arena = module->arena;
    jm_bytecode *bytecode = JM_NEW(arena, jm_bytecode);
    *bytecode = (jm_bytecode){module, JM_NEW_ARRAY(arena, jm_kernel_code, module->kernels.count)};
    jm_assembler as = {.module = module,
                       .arena = arena,
                       .vars = JM_NEW_ARRAY(arena, jm_word, module->vars.count),
                       .may_be_undefined = JM_NEW_ARRAY(arena, bool, module->vars.count)};
    for (int k = 0; k < module->kernels.count; k++) {
        as.kernel = &bytecode->kernels[k];
        as.kernel->kernel = module->kernels.items[k];
        as.facts = jm_gather_facts(module, as.kernel->kernel);
        as.buffers = JM_NEW_ARRAY(arena, jm_buffer_use, 2 * module->buffers.count);
        for (jm_core_kind kind = 0; kind < JM_CORE_KINDS; kind++) {
            const jm_block *program = jm_core_program(as.kernel->kernel, kind);
            if (program)
                assemble_core(&as, &as.kernel->cores[kind], program);
        }
    }
    return bytecode;
}
