/* Upstream gives a buffer versions when each trip writes it first, however little of it. The rest is then
 * read from another version, which matters if it holds anything: from before the loop, or from an earlier
 * trip. */
#include "pass/partial_rewrite.h"

#include "ir/flow.h"
#include "pass/region.h"

typedef struct survey {
    const jm_facts *facts;
    const jm_stmt *loop;
    const jm_buffer *storage;
    const jm_stmt *stmt, *first, *reader; /* the current one, and the loop's first and last to touch it */
    bool is_inside, starts_with_write, is_vague, leaves_values;
} survey;

static void note_access(void *context, const jm_ref *ref, jm_effect effect)
{
    survey *self = context;
    if (ref->buffer->storage != self->storage || effect == JM_NO_EFFECT)
        return;
    if (!self->is_inside) {
        self->leaves_values |= !self->first && effect & JM_WRITES;
        return;
    }
    if (!self->first) {
        self->first = self->stmt;
        self->starts_with_write = effect == JM_WRITES;
    }
    self->reader = effect & JM_READS ? self->stmt : self->reader;
    self->leaves_values |= effect & JM_WRITES && jm_ref_depends_on(self->facts, ref, self->loop->var);
    /* What these touch is not known here, so they may well rewrite all that is read. */
    self->is_vague |= jm_has_form(self->stmt, JM_FORM_SIMD);
}

static bool is_constant(const jm_expr *value)
{
    return value->kind == JM_EXPR_CAST ? is_constant(value->args[0]) : value->kind == JM_EXPR_CONST;
}

static bool enter(void *context, jm_stmt *stmt)
{
    survey *self = context;
    self->stmt = stmt;
    if (stmt == self->loop) {
        self->is_inside = true;
        jm_visit_block(&(jm_visitor){self, enter, .ref = note_access}, &stmt->body);
        self->is_inside = false;
        return false;
    }
    if (self->is_inside && !self->first && stmt->kind == JM_IF &&
        jm_effect_within(stmt, self->storage) & JM_WRITES)
        self->is_vague = true;
    /* A fill before the loop reaches every version. */
    bool fills = stmt->kind == JM_TASK ? stmt->task == JM_TASK_SCALAR
                                       : stmt->kind == JM_STORE && is_constant(stmt->value);
    return self->is_inside || !fills;
}

void jm_warn_of_partial_rewrite(const jm_facts *facts, const jm_block *program, const jm_stmt *loop,
                                const jm_buffer *storage)
{
    survey found = {.facts = facts, .loop = loop, .storage = storage};
    jm_visit_block(&(jm_visitor){&found, enter, .ref = note_access}, program);
    if (!found.starts_with_write || !found.reader || !found.leaves_values || found.is_vague)
        return;
    jm_diag diag =
        jm_warn(facts->module, found.first->loc,
                "each trip rewrites only part of `%s`, and upstream would read the rest from another "
                "version of it",
                storage->name);
    jm_note(diag, found.reader->loc, "this may read what the trip has not written");
    jm_fix(diag, "keep it to one version, with T.annotate_buffer_versions({%s: 1})", storage->name);
}
