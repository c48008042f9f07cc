/* Changes the engine under a ring: to start it, move it, rescue it, save it and restore it. */
#include "actor/ring/parts.h"
#include "actor/store/snapshot.h"
#include "actor/store/store.h"

#include <inttypes.h>
#include <stdlib.h>

static gbi_image empty_image(const gb_ring *ring)
{
    return (gbi_image){.state_bytes = gbi_ring_settings_of(ring)->type->state_bytes};
}

/* ---- Pauses ---- */

/* What is done to a ring while its engine is stopped. */
typedef struct interlude {
    gb_ring *ring;
    gbi_image image;   /* the engine's mail, and then whatever `work` adds */
    gbi_engine *spare; /* the ring's next engine, and after a change its last. Or NULL */
    bool has_used_spare;
    gbi_image *restored;
    gb_status (*work)(struct interlude *at);
} interlude;

static gb_status copy_actors(interlude *at)
{
    gbi_engine *engine = gbi_ring_engine(at->ring);
    GBI_TRY(gbi_image_reserve(&at->image, gbi_ring_actor_count(at->ring)));
    return engine->hooks->copy_actors(engine, &at->image);
}

static gb_status change_engine(interlude *at, const gbi_image *image)
{
    gbi_engine *old = gbi_ring_engine(at->ring);
    at->has_used_spare = true;
    GBI_TRY(gbi_ring_start(at->ring, at->spare, image));
    at->spare = old;
    return GB_OK;
}

static gb_status carry_actors(interlude *at)
{
    GBI_TRY(copy_actors(at));
    return change_engine(at, &at->image);
}

/* The gates are closed. Unless the work changes the engine, the old one goes on with its mail. */
static gb_status stop_and_work(interlude *at)
{
    gbi_engine *engine = gbi_ring_engine(at->ring);
    GBI_TRY(engine->hooks->stop(engine, &at->image));
    const gb_status status = at->work(at);
    if (gbi_ring_engine(at->ring) != engine) {
        return status;
    }
    gbi_failure *failure = status != GB_OK ? gbi_failure_capture(status) : NULL;
    gb_status outcome = gbi_ring_resume(at->ring, &at->image);
    if (outcome == GB_OK) {
        outcome = gbi_failure_raise(failure);
    }
    gbi_failure_release(failure);
    return outcome;
}

static gb_status pause_once(interlude *at)
{
    GBI_TRY(gbi_ring_close(at->ring));
    const gb_status status = stop_and_work(at);
    gbi_ring_open(at->ring);
    return status;
}

/* With control. A fault takes the ring back to its checkpoint, and the work begins again. */
static gb_status pause_for(interlude *at)
{
    enum { MOST_FAULTS = 8 };
    const size_t restored_mail_bytes = at->restored != NULL ? at->restored->mail_bytes : 0;
    for (int faults = 0;; faults++) {
        const gb_status status = pause_once(at);
        if (status == GB_OK || !gbi_ring_is_troubled(at->ring) || faults == MOST_FAULTS ||
            at->has_used_spare) {
            return status;
        }
        gbi_ring_outlast(at->ring, status);
        GBI_TRY(gbi_failure_raise(gbi_ring_failure(at->ring)));
        gbi_image_finish(&at->image);
        if (at->restored != NULL) {
            at->restored->mail_bytes = restored_mail_bytes;
        }
    }
}

static void end_pause(interlude *at)
{
    gbi_engine_discard(at->spare);
    gbi_image_finish(&at->image);
}

/* ---- Starting ---- */

static gb_status rescue(interlude *at)
{
    gbi_engine *failed = gbi_ring_engine(at->ring);
    gbi_scheduler *scheduler = gbi_ring_settings_of(at->ring)->scheduler;
    gbi_lock(&scheduler->context->lock);
    gb_device *cpu = scheduler->devices->all[0];
    const char *obstacle = failed->device == cpu   ? "it is on the CPU already"
                           : at->ring->pin != NULL ? "its selector does not allow that"
                           : !gbi_ring_may_fall_back(scheduler)
                               ? "the policy does not let it fall back to the CPU"
                           : gbi_actor_type_is_suspect(gbi_ring_settings_of(at->ring)->type)
                               ? "its handlers were running at a device's fault or hang"
                               : NULL;
    gbi_unlock(&scheduler->context->lock);
    if (obstacle != NULL) {
        return GBI_FAIL(GB_ERROR_NO_DEVICE, "%s", obstacle);
    }
    GBI_TRY(gbi_engine_create(at->ring, cpu, &at->spare));
    GBI_TRY(gbi_ring_close(at->ring));
    GBI_TRY(failed->hooks->stop(failed, &at->image));
    return carry_actors(at);
}

static gb_status fall_back(gb_ring *ring)
{
    interlude at = {.ring = ring, .image = empty_image(ring)};
    const gb_status status = rescue(&at);
    if (status != GB_OK) {
        gbi_ring_bury_mail(ring, &at.image, GBI_DEAD_RING_FAILED);
    }
    end_pause(&at);
    return status;
}

/* An engine takes much of its memory as it starts, so only that shows that a device will do. */
static gb_status start_on(gb_ring *ring, gb_device *device, gbi_engine **engine)
{
    const gbi_image image = empty_image(ring);
    GBI_TRY(gbi_engine_create(ring, device, engine));
    gb_status status = gbi_ring_take_control(ring);
    if (status == GB_OK) {
        status = gbi_recovery_begin(ring, device);
        status = status == GB_OK ? gbi_ring_start(ring, *engine, &image) : status;
        if (status == GB_OK) {
            gbi_ring_open(ring);
        }
        gbi_ring_give_control(ring);
    }
    if (status != GB_OK) {
        gbi_engine_discard(*engine);
    }
    return status;
}

/* A copy of a selector, or NULL for one that leaves the choice to the policy. */
static gb_status make_pin(const gb_ring *ring, const char *selector, char **pin)
{
    gbi_device_set set = 0;
    bool is_auto = false;
    gbi_lock(&ring->context->lock);
    const gb_status status =
        gbi_devices_select(ring->settings.scheduler->devices, selector, &set, &is_auto);
    gbi_unlock(&ring->context->lock);
    GBI_TRY(status);
    *pin = is_auto ? NULL : strdup(selector);
    return is_auto || *pin != NULL ? GB_OK : GBI_NO_MEMORY();
}

gb_status gbi_ring_launch(gbi_rings *rings, const gbi_ring_settings *settings,
                          const gb_ring_desc *desc, gb_ring **ring)
{
    gb_ring *made = NULL;
    gbi_engine *engine = NULL;
    GBI_TRY(gbi_ring_create(rings, settings, desc, fall_back, &made));
    gb_status status = make_pin(made, desc->device, &made->pin);
    if (status == GB_OK) {
        status = gbi_ring_place(made, &(gbi_wishes){.selector = desc->device}, start_on, &engine);
    }
    if (status != GB_OK) {
        gbi_ring_destroy(made);
        return status;
    }
    gbi_ring_totals_join(made);
    *ring = made;
    return GB_OK;
}

/* ---- Moving ---- */

/* A handler, or a ring that has failed, should hear so before a compile or a read of the disk. */
static gb_status check_control(gb_ring *ring)
{
    GBI_TRY(gbi_ring_take_control(ring));
    gbi_ring_give_control(ring);
    return GB_OK;
}

/* The device that the ring is on will do with no new engine, for which it might have no room. */
static gb_status prepare_move(gb_ring *ring, gb_device *device, gbi_engine **engine)
{
    GBI_TRY(gbi_ring_take_control(ring));
    const bool is_there = gbi_ring_engine(ring)->device == device;
    gbi_ring_give_control(ring);
    *engine = NULL;
    return is_there ? GB_OK : gbi_engine_create(ring, device, engine);
}

/* It swaps `*pin` for the ring's own if it succeeds. */
static gb_status move_to(gb_ring *ring, gbi_engine *engine, char **pin)
{
    interlude at = {
        .ring = ring, .image = empty_image(ring), .spare = engine, .work = carry_actors};
    gb_status status = gbi_ring_take_control(ring);
    if (status == GB_OK) {
        status = engine != NULL ? pause_for(&at) : GB_OK;
        if (status == GB_OK) {
            char *old = ring->pin;
            ring->pin = *pin;
            *pin = old;
        }
        gbi_ring_give_control(ring);
    }
    end_pause(&at);
    return status;
}

/* A tape is good for any engine. It starts before the ring leaves the CPU, and ends after. */
static gb_status move_with_history(gb_ring *ring, gbi_engine *engine, char **pin)
{
    const bool departs = engine != NULL && !gbi_is_cpu(engine->device);
    ring->history.departures += departs;
    if (departs && gbi_tape_of(ring) == NULL) {
        gbi_recovery_checkpoint(ring);
    }
    const gb_status status = move_to(ring, engine, pin);
    ring->history.departures -= departs;
    /* It can lack one if the keeper was just ending the last, as the departure began. */
    if (engine != NULL &&
        (gbi_tape_of(ring) != NULL ? departs == (status != GB_OK) : departs && status == GB_OK)) {
        gbi_recovery_checkpoint(ring);
    }
    return status;
}

gb_status gbi_ring_move(gb_ring *ring, const char *selector)
{
    GBI_TRY(check_control(ring));
    char *pin = NULL;
    gbi_engine *engine = NULL;
    GBI_TRY(make_pin(ring, selector, &pin));
    gb_status status =
        gbi_ring_place(ring, &(gbi_wishes){.selector = selector}, prepare_move, &engine);
    if (status == GB_OK) {
        status = move_with_history(ring, engine, &pin);
    }
    free(pin);
    return status;
}

/* ---- Saving and restoring ---- */

gb_status gbi_ring_save(gb_ring *ring, const char *path, uint32_t schema)
{
    interlude at = {.ring = ring, .image = empty_image(ring), .work = copy_actors};
    GBI_TRY(gbi_ring_take_control(ring));
    gb_status status = pause_for(&at);
    gbi_ring_give_control(ring);
    if (status == GB_OK) {
        status = gbi_snapshot_write(path, gbi_ring_settings_of(ring)->type, schema, &at.image);
    }
    end_pause(&at);
    return status;
}

static gb_status take_restored(interlude *at)
{
    const uint64_t actor_count = gbi_ring_actor_count(at->ring);
    if (actor_count != 0) {
        return GBI_FAIL(GB_ERROR_ALREADY_EXISTS,
                        "a snapshot is restored into a ring with no actors, and this one has "
                        "%" PRIu64 "; make a new ring for it",
                        actor_count);
    }
    /* Actors that have released themselves can leave mail behind. */
    for (size_t offset = 0; offset < at->image.mail_bytes;) {
        const gbi_letter *letter = (const gbi_letter *)(at->image.mail + offset);
        GBI_TRY(gbi_image_add_letter(at->restored, letter->sender, &letter->send, letter + 1));
        offset += gbi_letter_bytes(letter);
    }
    /* A new engine, so that a failure to start it leaves the old one untouched. */
    gbi_engine *engine = NULL;
    GBI_TRY(gbi_engine_create(at->ring, gbi_ring_engine(at->ring)->device, &engine));
    at->spare = engine;
    if (gbi_tape_of(at->ring) != NULL) {
        gbi_recovery_open_gap(at->ring, "a snapshot has been restored since the last checkpoint");
    }
    return change_engine(at, at->restored);
}

static gb_status restore(interlude *at, const char *path, uint32_t schema)
{
    const gbi_ring_settings *settings = gbi_ring_settings_of(at->ring);
    GBI_TRY(check_control(at->ring));
    GBI_TRY(gbi_snapshot_read(path, settings->type, schema, at->restored));
    if (at->restored->actor_count > settings->max_actors) {
        return GBI_FAIL(GB_ERROR_LIMIT,
                        "%s holds %zu actors, and this ring's `max_actors` is %" PRIu64, path,
                        at->restored->actor_count, settings->max_actors);
    }
    GBI_TRY(gbi_ring_take_control(at->ring));
    const gb_status status = pause_for(at);
    gbi_ring_give_control(at->ring);
    return status;
}

gb_status gbi_ring_restore(gb_ring *ring, const char *path, uint32_t schema)
{
    gbi_image restored = empty_image(ring);
    interlude at = {
        .ring = ring, .image = empty_image(ring), .restored = &restored, .work = take_restored};
    const gb_status status = restore(&at, path, schema);
    end_pause(&at);
    gbi_image_finish(&restored);
    if (at.has_used_spare && gbi_tape_of(ring) != NULL) {
        gbi_recovery_checkpoint(ring);
    }
    return status;
}
