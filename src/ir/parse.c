/* Reads the lines of IR text: declarations and statements. */
#include "ir/parser.h"

enum { MAX_VERSIONS = 64, MAX_THREADS = 1 << 16 };

static bool at_line_end(const jm_lexer *lexer)
{
    return lexer->kind <= JM_TOKEN_NEWLINE;
}

static jm_loc parse_position(jm_parser *parser, jm_lexer *lexer)
{
    jm_loc loc = {parser->files.items[jm_lex_count(lexer, 0, parser->files.count - 1)], 0, 0};
    jm_lex_expect(lexer, ":");
    loc.line = (int32_t)jm_lex_count(lexer, 0, INT32_MAX);
    if (jm_lex_accept(lexer, ":"))
        loc.column = (int32_t)jm_lex_count(lexer, 0, INT32_MAX);
    return loc;
}

/* The position stands last, but what comes before it may be refused, so it is read ahead. */
static void begin_line(jm_parser *parser)
{
    while (parser->lexer.kind == JM_TOKEN_NEWLINE)
        jm_lex_next(&parser->lexer);
    jm_lexer ahead = parser->lexer;
    while (!at_line_end(&ahead) && !jm_lex_is(&ahead, "@"))
        jm_lex_next(&ahead);
    parser->loc = jm_lex_accept(&ahead, "@") ? parse_position(parser, &ahead) : (jm_loc){0};
}

static void end_line(jm_parser *parser, bool opens_block)
{
    if (jm_lex_accept(&parser->lexer, "@"))
        parse_position(parser, &parser->lexer);
    if (opens_block)
        jm_lex_expect(&parser->lexer, "{");
    if (!at_line_end(&parser->lexer))
        jm_lex_fail(&parser->lexer, "the end of the line");
}

static int expect_choice(jm_parser *parser, const char *const *words, const char *what)
{
    int choice = jm_lex_choose(&parser->lexer, words);
    if (choice < 0)
        jm_lex_fail(&parser->lexer, what);
    return choice;
}

/* Reads `word(count)`, if it is there. */
static int64_t optional_count(jm_parser *parser, const char *word, int64_t least, int64_t most,
                              int64_t absent)
{
    if (!jm_lex_accept(&parser->lexer, word))
        return absent;
    jm_lex_expect(&parser->lexer, "(");
    int64_t count = jm_lex_count(&parser->lexer, least, most);
    jm_lex_expect(&parser->lexer, ")");
    return count;
}

static void limit(jm_parser *parser, int count, int most, const char *things, const char *fix)
{
    if (count <= most)
        return;
    jm_fix(jm_refusal(parser->module, JM_INVALID, parser->loc, "`%s` has more than %d %s",
                      parser->module->name, most, things),
           "%s", fix);
    jm_stop(parser->module);
}

/* Reads `%name: dtype`. The name is bound later, so that what defines it cannot use it. */
typedef struct declaration {
    jm_lexer token;
    const char *name;
    jm_dtype dtype;
} declaration;

static declaration parse_declaration(jm_parser *parser)
{
    jm_lexer token = parser->lexer;
    if (token.kind != JM_TOKEN_NAME || !token.length || *token.text == '.' || jm_peek_var(parser) ||
        jm_peek_buffer(parser))
        jm_lex_fail(&token, "a new name");
    const char *dot = memchr(token.text, '.', token.length);
    const char *name =
        jm_copy_string(parser->module->arena, token.text, dot ? (size_t)(dot - token.text) : token.length);
    jm_lex_next(&parser->lexer);
    jm_lex_expect(&parser->lexer, ":");
    return (declaration){token, name, jm_parse_dtype(parser)};
}

static void bind(jm_parser *parser, const declaration *declared, int code)
{
    *jm_name_slot(parser->module->arena, &parser->names, declared->token.text, declared->token.length) = code;
}

static jm_var *declare_var(jm_parser *parser, declaration declared, jm_var_kind kind)
{
    jm_var *var = jm_new_var(parser->module, declared.name, kind, declared.dtype, parser->loc);
    bind(parser, &declared, 2 * var->id + 1);
    return var;
}

static jm_buffer *parse_shaped(jm_parser *parser)
{
    declaration declared = parse_declaration(parser);
    jm_buffer *buffer = jm_new_buffer(parser->module, declared.name, declared.dtype, JM_GM, parser->loc);
    limit(parser, parser->module->buffers.count, JM_MAX_BUFFERS, "buffers",
          "allocate outside unrolled loops and macros");
    jm_lex_expect(&parser->lexer, "[");
    do {
        if (buffer->rank == JUMAR_MAX_RANK)
            jm_refuse(parser->module, parser->loc, "`%s` has more than %d dimensions", buffer->name,
                      JUMAR_MAX_RANK);
        buffer->shape[buffer->rank++] = jm_parse_index(parser);
    } while (jm_lex_accept(&parser->lexer, ","));
    jm_lex_expect(&parser->lexer, "]");
    if (jm_lex_accept(&parser->lexer, "strides")) {
        for (int d = 0; d < buffer->rank; d++) {
            jm_lex_expect(&parser->lexer, d ? "," : "(");
            buffer->strides[d] = jm_parse_index(parser);
        }
        jm_lex_expect(&parser->lexer, ")");
    }
    bind(parser, &declared, 2 * buffer->id + 2);
    return buffer;
}

static void parse_buffer(jm_parser *parser)
{
    jm_lexer *lexer = &parser->lexer;
    jm_buffer *buffer = parse_shaped(parser);
    if (jm_lex_accept(lexer, "alias")) {
        jm_lex_expect(lexer, "(");
        const jm_buffer *other = jm_peek_buffer(parser);
        if (!other || other == buffer)
            jm_lex_fail(lexer, "a buffer or a tensor");
        jm_lex_next(lexer);
        jm_lex_expect(lexer, ")");
        buffer->storage = other->storage;
        buffer->space = other->space;
    } else {
        if (jm_lex_is(lexer, "gm"))
            jm_lex_fail(lexer, "a space other than gm");
        buffer->space = (jm_space)expect_choice(parser, jm_space_texts, "a space");
    }
    buffer->layout = (jm_layout)jm_max(jm_lex_choose(lexer, jm_layout_texts), JM_ROW_MAJOR);
    if (buffer->storage == buffer) {
        int versions = (int)optional_count(parser, "versions", 1, MAX_VERSIONS, 0);
        buffer->versions = (int)jm_max(versions, 1);
        buffer->is_single = versions == 1;
        buffer->address = optional_count(parser, "at", 0, INT32_MAX, JM_NO_ADDRESS);
    }
    JM_PUSH(parser->module->arena, parser->kernel->buffers, buffer);
    end_line(parser, false);
}

static jm_arg parse_arg(jm_parser *parser, jm_role role)
{
    const char *const *keywords = jm_role_keywords(role);
    if (keywords)
        return (jm_arg){.expr = jm_int(parser->module, expect_choice(parser, keywords, "a keyword"))};
    if (role == JM_ROLE_TEXT)
        return (jm_arg){.text = jm_lex_string(&parser->lexer)};
    if (role == JM_ROLE_MEMORY)
        return (jm_arg){.ref = jm_parse_operand(parser)};
    if ((role == JM_ROLE_MEMORY_OR_VALUE || role == JM_ROLE_REST) && jm_peek_buffer(parser)) {
        jm_lexer before = parser->lexer;
        const jm_ref *ref = jm_parse_operand(parser);
        if (ref->kind != JM_ELEMENT)
            return (jm_arg){.ref = ref};
        parser->lexer = before;
    }
    return (jm_arg){.expr = role == JM_ROLE_INT ? jm_parse_index(parser) : jm_parse_expr(parser)};
}

static jm_stmt *parse_op(jm_parser *parser)
{
    jm_lexer *lexer = &parser->lexer;
    bool is_generated = jm_lex_accept(lexer, "auto");
    jm_op op = 0;
    while (!jm_lex_accept(lexer, jm_ops[op].text))
        if (++op == JM_OP_COUNT)
            jm_lex_fail(lexer, "a statement");

    jm_arg args[JM_MAX_OPERANDS];
    int count = 0;
    for (const jm_operand_info *operand; (operand = jm_operand_of(op, count))->role != JM_ROLE_NONE;
         count++) {
        if (operand->is_optional && !jm_lex_is(lexer, ","))
            break;
        if (count == JM_MAX_OPERANDS)
            jm_refuse(parser->module, parser->loc, "`%s` takes at most %d operands", jm_ops[op].text, count);
        if (count)
            jm_lex_expect(lexer, ",");
        args[count] = parse_arg(parser, operand->role);
    }
    jm_stmt *stmt = jm_new_op(parser->module, op, parser->loc, count, args);
    stmt->is_generated = is_generated;
    if (jm_lex_accept(lexer, "count")) {
        jm_lex_expect(lexer, "(");
        stmt->count = jm_parse_index(parser);
        jm_lex_expect(lexer, ")");
    }
    return stmt;
}

static void parse_block(jm_parser *parser, jm_block *block);

static const jm_expr *parse_value(jm_parser *parser, jm_dtype dtype)
{
    jm_lex_expect(&parser->lexer, "=");
    return jm_cast(parser->module, dtype, jm_parse_expr(parser));
}

static void parse_for(jm_parser *parser, jm_stmt *stmt)
{
    jm_lexer *lexer = &parser->lexer;
    declaration declared = parse_declaration(parser);
    if (!(JM_BIT(declared.dtype) & JM_INTEGERS))
        jm_refuse(parser->module, parser->loc, "a loop must count in integers, not in %s",
                  jm_dtype_name(declared.dtype));
    jm_lex_expect(lexer, "in");
    stmt->start = jm_cast(parser->module, declared.dtype, jm_parse_index(parser));
    jm_lex_expect(lexer, ",");
    stmt->value = jm_cast(parser->module, declared.dtype, jm_parse_index(parser));
    stmt->var = declare_var(parser, declared, JM_VAR_LOOP);
    if (jm_lex_accept(lexer, "parallel")) {
        stmt->loop = JM_PARALLEL;
    } else if (jm_lex_accept(lexer, "pipelined")) {
        stmt->loop = JM_PIPELINED;
        jm_lex_expect(lexer, "(");
        stmt->stages = (int)jm_lex_count(lexer, 0, MAX_VERSIONS);
        jm_lex_expect(lexer, ",");
        stmt->interval = (int)jm_lex_count(lexer, 1, MAX_VERSIONS);
        jm_lex_expect(lexer, ")");
    }
}

/* Reads the line that opens a block, or returns NULL when this line opens none. */
static jm_stmt *parse_header(jm_parser *parser)
{
    static const char *const words[] = {"for", "while", "if", "task", "cube", "vector", NULL};
    static const jm_stmt_kind kinds[] = {JM_FOR, JM_WHILE, JM_IF, JM_TASK, JM_SCOPE, JM_SCOPE};
    bool is_cube = jm_lex_is(&parser->lexer, "cube");
    int choice = jm_lex_choose(&parser->lexer, words);
    if (choice < 0)
        return NULL;
    jm_stmt *stmt = jm_new_stmt(parser->module, kinds[choice], parser->loc);
    if (stmt->kind == JM_FOR) {
        parse_for(parser, stmt);
    } else if (stmt->kind == JM_SCOPE) {
        stmt->core = is_cube ? JM_CUBE : JM_VECTOR;
    } else if (stmt->kind == JM_TASK) {
        stmt->threads = (int)optional_count(parser, "simt", 1, MAX_THREADS, 0);
        stmt->task =
            stmt->threads ? JM_TASK_SIMT : (jm_task_kind)expect_choice(parser, jm_task_texts, "a task");
    } else {
        stmt->value = jm_cast(parser->module, JM_BOOL, jm_parse_expr(parser));
    }
    return stmt;
}

static jm_stmt *parse_simple(jm_parser *parser)
{
    jm_lexer *lexer = &parser->lexer;
    int choice = jm_lex_choose(lexer, (const char *[]){"break", "continue", NULL});
    if (choice >= 0)
        return jm_new_stmt(parser->module, choice ? JM_CONTINUE : JM_BREAK, parser->loc);
    choice = jm_lex_choose(lexer, (const char *[]){"let", "cell", NULL});
    if (choice < 0 && lexer->kind != JM_TOKEN_NAME)
        return parse_op(parser);

    jm_stmt *stmt = jm_new_stmt(parser->module, JM_LET, parser->loc);
    if (choice >= 0) {
        declaration declared = parse_declaration(parser);
        stmt->value = parse_value(parser, declared.dtype);
        stmt->var = declare_var(parser, declared, choice ? JM_VAR_CELL : JM_VAR_LET);
    } else if (jm_peek_var(parser)) {
        stmt->kind = JM_ASSIGN;
        stmt->var = jm_peek_var(parser);
        jm_lex_next(lexer);
        stmt->value = parse_value(parser, stmt->var->dtype);
    } else {
        stmt->kind = JM_STORE;
        stmt->ref = jm_parse_element(parser);
        stmt->value = parse_value(parser, stmt->ref->buffer->dtype);
    }
    return stmt;
}

static jm_stmt *parse_stmt(jm_parser *parser)
{
    limit(parser, ++parser->statements, JM_MAX_STATEMENTS, "statements",
          "use a run-time loop, such as T.serial, in place of an unrolled one");
    jm_stmt *stmt = parse_header(parser);
    if (!stmt)
        return parse_simple(parser);
    parse_block(parser, &stmt->body);
    if (stmt->kind == JM_IF && jm_lex_accept(&parser->lexer, "else"))
        parse_block(parser, &stmt->otherwise);
    return stmt;
}

/* From the end of the opening line to the closing brace. */
static void parse_block(jm_parser *parser, jm_block *block)
{
    if (++parser->nesting > JM_MAX_NESTING)
        jm_refuse(parser->module, parser->loc, "loops and branches nest more than %d deep: join some of them",
                  JM_MAX_NESTING);
    end_line(parser, true);
    for (begin_line(parser); !jm_lex_accept(&parser->lexer, "}"); begin_line(parser)) {
        if (jm_lex_accept(&parser->lexer, "buffer")) {
            parse_buffer(parser);
        } else {
            jm_append(block, parse_stmt(parser));
            end_line(parser, false);
        }
    }
    parser->nesting--;
}

static void inherit_views(jm_module *module, jm_kernel *kernel)
{
    JM_EACH (buffer, module->buffers)
        if ((*buffer)->space == JM_GM && (*buffer)->storage != *buffer)
            JM_PUSH(module->arena, kernel->buffers, *buffer);
}

static void parse_kernel(jm_parser *parser)
{
    jm_lexer *lexer = &parser->lexer;
    jm_kernel *kernel = parser->kernel = JM_NEW(parser->module->arena, jm_kernel);
    kernel->loc = parser->loc;
    /* Like its tensor, a view of one outlasts the kernel that declares it. */
    inherit_views(parser->module, kernel);
    jm_lex_expect(lexer, "grid");
    jm_lex_expect(lexer, "(");
    kernel->grid = jm_parse_index(parser);
    jm_lex_expect(lexer, ")");
    kernel->cubes = (int)optional_count(parser, "cubes", 0, 1, 0);
    kernel->vectors = (int)optional_count(parser, "vectors", 0, 2, 0);
    kernel->splits_vectors = jm_lex_accept(lexer, "split");
    parse_block(parser, &kernel->body);
    JM_PUSH(parser->module->arena, parser->module->kernels, kernel);
}

static void parse_tensor(jm_parser *parser)
{
    jm_module *module = parser->module;
    jm_buffer *tensor = parse_shaped(parser);
    tensor->param = module->params.count;
    tensor->versions = (int)optional_count(parser, "versions", 1, MAX_VERSIONS, 1);
    JM_PUSH(module->arena, module->params,
            (jm_param){.tensor = tensor, .is_hidden = jm_lex_accept(&parser->lexer, "hidden")});
}

static void parse_module_line(jm_parser *parser)
{
    jm_lexer *lexer = &parser->lexer;
    jm_module *module = parser->module;
    jm_lex_expect(lexer, "module");
    module->name = jm_lex_string(lexer);
    module->stage = (jm_stage)expect_choice(parser, jm_stage_texts, "a stage");
    module->dialect = (jm_dialect)expect_choice(parser, jm_dialect_texts, "a dialect");
    jm_lex_expect(lexer, "chip");
    jm_lex_expect(lexer, "(");
    jm_lexer chip = *lexer;
    module->chip = jm_find_chip(jm_lex_string(lexer));
    if (!module->chip)
        jm_lex_fail(&chip, "a known chip");
    jm_lex_expect(lexer, ")");
    while (!at_line_end(lexer))
        module->options[expect_choice(parser, jm_option_texts, "an option")] = true;
}

static void parse_top_line(jm_parser *parser)
{
    jm_lexer *lexer = &parser->lexer;
    jm_module *module = parser->module;
    if (jm_lex_accept(lexer, "file"))
        JM_PUSH(module->arena, parser->files, jm_lex_string(lexer));
    else if (jm_lex_accept(lexer, "symbol"))
        JM_PUSH(module->arena, module->symbols,
                declare_var(parser, parse_declaration(parser), JM_VAR_SYMBOL));
    else if (jm_lex_accept(lexer, "scalar"))
        JM_PUSH(module->arena, module->params,
                (jm_param){.scalar = declare_var(parser, parse_declaration(parser), JM_VAR_SCALAR)});
    else if (jm_lex_accept(lexer, "tensor"))
        parse_tensor(parser);
    else if (jm_lex_accept(lexer, "kernel"))
        parse_kernel(parser);
    else
        jm_lex_fail(lexer, "a declaration");
    limit(parser, module->params.count + module->symbols.count, JM_MAX_PARAMS, "parameters and symbols",
          "pass many values in one tensor");
    limit(parser, module->kernels.count, JM_MAX_KERNELS, "kernels", "launch them from a loop on the host");
    end_line(parser, false);
}

jm_module *jm_parse(jm_arena *arena, jumar_report *report, const char *text, size_t length)
{
    jm_module *module = JM_NEW(arena, jm_module);
    module->arena = arena;
    module->report = report;
    if (length > JM_MAX_TEXT_BYTES)
        jm_refuse(module, (jm_loc){0}, "this IR text has %zu bytes, and the limit is %d MiB", length,
                  JM_MAX_TEXT_BYTES >> 20);
    jm_parser parser = {.module = module, .lexer = {module, text, text + length, .line = 1}};
    jm_lex_next(&parser.lexer);
    begin_line(&parser);
    parse_module_line(&parser);
    for (begin_line(&parser); parser.lexer.kind != JM_TOKEN_END; begin_line(&parser))
        parse_top_line(&parser);
    return module;
}
