/* Joins and leaves a ledger, and keeps the accounts in this member's record. */
#include "share/ledger/member.h"

#include "base/facts.h"

#include <stdlib.h>
#include <string.h>

static void write_text(gbi_cell *cells, size_t count, const char *text)
{
    size_t left = strnlen(text, count * sizeof *cells - 1);
    for (size_t i = 0; i < count; i++) {
        const size_t length = gbi_min(left, sizeof *cells);
        uint64_t word = 0;
        memcpy(&word, text, length);
        gbi_cell_write(&cells[i], word);
        text += length;
        left -= length;
    }
}

static void publish_sets(const gbi_ledger *ledger)
{
    for (size_t i = 0; i < GBI_ACCOUNT_WORDS; i++) {
        gbi_cell_write(&ledger->record->open[i], ledger->open[i]);
        gbi_cell_write(&ledger->record->bidding[i], ledger->bidding[i]);
    }
}

void gbi_account_publish(const gbi_ledger *ledger, const gbi_account *account)
{
    gbi_shared_account *shared = &ledger->record->accounts[account->index];
    const gbi_card_key *key = &ledger->tables[account->card].key;
    gbi_cell_write(&shared->card[0], key->pci);
    gbi_cell_write(&shared->card[1], key->uuid);
    gbi_cell_write(&shared->card[2], key->driver);
    gbi_cell_write(&shared->tenant, account->tenant_key);
    gbi_cell_write(&shared->weight, account->tenant->weight);
    gbi_cell_write(&shared->memory_bytes, account->memory_bytes);
    gbi_cell_write(&shared->device_ns, account->device_ns);
}

static void publish_whole(const gbi_ledger *ledger, const gbi_account *account)
{
    gbi_shared_account *shared = &ledger->record->accounts[account->index];
    write_text(shared->name, GBI_COUNT(shared->name), account->tenant->name);
    gbi_account_publish(ledger, account);
    for (size_t i = 0; i < GBI_PRIORITY_COUNT; i++) {
        gbi_bid_publish(ledger, &account->bids[i]);
    }
}

static uint64_t own_bit(const gbi_ledger *ledger)
{
    return (uint64_t)1 << ledger->commons.place;
}

void gbi_ledger_fence(const gbi_ledger *ledger)
{
    atomic_fetch_or(&ledger->book->roster, own_bit(ledger));
}

static void publish_record(const gbi_ledger *ledger)
{
    gbi_record *record = ledger->record;
    gbi_cell_write(&record->process_id, gbi_process_id());
    write_text(record->program, GBI_COUNT(record->program), gbi_process_name());
    for (size_t i = 0; i < GBI_PROCESSOR_WORDS; i++) {
        gbi_cell_write(&record->processors[i], ledger->processors[i]);
    }
    for (uint32_t i = 0; i < ledger->account_end; i++) {
        if (ledger->accounts[i].tenant != NULL) {
            publish_whole(ledger, &ledger->accounts[i]);
        }
    }
    publish_sets(ledger);
    gbi_cell_write(&record->seal, GBI_RECORD_SEAL + ledger->commons.place);
    gbi_ledger_fence(ledger);
}

void gbi_ledger_mend(gbi_ledger *ledger)
{
    gbi_commons_mend(&ledger->commons);
    if (gbi_cell_read(&ledger->record->seal) != GBI_RECORD_SEAL + ledger->commons.place ||
        (gbi_cell_read(&ledger->book->roster) & own_bit(ledger)) == 0) {
        publish_record(ledger);
    }
}

uint64_t gbi_book_members(const gbi_book *book, uint64_t among)
{
    uint64_t members = 0;
    GBI_EACH_PLACE (place, gbi_cell_read(&book->roster) & among) {
        if (gbi_cell_read(&book->records[place].seal) == GBI_RECORD_SEAL + place) {
            members |= (uint64_t)1 << place;
        }
    }
    return members;
}

uint64_t gbi_ledger_others(const gbi_ledger *ledger)
{
    return gbi_book_members(ledger->book, ~own_bit(ledger));
}

bool gbi_ledger_is_apart(const gbi_ledger *ledger, const gbi_record *record, uint32_t card)
{
    if (card != 0) {
        return false;
    }
    uint64_t common = 0;
    for (size_t i = 0; i < GBI_PROCESSOR_WORDS; i++) {
        common |= ledger->processors[i] & gbi_cell_read(&record->processors[i]);
    }
    return common == 0;
}

gbi_account *gbi_account_find(gbi_ledger *ledger, const gbi_tenant *tenant, const gbi_card *card)
{
    for (uint32_t i = 0; i < ledger->account_end; i++) {
        if (ledger->accounts[i].tenant == tenant && ledger->accounts[i].card == card->index) {
            return &ledger->accounts[i];
        }
    }
    return NULL;
}

static void report_overflow(gbi_ledger *ledger, const gbi_tenant *tenant)
{
    if (!ledger->has_overflowed) {
        ledger->has_overflowed = true;
        gbi_log(
            &ledger->sharing->context->logger, GBI_LOG_SCHEDULE, GB_LOG_WARN,
            "the ledger has room for %d pairs of a tenant and a card from each runtime, so "
            "tenant '%s' takes no turns with other processes; remove tenants that are not in use",
            GBI_LEDGER_ACCOUNTS, tenant->name);
    }
}

gbi_account *gbi_account_open(gbi_ledger *ledger, const gbi_tenant *tenant, const gbi_card *card)
{
    gbi_account *account = gbi_account_find(ledger, tenant, card);
    if (account != NULL) {
        return account;
    }
    if (ledger->account_count == GBI_LEDGER_ACCOUNTS) {
        report_overflow(ledger, tenant);
        return NULL;
    }
    uint32_t index = 0;
    while (ledger->accounts[index].tenant != NULL) {
        index++;
    }
    account = &ledger->accounts[index];
    *account = (gbi_account){.tenant = tenant,
                             .tenant_key = gbi_tenant_key_of(tenant),
                             .index = index,
                             .card = card->index};
    for (int i = 0; i < GBI_PRIORITY_COUNT; i++) {
        account->bids[i] = (gbi_bid){.account = account, .priority = (gb_priority)(i + 1)};
    }
    ledger->account_count++;
    ledger->account_end = (uint32_t)gbi_max(ledger->account_end, index + 1);
    ledger->open[index / 64] |= (uint64_t)1 << index % 64;
    ledger->tables[card->index].key = gbi_card_key_of(card);
    ledger->tables[card->index].capacity = card->index == 0 ? ledger->processor_count : 1;
    publish_whole(ledger, account);
    publish_sets(ledger);
    return account;
}

static void close_account(gbi_ledger *ledger, gbi_account *account)
{
    for (size_t i = 0; i < GBI_PRIORITY_COUNT; i++) {
        if (account->bids[i].is_open) {
            gbi_list_remove(&ledger->tables[account->card].bids, &account->bids[i].link);
            ledger->sharing->stirred_cards |= (uint64_t)1 << account->card;
        }
    }
    const uint64_t others = ~((uint64_t)1 << account->index % 64);
    ledger->open[account->index / 64] &= others;
    ledger->bidding[account->index / 64] &= others;
    ledger->account_count--;
    account->tenant = NULL;
    publish_sets(ledger);
}

void gbi_ledger_forget(const gbi_tenant *tenant)
{
    gbi_ledger *ledger = tenant->sharing->ledger;
    for (uint32_t i = 0; ledger != NULL && i < ledger->account_end; i++) {
        if (ledger->accounts[i].tenant == tenant) {
            close_account(ledger, &ledger->accounts[i]);
        }
    }
}

static void clear_record(void *memory, uint32_t place)
{
    gbi_book *book = memory;
    gbi_cell_write(&book->records[place].seal, 0);
    atomic_fetch_and(&book->roster, ~((uint64_t)1 << place));
}

gbi_commons_desc gbi_ledger_commons_of(const gb_policy *policy)
{
    const char *group = policy->sharing.ledger.group;
    return (gbi_commons_desc){.noun = "ledger",
                              .name = policy->sharing.ledger.name,
                              .group = strcmp(group, GBI_NO_LEDGER) != 0 ? group : NULL,
                              .magic = GBI_LEDGER_MAGIC,
                              .version = GBI_LEDGER_VERSION,
                              .place_count = GBI_LEDGER_MEMBERS,
                              .size_bytes = sizeof(gbi_book),
                              .prepare = clear_record};
}

gb_status gbi_ledger_join(gbi_sharing *sharing)
{
    gbi_context *context = sharing->context;
    if (strcmp(context->policy->sharing.ledger.name, GBI_NO_LEDGER) == 0) {
        return GB_OK;
    }
    gbi_ledger *ledger = calloc(1, sizeof *ledger);
    if (ledger == NULL) {
        return GBI_NO_MEMORY();
    }
    const gbi_commons_desc desc = gbi_ledger_commons_of(context->policy);
    const gb_status status = gbi_commons_join(&desc, &ledger->commons);
    if (status != GB_OK) {
        free(ledger);
        return gb_fail(status, "sharing.ledger: %s", gb_last_error());
    }
    ledger->sharing = sharing;
    ledger->book = ledger->commons.memory;
    ledger->record = &ledger->book->records[ledger->commons.place];
    ledger->beat = gbi_now_ns(); /* unlike that of the place's last holder */
    ledger->processor_count = gbi_cpu_count();
    gbi_thread_model_fold(&context->thread_model, ledger->processors, GBI_PROCESSOR_WORDS);
    gbi_condition_init(&ledger->lookout.needed);
    publish_record(ledger);

    gbi_lock(&context->lock);
    sharing->ledger = ledger;
    gbi_sharing_turn_on(sharing);
    gbi_unlock(&context->lock);
    gbi_log(&context->logger, GBI_LOG_SCHEDULE, GB_LOG_INFO, "joined the ledger %s as member %u",
            ledger->commons.path, ledger->commons.place);
    return GB_OK;
}

void gbi_ledger_leave(gbi_sharing *sharing)
{
    gbi_ledger *ledger = sharing->ledger;
    if (ledger != NULL) {
        clear_record(ledger->book, ledger->commons.place);
        gbi_commons_leave(&ledger->commons);
        gbi_condition_finish(&ledger->lookout.needed);
        free(ledger);
        sharing->ledger = NULL;
    }
}
