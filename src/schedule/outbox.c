/* Fills a batch from a stream's backlog, with recordings in place of the runs that have one. */
#include "schedule/outbox.h"
#include "schedule/tracing.h"

gb_status gbi_outbox_create(gbi_outbox **outbox)
{
    *outbox = malloc(sizeof **outbox);
    return *outbox != NULL ? GB_OK : GBI_NO_MEMORY();
}

static void pack_slices(gbi_outbox *outbox, gbi_task *task)
{
    const gbi_launch *launch = &task->as.launch;
    const uint64_t count = gbi_slice_count(task);
    for (uint64_t i = launch->slices_sent; i < count && outbox->count < GBI_BATCH_COMMANDS; i++) {
        const gb_command *command = &launch->command;
        if (count > 1) {
            gb_command *slice = &outbox->slices[outbox->count];
            slice->kind = GB_COMMAND_LAUNCH;
            gbi_geometry_slice(task->device, &command->as.launch, i, &slice->as.launch);
            command = slice;
        }
        outbox->commands[outbox->count] = command;
        outbox->owners[outbox->count++] = task;
    }
}

void gbi_outbox_pack_groups(gbi_outbox *outbox, gbi_task *task, uint64_t end)
{
    const gbi_launch *launch = &task->as.launch;
    outbox->count = outbox->run_count = 0;
    outbox->launch_count = 1;
    outbox->is_cut = true;
    for (uint64_t begin = launch->transit.groups_sent;
         begin < end && outbox->count < GBI_BATCH_COMMANDS;) {
        gb_command *slice = &outbox->slices[outbox->count];
        slice->kind = GB_COMMAND_LAUNCH;
        gbi_geometry_box(task->device, &launch->command.as.launch, begin, end, &slice->as.launch);
        begin += gbi_geometry_group_count(&slice->as.launch);
        outbox->commands[outbox->count] = slice;
        outbox->owners[outbox->count++] = task;
    }
}

static bool goes_by_itself(const gbi_stream *stream, const gbi_task *task)
{
    return gbi_needs_care(stream, task) || gbi_trace_isolates(task);
}

/* The run that starts at `link`, as far as a batch of its own could take it. */
static gbi_load measure_run(const gbi_stream *stream, gbi_link *link, gbi_load most)
{
    const gbi_script_step *first = gbi_task_of_job(link)->as.launch.step;
    gbi_load run = {0};
    for (; link != NULL && run.launches < most.launches; link = link->next) {
        const gbi_task *task = gbi_task_of_job(link);
        const gbi_launch *launch = &task->as.launch;
        if (!gbi_is_recordable(stream, task) || goes_by_itself(stream, task) ||
            launch->step->script != first->script || launch->step != first + run.launches ||
            run.predicted_ns + launch->predicted_ns > most.predicted_ns) {
            break;
        }
        run.launches++;
        run.predicted_ns += launch->predicted_ns;
    }
    return run;
}

/* Gives the link after the run. */
static gbi_link *pack_run(gbi_outbox *outbox, gbi_stream *stream, gbi_link *link, size_t count)
{
    gbi_run run = {.first = outbox->count, .count = count};
    for (size_t i = 0; i < count; i++, link = link->next) {
        gbi_task *task = gbi_task_of_job(link);
        outbox->commands[outbox->count] = &task->as.launch.command;
        outbox->owners[outbox->count++] = task;
    }
    run.recording = gbi_recording_for(stream, outbox->owners + run.first, count);
    if (run.recording != NULL) {
        outbox->runs[outbox->run_count++] = run;
    }
    return link;
}

/* A run is not cut to fill a batch, or it would seldom be the same twice. */
void gbi_outbox_pack(gbi_outbox *outbox, gbi_stream *stream, gbi_task *first, gbi_load most,
                     bool may_record)
{
    gbi_load packed = {0};
    outbox->count = outbox->run_count = 0;
    outbox->is_cut = false;
    for (gbi_link *link = &first->job.link; link != NULL;) {
        gbi_task *task = gbi_task_of_job(link);
        gbi_script_step *step = task->as.launch.step;
        gbi_load next = {0};
        if (step != NULL && may_record && gbi_hooks(stream->device)->record != NULL) {
            next = measure_run(stream, link, most);
        }
        next = next.launches > 1 ? next : (gbi_load){1, task->as.launch.predicted_ns};
        if (packed.launches != 0 &&
            (packed.predicted_ns + next.predicted_ns > most.predicted_ns ||
             packed.launches + next.launches > most.launches ||
             outbox->count + next.launches > GBI_BATCH_COMMANDS || goes_by_itself(stream, task))) {
            break;
        }
        if (step != NULL) {
            step->script->passes += step == step->script->steps;
        }
        if (next.launches > 1) {
            link = pack_run(outbox, stream, link, (size_t)next.launches);
        } else {
            pack_slices(outbox, task);
            link = goes_by_itself(stream, task) ? NULL : link->next;
        }
        packed.launches += next.launches;
        packed.predicted_ns += next.predicted_ns;
    }
    outbox->launch_count = (uint32_t)packed.launches;
}

size_t gbi_outbox_put_in_recordings(gbi_outbox *outbox, gbi_stream *stream)
{
    size_t count = 0;
    gbi_run *run = outbox->runs;
    for (size_t i = 0; i < outbox->count; i++) {
        const gb_command *command = outbox->commands[i];
        if (run != outbox->runs + outbox->run_count && run->first == i) {
            if (gbi_recording_make(run->recording, stream, outbox->owners + i,
                                   outbox->commands + i)) {
                command = &run->recording->command;
                i += run->count - 1;
            } else {
                run->recording = NULL;
            }
            run++;
        }
        outbox->commands[count++] = command;
    }
    return count;
}

size_t gbi_outbox_count_accepted(const gbi_outbox *outbox, gbi_stream *stream, size_t taken)
{
    size_t accepted = taken;
    for (const gbi_run *run = outbox->runs; run != outbox->runs + outbox->run_count; run++) {
        gbi_launch *first = &outbox->owners[run->first]->as.launch;
        if (run->recording != NULL && run->first < accepted) {
            accepted += run->count - 1;
            first->recorded_count = (uint32_t)run->count;
            gbi_recording_count_use(run->recording, first->step->script);
        } else if (run->recording != NULL && run->first == accepted) {
            gbi_recording_retire(stream, run->recording); /* it may be the cause */
        }
    }
    return accepted;
}
