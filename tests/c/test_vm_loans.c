/* A load that is put off must be indistinguishable from one that is made. */
#include "vm_harness.h"

enum { N = 1024 };

#define HEAD                                                                                             \
    MODULE "tensor %in: i32[16384]\ntensor %out: i32[16384]\n" KERNEL                                    \
           "buffer %a: i32[16384] ub at(0)\nbuffer %b: i32[1024] ub at(65536)\nvector {\nload %a[0]{1, " \
           "1024, 0}, %in[0]{1, 1024, 0}\nbarrier all\n"
#define KEEP(name) "barrier all\nstore %out[0]{1, 1024, 0}, %" name "[0]{1, 1024, 0}, replace\n}\n}\n"

static int32_t in[16 * N], out[16 * N];

static void run_into(const char *text, int32_t *target)
{
    for (int i = 0; i < JM_COUNT(in); i++)
        in[i] = i;
    jumar_arg args[] = {TENSOR(in), TENSOR(out)};
    args[1].data = target;
    CHECK(is_clean(launch(text, args, 2)));
}

#define EXPECT(text, wanted)                                        \
    do {                                                            \
        run_into(HEAD text, out);                                   \
        for (int i = 0; i < N; i++)                                 \
            CHECK_THAT(out[i] == (wanted), "at %d: %d", i, out[i]); \
    } while (0)

static void test_readers(void)
{
    EXPECT(KEEP("a"), i);
    EXPECT("add %b[0]{1, 1024, 0}, %a[0]{1, 1024, 0}, 1\n" KEEP("b"), i + 1);
    EXPECT("add %b[0]{1, 1024, 0}, %a[7]{1, 1024, 0, 0}, %a[0]{1, 1024, 0}\n" KEEP("b"), i + 7);
    EXPECT("fill %b[0]{1, 1024, 0}, %a[9] + 1\n" KEEP("b"), 10);
    EXPECT(
        "task lanes {\nfor %i: i32 in 0, 1024 parallel {\n%b[%i] = %a[1023 - %i] + %a[%i]\n}\n}\n" KEEP("b"),
        1023);
}

static void test_writers(void)
{
    EXPECT("add %a[0]{1, 1024, 0}, %a[0]{1, 1024, 0}, 1\n" KEEP("a"), i + 1);
    EXPECT("add %a[8]{1, 504, 0}, %a[512]{1, 504, 0}, 1\n" KEEP("a"), i >= 8 && i < 512 ? i + 505 : i);
    EXPECT("%a[5] = -1\n" KEEP("a"), i == 5 ? -1 : i);
    EXPECT("load %a[512]{1, 1024, 0}, %in[2000]{1, 1024, 0}\n" KEEP("a"), i < 512 ? i : i + 1488);
    EXPECT("task lanes {\nfor %i: i32 in 0, 512 parallel {\n%a[%i] = %a[%i + 512]\n}\n}\n" KEEP("a"),
           512 + i % 512);
    for (int i = 0; i < JM_COUNT(in); i++)
        CHECK(in[i] == i);
}

/* There are more loads than are kept track of, and neighbours in UB are not neighbours in the tensor. */
#define MANY                                                                                                 \
    "for %k: i32 in 1, 16 {\nload %a[%k * 1024]{1, 1024, 0}, %in[(16 - %k) * 1024]{1, 1024, 0}\n}\nbarrier " \
    "all\n"

static void test_reads_across_loads(void)
{
    EXPECT(MANY "move %b[0]{1, 1024, 0}, %a[512]{1, 1024, 0}\n" KEEP("b"),
           i < 512 ? i + 512 : 15 * N + i - 512);
    EXPECT(MANY "move %b[0]{1, 1024, 0}, %a[14336]{1, 1024, 0}\n" KEEP("b"), 2 * N + i);
    EXPECT(MANY "task lanes {\nfor %i: i32 in 0, 1024 parallel {\n"
                "%b[%i] = %a[floormod(%i, 2) * 1024 + floordiv(%i, 2)]\n}\n}\n" KEEP("b"),
           i % 2 * 15 * N + i / 2);
}

/* Each trip after the first follows a plan. */
#define ROWS(statements)                                                      \
    "for %k: i32 in 0, 3 {\nload %a[0]{8, 128, 128}, %in[%k]{8, 128, 1000}\n" \
    "load %a[1024]{8, 128, 128}, %in[9000]{8, 128, -200}\nbarrier all\n" statements "barrier all\n}\n"

static void test_rows_that_lie_apart(void)
{
#define FIRST(i) (2 + (i) / 128 * 1000 + (i) % 128)
#define SECOND(i) (9000 - (i) / 128 * 200 + (i) % 128)
    EXPECT(ROWS("") KEEP("a"), FIRST(i));
    EXPECT(ROWS("sub %b[0]{1, 1024, 0}, %a[0]{1, 1024, 0}, %a[1024]{1, 1024, 0}\n") KEEP("b"),
           FIRST(i) - SECOND(i));
    EXPECT(ROWS("sub %a[0]{1, 1024, 0}, %a[0]{1, 1024, 0}, %a[1024]{1, 1024, 0}\n"
                "sub %a[0]{1, 1024, 0}, %a[0]{1, 1024, 0}, %a[1024]{1, 1024, 0}\n") KEEP("a"),
           FIRST(i) - 2 * SECOND(i));
    EXPECT(ROWS("sub %a[512]{1, 1024, 0}, %a[0]{1, 1024, 0}, %a[1024]{1, 1024, 0}\n") KEEP("a"),
           i < 512 ? FIRST(i) : FIRST(i - 512) - SECOND(i - 512));
}

static void test_a_tensor_that_changes_under_another_name(void)
{
    run_into(
        HEAD
        "fill %b[0]{1, 1024, 0}, -1\nbarrier all\nstore %out[0]{1, 1024, 0}, %b[0]{1, 1024, 0}, replace\n"
        "barrier all\nadd %b[0]{1, 1024, 0}, %a[0]{1, 1024, 0}, 1\n" KEEP("b"),
        in);
    for (int i = 0; i < N; i++)
        CHECK(in[i] == i + 1);
}

/* ---- Tiles for the Cube. Loads from a tensor that is also the output are never put off. ---- */

enum { SIDE = 128 };

#define CUBE_HEAD                                                                         \
    "module \"test\" machine adapter chip(\"a2\")\nfile \"test.py\"\n"                    \
    "tensor %in: f32[256, 128]\ntensor %out: f32[256, 128]\nkernel grid(1) cubes(1) {\n"  \
    "buffer %x: f32[64, 64] l1 nz at(0)\nbuffer %y: f32[64, 64] l1 nz at(16384)\n"        \
    "buffer %wide: f32[32, 128] l1 nz at(0)\nbuffer %a: f32[32, 32] l0a zz at(0)\n"       \
    "buffer %b: f32[32, 32] l0b zn at(0)\nbuffer %c: f32[32, 32] l0c acc at(0)\ncube {\n" \
    "load_l1 %x[0, 0]{64, 64, 64}, %in[3, 5]{64, 64, 128}, false\n"                       \
    "load_l1 %y[0, 0]{64, 64, 64}, %in[40, 1]{64, 64, 128}, true\nbarrier all\n"
#define TO_L0(a, b, transposes)                                                                          \
    "barrier all\nload_l0 %a[0, 0]{32, 32, 32}, " a ", " transposes "\nload_l0 %b[0, 0]{32, 32, 32}, " b \
    ", " transposes "\nbarrier all\n"
#define PLAIN_TO_L0 TO_L0("%x[16, 8]{32, 32, 64}", "%y[32, 24]{32, 32, 64}", "false")
#define MULTIPLY(k)                                                                                    \
    "barrier all\nmma %c[0, 0]{32, 32, 32}, %a[0, 0]{32, " k ", 32}, %b[0, 0]{" k ", 32, 32}, false, " \
    "false, true\nbarrier all\nfixpipe %out[128, 0]{32, 32, 128}, %c[0, 0]{32, 32, 32}, false, "       \
    "replace\n}\n}\n"

static void check_product(const char *text)
{
    static float source[2 * SIDE * SIDE], lent[2 * SIDE * SIDE];
    uint64_t state = 1;
    for (int i = 0; i < SIDE * SIDE; i++)
        source[i] = (float)next_random(&state, 100) + 1;
    for (int i = 0; i < 2; i++) {
        jumar_arg args[] = {{source, sizeof source, 2, .shape = {2 * SIDE, SIDE}},
                            {i ? source : lent, sizeof source, 2, .shape = {2 * SIDE, SIDE}}};
        CHECK(is_clean(launch(text, args, 2)));
    }
    CHECK(lent[SIDE * SIDE] > 0);
    for (int i = SIDE * SIDE; i < 2 * SIDE * SIDE; i++)
        CHECK_THAT(lent[i] == source[i], "at %d of\n%s", i, text);
}

static void test_tiles(void)
{
    check_product(CUBE_HEAD PLAIN_TO_L0
                  "load_l0 %a[0, 0]{16, 32, 32}, %y[0, 0]{16, 32, 64}, false\n" MULTIPLY("32"));
    check_product(CUBE_HEAD "fill_l1 %x[0, 0]{64, 16, 64}, 0.5\n" PLAIN_TO_L0 MULTIPLY("32"));
    check_product(CUBE_HEAD "fill_l1 %y[0, 0]{64, 16, 64}, 0.5\n" PLAIN_TO_L0 MULTIPLY("32"));
    check_product(CUBE_HEAD PLAIN_TO_L0 MULTIPLY("32"));
    check_product(CUBE_HEAD PLAIN_TO_L0 MULTIPLY("20"));
    check_product(CUBE_HEAD TO_L0("%y[0, 16]{32, 32, 64}", "%x[16, 0]{32, 32, 64}", "true") MULTIPLY("32"));
    check_product(CUBE_HEAD TO_L0("%wide[0, 40]{32, 32, 128}", "%y[0, 0]{32, 32, 64}", "false")
                      MULTIPLY("32"));
    check_product(CUBE_HEAD "fill_l1 %x[20, 16]{4, 8, 64}, 0.5\n" PLAIN_TO_L0 MULTIPLY("32"));
    check_product(
        CUBE_HEAD
        "load_l1 %x[0, 16]{64, 16, 64}, %in[9, 9]{64, 16, 128}, false\n" PLAIN_TO_L0 MULTIPLY("32"));
    check_product(CUBE_HEAD PLAIN_TO_L0 "fill_l1 %x[0, 0]{64, 64, 64}, 0.5\n" MULTIPLY("32"));
    check_product(CUBE_HEAD PLAIN_TO_L0
                  "load_l0 %a[16, 0]{16, 32, 32}, %y[0, 0]{16, 32, 64}, false\n" MULTIPLY("32"));
}

int main(void)
{
    test_readers();
    test_writers();
    test_reads_across_loads();
    test_a_tensor_that_changes_under_another_name();
    test_rows_that_lie_apart();
    test_tiles();
    return test_status();
}
