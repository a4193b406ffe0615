/* A target's seeds, and then mutations of them: `fuzz_NAME [COUNT [FIRST]]`. A run's number alone decides its
 * input, so `fuzz_NAME 1 NUMBER` repeats a failure. */
#include "fuzz.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_SEEDS = 1024, DEFAULT_COUNT = 1500, PATIENCE_SECONDS = 60 };

static jm_text seeds[MOST_SEEDS];
static size_t seed_count;
static char running[64]; /* what to say if this run is the last */

static void add_seed(const void *data, size_t size)
{
    if (size && seed_count < MOST_SEEDS)
        jm_text_append(&seeds[seed_count++], data, size);
}

static size_t below(uint64_t *state, size_t count)
{
    return (size_t)(fuzz_random(state) % count);
}

typedef struct piece {
    size_t begin, end;
} piece;

/* The stretch around a random byte that holds none of `edges`. */
static piece piece_of(const jm_text *text, const char *edges, uint64_t *state)
{
    size_t begin = below(state, text->length), end = begin;
    while (begin > 0 && !strchr(edges, text->bytes[begin - 1]))
        begin--;
    while (end < text->length && !strchr(edges, text->bytes[end]))
        end++;
    return (piece){begin, end};
}

static void splice(jm_text *text, piece old, const char *bytes, size_t length)
{
    jm_text result = {0};
    jm_text_append(&result, text->bytes, old.begin);
    jm_text_append(&result, bytes, length);
    jm_text_append(&result, text->bytes + old.end, text->length - old.end);
    jm_text_free(text);
    *text = result;
}

/* Keeps the length, and so the layout. */
static void mutate_binary(jm_text *bytes, uint64_t *state)
{
    size_t at = below(state, bytes->length);
    int64_t word = fuzz_wild_integer((unsigned)below(state, 256));
    if (below(state, 2) && (at | 7) < bytes->length)
        memcpy(bytes->bytes + at - at % 8, &word, sizeof word);
    else
        bytes->bytes[at] = (char)fuzz_random(state);
}

static void mutate_text(jm_text *text, uint64_t *state)
{
    static const char word_edges[] = " \n,()[]{}:";
    size_t kind = below(state, 8);
    const char *edges = kind < 2 ? "\n" : word_edges;
    piece old = piece_of(text, edges, state);
    if (kind < 4) {
        const jm_text *donor = below(state, 4) ? text : &seeds[below(state, seed_count)];
        piece taken = piece_of(donor, edges, state);
        splice(text, old, donor->bytes + taken.begin, taken.end - taken.begin);
    } else if (kind < 7) {
        for (int tries = 0; tries < 20 && !strchr("0123456789", text->bytes[old.begin]); tries++)
            old = piece_of(text, edges, state);
        char number[24];
        long long value =
            kind == 4 ? (long long)below(state, 65) : fuzz_wild_integer((unsigned)below(state, 256));
        splice(text, old, number, (size_t)snprintf(number, sizeof number, "%lld", value));
    } else {
        mutate_binary(text, state);
    }
}

/* The copy has no byte to spare, so that a sanitizer sees a read past its end. */
static bool run(uint64_t number)
{
    uint64_t state = number;
    const jm_text *seed = &seeds[number % seed_count];
    jm_text text = {0};
    jm_text_append(&text, seed->bytes, seed->length);
    for (size_t count = number < seed_count ? 0 : 1 + below(&state, 3); count && text.length; count--)
        (strlen(text.bytes) < text.length ? mutate_binary : mutate_text)(&text, &state);
    uint8_t *exact = malloc(text.length + !text.length);
    bool is_accepted = exact && fuzz_one(memcpy(exact, text.bytes, text.length), text.length);
    free(exact);
    jm_text_free(&text);
    return is_accepted;
}

static void give_up(int signal_number)
{
    _exit(write(STDERR_FILENO, running, strlen(running)) < 0 ? 1 : 128 + signal_number);
}

/* The sanitizers call these, if they are there, so that their reports end in give_up too. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
    return "abort_on_error=1:allocator_may_return_null=1";
}

__attribute__((visibility("default"))) const char *__ubsan_default_options(void)
{
    return "abort_on_error=1:print_stacktrace=1";
}
/* NOLINTEND(bugprone-reserved-identifier) */

int main(int count, char **arguments)
{
    unsigned long long runs = count > 1 ? strtoull(arguments[1], NULL, 10) : DEFAULT_COUNT;
    unsigned long long first = count > 2 ? strtoull(arguments[2], NULL, 10) : 0, accepted = 0;
    signal(SIGABRT, give_up);
    signal(SIGALRM, give_up);
    fuzz_seeds(add_seed);
    for (unsigned long long number = first; seed_count && number < first + runs; number++) {
        snprintf(running, sizeof running, "run %llu crashed or hung\n", number);
        alarm(PATIENCE_SECONDS);
        accepted += run(number);
    }
    printf("%llu of %llu inputs were accepted\n", accepted, runs);
    return accepted < runs / 20; /* too few for the run to show anything */
}
