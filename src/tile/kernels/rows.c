/* Copies of rows of bytes, at the speed of the host's memory. */
#include "tile/kernels/kernels.h"

enum { PAGE = 4096, STREAMS = 4, PREFETCH_BYTES = 4096, SHORT_ROW = 512 };

INLINE void copy_line(uint8_t *dst, const uint8_t *src)
{
    for (int i = 0; i < CACHE_LINE; i += JM_VECTOR_BYTES)
        AT(vu8, dst + i) = AT(vu8, src + i);
}

/* Hardware prefetchers follow a page at a time, so several places at once keep more lines in flight. */
static void copy_interleaved(uint8_t *dst, const uint8_t *src, int64_t bytes)
{
    int64_t part = bytes / STREAMS & -CACHE_LINE;
    for (int64_t i = 0; i < part; i += CACHE_LINE)
        for (int64_t at = i; at < i + STREAMS * part; at += part)
            copy_line(dst + at, src + at);
    memcpy(dst + STREAMS * part, src + STREAMS * part, (size_t)(bytes - STREAMS * part));
}

static void copy_cold(const jm_rows *rows, bool writes_cold)
{
    int64_t ahead = jm_ceil_div(PREFETCH_BYTES, rows->bytes);
    for (int64_t r = 0; r < rows->count; r++) {
        uint8_t *dst = rows->dst + r * rows->dst_pitch;
        const uint8_t *src = rows->src + r * rows->src_pitch;
        if (rows->bytes >= STREAMS * PAGE) {
            copy_interleaved(dst, src, rows->bytes);
            continue;
        }
        const uint8_t *later = writes_cold ? dst : src;
        int64_t i = 0, distance = r + ahead < rows->count
                                      ? ahead * (writes_cold ? rows->dst_pitch : rows->src_pitch)
                                      : 0;
        for (; i + CACHE_LINE <= rows->bytes; i += CACHE_LINE) {
            __builtin_prefetch(later + distance + i);
            copy_line(dst + i, src + i);
        }
        if (i < rows->bytes)
            memcpy(dst + i, src + i, (size_t)(rows->bytes - i));
    }
}

#ifdef X86
/* Stores that bypass the caches spare the read of each line. One core gains by that on AMD's CPUs, and
 * loses on Intel's servers. */
static bool try_streaming(const jm_rows *rows, bool is_watched)
{
    if (!__builtin_cpu_is("amd") || rows->bytes < 2 * CACHE_LINE)
        return false;
    for (int64_t r = 0; r < rows->count; r++) {
        uint8_t *dst = rows->dst + r * rows->dst_pitch;
        const uint8_t *src = rows->src + r * rows->src_pitch;
        int64_t i = (int64_t)(-(uintptr_t)dst % CACHE_LINE), end = i + ((rows->bytes - i) & -CACHE_LINE);
        if (i > 0)
            memcpy(dst, src, (size_t)i);
        for (; i < end; i += JM_VECTOR_BYTES)
            X86(stream_ps)((float *)(dst + i), AT(vf32, src + i));
        if (end < rows->bytes)
            memcpy(dst + end, src + end, (size_t)(rows->bytes - end));
    }
    if (is_watched) /* it waits for a trip to memory */
        _mm_sfence();
    return true;
}
#else
static bool try_streaming(const jm_rows *rows, bool is_watched)
{
    (void)rows, (void)is_watched;
    return false;
}
#endif

typedef VECTOR_OF(uint8_t, 32) block;

/* Short rows would spend more on calling memcpy than on the copy. */
INLINE void copy_short(jm_rows rows, int unit)
{
    for (int64_t r = 0; r < rows.count; r++)
        for (int64_t i = 0; i < rows.bytes; i += unit)
            if (unit == 4)
                AT(uint32_t, rows.dst + r * rows.dst_pitch + i) =
                    AT(uint32_t, rows.src + r * rows.src_pitch + i);
            else
                AT(block, rows.dst + r * rows.dst_pitch + i) = AT(block, rows.src + r * rows.src_pitch + i);
}

void jm_copy_rows(const jm_rows *rows, jm_warmth warmth)
{
    if (warmth == JM_WARM && rows->bytes == 32) {
        copy_short((jm_rows){rows->dst, rows->src, rows->count, 32, rows->dst_pitch, rows->src_pitch}, 32);
    } else if (warmth == JM_WARM && rows->bytes <= SHORT_ROW && rows->bytes % 32 == 0) {
        copy_short(*rows, 32);
    } else if (warmth == JM_WARM && rows->bytes == 4) {
        copy_short(*rows, 4);
    } else if (warmth == JM_WARM) {
        for (int64_t r = 0; r < rows->count; r++)
            memcpy(rows->dst + r * rows->dst_pitch, rows->src + r * rows->src_pitch, (size_t)rows->bytes);
    } else if (warmth == JM_COLD_SRC || !try_streaming(rows, warmth == JM_COLD_DST)) {
        copy_cold(rows, warmth != JM_COLD_SRC);
    }
}
