/* Race-free kernels, each launched from several threads at once and with several helpers. Every launch must
 * give what one thread alone does. `make test-threads` runs this under ThreadSanitizer. */
#include "base/diag.h"
#include "test.h"

#include <pthread.h>
#include <stdlib.h>

enum { CALLERS = 3, BLOCKS = 24, ROW = 128, ELEMENTS = 2 * BLOCKS * ROW };

#define TENSORS "symbol %n: i32\ntensor %X: f32[%n, 128]\ntensor %Y: f32[48, 128]\ntensor %Z: f32[48, 128]\n"
#define ADAPTER                                                                                      \
    "module \"k\" tile adapter chip(\"a2\") auto_sync split_cores cross_sync\n" TENSORS              \
    "kernel grid(24) cubes(1) vectors(2) {\nbuffer %u: f32[128] ub\nlet %row: i32 = 2 * block_id + " \
    "vector_id\n"
#define MAINLINE                                                                          \
    "module \"k\" tile mainline chip(\"950\") auto_sync split_cores cross_sync\n" TENSORS \
    "kernel grid(24) {\nbuffer %u: f32[128] ub\n"
/* Long enough for the launch to ask for help, and for that to come. */
#define WORK "copy %u, %X[%row, 0], 0, false, false\nfor %w: i32 in 0, 200 {\nadd %u, %u, 1\n}\n"

static const char *const kernels[] = {
    ADAPTER WORK "copy %Y[%row, 0], %u, 0, false, false\nprintf \"%d\\n\", %row\n}\n",
    ADAPTER WORK "atomic_add %Y[0, 0], %u\natomic_add %Z[vector_id, 3 +: 5], %u[0 +: 5]\n}\n",
    ADAPTER WORK "vector {\ncopy %Z[%row, 0], %u, 0, false, false\nsync_all true\n"
                 "copy %u, %Z[47 - %row, 0], 0, false, false\ncopy %Y[%row, 0], %u, 0, false, false\n}\n}\n",
    ADAPTER WORK "buffer %a: f32[16, 16] l1\nbuffer %c: f32[16, 16] l0c\n"
                 "copy %a, %X[block_id, 0], 0, false, false\ngemm %c, %a, %a, false, false, true\n"
                 "copy %Z[floordiv(block_id, 8) * 16, floormod(block_id, 8) * 16], %c, 0, false, false\n"
                 "copy %Y[%row, 0], %u, 0, false, false\n}\n",
    MAINLINE "for %w: i32 in 0, 100 {\ntask simt(32) {\nfor %i: i32 in 0, 128 parallel {\n"
             "%Y[%i - floordiv(%i, 48) * 48, block_id + floordiv(%i, 48) * 24] = %X[block_id, xor(%i, 5)]\n"
             "accumulate %Z[0, floormod(%i, 3)], 1, add\n}\n}\n}\n}\n",
};

typedef struct call {
    const jumar_program *program;
    jumar_launch_options options;
    int64_t claimed_rows; /* of X; with values off it may be any size */
    jumar_status status;
    size_t errors, printed;
    float x[ELEMENTS], results[2][ELEMENTS];
} call;

static void *launch(void *context)
{
    call *c = context;
    for (int i = 0; i < ELEMENTS; i++)
        c->x[i] = (float)(i % 13);
    jumar_arg args[] = {
        {c->options.no_values ? NULL : c->x, c->claimed_rows * ROW * 4, 2, .shape = {c->claimed_rows, ROW}},
        {c->results[0], sizeof c->x, 2, .shape = {2 * BLOCKS, ROW}},
        {c->results[1], sizeof c->x, 2, .shape = {2 * BLOCKS, ROW}}};
    jumar_report *report = jumar_report_new();
    c->options.size = sizeof c->options;
    c->status = jumar_launch(c->program, args, JM_COUNT(args), &c->options, report);
    for (size_t i = 0; i < jumar_report_count(report); i++)
        c->errors += jumar_report_finding(report, i)->is_error != 0;
    jumar_report_output(report, &c->printed);
    jumar_report_free(report);
    jumar_profile_free(c->options.profile);
    return NULL;
}

static void launch_together(call *calls)
{
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        CHECK(pthread_create(&threads[i], NULL, launch, &calls[i]) == 0);
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(threads[i], NULL);
        CHECK_THAT(calls[i].status == JUMAR_OK && !calls[i].errors, "caller %d", i);
    }
}

static void test_kernel(const char *text)
{
    static call alone, calls[CALLERS];
    jumar_report *report = jumar_report_new();
    jumar_program *program = NULL;
    CHECK_THAT(jumar_compile(text, strlen(text), NULL, &program, report) == JUMAR_OK, "%s",
               jumar_report_finding(report, jumar_report_count(report) - 1)->message);
    jumar_report_free(report);
    if (!program)
        return;
    alone = (call){program, {.threads = 1}, .claimed_rows = 2 * BLOCKS};
    launch(&alone);
    CHECK_THAT(alone.status == JUMAR_OK && !alone.errors && alone.results[0][1] != 0, "%s", text);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < CALLERS; i++)
            calls[i] = (call){program,
                              {.threads = 3,
                               .schedule = round,
                               .no_check = i == 1,
                               .profile = i == 2 ? jumar_profile_new(NULL) : NULL},
                              .claimed_rows = 2 * BLOCKS};
        launch_together(calls);
        for (int i = 0; i < CALLERS; i++)
            CHECK_THAT(
                !memcmp((const void *)calls[i].results, (const void *)alone.results, sizeof alone.results) &&
                    calls[i].printed == alone.printed,
                "caller %d of\n%s", i, text);
    }
    /* They all find that they need the program with wide indices. */
    for (int i = 0; i < CALLERS; i++)
        calls[i] = (call){program, {.threads = 2, .no_values = 1}, .claimed_rows = 1 << 24};
    launch_together(calls);
    jumar_program_free(program);
}

int main(void)
{
    for (int i = 0; i < JM_COUNT(kernels); i++)
        test_kernel(kernels[i]);
    return test_status();
}
