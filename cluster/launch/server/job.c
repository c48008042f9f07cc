/* A request on its way through the worker's runtime, from its steps to its reply. */
#include "launch/server/job.h"

#include "launch/server/submit.h"

#include <gpubridge/event.h>

#include <stdlib.h>
#include <string.h>

static void note_failure(gbc_job_step *step, gb_status status)
{
    step->status = status;
    step->sentence = strdup(gb_last_error());
}

static void begin_reply(const gbc_job *job, gbc_writer *reply)
{
    gbc_reply_write(&(gbc_reply){.number = job->number, .slot = job->slot}, reply);
}

static gb_status make_room(gbc_job *job, const gbc_request *request)
{
    if (request->step_count > job->step_capacity) {
        gbc_job_step *steps = realloc(job->steps, request->step_count * sizeof *steps);
        if (!steps) {
            return gbc_out_of_memory();
        }
        job->steps = steps;
        job->step_capacity = request->step_count;
    }
    /* Downloads go straight into the reply, so it must not move while it is written. */
    begin_reply(job, &job->reply);
    gbc_put_room(&job->reply, request->reply_bytes - job->reply.size_bytes);
    return gbc_writer_check(&job->reply);
}

gb_status gbc_job_start(gbc_workspace *space, gbc_job *job, gbc_request *request)
{
    if (request->reply_bytes > space->most_message_bytes) {
        return gb_fail(GB_ERROR_LIMIT,
                       "the reply would have %" PRIu64 " bytes, and a message may have %u",
                       request->reply_bytes, space->most_message_bytes);
    }
    job->number = request->number;
    job->slot = request->slot;
    job->taken_ns = gbc_now_ns();
    job->spare_bytes = space->most_message_bytes - request->reply_bytes;
    GBC_TRY(make_room(job, request));
    begin_reply(job, &job->reply);
    gbc_step asked;
    for (job->step_count = 0; gbc_request_next(request, &asked); job->step_count++) {
        gbc_job_step *step = &job->steps[job->step_count];
        *step = (gbc_job_step){.download_bytes = asked.kind == GBC_STEP_DOWNLOAD
                                                     ? (uint32_t)asked.source.size_bytes
                                                     : 0};
        step->download = gbc_reply_add_success(&job->reply, step->download_bytes);
        const gb_status status = gbc_submit_step(space, job, &asked);
        if (status) {
            note_failure(step, status);
        }
    }
    return GB_OK;
}

gb_event *gbc_job_poll(gbc_job *job)
{
    /* The last is likely to end last, and so is the one to wait for. */
    for (uint32_t index = job->step_count; index-- > 0;) {
        gbc_job_step *step = &job->steps[index];
        const gb_status status = step->event ? gb_event_poll(step->event) : GB_OK;
        if (status == GB_NOT_READY) {
            return step->event;
        }
        if (status) {
            note_failure(step, status);
        }
        gb_event_release(step->event);
        step->event = NULL;
    }
    return NULL;
}

/* The runtime fails whatever reads a failed step's outputs, while a client takes a device's memory
 * to be plain bytes. So those that no later step has written become zeros. */
static void clear_failed_outputs(gbc_workspace *space, const gbc_job *job)
{
    for (size_t index = 0; index < space->claims.count; index++) {
        const gbc_claim *claim = &space->claims.items[index];
        if (claim->slot == job->slot && claim->writes && job->steps[claim->step].status) {
            const gbc_extent extent = gbc_extent_of(claim->place);
            gbc_move(&space->holdings.server->mover, space->tenant, NULL, &extent, NULL);
        }
    }
}

/* The reply was laid out as if all would go well. */
static void rewrite_reply(gbc_job *job)
{
    gbc_writer reply = {0};
    begin_reply(job, &reply);
    for (uint32_t index = 0; index < job->step_count; index++) {
        const gbc_job_step *step = &job->steps[index];
        if (step->status) {
            gbc_reply_add_failure(&reply, step->status,
                                  step->sentence ? step->sentence : gb_status_message(step->status),
                                  &job->spare_bytes);
            continue;
        }
        void *room = gbc_reply_add_success(&reply, step->download_bytes);
        if (room) {
            memcpy(room, step->download, step->download_bytes);
        }
    }
    gbc_writer_free(&job->reply);
    job->reply = reply;
}

static void forget_steps(gbc_workspace *space, gbc_job *job)
{
    gbc_claims_drop(&space->claims, job->slot);
    for (uint32_t index = 0; index < job->step_count; index++) {
        free(job->steps[index].sentence);
        free(job->steps[index].upload);
    }
    job->step_count = 0;
}

gb_status gbc_job_conclude(gbc_workspace *space, gbc_job *job)
{
    bool has_failure = false;
    for (uint32_t index = 0; index < job->step_count; index++) {
        has_failure |= job->steps[index].status != GB_OK;
    }
    if (has_failure && !space->is_broken) {
        clear_failed_outputs(space, job);
        rewrite_reply(job);
    }
    forget_steps(space, job);
    gbc_reply_set_elapsed(&job->reply, gbc_now_ns() - job->taken_ns);
    return space->is_broken ? gbc_out_of_memory() : gbc_writer_check(&job->reply);
}

void gbc_job_cancel(gbc_job *job)
{
    for (uint32_t index = job->step_count; index-- > 0;) {
        if (job->steps[index].event) {
            gb_event_cancel(job->steps[index].event);
        }
    }
}

void gbc_job_abandon(gbc_workspace *space, gbc_job *job)
{
    for (gb_event *event; (event = gbc_job_poll(job)) != NULL;) {
        gb_event_wait(event, GBC_SECOND);
    }
    forget_steps(space, job);
}

void gbc_job_free(gbc_job *job)
{
    free(job->steps);
    gbc_writer_free(&job->reply);
    job->steps = NULL;
    job->step_capacity = 0;
}
