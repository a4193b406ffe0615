/* What the two halves of the parser share: parse_expr.c reads values, and parse.c lines. */
#ifndef JM_IR_PARSER_H
#define JM_IR_PARSER_H

#include "base/names.h"
#include "ir/lex.h"
#include "ir/syntax.h"

typedef struct jm_parser {
    jm_lexer lexer;
    jm_module *module;
    jm_names names; /* 2 * id + 1 for a variable, 2 * id + 2 for a buffer */
    JM_LIST(const char *) files;
    jm_kernel *kernel;
    jm_loc loc; /* of the line being read */
    int depth, nesting, statements;
} jm_parser;

/* What the current token names, if it is a name of that kind. */
jm_var *jm_peek_var(jm_parser *parser);
jm_buffer *jm_peek_buffer(jm_parser *parser);

jm_dtype jm_parse_dtype(jm_parser *parser);
const jm_expr *jm_parse_expr(jm_parser *parser);
const jm_expr *jm_parse_index(jm_parser *parser);
const jm_ref *jm_parse_element(jm_parser *parser);
const jm_ref *jm_parse_operand(jm_parser *parser);

#endif
