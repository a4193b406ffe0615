/* What the files that turn a task into steps share. */
#ifndef JM_VM_TASK_ASSEMBLER_H
#define JM_VM_TASK_ASSEMBLER_H

#include "vm/assembler.h"
#include "vm/task.h"

typedef struct jm_register_file {
    const jm_buffer *storage;
    int first;
    const jm_stmt *last_use; /* after which its place is free again; NULL if it keeps it */
} jm_register_file;

/* How a simd task loads and stores one buffer in UB. */
typedef struct jm_buffer_traffic {
    const jm_buffer *storage;
    bool is_watched, has_hasty_store; /* as in jm_place; one that waits for no load */
} jm_buffer_traffic;

typedef struct jm_task_assembler {
    jm_assembler *as;
    jm_module *module;
    jm_arena *arena;
    jm_stmt *stmt;
    jm_task_code *task;
    jm_steps *steps;       /* being added to */
    bool has_lanes;        /* a batch here may have more than one */
    bool is_spread;        /* and they are a loop's iterations */
    const jm_stmt *loop;   /* that loop */
    const jm_trips *trips; /* of the serial loop around this, if they may run together */
    int jumps;             /* breaks and continues so far */
    jm_stmt *round;        /* the parallel nest or the single statement that is being assembled */
    const jm_expr *agent;  /* the number of that nest's iteration */
    bool is_round_watched;
    size_t scratch_bytes;
    JM_LIST(size_t) free_areas;
    JM_LIST(bool) is_temporary;        /* by value: one step reads it, and then its area is free */
    JM_LIST(int) held;                 /* values that last to the end of their block */
    JM_LIST(const jm_expr *) captured; /* what the core computes for each capture */
    JM_LIST(jm_register_file) registers;
    const bool *is_loaded; /* by id: the registers whose values may come from a load */
    JM_LIST(jm_buffer_traffic) traffic;
    JM_LIST(int) free_registers, constants;
} jm_task_assembler;

/* The value of each variable that a task declares is kept in its jm_word, with no level. */
static inline int jm_task_value_of(const jm_task_assembler *ta, const jm_var *var)
{
    const jm_word *word = &ta->as->vars[var->id];
    return word->is_in_task ? word->word : 0;
}

static inline bool jm_varies(const jm_task_assembler *ta, int value)
{
    return ta->task->values.items[value].area != 0;
}

static inline int64_t jm_most_trips(const jm_task_assembler *ta, const jm_stmt *loop)
{
    return jm_difference_range(&ta->as->facts, loop->value, loop->start).most;
}

/* How many lanes have local arrays of their own. */
static inline int jm_local_copies(const jm_task_code *task)
{
    return (int)jm_max(task->threads, 128);
}

size_t jm_reserve_scratch(jm_task_assembler *ta, size_t bytes);
size_t jm_take_area(jm_task_assembler *ta);
void jm_free_area(jm_task_assembler *ta, size_t area);
int jm_new_value(jm_task_assembler *ta, jm_dtype dtype, bool varies);
void jm_release(jm_task_assembler *ta, int value);
void jm_release_place(jm_task_assembler *ta, const jm_place *place);
void jm_add_step(jm_task_assembler *ta, jm_step step);
/* Whether it has one value throughout a run of the task. It may use variables that are yet to be assembled.
 */
bool jm_is_fixed_in_task(const jm_task_assembler *ta, const jm_expr *expr);
int jm_lane_expr(jm_task_assembler *ta, const jm_expr *expr);
/* A value that later stores and assignments do not change. */
int jm_lasting_expr(jm_task_assembler *ta, const jm_expr *expr);
jm_place jm_lane_place(jm_task_assembler *ta, const jm_ref *ref);

void jm_place_registers(jm_task_assembler *ta, jm_place *place);
/* Before a simd operation: gives its short-lived results places, which may be those of its inputs. */
void jm_claim_registers(jm_task_assembler *ta, jm_stmt *stmt);
/* After any statement. */
void jm_release_registers(jm_task_assembler *ta, const jm_stmt *stmt);

/* assemble_order.c. For an operand of a simd operation, once it has its place. */
void jm_plan_watching(jm_task_assembler *ta, const jm_stmt *stmt, int operand, jm_place *place);

/* ---- Serial loops whose trips may run together (assemble_trips.c) ---- */

/* NULL for any other loop. The caller fills in the index and the stop. */
jm_trips *jm_find_trips(jm_task_assembler *ta, const jm_stmt *loop);
/* Whether the cell is a running total of the loop that is being assembled. */
bool jm_is_total(const jm_task_assembler *ta, int cell);
/* If the store is to one: which argument of its value is the total, from 1. Else 0. */
int jm_total_in_store(const jm_task_assembler *ta, const jm_stmt *store);

/* ---- Races between threads (assemble_checks.c) ---- */

typedef struct jm_round_state {
    jm_stmt *round;
    const jm_expr *agent;
    int first_step;
} jm_round_state;

jm_round_state jm_enter_statement(jm_task_assembler *ta, jm_stmt *stmt);
void jm_leave_statement(jm_task_assembler *ta, jm_round_state before);
/* Once the loop's index has a value. */
void jm_number_iterations(jm_task_assembler *ta, const jm_stmt *loop);
void jm_assemble_barrier(jm_task_assembler *ta);
/* Before a load, or a store of the value `stored`. Returns whether the access needs watching. */
bool jm_assemble_watch(jm_task_assembler *ta, const jm_place *place, int stored);

#endif
