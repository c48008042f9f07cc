/* Takes the stack of every thread of the process, by having each handle a signal. */
#ifndef GBI_BASE_STACKS_CAPTURE_H
#define GBI_BASE_STACKS_CAPTURE_H

#include "base/stacks/threads.h"
#include "base/status.h"

#define GBI_MAX_FRAMES 64

typedef struct gbi_stack {
    gbi_thread_status thread; /* from just before it was asked */
    const char *missing;      /* a static phrase that says why it has no frames, or NULL */
    uint32_t depth;
    uintptr_t frames[GBI_MAX_FRAMES]; /* innermost first; each is within the call that it makes */
} gbi_stack;

/* Loads the unwinder, which cannot be done while some thread is stuck in the dynamic loader. */
void gbi_stacks_prime(void);

/* An array for the caller to free. Threads get `patience_ns` in all to answer. No handler is left
 * installed, and no signal pending. */
gb_status gbi_stacks_capture(uint64_t patience_ns, gbi_stack **stacks, size_t *count);

#endif
