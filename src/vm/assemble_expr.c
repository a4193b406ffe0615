/* Bytecode for scalar expressions, loads and stores. */
#include "vm/assembler.h"

#define VIEW_FIELD(word, field) ((word) + (int)(offsetof(jm_view, field) / sizeof(jm_scalar)))

enum { VIEW_WORDS = sizeof(jm_view) / sizeof(jm_scalar), FRAME_WORD_LIMIT = 1 << 26 };

int jm_new_words(jm_assembler *as, int64_t count)
{
    int first = as->core->image.count;
    if (first + count > FRAME_WORD_LIMIT)
        jm_refuse(as->module, as->kernel->kernel->loc, "the kernel is too large to run");
    for (int64_t i = 0; i < count; i++)
        JM_PUSH(as->arena, as->core->image, (jm_scalar){0});
    return first;
}

int jm_emit(jm_assembler *as, jm_level *level, jm_code code)
{
    JM_PUSH(as->arena, level->code, code);
    return level->code.count - 1;
}

void jm_land_jump(jm_assembler *as, int position)
{
    as->level->code.items[position].d = as->level->code.count - position;
}

int jm_new_site(jm_assembler *as, jm_site site)
{
    site.instruction.loc = &as->stmt->loc;
    JM_PUSH(as->arena, as->core->sites, site);
    return as->core->sites.count - 1;
}

static int word_for(jm_assembler *as, int target)
{
    return target == JM_ANY_WORD ? jm_new_words(as, 1) : target;
}

static jm_word constant(jm_assembler *as, jm_scalar value, int target)
{
    int word = word_for(as, target);
    as->core->image.items[word] = value;
    return (jm_word){.word = word, .level = as->top};
}

static int move(jm_assembler *as, jm_level *level, int to, int from)
{
    jm_emit(as, level, (jm_code){JM_BC_MOVE, .d = to, .a = from});
    return to;
}

static jm_word deliver(jm_assembler *as, jm_word value, int target)
{
    if (target != JM_ANY_WORD)
        value.word = move(as, value.level, target, value.word);
    return value;
}

jm_word jm_snapshot(jm_assembler *as, jm_word value)
{
    if (!value.is_cell)
        return value;
    jm_word copy = {.word = move(as, as->level, jm_new_words(as, 1), value.word), .level = as->level};
    if (value.origin)
        copy.origin = move(as, as->level, jm_new_words(as, 1), value.origin);
    return copy;
}

int jm_join_origins(jm_assembler *as, jm_level *level, int first, int second)
{
    if (!first || !second)
        return first ? first : second;
    int joined = jm_new_words(as, 1);
    jm_emit(as, level, (jm_code){JM_BC_SELECT, .d = joined, first, first, second});
    return joined;
}

/* Emits `code` on the arguments, at the outermost level that knows them all. */
static jm_word compute(jm_assembler *as, jm_code code, const jm_word *args, int count, int target)
{
    jm_word result = {.word = word_for(as, target), .level = as->top};
    int32_t *fields[] = {&code.a, &code.b, &code.c};
    for (int i = 0; i < count; i++) {
        *fields[i] = args[i].word;
        if (args[i].level->depth > result.level->depth)
            result.level = args[i].level;
    }
    code.d = result.word;
    jm_emit(as, result.level, code);
    for (int i = 0; i < count; i++) {
        int origin = args[i].origin;
        if (origin && args[i].is_cell)
            origin = move(as, result.level, jm_new_words(as, 1), origin);
        result.origin = jm_join_origins(as, result.level, result.origin, origin);
    }
    return result;
}

static jm_word variable(jm_assembler *as, const jm_var *var, int target)
{
    jm_word *value = &as->vars[var->id];
    if (var->kind == JM_VAR_SCALAR || var->kind == JM_VAR_SYMBOL) {
        int word = word_for(as, target);
        JM_PUSH(as->arena, as->core->parameters, (jm_patch){word, var->id});
        return (jm_word){.word = word, .level = as->top};
    }
    if (value->is_cell)
        value->level = as->level;
    return deliver(as, *value, target);
}

static jm_opcode float_opcode(jm_fn fn)
{
    static const uint8_t opcodes[JM_FN_COUNT] = {[JM_FN_ADD] = JM_BC_ADD_F32, [JM_FN_SUB] = JM_BC_SUB_F32,
                                                 [JM_FN_MUL] = JM_BC_MUL_F32, [JM_FN_DIV] = JM_BC_DIV_F32,
                                                 [JM_FN_LT] = JM_BC_LT_F32,   [JM_FN_LE] = JM_BC_LE_F32};
    return opcodes[fn] ? opcodes[fn] : JM_BC_CALL;
}

/* Every integer dtype but uint64 orders as its 64-bit word does. */
static jm_opcode integer_opcode(jm_fn fn, jm_dtype dtype)
{
    static const uint8_t any[JM_FN_COUNT] = {
        [JM_FN_AND] = JM_BC_AND, [JM_FN_OR] = JM_BC_OR, [JM_FN_MIN] = JM_BC_MIN, [JM_FN_MAX] = JM_BC_MAX,
        [JM_FN_EQ] = JM_BC_EQ,   [JM_FN_NE] = JM_BC_NE, [JM_FN_LT] = JM_BC_LT,   [JM_FN_LE] = JM_BC_LE};
    if (fn >= JM_FN_ADD && fn <= JM_FN_MUL && (dtype == JM_I32 || dtype == JM_I64))
        return (dtype == JM_I32 ? JM_BC_ADD_I32 : JM_BC_ADD_I64) + (fn - JM_FN_ADD);
    return any[fn] && dtype != JM_U64 ? any[fn] : JM_BC_CALL;
}

static jm_word divide_by_constant(jm_assembler *as, const jm_expr *expr, int64_t divisor, int target)
{
    bool is_quotient = expr->fn == JM_FN_FLOORDIV;
    jm_code code = {.opcode = is_quotient ? JM_BC_FLOORDIV : JM_BC_FLOORMOD};
    if ((divisor & (divisor - 1)) == 0) {
        code.opcode = is_quotient ? JM_BC_SHIFT_RIGHT : JM_BC_AND;
        divisor = is_quotient ? __builtin_ctzll((uint64_t)divisor) : divisor - 1;
    }
    jm_word args[2] = {jm_assemble_expr(as, expr->args[0], JM_ANY_WORD)};
    args[1] = constant(as, (jm_scalar){.i = divisor}, JM_ANY_WORD);
    return compute(as, code, args, 2, target);
}

bool jm_may_divide_by_zero(const jm_assembler *as, const jm_expr *expr)
{
    if (as->guesses || expr->kind != JM_EXPR_CALL || jm_is_float(expr->dtype) || expr->fn < JM_FN_DIV ||
        expr->fn > JM_FN_FLOORMOD)
        return false;
    jm_range divisor = jm_range_of(&as->facts, expr->args[1]);
    return divisor.least <= 0 && divisor.most >= 0;
}

static jm_word call(jm_assembler *as, const jm_expr *expr, int target)
{
    jm_fn fn = expr->fn;
    jm_dtype from = expr->args[0]->dtype;
    int64_t divisor;
    if ((fn == JM_FN_FLOORDIV || fn == JM_FN_FLOORMOD) && from != JM_U64 &&
        jm_is_const(expr->args[1], &divisor) && divisor > 0)
        return divide_by_constant(as, expr, divisor, target);

    bool swaps = fn == JM_FN_GT || fn == JM_FN_GE;
    jm_word args[3];
    as->guesses += jm_may_guard(expr);
    for (int i = 0; i < expr->arg_count; i++)
        args[swaps ? 1 - i : i] = jm_assemble_expr(as, expr->args[i], JM_ANY_WORD);
    as->guesses -= jm_may_guard(expr);
    if (expr->arg_count == 2 && jm_may_divide_by_zero(as, expr))
        jm_emit(as, as->level,
                (jm_code){JM_BC_DIVISOR, .a = args[1].word, args[1].origin,
                          jm_new_site(as, (jm_site){.first_word = 0})});
    if (swaps)
        fn = fn == JM_FN_GT ? JM_FN_LT : JM_FN_LE;
    jm_opcode opcode = JM_BC_CALL;
    if (fn == JM_FN_NOT && from == JM_BOOL)
        opcode = JM_BC_EQ; /* with the zero word */
    else if (from == JM_F32)
        opcode = float_opcode(fn);
    else if (!jm_is_float(from))
        opcode = integer_opcode(fn, from);
    return compute(as, (jm_code){opcode, fn, expr->dtype, .from = from}, args, expr->arg_count, target);
}

static bool keeps_word(jm_dtype to, jm_dtype from)
{
    return to != JM_BOOL &&
           (from == JM_BOOL || jm_size_of(to) == 8 ||
            (jm_size_of(to) > jm_size_of(from) && (jm_dtypes[to].is_signed || !jm_dtypes[from].is_signed)));
}

static jm_word conversion(jm_assembler *as, const jm_expr *expr, int target)
{
    jm_dtype to = expr->dtype, from = expr->args[0]->dtype;
    bool is_integral = !jm_is_float(to) && !jm_is_float(from);
    if (is_integral && keeps_word(to, from))
        return jm_assemble_expr(as, expr->args[0], target);
    jm_word arg = jm_assemble_expr(as, expr->args[0], JM_ANY_WORD);
    jm_opcode opcode = is_integral || expr->kind == JM_EXPR_BITCAST ? JM_BC_WRAP : JM_BC_CAST;
    return compute(as, (jm_code){opcode, .dtype = to, .from = from}, &arg, 1, target);
}

static void take_side(jm_assembler *as, const jm_expr *side, jm_word condition, jm_word result)
{
    jm_word value = jm_assemble_expr(as, side, JM_ANY_WORD);
    move(as, as->level, result.word, value.word);
    jm_emit(as, as->level,
            (jm_code){JM_BC_SELECT, .d = result.origin, condition.origin, condition.origin, value.origin});
}

/* Even without loads the sides are kept apart, so that an undefined side that is not taken does no harm. */
static jm_word selection(jm_assembler *as, const jm_expr *expr, int target)
{
    jm_word condition = jm_assemble_expr(as, expr->args[0], JM_ANY_WORD);
    if (!jm_reads_memory(expr->args[1]) && !jm_reads_memory(expr->args[2])) {
        jm_word args[3] = {condition}, origins[3] = {condition};
        for (int i = 1; i < 3; i++) {
            as->guesses++;
            args[i] = jm_assemble_expr(as, expr->args[i], JM_ANY_WORD);
            as->guesses--;
            origins[i] = (jm_word){.word = args[i].origin, .level = args[i].level};
        }
        if (args[1].origin || args[2].origin) {
            args[1].origin = compute(as, (jm_code){.opcode = JM_BC_SELECT}, origins, 3, JM_ANY_WORD).word;
            args[2].origin = JM_ZERO_WORD;
        }
        return compute(as, (jm_code){.opcode = JM_BC_SELECT}, args, 3, target);
    }
    jm_word result = {.word = word_for(as, target), .level = as->level};
    result.origin = jm_new_words(as, 1);
    int to_second = jm_emit(as, as->level, (jm_code){JM_BC_JUMP_UNLESS, .a = condition.word});
    take_side(as, expr->args[1], condition, result);
    int to_end = jm_emit(as, as->level, (jm_code){.opcode = JM_BC_JUMP});
    jm_land_jump(as, to_second);
    take_side(as, expr->args[2], condition, result);
    jm_land_jump(as, to_end);
    return result;
}

void jm_assemble_view(jm_assembler *as, const jm_ref *ref, int word)
{
    JM_PUSH(as->arena, as->core->placements,
            (jm_patch){VIEW_FIELD(word, buffer), jm_placement_of(as, ref->buffer)});
    if (ref->slot)
        jm_assemble_decisive(as, ref->slot, VIEW_FIELD(word, slot));
    jm_assemble_decisive(as, jm_offset(as->module, ref), VIEW_FIELD(word, offset));
    const jm_expr *shape[] = {ref->rows, ref->cols, ref->pitch, ref->step};
    int fields[] = {VIEW_FIELD(word, rows), VIEW_FIELD(word, cols), VIEW_FIELD(word, pitch),
                    VIEW_FIELD(word, step)};
    for (int i = 0; i < JM_COUNT(shape); i++)
        if (ref->kind == JM_WINDOW && shape[i])
            jm_assemble_decisive(as, shape[i], fields[i]);
        else
            constant(as, (jm_scalar){.i = 1}, fields[i]);
}

/* The site of a load or store. The index into a private buffer goes to `index_word`. */
static int element_site(jm_assembler *as, const jm_ref *element, int index_word)
{
    const jm_buffer *buffer = element->buffer;
    if (!jm_is_private(buffer)) {
        int view = jm_new_words(as, VIEW_WORDS);
        jm_assemble_view(as, jm_stored_element(as, element), view);
        return jm_new_site(as, (jm_site){.first_word = view});
    }
    const jm_buffer_use *use = jm_frame_buffer(as, buffer);
    jm_assemble_decisive(as, jm_offset(as->module, element), index_word);
    return jm_new_site(as,
                       (jm_site){.first_word = use->first_word,
                                 .origin_word = use->origin_word,
                                 .local = buffer,
                                 .local_count = jm_private_bytes(as, buffer) / jm_size_of(buffer->dtype)});
}

static jm_word load(jm_assembler *as, const jm_ref *element, int target)
{
    int word = jm_new_words(as, 3);
    jm_opcode opcode = jm_is_private(element->buffer) ? JM_BC_LOAD_LOCAL : JM_BC_LOAD;
    int site = element_site(as, element, word + 2);
    jm_emit(as, as->level, (jm_code){opcode, .d = word, .c = site});
    return deliver(as, (jm_word){.word = word, .origin = word + 1, .level = as->level}, target);
}

void jm_assemble_store(jm_assembler *as, const jm_ref *element, const jm_expr *value)
{
    jm_word stored = jm_assemble_expr(as, jm_cast(as->module, element->buffer->dtype, value), JM_ANY_WORD);
    jm_opcode opcode = jm_is_private(element->buffer) ? JM_BC_STORE_LOCAL : JM_BC_STORE;
    int index = jm_new_words(as, 1), site = element_site(as, element, index);
    jm_emit(as, as->level, (jm_code){opcode, .d = index, stored.word, stored.origin, site});
}

jm_word jm_assemble_expr(jm_assembler *as, const jm_expr *expr, int target)
{
    switch (expr->kind) {
    case JM_EXPR_CONST:
        return constant(as, expr->value, target);
    case JM_EXPR_VAR:
        return variable(as, expr->var, target);
    case JM_EXPR_BUILTIN:
        if (expr->builtin == JM_THREAD_ID)
            return constant(as, (jm_scalar){0}, target);
        return compute(as,
                       (jm_code){.opcode = expr->builtin == JM_BLOCK_ID ? JM_BC_BLOCK_ID : JM_BC_VECTOR_ID},
                       NULL, 0, target);
    case JM_EXPR_LOAD:
        return load(as, expr->ref, target);
    case JM_EXPR_CALL:
        return call(as, expr, target);
    case JM_EXPR_SELECT:
        return selection(as, expr, target);
    default:
        return conversion(as, expr, target);
    }
}

jm_word jm_assemble_decisive(jm_assembler *as, const jm_expr *expr, int target)
{
    jm_word value = jm_assemble_expr(as, expr, target);
    if (value.origin)
        jm_emit(as, as->level,
                (jm_code){JM_BC_DEPEND, .a = value.origin, .c = jm_new_site(as, (jm_site){.first_word = 0})});
    value.origin = JM_ZERO_WORD;
    return value;
}
