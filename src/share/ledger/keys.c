/* The numbers by which members know each other's cards and tenants. */
#include "share/ledger/member.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Never 0. */
static uint64_t hash(const void *bytes, size_t size_bytes, uint64_t seed)
{
    return XXH64(bytes, size_bytes, seed) | 1;
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return hash(text, strlen(text), seed);
}

gbi_card_key gbi_card_key_of(const gbi_card *card)
{
    gbi_card_key key = {0};
    const gb_device *first = card->routes;
    if (gbi_is_cpu(first)) {
        key.uuid = hash_text("cpu", 0);
        return key;
    }
    for (const gb_device *route = first; route != NULL; route = route->next_route) {
        if (key.pci == 0 && route->desc.has_pci) {
            key.pci = hash(route->desc.pci, sizeof route->desc.pci, 0);
        }
        if (key.uuid == 0 && route->uuid[0] != '\0') {
            key.uuid = hash(route->desc.uuid, sizeof route->desc.uuid, 0);
            key.driver = hash_text(route->backend->name, 0);
        }
    }
    if (key.pci == 0 && key.uuid == 0) {
        key.uuid = hash_text(first->desc.name, hash_text(first->selector, 0));
    }
    return key;
}

/* As within a runtime, the address comes first, but one backend's partitions of a card stay apart.
 */
bool gbi_card_key_matches(const gbi_card_key *key, const gbi_shared_account *account)
{
    const gbi_card_key other = {gbi_cell_read(&account->card[0]), gbi_cell_read(&account->card[1]),
                                gbi_cell_read(&account->card[2])};
    const bool has_same_uuid = key->uuid != 0 && key->uuid == other.uuid;
    if (key->pci == 0 || other.pci == 0) {
        return has_same_uuid;
    }
    return key->pci == other.pci &&
           (has_same_uuid || key->driver == 0 || key->driver != other.driver);
}

uint64_t gbi_tenant_key_of(const gbi_tenant *tenant)
{
    return tenant->is_default ? 0 : hash_text(tenant->name, 0);
}
