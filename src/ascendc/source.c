/* Reads the user's source. C++ cannot tell a function the name of its argument, but the calling line can. */
#include "ascendc/bridge.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/stat.h>

static void load(jm_ac_source *source, const char *path)
{
    struct stat status;
    jm_text_free(&source->text);
    *source = (jm_ac_source){.path = path};
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rb") : NULL;
    if (!file)
        return;
    char chunk[4096];
    for (size_t length = sizeof chunk; length == sizeof chunk;) {
        length = fread(chunk, 1, sizeof chunk, file);
        jm_text_append(&source->text, chunk, length);
    }
    fclose(file);
}

const char *jm_ac_source_line(jm_ac_source *source, const char *path, int line, int *length)
{
    if (path && path != source->path)
        load(source, path);
    const char *text = path && line > 0 ? jm_text_string(&source->text) : "";
    for (; line > 1; line--) {
        const char *end = strchr(text, '\n');
        text = end ? end + 1 : "";
    }
    text += strspn(text, " \t");
    *length = (int)strcspn(text, "\n");
    while (*length && isspace((unsigned char)text[*length - 1]))
        --*length;
    return text;
}

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* The last name before `end`, past any index. */
static const char *name_before(const char *line, const char *end, int *length)
{
    for (int depth = 0; end > line && (depth || !is_in_name(end[-1])); end--)
        depth += (end[-1] == ']') - (end[-1] == '[');
    const char *start = end;
    while (start > line && is_in_name(start[-1]))
        start--;
    *length = (int)(end - start);
    return start;
}

static const char *find(const char *line, const char *end, const char *word)
{
    for (size_t length = strlen(word); line + length <= end; line++)
        if (strncmp(line, word, length) == 0)
            return line;
    return NULL;
}

/* Where the name ends in each way of writing it: InitBuffer(name, ...), name.SetGlobalBuffer(...),
 * name = ..., and LocalTensor<T> name(...). */
static const char *end_of_name(const char *line, const char *end)
{
    const char *call = find(line, end, "InitBuffer(");
    if (call)
        return find(call, end, ",");
    const char *mark = find(line, end, "SetGlobalBuffer");
    mark = mark ? mark : find(line, end, "=");
    if (mark)
        return mark;
    const char *type = find(line, end, "Tensor<");
    mark = type ? type + strcspn(type, "({") : end;
    return mark < end && mark[-1] != '>' ? mark : NULL;
}

const char *jm_ac_declared_name(jm_ac_source *source, const jm_loc *loc, int *length)
{
    const char *line = jm_ac_source_line(source, loc->file, loc->line, length);
    const char *end = end_of_name(line, line + *length);
    return name_before(line, end ? end : line, length);
}
