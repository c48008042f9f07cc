/* Keeps replicas in step. Bytes travel between devices by way of the host's replica. */
#include "memory/coherence.h"

#include "base/spans.h"
#include "memory/checkpoint.h"
#include "memory/journal.h"
#include "memory/pinned.h"
#include "memory/room.h"
#include "memory/snapshot.h"

#include <inttypes.h>
#include <math.h>

/* Shorter copies measure the driver's latency, and say little about the link. */
#define SHORTEST_TIMED_BYTES (256 * GBI_KIB)

/* A copy that was held up counts as no more than this many times slower than usual. */
#define SLOWEST_SAMPLE 4

_Thread_local gbi_copy_tally gbi_thread_copies;

/* Lives on the stack of the thread that does it. */
typedef struct transfer {
    gbi_link link;
    gbi_range range;
    gbi_replica *source; /* NULL for zeros */
    uint64_t source_begin;
    gbi_replica *destination;
    bool is_void;  /* its bytes have been rolled back */
    bool is_timed; /* it asks the device for timestamps */
    gb_span_clock clock;
    gb_batch_times times; /* for a trace */
    uint64_t elapsed_ns;  /* as the host saw it */
} transfer;

bool gbi_replica_is_in_transit(const gbi_replica *replica, gbi_range range, gb_access access)
{
    if (access == GB_READ && gbi_range_set_covers(&replica->valid, range)) {
        return false;
    }
    GBI_LIST_EACH (link, &replica->storage->transfers) {
        const transfer *moving = GBI_CONTAINER(link, transfer, link);
        const gbi_replica *to = moving->destination;
        if (gbi_ranges_overlap(moving->range, range) &&
            (access != GB_READ || to == replica || to->node->is_host)) {
            return true;
        }
    }
    return false;
}

static void wait_for_transfers(gbi_memory *memory)
{
    gbi_condition_wait(&memory->changed, &memory->context->lock, GB_WAIT_FOREVER);
}

/* It lets go of the lock. */
static void begin_transfer(transfer *moving, gbi_lane *lane)
{
    gbi_storage *storage = moving->destination->storage;
    const gbi_spans *spans = storage->memory->context->spans;
    moving->is_timed = spans != NULL && gbi_spans_may_want_copy(spans);
    gbi_list_append(&storage->transfers, &moving->link);
    gbi_unlock(&storage->memory->context->lock);
    if (moving->is_timed) {
        gbi_lane_begin_timing(lane);
    }
    moving->times.start_ns = gbi_now_ns();
}

static void end_transfer(transfer *moving)
{
    gbi_storage *storage = moving->destination->storage;
    moving->times.end_ns = gbi_now_ns();
    moving->elapsed_ns = moving->times.end_ns - moving->times.start_ns;
    moving->clock =
        moving->is_timed && gbi_lane_end_timing(&moving->times) ? GB_CLOCK_DEVICE : GB_CLOCK_HOST;
    gbi_lock(&storage->memory->context->lock);
    gbi_list_remove(&storage->transfers, &moving->link);
    gbi_condition_wake_all(&storage->memory->changed);
}

static gb_status move_bytes(const transfer *moving)
{
    const gbi_replica *from = moving->source;
    const gbi_replica *to = moving->destination;
    const uint64_t begin = moving->range.begin;
    const uint64_t size_bytes = gbi_range_size(moving->range);
    if (from == NULL) {
        return gbi_lane_zero(&to->node->up, to->memory, to->offset_bytes + begin, size_bytes);
    }
    if (from->node->is_host) {
        return gbi_lane_upload(&to->node->up, to->memory, to->offset_bytes + begin,
                               gbi_replica_address(from, moving->source_begin), size_bytes);
    }
    const uint64_t source_offset = from->offset_bytes + moving->source_begin;
    if (from->node == to->node) {
        return gbi_lane_move(&to->node->up,
                             (gb_copy_command){from->memory, to->memory, source_offset,
                                               to->offset_bytes + begin, size_bytes, NULL});
    }
    return gbi_lane_download(&from->node->down, from->memory, source_offset,
                             gbi_replica_address(to, begin), size_bytes);
}

static void count_copy(gbi_node *node, bool is_upload, uint64_t size_bytes, uint64_t elapsed_ns)
{
    gbi_device_counters *counters = &node->device->counters;
    *(is_upload ? &node->uploaded_bytes : &node->downloaded_bytes) += size_bytes;
    *(is_upload ? &counters->upload_ns : &counters->download_ns) += elapsed_ns;
    *(is_upload ? &counters->uploads : &counters->downloads) += 1;
    gbi_thread_copies.elapsed_ns += elapsed_ns;
    gbi_thread_copies.size_bytes += size_bytes;
    if (size_bytes >= SHORTEST_TIMED_BYTES) {
        double *rate = &node->device->speeds.link_bytes_per_ns;
        const double usual_ns = 1 / *rate;
        const double sample_ns = (double)(elapsed_ns + 1) / (double)size_bytes;
        const double counted_ns = fmin(sample_ns, SLOWEST_SAMPLE * usual_ns);
        *rate = 1 / (node->is_link_timed ? usual_ns + (counted_ns - usual_ns) / 4 : sample_ns);
        node->is_link_timed = true;
    } else {
        gbi_speeds *speeds = &node->device->speeds;
        const double usual_ns =
            speeds->copy_latency_ns != 0 ? speeds->copy_latency_ns : (double)speeds->launch_ns;
        const double counted_ns = fmin((double)elapsed_ns, SLOWEST_SAMPLE * usual_ns);
        speeds->copy_latency_ns = usual_ns + (counted_ns - usual_ns) / 4;
    }
}

static void trace_copy(const gbi_node *node, const char *name, const transfer *moved,
                       gbi_range range, gb_status status)
{
    gbi_spans *spans = node->device->context->spans;
    if (spans != NULL) {
        gbi_spans_add_copy(spans, name, node->device, moved->times.start_ns, moved->times.end_ns,
                           moved->clock, gbi_range_size(range), status);
    }
}

static gb_status mark_arrived(gbi_replica *replica, gbi_range range)
{
    GBI_TRY(gbi_range_set_add(&replica->valid, range));
    if (replica->node->is_host) {
        gbi_origin_forget(replica->storage, range);
    }
    return gbi_snapshots_write_off(replica->storage, range);
}

/* The caller keeps the destination from being evicted. */
static gb_status carry(transfer *moving)
{
    gbi_replica *source = moving->source;
    const gbi_replica *destination = moving->destination;
    const bool is_download = source != NULL && !source->node->is_host;
    gbi_node *node = is_download ? source->node : destination->node;
    GBI_TRY(gbi_failure_raise(node->device->loss));

    if (is_download) {
        gbi_replica_pin(source);
    }
    begin_transfer(moving, is_download && node != destination->node ? &node->down : &node->up);
    const gb_status status = move_bytes(moving);
    end_transfer(moving);
    trace_copy(node,
               source == NULL                      ? "zero"
               : source->node == destination->node ? "move"
               : is_download                       ? "download"
                                                   : "upload",
               moving, moving->range, status);
    if (is_download) {
        gbi_replica_unpin(source);
    }

    if (status != GB_OK) {
        return gbi_device_failed(node->device, status);
    }
    GBI_TRY(gbi_failure_raise(node->device->loss)); /* mapped memory gives no error of its own */
    if (source != NULL && source->node != destination->node) {
        count_copy(node, !is_download, gbi_range_size(moving->range), moving->elapsed_ns);
    }
    return GB_OK;
}

static gb_status run_transfer(gbi_replica *source, uint64_t source_begin, gbi_replica *destination,
                              gbi_range range)
{
    transfer moving = {
        .range = range, .source = source, .source_begin = source_begin, .destination = destination};
    GBI_TRY(carry(&moving));
    return moving.is_void ? GB_OK : mark_arrived(destination, range);
}

gb_status gbi_replica_copy(gbi_replica *source, uint64_t source_begin, gbi_replica *destination,
                           gbi_range range)
{
    gbi_replica_pin(source);
    gbi_replica_pin(destination);
    const gb_status status = run_transfer(source, source_begin, destination, range);
    gbi_replica_unpin(destination);
    gbi_replica_unpin(source);
    return status;
}

gb_status gbi_replica_wipe(gbi_replica *replica, gbi_range range)
{
    if (gbi_replica_is_in_transit(replica, range, GB_OVERWRITE)) {
        wait_for_transfers(replica->storage->memory);
        return GB_OK;
    }
    GBI_TRY(carry(&(transfer){.range = range, .destination = replica}));
    return gbi_range_set_add(&replica->scrubbed, range);
}

/* Whether the host's replica can take new bytes in `range`. Otherwise it has done something toward
 * that, which may unlock. `asker` is the pinned replica for whose sake this is. */
static bool is_host_ready(const gbi_replica *asker, gbi_range range, gb_status *status)
{
    gbi_storage *storage = asker->storage;
    gbi_replica *host = gbi_replica_on(storage, storage->memory->host);
    *status = GB_OK;
    if (host == NULL) {
        *status = gbi_room_reserve(storage, storage->memory->host);
        return false;
    }
    if (gbi_replica_has_snapshot(host, range)) {
        *status = gbi_snapshot_make_way(host, range, true);
        return false;
    }
    if (gbi_replica_has_pinned(host, range)) {
        gbi_pinned_make_way(host, &(gbi_change){range, true, asker == host});
        return false;
    }
    return true;
}

/* Does the download, or else only prepares for it, after which the caller must look again at what
 * is needed. So it must if the source is lost on the way. */
static gb_status download(const gbi_replica *asker, gbi_replica *source, uint64_t source_begin,
                          gbi_range range)
{
    gbi_storage *storage = asker->storage;
    gb_status status = GB_OK;
    if (is_host_ready(asker, range, &status)) {
        status = run_transfer(source, source_begin, gbi_replica_on(storage, storage->memory->host),
                              range);
        /* That is the source's lack, which going elsewhere would not mend. */
        status = status == GB_ERROR_OUT_OF_MEMORY ? GB_ERROR_TRANSIENT : status;
    }
    return status == GB_ERROR_DEVICE_LOST ? GB_OK : status;
}

/* A replica other than `besides` that holds the start of `range`, the host's if possible. It
 * shortens `range` to the bytes for which the answer is the same. */
static gbi_replica *find_holder(const gbi_storage *storage, const gbi_replica *besides,
                                gbi_range *range)
{
    gbi_replica *found = NULL;
    for (gbi_replica *other = storage->replicas; other != NULL; other = other->next) {
        if (other != besides && other->node->device->loss == NULL &&
            gbi_range_set_probe(&other->valid, range) && (found == NULL || other->node->is_host)) {
            found = other;
        }
    }
    return found;
}

bool gbi_storage_is_held(const gbi_storage *storage, gbi_range *range)
{
    return find_holder(storage, NULL, range) != NULL || gbi_snapshot_owing(storage, range) != NULL;
}

void gbi_storage_declare_lost(gbi_storage *storage, gbi_range range, const char *cause)
{
    for (const gbi_replica *other = storage->replicas; other != NULL; other = other->next) {
        if (cause == NULL && other->node->device->loss != NULL) {
            cause = other->node->device->loss->sentence;
        }
    }
    if (cause == NULL && storage->device_loss != NULL) {
        cause = storage->device_loss->sentence;
    }
    gb_fail(GB_ERROR_DATA_LOST,
            "the only copy of bytes %" PRIu64 " to %" PRIu64 " of the buffer is gone, and they "
            "cannot be rebuilt (%s); write them again",
            range.begin, range.end - 1, cause != NULL ? cause : "their device failed");
    gbi_failure *failure = gbi_failure_capture(GB_ERROR_DATA_LOST);
    gbi_storage_poison(storage, range, failure);
    gbi_failure_release(failure);
}

/* The same as a download, from the journal. */
static gb_status restore(const gbi_replica *asker, gbi_pinned *pinned, gbi_range range)
{
    gbi_storage *storage = asker->storage;
    gbi_replica *host = gbi_replica_on(storage, storage->memory->host);
    if (pinned->holder == storage) {
        return mark_arrived(host, range);
    }
    gb_status status = GB_OK;
    if (!is_host_ready(asker, range, &status)) {
        return status;
    }
    transfer moving = {.range = range, .destination = host};
    gbi_version_retain(&pinned->version);
    gbi_list_append(&storage->transfers, &moving.link);
    gbi_pinned_read(pinned, range, gbi_replica_address(host, range.begin));
    gbi_list_remove(&storage->transfers, &moving.link);
    gbi_condition_wake_all(&storage->memory->changed);
    gbi_version_release(storage->memory, &pinned->version);
    return moving.is_void ? GB_OK : mark_arrived(host, range);
}

/* Fetches bytes that a snapshot owes: within the asker's device if it is there, or else to the
 * host. */
static gb_status collect(gbi_replica *asker, gbi_snapshot *snapshot, gbi_range range)
{
    gbi_replica *source = gbi_snapshot_source(snapshot, asker->node);
    const uint64_t source_begin = range.begin - snapshot->node.range.begin;
    gbi_snapshot_retain(snapshot);
    gbi_replica_pin(source);
    const gb_status status = source->node == asker->node && !asker->node->is_host
                                 ? run_transfer(source, source_begin, asker, range)
                                 : download(asker, source, source_begin, range);
    gbi_replica_unpin(source);
    gbi_snapshot_release(snapshot);
    return status;
}

/* For bytes that no replica holds. */
static gb_status recover(gbi_replica *asker, gbi_range range)
{
    gbi_snapshot *snapshot = gbi_snapshot_owing(asker->storage, &range);
    if (snapshot != NULL) {
        return collect(asker, snapshot, range);
    }
    gbi_version *origin = gbi_origin_probe(asker->storage, &range);
    if (origin != NULL && origin->kind == GBI_VERSION_PINNED &&
        gbi_pinned_of(origin)->holder != NULL) {
        return restore(asker, gbi_pinned_of(origin), range);
    }
    if (origin != NULL && origin->kind == GBI_VERSION_ENTRY &&
        gbi_entry_of(origin)->is_replayable) {
        return GBI_FAIL(GB_NOT_READY, "the bytes are being rebuilt");
    }
    gbi_storage_declare_lost(asker->storage, range, NULL);
    return GB_OK;
}

/* Fetches a first part of `stale`. */
static gb_status fetch(gbi_replica *replica, gbi_range stale)
{
    if (gbi_replica_has_snapshot(replica, stale)) {
        return gbi_snapshot_make_way(replica, stale, true);
    }
    if (!gbi_range_set_probe(&replica->storage->written, &stale)) {
        return run_transfer(NULL, 0, replica, stale);
    }
    gbi_replica *source = find_holder(replica->storage, replica, &stale);
    if (source == NULL) {
        return recover(replica, stale);
    }
    return source->node->is_host ? run_transfer(source, stale.begin, replica, stale)
                                 : download(replica, source, stale.begin, stale);
}

static void unpin_first(gbi_replica *host, const gbi_change *change)
{
    gbi_checkpoint_to_unpin(host->storage, change->range);
    if (gbi_replica_has_pinned(host, change->range)) {
        gbi_pinned_make_way(host, change);
    }
}

gb_status gbi_replica_freshen_step(gbi_replica *replica, gbi_range range, gb_access access,
                                   bool *is_ready)
{
    gbi_storage *storage = replica->storage;
    *is_ready = false;
    if (gbi_replica_is_in_transit(replica, range, access)) {
        wait_for_transfers(storage->memory);
        return GB_OK;
    }
    for (gbi_range run = range; (access & GB_READ) && run.begin < range.end;
         run = (gbi_range){run.end, range.end}) {
        if (!gbi_range_set_probe(&replica->valid, &run) &&
            !gbi_range_set_probe(&storage->poisoned, &run)) {
            return fetch(replica, run);
        }
    }
    if (access != GB_READ && gbi_replica_has_snapshot(replica, range)) {
        return gbi_snapshot_make_way(replica, range, true);
    }
    if (access != GB_READ && gbi_replica_has_pinned(replica, range)) {
        unpin_first(replica, &(gbi_change){range, access == GB_OVERWRITE, 1});
        return GB_OK;
    }
    *is_ready = true;
    return GB_OK;
}

/* The first run of bytes that matter and that only this replica holds. */
static bool find_sole(const gbi_replica *replica, gbi_range *run)
{
    const gbi_storage *storage = replica->storage;
    const uint64_t end = storage->whole.size_bytes;
    for (*run = (gbi_range){0, end}; run->begin < end; *run = (gbi_range){run->end, end}) {
        if (gbi_range_set_probe(&replica->valid, run) &&
            gbi_range_set_probe(&storage->written, run) &&
            !gbi_range_set_probe(&storage->poisoned, run) &&
            find_holder(storage, replica, run) == NULL) {
            return true;
        }
    }
    return false;
}

gb_status gbi_replica_save(gbi_replica *replica)
{
    const gbi_range whole = gbi_buffer_range(&replica->storage->whole);
    while (replica->pins == 1 && replica->node->device->loss == NULL) {
        gbi_range sole;
        if (gbi_replica_has_snapshot(replica, whole)) {
            const gb_status status = gbi_snapshot_make_way(replica, whole, false);
            GBI_TRY(status == GB_ERROR_DEVICE_LOST ? GB_OK : status);
        } else if (!find_sole(replica, &sole)) {
            break;
        } else if (gbi_replica_is_in_transit(replica, sole, GB_READ_WRITE)) {
            wait_for_transfers(replica->storage->memory);
        } else {
            GBI_TRY(download(replica, replica, sole.begin, sole));
        }
    }
    return GB_OK;
}

static bool is_undisturbed(const gbi_replica *replica)
{
    return replica->pins == 1 && gbi_list_is_empty(&replica->storage->transfers) &&
           replica->node->device->loss == NULL &&
           !gbi_replica_has_snapshot(replica, gbi_buffer_range(&replica->storage->whole));
}

bool gbi_replica_relocate(gbi_replica *replica, gbi_chunk *chunk)
{
    if (is_undisturbed(replica) && replica->valid.count != 0) {
        /* As a transfer over the whole storage, it holds back all that could change the replica. */
        transfer moving = {.range = gbi_buffer_range(&replica->storage->whole),
                           .destination = replica};
        const gbi_range held = gbi_range_set_hull(&replica->valid);
        begin_transfer(&moving, &replica->node->up);
        const gb_status status = gbi_lane_move(
            &replica->node->up,
            (gb_copy_command){replica->memory, &chunk->block->memory,
                              replica->offset_bytes + held.begin, chunk->offset_bytes + held.begin,
                              gbi_range_size(held), NULL});
        end_transfer(&moving);
        trace_copy(replica->node, "move", &moving, held, status);
        if (status != GB_OK) {
            gbi_device_failed(replica->node->device, status);
            return false;
        }
    }
    if (!is_undisturbed(replica)) {
        return false;
    }
    gbi_replica_settle_in(replica, chunk);
    return true;
}

gb_status gbi_replica_mark_written(gbi_replica *replica, gbi_range range)
{
    gbi_storage *storage = replica->storage;
    gbi_origin_forget(storage, range);
    if (!gbi_range_set_covers(&storage->written, range)) {
        GBI_TRY(gbi_range_set_add(&storage->written, range));
    }
    if (!gbi_range_set_covers(&replica->valid, range)) {
        GBI_TRY(gbi_range_set_add(&replica->valid, range));
    }
    for (gbi_replica *other = storage->replicas; other != NULL; other = other->next) {
        if (other != replica && other->valid.count != 0) {
            GBI_TRY(gbi_range_set_remove(&other->valid, range));
        }
        if (other != replica && storage->is_a_pool) {
            GBI_TRY(gbi_range_set_remove(&other->scrubbed, range));
        }
    }
    return storage->snapshots.root != NULL ? gbi_snapshots_write_off(storage, range) : GB_OK;
}

gb_status gbi_storage_disown(gbi_storage *storage, gbi_range range)
{
    GBI_LIST_EACH (link, &storage->transfers) {
        transfer *moving = GBI_CONTAINER(link, transfer, link);
        moving->is_void = moving->is_void || gbi_ranges_overlap(moving->range, range);
    }
    gbi_origin_forget(storage, range);
    for (gbi_replica *replica = storage->replicas; replica != NULL; replica = replica->next) {
        GBI_TRY(gbi_range_set_remove(&replica->valid, range));
    }
    return gbi_snapshots_write_off(storage, range);
}

void gbi_storage_poison(gbi_storage *storage, gbi_range range, gbi_failure *failure)
{
    /* With no memory to be exact, too many errors are better than one wrong byte. */
    if (gbi_range_set_add(&storage->poisoned, range) != GB_OK) {
        gbi_range_set_assign(&storage->poisoned, gbi_buffer_range(&storage->whole));
    }
    const bool is_loss =
        failure->status == GB_ERROR_DATA_LOST && gbi_range_set_add(&storage->lost, range) == GB_OK;
    if (is_loss) {
        gbi_failure_replace(&storage->data_loss, gbi_failure_retain(failure));
    } else {
        (void)gbi_range_set_remove(&storage->lost, range); /* either error is true of them */
    }
    if (!is_loss || storage->poison == NULL) {
        gbi_failure_replace(&storage->poison, gbi_failure_retain(failure));
    }
}

gb_status gbi_storage_write_back(gbi_storage *storage)
{
    const gbi_range whole = gbi_buffer_range(&storage->whole);
    gbi_replica *home = gbi_replica_on(storage, storage->wrap->home);
    if (home == NULL || (storage->wrap->is_read_only && !home->node->is_host)) {
        return GB_OK;
    }
    for (bool is_ready = false; !is_ready;) {
        GBI_TRY(home->node->is_host ? GB_OK : gbi_failure_raise(home->node->device->loss));
        GBI_TRY(gbi_replica_freshen_step(home, whole, GB_READ, &is_ready));
    }
    return gbi_failure_raise(gbi_storage_poison_in(storage, whole));
}

void gbi_storage_part_with_host(gbi_storage *storage)
{
    const gbi_change change = {.range = gbi_buffer_range(&storage->whole)};
    const gbi_replica *home = gbi_replica_on(storage, storage->wrap->home);
    gbi_origin_forget(storage, change.range);
    while (home != NULL) {
        gbi_replica *host = gbi_replica_on(storage, storage->memory->host);
        /* With no work left, a snapshot is there only while another thread is moving it. */
        if (!gbi_list_is_empty(&storage->transfers) ||
            gbi_replica_has_snapshot(home, change.range)) {
            wait_for_transfers(storage->memory);
        } else if (host != NULL && gbi_replica_has_pinned(host, change.range)) {
            unpin_first(host, &change);
        } else {
            return;
        }
    }
}

uint64_t gbi_storage_missing_bytes(const gbi_storage *storage, const gbi_node *node,
                                   gbi_range range)
{
    const gbi_replica *replica = gbi_replica_on(storage, node);
    if (replica != NULL && gbi_range_set_covers(&replica->valid, range)) {
        return 0;
    }
    uint64_t missing_bytes = 0;
    for (gbi_range run = range; run.begin < range.end; run = (gbi_range){run.end, range.end}) {
        if ((replica == NULL || !gbi_range_set_probe(&replica->valid, &run)) &&
            gbi_range_set_probe(&storage->written, &run)) {
            missing_bytes += gbi_range_size(run);
        }
    }
    return missing_bytes;
}
