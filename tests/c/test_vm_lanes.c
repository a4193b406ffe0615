/* Random loop bodies give the same values in batches of lanes as on the scalar unit, one by one. */
#include "vm_harness.h"

enum { PROGRAMS = 300, TABLE = 97, MOST_ELEMENTS = 6000, RESULTS = 3 };

typedef struct generator {
    jm_text text;
    uint64_t state;
    int names[64], name_count; /* the variables in scope; %v0 to %v2 are the indices */
    bool is_cell[1024];
    int next_name, loops;
} generator;

static int pick(generator *g, int count)
{
    return next_random(&g->state, count);
}

static void put_expr(generator *g, int depth);

/* Writes `form` with an expression in place of each `$`. */
static void put_form(generator *g, const char *form, int depth)
{
    for (; *form; form++)
        if (*form == '$')
            put_expr(g, depth - 1);
        else if (*form == '#')
            jm_text_printf(&g->text, "%d", (int[]){1, 2, 3, 4, 8, 31, 64, 1000, 2000000011}[pick(g, 9)]);
        else
            jm_text_append(&g->text, form, 1);
}

static void put_expr(generator *g, int depth)
{
    static const char *const forms[] = {"($ + $)",
                                        "($ - $)",
                                        "($ * #)",
                                        "($ * $)",
                                        "($ + #)",
                                        "floordiv($, #)",
                                        "floormod($, #)",
                                        "min($, #)",
                                        "max($, $)",
                                        "neg($)",
                                        "xor($, $)",
                                        "shr($, 2)",
                                        "shl($, 3)",
                                        "i32($ < #)",
                                        "i32($ == $)",
                                        "i32(i8($))",
                                        "i32(u16($))",
                                        "i32(f32($) * 0.37)",
                                        "i32(i64($) * 3:i64)",
                                        "bitcast(i32, f32($))",
                                        "select($ < $, $, $)",
                                        "%table[floormod($, 97)]",
                                        "%table[floormod(%v1, 97)]",
                                        "%in[%v0, %v1, %v2]",
                                        "%own[floormod($, 3)]",
                                        "%in[%v0, %v1, 0]",
                                        "%in[0, 0, %last - %v2]",
                                        "%out[0, %v0, %v1, %v2]",
                                        "%last",
                                        "select(%v2 + 3 < 97, %table[%v2 + 3], $)"};
    if (depth <= 0 || pick(g, 5) == 0)
        jm_text_printf(&g->text, "%%v%d", g->names[pick(g, g->name_count)]);
    else
        put_form(g, forms[pick(g, JM_COUNT(forms))], depth);
}

static int new_name(generator *g, const char *keyword, const char *form, bool is_cell)
{
    int name = g->next_name++;
    jm_text_printf(&g->text, "%s %%v%d: i32 ", keyword, name);
    put_form(g, form, 3);
    g->is_cell[name] = is_cell;
    g->names[g->name_count++] = name;
    return name;
}

static void put_block(generator *g, int depth);

static void put_nested(generator *g, int choice, int depth)
{
    int outer = g->name_count;
    if (choice == 0) {
        put_form(g, pick(g, 2) ? "if $ < $ {\n" : "if %v2 < # {\n", 2);
        put_block(g, depth - 1);
        jm_text_put(&g->text, "} else {\n");
    } else if (choice == 1) {
        new_name(g, "for", pick(g, 2) ? "in floormod($, 2), floormod($, 5) {\n" : "in 0, 3 {\n", false);
    } else {
        int count = new_name(g, "cell", "= floormod($, 4)\n", false);
        jm_text_printf(&g->text, "while %%v%d > 0 {\n%%v%d = %%v%d - 1\n", count, count, count);
    }
    g->loops += choice != 0;
    put_block(g, depth - 1);
    g->loops -= choice != 0;
    jm_text_put(&g->text, "}\n");
    g->name_count = outer;
}

static void put_block(generator *g, int depth)
{
    int outer = g->name_count;
    for (int left = 1 + pick(g, 4); left > 0; left--) {
        int choice = pick(g, 10), name = g->names[pick(g, g->name_count)];
        if (choice < 3 && depth > 0) {
            put_nested(g, choice, depth);
        } else if (choice == 3 || choice == 4) {
            new_name(g, choice == 3 ? "let" : "cell", "= $\n", choice == 4);
        } else if (choice == 5 && g->loops) {
            put_form(g, pick(g, 2) ? "if $ > $ {\nbreak\n}\n" : "if $ > $ {\ncontinue\n}\n", 2);
        } else if (choice == 6) {
            put_form(g, "%own[floormod($, 3)] = $\n", 2);
        } else if (g->is_cell[name]) {
            jm_text_printf(&g->text, "%%v%d = ", name);
            put_form(g, "$\n", 3);
        } else {
            int result = pick(g, RESULTS);
            jm_text_printf(&g->text, "%%out[%d, %%v0, %%v1, %%v2] = %%out[%d, %%v0, %%v1, %%v2] * 3 + ",
                           result, result);
            put_form(g, "$\n", 4);
        }
    }
    g->name_count = outer;
}

typedef enum mode { SCALAR, LANES, SHARED_BY_THREADS, MODES } mode;

static void write_program(generator *g, const int *shape, mode how)
{
    static const char *const tasks[] = {"if true", "task lanes", "task simt(50)"};
    const char *parallel = how == SCALAR ? "" : " parallel";
    jm_text_printf(&g->text,
                   MODULE
                   "tensor %%table: i32[97]\ntensor %%in: i32[%d, %d, %d]\ntensor %%out: i32[3, %d, %d, %d]\n"
                   "scalar %%last: i32\n" KERNEL "buffer %%own: i32[3] local\nvector {\n%s {\n%s",
                   shape[0], shape[1], shape[2], shape[0], shape[1], shape[2], tasks[how],
                   how == SHARED_BY_THREADS ? "%own[0] = thread_id\n" : "");
    for (int d = 0; d < 3; d++) {
        jm_text_printf(&g->text, "for %%v%d: i32 in 0, %d%s {\n", d, shape[d], parallel);
        g->names[g->name_count++] = g->next_name++;
    }
    jm_text_put(&g->text, "%own[0] = 1\n%own[1] = %v2\n%own[2] = 0\n");
    put_block(g, 3);
    put_form(g, "%out[1, %v0, %v1, %v2] = %out[1, %v0, %v1, %v2] + $\n}\n}\n}\n}\n}\n}\n", 4);
}

static void test_random_body(int seed)
{
    static const int shapes[][3] = {{1, 1, 300}, {1, 9, 40}, {7, 5, 3},    {2, 3, 64},
                                    {1, 1, 1},   {1, 70, 1}, {1, 2, 2500}, {3, 20, 33}};
    static int32_t table[TABLE], in[MOST_ELEMENTS], out[MODES][RESULTS * MOST_ELEMENTS];
    const int *shape = shapes[seed % JM_COUNT(shapes)];
    for (int i = 0; i < MOST_ELEMENTS; i++)
        table[i % TABLE] = in[i] = i * 7919 % 201 - 100;
    memset(out, 0, sizeof out);
    for (mode how = 0; how < MODES; how++) {
        generator g = {.state = (uint64_t)seed * 977};
        write_program(&g, shape, how);
        jumar_arg args[] = {TENSOR(table), TENSOR(in), TENSOR(out[how]), {.integer = shape[2] - 1}};
        outcome result = launch_with(jm_text_string(&g.text), args, 4,
                                     (jumar_launch_options){.threads = 1, .no_check = seed % 3});
        CHECK_THAT(is_clean(result) && memcmp(out[how], out[SCALAR], sizeof out[how]) == 0, "program %d:\n%s",
                   seed, jm_text_string(&g.text));
        jm_text_free(&g.text);
    }
}

int main(void)
{
    for (int seed = 0; seed < PROGRAMS; seed++)
        test_random_body(seed);
    return test_status();
}
