/* The text of printf and dump, for every engine. As on the chip, each core has 1 MB for its output, which is
 * shown after the launch: block by block, the Cube core first. */
#ifndef JM_NPU_PRINT_H
#define JM_NPU_PRINT_H

#include "npu/findings.h"
#include "npu/npu.h"

enum { JM_OUTPUT_BYTES = 1 << 20 };

#define JM_PRINTF_FIX                                                                                        \
    "give one value for each %d or %x (integers), %f (floats), %s (strings) and %p (buffers); write %% for " \
    "a percent sign"

/* Appends what a printf prints. When the format does not match the values, says why in `problem` instead. */
bool jm_print_values(jm_text *out, const jm_instruction *instruction, jm_text *problem);
/* Appends what a dump prints, given the `count` elements of it that exist. */
void jm_print_dump(jm_text *out, const jm_instruction *instruction, const void *elements, int64_t count);

/* What one core of one block printed. */
typedef struct jm_printout {
    int64_t block;
    int core; /* JM_CUBE_CORE, or a Vector core's id plus JM_FIRST_VECTOR_CORE */
    jm_text text;
} jm_printout;

/* Which of the chip's cores is taken to have run it, out of JM_BLOCK_CORES for each Cube core. */
int64_t jm_chip_core_of(const jm_printout *printout, const jm_chip *chip);
/* Sorts the printouts and appends them under their headers. Uses the launch's name, chip and counts only. */
void jm_show_printouts(jm_text *out, const jm_launch *launch, jm_printout *printouts, size_t count);

#endif
