/* Gets batches into a type's log, however long that takes.
 *
 * Batches of one sender to one shard go one at a time, in order, and each is tried until it is
 * acknowledged. So the log may have repeats, but no batch is there before all earlier ones. */
#ifndef CLUSTER_ACTOR_SEND_PUBLISHER_H
#define CLUSTER_ACTOR_SEND_PUBLISHER_H

#include "actor/batch.h"
#include "actor/directory.h"

/* What a client's batches get once the connection will not come back, as from gb_cluster_check. */
#define GBC_CUT_OFF GB_ERROR_INVALID_ARGUMENT

typedef struct gbc_publisher gbc_publisher;

/* It is called once for each batch, on the publisher's thread, with no lock held. It may post, and
 * must not wait. GB_OK: the batch is in the log. GB_ERROR_CANCELLED: it was dropped, and may be
 * there or not. Only a client's batch can get anything else, which comes with a sentence. */
typedef void (*gbc_logged_function)(void *user, gb_status status);

gb_status gbc_publisher_start(gb_cluster *cluster, const char *type, gbc_publisher **publisher);

/* Drops what is left. NULL is ignored. */
void gbc_publisher_stop(gbc_publisher *publisher);

/* Any thread. It neither waits nor calls `on_logged`, and the caller bounds what is outstanding.
 * With GB_OK it has taken the writer's memory, and zeroed the writer. It sets a client's `after`.
 */
gb_status gbc_publisher_post(gbc_publisher *publisher, uint64_t sender, uint32_t shard,
                             gbc_writer *batch, gbc_logged_function on_logged, void *user);

/* Drops that sender's batches. All their callbacks have returned when this does. */
void gbc_publisher_drop(gbc_publisher *publisher, uint64_t sender);

/* Why batches are being held up, as a few words, or "" if the last attempt went well. */
typedef struct gbc_trouble {
    char text[256];
} gbc_trouble;

gbc_trouble gbc_publisher_trouble(gbc_publisher *publisher);

/* How many times a batch has been sent again. */
uint64_t gbc_publisher_retries(gbc_publisher *publisher);

/* Takes the place of GBC_SENDERS_KEPT_NS, for tests that cannot wait for a day. */
void gbc_publisher_assume_kept(gbc_publisher *publisher, uint64_t kept_ns);

#endif
