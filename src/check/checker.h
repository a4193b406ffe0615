/* The checker's own state, shared by the files of this folder.
 *
 * Each pipe of each core of a block is a lane. A core's time is twice the number of what it issued last, and
 * its scalar accesses fall on the odd times between. A lane's clock holds, for every lane, the time up to
 * which that lane's work is known to be finished. Two accesses race when they share a byte, one writes, and
 * neither is in the other's clock. */
#ifndef JM_CHECK_CHECKER_H
#define JM_CHECK_CHECKER_H

#include "check/footprint.h"
#include "npu/observer.h"

#include <stdatomic.h>

enum { JM_CUBE_LANES = 6, JM_VECTOR_LANES = 4, JM_LANES = JM_CUBE_LANES + 2 * JM_VECTOR_LANES };
/* After the lanes, a clock has the latest meeting of each kind of core that it knows of. An issue's stamp
 * also has the lane's latest release. */
enum { JM_MET = JM_LANES, JM_CLOCK_WORDS = JM_MET + JM_CORE_KINDS, JM_RELEASED = JM_CLOCK_WORDS };

static inline int jm_first_lane(int core)
{
    return core == JM_CUBE_CORE ? 0 : JM_CUBE_LANES + (core - JM_FIRST_VECTOR_CORE) * JM_VECTOR_LANES;
}

static inline int jm_end_lane(int core)
{
    return JM_CUBE_LANES + core * JM_VECTOR_LANES;
}

/* The scalar unit's lane is the core's first. */
static inline int jm_lane_of(int core, jm_pipe pipe)
{
    static const int8_t positions[JM_PIPE_COUNT] = {[JM_PIPE_V] = 1,    [JM_PIPE_M] = 1,
                                                    [JM_PIPE_MTE2] = 2, [JM_PIPE_MTE3] = 3,
                                                    [JM_PIPE_MTE1] = 4, [JM_PIPE_FIX] = 5};
    return jm_first_lane(core) + positions[pipe];
}

/* What made an access, when it was no instruction. */
enum { JM_BY_TASK = JM_OP_COUNT, JM_BY_SCALAR };

/* An access, or several alike that no sync tells apart. All memories lie in one address space here. */
typedef struct jm_use {
    jm_footprint bytes;
    int64_t end;
    int64_t base; /* of the buffer's version */
    int64_t time;
    const jm_placement *buffer;
    const jm_loc *loc, *statement; /* differ inside a task */
    uint16_t by;                   /* an op, or one of the above */
    uint8_t core, pipe, lane, effect;
} jm_use;

static inline bool jm_effects_conflict(int a, int b)
{
    return (a | b) & JM_WRITES && !(a == JM_ATOMIC && b == JM_ATOMIC);
}

/* What a lane knows when it makes an access: what it waited for, and what the scalar unit knew at issue. */
typedef struct jm_knowledge {
    const int64_t *own, *issued;
    int64_t released; /* the lane's latest set or barrier before it */
} jm_knowledge;

static inline int64_t jm_known(const jm_knowledge *knowledge, int word)
{
    return jm_max(knowledge->own[word], knowledge->issued[word]);
}

/* ---- Races on the chip ---- */

typedef struct jm_trail_entry {
    jm_use use;
    int64_t horizon; /* the latest time in the trail so far */
} jm_trail_entry;

/* A lane's accesses to on-chip memory, oldest first. */
typedef struct jm_trail {
    jm_trail_entry *entries;
    int count, limit, capacity;
    int64_t latest;
} jm_trail;

enum { JM_REMEMBERED_WAITS = 8 };

typedef struct jm_lane {
    jm_stamp clock;
    int64_t released;
    bool is_in_order;
    jm_trail trail;
    /* Its clock before each of its latest waits, for syncs that the vendor's compiler adds afterwards. */
    int64_t wait_count;
    struct jm_past_wait {
        int64_t time;
        jm_stamp before;
    } waits[JM_REMEMBERED_WAITS];
} jm_lane;

/* ---- Races in global memory ---- */

typedef enum jm_digest_kind {
    JM_NO_DIGEST,
    JM_OF_STORED, /* of the bytes as they lie in global memory */
    JM_OF_SOURCE  /* of what they were converted from */
} jm_digest_kind;

typedef struct jm_global_use {
    jm_use use;
    uint64_t digest;
    uint8_t digest_kind;
    bool has_twin;      /* a write that another core makes too, with the same bytes */
    bool follows_write; /* a read of what its own block has written */
    bool is_repeat;     /* of a write of another block, so that it has nothing more to show */
    int64_t block;
    int64_t known[JM_CORE_KINDS];    /* the latest meetings that it comes after */
    int64_t released[JM_CORE_KINDS]; /* the first that come after it, or 0 */
} jm_global_use;

/* A block's uses, in a treap by first byte where each node knows the farthest end below it. */
typedef struct jm_use_node {
    jm_global_use global;
    int64_t farthest;
    int children[2];
} jm_use_node;

#define JM_VECTOR_OF(type)      \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* ---- Accesses that are gathered before they are checked ---- */

enum { JM_OPEN_RUNS = 16, JM_SCALAR_SITES = 16 };

typedef struct jm_open_runs {
    int count;
    jm_use runs[JM_OPEN_RUNS];
} jm_open_runs;

typedef struct jm_element {
    int64_t address;
    uint64_t value;
} jm_element;

/* One line's scalar loads, or its stores, in one buffer. */
typedef struct jm_scalar_site {
    const jm_loc *loc;
    const jm_placement *buffer;
    int64_t base;
    jm_effect effect;
    JM_VECTOR_OF(jm_element) elements;
} jm_scalar_site;

/* ---- Undefined values ---- */

enum { JM_SHADOW_BLOCK = 32, JM_SHADOW_BLOCKS = (512 << 10) / JM_SHADOW_BLOCK };

/* The masks have a bit for each byte of a block. A byte that is in neither was never written. */
typedef struct jm_details {
    struct jm_block_details {
        uint32_t defined, has_origin;
        jm_origin shared; /* by all that have one, or 0 when each has its own */
    } blocks[JM_SHADOW_BLOCKS];
    jm_origin origins[JM_SHADOW_BLOCKS * JM_SHADOW_BLOCK];
} jm_details;

/* Each block of a memory is defined, or else has details, or else was never written. */
typedef struct jm_shadow {
    bool is_used;
    _Atomic uint64_t defined[JM_SHADOW_BLOCKS / 64]; /* atomic only to be like a tensor's bits */
    uint64_t detailed[JM_SHADOW_BLOCKS / 64];
    jm_details *details;
} jm_shadow;

typedef enum jm_cause { JM_NEVER_WRITTEN, JM_STRAY_READ, JM_STRAY_WRITE } jm_cause;

typedef struct jm_source {
    jm_cause cause;
    const jm_placement *buffer;
    const jm_loc *loc;
    int64_t base;
    jm_footprint bytes;
} jm_source;

/* ---- A launch, and each of its groups ---- */

typedef struct jm_watched_tensor {
    int64_t address;           /* tensors that share storage share addresses */
    bool may_race;             /* something writes its bytes */
    _Atomic bool is_stored;    /* something has, through this tensor */
    int unit_shift;            /* of its elements */
    _Atomic uint64_t *defined; /* a bit for each element of a fresh tensor that is read, else NULL */
} jm_watched_tensor;

typedef struct jm_check {
    const jm_launch *launch;
    bool *is_stored; /* the caller's */
    int64_t meetings;
    bool out_of_memory;
    jm_watched_tensor tensors[];
} jm_check;

typedef struct jm_watched_core {
    jm_core *core;
    int64_t now;
    bool has_vendor_sync;
    uint64_t used_ids[JM_PIPE_COUNT][JM_PIPE_COUNT], doubled_ids[JM_PIPE_COUNT][JM_PIPE_COUNT];
    bool has_flags;
    int site_count;
    jm_scalar_site sites[JM_SCALAR_SITES];
    jm_open_runs task_runs; /* of a task on S */
} jm_watched_core;

/* A race whose fix needs a free flag id, which is known only when the block ends. */
typedef struct jm_pending_fix {
    jm_diag diag;
    jm_use first, second;
} jm_pending_fix;

typedef struct jm_watch {
    jm_check *check;
    const jm_launch *launch;
    int64_t block;
    bool shares_memories; /* one core may reach another's */
    bool out_of_memory;
    uint64_t used_cross_ids;
    jm_watched_core cores[JM_BLOCK_CORES];
    jm_lane lanes[JM_LANES];
    jm_open_runs task_runs;
    JM_VECTOR_OF(int) slots;         /* scratch */
    JM_VECTOR_OF(jm_element) sorted; /* likewise */
    JM_VECTOR_OF(jm_pending_fix) fixes;

    JM_VECTOR_OF(jm_use_node) nodes; /* the first is the empty tree */
    int root;
    JM_VECTOR_OF(jm_global_use) log; /* of the blocks that are over */

    jm_shadow shadows[JM_BLOCK_MEMORIES];
    JM_VECTOR_OF(jm_source) sources;         /* by origin, less one */
    JM_VECTOR_OF(jm_origin) scratch_origins; /* by tensor: of what this block put into a workspace */
    JM_VECTOR_OF(jm_origin) read, written;   /* scratch */
    JM_VECTOR_OF(int64_t) column_offsets;    /* likewise */
} jm_watch;

/* ---- observe.c ---- */

bool jm_grow_vector(jm_watch *watch, void *items, size_t *capacity, size_t wanted, size_t size);
/* Makes room for `wanted` items in all. When there is none, the launch ends as out of memory. */
#define JM_RESERVE(watch, vector, wanted)     \
    ((size_t)(wanted) <= (vector).capacity || \
     jm_grow_vector(watch, &(vector).items, &(vector).capacity, (size_t)(wanted), sizeof *(vector).items))

/* ---- accesses.c and scalars.c, which serve hooks ---- */

static inline int64_t jm_address_of(const jm_watch *watch, const jm_placement *buffer, int memory)
{
    return memory == JM_GM ? watch->check->tensors[buffer->tensor].address : (int64_t)memory << 32;
}

static inline bool jm_may_race(const jm_watch *watch, const jm_placement *buffer)
{
    return buffer->space != JM_GM || watch->check->tensors[buffer->tensor].may_race;
}

void jm_check_instruction(void *group, const jm_event *event, const jm_stamp *issued, const jm_place *places);
void jm_check_touch(void *group, const jm_event *event, const jm_stamp *issued, const jm_place *place,
                    const jm_loc *loc);
void jm_check_task(void *group, const jm_event *event, const jm_stamp *issued);
jm_origin jm_check_load(void *group, const jm_scalar_access *access);
void jm_check_store(void *group, const jm_scalar_access *access, jm_scalar value, jm_origin origin);
/* Checks what the core's scalar unit has done since its last issue. */
void jm_check_scalars(jm_watch *watch, int core);
/* Checks a use of either kind of memory. */
void jm_check_use(jm_watch *watch, jm_global_use *global, const jm_knowledge *knowledge);

/* ---- order.c ---- */

void jm_reset_order(jm_watch *watch);
void jm_order_issue(jm_watch *watch, const jm_event *event, jm_stamp *keep);
void jm_order_signal(void *group, const jm_event *event, const jm_stamp *issued, jm_stamp *out);
void jm_order_wait(void *group, const jm_event *event, const jm_stamp *issued, const jm_stamp *signal);
void jm_order_barrier(jm_watch *watch, const jm_event *event, jm_pipe pipe);
/* For an access that the clocks leave unordered: whether the chip or its compiler orders it after all. */
bool jm_is_ordered_anyway(jm_watch *watch, const jm_use *other, const jm_use *use);
/* The vendor's compiler makes the scalar unit wait for this use. */
void jm_grant_to_scalar(jm_watch *watch, const jm_use *other);
/* Goes on as if the race had been mended, so that one missing sync gives one finding. */
void jm_assume_fixed(jm_watch *watch, const jm_use *other, const jm_use *use);

static inline jm_knowledge jm_knowledge_of(const jm_watch *watch, int core, int lane, const jm_stamp *issued)
{
    const jm_lane *own = &watch->lanes[lane];
    if (issued)
        return (jm_knowledge){own->clock.words, issued->words, issued->words[JM_RELEASED]};
    return (jm_knowledge){own->clock.words, watch->lanes[jm_first_lane(core)].clock.words, own->released};
}

/* ---- chip_races.c ---- */

bool jm_make_trail_room(jm_watch *watch, jm_trail *trail);

/* Where to compose the lane's next use, so that keeping it needs no copy. NULL when out of memory. */
static inline jm_use *jm_draft_use(jm_watch *watch, int lane)
{
    jm_trail *trail = &watch->lanes[lane].trail;
    return trail->count < trail->limit || jm_make_trail_room(watch, trail) ? &trail->entries[trail->count].use
                                                                           : NULL;
}

/* Takes the draft. */
void jm_use_chip_memory(jm_watch *watch, const jm_use *use, const jm_knowledge *knowledge);
/* Grants the scalar unit the lane's latest use that conflicts with the access. */
void jm_wait_for_lane(jm_watch *watch, int lane, const jm_scalar_access *access, jm_effect effect);

/* ---- global_races.c and block_races.c ---- */

void jm_use_global_memory(jm_watch *watch, jm_global_use *use, const jm_knowledge *knowledge);
/* Moves the block's uses to the log. */
void jm_log_global_uses(jm_watch *watch);

typedef enum jm_verdict { JM_HARMLESS, JM_SAME_BYTES, JM_SHARED_LINE, JM_CONFLICT } jm_verdict;

/* On two unordered accesses that conflict by their effects. Judge writes against writes first. */
jm_verdict jm_judge(const jm_check *check, jm_global_use *a, jm_global_use *b);
void jm_check_blocks(jm_check *check, void *const *groups, int count, jm_findings *findings);
void jm_check_meeting(void *check, const jm_meeting *meeting);

/* ---- race_report.c ---- */

void jm_report_race(jm_watch *watch, const jm_use *other, const jm_use *use, jm_verdict verdict);
void jm_report_block_race(const jm_launch *launch, jm_findings *findings, const jm_global_use *a,
                          const jm_global_use *b, jm_verdict verdict);
void jm_finish_fixes(jm_watch *watch);

/* ---- flags.c ---- */

void jm_check_flag(jm_watch *watch, const jm_event *event);
void jm_check_flags_left(jm_watch *watch, int core, const jm_flag *flags, int count);

/* ---- shadow.c ---- */

static inline bool jm_strays(const jm_place *place)
{
    return place->memory != JM_GM &&
           (place->footprint.begin < place->base || place->end > place->base + place->view->buffer->bytes);
}

static inline uint64_t jm_word_at(const _Atomic uint64_t *bits, uint64_t index)
{
    return atomic_load_explicit(&bits[index], memory_order_relaxed);
}

static inline bool jm_all_set(const _Atomic uint64_t *bits, uint64_t first, uint64_t last)
{
    uint64_t mask = UINT64_MAX << first % 64;
    for (uint64_t word = first / 64; word < last / 64; word++, mask = UINT64_MAX)
        if (mask & ~jm_word_at(bits, word))
            return false;
    return !(mask & UINT64_MAX >> (63 - last % 64) & ~jm_word_at(bits, last / 64));
}

/* Whether every block from an on-chip place's first byte to its last is defined. */
static inline bool jm_span_is_defined(const jm_watch *watch, const jm_place *place)
{
    return jm_all_set(watch->shadows[place->memory].defined,
                      (uint64_t)place->footprint.begin / JM_SHADOW_BLOCK,
                      (uint64_t)(place->end - 1) / JM_SHADOW_BLOCK);
}

static inline uint32_t jm_byte_mask(int64_t offset, int64_t count)
{
    return (uint32_t)(((UINT64_C(1) << count) - 1) << (uint64_t)offset % JM_SHADOW_BLOCK);
}

/* For bytes within one block, as the next is. */
static inline bool jm_bytes_are_defined(const jm_shadow *shadow, int64_t offset, int64_t count)
{
    uint64_t block = (uint64_t)offset / JM_SHADOW_BLOCK;
    return jm_word_at(shadow->defined, block / 64) >> block % 64 & 1 ||
           (shadow->detailed[block / 64] >> block % 64 & 1 &&
            !(jm_byte_mask(offset, count) & ~shadow->details->blocks[block].defined));
}

void jm_define_bytes(jm_watch *watch, jm_shadow *shadow, int64_t offset, int64_t count);

/* An origin's low half names its source. In a bit mask, the byte above says which bits are defined anyway. */
enum { JM_SOURCE_BITS = 16, JM_SOURCE_MASK = (1 << JM_SOURCE_BITS) - 1 };

void jm_reset_shadows(jm_watch *watch);
/* In fractals, padding that is undefined makes this false too. */
bool jm_is_all_defined(const jm_watch *watch, const jm_place *place);
void jm_define(jm_watch *watch, const jm_place *place);
void jm_mark_range(jm_watch *watch, jm_shadow *shadow, int64_t begin, int64_t end, jm_origin origin);

/* ---- origins.c ---- */

/* The origin of each element, row by row; or with `by_bytes`, of each byte of one row. False when all are
 * defined. */
bool jm_load_origins(jm_watch *watch, const jm_place *place, const jm_loc *loc, bool by_bytes,
                     jm_origin *origins);
void jm_store_origins(jm_watch *watch, const jm_place *place, bool by_bytes, const jm_origin *origins);
/* How many of the first origins are the same. */
int64_t jm_stretch_length(const jm_origin *origins, int64_t count);
/* What a write has put outside its buffer is undefined to whatever lives there. */
void jm_mark_stray_write(jm_watch *watch, const jm_place *place, const jm_loc *loc);

/* ---- undefined.c ---- */

void jm_follow_values(jm_watch *watch, const jm_event *event, const jm_place *places);
/* Gives written elements their origins, or with NULL makes them defined. */
void jm_record_write(jm_watch *watch, jm_core *core, const jm_place *place, const jm_loc *loc,
                     const jm_origin *origins);
/* `tensor` is what the value reached; NULL for a branch or an address. */
void jm_report_escape(jm_watch *watch, jm_core *core, jm_origin origin, const jm_loc *loc,
                      const jm_placement *tensor);
void jm_warn_of_overrun(const jm_watch *watch, jm_core *core, const jm_place *place, const jm_loc *loc);

#endif
