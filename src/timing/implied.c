/* Order that is not in the program, but that a compiler for the chip would add: the vendor's, and upstream's
 * under TL_ASCEND_AUTO_SYNC. Both go by whole buffers. */
#include "timing/clock.h"

/* A table that fills up starts afresh. Buffers never share a slot, since which of them did would depend on
 * where the host had put them. */
static jm_buffer_uses *uses_of(jm_core_clock *core, const jm_placement *buffer)
{
    for (size_t slot = (uintptr_t)buffer / sizeof *buffer;; slot++) {
        jm_buffer_uses *uses = &core->uses[slot % JM_BUFFER_SLOTS];
        if (uses->buffer == buffer)
            return uses;
        if (uses->buffer)
            continue;
        if (core->buffer_count++ < JM_BUFFER_SLOTS * 3 / 4) {
            uses->buffer = buffer;
            return uses;
        }
        memset(core->uses, 0, sizeof core->uses);
        core->buffer_count = 0;
        return uses_of(core, buffer);
    }
}

/* Whether the pipe's next instruction could start before that one is over. */
static bool is_unordered(const jm_core_clock *core, jm_pipe pipe, jm_ticket ticket)
{
    return ticket >> 3 > jm_max(core->awaited[pipe][ticket & 7], core->awaited[JM_PIPE_S][ticket & 7]);
}

/* The vendor's compiler separates Vector instructions that depend on each other. */
static unsigned vendor_order(const jm_core_clock *core, const jm_buffer_uses *uses, bool writes)
{
    bool after_write = (uses->write & 7) == JM_PIPE_V && is_unordered(core, JM_PIPE_V, uses->write);
    bool after_read = writes && (uses->read & 7) == JM_PIPE_V && is_unordered(core, JM_PIPE_V, uses->read);
    return after_write || after_read ? JM_BIT(JM_PIPE_V) : 0;
}

/* Upstream remembers one access to each buffer. Its wait comes straight after its set, and so is for all that
 * the other pipe has been given. Versions are left to the flags that rotate them. */
static unsigned upstream_order(const jm_core_clock *core, jm_pipe pipe, const jm_placement *buffer,
                               const jm_buffer_uses *uses, bool writes)
{
    bool conflicts = buffer->versions <= 1 && (writes || uses->last == uses->write);
    return conflicts && is_unordered(core, pipe, uses->last) ? JM_BIT(uses->last & 7) : 0;
}

void jm_imply_order(const jm_launch *launch, jm_core_clock *core, const jm_instruction *instruction,
                    jm_record *record)
{
    const jm_operand_info *roles = jm_ops[instruction->op].operands;
    jm_pipe pipe = record->pipe;
    bool is_ordered_by_vendor = pipe == JM_PIPE_V && jm_runs_in_order(launch, JM_PIPE_V);
    unsigned earlier = 0; /* the pipes whose work so far must be over */
    for (int i = 0; i < instruction->operand_count; i++) {
        const jm_placement *buffer = instruction->operands[i].view.buffer;
        bool writes = roles[i].effect & JM_WRITES;
        if (buffer && is_ordered_by_vendor)
            earlier |= vendor_order(core, uses_of(core, buffer), writes);
        if (buffer && launch->syncs_as_upstream)
            earlier |= upstream_order(core, pipe, buffer, uses_of(core, buffer), writes);
    }
    for (int i = 0; i < instruction->operand_count; i++) {
        const jm_placement *buffer = instruction->operands[i].view.buffer;
        if (!buffer)
            continue;
        jm_buffer_uses *uses = uses_of(core, buffer);
        *(roles[i].effect & JM_WRITES ? &uses->write : &uses->read) = uses->last = core->latest_ticket;
    }
    record->is_serial = earlier & JM_BIT(pipe);
    record->follows = (uint8_t)(earlier & ~JM_BIT(pipe));
    for (; earlier; earlier &= earlier - 1) {
        jm_pipe source = (jm_pipe)__builtin_ctz(earlier);
        core->awaited[pipe][source] = core->positions[source] - (source == pipe);
    }
}

static void hold_scalar_unit(jm_seat *seat, int core_index, jm_ticket ticket, int line)
{
    jm_core_clock *core = &seat->cores[core_index];
    if (!is_unordered(core, JM_PIPE_S, ticket))
        return;
    core->awaited[JM_PIPE_S][ticket & 7] = ticket >> 3;
    jm_add_implied_wait(seat, core_index, ticket, line);
}

void jm_imply_scalar_order(jm_seat *seat, const jm_scalar_access *access, bool writes, int line)
{
    jm_core_clock *core = &seat->cores[access->core_index];
    const jm_buffer_uses *uses = uses_of(core, access->buffer);
    hold_scalar_unit(seat, access->core_index, core->latest_task, line);
    hold_scalar_unit(seat, access->core_index, uses->write, line);
    hold_scalar_unit(seat, access->core_index, writes ? uses->read : 0, line);
}

void jm_imply_barriers(jm_seat *seat, int core_index, int line, int64_t count)
{
    jm_core_clock *core = &seat->cores[core_index];
    for (jm_pipe pipe = JM_PIPE_V; pipe < JM_PIPE_COUNT; pipe++)
        hold_scalar_unit(seat, core_index, jm_ticket_of(core->positions[pipe], pipe), line);
    core->scalar_work += (double)count * seat->clock->rates->barrier_all;
}
