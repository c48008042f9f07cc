/* A grid's life, its launches, and what its shards say of themselves. */
#include "actor/device/grid_parts.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(gbi_orders) == 64 && sizeof(gbi_shard_status) == 128 &&
                   sizeof(gbi_queue) == 128 && sizeof(gbi_table) == 128,
               "no two shards write to one cache line");

gb_status gbi_grid_create(gb_ring *ring, const gbi_ring_settings *settings,
                          const gb_device_info *device, bool is_resident,
                          const gbi_area_access *access, gbi_grid **grid)
{
    gbi_grid *made = malloc(sizeof *made);
    if (made == NULL) {
        return GBI_NO_MEMORY();
    }
    *made = (gbi_grid){.ring = ring,
                       .settings = settings,
                       .type = settings->type,
                       .access = *access,
                       .is_resident = is_resident};
    gbi_mutex_init(&made->spills.lock);
    gb_status status = gbi_grid_choose_shape(made, device);
    if (status == GB_OK) {
        const size_t count = made->shape.shard_count;
        made->inboxes = calloc(count, sizeof *made->inboxes);
        made->readers = aligned_alloc(_Alignof(gbi_outbox_reader), count * sizeof *made->readers);
        made->spills.queues = calloc(count, sizeof *made->spills.queues);
        if (made->inboxes == NULL || made->readers == NULL || made->spills.queues == NULL) {
            status = GBI_NO_MEMORY();
        }
    }
    if (status != GB_OK) {
        gbi_grid_destroy(made);
        return status;
    }
    *grid = made;
    return GB_OK;
}

void gbi_grid_destroy(gbi_grid *grid)
{
    if (grid == NULL) {
        return;
    }
    gbi_mutex_finish(&grid->spills.lock);
    free(grid->spills.pile.bytes);
    free(grid->spills.queues);
    free(grid->readers);
    free(grid->inboxes);
    free(grid);
}

const gbi_grid_shape *gbi_grid_shape_of(const gbi_grid *grid)
{
    return &grid->shape;
}

/* Every tag is that of the lap before the first. */
static void attach_shard(gbi_grid *grid, uint32_t shard)
{
    const uint32_t first = GBI_FIRST_POSITION;
    const uint32_t capacity = grid->shape.inbox_capacity;
    const size_t stride_bytes = grid->shape.inbox_stride_bytes;
    uint8_t *slots = grid->shared + grid->args.inboxes_offset +
                     (stride_bytes * capacity + GBI_SKEW_BYTES) * shard;
    for (uint32_t position = first - capacity; position != first; position++) {
        gbi_record *record = (gbi_record *)(slots + (position & (capacity - 1)) * stride_bytes);
        record->tag = record->second_tag = position;
    }
    const uint32_t shift = grid->args.outbox_shift;
    for (uint32_t position = first - (1U << shift); position != first; position++) {
        *gbi_outbox_unit(grid, shard, position) = GBI_LAP(position, shift);
    }
    grid->orders[shard] = (gbi_orders){.outbox_head = first, .inbox_tail = first};
    grid->statuses[shard] =
        (gbi_shard_status){.inbox_head = first, .outbox_tail = first, .mail_head = first};
    grid->readers[shard] = (gbi_outbox_reader){
        .head = first, .published_head = first, .batch_tail = first, .noted_inbox_head = first};
    grid->inboxes[shard] =
        (gbi_inbox){slots, (const _Atomic uint32_t *)&grid->statuses[shard].inbox_head};
}

void gbi_grid_attach(gbi_grid *grid, void *shared, gbi_engine *engine)
{
    const gbi_grid_shape *shape = &grid->shape;
    memset(shared, 0, shape->shared_bytes);
    grid->shared = shared;
    grid->orders = shared;
    grid->statuses = (gbi_shard_status *)(grid->shared + grid->args.statuses_offset);
    for (uint32_t shard = 0; shard < shape->shard_count; shard++) {
        attach_shard(grid, shard);
    }
    engine->mode = grid->is_resident ? GB_RING_MODE_RESIDENT : GB_RING_MODE_BATCHED;
    engine->shard_count = shape->shard_count;
    engine->block_size = shape->block_size;
    engine->inbox_capacity = shape->inbox_capacity;
    engine->inbox_stride_bytes = shape->inbox_stride_bytes;
    engine->inboxes = grid->inboxes;
    engine->parcels = grid->shared + grid->args.parcels_in_offset;
    engine->parcel_count = grid->parcel_count;
    engine->parcel_stride_bytes = GBI_PARCEL_BYTES(grid->type->state_bytes);
}

/* ---- Areas ---- */

gb_status gbi_grid_read_area(gbi_grid *grid, gbi_area area, uint8_t **bytes)
{
    const size_t size_bytes = grid->area_bytes[area];
    uint8_t *copy = malloc(size_bytes);
    if (copy == NULL) {
        return GBI_NO_MEMORY();
    }
    const gb_status status = grid->access.read(grid->access.user, area, copy, size_bytes);
    if (status != GB_OK) {
        free(copy);
        return status;
    }
    *bytes = copy;
    return GB_OK;
}

gb_status gbi_grid_draft_area(const gbi_grid *grid, uint64_t size_bytes, uint8_t **bytes)
{
    if (size_bytes > grid->max_area_bytes) {
        return GBI_FAIL(GB_ERROR_OUT_OF_MEMORY,
                        "a ring of `%s` needs %llu bytes in one piece, and its device allows %llu",
                        grid->type->id, (unsigned long long)size_bytes,
                        (unsigned long long)grid->max_area_bytes);
    }
    *bytes = calloc(size_bytes, 1);
    return *bytes != NULL ? GB_OK : GBI_NO_MEMORY();
}

gb_status gbi_grid_replace_area(gbi_grid *grid, gbi_area area, const void *bytes, size_t size_bytes)
{
    GBI_TRY(grid->access.replace(grid->access.user, area, bytes, size_bytes));
    grid->area_bytes[area] = size_bytes;
    return GB_OK;
}

gb_status gbi_grid_set_roster(gbi_grid *grid, const gbi_roster *roster)
{
    const gbi_roster given = roster != NULL ? *roster : (gbi_roster){0};
    const size_t id_bytes = given.ids != NULL ? given.count * sizeof *given.ids : 0;
    const size_t point_bytes = given.points != NULL ? given.count * sizeof *given.points : 0;
    const size_t size_bytes = gbi_max(id_bytes + point_bytes, sizeof(uint64_t));
    uint8_t *draft;
    GBI_TRY(gbi_grid_draft_area(grid, size_bytes, &draft));
    if (id_bytes != 0) {
        memcpy(draft, given.ids, id_bytes);
    }
    if (point_bytes != 0) {
        memcpy(draft + id_bytes, given.points, point_bytes);
    }
    const gb_status status = gbi_grid_replace_area(grid, GBI_AREA_ROSTER, draft, size_bytes);
    free(draft);
    if (status == GB_OK) {
        grid->args.roster_count = given.count;
        grid->args.roster_points = (uint32_t)(id_bytes / sizeof *given.ids);
    }
    return status;
}

static gb_status make_scratch(gbi_grid *grid)
{
    const gbi_actor_type *type = grid->type;
    const size_t call_bytes = GBI_MESSAGE_ROOM(type->max_message_bytes) +
                              GBI_REPLY_ROOM(type->max_reply_bytes) +
                              GBI_SENDS_ROOM(type->max_sends, gbi_send_stride(type));
    const size_t size_bytes = call_bytes <= GBI_MOST_PRIVATE_BYTES
                                  ? call_bytes
                                  : call_bytes * grid->shape.shard_count * grid->shape.block_size;
    uint8_t *draft;
    GBI_TRY(gbi_grid_draft_area(grid, size_bytes, &draft));
    const gb_status status = gbi_grid_replace_area(grid, GBI_AREA_SCRATCH, draft, size_bytes);
    free(draft);
    return status;
}

gb_status gbi_grid_start(gbi_grid *grid, const gbi_image *image, const gbi_roster *roster)
{
    if (!grid->has_started) {
        GBI_TRY(make_scratch(grid));
    }
    if (!grid->has_started || roster != NULL) {
        GBI_TRY(gbi_grid_set_roster(grid, roster));
    }
    if (!grid->has_started || image->actor_count != 0) {
        GBI_TRY(gbi_tables_add(grid, image));
    }
    if (!grid->has_started || image->mail_bytes != 0) {
        GBI_TRY(gbi_queues_lay_out(grid, image, roster));
    }
    grid->has_started = true;
    return GB_OK;
}

/* ---- Launches ---- */

void gbi_grid_divert(gbi_grid *grid, gbi_image *image)
{
    gbi_grid_drain(grid, true); /* what was diverted belongs to the image of its time */
    gbi_lock(&grid->spills.lock);
    grid->diverted = image;
    gbi_unlock(&grid->spills.lock);
}

static bool any_wants_slots(const gbi_grid *grid)
{
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        if (gbi_shared_load(&grid->statuses[shard].wants_slots)) {
            return true;
        }
    }
    return false;
}

gb_status gbi_grid_tend(gbi_grid *grid)
{
    gbi_grid_drain(grid, true);
    if (!grid->has_new_slots && any_wants_slots(grid)) {
        const gb_status status = gbi_tables_grow(grid);
        if (status != GB_OK && !gbi_is_lack_of_room(status)) {
            return status;
        }
        grid->cannot_grow = status != GB_OK;
    }
    if (!grid->has_new_mail && gbi_queues_need_laying_out(grid)) {
        return gbi_queues_lay_out(grid, NULL, NULL);
    }
    return GB_OK;
}

static void count_launch(gbi_grid *grid, gbi_loop_args *args)
{
    *args = grid->args;
    args->launch = ++grid->launch;
    args->table_capacity = grid->table_capacity;
}

void gbi_grid_begin_rehearsal(gbi_grid *grid, gbi_loop_args *args)
{
    count_launch(grid, args);
    gbi_grid_stop(grid);
}

void gbi_grid_begin_launch(gbi_grid *grid, gbi_loop_args *args)
{
    const gbi_ring_settings *settings = grid->settings;
    count_launch(grid, args);
    args->flags = (settings->spawns_on_message ? GBI_LAUNCH_SPAWNS : 0U) |
                  (grid->diverted != NULL || settings->diverts_tells ? GBI_LAUNCH_DIVERTS : 0U) |
                  (grid->cannot_grow ? GBI_LAUNCH_CANNOT_GROW : 0U) |
                  (settings->buffer_count != 0 ? GBI_LAUNCH_READS_BOUND : 0U);
    for (uint32_t i = 0; i < settings->buffer_count; i++) {
        args->bound_bytes[i] = gb_buffer_size(settings->buffers[i]);
    }
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        gbi_shared_store(&grid->orders[shard].stop, false);
        gbi_shared_store(&grid->orders[shard].is_outdated, false);
        gbi_shared_store(&grid->orders[shard].inbox_tail, gbi_shard_tail(grid->ring, shard));
    }
}

void gbi_grid_end_launch(gbi_grid *grid)
{
    grid->has_new_mail = false;
    grid->has_new_slots = false;
    grid->cannot_grow = false;
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        /* Pairs with the load in gbi_grid_drain_shard. */
        atomic_store_explicit(&grid->readers[shard].batch_tail, grid->statuses[shard].outbox_tail,
                              memory_order_release);
    }
}

bool gbi_grid_has_work(gbi_grid *grid)
{
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        if (gbi_grid_shard_has_records(grid, shard)) {
            return true;
        }
    }
    return gbi_grid_has_own_work(grid);
}

bool gbi_grid_has_own_work(const gbi_grid *grid)
{
    uint32_t unfinished_mail = 0;
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        const gbi_shard_status *status = &grid->statuses[shard];
        if (status->sweep_source != 0) {
            return true;
        }
        unfinished_mail += status->mail_sent - (status->mail_head - GBI_FIRST_POSITION);
    }
    return grid->has_new_mail || unfinished_mail != 0;
}

/* ---- Beside a running kernel ---- */

bool gbi_grid_has_entered(const gbi_grid *grid)
{
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        if (gbi_shared_load(&grid->statuses[shard].entered) != grid->launch) {
            return false;
        }
    }
    return true;
}

bool gbi_grid_needs_tending(gbi_grid *grid)
{
    const uint32_t launch = grid->launch;
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        const gbi_shard_status *status = &grid->statuses[shard];
        if (gbi_shared_load(&status->entered) == launch &&
            (gbi_shared_load(&status->wants_slots) || gbi_shared_load(&status->left) == launch)) {
            return true;
        }
    }
    return gbi_queues_need_laying_out(grid);
}

void gbi_grid_stop(gbi_grid *grid)
{
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        gbi_shared_store(&grid->orders[shard].stop, true);
    }
}

void gbi_grid_outdate(gbi_grid *grid)
{
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        gbi_shared_store(&grid->orders[shard].is_outdated, true);
    }
}

void gbi_grid_abort(gbi_grid *grid)
{
    grid->is_aborted = true;
    gbi_grid_stop(grid);
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        gbi_shared_store(&grid->orders[shard].abort, true);
    }
}

void gbi_grid_renew(gbi_grid *grid)
{
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        uint32_t *renewal = &grid->orders[shard].renewal;
        gbi_shared_store(renewal, gbi_shared_load(renewal) + 1);
    }
}

uint32_t gbi_grid_shard_progress(const gbi_grid *grid, uint32_t shard)
{
    return gbi_shared_load(&grid->statuses[shard].progress);
}

uint32_t gbi_grid_progress(const gbi_grid *grid)
{
    uint32_t sum = 0;
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        sum += gbi_grid_shard_progress(grid, shard);
    }
    return sum;
}

bool gbi_grid_shard_has_records(const gbi_grid *grid, uint32_t shard)
{
    return gbi_shared_load(&grid->statuses[shard].inbox_head) != gbi_shard_tail(grid->ring, shard);
}

bool gbi_grid_is_in_round(const gbi_grid *grid, uint32_t shard)
{
    return gbi_grid_shard_progress(grid, shard) % 2 != 0;
}

static uint64_t load_total(const uint64_t *total)
{
    return atomic_load_explicit((const _Atomic uint64_t *)total, memory_order_relaxed);
}

void gbi_grid_count(const gbi_grid *grid, gbi_engine_counts *counts)
{
    counts->handled = counts->refused = counts->actor_sends = counts->expired = 0;
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        const gbi_shard_status *status = &grid->statuses[shard];
        counts->handled += load_total(&status->handled);
        counts->refused += load_total(&status->refused);
        counts->actor_sends += load_total(&status->sends);
        counts->expired += load_total(&status->expired);
    }
    counts->spilled = grid->spills.count;
    counts->memory_bytes =
        sizeof *grid + grid->shape.shared_bytes + grid->spills.pile_bytes +
        grid->shape.shard_count *
            (sizeof *grid->inboxes + sizeof *grid->readers + sizeof *grid->spills.queues);
    for (int area = 0; area < GBI_AREA_COUNT; area++) {
        counts->memory_bytes += grid->area_bytes[area];
    }
}
