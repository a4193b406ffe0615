/* Profiles, behind the public API. */
#include "api/program.h"

#include <stdlib.h>

struct jumar_profile {
    jumar_profile_options options;
    jumar_timing timing;
};

jumar_profile *jumar_profile_new(const jumar_profile_options *options)
{
    jumar_profile *profile = calloc(1, sizeof *profile);
    if (profile)
        jm_read_options(&profile->options, sizeof profile->options, options);
    return profile;
}

void jumar_profile_free(jumar_profile *profile)
{
    free(profile);
}

const jumar_timing *jumar_profile_timing(const jumar_profile *profile)
{
    return &profile->timing;
}
