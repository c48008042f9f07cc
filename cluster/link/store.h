/* The cluster's streams and key-value buckets.
 *
 * A bucket is an ordinary one, which `nats kv` can read. It is used through its stream, for two
 * reasons: a read is then the leader's and not a replica's, and a conflict can be told from any
 * other failure. The server repeats each write at "gb.NAME.news.BUCKET.KEY", so that following a
 * bucket needs no consumer. */
#ifndef CLUSTER_LINK_STORE_H
#define CLUSTER_LINK_STORE_H

#include "common/wire.h"
#include "link/cluster.h"

/* Makes the stream unless it is there, in which case it stays as its operator has it. The replicas
 * and the storage are filled in. */
gb_status gbc_stream_ensure(gb_cluster *cluster, jsStreamConfig *config);

/* gbc_nats_fail for a call of JetStream's. */
gb_status gbc_stream_fail(natsStatus status, jsErrCode code, const char *what);

/* `bucket` is a short word, and a key is names, tokens and numbers with dots between. Keys expire
 * `keep_ns` after their last write, unless that is 0. */
gb_status gbc_bucket_ensure(gb_cluster *cluster, const char *bucket, uint64_t keep_ns);

typedef struct gbc_entry {
    const char *key;
    const void *bytes;
    size_t size_bytes;
    uint64_t revision;     /* rises with each write to the bucket */
    int64_t written_at_ns; /* by the server's calendar clock; 0 in news */
    natsMsg *message;      /* holds the above */
    bool has_no_bucket;    /* why it was not found */
} gbc_entry;

void gbc_entry_free(gbc_entry *entry);

/* GB_ERROR_NOT_FOUND if there is no such key, or no such bucket. */
gb_status gbc_bucket_get(gb_cluster *cluster, const char *bucket, const char *key,
                         uint64_t timeout_ns, gbc_entry *entry);

/* Writes if the key's revision is still `*revision`, where 0 is no key, and sets the new one.
 * GB_ERROR_ALREADY_EXISTS if it is another. After any other failure the write may yet happen. */
gb_status gbc_bucket_swap(gb_cluster *cluster, const char *bucket, const char *key,
                          const gbc_writer *value, uint64_t timeout_ns, uint64_t *revision);

/* Visits the entries whose keys match `pattern`, such as ">". No bucket is an empty one. */
gb_status gbc_bucket_list(gb_cluster *cluster, const char *bucket, const char *pattern,
                          void (*visit)(void *user, const gbc_entry *entry), void *user);

/* Where the writes to those keys are repeated. Like any message these can be lost, so subscribe,
 * then list, and list again after a reconnection. */
gbc_subject gbc_news_subject(const gb_cluster *cluster, const char *bucket, const char *pattern);

/* Takes over such a message, even if it gives false, as it does for one that is no such news. */
bool gbc_news_read(const gb_cluster *cluster, const char *bucket, natsMsg *message,
                   gbc_entry *entry);

#endif
