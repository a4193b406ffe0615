/* Core counts, clocks and sizes come from the platform files of Huawei's runtime; alignments, layouts
 * and flag counts from the Ascend C manual. */
#include "chip/chip.h"

#include <strings.h>

#define KIB INT64_C(1024)

/* Order: GM, UB, L1, L0A, L0B, L0C. Kernels that fill UB to its last byte do run, so the 256 bytes that
 * the manual reserves in mixed kernels are not set aside. */
static const jm_architecture dav_2201 = {
    .capacity = {0, 192 * KIB, 512 * KIB, 64 * KIB, 64 * KIB, 128 * KIB},
    .alignment = {1, 32, 32, 512, 512, 64},
    .layout = {JM_ROW_MAJOR, JM_ROW_MAJOR, JM_NZ, JM_ZZ, JM_ZN, JM_ACC},
    .ub_capacity_with_simt = 192 * KIB,
    .event_ids = 8,
    .cross_flag_ids = 16,
    .cross_flag_limit = 15,
};

static const jm_architecture dav_3510 = {
    .capacity = {0, 248 * KIB, 512 * KIB, 64 * KIB, 64 * KIB, 256 * KIB},
    .alignment = {1, 32, 32, 512, 512, 64},
    .layout = {JM_ROW_MAJOR, JM_ROW_MAJOR, JM_NZ, JM_NZ, JM_ZN, JM_ACC},
    .ub_capacity_with_simt = 216 * KIB,
    .scale_bytes = 32 * KIB,
    .event_ids = 8,
    .cross_flag_ids = 16,
    .cross_flag_limit = 15,
    .orders_vector_pipe = true,
    .links_cube_to_vector = true,
};

/* The first of each family is the one that its name stands for. */
static const jm_chip chips[] = {
    {"910b1", "a2", "Ascend910B1", &dav_2201, 24, 1850, 192, 64},
    {"910b2", "a2", "Ascend910B2", &dav_2201, 24, 1800, 192, 64},
    {"910b3", "a2", "Ascend910B3", &dav_2201, 20, 1800, 192, 64},
    {"910b4", "a2", "Ascend910B4", &dav_2201, 20, 1500, 96, 32},
    {"910b4-1", "a2", "Ascend910B4-1", &dav_2201, 20, 1500, 168, 32},
    {"910_9391", "a3", "Ascend910_9391", &dav_2201, 24, 1850, 192, 64},
    {"910_9392", "a3", "Ascend910_9392", &dav_2201, 24, 1850, 192, 64},
    {"910_9381", "a3", "Ascend910_9381", &dav_2201, 24, 1800, 192, 64},
    {"910_9382", "a3", "Ascend910_9382", &dav_2201, 24, 1800, 192, 64},
    {"910_9372", "a3", "Ascend910_9372", &dav_2201, 20, 1800, 192, 64},
    {"910_9362", "a3", "Ascend910_9362", &dav_2201, 20, 1500, 168, 64},
    {"950dt_9582", "950", "Ascend950DT_9582", &dav_3510, 32, 1650, 128, 96},
    {"950dt_9572", "950", "Ascend950DT_9572", &dav_3510, 28, 1650, 128, 96},
    {"950dt_9591", "950", "Ascend950DT_9591", &dav_3510, 36, 1800, 128, 144},
    {"950pr_9599", "950", "Ascend950PR_9599", &dav_3510, 36, 1800, 128, 128},
    {"950pr_9589", "950", "Ascend950PR_9589", &dav_3510, 32, 1650, 128, 128},
    {"950pr_9579", "950", "Ascend950PR_9579", &dav_3510, 28, 1650, 128, 128},
};

const jm_chip *jm_find_chip(const char *name)
{
    if (strcasecmp(name, "a5") == 0)
        name = "950";
    for (const jm_chip *chip = chips; chip < chips + JM_COUNT(chips); chip++)
        if (!strcasecmp(name, chip->family) || !strcasecmp(name, chip->model) ||
            !strcasecmp(name, chip->name))
            return chip;
    return NULL;
}

const char *const jm_space_texts[JM_SPACE_COUNT + 1] = {
    "gm", "ub", "l1", "l0a", "l0b", "l0c", "registers", "local", "shared", "fragment", NULL};
const char *const jm_pipe_texts[JM_PIPE_COUNT + 2] = {"s",    "v",   "m",   "mte1", "mte2",
                                                      "mte3", "fix", "all", NULL};

const char *jm_space_name(jm_space space)
{
    static const char *const names[JM_MEMORY_COUNT] = {"GM", "UB", "L1", "L0A", "L0B", "L0C"};
    return (int)space < JM_MEMORY_COUNT ? names[space] : jm_space_texts[space];
}

const char *jm_pipe_name(jm_pipe pipe)
{
    static const char *const names[JM_PIPE_COUNT + 1] = {"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX", "ALL"};
    return names[pipe];
}

const char *jm_core_name(jm_core_kind kind)
{
    return kind == JM_CUBE ? "Cube" : "Vector";
}

jm_core_kind jm_space_owner(jm_space space)
{
    if (space == JM_UB || space == JM_REGISTERS)
        return JM_VECTOR;
    return jm_is_on_chip(space) ? JM_CUBE : JM_EITHER_CORE;
}

jm_core_kind jm_pipe_owner(jm_pipe pipe)
{
    if (pipe == JM_PIPE_V)
        return JM_VECTOR;
    return pipe == JM_PIPE_M || pipe == JM_PIPE_MTE1 || pipe == JM_PIPE_FIX ? JM_CUBE : JM_EITHER_CORE;
}
