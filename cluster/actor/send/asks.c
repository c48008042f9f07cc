/* Matches replies to the asks that await them, asks for lost ones again, and gives up late ones. */
#include "actor/send/handle.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WATCH_NS (50 * GBC_MILLISECOND)
#define FINEST_TIMEOUT_NS (2 * GBC_MILLISECOND)
#define FIRST_RECALL_NS GBC_SECOND /* it doubles */
#define LONGEST_RECALL_NS (64 * GBC_SECOND)

enum { MOST_RECALLS = 256 };

typedef struct sentence {
    char text[sizeof((gbc_caller *)NULL)->sentence];
} sentence;

static gbc_ask *asks_of(const gbc_bundle *bundle, size_t *count)
{
    *count = bundle->asks.size_bytes / sizeof(gbc_ask);
    return (gbc_ask *)bundle->asks.bytes;
}

static bool is_open(const gbc_ask *ask)
{
    return ask->caller || ask->notice;
}

gb_status gbc_asks_add(gbc_lane *lane, const gbc_message *message, const gbc_ask *ask)
{
    gb_cluster_actors *actors = lane->actors;
    GBC_TRY(gbc_outbox_add(lane, message));
    gbc_bundle *bundle = lane->filling;
    gbc_ask *added = gbc_put_room(&bundle->asks, sizeof *added);
    if (!added) {
        bundle->asks.has_failed = false;
        return gb_fail(GB_ERROR_OUT_OF_MEMORY, "the host has no memory to await a reply with; the "
                                               "message is queued, and may still take effect");
    }
    *added = *ask;
    added->index = lane->draft.entry_count - 1;
    bundle->awaited++;
    if (ask->deadline_ns < bundle->deadline_ns) {
        bundle->deadline_ns = ask->deadline_ns;
        gbc_keeper_wake_by(actors, ask->deadline_ns);
    }
    if (actors->wake_at_ns == GB_WAIT_FOREVER) {
        gbc_keeper_wake_by(actors, gbc_deadline_after(WATCH_NS));
    }
    if (ask->caller) {
        ask->caller->awaited++;
    }
    actors->stats.awaited++;
    actors->awaited_bytes += gbc_ask_room_bytes(ask->reply_bytes);
    return GB_OK;
}

void gbc_caller_fail(gbc_caller *caller, size_t place, gb_status status, const char *words)
{
    if (caller->statuses) {
        caller->statuses[place] = status;
    }
    if (caller->status == GB_OK || place < caller->failed_place) {
        caller->status = status;
        caller->failed_place = place;
        snprintf(caller->sentence, sizeof caller->sentence, "%s", words);
    }
}

static void answer_caller(const gbc_ask *ask, const gbc_actor_reply *reply, const char *words)
{
    gbc_caller *caller = ask->caller;
    if (reply->status) {
        gbc_caller_fail(caller, ask->place, reply->status, words);
    } else if (caller->statuses) {
        caller->statuses[ask->place] = GB_OK;
    }
    if (reply->status == GB_OK && caller->replies && ask->reply_bytes > 0) {
        memcpy(caller->replies + ask->place * ask->reply_bytes, reply->bytes, ask->reply_bytes);
    }
    if (reply->status == GB_ERROR_HANDLER && caller->code && caller->failed_place == ask->place) {
        *caller->code = reply->code;
    }
    if (--caller->awaited == 0) {
        gbc_lock(&caller->monitor);
        caller->is_answered = true;
        gbc_wake_all(&caller->monitor);
        gbc_unlock(&caller->monitor);
    }
}

static void fill_notice(const gbc_ask *ask, const gbc_actor_reply *reply, const char *words)
{
    gbc_notice *notice = ask->notice;
    notice->result.status = reply->status;
    notice->result.code = reply->code;
    if (reply->status) {
        notice->sentence = strdup(words);
    } else if (reply->bytes && ask->reply_bytes > 0) {
        notice->result.bytes = memcpy(notice->bytes, reply->bytes, ask->reply_bytes);
        notice->result.size_bytes = ask->reply_bytes;
    }
}

/* `words` are a failure's. The bundle is left for gbc_bundle_check. */
static void end_ask(gbc_bundle *bundle, gbc_ask *ask, const gbc_actor_reply *reply,
                    const char *words)
{
    gb_cluster_actors *actors = bundle->lane->actors;
    if (ask->caller) {
        actors->awaited_bytes -= gbc_ask_room_bytes(ask->reply_bytes);
        answer_caller(ask, reply, words);
    } else {
        fill_notice(ask, reply, words);
        gbc_notify(actors, ask->notice);
    }
    ask->caller = NULL;
    ask->notice = NULL;
    bundle->awaited--;
    actors->stats.awaited--;
}

void gbc_asks_fail_bundle(gbc_bundle *bundle, gb_status status, const char *words)
{
    size_t count = 0;
    gbc_ask *asks = asks_of(bundle, &count);
    for (size_t at = 0; at < count; at++) {
        if (is_open(&asks[at])) {
            end_ask(bundle, &asks[at], &(gbc_actor_reply){.status = status}, words);
        }
    }
}

static sentence explain(const gbc_actor_reply *reply, const char *type, uint64_t actor)
{
    sentence words;
    const int used =
        snprintf(words.text, sizeof words.text, "actor %" PRIu64 " of '%s': ", actor, type);
    char *rest = words.text + used;
    const size_t room = sizeof words.text - (size_t)used;
    if (reply->size_bytes > 0) {
        snprintf(rest, room, "%.*s", (int)reply->size_bytes, (const char *)reply->bytes);
    } else if (reply->status == GB_ERROR_HANDLER) {
        snprintf(rest, room, "its handler refused, with the code %" PRId32, reply->code);
    } else if (reply->status == GB_ERROR_NOT_FOUND) {
        snprintf(rest, room, "there is no such actor");
    } else if (reply->status == GB_ERROR_DATA_LOST) {
        snprintf(rest, room, "the message has taken effect, but its reply is lost");
    } else {
        snprintf(rest, room, "%s", gb_status_message(reply->status));
    }
    return words;
}

static void give_reply(gbc_bundle *bundle, gbc_ask *ask, gbc_actor_reply reply)
{
    static const char wrong_size[] = "the message has taken effect, but its reply has a wrong size";
    if (reply.status == GB_OK && reply.size_bytes != ask->reply_bytes) {
        reply = (gbc_actor_reply){
            .status = GB_ERROR_DAMAGED, .bytes = wrong_size, .size_bytes = sizeof wrong_size - 1};
    }
    if (reply.status == GB_OK) {
        end_ask(bundle, ask, &reply, "");
    } else {
        end_ask(bundle, ask, &reply,
                explain(&reply, gbc_type_of(bundle->lane->actors)->id, ask->actor).text);
    }
}

static int compare_index(const void *index, const void *ask)
{
    const uint32_t wanted = *(const uint32_t *)index;
    const uint32_t found = ((const gbc_ask *)ask)->index;
    return (wanted > found) - (wanted < found);
}

/* False if nothing awaits it. */
static bool take_reply(gbc_bundle *bundle, const gbc_actor_reply *reply)
{
    if (bundle->awaited == 0) {
        return false;
    }
    size_t count = 0;
    gbc_ask *asks = asks_of(bundle, &count);
    if (reply->index == GBC_WHOLE_BATCH) {
        for (size_t at = 0; at < count; at++) {
            if (is_open(&asks[at])) {
                give_reply(bundle, &asks[at], *reply);
            }
        }
        return true;
    }
    gbc_ask *ask = reply->index < count && asks[reply->index].index == reply->index
                       ? &asks[reply->index]
                       : bsearch(&reply->index, asks, count, sizeof *asks, compare_index);
    if (!ask || !is_open(ask)) {
        return false;
    }
    give_reply(bundle, ask, *reply);
    return true;
}

/* NULL if that batch is done with, or its owner has been replaced. */
static gbc_bundle *bundle_for(gb_cluster_actors *actors, const gbc_replies_head *head)
{
    if (head->sender != actors->sender || head->shard >= actors->shard_count ||
        head->epoch < actors->lanes[head->shard].epoch) {
        return NULL;
    }
    gbc_lane *lane = &actors->lanes[head->shard];
    lane->epoch = head->epoch;
    gbc_bundle *bundle = TAILQ_FIRST(&lane->bundles);
    while (bundle && bundle->number < head->number) {
        bundle = TAILQ_NEXT(bundle, in_lane);
    }
    return bundle && bundle->number == head->number && bundle != lane->filling ? bundle : NULL;
}

void gbc_asks_take_replies(void *user, natsMsg *message)
{
    gb_cluster_actors *actors = user;
    gbc_replies_head head;
    gbc_reader rest;
    if (gbc_replies_read(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message), &head,
                         &rest)) {
        gbc_log(actors->cluster, GB_LOG_WARN, "ignoring a reply: %s", gb_last_error());
        natsMsg_Destroy(message);
        return;
    }
    gbc_lock(&actors->monitor);
    gbc_bundle *bundle = bundle_for(actors, &head);
    for (gbc_actor_reply reply; gbc_next_reply(&rest, &reply);) {
        actors->stats.dropped_replies += !bundle || !take_reply(bundle, &reply);
    }
    if (bundle) {
        gbc_bundle_check(bundle);
        gbc_wake_all(&actors->monitor);
    }
    gbc_unlock(&actors->monitor);
    natsMsg_Destroy(message);
}

static void give_up(gbc_bundle *bundle, gbc_ask *ask, gb_status status)
{
    gb_cluster_actors *actors = bundle->lane->actors;
    const bool is_timeout = status == GB_ERROR_TIMEOUT;
    const char *fate = bundle->is_logged ? "is in the log, and takes effect once a worker has it"
                       : is_timeout      ? "is still being sent, and may yet take effect"
                                         : "was not acknowledged, and may or may not take effect";
    sentence words;
    snprintf(words.text, sizeof words.text,
             "actor %" PRIu64 " of '%s' had not replied when %s; the message %s", ask->actor,
             gbc_type_of(actors)->id,
             is_timeout          ? "the time ran out"
             : actors->is_closed ? "the handle was closed"
                                 : "NATS ended the connection",
             fate);
    actors->stats.timeouts += is_timeout;
    end_ask(bundle, ask, &(gbc_actor_reply){.status = status}, words.text);
}

void gbc_asks_give_up(gb_cluster_actors *actors, const gbc_caller *caller)
{
    for (uint32_t shard = 0; actors->stats.awaited > 0 && shard < actors->shard_count; shard++) {
        for (gbc_bundle *next = TAILQ_FIRST(&actors->lanes[shard].bundles); next;) {
            gbc_bundle *bundle = next;
            next = TAILQ_NEXT(bundle, in_lane);
            size_t count = 0;
            gbc_ask *asks = asks_of(bundle, &count);
            for (size_t at = 0; at < count; at++) {
                if (caller ? asks[at].caller == caller : is_open(&asks[at])) {
                    give_up(bundle, &asks[at], caller ? GB_ERROR_TIMEOUT : GB_ERROR_CANCELLED);
                }
            }
            gbc_bundle_check(bundle);
        }
    }
    gbc_wake_all(&actors->monitor);
}

static void expire(gbc_bundle *bundle, uint64_t now_ns)
{
    size_t count = 0;
    gbc_ask *asks = asks_of(bundle, &count);
    bundle->deadline_ns = GB_WAIT_FOREVER;
    for (size_t at = 0; at < count; at++) {
        if (asks[at].notice && asks[at].deadline_ns <= now_ns) {
            give_up(bundle, &asks[at], GB_ERROR_TIMEOUT);
        } else if (asks[at].notice && asks[at].deadline_ns < bundle->deadline_ns) {
            bundle->deadline_ns = asks[at].deadline_ns;
        }
    }
}

/* A shard that is merely behind keeps answering its oldest batch, and so gets no recalls. */
static void recall_if_silent(gbc_lane *lane, uint64_t now_ns, bool has_reconnected)
{
    const gbc_bundle *bundle = TAILQ_FIRST(&lane->bundles);
    if (!bundle || !bundle->is_logged) {
        return;
    }
    if (has_reconnected || bundle->number != lane->watched) {
        lane->watched = bundle->number;
        lane->recall_gap_ns = FIRST_RECALL_NS;
        lane->recall_at_ns = has_reconnected ? now_ns : now_ns + FIRST_RECALL_NS;
    }
    if (now_ns < lane->recall_at_ns) {
        return;
    }
    for (unsigned count = 0; bundle && bundle->is_logged && count < MOST_RECALLS; count++) {
        const gbc_message recall = {.action = GBC_RECALL, .id = bundle->number};
        lane->actors->stats.recalls += gbc_outbox_add(lane, &recall) == GB_OK;
        bundle = TAILQ_NEXT(bundle, in_lane);
    }
    lane->recall_at_ns = now_ns + lane->recall_gap_ns;
    lane->recall_gap_ns *= lane->recall_gap_ns < LONGEST_RECALL_NS ? 2 : 1;
}

uint64_t gbc_asks_keep(gb_cluster_actors *actors, uint64_t now_ns, bool has_reconnected)
{
    if (actors->stats.awaited == 0) {
        return GB_WAIT_FOREVER;
    }
    uint64_t next_ns = now_ns + WATCH_NS;
    for (uint32_t shard = 0; shard < actors->shard_count; shard++) {
        gbc_lane *lane = &actors->lanes[shard];
        for (gbc_bundle *next = TAILQ_FIRST(&lane->bundles); next;) {
            gbc_bundle *bundle = next;
            next = TAILQ_NEXT(bundle, in_lane);
            if (bundle->deadline_ns <= now_ns) {
                expire(bundle, now_ns);
            }
            next_ns = bundle->deadline_ns < next_ns ? bundle->deadline_ns : next_ns;
            gbc_bundle_check(bundle);
        }
        recall_if_silent(lane, now_ns, has_reconnected);
    }
    gbc_outbox_hurry(actors);
    return next_ns > now_ns + FINEST_TIMEOUT_NS ? next_ns : now_ns + FINEST_TIMEOUT_NS;
}
