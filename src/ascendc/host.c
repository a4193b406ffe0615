/* The host side of a stand-alone program: its settings, its device memory, and showing what launches find. */
#include "ascendc/bridge.h"
#include "base/entry.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum { ALIGNMENT = 512, MOST_THREADS = 4096 };

struct jumar_ac_host {
    pthread_mutex_t lock;
    const jm_chip *chip;
    jumar_launch_options options;
    char isa[16];
    jumar_arg *allocations;
    size_t count;
    jumar_report shown;
    size_t errors;
};

/* ---- Settings ---- */

static const char *setting(const char *name)
{
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

static bool refuse(const char *name, const char *wanted)
{
    fprintf(stderr, "jumar: %s cannot be '%s': use %s\n", name, getenv(name), wanted);
    return false;
}

static bool read_truth(const char *name, bool *truth)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    const char *text = setting(name);
    for (int i = 0; text && i < JM_COUNT(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *truth = i % 2;
            return true;
        }
    }
    return !text || refuse(name, "1 or 0");
}

static bool read_number(const char *text, uint64_t *number)
{
    char *end;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end;
}

static bool read_schedule(jumar_launch_options *options)
{
    const char *text = setting("JUMAR_SCHEDULE"), random[] = "random:";
    if (text && strcmp(text, "lazy") == 0)
        options->schedule = JUMAR_SCHEDULE_LAZY;
    else if (text && strncmp(text, random, strlen(random)) == 0 &&
             read_number(text + strlen(random), &options->seed))
        options->schedule = JUMAR_SCHEDULE_RANDOM;
    else if (text && strcmp(text, "program") != 0)
        return refuse("JUMAR_SCHEDULE", "program, lazy or random:SEED, such as random:7");
    return true;
}

static bool read_settings(jumar_ac_host *host, const char *usual_chip)
{
    const char *chip = setting("JUMAR_CHIP"), *threads = setting("JUMAR_THREADS"),
               *isa = setting("JUMAR_ISA");
    bool checks = true, poisons = false, times = false;
    uint64_t thread_count = 0;
    host->chip = jm_find_chip(chip ? chip : usual_chip ? usual_chip : "a2");
    if (!host->chip && !chip)
        fprintf(stderr, "jumar: the program was built for the chip '%s', and there is none\n", usual_chip);
    if (!host->chip)
        return chip && refuse("JUMAR_CHIP", "a2, a3, 950 or a model such as 910b4");
    if (threads && (!read_number(threads, &thread_count) || thread_count > MOST_THREADS))
        return refuse("JUMAR_THREADS", "1 to 4096, or 0 for one on each CPU");
    if (isa && !jm_find_tile_library(isa))
        return refuse("JUMAR_ISA", jm_available_isas());
    if (!read_truth("JUMAR_CHECK", &checks) || !read_truth("JUMAR_POISON", &poisons) ||
        !read_truth("JUMAR_PROFILE", &times))
        return false;
    snprintf(host->isa, sizeof host->isa, "%s", isa ? isa : "");
    host->options = (jumar_launch_options){.size = sizeof host->options,
                                           .threads = (int32_t)thread_count,
                                           .no_check = !checks,
                                           .poison = poisons,
                                           .isa = isa ? host->isa : NULL,
                                           .profile = times ? jumar_profile_new(NULL) : NULL};
    return read_schedule(&host->options);
}

jumar_ac_host *jumar_ac_host_new(const char *chip)
{
    jumar_ac_host *host = calloc(1, sizeof *host);
    if (!host || pthread_mutex_init(&host->lock, NULL) != 0) {
        free(host);
        return NULL;
    }
    if (read_settings(host, chip))
        return host;
    jumar_ac_host_free(host);
    return NULL;
}

void jumar_ac_host_free(jumar_ac_host *host)
{
    if (!host)
        return;
    for (size_t i = 0; i < host->count; i++)
        free(host->allocations[i].data);
    free(host->allocations);
    jumar_profile_free(host->options.profile);
    jumar_report_clear(&host->shown);
    pthread_mutex_destroy(&host->lock);
    free(host);
}

const char *jumar_ac_host_chip(const jumar_ac_host *host)
{
    return host->chip->name;
}

/* ---- Memory ---- */

/* As on the device, an allocation is whole blocks, so that a copy of its last one stays inside. */
void *jumar_ac_host_allocate(jumar_ac_host *host, size_t bytes)
{
    if (bytes > (size_t)host->chip->memory_gib << 30)
        return NULL;
    int64_t size = jm_round_up(jm_max((int64_t)bytes, 1), JM_AC_BLOCK);
    void *data = aligned_alloc(ALIGNMENT, (size_t)jm_round_up(size, ALIGNMENT));
    if (!data)
        return NULL;
    memset(data, host->options.poison ? 0xff : 0, (size_t)size);
    pthread_mutex_lock(&host->lock);
    jumar_arg *larger = realloc(host->allocations, (host->count + 1) * sizeof *larger);
    if (larger) {
        host->allocations = larger;
        larger[host->count++] = (jumar_arg){.data = data, .bytes = size};
    }
    pthread_mutex_unlock(&host->lock);
    if (!larger)
        free(data);
    return larger ? data : NULL;
}

int jumar_ac_host_release(jumar_ac_host *host, void *data)
{
    pthread_mutex_lock(&host->lock);
    size_t i = 0;
    while (i < host->count && host->allocations[i].data != data)
        i++;
    bool is_known = i < host->count;
    if (is_known) {
        memmove(&host->allocations[i], &host->allocations[i + 1], (--host->count - i) * sizeof(jumar_arg));
        free(data);
    }
    pthread_mutex_unlock(&host->lock);
    return is_known;
}

int jumar_ac_host_holds(jumar_ac_host *host, const void *data, size_t bytes)
{
    bool holds = false;
    pthread_mutex_lock(&host->lock);
    for (size_t i = 0; i < host->count; i++) {
        size_t offset = (uintptr_t)data - (uintptr_t)host->allocations[i].data,
               size = (size_t)host->allocations[i].bytes;
        holds |= offset < size && bytes <= size - offset;
    }
    pthread_mutex_unlock(&host->lock);
    return holds;
}

/* ---- Findings. They read as those of the jumar command do. ---- */

static const char *short_path(const char *path, const char *folder)
{
    size_t length = folder ? strlen(folder) : 0;
    return length && strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : path;
}

static bool line_ignores(const char *line, int length, const char *kind)
{
    const char *mark = strstr(line, "jumar: ignore["), *named = mark ? strstr(mark, kind) : NULL;
    return named && mark < line + length && named < mark + strcspn(mark, "]\n");
}

/* False, with nothing shown, when one of its lines asks for that. */
static bool show(const jumar_finding *finding)
{
    char buffer[4096];
    const char *folder = getcwd(buffer, sizeof buffer);
    jm_ac_source source = {0};
    jm_text text = {0};
    bool is_ignored = false;
    jm_text_printf(&text, "%s[%s]: %s\n", finding->is_error ? "error" : "warning", finding->kind,
                   finding->message);
    for (const jumar_location *at = finding->locations; at < finding->locations + finding->location_count;
         at++) {
        int length;
        const char *line = jm_ac_source_line(&source, at->file, at->line, &length);
        is_ignored |= !finding->is_fatal && line_ignores(line, length, finding->kind);
        jm_text_printf(&text, "  %s:%d   %.*s%s%s\n", short_path(at->file, folder), at->line, length, line,
                       *at->note ? "   " : "", at->note);
    }
    if (*finding->cores)
        jm_text_printf(&text, "  on %s\n", finding->cores);
    if (*finding->fix)
        jm_text_printf(&text, "  fix: %s\n", finding->fix);
    if (!is_ignored)
        fputs(jm_text_string(&text), stderr);
    jm_text_free(&text);
    jm_text_free(&source.text);
    return !is_ignored;
}

static bool is_repeat(const jumar_report *shown, const jumar_finding *finding)
{
    const jumar_location *at = finding->locations;
    for (size_t i = 0; finding->location_count && i < shown->count; i++) {
        const jumar_finding *earlier = shown->findings[i];
        if (earlier->location_count && earlier->is_error == finding->is_error &&
            earlier->is_fatal == finding->is_fatal && strcmp(earlier->kind, finding->kind) == 0 &&
            earlier->locations[0].line == at->line && strcmp(earlier->locations[0].file, at->file) == 0)
            return true;
    }
    return false;
}

static void deliver(jumar_ac_host *host, const jumar_report *report)
{
    fwrite(jm_text_string(&report->output), 1, report->output.length, stdout);
    fflush(stdout);
    for (size_t i = 0; i < report->count; i++) {
        if (is_repeat(&host->shown, report->findings[i]))
            continue;
        jm_report_copy(&host->shown, report->findings[i]);
        host->errors += show(report->findings[i]) && report->findings[i]->is_error;
    }
}

jumar_status jumar_ac_host_launch(jumar_ac_host *host, const jumar_ac_call *given)
{
    jumar_ac_call call;
    jm_read_options(&call, sizeof call, given);
    call.name = call.name ? call.name : "kernel";
    jumar_report *report = jumar_report_new();
    pthread_mutex_lock(&host->lock);
    call.chip = host->chip->model;
    call.args = host->allocations;
    call.params = NULL;
    call.count = host->count;
    jumar_status status = report ? jumar_ac_launch(&call, &host->options, report) : JUMAR_NO_MEMORY;
    if (report)
        deliver(host, report);
    if (status == JUMAR_NO_MEMORY) {
        fprintf(stderr, "jumar: no memory left to run `%s`\n", call.name);
        host->errors++;
    } else if (status == JUMAR_OK && host->options.profile) {
        fprintf(stderr, "jumar: `%s` takes %.2f us on %s (modelled)\n", call.name,
                jumar_profile_timing(host->options.profile)->duration_us, host->chip->name);
    }
    pthread_mutex_unlock(&host->lock);
    jumar_report_free(report);
    return status;
}

size_t jumar_ac_host_error_count(jumar_ac_host *host)
{
    pthread_mutex_lock(&host->lock);
    size_t errors = host->errors;
    pthread_mutex_unlock(&host->lock);
    return errors;
}
