/* A stand-in for the NPU around jm_execute: one memory, the origin of each byte, and the last finding. */
#ifndef JM_TEST_EXECUTOR_H
#define JM_TEST_EXECUTOR_H

#include "npu/execute/execute.h"
#include "numbers.h"

enum { MEMORY_BYTES = 256 << 10, NO_FINDING = -1 };

static _Alignas(64) uint8_t memory[MEMORY_BYTES], scratch[JM_EXECUTE_SCRATCH_BYTES];
static jm_origin byte_origins[MEMORY_BYTES];
static jm_placement placements[16];
static int placement_count, finding;
static int64_t memory_used;
static const jm_tile_library *library;

jm_core *jm_access_core(jm_access *access)
{
    return (jm_core *)access;
}

jm_diag jm_core_report(jm_core *core, jm_severity severity, jm_kind kind, const jm_loc *loc,
                       const char *format, ...)
{
    (void)core, (void)severity, (void)loc, (void)format;
    finding = kind;
    return (jm_diag){0};
}

void jm_core_depends_on(jm_core *core, jm_origin origin, const jm_loc *loc)
{
    (void)core, (void)origin, (void)loc;
    finding = JM_UNINITIALIZED;
}

/* Of element i of a row-major view, counting row by row. */
static inline int64_t address_in(const jm_view *view, int64_t i)
{
    int64_t offset = view->offset + i / view->cols * view->pitch + i % view->cols * view->step;
    return view->buffer->address + offset * jm_size_of(view->buffer->dtype);
}

void *jm_touch(jm_access *access, const jm_view *view, jm_effect effect, const jm_loc *loc)
{
    (void)access, (void)loc;
    int64_t size = jm_size_of(view->buffer->dtype), count = view->rows * view->cols;
    for (int64_t i = 0; i < count; i++) {
        if (address_in(view, i) < 0 || address_in(view, i) + size > MEMORY_BYTES) {
            finding = count == 1 ? JM_OUT_OF_BOUNDS : finding;
            return NULL;
        }
    }
    for (int64_t i = 0; i < count && effect & JM_WRITES; i++)
        memset(byte_origins + address_in(view, i), 0, (size_t)size * sizeof(jm_origin));
    return memory + address_in(view, 0);
}

bool jm_read_origins(jm_access *access, const jm_view *view, const jm_loc *loc, jm_origin *origins)
{
    (void)access, (void)loc;
    bool any = false;
    for (int64_t i = 0; i < view->rows * view->cols; i++)
        any |= byte_origins[address_in(view, i)] != 0;
    for (int64_t i = 0; any && i < view->rows * view->cols; i++)
        origins[i] = byte_origins[address_in(view, i)];
    return any;
}

void jm_write_origins(jm_access *access, const jm_view *view, const jm_loc *loc, const jm_origin *origins)
{
    (void)access, (void)loc;
    for (int64_t i = 0; i < view->rows * view->cols; i++)
        byte_origins[address_in(view, i)] = origins[i];
}

static inline void reset(void)
{
    memset(memory, 0, sizeof memory);
    memset(byte_origins, 0, sizeof byte_origins);
    placement_count = 0;
    memory_used = 0;
}

/* A new buffer of zeros, whole. */
static inline jm_operand tiles_in(jm_space space, jm_layout layout, jm_dtype dtype, int tiles, int rows,
                                  int cols)
{
    jm_tiling tiling = jm_tiling_of(layout, dtype, rows, cols);
    jm_placement *placement = &placements[placement_count++];
    *placement = (jm_placement){.name = "b",
                                .space = space,
                                .dtype = dtype,
                                .address = memory_used,
                                .bytes = tiles * tiling.rows * tiling.cols * jm_size_of(dtype),
                                .tiling = tiling,
                                .rank = 3,
                                .shape = {tiles, rows, cols}};
    memory_used += jm_round_up(placement->bytes, 32);
    return (jm_operand){.view = {placement, 0, 0, tiles * rows, cols, cols, 1}};
}

static inline jm_operand buffer(jm_dtype dtype, int rows, int cols)
{
    return tiles_in(JM_UB, JM_ROW_MAJOR, dtype, 1, rows, cols);
}

static inline jm_operand window(jm_operand whole, int64_t offset, int64_t rows, int64_t cols, int64_t pitch,
                                int64_t step)
{
    return (jm_operand){.view = {whole.view.buffer, 0, offset, rows, cols, pitch, step}};
}

static inline jm_operand integer(int64_t value)
{
    return (jm_operand){.dtype = JM_I64, .scalar.i = value};
}

static inline jm_operand value(jm_dtype dtype, double real)
{
    return (jm_operand){.dtype = dtype, .scalar = number(dtype, real)};
}

/* Element i of an operand, counting row by row, in any layout. */
static inline uint8_t *at(jm_operand operand, int64_t i)
{
    const jm_placement *b = operand.view.buffer;
    int64_t size = jm_size_of(b->dtype), offset = (address_in(&operand.view, i) - b->address) / size;
    int64_t rows = b->shape[1], cols = b->shape[2],
            tile = offset / cols / rows * b->tiling.rows * b->tiling.cols;
    return memory + b->address +
           (tile + jm_tiling_offset(&b->tiling, offset / cols % rows, offset % cols)) * size;
}

static inline double get(jm_operand operand, int64_t i)
{
    return real_element(operand.view.buffer->dtype, at(operand, i), 0);
}

static inline void put(jm_operand operand, int64_t i, double real)
{
    set_element(operand.view.buffer->dtype, at(operand, i), 0, number(operand.view.buffer->dtype, real));
}

static inline jm_origin *origin_of(jm_operand operand, int64_t i)
{
    return &byte_origins[at(operand, i) - memory];
}

/* Fills it with first, first + step, and so on. */
static inline jm_operand series(jm_operand operand, double first, double step)
{
    for (int64_t i = 0; i < operand.view.rows * operand.view.cols; i++)
        put(operand, i, first + (double)i * step);
    return operand;
}

/* Fills it with whole numbers from -7 to 7, which every signed dtype holds. */
static inline jm_operand scrambled(jm_operand operand)
{
    for (int64_t i = 0; i < operand.view.rows * operand.view.cols; i++)
        put(operand, i, random_below(15) - 7);
    return operand;
}

static inline void execute_in(void *own_scratch, jm_op op, const jm_operand *operands, int count)
{
    static const jm_loc loc = {0};
    uint8_t *firsts[JM_MAX_OPERANDS] = {0};
    for (int i = 0; i < count; i++) {
        const jm_view *view = &operands[i].view;
        if (view->buffer)
            firsts[i] = memory + view->buffer->address +
                        (jm_is_in_fractals(view) ? 0 : view->offset * jm_size_of(view->buffer->dtype));
    }
    jm_execute(NULL, &(jm_instruction){.op = op, .operand_count = count, .operands = operands, .loc = &loc},
               firsts, library, own_scratch);
}

static inline int execute(jm_op op, const jm_operand *operands, int count)
{
    finding = NO_FINDING;
    execute_in(scratch, op, operands, count);
    return finding;
}

/* The kind of finding that an instruction gives. */
#define FINDING(op, ...) \
    execute(JM_OP_##op, (jm_operand[]){__VA_ARGS__}, JM_COUNT(((jm_operand[]){__VA_ARGS__})))
#define RUN(op, ...) CHECK(FINDING(op, __VA_ARGS__) == NO_FINDING)

/* Checks the first `count` elements against an expression in i. */
#define EXPECT(operand, count, wanted) \
    for (int i = 0; i < (count); i++)  \
    CHECK_THAT(get(operand, i) == (wanted), "at %d: %g, on %s", i, get(operand, i), library->isa)

#endif
