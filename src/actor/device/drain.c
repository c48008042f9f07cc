/* Reads outboxes, and tells the ring what they say. */
#include "actor/device/grid_parts.h"
#include "actor/unseen.h"

#include <string.h>

enum { UNIT_WORDS = 3, LETTER_WORDS = sizeof(gbi_posted_letter) / sizeof(uint32_t) };

enum { UNITS_IN_A_TURN = 4096, LEAST_UNITS = 64, GLANCES = 200 };

/* The words of an entry's units, end to end. A reply follows one word and a letter's bytes follow
 * seven, so both are aligned to 8 bytes. */
typedef struct entry {
    _Alignas(8) uint32_t tag;
    uint32_t words[GBI_LETTER_UNITS(GB_MAX_MESSAGE_BYTES) * UNIT_WORDS];
} entry;

static uint64_t join(const uint32_t *halves)
{
    return halves[0] | (uint64_t)halves[1] << 32;
}

static gb_status status_for(enum gbi_fault fault)
{
    switch (fault) {
    case GBI_FAULT_NO_ACTOR:
        return GB_ERROR_NOT_FOUND;
    case GBI_FAULT_EXISTS:
        return GB_ERROR_ALREADY_EXISTS;
    case GBI_FAULT_TOO_MANY_ACTORS:
        return GB_ERROR_LIMIT;
    case GBI_FAULT_NO_SLOT:
        return GB_ERROR_OUT_OF_MEMORY;
    default:
        return GB_ERROR_HANDLER;
    }
}

static enum gbi_dead_cause cause_for(enum gbi_fault fault)
{
    return fault == GBI_FAULT_TOO_MANY_ACTORS ? GBI_DEAD_TOO_MANY_ACTORS
           : fault == GBI_FAULT_NO_SLOT       ? GBI_DEAD_NO_MEMORY
                                              : GBI_DEAD_NO_ACTOR;
}

static void keep_diverted(gbi_grid *grid, uint64_t sender, const gbi_send *send, const void *bytes)
{
    gbi_lock(&grid->spills.lock);
    const gb_status status = gbi_image_add_letter(grid->diverted, sender, send, bytes);
    gbi_unlock(&grid->spills.lock);
    if (status != GB_OK) {
        gbi_ring_take_dead(grid->ring, GBI_DEAD_NO_MEMORY, &sender, send, bytes);
    }
}

static void report_letter(gbi_grid *grid, enum gbi_news news, enum gbi_fault fault,
                          const uint32_t *words)
{
    gbi_posted_letter letter;
    memcpy(&letter, words, sizeof letter);
    const uint64_t sender = join(letter.sender);
    gbi_send send = {.target = join(letter.target),
                     .kind = (uint16_t)letter.kind_and_size,
                     .size_bytes = (uint16_t)(letter.kind_and_size >> 16),
                     .route = (uint8_t)letter.route_port_and_shard,
                     .port = (uint8_t)(letter.route_port_and_shard >> 8)};
    const void *bytes = words + LETTER_WORDS;
    if (news == GBI_NEWS_SEND || (news == GBI_NEWS_DIVERTED && grid->settings->diverts_tells)) {
        gbi_ring_take_send(grid->ring, sender, &send, bytes);
    } else if (news == GBI_NEWS_SPILL) {
        gbi_queues_take_spill(grid, letter.route_port_and_shard >> 16, letter.ticket, sender, &send,
                              bytes);
    } else if (news == GBI_NEWS_DIVERTED) {
        keep_diverted(grid, sender, &send, bytes);
    } else {
        send.size_bytes = (uint16_t)grid->type->handlers[send.kind].message_bytes;
        gbi_ring_take_dead(grid->ring, cause_for(fault), news == GBI_NEWS_DEAD ? &sender : NULL,
                           &send, bytes);
    }
}

static void report_state(gbi_grid *grid, uint32_t token, uint32_t parcel)
{
    const size_t state_bytes = grid->type->state_bytes;
    uint8_t *place = grid->shared + parcel * GBI_PARCEL_BYTES(state_bytes);
    memcpy(place + grid->args.parcels_in_offset, place + grid->args.parcels_out_offset,
           state_bytes);
    gbi_ring_answer(grid->ring, token, GB_OK, 0, NULL);
}

static void report_excess(gbi_grid *grid, uint64_t sender, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        gbi_ring_take_dead(grid->ring, GBI_DEAD_TOO_MANY_SENDS, &sender, &(gbi_send){0}, NULL);
    }
}

static void report(gbi_grid *grid, uint32_t shard, const entry *read)
{
    const enum gbi_news news = read->tag >> 8 & 0xff;
    const enum gbi_fault fault = read->tag >> 24;
    const uint32_t *words = read->words;
    if (news == GBI_NEWS_REPLY) {
        gbi_ring_answer(grid->ring, words[0], GB_OK, 0, words + 1);
        return;
    }
    switch (news) {
    case GBI_NEWS_DONE:
        gbi_ring_answer(grid->ring, words[0], GB_OK, 0, NULL);
        break;
    case GBI_NEWS_FAILURE:
        gbi_ring_answer(grid->ring, words[0], status_for(fault), (int32_t)words[1], NULL);
        break;
    case GBI_NEWS_STATE:
        report_state(grid, words[0], words[1]);
        break;
    case GBI_NEWS_BIRTH:
        gbi_ring_note_birth(grid->ring, shard, join(words));
        break;
    case GBI_NEWS_DEATH:
        gbi_ring_note_death(grid->ring, shard, join(words));
        break;
    case GBI_NEWS_EXCESS:
        report_excess(grid, join(words), words[2]);
        break;
    default:
        report_letter(grid, news, fault, words);
    }
}

/* Gives the unit if it has arrived, and its tag. */
static inline const uint32_t *find_unit(const gbi_grid *grid, uint32_t shard, uint32_t position,
                                        uint32_t *tag)
{
    const uint32_t *unit = gbi_outbox_unit(grid, shard, position);
    *tag = gbi_shared_load(unit);
    return (*tag & 0xff) == GBI_LAP(position, grid->args.outbox_shift) ? unit : NULL;
}

/* Gives how many units the entry has, or 0 unless all have arrived. */
static uint32_t read_entry(const gbi_grid *grid, uint32_t shard, uint32_t position, entry *read)
{
    uint32_t unit_count = 1;
    for (uint32_t i = 0; i < unit_count; i++) {
        uint32_t tag;
        const uint32_t *unit = find_unit(grid, shard, position + i, &tag);
        if (unit == NULL) {
            return 0;
        }
        if (i == 0) {
            read->tag = tag;
            unit_count = tag >> 16 & 0xff;
        }
        memcpy(read->words + i * UNIT_WORDS, unit + 1, UNIT_WORDS * sizeof *unit);
    }
    return unit_count;
}

/* The caller has taken the reader. */
static bool drain_taken(gbi_grid *grid, uint32_t shard, uint32_t most)
{
    gbi_outbox_reader *reader = &grid->readers[shard];
    const uint32_t capacity = 1U << grid->args.outbox_shift;
    const uint32_t start = atomic_load_explicit(&reader->head, memory_order_relaxed);
    if (!grid->is_resident) {
        most = (uint32_t)gbi_min(
            most, atomic_load_explicit(&reader->batch_tail, memory_order_acquire) - start);
    }
    uint32_t head = start;
    entry read;
    while (head - start < most) {
        const uint32_t unit_count = read_entry(grid, shard, head, &read);
        if (unit_count == 0 || atomic_load_explicit(&grid->is_aborted, memory_order_relaxed)) {
            break;
        }
        GBI_UNSEEN_ACQUIRE(grid->ring);
        report(grid, shard, &read);
        head += unit_count;
        /* Seldom, since the kernel polls that line. */
        if (head - reader->published_head >= capacity / 4) {
            gbi_shared_store(&grid->orders[shard].outbox_head, head);
            reader->published_head = head;
        }
    }
    /* A batch cannot come back for more room. */
    if (!grid->is_resident && head != reader->published_head) {
        gbi_shared_store(&grid->orders[shard].outbox_head, head);
        reader->published_head = head;
    }
    atomic_store_explicit(&reader->head, head, memory_order_relaxed);
    return head != start;
}

/* A glance without the reader, which at worst is out of date. */
static bool has_news(const gbi_grid *grid, uint32_t shard)
{
    const gbi_outbox_reader *reader = &grid->readers[shard];
    const uint32_t head = atomic_load_explicit(&reader->head, memory_order_relaxed);
    uint32_t tag;
    return grid->is_resident
               ? find_unit(grid, shard, head, &tag) != NULL
               : head != atomic_load_explicit(&reader->batch_tail, memory_order_relaxed);
}

/* Reads entries until it has had `most` units. */
static bool drain_shard(gbi_grid *grid, uint32_t shard, uint32_t most, bool must_finish)
{
    atomic_bool *is_taken = &grid->readers[shard].is_taken;
    if (!must_finish && !has_news(grid, shard)) {
        return false;
    }
    while (atomic_exchange_explicit(is_taken, true, memory_order_acquire)) {
        if (!must_finish) {
            return false;
        }
        gbi_thread_yield();
    }
    const bool had_news = drain_taken(grid, shard, most);
    atomic_store_explicit(is_taken, false, memory_order_release);
    return had_news;
}

uint32_t gbi_grid_drain_shard(gbi_grid *grid, uint32_t shard)
{
    /* An asker's own way round its loop takes several times as long as a glance. */
    const _Atomic uint32_t *head = &grid->readers[shard].head;
    const uint32_t first = atomic_load_explicit(head, memory_order_relaxed);
    for (int glance = 0; glance < GLANCES && !has_news(grid, shard) &&
                         atomic_load_explicit(head, memory_order_relaxed) == first;
         glance++) {
    }
    drain_shard(grid, shard, UNITS_IN_A_TURN, false);
    return atomic_load_explicit(head, memory_order_relaxed);
}

static void note_room(gbi_grid *grid, uint32_t shard)
{
    _Atomic uint32_t *noted = &grid->readers[shard].noted_inbox_head;
    const uint32_t inbox_head = gbi_shared_load(&grid->statuses[shard].inbox_head);
    if (inbox_head != atomic_load_explicit(noted, memory_order_relaxed)) {
        atomic_store_explicit(noted, inbox_head, memory_order_relaxed);
        gbi_ring_note_room(grid->ring, shard);
    }
}

/* A little from each shard in turn, so that a batch's answers come roughly in the order of its asks
 * and fill their places a cache line at a time. A lap at most, so that a busy kernel cannot keep
 * the caller. */
bool gbi_grid_drain(gbi_grid *grid, bool must_finish)
{
    const uint32_t shard_count = grid->shape.shard_count;
    const uint32_t share = (uint32_t)gbi_max(UNITS_IN_A_TURN / shard_count, LEAST_UNITS);
    for (uint32_t shard = 0; shard < shard_count; shard++) {
        note_room(grid, shard);
    }
    uint32_t read = 0;
    for (bool had_news = true; had_news && read < 1U << grid->args.outbox_shift;) {
        had_news = false;
        for (uint32_t shard = 0; shard < shard_count; shard++) {
            had_news |= drain_shard(grid, shard, share, must_finish);
        }
        read += had_news ? share : 0;
    }
    return read != 0;
}
