/* A type's record: what all of a cluster agrees on about one type of actor. It only ever gains
 * handlers and layouts.
 *
 * A kind in the log is a handler's place in the record, which need not be its kind on a worker. */
#ifndef CLUSTER_ACTOR_TYPE_H
#define CLUSTER_ACTOR_TYPE_H

#include "common/names.h"
#include "common/wire.h"

#define GBC_DEFAULT_SHARDS 64
#define GBC_MOST_SHARDS 4096

typedef gb_cluster_type_info gbc_type;

/* Each of the next three gives one block, with its lists and strings, for the caller to free. */
gb_status gbc_type_make(gb_runtime *runtime, const char *id, uint32_t shard_count, uint32_t schema,
                        gbc_type **type);
gb_status gbc_type_read(const void *bytes, size_t size_bytes, gbc_type **type);

/* GB_ERROR_MISMATCH, with the reason, unless a worker with `offered` can host what `stored`
 * describes. `extended` gets the record to store if `offered` adds to it, and otherwise NULL. The
 * count of shards is not compared: the stored one holds. */
gb_status gbc_type_extend(const gbc_type *stored, const gbc_type *offered, gbc_type **extended);

void gbc_type_write(const gbc_type *type, gbc_writer *writer);

/* NULL if it has none of that name. */
const gb_cluster_handler_info *gbc_type_find(const gbc_type *type, const char *name);

/* Stored state depends on this, so it can never change. */
static inline uint32_t gbc_shard_of(uint64_t id, uint32_t shard_count)
{
    id = (id ^ (id >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    id = (id ^ (id >> 27)) * UINT64_C(0x94d049bb133111eb);
    id ^= id >> 31;
    return (uint32_t)(((id >> 32) * shard_count) >> 32);
}

#endif
