/* Where a type's things are in NATS: its record, its log, and what it emits. */
#ifndef CLUSTER_ACTOR_DIRECTORY_H
#define CLUSTER_ACTOR_DIRECTORY_H

#include "actor/type.h"
#include "link/store.h"

#define GBC_ACTORS_BUCKET "actors"
#define GBC_LOG_STREAM "log" /* of every type; for gbc_stream_name */

gbc_subject gbc_type_key(const gbc_token *type);
gbc_subject gbc_log_subject(const gb_cluster *cluster, const gbc_token *type, uint32_t shard);
gbc_subject gbc_records_subject(const gb_cluster *cluster, const gbc_token *type);

/* The stored record, for the caller to free. GB_ERROR_NOT_FOUND if there is none. */
gb_status gbc_type_fetch(gb_cluster *cluster, const char *id, uint64_t timeout_ns, gbc_type **type);

/* Stores the record, or what it adds, and gives the record as it then is. It fails as
 * gbc_type_extend does. The bucket must exist, and the log should, since senders may now start. */
gb_status gbc_type_offer(gb_cluster *cluster, const gbc_type *offered, gbc_type **agreed);

#endif
