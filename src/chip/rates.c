/* Every constant of the clock. Each is marked:
 *
 *   documented  stated by its source, or plain arithmetic on what is
 *   fitted      set from measurements; docs/timing.md marks the rows that were used
 *   guessed     no source was found
 *
 * Sources:
 *   manual    Huawei's Ascend C manual: its architecture pages and its tables of instruction rates
 *   platform  the platform files of Huawei's runtime
 *   samples   profiles in the best-practice samples of asc-devkit (add, data_copy, matmul)
 *   msKPP     the measured tables of Huawei's performance predictor
 *   PTO       the cost model of pto-isa, which was fitted on a 910B3
 *   TileLang  the latency estimates of TileLang's back end for the 950 */
#include "chip/rates.h"

#include <math.h>

/* clang-format off */
static const jm_rates a2 = {
    .issue = 5,             /* fitted: scalar time of the add and matmul samples */
    .issue_sync = 1,        /* fitted: likewise */
    .scalar_load = 14,      /* fitted: the add sample's scalar loop, 34 cycles for two loads and a store */
    .scalar_store = 4,      /* fitted: likewise */
    .scalar_miss = 200,     /* guessed: as the latency of a copy */
    .scalar_step = 0.5,     /* documented: manual, two in a cycle at best */
    .flag = 10,             /* guessed */
    .barrier = 4,           /* guessed; PTO's 20 for V includes the latency, which is paid separately here */
    .barrier_all = 24,      /* fitted: sparse attention's baseline, and the smallest rope */
    .store_drain = 20,      /* fitted: rope, which has a barrier before each store of a scalar loop */
    .cross_flag = 200,      /* guessed */
    .meeting = 1000,        /* guessed */

    /* Rate, latency, row, least. Rates: documented in msKPP, and for stores in the platform files. Latencies:
     * fitted to msKPP's copies of 1 KiB. Rows: fitted to matmul's MTE2 and FIX time, and guessed to be the
     * same for UB. Least: fitted to data_copy's single rows. */
    .gm_to_ub  = {128, 215, 2.3, 20.6},
    .gm_to_l1  = {128, 180, 2.3, 20.6},
    .ub_to_gm  = { 64, 165, 2.3, 20.6},
    .l0c_to_gm = {128,  80, 3.8, 20.6},
    .miss_latency = 260,    /* fitted: the add sample on one core */
    .miss_slowdown = 1.6,   /* fitted: rows of 128 bytes take 5.4 cycles in data_copy, 3.4 in matmul */
    .pair_rate = 128,       /* guessed: msKPP's width, shared as on the 950 */
    .l2_rate = 120,         /* fitted: data_copy's repeated slices; nominally 5.2 TB/s, which is 117 */
    .l2_usable = 0.85,      /* fitted: the add and ND to NZ samples, which leave unlike shares of their stores in L2 */
    .write_cost = 1.4,      /* fitted: likewise */
    .stream_cost = 1.1,     /* guessed: these come in order of address, and pay only for turning the bus */
    .row_bytes = 15,        /* fitted: data_copy's tiles of 64 by 64 */
    .request_bytes = 512,   /* documented: manual */

    /* Rates: documented in the manual. The rest: fitted to matmul's 47 extra cycles for two loads. */
    .l1_to_l0a = {256, 12, 23},
    .l1_to_l0b = {128, 12, 23},
    .to_l1     = {256, 12, 30}, /* guessed */
    .from_l0c  = {128, 12, 50}, /* rate documented in the manual; the rest guessed */
    .cube = {4096, 10, 52},     /* rate documented in the manual; the rest fitted to matmul's MAC time */
    .cube_float = 0.25,         /* documented: manual */
    .cube_hf32 = 0.5,           /* documented: manual */

    .vector = {
        .simple = 1,        /* documented: manual */
        .divide = 2,        /* documented: manual, for float32; float16 has as many elements a cycle */
        .special = 2,       /* documented: likewise */
        .routine = 8,       /* fitted: situ_glu's sigmoids; guessed to be the same for other routines */
        .routine_steps = 5, /* guessed: sigmoid is a product, an exp, a sum, a fill and a quotient */
        .gather = 13,       /* documented: manual, 5 elements a cycle */
        .sort = 32,         /* documented: manual, 2 elements a cycle */
        .whole_reduce = 7,  /* documented: manual */
        .overhead = 3,      /* documented: msKPP */
        .latency = 22,      /* documented: PTO */
        .ragged = 16,       /* documented: PTO */
        .bank_groups = 16,  /* documented: manual */
        .reads_per_group = 1,
    },
    .task = 22,             /* guessed: as an instruction's latency */
    .simt_step = 1,         /* guessed: these chips have no such functions */
    .register_step = 1,     /* guessed: likewise */
    .register_access = 1,   /* guessed: likewise */
    .unhidden = 0,          /* guessed: likewise */

    .launch_us = 2.7,            /* fitted: rope; an empty kernel is reported to take as long */
    .launch_us_per_group = 0.17, /* fitted: Task Duration less core time in the samples */
    .block_gap_us = 0.5,         /* guessed */
    .mixed_gap_us = 2,           /* fitted: the delta net kernels; upstream reports about 2 for small blocks */
};

static const jm_rates a5 = {
    .issue = 5,             /* guessed: as on A2, like the rest of this paragraph */
    .issue_sync = 1,
    .scalar_load = 12,      /* fitted: the add sample's scalar loop, 30 cycles */
    .scalar_store = 4,
    .scalar_miss = 200,
    .scalar_step = 0.5,
    .flag = 10,
    .barrier = 4,
    .barrier_all = 24,
    .store_drain = 20,
    .cross_flag = 60,       /* guessed: the cores have a direct link */
    .meeting = 1000,

    /* Documented by TileLang, but for these. The rate and row to L1: fitted to matmul's MTE2 time. The row
     * from L0C: guessed. Least from GM to UB: fitted to data_copy's single rows, and guessed for stores. */
    .gm_to_ub  = {100,  90, 1.3, 39},
    .gm_to_l1  = {128, 190, 1.8, 64},
    .ub_to_gm  = {115, 180, 2.1, 39},
    .l0c_to_gm = {128, 200, 2.2, 39},
    .miss_latency = 390,    /* fitted: the add sample on one core */
    .miss_slowdown = 1.9,   /* fitted: data_copy's tiles of 64 by 64, to L1 */
    .pair_rate = 110,       /* documented: TileLang, 100 in and 115 out */
    .l2_rate = 100,         /* documented: platform */
    .l2_usable = 0.85,      /* fitted: the add, ND to NZ and GELU samples */
    .write_cost = 1.35,     /* fitted: likewise */
    .stream_cost = 1.1,     /* guessed: these come in order of address, and pay only for turning the bus */
    .row_bytes = 15,        /* fitted: data_copy's tiles of 64 by 64 */
    .request_bytes = 128,   /* documented: manual */

    /* Rates: documented in the manual. Latencies: documented by TileLang. Overheads: guessed. */
    .l1_to_l0a = {256, 12,  5},
    .l1_to_l0b = {256, 12,  5},
    .to_l1     = {128, 12, 43},
    .from_l0c  = {128, 12, 58},
    .cube = {4096, 2, 90},  /* rate documented in the manual; the rest fitted to matmul's MAC time */
    .cube_float = 0.0625,   /* documented: manual */
    .cube_hf32 = 0.5,       /* documented: manual */

    .vector = {
        .simple = 1,        /* documented: manual */
        .divide = 4,        /* documented: manual */
        .special = 4,       /* documented: manual */
        .routine = 12,      /* guessed */
        .routine_steps = 1, /* guessed: it stays in registers */
        .gather = 2,        /* documented: manual */
        .sort = 32,         /* documented: manual */
        .whole_reduce = 1,  /* documented: manual */
        .overhead = 10,     /* guessed */
        .latency = 25,      /* documented: TileLang, a load, an add and a store */
        .ragged = 0,        /* guessed: a mask costs nothing */
        .bank_groups = 8,   /* documented: manual */
        .reads_per_group = 2,
    },
    .task = 30,             /* fitted: Vector time of the add sample */
    .simt_step = 1.25,      /* documented: TileLang, 51 elements a cycle */
    .register_step = 0.5,   /* fitted: the vendor's simulator's cycles, which TileLang's attention quotes */
    .unhidden = 0.2,        /* fitted: likewise */
    .register_access = 0.5, /* documented: TileLang, two loads or a load and a store in a cycle */

    .launch_us = 1.5,       /* guessed: the samples' Task Duration exceeds core time by 0.8 */
    .launch_us_per_group = 0, /* fitted: that excess does not grow with the cores */
    .block_gap_us = 0.5,    /* guessed */
    .mixed_gap_us = 0.5,    /* guessed */
};
/* clang-format on */

const jm_rates *jm_rates_of(const jm_chip *chip)
{
    return chip->architecture->links_cube_to_vector ? &a5 : &a2;
}

double jm_hbm_gbps(const jm_chip *chip)
{
    if (strncmp(chip->model, "950dt", 5) == 0)
        return 3500; /* fitted: the best that DeepGEMM reports; nominally near 4000 */
    if (chip->architecture->links_cube_to_vector)
        return 1630; /* fitted: data_copy */
    /* The platform files give every part 32 bytes a cycle for each Cube core; 33.6 is fitted to data_copy.
     * That half the memory has half the rate is guessed. */
    return fmin(33.6 * chip->cube_cores * chip->megahertz / 1000, 1500.0 * chip->memory_gib / 64);
}

double jm_l2_gbps(const jm_chip *chip)
{
    return jm_rates_of(chip)->l2_rate * chip->cube_cores * chip->megahertz / 1000;
}

/* Documented in the manual: 8-bit inputs go twice as fast. */
double jm_cube_rate(const jm_chip *chip, jm_dtype input)
{
    const jm_rates *rates = jm_rates_of(chip);
    int size = jm_size_of(input);
    return rates->cube.rate * (size > 2 ? rates->cube_float : 2.0 / size);
}
