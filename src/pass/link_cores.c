/* In mainline the order of the text is the order of the data, across the cores of a block too. This inserts
 * the flags that keep it so, between the Cube core and both Vector cores, for every dependence.
 *
 * As within a core, each block is taken by itself, with a loop or branch as one statement. A flag between
 * cores is a counter, so a dependence across d trips needs one id, raised d times before the loop and lowered
 * d times after it. Every flag points forward in the text's order, so none can close a cycle. */
#include "ir/build.h"
#include "ir/depend.h"
#include "ir/flow.h"
#include "pass/cores.h"
#include "pass/pass.h"

#include <limits.h>

enum { LONGEST_DISTANCE = 8 };

typedef struct node {
    jm_stmt *stmt;
    jm_footprints footprints;
} node;

/* Orders the work of pipe `from` of `core` up to node `source` before that of the other kind's pipe `to`. */
typedef struct link {
    int source, target, distance;
    jm_core_kind core;
    jm_pipe from, to;
} link;

typedef struct linker {
    jm_module *module;
    jm_dependences dependences;
    int next_id;
} linker;

typedef struct stretch {
    linker *linker;
    jm_block *block, *around;
    jm_stmt *loop; /* whose body this is, or NULL */
    bool has_jumps;
    int first_late; /* of the nodes that will run one trip late */
    JM_LIST(node) nodes;
    JM_LIST(link) links;
} stretch;

static bool may_run_on(const jm_footprint *print, jm_core_kind core)
{
    jm_core_kind runner = print->core != JM_EITHER_CORE ? print->core : jm_space_owner(print->buffer->space);
    return runner == core || runner == JM_EITHER_CORE;
}

/* ---- Choosing links ---- */

/* Whether the first node, so many trips on, runs no later than the second, staggered or not. */
static bool precedes(const stretch *self, int first, int first_trip, int second, int second_trip)
{
    int lead = (second_trip - first_trip) * self->nodes.count + second - first;
    int lateness = (second >= self->first_late) - (first >= self->first_late);
    return lead >= 0 && lead + lateness * self->nodes.count >= 0;
}

/* Whether `known`, in the source's trip or a later one, starts no earlier and ends no later. */
static bool implies(const stretch *self, const link *known, const link *wanted)
{
    int trip = self->has_jumps ? wanted->distance : known->source < wanted->source;
    return known->core == wanted->core && known->from == wanted->from &&
           (known->to == wanted->to || known->to == JM_PIPE_S) &&
           precedes(self, wanted->source, 0, known->source, trip) &&
           precedes(self, known->target, trip + known->distance, wanted->target, wanted->distance);
}

static void require(stretch *self, link wanted)
{
    JM_EACH (known, self->links)
        if (implies(self, known, &wanted))
            return;
    if (self->has_jumps) { /* a jump must not part a set from its wait */
        wanted.source = wanted.target - 1;
        wanted.distance = 0;
    }
    int kept = 0;
    JM_EACH (known, self->links)
        if (!implies(self, &wanted, known))
            self->links.items[kept++] = *known;
    self->links.count = kept;
    JM_PUSH(self->linker->module->arena, self->links, wanted);
}

static void consider(stretch *self, int source, int target, jm_core_kind core)
{
    JM_EACH (a, self->nodes.items[source].footprints) {
        JM_EACH (b, self->nodes.items[target].footprints) {
            if (!may_run_on(a, core) || !may_run_on(b, core == JM_CUBE ? JM_VECTOR : JM_CUBE))
                continue;
            int distance = jm_conflict_distance(&self->linker->dependences, a, b, self->loop,
                                                source >= target, LONGEST_DISTANCE);
            if (distance >= 0)
                require(self, (link){source, target, distance, core, a->pipe, b->pipe});
        }
    }
}

/* ---- Writing them out ---- */

static void insert_flag(const stretch *self, jm_block *block, jm_stmt *beside, bool after, const link *edge,
                        bool is_set)
{
    jm_module *module = self->linker->module;
    jm_block flag = {0};
    jm_builder out = jm_emit_scope((jm_builder){module, &flag, beside->loc},
                                   is_set == (edge->core == JM_CUBE) ? JM_CUBE : JM_VECTOR);
    jm_emit_cross_flag(out, is_set ? JM_OP_SET_CROSS_FLAG : JM_OP_WAIT_CROSS_FLAG,
                       is_set ? edge->from : edge->to, self->linker->next_id);
    jm_splice_before(block, after ? beside->next : beside, &flag);
}

static void insert_link(const stretch *self, const link *edge)
{
    jm_stmt *target = self->nodes.items[edge->target].stmt;
    if (self->linker->next_id == JM_GENERATED_CROSS_IDS)
        jm_refuse(self->linker->module, target->loc,
                  "this kernel needs more than %d flags between its cores: repeat the exchange in a T.serial "
                  "loop, not a Python one",
                  JM_GENERATED_CROSS_IDS);
    for (int i = 0; i < edge->distance; i++) {
        insert_flag(self, self->around, self->loop, false, edge, true);
        insert_flag(self, self->around, self->loop, true, edge, false);
    }
    insert_flag(self, self->block, self->has_jumps ? target : self->nodes.items[edge->source].stmt,
                !self->has_jumps, edge, true);
    insert_flag(self, self->block, target, false, edge, false);
    self->linker->next_id++;
}

static bool is_handshake(const jm_stmt *stmt, const void *unused)
{
    (void)unused;
    return jm_is_op(stmt, JM_OP_SET_CROSS_FLAG) && !jm_equals(stmt->args[2].expr, 0) &&
           !jm_equals(stmt->args[2].expr, 1);
}

/* A core's program that the script wrote as a whole, with its own signals, runs beside the other's. */
static bool is_linked_by_hand(const jm_stmt *stmt)
{
    return stmt->kind == JM_SCOPE && jm_find_in_stmt(stmt, is_handshake, NULL);
}

static void link_block(linker *owner, jm_block *block, jm_stmt *loop, jm_block *around)
{
    stretch self = {owner, block, around, loop, .has_jumps = jm_block_may_jump(block)};
    jm_stmt *cut = jm_plan_stagger(&owner->dependences, loop);
    self.first_late = INT_MAX;
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        self.first_late = stmt == cut ? self.nodes.count : self.first_late;
        if (!is_linked_by_hand(stmt))
            JM_PUSH(owner->module->arena, self.nodes,
                    (node){stmt, jm_footprints_of(&owner->dependences, stmt)});
    }
    for (int target = 0; target < self.nodes.count; target++)
        for (int source = 0; source < (loop ? self.nodes.count : target); source++)
            for (jm_core_kind core = JM_CUBE; core < JM_CORE_KINDS; core++)
                consider(&self, source, target, core);
    /* An empty statement marks the cut, so that flags stay on the side of their node. */
    if (cut) {
        jm_insert_before(block, cut, jm_new_stmt(owner->module, JM_SCOPE, cut->loc));
        cut = cut->prev;
    }
    JM_EACH (edge, self.links)
        insert_link(&self, edge);
    JM_EACH (inner, self.nodes) {
        jm_stmt *stmt = inner->stmt;
        if (stmt->kind == JM_SCOPE || !jm_has_cube_work(stmt))
            continue;
        link_block(owner, &stmt->body, stmt->kind == JM_IF ? NULL : stmt, block);
        link_block(owner, &stmt->otherwise, NULL, block);
    }
    if (cut)
        jm_stagger(owner->module, around, loop, cut);
}

void jm_pass_link_cores(jm_module *module, jm_kernel *kernel)
{
    jm_stmt whole = {.kind = JM_IF, .body = kernel->body};
    if (module->dialect != JM_MAINLINE || !module->options[JM_CROSS_SYNC] || !kernel->vectors ||
        !jm_has_cube_work(&whole))
        return;
    /* Footprints are taken from windows. */
    whole.kind = JM_SCOPE;
    kernel->body = (jm_block){&whole, &whole};
    jm_pass_shape_operands(module, kernel);
    kernel->body = whole.body;
    jm_version_shared_buffers(module, kernel);
    link_block(&(linker){module, jm_gather_dependences(module, kernel), 0}, &kernel->body, NULL, NULL);
}
