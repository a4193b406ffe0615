/* The scalar unit's loads and stores. Its clock stands still between two issues, so each line's accesses
 * are only listed, and then sorted and checked as a few footprints. */
#include "check/checker.h"

enum { MOST_LISTED = 1 << 14 };

/* ---- Lists ---- */

/* Stable, so that the last store to an element stays last. The result is in the list or in the scratch. */
static const jm_element *sort_elements(jm_watch *watch, jm_scalar_site *site)
{
    enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };
    size_t count = site->elements.count;
    jm_element *from = site->elements.items;
    uint64_t varying = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying |= (uint64_t)(from[i].address ^ from[0].address);
        is_sorted &= from[i - 1].address <= from[i].address;
    }
    if (is_sorted || !JM_RESERVE(watch, watch->sorted, count))
        return from;
    jm_element *to = watch->sorted.items;
    for (int shift = __builtin_ctzll(varying); shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        uint32_t starts[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i].address >> shift & (DIGITS - 1)) + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[from[i].address >> shift & (DIGITS - 1)]++] = from[i];
        jm_element *done = to;
        to = from;
        from = done;
    }
    return from;
}

/* Takes the longest footprint from the front of sorted elements, and returns how many it holds. A store's
 * digest is of its values, since another core may have overwritten them by now. */
static size_t take_footprint(const jm_element *elements, size_t count, jm_global_use *global)
{
    int size = jm_size_of(global->use.buffer->dtype);
    int64_t first = elements[0].address, stride = 0, taken = 0;
    size_t i = 0;
    for (; i < count; i++) {
        if (i + 1 < count && elements[i + 1].address == elements[i].address)
            continue;
        int64_t distance = elements[i].address - first;
        if (taken == 1 &&
            (distance == size || (i + 1 < count && elements[i + 1].address == first + 2 * distance)))
            stride = distance;
        if (distance != taken * stride)
            break;
        taken++;
        if (global->digest_kind)
            global->digest += jm_digest_element(elements[i].address, elements[i].value, size);
    }
    global->use.bytes = stride > size ? (jm_footprint){first, size, stride, taken}
                                      : (jm_footprint){first, taken * size, 0, 1};
    return i;
}

static void check_site(jm_watch *watch, int core, jm_scalar_site *site)
{
    int lane = jm_first_lane(core);
    jm_knowledge knowledge = jm_knowledge_of(watch, core, lane, NULL);
    const jm_element *elements = sort_elements(watch, site);
    for (size_t done = 0; done < site->elements.count;) {
        jm_global_use global = {.use = {.base = site->base,
                                        .time = watch->cores[core].now + 1,
                                        .buffer = site->buffer,
                                        .loc = site->loc,
                                        .statement = site->loc,
                                        .by = JM_BY_SCALAR,
                                        .core = (uint8_t)core,
                                        .pipe = JM_PIPE_S,
                                        .lane = (uint8_t)lane,
                                        .effect = (uint8_t)site->effect}};
        if (site->effect == JM_WRITES && site->buffer->space == JM_GM)
            global.digest_kind = JM_OF_STORED;
        done += take_footprint(elements + done, site->elements.count - done, &global);
        jm_check_use(watch, &global, &knowledge);
    }
    site->elements.count = 0;
}

void jm_check_scalars(jm_watch *watch, int core)
{
    jm_watched_core *watched = &watch->cores[core];
    for (int i = 0; i < watched->site_count; i++)
        check_site(watch, core, &watched->sites[i]);
    watched->site_count = 0;
}

static jm_scalar_site *open_site(jm_watch *watch, const jm_scalar_access *access, int64_t base,
                                 jm_effect effect)
{
    jm_watched_core *core = &watch->cores[access->core_index];
    core->core = access->core;
    if (core->site_count == JM_SCALAR_SITES)
        jm_check_scalars(watch, access->core_index);
    jm_scalar_site *site = &core->sites[core->site_count++];
    site->loc = access->loc;
    site->buffer = access->buffer;
    site->base = base;
    site->effect = effect;
    site->elements.count = 0;
    return site;
}

static void list_access(jm_watch *watch, const jm_scalar_access *access, jm_effect effect, jm_scalar value)
{
    jm_watched_core *core = &watch->cores[access->core_index];
    int64_t address = jm_address_of(watch, access->buffer, access->memory), base = address + access->base;
    jm_scalar_site *site = core->sites, *end = site + core->site_count;
    while (site < end && !(site->loc == access->loc && site->buffer == access->buffer &&
                           site->effect == effect && site->base == base))
        site++;
    if (site == end)
        site = open_site(watch, access, base, effect);
    if (site->elements.count == MOST_LISTED)
        check_site(watch, access->core_index, site);
    if (JM_RESERVE(watch, site->elements, site->elements.count + 1))
        site->elements.items[site->elements.count++] = (jm_element){address + access->offset, value.bits};
}

/* Under the vendor's syncs an access to UB cannot race: it only makes the scalar unit wait. */
static inline void order_access(jm_watch *watch, const jm_scalar_access *access, jm_effect effect,
                                jm_scalar value)
{
    if (access->memory == JM_GM || !watch->cores[access->core_index].has_vendor_sync ||
        watch->shares_memories) {
        if (jm_may_race(watch, access->buffer))
            list_access(watch, access, effect, value);
        return;
    }
    int scalar = jm_first_lane(access->core_index);
    for (int lane = scalar + 1; lane < scalar + JM_VECTOR_LANES; lane++)
        if (watch->lanes[lane].trail.latest > watch->lanes[scalar].clock.words[lane])
            jm_wait_for_lane(watch, lane, access, effect);
}

/* ---- Undefined values ---- */

static inline bool is_inside_buffer(const jm_scalar_access *access)
{
    return (uint64_t)(access->offset - access->base) < (uint64_t)access->buffer->bytes;
}

static inline bool is_plainly_defined(const jm_watch *watch, const jm_scalar_access *access)
{
    if (access->memory == JM_GM)
        return !watch->check->tensors[access->buffer->tensor].defined;
    return is_inside_buffer(access) && jm_bytes_are_defined(&watch->shadows[access->memory], access->offset,
                                                            jm_size_of(access->buffer->dtype));
}

/* Reads the element's origin, or writes it. */
static void follow_element(jm_watch *watch, const jm_scalar_access *access, jm_effect effect,
                           jm_origin *origin)
{
    int size = jm_size_of(access->buffer->dtype);
    jm_place place = {.view = &(jm_view){access->buffer, 0, 0, 1, 1, 1, 1},
                      .effect = effect,
                      .memory = access->memory,
                      .base = access->base,
                      .start = access->offset,
                      .footprint = {access->offset, size, 0, 1},
                      .layers = 1,
                      .end = access->offset + size,
                      .is_inside = true};
    if (jm_strays(&place))
        jm_warn_of_overrun(watch, access->core, &place, access->loc);
    if (effect == JM_READS)
        jm_load_origins(watch, &place, access->loc, false, origin);
    else
        jm_record_write(watch, access->core, &place, access->loc, *origin ? origin : NULL);
}

jm_origin jm_check_load(void *group, const jm_scalar_access *access)
{
    jm_origin origin = 0;
    order_access(group, access, JM_READS, (jm_scalar){0});
    if (!is_plainly_defined(group, access))
        follow_element(group, access, JM_READS, &origin);
    return origin;
}

void jm_check_store(void *group, const jm_scalar_access *access, jm_scalar value, jm_origin origin)
{
    jm_watch *watch = group;
    order_access(watch, access, JM_WRITES, value);
    if (!origin && access->memory != JM_GM && is_inside_buffer(access))
        jm_define_bytes(watch, &watch->shadows[access->memory], access->offset,
                        jm_size_of(access->buffer->dtype));
    else if (origin || !is_plainly_defined(watch, access))
        follow_element(watch, access, JM_WRITES, &origin);
}
