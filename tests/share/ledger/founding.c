/* A process that is killed or stopped before each of the system calls with which it joins. */
#include "share/ledger/members.h"

#include "support/child.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

static int calls_left; /* until the signal; 0 for none */
static int signal_to_raise;
static pid_t child;

#define WRAP(type, name, parameters, arguments)                                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        if (calls_left != 0 && --calls_left == 0) {                                                \
            raise(signal_to_raise);                                                                \
        }                                                                                          \
        return __real_##name arguments;                                                            \
    }

WRAP(int, fcntl, (int file, int command, void *lock), (file, command, lock))
WRAP(int, linkat, (int at, const char *from, int to_at, const char *to, int flags),
     (at, from, to_at, to, flags))
WRAP(int, madvise, (void *start, size_t size, int advice), (start, size, advice))
WRAP(void *, shmat, (int segment, const void *at, int flags), (segment, at, flags))
WRAP(int, shmctl, (int segment, int command, struct shmid_ds *facts), (segment, command, facts))
WRAP(int, shmget, (key_t key, size_t size, int flags), (key, size, flags))

static gbi_cell *seal_of(void *memory, uint32_t place)
{
    return &((gbi_book *)memory)->records[place].seal;
}

static void sign(void *memory, uint32_t place)
{
    gbi_cell_write(seal_of(memory, place), (uint64_t)getpid());
}

static gb_status take_place(gbi_commons *commons)
{
    return join_commons(sign, commons);
}

/* False if it has joined, with fewer calls than that. */
static bool interrupt_founder(int call, int signal)
{
    unlink(ledger_path());
    child = fork();
    if (child == 0) {
        gbi_commons commons;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        calls_left = call;
        signal_to_raise = signal;
        _exit(take_place(&commons) != GB_OK);
    }
    int status = 0;
    assert_true(child > 0);
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    assert_true(status == 0 ||
                (WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status)) == signal);
    return status != 0;
}

/* The fifth column is the process that made it. */
static bool child_has_left_a_segment(void)
{
    FILE *table = fopen("/proc/sysvipc/shm", "re");
    need(table != NULL, "a list of System V segments");
    bool is_found = false;
    for (char line[512]; fgets(line, sizeof line, table) != NULL;) {
        const char *field = line;
        for (int i = 0; i < 4; i++) {
            field += strspn(field, " ");
            field += strcspn(field, " ");
        }
        is_found |= strtol(field, NULL, 10) == child;
    }
    fclose(table);
    return is_found;
}

static void a_killed_founder_holds_up_nobody_and_its_segment_is_removed(void **state)
{
    (void)state;
    int call = 1;
    for (; interrupt_founder(call, SIGKILL); call++) {
        gbi_commons commons;
        assert_ok(take_place(&commons));
        gbi_commons_leave(&commons);
        /* Whatever was reading about the process as it ended keeps its memory a moment longer. */
        for (const uint64_t end_ns = gbi_deadline_ns(PATIENCE_NS); child_has_left_a_segment();) {
            assert_true(gbi_now_ns() < end_ns);
            gbi_sleep_ns(MS);
        }
    }
    assert_true(call > 10);
}

static void a_stopped_founder_holds_up_nobody_and_then_joins_the_same_ledger(void **state)
{
    (void)state;
    int call = 1;
    for (; interrupt_founder(call, SIGSTOP); call++) {
        gbi_commons commons;
        assert_ok(take_place(&commons));
        assert_int_equal(kill(child, SIGCONT), 0);
        assert_child_succeeds(child);
        assert_in_range(commons.place, 0, 1);
        assert_int_equal(gbi_cell_read(seal_of(commons.memory, commons.place)), getpid());
        assert_int_equal(gbi_cell_read(seal_of(commons.memory, 1 - commons.place)), child);
        gbi_commons_leave(&commons);
    }
    assert_true(call > 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MEMBERS_TEST(a_killed_founder_holds_up_nobody_and_its_segment_is_removed),
        MEMBERS_TEST(a_stopped_founder_holds_up_nobody_and_then_joins_the_same_ledger),
    };
    test_without_huge_pages();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
