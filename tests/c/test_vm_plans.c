/* A site's later runs follow a plan made at its first, and must do and refuse what a first run would. */
#include "vm_harness.h"

enum { N = 4096 };

#define HEAD                                                                              \
    MODULE "tensor %in: f32[4096]\ntensor %out: f32[4096]\n" KERNEL                       \
           "buffer %a: f32[4096] ub at(0)\nbuffer %b: f32[4096] ub at(16384)\nvector {\n" \
           "load %a[0]{1, 4096, 0}, %in[0]{1, 4096, 0}\nfill %b[0]{1, 4096, 0}, -1.0\nbarrier all\n"
#define TAIL "barrier all\nstore %out[0]{1, 4096, 0}, %b[0]{1, 4096, 0}, replace\n}\n}\n"

static float in[N], out[N];

static outcome run(const char *text, bool is_checked)
{
    for (int i = 0; i < N; i++)
        in[i] = (float)i / 4;
    return launch_with(text, (jumar_arg[]){TENSOR(in), TENSOR(out)}, 2,
                       (jumar_launch_options){.threads = 1, .no_check = !is_checked});
}

/* Compares four trips of a loop with four loops of one trip, each of which is a site of its own. */
static void check_trips(const char *statement, jumar_status status)
{
    static float wanted[N];
    char text[2048], *end = stpcpy(text, HEAD);
    for (int i = 0; i < 4; i++)
        end +=
            snprintf(end, 400, "for %%i.%d: i32 in %d, %d {\n%s\nbarrier all\n}\n", i, i, i + 1, statement);
    strcpy(end, TAIL); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy) */
    char digit = '0';
    for (char *at = text; (at = strstr(at, "%i.")); at++)
        at[3] = digit = at[3] == '_' ? digit : at[3];
    outcome first = run(text, true);
    memcpy(wanted, out, sizeof out);
    CHECK_THAT(first.status == status, "%s: %s", statement, first.message);

    snprintf(text, sizeof text, "%sfor %%i._: i32 in 0, 4 {\n%s\nbarrier all\n}\n%s", HEAD, statement, TAIL);
    for (int is_checked = 0; is_checked < 2; is_checked++) {
        outcome later = run(text, is_checked);
        CHECK_THAT(later.status == status && strcmp(later.message, first.message) == 0, "%s: %s", statement,
                   later.message);
        for (int i = 0; status == JUMAR_OK && i < N; i++)
            CHECK_THAT(out[i] == wanted[i], "%s at %d: %g", statement, i, out[i]);
    }
}

static void test_views_that_move_or_change_shape(void)
{
    static const char *const statements[] = {
        "add %b[%i._ * 64]{1, 64, 0}, %a[%i._ * 8]{1, 64, 0}, f32(%i._)",
        "move %b[%i._ * 64]{1, 8 + %i._, 0}, %a[0]{1, 8 + %i._, 0}",
        "move %b[%i._ * 64]{2, 8, 16}, %a[0]{2, 8, 8 * %i._}",
        "move %b[%i._ * 64]{1, 8, 0}, %a[8]{1, 8, 0, %i._}",
        "move %b[0]{1, 64 - 32 * %i._, 0}, %a[8 * %i._]{1, 64 - 32 * %i._, 0}",
        "add %b[192 - 56 * %i._]{1, 64, 0}, %b[0]{1, 64, 0}, %a[0]{1, 64, 0}",
        "load %b[%i._ * 512]{1, 1024, 0}, %in[%i._ * 7]{1, 1024, 0}",
        "load %b[%i._ * 64]{4, 8, 8}, %in[%i._]{4, 8, 100}",
        "reduce_sum %b[%i._ * 3]{1, 2, 0}, %a[%i._ * 8]{2, 40, 64}, 1, false",
        "reduce_max %b[0]{1, 2, 0}, %a[24 - %i._ * 8]{2, 40, 64}, 1, %i._ > 1",
        "broadcast %b[%i._ * 64]{4, 8, 8}, %a[%i._ * 8]{1, 8, 0}, floormod(%i._, 2)",
    };
    for (int i = 0; i < JM_COUNT(statements); i++)
        check_trips(statements[i], JUMAR_OK);
}

static void test_views_that_go_wrong_later(void)
{
    check_trips("fill %b[%i._ * 4]{1, 8, 0}, 1.0", JUMAR_REFUSED);
    check_trips("fill %b[%i._ * 40000]{1, 8, 0}, 1.0", JUMAR_REFUSED);
    check_trips("fill %b[%i._ * -4096]{1, 8, 0}, 1.0", JUMAR_REFUSED);
    outcome result =
        run(HEAD "for %i: i32 in 0, 2 {\nload %b[0]{1, 8, 0}, %in[%i * 4092]{1, 8, 0}\nbarrier all\n}\n" TAIL,
            false);
    CHECK(strcmp(result.kind, "out-of-bounds") == 0 && out[3] == in[N - 1] && out[4] == 0);
}

int main(void)
{
    test_views_that_move_or_change_shape();
    test_views_that_go_wrong_later();
    return test_status();
}
