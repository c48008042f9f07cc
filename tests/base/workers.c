/* The thread pool: its loops, its jobs, and how many threads it takes. */
#include "base/workers.h"
#include "support/check.h"
#include "support/threads.h"

enum { THREADS = 4, INDICES = 1000, JOBS = 500 };

static gbi_workers workers;

static void count_index(void *user, uint64_t index)
{
    ((unsigned *)user)[index]++;
}

static gb_status run_loops(void *user, unsigned thread)
{
    (void)user;
    unsigned counts[INDICES] = {0};
    for (uint64_t count = 0; count <= INDICES; count += 10) {
        gbi_workers_parallel_for(&workers, count, count_index, counts);
    }
    for (unsigned i = 0; i < INDICES; i++) {
        if (counts[i] != INDICES / 10 - i / 10) {
            return gb_fail(GB_ERROR_KERNEL, "thread %u: index %u ran %u times", thread, i,
                           counts[i]);
        }
    }
    return GB_OK;
}

static void loops_from_many_threads_run_each_index_once(void **state)
{
    (void)state;
    for (uint64_t spin_ns = 0; spin_ns <= 20000; spin_ns += 20000) {
        gbi_workers_init(&workers, "test", NULL, THREADS, spin_ns);
        assert_ok(threads_race(3, run_loops, NULL));
        gbi_workers_finish(&workers);
        assert_in_range(workers.thread_count, 1, THREADS);
    }
}

static void meet(void *user, uint64_t index)
{
    (void)index;
    pthread_barrier_wait(user);
}

static void a_loop_gets_all_the_threads_and_one_thread_starts_none(void **state)
{
    (void)state;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    gbi_workers_init(&workers, "test", NULL, THREADS, 0);
    gbi_workers_parallel_for(&workers, THREADS, meet, &barrier);
    gbi_workers_finish(&workers);
    pthread_barrier_destroy(&barrier);
    assert_int_equal(workers.thread_count, THREADS - 1);

    gbi_workers_init(&workers, "test", NULL, 1, 0);
    assert_ok(run_loops(NULL, 0));
    gbi_workers_finish(&workers);
    assert_int_equal(workers.thread_count, 0);
}

typedef struct counted_job {
    gbi_job job;
    int runs;
} counted_job;

static void count_job(gbi_job *job)
{
    GBI_CONTAINER(job, counted_job, job)->runs++;
}

static void finishing_runs_every_job_that_was_posted(void **state)
{
    (void)state;
    static counted_job jobs[JOBS];
    gbi_workers_init(&workers, "test", NULL, THREADS, 1000);
    for (size_t i = 0; i < JOBS; i++) {
        jobs[i].job.run = count_job;
        assert_ok(gbi_workers_post(&workers, &jobs[i].job));
    }
    gbi_workers_finish(&workers);
    for (size_t i = 0; i < JOBS; i++) {
        assert_int_equal(jobs[i].runs, 1);
    }
}

static pthread_barrier_t all_posted;
static int jobs_run;

static void note_place(gbi_job *job)
{
    if (jobs_run == 0) {
        pthread_barrier_wait(&all_posted);
    }
    GBI_CONTAINER(job, counted_job, job)->runs = ++jobs_run;
}

static void jobs_run_by_rank_and_then_in_order(void **state)
{
    (void)state;
    static const int ranks[] = {2, -1, 0, 1, 0, -1, 1};
    static const int places[] = {1, 6, 4, 2, 5, 7, 3};
    counted_job jobs[COUNT_OF(ranks)];
    pthread_barrier_init(&all_posted, NULL, 2);
    gbi_workers_init(&workers, "test", NULL, 1, 0);
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        jobs[i].job.run = note_place;
        assert_ok(gbi_workers_post_ranked(&workers, &jobs[i].job, ranks[i]));
    }
    pthread_barrier_wait(&all_posted);
    gbi_workers_finish(&workers);
    pthread_barrier_destroy(&all_posted);
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        assert_int_equal(jobs[i].runs, places[i]);
    }
}

/* The caller's index of the loop ends only when the job has run, and the helper's once it is
 * posted.
 */
typedef struct errand {
    gbi_job job;
    pthread_t caller;
    atomic_uint helped;
    atomic_bool is_posted;
    atomic_bool has_run;
    unsigned helped_first;
} errand;

static void run_errand(gbi_job *job)
{
    errand *own = GBI_CONTAINER(job, errand, job);
    own->helped_first = own->helped;
    own->has_run = true;
}

static void await_errand(void *user, uint64_t index)
{
    (void)index;
    errand *own = user;
    if (!pthread_equal(pthread_self(), own->caller)) {
        own->helped++;
        while (!own->is_posted) {
            gbi_thread_yield();
        }
    } else if (!own->is_posted) {
        while (own->helped == 0) {
            gbi_thread_yield();
        }
        workers.max_threads = 1; /* so that only the helper can run the job */
        gbi_workers_press(&workers, &own->job);
        own->is_posted = true;
        while (!own->has_run) {
            gbi_thread_yield();
        }
    }
}

static void a_helper_leaves_its_loop_for_a_pressing_job(void **state)
{
    (void)state;
    errand own = {.job.run = run_errand, .caller = pthread_self()};
    gbi_workers_init(&workers, "test", NULL, 2, 0);
    gbi_workers_parallel_for(&workers, INDICES, await_errand, &own);
    gbi_workers_finish(&workers);
    assert_int_equal(own.helped_first, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loops_from_many_threads_run_each_index_once),
        cmocka_unit_test(a_loop_gets_all_the_threads_and_one_thread_starts_none),
        cmocka_unit_test(finishing_runs_every_job_that_was_posted),
        cmocka_unit_test(jobs_run_by_rank_and_then_in_order),
        cmocka_unit_test(a_helper_leaves_its_loop_for_a_pressing_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
