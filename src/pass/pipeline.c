#include "pass/pass.h"

typedef struct pass_row {
    jm_stage stage;
    const char *name;
    void (*run)(jm_module *module, jm_kernel *kernel);
} pass_row;

static const pass_row passes[] = {
#define JM_PASS(stage, name) {JM_##stage##_IR, #name, jm_pass_##name},
#include "pass/passes.def"
#undef JM_PASS
};

static const pass_row *find_pass(jm_module *module, const char *name, size_t length)
{
    for (const pass_row *pass = passes; pass < passes + JM_COUNT(passes); pass++)
        if (strlen(pass->name) == length && memcmp(pass->name, name, length) == 0)
            return pass;
    jm_text known = {0};
    for (const pass_row *pass = passes; pass < passes + JM_COUNT(passes); pass++)
        if (!strstr(jm_text_string(&known), pass->name))
            jm_text_printf(&known, "%s%s", known.length ? ", " : "", pass->name);
    jm_diag diag =
        jm_refusal(module, JM_INVALID, (jm_loc){0}, "there is no pass called `%.*s`", (int)length, name);
    jm_fix(diag, "choose from %s", jm_text_string(&known));
    jm_text_free(&known);
    jm_stop(module);
}

static void run(jm_module *module, const pass_row *pass)
{
    JM_EACH (kernel, module->kernels)
        pass->run(module, *kernel);
}

void jm_advance(jm_module *module, const char *dump)
{
    bool dumps_all = dump && strcmp(dump, "all") == 0;
    const pass_row *dumped = dump && *dump && !dumps_all ? find_pass(module, dump, strlen(dump)) : NULL;
    for (const pass_row *pass = passes; pass < passes + JM_COUNT(passes); pass++) {
        if (pass->stage != module->stage)
            continue;
        run(module, pass);
        if (dumps_all || (dumped && dumped->run == pass->run)) {
            jm_text_printf(&module->report->output, "# after %s\n", pass->name);
            jm_print(&module->report->output, module);
        }
    }
    module->stage++;
    jm_verify(module);
}

void jm_run_passes(jm_module *module, const char *names)
{
    while (*names) {
        size_t length = strcspn(names, ",");
        run(module, find_pass(module, names, length));
        names += length + (names[length] == ',');
    }
}
