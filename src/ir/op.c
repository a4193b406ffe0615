#include "ir/op.h"

enum {
    GM = JM_BIT(JM_GM),
    UB = JM_BIT(JM_UB),
    L1 = JM_BIT(JM_L1),
    L0A = JM_BIT(JM_L0A),
    L0B = JM_BIT(JM_L0B),
    L0C = JM_BIT(JM_L0C),
    REGISTERS = JM_BIT(JM_REGISTERS),
    LOCAL = JM_BIT(JM_LOCAL),
    ANY = JM_BIT(JM_SPACE_COUNT) - 1,
    ACCUMULATORS = JM_BIT(JM_F32) | JM_BIT(JM_I32)
};

/* clang-format off */
#define OPERAND(name, role, effect, spaces, like) {#name, JM_ROLE_##role, effect, spaces, like, false}
#define W(name, spaces)          OPERAND(name, MEMORY, JM_WRITES, spaces, 0)
#define R(name, spaces)          OPERAND(name, MEMORY, JM_READS, spaces, 0)
#define M(name, spaces)          OPERAND(name, MEMORY, JM_MODIFIES, spaces, 0)
#define R_ANY(name, spaces)      OPERAND(name, MEMORY, JM_READS, spaces, -1)
#define M_ANY(name, spaces)      OPERAND(name, MEMORY, JM_MODIFIES, spaces, -1)
#define R_OPTIONAL(name, spaces) {#name, JM_ROLE_MEMORY, JM_READS, spaces, 0, true}
#define ADDRESS(name, spaces)    OPERAND(name, MEMORY, JM_NO_EFFECT, spaces, -1)
#define X(name)                  OPERAND(name, MEMORY_OR_VALUE, JM_READS, UB, 0)
#define X_LIKE_LAST(name)        OPERAND(name, MEMORY_OR_VALUE, JM_READS, UB, 1)
#define VALUE(name)              OPERAND(name, VALUE, JM_NO_EFFECT, 0, 0)
#define INT(name)                OPERAND(name, INT, JM_NO_EFFECT, 0, -1)
#define FLAG(name)               OPERAND(name, FLAG, JM_NO_EFFECT, 0, -1)
#define REAL(name)               OPERAND(name, REAL, JM_NO_EFFECT, 0, -1)
#define PIPE(name)               OPERAND(name, PIPE, JM_NO_EFFECT, 0, -1)
#define ROUNDING(name)           OPERAND(name, ROUNDING, JM_NO_EFFECT, 0, -1)
#define COMBINE(name)            OPERAND(name, COMBINE, JM_NO_EFFECT, 0, -1)
#define TEXT(name)               OPERAND(name, TEXT, JM_NO_EFFECT, 0, -1)
#define REST(name)               {#name, JM_ROLE_REST, JM_NO_EFFECT, ANY, -1, true}
#define W_ANY(name, spaces)      OPERAND(name, MEMORY, JM_WRITES, spaces, -1)
#define OUT(name)                W(name, REGISTERS)
#define IN(name)                 R(name, REGISTERS)
#define IN_ANY(name)             R_ANY(name, REGISTERS)
#define IN_OR_VALUE(name, like)  OPERAND(name, MEMORY_OR_VALUE, JM_READS, REGISTERS, like)
#define SCALES(name, spaces)     {#name, JM_ROLE_MEMORY, JM_READS, spaces, -1, true}
#define NARROW_INPUTS(a, b)      {"hf32", JM_ROLE_INT, JM_NO_EFFECT, 0, -1, true}, SCALES(a_scales, a), SCALES(b_scales, b)
#define LANES_1       OUT(dst), IN(a), IN_ANY(mask), FLAG(merge)
#define LANES_2       OUT(dst), IN(a), IN_OR_VALUE(b, 0), IN_ANY(mask), FLAG(merge)
#define LANES_COMPARE OUT(dst), IN_ANY(a), IN_OR_VALUE(b, 1), IN_ANY(mask)
#define LANES_FOLD    OUT(dst), IN_ANY(a), IN_ANY(mask), INT(group)
#define MASKS_2       OUT(dst), IN(a), IN(b), IN(mask)
/* clang-format on */

const jm_op_info jm_ops[JM_OP_COUNT] = {
#define JM_OP(id, text, pipe, form, fn, dtypes, cost, meaning, ...) \
    {text, JM_PIPE_##pipe, JM_FORM_##form, JM_FN_##fn, dtypes, JM_COST_##cost, meaning, {__VA_ARGS__}},
#include "ir/ops.def"
#undef JM_OP
};

const jm_operand_info *jm_operand_of(jm_op op, int index)
{
    const jm_operand_info *operand = jm_ops[op].operands;
    for (; index > 0 && operand->role != JM_ROLE_REST && operand->role != JM_ROLE_NONE; index--)
        operand++;
    return operand;
}

int jm_operand_named(jm_op op, const char *name)
{
    for (int i = 0; jm_ops[op].operands[i].role != JM_ROLE_NONE; i++)
        if (strcmp(jm_ops[op].operands[i].name, name) == 0)
            return i;
    return -1;
}

const char *const *jm_role_keywords(jm_role role)
{
    static const char *const roundings[] = {"even", "away", "floor", "ceil", "trunc", "odd", NULL};
    static const char *const combinations[] = {"replace", "add", "max", "min", NULL};
    switch (role) {
    case JM_ROLE_PIPE:
        return jm_pipe_texts;
    case JM_ROLE_ROUNDING:
        return roundings;
    case JM_ROLE_COMBINE:
        return combinations;
    default:
        return NULL;
    }
}
