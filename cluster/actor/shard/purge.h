/* Removes a subject's oldest messages from a stream.
 *
 * A replica on a 2.9 server, Debian 12's among them, replays a subject's purge as one of the whole
 * stream when it restarts. It then serves a log with holes. So a replicated stream is never purged:
 * its messages are deleted one by one. */
#ifndef CLUSTER_ACTOR_SHARD_PURGE_H
#define CLUSTER_ACTOR_SHARD_PURGE_H

#include "actor/shard/site.h"

#define GBC_PURGE_ALL UINT64_MAX

/* Removes those before the sequence number `before`, and waits for the server. `subject` may end in
 * ">". `known` is NULL, or has rising uint64_t numbers of the subject's, which need not be looked
 * up. */
gb_status gbc_purge(gbc_site *site, const char *stream, const char *subject, uint64_t before,
                    const gbc_writer *known);

/* How gbc_purge does it for a replicated stream. */
gb_status gbc_purge_one_by_one(gbc_site *site, const char *stream, const char *subject,
                               uint64_t before, const gbc_writer *known);

#endif
