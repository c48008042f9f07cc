/* Holds a crashing thread while another, which may use locks and libnats, sends word of it. */
#include "worker/crash.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The crash may have left a lock held that the report needs. The process then dies unannounced. */
enum { PATIENCE_MS = 5000, LOOK_MS = 5 };

static const struct {
    int number;
    const char *name;
} faults[] = {{SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"}, {SIGFPE, "SIGFPE"},  {SIGILL, "SIGILL"},
              {SIGTRAP, "SIGTRAP"}, {SIGSYS, "SIGSYS"}, {SIGABRT, "SIGABRT"}};
enum { FAULT_COUNT = sizeof faults / sizeof faults[0] };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards `watched` and the setting up */
static gb_worker *watched;

/* These are set before the handlers are. */
static pid_t process;
static struct sigaction earlier[FAULT_COUNT];
static sem_t has_crashed;

static const char *_Atomic signal_name; /* set before `has_crashed` is posted */
static atomic_bool is_reported;

static void report(gb_worker *worker)
{
    gbc_lock(&worker->services_monitor);
    for (size_t index = 0; index < GBC_MOST_SERVICES; index++) {
        if (worker->services[index] && worker->services[index]->report_crash) {
            worker->services[index]->report_crash(worker->states[index], signal_name);
        }
    }
    gbc_unlock(&worker->services_monitor);
    /* A socket that is closed with input unread drops what it has yet to send. */
    natsConnection_FlushTimeout(worker->cluster->connection, PATIENCE_MS);
}

static void *await_crash(void *user)
{
    (void)user;
    while (sem_wait(&has_crashed) != 0) {
    }
    pthread_mutex_lock(&lock);
    for (gb_worker *worker = watched; worker; worker = worker->next_watched) {
        report(worker);
    }
    pthread_mutex_unlock(&lock);
    is_reported = true;
    return NULL;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    const int saved_errno = errno;
    size_t index = 0;
    while (index + 1 < FAULT_COUNT && faults[index].number != number) {
        index++;
    }
    if (getpid() == process) { /* a forked child has no reporter */
        signal_name = faults[index].name;
        sem_post(&has_crashed);
        for (int waited_ms = 0; !is_reported && waited_ms < PATIENCE_MS; waited_ms += LOOK_MS) {
            poll(NULL, 0, LOOK_MS);
        }
    }
    /* The instruction may not fault again: its address can have been mapped during the wait. So the
     * signal is sent again, as it came, and arrives when this returns. */
    sigaction(number, &earlier[index], NULL);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info) != 0) {
        raise(number);
    }
    errno = saved_errno;
}

static gb_status set_up(void)
{
    pthread_t reporter;
    sem_init(&has_crashed, 0, 0);
    GBC_TRY(gbc_thread_start("gb-crash", await_crash, NULL, &reporter));
    pthread_detach(reporter);
    process = getpid();
    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t index = 0; index < FAULT_COUNT; index++) {
        sigaction(faults[index].number, &action, &earlier[index]);
    }
    return GB_OK;
}

gb_status gbc_crash_watch(gb_worker *worker)
{
    pthread_mutex_lock(&lock);
    const gb_status status = process ? GB_OK : set_up();
    if (status == GB_OK) {
        worker->next_watched = watched;
        watched = worker;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void gbc_crash_unwatch(gb_worker *worker)
{
    pthread_mutex_lock(&lock);
    gb_worker **link = &watched;
    while (*link && *link != worker) {
        link = &(*link)->next_watched;
    }
    if (*link) {
        *link = worker->next_watched;
    }
    pthread_mutex_unlock(&lock);
}
