/* What a shard needs of the server, and the threads that see to it. */
#include "actor/shard/errand.h"

#include "actor/shard/checkpoint.h"

#include <stdio.h>
#include <stdlib.h>

/* Messages wait for an urgent errand. The others cannot take every clerk. */
enum { CLERKS = 6, MOST_ROUTINE_CLERKS = 2 };

typedef struct queue {
    gbc_errand *first;
    gbc_errand *last;
} queue;

struct gbc_clerks {
    pthread_t threads[CLERKS];
    unsigned thread_count;
    gbc_monitor monitor; /* guards the rest */
    queue urgent;
    queue routine;
    unsigned routine_clerks;
    bool is_stopping;
};

/* The first failure is the errand's. */
static bool succeeds(gbc_errand *errand, gb_status status)
{
    if (status && errand->status == GB_OK) {
        errand->status = status;
        snprintf(errand->sentence, sizeof errand->sentence, "%s", gb_last_error());
    }
    return status == GB_OK;
}

/* A successor trims what this worker would read, and that is no loss. There has been none if the
 * lease still holds. */
static gb_status unless_replaced(const gbc_errand *errand, gb_status status)
{
    const bool is_missing = status == GB_ERROR_DATA_LOST || status == GB_ERROR_DAMAGED;
    return is_missing && gbc_worker_term(errand->site->worker) != errand->term ? GB_NOT_READY
                                                                               : status;
}

static gb_status take(gbc_errand *errand)
{
    const gbc_checkpoint *checkpoint = &errand->claim.record.checkpoint;
    GBC_TRY(gbc_claim_take(errand->site, errand->shard, errand->term, &errand->claim));
    if (checkpoint->size_bytes > 0) {
        GBC_TRY(gbc_checkpoint_fetch(errand->site, errand->shard, checkpoint, &errand->bytes));
    }
    gbc_feed_begin(errand->feeds, errand->shard, checkpoint->covers);
    return gbc_feed_mend(errand->feeds, errand->shard);
}

static gb_status trim(gbc_errand *errand)
{
    GBC_TRY(gbc_checkpoint_trim(errand->site, errand->shard, &errand->claim.record.checkpoint,
                                &errand->positions));
    errand->is_trimmed = true;
    return GB_OK;
}

/* Without a new checkpoint the old one and the log still have everything, so a shard can be given
 * up all the same. Chunks that were left over may be what has filled the stream. */
static void save(gbc_errand *errand, bool keeps)
{
    gbc_site *site = errand->site;
    const bool has_bytes = errand->bytes.size_bytes > 0;
    const bool is_stored =
        has_bytes && succeeds(errand, gbc_checkpoint_store(site, errand->shard, errand->bytes.bytes,
                                                           &errand->checkpoint));
    if (site->is_stopping ||
        !succeeds(errand,
                  gbc_claim_update(site, errand->shard, is_stored ? &errand->checkpoint : NULL,
                                   keeps, &errand->claim))) {
        return;
    }
    if (is_stored) {
        succeeds(errand, trim(errand));
    } else if (has_bytes) {
        gbc_checkpoint_sweep(site, errand->shard, &errand->claim.record);
    }
}

static void run(gbc_errand *errand)
{
    gbc_site *site = errand->site;
    if (!gbc_is_connected(site->cluster)) {
        succeeds(errand, gb_fail(GB_ERROR_TRANSIENT, "there is no connection to NATS"));
    } else if (errand->kind == GBC_TAKE) {
        succeeds(errand, unless_replaced(errand, take(errand)));
    } else if (errand->kind == GBC_MEND) {
        succeeds(errand, unless_replaced(errand, gbc_feed_mend(errand->feeds, errand->shard)));
    } else if (errand->kind == GBC_TRIM) {
        succeeds(errand, trim(errand));
    } else {
        save(errand, errand->kind == GBC_SAVE);
    }
    errand->is_done = true;
    gbc_site_ring(site);
}

static void *serve(void *user)
{
    gbc_clerks *clerks = user;
    gbc_lock(&clerks->monitor);
    while (!clerks->is_stopping) {
        const bool is_routine = !clerks->urgent.first;
        queue *from = is_routine ? &clerks->routine : &clerks->urgent;
        gbc_errand *errand = from->first;
        if (!errand || (is_routine && clerks->routine_clerks == MOST_ROUTINE_CLERKS)) {
            gbc_wait_until(&clerks->monitor, GB_WAIT_FOREVER);
            continue;
        }
        from->first = errand->next;
        clerks->routine_clerks += is_routine;
        gbc_unlock(&clerks->monitor);
        run(errand);
        gbc_lock(&clerks->monitor);
        clerks->routine_clerks -= is_routine;
        if (is_routine && clerks->routine.first) {
            gbc_wake_all(&clerks->monitor);
        }
    }
    gbc_unlock(&clerks->monitor);
    return NULL;
}

void gbc_clerks_send(gbc_clerks *clerks, gbc_errand *errand)
{
    const bool is_routine = errand->kind == GBC_SAVE || errand->kind == GBC_TRIM;
    queue *to = is_routine ? &clerks->routine : &clerks->urgent;
    gbc_lock(&clerks->monitor);
    *(to->first ? &to->last->next : &to->first) = errand;
    to->last = errand;
    gbc_wake_all(&clerks->monitor);
    gbc_unlock(&clerks->monitor);
}

gb_status gbc_clerks_start(gbc_clerks **clerks)
{
    gbc_clerks *made = gbc_allocate(sizeof *made);
    *clerks = made;
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    gbc_monitor_init(&made->monitor);
    for (; made->thread_count < CLERKS; made->thread_count++) {
        const gb_status status =
            gbc_thread_start("gb-shard-clerk", serve, made, &made->threads[made->thread_count]);
        if (status) {
            gbc_clerks_stop(made);
            *clerks = NULL;
            return status;
        }
    }
    return GB_OK;
}

void gbc_clerks_stop(gbc_clerks *clerks)
{
    if (!clerks) {
        return;
    }
    gbc_lock(&clerks->monitor);
    clerks->is_stopping = true;
    gbc_wake_all(&clerks->monitor);
    gbc_unlock(&clerks->monitor);
    for (unsigned index = 0; index < clerks->thread_count; index++) {
        pthread_join(clerks->threads[index], NULL);
    }
    gbc_monitor_finish(&clerks->monitor);
    free(clerks);
}
