/* Lays a ring's descriptor over the policy, and checks it. */
#include "actor/store/store.h"

#include "memory/storage.h"

#include <stdlib.h>
#include <string.h>

#define REFUSE(...) GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, __VA_ARGS__)

/* A field of the descriptor has the bounds of its key. */
static gb_status check_numbers(const gb_ring_desc *desc)
{
    const struct {
        const char *field;
        const char *key;
        uint64_t value;
    } numbers[] = {
        {"queue_capacity", "rings.queue_capacity", desc->queue_capacity},
        {"grid_size", "rings.grid_size", desc->grid_size},
        {"block_size", "rings.block_size", desc->block_size},
        {"batch_size", "rings.batch_size", desc->batch_size},
        {"batch_delay_ns", "rings.batch_delay", desc->batch_delay_ns},
        {"idle_time_ns", "rings.idle_time", desc->idle_time_ns},
        {"lease_ns", "rings.lease", desc->lease_ns},
        {"max_actors", "rings.max_actors", desc->max_actors},
    };
    for (size_t i = 0; i < GBI_COUNT(numbers); i++) {
        if (numbers[i].value != 0 &&
            gbi_policy_check_number(numbers[i].key, numbers[i].value) != GB_OK) {
            return REFUSE("gb_ring_desc.%s: %s", numbers[i].field, gb_last_error());
        }
    }
    return GB_OK;
}

static gb_status check_buffers(const gb_ring_desc *desc, const gbi_context *context)
{
    if (desc->buffer_count > GB_MAX_BOUND_BUFFERS) {
        return GBI_FAIL(GB_ERROR_LIMIT, "a ring binds at most %d buffers, not %zu",
                        GB_MAX_BOUND_BUFFERS, desc->buffer_count);
    }
    for (size_t i = 0; i < desc->buffer_count; i++) {
        const gb_buffer *buffer = desc->buffers != NULL ? desc->buffers[i] : NULL;
        if (buffer == NULL || buffer->tag != GBI_TAG_BUFFER) {
            return REFUSE("gb_ring_desc.buffers[%zu] is NULL, released, or no buffer", i);
        }
        if (buffer->storage->memory->context != context) {
            return REFUSE("gb_ring_desc.buffers[%zu] belongs to another runtime", i);
        }
    }
    return GB_OK;
}

static gb_status check(const gb_ring_desc *desc, const gbi_actor_type *type,
                       const gbi_context *context)
{
    if (desc->flags & ~(uint32_t)(GB_RING_SPAWN_ON_MESSAGE | GB_RING_DIVERT_TELLS)) {
        return REFUSE("gb_ring_desc.flags has unknown bits: %#x", desc->flags);
    }
    if ((unsigned)desc->mode > GB_RING_MODE_BATCHED) {
        return REFUSE("gb_ring_desc.mode is %u, which is no gb_ring_mode", (unsigned)desc->mode);
    }
    if (desc->default_state == NULL && desc->default_state_bytes != 0) {
        return REFUSE("gb_ring_desc.default_state is NULL, but has a size");
    }
    if (desc->default_state != NULL && desc->default_state_bytes != type->state_bytes) {
        return REFUSE("the default state has %zu bytes, and a state of '%s' has %u",
                      desc->default_state_bytes, type->id, type->state_bytes);
    }
    GBI_TRY(gbi_priority_check(desc->priority, "gb_ring_desc.priority"));
    GBI_TRY(check_numbers(desc));
    return check_buffers(desc, context);
}

/* `auto` comes out as 0. */
static uint64_t chosen(uint64_t from_desc, uint64_t from_policy)
{
    return from_desc != 0 ? from_desc : from_policy != GBI_AUTO ? from_policy : 0;
}

static gb_status take_copies(gbi_ring_settings *settings, const gb_ring_desc *desc)
{
    void *state = calloc(1, (size_t)settings->type->state_bytes + 1);
    if (state == NULL) {
        return GBI_NO_MEMORY();
    }
    if (desc->default_state != NULL) {
        memcpy(state, desc->default_state, desc->default_state_bytes);
    }
    settings->default_state = state;

    gb_status status = GB_OK;
    gbi_lock(&settings->scheduler->context->lock);
    for (size_t i = 0; i < desc->buffer_count && status == GB_OK; i++) {
        gb_buffer *buffer = desc->buffers[i];
        status = gbi_buffer_view(buffer, 0, buffer->size_bytes, &settings->buffers[i]);
        settings->buffer_count += status == GB_OK;
    }
    gbi_unlock(&settings->scheduler->context->lock);
    return status;
}

gb_status gbi_ring_settings_init(gbi_ring_settings *settings, gbi_scheduler *scheduler,
                                 const gbi_actor_type *type, const gb_ring_desc *desc)
{
    *settings = (gbi_ring_settings){0};
    GBI_TRY(check(desc, type, scheduler->context));
    const gb_policy *policy = scheduler->context->policy;
    gbi_lock(&scheduler->context->lock);
    *settings = (gbi_ring_settings){
        .scheduler = scheduler,
        .type = type,
        .spawns_on_message = (desc->flags & GB_RING_SPAWN_ON_MESSAGE) != 0,
        .diverts_tells = (desc->flags & GB_RING_DIVERT_TELLS) != 0,
        .mode = desc->mode != GB_RING_MODE_DEFAULT ? desc->mode : policy->rings.mode,
        .queue_capacity = (uint32_t)chosen(desc->queue_capacity, policy->rings.queue_capacity),
        .grid_size = (uint32_t)chosen(desc->grid_size, policy->rings.grid_size),
        .block_size = (uint32_t)chosen(desc->block_size, policy->rings.block_size),
        .batch_size = (uint32_t)chosen(desc->batch_size, policy->rings.batch_size),
        .batch_delay_ns = chosen(desc->batch_delay_ns, policy->rings.batch_delay_ns),
        .idle_time_ns = chosen(desc->idle_time_ns, policy->rings.idle_time_ns),
        .lease_ns = chosen(desc->lease_ns, policy->rings.lease_ns),
        .stall_time_ns = policy->rings.stall_time_ns,
        .max_actors = chosen(desc->max_actors, policy->rings.max_actors),
        .spill_limit_bytes = policy->rings.spill_limit_bytes,
    };
    gb_status status =
        gbi_owner_find(scheduler->sharing, desc->tenant, desc->priority, &settings->owner);
    if (status == GB_OK) {
        gbi_tenant_retain(settings->owner.tenant);
    }
    gbi_unlock(&scheduler->context->lock);
    status = status == GB_OK ? take_copies(settings, desc) : status;
    if (status != GB_OK) {
        gbi_ring_settings_finish(settings);
    }
    return status;
}

void gbi_ring_settings_finish(gbi_ring_settings *settings)
{
    if (settings->owner.tenant != NULL) {
        gbi_lock(&settings->scheduler->context->lock);
        for (uint32_t i = 0; i < settings->buffer_count; i++) {
            gbi_buffer_release(settings->buffers[i]);
        }
        gbi_tenant_release(settings->owner.tenant);
        gbi_unlock(&settings->scheduler->context->lock);
    }
    free((void *)settings->default_state);
    *settings = (gbi_ring_settings){0};
}
