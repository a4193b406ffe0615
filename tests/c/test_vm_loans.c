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

int main(void)
{
    test_readers();
    test_writers();
    test_reads_across_loads();
    test_a_tensor_that_changes_under_another_name();
    return test_status();
}
