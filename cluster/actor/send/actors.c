/* Opens, describes, flushes and closes a handle. */
#include "actor/send/handle.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LOOK_AGAIN_NS (50 * GBC_MILLISECOND)

enum { MOST_BATCH_BYTES = 256 << 10, MOST_WAITING_REPLY_BYTES = 64 << 20 };

gb_status gbc_check_handle(const gb_cluster_actors *actors)
{
    GBC_TRY(gbc_check_process());
    if (!actors) {
        gb_fail(GB_ERROR_INVALID_ARGUMENT,
                "the handle is NULL; get one from gb_cluster_actors_open");
        return GB_ERROR_INVALID_ARGUMENT;
    }
    return GB_OK;
}

/* False once the patience has run out. */
static bool pause_a_while(gbc_patience *patience)
{
    gbc_monitor idle;
    gbc_monitor_init(&idle);
    gbc_lock(&idle);
    const uint64_t deadline_ns = patience->deadline_ns;
    const uint64_t soon_ns = gbc_deadline_after(LOOK_AGAIN_NS);
    const uint64_t end_ns = soon_ns < deadline_ns ? soon_ns : deadline_ns;
    const bool has_time = gbc_time_left(deadline_ns) > 0;
    patience->deadline_ns = end_ns;
    while (gbc_wait_patiently(&idle, patience)) {
    }
    const bool is_interrupted = patience->deadline_ns != end_ns;
    patience->deadline_ns = deadline_ns;
    gbc_unlock(&idle);
    gbc_monitor_finish(&idle);
    return has_time && !is_interrupted;
}

static gb_status await_type(gb_cluster *cluster, const char *id, uint64_t timeout_ns,
                            gbc_type **type)
{
    gbc_patience patience = {.deadline_ns = gbc_deadline_after(timeout_ns)};
    gb_status status = GB_OK;
    do {
        status = gb_cluster_check(cluster);
        status = status ? status : gbc_type_fetch(cluster, id, cluster->timeout_ns, type);
    } while ((status == GB_ERROR_NOT_FOUND || status == GB_ERROR_TRANSIENT) &&
             pause_a_while(&patience));
    if (status == GB_ERROR_NOT_FOUND) {
        gb_fail(status, "no worker has offered the actor type '%s' to the cluster '%s'", id,
                cluster->name.text);
    }
    return status;
}

/* Takes over the type. */
static gb_status add_version(gb_cluster_actors *actors, gbc_type *type)
{
    gbc_version *version = gbc_allocate(sizeof *version);
    if (!version) {
        free(type);
        return GB_ERROR_OUT_OF_MEMORY;
    }
    *version = (gbc_version){.type = type, .older = actors->version};
    actors->version = version;
    return GB_OK;
}

static gb_status start(gb_cluster_actors *actors, gbc_type *type)
{
    gb_cluster *cluster = actors->cluster;
    GBC_TRY(add_version(actors, type));
    actors->lanes = gbc_allocate(type->shard_count * sizeof *actors->lanes);
    if (!actors->lanes) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    actors->shard_count = type->shard_count;
    for (uint32_t shard = 0; shard < actors->shard_count; shard++) {
        actors->lanes[shard].actors = actors;
        TAILQ_INIT(&actors->lanes[shard].bundles);
    }
    const size_t payload_bytes = gbc_most_payload_bytes(cluster);
    const size_t batch_bytes = payload_bytes < MOST_BATCH_BYTES ? payload_bytes : MOST_BATCH_BYTES;
    actors->most_draft_bytes =
        batch_bytes > GBC_BATCH_HEAD_BYTES ? batch_bytes - GBC_BATCH_HEAD_BYTES : 0;
    GBC_TRY(gbc_publisher_start(cluster, type->id, &actors->publisher));
    GBC_TRY(gbc_subscribe(cluster, actors->inbox.text, MOST_WAITING_REPLY_BYTES,
                          gbc_asks_take_replies, actors, &actors->replies));
    GBC_TRY(gbc_thread_start("gb-sender", gbc_keeper_run, actors, &actors->keeper));
    actors->has_keeper = true;
    return GB_OK;
}

static void stop_threads(gb_cluster_actors *actors)
{
    gbc_lock(&actors->monitor);
    actors->is_closed = true;
    actors->wake_at_ns = GB_WAIT_FOREVER;
    gbc_keeper_wake_by(actors, 0);
    gbc_unlock(&actors->monitor);
    if (actors->has_keeper) {
        pthread_join(actors->keeper, NULL);
    }
    gbc_unsubscribe(actors->replies);
    gbc_lock(&actors->monitor);
    gbc_asks_give_up(actors, NULL);
    gbc_unlock(&actors->monitor);
    gbc_notifier_stop(actors);
    gbc_publisher_stop(actors->publisher);
}

static void destroy(gb_cluster_actors *actors)
{
    stop_threads(actors);
    gbc_outbox_clear(actors);
    free(actors->lanes);
    for (gbc_version *next = actors->version; next;) {
        gbc_version *version = next;
        next = version->older;
        free(version->type);
        free(version);
    }
    gbc_monitor_finish(&actors->monitor);
    gbc_monitor_finish(&actors->notices_monitor);
    gbc_monitor_finish(&actors->alarm);
    pthread_mutex_destroy(&actors->subscribing);
    pthread_mutex_destroy(&actors->calling);
    gb_cluster_release(actors->cluster);
    free(actors);
}

gb_status gb_cluster_actors_open(gb_cluster *cluster, const char *type, uint64_t timeout_ns,
                                 gb_cluster_actors **actors)
{
    GBC_TRY(gbc_check_process());
    if (!cluster || !type || !actors) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT,
                       "give a cluster, a type and a place for the handle");
    }
    *actors = NULL;
    gbc_type *found = NULL;
    GBC_TRY(await_type(cluster, type, timeout_ns, &found));
    gb_cluster_actors *made = gbc_allocate(sizeof *made);
    if (!made) {
        free(found);
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->cluster = gbc_cluster_retain(cluster);
    while (made->sender < GBC_FIRST_CLIENT) {
        made->sender = gbc_random();
    }
    made->inbox = gbc_new_inbox(cluster);
    made->wake_at_ns = GB_WAIT_FOREVER;
    pthread_mutex_init(&made->calling, NULL);
    pthread_mutex_init(&made->subscribing, NULL);
    gbc_monitor_init(&made->alarm);
    gbc_monitor_init(&made->notices_monitor);
    gbc_monitor_init(&made->monitor);
    STAILQ_INIT(&made->notices);
    TAILQ_INIT(&made->unlogged);
    const gb_status status = start(made, found);
    if (status) {
        destroy(made);
        return status;
    }
    *actors = made;
    return GB_OK;
}

gb_status gbc_add_trouble(gb_cluster_actors *actors, gb_status status)
{
    if (status != GB_ERROR_TIMEOUT) {
        return status;
    }
    const gbc_trouble trouble = gbc_publisher_trouble(actors->publisher);
    return *trouble.text ? gb_fail(status, "%s (%s)", gb_last_error(), trouble.text) : status;
}

/* False if the patience runs out before the batches that have been begun are in the log. */
static bool await_log(gb_cluster_actors *actors, gbc_patience *patience)
{
    const uint64_t last = actors->ordinals;
    gbc_outbox_hurry_all(actors);
    while (!TAILQ_EMPTY(&actors->unlogged) && TAILQ_FIRST(&actors->unlogged)->ordinal <= last) {
        if (!gbc_wait_patiently(&actors->monitor, patience)) {
            return false;
        }
    }
    return true;
}

static gb_status check_failure(const gb_cluster_actors *actors)
{
    return actors->failure ? gb_fail(actors->failure, "%s", actors->failure_sentence) : GB_OK;
}

gb_status gb_cluster_flush(gb_cluster_actors *actors, uint64_t timeout_ns)
{
    GBC_TRY(gbc_check_handle(actors));
    GBC_TRY(gbc_check_may_wait(actors));
    gbc_lock(&actors->monitor);
    const gb_status status =
        await_log(actors, &(gbc_patience){.timeout_ns = timeout_ns})
            ? check_failure(actors)
            : gb_fail(GB_ERROR_TIMEOUT,
                      "%" PRIu64 " messages to actors of '%s' are not acknowledged yet; they are "
                      "still being sent, and may take effect",
                      actors->stats.queued, gbc_type_of(actors)->id);
    gbc_unlock(&actors->monitor);
    return gbc_add_trouble(actors, status);
}

/* Callbacks may send more meanwhile. */
static gb_status await_quiet(gb_cluster_actors *actors, gbc_patience *patience)
{
    while (actors->stats.queued > 0 || actors->awaited_bytes > 0 || actors->is_notifying) {
        gbc_outbox_hurry_all(actors);
        if (!gbc_wait_patiently(&actors->monitor, patience)) {
            break;
        }
    }
    actors->is_closed = true;
    const char *type = gbc_type_of(actors)->id;
    if (actors->stats.queued > 0) {
        return gb_fail(GB_ERROR_TIMEOUT,
                       "%" PRIu64 " messages to actors of '%s' were not acknowledged before the "
                       "handle was closed; each takes effect once or not at all",
                       actors->stats.queued, type);
    }
    GBC_TRY(check_failure(actors));
    return actors->stats.awaited == 0
               ? GB_OK
               : gb_fail(GB_ERROR_TIMEOUT,
                         "%" PRIu64 " replies from actors of '%s' had not come when the handle was "
                         "closed; all messages are in the log, and take effect",
                         actors->stats.awaited, type);
}

gb_status gb_cluster_actors_close(gb_cluster_actors *actors, uint64_t timeout_ns)
{
    if (!actors) {
        return GB_OK;
    }
    GBC_TRY(gbc_check_handle(actors));
    GBC_TRY(gbc_check_may_wait(actors));
    gbc_listener_stop(actors);
    gbc_lock(&actors->monitor);
    const gb_status status = await_quiet(actors, &(gbc_patience){.timeout_ns = timeout_ns});
    gbc_unlock(&actors->monitor);
    gbc_add_trouble(actors, status);
    destroy(actors);
    return status;
}

static bool extends(const gbc_type *newer, const gbc_type *older)
{
    bool is_so = newer->handler_count > older->handler_count;
    for (gb_kind kind = 0; is_so && kind < older->handler_count; kind++) {
        is_so = strcmp(newer->handlers[kind]->name, older->handlers[kind]->name) == 0;
    }
    return is_so;
}

static gb_status learn_handlers(gb_cluster_actors *actors)
{
    gbc_type *type = NULL;
    GBC_TRY(gb_cluster_check(actors->cluster));
    GBC_TRY(gbc_type_fetch(actors->cluster, gbc_type_of(actors)->id, actors->cluster->timeout_ns,
                           &type));
    gb_status status = GB_OK;
    gbc_lock(&actors->monitor);
    if (extends(type, gbc_type_of(actors))) {
        status = add_version(actors, type);
    } else {
        free(type);
    }
    gbc_unlock(&actors->monitor);
    return status;
}

gb_status gb_cluster_find_kind(gb_cluster_actors *actors, const char *name, gb_kind *kind)
{
    GBC_TRY(gbc_check_handle(actors));
    if (!name || !kind) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "give a name and a place for the kind");
    }
    if (!gbc_type_find(gbc_type_of(actors), name)) {
        GBC_TRY(learn_handlers(actors));
    }
    const gbc_type *type = gbc_type_of(actors);
    const gb_cluster_handler_info *handler = gbc_type_find(type, name);
    if (!handler) {
        return gb_fail(GB_ERROR_NOT_FOUND, "the actor type '%s' has no handler '%s'", type->id,
                       name);
    }
    *kind = handler->kind;
    return GB_OK;
}

gb_status gb_cluster_actors_get_type(gb_cluster_actors *actors, const gb_cluster_type_info **info)
{
    GBC_TRY(gbc_check_handle(actors));
    if (!info) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "give a place for the type");
    }
    *info = gbc_type_of(actors);
    return GB_OK;
}

gb_status gb_cluster_actors_get_stats(gb_cluster_actors *actors, gb_cluster_actors_stats *stats)
{
    GBC_TRY(gbc_check_handle(actors));
    if (!stats || stats->struct_size < sizeof stats->struct_size) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT,
                       "set struct_size to sizeof(gb_cluster_actors_stats)");
    }
    gbc_lock(&actors->monitor);
    gb_cluster_actors_stats counts = actors->stats;
    gbc_unlock(&actors->monitor);
    counts.retries = gbc_publisher_retries(actors->publisher);
    counts.struct_size = stats->struct_size;
    memset(stats, 0, counts.struct_size);
    memcpy(stats, &counts, counts.struct_size < sizeof counts ? counts.struct_size : sizeof counts);
    return GB_OK;
}
