/* Runs part of a test in another process. */
#ifndef TESTS_SUPPORT_CHILD_H
#define TESTS_SUPPORT_CHILD_H

#include <sys/types.h>

/* Starts this program again. `arguments` begin with its name, and end with a NULL. */
pid_t start_own_program(char *const *arguments);

/* For a test whose forked child allocates while the parent has other threads. gcc 12's
 * AddressSanitizer does not take its allocator's locks for a fork, so that child can hang. */
void skip_if_threads_make_a_fork_unsafe(void);

/* Waits for it to exit with status 0. `child` may be what a failed fork gave. */
void assert_child_succeeds(pid_t child);

#endif
