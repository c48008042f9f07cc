/* A type in a cluster with no worker. The test reads its log and answers as it pleases. */
#ifndef TESTS_CLUSTER_SEND_OWNER_H
#define TESTS_CLUSTER_SEND_OWNER_H

#include "actor/batch.h"
#include "actor/directory.h"
#include "cluster/support/server.h"

/* The type "a.*", whose state is an int64_t. ADD takes an int32_t and replies with an int64_t, and
 * BULK takes and gives GB_MAX_MESSAGE_BYTES. */
#define OWNED_TYPE "a.*"
enum { ADD, BULK };

typedef struct test_owner {
    gb_cluster *cluster;
    uint32_t shard_count;
    uint64_t position;   /* of the last entry that it has read */
    uint32_t shard;      /* of that entry */
    gbc_batch *batch;    /* likewise */
    uint64_t numbers[8]; /* the highest of each shard's one sender */
    const gbc_run *run;  /* that owner_next_of found */
    uint64_t repeats;
    uint64_t epoch;
} test_owner;

/* In a cluster of its own, with up to 8 shards. */
test_owner owner_start(const char *url, uint32_t shard_count);
void owner_stop(test_owner *owner);

void owner_make_log(test_owner *owner, int64_t most_bytes, bool acknowledges);
void owner_add_handler(test_owner *owner, const char *name);

/* Waits for the next batch that is no repeat, and then for one with a run of `action`. */
const gbc_batch *owner_next(test_owner *owner);
const gbc_batch *owner_next_of(test_owner *owner, gbc_action action);

/* To the batch with that number, on the shard and for the sender of the last. */
void owner_reply(test_owner *owner, uint64_t number, gbc_actor_reply reply);
void owner_send(test_owner *owner, const char *subject, gbc_writer *writer); /* frees it */

#endif
