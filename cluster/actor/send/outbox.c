/* Gathers a handle's messages into batches, and follows those into the log. */
#include "actor/send/handle.h"

#include <stdio.h>
#include <stdlib.h>

/* A batch costs the server and a worker as much as a thousand messages in it do. So drafts that
 * nobody waits for are sealed in rounds, with a rest for each batch that the last round made. */
#define REST_PER_BATCH_NS (400 * GBC_MILLISECOND / 1000)
#define LONGEST_REST_NS (50 * GBC_MILLISECOND)
#define RETRY_NS (2 * GBC_MILLISECOND) /* for a draft that is behind a batch in flight */

enum { BUNDLE_BYTES = sizeof(gbc_bundle) + GBC_BATCH_HEAD_BYTES };

static void on_logged(void *user, gb_status status);

static uint64_t answered_below(const gbc_lane *lane)
{
    const gbc_bundle *oldest = TAILQ_FIRST(&lane->bundles);
    while (oldest->awaited == 0 && oldest != lane->filling) {
        oldest = TAILQ_NEXT(oldest, in_lane);
    }
    return oldest->number;
}

/* After a failure, which is for want of memory, the draft is as it was. */
static gb_status seal(gbc_lane *lane)
{
    gb_cluster_actors *actors = lane->actors;
    gbc_bundle *bundle = lane->filling;
    const gbc_batch_head head = {.sender = actors->sender,
                                 .number = bundle->number,
                                 .answered_below = answered_below(lane),
                                 .inbox = lane->is_urgent ? actors->inbox.text : ""};
    const size_t most_bytes = gbc_draft_bytes(&lane->draft) + GBC_BATCH_HEAD_BYTES;
    gbc_writer batch = {.bytes = malloc(most_bytes)};
    batch.capacity_bytes = batch.bytes ? most_bytes : 0;
    gbc_draft_write(&lane->draft, &head, &batch);
    const gb_status status =
        gbc_publisher_post(actors->publisher, actors->sender, (uint32_t)(lane - actors->lanes),
                           &batch, on_logged, bundle);
    gbc_writer_free(&batch);
    GBC_TRY(status);
    if (most_bytes > GBC_MOST_QUEUED_BYTES / 2 / actors->shard_count) {
        gbc_draft_free(&lane->draft);
    }
    gbc_draft_clear(&lane->draft);
    lane->filling = NULL;
    lane->is_urgent = false;
    lane->posted++;
    actors->drafts--;
    return GB_OK;
}

static bool can_seal(const gbc_lane *lane)
{
    return lane->filling && lane->posted == 0 && !lane->actors->is_closed;
}

static void note_failure(gbc_bundle *bundle, gb_status status)
{
    gb_cluster_actors *actors = bundle->lane->actors;
    if (actors->failure != status) {
        actors->failure = status;
        snprintf(actors->failure_sentence, sizeof actors->failure_sentence, "%s", gb_last_error());
        gbc_log(actors->cluster, GB_LOG_ERROR, "%s", actors->failure_sentence);
    }
    gbc_asks_fail_bundle(bundle, status, actors->failure_sentence);
    if (status == GBC_CUT_OFF) {
        gbc_asks_give_up(actors, NULL);
    }
}

static void on_logged(void *user, gb_status status)
{
    gbc_bundle *bundle = user;
    gbc_lane *lane = bundle->lane;
    gb_cluster_actors *actors = lane->actors;
    if (status == GB_ERROR_CANCELLED) {
        return; /* gbc_outbox_clear is next */
    }
    gbc_lock(&actors->monitor);
    if (status) {
        note_failure(bundle, status);
    } else {
        actors->stats.acknowledged += bundle->message_count;
        actors->stats.batches++;
    }
    actors->stats.queued -= bundle->message_count;
    actors->stats.queued_bytes -= bundle->queued_bytes;
    TAILQ_REMOVE(&actors->unlogged, bundle, in_unlogged);
    bundle->is_logged = true;
    gbc_bundle_check(bundle);
    lane->posted--;
    if (lane->is_urgent && can_seal(lane)) {
        seal(lane);
    }
    gbc_wake_all(&actors->monitor);
    gbc_unlock(&actors->monitor);
}

static gb_status begin_bundle(gbc_lane *lane, const gbc_message *message)
{
    gb_cluster_actors *actors = lane->actors;
    if (message->size_bytes + (size_t)GBC_ENTRY_BYTES > actors->most_draft_bytes) {
        gb_fail(GB_ERROR_LIMIT,
                "a message of %u bytes does not fit in a batch; raise the server's "
                "max_payload",
                message->size_bytes);
        return GB_ERROR_LIMIT;
    }
    gbc_bundle *bundle = gbc_allocate(sizeof *bundle);
    if (!bundle || gbc_draft_add(&lane->draft, message->action, message->kind, message->id,
                                 message->bytes, message->size_bytes)) {
        free(bundle);
        return GB_ERROR_OUT_OF_MEMORY;
    }
    *bundle = (gbc_bundle){.lane = lane,
                           .ordinal = ++actors->ordinals,
                           .number = ++lane->numbers,
                           .queued_bytes = BUNDLE_BYTES,
                           .deadline_ns = GB_WAIT_FOREVER};
    TAILQ_INSERT_TAIL(&lane->bundles, bundle, in_lane);
    TAILQ_INSERT_TAIL(&actors->unlogged, bundle, in_unlogged);
    lane->filling = bundle;
    actors->stats.queued_bytes += BUNDLE_BYTES;
    actors->drafts++;
    if (message->action == GBC_TELL) {
        gbc_keeper_wake_by(actors, actors->seal_at_ns);
    }
    return GB_OK;
}

gb_status gbc_outbox_add(gbc_lane *lane, const gbc_message *message)
{
    gb_cluster_actors *actors = lane->actors;
    if (lane->filling && gbc_draft_bytes(&lane->draft) + GBC_ENTRY_BYTES + message->size_bytes >
                             actors->most_draft_bytes) {
        GBC_TRY(seal(lane));
    }
    const size_t before_bytes = gbc_draft_bytes(&lane->draft);
    GBC_TRY(lane->filling ? gbc_draft_add(&lane->draft, message->action, message->kind, message->id,
                                          message->bytes, message->size_bytes)
                          : begin_bundle(lane, message));
    const size_t added_bytes = gbc_draft_bytes(&lane->draft) - before_bytes;
    const bool is_users = message->action != GBC_RECALL;
    lane->filling->queued_bytes += added_bytes;
    lane->filling->message_count += is_users;
    actors->stats.queued_bytes += added_bytes;
    actors->stats.queued += is_users;
    if (message->action != GBC_TELL) {
        gbc_lane_urge(lane);
    }
    return GB_OK;
}

void gbc_lane_urge(gbc_lane *lane)
{
    lane->is_urgent = lane->filling != NULL;
    if (lane->is_urgent && !lane->is_hurried) {
        lane->is_hurried = true;
        SLIST_INSERT_HEAD(&lane->actors->hurried, lane, in_hurried);
    }
}

void gbc_outbox_hurry(gb_cluster_actors *actors)
{
    while (!SLIST_EMPTY(&actors->hurried)) {
        gbc_lane *lane = SLIST_FIRST(&actors->hurried);
        SLIST_REMOVE_HEAD(&actors->hurried, in_hurried);
        lane->is_hurried = false;
        if (lane->is_urgent && can_seal(lane)) {
            seal(lane); /* or else the keeper does */
        }
    }
}

void gbc_outbox_hurry_all(gb_cluster_actors *actors)
{
    for (uint32_t shard = 0; actors->drafts > 0 && shard < actors->shard_count; shard++) {
        gbc_lane_urge(&actors->lanes[shard]);
    }
    gbc_outbox_hurry(actors);
}

uint64_t gbc_outbox_keep(gb_cluster_actors *actors, uint64_t now_ns)
{
    if (actors->drafts > 0 && now_ns >= actors->seal_at_ns) {
        uint64_t rest_ns = 0;
        for (uint32_t shard = 0; shard < actors->shard_count; shard++) {
            if (can_seal(&actors->lanes[shard]) && seal(&actors->lanes[shard]) == GB_OK) {
                rest_ns += REST_PER_BATCH_NS;
            }
        }
        rest_ns = rest_ns == 0 ? RETRY_NS : rest_ns;
        actors->seal_at_ns = now_ns + (rest_ns < LONGEST_REST_NS ? rest_ns : LONGEST_REST_NS);
    }
    return actors->drafts > 0 ? actors->seal_at_ns : GB_WAIT_FOREVER;
}

void gbc_bundle_check(gbc_bundle *bundle)
{
    if (bundle->is_logged && bundle->awaited == 0) {
        TAILQ_REMOVE(&bundle->lane->bundles, bundle, in_lane);
        gbc_writer_free(&bundle->asks);
        free(bundle);
    }
}

void gbc_outbox_clear(gb_cluster_actors *actors)
{
    for (gbc_bundle *next = TAILQ_FIRST(&actors->unlogged); next;) {
        gbc_bundle *bundle = next;
        next = TAILQ_NEXT(bundle, in_unlogged);
        gbc_writer_free(&bundle->asks);
        free(bundle);
    }
    for (uint32_t shard = 0; actors->lanes && shard < actors->shard_count; shard++) {
        gbc_draft_free(&actors->lanes[shard].draft);
    }
}
