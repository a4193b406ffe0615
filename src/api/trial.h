/* Launches that differ from the plain one: timed, with values off, or with some syncs left out. */
#ifndef JM_API_TRIAL_H
#define JM_API_TRIAL_H

#include "api/program.h"
#include "npu/npu.h"

typedef struct jm_trial {
    jumar_launch_options options;
    const jm_loc *omitted; /* as in jm_launch */
    int omitted_count;
    jm_scene *scene; /* as in jm_launch */
    bool is_brief;   /* only the first block runs, unless blocks wait for each other */
} jm_trial;

/* launch.c */
jumar_status jm_launch_trial(const jumar_program *program, const jumar_arg *args, size_t count,
                             const jm_trial *trial, jumar_report *report);

/* Timed, if the options have a profile. */
jumar_status jm_launch_whole(const jumar_program *program, const jumar_arg *args, size_t count,
                             const jm_trial *trial, jumar_report *report);

/* profile.c. Fills the profile that the options name. */
jumar_status jm_launch_timed(const jumar_program *program, const jumar_arg *args, size_t count,
                             const jm_trial *trial, jumar_report *report);

/* dump.c. Sets the dump that the options ask for. */
jumar_status jm_launch_dumping(const jumar_program *program, const jumar_arg *args, size_t count,
                               jm_trial trial, jumar_report *report);

/* stand_ins.c. Address space in place of the tensors, for a launch with values off. A zeroed one is empty. */
typedef struct jm_stand_ins {
    void *start;
    size_t bytes;
} jm_stand_ins;

/* Redirects every tensor but those that steer and are only read. False when there is no memory. */
bool jm_stand_in(jm_stand_ins *stand_ins, const jumar_program *program, jm_tensor *tensors);
void jm_free_stand_ins(jm_stand_ins *stand_ins);

#endif
