/* A serial loop gives the same results whether its trips run together or, as a while loop's do, in turn. */
#include "vm_harness.h"

enum { N = 8192, THREADS = 64 };

static const char program[] = MODULE
    "tensor %%in: f32[8192]\ntensor %%out: f32[8192]\ntensor %%sums: f32[64]\nkernel grid(2) vectors(1) {\n"
    "buffer %%x: f32[8192] ub at(0)\nbuffer %%y: f32[8192] ub at(32768)\nbuffer %%never: f32[8192] ub "
    "at(65536)\n"
    "buffer %%own: f32[80] local\nbuffer %%fragment: f32[80] registers\n"
    "vector {\nif block_id == 1 {\nload %%x[0]{1, 8192, 0}, %%in[0]{1, 8192, "
    "0}\n"
    "fill %%y[0]{1, 8192, 0}, 1.0\nbarrier all\ntask simt(64) {\n%s\n"
    "let %%r: i32 = floordiv(%%t, 32)\nlet %%c: i32 = floormod(%%t, 32)\nlet %%w: f32 = %%x[%%t * 3]\n"
    "let %%v: f32 = %%x[%%r]\ncell %%sum: f32 = 0.5\ncell %%top: f32 = %%w\n%s %s {\n%s\n%s}\n"
    "%%sums[%%t] = %%sum + %%top + %%own[7]\n}\n}\n"
    "barrier all\nstore %%out[0]{1, 8192, 0}, %%y[0]{1, 8192, 0}, replace\n}\n}\n}\n";

static float in[N], out[2][N], sums[2][THREADS];

static outcome run(const char *lanes, const char *stop, const char *body, bool is_while, bool is_checked)
{
    char text[4096];
    snprintf(text, sizeof text, program, lanes,
             is_while ? "cell %i: i32 = 0\nwhile %i <" : "for %i: i32 in 0,", stop, body,
             is_while ? "%i = %i + 1\n" : "");
    return launch_with(text, (jumar_arg[]){TENSOR(in), TENSOR(out[is_while]), TENSOR(sums[is_while])}, 3,
                       (jumar_launch_options){.threads = 1, .no_check = !is_checked});
}

/* `kind` is that of the finding, or NULL to run unchecked: a loop that is watched for races runs in turn. */
static void compare(const char *stop, const char *body, const char *kind)
{
    static const char *const lanes[] = {"let %t: i32 = thread_id\nif true {",
                                        "for %t: i32 in 0, 64 parallel {",
                                        "let %t: i32 = thread_id\nif %t < 40 {"};
    for (int i = 0; i < JM_COUNT(lanes); i++) {
        outcome together = run(lanes[i], stop, body, false, kind),
                in_turn = run(lanes[i], stop, body, true, kind);
        CHECK_THAT(!strcmp(together.kind, kind ? kind : "") && !strcmp(in_turn.kind, together.kind), "%s: %s",
                   body, together.message);
        bool is_same = true;
        for (int k = 0; k < N; k++)
            is_same &= out[0][k] == out[1][k] && sums[0][k % THREADS] == sums[1][k % THREADS];
        CHECK_THAT(is_same, "%s\n%s", lanes[i], body);
    }
}

#define OWN "[%r * 4096 + %i * 32 + %c]"

static void test_loops_that_may_run_together(void)
{
    static const char *const bodies[] = {
        "%sum = %sum + %x" OWN " * %w\n%top = max(%x[%t * 80 + %i], %top)",
        "%sum = fma(%sum, %v, f32(%i))\n%y" OWN " = %y" OWN " + %x" OWN " - %w",
        "if %x" OWN " > 0.0 {\n%sum = %x[%i] - %sum\n} else {\n%y" OWN " = f32(%t)\n}",
        "%own[7] = %x" OWN " - %own[7]\n%own[1] = max(%own[1], %w)",
        "%own[%i] = %x[%i * 64 + %t]\n%y[%i * 64 + %t] = %own[%i] * %v",
        "cell %s: f32 = %v\nfor %k: i32 in 0, 2 {\n%s = %s * %x[%i+%k]\n%y[%i*2 + %r*512 + %k] = %s\n}",
    };
    for (int i = 0; i < JM_COUNT(bodies); i++) {
        compare("75", bodies[i], NULL);
        compare("70 + floordiv(%c, 4)", bodies[i], NULL);
    }
}

static void test_loops_that_may_not(void)
{
    static const char *const bodies[] = {
        "%sum = %sum + %x" OWN "\n%y" OWN " = %sum",
        "%sum = %sum + %x" OWN "\n%sum = %sum * 0.9",
        "%sum = %sum * %sum",
        "for %k: i32 in 0, 2 {\n%sum = %sum + %x[%i + %k]\n}",
        "%y[%t * 80 + %i + 1] = %y[%t * 80 + %i] + %w",
        "%y[%r * 4096 + %i + %c] = %y[%r * 4096 + %i + %c] * 0.9 + %w",
        "%y[%r * 8 + %i] = %y[%r * 8 + %i] * 0.9 + %v",
        "%fragment[%i] = %fragment[%i] + %x[%i]\n%y" OWN " = %fragment[%i]",
        "%own[7] = %own[7] * 0.9 + %x" OWN,
        "%own[7] = %own[7] + %w\n%y" OWN " = %own[7]",
        "if %x" OWN " > 0.0 {\n%own[7] = %own[7] + %w\n}",
    };
    for (int i = 0; i < JM_COUNT(bodies); i++)
        compare("75", bodies[i], NULL);
}

static void test_undefined_values_reach_a_total(void)
{
    compare("75", "%sum = %sum + select(%i == 70, %never[%t], 1.0)", "uninitialized");
    compare("75", "%own[7] = %own[7] + select(%i == 3, %never[%t], 1.0)", "uninitialized");
    compare("75", "let %u: f32 = %never" OWN "\nif %i > 80 - %r {\n%sum = %sum + %u\n}", "");
}

int main(void)
{
    uint64_t state = 1;
    for (int i = 0; i < N; i++)
        in[i] = (float)(next_random(&state, 2001) - 1000) / 1001;
    test_loops_that_may_run_together();
    test_loops_that_may_not();
    test_undefined_values_reach_a_total();
    return test_status();
}
