/* The version, the chips and the op table, for callers to read. */
#include "base/diag.h"
#include "ir/op.h"

const char *jumar_version(void)
{
    return JM_VERSION;
}

int jumar_find_chip(const char *name, jumar_chip_info *info)
{
    const jm_chip *chip = jm_find_chip(name);
    if (!chip)
        return 0;
    const int64_t *capacity = chip->architecture->capacity;
    *info = (jumar_chip_info){.family = chip->family,
                              .name = chip->name,
                              .cube_cores = chip->cube_cores,
                              .vector_cores = 2 * chip->cube_cores,
                              .megahertz = chip->megahertz,
                              .l2_bytes = (int64_t)chip->l2_mib << 20,
                              .memory_bytes = (int64_t)chip->memory_gib << 30,
                              .ub_bytes = capacity[JM_UB],
                              .l1_bytes = capacity[JM_L1],
                              .l0a_bytes = capacity[JM_L0A],
                              .l0b_bytes = capacity[JM_L0B],
                              .l0c_bytes = capacity[JM_L0C]};
    return 1;
}

static void describe_dtypes(jm_text *out, unsigned dtypes)
{
    static const struct {
        unsigned dtypes;
        const char *name;
    } groups[] = {{JM_ANY_DTYPE, "any"}, {JM_INTEGERS, "integers"}, {JM_FLOATS, "floats"}};
    const char *separator = "";
    for (int i = 0; i < JM_COUNT(groups) + JM_DTYPE_COUNT; i++) {
        int dtype = i - JM_COUNT(groups);
        unsigned members = dtype < 0 ? groups[i].dtypes : JM_BIT(dtype);
        if ((dtypes & members) == members) {
            jm_text_printf(out, "%s%s", separator,
                           dtype < 0 ? groups[i].name : jm_dtype_name((jm_dtype)dtype));
            separator = ", ";
            dtypes &= ~members;
        }
    }
}

jumar_status jumar_describe_ops(jumar_report *report)
{
    jm_text *out = &report->output;
    for (const jm_op_info *op = jm_ops; op < jm_ops + JM_OP_COUNT; op++) {
        jm_text_printf(out, "%s\t%s\t", op->text, op->pipe == JM_PIPE_ALL ? "" : jm_pipe_name(op->pipe));
        for (const jm_operand_info *operand = op->operands; operand->role != JM_ROLE_NONE; operand++)
            jm_text_printf(out, "%s%s", operand == op->operands ? "" : ", ", operand->name);
        jm_text_put(out, "\t");
        describe_dtypes(out, op->dtypes);
        jm_text_printf(out, "\t%s\n", op->meaning);
    }
    return out->failed ? JUMAR_NO_MEMORY : JUMAR_OK;
}
