/* Gives replies and records to the application's functions, one call at a time. */
#include "actor/send/handle.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_WAITING_RECORD_BYTES = 64 << 20 };

typedef struct progress {
    uint64_t epoch;
    uint64_t position;
    uint64_t repeated_through; /* the position that earlier epochs had reached */
} progress;

struct gbc_listener {
    gb_cluster_actors *actors;
    gb_result_function on_record;
    void *user;
    gbc_subscription *subscription;
    progress shards[];
};

static _Thread_local const gb_cluster_actors *calling_for;

gb_status gbc_check_may_wait(const gb_cluster_actors *actors)
{
    return calling_for == actors
               ? gb_fail(GB_ERROR_BUSY, "a callback cannot wait for the handle that called it")
               : GB_OK;
}

static void call(gb_cluster_actors *actors, gb_result_function function, void *user,
                 const gb_result *result)
{
    pthread_mutex_lock(&actors->calling);
    calling_for = actors;
    function(user, result);
    calling_for = NULL;
    pthread_mutex_unlock(&actors->calling);
}

/* Its room is given back first, so that the callback can use it. */
static void deliver(gb_cluster_actors *actors, gbc_notice *notice)
{
    gbc_lock(&actors->monitor);
    actors->awaited_bytes -= notice->room_bytes;
    actors->is_notifying = true;
    gbc_unlock(&actors->monitor);
    const gb_status status = notice->result.status;
    if (status) {
        gb_fail(status, "%s", notice->sentence ? notice->sentence : gb_status_message(status));
    }
    call(actors, notice->on_reply, notice->user, &notice->result);
    free(notice->sentence);
    free(notice);
}

static void *run_notifier(void *user)
{
    gb_cluster_actors *actors = user;
    for (;;) {
        gbc_lock(&actors->notices_monitor);
        while (STAILQ_EMPTY(&actors->notices) && !actors->has_last_notice) {
            gbc_wait_until(&actors->notices_monitor, GB_WAIT_FOREVER);
        }
        gbc_notice *next = STAILQ_FIRST(&actors->notices);
        STAILQ_INIT(&actors->notices);
        gbc_unlock(&actors->notices_monitor);
        if (!next) {
            return NULL;
        }
        while (next) {
            gbc_notice *notice = next;
            next = STAILQ_NEXT(notice, link);
            deliver(actors, notice);
        }
        gbc_lock(&actors->monitor);
        actors->is_notifying = false;
        gbc_wake_all(&actors->monitor);
        gbc_unlock(&actors->monitor);
    }
}

gb_status gbc_notifier_start(gb_cluster_actors *actors)
{
    if (!actors->has_notifier) {
        GBC_TRY(gbc_thread_start("gb-replies", run_notifier, actors, &actors->notifier));
        actors->has_notifier = true;
    }
    return GB_OK;
}

void gbc_notify(gb_cluster_actors *actors, gbc_notice *notice)
{
    gbc_lock(&actors->notices_monitor);
    STAILQ_INSERT_TAIL(&actors->notices, notice, link);
    gbc_wake_all(&actors->notices_monitor);
    gbc_unlock(&actors->notices_monitor);
}

void gbc_notifier_stop(gb_cluster_actors *actors)
{
    if (actors->has_notifier) {
        gbc_lock(&actors->notices_monitor);
        actors->has_last_notice = true;
        gbc_wake_all(&actors->notices_monitor);
        gbc_unlock(&actors->notices_monitor);
        pthread_join(actors->notifier, NULL);
    }
}

/* False for the records of an owner that has been replaced, and for those that a replay repeats. */
static bool is_news(progress *shard, const gbc_records_head *head)
{
    if (head->epoch > shard->epoch) {
        shard->epoch = head->epoch;
        shard->repeated_through = shard->position;
    }
    if (head->epoch < shard->epoch || head->position <= shard->repeated_through) {
        return false;
    }
    shard->position = head->position > shard->position ? head->position : shard->position;
    return true;
}

static void deliver_records(const gbc_listener *listener, gbc_reader *rest)
{
    gb_cluster_actors *actors = listener->actors;
    uint64_t count = 0;
    for (gbc_record record; gbc_next_record(rest, &record); count++) {
        uint64_t aligned[GB_MAX_MESSAGE_BYTES / sizeof(uint64_t)];
        call(actors, listener->on_record, listener->user,
             GB_DESC(gb_result, .kind = GB_RESULT_RECORD, .actor = record.actor, .tag = record.tag,
                     .bytes = memcpy(aligned, record.bytes, record.size_bytes),
                     .size_bytes = record.size_bytes));
    }
    gbc_lock(&actors->monitor);
    actors->stats.records += count;
    gbc_unlock(&actors->monitor);
}

static void on_records(void *user, natsMsg *message)
{
    gbc_listener *listener = user;
    gbc_records_head head;
    gbc_reader rest;
    if (gbc_records_read(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message), &head,
                         &rest)) {
        gbc_log(listener->actors->cluster, GB_LOG_WARN, "ignoring records: %s", gb_last_error());
    } else if (head.shard < listener->actors->shard_count &&
               is_news(&listener->shards[head.shard], &head)) {
        deliver_records(listener, &rest);
    }
    natsMsg_Destroy(message);
}

void gbc_listener_stop(gb_cluster_actors *actors)
{
    if (actors->listener) {
        gbc_unsubscribe(actors->listener->subscription);
        free(actors->listener);
        actors->listener = NULL;
    }
}

static gb_status start_listener(gb_cluster_actors *actors, gb_result_function on_record, void *user)
{
    gbc_token type;
    GBC_TRY(gbc_token_from(gbc_type_of(actors)->id, &type));
    gbc_listener *made = gbc_allocate(sizeof *made + actors->shard_count * sizeof *made->shards);
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    *made = (gbc_listener){.actors = actors, .on_record = on_record, .user = user};
    gb_cluster *cluster = actors->cluster;
    const gb_status status =
        gbc_subscribe(cluster, gbc_records_subject(cluster, &type).text, MOST_WAITING_RECORD_BYTES,
                      on_records, made, &made->subscription);
    if (status) {
        free(made);
        return status;
    }
    actors->listener = made;
    /* So that it holds for what other connections cause next. With no server it holds once there
     * is one. */
    if (gbc_is_connected(cluster)) {
        GBC_SHIELDED(natsConnection_FlushTimeout(cluster->connection,
                                                 gbc_milliseconds(cluster->timeout_ns)));
    }
    return GB_OK;
}

gb_status gb_cluster_subscribe(gb_cluster_actors *actors, gb_result_function on_record, void *user)
{
    GBC_TRY(gbc_check_handle(actors));
    GBC_TRY(gbc_check_may_wait(actors));
    pthread_mutex_lock(&actors->subscribing);
    gbc_listener_stop(actors);
    const gb_status status = on_record ? start_listener(actors, on_record, user) : GB_OK;
    pthread_mutex_unlock(&actors->subscribing);
    return status;
}
