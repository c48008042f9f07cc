/* Takes a shard, commits its checkpoints and lets it go. */
#include "actor/shard/claim.h"

#include "actor/shard/checkpoint.h"

#include <stdio.h>

gbc_subject gbc_shard_key(const gbc_token *type, uint32_t shard)
{
    gbc_subject key;
    snprintf(key.text, sizeof key.text, "shard.%s.%u", type->text, shard);
    return key;
}

/* With no record, the epoch is 0. */
static gb_status read_record(gbc_site *site, uint32_t shard, gbc_claim *found)
{
    gbc_entry entry;
    gb_status status =
        gbc_bucket_get(site->cluster, GBC_ACTORS_BUCKET, gbc_shard_key(&site->token, shard).text,
                       site->cluster->timeout_ns, &entry);
    *found = (gbc_claim){.revision = entry.revision};
    if (entry.has_no_bucket) { /* as a server may say while it shuts down */
        return gb_fail(GB_ERROR_TRANSIENT, "the cluster's bucket of actors cannot be found");
    }
    if (entry.size_bytes > 0) { /* an empty value is a key that an operator has deleted */
        status = gbc_shard_record_read(entry.bytes, entry.size_bytes, &found->record);
    }
    gbc_entry_free(&entry);
    return status == GB_ERROR_NOT_FOUND ? GB_OK : status;
}

static gb_status write_record(gbc_site *site, uint32_t shard, const gbc_shard_record *record,
                              uint64_t *revision)
{
    gbc_writer writer = {0};
    gbc_shard_record_write(record, &writer);
    const gb_status status =
        gbc_bucket_swap(site->cluster, GBC_ACTORS_BUCKET, gbc_shard_key(&site->token, shard).text,
                        &writer, site->cluster->timeout_ns, revision);
    gbc_writer_free(&writer);
    return status;
}

/* A record is written before any chunk, so a chunk without one means that it has been lost. */
static gb_status check_new(gbc_site *site, uint32_t shard)
{
    bool has_state = false;
    GBC_TRY(gbc_checkpoint_find_any(site, shard, &has_state));
    if (!has_state) {
        return GB_OK;
    }
    gbc_claim again;
    GBC_TRY(read_record(site, shard, &again));
    return again.record.epoch > 0
               ? GB_NOT_READY
               : gb_fail(GB_ERROR_DAMAGED, "it has a checkpoint, but its record, %s, is gone",
                         gbc_shard_key(&site->token, shard).text);
}

gb_status gbc_claim_take(gbc_site *site, uint32_t shard, uint64_t term, gbc_claim *claim)
{
    gbc_claim found;
    GBC_TRY(read_record(site, shard, &found));
    if (found.record.epoch == 0) {
        GBC_TRY(check_new(site, shard));
    } else if (found.record.term != 0 && found.record.term != term) {
        GBC_TRY(
            gbc_roster_fence(site->cluster->roster, found.record.owner.text, found.record.term));
    }
    *claim = found;
    claim->may_hold = true;
    claim->record.owner = site->worker->name;
    claim->record.term = term;
    claim->record.epoch++;
    const gb_status status = write_record(site, shard, &claim->record, &claim->revision);
    return status == GB_ERROR_ALREADY_EXISTS ? GB_NOT_READY : status;
}

gb_status gbc_claim_update(gbc_site *site, uint32_t shard, const gbc_checkpoint *checkpoint,
                           bool keeps, gbc_claim *claim)
{
    for (;;) {
        const gbc_shard_record next = {.owner = keeps ? claim->record.owner : (gbc_name){""},
                                       .term = keeps ? claim->record.term : 0,
                                       .epoch = claim->record.epoch,
                                       .checkpoint =
                                           checkpoint ? *checkpoint : claim->record.checkpoint};
        const gb_status status = write_record(site, shard, &next, &claim->revision);
        if (status == GB_OK) {
            claim->record = next;
            claim->may_hold = keeps;
        }
        if (status != GB_ERROR_ALREADY_EXISTS) {
            return status;
        }
        gbc_claim found;
        GBC_TRY(read_record(site, shard, &found));
        if (found.record.term != claim->record.term) {
            claim->may_hold = false;
            return GB_NOT_READY;
        }
        claim->record = found.record;
        claim->revision = found.revision;
    }
}
