/* Runs the shards that are loaded: takes their entries to the host, and its outputs to NATS. One
 * thread uses it, but for gbc_engine_cancel. */
#ifndef CLUSTER_ACTOR_SHARD_ENGINE_H
#define CLUSTER_ACTOR_SHARD_ENGINE_H

#include "actor/shard/feed.h"

typedef struct gbc_engine gbc_engine;

/* Takes over `type`, even if it fails. It makes the ring, so it may compile. */
gb_status gbc_engine_start(gbc_site *site, gbc_type *type, gbc_feeds *feeds, gbc_engine **engine);
void gbc_engine_stop(gbc_engine *engine); /* NULL is ignored */

/* Ends a wait for handlers, once the site is stopping. */
void gbc_engine_cancel(gbc_engine *engine);

/* From the bytes of the record's checkpoint. The shard's feed must go on from there. */
gb_status gbc_engine_load(gbc_engine *engine, uint32_t shard, const gbc_shard_record *record,
                          const gbc_writer *bytes);
void gbc_engine_unload(gbc_engine *engine, uint32_t shard); /* if it is loaded */

/* Writes a checkpoint into an empty writer, and sets its sizes and what it covers. */
gb_status gbc_engine_capture(gbc_engine *engine, uint32_t shard, gbc_writer *bytes,
                             gbc_checkpoint *checkpoint);

/* Gives the caller the positions, as uint64_t, of the entries that the shard has gone beyond since
 * the last call. Without memory it leaves some out. */
gbc_writer gbc_engine_take_positions(gbc_engine *engine, uint32_t shard);

typedef struct gbc_progress {
    bool is_loaded;
    gbc_mark mark;
    uint64_t replay_ns;          /* about how long all since the load would take to replay */
    uint64_t must_save_position; /* up to which a replay might go otherwise */
} gbc_progress;

const gbc_progress *gbc_engine_progress(const gbc_engine *engine, uint32_t shard);

/* Applies some of what has come, if the worker's lease still has `term`, under which the shards
 * were claimed. GB_NOT_READY if there was nothing to do. */
gb_status gbc_engine_run(gbc_engine *engine, uint64_t term);

/* After a failure of the ring, this gives it once, and unloads every shard. */
gb_status gbc_engine_check(gbc_engine *engine);

#endif
