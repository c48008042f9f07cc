/* Moves bytes between the host and one device: by memcpy where its memory is mapped, by the
 * driver where that takes host pointers, and otherwise through pinned staging memory. */
#include "memory/lane.h"

#include "device/clock.h"
#include "device/quiet.h"

#include <string.h>

/* Staging is two halves: the host fills or drains one while the device copies the other. */
#define STAGING_HALF_BYTES (4 * GBI_MIB)

/* One core cannot keep up with a PCIe link, so large host copies are shared out in these pieces. */
#define HOST_PIECE_BYTES (512 * GBI_KIB)

/* Of the copy that the calling thread is doing. Each thread waits for its own batches. */
static _Thread_local struct copy_timing {
    bool is_on;
    uint32_t ended_batches;
    uint64_t sent_at_ns;   /* of the first batch */
    gb_batch_times device; /* from the first batch's start to the last one's end */
    gb_batch_times host;   /* the same on the host's clock, or all zeros */
} timing;

typedef struct host_copy {
    char *destination;
    const char *source;
    uint64_t size_bytes;
} host_copy;

static void copy_piece(void *user, uint64_t index)
{
    const host_copy *copy = user;
    const uint64_t offset = index * HOST_PIECE_BYTES;
    const size_t size_bytes = (size_t)gbi_min(HOST_PIECE_BYTES, copy->size_bytes - offset);
    if (copy->source != NULL) {
        memcpy(copy->destination + offset, copy->source + offset, size_bytes);
    } else {
        memset(copy->destination + offset, 0, size_bytes);
    }
}

void gbi_host_copy(gbi_context *context, void *destination, const void *source, uint64_t size_bytes)
{
    const uintptr_t to = (uintptr_t)destination;
    const uintptr_t from = (uintptr_t)source;
    if (source != NULL &&
        (size_bytes <= 2 * HOST_PIECE_BYTES || (to < from ? from - to : to - from) < size_bytes)) {
        memmove(destination, source, (size_t)size_bytes);
        return;
    }
    host_copy copy = {destination, source, size_bytes};
    gbi_workers_parallel_for(&context->cpu_workers, gbi_divide_up(size_bytes, HOST_PIECE_BYTES),
                             copy_piece, &copy);
}

void gbi_lane_init(gbi_lane *lane, gb_device *device)
{
    *lane = (gbi_lane){.device = device};
    gbi_mutex_init(&lane->lock);
    gbi_mutex_init(&lane->wait_lock);
}

void gbi_lane_finish(gbi_lane *lane)
{
    if (lane->has_queue) {
        gbi_device_destroy_queue(lane->device, lane->queue);
    }
    if (lane->has_old_queue) {
        gbi_device_destroy_queue(lane->device, lane->old_queue);
    }
    if (lane->staging.size_bytes != 0) {
        gbi_device_free(lane->device, &lane->staging);
    }
    gbi_mutex_finish(&lane->wait_lock);
    gbi_mutex_finish(&lane->lock);
}

static gb_status given_up(void)
{
    return GBI_FAIL(GB_ERROR_DEVICE_LOST, "it has stopped answering");
}

static gb_status submit(gbi_lane *lane, gb_command_kind kind, gb_copy_command copy)
{
    const gb_backend *hooks = gbi_hooks(lane->device);
    if (lane->device->is_abandoned) {
        return given_up();
    }
    if (!lane->has_queue) {
        GBI_TRY(gbi_device_create_queue(lane->device, GB_QUEUE_COPY,
                                        lane->is_timed ? GB_QUEUE_TIMED : 0, &lane->queue));
        lane->has_queue = true;
    }
    const gb_command command = {.kind = kind, .as.copy = copy};
    const gb_command *const commands[] = {&command};
    if (timing.is_on && timing.sent_at_ns == 0) {
        timing.sent_at_ns = gbi_now_ns();
    }
    const gb_batch batch = {.struct_size = sizeof batch,
                            .flags = timing.is_on ? GB_BATCH_TIMED : 0,
                            .value = lane->submitted + 1,
                            .commands = commands,
                            .command_count = 1};
    size_t accepted = 0;
    const gb_status status = hooks->submit(lane->queue, &batch, &accepted);
    lane->submitted += accepted != 0;
    return status;
}

/* A first batch with no timestamps leaves the whole copy with none. */
static void add_times(gbi_lane *lane, gb_batch_times times)
{
    const bool is_first = timing.ended_batches++ == 0;
    if (is_first || timing.host.end_ns != 0) {
        timing.device.start_ns = is_first ? times.start_ns : timing.device.start_ns;
        timing.device.end_ns = times.end_ns;
        times = timing.device;
        timing.host =
            gbi_move_to_host_clock(&lane->clock_offset_ns, timing.sent_at_ns, gbi_now_ns(), &times)
                ? times
                : (gb_batch_times){0};
    }
}

static gb_status wait_for(gbi_lane *lane, uint64_t value)
{
    gb_device *device = lane->device;
    bool is_given_up = false;
    for (uint64_t unanswered_ns = 0; !device->is_abandoned && !is_given_up;) {
        gb_batch_times times = {0};
        const gb_status status = gbi_hooks(device)->wait(lane->queue, value, GBI_WAIT_SLICE_NS,
                                                         timing.is_on ? &times : NULL);
        if (status == GB_OK && timing.is_on) {
            add_times(lane, times);
        }
        if (status != GB_NOT_READY) {
            return status;
        }
        unanswered_ns += GBI_WAIT_SLICE_NS;
        gbi_lock(&device->context->lock);
        is_given_up = device->remote.is_given_up;
        if (unanswered_ns >= device->context->policy->health.hang_time_ns &&
            !gbi_is_remote(device)) {
            gbi_device_hung(device, unanswered_ns);
        }
        gbi_unlock(&device->context->lock);
    }
    if (gbi_hooks(device)->abandon != NULL) {
        gbi_hooks(device)->abandon(lane->queue);
    }
    return given_up();
}

/* Waits until no more than `left` batches are outstanding. */
static gb_status drain_to(gbi_lane *lane, uint64_t left)
{
    while (lane->submitted - lane->waited > left) {
        GBI_TRY(wait_for(lane, ++lane->waited));
    }
    return GB_OK;
}

/* Trades `lock`, under which one command was submitted with `status`, for `wait_lock`, and waits.
 * The next copy is submitted meanwhile, so the link does not fall idle between the two. */
static gb_status await_own(gbi_lane *lane, gb_status status)
{
    const uint64_t value = lane->submitted;
    gbi_lock(&lane->wait_lock);
    gbi_unlock(&lane->lock);
    const gb_status outcome = lane->waited != value ? wait_for(lane, ++lane->waited) : GB_OK;
    return outcome != GB_OK ? outcome : status;
}

static gb_status run_command(gbi_lane *lane, gb_command_kind kind, gb_copy_command copy)
{
    gbi_lock(&lane->lock);
    const gb_status status = await_own(lane, submit(lane, kind, copy));
    gbi_unlock(&lane->wait_lock);
    return status;
}

static void take_whole(gbi_lane *lane)
{
    gbi_lock(&lane->lock);
    gbi_lock(&lane->wait_lock);
}

/* With both locks. A lane that cannot have a timed queue goes on with the one that it has. */
static void change_to_timed_queue(gbi_lane *lane)
{
    void *queue = NULL;
    if (!lane->has_queue) {
        lane->is_timed = true;
    } else if (!lane->device->is_abandoned &&
               gbi_device_create_queue(lane->device, GB_QUEUE_COPY, GB_QUEUE_TIMED, &queue) ==
                   GB_OK) {
        lane->is_timed = lane->has_old_queue = true;
        lane->old_queue = lane->queue;
        lane->queue = queue;
        lane->submitted = lane->waited = 0;
    }
}

void gbi_lane_begin_timing(gbi_lane *lane)
{
    if (!lane->was_asked_for_times && (lane->device->desc.capabilities & GB_CAP_TIMESTAMPS)) {
        take_whole(lane);
        if (!lane->was_asked_for_times) {
            change_to_timed_queue(lane);
            lane->was_asked_for_times = true;
        }
        gbi_unlock(&lane->wait_lock);
        gbi_unlock(&lane->lock);
    }
    timing = (struct copy_timing){.is_on = lane->is_timed};
}

bool gbi_lane_end_timing(gb_batch_times *times)
{
    timing.is_on = false;
    if (timing.host.end_ns != 0) {
        *times = timing.host;
    }
    return timing.host.end_ns != 0;
}

/* Ends a long staged copy that has come to `status`, with nothing outstanding whatever went wrong.
 */
static gb_status conclude(gbi_lane *lane, gb_status status)
{
    if (status == GB_OK) {
        status = drain_to(lane, 0);
    }
    while (lane->submitted != lane->waited) {
        const gb_status later = drain_to(lane, 0);
        status = later != GB_OK ? later : status;
    }
    gbi_unlock(&lane->wait_lock);
    gbi_unlock(&lane->lock);
    return status;
}

static gb_status reserve_staging(gbi_lane *lane)
{
    if (lane->staging.size_bytes == 0) {
        gb_memory staging = {.kind = GB_MEMORY_HOST_VISIBLE, .size_bytes = 2 * STAGING_HALF_BYTES};
        GBI_TRY(gbi_device_allocate(lane->device, &staging));
        lane->staging = staging;
    }
    return GB_OK;
}

static uint64_t half_for(uint64_t done_bytes)
{
    return done_bytes % (2 * STAGING_HALF_BYTES);
}

/* A copy that fits one half of the staging takes the half that the copy before it does not have. */
static gb_status stage_short(gbi_lane *lane, gb_command_kind kind, gb_copy_command copy)
{
    gbi_context *context = lane->device->context;
    const bool is_upload = kind == GB_COMMAND_UPLOAD;
    char *host = copy.host;
    copy.host = NULL;
    gbi_lock(&lane->lock);
    const uint64_t half = lane->submitted % 2 * STAGING_HALF_BYTES;
    *(is_upload ? &copy.source : &copy.destination) = &lane->staging;
    *(is_upload ? &copy.source_offset : &copy.destination_offset) = half;
    gb_status status = reserve_staging(lane);
    if (status == GB_OK && is_upload) {
        gbi_host_copy(context, (char *)lane->staging.host + half, host, copy.size_bytes);
    }
    status = await_own(lane, status == GB_OK ? submit(lane, GB_COMMAND_COPY, copy) : status);
    if (status == GB_OK && !is_upload) {
        gbi_host_copy(context, host, (char *)lane->staging.host + half, copy.size_bytes);
    }
    gbi_unlock(&lane->wait_lock);
    return status;
}

static gb_status stage_up(gbi_lane *lane, const gb_memory *memory, uint64_t offset_bytes,
                          const char *source, uint64_t size_bytes)
{
    GBI_TRY(reserve_staging(lane));
    for (uint64_t done = 0; done < size_bytes; done += STAGING_HALF_BYTES) {
        const uint64_t part = gbi_min(STAGING_HALF_BYTES, size_bytes - done);
        GBI_TRY(drain_to(lane, 1));
        gbi_host_copy(lane->device->context, (char *)lane->staging.host + half_for(done),
                      source + done, part);
        GBI_TRY(submit(lane, GB_COMMAND_COPY,
                       (gb_copy_command){&lane->staging, memory, half_for(done),
                                         offset_bytes + done, part, NULL}));
    }
    return GB_OK;
}

static gb_status stage_down(gbi_lane *lane, const gb_memory *memory, uint64_t offset_bytes,
                            char *destination, uint64_t size_bytes)
{
    GBI_TRY(reserve_staging(lane));
    uint64_t asked = 0;
    for (uint64_t done = 0; done < size_bytes; done += STAGING_HALF_BYTES) {
        for (; asked < size_bytes && asked <= done + STAGING_HALF_BYTES;
             asked += STAGING_HALF_BYTES) {
            GBI_TRY(submit(
                lane, GB_COMMAND_COPY,
                (gb_copy_command){memory, &lane->staging, offset_bytes + asked, half_for(asked),
                                  gbi_min(STAGING_HALF_BYTES, size_bytes - asked), NULL}));
        }
        GBI_TRY(drain_to(lane, asked > done + STAGING_HALF_BYTES));
        gbi_host_copy(lane->device->context, destination + done,
                      (char *)lane->staging.host + half_for(done),
                      gbi_min(STAGING_HALF_BYTES, size_bytes - done));
    }
    return GB_OK;
}

static bool is_staging_forced(const gbi_lane *lane)
{
    return lane->device->context->policy->memory.force_staging && !gbi_is_cpu(lane->device) &&
           !gbi_is_remote(lane->device);
}

static bool is_mapped(const gbi_lane *lane, const gb_memory *memory)
{
    return memory->host != NULL && !is_staging_forced(lane);
}

/* A hung device that woke later must not find the host's memory, which is in other use by then. */
static bool copies_directly(const gbi_lane *lane)
{
    return (lane->device->desc.flags & GB_BACKEND_DEVICE_DIRECT_COPIES) &&
           gbi_hooks(lane->device)->abandon != NULL && !is_staging_forced(lane);
}

gb_status gbi_lane_upload(gbi_lane *lane, const gb_memory *memory, uint64_t offset_bytes,
                          const void *source, uint64_t size_bytes)
{
    if (is_mapped(lane, memory)) {
        gbi_host_copy(lane->device->context, (char *)memory->host + offset_bytes, source,
                      size_bytes);
        return GB_OK;
    }
    const gb_copy_command direct = {NULL, memory, 0, offset_bytes, size_bytes, (void *)source};
    if (copies_directly(lane)) {
        return run_command(lane, GB_COMMAND_UPLOAD, direct);
    }
    if (size_bytes <= STAGING_HALF_BYTES) {
        return stage_short(lane, GB_COMMAND_UPLOAD, direct);
    }
    take_whole(lane);
    return conclude(lane, stage_up(lane, memory, offset_bytes, source, size_bytes));
}

/* A lost device's memory stays mapped, and can hold anything. */
static gb_status vouch_for_read(const gb_device *device)
{
    const gb_backend *hooks = gbi_hooks(device);
    if (device->is_abandoned) {
        return given_up();
    }
    return hooks->check != NULL ? hooks->check(device->desc.device) : GB_OK;
}

gb_status gbi_lane_download(gbi_lane *lane, const gb_memory *memory, uint64_t offset_bytes,
                            void *destination, uint64_t size_bytes)
{
    if (is_mapped(lane, memory)) {
        gbi_host_copy(lane->device->context, destination, (char *)memory->host + offset_bytes,
                      size_bytes);
        return vouch_for_read(lane->device);
    }
    const gb_copy_command direct = {memory, NULL, offset_bytes, 0, size_bytes, destination};
    if (copies_directly(lane)) {
        return run_command(lane, GB_COMMAND_DOWNLOAD, direct);
    }
    if (size_bytes <= STAGING_HALF_BYTES) {
        return stage_short(lane, GB_COMMAND_DOWNLOAD, direct);
    }
    take_whole(lane);
    return conclude(lane, stage_down(lane, memory, offset_bytes, destination, size_bytes));
}

gb_status gbi_lane_zero(gbi_lane *lane, const gb_memory *memory, uint64_t offset_bytes,
                        uint64_t size_bytes)
{
    if (is_mapped(lane, memory)) {
        gbi_host_copy(lane->device->context, (char *)memory->host + offset_bytes, NULL, size_bytes);
        return GB_OK;
    }
    return run_command(lane, GB_COMMAND_ZERO,
                       (gb_copy_command){NULL, memory, 0, offset_bytes, size_bytes, NULL});
}

gb_status gbi_lane_move(gbi_lane *lane, gb_copy_command copy)
{
    if (is_mapped(lane, copy.source)) {
        return gbi_lane_upload(lane, copy.destination, copy.destination_offset,
                               (char *)copy.source->host + copy.source_offset, copy.size_bytes);
    }
    return run_command(lane, GB_COMMAND_COPY, copy);
}
