/* Strided arithmetic, against sets of bytes that are written out one by one. */
#include "check/footprint.h"
#include "test.h"

enum { SPACE = 4096 };

static int64_t pick(int64_t count)
{
    static uint64_t state = 1;
    return next_random(&state, (int)count);
}

static jm_footprint any_footprint(int64_t unit)
{
    int64_t run = (1 + pick(4)) * unit, count = 1 + pick(4);
    return (jm_footprint){(8 + pick(16)) * unit, run, count > 1 ? run + (1 + pick(4)) * unit : 0, count};
}

static void paint(uint8_t *set, const jm_footprint *footprint, int64_t unit)
{
    for (int64_t i = 0; i < footprint->count; i++)
        for (int64_t byte = 0; byte < footprint->run; byte++)
            set[(footprint->begin + i * footprint->pitch + byte) / unit] = 1;
}

static bool really_meet(const jm_footprint *a, const jm_footprint *b, int64_t unit)
{
    uint8_t first[SPACE] = {0}, second[SPACE] = {0};
    paint(first, a, unit);
    paint(second, b, unit);
    for (int i = 0; i < SPACE; i++)
        if (first[i] && second[i])
            return true;
    return false;
}

static void test_pairs(void)
{
    int merged = 0;
    for (int trial = 0; trial < 6000; trial++) {
        int64_t unit = trial % 2 ? 1 : 40;
        jm_footprint a = any_footprint(unit), b = any_footprint(unit), both = a;
        CHECK(jm_overlap(&a, &b) == really_meet(&a, &b, 1));
        CHECK(jm_share_a_line(&a, &b) == really_meet(&a, &b, JM_CACHE_LINE));
        if (!jm_absorb_footprint(&both, &b))
            continue;
        uint8_t wanted[SPACE] = {0}, got[SPACE] = {0};
        paint(wanted, &a, 1);
        paint(wanted, &b, 1);
        paint(got, &both, 1);
        CHECK(memcmp(wanted, got, SPACE) == 0 && (both.count == 1 || both.pitch > both.run));
        merged++;
    }
    CHECK(merged > 100);
}

static void test_clipping(void)
{
    for (int trial = 0; trial < 2000; trial++) {
        jm_footprint whole = any_footprint(1), clipped = whole;
        int64_t begin = pick(30), end = begin + pick(30), runs = 0;
        for (int64_t i = 0, at = whole.begin; i < whole.count; i++, at += whole.pitch)
            runs += whole.count == 1 ? jm_max(at, begin) < jm_min(at + whole.run, end)
                                     : at >= begin && at + whole.run <= end;
        CHECK(jm_clip_footprint(&clipped, begin, end) == (runs > 0));
        CHECK(!runs ||
              (clipped.count == runs && clipped.begin >= begin && jm_footprint_end(&clipped) <= end));
    }
}

static void test_digests(void)
{
    uint8_t bytes[SPACE];
    for (int i = 0; i < SPACE; i++)
        bytes[i] = (uint8_t)pick(256);
    for (int trial = 0; trial < 500; trial++) {
        int64_t at = pick(1000), count = 1 + pick(2000), cut = pick(count);
        uint64_t whole = jm_digest(at, bytes, count);
        CHECK(whole == jm_digest(at, bytes, cut) + jm_digest(at + cut, bytes + cut, count - cut));
        bytes[cut] ^= (uint8_t)(1 << pick(8));
        CHECK(whole != jm_digest(at, bytes, count));
    }
    CHECK(jm_digest_element(102, UINT64_C(0xffffffffffff0201), 2) ==
          jm_digest(102, (const uint8_t[]){1, 2}, 2));
}

static jm_placement buffer_of(jm_layout layout, jm_dtype dtype, int64_t rows, int64_t cols)
{
    return (jm_placement){.name = "b",
                          .space = JM_UB,
                          .dtype = dtype,
                          .version_bytes = 1024,
                          .tiling = jm_tiling_of(layout, dtype, rows, cols),
                          .rank = 3,
                          .shape = {2, rows, cols}};
}

/* A row-major footprint is exactly the view's elements. One in fractals holds them, with some padding. */
static void test_views(void)
{
    for (int trial = 0; trial < 2000; trial++) {
        jm_layout layout = (jm_layout)(trial % JM_LAYOUT_COUNT);
        jm_placement buffer = buffer_of(layout, JM_F16, 20, 24);
        buffer.address = 1024;
        jm_view view = {&buffer, 0, pick(10) * 24 + pick(12), 1 + pick(10), 1 + pick(12), 24, 1};
        if (layout == JM_ROW_MAJOR)
            view.pitch = pick(41) - 20, view.step = pick(9) - 4;
        jm_place place = {.view = &view, .capacity = SPACE};
        jm_measure(&place);
        uint8_t elements[SPACE] = {0}, covered[SPACE] = {0};
        for (int64_t i = 0, offset; i < view.rows * view.cols; i++)
            if (jm_find_element(&place, i / view.cols, i % view.cols, &offset))
                elements[offset / 2] = 1;
        CHECK(place.is_inside && elements[place.start / 2]);
        for (int64_t layer = 0; layer < place.layers; layer++) {
            jm_footprint footprint = jm_layer_of(&place, layer);
            paint(covered, &footprint, 2);
        }
        int missed = 0, extra = 0;
        for (int i = 0; i < SPACE; i++)
            missed += elements[i] > covered[i], extra += elements[i] < covered[i];
        CHECK_THAT(!missed && (!extra || layout != JM_ROW_MAJOR), "layout %d", layout);
    }
}

static void test_wild_views(void)
{
    static const int64_t wild[] = {INT64_MIN,        INT64_MIN + 1,    -(INT64_C(1) << 40),
                                   INT64_C(1) << 32, INT64_C(1) << 55, INT64_C(1) << 62,
                                   INT64_MAX};
    for (int trial = 0; trial < 5000; trial++) {
        jm_placement buffer = buffer_of((jm_layout)(trial % 2), JM_F32, 16, 16);
        int64_t fields[6] = {0, 0, 2, 2, 16, 1};
        for (int changes = 0; changes < 3; changes++) {
            int64_t field = pick(trial % 2 ? 4 : 6);
            fields[field] = wild[field == 2 || field == 3 ? 3 + pick(4) : pick(JM_COUNT(wild))];
        }
        jm_place place = {
            .view = &(jm_view){&buffer, fields[0], fields[1], fields[2], fields[3], fields[4], fields[5]},
            .capacity = SPACE};
        jm_measure(&place);
        int64_t offset;
        CHECK(!jm_find_element(&place, 1, 1, &offset) || (offset >= 0 && offset + 4 <= SPACE));
        CHECK(!place.is_inside || (jm_find_element(&place, 0, 0, &offset) &&
                                   jm_find_element(&place, fields[2] - 1, fields[3] - 1, &offset)));
    }
}

static void test_descriptions(void)
{
    for (jm_layout layout = 0; layout < JM_LAYOUT_COUNT; layout++) {
        jm_placement buffer = buffer_of(layout, JM_F16, 64, 64);
        jm_place place = {.view = &(jm_view){&buffer, 0, (64 + 16) * 64 + 32, 32, 16, 64, 1}};
        jm_text text = {0};
        jm_measure(&place);
        jm_describe_range(&text, &buffer, 0, &place.footprint);
        CHECK_THAT(strcmp(text.bytes, "b[1, 16:48, 32:48]") == 0, "%s", text.bytes);
        jm_text_free(&text);
    }
}

int main(void)
{
    test_pairs();
    test_clipping();
    test_digests();
    test_views();
    test_wild_views();
    test_descriptions();
    return test_status();
}
