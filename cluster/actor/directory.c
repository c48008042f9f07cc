/* Where a type's things are in NATS. */
#include "actor/directory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

gbc_subject gbc_type_key(const gbc_token *type)
{
    gbc_subject key;
    snprintf(key.text, sizeof key.text, "type.%s", type->text);
    return key;
}

gbc_subject gbc_log_subject(const gb_cluster *cluster, const gbc_token *type, uint32_t shard)
{
    return gbc_subject_of(cluster, "log.%s.%u", type->text, shard);
}

gbc_subject gbc_records_subject(const gb_cluster *cluster, const gbc_token *type)
{
    return gbc_subject_of(cluster, "records.%s", type->text);
}

static gb_status fetch(gb_cluster *cluster, const char *id, uint64_t timeout_ns, gbc_type **type,
                       uint64_t *revision)
{
    *type = NULL;
    gbc_token token;
    GBC_TRY(gbc_token_from(id, &token));
    gbc_entry entry;
    GBC_TRY(
        gbc_bucket_get(cluster, GBC_ACTORS_BUCKET, gbc_type_key(&token).text, timeout_ns, &entry));
    *revision = entry.revision;
    gb_status status = gbc_type_read(entry.bytes, entry.size_bytes, type);
    gbc_entry_free(&entry);
    if (status == GB_OK && strcmp((*type)->id, id) != 0) {
        status = gb_fail(GB_ERROR_DAMAGED, "the record of the actor type '%s' is that of '%s'", id,
                         (*type)->id);
        free(*type);
        *type = NULL;
    }
    return status;
}

gb_status gbc_type_fetch(gb_cluster *cluster, const char *id, uint64_t timeout_ns, gbc_type **type)
{
    uint64_t revision = 0;
    return fetch(cluster, id, timeout_ns, type, &revision);
}

static gb_status store(gb_cluster *cluster, const gbc_type *type, uint64_t revision)
{
    gbc_token token;
    GBC_TRY(gbc_token_from(type->id, &token));
    gbc_writer writer = {0};
    gbc_type_write(type, &writer);
    const gb_status status = gbc_bucket_swap(cluster, GBC_ACTORS_BUCKET, gbc_type_key(&token).text,
                                             &writer, cluster->timeout_ns, &revision);
    gbc_writer_free(&writer);
    return status;
}

gb_status gbc_type_offer(gb_cluster *cluster, const gbc_type *offered, gbc_type **agreed)
{
    /* It ends, since a record only grows. */
    for (;;) {
        uint64_t revision = 0;
        gbc_type *extended = NULL;
        gb_status status = fetch(cluster, offered->id, cluster->timeout_ns, agreed, &revision);
        if (status == GB_ERROR_NOT_FOUND) {
            status = store(cluster, offered, 0);
        } else if (status == GB_OK) {
            status = gbc_type_extend(*agreed, offered, &extended);
            if (status == GB_OK && !extended) {
                return GB_OK;
            }
            status = status ? status : store(cluster, extended, revision);
        }
        free(extended);
        free(*agreed);
        *agreed = NULL;
        if (status != GB_OK && status != GB_ERROR_ALREADY_EXISTS) {
            return status;
        }
    }
}
