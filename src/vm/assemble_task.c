/* Steps for the statements of a task, and the scalar code that issues it. */
#include "vm/simd.h"
#include "vm/task_assembler.h"

enum { FEW_TRIPS = 16, SHORTEST_THREAD_ROW = 8 };

static void assemble_block(jm_task_assembler *ta, const jm_block *block, jm_steps *steps);

/* Keeps the value's area to the end of the block. */
static int hold(jm_task_assembler *ta, int value)
{
    if (ta->is_temporary.items[value])
        JM_PUSH(ta->arena, ta->held, value);
    ta->is_temporary.items[value] = false;
    return value;
}

static int name(jm_task_assembler *ta, const jm_var *var, int value)
{
    ta->as->vars[var->id] = (jm_word){.word = value, .is_in_task = true};
    return hold(ta, value);
}

static void release_held(jm_task_assembler *ta, int count)
{
    while (ta->held.count > count)
        jm_free_area(ta, ta->task->values.items[ta->held.items[--ta->held.count]].area);
}

static int lasting(jm_task_assembler *ta, jm_dtype dtype, const jm_expr *expr)
{
    return jm_lasting_expr(ta, jm_cast(ta->module, dtype, expr));
}

static void assemble_binding(jm_task_assembler *ta, const jm_stmt *stmt)
{
    const jm_var *var = stmt->var;
    if (var->kind != JM_VAR_CELL) {
        name(ta, var, lasting(ta, var->dtype, stmt->value));
        return;
    }
    int value = jm_lane_expr(ta, jm_cast(ta->module, var->dtype, stmt->value));
    if (stmt->kind == JM_LET)
        name(ta, var, jm_new_value(ta, var->dtype, ta->has_lanes));
    jm_step step = {stmt->kind == JM_LET ? JM_STEP_DECLARE : JM_STEP_ASSIGN,
                    .result = jm_task_value_of(ta, var), .args = {value}};
    if (jm_is_total(ta, step.result))
        JM_PUSH(ta->arena, step.body, ta->steps->items[--ta->steps->count]);
    jm_add_step(ta, step);
    jm_release(ta, value);
}

static void assemble_store(jm_task_assembler *ta, const jm_stmt *stmt)
{
    const jm_buffer *buffer = stmt->ref->buffer;
    const jm_expr *value = jm_cast(ta->module, buffer->dtype, stmt->value);
    jm_step step = {JM_STEP_STORE, .count = jm_total_in_store(ta, stmt),
                    .place = jm_lane_place(ta, stmt->ref)};
    if (step.place.register_count)
        jm_refuse(ta->module, stmt->loc, "single lanes of `%s` cannot be written", buffer->name);
    int before = ta->steps->count;
    bool may_clobber = value->kind == JM_EXPR_LOAD && jm_may_overlap(value->ref->buffer, buffer);
    step.args[0] = may_clobber ? jm_lasting_expr(ta, value) : jm_lane_expr(ta, value);
    bool is_watched = jm_assemble_watch(ta, &step.place, step.args[0]);
    if (!is_watched && ta->steps->count > before &&
        (value->kind == JM_EXPR_CALL || value->kind == JM_EXPR_CAST))
        JM_PUSH(ta->arena, step.body, ta->steps->items[--ta->steps->count]);
    jm_add_step(ta, step);
    jm_release(ta, step.args[0]);
    jm_release_place(ta, &step.place);
}

static bool is_simt_op(jm_op op)
{
    return jm_ops[op].form == JM_FORM_SIMT || op == JM_OP_PRINTF || op == JM_OP_ASSERT;
}

/* Whether it stores a register that the map before it makes, and that has no other use. */
static bool stores_fresh_map(const jm_task_assembler *ta, const jm_stmt *stmt)
{
    const jm_stmt *map = stmt->prev;
    if (stmt->op != JM_OP_VST || !map || map->kind != JM_OP)
        return false;
    bool is_fresh = map->op == JM_OP_VFLUSH || (jm_ops[map->op].form == JM_FORM_LANEWISE &&
                                                jm_equals(map->args[map->arg_count - 1].expr, 0));
    return is_fresh && jm_same_ref(map->args[0].ref, stmt->args[1].ref) &&
           ta->as->buffers[map->args[0].ref->buffer->storage->id].references == 2;
}

/* Takes back the last step, unless the areas of its operands may be given to other values. */
static void take_last_step(jm_task_assembler *ta, jm_steps *into)
{
    const jm_step *last = &ta->steps->items[ta->steps->count - 1];
    for (int i = 0; i < last->count; i++)
        if (jm_varies(ta, last->operands[i].value))
            return;
    JM_PUSH(ta->arena, *into, *last);
    ta->steps->count--;
}

static void assemble_op(jm_task_assembler *ta, jm_stmt *stmt)
{
    bool is_simd = jm_is_simd_op(stmt->op);
    if (stmt->op == JM_OP_SYNC_THREADS) {
        jm_assemble_barrier(ta);
        return;
    }
    if (is_simd ? ta->task->kind != JM_TASK_SIMD : !is_simt_op(stmt->op))
        jm_refuse(ta->module, stmt->loc, "`%s` cannot stand in this kind of vector code",
                  jm_ops[stmt->op].text);
    if (stmt->arg_count > JM_MAX_PRINTED)
        jm_refuse(ta->module, stmt->loc, "vector code can print at most %d values at a time",
                  JM_MAX_PRINTED - 1);
    if (is_simd) {
        jm_check_simd_op(ta->module, stmt);
        jm_claim_registers(ta, stmt);
    }
    jm_steps map = {0};
    if (stores_fresh_map(ta, stmt))
        take_last_step(ta, &map);
    jm_step_operand *operands = JM_NEW_ARRAY(ta->arena, jm_step_operand, stmt->arg_count + 1);
    for (int i = 0; i < stmt->arg_count; i++) {
        const jm_arg *arg = &stmt->args[i];
        operands[i].text = arg->text;
        if (arg->ref)
            operands[i].place = jm_lane_place(ta, arg->ref);
        else if (arg->expr)
            operands[i].value = jm_lasting_expr(ta, arg->expr);
        if (arg->ref && is_simd)
            jm_plan_watching(ta, stmt, i, &operands[i].place);
        if (arg->ref && !is_simd &&
            (operands[i].place.register_count || jm_ops[stmt->op].form == JM_FORM_DEBUG))
            jm_refuse(ta->module, stmt->loc, "`%s` cannot take `%s` in vector code", jm_ops[stmt->op].text,
                      arg->ref->buffer->name);
    }
    jm_step step = {is_simd ? JM_STEP_SIMD : JM_STEP_SIMT,
                    jm_ops[stmt->op].fn,
                    stmt->op,
                    .count = stmt->arg_count,
                    .operands = operands,
                    .body = map,
                    .accumulates = ta->is_spread && jm_is_accumulation(ta->loop, stmt)};
    if (!is_simd && stmt->arg_count && stmt->args[0].ref)
        step.result = jm_new_value(ta, stmt->args[0].ref->buffer->dtype, true);
    jm_add_step(ta, step);
    jm_release(ta, step.result);
    for (int i = 0; i < stmt->arg_count; i++) {
        jm_release(ta, operands[i].value);
        jm_release_place(ta, &operands[i].place);
    }
}

static void assemble_if(jm_task_assembler *ta, const jm_stmt *stmt)
{
    int condition = jm_lane_expr(ta, jm_cast(ta->module, JM_BOOL, stmt->value)), jumps = ta->jumps;
    jm_step step = {JM_STEP_IF, .args = {condition}, .loc = &stmt->loc};
    step.area = jm_varies(ta, condition) ? jm_take_area(ta) : 0;
    jm_release(ta, condition);
    assemble_block(ta, &stmt->body, &step.body);
    assemble_block(ta, &stmt->otherwise, &step.otherwise);
    jm_add_step(ta, step);
    /* When some lanes jump, the mask of the others stays in the area. */
    if (ta->jumps == jumps)
        jm_free_area(ta, step.area);
}

/* ---- Serial loops ---- */

static void finish_loop(jm_task_assembler *ta, const jm_stmt *stmt, jm_step *step)
{
    step->loc = &stmt->loc;
    step->area = jm_take_area(ta);
    assemble_block(ta, &stmt->body, &step->body);
    jm_free_area(ta, step->area);
    jm_add_step(ta, *step);
}

static void assemble_while(jm_task_assembler *ta, const jm_stmt *stmt)
{
    jm_step step = {.kind = JM_STEP_LOOP};
    jm_steps *outer = ta->steps;
    size_t masks = jm_take_area(ta); /* kept from the condition's steps, then left for the loop to take */
    ta->steps = &step.head;
    step.args[0] = jm_lane_expr(ta, jm_cast(ta->module, JM_BOOL, stmt->value));
    jm_release(ta, step.args[0]);
    ta->steps = outer;
    jm_free_area(ta, masks);
    finish_loop(ta, stmt, &step);
}

static void assemble_serial(jm_task_assembler *ta, const jm_stmt *stmt)
{
    jm_dtype dtype = stmt->var->dtype;
    int start = hold(ta, lasting(ta, dtype, stmt->start)), stop = hold(ta, lasting(ta, dtype, stmt->value));
    int one = jm_lane_expr(ta, jm_const(ta->module, dtype, (jm_scalar){.i = 1}));
    jm_trips *trips = jm_find_trips(ta, stmt);
    int index = name(ta, stmt->var, jm_new_value(ta, dtype, trips || jm_varies(ta, start)));
    int goes_on = hold(ta, jm_new_value(ta, JM_BOOL, jm_varies(ta, start) || jm_varies(ta, stop)));
    jm_add_step(ta, (jm_step){JM_STEP_BITCAST, .result = index, .args = {start}});
    jm_step step = {JM_STEP_LOOP, .args = {goes_on}, .trips = trips};
    jm_number_iterations(ta, stmt);
    JM_PUSH(ta->arena, step.head, (jm_step){JM_STEP_MAP, JM_FN_LT, .result = goes_on, 2, {index, stop}});
    JM_PUSH(ta->arena, step.otherwise, (jm_step){JM_STEP_MAP, JM_FN_ADD, .result = index, 2, {index, one}});
    if (trips) {
        trips->index = index, trips->stop = stop;
        ta->trips = trips;
    }
    finish_loop(ta, stmt, &step);
    if (trips)
        ta->trips = NULL;
}

/* ---- Loops whose iterations become lanes ---- */

/* What a loop's body holds. */
typedef struct contents {
    jm_task_assembler *ta;
    const jm_stmt *loop;
    int simd_ops;
    bool has_parallel, has_locals, draws;
    bool needs_threads; /* it uses something that each thread has its own of */
} contents;

static bool is_parallel(const jm_stmt *stmt)
{
    return stmt && stmt->kind == JM_FOR && stmt->loop == JM_PARALLEL;
}

static bool note_stmt(void *context, jm_stmt *stmt)
{
    contents *found = context;
    bool is_op = stmt->kind == JM_OP;
    found->simd_ops += is_op && jm_is_simd_op(stmt->op);
    found->has_parallel |= is_parallel(stmt);
    found->draws |= is_op && stmt->op == JM_OP_PHILOX;
    found->needs_threads |= stmt->kind == JM_ASSIGN && jm_task_value_of(found->ta, stmt->var);
    found->needs_threads |=
        is_op && (stmt->op == JM_OP_WARP_REDUCE || stmt->op == JM_OP_BALLOT || stmt->op == JM_OP_SHUFFLE);
    return true;
}

static void note_expr(void *context, const jm_expr *expr)
{
    contents *found = context;
    found->needs_threads |=
        jm_is_builtin(expr, JM_THREAD_ID) ||
        (expr->kind == JM_EXPR_VAR && jm_varies(found->ta, jm_task_value_of(found->ta, expr->var)));
}

typedef struct outside_search {
    const jm_stmt *loop;
    const jm_buffer *storage;
    bool is_used;
} outside_search;

static bool is_outside(void *context, jm_stmt *stmt)
{
    return stmt != ((outside_search *)context)->loop;
}

static void note_outside_use(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    outside_search *search = context;
    search->is_used |= ref->buffer->storage == search->storage;
}

static void note_ref(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    contents *found = context;
    outside_search search = {found->loop, ref->buffer->storage, false};
    if (search.storage->space != JM_LOCAL || found->ta->as->buffers[search.storage->id].is_on_core)
        return;
    found->has_locals = true;
    if (!found->needs_threads)
        jm_visit_block(&(jm_visitor){&search, is_outside, .ref = note_outside_use}, &found->ta->stmt->body);
    found->needs_threads |= search.is_used;
}

static contents contents_of(jm_task_assembler *ta, const jm_stmt *loop)
{
    contents found = {ta, loop, .simd_ops = 0};
    jm_visit_block(&(jm_visitor){&found, note_stmt, note_expr, note_ref}, &loop->body);
    return found;
}

/* Whether the body of the nest's last loop is one parallel loop, with the same bounds in all its trips. */
static bool continues_nest(const jm_stmt *const *nest, int depth)
{
    const jm_block *body = &nest[depth - 1]->body;
    const jm_stmt *inner = body->first;
    if (depth == JUMAR_MAX_RANK || !is_parallel(inner) || inner != body->last ||
        jm_reads_memory(inner->start) || jm_reads_memory(inner->value))
        return false;
    for (int d = 0; d < depth; d++)
        if (jm_mentions(inner->start, nest[d]->var) || jm_mentions(inner->value, nest[d]->var))
            return false;
    return true;
}

static void assemble_nest(jm_task_assembler *ta, const jm_stmt *const *nest, int depth, jm_step step)
{
    jm_bounds *ranges = JM_NEW_ARRAY(ta->arena, jm_bounds, depth);
    bool had_lanes = ta->has_lanes, was_spread = ta->is_spread;
    for (int d = 0; d < depth; d++) {
        ranges[d].start = hold(ta, lasting(ta, nest[d]->var->dtype, nest[d]->start));
        ranges[d].stop = hold(ta, lasting(ta, nest[d]->var->dtype, nest[d]->value));
    }
    if (step.kind == JM_STEP_BATCHES)
        ta->has_lanes = step.width > 1;
    ta->is_spread = ta->has_lanes;
    ta->loop = nest[depth - 1];
    for (int d = 0; d < depth; d++)
        ranges[d].index = name(ta, nest[d]->var, jm_new_value(ta, nest[d]->var->dtype, ta->has_lanes));
    for (int d = 0; d < depth; d++)
        jm_number_iterations(ta, nest[d]);
    step.ranges = ranges;
    step.count = depth;
    finish_loop(ta, nest[depth - 1], &step);
    ta->has_lanes = had_lanes;
    ta->is_spread = was_spread;
}

static void assemble_parallel(jm_task_assembler *ta, const jm_stmt *loop)
{
    const jm_stmt *nest[JUMAR_MAX_RANK] = {loop};
    int depth = 1;
    for (; continues_nest(nest, depth); depth++)
        nest[depth] = nest[depth - 1]->body.first;
    contents found = contents_of(ta, nest[depth - 1]);
    jm_step step = {JM_STEP_BATCHES, .width = found.has_locals ? jm_local_copies(ta->task) : ta->task->lanes};
    if (found.needs_threads)
        step = (jm_step){JM_STEP_SHARE, .width = found.draws ? 2 : 1}; /* the chip draws in pairs */
    else if (found.has_parallel)
        step.width = 1; /* the inner loop gets the lanes */
    assemble_nest(ta, nest, depth, step);
}

/* The iterations of a simd task's loop share each dispatch when they can, unless an inner loop has more. */
static bool is_worth_batching(jm_task_assembler *ta, jm_stmt *loop)
{
    int64_t trips = jm_most_trips(ta, loop);
    for (jm_stmt *inner = loop->body.first; inner && trips < FEW_TRIPS; inner = inner->next)
        if (inner->kind == JM_FOR && jm_most_trips(ta, inner) > trips && jm_is_independent(ta->as, inner))
            return false;
    return trips > 1 && jm_is_independent(ta->as, loop);
}

static void assemble_for(jm_task_assembler *ta, jm_stmt *loop)
{
    int held = ta->held.count, simd_ops = ta->task->kind == JM_TASK_SIMD ? contents_of(ta, loop).simd_ops : 0;
    if (!ta->is_spread && simd_ops && is_worth_batching(ta, loop)) {
        assemble_nest(ta, (const jm_stmt *[]){loop}, 1,
                      (jm_step){JM_STEP_BATCHES, .width = jm_register_lanes(ta->task)});
    } else if (!ta->is_spread && !simd_ops && is_parallel(loop)) {
        assemble_parallel(ta, loop);
    } else {
        assemble_serial(ta, loop);
    }
    release_held(ta, held);
}

static void assemble_stmt(jm_task_assembler *ta, jm_stmt *stmt)
{
    ta->as->stmt = stmt;
    switch (stmt->kind) {
    case JM_LET:
    case JM_ASSIGN:
        assemble_binding(ta, stmt);
        break;
    case JM_STORE:
        assemble_store(ta, stmt);
        break;
    case JM_OP:
        assemble_op(ta, stmt);
        break;
    case JM_FOR:
        assemble_for(ta, stmt);
        break;
    case JM_WHILE:
        assemble_while(ta, stmt);
        break;
    case JM_IF:
        assemble_if(ta, stmt);
        break;
    default:
        assert(stmt->kind == JM_BREAK || stmt->kind == JM_CONTINUE);
        jm_add_step(ta, (jm_step){.kind = stmt->kind == JM_BREAK ? JM_STEP_BREAK : JM_STEP_CONTINUE});
        ta->jumps++;
        break;
    }
}

static void assemble_block(jm_task_assembler *ta, const jm_block *block, jm_steps *steps)
{
    jm_steps *outer = ta->steps;
    int held = ta->held.count;
    ta->steps = steps;
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        jm_round_state before = jm_enter_statement(ta, stmt);
        assemble_stmt(ta, stmt);
        jm_leave_statement(ta, before);
        jm_release_registers(ta, stmt);
    }
    release_held(ta, held);
    ta->steps = outer;
}

/* ---- The task as a whole ---- */

/* Threads that find a row and a column by dividing their number are arranged so, which keeps both linear. */
static void note_thread_row(void *context, const jm_expr *expr)
{
    jm_task_assembler *ta = context;
    int64_t operand;
    if (expr->kind != JM_EXPR_CALL || expr->arg_count != 2 || !jm_is_const(expr->args[1], &operand) ||
        operand < 1 || operand > JM_USUAL_LANES)
        return;
    int64_t row = expr->fn == JM_FN_FLOORDIV || expr->fn == JM_FN_FLOORMOD ? operand
                  : expr->fn == JM_FN_AND                                  ? operand + 1
                  : expr->fn == JM_FN_SHR                                  ? INT64_C(1) << jm_min(operand, 32)
                                                                           : 1;
    if (row < SHORTEST_THREAD_ROW || row >= ta->task->thread_row || ta->task->threads % row)
        return;
    jm_linear form = jm_linear_of(&ta->as->facts, expr->args[0]);
    for (const struct jm_term *term = form.terms; term < form.terms + form.count; term++)
        if (term->factor == 1 && jm_is_builtin(term->atom, JM_THREAD_ID))
            ta->task->thread_row = (int)row;
}

static bool weigh_stmt(void *context, jm_stmt *stmt)
{
    bool only_moves = jm_is_op(stmt, JM_OP_VLD) || jm_is_op(stmt, JM_OP_VST) || jm_is_op(stmt, JM_OP_PSET);
    if (stmt->kind == JM_OP && !only_moves)
        *(int *)context += jm_has_form(stmt, JM_FORM_LANEWISE) ? 1 : 2;
    return true;
}

static void weigh_expr(void *context, const jm_expr *expr)
{
    *(int *)context += expr->kind != JM_EXPR_LOAD && jm_reads_memory(expr);
}

/* A task that computes one function straight from memory into memory gains by fewer, longer batches. */
static int lanes_for(const jm_stmt *task)
{
    int computations = 0;
    jm_visit_block(&(jm_visitor){&computations, weigh_stmt, weigh_expr, NULL}, &task->body);
    return computations == 1 ? JM_WIDE_LANES : JM_USUAL_LANES;
}

static void reserve_tables(jm_task_assembler *ta)
{
    jm_task_code *task = ta->task;
    task->value_table = jm_reserve_scratch(ta, (size_t)task->values.count * sizeof(jm_lanes));
    task->array_taints = jm_reserve_scratch(ta, (size_t)task->arrays.count);
    if (task->register_count) {
        task->register_table = jm_reserve_scratch(ta, (size_t)task->register_count * sizeof(jm_register));
        task->register_areas =
            jm_reserve_scratch(ta, (size_t)task->register_count * 4 * jm_register_side(task));
        task->access_log = jm_reserve_scratch(ta, jm_access_log_bytes(ta->module->chip));
    }
    ta->as->kernel->task_bytes = (size_t)jm_max(ta->as->kernel->task_bytes, ta->scratch_bytes);
}

static int words_of(const jm_array *array)
{
    return (int)jm_ceil_div(array->bytes, sizeof(jm_scalar));
}

static void emit_issue(jm_task_assembler *ta)
{
    jm_assembler *as = ta->as;
    int count = JM_HEADER_WORDS + 2 * ta->captured.count;
    JM_EACH (array, ta->task->arrays)
        if (as->buffers[array->storage->id].is_on_core) {
            array->captured_word = count;
            count += words_of(array);
        }
    int first = jm_new_words(as, count), word = first + JM_HEADER_WORDS;
    JM_EACH (expr, ta->captured) {
        jm_word value = jm_assemble_expr(as, *expr, word);
        if (value.origin)
            jm_emit(as, as->level, (jm_code){JM_BC_MOVE, .d = word + 1, .a = value.origin});
        word += 2;
    }
    JM_EACH (array, ta->task->arrays)
        if (array->captured_word)
            jm_emit(as, as->level,
                    (jm_code){JM_BC_MOVE_MANY, .d = first + array->captured_word,
                              .a = jm_frame_buffer(as, array->storage)->first_word, .b = words_of(array)});
    int site = jm_new_site(as, (jm_site){.first_word = first, .word_count = count, .task = ta->task});
    jm_emit(as, as->level, (jm_code){JM_BC_TASK, .c = site});
}

void jm_assemble_task(jm_assembler *as, jm_stmt *stmt)
{
    jm_task_code *task = JM_NEW(as->arena, jm_task_code);
    task->kind = stmt->task;
    task->threads = stmt->task == JM_TASK_SIMT ? stmt->threads : 1;
    if (task->threads < 1 || task->threads > JM_USUAL_LANES)
        jm_refuse(as->module, stmt->loc, "T.SimtVF can start from 1 to %d threads, not %d", JM_USUAL_LANES,
                  task->threads);
    jm_task_assembler ta = {as, as->module, as->arena, stmt, task, .has_lanes = task->threads > 1};
    task->lanes = lanes_for(stmt);
    task->thread_row = task->threads;
    jm_visit_block(&(jm_visitor){&ta, .expr = note_thread_row}, &stmt->body);
    jm_reserve_scratch(&ta, JM_SPARE_AREAS * jm_value_area(task));
    jm_new_value(&ta, JM_I64, false); /* the first value is 0, and stands for what a step leaves out */
    ta.steps = &task->body;
    jm_assemble_barrier(&ta);
    assemble_block(&ta, &stmt->body, &task->body);
    as->stmt = stmt;
    reserve_tables(&ta);
    emit_issue(&ta);
}
