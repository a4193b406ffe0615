/* The clock, and launches with values off. Times are compared with each other and with the chip's roofs,
 * never with a stored figure, so that refitting a constant breaks nothing here. */
#include "launching.h"

#include <stdarg.h>

enum { X, Y, INDEX, PARAMS, MIB = 1 << 20 };

typedef struct setup {
    const char *module, *cores; /* an A2, and one block of one Vector core, by default */
    jumar_launch_options launch;
    jumar_profile_options profile;
    bool is_checked;
    int32_t *index; /* 64 of them */
} setup;

typedef struct timed {
    jumar_status status;
    jumar_timing timing; /* its lists last until the next run */
    const jumar_report *report;
    bool steers[PARAMS];
} timed;

/* X and Y hold 1 GiB each, and no memory. A statement's position is its line in the body. */
JM_PRINTF(2, 3) static timed time_of(setup how, const char *format, ...)
{
    static jumar_program *program;
    static jumar_profile *profile;
    static jumar_report *report;
    char body[4096];
    va_list values;
    va_start(values, format);
    vsnprintf(body, sizeof body, format, values);
    va_end(values);

    jm_text text = {0};
    jm_text_printf(
        &text,
        "module \"k\" machine %s\nfile \"k.py\"\ntensor %%X: f32[268435456]\n"
        "tensor %%Y: f32[268435456]\ntensor %%index: i32[64]\nkernel %s {\n"
        "buffer %%a: f32[8192] ub versions(2) at(0)\nbuffer %%b: f32[8192] ub versions(2) at(65536)\n"
        "buffer %%c: f32[8192] ub at(131328)\nbuffer %%at: i32[64] ub at(180224)\n"
        "buffer %%x: f16[128, 128] l0a zz at(0)\nbuffer %%y: f16[128, 128] l0b zn at(0)\n"
        "buffer %%acc: f32[128, 128] l0c acc at(0)\n",
        how.module ? how.module : "adapter chip(\"a2\")",
        how.cores ? how.cores : "grid(1) cubes(0) vectors(1)");
    put_numbered(&text, body);
    jumar_program_free(program);
    program = compile_text(&text);

    jumar_arg args[PARAMS] = {{.bytes = 1024 * MIB, .rank = 1, .shape = {256 * MIB}},
                              {.bytes = 1024 * MIB, .rank = 1, .shape = {256 * MIB}},
                              {.data = how.index, .bytes = 256, .rank = 1, .shape = {64}}};
    jumar_profile_free(profile);
    jumar_report_free(report);
    how.profile.size = sizeof how.profile;
    how.launch.size = sizeof how.launch;
    how.launch.profile = profile = jumar_profile_new(&how.profile);
    how.launch.no_values = true;
    how.launch.no_check = !how.is_checked;
    timed result = {.report = report = jumar_report_new()};
    result.status = jumar_launch(program, args, PARAMS, &how.launch, report);
    result.timing = *jumar_profile_timing(profile);
    for (int p = 0; p < PARAMS; p++)
        result.steers[p] = jumar_program_param(program, (size_t)p)->steers;
    return result;
}

/* Without the launch's overhead. The kernel must be sound. */
static double us(timed run)
{
    CHECK_THAT(run.status == JUMAR_OK && !jumar_report_count(run.report), "%s",
               jumar_report_count(run.report) ? jumar_report_finding(run.report, 0)->message : "");
    return run.timing.duration_us - run.timing.launch_us;
}

#define CHECK_BETWEEN(value, low, high)                                \
    do {                                                               \
        double figure = (value);                                       \
        CHECK_THAT(figure >= (low) && figure <= (high), "%g", figure); \
    } while (0)

static const setup alone = {0}, checked = {.is_checked = true},
                   whole_chip = {.cores = "grid(48) cubes(0) vectors(1)"};

#define WHOLE "[0]{1, 8192, 8192}"
#define TILE "[(block_id * 64 + %%i) * 8192]{1, 8192, 8192}"

/* The Vector unit waits on line 9, and computes on line 10. */
static timed pipeline(setup how, int versions)
{
    return time_of(how,
                   "vector {\nfor %%i: i32 in 0, 64 {\nlet %%s: i32 = floormod(%%i, %d)\n"
                   "if %%i >= %d {\nwait_flag mte3, mte2, %%s\n}\n"
                   "load %%a{%%s}" WHOLE ", %%X" TILE "\nset_flag mte2, v, 0\nwait_flag mte2, v, 0\n"
                   "exp %%b{%%s}" WHOLE ", %%a{%%s}" WHOLE "\nset_flag v, mte3, 0\nwait_flag v, mte3, 0\n"
                   "store %%Y" TILE ", %%b{%%s}" WHOLE ", replace\n"
                   "if %%i < 64 - %d {\nset_flag mte3, mte2, %%s\n}\n}\n}",
                   versions, versions, versions);
}

static timed with_barriers(setup how)
{
    return time_of(how, "vector {\nfor %%i: i32 in 0, 64 {\nload %%a" WHOLE ", %%X" TILE "\nbarrier all\n"
                        "exp %%b" WHOLE ", %%a" WHOLE "\nbarrier all\n"
                        "store %%Y" TILE ", %%b" WHOLE ", replace\nbarrier all\n}\n}");
}

static void test_overlap(void)
{
    double doubled = us(pipeline(checked, 2)), single = us(pipeline(checked, 1));
    CHECK_BETWEEN(single / doubled, 1.5, 3);
    CHECK(us(with_barriers(checked)) > single);
}

static void test_the_accounts_add_up(void)
{
    timed run = pipeline((setup){.profile = {.timeline_spans = 10000}}, 1);
    const jumar_timing *timing = &run.timing;
    const jumar_core_profile *core = &timing->cores[JUMAR_VECTOR];
    CHECK(core->cores == 1 && timing->cores[JUMAR_CUBE].cores == 0 && timing->waves == 1);
    CHECK(timing->read_bytes == 2 * MIB && timing->written_bytes == 2 * MIB &&
          timing->vector_flops == 64 * 8192);
    CHECK_BETWEEN((double)core->cycles / timing->megahertz / us(run), 0.999, 1.001);
    CHECK_BETWEEN(core->busy[JUMAR_MTE2] + core->busy[JUMAR_V] + core->busy[JUMAR_MTE3], 0.95, 1);

    double by_line = 0, by_span = 0, end = 0;
    for (const jumar_line_profile *line = timing->lines; line < timing->lines + timing->line_count; line++) {
        by_line += line->pipe == JUMAR_V ? line->busy_us : 0;
        CHECK(line->location.line != 10 || (line->count == 64 && !strcmp(line->location.note, "exp")));
        CHECK(line->location.line != 9 || line->stall_us > us(run) / 2);
    }
    for (const jumar_span *span = timing->spans; span < timing->spans + timing->span_count; span++) {
        if (span->pipe != JUMAR_V)
            continue;
        CHECK(span->start_us >= end - 1e-9 && span->block == 0 && span->core == 1);
        end = span->start_us + span->duration_us;
        by_span += span->is_stall ? 0 : span->duration_us;
    }
    CHECK_BETWEEN(by_line / us(run) / core->busy[JUMAR_V], 0.999, 1.001);
    CHECK_BETWEEN(by_span / by_line, 0.999, 1.001);
    CHECK(!timing->timeline_is_cut && timing->buffer_count == 2 && timing->buffers[1].bytes == 65536);

    run = pipeline((setup){.profile = {.timeline_spans = 10}}, 1);
    CHECK(run.timing.span_count == 10 && run.timing.timeline_is_cut);
}

/* Each block reads its own `tiles` of 32 KiB, `passes` times. */
static timed reading(setup how, int tiles, int passes)
{
    return time_of(how,
                   "vector {\nfor %%pass: i32 in 0, %d {\nfor %%i: i32 in 0, %d {\nbarrier mte2\n"
                   "load %%a" WHOLE ", %%X[(block_id * %d + %%i) * 8192]{1, 8192, 8192}\n}\n}\n}",
                   passes, tiles, tiles);
}

static void test_cores_share_the_memory(void)
{
    timed cold = reading(whole_chip, 64, 1);
    CHECK(cold.timing.hbm_bytes == 96 * MIB);
    CHECK_BETWEEN(96e-3 * MIB / cold.timing.duration_us / cold.timing.hbm_roof_gbps, 0.85, 1);
    CHECK(us(reading(alone, 64, 1)) < us(reading(whole_chip, 64, 1)) / 2);

    timed fits = reading(whole_chip, 64, 3);
    CHECK(fits.timing.hbm_bytes == 96 * MIB);
    CHECK_BETWEEN(3 * 96e-3 * MIB / fits.timing.duration_us, fits.timing.hbm_roof_gbps,
                  fits.timing.l2_roof_gbps);
    CHECK(reading(whole_chip, 256, 2).timing.hbm_bytes == 768 * MIB);
}

/* Each block passes `tiles` of 32 KiB from X to Y, with nothing to hold back either pipe. */
static timed streaming(setup how, int tiles, int exps)
{
    how.cores = whole_chip.cores;
    return time_of(how,
                   "vector {\nfor %%i: i32 in 0, %d {\nlet %%n: i32 = (block_id * %d + %%i) * 8192\n"
                   "load %%a" WHOLE ", %%X[%%n]{1, 8192, 8192}\n"
                   "store %%Y[%%n]{1, 8192, 8192}, %%b" WHOLE ", replace\n}\nbarrier all\n"
                   "for %%j: i32 in 0, %d {\nexp %%b" WHOLE ", %%a" WHOLE "\n}\n}",
                   tiles, tiles, exps);
}

static void test_no_phase_beats_the_roof(void)
{
    double moving = streaming(alone, 512, 0).timing.duration_us, computing = us(streaming(alone, 0, 4000));
    CHECK_BETWEEN(streaming(alone, 512, 4000).timing.duration_us / (moving + computing), 0.97, 1.01);
    timed run = streaming(alone, 512, 0);
    CHECK_BETWEEN((double)run.timing.hbm_bytes / 1e3 / moving / run.timing.hbm_roof_gbps, 0.8, 1);
}

static void test_stores_reach_hbm_when_l2_drops_them(void)
{
    CHECK(streaming(alone, 32, 0).timing.hbm_bytes == 48 * MIB);
    double stored = (double)streaming(alone, 512, 0).timing.hbm_bytes / MIB - 768;
    CHECK_BETWEEN(stored, 768 - 192, 768 - 16);
    CHECK(streaming((setup){.module = "mainline chip(\"950\")"}, 8, 0).timing.hbm_bytes == 24 * MIB);
}

static double reading_rows(int start, int rows, int cols, int pitch)
{
    return us(time_of(alone,
                      "vector {\nfor %%i: i32 in 0, 16 {\nbarrier mte2\n"
                      "load %%a[0]{%d, %d, %d}, %%X[%d + %%i * 1048576]{%d, %d, %d}\n}\n}",
                      rows, cols, cols, start, rows, cols, pitch));
}

static void test_short_and_misaligned_rows(void)
{
    CHECK(reading_rows(0, 1024, 8, 1024) > 3 * reading_rows(0, 1024, 8, 8));
    CHECK(reading_rows(1, 64, 128, 1024) > 1.3 * reading_rows(0, 64, 128, 1024));
}

static double adding(const char *second)
{
    return us(time_of(alone,
                      "vector {\nfill %%a" WHOLE ", 0\nfill %s" WHOLE ", 0\nfor %%i: i32 in 0, 100 {\n"
                      "add %%a" WHOLE ", %%a" WHOLE ", %s" WHOLE "\n}\n}",
                      second, second));
}

static void test_bank_conflicts(void)
{
    CHECK_BETWEEN(adding("%b") / adding("%c"), 1.6, 2);
}

#define PRODUCTS                                                                            \
    "for %%i: i32 in 0, 1000 {\nmma %%acc[0, 0]{128, 128, 128}, %%x[0, 0]{128, 128, 128}, " \
    "%%y[0, 0]{128, 128, 128}, false, false, true\n}\n"

static void test_waves(void)
{
    timed one = time_of((setup){.cores = "grid(24) cubes(1) vectors(0)"}, "cube {\n" PRODUCTS "}");
    CHECK_BETWEEN((double)one.timing.cube_flops / us(one) / 1e6 / one.timing.cube_roof_tflops, 0.95, 1);
    timed two = time_of((setup){.cores = "grid(25) cubes(1) vectors(0)"}, "cube {\n" PRODUCTS "}");
    CHECK(two.timing.waves == 2);
    CHECK_BETWEEN(two.timing.duration_us / one.timing.duration_us, 1.9, 2);
}

#define EXPS(trips) "for %%j: i32 in 0, " trips " {\nexp %%b" WHOLE ", %%a" WHOLE "\n}\n"

static timed meeting(setup how)
{
    how.cores = "grid(24) cubes(0) vectors(2)";
    return time_of(how, "vector {\nfor %%i: i32 in 0, 2 {\nload %%a" WHOLE ", %%X" TILE "\nbarrier all\n"
                        "if block_id == %%i {\n" EXPS("3000") "}\nsync_all true\n}\n}");
}

static void test_cores_wait_for_each_other(void)
{
    const setup mixed = {.cores = "grid(1) cubes(1) vectors(2)"};
    double cube = us(time_of(mixed, "cube {\n" PRODUCTS "}"));
    double vector = us(time_of(mixed, "vector {\n" EXPS("3000") "}"));
    CHECK_BETWEEN(us(time_of(mixed, "cube {\n" PRODUCTS "}\nvector {\n" EXPS("3000") "}")) / vector, 1,
                  1.001);
    double in_turn = us(time_of(mixed, "cube {\n" PRODUCTS "set_cross_flag m, 0, 2\n}\n"
                                       "vector {\nwait_cross_flag s, 0\n" EXPS("3000") "}"));
    CHECK_BETWEEN(in_turn / (cube + vector), 1, 1.01);
    CHECK_BETWEEN(us(meeting(alone)) / vector, 1.99, 2.05);
}

static void test_the_host_makes_no_difference(void)
{
    const jumar_launch_options hosts[] = {{.threads = 3},
                                          {.threads = 2},
                                          {.schedule = JUMAR_SCHEDULE_LAZY},
                                          {.schedule = JUMAR_SCHEDULE_RANDOM, .seed = 5}};
    setup how = {.cores = "grid(100) cubes(0) vectors(1)", .launch.threads = 1};
    double streamed = us(pipeline(how, 2)), met = us(meeting(how));
    for (int i = 0; i < JM_COUNT(hosts); i++) {
        how.launch = hosts[i];
        how.is_checked = i == 1;
        CHECK_THAT(us(pipeline(how, 2)) == streamed && us(meeting(how)) == met, "host %d", i);
    }
}

static void test_the_scalar_unit(void)
{
    const char *counting = "vector {\ncell %%n: i32 = 1\nfor %%i: i32 in 0, %d {\n%%n = %%n * 3 + 1\n}\n}";
    CHECK_BETWEEN(us(time_of(alone, counting, 200000)) / us(time_of(alone, counting, 100000)), 1.99, 2.01);
    const char *reads =
        "vector {\n" EXPS("100") "let %%v: f32 = %s[0]\nfor %%i: i32 in 0, 2000 {\n%%c[0] = %%v\n}\n}";
    CHECK(us(time_of(alone, reads, "%b")) > 1.1 * us(time_of(alone, reads, "%a")));
    /* The read cannot wait for the exp, which waits for a later flag. */
    CHECK(us(time_of(alone, "vector {\nwait_flag mte2, v, 0\nexp %%b[0]{1, 64, 64}, %%a[0]{1, 64, 64}\n"
                            "%%c[0] = %%b[100]\nset_flag mte2, v, 0\n}")) > 0);
}

static double with_and_without_auto_sync(const char *body)
{
    const char *loop = "vector {\nfor %%i: i32 in 0, 64 {\n%s}\n}";
    double automatic = us(time_of((setup){.module = "adapter chip(\"a2\") auto_sync"}, loop, body));
    return automatic / us(time_of(alone, loop, body));
}

#define LOAD_ROW(buffer) "load " buffer "[%i * 64]{1, 64, 64}, %X[%i * 64]{1, 64, 64}\n"

static void test_the_syncs_that_upstream_adds(void)
{
    /* Rows of one buffer wait for each other, unless it has versions. */
    CHECK(with_and_without_auto_sync(LOAD_ROW("%c")) > 5);
    CHECK(with_and_without_auto_sync(LOAD_ROW("%a")) == 1);
    CHECK(with_and_without_auto_sync("if %i >= 0 {\n" LOAD_ROW("%a") "}\n") > 5);
    CHECK(with_and_without_auto_sync("load %c[0]{1, 4096, 4096}, %X[%i * 4096]{1, 4096, 4096}\n"
                                     "exp %c[4096]{1, 4096, 4096}, %c[4096]{1, 4096, 4096}\n") > 2);
    /* The load cannot wait for the exp, which waits for a later flag. */
    CHECK(with_and_without_auto_sync(
              "wait_flag mte2, v, 0\nexp %c[4096]{1, 64, 64}, %a[0]{1, 64, 64}\n" LOAD_ROW(
                  "%c") "set_flag mte2, v, 0\n") >= 1);

    const char *scaling =
        "vector {\nfor %%i: i32 in 0, 64 {\nmul %%a[%%i * 64]{1, 64, 64}, %%b[0]{1, 64, 64}, %s\n}\n}";
    CHECK(us(time_of(alone, scaling, "%c[%i]")) > 2 * us(time_of(alone, scaling, "2.0")));
}

static void test_tasks(void)
{
    const char *loops = "vector {\nfill %%a" WHOLE
                        ", 1\nfor %%j: i32 in 0, 50 {\ntask lanes {\nfor %%i: i32 in 0, %d parallel {\n"
                        "%%b[%%i] = %s(%%a[%%i])\n}\n}\n}\n}";
    double whole = us(time_of(alone, loops, 8192, "exp"));
    CHECK_BETWEEN(whole / us(time_of(alone, loops, 4096, "exp")), 1.7, 2);
    CHECK_BETWEEN(whole / us(time_of(alone, loops, 8192, "abs")), 1.7, 2);
    CHECK(us(time_of(checked, loops, 8192, "exp")) == whole);
}

static void test_idle_syncs(void)
{
    const setup searching = {.profile.find_idle_syncs = true};
    CHECK(pipeline(searching, 2).timing.idle_sync_count == 0);
    timed run = with_barriers(searching);
    CHECK(run.timing.idle_sync_count == 1);
    if (run.timing.idle_sync_count == 1) {
        CHECK(run.timing.idle_syncs[0].location.line == 8);
        CHECK_BETWEEN(run.timing.idle_syncs[0].saving_us / us(run), 0.2, 0.5);
    }
    run = time_of(searching,
                  "vector {\nload %%a" WHOLE ", %%X" WHOLE "\nset_flag mte2, v, 0\nwait_flag mte2, v, 0\n"
                  "set_flag mte2, v, 0\nwait_flag mte2, v, 0\nexp %%b" WHOLE ", %%a" WHOLE "\n}");
    CHECK(run.timing.idle_sync_count == 1);
    if (run.timing.idle_sync_count == 1)
        CHECK_SAYS(run.timing.idle_syncs[0].location.note, "the flag from MTE2 to V, with line 3");
}

static void test_values_that_steer(void)
{
    const char *gathering =
        "vector {\nload %%at[0]{1, 64, 64}, %%index[0]{1, 64, 64}\n"
        "for %%i: i32 in 0, %%at[5] {\nbarrier mte2\nload %%a" WHOLE ", %%X" TILE "\n}\n}";
    int32_t index[64] = {[5] = 7};
    timed run = time_of((setup){.index = index}, gathering, 0);
    CHECK(us(run) > 0 && run.timing.read_bytes == 256 + 7 * 32768);
    CHECK(run.steers[INDEX] && !run.steers[X] && !run.steers[Y]);
    run = time_of(alone, gathering, 0);
    CHECK(run.status == JUMAR_REFUSED && run.timing.duration_us == 0);
    CHECK_SAYS(jumar_report_finding(run.report, 0)->message, "depends on what `index` holds");
}

static void test_the_checker_without_values(void)
{
    const kernel racy = {.body = "vector {\nload %a[0]{1, 256, 256}, %A[0]{1, 256, 256}\n"
                                 "store %OUT[vector_id * 256]{1, 256, 256}, %a[0]{1, 256, 256}, replace\n"
                                 "%workspace[vector_id * 256] = 3\n}"};
    const outcome *out = run_with(racy, (jumar_launch_options){.no_values = true, .poison = true});
    CHECK_FINDS(out, "error race 3 2");
    CHECK(out->tensors[OUT][0] == -1 && out->tensors[WORKSPACE][0] == -1);
}

static void test_the_roofline(void)
{
    double idle = jumar_roofline_us("a2", "float16", 0, 0, 0);
    timed run = reading(alone, 1, 1);
    CHECK_BETWEEN(1e6 / (jumar_roofline_us("a2", "float16", 0, 0, 1e9) - idle) / run.timing.hbm_roof_gbps,
                  0.999, 1.001);
    CHECK_BETWEEN(1e6 / (jumar_roofline_us("a2", "float32", 1e12, 0, 0) - idle) / run.timing.cube_roof_tflops,
                  0.249, 0.251);
    CHECK(jumar_roofline_us("z80", "float16", 1, 1, 1) < 0);
}

int main(void)
{
    test_overlap();
    test_the_accounts_add_up();
    test_cores_share_the_memory();
    test_no_phase_beats_the_roof();
    test_stores_reach_hbm_when_l2_drops_them();
    test_short_and_misaligned_rows();
    test_bank_conflicts();
    test_waves();
    test_cores_wait_for_each_other();
    test_the_host_makes_no_difference();
    test_the_scalar_unit();
    test_the_syncs_that_upstream_adds();
    test_tasks();
    test_idle_syncs();
    test_values_that_steer();
    test_the_checker_without_values();
    test_the_roofline();
    return test_status();
}
