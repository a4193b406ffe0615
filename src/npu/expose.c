/* What compiled Ascend C needs of the machine beyond its instructions. */
#include "npu/memory.h"

void *jm_core_expose(jm_core *core, const jm_view *view, const jm_loc *loc)
{
    jm_place place;
    if (!jm_locate(core, view, JM_WRITES, &place))
        return NULL;
    jm_prepare(core->group, &place);
    jm_event event = {.core = core, .core_index = core->index, .pipe = JM_PIPE_S, .loc = loc};
    JM_OBSERVE(core->group, write_origins, &event, &place, loc, NULL);
    return place.bytes + place.start;
}

void *jm_access_workspace(jm_access *access)
{
    return access->event->core->group->scratch.bytes;
}
