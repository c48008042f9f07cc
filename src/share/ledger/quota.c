/* Keeps a tenant within one memory quota in all members together. */
#include "share/ledger/member.h"

#include <inttypes.h>

/* No card holds more, so such a number is garbage. */
#define MOST_BYTES (UINT64_C(1) << 48)

/* Two that reserve at the same moment may each see the other's bytes and step back. */
enum { ATTEMPTS = 16, LONGEST_PAUSE = 512 };

static uint64_t bytes_in(const gbi_record *record, uint64_t tenant, const gbi_card_key *card)
{
    uint64_t total_bytes = 0;
    GBI_EACH_ACCOUNT (index, record->open) {
        const gbi_shared_account *account = &record->accounts[index];
        if (gbi_cell_read(&account->tenant) == tenant && gbi_card_key_matches(card, account)) {
            const uint64_t bytes = gbi_cell_read(&account->memory_bytes);
            total_bytes += bytes <= MOST_BYTES ? bytes : 0;
        }
    }
    return total_bytes;
}

static uint64_t sum_others(const gbi_ledger *ledger, uint64_t tenant, const gbi_card_key *card,
                           bool only_living)
{
    uint64_t total_bytes = 0;
    GBI_EACH_PLACE (place, tenant != 0 ? gbi_ledger_others(ledger) : 0) {
        const uint64_t bytes = bytes_in(&ledger->book->records[place], tenant, card);
        if (bytes != 0 &&
            (!only_living || gbi_commons_is_taken(&ledger->commons, (uint32_t)place))) {
            total_bytes += bytes;
        }
    }
    return total_bytes;
}

/* It asks the system who is alive only if the answer matters. */
static bool others_fit(const gbi_ledger *ledger, const gbi_account *account, uint64_t room_bytes)
{
    const gbi_card_key *card = &ledger->tables[account->card].key;
    return sum_others(ledger, account->tenant_key, card, false) <= room_bytes ||
           sum_others(ledger, account->tenant_key, card, true) <= room_bytes;
}

static void set_bytes(gbi_ledger *ledger, gbi_account *account, uint64_t bytes)
{
    account->memory_bytes = bytes;
    gbi_ledger_mend(ledger);
    gbi_account_publish(ledger, account);
}

/* The bytes are written before the others' are read, so two can never both take the last of it. A
 * request that cannot fit is never written, so it fails nobody else's. */
static bool take(gbi_ledger *ledger, gbi_account *account, uint64_t bytes, uint64_t quota_bytes)
{
    const uint64_t held_bytes = account->memory_bytes;
    if (held_bytes > quota_bytes || bytes > quota_bytes - held_bytes) {
        return false;
    }
    const uint64_t room_bytes = quota_bytes - held_bytes - bytes;
    for (int attempt = 0; attempt < ATTEMPTS && others_fit(ledger, account, room_bytes);
         attempt++) {
        set_bytes(ledger, account, held_bytes + bytes);
        gbi_ledger_fence(ledger);
        if (others_fit(ledger, account, room_bytes)) {
            return true;
        }
        set_bytes(ledger, account, held_bytes);
        for (uint64_t pause = LONGEST_PAUSE + gbi_now_ns() % LONGEST_PAUSE; pause > 0; pause--) {
            gbi_relax();
        }
    }
    return false;
}

gb_status gbi_ledger_reserve(gbi_tenant *tenant, gbi_card *card, uint64_t bytes,
                             uint64_t quota_bytes)
{
    gbi_ledger *ledger = tenant->sharing->ledger;
    if (ledger == NULL) {
        return GB_OK;
    }
    gbi_account *account = gbi_account_open(ledger, tenant, card);
    if (quota_bytes == UINT64_MAX || tenant->is_default) {
        if (account != NULL) {
            set_bytes(ledger, account, account->memory_bytes + bytes);
        }
        return GB_OK;
    }
    if (account == NULL) {
        return GBI_FAIL(
            GB_ERROR_LIMIT,
            "the ledger has room for %d pairs of a tenant and a card from each runtime, "
            "and none is left to keep the quota of tenant '%s' on %s; remove tenants "
            "that are not in use",
            GBI_LEDGER_ACCOUNTS, tenant->name, card->routes->selector);
    }
    if (!take(ledger, account, bytes, quota_bytes)) {
        return GBI_FAIL(GB_ERROR_QUOTA,
                        "tenant '%s' needs %" PRIu64
                        " more bytes on %s, where its quota is %" PRIu64 "; it holds %" PRIu64
                        " in this runtime and %" PRIu64 " in other processes",
                        tenant->name, bytes, card->routes->selector, quota_bytes,
                        account->memory_bytes, gbi_ledger_others_bytes(tenant, card));
    }
    return GB_OK;
}

void gbi_ledger_release(gbi_tenant *tenant, gbi_card *card, uint64_t bytes)
{
    gbi_ledger *ledger = tenant->sharing->ledger;
    gbi_account *account = ledger != NULL ? gbi_account_find(ledger, tenant, card) : NULL;
    if (account != NULL) {
        set_bytes(ledger, account, account->memory_bytes - gbi_min(bytes, account->memory_bytes));
    }
}

uint64_t gbi_ledger_others_bytes(const gbi_tenant *tenant, const gbi_card *card)
{
    const gbi_ledger *ledger = tenant->sharing->ledger;
    if (ledger == NULL) {
        return 0;
    }
    const gbi_card_key key = gbi_card_key_of(card);
    return sum_others(ledger, gbi_tenant_key_of(tenant), &key, true);
}
