#include "ir/flow.h"

enum { MAX_SPANS = 16 };

/* Bytes from `start` on. */
typedef struct span {
    jm_linear start;
    int64_t bytes;
    const jm_ref *gapped; /* set when only this very reference is covered, and not all of the bytes */
} span;

/* What has certainly been written. Forgetting some is safe. */
typedef struct coverage {
    int count;
    span spans[MAX_SPANS];
    const jm_ref *in_first_ub; /* the latest that the Cube core wrote for the first Vector core alone */
} coverage;

typedef struct flow {
    const jm_facts *facts;
    const jm_buffer *storage;
    const jm_stmt *skipped; /* whose writes are in question, so that it ends all coverage */
    const jm_stmt *loop;    /* the innermost that was entered */
    coverage *written;
    bool is_exposed;
} flow;

typedef struct effect_search {
    const jm_buffer *storage;
    unsigned effect;
} effect_search;

static void add_effect(void *context, const jm_ref *ref, jm_effect effect)
{
    effect_search *self = context;
    if (ref->buffer->storage == self->storage)
        self->effect |= effect;
}

jm_effect jm_effect_within(const jm_stmt *stmt, const jm_buffer *storage)
{
    effect_search self = {storage, 0};
    jm_visit_stmt(&(jm_visitor){&self, .ref = add_effect}, (jm_stmt *)stmt);
    return (jm_effect)(self.effect & JM_MODIFIES);
}

typedef struct change_search {
    const jm_stmt *loop;
    bool changes;
} change_search;

static void note_change(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    change_search *self = context;
    self->changes |= (jm_effect_within(self->loop, ref->buffer->storage) & JM_WRITES) != 0;
}

bool jm_loads_what_changes(const jm_expr *expr, const jm_stmt *loop)
{
    change_search self = {loop, false};
    jm_visit_expr(&(jm_visitor){&self, .ref = note_change}, expr);
    return self.changes;
}

static bool add_core(void *context, jm_stmt *stmt)
{
    effect_search *self = context;
    if (stmt->kind == JM_SCOPE && jm_effect_within(stmt, self->storage))
        self->effect |= JM_BIT(stmt->core);
    return stmt->kind != JM_SCOPE;
}

bool jm_is_shared(const jm_kernel *kernel, const jm_buffer *storage)
{
    effect_search cores = {storage, 0};
    jm_visit_block(&(jm_visitor){&cores, .stmt = add_core}, &kernel->body);
    return cores.effect == JM_BOTH_CORES;
}

static bool block_contains(const jm_block *block, const jm_stmt *inner)
{
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next)
        if (jm_contains(stmt, inner))
            return true;
    return false;
}

bool jm_contains(const jm_stmt *outer, const jm_stmt *inner)
{
    return outer == inner || block_contains(&outer->body, inner) || block_contains(&outer->otherwise, inner);
}

bool jm_block_may_jump(const jm_block *block)
{
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next)
        if (jm_may_jump(stmt))
            return true;
    return false;
}

bool jm_may_jump(const jm_stmt *stmt)
{
    if (jm_is_loop(stmt))
        return false;
    return stmt->kind == JM_BREAK || stmt->kind == JM_CONTINUE || jm_block_may_jump(&stmt->body) ||
           jm_block_may_jump(&stmt->otherwise);
}

/* The elements from the first to the last that a reference can name, and whether it names them all. */
static int64_t hull_of(const jm_facts *facts, const jm_ref *ref, bool *is_dense)
{
    const jm_expr *extents[JUMAR_MAX_RANK] = {ref->rows, ref->cols},
                  *strides[JUMAR_MAX_RANK] = {ref->pitch, ref->step};
    int axes = ref->kind == JM_WINDOW ? 2 : ref->kind == JM_REGION ? ref->buffer->rank : 0;
    for (int d = 0; ref->kind == JM_REGION && d < axes; d++) {
        extents[d] = ref->extent[d];
        strides[d] = jm_stride(facts->module, ref->buffer, d);
    }
    const int64_t limit = INT32_MAX;
    int64_t hull = 1;
    *is_dense = true;
    while (axes-- > 0) {
        int64_t extent = jm_min(jm_range_of(facts, extents[axes]).most, limit);
        int64_t stride = jm_max(0, jm_min(jm_range_of(facts, strides[axes]).most, limit));
        if (extent <= 1)
            continue;
        *is_dense &= stride == hull;
        hull = jm_min(hull + (extent - 1) * stride, limit);
    }
    return hull;
}

static bool span_of(const jm_facts *facts, const jm_ref *ref, span *result)
{
    int size = jm_size_of(ref->buffer->dtype);
    const jm_expr *offset = jm_offset(facts->module, ref);
    jm_linear elements = jm_linear_of(facts, offset);
    bool is_dense;
    *result = (span){.bytes = hull_of(facts, ref, &is_dense) * size};
    result->gapped = is_dense ? NULL : ref;
    bool is_exact = jm_is_pure(offset) && jm_add_linear(&result->start, &elements, size);
    if (!is_exact)
        *result = (span){.bytes = INT32_MAX};
    return is_exact;
}

static bool covers(const flow *self, const span *written, const span *read)
{
    if (written->gapped)
        return read->gapped && jm_same_ref(written->gapped, read->gapped);
    if (!written->start.count && !written->start.constant &&
        written->bytes >= jm_element_count(self->storage) * jm_size_of(self->storage->dtype))
        return true;
    jm_linear distance = read->start;
    if (!jm_add_linear(&distance, &written->start, -1))
        return false;
    jm_range range = jm_linear_range(self->facts, &distance);
    return range.least >= 0 && range.most <= written->bytes - read->bytes;
}

static bool is_covered(const flow *self, const coverage *written, const span *read)
{
    for (int i = 0; i < written->count; i++)
        if (covers(self, &written->spans[i], read))
            return true;
    return false;
}

static void add_span(const flow *self, coverage *written, span added)
{
    if (is_covered(self, written, &added))
        return;
    for (int i = 0; i < written->count && !added.gapped; i++) {
        span *known = &written->spans[i];
        jm_linear distance = added.start;
        if (known->gapped || !jm_add_linear(&distance, &known->start, -1) || distance.count)
            continue;
        if (distance.constant >= 0 && distance.constant <= known->bytes) {
            known->bytes = jm_max(known->bytes, distance.constant + added.bytes);
            return;
        }
    }
    if (written->count < MAX_SPANS)
        written->spans[written->count++] = added;
}

static void note_read(void *context, const jm_ref *ref, jm_effect effect)
{
    flow *self = context;
    span read;
    if (ref->buffer->storage != self->storage || !(effect & JM_READS))
        return;
    span_of(self->facts, ref, &read);
    self->is_exposed |= !is_covered(self, self->written, &read);
}

static void note_write(void *context, const jm_ref *ref, jm_effect effect)
{
    flow *self = context;
    span written;
    if (ref->buffer->storage == self->storage && effect & JM_WRITES && span_of(self->facts, ref, &written))
        add_span(self, self->written, written);
}

/* What two Vector cores write between them, when the second's window adjoins the first's; else the window. */
static const jm_ref *both_halves(const jm_facts *facts, const jm_ref *half)
{
    jm_module *module = facts->module;
    jm_rewriter on_first = jm_on_first_vector(module);
    jm_ref *whole = jm_copy_ref(module, jm_rewrite_ref(&on_first, half));
    const jm_expr **extents[] = {&whole->cols, &whole->rows},
                  *vector = jm_builtin_value(module, JM_VECTOR_ID);
    for (int back = 0, d = half->buffer->rank - 1; back < 2 && d >= 0; back++, d--) {
        const jm_expr *end = jm_binary(module, JM_FN_ADD, whole->start[d],
                                       jm_binary(module, JM_FN_MUL, vector, *extents[back]));
        if (jm_provably_equal(facts, half->start[d], end)) {
            *extents[back] = jm_binary(module, JM_FN_MUL, *extents[back], jm_int(module, 2));
            return whole;
        }
    }
    return half;
}

/* The 950's links: two Vector cores fill one L1, and the Cube core must fill both of their UBs. */
static bool follow_link(flow *self, const jm_stmt *stmt)
{
    if (stmt->kind != JM_OP || (stmt->op != JM_OP_UB_TO_L1 && stmt->op != JM_OP_L0C_TO_UB) ||
        self->facts->kernel->vectors != 2)
        return false;
    const jm_ref *target = stmt->args[0].ref, **first = &self->written->in_first_ub;
    if (stmt->op == JM_OP_UB_TO_L1)
        note_write(self, both_halves(self->facts, target), JM_WRITES);
    else if (jm_equals(stmt->args[2].expr, 0))
        *first = target;
    else if (jm_equals(stmt->args[2].expr, 1) && *first && jm_same_ref(*first, target))
        note_write(self, target, JM_WRITES);
    return true;
}

static bool holds_on_first_trip(const flow *self, const jm_expr *condition)
{
    const jm_stmt *loop = self->loop;
    return loop && loop->kind == JM_FOR &&
           jm_equals(jm_simplify(self->facts,
                                 jm_substitute(self->facts->module, condition, loop->var, loop->start)),
                     1);
}

static bool varies_with(const flow *self, const span *part, const jm_var *var)
{
    return jm_factor_of(&part->start, var) || jm_is_nonlinear_in(self->facts, &part->start, var);
}

static void follow(flow *self, const jm_stmt *stmt);

static coverage *follow_block(flow *self, const jm_block *block, const coverage *before)
{
    coverage *outer = self->written, *inner = JM_NEW(self->facts->module->arena, coverage);
    *inner = *before;
    self->written = inner;
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next)
        follow(self, stmt);
    self->written = outer;
    return inner;
}

/* What is written on a loop's first trip, at a place that does not move, stays written on the others. */
static void follow_branch(flow *self, const jm_stmt *branch)
{
    const coverage *taken = follow_block(self, &branch->body, self->written);
    for (int i = 0; i < taken->count && holds_on_first_trip(self, branch->value); i++)
        if (!varies_with(self, &taken->spans[i], self->loop->var))
            add_span(self, self->written, taken->spans[i]);
    const coverage *other = follow_block(self, &branch->otherwise, self->written);
    for (int i = 0; i < taken->count; i++)
        if (is_covered(self, other, &taken->spans[i]))
            add_span(self, self->written, taken->spans[i]);
}

static void follow_loop(flow *self, const jm_stmt *loop)
{
    const jm_stmt *outer = self->loop;
    self->loop = loop;
    const coverage *inner = follow_block(self, &loop->body, self->written);
    self->loop = outer;
    if (loop->kind != JM_FOR || jm_block_may_jump(&loop->body))
        return;
    jm_range trips = jm_difference_range(self->facts, loop->value, loop->start);
    jm_linear first = jm_linear_of(self->facts, loop->start),
              index = jm_linear_of(self->facts, jm_use(self->facts->module, loop->var));
    for (int i = 0; i < inner->count && trips.least > 0; i++) {
        span part = inner->spans[i];
        int64_t stride = jm_factor_of(&part.start, loop->var);
        if (jm_is_nonlinear_in(self->facts, &part.start, loop->var) || stride < 0 || stride > part.bytes ||
            (stride && part.gapped))
            continue;
        part.bytes = jm_min(part.bytes + stride * (jm_min(trips.least, INT32_MAX) - 1), INT32_MAX);
        if (jm_add_linear(&part.start, &index, -stride) && jm_add_linear(&part.start, &first, stride))
            add_span(self, self->written, part);
    }
}

static void follow(flow *self, const jm_stmt *stmt)
{
    bool holds_skipped = self->skipped && jm_contains(stmt, self->skipped);
    if (holds_skipped && stmt->kind != JM_SCOPE)
        self->written->count = 0;
    if (stmt == self->skipped || self->is_exposed || !jm_effect_within(stmt, self->storage))
        return;
    int init = stmt->kind == JM_OP ? jm_operand_named(stmt->op, "init") : -1;
    span cleared;
    if (init >= 0 && holds_on_first_trip(self, stmt->args[init].expr) &&
        span_of(self->facts, stmt->args[0].ref, &cleared) && !varies_with(self, &cleared, self->loop->var))
        note_write(self, stmt->args[0].ref, JM_WRITES);
    jm_visit_parts(&(jm_visitor){self, .ref = note_read}, stmt);
    if (!follow_link(self, stmt))
        jm_visit_parts(&(jm_visitor){self, .ref = note_write}, stmt);
    if (stmt->kind == JM_IF)
        follow_branch(self, stmt);
    else if (jm_is_loop(stmt))
        follow_loop(self, stmt);
    else
        for (const jm_stmt *child = stmt->body.first; child; child = child->next)
            follow(self, child);
}

static bool is_exposed(const jm_facts *facts, const jm_stmt *first, const jm_stmt *last,
                       const jm_stmt *skipped, const jm_buffer *storage)
{
    flow self = {facts, storage, skipped, .written = JM_NEW(facts->module->arena, coverage)};
    for (const jm_stmt *stmt = first; stmt; stmt = stmt == last ? NULL : stmt->next)
        follow(&self, stmt);
    return self.is_exposed;
}

bool jm_reads_before_writing(const jm_facts *facts, const jm_stmt *first, const jm_stmt *last,
                             const jm_buffer *storage)
{
    return is_exposed(facts, first, last, NULL, storage);
}

bool jm_is_read_after(const jm_facts *facts, const jm_block *program, const jm_stmt *loop,
                      const jm_buffer *storage)
{
    return is_exposed(facts, program->first, program->last, loop, storage);
}
