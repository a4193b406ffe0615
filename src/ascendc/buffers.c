/* From a kernel's tensors to the NPU's placements. */
#include "ascendc/bridge.h"

#include <inttypes.h>
#include <stdio.h>

/* Far outside any memory, yet small enough that strides can be added to it. */
#define FARTHEST (INT64_C(1) << 54)

/* ---- Memories ---- */

int jm_ac_memory_at(jm_ac_core *core, int position)
{
    static const int8_t memories[] = {
        [JUMAR_AC_GM] = JM_GM,      [JUMAR_AC_A1] = JM_L1,     [JUMAR_AC_A2] = JM_L0A,
        [JUMAR_AC_B1] = JM_L1,      [JUMAR_AC_B2] = JM_L0B,    [JUMAR_AC_C1] = JM_L1,
        [JUMAR_AC_C2] = JM_AC_BIAS, [JUMAR_AC_CO1] = JM_L0C,   [JUMAR_AC_CO2] = JM_GM,
        [JUMAR_AC_VECIN] = JM_UB,   [JUMAR_AC_VECOUT] = JM_UB, [JUMAR_AC_VECCALC] = JM_UB,
        [JUMAR_AC_TSCM] = JM_L1};
    if (position < 0 || position >= JM_COUNT(memories))
        jm_ac_refuse(core, JM_INVALID, "quantise on the Vector core", "Jumar has no Fixpipe buffer");
    return memories[position];
}

int64_t jm_ac_capacity(const jm_ac_core *core, int memory)
{
    return memory == JM_AC_BIAS ? core->run->launch.bias_bytes : jm_ac_chip(core)->capacity[memory];
}

const char *jm_ac_memory_name(int memory)
{
    return memory == JM_AC_BIAS ? "the bias table" : jm_space_name((jm_space)memory);
}

/* ---- Making buffers ---- */

typedef struct plan {
    int memory, tensor;
    int64_t address, bytes, versions;
} plan;

static const char *name_for(jm_ac_core *core, const plan *at)
{
    jm_ac_run *run = core->run;
    if (at->memory == JM_GM && run->launch.tensors[at->tensor].name)
        return run->launch.tensors[at->tensor].name;
    char fallback[64];
    int length;
    const char *name = jm_ac_declared_name(&run->source, &core->site->loc, &length);
    if (!length) {
        name = fallback;
        length = snprintf(fallback, sizeof fallback, "%s@%" PRId64, jm_ac_memory_name(at->memory),
                          at->memory == JM_GM ? at->tensor : at->address);
    }
    name = jm_copy_string(&run->arena, name, (size_t)length);
    return name ? name : "?";
}

static void fill_buffer(jm_ac_core *core, void *record, const void *context)
{
    jumar_ac_buffer *buffer = record;
    const plan *at = context;
    const char *name = name_for(core, at);
    bool is_bias = at->memory == JM_AC_BIAS;
    buffer->memory = at->memory;
    for (jm_dtype dtype = 0; dtype < JM_DTYPE_COUNT; dtype++) {
        int64_t count = at->bytes / jm_size_of(dtype);
        buffer->as[dtype] = (jm_placement){.name = name,
                                           .space = is_bias ? JM_L0C : (jm_space)at->memory,
                                           .dtype = dtype,
                                           .tensor = at->tensor,
                                           .address = at->address + is_bias * jm_ac_capacity(core, JM_L0C),
                                           .version_bytes = at->bytes,
                                           .bytes = at->bytes,
                                           .tiling = jm_tiling_of(JM_ROW_MAJOR, dtype, 1, count),
                                           .versions = (int)at->versions,
                                           .rank = 1,
                                           .shape = {count},
                                           .loc = core->site->loc};
    }
}

static const jumar_ac_buffer *buffer_for(jm_ac_core *core, plan at)
{
    int64_t key[] = {(intptr_t)core->site, at.memory + at.versions * JM_AC_MEMORIES, at.address + at.tensor,
                     at.bytes};
    return jm_ac_intern(core, JM_AC_BUFFERS, key, sizeof(jumar_ac_buffer), fill_buffer, &at);
}

jumar_ac_tensor jm_ac_make_local(jm_ac_core *core, int position, int64_t address, int64_t bytes,
                                 int64_t versions)
{
    int memory = jm_ac_memory_at(core, position);
    if (memory == JM_GM)
        jm_ac_refuse(core, JM_INVALID, "use a GlobalTensor, or a position on the chip",
                     "this position is global memory on this chip");
    if (address < 0 || bytes < 0 || address > INT32_MAX || bytes > INT32_MAX)
        jm_ac_refuse(core, JM_CAPACITY, "check how they are computed",
                     "a buffer cannot have %" PRId64 " bytes at address %" PRId64, bytes, address);
    jm_ac_want(core, memory == JM_UB ? JM_VECTOR : JM_CUBE);
    plan at = {memory, 0, address, jm_round_up(bytes, JM_AC_BLOCK), versions};
    jumar_ac_tensor tensor = {buffer_for(core, at), 0, bytes, JM_U8, (int16_t)position, 0, 0};
    if (address + versions * bytes > jm_ac_capacity(core, memory))
        jm_ac_refuse(core, JM_CAPACITY, "use smaller tiles or fewer buffers, or let buffers share memory",
                     "`%s` would end at byte %" PRId64 " of %s, which has %" PRId64, jm_ac_name(tensor),
                     address + versions * bytes, jm_ac_memory_name(memory), jm_ac_capacity(core, memory));
    return tensor;
}

jumar_ac_tensor jumar_ac_local(jumar_ac_site at, jumar_ac_position position, int64_t address, int64_t bytes)
{
    jm_ac_core *core = jm_ac_enter(at);
    return core ? jm_ac_make_local(core, position, address, bytes, 1) : (jumar_ac_tensor){0};
}

static int64_t address_of(const jumar_ac_tensor *tensor)
{
    const jm_placement *placement = &tensor->buffer->as[0];
    return placement->address + tensor->slot * placement->version_bytes + tensor->offset;
}

jumar_ac_tensor jumar_ac_part(jumar_ac_site at, const jumar_ac_tensor *whole, int64_t offset, int64_t bytes)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (!core)
        return (jumar_ac_tensor){0};
    jumar_ac_tensor found = jm_ac_find(core, whole, ~JM_BIT(JM_GM));
    if (offset < 0 || bytes < 0 || offset > found.bytes || bytes > found.bytes - offset)
        jm_ac_refuse(core, JM_OUT_OF_BOUNDS, "ask for less, or give InitBuffer more",
                     "%" PRId64 " bytes from byte %" PRId64 " do not fit the %" PRId64 " of `%s`", bytes,
                     offset, found.bytes, jm_ac_name(found));
    int64_t origin = found.buffer->memory == JM_AC_BIAS ? jm_ac_capacity(core, JM_L0C) : 0;
    return jm_ac_make_local(core, found.position, address_of(&found) - origin + offset, bytes, 1);
}

/* The tensor that starts nearest below the address, among those that hold it or end at it. */
static jumar_ac_tensor find_global(jm_ac_core *core, jumar_ac_tensor tensor)
{
    const jm_launch *launch = &core->run->launch;
    uint64_t nearest = UINT64_MAX;
    int best = -1;
    for (int i = 0; i < launch->tensor_count; i++) {
        uint64_t distance = (uint64_t)tensor.offset - (uintptr_t)launch->tensors[i].data;
        if (distance <= (uint64_t)launch->tensors[i].bytes && distance < nearest)
            nearest = distance, best = i;
    }
    if (best >= 0) {
        tensor.buffer = buffer_for(core, (plan){JM_GM, best, 0, launch->tensors[best].bytes, 1});
        tensor.offset = (int64_t)nearest;
    }
    return tensor;
}

/* An idle core often points past the end of a tensor, so only a use of such an address is wrong. */
jumar_ac_tensor jumar_ac_global(jumar_ac_site at, const void *address)
{
    jm_ac_core *core = jm_ac_enter(at);
    jumar_ac_tensor tensor = {.offset = (intptr_t)address, .dtype = JM_U8, .position = JUMAR_AC_GM};
    return core ? find_global(core, tensor) : tensor;
}

/* ---- Operands ---- */

static _Noreturn void refuse_memory(jm_ac_core *core, jumar_ac_tensor tensor, unsigned memories)
{
    char fix[120];
    int length = 0;
    for (int memory = 0; memory < JM_AC_MEMORIES; memory++)
        if (memories & JM_BIT(memory))
            length += snprintf(fix + length, sizeof fix - (size_t)length, "%s %s",
                               length ? " or" : "use a tensor in", jm_ac_memory_name(memory));
    jm_ac_refuse(core, JM_INVALID, fix, "`%s` is in %s, which this call cannot use in that place",
                 jm_ac_name(tensor), jm_ac_memory_name(tensor.buffer->memory));
}

jumar_ac_tensor jm_ac_find(jm_ac_core *core, const jumar_ac_tensor *tensor, unsigned memories)
{
    jumar_ac_tensor found = *tensor;
    if (!found.buffer && found.position != JUMAR_AC_GM)
        jm_ac_refuse(core, JM_INVALID, "assign it from AllocTensor, DeQue or Get, after InitBuffer",
                     "this call uses a LocalTensor or a TBuf that has no memory");
    found = found.buffer ? found : find_global(core, found);
    if (!found.buffer)
        jm_ac_refuse(
            core, JM_OUT_OF_BOUNDS,
            "give SetGlobalBuffer an address in device memory, and keep its offset inside that allocation",
            "this call uses a GlobalTensor that points %s",
            found.offset ? "outside every allocation" : "nowhere");
    if (found.offset < -FARTHEST || found.offset > FARTHEST)
        jm_ac_refuse(core, JM_OUT_OF_BOUNDS, "keep the index inside the tensor",
                     "this call uses `%s` from byte %" PRId64, jm_ac_name(found), found.offset);
    if (!(memories & JM_BIT(found.buffer->memory)))
        refuse_memory(core, found, memories);
    return found;
}

void jm_ac_check_alignment(jm_ac_core *core, const jumar_ac_tensor *tensor, int alignment)
{
    int excess = (int)(address_of(tensor) & (alignment - 1));
    if (!excess && !(tensor->offset & (jm_ac_size(*tensor) - 1)))
        return;
    jm_fix(JM_AC_REPORT(core, JM_FATAL, JM_MISALIGNED,
                        "`%s` is used from %d bytes past a %d-byte boundary of %s", jm_ac_name(*tensor),
                        excess, alignment, jm_ac_memory_name(tensor->buffer->memory)),
           "start at a multiple of %d elements", (int)jm_max(1, alignment / jm_ac_size(*tensor)));
    jm_ac_stop(core);
}

jumar_ac_tensor jm_ac_admit(jm_ac_core *core, const jumar_ac_tensor *tensor, unsigned memories)
{
    jumar_ac_tensor found = jm_ac_find(core, tensor, memories);
    int alignment = jm_ac_chip(core)->alignment[found.buffer->as[0].space];
    jm_ac_check_alignment(core, &found, (int)jm_max(alignment, jm_ac_size(found)));
    jm_ac_check_held(core, &found);
    return found;
}

/* ---- Fractals ---- */

typedef struct tile {
    jm_ac_record record;
    jm_placement placement;
} tile;

static void fill_tile(jm_ac_core *core, void *record, const void *placement)
{
    (void)core;
    ((tile *)record)->placement = *(const jm_placement *)placement;
}

jm_operand jm_ac_tile(jm_ac_core *core, jumar_ac_tensor tensor, jm_tiling tiling, int64_t rows, int64_t cols)
{
    const jm_placement *flat = &tensor.buffer->as[tensor.dtype];
    jm_placement placement = *flat;
    placement.address += tensor.offset;
    placement.bytes = jm_max(0, placement.bytes - tensor.offset);
    placement.tiling = tiling;
    placement.rank = 2;
    placement.shape[0] = tiling.rows;
    placement.shape[1] = tiling.cols;
    int64_t key[] = {(intptr_t)flat, tensor.offset, tiling.rows * JM_LAYOUT_COUNT + tiling.layout,
                     tiling.cols};
    const tile *found = jm_ac_intern(core, JM_AC_TILES, key, sizeof *found, fill_tile, &placement);
    return (jm_operand){.view = {&found->placement, tensor.slot, 0, rows, cols, tiling.cols, 1}};
}

/* ---- Raw pointers ---- */

void *jumar_ac_pointer(jumar_ac_site at, const jumar_ac_tensor *tensor)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (!core || !tensor->buffer)
        return tensor->position == JUMAR_AC_GM ? (void *)(intptr_t)tensor->offset : NULL;
    const jm_placement *placement = &tensor->buffer->as[JM_U8];
    if (placement->space == JM_GM)
        return core->run->launch.tensors[placement->tensor].data + tensor->offset;
    jumar_ac_tensor whole = jm_ac_as(jm_ac_after(*tensor, -tensor->offset), JM_U8);
    jm_operand bytes = jm_ac_rest(whole);
    uint8_t *start = jm_core_expose(core->npu, &bytes.view, &core->site->loc);
    if (start && placement->space == JM_UB)
        core->ub = start - address_of(&whole);
    return start ? start + tensor->offset : NULL;
}

jumar_ac_tensor jumar_ac_pointee(jumar_ac_site at, const void *pointer)
{
    jm_ac_core *core = jm_ac_enter_on(at, JM_VECTOR);
    if (!core)
        return (jumar_ac_tensor){0};
    uint64_t address = (uintptr_t)pointer - (uintptr_t)core->ub;
    int64_t capacity = jm_ac_capacity(core, JM_UB);
    if (!core->ub || address >= (uint64_t)capacity)
        jm_ac_refuse(core, JM_OUT_OF_BOUNDS, "take it from a LocalTensor's GetPhyAddr",
                     "this address is not in UB");
    return jm_ac_after(jm_ac_make_local(core, JUMAR_AC_VECCALC, 0, capacity, 1), (int64_t)address);
}
