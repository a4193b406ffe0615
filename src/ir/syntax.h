/* What the parser and the printer share: the words of the text form. Each list ends with NULL. */
#ifndef JM_IR_SYNTAX_H
#define JM_IR_SYNTAX_H

#include "ir/ir.h"

extern const char *const jm_stage_texts[], *const jm_dialect_texts[], *const jm_option_texts[];
extern const char *const jm_layout_texts[], *const jm_builtin_texts[], *const jm_task_texts[];
extern const char *const jm_core_texts[];

typedef struct jm_infix {
    const char *text;
    jm_fn fn;
    int precedence; /* from 1; higher binds tighter */
} jm_infix;

extern const jm_infix jm_infixes[];

#endif
