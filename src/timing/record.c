/* The clock's hooks: they write down what each core issues, for the replay. */
#include "timing/clock.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 64, CACHE_LINE_BYTES = 64 };
/* A queued event's stamp holds its record and ticket. A signal's holds a ticket for each core, or a meeting.
 */
enum { RECORD_WORD, TICKET_WORD, MEETING_WORD = JM_BLOCK_CORES };

/* ---- Lines ---- */

static int32_t *slot_of_line(const jm_seat *seat, const jm_loc *loc, int kind, int pipe)
{
    uint64_t hash = ((uintptr_t)loc + (unsigned)(kind * 8 + pipe)) * JM_GOLDEN_RATIO >> 32;
    for (;; hash++) {
        int32_t *slot = &seat->line_slots[hash & (2 * (unsigned)seat->line_capacity - 1)];
        if (!*slot)
            return slot;
        const jm_line *line = &seat->lines[*slot - 1];
        if (line->loc == loc && line->kind == kind && line->pipe == pipe)
            return slot;
    }
}

static bool grow_lines(jm_seat *seat)
{
    int capacity = (int)jm_max(FIRST_CAPACITY, 2 * (int64_t)seat->line_capacity);
    jm_line *lines = realloc(seat->lines, (size_t)capacity * sizeof *lines);
    int32_t *slots = lines ? calloc(2 * (size_t)capacity, sizeof *slots) : NULL;
    seat->lines = lines ? lines : seat->lines;
    if (!slots)
        return false;
    free(seat->line_slots);
    seat->line_slots = slots;
    seat->line_capacity = capacity;
    for (int i = 0; i < seat->line_count; i++)
        *slot_of_line(seat, lines[i].loc, lines[i].kind, lines[i].pipe) = i + 1;
    return true;
}

static int find_line(jm_seat *seat, int core_index, jm_pipe pipe, const jm_loc *loc, const char *name)
{
    jm_core_kind kind = jm_kind_of_core(core_index);
    if (seat->line_count == seat->line_capacity && !grow_lines(seat)) {
        seat->out_of_memory = true;
        return 0;
    }
    int32_t *slot = slot_of_line(seat, loc, kind, pipe);
    if (!*slot) {
        seat->lines[seat->line_count] = (jm_line){.loc = loc, .name = name, .kind = kind, .pipe = pipe};
        *slot = ++seat->line_count;
    }
    return *slot - 1;
}

/* ---- Records ---- */

static bool grow_records(jm_core_clock *core)
{
    int64_t capacity = jm_max(FIRST_CAPACITY, 2 * core->capacity);
    jm_record *records = malloc((size_t)capacity * sizeof *records);
    if (!records)
        return false;
    for (int64_t i = core->released; i < core->written; i++)
        records[i & (capacity - 1)] = *jm_record_at(core, i);
    free(core->records);
    core->records = records;
    core->capacity = capacity;
    return true;
}

/* With no memory it overwrites an old record, and nothing is replayed again. */
static inline jm_record *append(jm_seat *seat, jm_core_clock *core, jm_record_kind kind, jm_pipe pipe,
                                int line)
{
    if (core->written - core->released == core->capacity && !grow_records(core))
        seat->out_of_memory = true;
    jm_record *record = jm_record_at(core, core->written++);
    __builtin_prefetch(jm_record_at(core, core->written + JM_PREFETCHED), 1);
    *record = (jm_record){.kind = kind, .pipe = pipe, .line = line};
    core->positions[pipe]++;
    return record;
}

/* The scalar unit's accesses are gathered until it does something else, or goes on to another line. */
static inline void flush_scalar_work(jm_seat *seat, jm_core_clock *core)
{
    if (core->scalar_work > 0)
        append(seat, core, JM_WORK, JM_PIPE_S, core->scalar_line)->busy = (float)core->scalar_work;
    core->scalar_work = 0;
}

static jm_record *add_record(jm_seat *seat, const jm_event *event, jm_record_kind kind, double issue)
{
    jm_core_clock *core = &seat->cores[event->core_index];
    const char *name = event->instruction ? jm_ops[event->instruction->op].text : "loop";
    int line = find_line(seat, event->core_index, event->pipe, event->loc, name);
    seat->lines[line].count++;
    flush_scalar_work(seat, core);
    jm_record *record = append(seat, core, kind, event->pipe, line);
    record->issue = (float)(issue + core->arithmetic);
    core->arithmetic = 0;
    core->latest = core->written - 1;
    core->latest_ticket = jm_ticket_of(core->positions[event->pipe], event->pipe);
    return record;
}

static jm_record *record_of(jm_seat *seat, const jm_event *event, const jm_stamp *issued)
{
    const jm_core_clock *core = &seat->cores[event->core_index];
    return jm_record_at(core, issued ? issued->words[RECORD_WORD] : core->latest);
}

void jm_add_implied_wait(jm_seat *seat, int core_index, jm_ticket ticket, int line)
{
    jm_core_clock *core = &seat->cores[core_index];
    flush_scalar_work(seat, core);
    jm_record *wait = append(seat, core, JM_WAIT, JM_PIPE_S, line);
    wait->awaited.tickets[core_index] = ticket;
    wait->is_implied = true;
    core->scalar_work += seat->clock->rates->flag;
}

/* ---- The scalar unit's own accesses ---- */

/* The line that the scalar unit's work goes to from now on. */
static int turn_to(jm_seat *seat, int core_index, const jm_loc *loc, const char *name, int64_t count)
{
    jm_core_clock *core = &seat->cores[core_index];
    int line = find_line(seat, core_index, JM_PIPE_S, loc, name);
    if (seat->lines[line].loc->line != seat->lines[core->scalar_line].loc->line)
        flush_scalar_work(seat, core);
    seat->lines[line].count += count;
    return core->scalar_line = line;
}

static void reach(jm_seat *seat, const jm_scalar_access *access, bool writes, int64_t elements)
{
    const jm_clock *clock = seat->clock;
    jm_core_clock *core = &seat->cores[access->core_index];
    int line = turn_to(seat, access->core_index, access->loc, "scalar access", elements);
    if (writes && clock->launch->syncs_as_upstream) {
        jm_imply_barriers(seat, access->core_index, line, elements);
        core->scalar_work += (double)elements * clock->rates->store_drain;
    }
    if (access->buffer->space == JM_GM) {
        int64_t bytes = elements * jm_size_of(access->buffer->dtype);
        int64_t first = clock->addresses[access->buffer->tensor] + access->offset;
        *(writes ? &seat->tally.written_bytes : &seat->tally.read_bytes) += bytes;
        for (int64_t at = first / CACHE_LINE_BYTES; at <= (first + bytes - 1) / CACHE_LINE_BYTES; at++) {
            core->scalar_work += core->cached[at % JM_CACHE_LINES] == at + 1 ? 0 : clock->rates->scalar_miss;
            core->cached[at % JM_CACHE_LINES] = at + 1;
        }
    } else if (clock->launch->vendor_sync) {
        jm_imply_scalar_order(seat, access, writes, line);
    }
    core->scalar_work += core->arithmetic;
    core->arithmetic = 0;
    core->scalar_work += (double)elements * (writes ? clock->rates->scalar_store : clock->rates->scalar_load);
}

static void on_compute(void *state, int core_index, int64_t steps)
{
    jm_seat *seat = state;
    seat->cores[core_index].arithmetic += (double)steps * seat->clock->rates->scalar_step;
}

static void on_pause(void *seat, int core_index, const jm_loc *loc)
{
    jm_imply_barriers(seat, core_index, turn_to(seat, core_index, loc, "upstream's barrier", 1), 1);
}

static jm_origin on_load(void *seat, const jm_scalar_access *access)
{
    reach(seat, access, false, 1);
    return 0;
}

static void on_store(void *seat, const jm_scalar_access *access, jm_scalar value, jm_origin origin)
{
    (void)value, (void)origin;
    reach(seat, access, true, 1);
}

/* ---- Issuing ---- */

static void note_user_sync(jm_line *line, const jm_event *event)
{
    jm_op op = event->instruction->op;
    if (op != JM_OP_BARRIER && op != JM_OP_WAIT_FLAG)
        return;
    line->is_user_sync = true;
    line->source = (uint8_t)event->instruction->operands[0].scalar.i;
    for (int i = 0; op == JM_OP_WAIT_FLAG && i < JM_PARTNERS; i++) {
        if (!line->partners[i] || line->partners[i] == event->flag->set_loc) {
            line->partners[i] = event->flag->set_loc;
            break;
        }
    }
}

static void issue_sync(jm_seat *seat, const jm_event *event)
{
    const jm_rates *rates = seat->clock->rates;
    const jm_instruction *sync = event->instruction;
    jm_record *record;
    switch (sync->op) {
    case JM_OP_SET_FLAG:
    case JM_OP_UNLOCK:
        record = add_record(seat, event, JM_SIGNAL, rates->issue_sync);
        record->latency = (float)rates->flag;
        break;
    case JM_OP_SET_CROSS_FLAG:
        record = add_record(seat, event, sync->operands[0].scalar.i == JM_PIPE_ALL ? JM_DRAIN : JM_SIGNAL,
                            rates->issue_sync);
        record->latency = (float)rates->cross_flag;
        break;
    case JM_OP_BARRIER:
        record = add_record(seat, event, sync->operands[0].scalar.i == JM_PIPE_ALL ? JM_DRAIN : JM_FENCE,
                            rates->issue_sync);
        record->busy = (float)(record->kind == JM_DRAIN ? rates->barrier_all : rates->barrier);
        break;
    case JM_OP_SYNC_ALL: { /* its signal is that of the first record, and its wait is the second */
        add_record(seat, event, JM_DRAIN, rates->issue_sync);
        jm_ticket arrival = seat->cores[event->core_index].latest_ticket;
        record = add_record(seat, event, JM_WAIT, 0);
        record->is_open = true;
        seat->cores[event->core_index].latest_ticket = arrival;
        break;
    }
    default:
        record = add_record(seat, event, JM_WAIT, rates->issue_sync);
        record->is_open = true;
    }
    if (!sync->is_generated)
        note_user_sync(&seat->lines[record->line], event);
}

/* The halves of a dual copy go to the two Vector cores side by side, so the second ends with the first. */
static bool is_second_half(jm_core_clock *core, const jm_instruction *copy)
{
    bool is_for_second_core = copy->operands[2].scalar.i;
    bool is_second = is_for_second_core && core->first_half && jm_same_loc(*core->first_half, *copy->loc);
    core->first_half = is_for_second_core ? NULL : copy->loc;
    return is_second;
}

static void waive_overheads(const jm_clock *clock, jm_record *record)
{
    record->issue = record->least = 0;
    record->is_serial = false;
    if (record->pipe == JM_PIPE_V)
        record->busy -= (float)clock->rates->vector.overhead;
}

static void on_issue(void *state, const jm_event *event, jm_stamp *keep)
{
    jm_seat *seat = state;
    const jm_clock *clock = seat->clock;
    const jm_instruction *instruction = event->instruction;
    jm_core_clock *core = &seat->cores[event->core_index];
    if (instruction && jm_ops[instruction->op].form == JM_FORM_SYNC) {
        issue_sync(seat, event);
    } else if (instruction) {
        jm_record *record = add_record(seat, event, JM_WORK, clock->rates->issue);
        jm_price_instruction(clock, instruction, record, &seat->tally);
        if (instruction->op == JM_OP_L0C_TO_UB && is_second_half(core, instruction))
            record->busy = 0;
        if (event->core_index != JM_CUBE_CORE || clock->launch->syncs_as_upstream)
            jm_imply_order(clock->launch, core, instruction, record);
        if (instruction->continues)
            waive_overheads(clock, record);
    } else if (event->pipe != JM_PIPE_S) {
        jm_record *record = add_record(seat, event, JM_WORK, clock->rates->issue);
        record->is_open = record->is_serial = true;
        core->latest_task = core->latest_ticket;
    }
    if (keep) {
        keep->words[RECORD_WORD] = core->latest;
        keep->words[TICKET_WORD] = core->latest_ticket;
    }
}

static void on_signal(void *state, const jm_event *event, const jm_stamp *issued, jm_stamp *out)
{
    const jm_seat *seat = state;
    memset(out->words, 0, (MEETING_WORD + 1) * sizeof *out->words);
    out->words[event->core_index] =
        issued ? issued->words[TICKET_WORD] : seat->cores[event->core_index].latest_ticket;
}

static void on_wait(void *seat, const jm_event *event, const jm_stamp *issued, const jm_stamp *signal)
{
    jm_record *record = record_of(seat, event, issued);
    memcpy(record->awaited.tickets, signal->words, sizeof record->awaited.tickets);
    record->awaited.meeting = signal->words[MEETING_WORD];
    record->is_open = false;
}

static void on_meet(void *state, const jm_meeting *meeting)
{
    jm_clock *clock = state;
    size_t bytes = JM_BLOCK_CORES * sizeof(jm_ticket);
    jm_gathering *gathering = calloc(1, sizeof *gathering + (size_t)meeting->group_count * bytes);
    if (!gathering) {
        clock->out_of_memory = true;
        return;
    }
    *(clock->oldest_meeting ? &clock->newest_meeting->next : &clock->oldest_meeting) = gathering;
    clock->newest_meeting = gathering;
    clock->meetings_held++;
    for (int i = 0; i < meeting->group_count; i++) {
        memcpy(&gathering->tickets[i * JM_BLOCK_CORES], meeting->stamps[i]->words, bytes);
        memset(meeting->stamps[i]->words, 0, bytes);
        meeting->stamps[i]->words[MEETING_WORD] = clock->meetings_held;
    }
}

/* ---- Tasks ---- */

static void on_touch(void *state, const jm_event *event, const jm_stamp *issued, const jm_place *place,
                     const jm_loc *loc)
{
    (void)issued;
    jm_seat *seat = state;
    jm_core_clock *core = &seat->cores[event->core_index];
    const jm_view *view = place->view;
    bool writes = place->effect & JM_WRITES;
    if (event->pipe == JM_PIPE_S) {
        jm_scalar_access access = {
            .core_index = event->core_index, .buffer = view->buffer, .offset = place->start, .loc = loc};
        reach(seat, &access, writes, view->rows * view->cols);
    } else if (view->buffer->space == JM_GM) {
        core->task_bytes[writes] += view->rows * view->cols * jm_size_of(view->buffer->dtype);
    }
}

static bool on_recall(void *state, const jm_event *event, const jm_stamp *issued, const jm_task *task)
{
    jm_seat *seat = state;
    if (event->pipe == JM_PIPE_S)
        return false;
    uint64_t key = (uintptr_t)task->loc, word;
    for (size_t at = 0; at + sizeof word <= task->captured_bytes; at += sizeof word) {
        memcpy(&word, (const char *)task->captured + at, sizeof word);
        key = (key ^ word) * JM_GOLDEN_RATIO;
        key ^= key >> 32;
    }
    const jm_known_task *known = &seat->known_tasks[key % JM_KNOWN_TASKS];
    seat->cores[event->core_index].task_key = key;
    if (known->key != key)
        return false;
    record_of(seat, event, issued)->busy = known->cycles;
    seat->tally.vector_flops += known->operations;
    return true;
}

static void on_effort(void *state, const jm_event *event, const jm_stamp *issued, const jm_effort *effort)
{
    jm_seat *seat = state;
    jm_core_clock *core = &seat->cores[event->core_index];
    const jm_rates *rates = seat->clock->rates;
    double cycles = jm_price_task(rates, effort);
    if (event->pipe == JM_PIPE_S) {
        add_record(seat, event, JM_WORK, 0)->busy = (float)cycles;
        return;
    }
    jm_record *record = record_of(seat, event, issued);
    int64_t bytes = core->task_bytes[false] + core->task_bytes[true];
    record->busy = (float)cycles;
    if (effort->is_hollow)
        seat->known_tasks[core->task_key % JM_KNOWN_TASKS] =
            (jm_known_task){core->task_key, record->busy, effort->operations};
    if (bytes) {
        record->kind = JM_TRAFFIC;
        record->traffic = (jm_traffic){.scattered = bytes};
        record->least = (float)cycles;
        record->busy = (float)((double)bytes / rates->gm_to_ub.rate);
        record->latency = (float)rates->gm_to_ub.latency;
    }
    seat->tally.vector_flops += effort->operations;
    seat->tally.read_bytes += core->task_bytes[false];
    seat->tally.written_bytes += core->task_bytes[true];
    core->task_bytes[false] = core->task_bytes[true] = 0;
}

static void on_end_task(void *seat, const jm_event *event, const jm_stamp *issued)
{
    if (!event->instruction && event->pipe != JM_PIPE_S)
        record_of(seat, event, issued)->is_open = false;
}

/* ---- Blocks ---- */

static void on_begin_block(void *state, int64_t block)
{
    ((jm_seat *)state)->block = block;
}

static void on_finish_core(void *state, int core_index)
{
    jm_seat *seat = state;
    jm_core_clock *core = &seat->cores[core_index];
    flush_scalar_work(seat, core);
    jm_record *end = append(seat, core, JM_END, JM_PIPE_S, 0);
    end->block = seat->block;
    end->issue = (float)core->arithmetic;
    core->arithmetic = 0;
}

bool jm_start_recording(jm_seat *seat)
{
    static const jm_loc nowhere = {0};
    for (int i = 0; i < JM_BLOCK_CORES; i++)
        if (!grow_records(&seat->cores[i]))
            return false;
    find_line(seat, 0, JM_PIPE_S, &nowhere, ""); /* line 0, for records that have none */
    return !seat->out_of_memory;
}

const jm_observer jm_recorder = {.meet = on_meet,
                                 .begin_block = on_begin_block,
                                 .finish_core = on_finish_core,
                                 .issue = on_issue,
                                 .signal = on_signal,
                                 .wait = on_wait,
                                 .touch = on_touch,
                                 .recall = on_recall,
                                 .effort = on_effort,
                                 .compute = on_compute,
                                 .pause = on_pause,
                                 .end_task = on_end_task,
                                 .load = on_load,
                                 .store = on_store};
