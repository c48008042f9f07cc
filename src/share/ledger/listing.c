/* Reports what the members of a ledger hold and have used. */
#include "share/ledger/member.h"

#include <string.h>

static void read_text(const gbi_cell *cells, char *text, size_t size_bytes)
{
    for (size_t i = 0; i < size_bytes / sizeof *cells; i++) {
        const uint64_t word = gbi_cell_read(&cells[i]);
        memcpy(text + i * sizeof word, &word, sizeof word);
    }
    const size_t length = strnlen(text, size_bytes - 1);
    memset(text + length, 0, size_bytes - length);
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)text[i] < ' ' || text[i] == 0x7f) {
            text[i] = '?';
        }
    }
}

static gb_device *find_card(gbi_devices *devices, const gbi_shared_account *account)
{
    gb_device *device = NULL;
    gbi_lock(&devices->context->lock);
    for (uint32_t i = 0; i < devices->card_count && device == NULL; i++) {
        const gbi_card_key key = gbi_card_key_of(&devices->cards[i]);
        device = gbi_card_key_matches(&key, account) ? devices->cards[i].routes : NULL;
    }
    gbi_unlock(&devices->context->lock);
    return device;
}

/* False for an account that no member could have written. */
static bool describe(const gbi_shared_account *account, gb_ledger_entry *entry)
{
    _Static_assert(sizeof entry->tenant == sizeof account->name, "a name fills its cells");
    read_text(account->name, entry->tenant, sizeof entry->tenant);
    entry->device_ns = gbi_cell_read(&account->device_ns);
    entry->memory_bytes = gbi_cell_read(&account->memory_bytes);
    for (int i = 0; i < GBI_PRIORITY_COUNT; i++) {
        const uint64_t state = gbi_cell_read(&account->bids[i].state);
        if (gbi_bid_is_sound(state)) {
            entry->priority = (gb_priority)(i + 1);
            entry->running += gbi_bid_count(state, GBI_BID_SEATED);
            entry->is_waiting |= (state & GBI_BID_WAITING) != 0;
        }
    }
    const uint64_t weight = gbi_cell_read(&account->weight);
    entry->weight = (uint32_t)weight;
    return weight != 0 && weight <= GB_MAX_TENANT_WEIGHT;
}

/* `own` has the bit of the caller's place, if it has one. */
static void list_members(const gbi_commons *commons, uint64_t own, gbi_devices *devices,
                         void (*visit)(void *user, const gb_ledger_entry *entry), void *user)
{
    const gbi_book *book = commons->memory;
    GBI_EACH_PLACE (place, gbi_book_members(book, ~own) | own) {
        if (!gbi_commons_is_taken(commons, (uint32_t)place)) {
            continue;
        }
        const gbi_record *record = &book->records[place];
        gb_ledger_entry member = {.struct_size = sizeof member,
                                  .member = (uint32_t)place,
                                  .process_id = gbi_cell_read(&record->process_id),
                                  .is_own = (own >> place & 1) != 0};
        _Static_assert(sizeof member.program == sizeof record->program, "a name fills its cells");
        read_text(record->program, member.program, sizeof member.program);
        GBI_EACH_ACCOUNT (index, record->open) {
            gb_ledger_entry entry = member;
            if (describe(&record->accounts[index], &entry)) {
                entry.device = find_card(devices, &record->accounts[index]);
                visit(user, &entry);
            }
        }
    }
}

void gbi_ledger_list(gbi_ledger *ledger, gbi_devices *devices,
                     void (*visit)(void *user, const gb_ledger_entry *entry), void *user)
{
    gbi_lock(&devices->context->lock);
    gbi_ledger_mend(ledger);
    gbi_unlock(&devices->context->lock);
    list_members(&ledger->commons, (uint64_t)1 << ledger->commons.place, devices, visit, user);
}

gb_status gbi_ledger_peek(const gb_policy *policy, const gbi_ledger *joined, gbi_devices *devices,
                          void (*visit)(void *user, const gb_ledger_entry *entry), void *user)
{
    if (strcmp(policy->sharing.ledger.name, GBI_NO_LEDGER) == 0) {
        return GBI_FAIL(GB_ERROR_NOT_FOUND,
                        "this policy has no ledger; name one in `sharing.ledger.name`");
    }
    const gbi_commons_desc desc = gbi_ledger_commons_of(policy);
    gbi_commons commons;
    GBI_TRY(gbi_commons_peek(&desc, &commons));
    if (commons.memory != NULL) {
        const bool is_member = joined != NULL && memcmp(joined->commons.label, commons.label,
                                                        sizeof commons.label) == 0;
        list_members(&commons, is_member ? (uint64_t)1 << joined->commons.place : 0, devices, visit,
                     user);
    }
    gbi_commons_leave(&commons);
    return GB_OK;
}

uint64_t gbi_ledger_others_ns(gbi_sharing *sharing, const gbi_card *card)
{
    gbi_ledger *ledger = sharing->ledger;
    if (ledger == NULL) {
        return 0;
    }
    gbi_table *table = &ledger->tables[card->index];
    const gbi_card_key key = gbi_card_key_of(card);
    const uint64_t others = gbi_ledger_others(ledger);
    for (uint32_t place = 0; place < GBI_LEDGER_MEMBERS; place++) {
        const gbi_record *record = &ledger->book->records[place];
        uint64_t used_ns = 0;
        if ((others >> place & 1) != 0 && !gbi_ledger_is_apart(ledger, record, card->index)) {
            GBI_EACH_ACCOUNT (index, record->open) {
                const gbi_shared_account *account = &record->accounts[index];
                used_ns +=
                    gbi_card_key_matches(&key, account) ? gbi_cell_read(&account->device_ns) : 0;
            }
        }
        /* The sum drops when a tenant or a member goes. */
        table->others_ns += used_ns - gbi_min(used_ns, table->counted_ns[place]);
        table->counted_ns[place] = used_ns;
    }
    return table->others_ns;
}
