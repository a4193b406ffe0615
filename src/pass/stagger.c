/* A loop whose data goes from one kind of core to the other and back would have them take turns, because each
 * pipe runs in order. Where the script allows it, the body is cut where the data comes back, and the second
 * part runs one trip late: first(0), then first(i) and second(i - 1), and at last second(n - 1). */
#include "ir/build.h"
#include "ir/depend.h"
#include "ir/flow.h"
#include "pass/cores.h"

static bool is_asked_for(const jm_stmt *loop)
{
    for (const jm_stmt *stmt = loop->body.first; stmt; stmt = stmt->next)
        if (jm_is_op(stmt, JM_OP_STAGGER))
            return loop->kind == JM_FOR && !jm_block_may_jump(&loop->body);
    return false;
}

/* The last statement with which a kind of core takes over again, the Cube core for choice. */
static jm_stmt *find_return(const jm_stmt *loop)
{
    jm_stmt *returns[JM_CORE_KINDS] = {NULL, NULL};
    unsigned seen = 0, previous = 0;
    for (jm_stmt *stmt = loop->body.first; stmt; stmt = stmt->next) {
        unsigned cores = jm_cores_in(stmt);
        for (jm_core_kind core = JM_CUBE; core < JM_CORE_KINDS; core++)
            if (cores & seen & JM_BIT(core) && previous != JM_BIT(core))
                returns[core] = stmt;
        seen |= cores;
        previous = cores ? cores : previous;
    }
    return returns[JM_CUBE] ? returns[JM_CUBE] : returns[JM_VECTOR];
}

/* ---- Whether second(i) and first(i + 1) may change places ---- */

/* State that no buffer version can keep apart, and whatever shows the order. */
static bool note_obstacle(void *is_in_the_way, jm_stmt *stmt)
{
    bool shows_order =
        stmt->kind == JM_OP && (jm_ops[stmt->op].form == JM_FORM_DEBUG ||
                                (jm_ops[stmt->op].form == JM_FORM_SYNC && !stmt->is_generated));
    *(bool *)is_in_the_way |= shows_order ||
                              (stmt->kind == JM_STORE && stmt->ref->buffer->space == JM_LOCAL) ||
                              stmt->kind == JM_ASSIGN;
    return stmt->kind != JM_TASK;
}

static jm_effect effect_between(const jm_stmt *first, const jm_stmt *end, const jm_buffer *storage)
{
    unsigned effect = 0;
    for (; first != end; first = first->next)
        effect |= jm_effect_within(first, storage);
    return (jm_effect)effect;
}

static bool keeps_apart(const jm_facts *facts, jm_stmt *loop, const jm_stmt *cut, jm_buffer *storage)
{
    jm_effect first = effect_between(loop->body.first, cut, storage),
              second = effect_between(cut, NULL, storage);
    bool may_be_aliased = storage->address != JM_NO_ADDRESS && (first | second) & JM_WRITES;
    if (!first || !second || !((first | second) & JM_WRITES))
        return !may_be_aliased;
    if (!jm_is_on_chip(storage->space) || may_be_aliased)
        return false;
    bool is_scratch = !jm_reads_before_writing(facts, loop->body.first, cut->prev, storage) &&
                      !jm_reads_before_writing(facts, cut, NULL, storage) &&
                      !jm_is_read_after(facts, &facts->kernel->body, loop, storage);
    return (is_scratch && !jm_is_shared(facts->kernel, storage)) || jm_version_in_loop(facts, loop, storage);
}

jm_stmt *jm_plan_stagger(const jm_dependences *dependences, jm_stmt *loop)
{
    jm_stmt *cut = loop && is_asked_for(loop) ? find_return(loop) : NULL;
    if (!cut)
        return NULL;
    bool is_in_the_way = false;
    jm_visit_block(&(jm_visitor){&is_in_the_way, .stmt = note_obstacle}, &loop->body);
    /* The second part computes the first's values again. */
    for (const jm_stmt *stmt = loop->body.first; stmt != cut; stmt = stmt->next)
        if (stmt->kind == JM_LET)
            is_in_the_way |= jm_loads_what_changes(stmt->value, loop);
    JM_EACH (buffer, dependences->facts.module->buffers)
        if (!is_in_the_way && (*buffer)->storage == *buffer && (*buffer)->space != JM_REGISTERS)
            is_in_the_way = !keeps_apart(&dependences->facts, loop, cut, *buffer);
    return is_in_the_way ? NULL : cut;
}

/* ---- Writing it out ---- */

static void emit_part(jm_builder out, const jm_stmt *loop, const jm_stmt *cut, bool is_second,
                      const jm_expr *trip)
{
    jm_block part = jm_clone(out.module, &(jm_stmt){.kind = JM_SCOPE, .body = loop->body})->body;
    bool is_past_cut = false;
    jm_stmt *copy = part.first;
    for (const jm_stmt *stmt = loop->body.first; stmt; stmt = stmt->next) {
        jm_stmt *next = copy->next;
        is_past_cut |= stmt == cut;
        if (is_past_cut != is_second && (is_past_cut || stmt->kind != JM_LET))
            jm_remove(&part, copy);
        copy = next;
    }
    jm_substitute_in_block(out.module, &part, loop->var, jm_cast(out.module, loop->var->dtype, trip));
    jm_splice_before(out.block, NULL, &part);
}

void jm_stagger(jm_module *module, jm_block *around, jm_stmt *loop, const jm_stmt *cut)
{
    jm_block whole = {0}, steady = {0};
    jm_builder out = {module, &whole, loop->loc};
    const jm_expr *start = jm_emit_let(out, "first", loop->start),
                  *stop = jm_emit_let(out, "end", loop->value);
    const jm_expr *trip = jm_use(module, loop->var);
    out = jm_emit_if(out, jm_binary(module, JM_FN_LT, start, stop));
    emit_part(out, loop, cut, false, start);
    emit_part((jm_builder){module, &steady, loop->loc}, loop, cut, false, trip);
    emit_part((jm_builder){module, &steady, loop->loc}, loop, cut, true, jm_with(module, JM_FN_SUB, trip, 1));
    jm_stmt *before_loop = out.block->last;
    emit_part(out, loop, cut, true, jm_with(module, JM_FN_SUB, stop, 1));

    jm_splice_before(around, loop, &whole);
    jm_remove(around, loop);
    jm_insert_after(out.block, before_loop, loop);
    loop->start = jm_cast(module, loop->var->dtype, jm_with(module, JM_FN_ADD, start, 1));
    loop->value = stop;
    loop->body = steady;
}
