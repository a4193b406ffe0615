/* What L2 holds. It has lines of four sectors, drops those that were used longest ago, and writes a stored
 * sector to HBM only then. To keep that cheap, lines are aged in epochs, each a small part of the capacity,
 * and found in a direct-mapped table with many more entries than fit. */
#include "timing/clock.h"

#include <stdlib.h>

enum {
    SECTOR_SHIFT = 7,
    SECTOR_BYTES = 1 << SECTOR_SHIFT,
    LINE_SHIFT = 9,
    TABLE_SHIFT = 21,
    EPOCHS = 4096,
    EPOCHS_PER_CAPACITY = 64,
    YOUNG_EPOCHS = 4, /* a tile that is read again within these is not made younger */
    TILES = 4096
};

typedef struct line {
    uint32_t epoch;
    uint16_t tag;
    uint8_t held, dirty; /* a bit for each sector */
} line;

typedef struct epoch {
    int64_t held, dirty; /* sectors */
} epoch;

/* A copy that was looked up lately. Kernels read the same tiles over and over, and tiles have many rows. */
typedef struct tile {
    jm_traffic traffic;
    jm_demand demand;
    uint32_t epoch;
} tile;

struct jm_cache {
    int64_t request_bytes;
    line *table; /* NULL when everything stays in L2 */
    uint32_t line_mask, oldest, newest;
    int64_t capacity, resident, owed; /* sectors; those owed were dropped and are not yet in HBM */
    epoch epochs[EPOCHS];
    tile tiles[TILES];
};

jm_cache *jm_new_cache(const jm_chip *chip, int64_t bytes, bool is_warm)
{
    jm_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return NULL;
    const jm_rates *rates = jm_rates_of(chip);
    int64_t room = (int64_t)(rates->l2_usable * (double)((int64_t)chip->l2_mib << 20));
    cache->request_bytes = rates->request_bytes;
    cache->capacity = room >> SECTOR_SHIFT;
    cache->oldest = cache->newest = 1;
    if (is_warm && bytes <= room)
        return cache;
    while (cache->line_mask < JM_BIT(TABLE_SHIFT) - 1 && cache->line_mask < bytes >> LINE_SHIFT)
        cache->line_mask = 2 * cache->line_mask + 1;
    cache->table = calloc((size_t)cache->line_mask + 1, sizeof *cache->table);
    if (cache->table)
        return cache;
    free(cache);
    return NULL;
}

void jm_free_cache(jm_cache *cache)
{
    if (cache)
        free(cache->table);
    free(cache);
}

static inline int count_sectors(unsigned bits)
{
    return (int)(UINT64_C(0x4332322132212110) >> 4 * bits & 15);
}

/* Makes these sectors of a line the most recently used, and returns how many of them were not there. */
static inline int use_line(jm_cache *cache, int64_t number, unsigned wanted, bool stores)
{
    /* The tag shifts the position, or tensors whose size is a power of two would all meet in the table. */
    uint16_t tag = (uint16_t)(number >> TABLE_SHIFT);
    line *entry = &cache->table[((uint64_t)number + tag * (JM_GOLDEN_RATIO >> 43)) & cache->line_mask];
    line kept = {.tag = tag};
    if (entry->epoch >= cache->oldest) {
        cache->epochs[entry->epoch % EPOCHS].held -= count_sectors(entry->held);
        cache->epochs[entry->epoch % EPOCHS].dirty -= count_sectors(entry->dirty);
        cache->resident -= count_sectors(entry->held);
        if (entry->tag == tag)
            kept = *entry;
        else
            cache->owed += count_sectors(entry->dirty);
    }
    *entry = (line){cache->newest, tag, (uint8_t)(kept.held | wanted),
                    (uint8_t)(kept.dirty | (stores ? wanted : 0))};
    cache->epochs[cache->newest % EPOCHS].held += count_sectors(entry->held);
    cache->epochs[cache->newest % EPOCHS].dirty += count_sectors(entry->dirty);
    cache->resident += count_sectors(entry->held);
    return count_sectors(wanted & ~kept.held);
}

static int64_t use_sectors(jm_cache *cache, int64_t first, int64_t last, bool stores)
{
    int64_t missed = 0;
    unsigned wanted = 15u << (first & 3) & 15;
    for (int64_t number = first >> 2; number < last >> 2; number++, wanted = 15)
        missed += use_line(cache, number, wanted, stores);
    return missed + use_line(cache, last >> 2, wanted & 15u >> (3 - (last & 3)), stores);
}

/* Makes room after `added` sectors have come in, and returns how many go to HBM on their account. An epoch is
 * dropped whole, so what it owes is shared among the copies that fill its room. */
static int64_t make_room(jm_cache *cache, int64_t added)
{
    cache->newest += cache->epochs[cache->newest % EPOCHS].held * EPOCHS_PER_CAPACITY >= cache->capacity;
    while (cache->oldest < cache->newest &&
           (cache->resident > cache->capacity || cache->newest - cache->oldest >= EPOCHS)) {
        epoch *dropped = &cache->epochs[cache->oldest++ % EPOCHS];
        cache->resident -= dropped->held;
        cache->owed += dropped->dirty;
        *dropped = (epoch){0};
    }
    if (!added || !cache->owed)
        return 0;
    int64_t paid = jm_ceil_div(cache->owed * added, jm_max(cache->capacity - cache->resident, 0) + added);
    cache->owed -= paid;
    return paid;
}

static jm_demand look_up_rows(jm_cache *cache, const jm_traffic *traffic, jm_passage passage)
{
    jm_demand result = {0};
    int64_t begin = traffic->address, within = cache->request_bytes - 1, added = 0;
    for (int row = 0; row < traffic->count; row++, begin += traffic->pitch) {
        int64_t end = begin + traffic->run - 1, first = begin >> SECTOR_SHIFT, last = end >> SECTOR_SHIFT;
        int64_t bytes = (last - first + 1) * SECTOR_BYTES;
        bool is_rounded_out = within >= SECTOR_BYTES && begin % SECTOR_BYTES && (begin ^ end) > within;
        result.needed += is_rounded_out ? jm_round_up(traffic->run, SECTOR_BYTES) : bytes;
        result.requested += is_rounded_out ? (end | within) + 1 - (begin & ~within) : bytes;
        if (cache->table && passage != JM_STORE_PAST_L2)
            added += use_sectors(cache, first, last, passage == JM_STORE_TO_L2);
    }
    result.fetched = passage == JM_LOAD_THROUGH_L2 ? added * SECTOR_BYTES : 0;
    result.flushed = passage == JM_STORE_PAST_L2 ? result.needed : make_room(cache, added) * SECTOR_BYTES;
    return result;
}

jm_demand jm_look_up(jm_cache *cache, const jm_traffic *traffic, jm_passage passage)
{
    int64_t bytes = traffic->scattered;
    if (passage != JM_LOAD_THROUGH_L2)
        return bytes ? (jm_demand){bytes, bytes, .flushed = bytes} : look_up_rows(cache, traffic, passage);
    if (bytes)
        return (jm_demand){bytes, bytes, .fetched = bytes};
    tile *known = &cache->tiles[((uint64_t)traffic->address * JM_GOLDEN_RATIO >> 32) % TILES];
    if (known->epoch >= cache->oldest && cache->newest - known->epoch < YOUNG_EPOCHS &&
        memcmp(&known->traffic, traffic, sizeof *traffic) == 0)
        return known->demand;
    uint32_t now = cache->newest;
    jm_demand demand = look_up_rows(cache, traffic, passage);
    *known = (tile){*traffic, {.needed = demand.needed, .requested = demand.requested}, now};
    return demand;
}
