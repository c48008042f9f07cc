/* The thread that waits for other members. It starts when one first keeps a card from this runtime,
 * and sleeps for good while none does. */
#include "share/ledger/member.h"

#define LISTENING 1U

/* The ledger whose wakes this thread is holding back, and the members that they are for. */
static _Thread_local const gbi_ledger *held_ledger;
static _Thread_local uint64_t held_places;
static _Thread_local gbi_condition *held_summons; /* of its own lookout */

void gbi_ledger_hold_wakes(const gbi_ledger *ledger)
{
    held_ledger = ledger;
}

void gbi_ledger_send_wakes(void)
{
    const gbi_ledger *ledger = held_ledger;
    const uint64_t places = held_places;
    held_ledger = NULL;
    held_places = 0;
    GBI_EACH_PLACE (place, places) {
        gbi_lookout_ring(ledger, (uint32_t)place);
    }
    if (held_summons != NULL) {
        gbi_condition_wake_one(held_summons);
        held_summons = NULL;
    }
}

void gbi_lookout_ring(const gbi_ledger *ledger, uint32_t place)
{
    if (ledger == held_ledger) {
        held_places |= (uint64_t)1 << place;
        return;
    }
    gbi_record *record = &ledger->book->records[place];
    unsigned word = atomic_load(&record->doorbell);
    if ((word & LISTENING) != 0 &&
        atomic_compare_exchange_strong(&record->doorbell, &word, word + 1)) {
        gbi_commons_wake(&record->doorbell);
    }
}

static uint64_t first_look_ns(const gbi_ledger *ledger)
{
    uint64_t first_ns = GB_WAIT_FOREVER;
    GBI_EACH_DEVICE (card, ledger->lookout.cards) {
        first_ns = gbi_min(first_ns, ledger->tables[card].look_at_ns);
    }
    return first_ns;
}

/* It listens before it looks, so a change that the look misses is rung for. A member that is killed
 * before it rings costs one wait, and each wait is short. */
static void look_and_listen(gbi_ledger *ledger)
{
    gbi_lookout *lookout = &ledger->lookout;
    gbi_sharing *sharing = ledger->sharing;
    atomic_uint *doorbell = &ledger->record->doorbell;
    const unsigned word = atomic_fetch_or(doorbell, LISTENING) | LISTENING;
    sharing->stirred_cards |= lookout->cards;
    gbi_ledger_hold_wakes(ledger);
    sharing->settle(sharing);
    const bool listens = lookout->cards != 0 && !lookout->is_stopping;
    const uint64_t at_ns = listens ? first_look_ns(ledger) : 0;
    lookout->wakes_at_ns = at_ns;
    gbi_unlock(&sharing->context->lock);
    gbi_ledger_send_wakes();
    const uint64_t now_ns = gbi_now_ns();
    if (at_ns > now_ns) {
        gbi_commons_sleep(doorbell, word, at_ns - now_ns);
    }
    gbi_lock(&sharing->context->lock);
}

static void keep_lookout(void *user)
{
    gbi_ledger *ledger = user;
    gbi_lookout *lookout = &ledger->lookout;
    gbi_mutex *lock = &ledger->sharing->context->lock;
    gbi_lock(lock);
    while (!lookout->is_stopping) {
        lookout->wakes_at_ns = 0;
        if (lookout->cards != 0) {
            look_and_listen(ledger);
        } else {
            atomic_fetch_and(&ledger->record->doorbell, ~LISTENING);
            lookout->wakes_at_ns = GB_WAIT_FOREVER;
            gbi_condition_wait(&lookout->needed, lock, GB_WAIT_FOREVER);
        }
    }
    gbi_unlock(lock);
}

static void rouse(gbi_ledger *ledger)
{
    if (ledger->lookout.wakes_at_ns == GB_WAIT_FOREVER && ledger == held_ledger) {
        held_summons = &ledger->lookout.needed;
    } else if (ledger->lookout.wakes_at_ns == GB_WAIT_FOREVER) {
        gbi_condition_wake_one(&ledger->lookout.needed);
    } else {
        atomic_fetch_add(&ledger->record->doorbell, 2);
        gbi_commons_wake(&ledger->record->doorbell);
    }
    ledger->lookout.wakes_at_ns = 0;
}

static void start(gbi_ledger *ledger, uint32_t card)
{
    gbi_lookout *lookout = &ledger->lookout;
    gbi_context *context = ledger->sharing->context;
    lookout->has_thread = gbi_thread_start("gb-ledger", &context->thread_model, keep_lookout,
                                           ledger, &lookout->thread) == GB_OK;
    if (!lookout->has_thread && !lookout->has_failed) {
        gbi_log(&context->logger, GBI_LOG_SCHEDULE, GB_LOG_WARN,
                "work goes ahead without waiting for other processes: %s", gb_last_error());
        ledger->sharing->stirred_cards |= (uint64_t)1 << card;
    }
    lookout->has_failed = !lookout->has_thread;
}

void gbi_lookout_expect(gbi_ledger *ledger, uint32_t card, uint64_t at_ns)
{
    gbi_lookout *lookout = &ledger->lookout;
    const uint64_t bit = (uint64_t)1 << card;
    ledger->tables[card].look_at_ns = at_ns;
    lookout->cards = at_ns != GB_WAIT_FOREVER ? lookout->cards | bit : lookout->cards & ~bit;
    if (lookout->is_stopping || (at_ns == GB_WAIT_FOREVER && !lookout->has_failed)) {
        return;
    }
    if (!lookout->has_thread) {
        start(ledger, card);
    } else if (at_ns < lookout->wakes_at_ns) {
        rouse(ledger);
    }
}

void gbi_ledger_stop(gbi_sharing *sharing)
{
    gbi_ledger *ledger = sharing->ledger;
    if (ledger == NULL) {
        return;
    }
    gbi_lock(&sharing->context->lock);
    ledger->lookout.is_stopping = true;
    rouse(ledger);
    /* With no thread to end it, no bid may linger. */
    GBI_EACH_DEVICE (card, ledger->lookout.cards) {
        GBI_LIST_EACH (link, &ledger->tables[card].bids) {
            GBI_CONTAINER(link, gbi_bid, link)->is_in_step = false;
        }
        gbi_ledger_conclude(ledger, (uint32_t)card);
    }
    gbi_unlock(&sharing->context->lock);
    if (ledger->lookout.has_thread) {
        gbi_thread_join(ledger->lookout.thread);
    }
}
