/* Weaves the cores of a block into one program, so that a single thread block runs them and no flag is left.
 *
 * It plays the flags through here. Each core runs until it must wait. When all stand at loops with the same
 * bounds, or at branches on the same condition, those become one, whose body must leave the flags as it found
 * them. Any order that the flags allow is as good as another. If the cores do not keep step in this way, they
 * stay apart. */
#include "emit/cuda/plan.h"

#include "cuda/launch.h"

enum {
    IDS = 256,
    USER_IDS = 16,         /* the chip keeps four bits of a user's id */
    BETWEEN_UBS = 1 << 20, /* keeps the pinned buffers of two Vector cores apart */
    MOST_UNROLLED = 32
};

/* As jm_cuda_flags, by whether a pass made the flag and by its id. */
typedef struct tally {
    int signals[JM_CUDA_CORES][2][IDS], lead[2][2][IDS];
} tally;

typedef struct weaver {
    jm_module *module;
    const jm_plan *plan;
    int cores, vector;                     /* `vector` is the one being copied */
    JM_LIST(jm_buffer *) twins[2];         /* by id: each Vector core's own buffer */
    JM_LIST(const jm_expr *) replacements; /* by variable id */
    JM_LIST(const jm_stmt *) lets;         /* in scope */
    tally now;
    const tally *at_loop;
    bool has_failed;
} weaver;

/* ---- Each Vector core's own copy of the program ---- */

static jm_buffer *twin_of(weaver *w, jm_buffer *buffer, int vector)
{
    if (buffer->space == JM_GM || jm_space_owner(buffer->space) == JM_CUBE)
        return buffer;
    while (w->twins[vector].count <= buffer->id)
        JM_PUSH(w->module->arena, w->twins[vector], NULL);
    if (!w->twins[vector].items[buffer->id]) {
        jm_buffer *twin = jm_new_buffer(w->module, buffer->name, buffer->dtype, buffer->space, buffer->loc);
        int id = twin->id;
        *twin = *buffer;
        twin->id = id;
        twin->storage = buffer->storage == buffer ? twin : twin_of(w, buffer->storage, vector);
        twin->address += buffer->address == JM_NO_ADDRESS ? 0 : vector * BETWEEN_UBS;
        w->twins[vector].items[buffer->id] = twin;
    }
    return w->twins[vector].items[buffer->id];
}

static void choose_twin(void *context, jm_ref *ref)
{
    weaver *w = context;
    ref->buffer = twin_of(w, ref->buffer, w->vector);
}

static const jm_expr *fix_vector_id(void *context, const jm_expr *expr)
{
    const weaver *w = context;
    return jm_is_builtin(expr, JM_VECTOR_ID) ? jm_int(w->module, w->vector) : expr;
}

/* A printout names its core, and a `while` loop may be waiting for another core's store. */
static bool inspect(void *context, jm_stmt *stmt)
{
    weaver *w = context;
    w->has_failed |= stmt->kind == JM_WHILE || jm_has_form(stmt, JM_FORM_DEBUG);
    if (jm_is_op(stmt, JM_OP_L0C_TO_UB)) {
        const jm_expr *vector = jm_cu_arg_named(stmt, "vector")->expr;
        jm_ref *dst = jm_copy_ref(w->module, stmt->args[0].ref);
        w->has_failed |= !jm_equals(vector, 0) && !jm_equals(vector, 1);
        dst->buffer = twin_of(w, dst->buffer, jm_equals(vector, 1));
        stmt->args[0].ref = dst;
    }
    return true;
}

static jm_block copy_program(weaver *w, int core)
{
    const jm_block *program = jm_core_program(w->plan->kernel, core ? JM_VECTOR : JM_CUBE);
    jm_block copy = jm_clone(w->module, &(jm_stmt){.kind = JM_SCOPE, .body = *program})->body;
    w->vector = core - 1;
    if (core)
        jm_rewrite_block(&(jm_rewriter){w->module, w, fix_vector_id, choose_twin}, &copy);
    jm_visit_block(&(jm_visitor){w, .stmt = inspect}, &copy);
    return copy;
}

/* ---- Values that the cores have in common get one name ---- */

static void replace(weaver *w, const jm_var *var, const jm_expr *value)
{
    while (w->replacements.count <= var->id)
        JM_PUSH(w->module->arena, w->replacements, NULL);
    w->replacements.items[var->id] = jm_cast(w->module, var->dtype, value);
}

static const jm_expr *apply_replacement(void *context, const jm_expr *expr)
{
    const weaver *w = context;
    bool is_replaced = expr->kind == JM_EXPR_VAR && expr->var->id < w->replacements.count &&
                       w->replacements.items[expr->var->id];
    return is_replaced ? w->replacements.items[expr->var->id] : expr;
}

typedef struct steadiness {
    const jm_plan *plan;
    bool holds;
} steadiness;

static void note_change(void *context, const jm_expr *expr)
{
    steadiness *s = context;
    s->holds &= expr->kind == JM_EXPR_LOAD ? jm_cu_is_constant_tensor(s->plan, expr->ref->buffer)
                                           : expr->kind != JM_EXPR_VAR || expr->var->kind != JM_VAR_CELL;
}

static bool are_equal(const weaver *w, const jm_expr *a, const jm_expr *b)
{
    steadiness s = {w->plan, jm_same_expr(a, b)};
    if (s.holds)
        jm_visit_expr(&(jm_visitor){&s, .expr = note_change}, a);
    return s.holds;
}

static bool is_known(weaver *w, const jm_stmt *let)
{
    const jm_expr *known = let->value->kind == JM_EXPR_CONST ? let->value : NULL;
    JM_EACH (earlier, w->lets)
        if (!known && (*earlier)->var->dtype == let->var->dtype &&
            are_equal(w, (*earlier)->value, let->value))
            known = jm_use(w->module, (*earlier)->var);
    if (known)
        replace(w, let->var, known);
    else
        JM_PUSH(w->module->arena, w->lets, let);
    return known;
}

/* ---- Flags, as in runtime/cuda/cores.cuh ---- */

/* Whether this set is the one that both Vector cores have now made. */
static bool completes_pair(const weaver *w, int core, int *lead)
{
    int step = core == 1 ? 1 : -1;
    *lead += w->cores == JM_CUDA_CORES ? step : 0;
    return *lead * step <= 0;
}

static void set_flag(weaver *w, int core, bool kind, int64_t id, int64_t mode)
{
    bool links = w->module->chip->architecture->links_cube_to_vector;
    int (*signals)[2][IDS] = w->now.signals;
    int64_t slot = kind ? id : id % USER_IDS;
    if (mode == 4 && links && !kind) {
        signals[core ? 0 : 1 + id / USER_IDS % 2][0][slot + (core == 2) * USER_IDS]++;
    } else if (mode != 2 && (mode != 1 || !core)) {
        w->has_failed = true;
    } else if (!core || completes_pair(w, core, &w->now.lead[mode - 1][kind][slot])) {
        bool to_cube = core && mode == 2;
        for (int to = !to_cube; to < (to_cube ? 1 : w->cores); to++)
            signals[to][kind][slot]++;
    }
}

/* Returns false if the core has to wait. */
static bool play_flag(weaver *w, int core, const jm_stmt *stmt)
{
    int64_t id, mode;
    bool kind = stmt->is_generated, links = w->module->chip->architecture->links_cube_to_vector;
    if (stmt->op == JM_OP_SYNC_ALL || !jm_is_const(jm_cu_arg_named(stmt, "id")->expr, &id) || id < 0 ||
        id >= IDS)
        return false;
    if (stmt->op == JM_OP_SET_CROSS_FLAG) {
        set_flag(w, core, kind, id, jm_is_const(jm_cu_arg_named(stmt, "mode")->expr, &mode) ? mode : 0);
        return true;
    }
    int *signals = &w->now.signals[core][kind][kind ? id : id % (USER_IDS << (links && !core))];
    if (*signals == 0)
        return false;
    --*signals;
    return true;
}

/* ---- Weaving ---- */

static bool does_work(const jm_stmt *stmt, const void *unused)
{
    return stmt->kind != JM_LET && stmt->kind != JM_IF && !jm_cu_is_sync(stmt, unused);
}

static void unroll(weaver *w, jm_block *rest, jm_stmt *loop)
{
    for (int64_t trip = 0; trip < jm_cu_constant_trips(loop); trip++) {
        jm_stmt *copy = jm_clone(w->module, loop);
        replace(w, copy->var, jm_with(w->module, JM_FN_ADD, loop->start, trip));
        jm_splice_before(rest, loop, &copy->body);
    }
    jm_remove(rest, loop);
}

/* Takes a core's next statement, if it can go on by itself. */
static bool advance(weaver *w, int core, jm_block *rest, jm_block *out)
{
    jm_stmt *stmt = rest->first;
    jm_rewrite_stmt(&(jm_rewriter){w->module, w, .expr = apply_replacement}, stmt);
    int64_t trips = stmt->kind == JM_FOR ? jm_cu_constant_trips(stmt) : -1;
    if (stmt->kind == JM_IF && jm_is_const(stmt->value, NULL)) {
        jm_replace(rest, stmt, jm_equals(stmt->value, 0) ? &stmt->otherwise : &stmt->body);
    } else if (trips >= 0 && trips <= MOST_UNROLLED && !jm_find_in_block(&stmt->body, does_work, NULL)) {
        unroll(w, rest, stmt);
    } else if (jm_cu_is_sync(stmt, NULL)) {
        if (!play_flag(w, core, stmt))
            return false;
        jm_remove(rest, stmt);
    } else if (jm_may_jump(stmt) || jm_find_in_stmt(stmt, jm_cu_is_sync, NULL)) {
        return false;
    } else {
        jm_remove(rest, stmt);
        if (stmt->kind != JM_LET || stmt->var->kind != JM_VAR_LET || !is_known(w, stmt))
            jm_append(out, stmt);
    }
    return true;
}

static bool stand_together(const weaver *w, const jm_block *rests)
{
    const jm_stmt *lead = rests[0].first;
    for (int core = 1; core < w->cores; core++) {
        const jm_stmt *stmt = rests[core].first;
        if (!lead || !stmt || lead->kind != stmt->kind || lead->kind == JM_OP || lead->kind == JM_TASK ||
            (lead->value && !are_equal(w, lead->value, stmt->value)) ||
            (lead->kind == JM_FOR && !are_equal(w, lead->start, stmt->start)))
            return false;
    }
    return true;
}

static bool weave(weaver *w, jm_block *rests, jm_block *out);

static void expect(weaver *w, const tally *flags)
{
    w->has_failed |= !flags || memcmp(&w->now, flags, sizeof *flags) != 0;
}

static const tally *remember(const weaver *w)
{
    tally *copy = JM_NEW(w->module->arena, tally);
    *copy = w->now;
    return copy;
}

/* Makes one statement of those at which the cores stand. Returns whether the next can be reached. */
static bool join(weaver *w, jm_block *rests, jm_block *out)
{
    jm_stmt *joint = rests[0].first;
    jm_block bodies[JM_CUDA_CORES], others[JM_CUDA_CORES];
    for (int core = 0; core < w->cores; core++) {
        jm_stmt *stmt = rests[core].first;
        jm_remove(&rests[core], stmt);
        bodies[core] = stmt->body;
        others[core] = stmt->otherwise;
        if (core && stmt->kind == JM_FOR)
            replace(w, stmt->var, jm_use(w->module, joint->var));
    }
    joint->body = joint->otherwise = (jm_block){0};
    jm_append(out, joint);

    const tally *before = remember(w), *outer = w->at_loop;
    if (joint->kind == JM_FOR) {
        w->at_loop = before;
        if (weave(w, bodies, &joint->body))
            expect(w, before);
        w->now = *before;
        w->at_loop = outer;
    } else if (joint->kind == JM_IF) {
        const tally *after = weave(w, bodies, &joint->body) ? remember(w) : NULL;
        w->now = *before;
        if (!weave(w, others, &joint->otherwise)) {
            w->now = after ? *after : w->now;
            return after;
        }
        if (after)
            expect(w, after);
    } else {
        expect(w, outer);
        return false;
    }
    return true;
}

/* Returns whether the end can be reached, rather than a jump. */
static bool weave(weaver *w, jm_block *rests, jm_block *out)
{
    int lets = w->lets.count;
    bool goes_on = true;
    while (goes_on && !w->has_failed) {
        bool has_moved = false, has_more = false;
        for (int core = 0; core < w->cores; core++) {
            while (rests[core].first && advance(w, core, &rests[core], out))
                has_moved = true;
            has_more |= rests[core].first != NULL;
        }
        if (!has_more)
            break;
        w->has_failed |= !has_moved && !stand_together(w, rests);
        if (!has_moved && !w->has_failed)
            goes_on = join(w, rests, out);
    }
    w->lets.count = lets;
    return goes_on;
}

bool jm_cu_merge(jm_plan *plan)
{
    jm_module *module = plan->module;
    weaver *w = JM_NEW(module->arena, weaver);
    *w = (weaver){module, plan, .cores = 1 + plan->kernel->vectors};
    jm_block rests[JM_CUDA_CORES], whole = {0};
    for (int core = 0; core < w->cores; core++)
        rests[core] = copy_program(w, core);
    jm_block *body = jm_emit_scope((jm_builder){module, &whole, plan->kernel->loc}, JM_CUBE).block;
    weave(w, rests, body);
    if (w->has_failed)
        return false;

    jm_kernel *merged = JM_NEW(module->arena, jm_kernel);
    *merged = *plan->kernel;
    merged->body = whole;
    plan->kernel = merged;
    plan->body = body;
    plan->is_merged = true;
    return true;
}
