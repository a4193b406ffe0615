/* Text in, text out. Each file in tests/passes holds cases of this form:
 *
 *   ## PASS,PASS: what the case shows
 *   the input
 *   ## gives
 *   the findings, as comments, and the output
 *
 * With JUMAR_UPDATE_GOLDEN set, the files are rewritten with what the passes give now. */
#include "files.h"
#include "jumar.h"
#include "test.h"

#include <dirent.h>
#include <stdlib.h>

static void check_round_trip(const char *title, const char *text)
{
    jumar_report *report = jumar_report_new();
    jumar_status status = jumar_run_passes(text, strlen(text), "", report);
    CHECK_THAT(status == JUMAR_OK && strcmp(jumar_report_output(report, NULL), text) == 0,
               "%.60s does not read back", title);
    jumar_report_free(report);
}

/* `title` is the line after its "## ", and the input runs from the next line to `end`. */
static void run_case(jm_text *out, const char *title, const char *end)
{
    char passes[200];
    snprintf(passes, sizeof passes, "%.*s", (int)strcspn(title, ":"), title);
    const char *input = title + strcspn(title, "\n");
    jumar_report *report = jumar_report_new();
    if (jumar_run_passes(input, (size_t)(end - input), passes, report) == JUMAR_OK)
        check_round_trip(title, jumar_report_output(report, NULL));
    for (size_t i = 0; i < jumar_report_count(report); i++) {
        const jumar_finding *finding = jumar_report_finding(report, i);
        jm_text_printf(out, "# %s[%s]: %s\n", finding->is_error ? "error" : "warning", finding->kind,
                       finding->message);
    }
    jm_text_printf(out, "%s\n", jumar_report_output(report, NULL));
    jumar_report_free(report);
}

static void check_file(const char *path)
{
    jm_text stored = read_file(path), now = {0};
    const char *divider = "## gives\n";
    for (const char *at = strstr(jm_text_string(&stored), "## "); at;) {
        const char *end = strstr(at, divider);
        CHECK_THAT(end, "%s has a case with no `## gives` line", path);
        if (!end)
            break;
        jm_text_append(&now, at, (size_t)(end - at) + strlen(divider));
        run_case(&now, at + 3, end);
        at = strstr(end + strlen(divider), "## ");
    }
    FILE *update = getenv("JUMAR_UPDATE_GOLDEN") ? fopen(path, "wb") : NULL;
    if (update) {
        fputs(jm_text_string(&now), update);
        fclose(update);
    }
    CHECK_THAT(now.length && (update || strcmp(jm_text_string(&now), jm_text_string(&stored)) == 0),
               "%s differs: set JUMAR_UPDATE_GOLDEN, run again and read the diff", path);
    jm_text_free(&stored);
    jm_text_free(&now);
}

int main(void)
{
    DIR *folder = opendir("passes");
    for (const struct dirent *entry = folder ? readdir(folder) : NULL; entry; entry = readdir(folder)) {
        char path[300];
        snprintf(path, sizeof path, "passes/%s", entry->d_name);
        if (strstr(entry->d_name, ".ir"))
            check_file(path);
    }
    if (folder)
        closedir(folder);
    return test_status();
}
