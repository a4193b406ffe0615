#include "npu/call.h"

#include "base/diag.h"

bool jm_check_options(const jumar_launch_options *options, const jm_tile_library *tiles, jumar_report *report)
{
    if (!tiles)
        jm_report(report, JM_FATAL, JM_INVALID, (jm_loc){0},
                  "this CPU has no instruction set called `%s`; it can run %s", options->isa,
                  jm_available_isas());
    else if (options->threads < 0)
        jm_report(report, JM_FATAL, JM_INVALID, (jm_loc){0}, "the number of threads cannot be %d",
                  options->threads);
    else if (options->schedule < 0 || options->schedule > JUMAR_SCHEDULE_RANDOM)
        jm_report(report, JM_FATAL, JM_INVALID, (jm_loc){0}, "there is no schedule %d", options->schedule);
    else
        return true;
    return false;
}

bool jm_is_workspace(const jumar_arg *arg, const jumar_param *param)
{
    return param->is_hidden || arg->is_fresh == JUMAR_WORKSPACE ||
           (arg->is_fresh && strstr(param->name, "workspace"));
}

jm_tensor jm_tensor_of(const jumar_arg *arg, const jumar_param *param)
{
    return (jm_tensor){.name = param->name,
                       .data = arg->data,
                       .bytes = arg->bytes,
                       .is_fresh = arg->is_fresh,
                       .is_written = param->is_written,
                       .is_read = param->is_read,
                       .is_scratch = jm_is_workspace(arg, param),
                       .spans = arg->spans,
                       .span_count = arg->span_count};
}

jm_stretch jm_stretch_of(const jm_tensor *tensors, int count, int index)
{
    uintptr_t begin = (uintptr_t)tensors[index].data;
    jm_stretch whole = {begin, begin + (uintptr_t)tensors[index].bytes, index};
    for (int i = 0; tensors[index].data && i < count; i++) {
        uintptr_t from = (uintptr_t)tensors[i].data, to = from + (uintptr_t)tensors[i].bytes;
        if (!from || to <= whole.begin || from >= whole.end)
            continue;
        bool grows = from < whole.begin || to > whole.end;
        whole = (jm_stretch){from < whole.begin ? from : whole.begin, to > whole.end ? to : whole.end,
                             (int)jm_min(i, whole.first)};
        i = grows ? -1 : i; /* one that was passed over may overlap it now */
    }
    return whole;
}
