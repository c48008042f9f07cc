/* Keeps the mail that found its queue full, and lays the queues out again to take it back.
 *
 * A spill leaves a gap in its queue's tickets, at which the shard waits. Laying out puts the
 * letters end to end, in the order of their tickets and in larger queues if the limit allows. It
 * keeps each queue's next ticket and moves its head, so that the shards' counts of mail sent and
 * finished still meet when the queues are empty. */
#include "actor/device/grid_parts.h"
#include "actor/roster.h"

#include <stdlib.h>
#include <string.h>

/* Laying out takes memory for every ticket in use, and tickets must not come round again. */
#define MOST_DEAD_TICKETS (1U << 20)
#define MOST_SLOTS ((uint64_t)1 << 30)

typedef struct mail_slot {
    uint32_t tag; /* in a pile, the ticket */
    uint16_t request;
    uint16_t kind;
    uint64_t id;
    uint64_t sender; /* the payload follows */
} mail_slot;

typedef struct stored_letter {
    uint64_t shard;
    mail_slot slot;
} stored_letter;

static size_t slot_bytes(const gbi_grid *grid)
{
    return grid->shape.inbox_stride_bytes;
}

static size_t stored_bytes(const gbi_grid *grid)
{
    return offsetof(stored_letter, slot) + slot_bytes(grid);
}

static stored_letter *letter_in(const gbi_grid *grid, const gbi_letter_pile *pile, size_t index)
{
    return (stored_letter *)(pile->bytes + index * stored_bytes(grid));
}

/* Gives a zeroed letter, or NULL if there is no memory. */
static stored_letter *add_to(const gbi_grid *grid, gbi_letter_pile *pile, uint32_t shard)
{
    if (pile->count == pile->capacity) {
        const size_t capacity = pile->capacity * 2 + 16;
        uint8_t *bytes = realloc(pile->bytes, capacity * stored_bytes(grid));
        if (bytes == NULL) {
            return NULL;
        }
        pile->bytes = bytes;
        pile->capacity = capacity;
    }
    stored_letter *letter = letter_in(grid, pile, pile->count++);
    memset(letter, 0, stored_bytes(grid));
    letter->shard = shard;
    return letter;
}

/* `send` has its actor as its target, unless it is to all. */
static bool add_send(const gbi_grid *grid, gbi_letter_pile *pile, uint32_t shard, uint32_t ticket,
                     uint64_t sender, const gbi_send *send, const void *bytes)
{
    stored_letter *letter = add_to(grid, pile, shard);
    if (letter != NULL) {
        const uint16_t request = send->route == GBI_ROUTE_ALL ? GBI_DO_BROADCAST : GBI_DO_MESSAGE;
        letter->slot = (mail_slot){ticket, request, send->kind, send->target, sender};
        memcpy(letter + 1, bytes, send->size_bytes);
    }
    return letter != NULL;
}

static void note_gap(gbi_spills *spills, uint32_t shard, uint32_t ticket)
{
    gbi_queue_notes *notes = &spills->queues[shard];
    if (!notes->has_gap || (int32_t)(ticket - notes->first_gap) < 0) {
        notes->first_gap = ticket;
    }
    notes->has_gap = true;
    atomic_store_explicit(&spills->has_gaps, true, memory_order_relaxed);
}

void gbi_queues_take_spill(gbi_grid *grid, uint32_t shard, uint32_t ticket, uint64_t sender,
                           const gbi_send *send, const void *bytes)
{
    gbi_spills *spills = &grid->spills;
    gbi_lock(&spills->lock);
    note_gap(spills, shard, ticket);
    const bool fits =
        (spills->pile.count + 1) * slot_bytes(grid) <= grid->settings->spill_limit_bytes;
    const bool is_kept = fits && add_send(grid, &spills->pile, shard, ticket, sender, send, bytes);
    spills->dead_count += !is_kept;
    atomic_store_explicit(&spills->count, spills->count + 1, memory_order_relaxed);
    atomic_store_explicit(&spills->pile_bytes, spills->pile.capacity * stored_bytes(grid),
                          memory_order_relaxed);
    gbi_unlock(&spills->lock);
    if (!is_kept) {
        gbi_ring_take_dead(grid->ring, fits ? GBI_DEAD_NO_MEMORY : GBI_DEAD_SPILL_LIMIT, &sender,
                           send, bytes);
    }
}

/* Queues that can grow do so at once. Others are left until a shard has got as far as it can. */
bool gbi_queues_need_laying_out(gbi_grid *grid)
{
    gbi_spills *spills = &grid->spills;
    if (!atomic_load_explicit(&spills->has_gaps, memory_order_relaxed)) {
        return false;
    }
    gbi_lock(&spills->lock);
    bool is_time = !spills->are_queues_full || spills->dead_count > MOST_DEAD_TICKETS;
    for (uint32_t shard = 0; shard < grid->shape.shard_count && !is_time; shard++) {
        const gbi_shard_status *status = &grid->statuses[shard];
        is_time = spills->queues[shard].has_gap &&
                  gbi_shared_load(&status->entered) == grid->launch &&
                  gbi_shared_load(&status->mail_head) == spills->queues[shard].first_gap;
    }
    gbi_unlock(&spills->lock);
    return is_time;
}

/* ---- An image's letters ---- */

/* Gives whether the letter can be delivered, and sets its target to its actor. */
static bool resolve(const gbi_grid *grid, const gbi_roster *roster, uint64_t sender, gbi_send *send,
                    enum gbi_dead_cause *cause)
{
    if (send->kind >= grid->type->handler_count) {
        *cause = GBI_DEAD_NO_KIND;
        return false;
    }
    if (send->size_bytes != grid->type->handlers[send->kind].message_bytes) {
        *cause = GBI_DEAD_WRONG_SIZE;
        return false;
    }
    if (send->route == GBI_ROUTE_DIRECT || send->route == GBI_ROUTE_ALL) {
        return true;
    }
    const bool is_by_key = send->route == GBI_ROUTE_KEY;
    const uint64_t *sorted = roster == NULL ? NULL : is_by_key ? roster->points : roster->ids;
    if (sorted == NULL || roster->count == 0) {
        *cause = GBI_DEAD_NO_ACTOR;
        return false;
    }
    send->target = is_by_key ? gbi_roster_owner(sorted, roster->count, send->target)
                             : gbi_roster_after(sorted, roster->count, sender);
    return true;
}

/* Adds those that can be delivered to `pile`. With no pile, it reports the others. */
static gb_status sort_image(gbi_grid *grid, const gbi_image *image, const gbi_roster *roster,
                            gbi_letter_pile *pile)
{
    for (size_t offset = 0; image != NULL && offset < image->mail_bytes;) {
        const gbi_letter *letter = (const gbi_letter *)(image->mail + offset);
        offset += gbi_letter_bytes(letter);
        gbi_send send = letter->send;
        enum gbi_dead_cause cause;
        const bool is_good = resolve(grid, roster, letter->sender, &send, &cause);
        if (!is_good && pile == NULL) {
            gbi_ring_take_dead(grid->ring, cause, &letter->sender, &send, letter + 1);
        }
        if (!is_good || pile == NULL) {
            continue;
        }
        const uint32_t shard_count = grid->shape.shard_count;
        const bool is_to_all = send.route == GBI_ROUTE_ALL;
        const uint32_t first = is_to_all ? 0 : gbi_shard_of(gbi_spread(send.target), shard_count);
        for (uint32_t shard = first; shard < (is_to_all ? shard_count : first + 1); shard++) {
            if (!add_send(grid, pile, shard, 0, letter->sender, &send, letter + 1)) {
                return GBI_NO_MEMORY();
            }
        }
    }
    return GB_OK;
}

/* ---- Laying out ---- */

/* One shard's mail, wherever it is. */
typedef struct line {
    gbi_queue old;
    const mail_slot **letters; /* in order. Until the gaps are closed, NULL for one */
    size_t count;
    uint32_t capacity; /* of the new queue */
} line;

typedef struct relaying {
    gbi_grid *grid;
    uint8_t *old_area;
    gbi_letter_pile arrivals;
    line *lines;
    const mail_slot **letters;
    bool may_shrink;
    bool is_cramped;
} relaying;

static mail_slot *slot_in(const gbi_grid *grid, uint8_t *area, const gbi_queue *queue,
                          uint32_t ticket)
{
    const size_t index = (size_t)queue->first_slot + (ticket & (queue->capacity - 1));
    return (mail_slot *)(area + grid->shape.shard_count * sizeof *queue + index * slot_bytes(grid));
}

static gb_status make_lines(relaying *work)
{
    const gbi_grid *grid = work->grid;
    const gbi_queue unused = {.head = GBI_FIRST_POSITION, .next_ticket = GBI_FIRST_POSITION};
    work->lines = calloc(grid->shape.shard_count, sizeof *work->lines);
    if (work->lines == NULL) {
        return GBI_NO_MEMORY();
    }
    size_t total = work->arrivals.count;
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        line *own = &work->lines[shard];
        own->old = work->old_area != NULL ? ((const gbi_queue *)work->old_area)[shard] : unused;
        own->count = own->old.next_ticket - own->old.head;
        total += own->count;
    }
    for (size_t i = 0; i < work->arrivals.count; i++) {
        work->lines[letter_in(grid, &work->arrivals, i)->shard].count++;
    }
    work->letters = calloc(total + 1, sizeof *work->letters);
    if (work->letters == NULL) {
        return GBI_NO_MEMORY();
    }
    const mail_slot **next = work->letters;
    for (line *own = work->lines; own < work->lines + grid->shape.shard_count; own++) {
        own->letters = next;
        next += own->count;
    }
    return GB_OK;
}

static void fill_lines(relaying *work)
{
    const gbi_grid *grid = work->grid;
    for (size_t i = 0; i < grid->spills.pile.count; i++) {
        const stored_letter *spill = letter_in(grid, &grid->spills.pile, i);
        line *own = &work->lines[spill->shard];
        own->letters[spill->slot.tag - own->old.head] = &spill->slot;
    }
    for (line *own = work->lines; own < work->lines + grid->shape.shard_count; own++) {
        own->count = 0;
        for (uint32_t i = 0; i < own->old.next_ticket - own->old.head; i++) {
            const uint32_t ticket = own->old.head + i;
            const mail_slot *letter = own->letters[i];
            if (i < own->old.capacity) {
                const mail_slot *slot = slot_in(grid, work->old_area, &own->old, ticket);
                letter =
                    (slot->tag & 1) == GBI_MAIL_TAG(ticket, own->old.capacity, 0U) ? slot : letter;
            }
            if (letter != NULL) {
                own->letters[own->count++] = letter;
            }
        }
    }
    for (size_t i = 0; i < work->arrivals.count; i++) {
        const stored_letter *arrival = letter_in(grid, &work->arrivals, i);
        line *own = &work->lines[arrival->shard];
        own->letters[own->count++] = &arrival->slot;
    }
}

/* Queues keep their size, unless they may shrink, or grow to twice their mail. Past `most_slots` in
 * all, the emptiest give way, down to the size that they began with. */
static void choose_capacities(relaying *work, uint64_t most_slots)
{
    const gbi_grid *grid = work->grid;
    line *const end = work->lines + grid->shape.shard_count;
    uint64_t total = 0;
    for (line *own = work->lines; own < end; own++) {
        const uint64_t wanted = gbi_power_of_two_from(gbi_min(2 * own->count, MOST_SLOTS));
        const uint64_t least =
            gbi_max(work->may_shrink ? 0 : own->old.capacity, grid->least_mail_capacity);
        own->capacity = (uint32_t)gbi_max(wanted, least);
        total += own->capacity;
    }
    work->is_cramped = false;
    while (total > most_slots) {
        line *emptiest = NULL;
        for (line *own = work->lines; own < end; own++) {
            if (own->capacity > grid->least_mail_capacity &&
                (emptiest == NULL ||
                 own->count * emptiest->capacity < emptiest->count * own->capacity)) {
                emptiest = own;
            }
        }
        if (emptiest == NULL) {
            break;
        }
        emptiest->capacity /= 2;
        total -= emptiest->capacity;
        work->is_cramped |= emptiest->capacity < 2 * emptiest->count;
    }
}

static uint32_t head_of(const line *own)
{
    return own->old.next_ticket - (uint32_t)own->count;
}

/* What does not fit goes to `rest`. */
static gb_status write_queues(const relaying *work, uint8_t *area, gbi_letter_pile *rest)
{
    const gbi_grid *grid = work->grid;
    uint32_t first_slot = 0;
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        const line *own = &work->lines[shard];
        gbi_queue *queue = (gbi_queue *)area + shard;
        *queue = (gbi_queue){.head = head_of(own),
                             .capacity = own->capacity,
                             .first_slot = first_slot,
                             .next_ticket = own->old.next_ticket};
        first_slot += own->capacity;
        for (uint32_t i = 0; i < own->capacity; i++) {
            mail_slot *slot = slot_in(grid, area, queue, queue->head + i);
            if (i < own->count) {
                memcpy(slot, own->letters[i], slot_bytes(grid));
            }
            const uint32_t ticket = queue->head + i - (i < own->count ? 0 : own->capacity);
            slot->tag = GBI_MAIL_TAG(ticket, own->capacity, (uint32_t)grid->launch);
        }
        for (size_t i = own->capacity; i < own->count; i++) {
            stored_letter *letter = add_to(grid, rest, shard);
            if (letter == NULL) {
                return GBI_NO_MEMORY();
            }
            memcpy((uint8_t *)letter + offsetof(stored_letter, slot), own->letters[i],
                   slot_bytes(grid));
            letter->slot.tag = queue->head + (uint32_t)i;
        }
    }
    return GB_OK;
}

/* It takes `rest`, and leaves the old pile in its place. */
static void note_layout(const relaying *work, gbi_letter_pile *rest)
{
    gbi_grid *grid = work->grid;
    gbi_spills *spills = &grid->spills;
    gbi_lock(&spills->lock);
    const gbi_letter_pile old = spills->pile;
    spills->pile = *rest;
    *rest = old;
    spills->pile_bytes = spills->pile.capacity * stored_bytes(grid);
    spills->dead_count = 0;
    spills->are_queues_full = work->is_cramped;
    spills->has_gaps = false;
    bool has_mail = false;
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        const line *own = &work->lines[shard];
        spills->queues[shard].has_gap = false;
        if (own->count > own->capacity) {
            note_gap(spills, shard, head_of(own) + own->capacity);
        }
        has_mail |= own->count != 0 || head_of(own) != own->old.head;
    }
    gbi_unlock(&spills->lock);
    grid->has_new_mail |= has_mail;
}

static gb_status replace_queues(relaying *work, uint64_t most_slots)
{
    gbi_grid *grid = work->grid;
    choose_capacities(work, gbi_min(most_slots, MOST_SLOTS));
    uint64_t size_bytes = 0;
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        size_bytes += sizeof(gbi_queue) + work->lines[shard].capacity * slot_bytes(grid);
    }
    uint8_t *area;
    GBI_TRY(gbi_grid_draft_area(grid, size_bytes, &area));
    gbi_letter_pile rest = {0};
    gb_status status = write_queues(work, area, &rest);
    if (status == GB_OK) {
        status = gbi_grid_replace_area(grid, GBI_AREA_MAIL, area, size_bytes);
    }
    if (status == GB_OK) {
        note_layout(work, &rest);
    }
    free(rest.bytes);
    free(area);
    return status;
}

static gb_status lay_out(relaying *work, const gbi_image *image, const gbi_roster *roster)
{
    gbi_grid *grid = work->grid;
    GBI_TRY(sort_image(grid, image, roster, &work->arrivals));
    if (grid->has_started) {
        GBI_TRY(gbi_grid_read_area(grid, GBI_AREA_MAIL, &work->old_area));
    }
    GBI_TRY(make_lines(work));
    fill_lines(work);
    uint64_t old_slots = 0;
    for (uint32_t shard = 0; shard < grid->shape.shard_count; shard++) {
        old_slots += work->lines[shard].old.capacity;
    }
    const uint64_t least_slots = (uint64_t)grid->least_mail_capacity * grid->shape.shard_count;
    const gb_status status =
        replace_queues(work, least_slots + grid->settings->spill_limit_bytes / slot_bytes(grid));
    GBI_TRY(gbi_is_lack_of_room(status) ? replace_queues(work, old_slots) : status);
    return sort_image(grid, image, roster, NULL);
}

static gb_status lay_out_and_tidy(relaying work, const gbi_image *image, const gbi_roster *roster)
{
    /* With every spill in, and the kernel stopped, nobody else adds to the pile. */
    if (work.grid->has_started) {
        gbi_grid_drain(work.grid, true);
    }
    const gb_status status = lay_out(&work, image, roster);
    free(work.letters);
    free(work.lines);
    free(work.arrivals.bytes);
    free(work.old_area);
    return status;
}

gb_status gbi_queues_lay_out(gbi_grid *grid, const gbi_image *image, const gbi_roster *roster)
{
    return lay_out_and_tidy((relaying){.grid = grid}, image, roster);
}

bool gbi_grid_can_shrink(const gbi_grid *grid)
{
    const uint64_t least_bytes = sizeof(gbi_queue) + grid->least_mail_capacity * slot_bytes(grid);
    return grid->area_bytes[GBI_AREA_MAIL] > least_bytes * grid->shape.shard_count;
}

gb_status gbi_grid_shrink(gbi_grid *grid)
{
    const gb_status status =
        lay_out_and_tidy((relaying){.grid = grid, .may_shrink = true}, NULL, NULL);
    return gbi_is_lack_of_room(status) ? GB_OK : status;
}
