/* The limits of docs/limits.md: what is at one is accepted, and what is past it is refused by name. */
#include "ir/limits.h"
#include "vm_harness.h"

#include <stdlib.h>

#define TILE "module \"k\" tile adapter chip(\"a2\")\n"
#define OPEN TILE "tensor %X: i32[4]\nkernel grid(1) vectors(1) {\n"

/* The text is `head`, `count` numbered copies of `opening`, `middle`, as many of `closing`, and `tail`. */
typedef struct limit {
    int most;
    const char *refusal;
    const char *head, *opening, *middle, *closing, *tail;
} limit;

static outcome read_at(const limit *l, int count)
{
    jm_text text = {0};
    jm_text_put(&text, l->head);
    int before = (int)strcspn(l->opening, "#");
    for (int i = 0; i < count; i++) {
        jm_text_append(&text, l->opening, (size_t)before);
        if (l->opening[before])
            jm_text_printf(&text, "%d%s", i, l->opening + before + 1);
    }
    jm_text_put(&text, l->middle);
    for (int i = 0; i < count; i++)
        jm_text_put(&text, l->closing);
    jm_text_put(&text, l->tail);
    jumar_report *report = jumar_report_new();
    jumar_status status = jumar_run_passes(text.bytes, text.length, "simplify", report);
    jm_text_free(&text);
    return summarize(status, report);
}

static void test_counts(void)
{
    static const limit limits[] = {
        {JM_MAX_NESTING - 1, "nest more than 64", OPEN, "if %X[0] {\n", "", "}\n", "}\n"},
        {JM_MAX_DEPTH - 1, "nests more than 400", OPEN "%X[0] = ", "(", "1", ")", "\n}\n"},
        {JM_MAX_DEPTH - 1, "nests more than 400", OPEN "%X[0] = ", "%X[", "0", "]", "\n}\n"},
        {JM_MAX_DEPTH, "nests more than 400", OPEN "let %y: f32 = f32(%X[0])\n%X[0] = %y", " + %y", "", "",
         "\n}\n"},
        {JM_MAX_DEPTH / 2, "nests more than 400", OPEN "buffer %b: i32[8] ub\n%X[0] = ", "%b{", "block_id",
         " + block_id}[0]", "\n}\n"},
        {JM_MAX_STATEMENTS, "more than 20000 statements", OPEN, "barrier v\n", "", "", "}\n"},
        {JM_MAX_BUFFERS - 1, "more than 20000 buffers", OPEN, "buffer %b#: i32[8] ub\n", "", "", "}\n"},
        {JM_MAX_PARAMS, "more than 1024 parameters", TILE, "scalar %s#: i32\n", "", "", ""},
        {JM_MAX_KERNELS, "more than 1024 kernels", TILE, "kernel grid(1) {\n}\n", "", "", ""},
        {JUMAR_MAX_RANK - 1, "more than 8 dimensions", TILE "tensor %X: i32[1", ", 1", "", "", "]\n"},
    };
    for (const limit *l = limits; l < limits + JM_COUNT(limits); l++) {
        CHECK_THAT(is_clean(read_at(l, l->most)), "%s", l->refusal);
        CHECK_THAT(is_refused(read_at(l, l->most + 1), l->refusal), "%s", l->refusal);
        CHECK_THAT(is_refused(read_at(l, 100000), l->refusal), "%s", l->refusal);
    }
}

static outcome compile(const char *text, size_t length)
{
    jumar_report *report = jumar_report_new();
    jumar_program *program = NULL;
    jumar_status status = jumar_compile(text, length, NULL, &program, report);
    jumar_program_free(program);
    return summarize(status, report);
}

#define COMPILE(text) compile(text, sizeof(text) - 1)

static void test_sizes(void)
{
    char *padded = malloc(JM_MAX_TEXT_BYTES + 1);
    CHECK(padded);
    if (padded) {
        memcpy(memset(padded, '#', JM_MAX_TEXT_BYTES + 1), TILE, sizeof TILE);
        padded[sizeof TILE - 1] = '#';
        CHECK(is_clean(compile(padded, JM_MAX_TEXT_BYTES)));
        CHECK(is_refused(compile(padded, JM_MAX_TEXT_BYTES + 1), "32 MiB"));
    }
    free(padded);
    CHECK(is_clean(COMPILE(TILE "tensor %X: i32[4194304, 4194304]\n")));
    CHECK(is_refused(COMPILE(TILE "tensor %X: i32[4194304, 4194305]\n"), "2^46 bytes"));
    CHECK(is_clean(COMPILE(TILE "kernel grid(2147483647) {\n}\n")));
    CHECK(is_refused(COMPILE(TILE "kernel grid(2147483648) {\n}\n"), "from 0 to 2147483647"));
}

/* With values off the tensor need not exist, and where the store lands shows in whether it is reported. */
static void test_a_large_argument_gets_wide_indices(void)
{
    static const char text[] =
        TILE "symbol %n: i32\ntensor %X: i8[%n]\nscalar %row: i32\nkernel grid(1) vectors(1) {\n"
             "vector {\n%X[%row * 1000000] = 1\n}\n}\n";
    jumar_arg args[] = {{.bytes = 3000000001, .rank = 1, .shape = {6000000000}}, {.integer = 3000}};
    CHECK(is_clean(launch_with(text, args, 2, (jumar_launch_options){.no_values = 1})));
    args[1].integer = 4295;
    CHECK(has_found(launch_with(text, args, 2, (jumar_launch_options){.no_values = 1}), "out-of-bounds", 0));
}

int main(void)
{
    test_counts();
    test_sizes();
    test_a_large_argument_gets_wide_indices();
    return test_status();
}
