/* Takes IR text through everything that reads it. Each tensor is an allocation of its own and of its exact
 * size, so AddressSanitizer reports any access outside one. */
#include "base/dtype.h"
#include "fuzz.h"
#include "jumar.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_TENSOR_BYTES = 64 << 10 };

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), abort()))

uint64_t fuzz_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    uint64_t bits = (*state ^ *state >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return bits ^ bits >> 32;
}

int64_t fuzz_wild_integer(unsigned choice)
{
    static const int powers[] = {0, 3, 5, 8, 10, 12, 16, 18, 24, 30, 31, 32, 40, 56, 62, 63};
    uint64_t near = (UINT64_C(1) << powers[choice % 16]) + (uint64_t)(int[]){0, -1, 1, -32}[choice / 16 % 4];
    return (int64_t)(choice / 64 % 4 ? near : 0 - near);
}

static jm_dtype dtype_of(const jumar_param *param)
{
    jm_dtype dtype = 0;
    while (strcmp(jm_dtype_name(dtype), param->dtype) != 0)
        dtype++;
    return dtype;
}

/* Small values, which serve as indices, among a share of wild ones. */
static jm_scalar any_value(jm_dtype dtype, unsigned wildness, uint64_t *state)
{
    uint64_t bits = fuzz_random(state);
    int64_t value =
        bits % 64 < wildness ? fuzz_wild_integer((unsigned)(bits >> 8)) : (int64_t)(bits >> 59) * 4;
    return jm_is_float(dtype) ? jm_scalar_from_double(dtype, (double)value / 37, JM_ROUND_EVEN)
                              : jm_scalar_wrap(dtype, (uint64_t)value);
}

static jumar_arg make_tensor(const jumar_param *param, uint64_t *state)
{
    jm_dtype dtype = dtype_of(param);
    int64_t size = jm_size_of(dtype), count = 1;
    jumar_arg arg = {.rank = param->rank, .is_fresh = !param->is_read};
    for (int d = param->rank - 1; d >= 0; d--) {
        arg.shape[d] = param->shape[d] < 0 ? (int64_t)(fuzz_random(state) % 70) : param->shape[d];
        arg.strides[d] = count;
        count = jm_min(count * jm_min(arg.shape[d], MOST_TENSOR_BYTES), MOST_TENSOR_BYTES / size);
    }
    count = fuzz_random(state) % 8 ? count : count / 3;
    arg.bytes = count * size;
    arg.data = malloc((size_t)jm_max(arg.bytes, 1));
    REQUIRE(arg.data);
    unsigned wildness = (unsigned[]){0, 0, 1, 16}[fuzz_random(state) % 4];
    jm_scalar pattern[61];
    for (int i = 0; i < JM_COUNT(pattern); i++)
        pattern[i] = any_value(dtype, wildness, state);
    for (int64_t i = 0; i < count; i++)
        memcpy((char *)arg.data + i * size, &pattern[i % JM_COUNT(pattern)], (size_t)size);
    return arg;
}

static uint64_t digest_of(const jumar_arg *arg)
{
    uint64_t digest = 0;
    for (int64_t i = 0; i < arg->bytes; i++)
        digest = (digest ^ ((const uint8_t *)arg->data)[i]) * UINT64_C(0x100000001b3) + 1;
    return digest;
}

int fuzz_stop(void *unused)
{
    (void)unused;
    return 1;
}

static jumar_launch_options any_options(uint64_t bits)
{
    return (jumar_launch_options){.size = sizeof(jumar_launch_options),
                                  .threads = 1,
                                  .no_check = (bits & 3) == 0,
                                  .poison = (bits >> 2 & 3) == 0,
                                  .schedule = (int32_t)((bits >> 4 & 15) % 3),
                                  .seed = bits,
                                  .isa = bits >> 8 & 3 ? NULL : "portable",
                                  .poll = fuzz_stop,
                                  .profile = bits >> 10 & 7 ? NULL : jumar_profile_new(NULL),
                                  .no_values = (bits >> 13 & 7) == 0};
}

static bool has_fatal_finding(const jumar_report *report)
{
    for (size_t i = 0; i < jumar_report_count(report); i++)
        if (jumar_report_finding(report, i)->is_fatal)
            return true;
    return false;
}

static void launch(const jumar_program *program, uint64_t state, jumar_report *report)
{
    size_t count = jumar_program_param_count(program);
    jumar_arg *args = calloc(count + 1, sizeof *args);
    uint64_t *digests = calloc(count + 1, sizeof *digests), results = 0;
    REQUIRE(args && digests);
    for (size_t p = 0; p < count; p++) {
        const jumar_param *param = jumar_program_param(program, p);
        args[p] = param->is_tensor
                      ? make_tensor(param, &state)
                      : (jumar_arg){.integer = any_value(dtype_of(param), 32, &state).i, .real = 1.5};
        digests[p] = digest_of(&args[p]);
    }
    jumar_launch_options options = any_options(fuzz_random(&state));
    jumar_dump *dump = NULL;
    options.dump = fuzz_random(&state) % 4 ? NULL : &dump;
    jumar_status status = jumar_launch(program, args, count, &options, report);
    jumar_dump_free(dump);
    REQUIRE(status != JUMAR_REFUSED || has_fatal_finding(report));
    for (size_t p = 0; p < count; p++) {
        uint64_t digest = digest_of(&args[p]);
        REQUIRE(digest == digests[p] || (jumar_program_param(program, p)->is_written && !options.no_values));
        results = 31 * results + digest;
        free(args[p].data);
    }
    if (getenv("JUMAR_FUZZ_DIGESTS") && status == JUMAR_OK)
        printf("%016llx %016llx\n", (unsigned long long)state, (unsigned long long)results);
    jumar_profile_free(options.profile);
    free(digests);
    free(args);
}

static void emit(const jumar_program *program)
{
    jumar_report *report = jumar_report_new();
    jumar_cuda *cuda = NULL;
    if (jumar_cuda_emit(program, NULL, &cuda, report) == JUMAR_OK)
        jumar_cuda_free(cuda);
    jumar_source *source = NULL;
    if (jumar_source_emit(program, NULL, &source, report) == JUMAR_OK)
        jumar_source_free(source);
    jumar_report_free(report);
}

bool fuzz_exercise(const char *text, size_t length, uint64_t seed)
{
    bool shows = getenv("JUMAR_FUZZ_SHOW") != NULL;
    if (shows)
        fprintf(stderr, "%.*s\n", (int)length, text);
    jumar_report *report = jumar_report_new();
    jumar_program *program = NULL;
    jumar_status status = jumar_compile(text, length, NULL, &program, report);
    REQUIRE(status != JUMAR_REFUSED || has_fatal_finding(report));
    if (status == JUMAR_OK) {
        emit(program);
        launch(program, seed, report);
    }
    for (size_t i = 0; shows && i < jumar_report_count(report); i++)
        fprintf(stderr, "# %s: %s\n", program ? "found" : "refused",
                jumar_report_finding(report, i)->message);
    jumar_program_free(program);
    jumar_report_free(report);
    return status == JUMAR_OK;
}
