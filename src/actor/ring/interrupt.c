/* Asks the application, now and then, whether a thread should go on waiting for a ring. */
#include "actor/ring/parts.h"

#include <gpubridge/interrupt.h>

typedef struct interrupter {
    gb_interrupt_function function;
    void *user;
    const gb_ring *controlled; /* by the wait that `function` is being called from, or NULL */
} interrupter;

static _Thread_local interrupter own;

void gb_set_ring_interrupt(gb_interrupt_function function, void *user)
{
    own.function = function;
    own.user = user;
}

bool gbi_thread_is_interruptible(void)
{
    return own.function != NULL;
}

static bool is_controlled_here(gb_ring *ring)
{
    gbi_lock(&ring->lock);
    const bool is_controlled = ring->controller == gbi_thread_serial();
    gbi_unlock(&ring->lock);
    return is_controlled;
}

/* The function's own calls start with none, and whatever they set is undone. */
static bool wants_to_stop(gb_ring *ring)
{
    const interrupter outer = own;
    own = (interrupter){.controlled = is_controlled_here(ring) ? ring : outer.controlled};
    const bool wants = outer.function(outer.user);
    own = outer;
    return wants;
}

gb_status gbi_ring_refuse_interrupter(const gb_ring *ring)
{
    return own.controlled == ring
               ? GBI_FAIL(GB_ERROR_BUSY,
                          "this call cannot wait for the '%s' ring, which is held by the call that "
                          "it has interrupted",
                          ring->settings.type->id)
               : GB_OK;
}

gb_status gbi_wait_check_interrupt(gb_ring *ring, gbi_wait *wait)
{
    if (wait->is_interruptible && !wait->is_interrupted && own.function != NULL &&
        gbi_now_ns() - gbi_max(wait->start_ns, wait->consulted_ns) >= GBI_INTERRUPT_PERIOD_NS) {
        wait->is_interrupted = wants_to_stop(ring);
        wait->consulted_ns = gbi_now_ns();
    }
    return wait->is_interrupted
               ? GBI_FAIL(GB_ERROR_TIMEOUT, "the wait for the '%s' ring was interrupted",
                          ring->settings.type->id)
               : GB_OK;
}
