#include "pass/pass.h"

void jm_advance(jm_module *module, const char *dump)
{
    jm_refuse(module, (jm_loc){0}, "only machine IR can be compiled%s",
              dump ? ", so there is nothing to dump" : "");
}

void jm_run_passes(jm_module *module, const char *names)
{
    if (*names)
        jm_refuse(module, (jm_loc){0}, "there is no pass called `%s`", names);
}
