/* Decides by trial what cannot be proved: that a loop's iterations are independent in one buffer, when its
 * addresses come from a swizzle or its tiles rotate through slots. If every address and branch that matters
 * follows from the core's position alone, they can all be worked out here, for every core. */
#include "emit/cuda/plan.h"

enum { MOST_STEPS = 1 << 25, MOST_CORES = 256 }; /* more cores than that fill a GPU as they are */

/* The elements that an access spans, and the columns that it keeps to when its rows lie `pitch` apart. */
typedef struct patch {
    int64_t first, end, pitch, left, right, iteration;
} patch;

typedef struct trial {
    const jm_plan *plan;
    const jm_stmt *loop;
    const jm_buffer *buffer;
    jm_scalar *values, builtins[JM_BUILTIN_COUNT];
    bool *is_known; /* by variable id */
    bool has_failed;
    int64_t steps;
    JM_LIST(patch) patches; /* of a tensor, all that this core touched; else what this iteration wrote */
} trial;

typedef struct touching {
    jm_use_of use;
    const jm_expr *offset;
} touching;

/* The statements that matter, with the buffer's uses in each. */
typedef struct step {
    const jm_stmt *stmt;
    JM_LIST(touching) touches;
    struct step *next, *body, *otherwise;
} step;

static bool assigns(const jm_stmt *stmt, const void *unused)
{
    (void)unused;
    return stmt->kind == JM_ASSIGN;
}

static step *outline(const trial *t, const jm_stmt *stmt)
{
    jm_module *module = t->plan->module;
    step *first = NULL, **link = &first;
    for (; stmt; stmt = stmt->next) {
        jm_uses all = jm_cu_all_uses(module, stmt), own = jm_cu_own_uses(module, stmt);
        if (!jm_may_jump(stmt) && !jm_find_in_stmt(stmt, assigns, NULL) && stmt->kind != JM_LET &&
            !jm_cu_effects_on(&all, t->buffer))
            continue;
        step *s = *link = JM_NEW(module->arena, step);
        *s = (step){stmt, .body = outline(t, stmt->body.first),
                    .otherwise = outline(t, stmt->otherwise.first)};
        JM_EACH (use, own)
            if (jm_cu_share_bytes(use->ref->buffer, t->buffer))
                JM_PUSH(module->arena, s->touches, (touching){*use, jm_offset(module, use->ref)});
        link = &s->next;
    }
    return first;
}

static jm_scalar evaluate(trial *t, const jm_expr *expr)
{
    jm_scalar args[3] = {{0}};
    t->has_failed |= jm_is_float(expr->dtype) || expr->kind == JM_EXPR_LOAD || ++t->steps > MOST_STEPS;
    for (int i = 0; i < expr->arg_count && !t->has_failed; i++)
        args[i] = evaluate(t, expr->args[i]);
    switch (t->has_failed ? JM_EXPR_LOAD : expr->kind) {
    case JM_EXPR_CONST:
        return expr->value;
    case JM_EXPR_VAR:
        t->has_failed = !t->is_known[expr->var->id];
        return t->values[expr->var->id];
    case JM_EXPR_BUILTIN:
        return t->builtins[expr->builtin];
    case JM_EXPR_CALL:
        return jm_integer_fn(expr->fn, expr->args[0]->dtype, args[0], args[1], args[2]);
    case JM_EXPR_SELECT:
        return args[args[0].bits ? 1 : 2];
    default:
        return jm_scalar_wrap(expr->dtype, args[0].bits);
    }
}

/* A size or a place. A product of two cannot overflow. */
static int64_t modest(trial *t, const jm_expr *expr)
{
    int64_t value = evaluate(t, expr).i;
    t->has_failed |= value < 0 || value > INT32_MAX;
    return t->has_failed ? 0 : value;
}

static patch patch_of(trial *t, const jm_ref *ref, const jm_expr *offset)
{
    int64_t rows = modest(t, ref->rows), cols = modest(t, ref->cols);
    if (rows == 0 || cols == 0)
        return (patch){0};
    int64_t first = modest(t, offset);
    int64_t pitch = rows > 1 ? modest(t, ref->pitch) : cols, left = pitch ? first % pitch : 0;
    t->has_failed |= !jm_equals(ref->step, 1) || pitch < cols;
    bool wraps = pitch == cols || left + cols > pitch;
    return (patch){first,
                   first + (rows - 1) * pitch + cols,
                   pitch,
                   wraps ? 0 : left,
                   wraps ? pitch : left + cols,
                   t->values[t->loop->var->id].i};
}

static void touch_tensor(trial *t, patch now)
{
    t->steps += t->patches.count;
    JM_EACH (old, t->patches)
        t->has_failed |= old->iteration != now.iteration && old->first < now.end && now.first < old->end &&
                         (old->pitch != now.pitch || (old->left < now.right && now.left < old->right));
    JM_PUSH(t->plan->module->arena, t->patches, now);
}

static void touch_on_chip(trial *t, patch now, jm_effect effect, bool is_dense)
{
    bool is_covered = false;
    t->steps += t->patches.count;
    JM_EACH (old, t->patches) {
        is_covered |= old->first <= now.first && now.end <= old->end;
        if (effect == JM_WRITES && is_dense && old->first <= now.end && now.first <= old->end) {
            now.first = old->first = jm_min(old->first, now.first);
            now.end = old->end = jm_max(old->end, now.end);
            is_covered = true;
        }
    }
    t->has_failed |= effect & JM_READS && !is_covered;
    if (!is_covered && is_dense)
        JM_PUSH(t->plan->module->arena, t->patches, now);
}

static void touch(trial *t, const jm_use_of *use, const jm_expr *offset)
{
    const jm_ref *ref = use->ref;
    t->has_failed |= ref->kind != JM_WINDOW || ref->buffer != t->buffer || ref->slot ||
                     jm_ops[use->stmt->op].form >= JM_FORM_IRREGULAR;
    patch now = t->has_failed ? (patch){0} : patch_of(t, ref, offset);
    if (now.first == now.end)
        return;
    bool starts = jm_cu_is_product(use->stmt, NULL) && ref == use->stmt->args[0].ref &&
                  evaluate(t, jm_cu_arg_named(use->stmt, "init")->expr).bits;
    if (ref->buffer->space == JM_GM)
        touch_tensor(t, now);
    else
        touch_on_chip(t, now, starts ? JM_WRITES : use->effect, now.pitch == modest(t, ref->cols));
}

static void bind(trial *t, const jm_stmt *let)
{
    bool had_failed = t->has_failed;
    t->values[let->var->id] = jm_scalar_wrap(let->var->dtype, evaluate(t, let->value).bits);
    t->is_known[let->var->id] = !t->has_failed;
    t->has_failed = had_failed;
}

/* Returns the break or continue that ended it, or JM_LET. */
static jm_stmt_kind run(trial *t, const step *s)
{
    for (; s && !t->has_failed; s = s->next) {
        const jm_stmt *stmt = s->stmt;
        jm_stmt_kind jump = stmt->kind == JM_BREAK || stmt->kind == JM_CONTINUE ? stmt->kind : JM_LET;
        /* An operation's reads come after its result in the table, but before it in time. */
        for (int i = s->touches.count - 1; i >= 0; i--)
            touch(t, &s->touches.items[i].use, s->touches.items[i].offset);
        t->has_failed |= stmt->kind == JM_WHILE || stmt->kind == JM_TASK;
        if (stmt->kind == JM_LET || stmt->kind == JM_ASSIGN)
            bind(t, stmt);
        if (stmt->kind == JM_IF)
            jump = run(t, evaluate(t, stmt->value).bits ? s->body : s->otherwise);
        if (jump != JM_LET)
            return jump;
        if (stmt->kind != JM_FOR)
            continue;
        t->is_known[stmt->var->id] = true;
        for (int64_t i = evaluate(t, stmt->start).i, stop = evaluate(t, stmt->value).i;
             i < stop && !t->has_failed; i++) {
            t->values[stmt->var->id].i = i;
            t->has_failed |= ++t->steps > MOST_STEPS;
            if (stmt == t->loop && t->buffer->space != JM_GM)
                t->patches.count = 0;
            if (run(t, s->body) == JM_BREAK)
                break;
        }
    }
    return JM_LET;
}

bool jm_cu_passes_trial(const jm_plan *plan, const jm_stmt *loop, const jm_buffer *buffer)
{
    jm_module *module = plan->module;
    trial t = {plan, loop, buffer, .values = JM_NEW_ARRAY(module->arena, jm_scalar, module->vars.count),
               .is_known = JM_NEW_ARRAY(module->arena, bool, module->vars.count)};
    const step *program = outline(&t, plan->body->first);
    int64_t blocks = evaluate(&t, plan->kernel->grid).i,
            cores = plan->kind == JM_CUBE ? 1 : plan->kernel->vectors;
    t.has_failed |= blocks > MOST_CORES / cores;
    for (int64_t core = 0; core / cores < blocks && !t.has_failed; core++) {
        t.builtins[JM_BLOCK_ID].i = core / cores;
        t.builtins[JM_VECTOR_ID].i = core % cores;
        t.patches.count = 0;
        run(&t, program);
    }
    return !t.has_failed;
}
