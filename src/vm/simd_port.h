/* Moves bytes between UB and a simd task's registers. */
#ifndef JM_VM_SIMD_PORT_H
#define JM_VM_SIMD_PORT_H

#include "vm/simd.h"

/* One operation's access to one buffer. */
typedef struct jm_port {
    jm_batch *batch;
    const jm_step *step;
    const jm_place *place;
    bool stores;
    int alignment;
    /* The registers' side. A load's shadow is cleared when it finds its first undefined byte. */
    uint8_t *data, *shadow;
    size_t bytes;
    bool has_shadow;
    jm_taint taint;
    bool may_borrow; /* whole registers in a row need not move: `data` may point into UB instead */
} jm_port;

/* Rows of `bytes` each, with every distance in bytes. */
typedef struct jm_transfer {
    int64_t address, pitch; /* in the buffer */
    int at, register_pitch; /* in the port's data */
    int rows, bytes;
} jm_transfer;

/* Uses the first three spare areas. */
void jm_move_bytes(jm_port *port, jm_transfer transfer);
/* The same, unless some of the bytes are outside the buffer or misaligned. */
bool jm_move_inside(jm_port *port, jm_transfer transfer);

/* ---- simd_order.c ---- */

/* `address` is in UB. */
void jm_watch_access(const jm_port *port, int64_t address, int bytes);
void jm_pass_mem_bar(const jm_batch *batch, bool stores_then_loads);

#endif
