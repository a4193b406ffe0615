/* What a watched CUDA kernel left in its workspace: the records of printf and dump, which are replayed
 * through the virtual NPU's own formatting, and the fault that stopped it. */
#include "api/cuda.h"
#include "npu/print.h"

#include <stdlib.h>

typedef struct replay {
    const jumar_cuda *cuda;
    const jm_cuda_kernel *kernel;
    jumar_report *report;
} replay;

static bool is_twin(const jm_buffer *a, const jm_buffer *b)
{
    return a->space == b->space && strcmp(a->name, b->name) == 0 && jm_same_loc(a->loc, b->loc);
}

/* Printed addresses are those on the chip, which only machine IR knows. */
static const jm_buffer *in_machine_ir(const jumar_cuda *cuda, const jm_buffer *buffer)
{
    int earlier = 0;
    for (int id = 0; id < buffer->id; id++)
        earlier += is_twin(cuda->module->buffers.items[id], buffer);
    JM_EACH (other, cuda->program->module->buffers)
        if (is_twin(*other, buffer) && earlier-- == 0)
            return *other;
    return buffer;
}

static jm_placement placement_of(const jumar_cuda *cuda, const jm_buffer *named)
{
    const jm_buffer *buffer = in_machine_ir(cuda, named);
    jm_placement place = {.name = buffer->name,
                          .space = buffer->space,
                          .dtype = buffer->dtype,
                          .tensor = buffer->storage->param};
    if (jm_is_on_chip(buffer->space)) {
        place.address = buffer->storage->address;
        place.bytes = place.version_bytes = jm_version_bytes(buffer->storage);
        place.tiling = jm_buffer_tiling(buffer);
        place.rank = buffer->rank;
        for (int d = 0; d < buffer->rank; d++)
            place.shape[d] = buffer->shape[d]->value.i;
    }
    return place;
}

static void name_core(jm_diag diag, unsigned core)
{
    if (core % JM_CUDA_CORES == 0)
        jm_seen_on(diag, "the cube core of block %u", core / JM_CUDA_CORES);
    else
        jm_seen_on(diag, "vector core %u of block %u", core % JM_CUDA_CORES - 1, core / JM_CUDA_CORES);
}

static jumar_status print_record(const replay *r, const jm_cuda_record *record, jm_text *out)
{
    const jm_stmt *stmt = r->kernel->sites.items[record->site];
    jm_operand *operands = calloc((size_t)stmt->arg_count, sizeof *operands);
    jm_placement *places = calloc((size_t)stmt->arg_count, sizeof *places);
    jumar_status status = operands && places ? JUMAR_OK : JUMAR_NO_MEMORY;
    const int64_t *words = (const int64_t *)(record + 1);
    for (int i = 0; i < stmt->arg_count && status == JUMAR_OK; i++) {
        const jm_arg *arg = &stmt->args[i];
        if (arg->ref) {
            places[i] = placement_of(r->cuda, arg->ref->buffer);
            operands[i].view = (jm_view){&places[i], words[1], words[0], 1, 1, 1, 1};
        } else if (arg->expr) {
            operands[i] =
                (jm_operand){.dtype = arg->expr->dtype, .scalar = jm_scalar_load(arg->expr->dtype, words)};
        } else {
            operands[i] = (jm_operand){.dtype = JM_TEXT_OPERAND, .text = arg->text};
        }
        words += arg->text ? 0 : 2;
    }

    jm_instruction instruction = {
        .op = stmt->op, .operand_count = stmt->arg_count, .operands = operands, .loc = &stmt->loc};
    jm_text problem = {0};
    if (status == JUMAR_OK && stmt->op == JM_OP_DUMP) {
        jm_print_dump(out, &instruction, words, record->data_bytes / (unsigned)jm_size_of(places[0].dtype));
    } else if (status == JUMAR_OK && !jm_print_values(out, &instruction, &problem)) {
        jm_diag diag = jm_report(r->report, JM_FATAL, JM_INVALID, stmt->loc, "%s", jm_text_string(&problem));
        jm_fix(diag, "%s", JM_PRINTF_FIX);
        name_core(diag, record->core);
        status = JUMAR_REFUSED;
    }
    jm_text_free(&problem);
    free(operands);
    free(places);
    return out->failed ? JUMAR_NO_MEMORY : status;
}

static bool starts_record(const uint8_t *log, size_t bytes, size_t offset)
{
    const jm_cuda_record *record = (const jm_cuda_record *)(log + offset);
    return offset + sizeof *record <= bytes && record->bytes && record->bytes <= bytes - offset;
}

static int by_turn(const void *a, const void *b)
{
    const jm_cuda_record *x = *(const jm_cuda_record *const *)a, *y = *(const jm_cuda_record *const *)b;
    const uint64_t keys[][2] = {{x->turn, y->turn}, {x->site, y->site}, {x->lane, y->lane}};
    for (int i = 0; i < JM_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return (x > y) - (x < y);
}

static jumar_status print_records(const replay *r, const uint8_t *log, size_t bytes, jm_printout *printouts)
{
    const jm_cuda_record **records =
        (const jm_cuda_record **)calloc(bytes / sizeof **records + 1, sizeof *records);
    if (!records)
        return JUMAR_NO_MEMORY;
    size_t count = 0;
    for (size_t offset = 0; starts_record(log, bytes, offset); offset += records[count++]->bytes)
        records[count] = (const jm_cuda_record *)(log + offset);
    qsort((void *)records, count, sizeof *records, by_turn);
    jumar_status status = JUMAR_OK;
    for (size_t i = 0; i < count && status == JUMAR_OK; i++)
        if (printouts[records[i]->core].text.length <= JM_OUTPUT_BYTES)
            status = print_record(r, records[i], &printouts[records[i]->core].text);
    free((void *)records);
    return status;
}

static jumar_status print_log(const replay *r, const uint8_t *log, size_t bytes, unsigned blocks)
{
    size_t cores = (size_t)blocks * JM_CUDA_CORES, count = 0;
    jm_printout *printouts = calloc(cores, sizeof *printouts);
    if (!printouts)
        return JUMAR_NO_MEMORY;
    jumar_status status = print_records(r, log, bytes, printouts);

    for (size_t core = 0; core < cores; core++) {
        jm_printout printout = {(int64_t)core / JM_CUDA_CORES, (int)(core % JM_CUDA_CORES),
                                printouts[core].text};
        if (printout.text.length)
            printouts[count++] = printout;
        else
            jm_text_free(&printout.text);
    }
    const jm_module *module = r->cuda->module;
    jm_launch launch = {.name = module->name,
                        .chip = module->chip,
                        .blocks = blocks,
                        .cubes = r->kernel->source->cubes,
                        .vectors = r->kernel->source->vectors};
    jm_show_printouts(&r->report->output, &launch, printouts, count);
    for (size_t i = 0; i < count; i++)
        jm_text_free(&printouts[i].text);
    free(printouts);
    return status;
}

static void report_fault(const replay *r, const jm_cuda_status *status)
{
    const jm_stmt *stmt = r->kernel->sites.items[status->fault_site - 1];
    jm_diag diag;
    if (status->is_deadlock) {
        diag = jm_report(r->report, JM_FATAL, JM_DEADLOCK, stmt->loc,
                         "this wait can never end: no core is left to signal it");
    } else if (stmt->op == JM_OP_ASSERT) {
        const char *message = stmt->args[1].text;
        diag = jm_report(r->report, JM_FATAL, JM_INVALID, stmt->loc, "assertion failed%s%s",
                         *message ? ": " : "", message);
    } else {
        diag = jm_report(r->report, JM_FATAL, JM_INVALID, stmt->loc,
                         "there is no cross-core flag with this id and mode");
    }
    name_core(diag, status->fault_core);
    if (stmt->op != JM_OP_ASSERT)
        jm_fix(diag, "run it with --engine cpu, which says why");
}

jumar_status jumar_cuda_finish(const jumar_cuda *cuda, size_t index, const jumar_cuda_launch *launch,
                               int (*read)(void *context, void *to, int64_t offset, int64_t bytes),
                               void *context, jumar_report *report)
{
    if (!jumar_cuda_kernel_at(cuda, index) || !launch->zeroed_bytes)
        return JUMAR_OK;
    replay r = {.cuda = cuda, .kernel = &cuda->kernels[index], .report = report};
    jm_cuda_header header;
    jm_cuda_status state = {0};
    memcpy(&header, launch->arguments, sizeof header);
    bool is_read = !read(context, &state, 0, offsetof(jm_cuda_status, stalled));
    size_t bytes = is_read ? (size_t)jm_min((int64_t)state.logged_bytes, (int64_t)header.log_bytes) : 0;
    uint8_t *log = bytes ? malloc(bytes) : NULL;
    jumar_status status = bytes && !log ? JUMAR_NO_MEMORY : JUMAR_OK;
    if (log)
        is_read = !read(context, log, (int64_t)header.log_offset, (int64_t)bytes);
    if (log && is_read)
        status = print_log(&r, log, bytes, header.blocks);
    free(log);

    if (state.logged_bytes > header.log_bytes)
        jm_text_put(&report->output, "[the GPU's log is full; the rest of the output is dropped]\n");
    if (!is_read)
        jm_report(report, JM_FATAL, JM_INVALID, r.kernel->source->loc,
                  "the kernel's workspace could not be read from the GPU");
    else if (state.fault_site)
        report_fault(&r, &state);
    return !is_read || state.fault_site ? JUMAR_REFUSED : status;
}
