#include "ir/lex.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word_part(char c)
{
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '.' ||
           c & 0x80;
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\t' || *at == '\r'))
        at++;
    if (at < end && *at == '#')
        while (at < end && *at != '\n')
            at++;
    return at;
}

static const char *skip_word(const char *at, const char *end, bool is_number)
{
    while (at < end && (is_word_part(*at) || (is_number && (*at == '-' || *at == '+') && at[-1] == 'e')))
        at++;
    return at;
}

static const char *skip_string(jm_lexer *lexer, const char *at)
{
    for (at++; at < lexer->end && *at != '"' && *at != '\n'; at++)
        at += *at == '\\' && at + 1 < lexer->end;
    if (at == lexer->end || *at != '"')
        jm_lex_fail(lexer, "a closing quote");
    return at + 1;
}

static bool is_pair(const char *at, const char *end)
{
    return at + 1 < end &&
           ((at[1] == '=' && at[0] && strchr("=!<>", at[0])) || (at[0] == '+' && at[1] == ':'));
}

void jm_lex_next(jm_lexer *lexer)
{
    lexer->line += lexer->kind == JM_TOKEN_NEWLINE;
    const char *at = skip_blanks(lexer->rest, lexer->end), *end = lexer->end;
    lexer->text = at;
    lexer->length = 0;
    if (at == end) {
        lexer->kind = JM_TOKEN_END;
    } else if (*at == '"') {
        lexer->kind = JM_TOKEN_STRING;
        at = skip_string(lexer, at);
    } else if (*at == '%') {
        lexer->kind = JM_TOKEN_NAME;
        lexer->text = at + 1;
        at = skip_word(at + 1, end, false);
    } else if (is_word_part(*at)) {
        lexer->kind = is_digit(*at) ? JM_TOKEN_NUMBER : JM_TOKEN_WORD;
        at = skip_word(at, end, is_digit(*at));
    } else {
        lexer->kind = *at == '\n' ? JM_TOKEN_NEWLINE : JM_TOKEN_MARK;
        at += 1 + is_pair(at, end);
    }
    lexer->length = (size_t)(at - lexer->text);
    lexer->rest = at;
}

void jm_lex_fail(const jm_lexer *lexer, const char *expected)
{
    jm_loc loc = {"<ir>", lexer->line, 0};
    if (lexer->kind <= JM_TOKEN_NEWLINE || !lexer->length)
        jm_refuse(lexer->module, loc, "IR text: expected %s before the end of the line", expected);
    jm_refuse(lexer->module, loc, "IR text: expected %s, found `%s%.*s`", expected,
              lexer->kind == JM_TOKEN_NAME ? "%" : "", (int)jm_min((int64_t)lexer->length, 60), lexer->text);
}

bool jm_lex_is(const jm_lexer *lexer, const char *text)
{
    return (lexer->kind == JM_TOKEN_WORD || lexer->kind == JM_TOKEN_MARK) && *lexer->text == *text &&
           strlen(text) == lexer->length && memcmp(text, lexer->text, lexer->length) == 0;
}

bool jm_lex_accept(jm_lexer *lexer, const char *text)
{
    bool found = jm_lex_is(lexer, text);
    if (found)
        jm_lex_next(lexer);
    return found;
}

void jm_lex_expect(jm_lexer *lexer, const char *text)
{
    if (!jm_lex_accept(lexer, text))
        jm_lex_fail(lexer, text);
}

int jm_lex_choose(jm_lexer *lexer, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (jm_lex_accept(lexer, words[i]))
            return i;
    return -1;
}

int64_t jm_lex_count(jm_lexer *lexer, int64_t least, int64_t most)
{
    int64_t value = 0;
    bool valid = lexer->kind == JM_TOKEN_NUMBER && lexer->length < 19;
    for (size_t i = 0; valid && i < lexer->length; i++) {
        valid = is_digit(lexer->text[i]);
        value = 10 * value + (valid ? lexer->text[i] - '0' : 0);
    }
    if (!valid || value < least || value > most)
        jm_lex_fail(lexer, "a count within its limits");
    jm_lex_next(lexer);
    return value;
}

const char *jm_lex_string(jm_lexer *lexer)
{
    if (lexer->kind != JM_TOKEN_STRING)
        jm_lex_fail(lexer, "a string");
    char *string = jm_alloc(lexer->module->arena, lexer->length, 1), *out = string;
    const char *end = lexer->text + lexer->length - 1;
    for (const char *at = lexer->text + 1; at < end; at++) {
        if (*at != '\\') {
            *out++ = *at;
        } else if (end - at > 3 && is_digit(at[1]) && is_digit(at[2]) && is_digit(at[3])) {
            *out++ = (char)((at[1] - '0') * 64 + (at[2] - '0') * 8 + (at[3] - '0'));
            at += 3;
        } else {
            at++;
            *out++ = *at == 'n' ? '\n' : *at;
        }
    }
    jm_lex_next(lexer);
    return string;
}
