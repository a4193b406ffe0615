/* The clock: an observer of the virtual NPU that models how long the chip would take. */
#ifndef JM_TIMING_TIMING_H
#define JM_TIMING_TIMING_H

#include "npu/observer.h"

/* One of the user's barriers, or the sets and waits that signal one another. */
typedef struct jm_user_sync {
    JM_LIST(jm_loc) sites;
    jm_pipe from, to; /* the same for a barrier */
} jm_user_sync;

/* The clock adds each kernel that it watches to this. A zeroed one is ready. */
struct jumar_profile {
    jumar_profile_options options;
    jumar_timing timing;
    jm_arena arena; /* has an escape only while lists grow */
    int kernel_count;
    double busy[JM_CORE_KINDS][JM_PIPE_COUNT], cube_cycles_at_roof;
    JM_LIST(jumar_line_profile) lines;
    JM_LIST(jumar_buffer_map) buffers;
    JM_LIST(jumar_span) spans;
    JM_LIST(jm_user_sync) syncs;
    jumar_idle_sync *idle_syncs;
};

/* Forgets everything but the options. */
void jm_clear_profile(jumar_profile *profile);
/* An observer that adds to the profile. */
jm_observer jm_clock_for(jumar_profile *profile);

/* In microseconds, for an operator that runs at the roofs. */
double jm_roofline(const jm_chip *chip, jm_dtype dtype, double cube_flops, double vector_flops, double bytes);

#endif
