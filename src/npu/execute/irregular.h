/* Irregular instructions. Each reads into the scratch, computes there, and writes back, so that every access
 * is declared and an undefined element keeps its origin. */
#ifndef JM_NPU_EXECUTE_IRREGULAR_H
#define JM_NPU_EXECUTE_IRREGULAR_H

#include "npu/execute/job.h"

enum {
    JM_MAX_OPERAND_BYTES = 256 << 10, /* the largest UB */
    JM_MAX_REPEATS = JM_MAX_OPERAND_BYTES / JM_BLOCK_BYTES,
    JM_MAX_STRIDE = UINT16_MAX
};

/* Dense elements in the scratch. */
typedef struct jm_elements {
    uint8_t *data;
    jm_origin *origins; /* NULL when all are defined */
    jm_dtype dtype;
    int64_t count;
} jm_elements;

/* Places in an operand, counted in its elements from its start: `count` in all, in runs that lie `stride`
 * apart. The last run may be short. */
typedef struct jm_places {
    int64_t first, count, run, stride;
} jm_places;

static inline jm_places jm_consecutive(int64_t first, int64_t count)
{
    return (jm_places){first, count, count, count};
}

/* The first `count` elements of the blocks from block `first` on. */
static inline jm_places jm_in_blocks(jm_dtype dtype, int64_t first, int64_t block_stride, int64_t count)
{
    int64_t run = JM_BLOCK_BYTES / jm_size_of(dtype);
    return (jm_places){first * run, count, run, block_stride * run};
}

static inline int64_t jm_repeat_elements(jm_dtype dtype)
{
    return JM_REPEAT_BYTES / jm_size_of(dtype);
}

static inline jm_origin jm_origin_at(const jm_elements *elements, int64_t index)
{
    return elements->origins ? elements->origins[index] : 0;
}

/* How many elements the operand was written with. */
int64_t jm_length_of(const jm_op_job *job, int index);
/* Reads an INT operand, which is refused unless it is between 0 and `most`. */
bool jm_bounded(const jm_op_job *job, int index, int64_t most, int64_t *value);

jm_elements jm_new_elements(jm_op_job *job, jm_dtype dtype, int64_t count, bool has_origins);
jm_elements jm_slice(const jm_elements *elements, int64_t first, int64_t count);
/* As by a C cast, sharing the origins. */
jm_elements jm_converted(jm_op_job *job, const jm_elements *elements, jm_dtype dtype);
/* The origin of the first undefined element, or 0. */
jm_origin jm_any_origin(const jm_elements *elements);
void jm_set_origins(const jm_elements *elements, jm_origin origin);
/* to[to_index + i] = from[from_index + i], with their origins. */
void jm_move_elements(const jm_elements *to, int64_t to_index, const jm_elements *from, int64_t from_index,
                      int64_t count);

jm_elements jm_read(jm_op_job *job, int index, jm_places places);
void jm_write(jm_op_job *job, int index, jm_places places, const jm_elements *elements);

void jm_execute_gather(jm_op_job *job);
void jm_execute_gather_index(jm_op_job *job);
void jm_execute_gather_blocks(jm_op_job *job);
void jm_execute_pick(jm_op_job *job);
void jm_execute_compress(jm_op_job *job);
void jm_execute_spread_blocks(jm_op_job *job);
void jm_execute_fill_lanes(jm_op_job *job);
void jm_execute_bilinear(jm_op_job *job);
void jm_execute_block_reduce(jm_op_job *job);
void jm_execute_repeat_reduce(jm_op_job *job);
void jm_execute_strided_sum(jm_op_job *job);
void jm_execute_sort(jm_op_job *job);
void jm_execute_sort32(jm_op_job *job);
void jm_execute_merge(jm_op_job *job);
void jm_execute_fill_records(jm_op_job *job);

#endif
