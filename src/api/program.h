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
    const bool *steers; /* by buffer id */
    const struct jm_bytecode *bytecode;
    const char *source; /* the IR as it was given */
    size_t source_length;
    /* Where a launch decides sizes: what is compiled from it when a tensor first is large. */
    bool may_need_wide;
    jumar_program *_Atomic wide;
};

/* Whether these arguments need the program's twin with 64-bit indices. */
bool jm_needs_wide(const jumar_program *program, const jumar_arg *args, size_t count);
/* Compiles that twin. */
jumar_status jm_compile_wide(const jumar_program *program, jumar_program **wide, jumar_report *report);

#endif
