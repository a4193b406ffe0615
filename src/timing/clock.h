/* The clock's own state. It works in two halves that take turns.
 *
 * While the groups run, on any threads, each core writes a record of each thing that it issues (record.c),
 * priced as far as that is possible alone (cost.c) and with the order that compilers add (implied.c), and is
 * held once it is some hundreds of records ahead. Between rounds one thread replays the records of all cores
 * in modelled time (replay.c), which is where they wait for each other and share L2 (cache.c) and its
 * bandwidth and HBM's (traffic.c). The figures thus depend on what each core issues and on nothing else, and
 * only a window of the run is ever in memory. Times are in cycles. */
#ifndef JM_TIMING_CLOCK_H
#define JM_TIMING_CLOCK_H

#include "base/pool.h"
#include "chip/rates.h"
#include "timing/timing.h"

enum {
    JM_RECENT = 256,       /* the instructions of a pipe whose finishing times are kept */
    JM_BUFFER_SLOTS = 256, /* for the latest uses of buffers */
    JM_CACHE_LINES = 512,  /* of the scalar unit's cache */
    JM_KNOWN_TASKS = 256,
    JM_PREFETCHED = 8, /* records: the cores take turns too often for the host to see that each goes on */
    JM_PARTNERS = 4
};

#define JM_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15) /* for hashing */

/* Names an instruction of a core: its position in its pipe, from 1, and the pipe. 0 is none. */
typedef int64_t jm_ticket;

static inline jm_ticket jm_ticket_of(int64_t position, jm_pipe pipe)
{
    return position << 3 | pipe;
}

static inline double jm_later(double a, double b)
{
    return a > b ? a : b;
}

typedef enum jm_record_kind {
    JM_WORK,
    JM_TRAFFIC, /* work that reaches GM */
    JM_SIGNAL,
    JM_WAIT,
    JM_FENCE, /* a barrier on one pipe */
    JM_DRAIN, /* on all */
    JM_END    /* of a block */
} jm_record_kind;

/* `count` runs of `run` bytes, `pitch` apart. Tensors lie end to end. */
typedef struct jm_traffic {
    int64_t address, pitch;
    int32_t run, count;
    int64_t scattered; /* bytes with no known address, which always miss */
} jm_traffic;

typedef enum jm_passage { JM_LOAD_THROUGH_L2, JM_STORE_TO_L2, JM_STORE_PAST_L2 } jm_passage;

typedef struct jm_record {
    uint8_t kind, pipe;
    bool is_open;    /* a wait or a task that has been issued, but whose rest is not known until it has run */
    bool is_serial;  /* it starts when the pipe's earlier work has finished */
    bool is_implied; /* a wait that is not in the program, but that a compiler would add */
    uint8_t follows; /* likewise: a bit for each other pipe whose earlier work it waits for */
    uint8_t passage; /* of traffic */
    int32_t line;
    float issue;         /* the scalar unit's time for it, and for what it did since the last record */
    float busy, latency; /* as in jm_path */
    float least;         /* the least `busy` of traffic, which grows when it misses */
    union {
        jm_traffic traffic;
        struct {
            jm_ticket tickets[JM_BLOCK_CORES];
            int64_t meeting; /* from 1 */
        } awaited;
        int64_t block; /* that ends */
    };
} jm_record;

/* What one site gave one pipe to do. */
typedef struct jm_line {
    const jm_loc *loc;
    const char *name;
    uint8_t kind, pipe; /* of core */
    bool is_user_sync;
    uint8_t source;                      /* of a sync: the pipe that it waits for */
    const jm_loc *partners[JM_PARTNERS]; /* of a wait: sets of its flag */
    int64_t count;
    double busy, stall;
    int position; /* in the profile */
} jm_line;

/* The traffic that a pipe has started. */
typedef struct jm_copy {
    int seat, core, pipe;
    int channels; /* that it is still in */
    double start, end;
} jm_copy;

typedef struct jm_pipe_clock {
    double free_at, done_at; /* when the next instruction may start, and when all earlier ones are over */
    double busy;
    int64_t issued, started;
    /* Its next record need not be looked at again until that other pipe has started this many. */
    const struct jm_pipe_clock *blocker;
    int64_t blocked_until;
    jm_copy copy;
    struct {
        int64_t record;
        double time; /* of its issue; once it has started, of that */
    } queue[JM_QUEUE_SLOTS];
    double finished[JM_RECENT];
} jm_pipe_clock;

typedef struct jm_buffer_uses {
    const jm_placement *buffer; /* NULL in a free slot */
    jm_ticket write, read, last;
} jm_buffer_uses;

typedef struct jm_core_clock {
    /* A ring, of which the replay has issued `taken` and no longer needs `released`. */
    jm_record *records;
    int64_t capacity, written, taken, released;

    /* For recording. */
    int64_t positions[JM_PIPE_COUNT];              /* records so far */
    int64_t awaited[JM_PIPE_COUNT][JM_PIPE_COUNT]; /* up to where a pipe has implied waits for another */
    int64_t latest;                                /* the record of the latest event */
    jm_ticket latest_ticket;
    double scalar_work; /* since the last record */
    double arithmetic;  /* likewise, and not yet given to any line */
    int scalar_line;
    jm_ticket latest_task;
    const jm_loc *first_half; /* of what may be a dual copy */
    uint64_t task_key;        /* of the running task, if it may be recalled */
    int64_t task_bytes[2];    /* that the running task has read from GM, and written */
    int buffer_count;
    jm_buffer_uses uses[JM_BUFFER_SLOTS];
    int64_t cached[JM_CACHE_LINES];

    /* For the replay. */
    bool exists, has_ended;
    unsigned waiting_pipes, pipes_at_memory, pipes_in_memory; /* a bit each; each is within the last */
    double now, cycles; /* of the scalar unit; spent in blocks that have ended */
    jm_pipe_clock pipes[JM_PIPE_COUNT];
    /* For each queued record, the positions that its `follows` stands for. */
    int64_t followed[JM_PIPE_COUNT][JM_QUEUE_SLOTS][JM_PIPE_COUNT];
} jm_core_clock;

/* A task that depends on nothing but the scalars that it was issued with. */
typedef struct jm_known_task {
    uint64_t key;
    float cycles;
    int64_t operations;
} jm_known_task;

typedef struct jm_tally {
    int64_t cube_flops, vector_flops, read_bytes, written_bytes;
    double cube_cycles; /* had the products run at the roof */
} jm_tally;

/* A way to or from GM that two Vector cores share. */
typedef struct jm_link {
    double free_at;
} jm_link;

/* A Cube core of the chip and its Vector cores. */
typedef struct jm_seat {
    struct jm_clock *clock;
    int64_t window; /* how many records a core may be ahead */
    int64_t block, blocks_left;
    double first_start, block_start;
    bool out_of_memory, has_lost_spans;
    jm_tally tally;
    jm_known_task known_tasks[JM_KNOWN_TASKS];
    jm_link links[2]; /* from GM, and to it */
    jm_line *lines;
    int32_t *line_slots; /* a hash table of positions plus one, of twice the lines' capacity */
    int line_count, line_capacity;
    jumar_span *spans; /* in cycles, and with this seat's lines */
    int span_count, span_capacity, first_span_of_block;
    jm_core_clock cores[JM_BLOCK_CORES];
} jm_seat;

/* Signals that every block sent, and that release a wait in each. */
typedef struct jm_gathering {
    struct jm_gathering *next;
    int checked;
    double time;
    jm_ticket tickets[];
} jm_gathering;

/* L2, and the bandwidth that the cores share. */
typedef struct jm_memory_system jm_memory_system;

typedef struct jm_clock {
    jumar_profile *profile;
    const jm_launch *launch;
    const jm_rates *rates;
    jm_memory_system *memory;
    int64_t *addresses; /* of the tensors */
    int seat_count;
    jm_seat *seats[JM_MAX_THREADS];
    int64_t steps; /* of the replay, so far */
    bool out_of_memory;
    jm_gathering *oldest_meeting, *newest_meeting;
    int64_t meetings_held, meetings_over;
    double meeting_times[JM_RECENT];
} jm_clock;

static inline jm_record *jm_record_at(const jm_core_clock *core, int64_t index)
{
    return &core->records[index & (core->capacity - 1)];
}

/* ---- record.c ---- */

/* The hooks that write records. */
extern const jm_observer jm_recorder;
/* False when there is no memory. */
bool jm_start_recording(jm_seat *seat);
void jm_add_implied_wait(jm_seat *seat, int core_index, jm_ticket ticket, int line);

/* ---- implied.c ---- */

/* For the instruction that the core has just issued, whose record this is. */
void jm_imply_order(const jm_launch *launch, jm_core_clock *core, const jm_instruction *instruction,
                    jm_record *record);
/* For an access to UB. */
void jm_imply_scalar_order(jm_seat *seat, const jm_scalar_access *access, bool writes, int line);
/* On all pipes. */
void jm_imply_barriers(jm_seat *seat, int core_index, int line, int64_t count);

/* ---- cost.c ---- */

/* Fills in the record's kind and times, and counts the instruction's work. */
void jm_price_instruction(const jm_clock *clock, const jm_instruction *instruction, jm_record *record,
                          jm_tally *tally);
/* The cycles of a task, without its accesses to GM or those of the scalar unit. */
double jm_price_task(const jm_rates *rates, const jm_effort *effort);

/* ---- replay.c ---- */

/* Goes on until a core has no more records. Whether it got anywhere. */
bool jm_replay(jm_clock *clock);

/* ---- cache.c ---- */

typedef struct jm_cache jm_cache;

/* What a copy asks of L2 and HBM, in bytes. */
typedef struct jm_demand {
    int64_t needed;           /* in whole sectors */
    int64_t requested;        /* more than that where misaligned rows are rounded out */
    int64_t fetched, flushed; /* from HBM, and to it */
} jm_demand;

/* `is_warm`: the first `bytes` start in L2 if they fit. NULL when there is no memory. */
jm_cache *jm_new_cache(const jm_chip *chip, int64_t bytes, bool is_warm);
void jm_free_cache(jm_cache *cache);
jm_demand jm_look_up(jm_cache *cache, const jm_traffic *traffic, jm_passage passage);

/* ---- traffic.c ---- */

/* As jm_new_cache. */
jm_memory_system *jm_new_memory_system(const jm_chip *chip, int cores, int64_t bytes, bool is_warm);
void jm_free_memory_system(jm_memory_system *memory);
/* Starts the record's traffic at the copy's `start`, and through `link` unless that is NULL. A miss adds to
 * the record's latency. */
void jm_start_copy(jm_memory_system *memory, jm_link *link, jm_copy *copy, jm_record *record);
/* The next copy that L2 and HBM are done with by that time, or NULL. Its `end` may be later. */
jm_copy *jm_end_copy_by(jm_memory_system *memory, double time);
int64_t jm_hbm_bytes(const jm_memory_system *memory);

/* ---- summary.c ---- */

/* Adds a finished kernel to the profile. False when there is no memory. */
bool jm_summarize(const jm_clock *clock);

#endif
