#include "npu/print.h"

#include "npu/place.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_WIDTH_DIGITS = 3 };

/* Host addresses differ from run to run, so each tensor gets a made-up one. */
static uint64_t address_of(const jm_view *view)
{
    jm_place place = {.view = &(jm_view){view->buffer, view->slot, view->offset, 1, 1, 1, 1}};
    jm_measure(&place);
    return (uint64_t)place.start +
           (view->buffer->space == JM_GM ? (uint64_t)(view->buffer->tensor + 1) << 40 : 0);
}

/* ---- printf ---- */

static uint64_t unsigned_value(const jm_operand *value)
{
    int bits = (int)jm_max(32, 8 * jm_size_of(value->dtype)); /* C promotes narrower integers to int */
    return value->scalar.bits & (UINT64_MAX >> (64 - bits));
}

/* `flags` has the width and precision too. Returns what the conversion needs, if the value is not that. */
static const char *convert(jm_text *out, const char *flags, char conversion, const jm_operand *value)
{
    bool is_address = value->view.buffer != NULL, is_text = !is_address && value->dtype == JM_TEXT_OPERAND;
    bool is_real = !is_address && !is_text && jm_is_float(value->dtype);
    char format[32];
    if (conversion == 's') {
        if (!is_text)
            return "a string";
        snprintf(format, sizeof format, "%%%ss", flags);
        jm_text_printf(out, format, value->text);
    } else if (strchr("fFeEgG", conversion)) {
        if (!is_real)
            return "a floating-point number";
        snprintf(format, sizeof format, "%%%s%c", flags, conversion);
        jm_text_printf(out, format, jm_scalar_to_double(value->dtype, value->scalar));
    } else if (is_text || is_real) {
        return "an integer or a buffer";
    } else if (!is_address && strchr("di", conversion) && value->dtype != JM_U64) {
        snprintf(format, sizeof format, "%%%slld", flags);
        jm_text_printf(out, format, (long long)value->scalar.i);
    } else {
        const char *letter = strchr("diu", conversion) ? "u"
                             : conversion == 'p'       ? "x"
                                                       : (char[]){conversion, 0};
        snprintf(format, sizeof format, "%s%%%sll%s", conversion == 'p' ? "0x" : "", flags, letter);
        jm_text_printf(out, format,
                       (unsigned long long)(is_address ? address_of(&value->view) : unsigned_value(value)));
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

static void format_values(jm_text *out, const jm_instruction *instruction, jm_text *problem)
{
    int values = instruction->operand_count - 1, used = 0;
    for (const char *text = instruction->operands[0].text; *text; text++) {
        if (text[0] != '%' || text[1] == '%') {
            jm_text_append(out, text, 1);
            text += *text == '%';
            continue;
        }
        char flags[16];
        const char *start = text;
        text = read_specification(text + 1, flags);
        int length = (int)(text - start) + (*text > ' ' && *text <= '~');
        bool is_known = *text && strchr("diuxXopfFeEgGs", *text), has_value = used++ < values;
        const char *needed =
            is_known && has_value ? convert(out, flags, *text, &instruction->operands[used]) : NULL;
        if (!is_known)
            jm_text_printf(problem, "printf does not know `%.*s`", length, start);
        else if (!has_value)
            jm_text_printf(problem, "printf has no value for `%.*s`", length, start);
        else if (needed)
            jm_text_printf(problem, "printf's `%.*s` needs %s, which value %d is not", length, start, needed,
                           used);
        else
            continue;
        return;
    }
    if (used < values)
        jm_text_printf(problem, "printf's format uses %d of its %d values", used, values);
}

bool jm_print_values(jm_text *out, const jm_instruction *instruction, jm_text *problem)
{
    size_t before = out->length;
    format_values(out, instruction, problem);
    if ((problem->length || before > JM_OUTPUT_BYTES) && out->bytes)
        out->bytes[out->length = before] = '\0';
    return !problem->length;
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
    for (int64_t i = 0; i < shape->scalar.i && d->out->length <= JM_OUTPUT_BYTES && !d->out->failed; i++) {
        if (i)
            jm_text_put(d->out, rank > 1 ? ",\n" : ", ");
        if (rank > 1)
            put_dimension(d, shape + 1, rank - 1);
        else
            put_element(d);
    }
    jm_text_put(d->out, "]");
}

void jm_print_dump(jm_text *out, const jm_instruction *instruction, const void *elements, int64_t count)
{
    enum { SRC, TAG, COUNT, SHAPE };
    const jm_operand *operands = instruction->operands;
    const jm_view *view = &operands[SRC].view;
    dump d = {out, view->buffer->dtype, elements, count, 0};
    if (out->length > JM_OUTPUT_BYTES)
        return;
    jm_text_printf(out,
                   "DumpTensor: desc=%" PRId64 ", addr=%" PRIx64
                   ", data_type=%s, position=%s, dump_size=%" PRId64 "\n",
                   operands[TAG].scalar.i, address_of(view), jm_dtype_name(d.dtype),
                   jm_space_name(view->buffer->space), operands[COUNT].scalar.i);
    if (instruction->operand_count > SHAPE)
        put_dimension(&d, &operands[SHAPE], instruction->operand_count - SHAPE);
    else
        put_dimension(&d, &(jm_operand){.scalar.i = count}, 1);
    jm_text_put(out, "\n");
}

/* ---- Showing ---- */

int64_t jm_chip_core_of(const jm_printout *printout, const jm_chip *chip)
{
    return printout->block % chip->cube_cores * JM_BLOCK_CORES + printout->core;
}

static void show(const jm_printout *printout, int64_t room, const jm_launch *launch, jm_text *out)
{
    bool is_cube = printout->core == JM_CUBE_CORE;
    const char *type = is_cube ? "AIC" : "AIV";
    int64_t per_block = is_cube ? 1 : launch->vectors, length = jm_min((int64_t)printout->text.length, room);
    jm_text_printf(
        out,
        "opType=%s, DumpHead: %s-%" PRId64 ", CoreType=%s, block dim=%" PRId64 ", total_block_num=%" PRId64
        ", block_remain_len=%" PRId64 ", block_initial_space=%d, rsv=0, magic=5aa5bccd\n"
        "CANN Version: none (Jumar " JM_VERSION "), TimeStamp: 0\n",
        launch->name, type, printout->block * per_block + (printout->core > JM_FIRST_VECTOR_CORE), type,
        launch->blocks, launch->blocks * (launch->cubes + launch->vectors), room - length, JM_OUTPUT_BYTES);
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

void jm_show_printouts(jm_text *out, const jm_launch *launch, jm_printout *printouts, size_t count)
{
    int64_t *printed = calloc((size_t)launch->chip->cube_cores * JM_BLOCK_CORES, sizeof *printed);
    out->failed |= !printed;
    if (count)
        qsort(printouts, count, sizeof *printouts, by_core);
    for (size_t i = 0; printed && i < count; i++) {
        int64_t *used = &printed[jm_chip_core_of(&printouts[i], launch->chip)];
        if (*used <= JM_OUTPUT_BYTES)
            show(&printouts[i], JM_OUTPUT_BYTES - *used, launch, out);
        *used += (int64_t)printouts[i].text.length;
    }
    free(printed);
}
