/* Copies of a block's on-chip buffers at a fault, for an exception dump. */
#include "npu/machine.h"

/* From the buffer's first byte, of the element that comes `index`th when it is read row by row. */
static int64_t byte_of(const jm_placement *buffer, int64_t index, int64_t per_version)
{
    int64_t element = index % per_version;
    if (buffer->tiling.layout != JM_ROW_MAJOR) {
        int64_t rows = buffer->shape[buffer->rank - 2], cols = buffer->shape[buffer->rank - 1];
        element = element / (rows * cols) * buffer->tiling.rows * buffer->tiling.cols +
                  jm_tiling_offset(&buffer->tiling, element / cols % rows, element % cols);
    }
    return index / per_version * buffer->version_bytes + element * jm_size_of(buffer->dtype);
}

static bool copy_buffer(jm_group *group, const jm_placement *buffer, int core, jumar_dump_buffer *copy)
{
    const jm_memory *memory = &group->memories[core > JM_FIRST_VECTOR_CORE ? JM_SECOND_UB : buffer->space];
    int64_t size = jm_size_of(buffer->dtype), per_version = 1;
    for (int d = 0; d < buffer->rank; d++)
        per_version *= buffer->shape[d];
    int64_t count = per_version * buffer->versions;
    uint8_t *data = jm_alloc(&group->scene.arena, (size_t)count, (size_t)size);
    if (!data)
        return false;
    for (int64_t i = 0; i < count; i++) {
        int64_t at = buffer->address + byte_of(buffer, i, per_version);
        bool is_used =
            at >= 0 && at + size <= memory->capacity && memory->ready >> (at >> memory->granule_shift) & 1;
        if (is_used)
            memcpy(data + i * size, memory->storage.bytes + at, (size_t)size);
        else if (group->run->options.poison)
            memset(data + i * size, 0xff, (size_t)size);
    }
    *copy = (jumar_dump_buffer){.name = buffer->name,
                                .dtype = jm_dtype_name(buffer->dtype),
                                .memory = jm_space_name(buffer->space),
                                .core = core,
                                .versions = buffer->versions,
                                .rank = buffer->rank,
                                .address = buffer->address,
                                .bytes = count * size,
                                .data = data};
    memcpy(copy->shape, buffer->shape, sizeof copy->shape);
    return true;
}

static bool copy_buffers(jm_group *group)
{
    const jm_launch *launch = group->launch;
    jm_scene *scene = &group->scene;
    scene->buffers = JM_NEW_ARRAY(&scene->arena, jumar_dump_buffer, 2 * launch->buffer_count);
    for (int core = 0; scene->buffers && core < JM_BLOCK_CORES; core++) {
        for (int i = 0; group->cores[core].has_program && i < launch->buffer_count; i++) {
            const jm_placement *buffer = &launch->buffers[i];
            bool is_its_own =
                jm_is_on_chip(buffer->space) && (buffer->space == JM_UB) == (core != JM_CUBE_CORE);
            if (is_its_own && !buffer->is_alias &&
                !copy_buffer(group, buffer, core, &scene->buffers[scene->buffer_count++]))
                return false;
        }
    }
    return scene->buffers != NULL;
}

static bool outranks(bool is_fatal, const jm_scene *earlier)
{
    return !earlier->is_taken || is_fatal > earlier->is_fatal;
}

static void replace(jm_scene *scene, jm_scene with)
{
    jm_arena_free(&scene->arena);
    *scene = with;
}

void jm_take_scene(jm_group *group, jm_severity severity, jm_kind kind, const jm_loc *loc)
{
    bool is_fatal = severity == JM_FATAL;
    if (!(is_fatal || (severity == JM_ERROR && kind == JM_OUT_OF_BOUNDS)) ||
        !outranks(is_fatal, &group->scene))
        return;
    replace(
        &group->scene,
        (jm_scene){.is_taken = true, .is_fatal = is_fatal, .kind = kind, .loc = *loc, .block = group->block});
    group->scene_turn = group->turn;
    if (!copy_buffers(group))
        group->findings.report.out_of_memory = true;
}

void jm_merge_scenes(jm_group *const *groups, int count, jm_scene *out)
{
    int64_t turn = -1; /* what `out` holds is from an earlier kernel */
    for (int i = 0; i < count; i++) {
        jm_scene *scene = &groups[i]->scene;
        bool is_earlier = scene->is_fatal == out->is_fatal && groups[i]->scene_turn < turn;
        if (scene->is_taken && (outranks(scene->is_fatal, out) || is_earlier)) {
            replace(out, *scene);
            scene->arena = (jm_arena){0};
            turn = groups[i]->scene_turn;
        }
        replace(scene, (jm_scene){0});
    }
}
