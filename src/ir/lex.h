/* The tokens of IR text. */
#ifndef JM_IR_LEX_H
#define JM_IR_LEX_H

#include "ir/ir.h"

typedef enum jm_token_kind {
    JM_TOKEN_END,
    JM_TOKEN_NEWLINE,
    JM_TOKEN_WORD,
    JM_TOKEN_NAME, /* the text leaves out the % */
    JM_TOKEN_NUMBER,
    JM_TOKEN_STRING, /* the text keeps its quotes and escapes */
    JM_TOKEN_MARK
} jm_token_kind;

/* Copy it to look ahead. */
typedef struct jm_lexer {
    jm_module *module;
    const char *rest, *end;
    int line;
    jm_token_kind kind;
    const char *text;
    size_t length;
} jm_lexer;

void jm_lex_next(jm_lexer *lexer);
_Noreturn void jm_lex_fail(const jm_lexer *lexer, const char *expected);

/* These take the current token when it is the given word or mark. */
bool jm_lex_is(const jm_lexer *lexer, const char *text);
bool jm_lex_accept(jm_lexer *lexer, const char *text);
void jm_lex_expect(jm_lexer *lexer, const char *text);
/* The position of the current word in a list that ends with NULL; -1, taking nothing, if it is not there. */
int jm_lex_choose(jm_lexer *lexer, const char *const *words);

int64_t jm_lex_count(jm_lexer *lexer, int64_t least, int64_t most);
const char *jm_lex_string(jm_lexer *lexer);

#endif
