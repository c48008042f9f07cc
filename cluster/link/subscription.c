/* A subscription that can be ended at once, whatever the state of the connection. */
#include "link/subscription.h"

#include <stdlib.h>

struct gbc_subscription {
    gb_cluster *cluster;
    natsSubscription *own;
    gbc_message_function deliver;
    void *user;
    atomic_bool is_muted; /* set outside the lock, which a busy subscription seldom leaves free */
    gbc_monitor monitor;  /* guards `has_ended`, and calls of `deliver` */
    bool has_ended;       /* libnats has made its last callback */
    /* These are for one that is retired. */
    gbc_subscription *next;
    bool is_withdrawn;      /* libnats has been told */
    uint64_t messages_read; /* by the connection, when it was */
};

/* libnats 3.4's reading thread looks a message's subscription up and then uses it, with no
 * reference. So one that has ended is retired, until that thread has gone on to a later message. */
static uint64_t count_messages_read(gb_cluster *cluster)
{
    uint64_t count = 0;
    natsStatistics *statistics = NULL;
    if (natsStatistics_Create(&statistics) == NATS_OK &&
        natsConnection_GetStats(cluster->connection, statistics) == NATS_OK) {
        natsStatistics_GetCounts(statistics, &count, NULL, NULL, NULL, NULL);
    }
    natsStatistics_Destroy(statistics);
    return count;
}

static void retire(gbc_subscription *subscription)
{
    subscription->next = subscription->cluster->retired;
    while (!atomic_compare_exchange_weak(&subscription->cluster->retired, &subscription->next,
                                         subscription)) {
    }
}

static void withdraw(gbc_subscription *subscription)
{
    GBC_SHIELDED(natsSubscription_Unsubscribe(subscription->own));
    subscription->is_withdrawn = true;
    subscription->messages_read = count_messages_read(subscription->cluster);
}

static bool await_end(gbc_subscription *subscription, uint64_t deadline_ns)
{
    gbc_lock(&subscription->monitor);
    while (!subscription->has_ended && gbc_wait_until(&subscription->monitor, deadline_ns)) {
    }
    const bool has_ended = subscription->has_ended;
    gbc_unlock(&subscription->monitor);
    return has_ended;
}

/* Frees those that were withdrawn before the connection had read that many messages. */
static void sweep(gb_cluster *cluster, uint64_t messages_read, uint64_t deadline_ns)
{
    for (gbc_subscription *rest = atomic_exchange(&cluster->retired, NULL); rest;) {
        gbc_subscription *each = rest;
        rest = each->next;
        if (!each->is_withdrawn) {
            withdraw(each);
        }
        if (each->messages_read >= messages_read || !await_end(each, deadline_ns)) {
            retire(each);
        } else {
            natsSubscription_Destroy(each->own);
            gbc_monitor_finish(&each->monitor);
            free(each);
        }
    }
}

void gbc_free_retired(gb_cluster *cluster)
{
    sweep(cluster, UINT64_MAX, GB_WAIT_FOREVER);
}

static void on_message(natsConnection *connection, natsSubscription *own, natsMsg *message,
                       void *user)
{
    (void)connection;
    (void)own;
    gbc_subscription *subscription = user;
    gb_cluster *cluster = subscription->cluster;
    gbc_lock(&subscription->monitor);
    if (subscription->is_muted) {
        natsMsg_Destroy(message);
    } else {
        subscription->deliver(subscription->user, message);
        /* Within the lock, so that no sweep outlasts the last subscription. */
        if (cluster->retired && !cluster->is_reconnecting) {
            sweep(cluster, count_messages_read(cluster), 0);
        }
    }
    gbc_unlock(&subscription->monitor);
}

static void on_end(void *user)
{
    gbc_subscription *subscription = user;
    gbc_lock(&subscription->monitor);
    subscription->has_ended = true;
    gbc_wake_all(&subscription->monitor);
    gbc_unlock(&subscription->monitor);
}

gb_status gbc_subscribe(gb_cluster *cluster, const char *subject, size_t most_waiting_bytes,
                        gbc_message_function deliver, void *user, gbc_subscription **subscription)
{
    *subscription = NULL;
    gbc_subscription *made = gbc_allocate(sizeof *made);
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    *made = (gbc_subscription){.cluster = cluster, .deliver = deliver, .user = user};
    gbc_monitor_init(&made->monitor);
    gbc_shield_raise();
    const sigset_t before = gbc_block_signals(); /* for the thread that it starts */
    const natsStatus status =
        natsConnection_Subscribe(&made->own, cluster->connection, subject, on_message, made);
    gbc_restore_signals(&before);
    if (gbc_shield_lower(status)) {
        gbc_monitor_finish(&made->monitor);
        free(made);
        return gbc_nats_fail(status, "subscribe");
    }
    /* These fail only if the connection has just been closed for good, which ends the delivery. */
    natsSubscription_SetPendingLimits(
        made->own, -1, most_waiting_bytes > INT32_MAX ? INT32_MAX : (int)most_waiting_bytes);
    if (natsSubscription_SetOnCompleteCB(made->own, on_end, made) != NATS_OK) {
        on_end(made);
    }
    *subscription = made;
    return GB_OK;
}

void gbc_unsubscribe(gbc_subscription *subscription)
{
    if (!subscription) {
        return;
    }
    subscription->is_muted = true;
    gbc_lock(&subscription->monitor); /* after a delivery that is under way */
    gbc_unlock(&subscription->monitor);
    if (!subscription->cluster->is_reconnecting) {
        withdraw(subscription);
    }
    retire(subscription);
}
