/* Submits work with its arrays, waits for it, and settles it. */
#include "work.h"

#include "launch.h"

void gbpy_work_release(gbpy_work *work)
{
    if (--work->references == 0) {
        free(work->message);
        PyMem_Free(work);
    }
}

static void record(gbpy_work *work, gb_status status)
{
    if (status != GB_OK && work->status == GB_OK) {
        work->status = status;
        work->message = strdup(gb_last_error());
    }
}

static void release_event(gbpy_work *work)
{
    if (work->state == GBPY_SETTLED && work->waiters == 0) {
        gb_event_release(work->event);
        work->event = NULL;
    }
}

static gbpy_ending ending_of(const gbpy_runtime *runtime, const gbpy_work *work, gb_status status)
{
    if (status == GB_OK) {
        return work->device != NULL && work->device == runtime->cpu ? GBPY_SUCCEEDED_ON_CPU
                                                                    : GBPY_SUCCEEDED;
    }
    if (status == GB_ERROR_CANCELLED || status == GB_ERROR_TIMEOUT) {
        return GBPY_CALLED_OFF;
    }
    return work->state == GBPY_SUBMITTING ? GBPY_REFUSED : GBPY_FAILED;
}

/* `status` has its sentence in gb_last_error(). Gives the work that is next in the list by then. */
static gbpy_work *settle(gbpy_runtime *runtime, gbpy_work *work, gb_status status,
                         gbpy_pin **returned)
{
    const gbpy_ending ending = ending_of(runtime, work, status);
    work->state = GBPY_SETTLING;
    record(work, status);
    /* Inputs first, so that an output that shares a loan with one is brought home only once. */
    for (int writes = 0; writes < 2; writes++) {
        for (gbpy_use *use = work->uses; use < work->uses + work->use_count; use++) {
            if (use->loan != NULL && use->writes == writes) {
                record(work, gbpy_use_end(use, ending, returned));
            }
        }
    }
    gbpy_work *next = TAILQ_NEXT(work, link);
    TAILQ_REMOVE(&runtime->works, work, link);
    work->state = GBPY_SETTLED;
    release_event(work);
    gbpy_work_release(work);
    return next;
}

typedef enum reach {
    OLDEST, /* as far as the first that is unfinished, with no wait for another thread */
    ALL
} reach;

/* Settles what has finished, up to and including `last` if there is one. Whoever knows that some
 * work has finished knows the same of the work before it, and may look at that one's arrays. */
static int sweep(gbpy_runtime *runtime, reach how_far, const gbpy_work *last)
{
    gbpy_pin *returned = NULL;
    int result = 0;
    unsigned naps = 0;
    gbpy_work *work = TAILQ_FIRST(&runtime->works);
    while (result == 0 && work != NULL && (last == NULL || work->serial <= last->serial)) {
        const gb_status status =
            work->state == GBPY_SUBMITTED ? gb_event_poll(work->event) : GB_NOT_READY;
        if (status != GB_NOT_READY) {
            work->device = gb_event_device(work->event);
            work = settle(runtime, work, status, &returned);
        } else if (how_far == OLDEST) {
            break;
        } else if (work->state == GBPY_SETTLING) {
            result = gbpy_nap(&naps);
            work = TAILQ_FIRST(&runtime->works);
        } else {
            work = TAILQ_NEXT(work, link);
        }
    }
    gbpy_pins_free(returned);
    return result;
}

int gbpy_works_settle(gbpy_runtime *runtime)
{
    return sweep(runtime, ALL, NULL);
}

int gbpy_await_returns(gbpy_runtime *runtime)
{
    for (unsigned naps = 0; runtime->late_loans != 0 && !gbpy_is_exiting;) {
        if (gbpy_nap(&naps) < 0) {
            return -1;
        }
    }
    return 0;
}

/* One turn of a wait for arrays, which the first time only collects what is due. */
static int await_loans(gbpy_runtime *runtime, bool *has_swept, unsigned *naps)
{
    if (*has_swept && (gbpy_check_mappings(runtime) < 0 || gbpy_nap(naps) < 0)) {
        return -1;
    }
    *has_swept = true;
    return gbpy_works_settle(runtime);
}

int gbpy_wait_for_array(gbpy_runtime *runtime, const Py_buffer *view)
{
    const uintptr_t begin = (uintptr_t)view->buf;
    bool has_swept = false;
    for (unsigned naps = 0; gbpy_is_on_loan(runtime, begin, begin + (size_t)view->len, false);) {
        if (await_loans(runtime, &has_swept, &naps) < 0) {
            return -1;
        }
    }
    return 0;
}

/* A loan that called-off work shared is returned in the background. That is waited for only if it
 * brings a result, or a transaction's old bytes. */
static int await_outputs(gbpy_runtime *runtime, const gbpy_work *work)
{
    if (runtime->loan_count == 0 || (work->status != GB_OK && !work->is_transactional)) {
        return 0;
    }
    unsigned naps = 0;
    for (const gbpy_use *use = work->uses; use < work->uses + work->use_count; use++) {
        while (use->writes && !gbpy_is_exiting &&
               gbpy_is_on_loan(runtime, use->begin, use->end, true)) {
            if (gbpy_nap(&naps) < 0) {
                return -1;
            }
        }
    }
    return 0;
}

typedef struct waiting {
    gb_runtime *runtime;
    gb_event *event;
    bool is_for_ever;
    bool has_ended;
} waiting;

static gb_status attempt_wait(void *context, uint64_t timeout_ns)
{
    waiting *wait = context;
    wait->has_ended = gb_event_wait(wait->event, timeout_ns) != GB_NOT_READY;
    if (wait->has_ended) {
        return GB_OK;
    }
    return wait->is_for_ever && gb_runtime_check_mappings(wait->runtime, wait->event) != GB_OK
               ? GB_ERROR_BUSY
               : GB_NOT_READY;
}

int gbpy_work_wait(gbpy_runtime *runtime, gbpy_work *work, uint64_t timeout_ns)
{
    /* Most often it has finished and is the oldest, and this is all. It is not enough that it is
     * settled: the sweep that did so may have passed over earlier work a moment too soon. */
    if (sweep(runtime, OLDEST, work) == 0 &&
        (TAILQ_EMPTY(&runtime->works) || TAILQ_FIRST(&runtime->works)->serial > work->serial)) {
        return await_outputs(runtime, work) == 0 ? 1 : -1;
    }
    if (work->state == GBPY_SUBMITTED && gb_event_poll(work->event) == GB_NOT_READY) {
        if (timeout_ns == 0) {
            return 0;
        }
        waiting wait = {runtime->base.handle, work->event, timeout_ns == GB_WAIT_FOREVER, false};
        gb_status status = GB_OK;
        work->waiters++;
        size_t exports = gbpy_count_exports(runtime);
        int result = 0;
        do {
            result = gbpy_wait(NULL, attempt_wait, &wait, timeout_ns, &status);
        } while (result == 0 && (result = gbpy_outwait_export(runtime, status, &exports)) > 0);
        work->waiters--;
        release_event(work);
        if (result < 0 || !wait.has_ended) {
            return result < 0 || status == GB_NOT_READY ? result : gbpy_check(status);
        }
    }
    return sweep(runtime, ALL, work) == 0 && await_outputs(runtime, work) == 0 ? 1 : -1;
}

int gbpy_work_check(const gbpy_work *work)
{
    return work->status == GB_OK
               ? 0
               : gbpy_check(gb_fail(work->status, "%s", work->message ? work->message : ""));
}

bool gbpy_work_cancel(gbpy_work *work)
{
    return work->state == GBPY_SUBMITTED && gb_event_cancel(work->event) == GB_OK;
}

static int await_arrays(gbpy_runtime *runtime, gbpy_pin *const *pins, size_t count)
{
    bool has_swept = false;
    unsigned naps = 0;
    for (size_t i = 0; runtime->loan_count != 0 && i < count;) {
        if (gbpy_can_lend(runtime, pins[i++])) {
            continue;
        }
        if (await_loans(runtime, &has_swept, &naps) < 0) {
            return -1;
        }
        i = 0;
    }
    return 0;
}

/* The work is in the list, and `status` says whether it has its arrays. */
static gbpy_work *begin(gbpy_runtime *runtime, gbpy_arguments *arguments, gb_status *status)
{
    gbpy_pin *pins[GB_MAX_ARGS];
    size_t places[GB_MAX_ARGS];
    size_t count = 0;
    for (size_t i = 0; arguments != NULL && i < arguments->count; i++) {
        if (arguments->arrays[i] != NULL) {
            places[count] = i;
            pins[count++] = arguments->arrays[i];
        }
    }
    if (sweep(runtime, OLDEST, NULL) < 0 || await_arrays(runtime, pins, count) < 0) {
        return NULL;
    }
    gbpy_work *work = PyMem_Malloc(sizeof *work + count * sizeof(gbpy_use));
    if (work == NULL) {
        PyErr_NoMemory();
        return NULL;
    }
    *work = (gbpy_work){.serial = runtime->works_begun++,
                        .state = GBPY_SUBMITTING,
                        .references = 2,
                        .use_count = count};
    TAILQ_INSERT_TAIL(&runtime->works, work, link);
    *status = gbpy_lend(runtime, pins, count, work->uses);
    for (size_t i = 0; i < count; i++) {
        arguments->arrays[places[i]] = pins[i];
        arguments->args[places[i]].as.buffer = work->uses[i].buffer;
    }
    return work;
}

/* After GB_ERROR_BUSY. A launch that waits also gives its kernel's own status, and only the message
 * tells that from a refusal, which has changed nothing. */
static bool may_have_run(const gb_launch_desc *desc)
{
    static const char refusal[] = "this would wait for ever";
    return (desc->flags & GB_LAUNCH_WAIT) &&
           strncmp(gb_last_error(), refusal, sizeof refusal - 1) != 0;
}

/* The library would wait for room under `placement.max_pending`, but not so that Ctrl-C ends it. */
static int submit_when_room(gbpy_runtime *runtime, const gb_launch_desc *desc,
                            gbpy_submit_function submit, void *context, gb_event **event,
                            gb_status *status)
{
    uint64_t start_ns = 0;
    size_t exports = gbpy_count_exports(runtime);
    for (unsigned naps = 0;;) {
        GBPY_UNLOCKED(*status, submit(context, desc, event));
        if (*status != GB_ERROR_BUSY || may_have_run(desc)) {
            return 0;
        }
        if (!(desc->flags & GB_LAUNCH_NO_BLOCK) ||
            gb_runtime_check_mappings(runtime->base.handle, NULL) != GB_OK) {
            const int again = gbpy_outwait_export(runtime, *status, &exports);
            if (again <= 0) {
                return again;
            }
            continue;
        }
        start_ns = start_ns != 0 ? start_ns : gbpy_now_ns();
        if (desc->timeout_ns != 0 && gbpy_now_ns() - start_ns > desc->timeout_ns) {
            *status = gb_fail(GB_ERROR_TIMEOUT, "the launch's time ran out while it waited for "
                                                "less work to be pending");
            return 0;
        }
        if (gbpy_nap(&naps) < 0) {
            return -1;
        }
    }
}

static int finish(gbpy_runtime *runtime, gbpy_work *work)
{
    const unsigned generation = gbpy_generation;
    if (gbpy_work_wait(runtime, work, GB_WAIT_FOREVER) > 0) {
        return gbpy_work_check(work);
    }
    if (generation == gbpy_generation) {
        gbpy_work_cancel(work);
    }
    return -1;
}

static bool may_wait_for_itself(gbpy_runtime *runtime, const gbpy_arguments *arguments)
{
    if (!gbpy_thread_has_mapped(runtime, NULL)) {
        return false;
    }
    for (size_t i = 0; arguments != NULL && i < arguments->count; i++) {
        if (arguments->buffers[i] != NULL &&
            gbpy_thread_has_mapped(runtime, arguments->buffers[i])) {
            return true;
        }
    }
    return arguments == NULL || gb_runtime_check_mappings(runtime->base.handle, NULL) != GB_OK;
}

PyObject *gbpy_submit(gbpy_runtime *runtime, gbpy_arguments *arguments, const gb_launch_desc *desc,
                      gbpy_submit_function submit, void *context, bool waits)
{
    gb_status status = GB_OK;
    gbpy_work *work = begin(runtime, arguments, &status);
    if (work == NULL) {
        return NULL;
    }
    work->is_transactional = desc->flags & GB_LAUNCH_TRANSACTIONAL;
    /* Only the library's own wait refuses, with nothing changed, what this thread would hold up. */
    gb_launch_desc blocking;
    if (waits && may_wait_for_itself(runtime, arguments)) {
        blocking = *desc;
        blocking.flags = (desc->flags & ~(uint32_t)GB_LAUNCH_NO_BLOCK) | GB_LAUNCH_WAIT;
        desc = &blocking;
    }
    gb_event *event = NULL;
    int result =
        status == GB_OK ? submit_when_room(runtime, desc, submit, context, &event, &status) : 0;
    if (event != NULL) {
        work->event = event;
        work->state = GBPY_SUBMITTED;
        result = waits ? finish(runtime, work) : 0;
    } else {
        gbpy_pin *returned = NULL;
        settle(runtime, work, status, &returned);
        gbpy_pins_free(returned);
        result = result == 0 ? gbpy_work_check(work) : result;
        result = result == 0 ? gbpy_works_settle(runtime) : result;
    }
    if (result == 0 && !waits) {
        return gbpy_event_create(runtime, work);
    }
    gbpy_work_release(work);
    return gbpy_none(result);
}
