/* Turns a trace on and off, and takes its spans from the buffer to the file and the application. */
#include "telemetry/trace/tracer.h"

#include "base/facts.h"
#include "base/job.h"
#include "schedule/tracing.h"
#include "telemetry/trace/chrome.h"

#include <limits.h>
#include <string.h>

/* A span is in the file this long after its end, so a crash loses no more. */
#define LONGEST_HOLD_NS UINT64_C(100000000)
/* Few enough to be still in a cache, and enough that waking the thread costs little for each. */
#define RIPE_BYTES (64 * GBI_KIB)
/* The calendar has been set, or the machine has slept, once it is this far from where it was. */
#define CALENDAR_STEP_NS 1000000
#define CALENDAR_TRIES 8
#define EXIT_PATIENCE_NS UINT64_C(2000000000)
#define EXIT_POLL_NS 500000

void gbi_tracer_init(gbi_tracer *tracer, gbi_scheduler *scheduler)
{
    tracer->context = scheduler->context;
    tracer->deliveries.scheduler = scheduler;
    gbi_condition_init(&tracer->deliveries.delivered);
    gbi_condition_init(&tracer->spans.stirred);
    gbi_mutex_init(&tracer->lock);
}

/* ---- With the tracer's lock ---- */

/* An offset that changed with each reading would put spans out of order. */
static uint64_t unix_offset_ns(gbi_tracer *tracer)
{
    uint64_t before_ns = 0;
    uint64_t unix_ns = 0;
    uint64_t after_ns = 0;
    /* A thread that lost its core between the readings would be out by all that time. */
    for (int i = 0; i == 0 || (i < CALENDAR_TRIES && after_ns - before_ns > CALENDAR_STEP_NS / 10);
         i++) {
        before_ns = gbi_now_ns();
        unix_ns = gbi_calendar_us() * 1000;
        after_ns = gbi_now_ns();
    }
    const uint64_t supposed_ns = unix_ns - tracer->unix_offset_ns;
    if (tracer->unix_offset_ns == 0 || (int64_t)(before_ns - supposed_ns) > CALENDAR_STEP_NS ||
        (int64_t)(supposed_ns - after_ns) > CALENDAR_STEP_NS) {
        tracer->unix_offset_ns = unix_ns - before_ns;
    }
    return tracer->unix_offset_ns;
}

static void warn_of_file(gbi_tracer *tracer, gb_status status)
{
    if (status != GB_OK && !tracer->has_warned_of_file) {
        tracer->has_warned_of_file = true;
        gbi_log(&tracer->context->logger, GBI_LOG_RUNTIME, GB_LOG_WARN,
                "no more of the trace is written: %s", gb_last_error());
    }
}

static void pass_on(gbi_tracer *tracer, uint64_t dropped)
{
    const gbi_span_cursor cursor = {.buffer = &tracer->spare, .id_state = tracer->id_state};
    uint64_t count = 0;
    for (const gbi_span_record *span = NULL;
         (span = gbi_span_after(&tracer->spare, span)) != NULL;) {
        count += gbi_span_count((gb_span_kind)span->kind);
    }
    gbi_skip_random(&tracer->id_state, count + 1); /* one more, in case an ID came out as 0 */
    const bool is_undelivered =
        count != 0 && tracer->asked.on_span != NULL &&
        !gbi_deliveries_post(&tracer->deliveries,
                             (gbi_recipient){tracer->asked.on_span, tracer->asked.user}, cursor,
                             unix_offset_ns(tracer), 2 * tracer->spare.capacity_bytes);
    uint64_t unwritten = 0;
    if (tracer->file != NULL) {
        unwritten = gbi_chrome_write(tracer->file, cursor, dropped);
        warn_of_file(tracer, gbi_chrome_status(tracer->file));
    }
    if (unwritten != 0 || is_undelivered) {
        gbi_lock(&tracer->context->lock);
        tracer->unwritten += unwritten;
        tracer->undelivered += is_undelivered ? count : 0;
        gbi_unlock(&tracer->context->lock);
    }
    if ((dropped != 0 || is_undelivered) && !tracer->has_warned_of_drops) {
        tracer->has_warned_of_drops = true;
        gbi_log(&tracer->context->logger, GBI_LOG_RUNTIME, GB_LOG_WARN,
                "spans come faster than they are taken, and some have been dropped; lower "
                "`trace.sample_rate` or raise `trace.buffer`");
    }
}

/* Gives recording the spare buffer, and empties the one that it had. With a spare of no bytes, that
 * turns recording off. */
static void drain(gbi_tracer *tracer)
{
    gbi_spans *spans = &tracer->spans;
    gbi_lock(&tracer->context->lock);
    const gbi_span_buffer full = spans->buffer;
    const uint64_t dropped = spans->dropped - tracer->marked_drops;
    spans->buffer = tracer->spare;
    spans->ripe_bytes = gbi_min(RIPE_BYTES, spans->buffer.capacity_bytes / 4);
    tracer->context->spans = spans->buffer.bytes != NULL ? spans : NULL;
    if (tracer->file != NULL) {
        gbi_chrome_limit(tracer->file, tracer->context->policy->trace.max_size_bytes);
    }
    gbi_unlock(&tracer->context->lock);
    tracer->spare = full;
    tracer->marked_drops += dropped;
    pass_on(tracer, dropped);
    tracer->spare.used_bytes = 0;
}

/* It sleeps for as long as there are no spans. */
static void write_until_ending(void *user)
{
    gbi_tracer *tracer = user;
    gbi_spans *spans = &tracer->spans;
    gbi_mutex *lock = &tracer->context->lock;
    gbi_lock(lock);
    while (!tracer->is_ending) {
        if (spans->buffer.used_bytes == 0) {
            gbi_condition_wait(&spans->stirred, lock, GB_WAIT_FOREVER);
            continue;
        }
        const uint64_t due_ns = gbi_deadline_ns(LONGEST_HOLD_NS);
        while (!tracer->is_ending && spans->buffer.used_bytes < spans->ripe_bytes &&
               gbi_condition_wait(&spans->stirred, lock, due_ns)) {
        }
        gbi_unlock(lock);
        gbi_lock(&tracer->lock);
        drain(tracer);
        gbi_unlock(&tracer->lock);
        gbi_lock(lock);
    }
    gbi_unlock(lock);
}

/* Takes both over, and passes on the spans that were in the old ones. */
static void change_buffers(gbi_tracer *tracer, char *first, char *second, size_t capacity_bytes)
{
    free(tracer->spare.bytes);
    tracer->spare = (gbi_span_buffer){first, 0, capacity_bytes};
    drain(tracer);
    free(tracer->spare.bytes);
    tracer->spare = (gbi_span_buffer){second, 0, capacity_bytes};
}

static gb_status start_writer(gbi_tracer *tracer)
{
    if (!tracer->has_writer) {
        uint64_t seed = gbi_calendar_us() ^ (uintptr_t)tracer << 16;
        seed = gbi_next_random(&seed) ^ gbi_now_ns() ^ (uint64_t)gbi_process_id() << 40;
        tracer->id_state = gbi_next_random(&seed);
        tracer->spans.random_state = gbi_next_random(&seed); /* nothing samples yet */
        GBI_TRY(gbi_thread_start("gb-trace", &tracer->context->thread_model, write_until_ending,
                                 tracer, &tracer->writer));
        tracer->has_writer = true;
    }
    return GB_OK;
}

/* Has spans recorded as `desc` says, and as the policy does where that is silent. */
static gb_status turn_on(gbi_tracer *tracer, const gb_trace_desc *desc)
{
    GBI_TRY(start_writer(tracer));
    gbi_lock(&tracer->context->lock);
    const gb_policy *policy = tracer->context->policy;
    const size_t half_bytes =
        (size_t)(desc->buffer_bytes != 0 ? desc->buffer_bytes : policy->trace.buffer_bytes) / 2;
    const double rate = desc->flags & GB_TRACE_CONTEXTS_ONLY ? 0
                        : desc->sample_rate != 0             ? desc->sample_rate
                                                 : (double)policy->trace.sample_rate / GBI_WHOLE;
    const bool isolates = (desc->flags & GB_TRACE_ISOLATE) || policy->trace.isolate;
    gbi_unlock(&tracer->context->lock);
    const bool is_resized = half_bytes != tracer->spare.capacity_bytes;
    char *first = is_resized ? malloc(half_bytes) : NULL;
    char *second = is_resized ? malloc(half_bytes) : NULL;
    if (is_resized && (first == NULL || second == NULL)) {
        free(first);
        free(second);
        return GBI_NO_MEMORY();
    }
    gbi_lock(&tracer->context->lock);
    tracer->spans.sample_rate = rate;
    tracer->spans.isolates = isolates;
    gbi_unlock(&tracer->context->lock);
    if (is_resized) {
        change_buffers(tracer, first, second, half_bytes);
    }
    return GB_OK;
}

/* After a change to what is wanted. Old buffers serve if there is no memory for new ones. */
static void adjust(gbi_tracer *tracer)
{
    if (tracer->file != NULL || tracer->asked.on_span != NULL) {
        (void)turn_on(tracer, &tracer->asked);
    } else if (tracer->spare.bytes != NULL) {
        change_buffers(tracer, NULL, NULL, 0);
        tracer->has_warned_of_drops = false;
    }
}

static gb_status close_file(gbi_tracer *tracer)
{
    const gb_status status = tracer->file != NULL ? gbi_chrome_destroy(tracer->file) : GB_OK;
    warn_of_file(tracer, status);
    tracer->file = NULL;
    tracer->is_file_asked = tracer->has_warned_of_file = false;
    return status;
}

/* A caller will look for the file under the name that it gave, so that takes no turn's number. */
static gb_status open_asked_file(gbi_tracer *tracer, const char *pattern)
{
    gbi_job_place place;
    gbi_job_place_find(&place);
    char expanded[PATH_MAX];
    uint64_t identity[2];
    const bool is_special = gbi_file_exists(pattern) && !gbi_file_identify(pattern, identity);
    if (!is_special && !gbi_job_file_name(&place, pattern, 1, expanded, sizeof expanded)) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "gb_trace_desc.file is too long");
    }
    const char *path = is_special ? pattern : expanded;
    if (tracer->file != NULL && strcmp(gbi_chrome_path(tracer->file), path) == 0) {
        tracer->is_file_asked = true;
        return GB_OK;
    }
    gbi_output output;
    gbi_chrome *file = NULL;
    GBI_TRY(gbi_output_open_beside(&output, path));
    GBI_TRY(gbi_chrome_create(&output, unix_offset_ns(tracer), &file));
    (void)close_file(tracer);
    tracer->file = file;
    tracer->is_file_asked = true;
    return GB_OK;
}

static gb_status start(gbi_tracer *tracer, const gb_trace_desc *desc)
{
    if (tracer->asked.struct_size != 0) {
        return GBI_FAIL(GB_ERROR_BUSY, "a trace has been started already; stop that one first");
    }
    drain(tracer);
    gb_status status = turn_on(tracer, desc);
    if (status == GB_OK && desc->file != NULL) {
        status = open_asked_file(tracer, desc->file);
    }
    if (status != GB_OK) {
        gbi_failure *failure = gbi_failure_capture(status);
        adjust(tracer);
        status = gbi_failure_raise(failure);
        gbi_failure_release(failure);
        return status;
    }
    tracer->asked = *desc;
    tracer->asked.file = NULL;
    return GB_OK;
}

static gb_status flush(gbi_tracer *tracer)
{
    drain(tracer);
    if (tracer->file == NULL) {
        return GB_OK;
    }
    gbi_chrome_round_off(tracer->file);
    return gbi_chrome_status(tracer->file);
}

/* A kernel that never ends is the one most wanted in a trace. */
static gb_status flush_for_the_end(gbi_tracer *tracer)
{
    drain(tracer);
    gbi_lock(&tracer->context->lock);
    gbi_trace_unfinished(tracer->deliveries.scheduler);
    gbi_unlock(&tracer->context->lock);
    return flush(tracer);
}

static gb_status open_policy_file(gbi_tracer *tracer)
{
    gbi_output output;
    GBI_TRY(turn_on(tracer, &tracer->asked));
    GBI_TRY(gbi_output_open(&output, tracer->policy_file));
    return gbi_chrome_create(&output, unix_offset_ns(tracer), &tracer->file);
}

/* Says whether `trace.file` has changed. */
static bool note_policy_file(gbi_tracer *tracer)
{
    gbi_lock(&tracer->context->lock);
    const char *file = tracer->context->policy->trace.file;
    const bool has_changed =
        strcmp(file, tracer->policy_file != NULL ? tracer->policy_file : GBI_NO_TRACE) != 0;
    if (has_changed) {
        free(tracer->policy_file);
        tracer->policy_file = strcmp(file, GBI_NO_TRACE) != 0 ? strdup(file) : NULL;
    }
    gbi_unlock(&tracer->context->lock);
    return has_changed;
}

/* A change that comes while a file from code is open waits for the end of that. */
static void follow_policy(gbi_tracer *tracer)
{
    if (!tracer->is_file_asked && note_policy_file(tracer)) {
        drain(tracer);
        (void)close_file(tracer);
        if (tracer->policy_file != NULL && open_policy_file(tracer) != GB_OK) {
            gbi_log(&tracer->context->logger, GBI_LOG_RUNTIME, GB_LOG_WARN,
                    "`trace.file` is not written: %s", gb_last_error());
        }
    }
    adjust(tracer);
}

/* ---- The rest take it ---- */

void gbi_tracer_follow_policy(gbi_tracer *tracer)
{
    gbi_lock(&tracer->lock);
    follow_policy(tracer);
    gbi_unlock(&tracer->lock);
}

gb_status gbi_tracer_start(gbi_tracer *tracer, const gb_trace_desc *desc)
{
    gbi_lock(&tracer->lock);
    const gb_status status = start(tracer, desc);
    gbi_unlock(&tracer->lock);
    return status;
}

gb_status gbi_tracer_flush(gbi_tracer *tracer)
{
    gbi_lock(&tracer->lock);
    const gb_status status = flush(tracer);
    gbi_unlock(&tracer->lock);
    gbi_deliveries_await(&tracer->deliveries);
    return status;
}

gb_status gbi_tracer_stop(gbi_tracer *tracer)
{
    gbi_lock(&tracer->lock);
    const bool has_end = tracer->asked.struct_size != 0;
    gb_status status = has_end ? flush_for_the_end(tracer) : flush(tracer);
    status = tracer->is_file_asked ? close_file(tracer) : status;
    gbi_failure *failure = status != GB_OK ? gbi_failure_capture(status) : NULL;
    tracer->asked = (gb_trace_desc){0};
    follow_policy(tracer);
    gbi_unlock(&tracer->lock);
    gbi_deliveries_await(&tracer->deliveries);
    status = gbi_failure_raise(failure);
    gbi_failure_release(failure);
    return status;
}

static bool lock_for_exit(gbi_mutex *lock)
{
    const uint64_t deadline_ns = gbi_deadline_ns(EXIT_PATIENCE_NS);
    while (!gbi_try_lock(lock)) {
        if (gbi_now_ns() >= deadline_ns) {
            return false;
        }
        gbi_sleep_ns(EXIT_POLL_NS);
    }
    return true;
}

/* The thread that has the tracer's lock may be waiting for a pipe's reader, and the one that has
 * the runtime's may be the one that exits. */
void gbi_tracer_flush_at_exit(gbi_tracer *tracer)
{
    if (!lock_for_exit(&tracer->lock)) {
        return;
    }
    if (tracer->file != NULL && lock_for_exit(&tracer->context->lock)) {
        gbi_unlock(&tracer->context->lock);
        /* What the function uses may have been torn down already. */
        const gb_span_function on_span = tracer->asked.on_span;
        tracer->asked.on_span = NULL;
        (void)flush_for_the_end(tracer);
        tracer->asked.on_span = on_span;
    }
    gbi_unlock(&tracer->lock);
}

void gbi_tracer_end_deliveries(gbi_tracer *tracer)
{
    gbi_lock(&tracer->lock);
    drain(tracer);
    tracer->asked.on_span = NULL;
    gbi_unlock(&tracer->lock);
}

void gbi_tracer_finish(gbi_tracer *tracer)
{
    gbi_lock(&tracer->context->lock);
    tracer->is_ending = true;
    gbi_condition_wake_one(&tracer->spans.stirred);
    gbi_unlock(&tracer->context->lock);
    if (tracer->has_writer) {
        gbi_thread_join(tracer->writer);
    }
    change_buffers(tracer, NULL, NULL, 0);
    (void)close_file(tracer);
    free(tracer->policy_file);
    gbi_mutex_finish(&tracer->lock);
    gbi_condition_finish(&tracer->spans.stirred);
    gbi_condition_finish(&tracer->deliveries.delivered);
}
