/* The bridge from C: a kernel by hand, and random calls with wild parameters, which must end in findings and
 * never in a crash. JUMAR_TEST_SEEDS lengthens the search. */
#include "jumar_ascendc.h"
#include "test.h"

#include <stdlib.h>
#include <string.h>

#define HERE ((jumar_ac_site){__FILE__, __LINE__})

enum { COUNT = 4096 };

static jumar_ac_tensor as(jumar_ac_tensor tensor, int dtype)
{
    tensor.dtype = (int16_t)dtype;
    return tensor;
}

static jumar_status launch(jumar_ac_call call, float *data, const jumar_launch_options *options,
                           jumar_report *report)
{
    jumar_arg memory = {.data = data, .bytes = COUNT * sizeof *data};
    call.size = sizeof call;
    call.bodies[JUMAR_VECTOR] = call.bodies[JUMAR_CUBE];
    call.args = &memory;
    call.count = 1;
    jumar_report_clear(report);
    return jumar_ac_launch(&call, options, report);
}

static void square(const void *data)
{
    jumar_ac_tensor values = as(jumar_ac_global(HERE, data), JUMAR_AC_F32);
    jumar_ac_tensor tile = as(jumar_ac_local(HERE, JUMAR_AC_VECIN, 0, 32), JUMAR_AC_F32);
    jumar_ac_operand operands[] = {{tile, 1, 8}, {tile, 1, 8}, {tile, 1, 8}};
    jumar_ac_copy(HERE, &tile, &values, 8);
    jumar_ac_barrier(HERE, JUMAR_PIPES);
    jumar_ac_map(HERE, operands, &(jumar_ac_lanes){.form = JUMAR_AC_COUNTED, .count = 8}, JUMAR_AC_MUL);
    jumar_ac_copy(HERE, &values, &tile, 8);
}

static void test_a_kernel(float *data, jumar_report *report)
{
    jumar_ac_call call = {.version = JUMAR_AC_VERSION, .blocks = 1, .bodies = {square}, .context = data};
    data[7] = data[8] = 3;
    CHECK(launch(call, data, NULL, report) == JUMAR_OK);
    CHECK(data[7] == 9 && data[8] == 3);
    CHECK(jumar_report_count(report) == 1 && strcmp(jumar_report_finding(report, 0)->kind, "race") == 0);

    jumar_profile *profile = jumar_profile_new(NULL);
    jumar_dump *dump = &(jumar_dump){0};
    jumar_launch_options options = {.size = sizeof options, .profile = profile, .dump = &dump};
    call.continues_profile = 1;
    for (int i = 0; i < 2; i++)
        CHECK(launch(call, data, &options, report) == JUMAR_OK && !dump);
    const jumar_timing *timing = jumar_profile_timing(profile);
    CHECK(timing->buffer_count == 2 && timing->buffers[0].kernel == 0 && timing->buffers[1].kernel == 1);
    jumar_profile_free(profile);

    call.version++;
    CHECK(launch(call, data, NULL, report) == JUMAR_REFUSED);
    CHECK(strstr(jumar_report_finding(report, 0)->message, "version"));
    CHECK(!jumar_ac_ask(JUMAR_AC_IN_KERNEL));
}

static void fill_buffers(const void *count)
{
    for (int64_t i = 0; i < *(const int *)count; i++) {
        jumar_ac_operand operands[] = {
            {as(jumar_ac_local(HERE, JUMAR_AC_VECIN, 32 * i, 32), JUMAR_AC_F32), 1, 8},
            {{.dtype = JUMAR_AC_F32, .position = JUMAR_AC_SCALAR}, 1, 8}};
        jumar_ac_map(HERE, operands, &(jumar_ac_lanes){.form = JUMAR_AC_COUNTED, .count = 8},
                     JUMAR_AC_DUPLICATE);
    }
}

static void test_the_clock_tells_all_buffers_apart(float *data, jumar_report *report)
{
    jumar_profile *profile = jumar_profile_new(NULL);
    double times[3];
    for (int i = 0, count = 1; i < 3; i++, count += 200) {
        jumar_ac_call call = {
            .version = JUMAR_AC_VERSION, .blocks = 1, .bodies = {fill_buffers}, .context = &count};
        launch(call, data, &(jumar_launch_options){sizeof(jumar_launch_options), .profile = profile}, report);
        times[i] = jumar_profile_timing(profile)->duration_us;
    }
    double ratio = (times[2] - times[1]) / (times[1] - times[0]);
    CHECK_THAT(ratio > 0.99999 && ratio < 1.00001, "%g", ratio);
    jumar_profile_free(profile);
}

static void test_the_host(void)
{
    jumar_ac_host *host = jumar_ac_host_new("910b4");
    char *data = jumar_ac_host_allocate(host, 40);
    CHECK(jumar_ac_host_holds(host, data + 32, 32) && !jumar_ac_host_holds(host, data + 32, 33));
    CHECK(!jumar_ac_host_allocate(host, SIZE_MAX));
    CHECK(!jumar_ac_host_release(host, data + 1) && jumar_ac_host_release(host, data));
    jumar_ac_host_free(host);
}

/* ---- Random calls ---- */

typedef struct chance {
    uint64_t state;
    const float *data;
    int dtype;
    jumar_ac_queue queue;
} chance;

static int64_t below(chance *c, int64_t limit)
{
    return next_random(&c->state, (int)limit);
}

static int64_t number(chance *c)
{
    static const int64_t usual[] = {0, 1, 1, 1, 1, 2, 2, 3, 7, 8, 15, 16, 16, 32, 64, 100};
    static const int64_t wild[] = {-1,     255,       256,       4095,      65535,    65536,
                                   200000, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    return below(c, 12) ? usual[below(c, 16)] : wild[below(c, 11)];
}

static jumar_ac_tensor tensor(chance *c, int position)
{
    position = below(c, 60) ? position : (int)below(c, JUMAR_AC_TSCM);
    jumar_ac_tensor made =
        position == JUMAR_AC_GM
            ? jumar_ac_global(HERE, c->data)
            : jumar_ac_local(HERE, position, position == JUMAR_AC_C2 ? 0 : 1024 * below(c, 4), 1024);
    made.offset += below(c, 30) ? 0 : number(c);
    return as(made, c->dtype);
}

#define N number(c)
#define BIT ((int)below(c, 2))

static void call_vector(chance *c)
{
    jumar_ac_tensor t[4], scalar = {.offset = N, .dtype = (int16_t)c->dtype, .position = JUMAR_AC_SCALAR};
    for (int i = 0; i < 4; i++)
        t[i] = tensor(c, JUMAR_AC_VECIN);
    jumar_ac_tensor indices = as(t[2], JUMAR_AC_U32);
    jumar_ac_operand operands[] = {{t[0], N, N}, {t[1], N, N}, {BIT ? t[2] : scalar, N, N}};
    uint64_t bits[] = {c->state, (uint64_t)N};
    uint32_t shape[] = {(uint32_t)N, (uint32_t)N}, other[] = {BIT ? 1 : shape[0], BIT ? 1 : shape[1]};
    jumar_ac_lanes lanes = {(int32_t)below(c, 4), N, bits, N};
    jumar_ac_function fold = BIT ? JUMAR_AC_ADD : JUMAR_AC_MAX;
    jumar_ac_block_lists lists = {.dst_high_half = BIT, .repeats = N, .dst_stride = N, .src_stride = N};
    for (int i = 0; i < 16; i++)
        lists.dst[i] = t[0], lists.src[i] = t[1];
    /* clang-format off */
    switch (below(c, 22)) {
    case 0: operands[1].tensor = scalar; jumar_ac_map(HERE, operands, &lanes, JUMAR_AC_DUPLICATE); break;
    case 1: operands[1].tensor.dtype = (int16_t)below(c, JUMAR_AC_OTHER); jumar_ac_cast(HERE, operands, &lanes, below(c, 7)); break;
    case 2: jumar_ac_compare(HERE, operands, &lanes, below(c, 6)); break;
    case 3: jumar_ac_select(HERE, operands, &lanes, &t[3], BIT); break;
    case 4: operands[1].tensor = operands[2].tensor = scalar; jumar_ac_count_up(HERE, operands, &lanes); break;
    case 5: operands[2].tensor = indices; jumar_ac_gather(HERE, operands, &lanes, N); break;
    case 6: jumar_ac_reduce(HERE, operands, &lanes, fold, below(c, 4), below(c, 4)); break;
    case 7: jumar_ac_reduce_axis(HERE, t, t + 1, fold, BIT, shape, BIT); break;
    case 8: jumar_ac_broadcast(HERE, t, t + 1, 1 + BIT, BIT, shape, other); break;
    case 9: jumar_ac_spread_blocks(HERE, t, t + 1, (jumar_ac_walk){N, N, N}); break;
    case 10: jumar_ac_gather_blocks(HERE, t, t + 1, &indices, (jumar_ac_walk){N, N, N}); break;
    case 11: jumar_ac_interpolate(HERE, t, t + 1, &indices, t + 3, (jumar_ac_bilinear){N, N, N, N, N, N}); break;
    case 12: jumar_ac_compress(HERE, t, t + 1, &operands[2].tensor, N, (jumar_ac_walk){N, N, N}, N); break;
    case 13: jumar_ac_transpose_blocks(HERE, &lists); break;
    case 14: jumar_ac_sort(HERE, t, t + 1, &indices, BIT ? t + 3 : NULL, N); break;
    case 15: jumar_ac_merge(HERE, t, &(jumar_ac_lists){{t[1], t[2], t[3], t[1]}, {N, N, N, N}, BIT ? 15 : N, N, BIT}); break;
    case 16: jumar_ac_extract(HERE, t, t + 1, &indices, N); break;
    case 17: jumar_ac_soften(HERE, t, t + 1, &(jumar_ac_softmax){t + 2, t + 3, BIT ? t + 2 : NULL, t + 3, t, N, N, N, BIT}); break;
    case 18: jumar_ac_set(JUMAR_AC_COUNTER_MODE, BIT); jumar_ac_set(JUMAR_AC_MASK_LOW, N); break;
    default: jumar_ac_map(HERE, operands, &lanes, JUMAR_AC_ADD + below(c, JUMAR_AC_FUNCTIONS - JUMAR_AC_ADD));
    }
    /* clang-format on */
}

static void call_copy(chance *c)
{
    static const int ends[][2] = {{JUMAR_AC_VECIN, JUMAR_AC_GM}, {JUMAR_AC_GM, JUMAR_AC_VECIN},
                                  {JUMAR_AC_A1, JUMAR_AC_GM},    {JUMAR_AC_GM, JUMAR_AC_A1},
                                  {JUMAR_AC_C2, JUMAR_AC_C1},    {JUMAR_AC_VECIN, JUMAR_AC_VECIN},
                                  {JUMAR_AC_A1, JUMAR_AC_VECIN}};
    const int *end = ends[below(c, 7)];
    jumar_ac_tensor dst = tensor(c, end[0]), src = tensor(c, end[1]);
    jumar_ac_bursts bursts = {N, N, N, N};
    jumar_ac_set(JUMAR_AC_ATOMIC, below(c, 4) ? 0 : below(c, 4));
    jumar_ac_set(JUMAR_AC_ATOMIC_DTYPE, below(c, JUMAR_AC_OTHER));
    /* clang-format off */
    switch (below(c, 9)) {
    case 0: jumar_ac_copy(HERE, &dst, &src, N); break;
    case 1: jumar_ac_copy_blocks(HERE, &dst, &src, bursts); break;
    case 2: jumar_ac_copy_padded(HERE, &dst, &src, bursts, BIT, (jumar_ac_padding){BIT, N, N, 1}); break;
    case 3: jumar_ac_copy_nd2nz(HERE, &dst, &src, (jumar_ac_nd2nz){N, N, N, N, N, N, N, N}); break;
    case 4: jumar_ac_copy_nz2nd(HERE, &dst, &src, (jumar_ac_nz2nd){N, N, N, N, N, N, N}); break;
    case 5: jumar_ac_fill_global(HERE, &dst, N, 0); break;
    case 6: jumar_ac_store(HERE, &dst, N, jumar_ac_load(HERE, &src, N)); break;
    case 7: jumar_ac_dump(HERE, &dst, N, N, NULL, 0); break;
    default: jumar_ac_part(HERE, &dst, N, N);
    }
    /* clang-format on */
}

static void call_cube(chance *c)
{
    jumar_ac_tensor a = tensor(c, JUMAR_AC_A2), b = tensor(c, JUMAR_AC_B2), l0 = BIT ? a : b,
                    l1 = tensor(c, JUMAR_AC_A1);
    jumar_ac_tensor sums = as(tensor(c, JUMAR_AC_CO1), BIT ? JUMAR_AC_F32 : JUMAR_AC_I32);
    jumar_ac_tensor bias = tensor(c, JUMAR_AC_C2), out = tensor(c, BIT   ? JUMAR_AC_GM
                                                                   : BIT ? JUMAR_AC_A1
                                                                         : JUMAR_AC_VECIN);
    jumar_ac_tensor scalar = {.dtype = (int16_t)c->dtype, .position = JUMAR_AC_SCALAR};
    jumar_ac_fractals fractals = {N, N, N, N, N, BIT, BIT};
    jumar_ac_image window = {{0}, N, N, N, N, N, 32 * BIT, N, 1, 1, 1, 1, 1, 1, BIT, 0};
    jumar_ac_image image = {{N, N, N, N}, N, N, 32, N, N, 0, N, N, N, N, N, N, N, 0, 0};
    /* clang-format off */
    switch (below(c, 7)) {
    case 0: jumar_ac_load_fractals(HERE, &l0, BIT ? &l1 : &out, fractals); break;
    case 1: jumar_ac_load_squares(HERE, &l0, &l1, fractals); break;
    case 2: jumar_ac_load_grid(HERE, &l0, &l1, (jumar_ac_fractal_grid){N, N, N, N, N, N, BIT}); break;
    case 3: jumar_ac_load_image(HERE, &l0, &l1, BIT ? &window : &image); break;
    case 4: jumar_ac_fill_matrix(HERE, BIT ? &l0 : &l1, &scalar, (jumar_ac_bursts){N, N, N, N}); break;
    case 5: jumar_ac_multiply(HERE, &sums, &a, &b, BIT ? &bias : NULL, (jumar_ac_product){N, N, N, N, BIT, BIT, BIT}); break;
    default: jumar_ac_fixpipe(HERE, &out, &sums, (jumar_ac_drain){N, N, N, N, N, N, N, N, BIT, (int)below(c, 4), BIT, BIT, c->state});
    }
    /* clang-format on */
}

static void call_queue(chance *c)
{
    jumar_ac_tensor held = c->queue.first;
    /* clang-format off */
    switch (c->queue.count ? below(c, 7) : 0) {
    case 0:
        c->queue = (jumar_ac_queue){.source = (int)below(c, JUMAR_AC_SCALAR), .target = (int)below(c, JUMAR_AC_SCALAR), .depth = (int)below(c, 3)};
        jumar_ac_init_queue(HERE, NULL, &c->queue, N, N);
        break;
    case 1: jumar_ac_enqueue(HERE, &c->queue, &held, c->queue.source, c->queue.target); break;
    case 2: jumar_ac_dequeue(HERE, &c->queue, &held); break;
    case 3: jumar_ac_free(HERE, &held); break;
    case 4: jumar_ac_reset_pool(HERE, NULL); break;
    default: jumar_ac_alloc(HERE, &c->queue);
    }
    /* clang-format on */
}

static void call_at_random(const void *context)
{
    static void (*const groups[])(chance *) = {call_vector, call_vector, call_copy, call_cube, call_queue};
    static const int usual[] = {JUMAR_AC_F16, JUMAR_AC_F32};
    chance c = *(const chance *)context;
    void (*group)(chance *) = groups[below(&c, 5)];
    for (int i = 0; i < 6; i++) {
        c.dtype = below(&c, 3) ? usual[below(&c, 2)] : (int)below(&c, JUMAR_AC_OTHER);
        group(&c);
    }
}

static int stop_at_once(void *context)
{
    (void)context;
    return 1;
}

static void test_random_calls(float *data, jumar_report *report)
{
    const char *wanted = getenv("JUMAR_TEST_SEEDS");
    long seeds = wanted ? strtol(wanted, NULL, 10) : 1000, finished = 0;
    jumar_profile *profile = jumar_profile_new(NULL);
    for (long seed = 0; seed < seeds; seed++) {
        chance c = {.state = (uint64_t)seed * UINT64_C(0x9e3779b97f4a7c15), .data = data};
        jumar_launch_options options = {.size = sizeof options,
                                        .schedule = (int32_t)below(&c, 3),
                                        .poll = stop_at_once,
                                        .profile = below(&c, 3) ? NULL : profile};
        jumar_ac_call call = {.version = JUMAR_AC_VERSION,
                              .chip = below(&c, 2) ? "a2" : "950",
                              .blocks = 1,
                              .bodies = {call_at_random},
                              .context = &c,
                              .task_type = below(&c, 2) ? JUMAR_AC_MIX_1_2 : JUMAR_AC_INFERRED};
        jumar_status status = launch(call, data, &options, report);
        int fatal = 0;
        for (size_t i = 0; i < jumar_report_count(report); i++)
            fatal += jumar_report_finding(report, i)->is_fatal;
        CHECK_THAT(status == JUMAR_INTERRUPTED || (int)status == fatal * JUMAR_REFUSED, "seed %ld: status %d",
                   seed, status);
        finished += status == JUMAR_OK;
    }
    CHECK_THAT(finished > seeds / 50, "only %ld got past the checks", finished);
    jumar_profile_free(profile);
}

int main(void)
{
    float *data = calloc(COUNT, sizeof *data);
    jumar_report *report = jumar_report_new();
    test_a_kernel(data, report);
    test_the_clock_tells_all_buffers_apart(data, report);
    test_the_host();
    test_random_calls(data, report);
    jumar_report_free(report);
    free(data);
    return test_status();
}
