/* Waits that a timeout or the thread's interrupt can end. */
#include "actor/send/handle.h"

#define POLL_NS (25 * GBC_MILLISECOND)

static _Thread_local gb_interrupt_function interrupt;
static _Thread_local void *interrupt_user;
static _Thread_local bool is_polling; /* so that the interrupt's own waits do not call it */

void gb_set_cluster_interrupt(gb_interrupt_function function, void *user)
{
    interrupt = function;
    interrupt_user = user;
}

bool gbc_wait_patiently(gbc_monitor *monitor, gbc_patience *patience)
{
    const uint64_t now_ns = gbc_now_ns();
    if (patience->deadline_ns == 0) {
        patience->deadline_ns = gbc_deadline_after(patience->timeout_ns);
        patience->poll_at_ns = now_ns + POLL_NS;
    }
    if (!interrupt || is_polling || patience->deadline_ns <= patience->poll_at_ns) {
        return gbc_wait_until(monitor, patience->deadline_ns);
    }
    if (gbc_wait_until(monitor, patience->poll_at_ns)) {
        return true;
    }
    gbc_unlock(monitor);
    is_polling = true;
    const bool is_ended = interrupt(interrupt_user);
    is_polling = false;
    gbc_lock(monitor);
    patience->poll_at_ns = gbc_now_ns() + POLL_NS;
    patience->deadline_ns = is_ended ? now_ns : patience->deadline_ns;
    return !is_ended;
}
