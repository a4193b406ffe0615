/* Compiles and launches machine IR for the VM's tests. */
#ifndef JM_TEST_VM_HARNESS_H
#define JM_TEST_VM_HARNESS_H

#include "base/diag.h"
#include "test.h"

#define MODULE "module \"test\" machine mainline chip(\"950\")\nfile \"test.py\"\n"
#define KERNEL "kernel grid(1) vectors(1) {\n"
#define TENSOR(array)                                         \
    {                                                         \
        (array), sizeof(array), 1, .shape = {JM_COUNT(array)} \
    }

typedef struct outcome {
    jumar_status status;
    size_t findings;
    char kind[32], message[256]; /* of the first */
    int line;
} outcome;

static inline outcome summarize(jumar_status status, jumar_report *report)
{
    outcome result = {status, jumar_report_count(report), "", "", 0};
    const jumar_finding *first = jumar_report_finding(report, 0);
    if (first) {
        snprintf(result.kind, sizeof result.kind, "%s", first->kind);
        snprintf(result.message, sizeof result.message, "%s", first->message);
        result.line = first->location_count ? first->locations[0].line : 0;
    }
    jumar_report_free(report);
    return result;
}

static inline outcome launch_with(const char *text, const jumar_arg *args, size_t count,
                                  jumar_launch_options options)
{
    jumar_report *report = jumar_report_new();
    jumar_program *program = NULL;
    jumar_status status = jumar_compile(text, strlen(text), NULL, &program, report);
    options.size = sizeof options;
    if (status == JUMAR_OK)
        status = jumar_launch(program, args, count, &options, report);
    jumar_program_free(program);
    return summarize(status, report);
}

static inline outcome launch(const char *text, const jumar_arg *args, size_t count)
{
    return launch_with(text, args, count, (jumar_launch_options){.threads = 1});
}

static inline bool is_clean(outcome result)
{
    if (result.findings)
        fprintf(stderr, "%s: %s\n", result.kind, result.message);
    return result.status == JUMAR_OK && !result.findings;
}

static inline bool is_refused(outcome result, const char *words)
{
    return result.status == JUMAR_REFUSED && strstr(result.message, words);
}

static inline bool has_found(outcome result, const char *kind, int line)
{
    return result.findings && strcmp(result.kind, kind) == 0 && result.line == line;
}

#endif
