/* Lines and identifiers. */
#include "emit/ascendc/emitter.h"

#include <stdio.h>

enum { LONGEST_NAME = 48 };

const char *jm_cce_format(const jm_cce *e, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = jm_vformat(e->arena, format, args);
    va_end(args);
    return text;
}

void jm_cce_put(jm_cce *e, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = jm_vformat(e->arena, format, args);
    va_end(args);
    e->depth -= text[0] == '}';
    JM_PUSH(e->arena, *e->lines, (jm_cce_line){e->depth, text});
    e->depth += text[0] && text[strlen(text) - 1] == '{';
}

void jm_cce_append(jm_cce *e, const jm_cce_lines *lines)
{
    JM_EACH (line, *lines)
        JM_PUSH(e->arena, *e->lines, *line);
}

void jm_cce_print(jm_text *out, const jm_cce_lines *lines)
{
    JM_EACH (line, *lines)
        jm_text_printf(out, "%*s%s\n", line->text[0] ? 4 * line->depth : 0, "", line->text);
}

const char *jm_cce_quote(const jm_cce *e, const char *text)
{
    jm_text quoted = {0};
    jm_text_quote(&quoted, text);
    jmp_buf *escape = e->arena->escape;
    e->arena->escape = NULL;
    const char *copy = quoted.failed ? NULL : jm_copy_string(e->arena, quoted.bytes, quoted.length);
    e->arena->escape = escape;
    jm_text_free(&quoted);
    if (!copy)
        longjmp(*escape, JUMAR_NO_MEMORY);
    return copy;
}

void jm_cce_mark(jm_cce *e)
{
    if (!e->marks_lines || !e->loc.file || e->task || jm_same_loc(e->loc, e->marked))
        return;
    e->marked = e->loc;
    jm_cce_put(e, "JUMAR_LINE(%s, %d);", jm_cce_quote(e, e->loc.file), e->loc.line);
}

/* ---- Names ---- */

/* C++'s own words, and the names that the vendor's headers or the C library's make global. */
static const char reserved_words[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const"
    " const_cast consteval constexpr constinit continue co_await co_return co_yield decltype default delete "
    "do"
    " double dynamic_cast else enum explicit export extern false float for friend goto if inline int long"
    " mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct"
    " switch template this thread_local throw true try typedef typeid typename typeof union unsigned using"
    " virtual void volatile wchar_t while xor xor_eq"
    " AIC AIV AscendC ASSERT EOF GM_ADDR INFINITY NAN NULL PRINTF QuantMode_t asc_vf_call assert block_idx"
    " block_num dim3 errno g_coreType half linux main offsetof printf stderr stdin stdout threadIdx tl unix"
    " BUFSIZ EDOM EINVAL EIO ERANGE MAXFLOAT M_1_PI M_2_PI M_2_SQRTPI M_E SNAN ";
static const char *const reserved_prefixes[] = {"ASCEND", "EVENT_ID", "GET_TILING", "JUMAR",    "KERNEL_",
                                                "PIPE_",  "EXIT_",    "FP_",        "HUGE_VAL", "M_LN",
                                                "M_LOG",  "M_PI",     "M_SQRT",     "SEEK_"};

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool has_suffix(const char *name, const char *suffix)
{
    size_t length = strlen(name), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(name + length - suffix_length, suffix) == 0;
}

static bool is_reserved(const jm_cce *e, const char *name)
{
    for (int i = 0; i < JM_COUNT(reserved_prefixes); i++)
        if (strncmp(name, reserved_prefixes[i], strlen(reserved_prefixes[i])) == 0)
            return true;
    bool is_type = has_suffix(name, "_t") && strpbrk(name, "0123456789");
    return is_type || has_suffix(name, "_MAX") || has_suffix(name, "_MIN") ||
           strstr(reserved_words, jm_cce_format(e, " %s ", name));
}

/* Other bytes than ASCII's letters and digits become their hexadecimal digits. */
static const char *stem_of(const jm_cce *e, const char *wish)
{
    char plain[LONGEST_NAME + 4];
    int length = 0;
    for (wish += strspn(wish, "_"); *wish && length < LONGEST_NAME; wish++) {
        if (length == 0 && !is_letter(*wish))
            plain[length++] = 'x';
        if (is_letter(*wish) || is_digit(*wish) || *wish == '_')
            plain[length++] = *wish;
        else
            length += snprintf(plain + length, 3, "%02x", (unsigned char)*wish);
    }
    plain[length] = '\0';
    return jm_cce_format(e, "%s%s", length ? plain : "x", is_reserved(e, plain) ? "_" : "");
}

static int *slot_of(jm_cce *e, const char *name)
{
    return jm_name_slot(e->arena, &e->names, name, strlen(name));
}

const char *jm_cce_new_name(jm_cce *e, const char *wish)
{
    const char *stem = stem_of(e, wish), *name = stem;
    for (int number = *slot_of(e, stem); *slot_of(e, name); number++)
        name = jm_cce_format(e, "%s%s%d", stem, has_suffix(stem, "_") ? "" : "_", number + 1);
    *slot_of(e, stem) += name != stem;
    *slot_of(e, name) = 1;
    JM_PUSH(e->arena, e->scope, stem);
    JM_PUSH(e->arena, e->scope, name);
    return name;
}

void jm_cce_leave_scope(jm_cce *e, int size)
{
    for (; e->scope.count > size; e->scope.count -= 2) {
        const char *stem = e->scope.items[e->scope.count - 2], *name = e->scope.items[e->scope.count - 1];
        *slot_of(e, stem) -= name != stem;
        *slot_of(e, name) = 0;
    }
}

const char *jm_cce_name_var(jm_cce *e, const jm_var *var)
{
    while (e->var_names.count <= var->id)
        JM_PUSH(e->arena, e->var_names, NULL);
    return e->var_names.items[var->id] = jm_cce_new_name(e, var->name);
}

const char *jm_cce_name_buffer(jm_cce *e, const jm_buffer *buffer)
{
    while (e->buffer_names.count <= buffer->id)
        JM_PUSH(e->arena, e->buffer_names, NULL);
    return e->buffer_names.items[buffer->id] = jm_cce_new_name(e, buffer->name);
}

void jm_cce_refuse(const jm_cce *e, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *what = jm_vformat(e->arena, format, args);
    va_end(args);
    jm_fix(jm_refusal(e->module, JM_INVALID, e->loc, "Jumar cannot write %s in Ascend C", what),
           "rewrite this line to export the kernel; --engine cpu runs it as it is");
    jm_stop(e->module);
}
