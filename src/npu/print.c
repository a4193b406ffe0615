/* printf, dump and assert. As on the chip, each core has 1 MB for its output, which is shown after the
 * launch: block by block, the Cube core first. */
#include "npu/machine.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { OUTPUT_BYTES = 1 << 20, MOST_WIDTH_DIGITS = 3 };

/* ---- printf ---- */

/* Host addresses differ from run to run, so each tensor gets a made-up one. */
static uint64_t address_of(jm_core *core, const jm_view *view)
{
    jm_view element = {view->buffer, view->slot, view->offset, 1, 1, 1, 1};
    jm_place place;
    if ((int)view->buffer->space >= JM_MEMORY_COUNT)
        return 0;
    jm_locate(core, &element, JM_NO_EFFECT, &place);
    return (uint64_t)place.start +
           (view->buffer->space == JM_GM ? (uint64_t)(view->buffer->tensor + 1) << 40 : 0);
}

static uint64_t unsigned_value(const jm_operand *value)
{
    int bits = (int)jm_max(32, 8 * jm_size_of(value->dtype)); /* C promotes narrower integers to int */
    return value->scalar.bits & (UINT64_MAX >> (64 - bits));
}

/* `flags` holds the flags, width and precision. Returns what the conversion needs if the value is not that.
 */
static const char *convert(jm_core *core, const char *flags, char conversion, const jm_operand *value)
{
    bool is_address = value->view.buffer != NULL, is_text = !is_address && value->dtype == JM_TEXT_OPERAND;
    bool is_real = !is_address && !is_text && jm_is_float(value->dtype);
    char format[32];
    if (conversion == 's') {
        if (!is_text)
            return "a string";
        snprintf(format, sizeof format, "%%%ss", flags);
        jm_text_printf(&core->output, format, value->text);
    } else if (strchr("fFeEgG", conversion)) {
        if (!is_real)
            return "a floating-point number";
        snprintf(format, sizeof format, "%%%s%c", flags, conversion);
        jm_text_printf(&core->output, format, jm_scalar_to_double(value->dtype, value->scalar));
    } else if (is_text || is_real) {
        return "an integer or a buffer";
    } else if (!is_address && strchr("di", conversion) && value->dtype != JM_U64) {
        snprintf(format, sizeof format, "%%%slld", flags);
        jm_text_printf(&core->output, format, (long long)value->scalar.i);
    } else {
        const char *letter = strchr("diu", conversion) ? "u"
                             : conversion == 'p'       ? "x"
                                                       : (char[]){conversion, 0};
        snprintf(format, sizeof format, "%s%%%sll%s", conversion == 'p' ? "0x" : "", flags, letter);
        jm_text_printf(
            &core->output, format,
            (unsigned long long)(is_address ? address_of(core, &value->view) : unsigned_value(value)));
    }
    return NULL;
}

static const char *skip_digits(const char *text)
{
    return text + jm_min((int64_t)strspn(text, "0123456789"), MOST_WIDTH_DIGITS);
}

/* Reads what follows a `%`, and returns the position of its conversion. Length modifiers are dropped, since
 * the value's dtype is known, and so are the flags that C leaves undefined for that conversion. */
static const char *read_specification(const char *text, char *flags)
{
    const char *width = text + strspn(text, "-+ #0"), *end = skip_digits(width);
    if (*end == '.')
        end = skip_digits(end + 1);
    const char *conversion = end + jm_min((int64_t)strspn(end, "hlz"), 2);
    const char *allowed = *conversion == 's' ? "-" : strchr("diu", *conversion) ? "-+ 0" : "-+ #0";
    for (; *allowed; allowed++)
        if (memchr(text, *allowed, (size_t)(width - text)))
            *flags++ = *allowed;
    memcpy(flags, width, (size_t)(end - width));
    flags[end - width] = '\0';
    return conversion;
}

static bool refuse_format(jm_diag diag)
{
    jm_fix(diag,
           "give one value for each %%d or %%x (integers), %%f (floats), %%s (strings) and %%p (buffers); "
           "write %%%% for a percent sign");
    return false;
}

static bool run_printf(jm_core *core, const jm_instruction *instruction)
{
    const jm_loc *loc = instruction->loc;
    int values = instruction->operand_count - 1, used = 0;
    for (const char *text = instruction->operands[0].text; *text; text++) {
        if (*text != '%' || *++text == '%') {
            jm_text_append(&core->output, text, 1);
            continue;
        }
        char flags[16];
        const char *start = text - 1;
        text = read_specification(text, flags);
        int length = (int)(text - start) + (*text > ' ' && *text <= '~');
        if (!*text || !strchr("diuxXopfFeEgGs", *text))
            return refuse_format(jm_core_report(core, JM_FATAL, JM_INVALID, loc,
                                                "printf does not know `%.*s`", length, start));
        if (used == values)
            return refuse_format(jm_core_report(core, JM_FATAL, JM_INVALID, loc,
                                                "printf has no value for `%.*s`", length, start));
        const char *needed = convert(core, flags, *text, &instruction->operands[++used]);
        if (needed)
            return refuse_format(jm_core_report(core, JM_FATAL, JM_INVALID, loc,
                                                "printf's `%.*s` needs %s, which value %d is not", length,
                                                start, needed, used));
    }
    return used == values ||
           refuse_format(jm_core_report(core, JM_FATAL, JM_INVALID, loc,
                                        "printf's format uses %d of its %d values", used, values));
}

/* ---- dump ---- */

typedef struct dump {
    jm_text *out;
    jm_dtype dtype;
    const uint8_t *bytes;
    int64_t count, next;
} dump;

static void put_element(dump *d)
{
    if (d->next >= d->count) {
        jm_text_put(d->out, "-");
        return;
    }
    jm_scalar value = jm_scalar_load(d->dtype, d->bytes + d->next++ * jm_size_of(d->dtype));
    double real = jm_scalar_to_double(d->dtype, value);
    if (!jm_is_float(d->dtype))
        jm_text_printf(d->out, d->dtype == JM_U64 ? "%" PRIu64 : "%" PRId64, value.i);
    else if (real != real) /* the sign of a NaN depends on the host */
        jm_text_put(d->out, "nan");
    else
        jm_text_printf(d->out, "%f", real);
}

static void put_dimension(dump *d, const jm_operand *shape, int rank)
{
    jm_text_put(d->out, "[");
    for (int64_t i = 0; i < shape->scalar.i && d->out->length <= OUTPUT_BYTES && !d->out->failed; i++) {
        if (i)
            jm_text_put(d->out, rank > 1 ? ",\n" : ", ");
        if (rank > 1)
            put_dimension(d, shape + 1, rank - 1);
        else
            put_element(d);
    }
    jm_text_put(d->out, "]");
}

/* The elements from the view's first on, as far as the memory or tensor goes. A dump needs no flag. */
static bool find_dumped(jm_core *core, const jm_view *view, int64_t count, dump *d)
{
    jm_view element = {view->buffer, view->slot, view->offset, 1, 1, 1, 1};
    jm_place place;
    int size = jm_size_of(d->dtype);
    if (count <= 0 || (int)view->buffer->space >= JM_MEMORY_COUNT ||
        !jm_locate(core, &element, JM_READS, &place))
        return true;
    d->count = jm_min(count, (place.capacity - place.start) / size);
    d->bytes = place.bytes + place.start;
    place.end = place.start + d->count * size;
    jm_prepare(core->group, &place, false);
    return jm_await_conflicts(core, &place);
}

static bool run_dump(jm_core *core, const jm_instruction *instruction)
{
    enum { SRC, TAG, COUNT, SHAPE };
    const jm_operand *operands = instruction->operands;
    const jm_view *view = &operands[SRC].view;
    dump d = {.out = &core->output, .dtype = view->buffer->dtype};
    if (!find_dumped(core, view, operands[COUNT].scalar.i, &d))
        return false;
    jm_text_printf(d.out,
                   "DumpTensor: desc=%" PRId64 ", addr=%" PRIx64
                   ", data_type=%s, position=%s, dump_size=%" PRId64 "\n",
                   operands[TAG].scalar.i, address_of(core, view), jm_dtype_name(d.dtype),
                   jm_space_name(view->buffer->space), operands[COUNT].scalar.i);
    if (instruction->operand_count > SHAPE)
        put_dimension(&d, &operands[SHAPE], instruction->operand_count - SHAPE);
    else
        put_dimension(&d, &(jm_operand){.scalar.i = d.count}, 1);
    jm_text_put(d.out, "\n");
    return true;
}

bool jm_run_debug(jm_core *core, const jm_instruction *instruction)
{
    if (instruction->op == JM_OP_ASSERT) {
        const char *message = instruction->operands[1].text;
        if (!instruction->operands[0].scalar.i)
            jm_core_report(core, JM_FATAL, JM_INVALID, instruction->loc, "assertion failed%s%s",
                           *message ? ": " : "", message);
        return !core->group->is_over;
    }
    size_t before = core->output.length;
    if (instruction->op == JM_OP_DUMP)
        return before > OUTPUT_BYTES || run_dump(core, instruction);
    bool is_valid = run_printf(core, instruction);
    if ((!is_valid || before > OUTPUT_BYTES) && core->output.bytes)
        core->output.bytes[core->output.length = before] = '\0';
    return is_valid;
}

/* ---- Collecting ---- */

/* Takes from what is left to the chip's core that ran the printout's block. False when the core was full
 * already, and has said so. */
static bool fit(jm_printout *printout, const jm_chip *chip, int64_t *printed)
{
    int64_t *used = &printed[printout->block % chip->cube_cores * JM_BLOCK_CORES + printout->core];
    if (*used > OUTPUT_BYTES)
        return false;
    printout->room = OUTPUT_BYTES - *used;
    *used += (int64_t)printout->text.length;
    return true;
}

static int64_t *new_accounts(const jm_chip *chip)
{
    return calloc((size_t)chip->cube_cores * JM_BLOCK_CORES, sizeof(int64_t));
}

static bool make_room(jm_group *group)
{
    size_t count = group->printout_count;
    if (count & (count - 1))
        return true;
    jm_printout *larger = realloc(group->printouts, (2 * count + 1) * sizeof *larger);
    if (larger)
        group->printouts = larger;
    return larger != NULL;
}

/* What does not fit beside this group's earlier blocks will not fit beside all of them. */
void jm_keep_output(jm_group *group)
{
    for (jm_core *core = group->cores; core < group->cores + JM_BLOCK_CORES; core++) {
        jm_printout printout = {group->turn, group->block, core->index, 0, core->output};
        if (!core->output.bytes && !core->output.failed)
            continue;
        core->output = (jm_text){0};
        if (!group->printed)
            group->printed = new_accounts(group->launch->chip);
        if (printout.text.failed || !group->printed || !make_room(group)) {
            jm_stop_group(group, JUMAR_NO_MEMORY);
        } else if (printout.text.length && fit(&printout, group->launch->chip, group->printed)) {
            group->printouts[group->printout_count++] = printout;
            continue;
        }
        jm_text_free(&printout.text);
    }
}

static void show(const jm_printout *printout, const jm_launch *launch, jm_text *out)
{
    bool is_cube = printout->core == JM_CUBE_CORE;
    const char *type = is_cube ? "AIC" : "AIV";
    int64_t per_block = is_cube ? 1 : launch->vectors,
            length = jm_min((int64_t)printout->text.length, printout->room);
    jm_text_printf(out,
                   "opType=%s, DumpHead: %s-%" PRId64 ", CoreType=%s, block dim=%" PRId64
                   ", total_block_num=%" PRId64 ", block_remain_len=%" PRId64
                   ", block_initial_space=%d, rsv=0, magic=5aa5bccd\n"
                   "CANN Version: none (Jumar " JM_VERSION "), TimeStamp: 0\n",
                   launch->name, type, printout->block * per_block + (printout->core > JM_FIRST_VECTOR_CORE),
                   type, launch->blocks, launch->blocks * (launch->cubes + launch->vectors),
                   printout->room - length, OUTPUT_BYTES);
    jm_text_append(out, printout->text.bytes, (size_t)length);
    if (length && printout->text.bytes[length - 1] != '\n')
        jm_text_put(out, "\n");
    if (length < (int64_t)printout->text.length)
        jm_text_put(out, "[this core's 1 MB of output is full; the rest is dropped]\n");
}

static int by_core(const void *left, const void *right)
{
    const jm_printout *a = left, *b = right;
    return a->block != b->block ? (a->block > b->block) - (a->block < b->block) : a->core - b->core;
}

void jm_merge_output(jm_group *const *groups, int count, int64_t last_turn, jm_text *out)
{
    size_t total = 0, kept = 0;
    for (int i = 0; i < count; i++)
        total += groups[i]->printout_count;
    if (total == 0)
        return;
    const jm_launch *launch = groups[0]->launch;
    jm_printout *all = malloc(total * sizeof *all);
    int64_t *printed = new_accounts(launch->chip);
    if (all && printed) {
        for (int i = 0; i < count; i++)
            for (size_t j = 0; j < groups[i]->printout_count; j++)
                if (groups[i]->printouts[j].turn <= last_turn)
                    all[kept++] = groups[i]->printouts[j];
        qsort(all, kept, sizeof *all, by_core);
        for (size_t i = 0; i < kept; i++)
            if (fit(&all[i], launch->chip, printed))
                show(&all[i], launch, out);
    }
    out->failed |= !all || !printed;
    free(all);
    free(printed);
}

void jm_forget_output(jm_group *group)
{
    for (size_t i = 0; i < group->printout_count; i++)
        jm_text_free(&group->printouts[i].text);
    free(group->printouts);
    free(group->printed);
    group->printouts = NULL;
    group->printed = NULL;
    group->printout_count = 0;
}
