/* Every thread's stack, at no harm to the host's threads or its signals. */
#include "observe/stall/fixture.h"

#include "base/os.h"
#include "base/stacks/capture.h"
#include "support/threads.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int pipe_ends[2];
static atomic_uint ids[4];
static atomic_uint id_count;

static void introduce_self(const char *name)
{
    pthread_setname_np(pthread_self(), name);
    ids[id_count++] = (unsigned)gettid();
}

static bool sleeps_in(unsigned index, long call)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%u/syscall", ids[index]);
    FILE *file = fopen(path, "r");
    char text[32] = "";
    const bool is_read = file != NULL && fgets(text, sizeof text, file) != NULL;
    if (file != NULL) {
        fclose(file);
    }
    return is_read && text[0] != 'r' && strtol(text, NULL, 10) == call;
}

/* A signal must not interrupt it. The raw call keeps a sanitizer from holding signals back. */
__attribute__((noinline)) static gb_status read_a_byte(void *user, unsigned index)
{
    (void)index;
    introduce_self(user);
    char byte;
    return syscall(SYS_read, pipe_ends[0], &byte, 1) == 1 ? GB_OK
                                                          : gb_fail(GB_ERROR_SYSTEM, "interrupted");
}

static test_thread *begin_reader(thread_function run, const char *name)
{
    const unsigned index = id_count;
    if (index == 0) {
        assert_int_equal(pipe(pipe_ends), 0);
    }
    test_thread *thread = thread_begin(run, (void *)name);
    AWAIT(sleeps_in(index, SYS_read))
    return thread;
}

static void end_readers(test_thread *const *threads, size_t count)
{
    assert_int_equal(write(pipe_ends[1], "....", count), count);
    for (size_t i = 0; i < count; i++) {
        assert_ok(thread_end(threads[i]));
    }
    close(pipe_ends[0]);
    close(pipe_ends[1]);
}

static const cJSON *group_of(const char *json, unsigned id)
{
    const cJSON *stacks = cJSON_GetObjectItem(parse_line(json), "stacks");
    const cJSON *group = NULL;
    cJSON_ArrayForEach (group, stacks) {
        const cJSON *thread = NULL;
        cJSON_ArrayForEach (thread, cJSON_GetObjectItem(group, "threads")) {
            if (number_in(thread, "tid") == id) {
                return group;
            }
        }
    }
    fail_test("thread %u is not in %s", id, json);
}

static const cJSON *frame_in(const cJSON *group, const char *function)
{
    const cJSON *frame = NULL;
    cJSON_ArrayForEach (frame, cJSON_GetObjectItem(group, "frames")) {
        if (strstr(string_at(frame, "function"), function) != NULL) {
            return frame;
        }
    }
    return NULL;
}

/* A thread that a loaded machine does not run for two seconds is asked again. */
static const gb_stall_report *ask_for_stacks(void)
{
    const gb_stall_report *report = NULL;
    AWAIT(strstr((report = ask_why(GB_STALL_STACKS))->text, "did not answer") == NULL)
    return report;
}

static bool is_default(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

static void alike_threads_are_merged_and_frames_have_offsets_in_their_modules(void **state)
{
    (void)state;
    start_watched(false, 0, NULL);
    signal(SIGSYS, SIG_DFL); /* cmocka handles it */
    test_thread *const threads[] = {begin_reader(read_a_byte, "reader"),
                                    begin_reader(read_a_byte, "reader"),
                                    begin_reader(read_a_byte, HOSTILE)};
    const gb_stall_report *report = ask_for_stacks();
    end_readers(threads, 3);
    assert_true(is_default(SIGSYS));
    assert_contains(report->text, "\n3 threads: ");
    assert_contains(report->text, HOSTILE_AS_PROSE);
    assert_null(strchr(report->text, '\x1b'));
    assert_non_null(frame_in(group_of(report->json, (unsigned)gettid()), "gbi_stalls_report"));

    const cJSON *group = group_of(report->json, ids[0]);
    assert_int_equal(cJSON_GetArraySize(cJSON_GetObjectItem(group, "threads")), 3);
    const cJSON *innermost = cJSON_GetArrayItem(cJSON_GetObjectItem(group, "frames"), 0);
    assert_contains(string_at(innermost, "module"), "/lib");
    assert_null(frame_in(group, "give_answer"));
    const cJSON *frame = frame_in(group, "read_a_byte");
    assert_contains(string_at(frame, "module"), "/test-observe-stall");
    Dl_info program;
    assert_true(dladdr(pipe_ends, &program));
    assert_in_range((uintptr_t)program.dli_fbase + (uintptr_t)number_in(frame, "offset"),
                    (uintptr_t)read_a_byte, (uintptr_t)read_a_byte + 4096);
}

static void a_stall_has_the_stack_of_the_runtimes_thread_only_on_request(void **state)
{
    (void)state;
    start_watched(false, 0, NULL);
    start_as(NULL, GB_PRIORITY_DEFAULT, "cpu", gated_kernel("stuck"), new_buffer(64));
    AWAIT(gate_entries == 1)
    expect_stall(GB_WAIT_KERNEL, "'stuck'");
    assert_null(strstr(stall_json, "\"stacks\""));
    AWAIT(strstr(ask_for_stacks()->text, " wait_at_gate  /") != NULL)
    set_key("stalls.stacks", "true");
    assert_ok(gb_activity_begin(runtime, "work", &(gb_activity *){NULL}));
    expect_stall(GB_WAIT_ACTIVITY, "'work'");
    assert_contains(stall_text, "gb-cpu (");
}

static void block_all_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static gb_status read_deafly(void *user, unsigned index)
{
    block_all_signals();
    return read_a_byte(user, index);
}

static gb_status await_any_signal(void *user, unsigned index)
{
    (void)index;
    block_all_signals();
    introduce_self(user);
    const uint64_t all = UINT64_MAX;
    return syscall(SYS_rt_sigtimedwait, &all, NULL, NULL, sizeof all) == SIGUSR1
               ? GB_OK
               : gb_fail(GB_ERROR_SYSTEM, "it got another signal");
}

static void threads_that_block_or_await_signals_are_listed_and_left_alone(void **state)
{
    (void)state;
    start_watched(false, 0, NULL);
    test_thread *deaf = begin_reader(read_deafly, "deaf");
    test_thread *waiter = thread_begin(await_any_signal, "waiter");
    AWAIT(sleeps_in(1, SYS_rt_sigtimedwait))
    const gb_stall_report *report = ask_for_stacks();
    tgkill(getpid(), (pid_t)ids[1], SIGUSR1);
    assert_ok(thread_end(waiter));
    end_readers(&deaf, 1);
    assert_contains(
        report->text,
        formatted("deaf (%u)\n  no stack, since it blocks the signal; state S", ids[0]));
    assert_contains(string_at(group_of(report->json, ids[1]), "missing"), "signals of its own");
}

static atomic_uint host_signals;

static void count_signal(int number)
{
    (void)number;
    host_signals++;
}

static void the_hosts_own_handlers_are_neither_replaced_nor_called(void **state)
{
    (void)state;
    static const int taken[] = {SIGSYS, SIGTRAP};
#ifdef __SANITIZE_THREAD__
    const size_t count = 1; /* it holds a real-time signal back until the thread's call returns */
#else
    const size_t count = 2;
#endif
    start_watched(false, 0, NULL);
    test_thread *reader = begin_reader(read_a_byte, "reader");
    for (size_t i = 0; i < count; i++) {
        signal(taken[i], count_signal);
        AWAIT(frame_in(group_of(ask_for_stacks()->json, ids[0]), "read_a_byte") != NULL)
        assert_true(is_default(i == 0 ? SIGTRAP : SIGRTMAX - 1));
    }
    for (size_t i = 0; i < count; i++) {
        assert_true(signal(taken[i], SIG_DFL) == count_signal);
    }
    end_readers(&reader, 1);
    assert_int_equal(host_signals, 0);
}

/* Until its child ends, the thread sleeps where no signal reaches it. The calls are raw, since the
 * thread sanitizer would keep its own locks for all that time. */
static gb_status wait_as_for_vfork(void *user, unsigned index)
{
    (void)index;
    introduce_self(user);
    const pid_t child = (pid_t)syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        char byte;
        syscall(SYS_close, pipe_ends[1]);
        syscall(SYS_exit, syscall(SYS_read, pipe_ends[0], &byte, 1) != 1);
    }
    int status = 1;
    return waitpid(child, &status, 0) == child && status == 0
               ? GB_OK
               : gb_fail(GB_ERROR_SYSTEM, "the child failed");
}

/* The signal's default action would end the process, if it were still pending. */
static void a_thread_that_cannot_answer_is_given_up_on_and_gets_no_late_signal(void **state)
{
    (void)state;
    assert_int_equal(pipe(pipe_ends), 0);
    test_thread *thread = thread_begin(wait_as_for_vfork, "frozen");
    AWAIT(sleeps_in(0, SYS_clone))
    gbi_stack *stacks = NULL;
    size_t count = 0;
    assert_ok(gbi_stacks_capture(10000000, &stacks, &count));
    end_readers(&thread, 1);
    const char *missing = "";
    for (size_t i = 0; i < count; i++) {
        if (stacks[i].thread.id == ids[0] && stacks[i].thread.state == 'D') {
            missing = stacks[i].missing;
        }
    }
    free(stacks);
    assert_string_equal(missing, "it did not answer in time");
}

static gb_status ask_a_few_times(void *user, unsigned index)
{
    (void)user;
    (void)index;
    for (int i = 0; i < 3; i++) {
        gb_stall_report *report = NULL;
        GBI_TRY(gb_stall_report_create(runtime, GB_STALL_STACKS, &report));
        const bool has_own = strstr(report->text, " ask_a_few_times ") != NULL;
        gb_stall_report_free(report);
        if (!has_own) {
            return gb_fail(GB_ERROR_SYSTEM, "the caller's stack is missing");
        }
    }
    return GB_OK;
}

static void several_threads_may_ask_at_once(void **state)
{
    (void)state;
    start_watched(false, 0, NULL);
    assert_ok(threads_race(4, ask_a_few_times, NULL));
    assert_true(is_default(SIGTRAP));
}

static int teardown(void **state)
{
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        ids[i] = 0;
    }
    id_count = 0;
    return stall_teardown(state);
}

#define STACK_TEST(name) cmocka_unit_test_teardown(name, teardown)

int run_stack_tests(void)
{
    const struct CMUnitTest tests[] = {
        STACK_TEST(alike_threads_are_merged_and_frames_have_offsets_in_their_modules),
        STACK_TEST(a_stall_has_the_stack_of_the_runtimes_thread_only_on_request),
        STACK_TEST(threads_that_block_or_await_signals_are_listed_and_left_alone),
        STACK_TEST(the_hosts_own_handlers_are_neither_replaced_nor_called),
        STACK_TEST(a_thread_that_cannot_answer_is_given_up_on_and_gets_no_late_signal),
        STACK_TEST(several_threads_may_ask_at_once),
    };
    return cmocka_run_group_tests_name("stacks", tests, NULL, NULL);
}
