/* The usual cases of the usual forms, in which an instruction is little more than one call of a kernel. */
#include "npu/execute/job.h"

static inline bool are_apart(const uint8_t *a, int64_t a_bytes, const uint8_t *b, int64_t b_bytes)
{
    return (uintptr_t)a + (uintptr_t)a_bytes <= (uintptr_t)b ||
           (uintptr_t)b + (uintptr_t)b_bytes <= (uintptr_t)a;
}

static inline bool has_clear_source(const jm_recipe *recipe, uint8_t *const *firsts)
{
    return are_apart(firsts[0], recipe->bytes[0], firsts[1], recipe->bytes[1]);
}

/* Of a view whose strides are not negative. */
static int64_t bytes_spanned(const jm_view *view)
{
    int64_t down = view->rows > 1 ? (view->rows - 1) * view->pitch : 0;
    return (down + view->cols) * jm_size_of(view->buffer->dtype);
}

static bool has_rising_rows(const jm_view *view)
{
    return view->step == 1 && (view->rows == 1 || view->pitch >= view->cols);
}

/* ---- Maps ---- */

static inline __attribute__((always_inline)) bool map(const jm_recipe *recipe, const jm_operand *operands,
                                                      uint8_t *const *firsts, int arity)
{
    jm_input inputs[JM_MAX_SOURCES];
    for (int i = 0; i < arity; i++) {
        const jm_operand *operand = &operands[recipe->sources[i]];
        if (!operand->view.buffer) {
            inputs[i] = (jm_input){&operand->scalar, true};
            continue;
        }
        const uint8_t *first = firsts[recipe->sources[i]];
        if (first != firsts[0] && !are_apart(firsts[0], recipe->bytes[0], first, recipe->bytes[0]))
            return false;
        inputs[i] = (jm_input){first, false};
    }
    recipe->kernel(firsts[0], inputs, recipe->count);
    return true;
}

static bool map_one(const jm_recipe *recipe, const jm_operand *operands, uint8_t *const *firsts)
{
    return map(recipe, operands, firsts, 1);
}

static bool map_two(const jm_recipe *recipe, const jm_operand *operands, uint8_t *const *firsts)
{
    return map(recipe, operands, firsts, 2);
}

static bool map_three(const jm_recipe *recipe, const jm_operand *operands, uint8_t *const *firsts)
{
    return map(recipe, operands, firsts, 3);
}

static jm_recipe_step *plan_map(jm_recipe *recipe, const jm_instruction *instruction)
{
    static jm_recipe_step *const by_arity[] = {NULL, map_one, map_two, map_three};
    const jm_view *dst = &instruction->operands[0].view;
    jm_fn fn = jm_ops[instruction->op].fn;
    for (int i = 0; i < jm_fns[fn].arity; i++) {
        recipe->sources[i] = jm_operand_for(instruction, i);
        const jm_operand *operand = &instruction->operands[recipe->sources[i]];
        const jm_view *view = &operand->view;
        if (view->buffer ? !jm_is_flat(view) || !jm_are_alike(view, dst)
                         : operand->dtype != dst->buffer->dtype)
            return NULL;
    }
    recipe->kernel = recipe->tiles->find_map(fn, dst->buffer->dtype);
    return by_arity[jm_fns[fn].arity];
}

/* ---- Plain rows between GM and UB ---- */

static bool move_rows(const jm_recipe *recipe, const jm_operand *operands, uint8_t *const *firsts)
{
    (void)operands;
    jm_rows rows = recipe->rows;
    rows.dst = firsts[0];
    rows.src = firsts[1];
    recipe->tiles->copy_rows(&rows, recipe->warmth);
    return true;
}

static jm_recipe_step *plan_transfer(jm_recipe *recipe, const jm_instruction *instruction)
{
    const jm_view *dst = &instruction->operands[0].view, *src = &instruction->operands[1].view;
    assert(src->buffer);
    bool loads = instruction->op == JM_OP_LOAD;
    if (!(loads || (instruction->op == JM_OP_STORE && instruction->operands[2].scalar.i == JM_REPLACE)) ||
        dst->step != 1 || src->step != 1 || !jm_are_alike(dst, src))
        return NULL;
    int64_t size = jm_size_of(dst->buffer->dtype);
    if (jm_is_flat(dst) && jm_is_flat(src))
        recipe->rows = (jm_rows){.count = 1, recipe->count * size};
    else
        recipe->rows = (jm_rows){.count = dst->rows, dst->cols * size, dst->pitch * size, src->pitch * size};
    recipe->warmth = !jm_is_cold((loads ? src : dst)->buffer) ? JM_WARM : loads ? JM_COLD_SRC : JM_COLD_DST;
    return move_rows;
}

/* ---- One source, in a shape or a dtype of its own ---- */

static bool convert(const jm_recipe *recipe, const jm_operand *operands, uint8_t *const *firsts)
{
    if (!has_clear_source(recipe, firsts))
        return false;
    recipe->tiles->convert(firsts[0], operands[0].view.buffer->dtype, firsts[1],
                           operands[1].view.buffer->dtype, recipe->count, (jm_rounding)operands[2].scalar.i);
    return true;
}

static bool reduce_rows(const jm_recipe *recipe, const jm_operand *operands, uint8_t *const *firsts)
{
    const jm_view *src = &operands[1].view;
    if (!has_clear_source(recipe, firsts))
        return false;
    for (int64_t r = 0; r < src->rows; r++) {
        float result = recipe->tiles->reduce(recipe->fn, firsts[1] + r * src->pitch * 4, src->cols);
        memcpy(firsts[0] + r * 4, &result, sizeof result);
    }
    return true;
}

static bool broadcast(const jm_recipe *recipe, const jm_operand *operands, uint8_t *const *firsts)
{
    const jm_view *dst = &operands[0].view;
    bool across = operands[2].scalar.i != 0;
    if (!has_clear_source(recipe, firsts))
        return false;
    recipe->tiles->copy_strided((jm_strided){firsts[0], dst->cols, 1},
                                (jm_strided){firsts[1], across, !across}, jm_size_of(dst->buffer->dtype),
                                dst->rows, dst->cols);
    return true;
}

static jm_recipe_step *plan_with_source(jm_recipe *recipe, const jm_instruction *instruction)
{
    const jm_operand *operands = instruction->operands;
    const jm_view *dst = &operands[0].view, *src = &operands[1].view;
    if (!has_rising_rows(src))
        return NULL;
    recipe->bytes[1] = bytes_spanned(src);
    jm_dtype dtype = dst->buffer->dtype;
    if (instruction->op == JM_OP_CAST)
        return jm_is_flat(src) && src->rows == dst->rows && src->cols == dst->cols ? convert : NULL;
    if (src->buffer->dtype != dtype)
        return NULL;
    if (instruction->op == JM_OP_BROADCAST)
        return src->cols >= (operands[2].scalar.i ? dst->rows : dst->cols) ? broadcast : NULL;
    bool is_by_rows = operands[2].scalar.i && !operands[3].scalar.i;
    return is_by_rows && dtype == JM_F32 && dst->cols >= src->rows ? reduce_rows : NULL;
}

void jm_find_recipe(jm_recipe *recipe, const jm_instruction *instruction, const jm_tile_library *tiles)
{
    const jm_op_info *info = &jm_ops[instruction->op];
    const jm_view *dst = &instruction->operands[0].view;
    recipe->run = NULL;
    for (int i = 0; i < instruction->operand_count; i++) {
        const jm_view *view = &instruction->operands[i].view;
        if (view->buffer && (jm_is_empty(view) || view->buffer->tiling.layout != JM_ROW_MAJOR))
            return;
    }
    if (!dst->buffer || !(info->dtypes & JM_BIT(dst->buffer->dtype)))
        return;
    recipe->tiles = tiles;
    recipe->fn = info->fn;
    recipe->count = dst->rows * dst->cols;
    recipe->bytes[0] = recipe->count * jm_size_of(dst->buffer->dtype);
    if (info->form == JM_FORM_TRANSFER)
        recipe->run = plan_transfer(recipe, instruction);
    else if (info->form == JM_FORM_MAP && jm_is_flat(dst))
        recipe->run = plan_map(recipe, instruction);
    else if ((instruction->op == JM_OP_CAST || info->form == JM_FORM_BROADCAST ||
              info->form == JM_FORM_REDUCE) &&
             jm_is_flat(dst))
        recipe->run = plan_with_source(recipe, instruction);
}
