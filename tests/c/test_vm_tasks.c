/* What is particular to each kind of task. */
#include "vm_harness.h"

#define OUT "tensor %out: i32[512]\nscalar %n: i64\n" KERNEL
#define END "}\n}\n}\n"

static int32_t out[512];

static outcome run(const char *text, int64_t n)
{
    for (int i = 0; i < JM_COUNT(out); i++)
        out[i] = i;
    return launch(text, (jumar_arg[]){TENSOR(out), {.integer = n}}, 2);
}

static void test_a_statement_reads_before_it_writes(void)
{
    CHECK(is_clean(run(MODULE OUT "vector {\ntask lanes {\nfor %i: i32 in 0, 100 parallel {\n"
                                  "let %old: i32 = %out[%i + 1]\n%out[%i + 1] = %out[%i] * 2\n"
                                  "%out[%i + 200] = %old\n%out[499 - %i] = %out[400 + %i]\n}\n" END,
                       0)));
    for (int i = 0; i < 100; i++)
        CHECK(out[i + 1] == 2 * i && out[200 + i] == i + 1 && out[499 - i] == 400 + i);
}

static void test_the_scalar_unit_keeps_its_order(void)
{
    CHECK(is_clean(run(MODULE OUT "vector {\ntask scalar {\nfor %i: i32 in 1, 100 parallel {\n"
                                  "%out[%i] = %out[%i] + %out[%i - 1]\n}\n" END,
                       0)));
    CHECK(out[99] == 99 * 100 / 2);
}

static void test_stray_indices_are_reported(void)
{
    static const char *const programs[] = {
        MODULE OUT
        "vector {\ntask lanes {\nfor %i: i64 in 0, 8 parallel {\n%out[%i] = %out[%i * %n] + 1 @0:7\n}\n" END,
        MODULE OUT
        "buffer %f: i32[8] registers\nvector {\ntask simt(8) {\n%f[i64(thread_id) * %n] = 1 @0:7\n" END,
        MODULE OUT "buffer %l: i32[8] local\nvector {\ntask simt(8) {\n%out[0] = %l[min(i64(thread_id), "
                   "1:i64) * %n] @0:7\n" END};
    static const int64_t strides[] = {100, -1, INT64_C(1) << 40, INT64_MAX, INT64_MIN + 1};
    for (int p = 0; p < JM_COUNT(programs); p++)
        for (int s = 0; s < JM_COUNT(strides); s++)
            CHECK_THAT(has_found(run(programs[p], strides[s]), "out-of-bounds", 7), "program %d, stride %d",
                       p, s);
    run(programs[0], 100);
    CHECK(out[5] == 501 && out[6] == 1);
}

static void test_threads_keep_their_own_state(void)
{
    CHECK(is_clean(run(MODULE OUT
                       "buffer %f: i32[100] registers\nvector {\ntask simt(30) {\ncell %sum: i32 = 0\n"
                       "for %i: i32 in 0, 100 parallel {\n%f[99 - %i] = %out[%i]\n}\n"
                       "for %j: i32 in 0, 100 parallel {\n%sum = %sum + %f[%j]\n}\n"
                       "%out[200 + thread_id] = %sum\n" END,
                       0)));
    for (int t = 0; t < 30; t++)
        CHECK(out[200 + t] == 3 * (99 - t) - 90 + (t < 10 ? 9 - t : 0));
}

static void test_a_task_takes_its_scalars_when_it_is_issued(void)
{
    const char *text =
        MODULE OUT "buffer %l: i32[2] local\nvector {\ncell %x: i32 = 5\n%l[1] = 7\ntask simt(4) {\n"
                   "%out[thread_id] = %x * %l[1]\n}\n%x = 6\n%l[1] = 8\n}\n}\n";
    jumar_arg args[] = {TENSOR(out), {0}};
    CHECK(is_clean(launch_with(text, args, 2, (jumar_launch_options){.schedule = JUMAR_SCHEDULE_LAZY})) &&
          out[3] == 35);
}

#define SIMD(...)                                                                                            \
    MODULE OUT "buffer %u: i32[1024] ub at(0)\nbuffer %a: i32[64] registers\nbuffer %b: i32[64] registers\n" \
               "buffer %m: u8[32] registers\nvector {\nload %u[0]{1, 512, 512}, %out[0]{1, 512, 512}\n"      \
               "barrier all\ntask simd {\npset %m[0]{1, 32, 32}, 4, 64\n" __VA_ARGS__                        \
               "}\nbarrier all\nstore %out[0]{1, 512, 512}, %u[0]{1, 512, 512}, replace\n}\n}\n"
#define A "%a[0]{1, 64, 64}"
#define B "%b[0]{1, 64, 64}"
#define M "%m[0]{1, 32, 32}"
#define U(index) "%u[" index "]{1, 64, 64}"

static void test_simd_loops(void)
{
    /* Independent iterations; afterwards a register holds what the last one left. */
    CHECK(is_clean(
        run(SIMD("for %i: i32 in 1, 8 {\nvld " A
                 ", " U("%i * 64") "\nvmul " B ", " A ", %i, " M ", false\n"
                                   "vst " U("%i * 64") ", " B ", " M "\n}\nvst " U("0") ", " A ", " M "\n"),
            0)));
    CHECK(out[3] == 7 * 64 + 3 && out[65] == 65 && out[511] == 511 * 7);
    /* A register, and then memory, that one iteration hands to the next. */
    CHECK(is_clean(run(SIMD("for %i: i32 in 0, 8 {\nvld " A
                            ", " U("%i * 64") "\nvadd " B ", " B ", " A ", " M ", false\n"
                                              "vst " U("%i * 64") ", " B ", " M "\n}\n"),
                       0)));
    CHECK(out[448] == 64 * 28);
    CHECK(is_clean(run(SIMD("for %i: i32 in 0, 7 {\nvld " A
                            ", " U("%i * 64") "\n"
                                              "vst " U("%i * 64 + 64") ", " A ", " M "\nmem_bar true\n}\n"),
                       0)));
    CHECK(out[511] == 63);
}

static void test_simd_faults(void)
{
    CHECK(has_found(run(SIMD("vst " U("0") ", " A ", " M "\nvld " B ", " U("56") " @0:9\n"), 0), "race", 9));
    CHECK(is_clean(run(SIMD("vst " U("0") ", " A ", " M "\nvld " B ", " U("64") "\n"), 0)));
    CHECK(has_found(run(SIMD("vld " B ", " U("%n") " @0:9\n"), 4), "misaligned", 9));
    CHECK(has_found(run(SIMD("vcopy " B ", %a[%n]{1, 64, 64} @0:9\n"), 64), "out-of-bounds", 9));
    static const int64_t far[] = {-8, 1 << 20, INT64_C(1) << 62, INT64_MIN};
    for (int i = 0; i < JM_COUNT(far); i++) {
        CHECK(has_found(run(SIMD("vst " U("%n") ", " A ", " M " @0:9\n"), far[i]), "out-of-bounds", 9));
        CHECK(has_found(run(SIMD("vld " A ", " U("%n") " @0:9\nvst_first " U("0") ", " A "\n"), far[i]),
                        "out-of-bounds", 9));
    }
}

/* Dividing the thread's number arranges the batch in rows, which no loop or sum may notice. */
static void test_threads_in_rows(void)
{
    CHECK(is_clean(run(MODULE OUT
                       "vector {\ntask simt(96) {\ncell %sum: i32 = floormod(thread_id, 32)\n"
                       "for %i: i32 in 0, 2 parallel {\nfor %j: i32 in 0, 200 parallel {\n"
                       "%sum = %sum + %i * 200 + %j\n}\n}\n"
                       "%out[floordiv(thread_id, 32) * 100 + floormod(thread_id, 32)] = %sum\n"
                       "accumulate %out[500 + floordiv(thread_id, 32)]{1, 1, 1}, thread_id, add\n" END,
                       0)));
    for (int thread = 0; thread < 96; thread++) {
        int wanted = thread % 32;
        for (int iteration = thread; iteration < 400; iteration += 96)
            wanted += iteration;
        CHECK(out[thread / 32 * 100 + thread % 32] == wanted);
    }
    CHECK(out[32] == 32 && out[502] == 502 + 32 * 64 + 31 * 32 / 2);
}

static void test_a_view_that_repeats_without_end(void)
{
    CHECK(is_refused(run(MODULE OUT "buffer %a: f32[8] ub at(0)\nvector {\n"
                                    "abs %a[0]{%n, 8, 0}, %a[0]{%n, 8, 0}\n}\n}\n",
                         INT64_C(1) << 40),
                     "more than any on-chip memory holds"));
}

int main(void)
{
    test_a_statement_reads_before_it_writes();
    test_the_scalar_unit_keeps_its_order();
    test_stray_indices_are_reported();
    test_threads_keep_their_own_state();
    test_a_task_takes_its_scalars_when_it_is_issued();
    test_threads_in_rows();
    test_a_view_that_repeats_without_end();
    test_simd_loops();
    test_simd_faults();
    return test_status();
}
