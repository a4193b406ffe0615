/* Writes the text that parse.c reads. */
#include "base/names.h"
#include "ir/syntax.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct printer {
    jm_text *out;
    jm_arena *arena;
    jm_names uses;                       /* how many things have had each name */
    int *var_suffixes, *buffer_suffixes; /* by id, from 1; 0 until it is first printed */
    JM_LIST(const char *) files;
} printer;

static void put(printer *self, const char *text)
{
    jm_text_put(self->out, text);
}

static void print_name(printer *self, const char *name, int *suffix)
{
    if (!*suffix)
        *suffix = ++*jm_name_slot(self->arena, &self->uses, name, strlen(name));
    put(self, "%");
    put(self, name);
    if (*suffix > 1)
        jm_text_printf(self->out, ".%d", *suffix);
}

static void print_var(printer *self, const jm_var *var)
{
    print_name(self, var->name, &self->var_suffixes[var->id]);
}

static void print_buffer(printer *self, const jm_buffer *buffer)
{
    print_name(self, buffer->name, &self->buffer_suffixes[buffer->id]);
}

/* `is_converted`: the place converts what it is given, so a constant needs no dtype. */
static void print_const(printer *self, const jm_expr *expr, bool is_converted)
{
    int64_t value = expr->value.i;
    jm_dtype plain = jm_is_float(expr->dtype) ? JM_F32 : value == (int32_t)value ? JM_I32 : JM_I64;
    if (expr->dtype == JM_BOOL)
        put(self, value ? "true" : "false");
    else if (jm_is_float(expr->dtype))
        put(self, jm_spell_real(expr->dtype, expr->value).text);
    else
        jm_text_printf(self->out, expr->dtype == JM_U64 ? "%" PRIu64 : "%" PRId64, value);
    if (expr->dtype != JM_BOOL && expr->dtype != plain && !(is_converted && plain != JM_F32))
        jm_text_printf(self->out, ":%s", jm_dtypes[expr->dtype].text);
}

static void print_ref(printer *self, const jm_ref *ref);
static void print_above(printer *self, const jm_expr *expr, int precedence);

static void print_call(printer *self, const jm_expr *expr, int precedence)
{
    const jm_infix *infix = jm_infixes;
    while (infix->text && (expr->kind != JM_EXPR_CALL || infix->fn != expr->fn))
        infix++;
    if (infix->text) {
        put(self, infix->precedence > precedence ? "" : "(");
        print_above(self, expr->args[0], infix->precedence - 1);
        jm_text_printf(self->out, " %s ", infix->text);
        print_above(self, expr->args[1], infix->precedence);
        put(self, infix->precedence > precedence ? "" : ")");
        return;
    }
    const char *dtype = jm_dtypes[expr->dtype].text;
    if (expr->kind == JM_EXPR_BITCAST)
        jm_text_printf(self->out, "bitcast(%s, ", dtype);
    else
        jm_text_printf(self->out, "%s(",
                       expr->kind == JM_EXPR_CALL   ? jm_fns[expr->fn].text
                       : expr->kind == JM_EXPR_CAST ? dtype
                                                    : "select");
    for (int i = 0; i < expr->arg_count; i++) {
        put(self, i ? ", " : "");
        print_above(self, expr->args[i], 0);
    }
    put(self, ")");
}

static void print_above(printer *self, const jm_expr *expr, int precedence)
{
    if (expr->kind == JM_EXPR_CONST)
        print_const(self, expr, false);
    else if (expr->kind == JM_EXPR_VAR)
        print_var(self, expr->var);
    else if (expr->kind == JM_EXPR_BUILTIN)
        put(self, jm_builtin_texts[expr->builtin]);
    else if (expr->kind == JM_EXPR_LOAD)
        print_ref(self, expr->ref);
    else
        print_call(self, expr, precedence);
}

/* For a place that converts its value. */
static void print_expr(printer *self, const char *before, const jm_expr *expr)
{
    put(self, before);
    if (expr->kind == JM_EXPR_CONST)
        print_const(self, expr, true);
    else
        print_above(self, expr, 0);
}

static void print_ref(printer *self, const jm_ref *ref)
{
    const jm_buffer *buffer = ref->buffer;
    print_buffer(self, buffer);
    if (ref->slot) {
        print_expr(self, "{", ref->slot);
        put(self, "}");
    }
    if (jm_is_whole(ref))
        return;
    for (int i = 0; i < buffer->rank; i++) {
        print_expr(self, i ? ", " : "[", ref->start[i]);
        if (ref->kind == JM_REGION && (!jm_equals(ref->extent[i], 1) || i == buffer->rank - 1))
            print_expr(self, " +: ", ref->extent[i]);
    }
    put(self, "]");
    if (ref->kind != JM_WINDOW)
        return;
    print_expr(self, "{", ref->rows);
    print_expr(self, ", ", ref->cols);
    print_expr(self, ", ", ref->pitch);
    if (!jm_equals(ref->step, 1))
        print_expr(self, ", ", ref->step);
    put(self, "}");
}

static int file_index(printer *self, const char *file)
{
    for (int i = 0; i < self->files.count; i++)
        if (self->files.items[i] == file || strcmp(self->files.items[i], file) == 0)
            return i;
    JM_PUSH(self->arena, self->files, file);
    return self->files.count - 1;
}

static void end_line(printer *self, jm_loc loc, bool opens_block)
{
    if (loc.file)
        jm_text_printf(self->out, " @%d:%d", file_index(self, loc.file), loc.line);
    if (loc.file && loc.column)
        jm_text_printf(self->out, ":%d", loc.column);
    put(self, opens_block ? " {\n" : "\n");
}

static void print_typed(printer *self, const char *word, const jm_var *var)
{
    put(self, word);
    print_var(self, var);
    jm_text_printf(self->out, ": %s", jm_dtypes[var->dtype].text);
}

static void print_op(printer *self, const jm_stmt *stmt)
{
    jm_text_printf(self->out, "%s%s", stmt->is_generated ? "auto " : "", jm_ops[stmt->op].text);
    for (int i = 0; i < stmt->arg_count; i++) {
        const jm_arg *arg = &stmt->args[i];
        jm_role role = jm_operand_of(stmt->op, i)->role;
        const char *const *keywords = jm_role_keywords(role);
        put(self, i ? ", " : " ");
        if (arg->ref)
            print_ref(self, arg->ref);
        else if (arg->text)
            jm_text_quote(self->out, arg->text);
        else if (keywords)
            put(self, keywords[arg->expr->value.i]);
        else if (role == JM_ROLE_REST)
            print_above(self, arg->expr, 0);
        else
            print_expr(self, "", arg->expr);
    }
    if (stmt->count) {
        print_expr(self, " count(", stmt->count);
        put(self, ")");
    }
}

/* Returns whether the line opens a block. */
static bool print_line(printer *self, const jm_stmt *stmt)
{
    switch (stmt->kind) {
    case JM_LET:
        print_typed(self, stmt->var->kind == JM_VAR_CELL ? "cell " : "let ", stmt->var);
        break;
    case JM_ASSIGN:
        print_var(self, stmt->var);
        break;
    case JM_STORE:
        print_ref(self, stmt->ref);
        break;
    case JM_OP:
        print_op(self, stmt);
        return false;
    case JM_BREAK:
    case JM_CONTINUE:
        put(self, stmt->kind == JM_BREAK ? "break" : "continue");
        return false;
    case JM_FOR:
        print_typed(self, "for ", stmt->var);
        print_expr(self, " in ", stmt->start);
        print_expr(self, ", ", stmt->value);
        put(self, stmt->loop == JM_PARALLEL ? " parallel" : "");
        if (stmt->loop == JM_PIPELINED)
            jm_text_printf(self->out, " pipelined(%d, %d)", stmt->stages, stmt->interval);
        return true;
    case JM_WHILE:
    case JM_IF:
        print_expr(self, stmt->kind == JM_IF ? "if " : "while ", stmt->value);
        return true;
    case JM_SCOPE:
        put(self, jm_core_texts[stmt->core]);
        return true;
    case JM_TASK:
        jm_text_printf(self->out, "task %s", jm_task_texts[stmt->task]);
        if (stmt->task == JM_TASK_SIMT)
            jm_text_printf(self->out, "(%d)", stmt->threads);
        return true;
    }
    print_expr(self, " = ", stmt->value);
    return false;
}

static void print_block(printer *self, const jm_block *block, int indent)
{
    for (const jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        jm_text_printf(self->out, "%*s", indent, "");
        bool opens_block = print_line(self, stmt);
        end_line(self, stmt->loc, opens_block);
        if (!opens_block)
            continue;
        print_block(self, &stmt->body, indent + 2);
        if (stmt->otherwise.first) {
            jm_text_printf(self->out, "%*s} else {\n", indent, "");
            print_block(self, &stmt->otherwise, indent + 2);
        }
        jm_text_printf(self->out, "%*s}\n", indent, "");
    }
}

static void print_declaration(printer *self, const char *word, const jm_buffer *buffer, bool is_hidden)
{
    put(self, word);
    print_buffer(self, buffer);
    jm_text_printf(self->out, ": %s", jm_dtypes[buffer->dtype].text);
    for (int i = 0; i < buffer->rank; i++)
        print_expr(self, i ? ", " : "[", buffer->shape[i]);
    put(self, "]");
    for (int i = 0; i < buffer->rank && buffer->strides[i]; i++)
        print_expr(self, i ? ", " : " strides(", buffer->strides[i]);
    put(self, buffer->strides[0] ? ")" : "");
    if (buffer->storage != buffer) {
        put(self, " alias(");
        print_buffer(self, buffer->storage);
        put(self, ")");
    } else if (buffer->space != JM_GM) {
        jm_text_printf(self->out, " %s", jm_space_texts[buffer->space]);
    }
    if (buffer->layout != JM_ROW_MAJOR)
        jm_text_printf(self->out, " %s", jm_layout_texts[buffer->layout]);
    if (buffer->versions > 1 || buffer->is_single)
        jm_text_printf(self->out, " versions(%d)", buffer->versions);
    if (buffer->address != JM_NO_ADDRESS)
        jm_text_printf(self->out, " at(%" PRId64 ")", buffer->address);
    put(self, is_hidden ? " hidden" : "");
    end_line(self, buffer->loc, false);
}

static void print_kernel(printer *self, const jm_kernel *kernel)
{
    print_expr(self, "kernel grid(", kernel->grid);
    put(self, ")");
    if (kernel->cubes)
        jm_text_printf(self->out, " cubes(%d)", kernel->cubes);
    if (kernel->vectors)
        jm_text_printf(self->out, " vectors(%d)", kernel->vectors);
    put(self, kernel->splits_vectors ? " split" : "");
    end_line(self, kernel->loc, true);
    JM_EACH (buffer, kernel->buffers)
        if (!self->buffer_suffixes[(*buffer)->id]) /* else an earlier kernel has declared it */
            print_declaration(self, "  buffer ", *buffer, false);
    print_block(self, &kernel->body, 2);
    put(self, "}\n");
}

static void note_file(printer *self, jm_loc loc)
{
    if (loc.file)
        file_index(self, loc.file);
}

static bool note_stmt_file(void *context, jm_stmt *stmt)
{
    note_file(context, stmt->loc);
    return true;
}

static void print_files(printer *self, const jm_module *module)
{
    JM_EACH (symbol, module->symbols)
        note_file(self, (*symbol)->loc);
    JM_EACH (param, module->params)
        note_file(self, param->tensor ? param->tensor->loc : param->scalar->loc);
    JM_EACH (kernel, module->kernels) {
        note_file(self, (*kernel)->loc);
        JM_EACH (buffer, (*kernel)->buffers)
            note_file(self, (*buffer)->loc);
        jm_visit_block(&(jm_visitor){self, .stmt = note_stmt_file}, &(*kernel)->body);
    }
    JM_EACH (file, self->files) {
        put(self, "file ");
        jm_text_quote(self->out, *file);
        put(self, "\n");
    }
}

void jm_print(jm_text *out, const jm_module *module)
{
    printer self = {.out = out,
                    .arena = module->arena,
                    .var_suffixes = JM_NEW_ARRAY(module->arena, int, module->vars.count),
                    .buffer_suffixes = JM_NEW_ARRAY(module->arena, int, module->buffers.count)};
    put(&self, "module ");
    jm_text_quote(out, module->name);
    jm_text_printf(out, " %s %s chip(\"%s\")", jm_stage_texts[module->stage],
                   jm_dialect_texts[module->dialect], module->chip->model);
    for (int option = 0; option < JM_OPTION_COUNT; option++)
        if (module->options[option])
            jm_text_printf(out, " %s", jm_option_texts[option]);
    put(&self, "\n");
    print_files(&self, module);
    JM_EACH (symbol, module->symbols) {
        print_typed(&self, "symbol ", *symbol);
        end_line(&self, (*symbol)->loc, false);
    }
    JM_EACH (param, module->params) {
        if (param->tensor) {
            print_declaration(&self, "tensor ", param->tensor, param->is_hidden);
        } else {
            print_typed(&self, "scalar ", param->scalar);
            end_line(&self, param->scalar->loc, false);
        }
    }
    JM_EACH (kernel, module->kernels)
        print_kernel(&self, *kernel);
}
