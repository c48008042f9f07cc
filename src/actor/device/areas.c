/* Keeps a grid's areas in ordinary buffers, so that budgets and eviction apply between launches. */
#include "actor/device/engine_parts.h"

#include "memory/quota.h"

static gbi_mutex *lock_of(const gbi_device_engine *engine)
{
    return &engine->scheduler->context->lock;
}

/* The host's copy, from a read or an eviction, would double what the actors cost. */
static void drop_host_copy(const gbi_device_engine *engine, const gb_buffer *buffer)
{
    gbi_replica *copy = gbi_replica_on(buffer->storage, engine->scheduler->memory->host);
    if (copy != NULL && copy->pins == 0 && copy->valid.count == 0 &&
        gbi_list_is_empty(&buffer->storage->transfers)) {
        gbi_replica_drop(copy);
    }
}

/* A writer's submission has yet to return, so no message can have been sent after it. */
static void notice_hold(void *user)
{
    gbi_device_engine *engine = user;
    if (engine->is_resident && engine->hold != NULL && gbi_hold_is_wanted(engine->hold)) {
        gbi_grid_outdate(engine->grid);
    }
    gbi_pilot_stir(engine);
}

gb_status gbi_areas_request(gbi_device_engine *engine, uint32_t bound_count)
{
    gbi_held_buffer held[GBI_MOST_HELD_BUFFERS];
    for (uint32_t area = 0; area < GBI_AREA_COUNT; area++) {
        held[area] = (gbi_held_buffer){engine->areas[area],
                                       area == GBI_AREA_ROSTER ? GB_READ : GB_READ_WRITE};
    }
    for (uint32_t i = 0; i < bound_count; i++) {
        held[GBI_AREA_COUNT + i] = (gbi_held_buffer){engine->settings->buffers[i], GB_READ};
    }
    const gbi_hold_desc desc = {.device = engine->base.device,
                                .buffers = held,
                                .buffer_count = GBI_AREA_COUNT + bound_count,
                                .notify = notice_hold,
                                .user = engine,
                                .owner = engine->settings->owner};
    return gbi_hold_request(engine->scheduler, &desc, &engine->hold);
}

void gbi_areas_let_go(gbi_device_engine *engine)
{
    gbi_lock(lock_of(engine));
    for (uint32_t area = 0; area < GBI_AREA_COUNT; area++) {
        drop_host_copy(engine, engine->areas[area]);
    }
    gbi_unlock(lock_of(engine));
    gbi_hold_release(engine->hold);
    engine->hold = NULL;
}

static void release(const gbi_device_engine *engine, gb_buffer *buffer)
{
    if (buffer != NULL) {
        gbi_lock(lock_of(engine));
        gbi_buffer_release(buffer);
        gbi_settle(engine->scheduler, NULL);
        gbi_unlock(lock_of(engine));
    }
}

void gbi_areas_finish(gbi_device_engine *engine)
{
    gbi_hold_release(engine->hold);
    for (uint32_t area = 0; area < GBI_AREA_COUNT; area++) {
        release(engine, engine->areas[area]);
    }
}

static gb_status read_area(void *user, gbi_area area, void *bytes, size_t size_bytes)
{
    const gbi_device_engine *engine = user;
    gbi_enter_driver(engine->scheduler);
    const gb_status status = gb_buffer_read(engine->areas[area], 0, bytes, size_bytes);
    gbi_leave_driver(engine->scheduler);
    return status;
}

/* Whether a launch could have all that it needs at once, with `buffer` as that area. */
static gb_status check_fit(const gbi_device_engine *engine, gbi_area area, const gb_buffer *buffer)
{
    gbi_use items[GBI_MOST_HELD_BUFFERS] = {{.storage = buffer->storage}};
    gbi_uses uses = {items, 1};
    for (uint32_t other = 0; other < GBI_AREA_COUNT; other++) {
        if (other != area && engine->areas[other] != NULL) {
            items[uses.count++].storage = engine->areas[other]->storage;
        }
    }
    for (uint32_t i = 0; i < engine->settings->buffer_count; i++) {
        items[uses.count++].storage = engine->settings->buffers[i]->storage;
    }
    GBI_TRY(gbi_quota_check_fit(engine->settings->owner.tenant, uses));
    return gbi_uses_check_fit(uses, engine->base.device->node);
}

/* Straight to the device, so that a lack of room shows now, and the host keeps no copy. */
static gb_status upload(const gbi_device_engine *engine, gb_buffer *buffer, const void *bytes)
{
    gb_device *device = engine->base.device;
    const gbi_held_buffer held = {buffer, GB_OVERWRITE};
    gbi_task *hold;
    GBI_TRY(gbi_hold_request(engine->scheduler,
                             &(gbi_hold_desc){.device = device,
                                              .buffers = &held,
                                              .buffer_count = 1,
                                              .owner = engine->settings->owner},
                             &hold));
    gb_status status = gbi_hold_wait(hold, GB_WAIT_FOREVER);
    if (status == GB_OK) {
        const gbi_replica *replica = hold->uses.items->replica;
        gbi_enter_driver(engine->scheduler);
        status = gbi_lane_upload(&device->node->up, replica->memory, replica->offset_bytes, bytes,
                                 buffer->size_bytes);
        gbi_leave_driver(engine->scheduler);
        gbi_lock(lock_of(engine));
        status = status == GB_OK ? GB_OK : gbi_device_failed(device, status);
        gbi_unlock(lock_of(engine));
    }
    gbi_hold_release(hold);
    return status;
}

static gb_status replace_area(void *user, gbi_area area, const void *bytes, size_t size_bytes)
{
    gbi_device_engine *engine = user;
    gb_buffer *buffer = NULL;
    gbi_lock(lock_of(engine));
    gb_status status = gbi_buffer_create(engine->scheduler->memory, size_bytes, &buffer);
    status = status == GB_OK ? check_fit(engine, area, buffer) : status;
    gbi_unlock(lock_of(engine));
    if (status == GB_OK) {
        uint32_t failures = 0;
        do {
            status = upload(engine, buffer, bytes);
        } while (gbi_ring_may_retry(engine->scheduler->context, status, ++failures));
    }
    release(engine, status == GB_OK ? engine->areas[area] : buffer);
    if (status == GB_OK) {
        engine->areas[area] = buffer;
    }
    return status;
}

gbi_area_access gbi_areas_access(gbi_device_engine *engine)
{
    return (gbi_area_access){engine, read_area, replace_area};
}
