/* What a shard needs of the server, done by a few threads that all types share, so that no handler
 * waits for it. */
#ifndef CLUSTER_ACTOR_SHARD_ERRAND_H
#define CLUSTER_ACTOR_SHARD_ERRAND_H

#include "actor/shard/claim.h"
#include "actor/shard/feed.h"

typedef enum gbc_errand_kind {
    GBC_TAKE,    /* claims the shard, fetches its checkpoint into `bytes`, and starts its feed */
    GBC_MEND,    /* its feed */
    GBC_SAVE,    /* stores `bytes` as `checkpoint`, commits that, and trims */
    GBC_RELEASE, /* the same if there are `bytes`, but it gives the shard up in any case */
    GBC_TRIM
} gbc_errand_kind;

/* It is the clerks' from gbc_clerks_send until `is_done`, which the site's bell follows. */
typedef struct gbc_errand {
    struct gbc_errand *next;
    gbc_errand_kind kind;
    gbc_site *site;
    gbc_feeds *feeds;
    uint32_t shard;
    uint64_t term;
    gbc_claim claim;
    gbc_checkpoint checkpoint;
    gbc_writer bytes;
    gbc_writer positions; /* of entries that `checkpoint` lets go */

    gb_status status; /* GB_NOT_READY: the shard is another's */
    char sentence[512];
    bool is_trimmed;
    atomic_bool is_done;
} gbc_errand;

typedef struct gbc_clerks gbc_clerks;

gb_status gbc_clerks_start(gbc_clerks **clerks);
void gbc_clerks_send(gbc_clerks *clerks, gbc_errand *errand);

/* Waits for the errands that have begun, and leaves the others undone. NULL is ignored. */
void gbc_clerks_stop(gbc_clerks *clerks);

#endif
