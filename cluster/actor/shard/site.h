/* What the parts that keep one type's shards share. */
#ifndef CLUSTER_ACTOR_SHARD_SITE_H
#define CLUSTER_ACTOR_SHARD_SITE_H

#include "actor/directory.h"
#include "worker/worker.h"

#define GBC_STATE_STREAM "state" /* of every type's checkpoints; for gbc_stream_name */

typedef struct gbc_site {
    gb_worker *worker;
    gb_cluster *cluster;
    char id[GB_MAX_ID_LENGTH + 1];
    gbc_token token;
    uint32_t shard_count;
    atomic_bool is_stopping; /* long work gives up */

    gbc_monitor bell; /* guards `is_rung`. No other lock is taken under it */
    bool is_rung;
} gbc_site;

/* For long work, between its steps. */
static inline gb_status gbc_site_check(gbc_site *site)
{
    return site->is_stopping ? gb_fail(GB_ERROR_CANCELLED, "the worker is stopping") : GB_OK;
}

/* Has the type's thread look for work. */
static inline void gbc_site_ring(gbc_site *site)
{
    gbc_lock(&site->bell);
    site->is_rung = true;
    gbc_wake_all(&site->bell);
    gbc_unlock(&site->bell);
}

/* For that thread. It ends early if the bell has been rung since its last wait. */
static inline void gbc_site_wait(gbc_site *site, uint64_t deadline_ns)
{
    gbc_lock(&site->bell);
    while (!site->is_rung && gbc_wait_until(&site->bell, deadline_ns)) {
    }
    site->is_rung = false;
    gbc_unlock(&site->bell);
}

#endif
