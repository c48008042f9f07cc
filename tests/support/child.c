/* Runs part of a test in another process. */
#include "support/child.h"

#include "support/check.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t start_own_program(char *const *arguments)
{
    pid_t child = 0;
    assert_int_equal(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ), 0);
    return child;
}

void skip_if_threads_make_a_fork_unsafe(void)
{
#ifdef __SANITIZE_ADDRESS__
    skip();
#endif
}

void assert_child_succeeds(pid_t child)
{
    int status = 0;
    assert_true(child > 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFSIGNALED(status)) {
        fail_test("the child was ended by signal %d", WTERMSIG(status));
    }
    assert_int_equal(WEXITSTATUS(status), 0);
}
