/* Runs one core's bytecode. */
#include "vm/task.h"

jm_scalar jm_apply_fn(const jm_tile_library *tiles, jm_fn fn, jm_dtype from, const jm_scalar *args)
{
    if (!jm_is_float(from))
        return jm_integer_fn(fn, from, args[0], args[1], args[2]);
    jm_scalar result = {0};
    tiles->find_map(fn, from)(&result, (jm_input[]){{&args[0], false}, {&args[1], false}, {&args[2], false}},
                              1);
    return result;
}

jm_scalar jm_apply_cast(const jm_tile_library *tiles, jm_dtype to, jm_dtype from, jm_scalar value)
{
    jm_scalar result = value;
    if (jm_is_float(to) || jm_is_float(from))
        tiles->cast(&result, to, &value, from, 1);
    return to == JM_BOOL && jm_is_float(from) ? jm_scalar_load(to, &result) : jm_scalar_wrap(to, result.bits);
}

void jm_report_stray(jm_core *core, const jm_buffer *buffer, int64_t element, const jm_loc *loc)
{
    jm_diag diag =
        jm_core_report(core, JM_ERROR, JM_OUT_OF_BOUNDS, loc, "element %lld is outside `%s`, which has %lld",
                       (long long)element, buffer->name, (long long)jm_element_count(buffer));
    jm_fix(diag, "guard the index, or make `%s` larger", buffer->name);
}

static jm_scalar int32(uint64_t bits)
{
    return (jm_scalar){.i = (int32_t)bits};
}

static jm_scalar float32(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (jm_scalar){.bits = bits};
}

/* An element of a local buffer and the word that holds its origin, or NULL when it is outside. */
static void *local_element(jm_core *core, jm_scalar *words, const jm_site *site, int64_t index,
                           jm_scalar **origin)
{
    if (index < 0 || index >= site->local_count) {
        jm_report_stray(core, site->local, index, site->instruction.loc);
        return NULL;
    }
    int64_t byte = index * jm_size_of(site->local->dtype);
    *origin = &words[site->origin_word + byte / jm_size_of(site->local->storage->dtype)];
    return (char *)&words[site->first_word] + byte;
}

static void load_local(jm_core *core, jm_scalar *words, const jm_site *site, jm_scalar *result)
{
    jm_scalar *origin;
    const void *element = local_element(core, words, site, result[2].i, &origin);
    result[0] = element ? jm_scalar_load(site->local->dtype, element) : (jm_scalar){0};
    result[1] = element ? *origin : (jm_scalar){0};
}

static void store_local(jm_core *core, jm_scalar *words, const jm_site *site, const jm_code *code)
{
    jm_scalar *origin;
    void *element = local_element(core, words, site, words[code->d].i, &origin);
    if (element) {
        memcpy(element, &words[code->a], (size_t)jm_size_of(site->local->dtype));
        *origin = words[code->b];
    }
}

static __attribute__((noinline)) bool issue_task(jm_core *core, const jm_run *run, const jm_site *site,
                                                 jm_scalar *captured)
{
    memcpy(captured, &(jm_task_header){run, site->task}, sizeof(jm_task_header));
    return jm_core_issue_task(core,
                              &(jm_task){.run = jm_interpret_task,
                                         .captured = captured,
                                         .captured_bytes = (size_t)site->word_count * sizeof *captured,
                                         .pipe = site->task->kind == JM_TASK_SCALAR ? JM_PIPE_S : JM_PIPE_V,
                                         .loc = site->instruction.loc});
}

/* The opcodes that have a site, issuing aside. False when the launch is over. */
__attribute__((always_inline)) static inline bool
run_site(jm_core *core, const jm_run *run, const jm_site *site, const jm_code *code, jm_scalar *words)
{
    const jm_loc *loc = site->instruction.loc;
    void *operands = &words[site->first_word];
    jm_origin origin = 0;
    switch (code->opcode) {
    case JM_BC_LOAD: {
        bool goes_on = jm_core_load(core, operands, loc, &words[code->d], &origin);
        words[code->d + 1].bits = origin;
        return goes_on;
    }
    case JM_BC_STORE:
        return jm_core_store(core, operands, loc, words[code->a], (jm_origin)words[code->b].bits);
    case JM_BC_LOAD_LOCAL:
        load_local(core, words, site, &words[code->d]);
        return true;
    case JM_BC_STORE_LOCAL:
        store_local(core, words, site, code);
        return true;
    default:
        return issue_task(core, run, site, operands);
    }
}

/* The scalar unit's arithmetic is reported before whatever the NPU gets to see next. */
static inline int64_t count_step(jm_core *core, const jm_code *code, int64_t steps)
{
    if (code->opcode < JM_BC_LOAD || code->opcode == JM_BC_LOAD_LOCAL || code->opcode == JM_BC_STORE_LOCAL)
        return steps + 1;
    if (steps)
        jm_core_compute(core, steps);
    return 0;
}

#define A words[code->a]
#define B words[code->b]
#define C words[code->c]
#define D words[code->d]
/* clang-format off */
#define CASE(opcode, ...) case JM_BC_##opcode: __VA_ARGS__; break;

/* Built twice, so that counting steps costs nothing without the clock. */
__attribute__((always_inline))
static inline void interpret(jm_core *core, const jm_run *run, jm_core_kind kind, bool is_timed)
{
    const jm_core_code *program = &run->code->cores[kind];
    const jm_site *sites = program->sites.items;
    jm_scalar *words = memcpy(jm_core_frame(core), run->images[kind], (size_t)program->image.count * sizeof *words);
    unsigned jumps = 0;
    int64_t steps = 0;

    for (const jm_code *next = program->code;;) {
        const jm_code *code = next++;
        if (is_timed)
            steps = count_step(core, code, steps);
        switch ((jm_opcode)code->opcode) {
        CASE(MOVE,        D = A)
        CASE(MOVE_MANY,   memcpy(&D, &A, (size_t)code->b * sizeof *words))
        CASE(ADD_I32,     D = int32(A.bits + B.bits))
        CASE(SUB_I32,     D = int32(A.bits - B.bits))
        CASE(MUL_I32,     D = int32(A.bits * B.bits))
        CASE(ADD_I64,     D.bits = A.bits + B.bits)
        CASE(SUB_I64,     D.bits = A.bits - B.bits)
        CASE(MUL_I64,     D.bits = A.bits * B.bits)
        CASE(FLOORDIV,    D.i = A.i / B.i - (A.i % B.i < 0))
        CASE(FLOORMOD,    D.i = A.i % B.i + (A.i % B.i < 0 ? B.i : 0))
        CASE(SHIFT_RIGHT, D.i = A.i >> B.i)
        CASE(AND,         D.bits = A.bits & B.bits)
        CASE(OR,          D.bits = A.bits | B.bits)
        CASE(MIN,         D.i = jm_min(A.i, B.i))
        CASE(MAX,         D.i = jm_max(A.i, B.i))
        CASE(EQ,          D.i = A.i == B.i)
        CASE(NE,          D.i = A.i != B.i)
        CASE(LT,          D.i = A.i < B.i)
        CASE(LE,          D.i = A.i <= B.i)
        CASE(ADD_F32,     D = float32(A.f32 + B.f32))
        CASE(SUB_F32,     D = float32(A.f32 - B.f32))
        CASE(MUL_F32,     D = float32(A.f32 * B.f32))
        CASE(DIV_F32,     D = float32(A.f32 / B.f32))
        CASE(LT_F32,      D.i = A.f32 < B.f32)
        CASE(LE_F32,      D.i = A.f32 <= B.f32)
        CASE(CALL,        D = jm_apply_fn(run->tiles, code->fn, code->from, (jm_scalar[]){A, B, C}))
        CASE(CAST,        D = jm_apply_cast(run->tiles, code->dtype, code->from, A))
        CASE(WRAP,        D = jm_scalar_wrap(code->dtype, A.bits))
        CASE(SELECT,      D = A.i ? B : C)
        CASE(BLOCK_ID,    D.i = jm_core_block(core))
        CASE(VECTOR_ID,   D.i = jm_core_vector_id(core))
        CASE(JUMP_UNLESS, next = A.i ? next : code + code->d)
        /* clang-format on */
        case JM_BC_NEXT:
            if ((int64_t)++A.bits >= B.i)
                break;
            __attribute__((fallthrough));
        case JM_BC_JUMP:
            next = code + code->d;
            if (++jumps % JM_POLL_TRIPS == 0 && !jm_core_poll(core))
                return;
            break;
        case JM_BC_DEPEND:
            if (A.bits)
                jm_core_depends_on(core, (jm_origin)A.bits, sites[code->c].instruction.loc);
            break;
        case JM_BC_PAUSE:
            if (is_timed)
                jm_core_pause(core, sites[code->c].instruction.loc);
            break;
        case JM_BC_DIVISOR:
            if (!A.bits && !B.bits && run->is_checked)
                jm_report_zero_divisor(core, sites[code->c].instruction.loc);
            break;
        case JM_BC_ISSUE: {
            jm_instruction instruction = sites[code->c].instruction;
            instruction.origin = (jm_origin)A.bits;
            instruction.operands = (const void *)&words[sites[code->c].first_word];
            if (!jm_core_issue(core, &instruction))
                return;
            break;
        }
        case JM_BC_LOAD:
        case JM_BC_STORE:
        case JM_BC_LOAD_LOCAL:
        case JM_BC_STORE_LOCAL:
        case JM_BC_TASK:
            if (!run_site(core, run, &sites[code->c], code, words))
                return;
            break;
        case JM_BC_END:
            return;
        }
    }
}

void jm_interpret(jm_core *core, const jm_run *run, jm_core_kind kind)
{
    if (run->is_timed)
        interpret(core, run, kind, true);
    else
        interpret(core, run, kind, false);
}
