/* How long the chips take. Times are in core cycles and rates in bytes a cycle, unless a name says otherwise.
 */
#ifndef JM_CHIP_RATES_H
#define JM_CHIP_RATES_H

#include "chip/chip.h"

/* An instruction holds its pipe for `overhead` plus its size over `rate`, and its results are there `latency`
 * later. The next instruction of the pipe may start in the meantime. */
typedef struct jm_path {
    double rate, overhead, latency;
} jm_path;

/* A copy pipe's way to or from GM, when L2 serves it. */
typedef struct jm_port {
    double rate, latency;
    double row, least_copy; /* what each row adds, and what a copy takes however short it is */
} jm_port;

/* For one repeat of 256 bytes, or one register. */
typedef struct jm_vector_rates {
    double simple, divide, special, routine, gather, sort, whole_reduce;
    double overhead, latency; /* of an instruction */
    int routine_steps;        /* the instructions of a library routine, each of which waits for the last */
    double ragged;            /* for a length that is no whole number of repeats */
    int bank_groups;          /* consecutive blocks of 32 bytes go round them */
    int reads_per_group;
} jm_vector_rates;

typedef struct jm_rates {
    /* The scalar unit. */
    double issue, issue_sync, scalar_load, scalar_store, scalar_miss, scalar_step;
    double store_drain; /* what a barrier takes longer for a scalar store just before it */
    double flag, barrier, barrier_all, cross_flag, meeting;

    jm_port gm_to_ub, gm_to_l1, ub_to_gm, l0c_to_gm;
    double miss_latency, miss_slowdown; /* added, and the factor on a port's time, for what HBM serves */
    double pair_rate;                   /* each way, of the two Vector cores of a block together */
    double l2_rate;                     /* of the whole chip, for each of its Cube cores */
    double l2_usable;                   /* the share of L2 that is full when it begins to drop lines */
    double write_cost;                  /* of HBM's time for a byte that L2 drops, against one read */
    double stream_cost;                 /* likewise, for one that is stored past L2 */
    double row_bytes;                   /* what each row of a copy wastes of the bandwidth of HBM */
    int request_bytes;                  /* a misaligned row is fetched in whole pieces of this size */

    jm_path l1_to_l0a, l1_to_l0b, to_l1, from_l0c;
    jm_path cube;                 /* multiply-adds of 16-bit inputs */
    double cube_float, cube_hf32; /* the rates for float32 inputs, as shares of that */

    jm_vector_rates vector;
    double task;                                      /* starting a vector function */
    double simt_step, register_step, register_access; /* for each 256 bytes that it handles */
    double unhidden; /* the share of its other units' work that the busiest does not hide */

    double launch_us, launch_us_per_group; /* until the first Cube core starts, and from each to the next */
    double block_gap_us, mixed_gap_us;     /* between blocks on one core; more when both kinds of core work */
} jm_rates;

const jm_rates *jm_rates_of(const jm_chip *chip);
/* What all cores together get, in GB/s. */
double jm_hbm_gbps(const jm_chip *chip);
double jm_l2_gbps(const jm_chip *chip);
/* Multiply-adds in a cycle of one Cube core. */
double jm_cube_rate(const jm_chip *chip, jm_dtype input);

#endif
