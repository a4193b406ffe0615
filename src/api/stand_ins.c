/* With values off, tensors become address space that the system backs only where it is written, which only
 * scalar stores and threads do. Tensors that overlap still do. */
#include "api/trial.h"
#include "npu/call.h"

#include <stdlib.h>
#include <sys/mman.h>

#ifndef MAP_NORESERVE
#define MAP_NORESERVE 0
#endif

enum { ALIGNMENT = 512 };
#define MOST_BYTES (INT64_C(1) << 44)

/* Returns the bytes of all, or -1. */
static int64_t lay_out(const jm_tensor *tensors, int count, int64_t *offsets)
{
    int64_t end = 0;
    for (int i = 0; i < count; i++) {
        if (tensors[i].bytes < 0 || tensors[i].bytes > MOST_BYTES)
            return -1;
        jm_stretch whole = jm_stretch_of(tensors, count, i);
        int64_t within = (int64_t)((uintptr_t)tensors[i].data - whole.begin);
        if (whole.first == i) {
            offsets[i] = end + within;
            end += jm_round_up((int64_t)(whole.end - whole.begin), ALIGNMENT);
        } else {
            offsets[i] = offsets[whole.first] + (tensors[i].data - tensors[whole.first].data);
        }
    }
    return end;
}

bool jm_stand_in(jm_stand_ins *stand_ins, const jumar_program *program, jm_tensor *tensors)
{
    int count = program->module->params.count;
    int64_t *offsets = calloc((size_t)count + 1, sizeof *offsets);
    if (!offsets)
        return false;
    int64_t bytes = lay_out(tensors, count, offsets);
    uint8_t *start = bytes < 0 ? MAP_FAILED
                               : mmap(NULL, (size_t)bytes + 1, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start != MAP_FAILED)
        *stand_ins = (jm_stand_ins){start, (size_t)bytes + 1};
    for (int i = 0; stand_ins->start && i < count; i++) {
        const jumar_param *param = &program->params[i];
        if (!param->is_tensor || (param->steers && !param->is_written))
            continue;
        if (param->steers && tensors[i].bytes)
            memcpy(start + offsets[i], tensors[i].data, (size_t)tensors[i].bytes);
        tensors[i].data = start + offsets[i];
    }
    free(offsets);
    return stand_ins->start != NULL;
}

void jm_free_stand_ins(jm_stand_ins *stand_ins)
{
    if (stand_ins->start)
        munmap(stand_ins->start, stand_ins->bytes);
}
