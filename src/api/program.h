/* A compiled program, behind the public API. */
#ifndef JM_API_PROGRAM_H
#define JM_API_PROGRAM_H

#include "base/entry.h"
#include "ir/ir.h"

struct jumar_program {
    jm_arena arena;
    jm_module *module; /* machine IR */
    jm_text machine_ir;
    jumar_param *params;
    const bool *steers;    /* by buffer id */
    const jm_loc **stores; /* for jm_stores_of */
    const struct jm_bytecode *bytecode;
    const char *source; /* the IR as it was given */
    size_t source_length;
    /* Where a launch decides sizes: what is compiled from it when a tensor first is large. */
    bool may_need_wide;
    jumar_program *_Atomic wide;
};

/* For each parameter, the kernel's first statement that may write it, or NULL. */
static inline const jm_loc *const *jm_stores_of(const jumar_program *program, int kernel)
{
    return program->stores + (size_t)kernel * (size_t)program->module->params.count;
}

/* outputs.c. After a call whose findings are the report's from `first` on. `is_stored` is by parameter. */
void jm_check_outputs(const jumar_program *program, const jumar_arg *args, const bool *is_stored,
                      jumar_report *report, size_t first);

/* Whether these arguments need the program's twin with 64-bit indices. */
bool jm_needs_wide(const jumar_program *program, const jumar_arg *args, size_t count);
/* Compiles that twin. */
jumar_status jm_compile_wide(const jumar_program *program, jumar_program **wide, jumar_report *report);

#endif
