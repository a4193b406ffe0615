/* Any bytes as an exception dump. One that is accepted must be safe to follow to its last byte, and to
 * replay. */
#include "../c/files.h"
#include "fuzz.h"
#include "jumar.h"

#include <stdlib.h>

static void keep_memory(jm_text *copy, const void *bytes, int64_t count)
{
    if (bytes)
        jm_text_append(copy, bytes, (size_t)count);
}

static void keep_finding(jm_text *copy, const jumar_dump_finding *kept)
{
    const jumar_finding *finding = &kept->finding;
    jm_text_printf(copy, "%s%s%s%s", finding->kind, finding->message, finding->cores, finding->fix);
    for (int i = 0; i < finding->location_count; i++)
        jm_text_printf(copy, "%s%s%s", finding->locations[i].file, finding->locations[i].note,
                       kept->lines[i]);
}

/* Copying everything lets a sanitizer judge every pointer and size. */
static void follow(const jumar_dump *dump)
{
    jm_text copy = {0};
    jm_text_printf(&copy, "%s%s%s%s", dump->writer, dump->name, dump->chip, dump->machine_ir);
    keep_finding(&copy, &dump->findings[dump->fault]);
    for (int i = 0; i < dump->finding_count; i++)
        keep_finding(&copy, &dump->findings[i]);
    for (const jumar_dump_buffer *buffer = dump->buffers; buffer < dump->buffers + dump->buffer_count;
         buffer++) {
        jm_text_printf(&copy, "%s%s%s", buffer->name, buffer->dtype, buffer->memory);
        keep_memory(&copy, buffer->data, buffer->bytes);
    }
    for (int i = 0; i < dump->memory_count; i++)
        keep_memory(&copy, dump->memories[i].before, dump->memories[i].bytes);
    for (const jumar_dump_arg *kept = dump->args; kept < dump->args + dump->arg_count; kept++) {
        jm_text_printf(&copy, "%s%s", kept->name, kept->dtype);
        if (kept->memory >= 0)
            keep_memory(&copy, (const char *)dump->memories[kept->memory].after + kept->offset,
                        kept->arg.bytes);
    }
    jm_text_free(&copy);
}

bool fuzz_one(const uint8_t *data, size_t size)
{
    jumar_report *report = jumar_report_new();
    jumar_dump *dump = NULL;
    bool is_accepted = jumar_dump_read(data, size, &dump, report) == JUMAR_OK;
    if (is_accepted) {
        follow(dump);
        jumar_dump_replay(
            dump, &(jumar_launch_options){sizeof(jumar_launch_options), .threads = 1, .poll = fuzz_stop},
            report);
    } else if (dump || !jumar_report_count(report)) {
        abort();
    }
    jumar_dump_free(dump);
    jumar_report_free(report);
    return is_accepted;
}

void fuzz_seeds(void (*add)(const void *data, size_t size))
{
    jm_text dump = read_file("dumps/version_1.dump");
    add(dump.bytes, dump.length);
    jm_text_free(&dump);
}
