/* Well-formed kernels whose indices, sizes and strides are wild. The input is the generator's list of
 * choices. Operations and their operands come from the op table, so a new row is tried as soon as it is
 * written. */
#include "fuzz.h"
#include "ir/op.h"

enum { MOST_BUFFERS = 40, MOST_NAMES = 16, SEEDS = 1000, SEED_BYTES = 600 };

typedef enum task { NO_TASK, LANES, SIMT, SIMD } task;

typedef struct buffer {
    jm_space space;
    jm_dtype dtype;
    int rows, cols;
} buffer;

typedef struct generator {
    const uint8_t *choices, *end;
    jm_text tensors, declarations, loads, body;
    bool is_tile_ir, is_mainline, is_cube;
    task task;
    int tameness; /* one value in this many is wild */
    int buffer_count, name_count, next_name;
    buffer buffers[MOST_BUFFERS];
    int names[MOST_NAMES]; /* of the integers in scope */
} generator;

#define PUT(...) jm_text_printf(&g->body, __VA_ARGS__)
#define ONE_OF(type, ...) ((type[]){__VA_ARGS__}[pick(g, JM_COUNT(((type[]){__VA_ARGS__})))])
#define PUT_ONE_OF(...) jm_text_put(&g->body, ONE_OF(const char *, __VA_ARGS__))

/* No expression holds two calls, since compilers order them differently. */
static int pick(generator *g, int count)
{
    return g->choices < g->end ? *g->choices++ % count : 0;
}

static bool is_wild(generator *g)
{
    return pick(g, g->tameness) == 1;
}

/* The position of one of the bits that are set. */
static int member_of(generator *g, unsigned set)
{
    for (int skipped = pick(g, __builtin_popcount(set)); skipped; skipped--)
        set &= set - 1;
    return __builtin_ctz(set);
}

static jm_dtype any_dtype(generator *g, unsigned allowed)
{
    unsigned usual = allowed & (JM_BIT(JM_F16) | JM_BIT(JM_F32) | JM_BIT(JM_I32) | JM_BIT(JM_U32));
    return (jm_dtype)member_of(g, usual && pick(g, 4) ? usual : allowed);
}

/* ---- Buffers, declared as they are needed ---- */

static void place(generator *g, const buffer *b)
{
    static const char *const layouts[] = {[JM_L1] = "nz", [JM_L0A] = "zz", [JM_L0B] = "zn", [JM_L0C] = "acc"};
    const char *layout =
        is_wild(g) ? ONE_OF(const char *, "nd", "nz", "zn", "compact_nz", "scales") : layouts[b->space];
    int address = is_wild(g) ? ONE_OF(int, 32, 61440, 192512, 249856, 520192) : 512 * pick(g, 64);
    jm_text_printf(&g->declarations, " %s at(%d)", layout ? layout : "", address);
}

static int buffer_in(generator *g, jm_space space, jm_dtype dtype, bool is_mask);

/* A buffer in UB mostly starts with a tensor's values, which gathers take for indices. */
static void fill(generator *g, int id)
{
    const buffer *b = &g->buffers[id];
    int tensor = buffer_in(g, JM_GM, b->dtype, false);
    if (g->is_tile_ir)
        jm_text_printf(&g->loads, "copy %%b%d, %%b%d[0, 0], 0, false, false\n", id, tensor);
    else
        jm_text_printf(&g->loads, "load %%b%d[0, 0]{%d, %d, %d}, %%b%d[0, 0]{%d, %d, 1}\n", id, b->rows,
                       b->cols, b->cols, tensor, b->rows, b->cols);
}

static int buffer_in(generator *g, jm_space space, jm_dtype dtype, bool is_mask)
{
    buffer b = {space, dtype, .rows = ONE_OF(int, 16, 32, 16, 17)};
    b.cols = space == JM_REGISTERS ? (is_mask ? 32 : 256 / jm_size_of(dtype)) : ONE_OF(int, 64, 32, 64, 40);
    for (int id = 0; id < g->buffer_count; id++) {
        const buffer *old = &g->buffers[id];
        if (old->space == space && old->dtype == dtype && (space != JM_REGISTERS || old->cols == b.cols) &&
            pick(g, 3))
            return id;
    }
    if (g->buffer_count == MOST_BUFFERS)
        return 0;
    int id = g->buffer_count++;
    b.rows = space == JM_REGISTERS || space == JM_LOCAL ? 2 : b.rows;
    g->buffers[id] = b;
    if (space == JM_GM) {
        jm_text_printf(&g->tensors, "tensor %%b%d: %s[%d, %d]\n", id, jm_dtypes[dtype].text, b.rows, b.cols);
        return id;
    }
    jm_text_printf(&g->declarations, "buffer %%b%d: %s[%d, %d] %s", id, jm_dtypes[dtype].text, b.rows, b.cols,
                   jm_space_texts[space]);
    if (jm_is_on_chip(space) && !g->is_tile_ir)
        place(g, &b);
    jm_text_put(&g->declarations, "\n");
    if (space == JM_UB && pick(g, 8))
        fill(g, id);
    return id;
}

/* The spaces whose single elements the running code can reach. */
static unsigned scalar_spaces(const generator *g)
{
    unsigned own = g->task == SIMT ? JM_BIT(JM_REGISTERS) | JM_BIT(JM_LOCAL) : g->task ? 0 : JM_BIT(JM_LOCAL);
    return g->task == SIMD ? JM_BIT(JM_UB) : JM_BIT(JM_GM) | own | (g->is_cube ? 0 : JM_BIT(JM_UB));
}

/* ---- Integers and operands ---- */

static void put_element(generator *g, jm_dtype dtype, int depth);

static void put_varying(generator *g, int depth)
{
    int choice = pick(g, depth ? 8 : 4);
    if (choice == 0) {
        PUT("%lld", (long long)(is_wild(g) ? fuzz_wild_integer((unsigned)pick(g, 256)) : pick(g, 9)));
    } else if (choice < 3 && g->name_count) {
        PUT("%%v%d", g->names[g->name_count - 1 - pick(g, g->name_count)]);
    } else if (choice < 4) {
        PUT_ONE_OF("%n", "%m", "block_id", "vector_id", g->task == SIMT ? "thread_id" : "%n");
    } else if (choice == 4) {
        put_element(g, ONE_OF(jm_dtype, JM_I32, JM_I32, JM_I64, JM_U8), depth - 1);
    } else {
        PUT_ONE_OF("add(", "add(", "mul(", "mul(", "sub(", "floordiv(", "floormod(", "min(", "shl(", "xor(");
        put_varying(g, depth - 1);
        PUT(", ");
        put_varying(g, depth - 1);
        PUT(")");
    }
}

static void put_integer(generator *g, int usual)
{
    if (!is_wild(g))
        PUT("%d", usual);
    else if (pick(g, 2))
        put_varying(g, 2);
    else
        PUT("%lld", (long long)fuzz_wild_integer((unsigned)pick(g, 256)));
}

static void put_element(generator *g, jm_dtype dtype, int depth)
{
    PUT("%%b%d[", buffer_in(g, (jm_space)member_of(g, scalar_spaces(g)), dtype, false));
    put_integer(g, pick(g, 2));
    PUT(", ");
    put_varying(g, depth);
    PUT("]");
}

/* Operands mostly agree on `shape`, since an instruction whose operands do not goes no further. */
static void put_operand(generator *g, int id, const int shape[2])
{
    const buffer *b = &g->buffers[id];
    bool is_region = g->is_tile_ir && !g->task && pick(g, 4);
    PUT("%%b%d", id);
    if (is_region && !pick(g, 3))
        return;
    PUT("[");
    for (int d = 0; d < 2; d++) {
        put_integer(g, d == 0 && b->space == JM_REGISTERS ? pick(g, 2) : 0);
        if (is_region) {
            PUT(" +: ");
            put_integer(g, shape[d]);
        }
        jm_text_put(&g->body, d ? "]" : ", ");
    }
    for (int part = 0; !is_region && part < 4; part++) {
        jm_text_put(&g->body, part ? ", " : "{");
        put_integer(g, part < 2 ? shape[part] : part == 2 ? b->cols : 1);
        jm_text_put(&g->body, part == 3 ? "}" : "");
    }
}

/* ---- Operations ---- */

static unsigned spaces_here(const generator *g, unsigned spaces)
{
    unsigned cube = JM_BIT(JM_L1) | JM_BIT(JM_L0A) | JM_BIT(JM_L0B) | JM_BIT(JM_L0C);
    unsigned own = g->task ? scalar_spaces(g) | JM_BIT(JM_REGISTERS)
                           : JM_BIT(JM_GM) | (g->is_cube ? cube : JM_BIT(JM_UB));
    return spaces & own ? spaces & own : spaces;
}

static bool belongs_here(const generator *g, const jm_op_info *op)
{
    task needed = op->form == JM_FORM_SIMT                                   ? SIMT
                  : op->form == JM_FORM_SIMD || op->form == JM_FORM_LANEWISE ? SIMD
                                                                             : NO_TASK;
    jm_core_kind owner = jm_pipe_owner(op->pipe);
    if (owner == JM_EITHER_CORE && op->form <= JM_FORM_MAP && op->form != JM_FORM_SURFACE)
        owner = op->operands[0].spaces == JM_BIT(JM_L1) && op->pipe == JM_PIPE_MTE2 ? JM_CUBE : JM_VECTOR;
    bool is_early = op->form == JM_FORM_SURFACE || op == &jm_ops[JM_OP_GEMM];
    return (needed == g->task || op->form == JM_FORM_DEBUG) && (g->is_tile_ir || !is_early) &&
           (owner == JM_EITHER_CORE || (owner == JM_CUBE) == g->is_cube);
}

static jm_op any_op(generator *g)
{
    jm_op fitting[JM_OP_COUNT];
    int count = 0;
    for (jm_op op = 0; op < JM_OP_COUNT; op++)
        if (belongs_here(g, &jm_ops[op]))
            fitting[count++] = op;
    if (g->task || pick(g, 4))
        return fitting[pick(g, count)];
    if (g->is_tile_ir)
        return g->is_mainline ? JM_OP_DMA : JM_OP_COPY;
    return g->is_cube ? ONE_OF(jm_op, JM_OP_LOAD_L1, JM_OP_FIXPIPE) : ONE_OF(jm_op, JM_OP_LOAD, JM_OP_STORE);
}

static void put_scalar_operand(generator *g, jm_role role)
{
    const char *const *keywords = jm_role_keywords(role);
    int count = 0;
    while (keywords && keywords[count])
        count++;
    if (count)
        jm_text_put(&g->body, keywords[pick(g, count)]);
    else if (role == JM_ROLE_TEXT)
        PUT_ONE_OF("\"%d\"", "\"%x\\n\"", "\"float32\"", "\"%s\"", "\"%n\"", "\"%*d\"", "\"%999999d\"",
                   "\"%\"");
    else
        put_integer(g, role == JM_ROLE_FLAG ? pick(g, 4) == 1 : ONE_OF(int, 1, 0, 2, 4, 8, 1, 32, 64));
}

static void put_op(generator *g)
{
    jm_op op = any_op(g);
    const jm_op_info *info = &jm_ops[op];
    bool is_flat = info->form >= JM_FORM_COMPARE && info->form != JM_FORM_REDUCE;
    int shape[2] = {is_flat ? 1 : ONE_OF(int, 16, 16, 1, 5)};
    shape[1] = g->task ? 1 : is_flat ? ONE_OF(int, 64, 256, 512, 7) : ONE_OF(int, 16, 16, 32, 3);
    jm_dtype dtypes[JM_MAX_OPERANDS] = {any_dtype(g, info->dtypes ? info->dtypes : JM_NUMBERS)};
    jm_dtype other = info->form == JM_FORM_MATMUL ? (dtypes[0] == JM_I32 ? JM_I8 : JM_F16) : dtypes[0];
    PUT("%s", info->text);
    for (int i = 0; info->operands[i].role != JM_ROLE_NONE; i++) {
        const jm_operand_info *operand = &info->operands[i];
        if (operand->is_optional && !pick(g, 3))
            break;
        jm_text_put(&g->body, i ? ", " : " ");
        if (operand->role != JM_ROLE_MEMORY && (operand->role != JM_ROLE_MEMORY_OR_VALUE || pick(g, 2))) {
            put_scalar_operand(g, operand->role);
            continue;
        }
        bool is_mask = !strcmp(operand->name, "mask") || !strncmp(operand->name, "carry", 5) ||
                       (info->dtypes == JM_BIT(JM_U8) && operand->like == 0);
        bool is_index = strstr(" offsets index indices tags ", operand->name) && strlen(operand->name) > 3;
        dtypes[i] = operand->like >= 0 ? dtypes[operand->like]
                    : is_mask          ? JM_U8
                    : !pick(g, 4)      ? any_dtype(g, JM_ANY_DTYPE)
                    : is_index         ? JM_U32
                                       : other;
        jm_space space = (jm_space)member_of(g, spaces_here(g, operand->spaces));
        put_operand(g, buffer_in(g, space, dtypes[i], is_mask), shape);
    }
    jm_text_put(&g->body, g->task || !pick(g, 4) ? "\n" : "\nbarrier all\n");
}

/* ---- Statements ---- */

static void put_block(generator *g, int depth);

static void put_new_name(generator *g, const char *word)
{
    PUT("%s %%v%d: %s", word, g->next_name++, pick(g, 4) ? "i32" : "i64");
}

static void show_name(generator *g, int name)
{
    if (g->name_count < MOST_NAMES)
        g->names[g->name_count++] = name;
}

/* A loop starts anywhere, but is short: an endless one would take all the time and show nothing more. */
static void put_loop(generator *g, bool is_parallel, int depth)
{
    int name = g->next_name, visible = g->name_count;
    long long start = is_wild(g) ? fuzz_wild_integer((unsigned)pick(g, 256)) / 2 : 0;
    int trips = is_parallel && depth > 0 ? ONE_OF(int, 64, 5, 16, 100) : 1 + pick(g, 4);
    put_new_name(g, "for");
    PUT(" in %lld, %lld + min(", start, start);
    put_integer(g, trips);
    PUT(", %d)%s", trips,
        is_parallel                               ? " parallel"
        : g->is_tile_ir && !g->task && pick(g, 2) ? " pipelined(2, 1)"
                                                  : "");
    show_name(g, name);
    put_block(g, depth);
    g->name_count = visible;
}

static void put_task(generator *g)
{
    bool is_bare = g->is_tile_ir && !g->is_mainline;
    g->task = g->is_mainline ? ONE_OF(task, SIMT, SIMD) : LANES;
    if (g->task == SIMT)
        PUT("task simt(%d)", ONE_OF(int, 32, 1, 48, 256));
    else if (!is_bare)
        PUT("task %s", g->task == SIMD ? "simd" : pick(g, 3) ? "lanes" : "scalar");
    jm_text_put(&g->body, is_bare ? "" : " {\n");
    put_loop(g, g->task != SIMD && (g->task == LANES || pick(g, 2)), 1);
    jm_text_put(&g->body, is_bare ? "" : "}\n");
    g->task = NO_TASK;
}

static void put_store(generator *g)
{
    jm_dtype dtype = any_dtype(g, JM_ANY_DTYPE);
    put_element(g, dtype, 2);
    PUT(" = ");
    if (pick(g, 3))
        put_element(g, dtype, 2);
    else
        put_varying(g, 2);
    PUT("\n");
}

static void put_statement(generator *g, int depth)
{
    int choice = pick(g, 12);
    if (choice == 1 && depth) {
        put_loop(g, g->task && g->task != SIMD && pick(g, 2), depth - 1);
    } else if (choice == 2 && depth) {
        PUT("if 3 < ");
        put_varying(g, 1);
        put_block(g, depth - 1);
    } else if (choice == 3) {
        int name = g->next_name;
        put_new_name(g, pick(g, 4) ? "let" : "cell");
        PUT(" = ");
        put_varying(g, 2);
        PUT("\n");
        show_name(g, name);
    } else if (choice >= 9 && !g->task && !g->is_cube) {
        put_task(g);
    } else if (g->task == LANES || (choice == 4 && g->task != SIMD) || (choice > 6 && g->task == SIMT)) {
        put_store(g);
    } else {
        put_op(g);
    }
}

static void put_block(generator *g, int depth)
{
    int visible = g->name_count;
    PUT(" {\n");
    for (int count = 1 + pick(g, 3); count; count--)
        put_statement(g, depth);
    PUT("}\n");
    g->name_count = visible;
}

static void put_module(generator *g, jm_text *out)
{
    g->is_tile_ir = pick(g, 3) == 1;
    g->is_mainline = pick(g, 2);
    g->is_cube = pick(g, 5) == 1;
    g->tameness = ONE_OF(int, 16, 6, 40);
    const char *options = ONE_OF(const char *, "auto_sync", "", "auto_sync reuse_memory no_guards");
    int blocks = 1 + pick(g, 2);
    PUT("if true");
    put_block(g, 2);
    jm_text_printf(out, "module \"wild\" %s %s %s\nscalar %%n: i32\nscalar %%m: i64\n%s",
                   g->is_tile_ir ? "tile" : "machine",
                   g->is_mainline ? "mainline chip(\"950\")" : "adapter chip(\"a2\")", options,
                   jm_text_string(&g->tensors));
    jm_text_printf(out, "kernel grid(%d) cubes(%d) vectors(%d) {\n%s%s {\n%sbarrier all\n%s}\n}\n", blocks,
                   g->is_cube, 1 + g->is_cube, jm_text_string(&g->declarations),
                   g->is_cube ? "cube" : "vector", jm_text_string(&g->loads), jm_text_string(&g->body));
}

bool fuzz_one(const uint8_t *data, size_t size)
{
    generator g = {.choices = data, .end = data + size};
    uint64_t seed = 0;
    for (int i = 0; i < 4; i++)
        seed = seed << 8 | (uint64_t)pick(&g, 256);
    jm_text text = {0};
    put_module(&g, &text);
    bool is_accepted = fuzz_exercise(text.bytes, text.length, seed);
    jm_text *texts[] = {&text, &g.tensors, &g.declarations, &g.loads, &g.body};
    for (int i = 0; i < JM_COUNT(texts); i++)
        jm_text_free(texts[i]);
    return is_accepted;
}

void fuzz_seeds(void (*add)(const void *data, size_t size))
{
    uint64_t state = 0, words[SEED_BYTES / 8];
    for (int seed = 0; seed < SEEDS; seed++) {
        for (int i = 0; i < JM_COUNT(words); i++)
            words[i] = fuzz_random(&state);
        add(words, sizeof words);
    }
}
