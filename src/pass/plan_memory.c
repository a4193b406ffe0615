/* Gives every on-chip buffer its address. Buffers lie end to end while they fit. Only when they do
 * not, and the script allows it, do those that are never live together share bytes. */
#include "ir/flow.h"
#include "pass/pass.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct item {
    jm_buffer *buffer;
    int64_t bytes, address;
    int first, last; /* its life, in positions of statements */
} item;

typedef struct planner {
    jm_module *module;
    jm_kernel *kernel;
    jm_space space;
    int64_t capacity;
    JM_LIST(item) items;
    jm_facts facts;
    int position;
} planner;

static bool is_pinned(const item *entry)
{
    return entry->buffer->address != JM_NO_ADDRESS;
}

static int64_t tight_bytes(const planner *self, const jm_buffer *buffer)
{
    return jm_round_up(jm_storage_bytes(buffer), self->module->chip->architecture->alignment[self->space]);
}

/* Upstream sizes UB as if every row filled whole blocks, and kernels overrun into that slack. */
static int64_t roomy_bytes(const planner *self, const jm_buffer *buffer)
{
    int64_t cols = buffer->shape[buffer->rank - 1]->value.i, rows = jm_element_count(buffer) / cols;
    if (self->space != JM_UB || self->module->dialect != JM_ADAPTER || cols == 1)
        return tight_bytes(self, buffer);
    return buffer->versions * rows * jm_round_up(cols * jm_size_of(buffer->dtype), 32);
}

/* ---- Lives ---- */

static void note_mention(void *context, const jm_ref *ref, jm_effect effect)
{
    (void)effect;
    planner *self = context;
    JM_EACH (entry, self->items) {
        if (entry->buffer == ref->buffer->storage) {
            entry->first = entry->first ? entry->first : self->position;
            entry->last = self->position;
        }
    }
}

/* A buffer lives through the whole of a loop that it enters, leaves, or carries a value round. */
static void extend_over(planner *self, const jm_stmt *loop, int first)
{
    JM_EACH (entry, self->items) {
        if (entry->last < first)
            continue;
        bool is_versioned = entry->buffer->versions > 1;
        if (is_versioned || jm_reads_before_writing(&self->facts, loop->body.first, NULL, entry->buffer) ||
            entry->first < first) {
            entry->first = (int)jm_min(entry->first, first);
            entry->last = self->position;
        }
    }
}

static void find_lives(planner *self, const jm_block *block)
{
    for (jm_stmt *stmt = block->first; stmt; stmt = stmt->next) {
        int first = ++self->position;
        jm_visitor mentions = {self, .ref = note_mention};
        if (stmt->kind == JM_TASK) {
            jm_visit_stmt(&mentions, stmt);
            continue;
        }
        jm_visit_parts(&mentions, stmt);
        find_lives(self, &stmt->body);
        find_lives(self, &stmt->otherwise);
        if (!jm_is_loop(stmt))
            continue;
        extend_over(self, stmt, first);
        /* The last trip may skip the write, so what outlives the loop has lived through all of it. */
        JM_EACH (entry, self->items)
            if (entry->first > first &&
                jm_is_read_after(&self->facts, &self->kernel->body, stmt, entry->buffer))
                entry->first = first;
    }
}

/* ---- Placing ---- */

static bool collide(const item *a, const item *b)
{
    return a->address < b->address + b->bytes && b->address < a->address + a->bytes && a->first <= b->last &&
           b->first <= a->last;
}

/* Puts each unpinned buffer, in the list's order, at the lowest address from `floor` on that is free
 * throughout its life. Returns the end of the highest. */
static int64_t place(planner *self, int64_t floor)
{
    int64_t top = 0;
    JM_EACH (entry, self->items)
        entry->address = entry->buffer->address;
    JM_EACH (entry, self->items) {
        for (bool moved = !is_pinned(entry); moved;) {
            entry->address = jm_max(entry->address, floor);
            moved = false;
            JM_EACH (other, self->items) {
                if (other != entry && other->address != JM_NO_ADDRESS && collide(entry, other)) {
                    entry->address = other->address + other->bytes;
                    moved = true;
                }
            }
        }
        top = jm_max(top, entry->address + entry->bytes);
    }
    return top;
}

static int by_size(const void *left, const void *right)
{
    const item *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes ? 1 : -1) : a->buffer->id - b->buffer->id;
}

static int by_length_of_life(const void *left, const void *right)
{
    const item *a = left, *b = right;
    int difference = (b->last - b->first) - (a->last - a->first);
    return difference ? difference : by_size(left, right);
}

static int by_birth(const void *left, const void *right)
{
    const item *a = left, *b = right;
    return a->first != b->first ? a->first - b->first : by_size(left, right);
}

static int64_t place_with_reuse(planner *self)
{
    static int (*const orders[])(const void *, const void *) = {by_length_of_life, by_size, by_birth};
    self->facts = jm_gather_facts(self->module, self->kernel);
    find_lives(self, &self->kernel->body);
    /* The other core may write it at any time that the flags for this buffer allow. */
    JM_EACH (entry, self->items) {
        if (jm_is_shared(self->kernel, entry->buffer)) {
            entry->first = 1;
            entry->last = self->position;
        }
    }
    int64_t least = INT64_MAX;
    for (int i = 0; i < JM_COUNT(orders) && least > self->capacity; i++) {
        qsort(self->items.items, (size_t)self->items.count, sizeof(item), orders[i]);
        least = jm_min(least, place(self, 0));
    }
    return least;
}

static void refuse_excess(planner *self, int64_t needed)
{
    jm_module *module = self->module;
    qsort(self->items.items, (size_t)self->items.count, sizeof(item), by_size);
    jm_text sizes = {0};
    JM_EACH (entry, self->items)
        jm_text_printf(&sizes, "%s`%s` %" PRId64, sizes.length ? ", " : "", entry->buffer->name,
                       entry->bytes);
    jm_diag diag = jm_refusal(
        module, JM_CAPACITY, (jm_loc){0},
        "the buffers in %s need %" PRId64 " bytes, %" PRId64 " more than its %" PRId64 ": %s",
        jm_space_name(self->space), needed, needed - self->capacity, self->capacity, jm_text_string(&sizes));
    jm_text_free(&sizes);
    JM_EACH (entry, self->items)
        jm_note(diag, entry->buffer->loc, "%" PRId64 " bytes", entry->bytes);
    bool may_reuse =
        self->items.count > 1 && !module->options[JM_REUSE_MEMORY] && module->dialect == JM_ADAPTER;
    bool lost_to_simt = self->capacity < module->chip->architecture->capacity[self->space];
    jm_fix(diag, "use smaller tiles%s",
           lost_to_simt ? "; a kernel with T.SimtVF gives 32 KiB of UB to its data cache"
           : may_reuse
               ? ", or set TL_ASCEND_MEMORY_PLANNING so that buffers which are not live together share space"
               : "");
    jm_stop(module);
}

static void check_pin(const planner *self, const jm_buffer *buffer)
{
    int alignment = self->module->chip->architecture->alignment[self->space];
    if (buffer->address == JM_NO_ADDRESS || buffer->address % alignment == 0)
        return;
    jm_diag diag = jm_refusal(self->module, JM_MISALIGNED, buffer->loc,
                              "`%s` is pinned at byte %" PRId64 " of %s, which is not a multiple of %d",
                              buffer->name, buffer->address, jm_space_name(self->space), alignment);
    jm_fix(diag, "pin it at %" PRId64, jm_round_up(buffer->address, alignment));
    jm_stop(self->module);
}

static bool is_scale_slot(const jm_buffer *buffer)
{
    return buffer->layout == JM_SCALES && buffer->space != JM_L1;
}

static void plan_scale_slots(jm_module *module, const jm_kernel *kernel, jm_space space)
{
    const jm_architecture *chip = module->chip->architecture;
    int64_t next = chip->capacity[space];
    JM_EACH (entry, kernel->buffers) {
        jm_buffer *buffer = *entry;
        if (buffer->space != space || buffer->storage != buffer || !is_scale_slot(buffer))
            continue;
        buffer->address = next;
        next += jm_storage_bytes(buffer);
        if (next > jm_address_limit(chip, space)) {
            jm_fix(jm_refusal(module, JM_CAPACITY, buffer->loc,
                              "%s has no room for the scales `%s` beside %s", module->chip->name,
                              buffer->name, jm_space_name(space)),
                   "use smaller tiles; only the 950 has block-scaled products");
            jm_stop(module);
        }
    }
}

static void plan(planner *self)
{
    int64_t pinned_top = 0;
    JM_EACH (entry, self->kernel->buffers) {
        jm_buffer *buffer = *entry;
        if (buffer->space != self->space || buffer->storage != buffer || buffer->is_generated ||
            is_scale_slot(buffer))
            continue;
        check_pin(self, buffer);
        JM_PUSH(self->module->arena, self->items, (item){buffer, .bytes = roomy_bytes(self, buffer)});
        if (buffer->address != JM_NO_ADDRESS)
            pinned_top = jm_max(pinned_top, buffer->address + roomy_bytes(self, buffer));
    }
    JM_EACH (entry, self->items)
        if (pinned_top && !is_pinned(entry) && self->space != JM_UB && self->module->dialect == JM_ADAPTER &&
            !self->module->options[JM_REUSE_MEMORY])
            jm_fix(jm_warn(
                       self->module, entry->buffer->loc,
                       "upstream would place `%s` from the start of %s, without regard to the pinned buffers",
                       entry->buffer->name, jm_space_name(self->space)),
                   "pin all the buffers of that memory, or none");
    if (!self->items.items)
        return;
    int64_t needed = place(self, pinned_top);
    if (needed > self->capacity) {
        JM_EACH (entry, self->items)
            entry->bytes = tight_bytes(self, entry->buffer);
        needed = place(self, 0);
    }
    if (needed > self->capacity && self->module->options[JM_REUSE_MEMORY])
        needed = place_with_reuse(self);
    if (needed > self->capacity)
        refuse_excess(self, needed);
    JM_EACH (entry, self->items) {
        entry->buffer->is_planned = !is_pinned(entry);
        entry->buffer->address = entry->address;
    }
}

static bool is_simt(const jm_stmt *stmt, const void *unused)
{
    (void)unused;
    return stmt->kind == JM_TASK && stmt->task == JM_TASK_SIMT;
}

void jm_pass_plan_memory(jm_module *module, jm_kernel *kernel)
{
    const jm_architecture *chip = module->chip->architecture;
    bool has_simt = jm_find_in_block(&kernel->body, is_simt, NULL);
    plan_scale_slots(module, kernel, JM_L0A);
    plan_scale_slots(module, kernel, JM_L0B);
    for (jm_space space = JM_L0C; space >= JM_UB; space--)
        plan(&(planner){module, kernel, space,
                        .capacity = space == JM_UB && has_simt ? chip->ub_capacity_with_simt
                                                               : chip->capacity[space]});
}
