/* Copies the helper functions that a kernel needs out of runtime/emitted. There each is a paragraph that
 * starts with `// Name:`, and comes after those that it calls as `tl::Name`. */
#include "emit/ascendc/emitter.h"

typedef struct paragraph {
    const char *text;
    size_t length;
} paragraph;

static const char name_characters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

static void note_calls(jm_cce *e, jm_names *called, const char *text, size_t length)
{
    for (const char *at = strstr(text, "tl::"); at && at < text + length; at = strstr(at, "tl::")) {
        at += strlen("tl::");
        *jm_name_slot(e->arena, called, at, strspn(at, name_characters)) = 1;
    }
}

static bool is_called(jm_cce *e, jm_names *called, const paragraph *helper)
{
    const char *name = helper->text + strlen("// ");
    size_t length = strspn(name, name_characters);
    return strncmp(helper->text, "// ", 3) == 0 && name[length] == ':' &&
           *jm_name_slot(e->arena, called, name, length);
}

static void print_helper(jm_text *out, const paragraph *helper, const char *qualifier)
{
    static const char usual[] = "__aicore__";
    const char *text = helper->text, *end = text + helper->length, *found = strstr(text, usual);
    if (found && found < end) {
        jm_text_printf(out, "%.*s%s", (int)(found - text), text, qualifier);
        text = found + strlen(usual);
    }
    jm_text_printf(out, "%.*s\n", (int)(end - text), text);
}

void jm_cce_print_helpers(jm_text *out, jm_cce *e, const jm_cce_lines *callers, const char *qualifier)
{
    JM_LIST(paragraph) helpers = {0};
    for (const char *const *file = jm_cce_helper_files; *file; file++) {
        for (const char *text = *file; *text;) {
            const char *gap = strstr(text, "\n\n");
            size_t length = gap ? (size_t)(gap - text) + 1 : strlen(text);
            JM_PUSH(e->arena, helpers, (paragraph){text, length});
            text += length + (gap != NULL);
        }
    }
    jm_names called = {0};
    JM_EACH (line, *callers)
        note_calls(e, &called, line->text, strlen(line->text));

    bool has_any = false;
    for (int i = helpers.count - 1; i >= 0; i--) {
        paragraph *helper = &helpers.items[i];
        if (!is_called(e, &called, helper))
            helper->length = 0;
        note_calls(e, &called, helper->text, helper->length);
        has_any |= helper->length > 0;
    }
    if (!has_any)
        return;
    jm_text_put(out, "namespace tl {\n\nusing namespace AscendC;\n\n");
    JM_EACH (helper, helpers)
        if (helper->length)
            print_helper(out, helper, qualifier);
    jm_text_put(out, "} // namespace tl\n\n");
}
