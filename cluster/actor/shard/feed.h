/* Reads the logs of one type's shards, each in order and with no gap.
 *
 * A shard has a consumer that lives in the server's memory, and one request for entries waiting
 * there while its queue has room. One subscription takes all the answers. The consumer numbers its
 * deliveries, so a lost one shows; then, as after a silence or a reconnection, the feed is broken
 * until a new consumer goes on from the last entry that came. */
#ifndef CLUSTER_ACTOR_SHARD_FEED_H
#define CLUSTER_ACTOR_SHARD_FEED_H

#include "actor/shard/record.h"
#include "actor/shard/site.h"

typedef struct gbc_feeds gbc_feeds;

typedef struct gbc_delivery {
    struct gbc_delivery *next;
    gbc_mark mark;
    uint64_t received_at_ns;
    natsMsg *message;
} gbc_delivery;

/* It rings the site's bell when entries come. All of these suit any thread. */
gb_status gbc_feeds_start(gbc_site *site, gbc_feeds **feeds);
void gbc_feeds_stop(gbc_feeds *feeds); /* NULL is ignored */

/* Starts a shard's feed, as a broken one, with the entry after `mark`. */
void gbc_feed_begin(gbc_feeds *feeds, uint32_t shard, gbc_mark mark);
void gbc_feed_end(gbc_feeds *feeds, uint32_t shard); /* one that has not begun is ignored */

/* Call it often: it also renews a request that is overdue. */
bool gbc_feed_is_broken(gbc_feeds *feeds, uint32_t shard);

/* Waits for the server. GB_ERROR_DATA_LOST if the log no longer has the entry to go on from. */
gb_status gbc_feed_mend(gbc_feeds *feeds, uint32_t shard);

/* Lists the first entries of the queue: `most_bytes` of them or one more, and `most` at most. They
 * last until they are popped or the feed ends. With none it takes no lock. */
size_t gbc_feed_peek(gbc_feeds *feeds, uint32_t shard, size_t most_bytes,
                     const gbc_delivery **entries, size_t most);
void gbc_feed_pop(gbc_feeds *feeds, uint32_t shard, size_t count);

#endif
