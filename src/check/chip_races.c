/* Races in on-chip memory. An access is compared with the tail of each lane's trail that its own lane does
 * not know to be finished, which in a well-synchronised kernel is a few entries at most. */
#include "check/checker.h"

/* How far back an access looks for an entry that it continues. */
enum { LOOK_BACK = 6 };

static void compare_with_trail(jm_watch *watch, const jm_trail *trail, const jm_use *use, int64_t known)
{
    for (int i = trail->count - 1; i >= 0 && trail->entries[i].horizon > known; i--) {
        const jm_use *other = &trail->entries[i].use;
        if (other->end <= use->bytes.begin || other->bytes.begin >= use->end || other->time <= known ||
            !jm_effects_conflict(other->effect, use->effect) || !jm_overlap(&other->bytes, &use->bytes))
            continue;
        if (!jm_is_ordered_anyway(watch, other, use)) {
            jm_report_race(watch, other, use, JM_CONFLICT);
            jm_assume_fixed(watch, other, use);
            return;
        }
        if (use->pipe == JM_PIPE_S)
            return;
    }
}

void jm_wait_for_lane(jm_watch *watch, int lane, const jm_scalar_access *access, jm_effect effect)
{
    const jm_trail *trail = &watch->lanes[lane].trail;
    int64_t known = watch->lanes[jm_first_lane(access->core_index)].clock.words[lane];
    int64_t begin = jm_address_of(watch, access->buffer, access->memory) + access->offset,
            size = jm_size_of(access->buffer->dtype);
    for (int i = trail->count - 1; i >= 0 && trail->entries[i].horizon > known; i--) {
        const jm_use *other = &trail->entries[i].use;
        if (other->end > begin && other->bytes.begin < begin + size && other->time > known &&
            jm_effects_conflict(other->effect, effect) &&
            jm_overlap(&other->bytes, &(jm_footprint){begin, size, 0, 1})) {
            jm_grant_to_scalar(watch, other);
            return;
        }
    }
}

/* Accesses with no sync of their lane between them are known to others together, so one entry will do. */
static bool merge_into_trail(jm_trail *trail, const jm_use *use, int64_t released)
{
    for (int i = trail->count - 1; i >= 0 && i >= trail->count - LOOK_BACK; i--) {
        jm_use *other = &trail->entries[i].use;
        if (other->time <= released || other->time > use->time)
            return false;
        if (other->loc != use->loc || other->base != use->base || other->effect != use->effect ||
            other->buffer != use->buffer || !jm_absorb_footprint(&other->bytes, &use->bytes))
            continue;
        other->end = jm_footprint_end(&other->bytes);
        other->time = use->time;
        for (; i < trail->count; i++)
            trail->entries[i].horizon = trail->latest;
        return true;
    }
    return false;
}

static bool is_alike(const jm_use *a, const jm_use *b)
{
    return a->effect == b->effect && jm_same_footprint(&a->bytes, &b->bytes);
}

/* Whatever races with an entry also races with a later one of the same footprint, so the trail never needs
 * more entries than the kernel has footprints. */
static void drop_repeats(jm_watch *watch, jm_trail *trail)
{
    size_t mask = 2 * (size_t)trail->limit - 1;
    if (!JM_RESERVE(watch, watch->slots, mask + 1))
        return;
    int *slots = memset(watch->slots.items, 0xff, (mask + 1) * sizeof *slots);
    int first = trail->count;
    for (int i = trail->count - 1; i >= 0; i--) {
        const jm_use *use = &trail->entries[i].use;
        size_t slot = (size_t)((uint64_t)(use->bytes.begin * 3 + use->end + use->effect) *
                                   UINT64_C(0x9e3779b97f4a7c15) >>
                               40);
        while (slots[slot &= mask] >= 0 && !is_alike(&trail->entries[slots[slot]].use, use))
            slot++;
        if (slots[slot] < 0) {
            slots[slot] = --first;
            trail->entries[first] = trail->entries[i];
        }
    }
    trail->count -= first;
    memmove(trail->entries, trail->entries + first, (size_t)trail->count * sizeof *trail->entries);
}

bool jm_make_trail_room(jm_watch *watch, jm_trail *trail)
{
    if (trail->count)
        drop_repeats(watch, trail);
    if (2 * trail->count < trail->limit)
        return true;
    size_t capacity = (size_t)trail->capacity, wanted = (size_t)jm_max(32, 2 * trail->limit);
    if (wanted > capacity &&
        !jm_grow_vector(watch, &trail->entries, &capacity, wanted, sizeof *trail->entries))
        return false;
    trail->capacity = (int)capacity;
    trail->limit = (int)wanted;
    return true;
}

void jm_use_chip_memory(jm_watch *watch, const jm_use *use, const jm_knowledge *knowledge)
{
    jm_lane *own = &watch->lanes[use->lane];
    int first = watch->shares_memories ? 0 : jm_first_lane(use->core);
    int end = watch->shares_memories ? JM_LANES : jm_end_lane(use->core);
    for (int i = first; i < end; i++) {
        const jm_lane *lane = &watch->lanes[i];
        int64_t known = jm_known(knowledge, i);
        if (lane->trail.latest > known && !(lane == own && own->is_in_order))
            compare_with_trail(watch, &lane->trail, use, known);
    }

    jm_trail *trail = &own->trail;
    trail->latest = jm_max(trail->latest, use->time);
    if (!merge_into_trail(trail, use, knowledge->released))
        trail->entries[trail->count++].horizon = trail->latest;
}
