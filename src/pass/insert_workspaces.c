/* Routes each copy between L0C or L1 and UB through a hidden tensor in GM, since the two kinds of core share
 * nothing else. The tensor mirrors the Cube core's buffer, once for each block. */
#include "ir/build.h"
#include "ir/flow.h"
#include "pass/pass.h"
#include "pass/region.h"

#include <stdio.h>

/* The statements around the current one, innermost first. */
typedef struct trail {
    jm_block *block;
    jm_stmt *stmt;
    const struct trail *outer;
} trail;

typedef struct router {
    jm_module *module;
    jm_kernel *kernel;
    jm_facts facts;
    /* The latest fetch into L1, and the statement that it follows. */
    jm_stmt *fetch;
    const jm_stmt *fetched_after;
} router;

static jm_buffer *new_workspace(const router *self, const jm_buffer *mirrored, jm_dtype dtype, jm_loc loc)
{
    jm_module *module = self->module;
    if (mirrored->rank == JUMAR_MAX_RANK)
        jm_refuse(module, loc, "`%s` has too many dimensions to pass between cores", mirrored->name);
    size_t size = strlen(mirrored->name) + sizeof "workspace_";
    char *name = jm_alloc(module->arena, size, 1);
    snprintf(name, size, "workspace_%s", mirrored->name);
    jm_buffer *workspace = jm_new_buffer(module, name, dtype, JM_GM, loc);
    workspace->shape[workspace->rank++] = self->kernel->grid;
    for (int d = 0; d < mirrored->rank; d++)
        workspace->shape[workspace->rank++] = mirrored->shape[d];
    workspace->param = module->params.count;
    JM_PUSH(module->arena, module->params, (jm_param){.tensor = workspace, .is_hidden = true});
    return workspace;
}

static const jm_ref *mirror(jm_module *module, jm_buffer *workspace, const jm_ref *region)
{
    jm_ref *image = jm_whole(module, workspace);
    image->start[0] = jm_builtin_value(module, JM_BLOCK_ID);
    image->extent[0] = jm_int(module, 1);
    for (int d = 0; d < region->buffer->rank; d++) {
        image->start[d + 1] = region->start[d];
        image->extent[d + 1] = region->extent[d];
    }
    return image;
}

static jm_stmt *new_copy(jm_module *module, jm_loc loc, const jm_ref *to, const jm_ref *from,
                         const jm_expr *relu)
{
    return jm_new_op(module, JM_OP_COPY, loc,
                     JM_ARGS({.ref = to}, {.ref = from}, {.expr = jm_int(module, 0)}, {.expr = relu},
                             {.expr = jm_bool(module, false)}));
}

/* The whole matrix that a region lies in. */
static jm_ref *whole_tile(jm_module *module, const jm_ref *region)
{
    jm_ref *tile = jm_copy_ref(module, region);
    for (int d = (int)jm_max(region->buffer->rank - 2, 0); d < region->buffer->rank; d++) {
        tile->start[d] = jm_int(module, 0);
        tile->extent[d] = region->buffer->shape[d];
    }
    return tile;
}

/* The rectangle of its matrix that a region can lie in. Other copies may fill the rest. */
static const jm_ref *reach_of(const router *self, const jm_ref *region)
{
    jm_module *module = self->module;
    jm_ref *tile = whole_tile(module, region);
    for (int d = (int)jm_max(region->buffer->rank - 2, 0); d < region->buffer->rank; d++) {
        int64_t first = jm_max(jm_range_of(&self->facts, region->start[d]).least, 0);
        int64_t end =
            jm_min(jm_range_of(&self->facts, jm_add(module, region->start[d], region->extent[d])).most,
                   region->buffer->shape[d]->value.i);
        tile->start[d] = jm_int(module, first);
        tile->extent[d] = jm_int(module, jm_max(end - first, 0));
    }
    return tile;
}

static bool has_user_scope(const trail *at)
{
    while (at && at->stmt->kind != JM_SCOPE)
        at = at->outer;
    return at;
}

/* Puts a statement of the other core next to `at`, which a scope of the user's must not hide. */
static void insert_beside(jm_module *module, const trail *at, jm_stmt *stmt, bool after)
{
    for (const trail *outer = at->outer; has_user_scope(outer); outer = outer->outer) {
        if (outer->stmt->kind != JM_SCOPE)
            jm_refuse(module, stmt->loc,
                      "a copy between UB and the Cube core's memories needs both cores, so it cannot stand "
                      "in a loop or branch of one core's scope: "
                      "go through a workspace tensor with cross-core flags");
        at = outer;
    }
    (after ? jm_insert_after : jm_insert_before)(at->block, at->stmt, stmt);
}

static bool is_written_before(const trail *at, const jm_buffer *storage)
{
    for (; at; at = at->outer)
        for (const jm_stmt *stmt = at->block->first; stmt != at->stmt; stmt = stmt->next)
            if (jm_effect_within(stmt, storage) & JM_WRITES)
                return true;
    return false;
}

/* Upstream fetches just before the first reader in the text, even when that stands before the copy. A reader
 * that has an earlier value to read is left with it. */
static jm_stmt *earlier_reader(const trail *at, const jm_buffer *storage)
{
    if (is_written_before(at->outer, storage))
        return NULL;
    for (jm_stmt *stmt = at->block->first; stmt != at->stmt; stmt = stmt->next) {
        jm_effect effect = jm_effect_within(stmt, storage);
        if (effect)
            return effect == JM_READS ? stmt : NULL;
    }
    return NULL;
}

/* Rows that arrive one by one, in a loop that does not use them, are fetched together after it. */
static void route_to_l1(router *self, const trail *at)
{
    jm_module *module = self->module;
    jm_stmt *copy = at->stmt;
    const jm_ref *part = copy->args[0].ref, *fetched = part, *tile = reach_of(self, part);
    const jm_buffer *storage = part->buffer->storage;
    if (jm_ref_depends_on(&self->facts, part, NULL))
        fetched = tile;
    for (const trail *outer = at->outer; outer && !(jm_effect_within(outer->stmt, storage) & JM_READS);
         outer = outer->outer) {
        if (outer->stmt->kind != JM_FOR || !jm_ref_depends_on(&self->facts, part, outer->stmt->var))
            continue;
        if (jm_ref_depends_on(&self->facts, tile, outer->stmt->var))
            break;
        at = outer;
        fetched = tile;
    }
    /* Branches of one loop that each fill some of the rows share a fetch. */
    if (self->fetched_after == at->stmt && jm_same_ref(self->fetch->args[0].ref, fetched)) {
        copy->args[0].ref = mirror(module, self->fetch->args[1].ref->buffer, part);
        return;
    }
    jm_buffer *workspace = new_workspace(self, part->buffer, part->buffer->dtype, copy->loc);
    jm_stmt *reader = earlier_reader(at, storage);
    copy->args[0].ref = mirror(module, workspace, part);
    self->fetched_after = at->stmt;
    self->fetch =
        new_copy(module, copy->loc, fetched, mirror(module, workspace, fetched), jm_bool(module, false));
    insert_beside(module, reader ? &(trail){at->block, reader, at->outer} : at, self->fetch, !reader);
}

static void route_to_ub(const router *self, const trail *at)
{
    jm_module *module = self->module;
    jm_stmt *copy = at->stmt;
    const jm_ref *part = copy->args[1].ref;
    const jm_ref *sent = jm_ref_depends_on(&self->facts, part, NULL) ? whole_tile(module, part) : part;
    jm_buffer *workspace = new_workspace(self, part->buffer, copy->args[0].ref->buffer->dtype, copy->loc);
    jm_stmt *send = new_copy(module, copy->loc, mirror(module, workspace, sent), sent, copy->args[3].expr);
    copy->args[1].ref = mirror(module, workspace, part);
    copy->args[3].expr = jm_bool(module, false);
    const trail *scope = at->outer;
    while (scope && scope->stmt->kind != JM_SCOPE)
        scope = scope->outer;
    if (!scope || scope->stmt->core == JM_VECTOR) {
        insert_beside(module, at, send, false);
        return;
    }
    jm_insert_before(at->block, copy, send);
    jm_remove(at->block, copy);
    insert_beside(module, &(trail){at->block, send, at->outer}, copy, true);
}

static void route_block(router *self, jm_block *block, const trail *outer)
{
    for (jm_stmt *stmt = block->first, *next; stmt; stmt = next) {
        next = stmt->next;
        trail here = {block, stmt, outer};
        route_block(self, &stmt->body, &here);
        route_block(self, &stmt->otherwise, &here);
        if (!jm_is_op(stmt, JM_OP_COPY))
            continue;
        const jm_ref *to = stmt->args[0].ref, *from = stmt->args[1].ref;
        if (to->kind == JM_REGION && to->buffer->space == JM_L1 && from->buffer->space == JM_UB)
            route_to_l1(self, &here);
        else if (from->kind == JM_REGION && from->buffer->space == JM_L0C && to->buffer->space == JM_UB)
            route_to_ub(self, &here);
    }
}

/* A fetch waits for the other core, so it comes as late as it can: the other core may first need what this
 * one does in between. */
static void delay_fetches(jm_module *module, jm_block *block)
{
    for (jm_stmt *stmt = block->last, *previous; stmt; stmt = previous) {
        previous = stmt->prev;
        delay_fetches(module, &stmt->body);
        delay_fetches(module, &stmt->otherwise);
        int param = jm_is_copy(stmt) ? stmt->args[1].ref->buffer->param : -1;
        if (param < 0 || !module->params.items[param].is_hidden)
            continue;
        const jm_ref *to = stmt->args[0].ref;
        jm_stmt *user = stmt->next;
        while (user && !jm_effect_within(user, to->buffer->storage) && !jm_may_jump(user))
            user = user->next;
        if (user && jm_is_pure(jm_offset(module, to)) && jm_is_pure(jm_offset(module, stmt->args[1].ref))) {
            jm_remove(block, stmt);
            jm_insert_before(block, user, stmt);
        }
    }
}

void jm_pass_insert_workspaces(jm_module *module, jm_kernel *kernel)
{
    if (module->dialect != JM_ADAPTER)
        return;
    route_block(&(router){module, kernel, .facts = jm_gather_facts(module, kernel)}, &kernel->body, NULL);
    delay_fetches(module, &kernel->body);
}
