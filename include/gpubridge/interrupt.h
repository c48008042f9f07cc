/* Ending a wait for a ring early: for Ctrl-C, or for a server that is shutting down. */
#ifndef GPUBRIDGE_INTERRUPT_H
#define GPUBRIDGE_INTERRUPT_H

#include <gpubridge/common.h>

GB_BEGIN_C

/* True ends the wait. It may use the library, but not destroy what is being waited for. A call of
 * its own that would have to wait for the interrupted one gives GB_ERROR_BUSY. */
typedef bool (*gb_interrupt_function)(void *user);

/* From now on, the calling thread calls `function` 10 to 50 times a second while it waits in a
 * function of actor.h, or for a ring's queues in gb_ring_settle, _save, _restore or _move. A call
 * that it ends gives what a timeout would: GB_NOT_READY from gb_ring_settle, and otherwise
 * GB_ERROR_TIMEOUT. What had been queued by then still takes effect, and a batch of spawns is still
 * all or none. NULL: no function. */
GB_API void gb_set_ring_interrupt(gb_interrupt_function function, void *user);

GB_END_C

#endif
