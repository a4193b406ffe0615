/* Jumar with no Python: compiles a kernel from IR text, launches it and prints what the checker finds.
 *
 *     cmake -S . -B build/c && cmake --build build/c && cmake --install build/c --prefix ~/.local
 *     export PKG_CONFIG_PATH=~/.local/lib/pkgconfig
 *     cc examples/c_api.c $(pkg-config --cflags --libs jumar) -Wl,-rpath,$HOME/.local/lib -o c_api
 */
#include <jumar.h>

#include <stdio.h>
#include <string.h>

enum { LENGTH = 1000 };

/* Y = X * factor, for any length. `%s` is for the module's options, and `@0:N` is a line of the file. */
static const char kernel_format[] = "module \"scale\" tile adapter chip(\"a2\") %s\n"
                                    "file \"scale.ir\"\n"
                                    "symbol %%n: i32\n"
                                    "tensor %%X: f32[%%n]\n"
                                    "scalar %%factor: f32\n"
                                    "tensor %%Y: f32[%%n]\n"
                                    "kernel grid(floordiv(%%n + 255, 256)) vectors(1) {\n"
                                    "  buffer %%x: f32[256] ub\n"
                                    "  copy %%x, %%X[block_id * 256], 0, false, false @0:9\n"
                                    "  mul %%x, %%x, %%factor @0:10\n"
                                    "  copy %%Y[block_id * 256], %%x, 0, false, false @0:11\n"
                                    "}\n";

static void print_findings(const jumar_report *report)
{
    for (size_t i = 0; i < jumar_report_count(report); i++) {
        const jumar_finding *finding = jumar_report_finding(report, i);
        printf("%s[%s]: %s\n", finding->is_error ? "error" : "warning", finding->kind, finding->message);
        for (const jumar_location *at = finding->locations; at < finding->locations + finding->location_count;
             at++)
            printf("  %s:%d   %s\n", at->file, at->line, at->note);
    }
}

/* Returns the number of findings, or -1 if the kernel did not run. */
static int scale(const char *options, float *x, double factor, float *y)
{
    char text[1024];
    snprintf(text, sizeof text, kernel_format, options);
    const jumar_arg args[] = {
        {.data = x, .bytes = LENGTH * sizeof *x, .rank = 1, .shape = {LENGTH}},
        {.real = factor},
        {.data = y, .bytes = LENGTH * sizeof *y, .rank = 1, .shape = {LENGTH}, .is_fresh = JUMAR_OUTPUT},
    };
    jumar_report *report = jumar_report_new();
    if (!report)
        return -1;
    jumar_program *program;
    jumar_status status = jumar_compile(text, strlen(text), NULL, &program, report);
    if (status == JUMAR_OK)
        status = jumar_launch(program, args, sizeof args / sizeof *args, NULL, report);
    print_findings(report);
    int findings = status == JUMAR_OK ? (int)jumar_report_count(report) : -1;
    jumar_program_free(program);
    jumar_report_free(report);
    return findings;
}

int main(void)
{
    static float x[LENGTH], y[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        x[i] = (float)i;

    if (scale("auto_sync", x, 3, y) != 0)
        return 1;
    for (int i = 0; i < LENGTH; i++)
        if (y[i] != 3 * x[i])
            return 1;
    printf("Jumar %s: all %d results are right\n\nThe same kernel with no syncs:\n", jumar_version(), LENGTH);
    return scale("", x, 3, y) > 0 ? 0 : 1;
}
