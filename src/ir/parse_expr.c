/* Reads expressions and references. */
#include "ir/parser.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static int lookup(jm_parser *parser)
{
    const jm_lexer *lexer = &parser->lexer;
    if (lexer->kind != JM_TOKEN_NAME)
        return 0;
    return *jm_name_slot(parser->module->arena, &parser->names, lexer->text, lexer->length);
}

jm_var *jm_peek_var(jm_parser *parser)
{
    int code = lookup(parser);
    return code % 2 ? parser->module->vars.items[code / 2] : NULL;
}

jm_buffer *jm_peek_buffer(jm_parser *parser)
{
    int code = lookup(parser);
    return code && code % 2 == 0 ? parser->module->buffers.items[code / 2 - 1] : NULL;
}

static int accept_dtype(jm_parser *parser)
{
    for (int dtype = 0; dtype < JM_DTYPE_COUNT; dtype++)
        if (jm_lex_accept(&parser->lexer, jm_dtypes[dtype].text))
            return dtype;
    return -1;
}

jm_dtype jm_parse_dtype(jm_parser *parser)
{
    int dtype = accept_dtype(parser);
    if (dtype < 0)
        jm_lex_fail(&parser->lexer, "a dtype");
    return (jm_dtype)dtype;
}

/* The point is folded into the exponent, since strtod reads it as the locale spells it. */
static bool read_real(const char *text, double *value)
{
    if (strcmp(text, "inf") == 0 || strcmp(text, "nan") == 0) {
        *value = *text == 'i' ? INFINITY : NAN;
        return true;
    }
    int whole = (int)strspn(text, "0123456789");
    const char *fraction = text + whole + (text[whole] == '.');
    int places = (int)strspn(fraction, "0123456789");
    char *end = (char *)fraction + places, plain[96];
    long exponent = *end == 'e' ? strtol(end + 1, &end, 10) : 0;
    if (*end || exponent < -9999 || exponent > 9999)
        return false;
    snprintf(plain, sizeof plain, "%.*s%.*se%ld", whole, text, places, fraction, exponent - places);
    *value = strtod(plain, NULL);
    return true;
}

static const jm_expr *parse_number(jm_parser *parser, bool negative)
{
    jm_lexer *lexer = &parser->lexer;
    char text[64] = "", *end = text;
    bool is_special = jm_lex_is(lexer, "inf") || jm_lex_is(lexer, "nan");
    if ((lexer->kind != JM_TOKEN_NUMBER && !is_special) || lexer->length >= sizeof text)
        jm_lex_fail(lexer, "a number");
    memcpy(text, lexer->text, lexer->length);
    errno = 0;
    uint64_t whole = strtoull(text, &end, 10);
    bool is_integer = !*end && !errno;
    double real;
    if (!read_real(text, &real))
        jm_lex_fail(lexer, "a number");
    jm_lex_next(lexer);

    whole = negative ? 0 - whole : whole;
    if (!jm_lex_accept(lexer, ":") && is_integer)
        return jm_int(parser->module, (int64_t)whole);
    jm_dtype dtype = lexer->kind == JM_TOKEN_WORD && lexer->text[-1] == ':' ? jm_parse_dtype(parser) : JM_F32;
    if (is_integer && !jm_is_float(dtype))
        return jm_const(parser->module, dtype, jm_scalar_wrap(dtype, whole));
    return jm_const(parser->module, dtype,
                    jm_scalar_from_double(dtype, negative ? -real : real, JM_ROUND_EVEN));
}

static const jm_expr *checked_call(jm_parser *parser, jm_fn fn, const jm_expr *const *args)
{
    const jm_fn_info *info = &jm_fns[fn];
    jm_dtype dtype = args[0]->dtype;
    bool widens =
        info->arity == 2 && !jm_is_float(dtype) && !jm_is_float(args[1]->dtype) && dtype != args[1]->dtype;
    for (int i = 1; i < info->arity && !widens; i++)
        if (args[i]->dtype != dtype)
            jm_refuse(parser->module, parser->loc, "`%s` is given both %s and %s: convert one of them",
                      info->text, jm_dtype_name(dtype), jm_dtype_name(args[i]->dtype));
    if (!(info->dtypes & JM_BIT(widens ? JM_I32 : dtype)))
        jm_refuse(parser->module, parser->loc, "`%s` is not defined on %s: convert the value first",
                  info->text, jm_dtype_name(dtype));
    return widens ? jm_binary(parser->module, fn, args[0], args[1]) : jm_call(parser->module, fn, args);
}

static void parse_arguments(jm_parser *parser, int count, const jm_expr **args)
{
    for (int i = 0; i < count; i++) {
        jm_lex_expect(&parser->lexer, i ? "," : "(");
        args[i] = jm_parse_expr(parser);
    }
    jm_lex_expect(&parser->lexer, ")");
}

static const jm_expr *parse_bitcast(jm_parser *parser)
{
    jm_lex_expect(&parser->lexer, "(");
    jm_dtype dtype = jm_parse_dtype(parser);
    jm_lex_expect(&parser->lexer, ",");
    const jm_expr *value = jm_parse_expr(parser);
    jm_lex_expect(&parser->lexer, ")");
    if (jm_size_of(dtype) != jm_size_of(value->dtype))
        jm_refuse(parser->module, parser->loc, "%s cannot be reinterpreted as %s, which has another size",
                  jm_dtype_name(value->dtype), jm_dtype_name(dtype));
    return jm_bitcast(parser->module, dtype, value);
}

static const jm_expr *parse_word(jm_parser *parser)
{
    jm_lexer *lexer = &parser->lexer;
    jm_module *module = parser->module;
    const jm_expr *args[3] = {0};
    int choice = jm_lex_choose(lexer, (const char *[]){"false", "true", NULL});
    if (choice >= 0)
        return jm_bool(module, choice);
    choice = jm_lex_choose(lexer, jm_builtin_texts);
    if (choice >= 0)
        return jm_builtin_value(module, (jm_builtin)choice);
    choice = accept_dtype(parser);
    if (choice >= 0) {
        parse_arguments(parser, 1, args);
        return jm_cast(module, (jm_dtype)choice, args[0]);
    }
    if (jm_lex_accept(lexer, "bitcast"))
        return parse_bitcast(parser);
    if (jm_lex_accept(lexer, "select")) {
        parse_arguments(parser, 3, args);
        if (args[1]->dtype != args[2]->dtype)
            jm_refuse(module, parser->loc, "the two sides of a choice are %s and %s: convert one of them",
                      jm_dtype_name(args[1]->dtype), jm_dtype_name(args[2]->dtype));
        return jm_select(module, args[0], args[1], args[2]);
    }
    for (jm_fn fn = 0; fn < JM_FN_COUNT; fn++) {
        if (jm_lex_accept(lexer, jm_fns[fn].text)) {
            parse_arguments(parser, jm_fns[fn].arity, args);
            return checked_call(parser, fn, args);
        }
    }
    return parse_number(parser, false);
}

static const jm_expr *parse_primary(jm_parser *parser)
{
    jm_lexer *lexer = &parser->lexer;
    jm_var *var = jm_peek_var(parser);
    if (var) {
        jm_lex_next(lexer);
        return jm_use(parser->module, var);
    }
    if (lexer->kind == JM_TOKEN_NAME)
        return jm_load(parser->module, jm_parse_element(parser));
    if (lexer->kind == JM_TOKEN_WORD)
        return parse_word(parser);
    if (jm_lex_is(lexer, "(")) {
        const jm_expr *inner;
        parse_arguments(parser, 1, &inner);
        return inner;
    }
    return parse_number(parser, jm_lex_accept(lexer, "-"));
}

static void limit_depth(jm_parser *parser, int depth)
{
    if (depth > JM_MAX_DEPTH)
        jm_refuse(parser->module, parser->loc,
                  "this expression nests more than %d deep: give parts of it names", JM_MAX_DEPTH);
}

static const jm_expr *parse_above(jm_parser *parser, int precedence)
{
    limit_depth(parser, ++parser->depth);
    const jm_expr *left = parse_primary(parser);
    for (;;) {
        limit_depth(parser, left->depth);
        const jm_infix *infix = jm_infixes;
        while (infix->text && !jm_lex_is(&parser->lexer, infix->text))
            infix++;
        if (infix->precedence <= precedence)
            break;
        jm_lex_next(&parser->lexer);
        const jm_expr *right = parse_above(parser, infix->precedence);
        left = checked_call(parser, infix->fn, (const jm_expr *[3]){left, right, right});
    }
    parser->depth--;
    return left;
}

const jm_expr *jm_parse_expr(jm_parser *parser)
{
    return parse_above(parser, 0);
}

const jm_expr *jm_parse_index(jm_parser *parser)
{
    const jm_expr *index = jm_parse_expr(parser);
    if (jm_is_float(index->dtype))
        jm_refuse(parser->module, parser->loc,
                  "an index or a size must be an integer, not %s: convert it first",
                  jm_dtype_name(index->dtype));
    /* Arithmetic that passes add must neither wrap early nor be unsigned. */
    return jm_cast(parser->module, index->dtype <= JM_I32 ? JM_I32 : JM_I64, index);
}

static void parse_indices(jm_parser *parser, jm_ref *ref)
{
    jm_lexer *lexer = &parser->lexer;
    int count = 0;
    ref->kind = JM_ELEMENT;
    do {
        const jm_expr *start = jm_parse_index(parser), *extent = jm_int(parser->module, 1);
        if (jm_lex_accept(lexer, "+:")) {
            ref->kind = JM_REGION;
            extent = jm_parse_index(parser);
        }
        if (count < ref->buffer->rank) {
            ref->start[count] = start;
            ref->extent[count] = extent;
        }
        count++;
    } while (jm_lex_accept(lexer, ","));
    jm_lex_expect(lexer, "]");
    if (count != ref->buffer->rank)
        jm_refuse(parser->module, parser->loc, "`%s` has %d dimensions, but is given %d indices",
                  ref->buffer->name, ref->buffer->rank, count);
}

static jm_ref *parse_ref(jm_parser *parser)
{
    jm_lexer *lexer = &parser->lexer;
    jm_buffer *buffer = jm_peek_buffer(parser);
    if (!buffer)
        jm_lex_fail(lexer, "a name that has been declared");
    jm_lex_next(lexer);
    jm_ref *ref = jm_whole(parser->module, buffer);
    if (jm_lex_accept(lexer, "{")) {
        ref->slot = jm_parse_index(parser);
        jm_lex_expect(lexer, "}");
    }
    if (jm_lex_accept(lexer, "["))
        parse_indices(parser, ref);
    return ref;
}

const jm_ref *jm_parse_element(jm_parser *parser)
{
    const jm_ref *ref = parse_ref(parser);
    if (ref->kind != JM_ELEMENT)
        jm_refuse(parser->module, parser->loc, "one element of `%s` is needed here, not a range of them",
                  ref->buffer->name);
    return ref;
}

const jm_ref *jm_parse_operand(jm_parser *parser)
{
    jm_lexer *lexer = &parser->lexer;
    jm_ref *ref = parse_ref(parser);
    if (ref->kind != JM_ELEMENT || !jm_lex_accept(lexer, "{"))
        return ref;
    const jm_expr *sizes[3];
    for (int i = 0; i < 3; i++) {
        if (i)
            jm_lex_expect(lexer, ",");
        sizes[i] = jm_parse_index(parser);
    }
    ref = jm_window(parser->module, ref, sizes[0], sizes[1], sizes[2]);
    if (jm_lex_accept(lexer, ","))
        ref->step = jm_parse_index(parser);
    jm_lex_expect(lexer, "}");
    return ref;
}
