/* The checker's rules, one small kernel each: what it must report, and what it must let pass. */
#include "launching.h"

#define ROW "{1, 64, 0}"
#define MINE "[(block_id * 2 + vector_id) * 64]" ROW
#define ONE_CORE "grid(1) cubes(0) vectors(1)"
#define BLOCKS "grid(3) cubes(0) vectors(1)"
#define NO_VENDOR "chip(\"a2\") no_vendor_sync"
#define TILE "[0, 0]{16, 16, 16}"

typedef struct example {
    const char *expected;
    kernel kernel;
} example;

#define VECTOR(cores_, text, ...) {.cores = cores_, .body = "vector {\n" text "\n}", __VA_ARGS__}
#define ON_ONE(text) VECTOR(ONE_CORE, text, .module = NULL)
#define ON_TWO(text) VECTOR(NULL, text, .module = NULL)
#define ON_BLOCKS(text) VECTOR(BLOCKS, text, .module = NULL)
#define FRESH(text) VECTOR(ONE_CORE, text, .has_fresh_outputs = true)
/* Lines 2 and 3. */
#define FILLED(value) "fill %a[0]{1, 256, 0}, " value "\nbarrier all\n"
#define STORE(to) "store " to ", %a[0]" ROW ", replace"

/* clang-format off */
static const example races[] = {
    /* Column slices that interleave do not conflict; one element in common does. */
    {"", ON_ONE("load %a[0]{8, 8, 16}, %A[0]{8, 8, 8}\nfill %a[8]{8, 8, 16}, 0.0")},
    {"error race 3 2", ON_ONE("load %a[0]{8, 9, 16}, %A[0]{8, 9, 9}\nfill %a[8]{8, 8, 16}, 0.0")},
    /* Within a pipe, a barrier or a round trip of flags orders; one flag does not. */
    {"error race 5 2", ON_ONE("load %a[0]" ROW ", %A[0]" ROW "\nset_flag mte2, v, 0\nwait_flag mte2, v, 0\nload %a[0]" ROW ", %B[0]" ROW)},
    {"", ON_ONE("load %a[0]" ROW ", %A[0]" ROW "\nbarrier mte2\nload %a[0]" ROW ", %B[0]" ROW)},
    {"", ON_ONE("load %a[0]" ROW ", %A[0]" ROW "\nset_flag mte2, v, 0\nwait_flag mte2, v, 0\nset_flag v, mte2, 0\n"
                "wait_flag v, mte2, 0\nload %a[0]" ROW ", %B[0]" ROW)},
    /* What the vendor's compiler adds, and its absence. */
    {"", ON_ONE("fill %a[0]" ROW ", 1.0\nexp %a[0]" ROW ", %a[0]" ROW "\n%a[0] = %a[1]\n" STORE("%OUT[0]" ROW))},
    {"error race 3 2", VECTOR(ONE_CORE, "fill %a[0]" ROW ", 1.0\nexp %b[0]" ROW ", %a[0]" ROW, .module = NO_VENDOR)},
    {"error race 5 4", VECTOR(ONE_CORE, FILLED("1.0") "%a[3] = 2.0\n" STORE("%OUT[0]" ROW), .module = NO_VENDOR)},
    {"", VECTOR(ONE_CORE, FILLED("1.0") "fill %a[0]" ROW ", %a[3] + 1.0", .module = NO_VENDOR)},
    /* The scalar unit's wait covers the load that it needed, and no later one. */
    {"error race 5 3", ON_ONE("load %a[0]" ROW ", %A[0]" ROW "\nload %b[0]" ROW ", %B[0]" ROW "\nlet %s: f32 = %a[0]\n"
                              "add %c[0]" ROW ", %b[0]" ROW ", %s")},
    /* Through global memory on one core. */
    {"error race 5 4", ON_ONE(FILLED("1.0") STORE("%OUT[0]" ROW) "\nload %b[0]" ROW ", %OUT[63]" ROW)},
    {"", ON_ONE(FILLED("1.0") STORE("%OUT[0]" ROW) "\nload %b[0]" ROW ", %OUT[64]" ROW)},
    /* A task counts as one instruction. */
    {"error race 5 2", ON_ONE("load %a[0]" ROW ", %A[0]" ROW "\ntask lanes {\nfor %i: i32 in 0, 64 parallel {\n%b[%i] = %a[%i]\n}\n}")},
    /* Cores that store the same bytes draw a warning, even where they only partly overlap. */
    {"warning race 4 4", ON_TWO(FILLED("1.0") STORE("%OUT[0]" ROW))},
    {"warning race 4 4", ON_TWO(FILLED("1.0") STORE("%OUT[vector_id * 3]" ROW))},
    {"error race 4 4", ON_TWO(FILLED("f32(vector_id)") STORE("%OUT[vector_id * 63]" ROW))},
    {"warning race 4 4", ON_BLOCKS(FILLED("1.0") STORE("%OUT[block_id]" ROW))},
    {"error race 4 4", ON_BLOCKS(FILLED("f32(block_id / 2)") STORE("%OUT[0]" ROW))},
    /* It is judged by what they store, though the first stores what was there. */
    {"error race 4 4", ON_BLOCKS(FILLED("f32(block_id - 1)") STORE("%OUT[0]" ROW))},
    {"", ON_BLOCKS(FILLED("f32(block_id)") "store %OUT[block_id * 8]{8, 8, 24}, %a[0]{8, 8, 8}, replace")},
    {"error race 4 4", ON_BLOCKS(FILLED("f32(block_id)") "store %OUT[block_id * 8]{8, 8, 23}, %a[0]{8, 8, 8}, replace")},
    /* Reading back what everyone stores alike is harmless; reading it first is not. */
    {"warning race 4 4", ON_BLOCKS(FILLED("1.0") STORE("%OUT[0]" ROW) "\nbarrier all\nload %b[0]" ROW ", %OUT[0]" ROW)},
    {"warning race 4 4", ON_TWO(FILLED("1.0") STORE("%OUT[0]" ROW) "\nbarrier all\nload %b[0]" ROW ", %OUT[0]" ROW)},
    {"warning race 4 4; error race 2 4", ON_BLOCKS("load %a[0]" ROW ", %OUT[0]" ROW "\nbarrier all\n" STORE("%OUT[0]" ROW))},
    /* Atomics commute with each other only. */
    {"", ON_BLOCKS(FILLED("1.0") "store %OUT[0]" ROW ", %a[0]" ROW ", add")},
    {"error race 8 5", ON_BLOCKS(FILLED("1.0") "if block_id == 0 {\n" STORE("%OUT[0]" ROW) "\n}\nbarrier all\nstore %OUT[0]" ROW ", %a[0]" ROW ", add")},
    /* The scalar cache writes back whole lines. */
    {"error race 2 2", ON_TWO("%OUT[vector_id * 15] = 1.0")},
    {"error race 2 2", ON_BLOCKS("%OUT[block_id] = 1.0")},
    {"", ON_BLOCKS("%OUT[block_id * 16] = 1.0")},
    {"warning race 3 3", ON_TWO("for %i: i32 in 0, 50 {\n%OUT[rem(%i * 7, 50)] = f32(%i)\n}")},
    {"error race 3 3", ON_TWO("for %i: i32 in 0, 50 {\n%OUT[rem(%i * 7, 50)] = f32(%i + vector_id * (%i / 49))\n}")},
    /* A meeting orders only the pipe that set its flag, and only what came before. */
    {"error race 7 4", ON_BLOCKS(FILLED("1.0") STORE("%OUT[block_id * 64]" ROW) "\nset_cross_flag mte2, 0, 0\nwait_cross_flag s, 0\n"
                                 "load %b[0]" ROW ", %OUT[rem(block_id + 1, 3) * 64]" ROW)},
    {"error race 6 5", ON_BLOCKS(FILLED("1.0") "sync_all false\n" STORE("%OUT[block_id * 64]" ROW) "\n"
                                 "load %b[0]" ROW ", %OUT[rem(block_id + 1, 3) * 64]" ROW "\nsync_all false")},
    /* On the 950 a Vector core can write the Cube core's L1. */
    {"error race 7 2", {.module = "chip(\"950\")", .cores = "grid(1) cubes(1) vectors(1)",
                        .body = "cube {\nload_l1 %l" TILE ", %A[0]{16, 16, 16}, false\n}\nvector {\n" FILLED("1.0")
                                "ub_to_l1 %l" TILE ", %a[0]{16, 16, 16}\n}"}},
};

static const example flags[] = {
    {"error unmatched-flag 3 2", ON_ONE("set_flag v, mte2, 0\nset_flag v, mte2, 0\nwait_flag v, mte2, 0")},
    {"", ON_ONE("set_flag v, mte2, 0\nauto set_flag v, mte2, 0\nwait_flag v, mte2, 0\nauto wait_flag v, mte2, 0")},
    {"warning portability 2", ON_ONE("set_flag v, mte2, 9\nwait_flag v, mte2, 9")},
    {"warning unmatched-flag 2", ON_TWO("set_cross_flag v, 1, 2")},
};

#define OUTPUT(count) "\nbarrier all\nstore %OUT[0]{1, " #count ", 0}, %c[0]{1, " #count ", 0}, replace"
/* Lines 2 and 3: the first five elements of `a` are defined. */
#define FIVE "load %a[0]{1, 5, 0}, %A[0]{1, 5, 0}\nbarrier all\n"
#define MULTIPLY(stored) {.body = "cube {\nload_l1 %l[0, 0]{9, 16, 16}, %A[0]{9, 16, 16}, false\nbarrier all\n" \
    "load_l0 %x" TILE ", %l" TILE ", false\nload_l0 %y" TILE ", %l" TILE ", true\nbarrier all\n" \
    "mma %acc" TILE ", %x" TILE ", %y" TILE ", false, false, true\nbarrier all\n" \
    "fixpipe %OUT[0]" stored ", %acc[0, 0]" stored ", false, replace\n}"}

static const example values[] = {
    {"", ON_ONE(FIVE "exp %c[0]" ROW ", %a[0]" ROW OUTPUT(5))},
    {"error uninitialized 4 6", ON_ONE(FIVE "exp %c[0]" ROW ", %a[0]" ROW OUTPUT(6))},
    {"", ON_ONE(FIVE "transpose %b[0]{8, 8, 8}, %a[0]{8, 8, 8}\nmove %c[0]{1, 5, 0}, %b[0]{1, 5, 0, 8}" OUTPUT(5))},
    {"", ON_ONE(FIVE "reduce_sum %c[0]{1, 8, 0}, %a[0]{8, 4, 4}, 1, false" OUTPUT(1))},
    {"error uninitialized 4 6", ON_ONE(FIVE "reduce_sum %c[0]{1, 8, 0}, %a[0]{8, 4, 4}, 1, false" OUTPUT(2))},
    {"", ON_ONE(FIVE "broadcast %c[0]{8, 8, 8}, %a[0]{1, 8, 0}, 1" OUTPUT(40))},
    {"error uninitialized 4 6", ON_ONE(FIVE "broadcast %c[0]{8, 8, 8}, %a[0]{1, 8, 0}, 0" OUTPUT(6))},
    /* Masks are followed bit by bit, and only the chosen side of a select counts. */
    {"", ON_ONE(FIVE "compare_gt %bits[0]{1, 8, 0}, %a[0]" ROW ", 0.0\n"
                "select %c[0]" ROW ", %a[0]" ROW ", %b[0]" ROW ", %bits[0]{1, 8, 0}, false" OUTPUT(5))},
    {"error uninitialized 4 8", ON_ONE(FIVE "compare_gt %bits[0]{1, 8, 0}, %a[0]" ROW ", 0.0\nfill %b[0]" ROW ", 0.0\n"
                "select %c[0]" ROW ", %b[0]" ROW ", 1.0, %bits[0]{1, 8, 0}, false" OUTPUT(6))},
    {"", MULTIPLY("{9, 9, 16}")},
    {"error uninitialized 4 9", MULTIPLY("{10, 9, 16}")},
    {"error uninitialized 5 9", MULTIPLY("{9, 10, 16}")},
    /* Through scalars and tasks, into a branch or an address. */
    {"", ON_ONE(FIVE "%c[0] = %a[4]\n%c[1] = %a[5]" OUTPUT(1))},
    {"error uninitialized 5 7", ON_ONE(FIVE "%c[0] = %a[4]\n%c[1] = %a[5]" OUTPUT(2))},
    {"error uninitialized 4 7", ON_ONE(FIVE "let %s: f32 = %a[5]\nfill %c[0]" ROW ", %s" OUTPUT(1))},
    {"error uninitialized 4 5", ON_ONE(FIVE "let %s: f32 = %a[5]\nif %s > 0.0 {\n%OUT[0] = 1.0\n}")},
    {"error uninitialized 6 10", ON_ONE(FIVE "task lanes {\nfor %i: i32 in 0, 64 parallel {\n%c[%i] = %a[%i] * 2.0\n}\n}" OUTPUT(6))},
    /* Neighbours in one block keep their own origins. */
    {"error uninitialized 5 9; error uninitialized 4 9", ON_ONE(FIVE "%c[1] = %a[6]\n%c[0] = %a[7]\n%c[2] = %b[0]\n%c[2] = 1.0" OUTPUT(3))},
    /* An output starts undefined, and a workspace passes undefined values on. */
    {"error uninitialized 2 4", FRESH("load %c[0]" ROW ", %OUT[64]" ROW OUTPUT(1))},
    {"error uninitialized 4", FRESH(FILLED("1.0") "store %OUT[0]" ROW ", %a[0]" ROW ", add")},
    {"", FRESH(FIVE STORE("%workspace[0]" ROW) "\nbarrier all\nload %c[0]" ROW ", %workspace[0]" ROW OUTPUT(5))},
    {"error uninitialized 4 8", FRESH(FIVE STORE("%workspace[0]" ROW) "\nbarrier all\nload %c[0]" ROW ", %workspace[0]" ROW OUTPUT(6))},
    /* An overrun is an error only if a result depends on it. */
    {"warning out-of-bounds 4", ON_ONE(FILLED("1.0") "exp %c[0]" ROW ", %a[248]" ROW OUTPUT(8))},
    {"error out-of-bounds 4 6", ON_ONE(FILLED("1.0") "exp %c[0]" ROW ", %a[248]" ROW OUTPUT(9))},
    {"warning out-of-bounds 2", ON_ONE("fill %b[248]" ROW ", 1.0\nfill %c[0]" ROW ", 2.0" OUTPUT(64))},
    {"error out-of-bounds 3 5", ON_ONE("fill %c[0]" ROW ", 2.0\nfill %b[248]" ROW ", 1.0" OUTPUT(64))},
    {"error out-of-bounds 3 5", ON_ONE("fill %c[0]" ROW ", 2.0\n%b[256] = 1.0" OUTPUT(64))},
};
/* clang-format on */

static void check_examples(const example *examples, int count)
{
    for (const example *e = examples; e < examples + count; e++) {
        const outcome *out = run(e->kernel);
        CHECK_THAT(!strcmp(summary(out), e->expected), "wanted \"%s\", got \"%s\" for\n%s", e->expected,
                   summary(out), e->kernel.body);
        CHECK(!*summary(run_with(e->kernel, (jumar_launch_options){.no_check = 1})));
    }
}

static void test_wording(void)
{
    const jumar_finding *finding = first_finding(
        run((kernel)ON_TWO("load %a[64]" ROW ", %A[0]" ROW "\nadd %c[0]" ROW ", %a[96]" ROW ", 1.0\n"
                           "set_flag mte2, v, 0\nwait_flag mte2, v, 0")));
    CHECK_SAYS(finding->message, "the add may read `a` before the copy has filled it");
    CHECK_SAYS(finding->locations[0].note, "V reads a[96:160]");
    CHECK_SAYS(finding->locations[1].note, "MTE2 writes a[64:128]");
    CHECK_SAYS(finding->cores, "vector core 0 of block 0, and 1 more");
    /* Id 0 is taken, if only further on. */
    CHECK_SAYS(finding->fix,
               "before line 3, add T.set_flag(\"mte2\", \"v\", 1) and T.wait_flag(\"mte2\", \"v\", 1)");
}

/* A overlaps B, and B overlaps OUT, but A and OUT lie apart. */
static void test_a_chain_of_aliases(void)
{
    static float memory[3 * ELEMENTS];
    const int starts[TENSORS] = {0, ELEMENTS - 64, 2 * ELEMENTS - 128, 0};
    jumar_arg args[TENSORS];
    for (int t = 0; t < TENSORS; t++)
        args[t] = (jumar_arg){memory + starts[t], ELEMENTS * sizeof *memory, .rank = 1, .shape = {ELEMENTS}};
    jumar_program *program = compile_kernel(
        (kernel)ON_ONE(FILLED("1.0") STORE("%OUT[0]" ROW) "\nload %b[0]" ROW ", %B[4032]" ROW));
    static outcome out;
    out.report = jumar_report_new();
    jumar_launch(program, args, TENSORS, NULL, out.report);
    CHECK_FINDS(&out, "error race 5 4");
    jumar_report_free(out.report);
    jumar_program_free(program);
}

int main(void)
{
    check_examples(races, JM_COUNT(races));
    check_examples(flags, JM_COUNT(flags));
    check_examples(values, JM_COUNT(values));
    test_wording();
    test_a_chain_of_aliases();
    return test_status();
}
