/* Exact arithmetic on strided sets of bytes, and digests of what is stored in them. */
#ifndef JM_CHECK_FOOTPRINT_H
#define JM_CHECK_FOOTPRINT_H

#include "npu/place.h"

enum { JM_CACHE_LINE = 64 };

static inline bool jm_same_footprint(const jm_footprint *a, const jm_footprint *b)
{
    return a->begin == b->begin && a->run == b->run && a->count == b->count && a->pitch == b->pitch;
}

bool jm_overlap(const jm_footprint *a, const jm_footprint *b);
bool jm_share_a_line(const jm_footprint *a, const jm_footprint *b);

/* Makes `a` the union of both, if `b` continues it so that the union is a footprint. */
bool jm_continue_footprint(jm_footprint *a, const jm_footprint *b);
/* Likewise, but `b` may also repeat bytes of `a`. */
bool jm_absorb_footprint(jm_footprint *a, const jm_footprint *b);

/* Keeps what lies in [begin, end); of several runs, only the whole ones. False when nothing does. */
bool jm_clip_footprint(jm_footprint *footprint, int64_t begin, int64_t end);

/* A digest of bytes stored at an address. It is a sum over the bytes, so the digests of the parts of a range
 * add up to that of the whole, however it is cut. */
uint64_t jm_digest(int64_t address, const uint8_t *bytes, int64_t count);
/* Of one element, which starts at a multiple of its size. */
uint64_t jm_digest_element(int64_t address, uint64_t value, int size);
/* Over each run of a footprint whose first byte is at `bytes`. */
uint64_t jm_digest_footprint(const jm_footprint *footprint, const uint8_t *bytes);

#endif
