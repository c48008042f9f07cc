/* Time, threads, chance and forks. */
#include "common/os.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * GBC_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t gbc_now_ns(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

uint64_t gbc_deadline_after(uint64_t timeout_ns)
{
    const uint64_t now = gbc_now_ns();
    return timeout_ns > GB_WAIT_FOREVER - now ? GB_WAIT_FOREVER : now + timeout_ns;
}

uint64_t gbc_time_left(uint64_t deadline_ns)
{
    if (deadline_ns == GB_WAIT_FOREVER) {
        return GB_WAIT_FOREVER;
    }
    const uint64_t now = gbc_now_ns();
    return deadline_ns > now ? deadline_ns - now : 0;
}

void gbc_monitor_init(gbc_monitor *monitor)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&monitor->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&monitor->lock, NULL);
}

void gbc_monitor_finish(gbc_monitor *monitor)
{
    pthread_cond_destroy(&monitor->changed);
    pthread_mutex_destroy(&monitor->lock);
}

void gbc_lock(gbc_monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
}

void gbc_unlock(gbc_monitor *monitor)
{
    pthread_mutex_unlock(&monitor->lock);
}

void gbc_wake_all(gbc_monitor *monitor)
{
    pthread_cond_broadcast(&monitor->changed);
}

bool gbc_wait_until(gbc_monitor *monitor, uint64_t deadline_ns)
{
    const uint64_t left = gbc_time_left(deadline_ns);
    if (left == GB_WAIT_FOREVER) {
        pthread_cond_wait(&monitor->changed, &monitor->lock);
    } else if (left > 0) {
        const uint64_t end = read_clock(CLOCK_MONOTONIC) + left;
        const struct timespec when = {(time_t)(end / GBC_SECOND), (long)(end % GBC_SECOND)};
        pthread_cond_timedwait(&monitor->changed, &monitor->lock, &when);
    }
    return left > 0;
}

sigset_t gbc_block_signals(void)
{
    /* A blocked fault kills the process without running its crash handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof faults[0]; i++) {
        sigdelset(&blocked, faults[i]);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    return before;
}

void gbc_restore_signals(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

typedef struct thread_start {
    char name[16];
    void *(*run)(void *user);
    void *user;
} thread_start;

/* It names itself, so that any thread that libnats starts from it has the name too. */
static void *run_named(void *user)
{
    const thread_start start = *(thread_start *)user;
    free(user);
    pthread_setname_np(pthread_self(), start.name);
    return start.run(start.user);
}

gb_status gbc_thread_start(const char *name, void *(*run)(void *user), void *user,
                           pthread_t *thread)
{
    thread_start *start = gbc_allocate(sizeof *start);
    if (!start) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    *start = (thread_start){.run = run, .user = user};
    snprintf(start->name, sizeof start->name, "%s", name);
    const sigset_t before = gbc_block_signals();
    const int error = pthread_create(thread, NULL, run_named, start);
    gbc_restore_signals(&before);
    if (error) {
        free(start);
        return gb_fail(GB_ERROR_SYSTEM, "cannot start the thread %s: %s", name, strerror(error));
    }
    return GB_OK;
}

uint64_t gbc_random(void)
{
    uint64_t number = 0;
    while (getrandom(&number, sizeof number, 0) != sizeof number || number == 0) {
    }
    return number;
}

gb_status gbc_out_of_memory(void)
{
    gb_fail(GB_ERROR_OUT_OF_MEMORY, "the host is out of memory");
    return GB_ERROR_OUT_OF_MEMORY;
}

void *gbc_allocate(size_t size_bytes)
{
    void *memory = calloc(1, size_bytes ? size_bytes : 1);
    if (!memory) {
        gbc_out_of_memory();
    }
    return memory;
}

/* glibc keeps twice the largest block that it has seen freed: see M_MMAP_THRESHOLD in mallopt(3).
 * Unlike mallopt, this overrides no setting of the host's. The block is never touched. */
void gbc_expect_large_messages(void)
{
    void *volatile block = malloc((size_t)8 << 20);
    free(block);
}

gb_status gbc_read_desc(const void *given, void *desc, size_t size_bytes, const char *type)
{
    memset(desc, 0, size_bytes);
    if (!given) {
        return GB_OK;
    }
    const uint32_t given_bytes = *(const uint32_t *)given;
    if (given_bytes < sizeof given_bytes) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "set struct_size to sizeof(%s)", type);
    }
    for (size_t at = size_bytes; at < given_bytes; at++) {
        if (((const uint8_t *)given)[at]) {
            return gb_fail(GB_ERROR_UNSUPPORTED, "this %s sets a field of a later release", type);
        }
    }
    memcpy(desc, given, given_bytes < size_bytes ? given_bytes : size_bytes);
    return GB_OK;
}

static atomic_bool is_child;

static void on_fork(void)
{
    is_child = true;
}

static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, on_fork);
}

gb_status gbc_check_process(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    if (is_child) {
        return gb_fail(GB_ERROR_FORKED, "a cluster cannot be used in a child of a process that has "
                                        "used one; fork first, or start a new program");
    }
    return GB_OK;
}
