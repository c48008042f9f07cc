/* Readies the cluster for a worker's actor types. */
#ifndef CLUSTER_ACTOR_SHARD_OFFER_H
#define CLUSTER_ACTOR_SHARD_OFFER_H

#include "actor/shard/site.h"

/* Makes the bucket and the two streams. One that an operator has made stays as it is, but is
 * refused if it would ever discard a message. */
gb_status gbc_offer_streams(gb_cluster *cluster);

/* Gives the record that the cluster then has for one of the runtime's types, for the caller to
 * free. GB_ERROR_MISMATCH if the worker disagrees with it. */
gb_status gbc_offer_type(gb_worker *worker, const char *id, gbc_type **agreed);

#endif
