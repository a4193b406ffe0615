/* What every call goes through: finding its core and its line, refusing it, and issuing its instructions. */
#include "ascendc/bridge.h"

#include <inttypes.h>
#include <stdio.h>

static_assert((int)JUMAR_AC_OTHER == (int)JM_TEXT_OPERAND && (int)JUMAR_AC_F16 == (int)JM_F16,
              "the public numbers of dtypes are ours");

/* A loop may be waiting for another core, which then needs a turn. */
enum { CALLS_PER_POLL = 4096 };

/* NULL outside a kernel. */
static jm_ac_core *running_core(void)
{
    jm_core *core = jm_running_core();
    return core ? jm_core_frame(core) : NULL;
}

static void fill_site(jm_ac_core *core, void *site, const void *context)
{
    (void)core;
    const jumar_ac_site *at = context;
    ((jm_ac_site *)site)->loc = (jm_loc){at->file, at->line, 0};
}

jm_ac_core *jm_ac_enter(jumar_ac_site at)
{
    jm_ac_core *core = running_core();
    if (!core) {
        fprintf(
            stderr,
            "jumar: %s:%d: this call does nothing outside a kernel: launch it with <<<>>> or ICPU_RUN_KF\n",
            at.file ? at.file : "", at.line);
        return NULL;
    }
    if (core->registers[JUMAR_AC_LINE])
        at = (jumar_ac_site){(const char *)(uintptr_t)core->registers[JUMAR_AC_FILE],
                             (int32_t)core->registers[JUMAR_AC_LINE]};
    int64_t key[JM_AC_KEY_WORDS] = {(intptr_t)at.file, at.line};
    core->site = jm_ac_intern(core, JM_AC_SITES, key, sizeof(jm_ac_site), fill_site, &at);
    core->has_issued = false;
    if (++core->calls % CALLS_PER_POLL == 0 && !jm_core_poll(core->npu))
        jm_ac_stop(core);
    return core;
}

/* ---- Stopping ---- */

void jm_ac_stop(jm_ac_core *core)
{
    siglongjmp(core->escape, 1);
}

void jm_ac_out_of_memory(jm_ac_core *core)
{
    core->run->out_of_memory = true;
    jm_core_report(core->npu, JM_FATAL, JM_CAPACITY, &(jm_loc){0}, "the host is out of memory");
    jm_ac_stop(core);
}

void jm_ac_refuse(jm_ac_core *core, jm_kind kind, const char *fix, const char *format, ...)
{
    char message[400];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    jm_fix(JM_AC_REPORT(core, JM_FATAL, kind, "%s", message), "%s", fix);
    jm_ac_stop(core);
}

int64_t jm_ac_field(jm_ac_core *core, const char *name, int64_t value, int bits)
{
    int64_t most = (INT64_C(1) << bits) - 1;
    if (value >= 0 && value <= most)
        return value;
    jm_fix(JM_AC_REPORT(core, JM_WARNING, JM_PORTABILITY,
                        "%s is %" PRId64 ", but its field has %d bits, so the chip takes it as %" PRId64,
                        name, value, bits, value & most),
           "keep it from 0 to %" PRId64 ", in several calls if need be", most);
    return value & most;
}

void jm_ac_check_dtype(jm_ac_core *core, const char *call, jm_dtype dtype, unsigned on_a2)
{
    if (on_a2 & JM_BIT(dtype) || jm_ac_is_950(core))
        return;
    jm_text legal = {0};
    for (jm_dtype each = 0; each < JM_DTYPE_COUNT; each++)
        if (on_a2 & JM_BIT(each))
            jm_text_printf(&legal, "%s%s", legal.length ? ", " : "", jm_dtype_name(each));
    jm_fix(JM_AC_REPORT(core, JM_ERROR, JM_INVALID, "this chip has no %s of %s", call, jm_dtype_name(dtype)),
           "cast to one of %s", jm_text_string(&legal));
    jm_text_free(&legal);
}

/* ---- Which cores run. The kernel says so only once it is running, so the launch may start afresh. ---- */

static bool has_core(const jm_ac_core *core, jm_core_kind kind)
{
    return (kind == JM_CUBE ? core->run->launch.cubes : core->run->launch.vectors) > 0;
}

static _Noreturn void start_afresh(jm_ac_core *core, jm_ac_choice choice)
{
    jm_ac_run *run = core->run;
    pthread_mutex_lock(&run->lock);
    run->wanted = choice;
    pthread_mutex_unlock(&run->lock);
    jm_ac_refuse(
        core, JM_INVALID, "begin the kernel with KERNEL_TASK_TYPE_DEFAULT(type)",
        "only here does the kernel show which cores it needs, and it has already written global memory");
}

void jm_ac_want(jm_ac_core *core, jm_core_kind kind)
{
    if (core->run->choice.authority == JM_AC_GUESS && !has_core(core, kind))
        start_afresh(core,
                     (jm_ac_choice){kind == JM_CUBE ? JUMAR_AC_AIC_ONLY : JUMAR_AC_MIX_1_2, JM_AC_GUESS});
}

void jumar_ac_declare(jumar_ac_site at, jumar_ac_task_type type, int for_key)
{
    jm_ac_core *core = jm_ac_enter(at);
    jm_ac_choice choice = {type, for_key ? JM_AC_KEY : JM_AC_KERNEL};
    if (!core || choice.authority <= core->run->choice.authority)
        return;
    if (type <= JUMAR_AC_INFERRED || type > JUMAR_AC_MIX_1_2)
        jm_ac_refuse(core, JM_INVALID, "name one of the KERNEL_TYPE_ constants", "there is no task type %d",
                     type);
    if (type != core->run->choice.type || core->run->choice.authority == JM_AC_GUESS)
        start_afresh(core, choice);
}

bool jm_ac_is_for(jm_ac_core *core, jm_core_kind kind)
{
    if (kind == JM_EITHER_CORE || kind == core->kind) {
        if (!core->site->has_run)
            core->site->has_run = true;
        return true;
    }
    jm_ac_want(core, kind);
    if (!has_core(core, kind))
        jm_ac_refuse(core, JM_WRONG_CORE, "declare a task type that has one, such as KERNEL_TYPE_MIX_AIC_1_2",
                     "this call is for a %s core, and the kernel runs on none", jm_core_name(kind));
    core->site->skipped_on = (int)core->kind + 1;
    return false;
}

jm_ac_core *jm_ac_enter_on(jumar_ac_site at, jm_core_kind kind)
{
    jm_ac_core *core = jm_ac_enter(at);
    return core && jm_ac_is_for(core, kind) ? core : NULL;
}

static int64_t kind_of(jm_ac_core *core)
{
    const jm_ac_run *run = core->run;
    if (run->choice.authority == JM_AC_GUESS && run->call->may_use_cube &&
        run->choice.type != JUMAR_AC_MIX_1_2)
        start_afresh(core, (jm_ac_choice){JUMAR_AC_MIX_1_2, JM_AC_GUESS});
    return core->kind;
}

int64_t jumar_ac_ask(jumar_ac_fact fact)
{
    jm_ac_core *core = running_core();
    if (!core)
        return 0;
    switch (fact) {
    case JUMAR_AC_IN_KERNEL:
        return 1;
    case JUMAR_AC_CORE_KIND:
        return kind_of(core);
    case JUMAR_AC_BLOCK:
        return jm_core_block(core->npu);
    case JUMAR_AC_BLOCKS:
        return core->run->launch.blocks;
    case JUMAR_AC_SUB_BLOCK:
        return jm_core_vector_id(core->npu);
    case JUMAR_AC_SUB_BLOCKS:
        return core->kind == JM_CUBE ? 1 : core->run->launch.vectors;
    case JUMAR_AC_TILING_KEY:
        return (int64_t)core->run->call->tiling_key;
    default:
        return core->calls;
    }
}

/* ---- Registers ---- */

uint64_t jumar_ac_get(jumar_ac_register which)
{
    const jm_ac_core *core = running_core();
    return core && which < JUMAR_AC_REGISTERS ? core->registers[which] : 0;
}

void jumar_ac_set(jumar_ac_register which, uint64_t value)
{
    jm_ac_core *core = running_core();
    if (core && which < JUMAR_AC_REGISTERS)
        core->registers[which] = value;
}

void jumar_ac_reset_modes(void)
{
    jumar_ac_set(JUMAR_AC_MASK_LOW, UINT64_MAX);
    jumar_ac_set(JUMAR_AC_MASK_HIGH, UINT64_MAX);
    jumar_ac_set(JUMAR_AC_COUNTER_MODE, 0);
    jumar_ac_set(JUMAR_AC_ATOMIC, JM_REPLACE);
}

/* ---- Issuing ---- */

/* The parts of a call need not be aligned, and the call's own operands have been checked. That is what
 * `is_generated` grants to work; for a sync it would mean a private flag. */
void jm_ac_issue(jm_ac_core *core, jm_op op, jm_pipe pipe, const jm_operand *operands, int count)
{
    bool is_work = jm_ops[op].form <= JM_FORM_IRREGULAR;
    const jm_placement *result = operands[0].view.buffer;
    if (is_work && result && result->space == JM_GM && !core->run->has_written)
        core->run->has_written = true;
    jm_instruction instruction = {.op = op,
                                  .is_generated = is_work,
                                  .continues = is_work && core->has_issued,
                                  .pipe = pipe,
                                  .operand_count = count,
                                  .operands = operands,
                                  .loc = &core->site->loc};
    core->has_issued = is_work;
    if (!jm_core_issue(core->npu, &instruction))
        jm_ac_stop(core);
}
