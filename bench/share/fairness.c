/* Three tenants that always have work, as threads or as processes: what each gets done. */
#include "share/share.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TENANTS = 3,
    SIZES = 2,
    MOST_PENDING = 800,
    MOST_MARKS = 1 << 14,
    POLL_NS = 20 * BENCH_MS,
    ALONE_NS = 500 * BENCH_MS,
};

#define WINDOW_NS (5 * BENCH_SECOND / 2)

typedef struct size {
    uint64_t length_ns;
    size_t count; /* in a batch */
} size;

/* A tenant keeps `depth` batches pending, and submits another whenever the oldest has finished. */
typedef struct habit {
    const char *name;
    uint32_t weight;
    size_t depth;
    size sizes[SIZES];
} habit;

/* The least weight has the longest launches. Dealing by count would give it nearly all the time. */
static const habit habits[TENANTS] = {
    {"long", 1, 3, {{50 * BENCH_MS, 1}}},
    {"mixed", 2, 4, {{5 * BENCH_MS, 1}, {500 * BENCH_US, 10}}},
    {"short", 4, 8, {{50 * BENCH_US, 100}}},
};

typedef struct mark {
    uint64_t time_ns;
    uint64_t groups; /* in all the batches that had finished by then */
} mark;

/* It lies in memory that processes share. */
typedef struct client {
    const habit *habit;
    const churn *work;
    const char *tenant;
    atomic_uint_fast64_t group_ps; /* for a process: its `group_ns`, once that is measured */
    atomic_bool is_ready;
    atomic_bool should_start;
    atomic_bool should_stop;
    atomic_bool is_checked;
    pthread_t thread;
    pid_t process;
    atomic_size_t mark_count; /* it publishes `marks` */
    mark marks[MOST_MARKS];
} client;

typedef struct backlog {
    churn_series series[SIZES];
    size_t size_count;
    size_t batch_launches;
    uint64_t batch_groups;
    gb_event *events[MOST_PENDING];
} backlog;

static void submit_batch(backlog *pending, const habit *own, size_t batch)
{
    size_t launch = batch * pending->batch_launches;
    for (size_t s = 0; s < pending->size_count; s++) {
        for (size_t i = 0; i < own->sizes[s].count; i++) {
            pending->events[launch++ % MOST_PENDING] = churn_series_launch(&pending->series[s]);
        }
    }
}

/* The last launch first, so that this thread wakes about once a batch. */
static void await_batch(backlog *pending, size_t batch)
{
    for (size_t i = pending->batch_launches; i-- != 0;) {
        churn_await(pending->events[(batch * pending->batch_launches + i) % MOST_PENDING]);
    }
}

static void *stay_backlogged(void *user)
{
    client *self = user;
    const habit *own = self->habit;
    backlog pending = {0};
    for (size_t s = 0; s < SIZES && own->sizes[s].count != 0; s++) {
        const size *each = &own->sizes[s];
        pending.series[s] =
            churn_series_create(self->work, each->length_ns, each->count * own->depth);
        pending.series[s].desc.tenant = self->tenant;
        pending.size_count++;
        pending.batch_launches += each->count;
        pending.batch_groups += each->count * pending.series[s].groups;
    }
    atomic_store(&self->is_ready, true);
    while (!atomic_load(&self->should_start)) {
        churn_sleep(POLL_NS);
    }
    size_t submitted = 0;
    size_t finished = 0;
    do {
        while (submitted < finished + own->depth && !atomic_load(&self->should_stop)) {
            submit_batch(&pending, own, submitted++);
        }
        if (finished == MOST_MARKS) {
            bench_fail("a tenant was starved while `%s` ran %zu batches", own->name, finished);
        }
        await_batch(&pending, finished);
        self->marks[finished] = (mark){bench_now_ns(), (finished + 1) * pending.batch_groups};
        atomic_store(&self->mark_count, ++finished);
    } while (finished < submitted);
    for (size_t s = 0; s < pending.size_count; s++) {
        churn_series_finish(&pending.series[s]);
    }
    atomic_store(&self->is_checked, true);
    return NULL;
}

/* A process that gives up has left its reason in the row's result. */
static void check_exit(const client *ended, int status)
{
    if (status != 0) {
        bench_fail("a tenant's process ended with wait status %d", status);
    }
    if (!atomic_load(&ended->is_checked)) {
        _exit(0);
    }
}

static void pause_for(const client *awaited)
{
    int status = 0;
    if (awaited->process != 0 && waitpid(awaited->process, &status, WNOHANG) > 0) {
        check_exit(awaited, status);
    }
    churn_sleep(POLL_NS);
}

static void await_readiness(const client *clients, size_t count)
{
    for (const client *each = clients; each < clients + count; each++) {
        while (!atomic_load(&each->is_ready)) {
            pause_for(each);
        }
    }
}

static void await_marks_after(const client *clients, size_t count, uint64_t time_ns)
{
    for (const client *each = clients; each < clients + count; each++) {
        for (size_t marks; (marks = atomic_load(&each->mark_count)) == 0 ||
                           each->marks[marks - 1].time_ns <= time_ns;) {
            pause_for(each);
        }
    }
}

/* A batch that spans the moment counts in proportion. There are marks on both sides of it. */
static double groups_by(const client *self, uint64_t time_ns)
{
    const mark *after = &self->marks[1];
    while (after->time_ns <= time_ns) {
        after++;
    }
    const mark *before = after - 1;
    return (double)before->groups + (double)(after->groups - before->groups) *
                                        (double)(time_ns - before->time_ns) /
                                        (double)(after->time_ns - before->time_ns);
}

/* Gives each one's groups a second, over a window in which all of them had work, and ends them. */
static void observe(client *clients, size_t count, uint64_t window_ns, double *rates)
{
    await_readiness(clients, count);
    for (size_t i = 0; i < count; i++) {
        atomic_store(&clients[i].should_start, true);
    }
    await_marks_after(clients, count, 0);
    const uint64_t begin_ns = bench_now_ns();
    churn_sleep(window_ns);
    await_marks_after(clients, count, begin_ns + window_ns);
    for (size_t i = 0; i < count; i++) {
        atomic_store(&clients[i].should_stop, true);
        rates[i] =
            (groups_by(&clients[i], begin_ns + window_ns) - groups_by(&clients[i], begin_ns)) *
            BENCH_SECOND / (double)window_ns;
    }
    for (client *each = clients; each < clients + count; each++) {
        int status = 0;
        if (each->process != 0) {
            waitpid(each->process, &status, 0);
        } else {
            pthread_join(each->thread, NULL);
        }
        check_exit(each, status);
    }
}

static client *make_clients(size_t count)
{
    client *clients = mmap(NULL, count * sizeof *clients, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (clients == MAP_FAILED) {
        bench_skip("cannot map memory");
    }
    for (size_t i = 0; i < count; i++) {
        clients[i].habit = &habits[i];
    }
    return clients;
}

static void join_as_tenant(client *self, const churn *work)
{
    self->work = work;
    self->tenant = self->habit->name;
    bench_check(gb_tenant_define(work->target.runtime, GB_DESC(gb_tenant_desc, .name = self->tenant,
                                                               .weight = self->habit->weight)));
}

static void start_thread(client *self)
{
    if (pthread_create(&self->thread, NULL, stay_backlogged, self) != 0) {
        bench_skip("cannot start a thread");
    }
}

static void run_threads(const churn *work, double rates[TENANTS])
{
    client *clients = make_clients(TENANTS);
    for (size_t i = 0; i < TENANTS; i++) {
        join_as_tenant(&clients[i], work);
        start_thread(&clients[i]);
    }
    observe(clients, TENANTS, WINDOW_NS, rates);
}

static churn open_measured(const bench_row *row)
{
    churn work = churn_create(bench_open_target(row));
    work.group_ns = churn_measure(&work);
    return work;
}

/* All groups cost the same, so groups are device time. Less is better in every row's unit, and so
 * the value is the greatest share over the least. */
static void report_fairness(const double rates[TENANTS])
{
    double least = INFINITY;
    double greatest = 0;
    for (size_t i = 0; i < TENANTS; i++) {
        least = fmin(least, rates[i] / habits[i].weight);
        greatest = fmax(greatest, rates[i] / habits[i].weight);
    }
    bench_report(greatest / least, 1);
}

void bench_share_fairness(const bench_row *row)
{
    churn work = open_measured(row);
    double rates[TENANTS];
    run_threads(&work, rates);
    churn_destroy(&work);
    report_fairness(rates);
}

/* The longest launches, with no tenant and so no slices: the most that the device can do. */
static double rate_alone(const churn *work)
{
    client *only = make_clients(1);
    only->work = work;
    start_thread(only);
    double rate = 0;
    observe(only, 1, ALONE_NS, &rate);
    return rate;
}

void bench_share_throughput(const bench_row *row)
{
    churn alone = open_measured(row);
    churn shared = churn_create(bench_open_target(row));
    shared.group_ns = alone.group_ns;
    double rates[TENANTS];
    const double rate_before = rate_alone(&alone);
    run_threads(&shared, rates);
    const double rate_after = rate_alone(&alone);
    churn_destroy(&shared);
    churn_destroy(&alone);
    bench_report(BENCH_SECOND / (rates[0] + rates[1] + rates[2]),
                 BENCH_SECOND / ((rate_before + rate_after) / 2));
}

static _Noreturn void run_process(const bench_row *row, client *self, const char *ledger)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (atomic_load(&self->group_ps) == 0) {
        churn_sleep(POLL_NS);
    }
    churn work = churn_create(bench_open_target_with(row, "sharing.ledger.name", ledger));
    work.group_ns = (double)atomic_load(&self->group_ps) / 1000;
    join_as_tenant(self, &work);
    stay_backlogged(self);
    churn_destroy(&work);
    _exit(0);
}

void bench_share_fairness_processes(const bench_row *row)
{
    char ledger[32];
    snprintf(ledger, sizeof ledger, "bench-%d", (int)getpid());
    client *clients = make_clients(TENANTS);
    /* They are forked while this process has one thread and no runtime. */
    for (size_t i = 0; i < TENANTS; i++) {
        const pid_t child = fork();
        if (child == 0) {
            run_process(row, &clients[i], ledger);
        }
        if (child < 0) {
            bench_skip("cannot start a process");
        }
        clients[i].process = child;
    }
    churn work = open_measured(row);
    churn_destroy(&work);
    for (size_t i = 0; i < TENANTS; i++) {
        atomic_store(&clients[i].group_ps, (uint64_t)ceil(work.group_ns * 1000));
    }
    await_readiness(clients, TENANTS);
    /* All have it open by now, so nothing is left behind however the row ends. */
    char object[80];
    snprintf(object, sizeof object, "/gpubridge-u%u-%s", (unsigned)geteuid(), ledger);
    shm_unlink(object);
    double rates[TENANTS];
    observe(clients, TENANTS, WINDOW_NS, rates);
    report_fairness(rates);
}
