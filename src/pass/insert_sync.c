/* Makes each core behave as if in program order, with as few flags as will do.
 *
 * Each block is taken by itself, with a loop or branch as one statement. A dependence between two pipes gets
 * a set right after its source and a wait right before its target. One that crosses d trips of a loop gets d
 * flags in rotation, raised before the loop and lowered after it, which is what lets loads run ahead. Shorter
 * dependences are served first, and one that those already order, however indirectly, gets nothing.
 *
 * Without automatic sync, only buffers that the planner made share bytes are ordered. */
#include "ir/build.h"
#include "ir/depend.h"
#include "ir/flow.h"
#include "pass/pass.h"

#include <limits.h>
#include <stdlib.h>

/* Id 0 is for a set that its wait follows at once; it is never live across a statement. */
enum { FLAG_IDS = 8, LONGEST_DISTANCE = 4 };

typedef struct node {
    jm_stmt *stmt;
    jm_footprints footprints;
    bool may_jump;
} node;

/* Orders the work of `from` up to node `source` before that of `to` from node `target` on. */
typedef struct edge {
    int source, target, distance;
    jm_pipe from, to;
    int span; /* in nodes, counting whole trips */
    bool exists;
    int first_id;
} edge;

typedef struct ids {
    unsigned busy[JM_PIPE_COUNT][JM_PIPE_COUNT];
} ids;

typedef struct inserter {
    jm_module *module;
    jm_dependences dependences;
    bool *is_written; /* by buffer id */
} inserter;

typedef struct schedule {
    inserter *inserter;
    jm_block *block;
    jm_stmt *loop;    /* whose body this is, or NULL */
    jm_block *around; /* that holds the loop */
    node *nodes;
    int count;
    bool has_jumps;
    JM_LIST(edge) edges;
} schedule;

/* ---- Finding dependences ---- */

static bool is_in_order(const jm_module *module, jm_pipe from, jm_pipe to)
{
    if (from == JM_PIPE_S)
        return to == JM_PIPE_S || !module->options[JM_NO_VENDOR_SYNC];
    return from == to &&
           (from == JM_PIPE_M || (from == JM_PIPE_V && module->chip->architecture->orders_vector_pipe));
}

static bool is_ours_to_order(const jm_module *module, const jm_footprint *a, const jm_footprint *b)
{
    const jm_buffer *left = a->buffer->storage, *right = b->buffer->storage;
    return module->options[JM_AUTO_SYNC] || (left != right && (left->is_planned || right->is_planned) &&
                                             !left->is_generated && !right->is_generated);
}

/* Keeps, for each pair of pipes, the nearest source: a flag covers all the earlier work of its pipe. */
static void consider(const schedule *self, edge nearest[][JM_PIPE_COUNT], edge found)
{
    edge *known = &nearest[found.from][found.to];
    found.span = found.distance * self->count + found.target - found.source;
    if (!known->span || found.span < known->span)
        *known = found;
}

static void consider_pair(const schedule *self, edge nearest[][JM_PIPE_COUNT], int source, int target)
{
    const jm_module *module = self->inserter->module;
    const jm_stmt *signal = self->nodes[target].stmt;
    bool signals =
        module->options[JM_AUTO_SYNC] && jm_is_op(signal, JM_OP_SET_CROSS_FLAG) && !signal->is_generated;
    int least_span = target - source + (source < target ? 0 : self->count);
    JM_EACH (a, self->nodes[source].footprints) {
        /* The user's signal to another core speaks for all that this one has done to GM. */
        jm_pipe pipe = signals ? (jm_pipe)signal->args[0].expr->value.i : JM_PIPE_S;
        if (signals && a->buffer->space == JM_GM && self->inserter->is_written[a->buffer->storage->id] &&
            source < target && a->pipe != pipe && a->pipe != JM_PIPE_S && pipe < JM_PIPE_ALL)
            consider(self, nearest, (edge){source, target, 0, a->pipe, .to = pipe});
        JM_EACH (b, self->nodes[target].footprints) {
            int known = nearest[a->pipe][b->pipe].span;
            if ((known && known <= least_span) || is_in_order(module, a->pipe, b->pipe) ||
                !is_ours_to_order(module, a, b))
                continue;
            int distance = jm_conflict_distance(&self->inserter->dependences, a, b, self->loop,
                                                source >= target, self->has_jumps ? 1 : LONGEST_DISTANCE);
            if (distance >= 0)
                consider(self, nearest, (edge){source, target, distance, a->pipe, .to = b->pipe});
        }
    }
}

static int by_span(const void *left, const void *right)
{
    const edge *a = left, *b = right;
    if (a->span != b->span)
        return a->span - b->span;
    /* A wait on S holds every pipe, and a round trip of flags makes a barrier needless. */
    int a_rank = a->to == JM_PIPE_S ? 0 : 1 + (a->from == a->to),
        b_rank = b->to == JM_PIPE_S ? 0 : 1 + (b->from == b->to);
    if (a_rank != b_rank)
        return a_rank - b_rank;
    return a->target != b->target
               ? a->target - b->target
               : (int)(a->from * JM_PIPE_COUNT + a->to) - (int)(b->from * JM_PIPE_COUNT + b->to);
}

/* ---- Choosing edges ---- */

static bool is_implied(const schedule *self, const edge *wanted)
{
    int count = self->count, goal = wanted->distance * count + wanted->target;
    /* For each pipe, the first node whose work on it comes after the source's, counting on through the trips.
     */
    int reach[JM_PIPE_COUNT];
    for (int pipe = 0; pipe < JM_PIPE_COUNT; pipe++)
        reach[pipe] = INT_MAX;
    for (bool changed = true; changed && reach[wanted->to] > goal && reach[JM_PIPE_S] > goal;) {
        changed = false;
        JM_EACH (step, self->edges) {
            int ready = (int)jm_min(step->from == wanted->from ? wanted->source : reach[step->from],
                                    reach[JM_PIPE_S]);
            if (ready > goal)
                continue;
            int trip = ready <= step->source ? 0 : (int)jm_ceil_div(ready - step->source, count);
            if (self->has_jumps) /* an earlier trip may have left before it got there */
                trip = (int)jm_max(trip, wanted->distance - step->distance);
            int arrival = (trip + step->distance) * count + step->target;
            changed |= arrival < reach[step->to];
            reach[step->to] = (int)jm_min(reach[step->to], arrival);
        }
    }
    return reach[wanted->to] <= goal || reach[JM_PIPE_S] <= goal;
}

static edge made_adjacent(edge needed)
{
    needed.source = needed.target - 1;
    needed.distance = needed.first_id = 0;
    return needed;
}

static bool spans_jump(const schedule *self, const edge *needed)
{
    for (int i = needed->source; i < needed->target; i++)
        if (self->nodes[i].may_jump)
            return true;
    return needed->distance && self->has_jumps;
}

/* Gives the edge ids that are free in every node that it spans, or makes it one that needs none. */
static edge with_ids(const schedule *self, edge needed, ids *live)
{
    if (needed.from == needed.to || spans_jump(self, &needed) ||
        (!needed.distance && needed.source == needed.target - 1))
        return made_adjacent(needed);
    /* Waiting before the set keeps each id to one signal at a time. */
    if (needed.distance)
        needed.target = (int)jm_min(needed.target, needed.source);
    int first = needed.distance ? 0 : needed.source, last = needed.distance ? self->count - 1 : needed.target;
    unsigned busy = 1, wanted = JM_BIT(jm_max(needed.distance, 1)) - 1;
    for (int i = first; i <= last; i++)
        busy |= live[i].busy[needed.from][needed.to];
    while (busy & wanted << needed.first_id)
        needed.first_id++;
    if (wanted << needed.first_id >= JM_BIT(FLAG_IDS))
        return made_adjacent(needed);
    for (int i = first; i <= last; i++)
        live[i].busy[needed.from][needed.to] |= wanted << needed.first_id;
    return needed;
}

static void credit_barriers(schedule *self)
{
    for (int i = 0; i < self->count; i++) {
        const jm_stmt *stmt = self->nodes[i].stmt;
        if (stmt->kind != JM_OP ||
            (stmt->op != JM_OP_SYNC_ALL &&
             (stmt->op != JM_OP_BARRIER || !jm_equals(stmt->args[0].expr, JM_PIPE_ALL))))
            continue;
        for (jm_pipe pipe = JM_PIPE_V; pipe < JM_PIPE_COUNT; pipe++)
            JM_PUSH(self->inserter->module->arena, self->edges,
                    (edge){i - 1, i, 0, pipe, JM_PIPE_S, .exists = true});
    }
}

static void choose_edges(schedule *self, ids *live)
{
    jm_arena *arena = self->inserter->module->arena;
    JM_LIST(edge) needed = {0};
    for (int target = 0; target < self->count; target++) {
        edge nearest[JM_PIPE_COUNT][JM_PIPE_COUNT] = {0};
        /* Going backwards, most pairs are too far apart to need a look. */
        for (int back = 1; back <= (self->loop ? self->count : target); back++)
            consider_pair(self, nearest, (target - back + self->count) % self->count, target);
        for (int from = 0; from < JM_PIPE_COUNT; from++)
            for (int to = 0; to < JM_PIPE_COUNT; to++)
                if (nearest[from][to].span)
                    JM_PUSH(arena, needed, nearest[from][to]);
    }
    if (needed.count)
        qsort(needed.items, (size_t)needed.count, sizeof(edge), by_span);
    credit_barriers(self);
    JM_EACH (candidate, needed)
        if (!is_implied(self, candidate))
            JM_PUSH(arena, self->edges, with_ids(self, *candidate, live));
}

/* ---- Writing them out ---- */

static void insert_flag(const schedule *self, jm_block *block, jm_stmt *beside, const edge *link, jm_op op,
                        const jm_expr *id, bool after)
{
    jm_block flag = {0};
    jm_emit_flag((jm_builder){self->inserter->module, &flag, beside->loc}, op, link->from, link->to, id);
    jm_splice_before(block, after ? beside->next : beside, &flag);
}

static void insert_edge(const schedule *self, const edge *link)
{
    jm_module *module = self->inserter->module;
    jm_stmt *target = self->nodes[link->target].stmt;
    const jm_expr *id = jm_int(module, link->first_id);
    if (link->distance > 1)
        id = jm_add(module, id,
                    jm_with(module, JM_FN_FLOORMOD, jm_use(module, self->loop->var), link->distance));
    for (int i = 0; i < link->distance; i++) {
        insert_flag(self, self->around, self->loop, link, JM_OP_SET_FLAG, jm_int(module, link->first_id + i),
                    false);
        insert_flag(self, self->around, self->loop, link, JM_OP_WAIT_FLAG, jm_int(module, link->first_id + i),
                    true);
    }
    if (link->first_id) {
        insert_flag(self, self->block, self->nodes[link->source].stmt, link, JM_OP_SET_FLAG, id, true);
        insert_flag(self, self->block, target, link, JM_OP_WAIT_FLAG, id, false);
        return;
    }
    jm_block sync = {0};
    jm_builder out = {module, &sync, target->loc};
    if (link->from == link->to)
        jm_emit_barrier(out, link->from);
    else
        jm_emit_edge(out, link->from, link->to);
    jm_splice_before(self->block, target, &sync);
}

static void sync_block(inserter *owner, jm_block *block, jm_stmt *loop, jm_block *around, const ids *outer)
{
    jm_arena *arena = owner->module->arena;
    schedule self = {owner, block, loop, around, .has_jumps = loop && jm_block_may_jump(block)};
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next)
        self.count++;
    self.nodes = JM_NEW_ARRAY(arena, node, self.count);
    ids *live = JM_NEW_ARRAY(arena, ids, self.count);
    jm_stmt *stmt = block->first;
    for (int i = 0; i < self.count; i++, stmt = stmt->next) {
        self.nodes[i] = (node){stmt, jm_footprints_of(&owner->dependences, stmt), jm_may_jump(stmt)};
        live[i] = *outer;
    }
    choose_edges(&self, live);
    /* Waits that span statements go in first, so that a set which its wait follows at once comes after them.
     */
    for (int round = 0; round < 2; round++)
        JM_EACH (link, self.edges)
            if (!link->exists && (link->first_id == 0) == round)
                insert_edge(&self, link);
    for (int i = 0; i < self.count; i++) {
        stmt = self.nodes[i].stmt;
        if (stmt->kind == JM_TASK)
            continue;
        sync_block(owner, &stmt->body, jm_is_loop(stmt) ? stmt : NULL, block, &live[i]);
        sync_block(owner, &stmt->otherwise, NULL, block, &live[i]);
    }
}

/* A condition that reads memory is evaluated inside the body, where it can be made to wait. */
static bool open_condition(void *context, jm_stmt *stmt)
{
    jm_module *module = context;
    if (stmt->kind != JM_WHILE || !jm_reads_memory(stmt->value))
        return stmt->kind != JM_TASK;
    jm_block test = {0};
    jm_builder leave =
        jm_emit_if((jm_builder){module, &test, stmt->loc}, jm_call(module, JM_FN_NOT, &stmt->value));
    jm_append(leave.block, jm_new_stmt(module, JM_BREAK, stmt->loc));
    jm_splice_before(&stmt->body, stmt->body.first, &test);
    stmt->value = jm_bool(module, true);
    return true;
}

static void note_write(void *context, const jm_ref *ref, jm_effect effect)
{
    ((bool *)context)[ref->buffer->storage->id] |= (effect & JM_WRITES) != 0;
}

void jm_pass_insert_sync(jm_module *module, jm_kernel *kernel)
{
    if (!module->options[JM_AUTO_SYNC] && !module->options[JM_REUSE_MEMORY])
        return;
    jm_visit_block(&(jm_visitor){module, .stmt = open_condition}, &kernel->body);
    inserter self = {module, jm_gather_dependences(module, kernel),
                     JM_NEW_ARRAY(module->arena, bool, module->buffers.count)};
    jm_visit_block(&(jm_visitor){self.is_written, .ref = note_write}, &kernel->body);
    for (jm_stmt *scope = kernel->body.first; scope; scope = scope->next)
        sync_block(&self, &scope->body, NULL, NULL, &(ids){0});
}
