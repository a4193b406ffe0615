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

static void emit_shared(jm_emitter *e, const jm_warp_loop *choice)
{
    JM_EACH (outcome, choice->outcomes)
        if (outcome->combine == JM_FN_ADD)
            jm_cu_line(e, "start_sums<Team, %s>(%s);", jm_dtypes[outcome->registers->dtype].text,
                       jm_cu_buffer_name(e, outcome->registers->storage));
    open_loop(e, choice->loop);
    jm_cu_line(e, "using Team = Warp;");
    jm_cu_emit_block(e, &choice->loop->body);
    jm_cu_line(e, "}");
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
