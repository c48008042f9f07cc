/* The service by which a worker hosts actors: a keeper for each type, and clerks for them all. */
#include "actor/shard/service.h"

#include "actor/shard/keeper.h"
#include "actor/shard/offer.h"

#include <gpubridge/describe.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct service {
    gbc_clerks *clerks;
    size_t count;
    size_t capacity;
    gb_worker_type *types; /* for announcements */
    gbc_keeper **keepers;
} service;

static void stop(void *state)
{
    service *self = state;
    for (size_t index = 0; self->keepers && index < self->count && self->keepers[index]; index++) {
        gbc_keeper_halt(self->keepers[index]);
    }
    gbc_clerks_stop(self->clerks);
    for (size_t index = 0; self->keepers && index < self->count && self->keepers[index]; index++) {
        gbc_keeper_destroy(self->keepers[index]);
    }
    free((void *)self->keepers);
    free(self->types);
    free(self);
}

static void count_type(void *user, const gb_actor_type_info *info)
{
    (void)info;
    ((service *)user)->capacity++;
}

static void add_type(void *user, const gb_actor_type_info *info)
{
    service *self = user;
    for (size_t index = 0; index < self->count; index++) {
        if (strcmp(self->types[index].id, info->id) == 0) {
            return;
        }
    }
    if (self->count < self->capacity) {
        self->types[self->count++].id = info->id;
    }
}

static gb_status choose_types(gb_worker *worker, service *self)
{
    const gb_worker_desc *desc = &worker->desc;
    if (desc->shards > GBC_MOST_SHARDS) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "an actor type has %d shards at most",
                       GBC_MOST_SHARDS);
    }
    if (!desc->types && desc->type_count > 0) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "gb_worker_desc has a type_count, but no types");
    }
    GBC_TRY(gb_actor_type_list(worker->runtime, count_type, self));
    self->types = gbc_allocate(self->capacity * sizeof *self->types);
    self->keepers = (gbc_keeper **)gbc_allocate(self->capacity * sizeof(gbc_keeper *));
    if (!self->types || !self->keepers) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    for (size_t index = 0; index < desc->type_count; index++) {
        gb_actor_type_info info = {.struct_size = sizeof info};
        GBC_TRY(gb_actor_type_get_info(worker->runtime, desc->types[index], &info));
        add_type(self, &info);
    }
    return desc->types ? GB_OK : gb_actor_type_list(worker->runtime, add_type, self);
}

static gb_status start_keepers(gb_worker *worker, service *self)
{
    GBC_TRY(choose_types(worker, self));
    if (self->count == 0) {
        return GB_OK;
    }
    const gbc_retries retries = gbc_retries_begin(worker->cluster);
    gb_status status;
    do {
        status = gbc_offer_streams(worker->cluster);
    } while (gbc_should_retry(&retries, &status));
    GBC_TRY(status);
    GBC_TRY(gbc_clerks_start(&self->clerks));
    for (size_t index = 0; index < self->count; index++) {
        gbc_type *type = NULL;
        do {
            status = gbc_offer_type(worker, self->types[index].id, &type);
        } while (gbc_should_retry(&retries, &status));
        GBC_TRY(status);
        GBC_TRY(gbc_keeper_create(worker, type, self->clerks, &self->keepers[index]));
    }
    for (size_t index = 0; index < self->count; index++) {
        GBC_TRY(gbc_keeper_start(self->keepers[index]));
    }
    return GB_OK;
}

static gb_status start(gb_worker *worker, void **state)
{
    service *self = gbc_allocate(sizeof *self);
    if (!self) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    const gb_status status = start_keepers(worker, self);
    if (status) {
        char sentence[1024];
        snprintf(sentence, sizeof sentence, "%s", gb_last_error());
        stop(self);
        return gb_fail(status, "%s", sentence);
    }
    *state = self;
    return GB_OK;
}

static void describe(void *state, gbc_announcement *announcement)
{
    service *self = state;
    for (size_t index = 0; index < self->count; index++) {
        self->types[index] = gbc_keeper_describe(self->keepers[index]);
    }
    announcement->types = self->types;
    announcement->type_count = (uint32_t)self->count;
}

static void begin_drain(void *state)
{
    const service *self = state;
    for (size_t index = 0; index < self->count; index++) {
        gbc_keeper_begin_drain(self->keepers[index]);
    }
}

static gb_status finish_drain(void *state, uint64_t deadline_ns)
{
    const service *self = state;
    for (size_t index = 0; index < self->count; index++) {
        GBC_TRY(gbc_keeper_finish_drain(self->keepers[index], deadline_ns));
    }
    return GB_OK;
}

const gbc_service gbc_actor_service = {.off_flag = GB_WORKER_NO_ACTORS,
                                       .start = start,
                                       .describe = describe,
                                       .begin_drain = begin_drain,
                                       .finish_drain = finish_drain,
                                       .stop = stop};
