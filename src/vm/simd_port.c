#include "vm/simd_port.h"

/* ---- Undefined bytes ---- */

static uint8_t *open_shadow(jm_port *port)
{
    if (!port->has_shadow)
        memset(port->shadow, 0, port->bytes);
    port->has_shadow = true;
    return port->shadow;
}

/* `skew` is where the first byte lies in the view's first element. */
static void load_shadow(jm_port *port, jm_transfer transfer, const jm_view *view, int skew)
{
    jm_origin *origins = (jm_origin *)jm_spare(port->batch, 0);
    if (!jm_read_origins(port->batch->access, view, port->step->loc, origins))
        return;
    uint8_t *shadow = open_shadow(port) + transfer.at;
    int shift = __builtin_ctz((unsigned)jm_size_of(view->buffer->dtype));
    for (int r = 0; r < transfer.rows; r++)
        for (int byte = 0; byte < transfer.bytes; byte++) {
            jm_origin origin = origins[r * view->cols + ((skew + byte) >> shift)];
            shadow[r * transfer.register_pitch + byte] = origin ? 0xff : 0;
            port->taint.origin = port->taint.origin ? port->taint.origin : origin;
        }
}

static void report_overrun(const jm_port *port)
{
    const jm_step *load = port->taint.overrun;
    const char *name = load->operands[1].place.buffer->name;
    jm_diag diag = jm_core_report(port->batch->core, JM_WARNING, JM_OUT_OF_BOUNDS, load->loc,
                                  "the load reaches outside `%s`, and what it finds there is used", name);
    jm_note(diag, *port->step->loc, "lanes computed from those bytes are stored here");
    jm_fix(diag, "mask those lanes off, or make `%s` a whole number of registers", name);
}

static void store_shadow(const jm_port *port, jm_transfer transfer, const jm_view *view, int skew)
{
    jm_origin *origins =
        memset(jm_spare(port->batch, 0), 0, (size_t)(view->rows * view->cols) * sizeof *origins);
    int shift = __builtin_ctz((unsigned)jm_size_of(view->buffer->dtype));
    bool any = false;
    for (int r = 0; r < transfer.rows; r++)
        for (int byte = 0; byte < transfer.bytes; byte++)
            if (port->shadow[transfer.at + r * transfer.register_pitch + byte]) {
                origins[r * view->cols + ((skew + byte) >> shift)] = port->taint.origin;
                any = true;
            }
    if (any && port->taint.origin)
        jm_write_origins(port->batch->access, view, port->step->loc, origins);
    else if (any && port->taint.overrun)
        report_overrun(port);
}

/* ---- Transfers ---- */

static const jm_placement *placement_of(const jm_port *port)
{
    return &port->batch->run->placements[port->place->placement];
}

static int64_t version_of(const jm_port *port)
{
    return port->batch->values[port->place->version].first.i;
}

static void copy_rows(jm_port *port, jm_transfer transfer, uint8_t *memory)
{
    bool is_dense =
        transfer.rows == 1 || (transfer.pitch == transfer.bytes && transfer.register_pitch == transfer.bytes);
    int64_t rows = is_dense ? 1 : transfer.rows,
            bytes = (int64_t)transfer.bytes * (is_dense ? transfer.rows : 1);
    uint8_t *own = port->data + transfer.at;
    if (port->may_borrow && (size_t)bytes == port->bytes)
        port->data = memory;
    else if (port->stores)
        port->batch->tiles->copy_rows(
            &(jm_rows){memory, own, rows, bytes, transfer.pitch, transfer.register_pitch}, JM_WARM);
    else
        port->batch->tiles->copy_rows(
            &(jm_rows){own, memory, rows, bytes, transfer.register_pitch, transfer.pitch}, JM_WARM);
}

/* False when some of it is outside UB. */
static bool move_whole(jm_port *port, jm_transfer transfer)
{
    const jm_placement *buffer = placement_of(port);
    const jm_run *run = port->batch->run;
    int shift = __builtin_ctz((unsigned)jm_size_of(buffer->dtype)),
        skew = (int)(transfer.address & ((1 << shift) - 1));
    jm_view view = {buffer,
                    version_of(port),
                    transfer.address >> shift,
                    transfer.rows,
                    ((skew + transfer.bytes - 1) >> shift) + 1,
                    transfer.pitch >> shift,
                    1};
    uint8_t *memory = port->stores ? jm_touch(port->batch->access, &view, JM_WRITES, port->step->loc)
                                   : (uint8_t *)jm_peek(port->batch->access, &view, port->step->loc);
    if (!memory)
        return false;
    copy_rows(port, transfer, memory + skew);
    if (port->stores && port->has_shadow)
        store_shadow(port, transfer, &view, skew);
    if (!port->stores && run->is_observed)
        load_shadow(port, transfer, &view, skew);
    int64_t address = buffer->address + view.slot * buffer->version_bytes + transfer.address;
    for (int r = 0; run->is_checked && port->place->is_watched && r < transfer.rows; r++)
        jm_watch_access(port, address + r * transfer.pitch, transfer.bytes);
    return true;
}

/* A register is often loaded whole from a shorter buffer and then masked. So bytes beyond the buffer are no
 * access at all: they read as 0, and matter only if they are stored. */
static void load_clipped(jm_port *port, jm_transfer transfer)
{
    int64_t first = jm_max(transfer.address, 0),
            end = jm_min(transfer.address + transfer.bytes, placement_of(port)->bytes);
    memset(port->data + transfer.at, 0, (size_t)transfer.bytes);
    if (port->batch->run->is_checked)
        memset(open_shadow(port) + transfer.at, 0xff, (size_t)transfer.bytes);
    port->taint.overrun = port->step;
    if (first >= end)
        return;
    transfer = (jm_transfer){first, .at = transfer.at + (int)(first - transfer.address), .rows = 1,
                             (int)(end - first)};
    if (port->has_shadow)
        memset(port->shadow + transfer.at, 0, (size_t)transfer.bytes);
    int size = jm_size_of(port->place->dtype);
    if (!move_whole(port, transfer))
        move_whole(port,
                   (jm_transfer){first, .at = transfer.at, .rows = 1, (int)jm_min(size, transfer.bytes)});
}

static void store_singly(jm_port *port, jm_transfer transfer)
{
    int size = (int)jm_min(jm_size_of(port->place->dtype), transfer.bytes);
    for (int done = 0; done < transfer.bytes; done += size)
        move_whole(port, (jm_transfer){transfer.address + done, .at = transfer.at + done, .rows = 1,
                                       (int)jm_min(size, transfer.bytes - done)});
}

static bool is_aligned(const jm_port *port, jm_transfer transfer)
{
    int64_t address = placement_of(port)->address + transfer.address, low_bits = port->alignment - 1;
    if (!(address & low_bits) && (transfer.rows == 1 || !(transfer.pitch & low_bits)))
        return true;
    int64_t start = transfer.address + (address & low_bits ? 0 : transfer.pitch);
    jm_diag diag = jm_core_report(port->batch->core, JM_FATAL, JM_MISALIGNED, port->step->loc,
                                  "the %s at byte %lld of `%s`, which is not a multiple of %d",
                                  port->stores ? "store starts" : "load starts", (long long)start,
                                  port->place->buffer->name, port->alignment);
    jm_fix(diag, "pad the rows to a multiple of %d bytes, or use a BRC load or a ONEPT store for one element",
           port->alignment);
    port->batch->is_over = true;
    return false;
}

bool jm_move_inside(jm_port *port, jm_transfer transfer)
{
    int64_t reach = transfer.pitch * (transfer.rows - 1);
    return is_aligned(port, transfer) && transfer.address + jm_min(reach, 0) >= 0 &&
           transfer.address + jm_max(reach, 0) + transfer.bytes <= placement_of(port)->bytes &&
           move_whole(port, transfer);
}

void jm_move_bytes(jm_port *port, jm_transfer transfer)
{
    if (jm_move_inside(port, transfer) || port->batch->is_over ||
        (port->stores && move_whole(port, transfer)))
        return;
    port->may_borrow = false;
    if (transfer.rows == 1) {
        (port->stores ? store_singly : load_clipped)(port, transfer);
        return;
    }
    for (int r = 0; r < transfer.rows; r++)
        jm_move_bytes(port, (jm_transfer){transfer.address + r * transfer.pitch,
                                          .at = transfer.at + r * transfer.register_pitch, .rows = 1,
                                          transfer.bytes});
}
