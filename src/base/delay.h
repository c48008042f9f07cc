/* How much of a stretch of work the calling thread spent ready to run, with no processor. */
#ifndef GBI_BASE_DELAY_H
#define GBI_BASE_DELAY_H

#include "base/status.h"

/* Around each stretch. Short ones that follow each other share their system calls, so say if the
 * thread may have slept since the last. */
void gbi_delay_begin(bool has_slept);

/* At most `elapsed_ns`. A short stretch's delay may come with a later one's. It is 0 if the thread
 * slept meanwhile, since the two kinds of wait cannot be told apart. */
uint64_t gbi_delay_end(uint64_t elapsed_ns);

#endif
