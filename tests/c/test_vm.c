/* Scalar code, and launching. */
#include "base/fn.h"
#include "vm_harness.h"

#include <math.h>

static const int64_t edges[] = {0,   1,    -1,    2,         7,         -7,        31,       64,
                                127, -128, 65535, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
enum { EDGES = JM_COUNT(edges) };

/* `b` is an expression that equals `values[j]` in trip j. */
static void check_integer_fn(jm_fn fn, jm_dtype dtype, const char *b, const int64_t *values)
{
    int64_t first[EDGES], second[EDGES], out[EDGES * EDGES] = {0};
    memcpy(first, edges, sizeof first);
    memcpy(second, values, sizeof second);
    const char *type = jm_dtypes[dtype].text;
    jm_text text = {0};
    jm_text_printf(&text,
                   MODULE "tensor %%a: i64[%d]\ntensor %%b: i64[%d]\ntensor %%out: i64[%d, %d]\n" KERNEL
                          "vector {\nfor %%i: i32 in 0, %d {\nfor %%j: i32 in 0, %d {\n"
                          "let %%x: %s = %%a[%%i]\n%%out[%%i, %%j] = %s(%%x",
                   EDGES, EDGES, EDGES, EDGES, EDGES, EDGES, type, jm_fns[fn].text);
    for (int i = 1; i < jm_fns[fn].arity; i++)
        jm_text_printf(&text, ", %s(%s)", type, i == 1 ? b : "3");
    jm_text_put(&text, ")\n}\n}\n}\n}\n");
    bool divides_by_zero = false;
    for (int j = 0; j < EDGES && fn >= JM_FN_DIV && fn <= JM_FN_FLOORMOD; j++)
        divides_by_zero |= !jm_scalar_wrap(dtype, (uint64_t)values[j]).i;
    outcome result =
        launch(jm_text_string(&text), (jumar_arg[]){TENSOR(first), TENSOR(second), TENSOR(out)}, 3);
    CHECK(divides_by_zero ? strstr(result.message, "divided by zero") != NULL : is_clean(result));
    for (int i = 0; i < EDGES * EDGES; i++) {
        jm_scalar x = jm_scalar_wrap(dtype, (uint64_t)edges[i / EDGES]);
        jm_scalar y = jm_scalar_wrap(dtype, (uint64_t)values[i % EDGES]);
        CHECK_THAT(out[i] == jm_integer_fn(fn, dtype, x, y, jm_scalar_wrap(dtype, 3)).i, "%s on %s, case %d",
                   jm_fns[fn].text, type, i);
    }
    jm_text_free(&text);
}

static void test_integer_functions(void)
{
    int64_t eights[EDGES], sevens[EDGES];
    for (int i = 0; i < EDGES; i++) {
        eights[i] = 8;
        sevens[i] = 7;
    }
    for (jm_dtype dtype = JM_BOOL; dtype <= JM_U64; dtype++)
        for (jm_fn fn = 0; fn < JM_FN_COUNT; fn++) {
            if (!(jm_fns[fn].dtypes & JM_BIT(dtype)))
                continue;
            check_integer_fn(fn, dtype, "%b[%j]", edges);
            if (fn == JM_FN_FLOORDIV || fn == JM_FN_FLOORMOD) {
                check_integer_fn(fn, dtype, "8", eights);
                check_integer_fn(fn, dtype, "7", sevens);
            }
        }
}

static void test_floats(void)
{
    float out[8] = {0};
    const char *text = MODULE "tensor %out: f32[8]\nscalar %x: f32\nscalar %n: i32\n" KERNEL "vector {\n"
                              "%out[0] = (%x + 1.0) * %x - %x / 4.0\n"
                              "%out[1] = sqrt(%x)\n"
                              "%out[2] = f32(f16(%x) * 1000.3:f16)\n"
                              "%out[3] = i32(neg(%x))\n"
                              "%out[4] = select(%x > 2.0, f32(%n), 0.0)\n"
                              "%out[5] = bitcast(f32, bitcast(i32, %x) + 8388608)\n"
                              "%out[6] = exp(%x)\n"
                              "%out[7] = u8(%n)\n}\n}\n";
    CHECK(is_clean(launch(text, (jumar_arg[]){TENSOR(out), {.real = 2.25}, {.integer = -3}}, 3)));
    CHECK(out[0] == 6.75f && out[1] == 1.5f && out[2] == 2252 && out[3] == -2 && out[4] == -3 &&
          out[5] == 4.5f);
    CHECK(fabsf(out[6] - expf(2.25f)) < 1e-5f && out[7] == 253);
}

static void test_control_flow(void)
{
    int32_t out[6] = {0};
    const char *text =
        MODULE "tensor %out: i32[6]\nscalar %n: i32\n" KERNEL "buffer %stack: i32[4] local\nvector {\n"
               "cell %sum: i32 = 0\ncell %limit: i32 = %n\n"
               "for %i: i32 in 0, %limit {\n%limit = 0\n"
               "if floormod(%i, 2) == 0 {\ncontinue\n}\nif %i > 7 {\nbreak\n}\n"
               "let %before: i32 = %sum\n%sum = %sum + %i * (%n + 1)\n%stack[floordiv(%i, 2)] = %before\n}\n"
               "%out[0] = %sum\n%out[1] = %stack[3]\n"
               "cell %x: i32 = 27\nwhile %x != 1 {\n%out[2] = %out[2] + 1\n"
               "if floormod(%x, 2) == 0 {\n%x = floordiv(%x, 2)\n} else {\n%x = 3 * %x + 1\n}\n}\n"
               "for %k: i32 in 5, 2 {\n%out[3] = 1\n}\n"
               "%out[4] = select(%n < 6, %out[%n], 9)\n"
               "%stack[%n] = 1 @0:30\n%out[5] = 5\n}\n}\n";
    outcome result = launch(text, (jumar_arg[]){TENSOR(out), {.integer = 99}}, 2);
    CHECK(result.status == JUMAR_OK && result.findings == 1 && has_found(result, "out-of-bounds", 30));
    CHECK(out[0] == 1600 && out[1] == 900 && out[2] == 111 && out[3] == 0 && out[4] == 9 && out[5] == 5);
}

static int stop(void *context)
{
    (void)context;
    return 1;
}

static void test_endless_loops_can_be_interrupted(void)
{
    static const char *const programs[] = {
        MODULE KERNEL "vector {\nwhile true {\n}\n}\n}\n",
        MODULE KERNEL "vector {\ntask simt(64) {\nwhile thread_id > 3 {\n}\n}\n}\n}\n",
        MODULE KERNEL
        "vector {\ntask lanes {\nfor %i: i64 in 0, 9223372036854775807 parallel {\n}\n}\n}\n}\n"};
    for (int i = 0; i < JM_COUNT(programs); i++)
        CHECK(launch_with(programs[i], NULL, 0, (jumar_launch_options){.poll = stop}).status ==
              JUMAR_INTERRUPTED);
}

static const char sized[] =
    MODULE "symbol %n: i16\ntensor %out: i32[%n * 2] @0:2\ntensor %in: i32[%n] @0:3\n"
           "scalar %blocks: i64\nscalar %small: u8 @0:5\n"
           "kernel grid(%blocks) vectors(1) @0:6 {\nvector {\n%out[block_id] = %in[block_id] + 1\n}\n}\n"
           "kernel grid(1) vectors(1) {\nvector {\n%out[%n] = %out[0] + i32(%small)\n}\n}\n";

static void test_arguments(void)
{
    int32_t in[2] = {10, 20}, out[4] = {0};
    jumar_arg args[] = {TENSOR(out), TENSOR(in), {.integer = 0}, {.integer = 255}, {0}};
    CHECK(is_clean(launch(sized, args, 4)) && out[0] == 0 && out[2] == 255);
    args[2].integer = 2;
    CHECK(is_clean(launch(sized, args, 4)) && out[0] == 11 && out[1] == 21 && out[2] == 266);

    out[2] = 0;
    CHECK(is_refused(launch(sized, args, 3), "takes 4 arguments") &&
          is_refused(launch(sized, args, 5), "given 5"));
    args[2].integer = -1;
    CHECK(has_found(launch(sized, args, 4), "invalid", 6));
    args[2].integer = INT64_C(1) << 40;
    CHECK(is_refused(launch(sized, args, 4), "the grid has"));
    args[2].integer = 1;
    args[3].integer = 256;
    CHECK(has_found(launch(sized, args, 4), "invalid", 5));
    args[3].integer = 1;
    args[1].shape[0] = 40000;
    CHECK(is_refused(launch(sized, args, 4), "does not fit in int16"));
    args[1].shape[0] = 2;
    args[0].rank = -1;
    CHECK(is_refused(launch(sized, args, 4), "has not been allocated"));
    args[0].rank = 1;
    CHECK(is_refused(launch_with(sized, args, 4, (jumar_launch_options){.isa = "mmx"}),
                     jumar_available_isas()));
    CHECK(out[2] == 0);
}

static void test_shapes_are_inferred(void)
{
    jumar_report *report = jumar_report_new();
    jumar_program *program = NULL;
    jumar_arg args[] = {{.rank = -1}, {.rank = 1, .shape = {5}}, {0}, {0}};
    CHECK(jumar_compile(sized, strlen(sized), NULL, &program, report) == JUMAR_OK);
    CHECK(jumar_infer_shapes(program, args, 4, report) == JUMAR_OK);
    CHECK(args[0].rank == 1 && args[0].shape[0] == 10 && args[0].bytes == 40);
    args[0].rank = args[1].rank = -1;
    CHECK(
        is_refused(summarize(jumar_infer_shapes(program, args, 4, report), report), "no argument gives `n`"));
    jumar_program_free(program);
}

int main(void)
{
    test_integer_functions();
    test_floats();
    test_control_flow();
    test_endless_loops_can_be_interrupted();
    test_arguments();
    test_shapes_are_inferred();
    return test_status();
}
