/* Logs what handlers tell other actors, and keeps each batch until the log has it. */
#include "actor/shard/outbox.h"

#include "actor/host/host.h"
#include "actor/host/pack.h"
#include "actor/send/publisher.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define MOST_OUTBOX_BYTES ((size_t)1 << 20)

typedef struct kept {
    TAILQ_ENTRY(kept) in_outbox;
    TAILQ_ENTRY(kept) in_lane;
    struct outbox *outbox; /* NULL once its shard has forgotten it */
    bool has_left;
    gbc_parcel parcel;
    uint8_t bytes[];
} kept;

/* What one shard has told, oldest first. */
typedef struct outbox {
    TAILQ_HEAD(, kept) batches;
    atomic_size_t size_bytes; /* also read with no lock, as a hint that the bell backs up */
} outbox;

/* What is for one shard, oldest first. The batches that have left are one entry. */
typedef struct lane {
    TAILQ_HEAD(, kept) batches;
    gbc_outboxes *all;
} lane;

struct gbc_outboxes {
    gbc_site *site;
    gbc_publisher *publisher;
    atomic_bool has_unsent;
    gbc_monitor monitor; /* guards the lists, and is taken before the publisher's lock */
    struct {
        outbox from;
        lane to;
    } shards[];
};

gb_status gbc_outboxes_start(gbc_site *site, gbc_outboxes **outboxes)
{
    gbc_outboxes *made = gbc_allocate(sizeof *made + site->shard_count * sizeof *made->shards);
    *outboxes = made;
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->site = site;
    gbc_monitor_init(&made->monitor);
    for (uint32_t shard = 0; shard < site->shard_count; shard++) {
        TAILQ_INIT(&made->shards[shard].from.batches);
        TAILQ_INIT(&made->shards[shard].to.batches);
        made->shards[shard].to.all = made;
    }
    const gb_status status = gbc_publisher_start(site->cluster, site->id, &made->publisher);
    if (status) {
        gbc_outboxes_stop(made);
        *outboxes = NULL;
    }
    return status;
}

void gbc_outboxes_stop(gbc_outboxes *outboxes)
{
    if (!outboxes) {
        return;
    }
    for (uint32_t shard = 0; shard < outboxes->site->shard_count; shard++) {
        gbc_outboxes_clear(outboxes, shard);
    }
    gbc_publisher_stop(outboxes->publisher);
    gbc_monitor_finish(&outboxes->monitor);
    free(outboxes);
}

/* Says whether that has made room. */
static bool take_out(kept *batch)
{
    outbox *box = batch->outbox;
    const bool was_full = box->size_bytes >= MOST_OUTBOX_BYTES;
    TAILQ_REMOVE(&box->batches, batch, in_outbox);
    box->size_bytes -= sizeof *batch + batch->parcel.size_bytes;
    batch->outbox = NULL;
    return was_full && box->size_bytes < MOST_OUTBOX_BYTES;
}

/* Writes an entry from `first` on, and gives the batch after those that it has. */
static kept *pack(kept *first, gbc_writer *entry)
{
    size_t size_bytes = GBC_HEADER_BYTES + GBC_PACKED_BYTES + first->parcel.size_bytes;
    kept *end = TAILQ_NEXT(first, in_lane);
    while (end &&
           (size_bytes += GBC_PACKED_BYTES + end->parcel.size_bytes) <= GBC_HOST_OUTPUT_BYTES) {
        end = TAILQ_NEXT(end, in_lane);
    }
    if (end == TAILQ_NEXT(first, in_lane)) {
        gbc_put_bytes(entry, first->bytes, first->parcel.size_bytes);
        return end;
    }
    gbc_writer_begin(entry, GBC_FORM_ACTOR_PACK);
    for (const kept *batch = first; batch != end; batch = TAILQ_NEXT(batch, in_lane)) {
        gbc_put_packed(entry, batch->bytes, batch->parcel.size_bytes);
    }
    return end;
}

static void on_logged(void *user, gb_status status);

static void send_next(lane *way)
{
    kept *first = TAILQ_FIRST(&way->batches);
    if (!first || first->has_left) {
        return;
    }
    gbc_writer entry = {0};
    const kept *end = pack(first, &entry);
    /* To the publisher, any sender that is a shard will do. */
    const uint32_t target = first->parcel.target;
    if (gbc_publisher_post(way->all->publisher, target, target, &entry, on_logged, way) == GB_OK) {
        for (kept *batch = first; batch != end; batch = TAILQ_NEXT(batch, in_lane)) {
            batch->has_left = true;
        }
    } else {
        way->all->has_unsent = true;
    }
    gbc_writer_free(&entry);
}

/* It fails only as the publisher stops, when every shard has forgotten its batches. */
static void on_logged(void *user, gb_status status)
{
    (void)status;
    lane *way = user;
    bool has_made_room = false;
    gbc_lock(&way->all->monitor);
    for (kept *batch = TAILQ_FIRST(&way->batches), *next = NULL; batch && batch->has_left;
         batch = next) {
        next = TAILQ_NEXT(batch, in_lane);
        has_made_room |= batch->outbox && take_out(batch);
        TAILQ_REMOVE(&way->batches, batch, in_lane);
        free(batch);
    }
    send_next(way);
    gbc_unlock(&way->all->monitor);
    if (has_made_room) {
        gbc_site_ring(way->all->site);
    }
}

gb_status gbc_outboxes_add(gbc_outboxes *outboxes, uint32_t shard, const gbc_parcel *parcel)
{
    outbox *box = &outboxes->shards[shard].from;
    kept *batch = gbc_allocate(sizeof *batch + parcel->size_bytes);
    if (!batch) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    batch->outbox = box;
    batch->parcel = *parcel;
    batch->parcel.bytes = memcpy(batch->bytes, parcel->bytes, parcel->size_bytes);
    gbc_lock(&outboxes->monitor);
    TAILQ_INSERT_TAIL(&box->batches, batch, in_outbox);
    TAILQ_INSERT_TAIL(&outboxes->shards[parcel->target].to.batches, batch, in_lane);
    box->size_bytes += sizeof *batch + parcel->size_bytes;
    gbc_unlock(&outboxes->monitor);
    outboxes->has_unsent = true;
    return GB_OK;
}

void gbc_outboxes_send(gbc_outboxes *outboxes)
{
    if (!atomic_exchange(&outboxes->has_unsent, false)) {
        return;
    }
    gbc_lock(&outboxes->monitor);
    for (uint32_t shard = 0; shard < outboxes->site->shard_count; shard++) {
        send_next(&outboxes->shards[shard].to);
    }
    gbc_unlock(&outboxes->monitor);
}

void gbc_outboxes_clear(gbc_outboxes *outboxes, uint32_t shard)
{
    gbc_lock(&outboxes->monitor);
    for (kept *batch = TAILQ_FIRST(&outboxes->shards[shard].from.batches), *next = NULL; batch;
         batch = next) {
        next = TAILQ_NEXT(batch, in_outbox);
        take_out(batch);
        if (!batch->has_left) {
            TAILQ_REMOVE(&outboxes->shards[batch->parcel.target].to.batches, batch, in_lane);
            free(batch);
        }
    }
    gbc_unlock(&outboxes->monitor);
}

bool gbc_outboxes_have_room(gbc_outboxes *outboxes, uint32_t shard)
{
    return outboxes->shards[shard].from.size_bytes < MOST_OUTBOX_BYTES;
}

void gbc_outboxes_save(gbc_outboxes *outboxes, uint32_t shard, gbc_writer *checkpoint)
{
    gbc_put_outbox_header(checkpoint);
    gbc_lock(&outboxes->monitor);
    for (const kept *batch = TAILQ_FIRST(&outboxes->shards[shard].from.batches); batch;
         batch = TAILQ_NEXT(batch, in_outbox)) {
        gbc_put_parcel(checkpoint, &batch->parcel);
    }
    gbc_unlock(&outboxes->monitor);
}

gb_status gbc_outboxes_restore(gbc_outboxes *outboxes, uint32_t shard, const void *bytes,
                               size_t size_bytes)
{
    gbc_reader rest;
    GBC_TRY(gbc_parcels_read(bytes, size_bytes, outboxes->site->shard_count, &rest));
    for (gbc_parcel parcel; gbc_next_parcel(&rest, &parcel);) {
        GBC_TRY(gbc_outboxes_add(outboxes, shard, &parcel));
    }
    return GB_OK;
}
