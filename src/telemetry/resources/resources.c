/* The resource monitor's thread, from its start to the end of the report. */
#include "telemetry/resources/resources.h"

#include "actor/ring/ring.h"
#include "telemetry/resources/scribe.h"

#include <stdlib.h>
#include <string.h>

#define LOCK_PATIENCE_NS UINT64_C(200000000)
#define SENSOR_PATIENCE_NS UINT64_C(200000000)
#define ENDING_PATIENCE_NS UINT64_C(5000000000)

typedef enum ending { GOING_ON, BY_DESTROY, BY_EXIT } ending;

struct gbi_resources {
    gbi_rings *rings;
    gbi_report report;
    gbi_thread thread;
    gbi_gpu_reader reader; /* these three are the thread's */
    gbi_instant instant;
    gbi_scribe scribe;

    gbi_mutex survey_lock; /* held to change the survey, and by other threads to read it */
    gbi_survey survey;

    gbi_mutex lock; /* guards all below */
    gbi_condition changed;
    ending end;
    bool has_ended;
    bool is_joined;
};

/* A runtime that is stuck with its lock held is sampled all the same. Drivers are left alone once
 * the process is exiting. */
static void sample(gbi_resources *resources, ending end)
{
    gbi_instant *instant = &resources->instant;
    gbi_gpu_reader_consult_books(
        &resources->reader, instant->gpus,
        end == BY_DESTROY ? GB_WAIT_FOREVER
                          : gbi_min(resources->survey.interval_ns / 2, LOCK_PATIENCE_NS));
    if (gbi_try_lock(&resources->rings->lock)) {
        instant->has_rings = !gbi_list_is_empty(&resources->rings->all);
        gbi_unlock(&resources->rings->lock);
    }
    instant->is_last = end != GOING_ON;
    instant->at_ns = gbi_now_ns();
    instant->process_cpu_ns = gbi_process_cpu_ns();
    if (end != BY_EXIT) {
        gbi_gpu_reader_add_sensors(&resources->reader, instant->gpus, SENSOR_PATIENCE_NS);
    }
    gbi_lock(&resources->survey_lock);
    gbi_survey_sample(&resources->survey, instant);
    gbi_unlock(&resources->survey_lock);
}

static ending sleep_until(gbi_resources *resources, uint64_t deadline_ns)
{
    gbi_lock(&resources->lock);
    while (resources->end == GOING_ON &&
           gbi_condition_wait(&resources->changed, &resources->lock, deadline_ns)) {
    }
    const ending end = resources->end;
    gbi_unlock(&resources->lock);
    return end;
}

static void run(void *user)
{
    gbi_resources *resources = user;
    const uint64_t interval_ns = resources->survey.interval_ns;
    uint64_t due_ns = resources->survey.began_at_ns + interval_ns;
    ending end = GOING_ON;
    while ((end = sleep_until(resources, due_ns)) == GOING_ON) {
        sample(resources, end);
        gbi_scribe_note_sample(&resources->scribe);
        /* Samples that were missed are not made up for. */
        due_ns = gbi_max(due_ns + interval_ns, gbi_now_ns() + interval_ns / 2);
    }
    sample(resources, end);
    gbi_scribe_end(&resources->scribe, end == BY_DESTROY ? "destroy" : "exit");
    (void)gbi_gpu_reader_await(&resources->reader, ENDING_PATIENCE_NS);
    gbi_lock(&resources->lock);
    resources->has_ended = true;
    gbi_condition_wake_all(&resources->changed);
    gbi_unlock(&resources->lock);
}

static void release(gbi_resources *resources)
{
    gbi_scribe_finish(&resources->scribe);
    gbi_survey_finish(&resources->survey);
    gbi_gpu_reader_finish(&resources->reader);
    gbi_report_finish(&resources->report);
    gbi_condition_finish(&resources->changed);
    gbi_mutex_finish(&resources->lock);
    gbi_mutex_finish(&resources->survey_lock);
    free(resources);
}

gb_status gbi_resources_start(gbi_devices *devices, gbi_rings *rings, const gbi_system *system,
                              gbi_resources **resources)
{
    gbi_context *context = devices->context;
    const char *file = context->policy->monitor.file;
    gbi_resources *made = calloc(1, sizeof *made);
    if (made == NULL) {
        return GBI_NO_MEMORY();
    }
    made->rings = rings;
    gbi_mutex_init(&made->lock);
    gbi_mutex_init(&made->survey_lock);
    gbi_condition_init(&made->changed);
    gbi_report_init(&made->report, &context->logger, strcmp(file, "none") != 0 ? file : NULL);
    gbi_gpu_reader_init(&made->reader, devices, system);
    gbi_gpu_reader_consult_books(&made->reader, made->instant.gpus, GB_WAIT_FOREVER);
    made->report.began_at_ns = made->instant.at_ns = gbi_now_ns();
    made->instant.process_cpu_ns = gbi_process_cpu_ns();
    gbi_survey_begin(&made->survey, system, context->policy->monitor.interval_ns, &made->instant);
    gb_status status = gbi_scribe_begin(&made->scribe, &made->survey, &made->report,
                                        context->policy->monitor.max_size_bytes);
    if (status == GB_OK) {
        status =
            gbi_thread_start(GBI_MONITOR_THREAD, &context->thread_model, run, made, &made->thread);
    }
    if (status != GB_OK) {
        release(made);
        return status;
    }
    *resources = made;
    return GB_OK;
}

gbi_report *gbi_resources_report(gbi_resources *resources)
{
    return &resources->report;
}

char *gbi_resources_summarize(gbi_resources *resources)
{
    gbi_lock(&resources->survey_lock);
    char *text = gbi_scribe_summarize(&resources->scribe);
    gbi_unlock(&resources->survey_lock);
    return text;
}

/* Exit is announced twice, and waits only once. */
static void stop(gbi_resources *resources, ending end, uint64_t deadline_ns)
{
    gbi_lock(&resources->lock);
    const bool waits = resources->end == GOING_ON || end == BY_DESTROY;
    resources->end = resources->end == GOING_ON ? end : resources->end;
    gbi_condition_wake_all(&resources->changed);
    while (waits && !resources->has_ended &&
           gbi_condition_wait(&resources->changed, &resources->lock, deadline_ns)) {
    }
    if (resources->has_ended && !resources->is_joined) {
        gbi_thread_join(resources->thread); /* it has let go of the lock for the last time */
        resources->is_joined = true;
    }
    gbi_unlock(&resources->lock);
}

void gbi_resources_stop(gbi_resources *resources)
{
    if (resources != NULL) {
        stop(resources, BY_DESTROY, GB_WAIT_FOREVER);
    }
}

void gbi_resources_stop_at_exit(gbi_resources *resources)
{
    /* A log function may exit, on the monitor's own thread. */
    if (resources != NULL && !gbi_thread_is_self(resources->thread)) {
        stop(resources, BY_EXIT, gbi_deadline_ns(ENDING_PATIENCE_NS));
    }
}

void gbi_resources_destroy(gbi_resources *resources)
{
    if (resources != NULL) {
        gbi_resources_stop(resources);
        release(resources);
    }
}
