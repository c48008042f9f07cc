/* A set of threads, started as they are needed, that run posted jobs and help with parallel loops.
 */
#include "base/workers.h"

#include <limits.h>
#include <stdlib.h>

typedef struct worker {
    gbi_link link;
    gbi_thread thread;
} worker;

/* Lives on the stack of the thread that called parallel_for, until its helpers have left. */
typedef struct loop {
    _Alignas(64) atomic_uint_fast64_t next; /* relaxed: it only deals out indices */
    char rest_of_its_cache_line[64 - sizeof(atomic_uint_fast64_t)];
    gbi_link link;
    void (*run)(void *user, uint64_t index);
    void *user;
    uint64_t count;
    int processor;  /* the caller's */
    uint32_t seats; /* for more helpers; the loop is in the list while there are any */
    /* Changed under the lock. Leaving releases a helper's writes to the caller's acquiring load. */
    atomic_uint helpers;
} loop;

/* Until there are none, or until `leaves` is set, if it is not NULL. */
static void run_indices(loop *shared, const atomic_bool *leaves)
{
    while (leaves == NULL || !atomic_load_explicit(leaves, memory_order_relaxed)) {
        const uint64_t index = atomic_fetch_add_explicit(&shared->next, 1, memory_order_relaxed);
        if (index >= shared->count) {
            return;
        }
        shared->run(shared->user, index);
    }
}

static void close_seats(gbi_workers *workers, loop *shared)
{
    if (shared->seats != 0) {
        shared->seats = 0;
        gbi_list_remove(&workers->loops, &shared->link);
    }
}

static void help(gbi_workers *workers, loop *shared)
{
    if (shared->seats == 1) {
        close_seats(workers, shared);
    } else {
        shared->seats--;
    }
    atomic_fetch_add_explicit(&shared->helpers, 1, memory_order_relaxed);
    gbi_unlock(&workers->lock);
    /* In a virtual machine, Linux often wakes a thread on its waker's core and leaves it there for
     * tens of milliseconds, with another core idle. */
    gbi_thread_avoid(shared->processor);
    gbi_forget_error();
    run_indices(shared, &workers->is_pressed);
    gbi_lock(&workers->lock);
    if (atomic_load_explicit(&shared->next, memory_order_relaxed) >= shared->count) {
        close_seats(workers, shared);
    } else if (shared->seats++ == 0) {
        gbi_list_append(&workers->loops, &shared->link);
    }
    if (atomic_fetch_sub_explicit(&shared->helpers, 1, memory_order_release) == 1) {
        gbi_condition_wake_all(&workers->loop_left);
    }
}

/* Spins for at most `duration_ns` while `*word == value` is the same as `equal`. */
static void spin_while(atomic_uint *word, bool equal, unsigned value, uint64_t duration_ns)
{
    const uint64_t deadline_ns = gbi_deadline_ns(duration_ns);
    for (unsigned turn = 1; (atomic_load_explicit(word, memory_order_acquire) == value) == equal;
         turn++) {
        gbi_relax();
        if (turn % 64 == 0) {
            if (gbi_now_ns() >= deadline_ns) {
                return;
            }
            gbi_thread_yield(); /* the thread that we wait for may want this very core */
        }
    }
}

static bool has_work(const gbi_workers *workers)
{
    return !gbi_list_is_empty(&workers->loops) || workers->job_count != 0 || workers->stopping;
}

static void take_wake(gbi_workers *workers)
{
    while (workers->wakes == 0 && !workers->stopping) {
        gbi_condition_wait(&workers->work_arrived, &workers->lock, GB_WAIT_FOREVER);
    }
    if (workers->wakes != 0) {
        workers->wakes--;
    }
}

static void wait_for_work(gbi_workers *workers)
{
    if (workers->spin_ns != 0) {
        const unsigned seen = atomic_load_explicit(&workers->arrivals, memory_order_relaxed);
        workers->spinning++;
        gbi_unlock(&workers->lock);
        spin_while(&workers->arrivals, true, seen, workers->spin_ns);
        gbi_lock(&workers->lock);
        workers->spinning--;
        if (atomic_load_explicit(&workers->arrivals, memory_order_relaxed) != seen ||
            has_work(workers)) {
            return;
        }
    }
    workers->sleeping++;
    take_wake(workers);
}

static void work(void *user)
{
    gbi_workers *workers = user;
    gbi_lock(&workers->lock);
    take_wake(workers); /* starting a thread counts as waking it */
    while (!workers->stopping || workers->job_count != 0) {
        if (!gbi_list_is_empty(&workers->loops) &&
            !atomic_load_explicit(&workers->is_pressed, memory_order_relaxed)) {
            help(workers, GBI_CONTAINER(workers->loops.first, loop, link));
        } else if (workers->job_count != 0) {
            gbi_job *job = GBI_CONTAINER(gbi_list_pop(&workers->jobs), gbi_job, link);
            if (--workers->job_count == 0) {
                atomic_store_explicit(&workers->is_pressed, false, memory_order_relaxed);
            }
            gbi_unlock(&workers->lock);
            job->run(job);
            gbi_lock(&workers->lock);
        } else {
            wait_for_work(workers);
        }
    }
    gbi_unlock(&workers->lock);
}

static gb_status start_thread(gbi_workers *workers)
{
    worker *added = malloc(sizeof *added);
    if (added == NULL) {
        return GBI_NO_MEMORY();
    }
    const gb_status status =
        gbi_thread_start(workers->name, workers->model, work, workers, &added->thread);
    if (status != GB_OK) {
        free(added);
        return status;
    }
    gbi_list_append(&workers->threads, &added->link);
    workers->thread_count++;
    workers->wakes++;
    return GB_OK;
}

/* Sees that `wanted` threads are on their way to look for work, as far as there can be that many.
 */
static void summon(gbi_workers *workers, uint64_t wanted)
{
    atomic_fetch_add_explicit(&workers->arrivals, 1, memory_order_relaxed);
    while (workers->spinning + workers->wakes < wanted && !workers->stopping) {
        if (workers->sleeping != 0) {
            workers->sleeping--;
            workers->wakes++;
            gbi_condition_wake_one(&workers->work_arrived);
        } else if (workers->thread_count >= workers->max_threads ||
                   start_thread(workers) != GB_OK) {
            return;
        }
    }
}

void gbi_workers_init(gbi_workers *workers, const char *name, const gbi_thread_model *model,
                      uint32_t max_threads, uint64_t spin_ns)
{
    *workers =
        (gbi_workers){.name = name, .model = model, .max_threads = max_threads, .spin_ns = spin_ns};
    gbi_mutex_init(&workers->lock);
    gbi_condition_init(&workers->work_arrived);
    gbi_condition_init(&workers->loop_left);
}

void gbi_workers_finish(gbi_workers *workers)
{
    gbi_lock(&workers->lock);
    workers->stopping = true;
    atomic_fetch_add_explicit(&workers->arrivals, 1, memory_order_relaxed);
    gbi_condition_wake_all(&workers->work_arrived);
    gbi_unlock(&workers->lock);
    /* No thread starts while we are stopping, so the list holds still. */
    GBI_LIST_EACH (link, &workers->threads) {
        gbi_thread_join(GBI_CONTAINER(link, worker, link)->thread);
    }
    for (gbi_link *link; (link = gbi_list_pop(&workers->threads)) != NULL;) {
        free(GBI_CONTAINER(link, worker, link));
    }
    gbi_condition_finish(&workers->loop_left);
    gbi_condition_finish(&workers->work_arrived);
    gbi_mutex_finish(&workers->lock);
}

gb_status gbi_workers_ensure_thread(gbi_workers *workers)
{
    gbi_lock(&workers->lock);
    const gb_status status = workers->thread_count != 0 ? GB_OK : start_thread(workers);
    gbi_unlock(&workers->lock);
    return status;
}

/* NULL if there is none. */
static gbi_link *first_below(const gbi_list *jobs, int rank)
{
    if (jobs->last == NULL || GBI_CONTAINER(jobs->last, gbi_job, link)->rank >= rank) {
        return NULL;
    }
    gbi_link *link = jobs->first;
    while (GBI_CONTAINER(link, gbi_job, link)->rank >= rank) {
        link = link->next;
    }
    return link;
}

gb_status gbi_workers_post_ranked(gbi_workers *workers, gbi_job *job, int rank)
{
    job->rank = rank;
    gbi_lock(&workers->lock);
    const gb_status status = workers->thread_count != 0 ? GB_OK : start_thread(workers);
    if (status == GB_OK) {
        gbi_list_insert_before(&workers->jobs, first_below(&workers->jobs, rank), &job->link);
        summon(workers, ++workers->job_count);
    }
    gbi_unlock(&workers->lock);
    return status;
}

void gbi_workers_press(gbi_workers *workers, gbi_job *job)
{
    job->rank = INT_MIN;
    gbi_lock(&workers->lock);
    gbi_list_append(&workers->jobs, &job->link);
    atomic_store_explicit(&workers->is_pressed, true, memory_order_relaxed);
    summon(workers, ++workers->job_count);
    gbi_unlock(&workers->lock);
}

bool gbi_workers_own_this_thread(gbi_workers *workers)
{
    bool found = false;
    gbi_lock(&workers->lock);
    GBI_LIST_EACH (link, &workers->threads) {
        found = found || gbi_thread_is_self(GBI_CONTAINER(link, worker, link)->thread);
    }
    gbi_unlock(&workers->lock);
    return found;
}

void gbi_workers_parallel_for(gbi_workers *workers, uint64_t count,
                              void (*run)(void *user, uint64_t index), void *user)
{
    loop shared = {.run = run, .user = user, .count = count};
    const uint64_t threads = gbi_min(count, workers->max_threads);
    if (threads <= 1) {
        run_indices(&shared, NULL);
        return;
    }
    shared.seats = (uint32_t)threads - 1;
    shared.processor = gbi_thread_processor();
    gbi_lock(&workers->lock);
    gbi_list_append(&workers->loops, &shared.link);
    summon(workers, shared.seats + workers->job_count);
    gbi_unlock(&workers->lock);

    run_indices(&shared, NULL);

    spin_while(&shared.helpers, false, 0, workers->spin_ns);
    gbi_lock(&workers->lock);
    close_seats(workers, &shared);
    while (atomic_load_explicit(&shared.helpers, memory_order_acquire) != 0) {
        gbi_condition_wait(&workers->loop_left, &workers->lock, GB_WAIT_FOREVER);
    }
    gbi_unlock(&workers->lock);
}
