/* Random simd loops give the same bytes and the same verdict whether or not their iterations share
 * dispatches. The operations come from the op table, with any operands that it allows. */
#include "ir/op.h"
#include "vm_harness.h"

enum { PROGRAMS = 1000, BYTES = 16384, REGISTERS = 4, BUFFERS = 3 };

static const jm_dtype dtypes[] = {JM_U8, JM_I16, JM_U16, JM_I32, JM_U32, JM_I64};

typedef struct generator {
    jm_text text;
    uint64_t state;
    bool is_inner;
} generator;

static int pick(generator *g, int count)
{
    return next_random(&g->state, count);
}

static void put_memory(generator *g, const jm_operand_info *operand, jm_dtype dtype, bool is_mask)
{
    const char *type = jm_dtypes[dtype].text;
    if (operand->spaces & JM_BIT(JM_UB)) {
        int size = jm_size_of(dtype), stride = (int[]){256, 256, 256, 256, 512, 32, 0, -256}[pick(g, 8)];
        int buffer = operand->effect & JM_WRITES ? 1 + pick(g, BUFFERS - 1)
                     : pick(g, 3)                ? 0
                                                 : pick(g, BUFFERS);
        jm_text_printf(&g->text, "%%u%d_%s[%%i * %d + %d%s]", buffer, type, stride / size,
                       (stride < 0   ? 12288
                        : pick(g, 4) ? 0
                                     : 256) /
                           size,
                       g->is_inner && pick(g, 2) ? " + %j * 1024" : "");
    } else if (is_mask) {
        jm_text_printf(&g->text, "%%m[%d, 0]", operand->effect & JM_WRITES ? 2 : pick(g, 3));
    } else if (g->is_inner && pick(g, 3) == 0) {
        jm_text_printf(&g->text, "%%r_%s[%%j, 0]", type);
    } else {
        jm_text_printf(&g->text, "%%r_%s[%d, 0]", type, pick(g, REGISTERS));
    }
    jm_text_put(&g->text, "{1, 1, 1}");
}

static void put_op(generator *g, jm_op op)
{
    const jm_op_info *info = &jm_ops[op];
    jm_dtype chosen[JM_MAX_OPERANDS];
    bool makes_mask = info->dtypes == JM_BIT(JM_U8) && op != JM_OP_VCVT_TO_FP4;
    jm_text_put(&g->text, info->text);
    for (int i = 0; info->operands[i].role != JM_ROLE_NONE; i++) {
        const jm_operand_info *operand = &info->operands[i];
        bool is_mask = !strcmp(operand->name, "mask") || !strncmp(operand->name, "carry", 5) ||
                       (makes_mask && operand->like == 0);
        do
            chosen[i] = is_mask                   ? JM_U8
                        : i && operand->like >= 0 ? chosen[operand->like]
                                                  : dtypes[pick(g, JM_COUNT(dtypes))];
        while (i == 0 && info->dtypes && !(info->dtypes & JM_BIT(chosen[0])));
        jm_text_put(&g->text, i ? ", " : " ");
        if (operand->role == JM_ROLE_MEMORY || (operand->role == JM_ROLE_MEMORY_OR_VALUE && pick(g, 3)))
            put_memory(g, operand, chosen[i], is_mask);
        else if (operand->role == JM_ROLE_ROUNDING)
            jm_text_put(&g->text, "even");
        else if (operand->role == JM_ROLE_FLAG)
            jm_text_put(&g->text, pick(g, 3) ? "false" : "true");
        else if (operand->role != JM_ROLE_INT || !strcmp(operand->name, "count") ||
                 !strcmp(operand->name, "stride"))
            jm_text_put(&g->text, pick(g, 2) ? "%i" : "3");
        else
            jm_text_put(&g->text, pick(g, 2) || !strcmp(operand->name, "group") ? "2" : "1");
    }
    jm_text_put(&g->text, "\n");
}

static jm_op any_op(generator *g)
{
    unsigned available = 0;
    for (int i = 0; i < JM_COUNT(dtypes); i++)
        available |= JM_BIT(dtypes[i]);
    for (;;) {
        jm_op op = pick(g, 4) ? (jm_op)pick(g, JM_OP_COUNT) : JM_OP_COUNT;
        if (op == JM_OP_COUNT && pick(g, 8) == 0)
            return (jm_op[]){JM_OP_VLD, JM_OP_VST, JM_OP_VADD}[pick(g, 3)];
        if (op < JM_OP_COUNT && (jm_ops[op].form == JM_FORM_SIMD || jm_ops[op].form == JM_FORM_LANEWISE) &&
            jm_ops[op].dtypes & available && op != JM_OP_VGATHER_BLOCKS)
            return op;
    }
}

static void put_declarations(generator *g)
{
    jm_text_printf(&g->text,
                   MODULE "tensor %%data: u8[%d]\n" KERNEL "buffer %%m: u8[3, 32] registers\n"
                          "buffer %%r: u8[%d, 256] registers\n",
                   BUFFERS * BYTES, REGISTERS);
    for (int b = 0; b < BUFFERS; b++)
        jm_text_printf(&g->text, "buffer %%u%d: u8[%d] ub at(%d)\n", b, BYTES, b * 4 * BYTES);
    for (int d = 0; d < JM_COUNT(dtypes); d++) {
        const jm_dtype_info *type = &jm_dtypes[dtypes[d]];
        jm_text_printf(&g->text, "buffer %%r_%s: %s[%d, %d] alias(%%r)\n", type->text, type->text, REGISTERS,
                       256 / type->bytes);
        for (int b = 0; b < BUFFERS; b++)
            jm_text_printf(&g->text, "buffer %%u%d_%s: %s[%d] alias(%%u%d)\n", b, type->text, type->text,
                           BYTES / type->bytes, b);
    }
}

static void put_transfers(generator *g, bool loads)
{
    jm_text_put(&g->text, "barrier all\n");
    for (int b = 0; b < BUFFERS; b++)
        if (loads)
            jm_text_printf(&g->text, "load %%u%d[0]{1, %d, 1}, %%data[%d]{1, %d, 1}\n", b, BYTES, b * BYTES,
                           BYTES);
        else
            jm_text_printf(&g->text, "store %%data[%d]{1, %d, 1}, %%u%d[0]{1, %d, 1}, replace\n", b * BYTES,
                           BYTES, b, BYTES);
    jm_text_put(&g->text, "barrier all\n");
}

static void write_program(generator *g, bool is_in_order)
{
    put_declarations(g);
    jm_text_put(&g->text, "vector {\n");
    put_transfers(g, true);
    jm_text_printf(
        &g->text,
        "task simd {\npset %%m[0, 0]{1, 1, 1}, 1, 256\npld %%m[1, 0]{1, 1, 1}, %%u0[0]{1, 1, 1}, 1, 1\n"
        "for %%i: i32 in 0, %d {\n%s",
        pick(g, 2) ? 5 : 35, is_in_order ? "if %i < 0 {\nbreak\n}\n" : "");
    if (pick(g, 4))
        jm_text_put(&g->text, "pset %m[2, 0]{1, 1, 1}, 2, %i * 5\n");
    for (int r = pick(g, 4) == 0; r < REGISTERS; r++)
        jm_text_printf(&g->text, "vld %%r_u8[%d, 0]{1, 1, 1}, %%u0_u8[%%i * 256 + %d]{1, 1, 1}\n", r, r * 32);
    for (int left = 1 + pick(g, 5), inner = pick(g, 12); left > 0; left--) {
        g->is_inner = left == inner;
        jm_text_put(&g->text, g->is_inner ? "for %j: i32 in 0, 2 {\n" : "");
        put_op(g, any_op(g));
        jm_text_put(&g->text, g->is_inner ? "}\n" : "");
    }
    jm_text_printf(&g->text,
                   "vst %%u1_u8[%%i * 256]{1, 1, 1}, %%r_u8[%d, 0]{1, 1, 1}, %%m[0, 0]{1, 1, 1}\n}\n",
                   1 + pick(g, REGISTERS - 1));
    for (int r = 0; r < REGISTERS; r++)
        jm_text_printf(&g->text, "vst %%u2_u8[%d]{1, 1, 1}, %%r_u8[%d, 0]{1, 1, 1}, %%m[0, 0]{1, 1, 1}\n",
                       BYTES - 256 - r * 256, r);
    jm_text_put(&g->text, "}\n");
    put_transfers(g, false);
    jm_text_put(&g->text, "}\n}\n");
}

static bool test_random_loop(int seed)
{
    static uint8_t data[2][BUFFERS * BYTES];
    outcome results[2];
    generator g = {0};
    for (int way = 0; way < 2; way++) {
        for (int i = 0; i < BUFFERS * BYTES; i++)
            data[way][i] = (uint8_t)(i % 4 == 0 || i >= BYTES / 4 ? i * 2654435761u >> 13 : 0);
        jm_text_free(&g.text);
        g = (generator){.state = (uint64_t)seed * 977};
        write_program(&g, way);
        results[way] = launch_with(jm_text_string(&g.text), (jumar_arg[]){TENSOR(data[way])}, 1,
                                   (jumar_launch_options){.threads = 1, .no_check = seed % 2});
    }
    bool has_run = results[0].status == JUMAR_OK;
    CHECK_THAT(results[0].status == results[1].status && !results[0].findings == !results[1].findings &&
                   (!has_run || memcmp(data[0], data[1], sizeof *data) == 0),
               "program %d (%s; %s):\n%s", seed, results[0].message, results[1].message,
               strstr(jm_text_string(&g.text), "task"));
    jm_text_free(&g.text);
    return has_run;
}

int main(void)
{
    int finished = 0;
    for (int seed = 0; seed < PROGRAMS; seed++)
        finished += test_random_loop(seed);
    CHECK_THAT(finished > PROGRAMS * 3 / 4, "only %d programs ran to their end", finished);
    return test_status();
}
