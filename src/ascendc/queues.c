/* TPipe and its queues. A queue is nothing but flags, so the checker judges it as it does the user's own. */
#include "ascendc/bridge.h"

#include <inttypes.h>

enum { NO_ID = -1, CUBE_OWN_IDS = 3 };

typedef struct event {
    jm_pipe from, to;
} event;

/* The pipe that fills a queue's buffers, and the one that uses them. */
static event ready_event(jm_ac_core *core, int source, int target)
{
    int from = jm_ac_memory_at(core, source), to = jm_ac_memory_at(core, target);
    if (from == JM_UB && to == JM_UB)
        return source == JUMAR_AC_VECIN && target == JUMAR_AC_VECOUT   ? (event){JM_PIPE_MTE2, JM_PIPE_MTE3}
               : source == JUMAR_AC_VECOUT && target == JUMAR_AC_VECIN ? (event){JM_PIPE_MTE3, JM_PIPE_MTE2}
                                                                       : (event){JM_PIPE_V, JM_PIPE_V};
    if (to == JM_GM)
        return from == JM_L0C ? (event){JM_PIPE_M, JM_PIPE_FIX}
                              : (event){from == JM_UB ? JM_PIPE_V : JM_PIPE_MTE2, JM_PIPE_MTE3};
    static const jm_pipe fillers[JM_AC_MEMORIES] = {
        [JM_GM] = JM_PIPE_MTE2, [JM_UB] = JM_PIPE_MTE3, [JM_L1] = JM_PIPE_MTE1, [JM_L0C] = JM_PIPE_FIX};
    return (event){fillers[from], to == JM_UB ? JM_PIPE_V : to == JM_L1 ? JM_PIPE_MTE1 : JM_PIPE_M};
}

/* A queue within one pipe needs no event. */
static int take_id(jm_ac_core *core, jm_pipe from, jm_pipe to)
{
    return from == to ? NO_ID : jm_ac_take_event(core, from, to);
}

static void flag(jm_ac_core *core, jm_op op, jm_pipe from, jm_pipe to, int id)
{
    if (id != NO_ID)
        jm_ac_flag(core, op, from, to, id);
}

static void wait_and_release(jm_ac_core *core, jm_pipe from, jm_pipe to, int id)
{
    flag(core, JM_OP_WAIT_FLAG, from, to, id);
    if (id != NO_ID)
        jm_ac_release_event(core, from, to, id);
}

static void settle(jm_ac_core *core, jm_ac_slot *slot)
{
    if (slot->state != JM_AC_IDLE)
        return;
    wait_and_release(core, slot->to, slot->from, slot->free_id);
    slot->free_id = NO_ID;
}

/* ---- The TPipe and pools ---- */

/* With no pool, those of every pool go too. */
static void drop_buffers(jm_ac_core *core, const jumar_ac_pool *pool)
{
    for (jm_ac_slot *slot = core->slots; slot < core->slots + JUMAR_AC_MOST_BUFFERS; slot++) {
        if (slot->state == JM_AC_UNUSED || (pool && slot->pool != pool))
            continue;
        settle(core, slot);
        if (slot->is_in_place && slot->ready_id != NO_ID)
            jm_ac_release_event(core, slot->from, slot->to, slot->ready_id);
        *slot = (jm_ac_slot){.state = JM_AC_UNUSED};
    }
    if (!pool)
        memset(core->used, 0, sizeof core->used);
}

void jumar_ac_open_pipe(jumar_ac_site at, void *pipe)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (!core)
        return;
    if (core->registers[JUMAR_AC_PIPE])
        jm_ac_refuse(core, JM_INVALID,
                     "pass the first by pointer, or call Destroy on it before making another",
                     "a core can have only one TPipe at a time");
    core->registers[JUMAR_AC_PIPE] = (uintptr_t)pipe;
    memset(core->reserved_ids, 0, sizeof core->reserved_ids);
    jumar_ac_reset_modes();
    for (int i = 0; core->kind == JM_CUBE && i < CUBE_OWN_IDS; i++)
        flag(core, JM_OP_SET_FLAG, JM_PIPE_M, JM_PIPE_MTE1, take_id(core, JM_PIPE_M, JM_PIPE_MTE1));
}

void jumar_ac_close_pipe(jumar_ac_site at, void *pipe)
{
    jm_ac_core *core = jumar_ac_get(JUMAR_AC_PIPE) == (uintptr_t)pipe ? jm_ac_enter(at) : NULL;
    if (!core)
        return;
    drop_buffers(core, NULL);
    for (int id = 0; core->kind == JM_CUBE && id < CUBE_OWN_IDS; id++)
        wait_and_release(core, JM_PIPE_M, JM_PIPE_MTE1, id);
    JM_AC_ISSUE(core, JM_OP_BARRIER, jm_ac_int(JM_PIPE_ALL));
    core->registers[JUMAR_AC_PIPE] = 0;
}

void jumar_ac_reset_pool(jumar_ac_site at, jumar_ac_pool *pool)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (!core)
        return;
    drop_buffers(core, pool);
    if (pool)
        pool->next = pool->begin;
    else
        jumar_ac_reset_modes();
}

static jumar_ac_tensor carve(jm_ac_core *core, jumar_ac_pool *pool, int position, int64_t bytes,
                             int64_t count)
{
    int memory = jm_ac_memory_at(core, position);
    int64_t *next = pool ? &pool->next : &core->used[memory];
    jumar_ac_tensor first = jm_ac_make_local(core, position, *next, bytes, count);
    first.bytes = first.buffer->as[0].bytes;
    *next += count * first.bytes;
    if (pool && (memory != jm_ac_memory_at(core, pool->position) || *next > pool->end))
        jm_ac_refuse(core, JM_CAPACITY, "give InitBufPool more, in the same memory",
                     "`%s` does not fit its pool of %" PRId64 " bytes", jm_ac_name(first),
                     pool->end - pool->begin);
    return first;
}

void jumar_ac_init_pool(jumar_ac_site at, jumar_ac_pool *parent, jumar_ac_pool *pool, int64_t bytes,
                        const jumar_ac_pool *shared)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (!core)
        return;
    jumar_ac_pool overlay = shared ? *shared : *pool;
    overlay.next = overlay.begin;
    jumar_ac_tensor whole = carve(core, shared ? &overlay : parent, pool->position, bytes, 1);
    pool->begin = pool->next = whole.buffer->as[0].address;
    pool->end = pool->begin + whole.bytes;
}

jumar_ac_tensor jumar_ac_spare(jumar_ac_site at, jumar_ac_position position)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (!core)
        return (jumar_ac_tensor){0};
    int memory = jm_ac_memory_at(core, position);
    return jm_ac_make_local(core, position, core->used[memory],
                            jm_ac_capacity(core, memory) - core->used[memory], 1);
}

/* Returns the first of `count` slots in a row. */
static jm_ac_slot *add_buffers(jm_ac_core *core, jumar_ac_pool *pool, int position, int64_t bytes,
                               int64_t count)
{
    if (count < 1)
        jm_ac_refuse(core, JM_INVALID, "ask for 1, or 2 for double buffering",
                     "a queue cannot have %" PRId64 " buffers", count);
    int first = 0;
    for (int i = 0; i - first < count; i++) {
        if (i == JUMAR_AC_MOST_BUFFERS)
            jm_ac_refuse(core, JM_CAPACITY, "take several tensors from one TBuf, with GetWithOffset",
                         "a kernel can have %d buffers, and this asks for more", JUMAR_AC_MOST_BUFFERS);
        first = core->slots[i].state == JM_AC_UNUSED ? first : i + 1;
    }
    jumar_ac_tensor tensor = carve(core, pool, position, bytes, count);
    for (int i = 0; i < (int)count; i++) {
        tensor.slot = (int16_t)i;
        tensor.handle = (int16_t)(first + tensor.slot + 1);
        core->slots[tensor.handle - 1] = (jm_ac_slot){
            .tensor = tensor, .pool = pool, .state = JM_AC_SCRATCH, .ready_id = NO_ID, .free_id = NO_ID};
    }
    return &core->slots[first];
}

jumar_ac_tensor jumar_ac_init_buffer(jumar_ac_site at, jumar_ac_pool *pool, jumar_ac_position position,
                                     int64_t bytes)
{
    jm_ac_core *core = jm_ac_enter(at);
    return core ? add_buffers(core, pool, position, bytes, 1)->tensor : (jumar_ac_tensor){0};
}

void jumar_ac_init_queue(jumar_ac_site at, jumar_ac_pool *pool, jumar_ac_queue *queue, int64_t count,
                         int64_t bytes)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (!core)
        return;
    event ready = ready_event(core, queue->source, queue->target);
    int position = jm_ac_memory_at(core, queue->target) == JM_GM ? queue->source : queue->target;
    jm_ac_slot *first = add_buffers(core, pool, position, bytes, count);
    *queue = (jumar_ac_queue){queue->source, queue->target, queue->depth, .count = (int)count,
                              .first = first->tensor};
    for (jm_ac_slot *slot = first; slot < first + count; slot++) {
        slot->state = JM_AC_IDLE;
        slot->from = ready.from, slot->to = ready.to;
        slot->is_in_place = queue->depth == 0;
        if (slot->is_in_place) {
            slot->ready_id = take_id(core, ready.from, ready.to);
            slot->free_id = take_id(core, ready.to, ready.from);
            flag(core, JM_OP_SET_FLAG, ready.to, ready.from, slot->free_id);
        }
    }
}

/* ---- Queues ---- */

static jm_ac_slot *slot_of(jm_ac_core *core, const jumar_ac_tensor *tensor)
{
    bool has_handle = tensor->handle > 0 && tensor->handle <= JUMAR_AC_MOST_BUFFERS;
    jm_ac_slot *slot = has_handle ? &core->slots[tensor->handle - 1] : NULL;
    return slot && slot->tensor.buffer == tensor->buffer ? slot : NULL;
}

static jm_ac_slot *slots_of(jm_ac_core *core, const jumar_ac_queue *queue)
{
    jm_ac_slot *first = slot_of(core, &queue->first);
    if (!first)
        jm_ac_refuse(core, JM_INVALID, "call InitBuffer on it first, and again after a Reset",
                     "this queue has no buffers");
    return first;
}

static _Noreturn void stop_with(jm_ac_core *core, jm_diag diag, const jm_loc *loc, const char *note,
                                const char *fix)
{
    if (loc)
        jm_note(diag, *loc, "%s", note);
    jm_fix(diag, "%s", fix);
    jm_ac_stop(core);
}

/* The buffer of a tensor that the kernel has allocated and not freed. */
static jm_ac_slot *held_slot(jm_ac_core *core, const jumar_ac_tensor *tensor, const char *call)
{
    jm_ac_slot *slot = slot_of(core, tensor);
    if (!slot)
        jm_ac_refuse(core, JM_INVALID, "call AllocTensor for it first",
                     "%s is given a tensor that came from no queue", call);
    if (slot->state == JM_AC_IDLE)
        stop_with(core,
                  JM_AC_REPORT(core, JM_FATAL, JM_INVALID, "%s is given a buffer of `%s` that is free", call,
                               jm_ac_name(slot->tensor)),
                  slot->loc, "it was freed here",
                  "call AllocTensor before each use, and FreeTensor once, after the last");
    return slot;
}

/* Where nothing else orders the two pipes, the checker's race takes the place of this. */
void jm_ac_check_held(jm_ac_core *core, const jumar_ac_tensor *tensor)
{
    const jm_ac_slot *slot = slot_of(core, tensor);
    bool is_free = slot && slot->state == JM_AC_IDLE && slot->loc;
    if (!is_free && !(slot && slot->is_queued))
        return;
    jm_diag diag = JM_AC_REPORT(
        core, JM_WARNING, JM_RACE, "this uses a buffer of `%s` %s, so its queue does not order it",
        jm_ac_name(*tensor), is_free ? "that has been freed" : "between its EnQue and its DeQue");
    jm_note(diag, is_free ? *slot->loc : *slot->queued_at, "it was %s here", is_free ? "freed" : "queued");
    jm_fix(diag, "%s",
           is_free ? "call FreeTensor after the last use, and AllocTensor before the next"
                   : "call EnQue after the call that fills it, and DeQue before one that reads it");
}

jumar_ac_tensor jumar_ac_alloc(jumar_ac_site at, jumar_ac_queue *queue)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (!core)
        return (jumar_ac_tensor){0};
    jm_ac_slot *first = slots_of(core, queue);
    for (int tried = 0; tried < queue->count; tried++) {
        jm_ac_slot *slot = first + queue->next;
        queue->next = (queue->next + 1) % queue->count;
        if (slot->state != JM_AC_IDLE)
            continue;
        if (slot->is_in_place)
            flag(core, JM_OP_WAIT_FLAG, slot->to, slot->from, slot->free_id);
        else
            settle(core, slot);
        slot->state = JM_AC_HELD;
        slot->is_queued = false;
        slot->loc = &core->site->loc;
        return slot->tensor;
    }
    stop_with(core,
              JM_AC_REPORT(core, JM_FATAL, JM_DEADLOCK,
                           "AllocTensor waits forever, since no buffer of `%s` is free",
                           jm_ac_name(queue->first)),
              first[queue->next].loc, "an earlier one was allocated here, and has not been freed",
              "call FreeTensor after the tensor's last use, or give InitBuffer more buffers");
}

void jumar_ac_enqueue(jumar_ac_site at, jumar_ac_queue *queue, const jumar_ac_tensor *tensor,
                      jumar_ac_position source, jumar_ac_position target)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (!core)
        return;
    slots_of(core, queue);
    jm_ac_slot *slot = held_slot(core, tensor, "EnQue");
    slot->is_queued = true;
    if (queue->depth == 0) {
        slot->queued_at = &core->site->loc;
        flag(core, JM_OP_SET_FLAG, slot->from, slot->to, slot->ready_id);
        return;
    }
    if (queue->length >= jm_min(queue->depth, JUMAR_AC_MOST_BUFFERS))
        stop_with(core,
                  JM_AC_REPORT(core, JM_FATAL, JM_INVALID, "EnQue finds `%s` full, at its depth of %d",
                               jm_ac_name(queue->first), queue->depth),
                  core->slots[queue->entries[queue->head].handle].queued_at, "this EnQue has had no DeQue",
                  "give each EnQue a DeQue, or make the queue deeper");
    event ready = ready_event(core, source, target);
    int id = take_id(core, ready.from, ready.to);
    queue->entries[(queue->head + queue->length++) % JUMAR_AC_MOST_BUFFERS] = (struct jumar_ac_queued){
        (int8_t)(slot - core->slots), (int8_t)ready.from, (int8_t)ready.to, (int8_t)id};
    slot->queued_at = &core->site->loc;
    flag(core, JM_OP_SET_FLAG, ready.from, ready.to, id);
}

void jumar_ac_dequeue(jumar_ac_site at, jumar_ac_queue *queue, jumar_ac_tensor *tensor)
{
    jm_ac_core *core = jm_ac_enter(at);
    if (!core)
        return;
    slots_of(core, queue);
    if (queue->depth == 0) {
        jm_ac_slot *slot = held_slot(core, tensor, "DeQue");
        slot->is_queued = false;
        flag(core, JM_OP_WAIT_FLAG, slot->from, slot->to, slot->ready_id);
        return;
    }
    if (!queue->length)
        jm_ac_refuse(core, JM_INVALID, "put an EnQue before it, after the call that fills the tensor",
                     "DeQue finds `%s` empty", jm_ac_name(queue->first));
    struct jumar_ac_queued oldest = queue->entries[queue->head];
    queue->head = (queue->head + 1) % JUMAR_AC_MOST_BUFFERS;
    queue->length--;
    wait_and_release(core, (jm_pipe)oldest.from, (jm_pipe)oldest.to, oldest.id);
    core->slots[oldest.handle].is_queued = false;
    *tensor = core->slots[oldest.handle].tensor;
}

void jumar_ac_free(jumar_ac_site at, const jumar_ac_tensor *tensor)
{
    jm_ac_core *core = jm_ac_enter(at);
    jm_ac_slot *slot = core ? held_slot(core, tensor, "FreeTensor") : NULL;
    if (!slot || slot->state == JM_AC_SCRATCH)
        return;
    if (!slot->is_in_place)
        slot->free_id = take_id(core, slot->to, slot->from);
    slot->state = JM_AC_IDLE;
    slot->loc = &core->site->loc;
    flag(core, JM_OP_SET_FLAG, slot->to, slot->from, slot->free_id);
}

void jumar_ac_free_events(jumar_ac_site at, jumar_ac_queue *queue)
{
    jm_ac_core *core = jm_ac_enter(at);
    for (int i = 0; core && i < queue->count; i++)
        settle(core, slots_of(core, queue) + i);
}

int jumar_ac_has_idle_buffer(jumar_ac_site at, const jumar_ac_queue *queue)
{
    jm_ac_core *core = jm_ac_enter(at);
    for (int i = 0; core && i < queue->count; i++)
        if (slots_of(core, queue)[i].state == JM_AC_IDLE)
            return true;
    return false;
}
