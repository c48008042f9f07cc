/* Many records that one thread waits for together: a docket has a cell for each one's answer.
 *
 * An answer costs plain stores. Its price is that a stir can be missed, which delays the waiter by
 * one short sleep. */
#include "actor/ring/parts.h"

#include <inttypes.h>
#include <stdlib.h>

/* A larger batch goes in several dockets. */
#define MOST_DOCKET_BYTES (16 * GBI_MIB)

/* Answers come only roughly in order, which the processor's own prefetching does not follow. */
#define FETCH_AHEAD_BYTES (64 * GBI_KIB)

static uint32_t place_of(uint32_t token)
{
    return token >> GBI_DOCKET_CELL_BITS & (GBI_MAX_DOCKETS - 1);
}

static gbi_docket *docket_of(const gb_ring *ring, uint32_t token)
{
    return atomic_load_explicit(&ring->dockets[place_of(token)], memory_order_acquire);
}

bool gbi_docket_is_answered(gbi_docket *docket)
{
    size_t left = docket->unanswered;
    while (left != 0 && atomic_load_explicit(&gbi_docket_cell(docket, left - 1)->is_answered,
                                             memory_order_acquire)) {
        left--;
    }
    /* Answerers read that line. */
    if (left != docket->unanswered) {
        docket->unanswered = left;
    }
    return left == 0;
}

/* With the ring's lock. */
static void discard(gb_ring *ring, gbi_docket *docket)
{
    atomic_store_explicit(&ring->dockets[place_of(docket->first_token)], NULL,
                          memory_order_relaxed);
    free(docket);
}

static void discard_answered_orphans(gb_ring *ring)
{
    for (gbi_link *link = ring->orphans.first, *next; link != NULL; link = next) {
        gbi_docket *orphan = GBI_CONTAINER(link, gbi_docket, link);
        next = link->next;
        if (gbi_docket_is_answered(orphan)) {
            gbi_list_remove(&ring->orphans, link);
            discard(ring, orphan);
        }
    }
}

gb_status gbi_docket_create(gb_ring *ring, size_t count, uint32_t reply_bytes, gbi_docket **docket)
{
    const size_t stride_bytes = sizeof(gbi_cell) + gbi_align_up(reply_bytes, 8);
    gbi_docket *made = calloc(1, sizeof *made + count * stride_bytes);
    if (made == NULL) {
        return GBI_NO_MEMORY();
    }
    made->reply_bytes = reply_bytes;
    made->stride_bytes = stride_bytes;
    made->unanswered = count;
    gbi_lock(&ring->lock);
    discard_answered_orphans(ring);
    uint32_t place = 0;
    while (place < GBI_MAX_DOCKETS && ring->dockets[place] != NULL) {
        place++;
    }
    if (place < GBI_MAX_DOCKETS) {
        made->first_token =
            (uint32_t)GBI_TOKEN_DOCKET << GBI_TOKEN_CLASS_SHIFT | place << GBI_DOCKET_CELL_BITS;
        atomic_store_explicit(&ring->dockets[place], made, memory_order_release);
    }
    gbi_unlock(&ring->lock);
    if (place == GBI_MAX_DOCKETS) {
        free(made);
        return GBI_FAIL(GB_ERROR_LIMIT, "%d batches of the '%s' ring have yet to be answered",
                        GBI_MAX_DOCKETS, ring->settings.type->id);
    }
    *docket = made;
    return GB_OK;
}

void gbi_docket_release(gb_ring *ring, gbi_docket *docket)
{
    if (docket == NULL) {
        return;
    }
    const bool is_answered = gbi_docket_is_answered(docket);
    gbi_lock(&ring->lock);
    if (is_answered) {
        discard(ring, docket);
    } else {
        gbi_list_append(&ring->orphans, &docket->link);
    }
    gbi_unlock(&ring->lock);
}

void gbi_docket_note_taping(gb_ring *ring, uint32_t token, uint32_t position)
{
    gbi_docket *docket = docket_of(ring, token);
    if (docket->tape_number != ring->history.checkpoints + 1) {
        docket->tape_number = ring->history.checkpoints + 1;
        docket->taped_from = position;
    }
}

bool gbi_docket_awaits(gb_ring *ring, uint32_t token, uint32_t position)
{
    gbi_lock(&ring->lock);
    gbi_docket *docket = docket_of(ring, token);
    const bool awaits = docket != NULL && docket->tape_number == ring->history.checkpoints + 1 &&
                        position >= docket->taped_from &&
                        !gbi_docket_cell(docket, token & (GBI_MAX_DOCKET_CELLS - 1))->is_answered;
    gbi_unlock(&ring->lock);
    return awaits;
}

void gbi_dockets_cancel_sweeps(gb_ring *ring)
{
    gbi_lock(&ring->lock);
    for (uint32_t place = 0; place < GBI_MAX_DOCKETS; place++) {
        gbi_docket *docket = ring->dockets[place];
        for (uint32_t i = 0; docket != NULL && i < docket->sweep_cells; i++) {
            gbi_cell *cell = gbi_docket_cell(docket, i);
            if (!cell->is_answered) {
                cell->status = GB_ERROR_TRANSIENT;
                cell->is_answered = true;
            }
        }
    }
    gbi_unlock(&ring->lock);
}

void gbi_dockets_finish(gb_ring *ring)
{
    for (uint32_t place = 0; place < GBI_MAX_DOCKETS; place++) {
        free(ring->dockets[place]);
    }
}

uint32_t gbi_docket_reply_bytes(const gb_ring *ring, uint32_t token)
{
    return docket_of(ring, token)->reply_bytes;
}

void gbi_docket_answer(gb_ring *ring, uint32_t token, gb_status status, int32_t code,
                       const void *reply)
{
    gbi_docket *docket = docket_of(ring, token);
    gbi_cell *cell = gbi_docket_cell(docket, token & (GBI_MAX_DOCKET_CELLS - 1));
    __builtin_prefetch((void *)((uintptr_t)cell + FETCH_AHEAD_BYTES), 1);
    if (reply != NULL) {
        gbi_copy_small(cell->reply, reply, docket->reply_bytes);
    }
    cell->status = (uint8_t)status;
    cell->code = code;
    /* First, since the last answer lets the docket be freed. */
    const bool is_wanted = atomic_load_explicit(&docket->wanted, memory_order_relaxed) == cell;
    atomic_store_explicit(&cell->is_answered, true, memory_order_release);
    if (is_wanted) {
        gbi_ring_stir(ring);
    }
}

/* From the last cell back, since that is likely to be answered last. */
gb_status gbi_docket_wait(gb_ring *ring, gbi_docket *docket, const uint64_t *ids, gbi_wait *wait)
{
    gbi_ring_hurry(ring, 0);
    gbi_wait_next_step(wait);
    while (!gbi_docket_is_answered(docket)) {
        const size_t last = docket->unanswered - 1;
        gbi_cell *cell = gbi_docket_cell(docket, last);
        if (atomic_load_explicit(&docket->wanted, memory_order_relaxed) != cell) {
            atomic_store(&docket->wanted, cell);
        }
        gbi_ring_help(ring, ids != NULL
                                ? gbi_shard_of(gbi_spread(ids[last]), gbi_ring_shard_count(ring))
                                : (uint32_t)last);
        if (!atomic_load(&cell->is_answered)) {
            GBI_TRY(gbi_wait_turn(ring, wait));
        }
    }
    return GB_OK;
}

typedef struct batch {
    gb_ring *ring;
    gbi_wait wait;
    uint32_t reply_bytes;
    uint8_t *replies;
    gb_status *statuses;
    gb_status ending; /* why no more are sent or waited for */
    gbi_failure *first_failure;
} batch;

/* Sends all that it can, and answers those with no actor itself. Gives how many have cells in use.
 */
static size_t send_part(batch *asking, const gbi_posting *part)
{
    size_t taken = 0;
    for (;;) {
        const gb_status status = gbi_ring_post(asking->ring, part, &asking->wait, &taken);
        if (status != GB_ERROR_NOT_FOUND || taken == part->count) {
            asking->ending = status;
            return taken;
        }
        gbi_docket_answer(asking->ring, part->each.token + (uint32_t)taken++, status, 0, NULL);
    }
}

static gb_status say_unanswered(batch *asking, uint64_t id)
{
    GBI_TRY(gbi_failure_raise(gbi_ring_failure(asking->ring)));
    atomic_fetch_add_explicit(&asking->ring->timeouts, 1, memory_order_relaxed);
    if (asking->first_failure == NULL && asking->wait.is_interrupted) {
        return gbi_wait_check_interrupt(asking->ring, &asking->wait);
    }
    return asking->first_failure != NULL
               ? GB_ERROR_TIMEOUT
               : GBI_FAIL(GB_ERROR_TIMEOUT,
                          "actor %" PRIu64 " of '%s' did not reply within the batch's %" PRIu64
                          " ns; the message may still be handled",
                          id, asking->ring->settings.type->id, asking->wait.timeout_ns);
}

static void collect(batch *asking, gbi_docket *docket, const uint64_t *ids, size_t start,
                    size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const gbi_cell *cell = gbi_docket_cell(docket, i);
        gb_status status = GB_OK;
        if (!atomic_load_explicit(&cell->is_answered, memory_order_acquire)) {
            status = say_unanswered(asking, ids[i]);
        } else if (cell->status != GB_OK) {
            status = asking->first_failure != NULL
                         ? (gb_status)cell->status
                         : gbi_ring_explain(asking->ring, ids[i], cell->status, cell->code);
        } else if (asking->replies != NULL) {
            gbi_copy_small(asking->replies + (start + i) * asking->reply_bytes, cell->reply,
                           asking->reply_bytes);
        }
        if (status != GB_OK && asking->first_failure == NULL) {
            asking->first_failure = gbi_failure_capture(status);
        }
        if (asking->statuses != NULL) {
            asking->statuses[start + i] = status;
        }
    }
}

/* Gives how many have their statuses. */
static size_t ask_part(batch *asking, const gbi_posting *whole, size_t start)
{
    gbi_posting part = *whole;
    part.ids += start;
    part.count =
        gbi_min(whole->count - start,
                gbi_min(GBI_MAX_DOCKET_CELLS, MOST_DOCKET_BYTES / (asking->reply_bytes + 8)));
    if (part.each.size_bytes != 0) {
        part.each.payload = (const uint8_t *)part.each.payload + start * part.each.size_bytes;
    }
    gbi_docket *docket = NULL;
    asking->ending = gbi_docket_create(asking->ring, part.count, asking->reply_bytes, &docket);
    if (asking->ending != GB_OK) {
        asking->first_failure = asking->first_failure != NULL ? asking->first_failure
                                                              : gbi_failure_capture(asking->ending);
        return 0;
    }
    part.each.token = docket->first_token;
    const size_t sent = send_part(asking, &part);
    gbi_failure *unsent = asking->ending != GB_OK ? gbi_failure_capture(asking->ending) : NULL;
    docket->unanswered = sent;
    const gb_status waited = gbi_docket_wait(asking->ring, docket, part.ids, &asking->wait);
    collect(asking, docket, part.ids, start, sent);
    gbi_docket_release(asking->ring, docket);
    if (asking->ending == GB_OK) {
        asking->ending = waited == GB_NOT_READY ? GB_ERROR_TIMEOUT : waited;
    }
    if (asking->first_failure == NULL) {
        asking->first_failure = unsent;
    } else {
        gbi_failure_release(unsent);
    }
    return sent;
}

gb_status gbi_ring_ask_batch(gb_ring *ring, const gbi_posting *posting, void *replies,
                             gb_status *statuses, uint64_t timeout_ns)
{
    batch asking = {.ring = ring,
                    .wait = GBI_CALLERS_WAIT(timeout_ns),
                    .reply_bytes = ring->settings.type->handlers[posting->each.kind].reply_bytes,
                    .replies = replies,
                    .statuses = statuses};
    GBI_TRY(gbi_ring_refuse_own_handler(ring));
    size_t done = 0;
    while (done < posting->count && asking.ending == GB_OK) {
        done += ask_part(&asking, posting, done);
    }
    if (done < posting->count && asking.first_failure == NULL) {
        asking.first_failure = gbi_failure_capture(
            gb_fail(asking.ending, "the batch ended after %zu of its %zu asks: %s", done,
                    posting->count, gb_status_message(asking.ending)));
    }
    for (; statuses != NULL && done < posting->count; done++) {
        statuses[done] = asking.ending;
    }
    const gb_status status = gbi_failure_raise(asking.first_failure);
    gbi_failure_release(asking.first_failure);
    return status;
}
