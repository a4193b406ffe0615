/* An exception dump as a file. One description of the layout serves for writing and for reading, and every
 * field names its range, so a dump that was read is safe to follow. */
#include "base/dtype.h"
#include "dump/dump.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAGIC "JUMARDMP"
enum { VERSION = 1, WORD = 8 };

typedef struct stream {
    FILE *file; /* when writing */
    const uint8_t *bytes;
    size_t length, at;
    jm_arena *arena;
    const char *flaw; /* the first thing that was wrong; nothing more is read then */
    size_t flaw_at;
    bool out_of_memory;
} stream;

static bool require(stream *self, bool holds, const char *flaw)
{
    if (!holds && !self->flaw) {
        self->flaw = flaw;
        self->flaw_at = self->at;
    }
    return !self->flaw;
}

/* Bytes, padded to whole words. Returns where they are, or NULL after a flaw. */
static const void *pass_bytes(stream *self, const void *bytes, int64_t count)
{
    static const uint8_t zeros[WORD];
    size_t padding = -(size_t)count % WORD;
    if (self->flaw)
        return NULL;
    if (self->file) {
        bool is_written = (!count || (bytes && fwrite(bytes, (size_t)count, 1, self->file))) &&
                          (!padding || fwrite(zeros, padding, 1, self->file));
        return require(self, is_written, "it cannot be written") ? bytes : NULL;
    }
    if (!require(self, (size_t)count + padding <= self->length - self->at, "it ends too soon"))
        return NULL;
    self->at += (size_t)count + padding;
    return self->bytes + self->at - padding - count;
}

/* Returns the value that was written or read; `least` after a flaw. */
static int64_t pass_number(stream *self, int64_t value, int64_t least, int64_t most)
{
    const void *bytes = pass_bytes(self, &value, WORD);
    if (bytes && !self->file)
        memcpy(&value, bytes, WORD);
    return require(self, value >= least && value <= most, "a number is out of range") ? value : least;
}

static const char *pass_text(stream *self, const char *text)
{
    int64_t size = pass_number(self, self->file ? (int64_t)strlen(text) + 1 : 0, 1, INT64_MAX);
    text = pass_bytes(self, text, size);
    return require(self, text && !text[size - 1], "a string has no end") ? text : "";
}

/* Each item takes at least three words of the file, which bounds what a damaged count can allocate. */
static void *pass_list(stream *self, void *items, int32_t *count, size_t size)
{
    int64_t most = self->file ? INT32_MAX : jm_min(INT32_MAX, (int64_t)(self->length / WORD / 3));
    *count = (int32_t)pass_number(self, *count, 0, most);
    if (!self->file)
        items = jm_alloc(self->arena, (size_t)*count, size);
    if (items || self->file)
        return items;
    self->out_of_memory = true;
    require(self, false, "memory ran out");
    *count = 0;
    return NULL;
}

#define NUMBER(field, least, most) ((field) = pass_number(self, field, least, most))
#define TEXT(field) ((field) = pass_text(self, field))
#define LIST(items, count) ((items) = pass_list(self, items, &(count), sizeof *(items)))

/* Returns the size of an element. */
static int64_t pass_dtype(stream *self, const char **dtype)
{
    TEXT(*dtype);
    jm_dtype known = jm_dtype_named(*dtype, JM_DTYPE_COUNT);
    return require(self, known < JM_DTYPE_COUNT, "a dtype is unknown") ? jm_size_of(known) : 1;
}

static void pass_memory(stream *self, jumar_dump_memory *memory)
{
    NUMBER(memory->bytes, 1, INT64_MAX);
    NUMBER(memory->phase, 0, JM_DUMP_ALIGNMENT - 1);
    memory->after = pass_bytes(self, memory->after, memory->bytes);
    if (pass_number(self, memory->before != NULL, 0, 1))
        memory->before = pass_bytes(self, memory->before, memory->bytes);
}

static void pass_arg(stream *self, jumar_dump_arg *kept, const jumar_dump *dump)
{
    jumar_arg *arg = &kept->arg;
    TEXT(kept->name);
    pass_dtype(self, &kept->dtype);
    NUMBER(kept->role, JUMAR_INPUT, JUMAR_ADDRESSES);
    NUMBER(kept->memory, -1, dump->memory_count - 1);
    int64_t room = kept->memory < 0 ? 0 : dump->memories[kept->memory].bytes;
    NUMBER(kept->offset, 0, room);
    NUMBER(arg->bytes, 0, room - kept->offset);
    NUMBER(arg->is_fresh, 0, 1);
    NUMBER(arg->rank, 0, JUMAR_MAX_RANK);
    for (int d = 0; d < arg->rank; d++) {
        NUMBER(arg->shape[d], 0, INT64_MAX);
        NUMBER(arg->strides[d], 0, INT64_MAX);
    }
    NUMBER(arg->integer, INT64_MIN, INT64_MAX);
    jm_scalar real = {.f64 = arg->real};
    NUMBER(real.i, INT64_MIN, INT64_MAX);
    arg->real = real.f64;
}

static void pass_buffer(stream *self, jumar_dump_buffer *buffer)
{
    TEXT(buffer->name);
    int64_t bytes = pass_dtype(self, &buffer->dtype);
    TEXT(buffer->memory);
    NUMBER(buffer->core, 0, 2);
    NUMBER(buffer->address, 0, INT32_MAX);
    bytes *= NUMBER(buffer->versions, 1, INT32_MAX / bytes);
    NUMBER(buffer->rank, 0, JUMAR_MAX_RANK);
    for (int d = 0; d < buffer->rank; d++)
        bytes *= NUMBER(buffer->shape[d], 0, INT32_MAX / jm_max(bytes, 1));
    buffer->bytes = bytes;
    buffer->data = pass_bytes(self, buffer->data, bytes);
}

static void pass_finding(stream *self, jumar_dump_finding *kept)
{
    jumar_finding *finding = &kept->finding;
    TEXT(finding->kind);
    NUMBER(finding->is_error, 0, 1);
    NUMBER(finding->is_fatal, 0, 1);
    TEXT(finding->message);
    TEXT(finding->cores);
    TEXT(finding->fix);
    NUMBER(finding->location_count, 0, JUMAR_MAX_LOCATIONS);
    for (int i = 0; i < finding->location_count; i++) {
        jumar_location *at = &finding->locations[i];
        TEXT(at->file);
        NUMBER(at->line, 0, INT32_MAX);
        NUMBER(at->column, 0, INT32_MAX);
        TEXT(at->note);
        TEXT(kept->lines[i]);
    }
}

/* Everything after the magic word and the version. Writing stores each field's own value back. */
static void pass_dump(stream *self, jumar_dump *dump)
{
    TEXT(dump->writer);
    TEXT(dump->name);
    TEXT(dump->chip);
    TEXT(dump->machine_ir);
    NUMBER(dump->no_check, 0, 1);
    NUMBER(dump->poison, 0, 1);
    NUMBER(dump->schedule, JUMAR_SCHEDULE_PROGRAM, JUMAR_SCHEDULE_RANDOM);
    dump->seed = (uint64_t)pass_number(self, (int64_t)dump->seed, INT64_MIN, INT64_MAX);
    LIST(dump->findings, dump->finding_count);
    for (int i = 0; i < dump->finding_count; i++)
        pass_finding(self, &dump->findings[i]);
    NUMBER(dump->fault, 0, dump->finding_count - 1);
    NUMBER(dump->block, 0, INT64_MAX);
    LIST(dump->buffers, dump->buffer_count);
    for (int i = 0; i < dump->buffer_count; i++)
        pass_buffer(self, &dump->buffers[i]);
    LIST(dump->memories, dump->memory_count);
    for (int i = 0; i < dump->memory_count; i++)
        pass_memory(self, &dump->memories[i]);
    LIST(dump->args, dump->arg_count);
    for (int i = 0; i < dump->arg_count; i++)
        pass_arg(self, &dump->args[i], dump);
}

void jumar_dump_free(jumar_dump *dump)
{
    jm_dump *whole = (jm_dump *)dump;
    if (!whole)
        return;
    jm_arena_free(&whole->arena);
    jm_arena_free(&whole->scene);
    jumar_report_clear(&whole->findings);
    free(whole);
}

/* Closes the descriptor. */
static int write_to(int descriptor, jumar_dump *dump)
{
    stream out = {.file = fdopen(descriptor, "wb")};
    if (!out.file) {
        int error = errno;
        close(descriptor);
        return error;
    }
    pass_bytes(&out, MAGIC, WORD);
    pass_number(&out, VERSION, VERSION, VERSION);
    pass_dump(&out, dump);
    int error = ferror(out.file) || fflush(out.file) || fsync(descriptor) ? errno : out.flaw ? EINVAL : 0;
    return fclose(out.file) && !error ? errno : error;
}

int jumar_dump_write(jumar_dump *dump, const char *path)
{
    jm_text draft = {0};
    jm_text_printf(&draft, "%s.draft-XXXXXX", path);
    int descriptor = draft.failed ? -1 : mkstemp(draft.bytes);
    int error = draft.failed ? ENOMEM : descriptor < 0 ? errno : write_to(descriptor, dump);
    if (!error && rename(draft.bytes, path))
        error = errno;
    if (error && descriptor >= 0)
        unlink(draft.bytes);
    jm_text_free(&draft);
    return error;
}

static bool read_header(stream *in, jumar_report *report)
{
    const void *magic = pass_bytes(in, MAGIC, WORD);
    if (!magic || memcmp(magic, MAGIC, WORD) != 0) {
        jm_fix(jm_report(report, JM_FATAL, JM_INVALID, (jm_loc){0}, "this is not a dump that Jumar wrote"),
               "read a dump from a real NPU with CANN's msaicerr");
        return false;
    }
    int64_t version = pass_number(in, 0, 1, INT64_MAX);
    if (version > VERSION)
        jm_fix(jm_report(report, JM_FATAL, JM_INVALID, (jm_loc){0},
                         "the dump's format is version %lld, and this Jumar reads up to version %d",
                         (long long)version, VERSION),
               "upgrade Jumar");
    return version <= VERSION;
}

jumar_status jumar_dump_read(const void *bytes, size_t length, jumar_dump **dump, jumar_report *report)
{
    stream in = {.bytes = bytes, .length = length};
    *dump = NULL;
    if (!read_header(&in, report))
        return JUMAR_REFUSED;
    jm_dump *whole = calloc(1, sizeof *whole);
    if (!whole)
        return JUMAR_NO_MEMORY;
    in.arena = &whole->arena;
    pass_dump(&in, &whole->contents);
    if (require(&in, in.at == length, "something follows its end")) {
        *dump = &whole->contents;
        return JUMAR_OK;
    }
    jumar_dump_free(&whole->contents);
    if (in.out_of_memory)
        return JUMAR_NO_MEMORY;
    jm_fix(jm_report(report, JM_FATAL, JM_INVALID, (jm_loc){0}, "the dump is damaged near byte %zu: %s",
                     in.flaw_at, in.flaw),
           "copy it again, as a binary file");
    return JUMAR_REFUSED;
}
