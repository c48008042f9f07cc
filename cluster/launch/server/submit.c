/* Checks one step against what its client has, and gives it to the runtime. */
#include "launch/server/submit.h"

#include <gpubridge/backend.h>
#include <gpubridge/event.h>

#include <stdlib.h>
#include <string.h>

enum { VALUE_ALIGNMENT_BYTES = 64 };

/* The bytes that a step uses. */
typedef struct uses {
    gbc_place places[GB_MAX_ARGS];
    uint32_t written; /* a bit for each */
    uint32_t count;
} uses;

static gb_status add_use(const gbc_workspace *space, uses *used, const gbc_span *span, bool writes)
{
    GBC_TRY(gbc_holdings_find_place(&space->holdings, span, &used->places[used->count]));
    used->written |= (uint32_t)writes << used->count++;
    return GB_OK;
}

/* One that has nothing to wait for is done on this thread, straight from or into the message. */
static gb_status upload(gbc_workspace *space, gbc_job_step *step, const gbc_step *asked, uses *used)
{
    GBC_TRY(add_use(space, used, &asked->target, true));
    const gbc_extent to = gbc_extent_of(used->places[0]);
    if (gbc_claims_conflict(&space->claims, used->places[0], true)) {
        step->upload = malloc(to.size_bytes);
        if (!step->upload) {
            return gbc_out_of_memory();
        }
        memcpy(step->upload, asked->bytes, to.size_bytes);
        const gb_status status =
            gb_buffer_write_region(to.buffer,
                                   GB_DESC(gb_region, .offset_bytes = to.offset_bytes,
                                           .row_bytes = to.size_bytes, .rows = 1),
                                   step->upload, &step->event);
        if (status != GB_ERROR_BUSY) {
            return status;
        }
    }
    return gb_buffer_write(to.buffer, to.offset_bytes, asked->bytes, to.size_bytes);
}

static gb_status download(gbc_workspace *space, gbc_job_step *step, const gbc_step *asked,
                          uses *used)
{
    GBC_TRY(add_use(space, used, &asked->source, false));
    const gbc_extent from = gbc_extent_of(used->places[0]);
    if (gbc_claims_conflict(&space->claims, used->places[0], false)) {
        const gb_status status =
            gb_buffer_read_region(from.buffer,
                                  GB_DESC(gb_region, .offset_bytes = from.offset_bytes,
                                          .row_bytes = from.size_bytes, .rows = 1),
                                  step->download, &step->event);
        if (status != GB_ERROR_BUSY) {
            return status;
        }
    }
    return gb_buffer_read(from.buffer, from.offset_bytes, step->download, from.size_bytes);
}

static gb_status zero(gbc_workspace *space, gbc_job_step *step, const gbc_step *asked, uses *used)
{
    GBC_TRY(add_use(space, used, &asked->target, true));
    gbc_place *place = &used->places[0];
    if (place->begin >= place->block->written_end) {
        used->count = 0;
        return GB_OK;
    }
    const gbc_extent to = gbc_extent_of(*place);
    return gbc_move(&space->holdings.server->mover, space->tenant, NULL, &to, &step->event);
}

static gb_status copy(gbc_workspace *space, gbc_job_step *step, const gbc_step *asked, uses *used)
{
    GBC_TRY(add_use(space, used, &asked->source, false));
    GBC_TRY(add_use(space, used, &asked->target, true));
    if (gbc_places_overlap(used->places[0], used->places[1])) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "a copy's source and its target overlap");
    }
    const gbc_extent from = gbc_extent_of(used->places[0]);
    const gbc_extent to = gbc_extent_of(used->places[1]);
    return gbc_move(&space->holdings.server->mover, space->tenant, &from, &to, &step->event);
}

/* A launch's arguments, and what they point to. */
typedef struct arguments {
    /* A shape or plan function may read a value through a pointer of its type. */
    _Alignas(VALUE_ALIGNMENT_BYTES)
        uint8_t values[GB_MAX_ARG_BYTES + GB_MAX_ARGS * VALUE_ALIGNMENT_BYTES];
    size_t value_bytes;
    gb_arg args[GB_MAX_ARGS];
    gb_buffer *views[GB_MAX_ARGS];
    uint32_t view_count;
} arguments;

static gb_status make_value(arguments *made, const gbc_arg *asked, gb_arg *arg)
{
    const size_t size_bytes = asked->span.size_bytes;
    *arg = (gb_arg){.kind = GB_ARG_VALUE, .type = asked->type, .size_bytes = size_bytes};
    if (asked->type != GB_TYPE_BYTES) {
        memcpy(&arg->as, asked->bytes, size_bytes); /* the decoder has matched it to the type */
        return GB_OK;
    }
    if (size_bytes > sizeof made->values - made->value_bytes) {
        return gb_fail(GB_ERROR_LIMIT, "the arguments come to more than %d bytes",
                       GB_MAX_ARG_BYTES);
    }
    arg->as.bytes = memcpy(made->values + made->value_bytes, asked->bytes, size_bytes);
    made->value_bytes +=
        (size_bytes + VALUE_ALIGNMENT_BYTES - 1) / VALUE_ALIGNMENT_BYTES * VALUE_ALIGNMENT_BYTES;
    return GB_OK;
}

static gb_status make_buffer(const gbc_workspace *space, arguments *made, const gbc_arg *asked,
                             bool writes, uses *used, gb_arg *arg)
{
    gb_buffer *buffer = space->holdings.server->empty;
    if (asked->span.size_bytes > 0) {
        GBC_TRY(add_use(space, used, &asked->span, writes));
        const gbc_extent part = gbc_extent_of(used->places[used->count - 1]);
        GBC_TRY(gb_buffer_view(part.buffer, part.offset_bytes, part.size_bytes, &buffer));
        made->views[made->view_count++] = buffer;
    }
    *arg = asked->is_overwritten ? gb_arg_output(buffer) : gb_arg_buffer(buffer);
    return GB_OK;
}

static gb_status make_arguments(const gbc_workspace *space, const gbc_step *asked,
                                uint32_t written_args, arguments *made, uses *used)
{
    for (uint32_t index = 0; index < asked->arg_count; index++) {
        const gbc_arg *given = &asked->args[index];
        gb_arg *arg = &made->args[index];
        if (given->kind == GB_ARG_VALUE) {
            GBC_TRY(make_value(made, given, arg));
        } else if (given->kind == GB_ARG_BUFFER) {
            GBC_TRY(make_buffer(space, made, given, written_args >> index & 1, used, arg));
        } else {
            *arg = (gb_arg){.kind = given->kind, .size_bytes = given->span.size_bytes};
        }
    }
    return GB_OK;
}

/* The runtime checks the range, and each argument against the signature. */
static gb_status launch(gbc_workspace *space, gbc_job_step *step, const gbc_step *asked, uses *used)
{
    gbc_loaded_kernel *loaded = NULL;
    GBC_TRY(gbc_holdings_find_kernel(&space->holdings, asked->kernel, &loaded));
    arguments made;
    made.value_bytes = 0;
    made.view_count = 0;
    gb_status status = make_arguments(space, asked, loaded->written_args, &made, used);
    if (status == GB_OK) {
        status = gb_launch_for_client(loaded->kernel,
                                      GB_DESC(gb_launch_desc, .range = asked->range,
                                              .priority = asked->priority, .tenant = space->tenant),
                                      made.args, asked->arg_count, &step->event);
    }
    for (uint32_t index = 0; index < made.view_count; index++) {
        gb_buffer_release(made.views[index]);
    }
    return status;
}

static gb_status dispatch(gbc_workspace *space, gbc_job_step *step, const gbc_step *asked,
                          uses *used)
{
    gbc_holdings *holdings = &space->holdings;
    switch (asked->kind) {
    case GBC_STEP_ALLOCATE:
        return gbc_holdings_allocate(holdings, asked->target.handle, asked->target.size_bytes);
    case GBC_STEP_FREE:
        return gbc_holdings_free(holdings, asked->target.handle);
    case GBC_STEP_LOAD:
        return gbc_holdings_load(holdings, asked->kernel, asked->id, asked->signature);
    case GBC_STEP_UNLOAD:
        return gbc_holdings_unload(holdings, asked->kernel);
    case GBC_STEP_UPLOAD:
        return upload(space, step, asked, used);
    case GBC_STEP_DOWNLOAD:
        return download(space, step, asked, used);
    case GBC_STEP_ZERO:
        return zero(space, step, asked, used);
    case GBC_STEP_COPY:
        return copy(space, step, asked, used);
    case GBC_STEP_LAUNCH:
        return launch(space, step, asked, used);
    }
    return gb_fail(GB_ERROR_UNSUPPORTED, "the worker takes no step of kind %d", asked->kind);
}

static gb_status record_uses(gbc_workspace *space, const gbc_job *job, const uses *used,
                             bool is_done)
{
    for (uint32_t index = 0; index < used->count; index++) {
        const gbc_place place = used->places[index];
        if (used->written >> index & 1) {
            place.block->written_end =
                place.end > place.block->written_end ? place.end : place.block->written_end;
            GBC_TRY(gbc_claims_supersede(&space->claims, place));
        }
    }
    for (uint32_t index = 0; index < used->count && !is_done; index++) {
        GBC_TRY(gbc_claims_add(&space->claims, (gbc_claim){.place = used->places[index],
                                                           .slot = job->slot,
                                                           .step = (uint8_t)job->step_count,
                                                           .writes = used->written >> index & 1}));
    }
    return GB_OK;
}

gb_status gbc_submit_step(gbc_workspace *space, gbc_job *job, const gbc_step *asked)
{
    gbc_job_step *step = &job->steps[job->step_count];
    uses used;
    used.written = 0;
    used.count = 0;
    GBC_TRY(dispatch(space, step, asked, &used));
    if (step->event && gb_event_poll(step->event) == GB_OK) {
        gb_event_release(step->event);
        step->event = NULL;
    }
    space->is_broken |= record_uses(space, job, &used, !step->event) != GB_OK;
    return GB_OK;
}
