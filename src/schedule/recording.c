/* Decides which runs of a script's steps are worth recording, and keeps the recordings. */
#include "schedule/recording.h"

#include "device/quiet.h"
#include "schedule/loader.h"

/* A run that has not come for this many passes was cut by chance, as by a checkpoint. */
#define LONGEST_ABSENCE 2

#define MOST_IDENTITY_WORDS (1 + 2 * GB_MAX_ARGS)

static gbi_recording *recording_of(gbi_link *link)
{
    return GBI_CONTAINER(link, gbi_recording, link);
}

bool gbi_is_recordable(const gbi_stream *stream, const gbi_task *task)
{
    const gbi_launch *launch = &task->as.launch;
    if (launch->step == NULL || launch->step->script->device != stream->device) {
        return false;
    }
    const gb_variant_desc *variant = launch->program->source.variant;
    return (variant == NULL || variant->kind != GB_VARIANT_HOST_FUNCTION) &&
           gbi_geometry_slice_count(stream->device, &launch->command.as.launch) == 1;
}

/* All that can differ between two launches of a step on a device. A driver may give a new block the
 * address and the handle of one that has been freed, so blocks go by their serial numbers. */
static size_t identify(const gbi_task *task, uint64_t *words)
{
    size_t count = 0;
    words[count++] = (uintptr_t)task->as.launch.command.as.launch.kernel;
    GBI_EACH_USE (use, task->uses) {
        const gbi_chunk *chunk = use->replica->chunk;
        words[count++] = chunk != NULL ? chunk->block->serial : use->storage->wrap->serial;
        words[count++] = use->replica->offset_bytes;
    }
    return count;
}

static bool stands_for(const gbi_recording *recording, gbi_task *const *tasks, size_t count)
{
    if (recording == NULL || recording->count != count) {
        return false;
    }
    const uint64_t *kept = recording->identity;
    uint64_t difference = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t words[MOST_IDENTITY_WORDS];
        const size_t word_count = identify(tasks[i], words);
        for (size_t k = 0; k < word_count; k++) {
            difference |= words[k] ^ *kept++;
        }
    }
    return difference == 0;
}

/* A collision costs only a recording that was not worth making. */
static uint64_t hash_run(gbi_task *const *tasks, size_t count, size_t *word_count)
{
    uint64_t hash = count;
    for (size_t i = 0; i < count; i++) {
        uint64_t words[MOST_IDENTITY_WORDS];
        const size_t own_count = identify(tasks[i], words);
        for (size_t k = 0; k < own_count; k++) {
            hash = (hash ^ words[k] ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
        }
        *word_count += own_count;
    }
    return hash | 1;
}

static gbi_recording *start_recording(gbi_stream *stream, gbi_task *const *tasks, size_t count)
{
    gbi_script_step *first = tasks[0]->as.launch.step;
    size_t word_count = 0;
    const gbi_sighting before = first->sighting;
    first->sighting = (gbi_sighting){hash_run(tasks, count, &word_count), first->script->passes};
    if (before.hash != first->sighting.hash ||
        before.pass + LONGEST_ABSENCE < first->sighting.pass) {
        return NULL;
    }
    gbi_recording *recording = calloc(1, sizeof *recording + word_count * sizeof(uint64_t));
    if (recording == NULL) {
        return NULL;
    }
    if (first->recording != NULL) {
        gbi_recording_retire(stream, first->recording);
    }
    for (size_t i = 0, filled = 0; i < count; i++) {
        filled += identify(tasks[i], recording->identity + filled);
    }
    recording->first = first;
    recording->count = count;
    recording->command.kind = GB_COMMAND_RECORDING;
    gbi_list_append(&stream->recordings, &recording->link);
    return first->recording = recording;
}

gbi_recording *gbi_recording_for(gbi_stream *stream, gbi_task *const *tasks, size_t count)
{
    gbi_script_step *first = tasks[0]->as.launch.step;
    gbi_recording *recording = stands_for(first->recording, tasks, count)
                                   ? first->recording
                                   : start_recording(stream, tasks, count);
    if (recording != NULL) {
        first->sighting = (gbi_sighting){0};
        recording->last_batch = stream->channels[GBI_MAIN].sent + 1;
    }
    return recording;
}

static bool conflict(gbi_uses earlier, gbi_uses later)
{
    GBI_EACH_USE (one, earlier) {
        GBI_EACH_USE (other, later) {
            if (one->storage == other->storage && gbi_ranges_overlap(one->range, other->range) &&
                (gbi_use_writes(one) || gbi_use_writes(other))) {
                return true;
            }
        }
    }
    return false;
}

static void find_stages(gbi_task *const *tasks, size_t count, bool *joins_stage)
{
    for (size_t i = 0, stage = 0; i < count; i++) {
        joins_stage[i] = i != 0;
        for (size_t earlier = stage; earlier < i && joins_stage[i]; earlier++) {
            joins_stage[i] = !conflict(tasks[earlier]->uses, tasks[i]->uses);
        }
        stage = joins_stage[i] ? stage : i;
    }
}

bool gbi_recording_make(gbi_recording *recording, gbi_stream *stream, gbi_task *const *tasks,
                        const gb_command *const *commands)
{
    if (recording->is_tried) {
        return recording->is_made;
    }
    bool joins_stage[GBI_BATCH_COMMANDS];
    find_stages(tasks, recording->count, joins_stage);
    const gb_recording_desc desc = {.struct_size = sizeof desc,
                                    .commands = commands,
                                    .command_count = recording->count,
                                    .joins_stage = joins_stage};
    gbi_forget_error();
    recording->is_tried = true;
    /* After a loss the submission that follows fails in the same way. */
    recording->is_made = gbi_device_record(stream->device, stream->channels[GBI_MAIN].queue, &desc,
                                           &recording->command.as.recording) == GB_OK;
    if (!recording->is_made) {
        gbi_log(&stream->device->context->logger, GBI_LOG_SCHEDULE, GB_LOG_INFO,
                "%s sends %zu launches of a sequence one by one: %s", stream->device->selector,
                recording->count, gb_last_error());
    }
    return recording->is_made;
}

void gbi_recording_count_use(gbi_recording *recording, gbi_script *script)
{
    if (script->stats != NULL) {
        script->stats->recordings += !recording->is_counted;
        script->stats->recorded_launches += recording->count;
    }
    recording->is_counted = true;
}

void gbi_recording_retire(gbi_stream *stream, gbi_recording *recording)
{
    if (recording->first != NULL) {
        recording->first->recording = NULL;
        recording->first = NULL;
        gbi_list_remove(&stream->recordings, &recording->link);
        gbi_list_append(&stream->stale_recordings, &recording->link);
    }
}

void gbi_recording_forget(gbi_script_step *step)
{
    if (step->recording != NULL) {
        gbi_stream *stream = step->script->device->stream;
        step->recording->last_batch = 0;
        gbi_recording_retire(stream, step->recording);
        gbi_recordings_tidy(stream);
    }
}

/* It may unlock. */
static void destroy_all(gbi_stream *stream, gbi_list *recordings)
{
    gb_device *device = stream->device;
    for (gbi_link *link; (link = gbi_list_pop(recordings)) != NULL;) {
        gbi_recording *recording = recording_of(link);
        if (recording->is_made) {
            gbi_unlock(&device->context->lock);
            gbi_device_free_recording(device, recording->command.as.recording);
            gbi_lock(&device->context->lock);
        }
        free(recording);
    }
}

static gbi_recording *find_unnamed(const gbi_stream *stream)
{
    GBI_LIST_EACH (link, &stream->stale_recordings) {
        if (recording_of(link)->last_batch <= stream->channels[GBI_MAIN].waited) {
            return recording_of(link);
        }
    }
    return NULL;
}

static void tidy(gbi_job *job)
{
    gbi_stream *stream = GBI_CONTAINER(job, gbi_stream, tidy_job);
    gbi_enter_job(stream->scheduler);
    gbi_list unnamed = {0};
    for (gbi_recording *recording; (recording = find_unnamed(stream)) != NULL;) {
        gbi_list_remove(&stream->stale_recordings, &recording->link);
        gbi_list_append(&unnamed, &recording->link);
    }
    destroy_all(stream, &unnamed);
    stream->is_tidying = false;
    gbi_recordings_tidy(stream); /* more may have come meanwhile */
    gbi_leave_job(stream->scheduler);
}

void gbi_recordings_tidy(gbi_stream *stream)
{
    if (!stream->is_tidying && find_unnamed(stream) != NULL) {
        stream->is_tidying = gbi_post_job(stream->scheduler, &stream->tidy_job, tidy) == GB_OK;
    }
}

static void retire_all(gbi_stream *stream)
{
    while (!gbi_list_is_empty(&stream->recordings)) {
        gbi_recording_retire(stream, recording_of(stream->recordings.first));
    }
}

void gbi_recordings_start_over(gbi_stream *stream)
{
    retire_all(stream);
    GBI_LIST_EACH (link, &stream->stale_recordings) {
        recording_of(link)->last_batch = 0;
    }
    gbi_recordings_tidy(stream);
}

void gbi_recordings_close(gbi_stream *stream)
{
    retire_all(stream);
    destroy_all(stream, &stream->stale_recordings);
}
