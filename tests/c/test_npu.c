/* The virtual NPU: schedules, syncs, faults, printing and threads. */
#include "launching.h"

#include <math.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROW "{1, 64, 0}"
#define MINE "[(block_id * 2 + vector_id) * 64]" ROW

static const jumar_launch_options schedules[] = {
    {.schedule = JUMAR_SCHEDULE_PROGRAM},
    {.schedule = JUMAR_SCHEDULE_LAZY},
    {.schedule = JUMAR_SCHEDULE_RANDOM, .seed = 1},
    {.schedule = JUMAR_SCHEDULE_RANDOM, .seed = 2, .threads = 3},
    {.schedule = JUMAR_SCHEDULE_RANDOM, .seed = 3, .no_check = 1}};

#define FOR_EACH_SCHEDULE(options)                                                                   \
    for (const jumar_launch_options *options = schedules; options < schedules + JM_COUNT(schedules); \
         options++)

static void check_everywhere(kernel k, int index, float expected)
{
    FOR_EACH_SCHEDULE(options)
    {
        const outcome *out = run_with(k, *options);
        CHECK_THAT(out->tensors[OUT][index] == expected && !*summary(out), "%g %s in\n%s",
                   out->tensors[OUT][index], summary(out), k.body);
    }
}

static void test_schedules_expose_races(void)
{
    kernel racy = {.body = "vector {\nload %a[0]" ROW ", %A" MINE "\nadd %b[0]" ROW ", %a[0]" ROW
                           ", 1.0\nbarrier all\n"
                           "store %OUT" MINE ", %b[0]" ROW ", replace\n}"};
    CHECK(run(racy)->tensors[OUT][5] == 7);
    CHECK(run_with(racy, schedules[1])->tensors[OUT][5] == 1);
    CHECK(isnan(run_with(racy, (jumar_launch_options){.schedule = JUMAR_SCHEDULE_LAZY, .poison = 1})
                    ->tensors[OUT][5]));

    kernel one_pipe = {.body = "vector {\nload %a[0]" ROW ", %A[0]" ROW "\nload %a[0]" ROW ", %B[0]" ROW
                               "\nbarrier all\n"
                               "store %OUT" MINE ", %a[0]" ROW ", replace\n}"};
    int overtaken = 0;
    for (uint64_t seed = 0; seed < 20; seed++)
        overtaken +=
            run_with(one_pipe, (jumar_launch_options){.schedule = JUMAR_SCHEDULE_RANDOM, .seed = seed})
                ->tensors[OUT][0] == 1;
    CHECK(overtaken > 0 && overtaken < 20);
}

static void test_order_within_a_core(void)
{
    /* The wait is issued before its set. */
    check_everywhere((kernel){.body = "vector {\nwait_flag mte2, mte3, 0\nstore %OUT" MINE ", %a[0]" ROW
                                      ", replace\n"
                                      "load %a[0]" ROW ", %A" MINE "\nset_flag mte2, mte3, 0\n}"},
                     70, 71);
    /* More than a queue holds. */
    check_everywhere((kernel){.body =
                                  "vector {\nfill %a[0]" ROW ", 0.0\nfor %i: i32 in 0, 500 {\nadd %a[0]" ROW
                                  ", %a[0]" ROW ", 1.0\n}\n"
                                  "auto set_flag v, mte3, 255\nauto wait_flag v, mte3, 255\nstore %OUT" MINE
                                  ", %a[0]" ROW ", replace\n}"},
                     0, 500);
    /* The vendor's compiler orders the scalar unit, and through it the add, after the load. */
    check_everywhere((kernel){.body = "vector {\nload %a[0]" ROW ", %A" MINE
                                      "\nlet %s: f32 = %a[2]\nadd %b[0]" ROW ", %a[0]" ROW ", %s\n"
                                      "%OUT[vector_id * 64] = %b[1]\n}"},
                     0, 5);
}

#define PRODUCE                                                                                            \
    "load_l1 %l[0, 0]{16, 16, 16}, %A[0]{16, 16, 16}, false\nbarrier all\nload_l0 %x[0, 0]{16, 16, 16}, "  \
    "%l[0, 0]{16, 16, 16}, false\n"                                                                        \
    "load_l0 %y[0, 0]{16, 16, 16}, %l[0, 0]{16, 16, 16}, false\nbarrier all\n"                             \
    "mma %acc[0, 0]{16, 16, 16}, %x[0, 0]{16, 16, 16}, %y[0, 0]{16, 16, 16}, false, false, true\nbarrier " \
    "all\n"                                                                                                \
    "fixpipe %workspace[0]{16, 16, 16}, %acc[0, 0]{16, 16, 16}, false, replace\n"
#define PASS_ON(from) "load %a[0]" ROW ", " from "\nbarrier all\nstore %OUT" MINE ", %a[0]" ROW ", replace\n"
#define PUBLISH \
    "load %b[0]" ROW ", %A" MINE "\nbarrier all\nstore %workspace" MINE ", %b[0]" ROW ", replace\n"

static void test_order_between_cores(void)
{
    float corner = 0;
    for (int k = 0; k < 16; k++)
        corner += (float)((k + 1) * (16 * k + 1));
    check_everywhere((kernel){.body = "cube {\n" PRODUCE
                                      "set_cross_flag fix, 3, 2\n}\nvector {\nwait_cross_flag s, 3\n" PASS_ON(
                                          "%workspace[0]" ROW) "}"},
                     64, corner);
    check_everywhere((kernel){.body = "cube {\nwait_cross_flag s, 1\n%OUT[0] = %workspace[0] + "
                                      "%workspace[64]\n}\nvector {\n" PUBLISH "set_cross_flag mte3, 1, 2\n}"},
                     0, 66);
    check_everywhere(
        (kernel){.body = "vector {\n" PUBLISH "set_cross_flag mte3, 1, 1\nwait_cross_flag s, 1\n" PASS_ON(
                     "%workspace[64 - vector_id * 64]" ROW) "}"},
        0, 65);
    check_everywhere(
        (kernel){.module = "chip(\"950\")",
                 .body =
                     "cube {\nwait_cross_flag s, 18\n%OUT[0] = %workspace[64]\nset_cross_flag s, 19, 4\n}\n"
                     "vector {\nif vector_id == 1 {\n" PUBLISH
                     "set_cross_flag mte3, 2, 4\nwait_cross_flag mte2, 3\n}\n}"},
        0, 65);
    /* The Cube core may not run more than 15 sets ahead, and need not. */
    check_everywhere(
        (kernel){
            .body =
                "cube {\nfor %i: i32 in 0, 100 {\nset_cross_flag fix, 0, 2\n}\n}\n"
                "vector {\nfor %j: i32 in 0, 100 {\nwait_cross_flag s, 0\n}\n%OUT[vector_id * 64] = 3.0\n}"},
        0, 3);
}

static void test_order_between_blocks(void)
{
#define SWAP(meet) "vector {\n" PUBLISH meet PASS_ON("%workspace[(23 - block_id) * 128]" ROW) "}"
    const char *cores = "grid(24) cubes(1) vectors(2)";
    check_everywhere((kernel){.cores = cores, .body = SWAP("sync_all false\n")}, 0, 23 * 128 + 1);
    check_everywhere(
        (kernel){.cores = cores, .body = "cube {\n%B[block_id * 16] = 0.0\n}\n" SWAP("sync_all true\n")}, 0,
        23 * 128 + 1);
    check_everywhere(
        (kernel){.cores = cores, .body = SWAP("set_cross_flag mte3, 5, 0\nwait_cross_flag s, 5\n")}, 0,
        23 * 128 + 1);
    const outcome *out =
        run((kernel){.cores = "grid(25) cubes(1) vectors(2)", .body = "vector {\nsync_all false\n}"});
    CHECK_FINDS(out, "fatal deadlock 2");
    CHECK_SAYS(first_finding(out)->fix, "25 blocks and the chip runs 24");
    CHECK_FINDS(run((kernel){.cores = cores, .body = "vector {\nif block_id < 9 {\nsync_all false\n}\n}"}),
                "fatal deadlock 3");
}

static void test_deadlocks(void)
{
    FOR_EACH_SCHEDULE(options)
    {
        CHECK_FINDS(
            run_with((kernel){.body = "vector {\nset_flag v, mte2, 1\nwait_flag mte2, v, 1\n}"}, *options),
            "fatal deadlock 3 2");
        CHECK_FINDS(run_with((kernel){.body = "cube {\nwait_cross_flag s, 1\n}\nvector {\nif vector_id == 0 "
                                              "{\nset_cross_flag v, 1, 2\n}\n}"},
                             *options),
                    "fatal deadlock 2 6");
        CHECK_FINDS(
            run_with((kernel){.body = "cube {\nwait_cross_flag s, 1\nset_cross_flag fix, 2, 2\n}\nvector "
                                      "{\nwait_cross_flag s, 2\nset_cross_flag v, 1, 2\n}"},
                     *options),
            "fatal deadlock 2 6");
        CHECK_FINDS(
            run_with((kernel){.body = "cube {\nfor %i: i32 in 0, 16 {\nset_cross_flag fix, 0, 2\n}\n}"},
                     *options),
            "fatal unmatched-flag 3");
        CHECK_FINDS(run_with((kernel){.body = "cube {\nwait_flag m, fix, 0\n}"}, *options),
                    "fatal deadlock 2");
    }
    CHECK_FINDS(run((kernel){.body = "vector {\nset_flag v, mte2, vector_id - 1\n}"}), "fatal invalid 2");
}

static void test_bounds(void)
{
    const outcome *out =
        run((kernel){.cores = "grid(1) cubes(0) vectors(1)",
                     .body = "vector {\nload %a[0]" ROW ", %A[4090]" ROW "\nbarrier all\nstore %OUT[0]" ROW
                             ", %a[0]" ROW ", replace\n"
                             "store %OUT[4094]" ROW ", %a[0]" ROW ", replace\n%B[0] = %A[-1]\n}"});
    CHECK_FINDS(out, "error out-of-bounds 2; error out-of-bounds 5; error out-of-bounds 6");
    CHECK(out->status == JUMAR_OK && out->tensors[OUT][5] == 4096 && out->tensors[OUT][6] == 0 &&
          out->tensors[B][0] == 0);
    CHECK(out->tensors[OUT][4095] == 4092 && out->tensors[WORKSPACE][0] == -1);
    CHECK_FINDS(run((kernel){.body = "vector {\nfill %a[49152 - vector_id]" ROW ", 0.0\n}"}),
                "fatal out-of-bounds 2");
    CHECK_FINDS(run((kernel){.body = "vector {\nfill %a[0]{4611686018427387904, 4, 0}, 0.0\n}"}),
                "fatal out-of-bounds 2");
    CHECK_FINDS(run((kernel){.body = "vector {\nload %a[0]{4, 8, 8}, %A[0]{4, 8, 4611686018427387904}\n}"}),
                "error out-of-bounds 2");
    CHECK_FINDS(run((kernel){.body = "vector {\nfill %a[vector_id]" ROW ", 0.0\n}"}), "fatal misaligned 2");
    /* An overrun within UB really happens. */
    CHECK(run((kernel){.body = "vector {\nfill %a[0]{1, 320, 0}, 5.0\n%OUT[vector_id * 64] = %b[63]\n}"})
              ->tensors[OUT][0] == 5);
}

static void test_nothing_leaks_between_blocks(void)
{
    kernel k = {.cores = "grid(32) cubes(1) vectors(2)",
                .body = "vector {\nstore %OUT" MINE ", %b[0]" ROW
                        ", replace\nbarrier all\nfill %a[0]{1, 4096, 0}, 9.0\n}"};
    const outcome *out = run_with(k, (jumar_launch_options){.threads = 1, .no_check = 1});
    for (int i = 0; i < ELEMENTS; i += 61)
        CHECK(out->tensors[OUT][i] == 0);
}

static const char *printed_by(const char *body)
{
    return jumar_report_output(run((kernel){.cores = "grid(2) cubes(1) vectors(2)", .body = body})->report,
                               NULL);
}

static void test_printing(void)
{
    const char *text = printed_by("cube {\nprintf \"c%d\\n\", block_id\n}\nvector {\nprintf \"v%d %5.2f %x "
                                  "%%\\n\", vector_id, 1.5, -1\n}");
    const char *in_order[] = {"opType=k, DumpHead: AIC-0, CoreType=AIC, block dim=2",
                              "CANN Version",
                              "c0\n",
                              "AIV-0",
                              "v0  1.50 ffffffff %\n",
                              "AIV-1",
                              "v1",
                              "AIC-1",
                              "c1\n",
                              "AIV-2",
                              "AIV-3"};
    for (int i = 0; text && i < JM_COUNT(in_order); i++) {
        text = strstr(text, in_order[i]);
        CHECK_THAT(text, "%s", in_order[i]);
    }
    CHECK_SAYS(printed_by("vector {\nload %a[0]" ROW ", %A[0]" ROW "\ndump %a[0]" ROW ", 7, 3, 2, 2\n}"),
               "DumpTensor: desc=7, addr=0, data_type=float32, position=UB, dump_size=3\n[[1.000000, "
               "2.000000],\n[3.000000, -]]\n");
    text = printed_by("cube {\nfor %i: i32 in 0, 3000 {\nprintf \"%999d\\n\", %i\n}\n}");
    CHECK(strlen(text) > 2 << 20 && strlen(text) < (2 << 20) + 1000 && strstr(text, "the rest is dropped"));
    static const char *const bad[] = {"\"%s\", 1", "\"%d\", 1.0",    "\"%f\", 1",
                                      "\"%n\", 1", "\"%d %d\", 1",   "\"\", 1",
                                      "\"%\"",     "\"%99999d\", 1", "\"%*d\", 1, 1"};
    for (int i = 0; i < JM_COUNT(bad); i++) {
        char body[80];
        snprintf(body, sizeof body, "vector {\nprintf %s\n}", bad[i]);
        CHECK_FINDS(run((kernel){.body = body}), "fatal invalid 2");
    }
}

/* Long enough for other threads to join. Block 40 stops the launch, and so would later ones. */
static void test_findings_ignore_threads(void)
{
#define BUSY "for %i: i32 in 0, 600 {\nfill %a[0]{1, 256, 0}, 1.0\n}\n"
    for (int threads = 1; threads <= 4; threads++) {
        kernel k = {.cores = "grid(64) cubes(1) vectors(2)",
                    .body = "vector {\n" BUSY "if block_id > 4 {\nset_flag v, mte2, 0\n}\n}"};
        const outcome *out = run_with(k, (jumar_launch_options){.threads = threads});
        CHECK_SAYS(first_finding(out)->cores, "vector core 0 of block 5, and 117 more");
        k.body = "vector {\n" BUSY "printf \"<%d>\", block_id\nassert block_id < 40, \"small\"\n}";
        out = run_with(k, (jumar_launch_options){.threads = threads});
        CHECK_FINDS(out, "fatal invalid 6");
        CHECK_SAYS(first_finding(out)->cores, "block 40");
        const char *text = jumar_report_output(out->report, NULL);
        CHECK(strstr(text, "<39>") && !strstr(text, "<41>"));
    }
}

static int stop_at_once(void *caller)
{
    CHECK(pthread_equal(pthread_self(), *(pthread_t *)caller));
    return 1;
}

static void test_interruption(void)
{
    pthread_t self = pthread_self();
    static const char *const bodies[] = {"vector {\nwhile block_id != 0 {\n}\n}",
                                         "cube {\nwhile true {\nbarrier all\n}\n}",
                                         "vector {\nwhile true {\nsync_all true\n}\n}"};
    for (int i = 0; i < JM_COUNT(bodies); i++) {
        kernel k = {.cores = "grid(4) cubes(1) vectors(2)", .body = bodies[i]};
        CHECK(run_with(k, (jumar_launch_options){.threads = 2, .poll = stop_at_once, .poll_context = &self})
                  ->status == JUMAR_INTERRUPTED);
    }
}

/* Returns the program if every launch of it was right. */
static void *launch_often(void *program)
{
    outcome *out = calloc(1, sizeof *out);
    bool is_right = out != NULL;
    for (int i = 0; out && i < 3; i++) {
        launch_into(out, program, false, (jumar_launch_options){.threads = 3});
        is_right &= out->status == JUMAR_OK && !jumar_report_count(out->report) &&
                    out->tensors[OUT][0] == 23 * 128 + 1;
    }
    if (out)
        jumar_report_free(out->report);
    free(out);
    return is_right ? program : NULL;
}

static void test_threads_and_forks(void)
{
    jumar_program *program = compile_kernel(
        (kernel){.cores = "grid(24) cubes(1) vectors(2)", .body = SWAP(BUSY "sync_all false\n")});
    pthread_t threads[3];
    for (int i = 0; i < JM_COUNT(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, launch_often, program) == 0);
    for (int i = 0; i < JM_COUNT(threads); i++) {
        void *result = NULL;
        CHECK(pthread_join(threads[i], &result) == 0 && result == program);
    }
    /* ThreadSanitizer loses track of locks in a forked child, and qemu 7 aborts when one starts threads. */
#if !defined(__SANITIZE_THREAD__) && !defined(JM_EMULATED)
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(launch_often(program) != program);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
#endif
    jumar_program_free(program);
}

int main(void)
{
    test_schedules_expose_races();
    test_order_within_a_core();
    test_order_between_cores();
    test_order_between_blocks();
    test_deadlocks();
    test_bounds();
    test_nothing_leaks_between_blocks();
    test_printing();
    test_findings_ignore_threads();
    test_interruption();
    test_threads_and_forks();
    return test_status();
}
