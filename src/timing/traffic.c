/* The bandwidth that the cores share. L2 and HBM each give equal shares to all the copies that are in them,
 * so neither ever exceeds its roof, and a copy's end is known only once it has come. */
#include "timing/clock.h"

#include <math.h>
#include <stdlib.h>

typedef struct share {
    double goal; /* it is over when the channel's `served` gets here */
    jm_copy *copy;
} share;

typedef struct channel {
    double rate;
    double now, served; /* the bytes that a copy would have got by `now`, had it been in all along */
    double next_end;
    share *shares; /* a heap, with the lowest goal first */
    int count;
} channel;

struct jm_memory_system {
    const jm_rates *rates;
    jm_cache *cache;
    channel l2, hbm;
    int64_t hbm_bytes;
    share shares[];
};

jm_memory_system *jm_new_memory_system(const jm_chip *chip, int cores, int64_t bytes, bool is_warm)
{
    size_t most_copies = (size_t)cores * JM_PIPE_COUNT;
    jm_memory_system *memory = malloc(sizeof *memory + 2 * most_copies * sizeof *memory->shares);
    if (!memory)
        return NULL;
    double per_gbps = 1000.0 / chip->megahertz;
    *memory = (jm_memory_system){
        .rates = jm_rates_of(chip),
        .cache = jm_new_cache(chip, bytes, is_warm),
        .l2 = {.rate = jm_l2_gbps(chip) * per_gbps, .next_end = INFINITY, .shares = memory->shares},
        .hbm = {.rate = jm_hbm_gbps(chip) * per_gbps,
                .next_end = INFINITY,
                .shares = memory->shares + most_copies}};
    if (memory->cache)
        return memory;
    free(memory);
    return NULL;
}

void jm_free_memory_system(jm_memory_system *memory)
{
    if (memory)
        jm_free_cache(memory->cache);
    free(memory);
}

/* ---- Channels ---- */

static inline void find_next_end(channel *self)
{
    self->next_end =
        self->count ? self->now + (self->shares[0].goal - self->served) * self->count / self->rate : INFINITY;
}

static void join(channel *self, jm_copy *copy, double bytes)
{
    if (copy->start > self->now) {
        self->served += self->count ? (copy->start - self->now) * self->rate / self->count : 0;
        self->now = copy->start;
    }
    share added = {self->served + bytes, copy};
    int at = self->count++;
    for (; at && self->shares[(at - 1) / 2].goal > added.goal; at = (at - 1) / 2)
        self->shares[at] = self->shares[(at - 1) / 2];
    self->shares[at] = added;
    copy->channels++;
    find_next_end(self);
}

/* Moves on to the next end, and returns whose it is. */
static jm_copy *leave(channel *self)
{
    share first = self->shares[0], last = self->shares[--self->count];
    int at = 0;
    for (int child = 1; child < self->count; at = child, child = 2 * at + 1) {
        child += child + 1 < self->count && self->shares[child + 1].goal < self->shares[child].goal;
        if (last.goal <= self->shares[child].goal)
            break;
        self->shares[at] = self->shares[child];
    }
    self->shares[at] = last;
    self->now = self->next_end;
    self->served = first.goal;
    find_next_end(self);
    first.copy->end = jm_later(first.copy->end, self->now);
    first.copy->channels--;
    return first.copy;
}

/* How long it takes. A link has two users, so a short copy gets half of it, and does not wait out a long one.
 */
static double cross(jm_link *link, double start, double bytes, double rate)
{
    double alone = bytes / rate, in_turn = jm_later(link->free_at - start, 0) + alone;
    link->free_at = start + in_turn;
    return in_turn < 2 * alone ? in_turn : 2 * alone;
}

/* ---- Copies ---- */

void jm_start_copy(jm_memory_system *memory, jm_link *link, jm_copy *copy, jm_record *record)
{
    const jm_rates *rates = memory->rates;
    jm_demand asked = jm_look_up(memory->cache, &record->traffic, record->passage);
    double excess = (double)asked.requested / (double)asked.needed, alone = record->busy * excess;
    if (asked.fetched) {
        alone *= 1 + (rates->miss_slowdown - 1) * fmin((double)asked.fetched / (double)asked.needed, 1);
        record->latency += (float)rates->miss_latency;
    }
    if (link)
        alone = jm_later(alone, cross(link, copy->start, (double)asked.requested, rates->pair_rate));
    copy->end = copy->start + jm_later(alone, record->least);
    join(&memory->l2, copy, (double)asked.requested);
    if (!asked.fetched && !asked.flushed)
        return;
    memory->hbm_bytes += asked.fetched + asked.flushed;
    excess += rates->row_bytes * record->traffic.count / (double)asked.needed;
    double write_cost = record->passage == JM_STORE_PAST_L2 ? rates->stream_cost : rates->write_cost;
    join(&memory->hbm, copy, (double)asked.fetched * excess + (double)asked.flushed * write_cost);
}

jm_copy *jm_end_copy_by(jm_memory_system *memory, double time)
{
    for (;;) {
        channel *first = memory->hbm.next_end < memory->l2.next_end ? &memory->hbm : &memory->l2;
        if (!first->count || first->next_end > time)
            return NULL;
        jm_copy *copy = leave(first);
        if (!copy->channels)
            return copy;
    }
}

int64_t jm_hbm_bytes(const jm_memory_system *memory)
{
    return memory->hbm_bytes;
}
