/* What a shard remembers of its senders. */
#include "actor/host/senders.h"

#include <stdlib.h>
#include <string.h>

/* Senders are looked through at the first entry of each such stretch of the log's time. */
#define SWEEP_NS (GBC_SECOND * 3600)

enum { STORED_KNOWN_BYTES = 32, STORED_KEPT_BYTES = 28 };

/* Where the sender is, or belongs. */
static size_t place_of(const gbc_senders *senders, uint64_t sender)
{
    size_t low = 0;
    for (size_t high = senders->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (senders->known[middle].sender < sender) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static gbc_known *find(const gbc_senders *senders, uint64_t sender)
{
    const size_t at = place_of(senders, sender);
    return at < senders->count && senders->known[at].sender == sender ? &senders->known[at] : NULL;
}

/* NULL if there is no memory. */
static gbc_known *add(gbc_senders *senders, uint64_t sender)
{
    if (senders->count == senders->capacity) {
        const size_t capacity = 2 * senders->capacity + 8;
        gbc_known *grown = realloc(senders->known, capacity * sizeof *grown);
        if (!grown) {
            return NULL;
        }
        senders->known = grown;
        senders->capacity = capacity;
    }
    const size_t at = place_of(senders, sender);
    gbc_known *known = &senders->known[at];
    memmove(known + 1, known, (senders->count++ - at) * sizeof *known);
    *known = (gbc_known){.sender = sender};
    return known;
}

static void drop_first_kept(gbc_senders *senders, gbc_known *known)
{
    gbc_kept *kept = known->first_kept;
    known->first_kept = kept->next;
    *(kept->older ? &kept->older->newer : &senders->oldest) = kept->newer;
    *(kept->newer ? &kept->newer->older : &senders->newest) = kept->older;
    senders->kept_bytes -= STORED_KEPT_BYTES + kept->size_bytes;
    free(kept);
}

/* The oldest of all is the first of its sender's. */
static void drop_oldest_kept(gbc_senders *senders)
{
    drop_first_kept(senders, find(senders, senders->oldest->sender));
}

static gb_status add_kept(gbc_senders *senders, gbc_known *known, uint64_t number, uint64_t time_ns,
                          const void *bytes, size_t size_bytes)
{
    gbc_kept *kept = malloc(sizeof *kept + size_bytes);
    if (!kept) {
        return gbc_out_of_memory();
    }
    *kept = (gbc_kept){.older = senders->newest,
                       .sender = known->sender,
                       .number = number,
                       .time_ns = time_ns,
                       .size_bytes = size_bytes};
    memcpy(kept->bytes, bytes, size_bytes);
    *(senders->newest ? &senders->newest->newer : &senders->oldest) = kept;
    senders->newest = kept;
    *(known->first_kept ? &known->last_kept->next : &known->first_kept) = kept;
    known->last_kept = kept;
    senders->kept_bytes += STORED_KEPT_BYTES + size_bytes;
    return GB_OK;
}

void gbc_senders_free(gbc_senders *senders)
{
    for (gbc_kept *kept = senders->oldest, *newer = NULL; kept; kept = newer) {
        newer = kept->newer;
        free(kept);
    }
    free(senders->known);
    *senders = (gbc_senders){0};
}

gbc_novelty gbc_senders_judge(const gbc_senders *senders, const gbc_batch_head *head)
{
    const gbc_known *known = find(senders, head->sender);
    if (known) {
        return head->number > known->number ? GBC_NEW : GBC_REPEAT;
    }
    return head->sender >= GBC_FIRST_CLIENT && head->after < senders->forgotten ? GBC_TOO_OLD
                                                                                : GBC_NEW;
}

uint64_t gbc_senders_count_missing(const gbc_senders *senders, const gbc_batch_head *head)
{
    const gbc_known *known = find(senders, head->sender);
    return known && head->sender >= GBC_FIRST_CLIENT ? head->number - known->number - 1 : 0;
}

gb_status gbc_senders_note(gbc_senders *senders, const gbc_batch_head *head, uint64_t position,
                           uint64_t time_ns)
{
    gbc_known *known = find(senders, head->sender);
    known = known ? known : add(senders, head->sender);
    if (!known) {
        return gbc_out_of_memory();
    }
    known->number = head->number;
    known->position = position;
    known->time_ns = time_ns;
    while (known->first_kept && known->first_kept->number < head->answered_below) {
        drop_first_kept(senders, known);
    }
    return GB_OK;
}

gb_status gbc_senders_keep(gbc_senders *senders, const gbc_batch_head *head, uint64_t time_ns,
                           const gbc_writer *replies)
{
    if (replies->size_bytes > GBC_REPLIES_KEPT_BYTES - STORED_KEPT_BYTES) {
        return GB_OK;
    }
    GBC_TRY(add_kept(senders, find(senders, head->sender), head->number, time_ns, replies->bytes,
                     replies->size_bytes));
    while (senders->kept_bytes > GBC_REPLIES_KEPT_BYTES) {
        drop_oldest_kept(senders);
    }
    return GB_OK;
}

gbc_kept *gbc_senders_recall(const gbc_senders *senders, uint64_t sender, uint64_t number)
{
    const gbc_known *known = find(senders, sender);
    gbc_kept *kept = known ? known->first_kept : NULL;
    while (kept && kept->number != number) {
        kept = kept->next;
    }
    return kept;
}

/* Servers' clocks differ, so the log's time can go back. */
static bool has_passed(uint64_t since_ns, uint64_t duration_ns, uint64_t time_ns)
{
    return time_ns >= since_ns && time_ns - since_ns >= duration_ns;
}

static void forget_clients(gbc_senders *senders, uint64_t time_ns)
{
    size_t count = 0;
    for (size_t i = 0; i < senders->count; i++) {
        gbc_known *known = &senders->known[i];
        if (known->sender < GBC_FIRST_CLIENT ||
            !has_passed(known->time_ns, GBC_SENDERS_KEPT_NS, time_ns)) {
            senders->known[count++] = *known;
            continue;
        }
        while (known->first_kept) {
            drop_first_kept(senders, known);
        }
        if (known->position > senders->forgotten) {
            senders->forgotten = known->position;
        }
    }
    senders->count = count;
}

void gbc_senders_pass_time(gbc_senders *senders, uint64_t time_ns)
{
    while (senders->oldest && has_passed(senders->oldest->time_ns, GBC_REPLIES_KEPT_NS, time_ns)) {
        drop_oldest_kept(senders);
    }
    if (time_ns / SWEEP_NS != senders->time_ns / SWEEP_NS) {
        forget_clients(senders, time_ns);
    }
    senders->time_ns = time_ns;
}

void gbc_put_senders(gbc_writer *writer, const gbc_senders *senders)
{
    gbc_put_u64(writer, senders->time_ns);
    gbc_put_u64(writer, senders->forgotten);
    gbc_put_u32(writer, (uint32_t)senders->count);
    for (size_t i = 0; i < senders->count; i++) {
        const gbc_known *known = &senders->known[i];
        gbc_put_u64(writer, known->sender);
        gbc_put_u64(writer, known->number);
        gbc_put_u64(writer, known->position);
        gbc_put_u64(writer, known->time_ns);
    }
    uint32_t kept_count = 0;
    for (const gbc_kept *kept = senders->oldest; kept; kept = kept->newer) {
        kept_count++;
    }
    gbc_put_u32(writer, kept_count);
    for (const gbc_kept *kept = senders->oldest; kept; kept = kept->newer) {
        gbc_put_u64(writer, kept->sender);
        gbc_put_u64(writer, kept->number);
        gbc_put_u64(writer, kept->time_ns);
        gbc_put_u32(writer, (uint32_t)kept->size_bytes);
        gbc_put_bytes(writer, kept->bytes, kept->size_bytes);
    }
}

static bool are_replies(const void *bytes, size_t size_bytes)
{
    gbc_reader reader = {.next = bytes, .left_bytes = size_bytes};
    for (gbc_actor_reply reply; gbc_next_reply(&reader, &reply);) {
    }
    return !reader.has_failed;
}

static gb_status get_kept(gbc_reader *reader, gbc_senders *senders)
{
    gbc_known *known = find(senders, gbc_get_u64(reader));
    const uint64_t number = gbc_get_u64(reader);
    const uint64_t time_ns = gbc_get_u64(reader);
    const uint32_t size_bytes = gbc_get_u32(reader);
    const void *bytes = gbc_get_bytes(reader, size_bytes);
    const bool is_sound = known && bytes && are_replies(bytes, size_bytes) &&
                          (!known->first_kept || known->last_kept->number < number);
    gbc_require(reader, is_sound);
    return is_sound ? add_kept(senders, known, number, time_ns, bytes, size_bytes) : GB_OK;
}

gb_status gbc_get_senders(gbc_reader *reader, gbc_senders *senders)
{
    senders->time_ns = gbc_get_u64(reader);
    senders->forgotten = gbc_get_u64(reader);
    const uint32_t count = gbc_get_count(reader, STORED_KNOWN_BYTES);
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t sender = gbc_get_u64(reader);
        if (!gbc_require(reader, place_of(senders, sender) == i)) {
            return GB_OK;
        }
        gbc_known *known = add(senders, sender);
        if (!known) {
            return gbc_out_of_memory();
        }
        known->number = gbc_get_u64(reader);
        known->position = gbc_get_u64(reader);
        known->time_ns = gbc_get_u64(reader);
    }
    const uint32_t kept_count = gbc_get_count(reader, STORED_KEPT_BYTES);
    for (uint32_t i = 0; i < kept_count && !reader->has_failed; i++) {
        GBC_TRY(get_kept(reader, senders));
    }
    return GB_OK;
}
