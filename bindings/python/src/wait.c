/* Waits that let other threads run, and that Ctrl-C ends. */
#include "binding.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>

/* How long a signal's handler may have to wait. */
#define SLICE_NS UINT64_C(20000000)
#define FIRST_NAP_NS 10000L
#define NAP_DOUBLINGS 7U

uint64_t gbpy_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* A handler may fork, and its child must not go on waiting for threads that it does not have. */
static int run_signal_handlers(void)
{
    const unsigned generation = gbpy_generation;
    if (PyErr_CheckSignals() < 0) {
        return -1;
    }
    return generation == gbpy_generation
               ? 0
               : gbpy_check(gb_fail(GB_ERROR_FORKED, "this wait belongs to the parent process"));
}

int gbpy_wait(const gbpy_object *object, gbpy_attempt attempt, void *context, uint64_t timeout_ns,
              gb_status *status)
{
    const bool is_limited = timeout_ns != GB_WAIT_FOREVER;
    const uint64_t start_ns = is_limited ? gbpy_now_ns() : 0;
    for (uint64_t left_ns = timeout_ns;;) {
        GBPY_UNLOCKED(*status, attempt(context, left_ns < SLICE_NS ? left_ns : SLICE_NS));
        if (*status != GB_NOT_READY) {
            return 0;
        }
        if (is_limited) {
            const uint64_t elapsed_ns = gbpy_now_ns() - start_ns;
            if (elapsed_ns >= timeout_ns) {
                return 0;
            }
            left_ns = timeout_ns - elapsed_ns;
        }
        if (run_signal_handlers() < 0 || (object != NULL && gbpy_check_open(object) < 0)) {
            return -1;
        }
    }
}

int gbpy_nap(unsigned *naps)
{
    const struct timespec pause = {.tv_nsec = FIRST_NAP_NS << *naps};
    *naps += *naps < NAP_DOUBLINGS;
    PyThreadState *saved = PyEval_SaveThread();
    nanosleep(&pause, NULL);
    PyEval_RestoreThread(saved);
    return run_signal_handlers();
}

/* Whichever of the two threads moves `stage` on from RUNNING first leaves the errand to the other.
 */
typedef enum stage { RUNNING, DONE, ABANDONED } stage;

typedef struct gbpy_errand_state {
    _Atomic(stage) stage;
    pthread_t thread;
    char message[4096];
} errand_state;

static void *serve(void *argument)
{
    gbpy_errand *errand = argument;
    errand_state *state = errand->state;
    pthread_setname_np(pthread_self(), "gb-python");
    errand->status = errand->run(errand);
    snprintf(state->message, sizeof state->message, "%s", gb_last_error());
    if (atomic_exchange(&state->stage, DONE) == ABANDONED) {
        free(state);
        pthread_detach(pthread_self());
        PyGILState_STATE gil;
        if (gbpy_callback_begin(&gil)) {
            errand->abandoned(errand);
            gbpy_callback_end(gil);
        }
    }
    return NULL;
}

/* False if there is no thread to be had, and the errand has been run on this one. */
static bool send_off(gbpy_errand *errand, stage first_stage)
{
    errand_state *state = errand->state = malloc(sizeof *state);
    bool has_started = false;
    if (state != NULL) {
        atomic_init(&state->stage, first_stage);
        sigset_t all;
        sigset_t before;
        pthread_t thread;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        has_started = pthread_create(&thread, NULL, serve, errand) == 0;
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        if (has_started && first_stage == RUNNING) {
            state->thread = thread;
        }
    }
    if (!has_started) {
        free(state);
        GBPY_UNLOCKED(errand->status, errand->run(errand));
    }
    return has_started;
}

static gb_status join(void *context, uint64_t timeout_ns)
{
    const errand_state *state = context;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    const uint64_t ns = (uint64_t)until.tv_nsec + timeout_ns;
    until.tv_sec += (time_t)(ns / 1000000000);
    until.tv_nsec = (long)(ns % 1000000000);
    return pthread_timedjoin_np(state->thread, NULL, &until) == 0 ? GB_OK : GB_NOT_READY;
}

/* Cleans up on this thread, which keeps its exception. */
static void abandon_here(gbpy_errand *errand)
{
    const gbpy_saved_error earlier = gbpy_error_save();
    errand->abandoned(errand);
    gbpy_error_restore(earlier);
}

int gbpy_errand_run(gbpy_errand *errand)
{
    if (!send_off(errand, RUNNING)) {
        return 0;
    }
    errand_state *state = errand->state;
    const unsigned generation = gbpy_generation;
    gb_status joined = GB_OK;
    if (gbpy_wait(NULL, join, state, GB_WAIT_FOREVER, &joined) == 0) {
        if (errand->status != GB_OK) {
            gb_fail(errand->status, "%s", state->message);
        }
        free(state);
        return 0;
    }
    if (generation == gbpy_generation && atomic_exchange(&state->stage, ABANDONED) == DONE) {
        pthread_detach(state->thread);
        free(state);
        abandon_here(errand);
    }
    return -1;
}

void gbpy_errand_start(gbpy_errand *errand)
{
    if (!send_off(errand, ABANDONED)) {
        abandon_here(errand);
    }
}
