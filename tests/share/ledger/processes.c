/* Members in processes of their own, which race, fork, are stopped and are killed. */
#include "share/ledger/members.h"

#include "support/child.h"
#include "support/random.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define QUOTA_BYTES 1000
#define HELD_BYTES 10

enum { MOST_CHILDREN = 8 };

static const member_desc usual = {"tenants: [{name: a}]", "sim", {.card.uuid = {1}}};

static pid_t children[MOST_CHILDREN];

/* ---- What children do ---- */

static gb_status reserve(member *who, uint64_t bytes)
{
    return gbi_ledger_reserve(tenant_of(who, "a"), who->cards[GPU], bytes, QUOTA_BYTES);
}

static void release(member *who, uint64_t bytes)
{
    gbi_ledger_release(tenant_of(who, "a"), who->cards[GPU], bytes);
}

static void take_a_turn(hand *self)
{
    if (is_seated(self)) {
        gbi_turn_end(&self->turn, 100 * US);
    }
    if (self->turn.state == GBI_TURN_IDLE) {
        ask(self);
    } else {
        deal(self->who, GPU);
    }
}

/* Nearly all of its time is spent in the ledger's code, so that is where a signal finds it. */
static void churn(member *who)
{
    lock_member(who);
    assert_ok(reserve(who, HELD_BYTES));
    hand *self = new_hand(who, GPU, "a", GB_PRIORITY_URGENT);
    ask(self);
    raise(SIGSTOP);
    for (;;) {
        take_a_turn(self);
        if (reserve(who, 1) == GB_OK) {
            release(who, 1);
        }
    }
}

static void grab(member *who)
{
    lock_member(who);
    raise(SIGSTOP);
    while (reserve(who, 1) == GB_OK) {
    }
    raise(SIGSTOP);
}

/* Its child lives on until the test closes the pipe that is their input. */
static void leave_an_heir(member *who)
{
    lock_member(who);
    assert_ok(reserve(who, QUOTA_BYTES));
    unlock_member(who);
    if (fork() == 0) {
        char byte = 0;
        _exit((int)read(STDIN_FILENO, &byte, 1));
    }
    raise(SIGSTOP);
    execl("/proc/self/exe", "test", "rest", ledger_name(), (char *)NULL);
}

#define ALLOW(call)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* Any other call ends the process. A sanitizer maps memory when it pleases. */
static void forbid_system_calls(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(exit_group),
        ALLOW(mmap),
        ALLOW(munmap),
        ALLOW(madvise),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    const struct sock_fprog program = {COUNT_OF(rules), rules};
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

static void work_in_silence(member *who)
{
    lock_member(who);
    hand *self = new_hand(who, GPU, "a", GB_PRIORITY_NORMAL);
    forbid_system_calls();
    int turns = 0;
    for (int i = 0; i < 1000; i++) {
        ask(self);
        turns += is_seated(self) && reserve(who, 1) == GB_OK;
        release(who, 1);
        finish_turn(self, MS);
    }
    syscall(SYS_exit_group, turns != 1000);
}

static int play(const char *role, const char *ledger)
{
    static const struct {
        const char *name;
        void (*run)(member *who);
    } roles[] = {
        {"churn", churn}, {"grab", grab}, {"heir", leave_an_heir}, {"silence", work_in_silence}};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    use_ledger(ledger);
    if (strcmp(role, "grab") == 0 || strcmp(role, "rest") == 0) {
        raise(SIGSTOP);
    }
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        if (strcmp(role, roles[i].name) == 0) {
            roles[i].run(join(usual));
        }
    }
    _exit(1);
}

/* ---- What the test does to them ---- */

static pid_t start(const char *role)
{
    return start_own_program(
        (char *[]){"test", formatted("%s", role), formatted("%s", ledger_name()), NULL});
}

static void await_stop(pid_t child)
{
    int status = 0;
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    assert_true(WIFSTOPPED(status));
}

static void start_stopped(const char *role, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        children[i] = start(role);
    }
    for (size_t i = 0; i < count; i++) {
        await_stop(children[i]);
    }
}

static void signal_all(int signal)
{
    for (size_t i = 0; i < MOST_CHILDREN && children[i] != 0; i++) {
        assert_int_equal(kill(children[i], signal), 0);
    }
}

static void await_stops(void)
{
    for (size_t i = 0; i < MOST_CHILDREN && children[i] != 0; i++) {
        await_stop(children[i]);
    }
}

static void kill_all(void)
{
    signal_all(SIGKILL);
    for (size_t i = 0; i < MOST_CHILDREN && children[i] != 0; i++) {
        waitpid(children[i], NULL, 0);
    }
    memset(children, 0, sizeof children);
}

static int teardown(void **state)
{
    kill_all();
    return members_teardown(state);
}

static uint64_t others_bytes(member *who)
{
    lock_member(who);
    const uint64_t bytes = gbi_ledger_others_bytes(tenant_of(who, "a"), who->cards[GPU]);
    unlock_member(who);
    return bytes;
}

/* Whatever was reading about a process as it ended, such as ps, keeps its memory a moment longer.
 */
static void await_release(member *who)
{
    for (const uint64_t deadline_ns = gbi_deadline_ns(PATIENCE_NS); others_bytes(who) != 0;) {
        assert_true(gbi_now_ns() < deadline_ns);
        gbi_sleep_ns(100 * US);
    }
}

/* Lets them run until each has had more turns. */
static void resume_churn(member *who, uint64_t *seed)
{
    const listing *before = list_of(who);
    signal_all(SIGCONT);
    const uint64_t deadline_ns = gbi_deadline_ns(PATIENCE_NS);
    for (size_t i = 0; i < before->count; i++) {
        const gb_ledger_entry *entry = &before->entries[i];
        const gbi_cell *used_ns =
            &who->sharing->ledger->book->records[entry->member].accounts[0].device_ns;
        while (!entry->is_own && gbi_cell_read(used_ns) == entry->device_ns) {
            assert_true(gbi_now_ns() < deadline_ns);
            gbi_sleep_ns(random_below(seed, 300 * US));
        }
    }
}

/* A turn that came only because its wait had no end would leave the card contested. */
static void assert_card_comes_free(hand *self)
{
    member *who = self->who;
    lock_member(who);
    ask(self);
    unlock_member(who);
    const uint64_t deadline_ns = gbi_deadline_ns(PATIENCE_NS);
    for (bool is_free = false; !is_free;) {
        assert_true(gbi_now_ns() < deadline_ns);
        await_seat(self);
        lock_member(who);
        finish_turn(self, 0);
        is_free = !who->sharing->ledger->tables[GPU].is_contested;
        if (!is_free) {
            ask(self);
        }
        unlock_member(who);
    }
}

static hand *new_low_hand(member *who)
{
    lock_member(who);
    hand *self = new_hand(who, GPU, NULL, GB_PRIORITY_LOW);
    unlock_member(who);
    return self;
}

static void the_killed_free_their_turns_quotas_and_places(void **state)
{
    (void)state;
    member *who = join(usual);
    hand *self = new_low_hand(who);
    uint64_t seed = 1;
    for (int round = 0; round < 6; round++) {
        start_stopped("churn", 3);
        assert_int_equal(others_bytes(who), 3 * HELD_BYTES);
        assert_int_equal(gbi_cell_read(&who->sharing->ledger->book->roster), 0xf);
        resume_churn(who, &seed);
        kill_all();
        assert_card_comes_free(self);
        await_release(who);
        lock_member(who);
        assert_ok(reserve(who, QUOTA_BYTES));
        release(who, QUOTA_BYTES);
        unlock_member(who);
        assert_int_equal(list_of(who)->count, 2);
    }
}

static void the_stopped_free_their_turns_and_keep_their_quotas(void **state)
{
    (void)state;
    member *who = join(usual);
    hand *self = new_low_hand(who);
    uint64_t seed = 2;
    start_stopped("churn", 3);
    for (int round = 0; round < 12; round++) {
        resume_churn(who, &seed);
        signal_all(SIGSTOP);
        await_stops();
        /* After the first round, the wait for them to lapse is taken as over. */
        lock_member(who);
        if (round != 0) {
            gbi_stakes_gather(who->sharing->ledger, GPU);
            for (size_t place = 0; place < GBI_LEDGER_MEMBERS; place++) {
                who->sharing->ledger->pulses[place].changed_at_ns -= 500 * MS;
            }
        }
        assert_fails(reserve(who, QUOTA_BYTES - 3 * HELD_BYTES + 1), GB_ERROR_QUOTA,
                     "in other processes");
        unlock_member(who);
        assert_card_comes_free(self);
        assert_in_range(others_bytes(who), 3 * HELD_BYTES, 3 * HELD_BYTES + 3);
    }
}

static void racing_founders_make_one_ledger_and_keep_one_quota(void **state)
{
    (void)state;
    start_stopped("grab", MOST_CHILDREN);
    for (int stage = 0; stage < 2; stage++) {
        signal_all(SIGCONT);
        await_stops();
    }
    member *who = join(usual);
    const listing *all = list_of(who);
    assert_int_equal(all->count, MOST_CHILDREN);
    for (size_t i = 0; i < MOST_CHILDREN; i++) {
        size_t found = 0;
        for (const gb_ledger_entry *entry = all->entries; entry < all->entries + all->count;
             entry++) {
            found += entry->process_id == (uint64_t)children[i];
        }
        assert_int_equal(found, 1);
    }
    /* The last to try may have met another's byte on its way back out. */
    assert_in_range(others_bytes(who), QUOTA_BYTES - MOST_CHILDREN, QUOTA_BYTES);
}

static void neither_a_fork_nor_an_exec_keeps_a_place(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    member *who = join(usual);
    start_stopped("heir", 1);
    assert_int_equal(others_bytes(who), QUOTA_BYTES);
    signal_all(SIGCONT);
    await_stops();
    await_release(who);
    close(ends[0]);
    close(ends[1]);
}

static void a_card_that_nobody_else_wants_costs_no_system_call(void **state)
{
    (void)state;
    member *who = join(usual);
    lock_member(who);
    assert_ok(reserve(who, HELD_BYTES));
    ask(new_hand(who, CPU, "a", GB_PRIORITY_URGENT));
    unlock_member(who);
    assert_child_succeeds(start("silence"));
    lock_member(who);
    assert_false(who->sharing->ledger->lookout.has_thread);
}

int main(int argc, char **argv)
{
    test_without_huge_pages();
    if (argc == 3) {
        return play(argv[1], argv[2]);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_killed_free_their_turns_quotas_and_places, teardown),
        cmocka_unit_test_teardown(the_stopped_free_their_turns_and_keep_their_quotas, teardown),
        cmocka_unit_test_teardown(racing_founders_make_one_ledger_and_keep_one_quota, teardown),
        cmocka_unit_test_teardown(neither_a_fork_nor_an_exec_keeps_a_place, teardown),
        cmocka_unit_test_teardown(a_card_that_nobody_else_wants_costs_no_system_call, teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
