/* Takes the stack of every thread of the process, by having each handle a signal.
 *
 * The signal is SIGSYS or SIGTRAP where it can be. The runtime's threads block all but the faults,
 * and of those, these are the two that crash handlers most often leave alone. */
#include "base/stacks/capture.h"

#include "base/facts.h"
#include "base/process.h"

#include <errno.h>
#include <execinfo.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define POLL_NS UINT64_C(200000)

/* The handler's own frames, and those of a sanitizer that wraps it. */
enum { MAX_THREADS = 8192, MAX_OWN_FRAMES = 8 };

/* Apart from the results, since a handler that is late may still write to it. */
typedef struct answer {
    uint32_t thread_id;
    bool is_asked;
    atomic_bool is_given; /* a release store publishes the rest */
    int depth;
    void *return_address; /* of the function that called `backtrace` */
    void *frames[GBI_MAX_FRAMES + MAX_OWN_FRAMES];
} answer;

typedef struct roll_call {
    size_t count;
    answer answers[];
} roll_call;

/* All are sequentially consistent. A handler counts itself in before it reads `current`. */
static _Atomic(roll_call *) current;
static atomic_uint handlers_inside;
static atomic_int calling_process; /* so that a child forked during a roll call can have its own */

void gbi_stacks_prime(void)
{
    void *frame;
    backtrace(&frame, 1);
}

static void give_answer(roll_call *call, void *return_address)
{
    const uint32_t id = (uint32_t)gettid();
    for (size_t i = 0; call != NULL && i < call->count; i++) {
        answer *own = &call->answers[i];
        if (own->thread_id == id && !atomic_load(&own->is_given)) {
            own->return_address = return_address;
            own->depth = backtrace(own->frames, (int)GBI_COUNT(own->frames));
            atomic_store_explicit(&own->is_given, true, memory_order_release);
        }
    }
}

static void set_action(int number, void (*action)(int))
{
    sigaction(number, &(struct sigaction){.sa_handler = action}, NULL);
}

static void handle(int number, siginfo_t *info, void *context)
{
    (void)context;
    const int saved_errno = errno;
    if (info->si_code == SI_TKILL && info->si_pid == getpid()) {
        atomic_fetch_add(&handlers_inside, 1);
        give_answer(atomic_load(&current), __builtin_return_address(0));
        atomic_fetch_sub(&handlers_inside, 1);
    } else {
        /* Somebody else's, such as a seccomp filter's, has the effect that it would have had. */
        set_action(number, SIG_DFL);
        raise(number);
    }
    errno = saved_errno;
}

static bool is_unused(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

/* 0 if all are taken. The host may be reading the one that is chosen from a descriptor, but then
 * its threads block it, and are not sent it. */
static int choose_signal(void)
{
    if (is_unused(SIGSYS) || is_unused(SIGTRAP)) {
        return is_unused(SIGSYS) ? SIGSYS : SIGTRAP;
    }
    int number = SIGRTMAX - 1; /* Valgrind keeps the last */
    while (number >= SIGRTMIN && !is_unused(number)) {
        number--;
    }
    return number >= SIGRTMIN ? number : 0;
}

/* Unless the host has meanwhile set a handler of its own. Ignoring a signal discards it wherever it
 * is pending, where its default action would have ended the process. */
static void give_signal_back(int number)
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_sigaction == handle) {
        set_action(number, SIG_IGN);
        set_action(number, SIG_DFL);
    }
}

static const char *why_not_ask(const gbi_thread_status *thread, int number)
{
    return number == 0                           ? "the application handles every signal"
           : thread->awaits_signals              ? "it is waiting for signals of its own"
           : thread->blocked >> (number - 1) & 1 ? "it blocks the signal"
                                                 : NULL;
}

static bool is_awaited(const answer *one)
{
    return one->is_asked && !atomic_load(&one->is_given) &&
           tgkill(getpid(), (pid_t)one->thread_id, 0) == 0;
}

static void ask_all(roll_call *call, gbi_stack *stacks, uint64_t deadline_ns)
{
    const int number = choose_signal();
    if (number != 0) {
        struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_RESTART};
        sigfillset(&action.sa_mask);
        sigaction(number, &action, NULL);
    }
    for (size_t i = 0; i < call->count; i++) {
        answer *one = &call->answers[i];
        stacks[i].missing = why_not_ask(&stacks[i].thread, number);
        one->is_asked = stacks[i].missing == NULL && !atomic_load(&one->is_given) &&
                        tgkill(getpid(), (pid_t)one->thread_id, number) == 0;
    }
    for (size_t i = 0; i < call->count; i++) {
        while (is_awaited(&call->answers[i]) && gbi_now_ns() < deadline_ns) {
            gbi_sleep_ns(POLL_NS);
        }
    }
    if (number != 0) {
        give_signal_back(number);
    }
}

/* A handler returns to the system's trampoline, and the frame after that was interrupted. */
static void take_answer(const answer *one, bool is_by_signal, gbi_stack *stack)
{
    if (!atomic_load_explicit(&one->is_given, memory_order_acquire)) {
        if (stack->missing == NULL) {
            stack->missing = is_awaited(one) ? "it did not answer in time" : "it has ended";
        }
        return;
    }
    int first = 0;
    while (first < one->depth && one->frames[first] != one->return_address) {
        first++;
    }
    for (int i = first + is_by_signal; i < one->depth && stack->depth < GBI_MAX_FRAMES; i++) {
        const bool is_return_address = !is_by_signal || stack->depth != 0;
        stack->frames[stack->depth] = (uintptr_t)one->frames[i] - is_return_address;
        stack->depth++;
    }
    stack->missing = stack->depth == 0 ? "its stack cannot be unwound" : NULL;
}

static gb_status call_roll(gbi_stack *stacks, size_t count, uint64_t patience_ns)
{
    roll_call *call = calloc(1, sizeof *call + count * sizeof(answer));
    if (call == NULL) {
        return GBI_NO_MEMORY();
    }
    call->count = count;
    for (size_t i = 0; i < count; i++) {
        call->answers[i].thread_id = stacks[i].thread.id;
    }
    give_answer(call, __builtin_return_address(0));
    const uint64_t deadline_ns = gbi_deadline_ns(patience_ns);
    atomic_store(&current, call);
    ask_all(call, stacks, deadline_ns);
    atomic_store(&current, NULL);
    for (size_t i = 0; i < count; i++) {
        take_answer(&call->answers[i], stacks[i].thread.id != gbi_thread_system_id(), &stacks[i]);
    }
    while (atomic_load(&handlers_inside) != 0 && gbi_now_ns() < deadline_ns) {
        gbi_sleep_ns(POLL_NS);
    }
    (atomic_load(&handlers_inside) == 0 ? free : gbi_process_keep)(call);
    return GB_OK;
}

typedef struct listing {
    gbi_stack *stacks;
    size_t count;
    size_t capacity;
    bool lacks_memory;
} listing;

static void add_thread(void *user, const char *name)
{
    listing *self = user;
    uint64_t id = 0;
    gbi_thread_status thread;
    if (self->count == MAX_THREADS || !gbi_scan_number(&name, &id) ||
        !gbi_thread_status_read((uint32_t)id, &thread)) {
        return;
    }
    if (self->count == self->capacity) {
        const size_t capacity = self->capacity * 2 + 16;
        gbi_stack *grown = realloc(self->stacks, capacity * sizeof *grown);
        if (grown == NULL) {
            self->lacks_memory = true;
            return;
        }
        self->stacks = grown;
        self->capacity = capacity;
    }
    self->stacks[self->count++] = (gbi_stack){.thread = thread};
}

static gb_status list_and_call(listing *threads, uint64_t patience_ns)
{
    gbi_fact_list(add_thread, threads, "/proc/self/task");
    if (threads->lacks_memory) {
        return GBI_NO_MEMORY();
    }
    return threads->count != 0 ? call_roll(threads->stacks, threads->count, patience_ns)
                               : GBI_FAIL(GB_ERROR_SYSTEM, "/proc/self/task cannot be read");
}

gb_status gbi_stacks_capture(uint64_t patience_ns, gbi_stack **stacks, size_t *count)
{
    gbi_stacks_prime();
    while (atomic_exchange(&calling_process, getpid()) == getpid()) {
        gbi_sleep_ns(POLL_NS);
    }
    listing threads = {0};
    const gb_status status = list_and_call(&threads, patience_ns);
    atomic_store(&calling_process, 0);
    if (status != GB_OK) {
        free(threads.stacks);
        return status;
    }
    *stacks = threads.stacks;
    *count = threads.count;
    return GB_OK;
}
