#include "check/footprint.h"

static bool meets_range(const jm_footprint *footprint, int64_t begin, int64_t end)
{
    if (end <= footprint->begin || begin >= jm_footprint_end(footprint))
        return false;
    if (footprint->count == 1 || begin <= footprint->begin)
        return true;
    int64_t phase = (begin - footprint->begin) % footprint->pitch;
    return phase < footprint->run || phase + (end - begin) > footprint->pitch;
}

/* Whether any run of `a`, rounded out to multiples of `unit`, meets `b`. */
static bool any_run_meets(const jm_footprint *a, const jm_footprint *b, int64_t unit)
{
    int64_t first = 0, end = jm_footprint_end(b) + unit;
    if (a->count > 1 && b->begin > a->begin + a->run + unit)
        first = (b->begin - a->begin - a->run - unit) / a->pitch;
    for (int64_t i = first, begin; i < a->count && (begin = a->begin + i * a->pitch) < end; i++)
        if (meets_range(b, begin & -unit, (begin + a->run + unit - 1) & -unit))
            return true;
    return false;
}

bool jm_overlap(const jm_footprint *a, const jm_footprint *b)
{
    if (a->count == 1)
        return meets_range(b, a->begin, a->begin + a->run);
    if (b->count == 1)
        return meets_range(a, b->begin, b->begin + b->run);
    /* With equal pitches, the later one's first run has the best chance. */
    if (a->pitch == b->pitch)
        return a->begin >= b->begin ? meets_range(b, a->begin, a->begin + a->run)
                                    : meets_range(a, b->begin, b->begin + b->run);
    return a->pitch > b->pitch ? any_run_meets(a, b, 1) : any_run_meets(b, a, 1);
}

bool jm_share_a_line(const jm_footprint *a, const jm_footprint *b)
{
    return a->count <= b->count ? any_run_meets(a, b, JM_CACHE_LINE) : any_run_meets(b, a, JM_CACHE_LINE);
}

bool jm_continue_footprint(jm_footprint *a, const jm_footprint *b)
{
    if (a->count == 1 && b->count == 1 && b->begin == a->begin + a->run) {
        a->run += b->run;
        return true;
    }
    if (a->count > 1 && a->count == b->count && a->pitch == b->pitch && b->begin == a->begin + a->run &&
        a->run + b->run <= a->pitch) {
        a->run += b->run;
        if (a->run == a->pitch)
            *a = (jm_footprint){a->begin, a->run * a->count, 0, 1};
        return true;
    }
    int64_t pitch = a->count > 1 ? a->pitch : b->begin - a->begin;
    if (a->run != b->run || pitch <= a->run || b->begin != a->begin + a->count * pitch ||
        (b->count > 1 && b->pitch != pitch))
        return false;
    a->pitch = pitch;
    a->count += b->count;
    return true;
}

bool jm_absorb_footprint(jm_footprint *a, const jm_footprint *b)
{
    int64_t a_end = jm_footprint_end(a), b_end = jm_footprint_end(b);
    if (a->count == 1 && b->count == 1 && b->begin <= a_end && a->begin <= b_end) {
        a->begin = jm_min(a->begin, b->begin);
        a->run = jm_max(a_end, b_end) - a->begin;
        return true;
    }
    bool repeats_last_run = b->count == 1 && b_end == a_end && b->run <= a->run;
    bool is_within = a->count == 1 && b->begin >= a->begin && b_end <= a_end;
    return repeats_last_run || is_within || jm_same_footprint(a, b) || jm_continue_footprint(a, b);
}

bool jm_clip_footprint(jm_footprint *footprint, int64_t begin, int64_t end)
{
    if (footprint->count == 1) {
        int64_t first = jm_max(footprint->begin, begin);
        *footprint = (jm_footprint){first, jm_min(footprint->begin + footprint->run, end) - first, 0, 1};
        return footprint->run > 0;
    }
    int64_t pitch = footprint->pitch, room = end - footprint->run - footprint->begin;
    int64_t skipped = jm_ceil_div(jm_max(0, begin - footprint->begin), pitch);
    footprint->count = room < 0 ? 0 : jm_min(footprint->count, room / pitch + 1) - skipped;
    footprint->begin += skipped * pitch;
    footprint->pitch = footprint->count > 1 ? pitch : 0;
    return footprint->count > 0;
}

/* ---- Digests. Each aligned word has an odd weight, from its line and its place in the line. ---- */

enum { LINE_WORDS = JM_CACHE_LINE / 8 };

#define LINE_WEIGHT UINT64_C(0x9e3779b97f4a7c16)

static const uint64_t word_weights[LINE_WORDS] = {UINT64_C(0x6a09e667f3bcc909), UINT64_C(0xbb67ae8584caa73b),
                                                  UINT64_C(0x3c6ef372fe94f82b), UINT64_C(0xa54ff53a5f1d36f1),
                                                  UINT64_C(0x510e527fade682d1), UINT64_C(0x9b05688c2b3e6c1f),
                                                  UINT64_C(0x1f83d9abfb41bd6b), UINT64_C(0x5be0cd19137e2179)};

static inline uint64_t weight_at(uint64_t address)
{
    return word_weights[address / 8 % LINE_WORDS] * (1 + LINE_WEIGHT * (address / JM_CACHE_LINE));
}

uint64_t jm_digest_element(int64_t address, uint64_t value, int size)
{
    return ((value & UINT64_MAX >> (64 - 8 * size)) << (uint64_t)address % 8 * 8) *
           weight_at((uint64_t)address);
}

static uint64_t digest_words(uint64_t address, const uint8_t *bytes, int64_t count)
{
    uint64_t digest = 0;
    while (count > 0) {
        int64_t skip = (int64_t)(address % 8), length = jm_min(8 - skip, count);
        uint64_t word = 0;
        if (length == 8)
            memcpy(&word, bytes, 8);
        else
            for (int64_t i = 0; i < length; i++)
                word |= (uint64_t)bytes[i] << 8 * (skip + i);
        digest += word * weight_at(address);
        address += (uint64_t)length, bytes += length, count -= length;
    }
    return digest;
}

/* Fletcher's two running sums give the same weights with no multiplication in the loop. */
static uint64_t digest_lines(uint64_t first_line, const uint8_t *bytes, int64_t lines)
{
    typedef uint64_t pair __attribute__((vector_size(16)));
    pair sums[LINE_WORDS / 2] = {{0}}, sums_of_sums[LINE_WORDS / 2] = {{0}};
    for (int64_t line = 0; line < lines; line++, bytes += JM_CACHE_LINE) {
        for (int i = 0; i < LINE_WORDS / 2; i++) {
            pair words;
            memcpy(&words, bytes + i * sizeof words, sizeof words);
            sums[i] += words;
            sums_of_sums[i] += sums[i];
        }
    }
    uint64_t first = 0, second = 0;
    for (int i = 0; i < LINE_WORDS; i++) {
        first += sums[i / 2][i % 2] * word_weights[i];
        second += sums_of_sums[i / 2][i % 2] * word_weights[i];
    }
    return first + LINE_WEIGHT * ((first_line + (uint64_t)lines) * first - second);
}

uint64_t jm_digest(int64_t address, const uint8_t *bytes, int64_t count)
{
    uint64_t at = (uint64_t)address;
    if (count < 2 * JM_CACHE_LINE)
        return digest_words(at, bytes, count);
    int64_t head = (int64_t)(-at % JM_CACHE_LINE), lines = (count - head) / JM_CACHE_LINE;
    int64_t done = head + lines * JM_CACHE_LINE;
    return digest_words(at, bytes, head) +
           digest_lines((at + (uint64_t)head) / JM_CACHE_LINE, bytes + head, lines) +
           digest_words(at + (uint64_t)done, bytes + done, count - done);
}

uint64_t jm_digest_footprint(const jm_footprint *footprint, const uint8_t *bytes)
{
    uint64_t digest = 0;
    for (int64_t i = 0; i < footprint->count; i++)
        digest +=
            jm_digest(footprint->begin + i * footprint->pitch, bytes + i * footprint->pitch, footprint->run);
    return digest;
}
