/* Races in global memory among the pipes and cores of one block. The block's accesses are kept by address,
 * the latest of each lane and footprint only, and go to the log when the block ends. */
#include "check/checker.h"

/* A block with more distinct footprints than this logs them, and is then compared with other blocks only. */
enum { MOST_NODES = 1 << 17 };

/* ---- Verdicts ---- */

static bool is_scalar_store(const jm_use *use)
{
    return use->pipe == JM_PIPE_S && use->effect == JM_WRITES;
}

static bool is_in_memory(const jm_check *check, const jm_global_use *write)
{
    int tensor = write->use.buffer->tensor;
    const uint8_t *bytes =
        check->launch->tensors[tensor].data + (write->use.bytes.begin - check->tensors[tensor].address);
    return write->digest_kind == JM_OF_STORED &&
           jm_digest_footprint(&write->use.bytes, bytes) == write->digest;
}

/* Two writes of different extents agree where they overlap if memory now holds both of them. */
static bool store_the_same(const jm_check *check, const jm_global_use *a, const jm_global_use *b)
{
    if (a->use.buffer->is_hollow) /* there is no telling, and most such stores do agree */
        return true;
    if (a->digest_kind == b->digest_kind && jm_same_footprint(&a->use.bytes, &b->use.bytes))
        return a->digest_kind != JM_NO_DIGEST && a->digest == b->digest;
    return is_in_memory(check, a) && is_in_memory(check, b);
}

jm_verdict jm_judge(const jm_check *check, jm_global_use *a, jm_global_use *b)
{
    if (!jm_overlap(&a->use.bytes, &b->use.bytes)) {
        /* Mainline's scalar accesses to a tensor that the kernel writes go past the cache. */
        bool have_own_caches =
            !check->launch->is_mainline && (a->block != b->block || a->use.core != b->use.core);
        bool may_clash = have_own_caches && is_scalar_store(&a->use) && is_scalar_store(&b->use) &&
                         !a->has_twin && !b->has_twin;
        return may_clash && jm_share_a_line(&a->use.bytes, &b->use.bytes) ? JM_SHARED_LINE : JM_HARMLESS;
    }
    if (a->use.effect == JM_WRITES && b->use.effect == JM_WRITES && store_the_same(check, a, b)) {
        a->has_twin = b->has_twin = true;
        return JM_SAME_BYTES;
    }
    /* The reader has stored these very bytes itself, so the other's store changes nothing. */
    const jm_global_use *read = a->use.effect == JM_READS ? a : b, *write = read == a ? b : a;
    return read->use.effect == JM_READS && read->follows_write && write->has_twin ? JM_HARMLESS : JM_CONFLICT;
}

/* ---- The tree ---- */

static uint32_t priority_of(int node)
{
    uint32_t bits = (uint32_t)node * 0x9e3779b1u;
    return (bits ^ bits >> 15) * 0x85ebca6bu;
}

static void refresh(jm_use_node *nodes, int node)
{
    jm_use_node *n = &nodes[node];
    n->farthest =
        jm_max(n->global.use.end, jm_max(nodes[n->children[0]].farthest, nodes[n->children[1]].farthest));
}

/* Returns the new root. */
static int insert(jm_use_node *nodes, int root, int node)
{
    if (!root)
        return node;
    int side = nodes[node].global.use.bytes.begin >= nodes[root].global.use.bytes.begin;
    int child = nodes[root].children[side] = insert(nodes, nodes[root].children[side], node);
    nodes[root].farthest = jm_max(nodes[root].farthest, nodes[node].global.use.end);
    if (child != node || priority_of(node) <= priority_of(root))
        return root;
    nodes[root].children[side] = nodes[node].children[!side];
    nodes[node].children[!side] = root;
    refresh(nodes, root);
    refresh(nodes, node);
    return node;
}

/* Lists in the watch's slots the nodes that reach into [begin, end), in order. */
static void collect(jm_watch *watch, int root, int64_t begin, int64_t end)
{
    const jm_use_node *nodes = watch->nodes.items;
    for (; root && nodes[root].farthest > begin; root = nodes[root].children[1]) {
        const jm_use *use = &nodes[root].global.use;
        collect(watch, nodes[root].children[0], begin, end);
        if (use->bytes.begin >= end)
            return;
        if (use->end > begin && JM_RESERVE(watch, watch->slots, watch->slots.count + 1))
            watch->slots.items[watch->slots.count++] = root;
    }
}

static void add_node(jm_watch *watch, const jm_global_use *use)
{
    if (watch->nodes.count >= MOST_NODES)
        jm_log_global_uses(watch);
    if (!JM_RESERVE(watch, watch->nodes, watch->nodes.count + 2))
        return;
    if (watch->nodes.count == 0)
        watch->nodes.items[watch->nodes.count++] = (jm_use_node){.farthest = INT64_MIN};
    int node = (int)watch->nodes.count++;
    watch->nodes.items[node] = (jm_use_node){*use, use->use.end, {0, 0}};
    watch->root = insert(watch->nodes.items, watch->root, node);
}

/* ---- Accesses ---- */

static void compare(jm_watch *watch, jm_global_use *other, jm_global_use *global,
                    const jm_knowledge *knowledge)
{
    const jm_use *use = &global->use;
    if (!jm_effects_conflict(other->use.effect, use->effect))
        return;
    bool is_ordered = other->use.time <= jm_known(knowledge, other->use.lane);
    if (is_ordered && (use->effect != JM_READS || global->follows_write))
        return;
    bool overlaps = jm_overlap(&other->use.bytes, &use->bytes);
    if (is_ordered || (overlaps && jm_is_ordered_anyway(watch, &other->use, use))) {
        global->follows_write |= overlaps && use->effect == JM_READS;
        return;
    }
    jm_verdict verdict = jm_judge(watch->check, other, global);
    if (verdict != JM_HARMLESS)
        jm_report_race(watch, &other->use, use, verdict);
    if (verdict == JM_CONFLICT)
        jm_assume_fixed(watch, &other->use, use);
}

/* A verdict rests on whether a write has a twin and whether a read follows a write, so what settles these is
 * compared first. */
static bool goes_first(const jm_use *other, const jm_use *use, const jm_knowledge *knowledge)
{
    if (use->effect == JM_READS)
        return other->core == use->core || other->time <= jm_known(knowledge, other->lane);
    return other->effect == JM_WRITES && jm_overlap(&other->bytes, &use->bytes);
}

void jm_use_global_memory(jm_watch *watch, jm_global_use *global, const jm_knowledge *knowledge)
{
    const jm_use *use = &global->use;
    int64_t margin = is_scalar_store(use) ? JM_CACHE_LINE : 0;
    _Atomic bool *is_stored = &watch->check->tensors[use->buffer->tensor].is_stored;
    if (use->effect & JM_WRITES && !atomic_load_explicit(is_stored, memory_order_relaxed))
        atomic_store_explicit(is_stored, true, memory_order_relaxed);
    global->block = watch->block;
    for (int kind = 0; kind < JM_CORE_KINDS; kind++)
        global->known[kind] = jm_known(knowledge, JM_MET + kind);
    watch->slots.count = 0;
    collect(watch, watch->root, use->bytes.begin - margin, use->end + margin);

    jm_global_use *repeated = NULL;
    size_t later = 0;
    for (size_t i = 0; i < watch->slots.count; i++) {
        jm_global_use *other = &watch->nodes.items[watch->slots.items[i]].global;
        if (other->use.lane == use->lane && other->use.effect == use->effect &&
            jm_same_footprint(&other->use.bytes, &use->bytes))
            repeated = other;
        if (goes_first(&other->use, use, knowledge))
            compare(watch, other, global, knowledge);
        else if (margin || use->effect != JM_WRITES || other->use.effect != JM_WRITES)
            watch->slots.items[later++] = watch->slots.items[i];
    }
    for (size_t i = 0; i < later; i++)
        compare(watch, &watch->nodes.items[watch->slots.items[i]].global, global, knowledge);

    if (!repeated) {
        add_node(watch, global);
    } else if (repeated->use.time <= use->time) {
        /* If the first read came before any write, other blocks' writes could still have changed it. */
        global->follows_write &= repeated->follows_write;
        *repeated = *global;
    }
}

/* ---- The log ---- */

static bool merge(jm_global_use *a, const jm_global_use *b)
{
    if (a->block != b->block || a->use.lane != b->use.lane || a->use.loc != b->use.loc ||
        a->use.effect != b->use.effect || a->use.base != b->use.base || a->digest_kind != b->digest_kind ||
        a->digest_kind == JM_OF_SOURCE || a->follows_write != b->follows_write ||
        a->has_twin != b->has_twin || memcmp(a->known, b->known, sizeof a->known) != 0 ||
        memcmp(a->released, b->released, sizeof a->released) != 0 ||
        !jm_continue_footprint(&a->use.bytes, &b->use.bytes))
        return false;
    a->use.end = jm_footprint_end(&a->use.bytes);
    a->digest += b->digest;
    return true;
}

void jm_log_global_uses(jm_watch *watch)
{
    enum { LOOK_BACK = 4 };
    size_t first = watch->log.count;
    watch->slots.count = 0;
    collect(watch, watch->root, INT64_MIN, INT64_MAX);
    for (size_t i = 0; watch->launch->blocks > 1 && i < watch->slots.count; i++) {
        const jm_global_use *use = &watch->nodes.items[watch->slots.items[i]].global;
        bool is_merged = false;
        for (size_t back = 1; !is_merged && back <= LOOK_BACK && first + back <= watch->log.count; back++)
            is_merged = merge(&watch->log.items[watch->log.count - back], use);
        if (!is_merged && JM_RESERVE(watch, watch->log, watch->log.count + 1))
            watch->log.items[watch->log.count++] = *use;
    }
    watch->nodes.count = 0;
    watch->root = 0;
}
