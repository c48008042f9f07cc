/* A subscription that can be ended at once, whatever the state of the connection. */
#ifndef CLUSTER_LINK_SUBSCRIPTION_H
#define CLUSTER_LINK_SUBSCRIPTION_H

#include "link/cluster.h"

typedef struct gbc_subscription gbc_subscription;

/* It is called for one message at a time, in order, on the subscription's own thread, and owns the
 * message: natsMsg_Destroy. */
typedef void (*gbc_message_function)(void *user, natsMsg *message);

/* Messages past `most_waiting_bytes` of undelivered ones are dropped. The server knows of the
 * subscription before anything that this connection sends afterwards. */
gb_status gbc_subscribe(gb_cluster *cluster, const char *subject, size_t most_waiting_bytes,
                        gbc_message_function deliver, void *user, gbc_subscription **subscription);

/* Returns when `deliver` will not be called again, so `deliver` cannot call it. NULL is ignored. */
void gbc_unsubscribe(gbc_subscription *subscription);

/* Frees what is left of those that have been ended, once the connection is closed. */
void gbc_free_retired(gb_cluster *cluster);

#endif
