/* The usual simd operation, done with the least work: a map over all lanes of registers that are defined. */
#include "vm/simd.h"

/* Whether all the iterations share it, and all its lanes are alike. */
static bool is_one_value(const jm_register *input, int width)
{
    return !input->pitch &&
           memcmp(input->data, input->data + width, (size_t)(JM_REGISTER_BYTES - width)) == 0;
}

static bool find_kernel(jm_batch *batch, const jm_step *step, jm_plain_map *map)
{
    if (step->op == JM_OP_VFLUSH) {
        map->arity = 1;
        map->kernel = batch->tiles->flush;
        return true;
    }
    if (jm_ops[step->op].form != JM_FORM_LANEWISE)
        return false;
    map->arity = step->count - 3;
    map->kernel = batch->tiles->find_map(step->fn, step->operands[0].place.dtype);
    const jm_register *mask = jm_register_of(batch, step, map->arity + 1);
    return mask && jm_is_full(mask, jm_operand_width(step, 0));
}

bool jm_find_plain_map(jm_batch *batch, const jm_step *step, jm_plain_map *map)
{
    map->target = find_kernel(batch, step, map) ? jm_register_of(batch, step, 0) : NULL;
    if (!map->target)
        return false;
    map->step = step;
    map->varies = map->is_shared = false;
    for (int i = 0; i < map->arity; i++) {
        const jm_lanes *scalar = &batch->values[step->operands[1 + i].value];
        const jm_register *input =
            step->operands[1 + i].place.buffer ? jm_register_of(batch, step, 1 + i) : NULL;
        if (input ? input->shadow != NULL
                  : step->operands[1 + i].place.buffer || scalar->spread != JM_UNIFORM || scalar->origin)
            return false;
        bool is_uniform = input && batch->lanes > 1 && !step->accumulates &&
                          is_one_value(input, jm_operand_width(step, 1 + i));
        map->registers[i] = input;
        map->inputs[i] = input ? (jm_input){input->data, is_uniform} : (jm_input){&scalar->first, true};
        map->varies |= input && input->pitch;
        map->is_shared |= input && !input->pitch && !is_uniform;
    }
    return true;
}

void jm_compute_plain_map(jm_plain_map *map, uint8_t *to, int count)
{
    const jm_step *step = map->step;
    jm_map_kernel *kernel = map->kernel;
    int lanes = JM_REGISTER_BYTES >> __builtin_ctz((unsigned)jm_operand_width(step, 0));
    if (!map->is_shared && !step->accumulates) {
        kernel(to, map->inputs, (int64_t)count * lanes);
        return;
    }
    for (int r = 0; r < count; r++, to += step->accumulates ? 0 : JM_REGISTER_BYTES) {
        kernel(to, map->inputs, lanes);
        for (int i = 0; i < map->arity; i++)
            if (map->registers[i] == map->target && step->accumulates)
                map->inputs[i].data = to;
            else if (map->registers[i])
                map->inputs[i].data = (const uint8_t *)map->inputs[i].data + map->registers[i]->pitch;
    }
}

void jm_run_plain_map(const jm_batch *batch, jm_plain_map *map)
{
    bool accumulates = map->step->accumulates;
    uint8_t *to = jm_next_value(batch, map->target);
    jm_compute_plain_map(map, to, map->varies || accumulates ? batch->lanes : 1);
    jm_set_register(map->target,
                    (jm_register){to, .pitch = map->varies && !accumulates ? JM_REGISTER_BYTES : 0});
}
