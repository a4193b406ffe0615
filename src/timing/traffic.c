/* What the cores share: L2, and the bandwidth of it and of HBM. */
#include "timing/clock.h"

#include <math.h>
#include <stdlib.h>

/* L2 has lines of four sectors, and drops those that were used longest ago. To keep that cheap, lines are
 * aged in epochs, each a small part of the capacity, and found in a direct-mapped table with many more
 * entries than fit. */
enum {
    SECTOR_SHIFT = 7,
    SECTOR_BYTES = 1 << SECTOR_SHIFT,
    LINE_SHIFT = 9,
    TABLE_SHIFT = 21,
    EPOCHS = 4096,
    EPOCHS_PER_CAPACITY = 64
};

typedef struct line {
    uint32_t epoch;
    uint32_t tag_and_sectors; /* a bit for each sector that is there, and the tag above them */
} line;

struct jm_memory_system {
    const jm_rates *rates;
    int cores;
    jm_channel_clock l2, hbm;
    int64_t hbm_bytes, may_linger;
    line *table; /* NULL when everything stays in L2 */
    uint32_t line_mask, oldest, newest;
    int64_t capacity, resident, sectors[EPOCHS];
};

jm_memory_system *jm_new_memory_system(const jm_chip *chip, int cores, int64_t bytes, bool is_warm)
{
    jm_memory_system *memory = calloc(1, sizeof *memory);
    if (!memory)
        return NULL;
    int64_t l2_bytes = (int64_t)chip->l2_mib << 20;
    memory->rates = jm_rates_of(chip);
    memory->cores = cores;
    memory->l2.rate = jm_l2_gbps(chip) * 1000 / chip->megahertz;
    memory->hbm.rate = jm_hbm_gbps(chip) * 1000 / chip->megahertz;
    memory->may_linger = (int64_t)(memory->rates->lingering_share * (double)l2_bytes);
    memory->capacity = l2_bytes >> SECTOR_SHIFT;
    memory->oldest = memory->newest = 1;
    if (is_warm && bytes <= l2_bytes)
        return memory;
    while (memory->line_mask < JM_BIT(TABLE_SHIFT) - 1 && memory->line_mask < bytes >> LINE_SHIFT)
        memory->line_mask = 2 * memory->line_mask + 1;
    memory->table = calloc((size_t)memory->line_mask + 1, sizeof *memory->table);
    if (memory->table)
        return memory;
    free(memory);
    return NULL;
}

void jm_free_memory_system(jm_memory_system *memory)
{
    if (memory)
        free(memory->table);
    free(memory);
}

static inline int count_sectors(unsigned bits)
{
    return (int)(UINT64_C(0x4332322132212110) >> 4 * bits & 15);
}

/* Makes these sectors of a line the most recently used, and returns how many of them were not there. */
static inline int use_line(jm_memory_system *memory, int64_t number, unsigned wanted)
{
    line *entry = &memory->table[number & memory->line_mask];
    uint32_t tag = (uint32_t)(number >> TABLE_SHIFT) << 4;
    if (entry->epoch == memory->newest && entry->tag_and_sectors == (tag | 15))
        return 0;
    unsigned held = entry->epoch >= memory->oldest ? entry->tag_and_sectors & 15 : 0;
    unsigned kept = (entry->tag_and_sectors & ~15u) == tag ? held : 0;
    int before = count_sectors(held), after = count_sectors(kept | wanted);
    memory->sectors[entry->epoch % EPOCHS] -= before;
    memory->sectors[memory->newest % EPOCHS] += after;
    memory->resident += after - before;
    *entry = (line){memory->newest, tag | kept | wanted};
    return count_sectors(wanted & ~kept);
}

static int64_t use_sectors(jm_memory_system *memory, int64_t first, int64_t last)
{
    int64_t missed = 0;
    unsigned wanted = 15u << (first & 3) & 15;
    for (int64_t number = first >> 2; number < last >> 2; number++, wanted = 15)
        missed += use_line(memory, number, wanted);
    return missed + use_line(memory, last >> 2, wanted & 15u >> (3 - (last & 3)));
}

static void grow_older(jm_memory_system *memory)
{
    bool is_full = memory->sectors[memory->newest % EPOCHS] * EPOCHS_PER_CAPACITY >= memory->capacity;
    memory->newest += is_full;
    while (memory->oldest < memory->newest &&
           (memory->resident > memory->capacity || memory->newest - memory->oldest >= EPOCHS)) {
        memory->resident -= memory->sectors[memory->oldest % EPOCHS];
        memory->sectors[memory->oldest++ % EPOCHS] = 0;
    }
}

/* In bytes. */
typedef struct demand {
    int64_t needed;    /* in whole sectors */
    int64_t requested; /* more than that where misaligned rows are rounded out */
    int64_t missed;
} demand;

static demand look_up(jm_memory_system *memory, const jm_traffic *traffic)
{
    demand result = {traffic->scattered, traffic->scattered, traffic->scattered};
    int64_t begin = traffic->address, within = memory->rates->request_bytes - 1;
    for (int row = 0; row < traffic->count; row++, begin += traffic->pitch) {
        int64_t end = begin + traffic->run - 1, first = begin >> SECTOR_SHIFT, last = end >> SECTOR_SHIFT;
        int64_t bytes = (last - first + 1) * SECTOR_BYTES;
        bool is_rounded_out = within >= SECTOR_BYTES && begin % SECTOR_BYTES && (begin ^ end) > within;
        result.needed += is_rounded_out ? jm_round_up(traffic->run, SECTOR_BYTES) : bytes;
        result.requested += is_rounded_out ? (end | within) + 1 - (begin & ~within) : bytes;
        if (memory->table)
            result.missed += use_sectors(memory, first, last) * SECTOR_BYTES;
    }
    grow_older(memory);
    return result;
}

/* How long it takes. A short request does not wait out long ones: it gets at least its core's share. */
static double occupy(jm_channel_clock *shared, double start, double bytes, int cores)
{
    if (bytes <= 0)
        return 0;
    double alone = bytes / shared->rate, in_turn = jm_later(shared->free_at - start, 0) + alone;
    shared->free_at = start + in_turn;
    return in_turn < alone * cores ? in_turn : alone * cores;
}

void jm_serve(jm_memory_system *memory, jm_channel_clock *link, jm_record *record, double start)
{
    const jm_rates *rates = memory->rates;
    demand asked = look_up(memory, &record->traffic);
    double excess = (double)asked.requested / (double)asked.needed, alone = record->busy * excess;
    if (record->is_store) {
        /* A line that a store brings into L2 must go to HBM one day. Writing it again costs nothing more. */
        int64_t lingering = jm_min(asked.missed, memory->may_linger);
        memory->may_linger -= lingering;
        asked.missed -= lingering;
    } else if (asked.missed) {
        alone *= 1 + (rates->miss_slowdown - 1) * fmin((double)asked.missed / (double)asked.needed, 1);
        record->latency += (float)rates->miss_latency;
    }
    memory->hbm_bytes += asked.missed;
    if (link)
        alone = jm_later(alone, occupy(link, start, (double)asked.requested, 2));
    double in_l2 = occupy(&memory->l2, start, (double)asked.requested, memory->cores);
    excess += rates->row_bytes * record->traffic.count / (double)asked.needed;
    double in_hbm = occupy(&memory->hbm, start, (double)asked.missed * excess, memory->cores);
    record->busy = (float)jm_later(jm_later(alone, record->least), jm_later(in_l2, in_hbm));
}

int64_t jm_hbm_bytes(const jm_memory_system *memory)
{
    return memory->hbm_bytes;
}

double jm_memory_idle_at(const jm_memory_system *memory)
{
    return jm_later(memory->l2.free_at, memory->hbm.free_at);
}
