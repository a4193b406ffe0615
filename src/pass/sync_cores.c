/* Inserts the flags between the cores of a block for each tensor with `workspace` in its name.
 *
 * The two cores' programs run side by side, so the order of the text says nothing about which comes first.
 * Instead the k-th Cube access goes with the k-th Vector access, one writing and one reading. The reader
 * waits for the writer, and the writer, before it overwrites the same place, for the reader. */
#include "ir/build.h"
#include "ir/flow.h"
#include "pass/pass.h"
#include "pass/region.h"

/* A statement, where it stands, and how often it runs. */
typedef struct place {
    jm_block *block;
    jm_stmt *stmt;
    const struct place *outer;
    bool is_in_else;
} place;

typedef struct access {
    const place *at;
    jm_core_kind core;
    const jm_ref *ref;
    bool writes;
    jm_pipe pipe;
} access;

typedef JM_LIST(access) accesses;

/* Data that one core hands to the other, in one access on each side or in a series of them. */
typedef struct handover {
    const access *first_write, *last_write, *first_read, *last_read;
} handover;

typedef struct syncer {
    jm_module *module;
    jm_facts facts;
    const jm_buffer *tensor;
    accesses found[JM_CORE_KINDS];
    int next_id;
} syncer;

static void collect(syncer *self, jm_block *block, const place *outer, jm_core_kind core)
{
    jm_arena *arena = self->module->arena;
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        if (!jm_effect_within(stmt, self->tensor))
            continue;
        place *here = JM_NEW(arena, place);
        *here = (place){block, stmt, outer, outer && block == &outer->stmt->otherwise};
        if (jm_is_copy(stmt) && core != JM_EITHER_CORE) {
            bool writes = stmt->args[0].ref->buffer->storage == self->tensor;
            jm_pipe pipe = !writes ? JM_PIPE_MTE2 : core == JM_CUBE ? JM_PIPE_FIX : JM_PIPE_MTE3;
            JM_PUSH(arena, self->found[core], (access){here, core, stmt->args[!writes].ref, writes, pipe});
        }
        collect(self, &stmt->body, here, stmt->kind == JM_SCOPE ? stmt->core : core);
        collect(self, &stmt->otherwise, here, core);
    }
}

/* ---- Places that both cores pass equally often ---- */

/* The nearest loop or branch around `at` that is not a loop of constant length; multiplies `count` by those.
 */
static const place *skip_counted(const syncer *self, const place *at, double *count)
{
    for (; at->outer; at = at->outer) {
        const jm_stmt *around = at->outer->stmt;
        int64_t trips = 1;
        if (around->kind != JM_SCOPE && (around->kind != JM_FOR || jm_block_may_jump(&around->body) ||
                                         !jm_is_const(jm_trips(&self->facts, around), &trips)))
            return at;
        *count *= (double)trips;
    }
    return NULL;
}

static bool is_same_control(const syncer *self, const place *a, const place *b)
{
    const jm_stmt *left = a->outer->stmt, *right = b->outer->stmt;
    if (left->kind != right->kind || a->is_in_else != b->is_in_else)
        return false;
    if (left == right || left->kind == JM_WHILE)
        return left == right;
    if (left->kind == JM_IF)
        return jm_same_expr(left->value, right->value) && !jm_depends_on(&self->facts, left->value, NULL);
    return strcmp(left->var->name, right->var->name) == 0 ||
           jm_same_expr(jm_trips(&self->facts, left), jm_trips(&self->facts, right));
}

static bool run_equally_often(const syncer *self, const place *a, const place *b)
{
    double a_count = 1, b_count = 1;
    for (;; a = a->outer, b = b->outer) {
        a = skip_counted(self, a, &a_count);
        b = skip_counted(self, b, &b_count);
        if (!a || !b)
            return !a && !b && a_count == b_count;
        if (!is_same_control(self, a, b))
            return false;
    }
}

/* Moves both outward, as little as will do. */
static void align(const syncer *self, const place **a, const place **b)
{
    for (const place *left = *a;; left = left->outer) {
        for (const place *right = *b; right; right = right->outer) {
            if (run_equally_often(self, left, right)) {
                *a = left;
                *b = right;
                return;
            }
        }
    }
}

static const place *loop_child(const place *at)
{
    while (at->outer && at->outer->stmt->kind != JM_FOR && at->outer->stmt->kind != JM_WHILE)
        at = at->outer;
    return at->outer ? at : NULL;
}

/* ---- Flags ---- */

static int new_id(syncer *self, jm_loc loc)
{
    if (self->next_id == JM_GENERATED_CROSS_IDS)
        jm_refuse(
            self->module, loc,
            "this kernel needs more than %d flags between its cores: pass fewer workspaces between them",
            JM_GENERATED_CROSS_IDS);
    return self->next_id++;
}

static void insert_flag(const syncer *self, jm_op op, const access *by, int id, const place *at, bool after,
                        const jm_expr *condition)
{
    jm_module *module = self->module;
    jm_block flag = {0};
    jm_builder out = jm_emit_scope((jm_builder){module, &flag, by->at->stmt->loc}, by->core);
    if (condition)
        out = jm_emit_if(out, condition);
    jm_emit_cross_flag(out, op, op == JM_OP_SET_CROSS_FLAG ? by->pipe : JM_PIPE_S, id);
    jm_splice_before(at->block, after ? at->stmt->next : at->stmt, &flag);
}

/* With cross_interval=k, one flag serves k stages. */
static const jm_expr *interval_test(const syncer *self, const place *at, const place *other, bool is_set)
{
    jm_module *module = self->module;
    const place *child = loop_child(at), *other_child = loop_child(other);
    const jm_stmt *loop = child ? child->outer->stmt : NULL;
    if (!loop || !other_child || loop->loop != JM_SERIAL || loop->interval < 2 ||
        other_child->outer->stmt->interval != loop->interval)
        return NULL;
    const jm_expr *stage = jm_with(module, JM_FN_ADD, jm_use(module, loop->var), is_set);
    const jm_expr *is_due =
        jm_with(module, JM_FN_EQ, jm_with(module, JM_FN_FLOORMOD, stage, loop->interval), 0);
    return is_set ? jm_binary(module, JM_FN_OR, is_due, jm_binary(module, JM_FN_EQ, stage, loop->value))
                  : is_due;
}

static void order(syncer *self, const access *before, const access *after)
{
    const place *set = before->at, *wait = after->at;
    align(self, &set, &wait);
    int id = new_id(self, before->at->stmt->loc);
    insert_flag(self, JM_OP_SET_CROSS_FLAG, before, id, set, true, interval_test(self, set, wait, true));
    insert_flag(self, JM_OP_WAIT_CROSS_FLAG, after, id, wait, false, interval_test(self, wait, set, false));
}

static bool moves_with(const syncer *self, const access *by, const place *child)
{
    const jm_stmt *loop = child->outer->stmt;
    return loop->kind == JM_FOR && jm_ref_depends_on(&self->facts, by->ref, loop->var);
}

/* Whether a trip of a loop could be cut short between two statements of its body. */
static bool may_jump_between(const place *a, const place *b)
{
    if (a->block != b->block)
        return jm_block_may_jump(a->block) || jm_block_may_jump(b->block);
    int passed = 0;
    for (const jm_stmt *stmt = a->block->first; passed < 2; stmt = stmt->next) {
        passed += (stmt == a->stmt) + (stmt == b->stmt);
        if (passed && jm_may_jump(stmt))
            return true;
    }
    return false;
}

/* Orders a read before the write of the next trip, in the innermost loop that keeps to one place. The reader
 * signals once before the loop, for the first trip, and the writer takes the last signal after it. */
static void order_round_loop(syncer *self, const access *read, const access *write)
{
    const place *set = read->at, *wait = write->at;
    for (;; set = set->outer, wait = wait->outer) {
        align(self, &set, &wait);
        set = loop_child(set);
        wait = loop_child(wait);
        if (!set || !wait)
            return;
        bool is_regular = run_equally_often(self, set, wait) &&
                          run_equally_often(self, set->outer, wait->outer) && !may_jump_between(set, wait);
        if (is_regular && !moves_with(self, read, set) && !moves_with(self, write, wait))
            break;
    }
    int id = new_id(self, read->at->stmt->loc);
    insert_flag(self, JM_OP_SET_CROSS_FLAG, read, id, set->outer, false, NULL);
    insert_flag(self, JM_OP_SET_CROSS_FLAG, read, id, set, true, NULL);
    insert_flag(self, JM_OP_WAIT_CROSS_FLAG, write, id, wait, false, NULL);
    insert_flag(self, JM_OP_WAIT_CROSS_FLAG, write, id, wait->outer, true, NULL);
}

static bool are_apart(const syncer *self, const jm_ref *a, const jm_ref *b)
{
    jm_module *module = self->module;
    for (int d = 0;
         a->buffer == b->buffer && a->kind == JM_REGION && b->kind == JM_REGION && d < a->buffer->rank; d++)
        if (jm_range_of(&self->facts, jm_add(module, a->start[d], a->extent[d])).most <=
                jm_range_of(&self->facts, b->start[d]).least ||
            jm_range_of(&self->facts, jm_add(module, b->start[d], b->extent[d])).most <=
                jm_range_of(&self->facts, a->start[d]).least)
            return true;
    return false;
}

/* ---- Pairing ---- */

static void refuse_pairing(const syncer *self, const access *odd)
{
    jm_diag diag = jm_refusal(
        self->module, JM_INVALID, odd->at->stmt->loc,
        "the flags for `%s` cannot be inserted: this access has no partner on the other kind of core",
        self->tensor->name);
    jm_fix(diag, "give each write on one side one read on the other, in the same order, or write the "
                 "cross-core flags yourself");
    jm_stop(self->module);
}

/* The last access of the series that starts at `first`. */
static const access *series_end(const accesses *side, const access *first, bool merges)
{
    while (merges && first + 1 < side->items + side->count && first[1].writes == first->writes)
        first++;
    return first;
}

static bool is_ever_written(const syncer *self)
{
    for (int core = 0; core < JM_CORE_KINDS; core++)
        JM_EACH (found, self->found[core])
            if (found->writes)
                return true;
    return false;
}

static void sync_tensor(syncer *self)
{
    const accesses *cubes = &self->found[JM_CUBE], *vectors = &self->found[JM_VECTOR];
    if (!cubes->count || !vectors->count || !is_ever_written(self))
        return;
    bool merges = cubes->count != vectors->count;
    const access *cube = cubes->items, *vector = vectors->items;
    JM_LIST(handover) pairs = {0};
    while (cube < cubes->items + cubes->count && vector < vectors->items + vectors->count) {
        const access *last_cube = series_end(cubes, cube, merges),
                     *last_vector = series_end(vectors, vector, merges);
        if (cube->writes == vector->writes)
            refuse_pairing(self, cube);
        JM_PUSH(self->module->arena, pairs,
                cube->writes ? (handover){cube, last_cube, vector, last_vector}
                             : (handover){vector, last_vector, cube, last_cube});
        cube = last_cube + 1;
        vector = last_vector + 1;
    }
    if (cube < cubes->items + cubes->count || vector < vectors->items + vectors->count)
        refuse_pairing(self, cube < cubes->items + cubes->count ? cube : vector);
    if (merges)
        jm_fix(
            jm_warn(
                self->module, cubes->items->at->stmt->loc,
                "upstream refuses `%s`, which the Cube core accesses %d times and the Vector cores %d times",
                self->tensor->name, cubes->count, vectors->count),
            "give each write one read");

    JM_EACH (pair, pairs) {
        order(self, pair->last_write, pair->first_read);
        JM_EACH (other, pairs) {
            if (other->first_write->core != pair->first_write->core ||
                (!merges && are_apart(self, pair->last_read->ref, other->first_write->ref)))
                continue;
            (other > pair ? order : order_round_loop)(self, pair->last_read, other->first_write);
        }
    }
}

void jm_pass_sync_cores(jm_module *module, jm_kernel *kernel)
{
    if (module->dialect != JM_ADAPTER || !module->options[JM_SPLIT_CORES] || !module->options[JM_CROSS_SYNC])
        return;
    syncer self = {.module = module, .facts = jm_gather_facts(module, kernel)};
    JM_EACH (param, module->params) {
        if (!param->tensor || !strstr(param->tensor->name, "workspace"))
            continue;
        self.tensor = param->tensor;
        self.found[JM_CUBE] = self.found[JM_VECTOR] = (accesses){0};
        collect(&self, &kernel->body, NULL, JM_EITHER_CORE);
        sync_tensor(&self);
    }
}
