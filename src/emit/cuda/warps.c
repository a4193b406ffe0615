/* Loops in which each warp works by itself, as divide.c has chosen. */
#include "emit/cuda/emitter.h"

#include <inttypes.h>

/* Where the count is constant, all warps go round alike. The compiler then knows that they stay converged. */
static void open_loop(jm_emitter *e, const jm_stmt *loop)
{
    int64_t trips = jm_cu_constant_trips(loop);
    int warps = e->kernel->threads / JM_WARP_THREADS;
    if (trips < 0 || trips > INT32_MAX) {
        jm_cu_open_loop(e, loop, "Team::rank() / 32", "Team::size / 32");
        return;
    }
    jm_cu_line(e, "#pragma unroll 1");
    jm_cu_line(e, "for (u32 round = 0; round < %" PRId64 "; round += %d) {", trips, warps);
    jm_cu_line(e, "const u32 trip = round + Team::rank() / 32;");
    if (trips % warps != 0)
        jm_cu_line(e, "if (trip >= %" PRId64 ") break;", trips);
    jm_cu_line(e, "const %s %s = %s + trip;", jm_dtypes[loop->var->dtype].text, jm_cu_var_name(e, loop->var),
               jm_cu_expr_as(e, loop->var->dtype, loop->start));
}

static void open_slots(jm_emitter *e)
{
    jm_cu_line(e, "#pragma unroll");
    jm_cu_line(e, "for (int slot = 0; slot < %d; slot++) {", e->abreast);
}

void jm_cu_emit_abreast(jm_emitter *e, const jm_stmt *stmt)
{
    if (stmt->kind == JM_LET)
        jm_cu_declare_slotted(e, stmt->var, e->abreast);
    open_slots(e);
    jm_cu_emit_stmt(e, stmt);
    jm_cu_line(e, "}");
}

/* Each iteration at hand has its own copy of the registers that only the loop uses. They hide the core's. */
static void declare_registers(jm_emitter *e, const jm_warp_loop *choice)
{
    jm_uses uses = jm_cu_all_uses(e->module, choice->loop);
    JM_EACH (use, uses) {
        const jm_buffer *storage = use->ref->buffer->storage;
        bool is_new = storage->space == JM_REGISTERS && use->effect & JM_WRITES && !e->has_slots[storage->id];
        JM_EACH (total, choice->outcomes)
            is_new &= total->registers->storage != storage;
        if (is_new)
            jm_cu_line(e, "u64 %s[%d][%" PRId64 "] = {};", jm_cu_buffer_name(e, storage), e->abreast,
                       jm_cu_register_count(storage));
        e->has_slots[storage->id] |= is_new;
    }
}

static void open_loop_abreast(jm_emitter *e, const jm_warp_loop *choice)
{
    const jm_stmt *loop = choice->loop;
    int warps = e->kernel->threads / JM_WARP_THREADS;
    e->abreast = choice->abreast;
    jm_cu_line(e, "#pragma unroll 1");
    jm_cu_line(e, "for (u32 round = 0; round < %" PRId64 "; round += %d) {", jm_cu_constant_trips(loop),
               warps * e->abreast);
    jm_cu_declare_slotted(e, loop->var, e->abreast);
    open_slots(e);
    jm_cu_line(e, "%s[slot] = %s + round + slot * %d + Team::rank() / 32;", jm_cu_var_name(e, loop->var),
               jm_cu_expr_text(e, loop->start), warps);
    jm_cu_line(e, "}");
    declare_registers(e, choice);
}

static void emit_shared(jm_emitter *e, const jm_warp_loop *choice)
{
    JM_EACH (outcome, choice->outcomes)
        if (outcome->combine == JM_FN_ADD)
            jm_cu_line(e, "start_sums<Team, %s>(%s);", jm_dtypes[outcome->registers->dtype].text,
                       jm_cu_buffer_name(e, outcome->registers->storage));
    if (choice->abreast > 1)
        open_loop_abreast(e, choice);
    else
        open_loop(e, choice->loop);
    jm_cu_line(e, "using Team = Warp;");
    jm_cu_emit_block(e, &choice->loop->body);
    jm_cu_line(e, "}");
    e->abreast = 0;
    memset(e->has_slots, 0, (size_t)e->module->buffers.count);
}

static void emit_alone(jm_emitter *e, const jm_stmt *loop)
{
    jm_cu_line(e, "if (is_first_warp()) {");
    jm_cu_line(e, "using Team = Warp;");
    jm_cu_emit_serial(e, loop);
    jm_cu_line(e, "}");
}

static void emit_loop(jm_emitter *e, const jm_warp_loop *choice)
{
    jm_uses uses = jm_cu_all_uses(e->module, choice->loop);
    jm_cu_order(e, &uses, false);
    jm_pending outside = e->pending;
    e->pending = jm_cu_nothing_pending(e);
    e->level = JM_BY_WARP;
    if (choice->is_shared)
        emit_shared(e, choice);
    else
        emit_alone(e, choice->loop);
    e->level = JM_BY_BLOCK;
    e->pending = outside;
    JM_EACH (outcome, choice->outcomes)
        jm_cu_line(e, "combine_warps<Team, %s, %s>(%s, shared_memory + %" PRId64 ");",
                   jm_dtypes[outcome->registers->dtype].text, jm_cu_function_text(e, outcome->combine),
                   jm_cu_buffer_name(e, outcome->registers->storage), e->plan->exchange_offset);
}

bool jm_cu_emit_for_warps(jm_emitter *e, const jm_stmt *loop)
{
    JM_EACH (choice, e->plan->warp_loops)
        if (choice->loop == loop) {
            emit_loop(e, choice);
            return true;
        }
    return false;
}
