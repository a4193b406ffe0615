/* Finds accesses to UB in one simd task that need a mem_bar between them. Loads and stores run in order here,
 * but on the chip only a register that both use orders them. */
#include "vm/simd_port.h"

/* Each mask has a bit for each byte of the block. An epoch ends at any barrier. */
typedef struct logged_block {
    uint32_t epoch;
    uint32_t unseen; /* stored, and not yet sure to be seen by a load */
    uint32_t stored; /* in that epoch, from the register of the latest store */
    uint32_t loaded; /* in that epoch */
    int source;      /* that register's position in its array */
    const jm_step *store, *load;
} logged_block;

/* Only blocks from `first` to `end` have been cleared, so that a task pays for what it touches. */
typedef struct access_log {
    uint32_t epoch, seen_before; /* loads see the stores of the epochs before the second */
    int64_t first, end;
    logged_block blocks[];
} access_log;

size_t jm_access_log_bytes(const jm_chip *chip)
{
    return sizeof(access_log) +
           (size_t)(chip->architecture->capacity[JM_UB] / JM_BLOCK_BYTES) * sizeof(logged_block);
}

static access_log *log_of(const jm_batch *batch)
{
    return (access_log *)(batch->scratch + batch->task->access_log);
}

void jm_reset_access_log(const jm_batch *batch)
{
    *log_of(batch) = (access_log){.epoch = 1, .seen_before = 1};
}

/* A barrier of any kind counts against a later store: with a register that is carried across it, it may well
 * order more than it names. */
void jm_pass_mem_bar(const jm_batch *batch, bool stores_then_loads)
{
    if (!batch->task->register_count)
        return;
    access_log *log = log_of(batch);
    log->epoch++;
    if (stores_then_loads)
        log->seen_before = log->epoch;
}

static void cover(access_log *log, int64_t first, int64_t end)
{
    if (log->first == log->end)
        log->first = log->end = first;
    for (; log->first > first; log->first--)
        log->blocks[log->first - 1].epoch = 0;
    for (; log->end < end; log->end++)
        log->blocks[log->end].epoch = 0;
}

static logged_block *block_at(access_log *log, int64_t index)
{
    logged_block *block = &log->blocks[index];
    if (block->epoch != log->epoch) {
        block->unseen = block->epoch < log->seen_before ? 0 : block->unseen;
        block->stored = block->loaded = 0;
        block->epoch = log->epoch;
    }
    return block;
}

typedef struct hazard {
    const char *verb, *earlier, *barrier;
    bool stored;
} hazard;

static const hazard stale_load = {"the load may read", "a store in the same T.SimdVF has reached", "VST_VLD",
                                  true},
                    early_store = {"the store may overwrite", "a load in the same T.SimdVF has read",
                                   "VLD_VST", false},
                    lost_store = {"the store may write", "an earlier store in the same T.SimdVF has reached",
                                  "VST_VST", true};

static void report_race(const jm_port *port, const hazard *kind, const jm_step *earlier)
{
    const char *name = port->place->buffer->name;
    jm_diag diag = jm_core_report(port->batch->core, JM_ERROR, JM_RACE, port->step->loc,
                                  "%s `%s` before %s it", kind->verb, name, kind->earlier);
    jm_note(diag, *port->step->loc, "V %s %s", port->stores ? "writes" : "reads", name);
    jm_note(diag, *earlier->loc, "V %s %s", kind->stored ? "writes" : "reads", name);
    jm_fix(diag, "between them, T.simd.mem_bar(\"%s\")", kind->barrier);
}

static const jm_place *register_of(const jm_port *port)
{
    return &port->step->operands[port->stores ? 1 : 0].place;
}

static int position_in_array(const jm_port *port)
{
    const jm_place *place = register_of(port);
    int64_t offset = port->batch->values[place->offset].first.i;
    return offset ? (int)(offset * jm_size_of(place->dtype) / place->register_bytes) : 0;
}

static bool shares_an_array(const jm_port *port, const jm_step *store)
{
    return register_of(port)->buffer->storage == store->operands[1].place.buffer->storage;
}

static void watch_store(const jm_port *port, logged_block *block, uint32_t bytes)
{
    if (port->place->is_contested && block->loaded & bytes)
        report_race(port, &early_store, block->load);
    if (block->stored && !shares_an_array(port, block->store)) {
        if (block->stored & bytes)
            report_race(port, &lost_store, block->store);
        block->stored = 0;
    }
    block->unseen |= bytes;
    block->stored |= bytes;
    block->store = port->step;
    block->source = position_in_array(port);
}

static void watch_load(const jm_port *port, logged_block *block, uint32_t bytes)
{
    if (block->unseen & bytes &&
        !(shares_an_array(port, block->store) && block->source == position_in_array(port)))
        report_race(port, &stale_load, block->store);
    block->loaded |= bytes;
    block->load = port->step;
}

void jm_watch_access(const jm_port *port, int64_t address, int bytes)
{
    access_log *log = log_of(port->batch);
    int64_t first = address / JM_BLOCK_BYTES, end = jm_ceil_div(address + bytes, JM_BLOCK_BYTES);
    if (port->stores || port->place->is_contested)
        cover(log, first, end);
    for (int64_t b = jm_max(first, log->first); b < jm_min(end, log->end); b++) {
        int64_t low = jm_max(address - b * JM_BLOCK_BYTES, 0);
        int64_t high = jm_min(address + bytes - b * JM_BLOCK_BYTES, JM_BLOCK_BYTES);
        uint32_t touched = (uint32_t)((UINT64_C(1) << high) - (UINT64_C(1) << low));
        if (port->stores)
            watch_store(port, block_at(log, b), touched);
        else
            watch_load(port, block_at(log, b), touched);
    }
}
