/* Opens devices, and compiles, loads and unloads kernels, on threads that no launch runs on. */
#include "schedule/loader.h"

#include "catalog/program.h"
#include "schedule/retry.h"
#include "schedule/stream.h"
#include "schedule/tracing.h"

/* A device that would not open, perhaps because another program had its memory, is left this long.
 */
#define RETRY_AFTER_NS UINT64_C(1000000000)

void gbi_enter_job(gbi_scheduler *scheduler)
{
    gbi_lock(&scheduler->context->lock);
    gbi_sit_out_pause(scheduler);
    scheduler->driver_activity++;
}

void gbi_leave_job(gbi_scheduler *scheduler)
{
    scheduler->driver_activity--;
    gbi_settle(scheduler, NULL);
    scheduler->loader_jobs--;
    gbi_condition_wake_all(&scheduler->changed);
    gbi_unlock(&scheduler->context->lock);
}

gb_status gbi_post_job(gbi_scheduler *scheduler, gbi_job *job, void (*run)(gbi_job *job))
{
    job->run = run;
    GBI_TRY(gbi_workers_post(&scheduler->loaders, job));
    scheduler->loader_jobs++;
    return GB_OK;
}

static gb_status open_and_load(gbi_program *program)
{
    if (!gbi_is_cpu(program->device)) {
        GBI_TRY(gbi_stream_open(program->device->stream));
    }
    return gbi_program_load(program);
}

static void run_load(gbi_job *job)
{
    gbi_program *program = GBI_CONTAINER(job, gbi_program, load_job);
    gbi_scheduler *scheduler = program->device->stream->scheduler;
    gbi_enter_job(scheduler);
    const uint64_t start_ns = gbi_now_ns();
    const gb_status status = open_and_load(program);
    gbi_trace_compile(program, start_ns, status);
    if (status != GB_OK) {
        gb_fail(status, "cannot load '%s' on %s", program->kernel->id, gb_last_error());
        program->retry_at_ns = gbi_now_ns() + RETRY_AFTER_NS;
    }
    gbi_failure_replace(&program->failure, status != GB_OK ? gbi_failure_capture(status) : NULL);
    if (program->failure != NULL) {
        /* Such a device is asked for every kernel, and is not meant to have them all. */
        const bool is_usual = status == GB_ERROR_NOT_FOUND && gbi_runs_by_id(program->device);
        gbi_log(&scheduler->context->logger, GBI_LOG_CATALOG, is_usual ? GB_LOG_INFO : GB_LOG_WARN,
                "%s", program->failure->sentence);
    }
    program->is_loading = false;
    for (gbi_link *link; (link = gbi_list_pop(&program->waiting_tasks)) != NULL;) {
        gbi_task *task = gbi_task_of_job(link);
        task->state = GBI_TASK_WAITING;
        task->line = NULL;
        if (program->failure != NULL) {
            gbi_retry_preparing(task, program->device, gbi_failure_retain(program->failure));
        } else {
            gbi_make_ready(task);
        }
    }
    gbi_kernel_release(program->kernel);
    gbi_leave_job(scheduler);
}

gb_status gbi_load(gbi_scheduler *scheduler, gbi_program *program)
{
    if (!program->is_loading) {
        GBI_TRY(gbi_post_job(scheduler, &program->load_job, run_load));
        program->is_loading = true;
        program->kernel->references++;
    }
    return GB_OK;
}

void gbi_load_when_worthwhile(gbi_scheduler *scheduler, gbi_program *program)
{
    if (program->failure == NULL || gbi_now_ns() >= program->retry_at_ns) {
        (void)gbi_load(scheduler, program); /* the next launch tries again */
    }
}

static gb_status load_all(gbi_scheduler *scheduler, gb_kernel *kernel, gbi_device_set set)
{
    gbi_end_pause(scheduler);
    for (gbi_device_set rest = set & ~kernel->loaded & ~kernel->broken; rest != 0;
         rest &= rest - 1) {
        GBI_TRY(gbi_load(scheduler, kernel->programs[gbi_first_index(rest)]));
    }
    const gbi_program *failed = NULL;
    for (gbi_device_set rest = set; rest != 0; rest &= rest - 1) {
        const gbi_program *program = kernel->programs[gbi_first_index(rest)];
        while (program->is_loading) {
            gbi_condition_wait(&scheduler->changed, &scheduler->context->lock, GB_WAIT_FOREVER);
        }
        failed = failed == NULL && program->failure != NULL ? program : failed;
    }
    return failed != NULL ? gbi_failure_raise(failed->failure) : GB_OK;
}

gb_status gbi_load_and_wait(gbi_scheduler *scheduler, gb_kernel *kernel, gbi_device_set set)
{
    for (uint64_t failed_attempts = 1;; failed_attempts++) {
        const gb_status status = load_all(scheduler, kernel, set);
        if (!gbi_may_pass(status) || !gbi_sit_out_backoff(scheduler, failed_attempts)) {
            return status;
        }
    }
}

static void run_sweep(gbi_job *job)
{
    gbi_scheduler *scheduler = GBI_CONTAINER(job, gbi_scheduler, sweep_job);
    gbi_enter_job(scheduler);
    gbi_catalog_sweep(scheduler->catalog);
    scheduler->is_sweeping = false;
    gbi_leave_job(scheduler);
}

void gbi_sweep_in_background(gbi_scheduler *scheduler)
{
    if (!scheduler->is_sweeping) {
        scheduler->is_sweeping = gbi_post_job(scheduler, &scheduler->sweep_job, run_sweep) == GB_OK;
    }
}
