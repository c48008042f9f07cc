/* Which workers are alive, as this node sees it.
 *
 * A worker is alive until its lease has gone unrenewed for its length, by this node's own clock, so
 * clocks need not agree. That view can be wrong. Only gbc_roster_fence makes a death a fact.
 *
 * Every renewal goes to every node that listens, so a node starts to only when it must. Until then
 * it knows what it last read. */
#ifndef CLUSTER_ROSTER_ROSTER_H
#define CLUSTER_ROSTER_ROSTER_H

#include "link/cluster.h"
#include "roster/announcement.h"

gb_status gbc_roster_start(gb_cluster *cluster, gbc_roster **roster);
void gbc_roster_stop(gbc_roster *roster); /* ignores NULL */

/* `announcement` is NULL for a worker that is no longer alive. The roster is locked meanwhile, so
 * copy what is wanted, wake a thread, and call neither the roster nor the server. */
typedef void (*gbc_worker_function)(void *user, const char *name,
                                    const gbc_announcement *announcement);

/* Visits the live workers, in order of name. */
void gbc_roster_each(gbc_roster *roster, gbc_worker_function visit, void *user);

/* Visits them now, and again at each renewal or death, until gbc_roster_unfollow has returned. */
gb_status gbc_roster_follow(gbc_roster *roster, gbc_worker_function visit, void *user);
void gbc_roster_unfollow(gbc_roster *roster, gbc_worker_function visit, void *user);

/* Reads the bucket again, rather than trust that all news has come. */
gb_status gbc_roster_refresh(gbc_roster *roster);

/* Refreshes, and stays up to date from then on. Following does this the first time. */
gb_status gbc_roster_listen(gbc_roster *roster);

/* GB_OK: that term of that worker is over, for good, if need be because this call has ended it. The
 * worker knows as much by its own clock. GB_NOT_READY: its lease may still hold. It asks the
 * server.
 */
gb_status gbc_roster_fence(gbc_roster *roster, const char *name, uint64_t term);

#endif
