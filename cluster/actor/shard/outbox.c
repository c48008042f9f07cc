/* Logs what handlers tell other actors, and keeps each batch until the log has it. */
#include "actor/shard/outbox.h"

#include "actor/send/publisher.h"

#include <stdlib.h>
#include <string.h>

#define MOST_OUTBOX_BYTES ((size_t)1 << 20)

typedef struct kept {
    struct kept *older;
    struct kept *newer;
    struct outbox *outbox;
    gbc_parcel parcel;
    uint8_t bytes[];
} kept;

typedef struct outbox {
    gbc_shard_outboxes *all;
    kept *oldest;
    kept *newest;
    atomic_size_t size_bytes; /* also read with no lock, as a hint that the bell backs up */
} outbox;

struct gbc_shard_outboxes {
    gbc_site *site;
    gbc_publisher *publisher;
    gbc_monitor monitor; /* guards the lists */
    outbox each[];
};

gb_status gbc_shard_outboxes_start(gbc_site *site, gbc_shard_outboxes **outboxes)
{
    gbc_shard_outboxes *made = gbc_allocate(sizeof *made + site->shard_count * sizeof *made->each);
    *outboxes = made;
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->site = site;
    gbc_monitor_init(&made->monitor);
    for (uint32_t shard = 0; shard < site->shard_count; shard++) {
        made->each[shard].all = made;
    }
    const gb_status status = gbc_publisher_start(site->cluster, site->id, &made->publisher);
    if (status) {
        gbc_shard_outboxes_stop(made);
        *outboxes = NULL;
    }
    return status;
}

void gbc_shard_outboxes_stop(gbc_shard_outboxes *outboxes)
{
    if (outboxes) {
        gbc_publisher_stop(outboxes->publisher);
        gbc_monitor_finish(&outboxes->monitor);
        free(outboxes);
    }
}

/* A shard's batch is either logged or, with the shard, dropped. */
static void forget(void *user, gb_status status)
{
    (void)status;
    kept *batch = user;
    outbox *box = batch->outbox;
    gbc_lock(&box->all->monitor);
    *(batch->older ? &batch->older->newer : &box->oldest) = batch->newer;
    *(batch->newer ? &batch->newer->older : &box->newest) = batch->older;
    const bool was_full = box->size_bytes >= MOST_OUTBOX_BYTES;
    box->size_bytes -= sizeof *batch + batch->parcel.size_bytes;
    gbc_unlock(&box->all->monitor);
    free(batch);
    if (was_full) {
        gbc_site_ring(box->all->site);
    }
}

gb_status gbc_shard_outbox_post(gbc_shard_outboxes *outboxes, uint32_t shard,
                                const gbc_parcel *parcel)
{
    outbox *box = &outboxes->each[shard];
    kept *batch = gbc_allocate(sizeof *batch + parcel->size_bytes);
    if (!batch) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    batch->outbox = box;
    batch->parcel = *parcel;
    batch->parcel.bytes = memcpy(batch->bytes, parcel->bytes, parcel->size_bytes);
    gbc_lock(&outboxes->monitor);
    batch->older = box->newest;
    *(box->newest ? &box->newest->newer : &box->oldest) = batch;
    box->newest = batch;
    box->size_bytes += sizeof *batch + parcel->size_bytes;
    gbc_unlock(&outboxes->monitor);

    gbc_writer copy = {0};
    gbc_put_bytes(&copy, parcel->bytes, parcel->size_bytes);
    gb_status status = gbc_writer_check(&copy);
    if (status == GB_OK) {
        status =
            gbc_publisher_post(outboxes->publisher, shard, parcel->target, &copy, forget, batch);
    }
    if (status) {
        forget(batch, status);
    }
    gbc_writer_free(&copy);
    return status;
}

void gbc_shard_outbox_clear(gbc_shard_outboxes *outboxes, uint32_t shard)
{
    gbc_publisher_drop(outboxes->publisher, shard);
}

bool gbc_shard_outbox_is_full(gbc_shard_outboxes *outboxes, uint32_t shard)
{
    return outboxes->each[shard].size_bytes >= MOST_OUTBOX_BYTES;
}

void gbc_shard_outbox_save(gbc_shard_outboxes *outboxes, uint32_t shard, gbc_writer *checkpoint)
{
    gbc_put_outbox_header(checkpoint);
    gbc_lock(&outboxes->monitor);
    for (const kept *batch = outboxes->each[shard].oldest; batch; batch = batch->newer) {
        gbc_put_parcel(checkpoint, &batch->parcel);
    }
    gbc_unlock(&outboxes->monitor);
}

gb_status gbc_shard_outbox_restore(gbc_shard_outboxes *outboxes, uint32_t shard, const void *bytes,
                                   size_t size_bytes)
{
    gbc_reader rest;
    GBC_TRY(gbc_parcels_read(bytes, size_bytes, outboxes->site->shard_count, &rest));
    for (gbc_parcel parcel; gbc_next_parcel(&rest, &parcel);) {
        GBC_TRY(gbc_shard_outbox_post(outboxes, shard, &parcel));
    }
    return GB_OK;
}
