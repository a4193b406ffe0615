/* Compiles a kernel's machine IR and launches it on four tensors of float32. A statement's position is its
 * line in the text that the test wrote, counting from 1. */
#ifndef JM_TEST_LAUNCHING_H
#define JM_TEST_LAUNCHING_H

#include "base/text.h"
#include "jumar.h"
#include "test.h"

#include <stdlib.h>

enum { A, B, OUT, WORKSPACE, TENSORS, ELEMENTS = 4096 };

typedef struct kernel {
    const char *body;
    const char *module; /* the chip and options; an A2 by default */
    const char *cores;  /* one block of all three by default */
    bool has_fresh_outputs;
} kernel;

typedef struct outcome {
    jumar_status status;
    jumar_report *report;
    float tensors[TENSORS][ELEMENTS];
} outcome;

/* Appends a kernel's body, and closes the kernel. */
static inline void put_numbered(jm_text *text, const char *body)
{
    int number = 1;
    for (const char *line = body; *line; number++) {
        int length = (int)strcspn(line, "\n"), opens = line[length - 1] == '{';
        if (line[0] == '}')
            jm_text_printf(text, "%.*s\n", length, line);
        else
            jm_text_printf(text, "%.*s @0:%d%s\n", length - opens, line, number, opens ? " {" : "");
        line += length + (line[length] != '\0');
    }
    jm_text_put(text, "}\n");
}

/* Frees the text. */
static inline jumar_program *compile_text(jm_text *text)
{
    jumar_program *program = NULL;
    jumar_report *report = jumar_report_new();
    if (jumar_compile(text->bytes, text->length, NULL, &program, report) != JUMAR_OK) {
        fprintf(stderr, "%s\n%s\n", jumar_report_finding(report, 0)->message, text->bytes);
        exit(1);
    }
    jumar_report_free(report);
    jm_text_free(text);
    return program;
}

static inline jumar_program *compile_kernel(kernel k)
{
    jm_text text = {0};
    jm_text_printf(
        &text,
        "module \"k\" machine adapter %s\nfile \"k.py\"\ntensor %%A: f32[4096]\ntensor %%B: f32[4096]\n"
        "tensor %%OUT: f32[4096]\ntensor %%workspace: f32[4096]\nkernel %s {\n"
        "buffer %%a: f32[256] ub at(0)\nbuffer %%b: f32[256] ub at(1024)\nbuffer %%c: f32[256] ub at(2048)\n"
        "buffer %%bits: u8[32] ub at(3072)\nbuffer %%l: f32[16, 16] l1 nz at(0)\n"
        "buffer %%x: f32[16, 16] l0a zz at(0)\nbuffer %%y: f32[16, 16] l0b zn at(0)\n"
        "buffer %%acc: f32[16, 16] l0c acc at(0)\n",
        k.module ? k.module : "chip(\"a2\")", k.cores ? k.cores : "grid(1) cubes(1) vectors(2)");
    put_numbered(&text, k.body);
    return compile_text(&text);
}

/* A[i] is i + 1, B[i] is 1000 times that, and the other two start as -1. */
static inline void launch_into(outcome *out, const jumar_program *program, bool has_fresh_outputs,
                               jumar_launch_options options)
{
    jumar_arg args[TENSORS];
    for (int t = 0; t < TENSORS; t++) {
        for (int i = 0; i < ELEMENTS; i++)
            out->tensors[t][i] = t == A ? (float)(i + 1) : t == B ? 1000.0f * (float)(i + 1) : -1;
        args[t] = (jumar_arg){.data = out->tensors[t],
                              .bytes = sizeof out->tensors[t],
                              .rank = 1,
                              .is_fresh = has_fresh_outputs && t >= OUT,
                              .shape = {ELEMENTS}};
    }
    options.size = sizeof options;
    jumar_report_free(out->report);
    out->report = jumar_report_new();
    out->status = jumar_launch(program, args, TENSORS, &options, out->report);
}

/* The outcome lasts until the next run. */
static inline const outcome *run_with(kernel k, jumar_launch_options options)
{
    static outcome out;
    jumar_program *program = compile_kernel(k);
    launch_into(&out, program, k.has_fresh_outputs, options);
    jumar_program_free(program);
    return &out;
}

static inline const outcome *run(kernel k)
{
    return run_with(k, (jumar_launch_options){0});
}

/* Such as "error race 5 3; warning portability 2": each finding with its lines. */
static inline const char *summary(const outcome *out)
{
    static jm_text text;
    jm_text_free(&text);
    for (size_t i = 0; i < jumar_report_count(out->report); i++) {
        const jumar_finding *finding = jumar_report_finding(out->report, i);
        jm_text_printf(&text, "%s%s %s", i ? "; " : "",
                       finding->is_fatal   ? "fatal"
                       : finding->is_error ? "error"
                                           : "warning",
                       finding->kind);
        for (int j = 0; j < finding->location_count; j++)
            jm_text_printf(&text, " %d", finding->locations[j].line);
    }
    return jm_text_string(&text);
}

static inline const jumar_finding *first_finding(const outcome *out)
{
    static const jumar_finding none = {
        .message = "", .cores = "", .fix = "", .locations = {{.note = ""}, {.note = ""}}};
    return jumar_report_count(out->report) ? jumar_report_finding(out->report, 0) : &none;
}

#define CHECK_FINDS(out, expected)                                                     \
    do {                                                                               \
        const outcome *found = (out);                                                  \
        CHECK_THAT(!strcmp(summary(found), expected), "got \"%s\" %s", summary(found), \
                   first_finding(found)->message);                                     \
    } while (0)

#define CHECK_SAYS(text, part) CHECK_THAT(strstr(text, part), "got \"%s\"", text)

#endif
