/* Operations, form by form. A row that has an operand its form does not know here is refused. */
#include "emit/cuda/emitter.h"

#include <inttypes.h>

void jm_cu_refuse_op(const jm_emitter *e, const jm_stmt *stmt, const char *where)
{
    jm_cu_refuse(e->module, stmt->loc, "the CUDA engine cannot run `%s`%s", jm_ops[stmt->op].text, where);
}

static void expect_operands(const jm_emitter *e, const jm_stmt *stmt, int from, const char *known)
{
    for (int i = from; i < stmt->arg_count; i++)
        if (!strstr(known, jm_cu_format(e, " %s ", jm_operand_of(stmt->op, i)->name)))
            jm_cu_refuse_op(e, stmt, "");
}

static const char *register_text(jm_emitter *e, const jm_ref *ref)
{
    const jm_buffer *buffer = ref->buffer;
    return jm_cu_format(e, "register_at<%s>(%s%s, %s / %d)", jm_dtypes[buffer->dtype].text,
                        jm_cu_buffer_name(e, buffer->storage),
                        e->has_slots[buffer->storage->id] ? "[slot]" : "", jm_cu_offset_text(e, ref),
                        jm_register_bytes(buffer->storage) / jm_size_of(buffer->dtype));
}

/* A check would cost a SIMD load or store several times its own instructions. */
static bool stays_inside(const jm_emitter *e, const jm_stmt *stmt, const jm_ref *ref)
{
    int64_t size = jm_size_of(ref->buffer->dtype), bytes = jm_cu_simd_bytes(stmt);
    if (!bytes)
        return false;
    jm_range first = jm_range_of(&e->plan->facts, jm_offset(e->module, ref));
    int64_t spare = jm_cu_storage_of(e->plan, ref->buffer)->reach - bytes;
    return first.least >= 0 && spare >= 0 && first.most <= spare / size;
}

static const char *operand_text(jm_emitter *e, const jm_stmt *stmt, int index)
{
    const jm_arg *arg = &stmt->args[index];
    if (arg->ref && jm_cu_storage_of(e->plan, arg->ref->buffer)->home == JM_IN_SIMD_REGISTERS)
        return register_text(e, arg->ref);
    if (arg->ref && jm_cu_is_held(e->plan, arg->ref->buffer))
        return jm_cu_buffer_name(e, arg->ref->buffer);
    if (!arg->ref && !arg->expr)
        jm_cu_refuse_op(e, stmt, "");
    bool counts_bytes = jm_has_form(stmt, JM_FORM_IRREGULAR) || jm_has_form(stmt, JM_FORM_SIMD);
    if (arg->ref && counts_bytes && arg->ref->buffer->layout != JM_ROW_MAJOR)
        return jm_cu_format(e, "as_stored(%s)", jm_cu_window_text(e, arg->ref));
    if (arg->ref && stays_inside(e, stmt, arg->ref))
        return jm_cu_format(e, "unchecked(%s)", jm_cu_window_text(e, arg->ref));
    return arg->ref ? jm_cu_window_text(e, arg->ref) : jm_cu_expr_text(e, arg->expr);
}

/* An operand that gives a value for each element. */
static const char *input_text(jm_emitter *e, const jm_stmt *stmt, int index)
{
    jm_role role = jm_operand_of(stmt->op, index)->role;
    if (role != JM_ROLE_MEMORY && role != JM_ROLE_MEMORY_OR_VALUE && role != JM_ROLE_VALUE &&
        role != JM_ROLE_REAL)
        jm_cu_refuse_op(e, stmt, "");
    const char *text = operand_text(e, stmt, index);
    return stmt->args[index].ref ? text : jm_cu_format(e, "Uniform(%s)", text);
}

/* The arguments of the operation's function: the operands from the second up to `end`, then a modified dst.
 */
static const char *inputs_text(jm_emitter *e, const jm_stmt *stmt, int end)
{
    const jm_op_info *row = &jm_ops[stmt->op];
    bool reads_dst = row->operands[0].effect & JM_READS;
    if (end - 1 + reads_dst != jm_fns[row->fn].arity)
        jm_cu_refuse_op(e, stmt, "");
    const char *text = "";
    for (int i = 1; i < end; i++)
        text = jm_cu_format(e, "%s, %s", text, input_text(e, stmt, i));
    return reads_dst ? jm_cu_format(e, "%s, %s", text, operand_text(e, stmt, 0)) : text;
}

static const char *all_operands_text(jm_emitter *e, const jm_stmt *stmt)
{
    const char *text = operand_text(e, stmt, 0);
    for (int i = 1; i < stmt->arg_count; i++)
        text = jm_cu_format(e, "%s, %s", text, operand_text(e, stmt, i));
    return text;
}

static const char *flag_text(jm_emitter *e, const jm_stmt *stmt, const char *name)
{
    const jm_arg *arg = jm_cu_arg_named(stmt, name);
    return arg ? jm_cu_expr_text(e, arg->expr) : "false";
}

static int keyword_of(const jm_stmt *stmt, const char *name)
{
    const jm_arg *arg = jm_cu_arg_named(stmt, name);
    return arg ? (int)arg->expr->value.i : 0;
}

static const char *overlap_text(const jm_stmt *stmt)
{
    return jm_cu_may_overlap(stmt) ? "true" : "false";
}

const char *jm_cu_grid_text(jm_emitter *e, jm_grid grid)
{
    e->preamble->parts |= JM_BIT(JM_PART_HELD);
    return jm_cu_format(e, "%" PRId64 ", %" PRId64, grid.rows, grid.cols);
}

/* An operation that applies `fn` element by element, by itself or as one of a run. */
static void emit_map(jm_emitter *e, const jm_stmt *stmt, const char *fn, const char *inputs)
{
    const char *call = e->grid.rows   ? jm_cu_format(e, "map_held<Grid<%s>>(", jm_cu_grid_text(e, e->grid))
                       : e->run_lanes ? jm_cu_format(e, "map_piece<%d>(piece, ", e->run_lanes)
                                      : jm_cu_format(e, "map<Team, %s>(", overlap_text(stmt));
    jm_cu_line(e, "%s%s(), %s%s);", call, fn, operand_text(e, stmt, 0), inputs);
}

static bool moves_whole_elements(jm_op op)
{
    return op == JM_OP_LOAD || op == JM_OP_STORE || op == JM_OP_LOAD_L1 || op == JM_OP_UB_TO_L1 ||
           op == JM_OP_L0C_TO_UB || op == JM_OP_REPACK || op == JM_OP_LOAD_L0 || op == JM_OP_FIXPIPE;
}

static void emit_transfer(jm_emitter *e, const jm_stmt *stmt)
{
    static const char *const combinations[JM_COMBINE_COUNT] = {"fn_copy", "fn_add", "fn_max", "fn_min"};
    expect_operands(e, stmt, 2, " transpose relu combine vector ");
    const jm_buffer *source = stmt->args[1].ref->buffer;
    const char *combine = combinations[keyword_of(stmt, "combine")], *dst = operand_text(e, stmt, 0);
    if (jm_cu_arg_named(stmt, "vector") && !e->plan->is_merged)
        dst = jm_cu_format(e, "of_vector(%s, %s, %" PRId64 ")", dst, flag_text(e, stmt, "vector"),
                           jm_cu_storage_of(e->plan, stmt->args[0].ref->buffer)->vector_bytes);
    if (stmt->op == JM_OP_LOAD_L0 && stmt->args[0].ref->buffer->dtype != source->dtype) {
        jm_cu_line(e, "copy_bits<Team>(%s);", all_operands_text(e, stmt));
    } else if (jm_cu_storage_of(e->plan, source)->home == JM_IN_ACCUMULATOR) {
        jm_cu_finish_products(e);
        jm_cu_line(e, "drain<%s>(%s, %s, %s, %s);", combine, dst, jm_cu_buffer_name(e, source),
                   jm_cu_offset_text(e, stmt->args[1].ref), flag_text(e, stmt, "relu"));
    } else if (e->grid.rows) {
        emit_map(e, stmt, jm_cu_format(e, "Carry<%s>", jm_dtypes[stmt->args[0].ref->buffer->dtype].text),
                 inputs_text(e, stmt, 2));
    } else if (e->run_lanes) {
        emit_map(e, stmt, combine, inputs_text(e, stmt, 2));
    } else {
        jm_cu_line(e, "transfer<Team, %s>(%s, %s, %s, %s);", combine, dst, operand_text(e, stmt, 1),
                   flag_text(e, stmt, "transpose"), flag_text(e, stmt, "relu"));
    }
}

static void emit_fetch(jm_emitter *e, const jm_stmt *stmt)
{
    expect_operands(e, stmt, 2, " transpose ");
    if (!e->is_ahead)
        jm_cu_order_fetch(e, stmt);
    const jm_buffer *tile = stmt->args[0].ref->buffer;
    if (e->is_ahead && jm_cu_storage_of(e->plan, tile)->has_map)
        jm_cu_line(e, "start_bulk_copy<Team, %" PRId64 ">(ring, map_%d, %s, %s);", jm_cu_tile_of(tile).rows,
                   tile->id, operand_text(e, stmt, 0), operand_text(e, stmt, 1));
    else
        jm_cu_line(e, "start_copy<Team>(%s, %s, %s);", operand_text(e, stmt, 0), operand_text(e, stmt, 1),
                   flag_text(e, stmt, "transpose"));
    if (!e->is_ahead)
        jm_cu_line(e, "copies.close_group();");
}

/* Defines the one form of Hopper's product that a statement needs: an asm statement must spell it out. */
static const char *group_unit(jm_emitter *e, jm_dtype dtype, int cols, bool a_by_rows, bool b_by_rows)
{
    const char *type = jm_dtypes[dtype].text, *places = "", *outputs = "";
    const char *name = jm_cu_format(e, "Product_%s_%d_%d%d", type, cols, a_by_rows, b_by_rows);
    int count = cols / 2;
    for (int i = 0; i < count; i++) {
        places = jm_cu_format(e, "%s%s%%%d", places, i ? ", " : "", i);
        outputs = jm_cu_format(e, "%s%s\"+f\"(c[%d])", outputs, i ? ", " : "", i);
    }
    const char *definition = jm_cu_format(
        e,
        "struct %s {\n    static JM_INLINE void run(f32 *c, u64 a, u64 b, int adds)\n    {\n"
        "        asm volatile(\"{ .reg .pred p; setp.ne.b32 p, %%%d, 0; \"\n"
        "            \"wgmma.mma_async.sync.aligned.m64n%dk16.f32.%s.%s {%s}, %%%d, %%%d, p, 1, 1, %d, %d; "
        "}\"\n"
        "            : %s\n            : \"l\"(a), \"l\"(b), \"r\"(adds));\n    }\n};\n",
        name, count + 2, cols, type, type, places, count, count + 1, !a_by_rows, !b_by_rows, outputs);
    bool is_new = true;
    JM_EACH (known, e->preamble->definitions)
        is_new &= strcmp(*known, definition) != 0;
    if (is_new)
        JM_PUSH(e->module->arena, e->preamble->definitions, definition);
    return jm_cu_format(e, "GroupUnit<%s>", name);
}

static const char *factor_text(jm_emitter *e, const jm_stmt *stmt, int index, bool lines_are_rows)
{
    const char *text = jm_cu_format(e, "factor<%d>(%s)", lines_are_rows, operand_text(e, stmt, index));
    if (!jm_cu_widens_factors(stmt))
        return text;
    int scales = JM_SCALES_OPERAND + index - 1;
    return jm_cu_format(e, "widened(%s, %s, %s)", text, flag_text(e, stmt, "hf32"),
                        scales < stmt->arg_count ? operand_text(e, stmt, scales) : "Uniform((u8)127)");
}

static void emit_product(jm_emitter *e, const jm_stmt *stmt)
{
    expect_operands(e, stmt, 3, " transpose_a transpose_b init hf32 a_scales b_scales ");
    bool transposes_a = keyword_of(stmt, "transpose_a"), transposes_b = keyword_of(stmt, "transpose_b");
    const jm_buffer *c = stmt->args[0].ref->buffer;
    jm_product shape = jm_cu_plan_product(e->plan, stmt);
    const char *unit = "WarpUnit";
    if (shape.uses_groups)
        unit = group_unit(e, stmt->args[1].ref->buffer->dtype, (int)shape.cols * shape.warps_down / 8,
                          !transposes_a, transposes_b);
    const char *init = flag_text(e, stmt, "init");
    if (e->has_subtotal)
        init = jm_cu_format(e, "subtotal.heed(%s)", init);
    const char *rest = jm_cu_format(e, "%s, %s, %s", factor_text(e, stmt, 1, !transposes_a),
                                    factor_text(e, stmt, 2, transposes_b), init);
    bool is_in_registers = jm_cu_storage_of(e->plan, c)->home == JM_IN_ACCUMULATOR;
    /* This tells the compiler that what the registers held is dead. */
    bool starts_afresh =
        is_in_registers && !jm_cu_storage_of(e->plan, c)->is_summed && jm_cu_covers_buffer(stmt->args[0].ref);
    if (!shape.uses_groups || !is_in_registers || starts_afresh)
        jm_cu_finish_products(e);
    if (starts_afresh)
        jm_cu_line(e, "%s = {};", jm_cu_buffer_name(e, c));
    if (is_in_registers)
        jm_cu_line(e, "%s::multiply(%s, %s);", unit, jm_cu_buffer_name(e, c), rest);
    else
        jm_cu_line(e, "multiply_in_memory<%s, %s>(%s, %s);", unit, jm_cu_accumulator_type(e, c->dtype, shape),
                   operand_text(e, stmt, 0), rest);
    e->pending.is_multiplying |= shape.uses_groups && is_in_registers;
}

const char *jm_cu_accumulator_type(jm_emitter *e, jm_dtype dtype, jm_product shape)
{
    e->preamble->parts |= JM_BIT(JM_PART_MATRIX);
    return jm_cu_format(e, "Accumulator<%s, %" PRId64 ", %" PRId64 ", %d>", jm_dtypes[dtype].text, shape.rows,
                        shape.cols, shape.warps_down);
}

static void emit_conversion(jm_emitter *e, const jm_stmt *stmt)
{
    static const char *const roundings[JM_ROUNDING_COUNT] = {"even", "away", "down", "up", "inward", "odd"};
    const char *type = jm_dtypes[stmt->args[0].ref->buffer->dtype].text;
    jm_fn fn = jm_ops[stmt->op].fn;
    expect_operands(e, stmt, 2, fn == JM_FN_COPY ? " rounding " : " scale ");
    if (fn == JM_FN_COPY)
        emit_map(e, stmt, jm_cu_format(e, "Convert<%s, %s>", type, roundings[keyword_of(stmt, "rounding")]),
                 inputs_text(e, stmt, 2));
    else
        emit_map(e, stmt, jm_cu_format(e, "Scaled<%s, %s>", type, jm_cu_function_text(e, fn)),
                 inputs_text(e, stmt, stmt->arg_count));
}

static void emit_lanewise(jm_emitter *e, const jm_stmt *stmt, const char *fn)
{
    int mask = jm_operand_named(stmt->op, "mask");
    if (mask < 1 || jm_fns[jm_ops[stmt->op].fn].is_test || !jm_cu_runtime_has(e, JM_PART_SIMD, "map_lanes"))
        jm_cu_refuse_op(e, stmt, "");
    expect_operands(e, stmt, mask + 1, " merge ");
    jm_cu_line(e, "map_lanes(%s(), %s, %s, %s%s);", fn, operand_text(e, stmt, 0), operand_text(e, stmt, mask),
               flag_text(e, stmt, "merge"), inputs_text(e, stmt, mask));
}

/* These have a function each, of the operation's name and with its operands. */
static void emit_by_name(jm_emitter *e, const jm_stmt *stmt, jm_runtime_part part)
{
    const char *name = jm_cu_format(e, "op_%s", jm_ops[stmt->op].text);
    if (!jm_cu_runtime_has(e, part, jm_cu_format(e, " %s(", name)))
        jm_cu_refuse_op(e, stmt, "");
    jm_cu_line(e, "%s<Team>(%s);", name, all_operands_text(e, stmt));
}

static void emit_form(jm_emitter *e, const jm_stmt *stmt)
{
    const char *fn = jm_cu_function_text(e, jm_ops[stmt->op].fn);
    switch (jm_ops[stmt->op].form) {
    case JM_FORM_TRANSFER:
        if (moves_whole_elements(stmt->op))
            emit_transfer(e, stmt);
        else
            emit_by_name(e, stmt, JM_PART_VECTOR);
        break;
    case JM_FORM_MATMUL:
        emit_product(e, stmt);
        break;
    case JM_FORM_MAP:
        emit_map(e, stmt, fn, inputs_text(e, stmt, stmt->arg_count));
        break;
    case JM_FORM_CONVERT:
        emit_conversion(e, stmt);
        break;
    case JM_FORM_TRANSPOSE:
        expect_operands(e, stmt, 2, "");
        jm_cu_line(e, "transfer<Team, fn_copy>(%s, true, false);", all_operands_text(e, stmt));
        break;
    case JM_FORM_BROADCAST:
        expect_operands(e, stmt, 2, " axis ");
        emit_map(e, stmt, fn, jm_cu_format(e, ", spread(%s)", all_operands_text(e, stmt)));
        break;
    case JM_FORM_IOTA:
        expect_operands(e, stmt, 1, " first step ");
        jm_cu_line(e, "iota<Team>(%s);", all_operands_text(e, stmt));
        break;
    case JM_FORM_COMPARE:
        jm_cu_line(e, "compare<Team, %s>(%s(), %s%s);", overlap_text(stmt), fn, operand_text(e, stmt, 0),
                   inputs_text(e, stmt, stmt->arg_count));
        break;
    case JM_FORM_SELECT:
        expect_operands(e, stmt, 3, " bits repeats ");
        jm_cu_line(e, "select<Team, %s>(%s, %s, %s, %s);", overlap_text(stmt), operand_text(e, stmt, 0),
                   input_text(e, stmt, 1), input_text(e, stmt, 2), operand_text(e, stmt, 3));
        break;
    case JM_FORM_REDUCE:
        expect_operands(e, stmt, 2, " axis accumulate ");
        jm_cu_line(e, "%s(%s(), %s);",
                   e->grid.rows ? jm_cu_format(e, "reduce_held<Grid<%s>>", jm_cu_grid_text(e, e->grid))
                                : "reduce<Team>",
                   fn, all_operands_text(e, stmt));
        break;
    case JM_FORM_IRREGULAR:
        emit_by_name(e, stmt, JM_PART_IRREGULAR);
        break;
    case JM_FORM_SIMD:
        emit_by_name(e, stmt, JM_PART_SIMD);
        break;
    case JM_FORM_SIMT:
        emit_by_name(e, stmt, JM_PART_SIMT);
        break;
    case JM_FORM_LANEWISE:
        emit_lanewise(e, stmt, fn);
        break;
    default:
        jm_cu_refuse_op(e, stmt, "");
    }
}

void jm_cu_emit_op(jm_emitter *e, const jm_stmt *stmt)
{
    if (jm_has_form(stmt, JM_FORM_SYNC) || jm_has_form(stmt, JM_FORM_DEBUG)) {
        jm_cu_emit_signal(e, stmt);
    } else if (stmt->op == JM_OP_ACCUMULATE && e->level != JM_BY_THREAD &&
               stmt->args[0].ref->buffer->space != JM_LOCAL) {
        jm_uses uses = jm_cu_own_uses(e->module, stmt);
        jm_cu_order(e, &uses, true);
        jm_cu_line(e, "if (Team::rank() == 0) {");
        emit_form(e, stmt);
        jm_cu_line(e, "}");
    } else if ((e->level == JM_BY_THREAD) != jm_has_form(stmt, JM_FORM_SIMT)) {
        jm_cu_refuse_op(e, stmt, " in this kind of task");
    } else if (jm_cu_clears(stmt) && jm_cu_storage_of(e->plan, stmt->args[0].ref->buffer)->has_map) {
        return; /* the copy in bulk does that */
    } else if (jm_cu_is_fetch(stmt) &&
               jm_cu_storage_of(e->plan, stmt->args[0].ref->buffer)->home == JM_IN_SHARED) {
        emit_fetch(e, stmt);
    } else {
        jm_uses uses = jm_cu_own_uses(e->module, stmt);
        jm_cu_order(e, &uses, false);
        e->grid = jm_cu_held_grid(e->plan, stmt);
        emit_form(e, stmt);
        e->grid = (jm_grid){0};
        if (e->is_ahead)
            jm_cu_line(e, "%s", jm_cu_publishing_text(e));
    }
}

const jm_stmt *jm_cu_emit_run(jm_emitter *e, const jm_stmt *first, jm_run_of_ops run)
{
    const jm_stmt *end = first;
    for (int i = 0; i < run.length; i++)
        end = end->next;
    jm_cu_order_together(e, first, end);
    jm_cu_line(e, "each<Team, 2>(%" PRId64 ", [&](u32 piece) {", run.elements / run.lanes);
    e->run_lanes = run.lanes;
    for (e->stmt = first; e->stmt != end; e->stmt = e->stmt->next)
        emit_form(e, e->stmt);
    e->run_lanes = 0;
    jm_cu_line(e, "});");
    return end;
}
