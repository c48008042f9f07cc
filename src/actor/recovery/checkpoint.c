/* Takes a circle's checkpoints, and decides when. */
#include "actor/recovery/recovery.h"

#include <inttypes.h>

/* A checkpoint is due after this many times what the last one took, or this much work at least. */
enum { WORK_FOR_EACH_COST = 50 };
#define LEAST_WORK_NS (10000 * GBI_MILLISECOND_NS)

/* What `recovery.journal_limit: auto` allows. */
#define LEAST_LIMIT_BYTES (32 * GBI_MIB)
enum { LIMIT_FOR_EACH_IMAGE_BYTE = 16 };

/* For control, or for a write to a bound buffer: the keeper has other things to do. */
#define PATIENCE_NS (50 * GBI_MILLISECOND_NS)
#define RETRY_NS (10 * GBI_MILLISECOND_NS)

enum { MOST_FAULTS = 8 };

typedef struct checkpoint {
    gbi_wait wait;
    gb_ring *first;
    uint64_t patience_ns;
    const gbi_amendment *amendment; /* NULL once it has been made */
    gbi_failure *refusal;           /* of the amendment */
    uint64_t began_ns;
    bool is_enabled;
    uint64_t limit_bytes;
    uint64_t interval_ns;
} checkpoint;

static void read_policy(checkpoint *self)
{
    gbi_context *context = self->first->context;
    gbi_lock(&context->lock);
    self->is_enabled = context->policy->recovery.enabled;
    self->limit_bytes = context->policy->recovery.journal_limit_bytes;
    self->interval_ns = context->policy->recovery.checkpoint_interval_ns;
    gbi_unlock(&context->lock);
    self->began_ns = gbi_now_ns();
}

/* Its messages would wait for that, which may be a mapping that stays for as long as it likes. */
static bool awaits_write(const gb_ring *ring)
{
    bool awaits = false;
    gbi_lock(&ring->context->lock);
    for (uint32_t i = 0; i < ring->settings.buffer_count && !awaits; i++) {
        const gb_buffer *buffer = ring->settings.buffers[i];
        awaits = gbi_range_tree_first(&buffer->storage->writers, gbi_buffer_range(buffer), 0);
    }
    gbi_unlock(&ring->context->lock);
    return awaits;
}

static gb_status say_writing(void)
{
    return GBI_FAIL(GB_ERROR_BUSY, "a bound buffer is being written");
}

static gb_status empty_inboxes(const checkpoint *self, gb_ring *member)
{
    const uint64_t deadline_ns = gbi_deadline_ns(PATIENCE_NS);
    gb_status status;
    while ((status = gbi_ring_wait_until_empty(member, &(gbi_wait){.timeout_ns = RETRY_NS})) ==
           GB_NOT_READY) {
        GBI_TRY(gbi_circle_tend(self->first));
        GBI_TRY(gbi_ring_check_stall(member));
        if (gbi_now_ns() >= deadline_ns && awaits_write(member)) {
            return say_writing();
        }
    }
    return status;
}

/* Only the steward can deal with a fault, so it must not wait for that to be done. */
static gb_status look_for_faults(gbi_wait *wait)
{
    return gbi_circle_tend(GBI_CONTAINER(wait, checkpoint, wait)->first);
}

static gb_status stop_members(checkpoint *self)
{
    GBI_EACH_MEMBER (member, self->first) {
        self->wait = (gbi_wait){
            .timeout_ns = self->patience_ns, .heeds_stalls = true, .check = look_for_faults};
        const gb_status status = gbi_ring_control_within(member, &self->wait);
        GBI_TRY(status == GB_NOT_READY ? GBI_FAIL(GB_ERROR_BUSY, "another call has the ring")
                                       : status);
        member->history.work.has_control = true;
    }
    GBI_EACH_MEMBER (member, self->first) {
        gbi_circle_pause(member);
    }
    GBI_EACH_MEMBER (member, self->first) {
        GBI_TRY(empty_inboxes(self, member));
    }
    GBI_EACH_MEMBER (member, self->first) {
        GBI_TRY(member->engine->hooks->stop(member->engine, &member->history.work.draft));
        member->history.work.is_stopped = true;
    }
    return GB_OK;
}

/* A ring that is ending has had its last message by now. */
static bool needs_history(const checkpoint *self, const gb_ring *member)
{
    const gbi_amendment *change = self->amendment;
    return !(change != NULL && change->ring == member && member->history.is_ending);
}

static bool is_at_risk(const checkpoint *self)
{
    GBI_EACH_MEMBER (member, self->first) {
        if (needs_history(self, member) &&
            (!gbi_is_cpu(member->engine->device) || member->history.departures != 0)) {
            return self->is_enabled;
        }
    }
    return false;
}

static uint64_t bytes_of(const gbi_image *image)
{
    return image->actor_capacity * (sizeof *image->ids + sizeof *image->ages + image->state_bytes) +
           image->mail_capacity_bytes;
}

static gb_status make_tape(const checkpoint *self)
{
    uint64_t image_bytes = 0;
    bool is_ordered = false;
    GBI_EACH_MEMBER (member, self->first) {
        image_bytes += bytes_of(&member->history.work.draft);
        is_ordered |= gbi_ring_has_mail(&member->settings) ||
                      (member->settings.type->habits & GBI_HABIT_USES_PORTS) != 0;
    }
    gbi_tape *tape =
        gbi_tape_create(self->limit_bytes != GBI_AUTO
                            ? self->limit_bytes
                            : gbi_max(LEAST_LIMIT_BYTES, image_bytes * LIMIT_FOR_EACH_IMAGE_BYTE),
                        is_ordered);
    if (tape == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    GBI_EACH_MEMBER (member, self->first) {
        if (needs_history(self, member)) {
            member->history.work.fresh_tape = tape;
            tape->references++;
        }
    }
    if (tape->references == 0) {
        gbi_tape_release(tape, NULL);
    }
    return GB_OK;
}

static gb_status copy_members(const checkpoint *self)
{
    GBI_EACH_MEMBER (member, self->first) {
        gbi_image *draft = &member->history.work.draft;
        if (needs_history(self, member)) {
            GBI_TRY(gbi_image_reserve(draft, gbi_ring_actor_count(member)));
            GBI_TRY(member->engine->hooks->copy_actors(member->engine, draft));
        }
    }
    return make_tape(self);
}

static void amend(checkpoint *self)
{
    if (self->amendment != NULL) {
        const gb_status status = self->amendment->make(self->amendment);
        self->refusal = status != GB_OK ? gbi_failure_capture(status) : NULL;
        self->amendment = NULL;
    }
}

static void commit(const checkpoint *self, gb_ring *member)
{
    gbi_recovery *history = &member->history;
    gbi_tape *tape = history->work.fresh_tape;
    gbi_tape *old = gbi_tape_of(member);
    const uint32_t shard_count = (uint32_t)gbi_max(gbi_ring_shard_count(member), 1);
    gbi_lock(&member->courier.delivering);
    gbi_ring_lock_shards(member, shard_count);
    member->tape = tape;
    history->checkpoints += tape != NULL && member->engine != NULL;
    gbi_ring_unlock_shards(member, shard_count);
    gbi_unlock(&member->courier.delivering);
    gbi_tape_release(old, tape);

    bool has_letters = false;
    const bool is_whole = gbi_courier_keep(member, tape != NULL, &has_letters);
    history->has_changed = history->work.draft.mail_bytes != 0 || has_letters;
    history->need = GBI_NEED_NONE;
    history->gap = NULL;
    if (!is_whole) {
        gbi_recovery_open_gap(member, "there was no memory for the last checkpoint");
    }
    gbi_ring_count_all(member, &history->counts);
    history->interval_ns = self->interval_ns;
    history->busy_ns = 0;
}

static void keep_draft(const checkpoint *self, gb_ring *member)
{
    gbi_recovery *history = &member->history;
    gbi_image_finish(&history->image);
    if (gbi_tape_of(member) != NULL) {
        const gbi_image empty = history->image;
        history->image = history->work.draft;
        history->work.draft = empty;
    }
    history->image_bytes = bytes_of(&history->image);
    history->taken_ns = gbi_now_ns();
    history->cost_ns = history->taken_ns - self->began_ns;
}

/* The circle is claimed. */
static gb_status take(checkpoint *self)
{
    read_policy(self);
    gb_status status = stop_members(self);
    self->began_ns = gbi_now_ns(); /* emptying the inboxes was work that had to be done anyway */
    if (status == GB_OK && is_at_risk(self)) {
        status = copy_members(self);
    }
    gbi_failure *failure = status != GB_OK ? gbi_failure_capture(status) : NULL;
    if (status == GB_OK) {
        amend(self);
    }
    /* Circles that have not been joined after all must not share a tape. */
    const bool commits = status == GB_OK && self->refusal == NULL;
    GBI_EACH_MEMBER (member, self->first) {
        if (commits) {
            commit(self, member);
        } else {
            gbi_tape_release(member->history.work.fresh_tape, NULL);
        }
    }
    GBI_EACH_MEMBER (member, self->first) {
        if (member->history.work.is_stopped) {
            (void)gbi_ring_resume(member, &member->history.work.draft);
        }
        if (commits) {
            keep_draft(self, member);
        }
    }
    if (commits && gbi_tape_of(self->first) != NULL) {
        gbi_log(&self->first->context->logger, GBI_LOG_RUNTIME, GB_LOG_DEBUG,
                "a checkpoint of the '%s' ring took %" PRIu64 " us", self->first->settings.type->id,
                self->first->history.cost_ns / 1000);
    }
    gbi_failure_raise(failure);
    gbi_failure_release(failure);
    return status;
}

gb_status gbi_recovery_begin(gb_ring *ring, const gb_device *device)
{
    checkpoint self = {.first = ring};
    read_policy(&self);
    ring->history.work = (gbi_stewardship){0};
    if (self.is_enabled && !gbi_is_cpu(device)) {
        GBI_TRY(make_tape(&self));
    }
    commit(&self, ring);
    ring->history.taken_ns = self.began_ns;
    return GB_OK;
}

/* One attempt. False if a fault got in its way, and another may succeed. */
static bool try_amendment(checkpoint *self, gb_ring *ring, gb_ring *other, bool is_last)
{
    gbi_ring_recover(ring, true);
    if (other != NULL) {
        gbi_ring_recover(other, true);
    }
    gbi_circle_claim(ring, other, true, &self->first);
    const bool is_taken = self->first == NULL || take(self) == GB_OK;
    const bool is_over = is_taken || is_last || gbi_circle_tend(self->first) == GB_OK;
    if (is_over) {
        GBI_EACH_MEMBER (member, is_taken ? NULL : self->first) {
            if (self->amendment != NULL) {
                gbi_recovery_open_gap(member, "its ports have changed since the last checkpoint");
            }
            gbi_recovery_want(member, GBI_NEED_SOON);
        }
        amend(self);
    }
    gbi_circle_release(self->first);
    return is_over;
}

static gb_status insist(gb_ring *ring, const gbi_amendment *amendment)
{
    checkpoint self = {.patience_ns = ring->settings.stall_time_ns, .amendment = amendment};
    gb_ring *other = amendment != NULL ? amendment->other : NULL;
    for (int faults = 0; !try_amendment(&self, ring, other, faults == MOST_FAULTS); faults++) {
    }
    const gb_status status = gbi_failure_raise(self.refusal);
    gbi_failure_release(self.refusal);
    return status;
}

gb_status gbi_circle_amend(const gbi_amendment *amendment)
{
    return insist(amendment->ring, amendment);
}

void gbi_recovery_checkpoint(gb_ring *ring)
{
    gbi_failure *earlier = gbi_failure_capture(GB_OK);
    insist(ring, NULL);
    gbi_failure_raise(earlier);
    gbi_failure_release(earlier);
}

/* ---- The keeper's ---- */

static uint64_t due_ns(const gb_ring *ring)
{
    const gbi_recovery *history = &ring->history;
    const uint64_t spacing_ns = history->cost_ns * WORK_FOR_EACH_COST;
    const uint64_t interval_ns = history->interval_ns;
    const enum gbi_need need = history->need;
    if (need == GBI_NEED_NOW) {
        return 0;
    }
    uint64_t at_ns = need == GBI_NEED_SOON ? history->taken_ns + spacing_ns : GB_WAIT_FOREVER;
    if (gbi_tape_of(ring) != NULL && history->has_changed) {
        if (interval_ns != GBI_AUTO) {
            /* With no pause between them, senders would never find the gates open. */
            at_ns = gbi_min(at_ns, history->taken_ns + gbi_max(interval_ns, history->cost_ns));
        } else if (history->busy_ns >= gbi_max(spacing_ns, LEAST_WORK_NS)) {
            at_ns = 0;
        }
    }
    return at_ns;
}

/* Senders are not kept waiting for ever for a checkpoint that cannot be had. */
static void stop_taping(gb_ring *ring, gb_status status, uint64_t now_ns)
{
    gbi_tape *tape = gbi_tape_of(ring);
    if (tape != NULL && tape->is_full &&
        (status == GB_ERROR_OUT_OF_MEMORY ||
         now_ns - ring->history.failing_since_ns >= ring->settings.stall_time_ns)) {
        gbi_log(&ring->context->logger, GBI_LOG_RUNTIME, GB_LOG_WARN,
                "the '%s' ring has reached `recovery.journal_limit`, and could not be rebuilt "
                "until it gets a checkpoint: %s",
                ring->settings.type->id, gb_last_error());
        gbi_tape_break(tape);
    }
}

uint64_t gbi_recovery_tend(gb_ring *ring, uint64_t now_ns)
{
    gbi_recovery *history = &ring->history;
    const uint64_t at_ns = gbi_ring_failure(ring) == NULL ? due_ns(ring) : GB_WAIT_FOREVER;
    if (at_ns > now_ns) {
        history->failing_since_ns = 0;
        return at_ns;
    }
    if (history->failing_since_ns != 0 && now_ns < history->retry_at_ns) {
        return history->retry_at_ns;
    }
    checkpoint self = {.patience_ns = PATIENCE_NS};
    if (!gbi_circle_claim(ring, NULL, false, &self.first) || self.first == NULL) {
        return now_ns + GBI_MILLISECOND_NS;
    }
    bool should_wait = false;
    GBI_EACH_MEMBER (member, history->need != GBI_NEED_NOW ? self.first : NULL) {
        should_wait |= awaits_write(member);
    }
    const gb_status status = should_wait ? say_writing() : take(&self);
    const uint64_t end_ns = gbi_now_ns();
    if (status == GB_OK) {
        history->failing_since_ns = 0;
    } else {
        history->failing_since_ns =
            history->failing_since_ns != 0 ? history->failing_since_ns : now_ns;
        history->retry_at_ns =
            end_ns + gbi_min(GBI_MILLISECOND_NS + end_ns - history->failing_since_ns,
                             ring->settings.stall_time_ns / 8);
        stop_taping(ring, status, end_ns);
    }
    gbi_circle_release(self.first);
    return end_ns;
}
