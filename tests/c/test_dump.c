/* Exception dumps: what a launch keeps, the file, and damage to it. */
#include "files.h"
#include "launching.h"

#include <errno.h>
#include <unistd.h>

/* Doubles the start of A in place, and stores that to OUT at an index that depends on the new value. */
static const kernel straying = {"vector {\n"
                                "load %a[0]{1, 8, 8}, %A[0]{1, 8, 8}\n"
                                "barrier all\n"
                                "add %a[0]{1, 8, 8}, %a[0]{1, 8, 8}, %a[0]{1, 8, 8}\n"
                                "barrier all\n"
                                "store %A[0]{1, 8, 8}, %a[0]{1, 8, 8}, replace\n"
                                "barrier all\n"
                                "store %OUT[i32(%a[0]) * 2046]{1, 8, 8}, %a[0]{1, 8, 8}, replace\n"
                                "}",
                                .cores = "grid(1) vectors(1)"};

static jm_text as_bytes(jumar_dump *dump)
{
    const char *folder = getenv("TMPDIR");
    char path[1024];
    snprintf(path, sizeof path, "%s/jumar-test-dump-%ld", folder ? folder : "/tmp", (long)getpid());
    CHECK(jumar_dump_write(dump, path) == 0);
    jm_text bytes = read_file(path);
    unlink(path);
    return bytes;
}

static void check_replay(const jm_text *bytes)
{
    jumar_dump *dump;
    jumar_report *report = jumar_report_new();
    CHECK(jumar_dump_read(bytes->bytes, bytes->length, &dump, report) == JUMAR_OK);
    if (dump) {
        const jumar_finding *fault = &dump->findings[dump->fault].finding;
        jumar_dump_replay(dump, NULL, report);
        const jumar_finding *again = jumar_report_finding(report, 0);
        CHECK(again && !strcmp(again->message, fault->message) &&
              !strcmp(again->locations[0].note, fault->locations[0].note));
    }
    jumar_dump_free(dump);
    jumar_report_free(report);
}

static void test_a_launch(void)
{
    static outcome out;
    jumar_dump *dump;
    jumar_program *program = compile_kernel(straying);
    launch_into(&out, program, false, (jumar_launch_options){.dump = &dump});
    CHECK_FINDS(&out, "error out-of-bounds 8");
    CHECK(dump != NULL);
    if (dump) {
        const jumar_dump_memory *memory = &dump->memories[dump->args[A].memory];
        CHECK(((const float *)memory->before)[1] == 2 && ((const float *)memory->after)[1] == 4);
        CHECK(!dump->memories[dump->args[B].memory].before && dump->args[OUT].role == JUMAR_OUTPUT);
        CHECK(!strcmp(dump->buffers[0].name, "a") && ((const float *)dump->buffers[0].data)[7] == 16);
        CHECK(jumar_dump_write(dump, "no such folder/dump") == ENOENT);
        jm_text bytes = as_bytes(dump);
        check_replay(&bytes);
        jm_text_free(&bytes);
    }
    jumar_dump_free(dump);
    jumar_program_free(program);

    CHECK_FINDS(run_with((kernel){.body = "vector {\nbarrier all\n}"}, (jumar_launch_options){.dump = &dump}),
                "");
    CHECK(dump == NULL);
}

/* On an exact copy, so that a sanitizer sees any read past the end. */
static jumar_status read_part(const jm_text *bytes, size_t length)
{
    char *copy = malloc(length + !length);
    jumar_dump *dump = NULL;
    jumar_report *report = jumar_report_new();
    jumar_status status =
        copy ? jumar_dump_read(memcpy(copy, bytes->bytes, length), length, &dump, report) : JUMAR_NO_MEMORY;
    CHECK(status == JUMAR_OK ? dump != NULL : !dump && jumar_report_count(report) == 1);
    jumar_dump_free(dump);
    jumar_report_free(report);
    free(copy);
    return status;
}

static void test_a_file_of_version_1(void)
{
    jm_text bytes = read_file("dumps/version_1.dump");
    check_replay(&bytes);
    for (size_t at = 0; at < bytes.length; at++) {
        CHECK_THAT(read_part(&bytes, at) == JUMAR_REFUSED, "cut at %zu", at);
        bytes.bytes[at] ^= 0x55;
        jumar_status status = read_part(&bytes, bytes.length);
        CHECK(status == JUMAR_REFUSED || (status == JUMAR_OK && at >= 16));
        bytes.bytes[at] ^= 0x55;
    }
    jm_text_free(&bytes);
}

int main(void)
{
    test_a_launch();
    test_a_file_of_version_1();
    return test_status();
}
