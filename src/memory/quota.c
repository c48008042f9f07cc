/* Charges replicas to tenants, and keeps each tenant within its quota on each card. */
#include "memory/quota.h"

#include "memory/room.h"
#include "memory/snapshot.h"
#include "share/sharing.h"

#include <inttypes.h>

static gbi_card *card_of(const gbi_node *node)
{
    return node->device->card;
}

static gbi_replica *replica_of(gbi_link *link)
{
    return GBI_CONTAINER(link, gbi_replica, charge_link);
}

static bool is_first_of_storage(gbi_uses uses, const gbi_use *use)
{
    const gbi_use *first = uses.items;
    while (first->storage != use->storage) {
        first++;
    }
    return first == use;
}

/* With no `node`, it is the least that any device would count. */
static bool is_counted(gbi_uses uses, const gbi_use *use, const gbi_node *node)
{
    const gbi_wrap *wrap = use->storage->wrap;
    return is_first_of_storage(uses, use) &&
           (wrap == NULL ||
            !gbi_storage_is_free_on(use->storage, node != NULL ? node : wrap->home));
}

static bool fits(const gbi_tenant *tenant, gbi_uses uses, const gbi_node *node,
                 uint64_t *total_bytes)
{
    *total_bytes = 0;
    GBI_EACH_USE (use, uses) {
        *total_bytes += is_counted(uses, use, node) ? gbi_storage_footprint(use->storage) : 0;
    }
    return tenant->memory_quota_bytes == 0 || *total_bytes <= tenant->memory_quota_bytes;
}

static gb_status check_fit_on(const gbi_tenant *tenant, gbi_uses uses, const gbi_node *node)
{
    uint64_t total_bytes = 0;
    if (tenant->memory_quota_bytes == 0 || fits(tenant, uses, node, &total_bytes)) {
        return GB_OK;
    }
    return GBI_FAIL(GB_ERROR_QUOTA,
                    "tenant '%s': the buffers come to %" PRIu64 " bytes, over its quota of %" PRIu64
                    " (`memory_quota`); use smaller buffers, or raise the quota",
                    tenant->name, total_bytes, tenant->memory_quota_bytes);
}

gb_status gbi_quota_check_fit(const gbi_tenant *tenant, gbi_uses uses)
{
    return check_fit_on(tenant, uses, NULL);
}

void gbi_replica_discharge(gbi_replica *replica)
{
    gbi_tenant *payer = replica->payer;
    gbi_card *card = card_of(replica->node);
    gbi_list_remove(&payer->allowances[card->index].replicas, &replica->charge_link);
    gbi_tenant_refund(payer, card, gbi_storage_footprint(replica->storage));
    replica->payer = NULL;
    gbi_tenant_release(payer);
}

/* A payer that needs its quota back is not kept waiting by others' use of what it brought. */
static bool is_paid_for(const gbi_replica *replica, const gbi_tenant *tenant)
{
    const gbi_tenant *payer = replica != NULL ? replica->payer : NULL;
    return payer == tenant || (payer != NULL && !payer->is_removed &&
                               !(payer->crowded_cards & gbi_card_bit(card_of(replica->node))));
}

static uint64_t unpaid_bytes(const gbi_tenant *tenant, gbi_uses uses, const gbi_node *node)
{
    uint64_t size_bytes = 0;
    GBI_EACH_USE (use, uses) {
        if (!is_paid_for(gbi_replica_on(use->storage, node), tenant) &&
            is_counted(uses, use, node)) {
            size_bytes += gbi_storage_footprint(use->storage);
        }
    }
    return size_bytes;
}

/* The uses have their replicas, and the tenant has been charged for those that are not paid for. */
static void assign(gbi_tenant *tenant, gbi_uses uses, const gbi_node *node)
{
    const uint32_t card = card_of(node)->index;
    GBI_EACH_USE (use, uses) {
        gbi_replica *replica = use->replica;
        if (gbi_storage_is_free_on(use->storage, node)) {
            continue;
        }
        if (is_paid_for(replica, tenant)) {
            gbi_list_remove(&replica->payer->allowances[card].replicas, &replica->charge_link);
        } else {
            if (replica->payer != NULL) {
                gbi_replica_discharge(replica);
            }
            replica->payer = gbi_tenant_retain(tenant);
        }
        gbi_list_append(&replica->payer->allowances[card].replicas, &replica->charge_link);
    }
}

/* Work that is being prepared. Its tenant is charged before room is made, so that making room never
 * takes the tenant past its quota at another's cost. */
typedef struct claim {
    gbi_tenant *tenant;
    gbi_node *node;
    gbi_uses uses;
    uint64_t other_bytes; /* wanted besides the uses' replicas */
    uint64_t charged_bytes;
} claim;

static bool is_among(const gbi_replica *replica, gbi_uses uses, const gbi_node *node)
{
    GBI_EACH_USE (use, uses) {
        if (use->storage == replica->storage && replica->node == node) {
            return true;
        }
    }
    return false;
}

static gbi_replica *oldest_idle(const gbi_allowance *allowance, gbi_uses spared,
                                const gbi_node *node)
{
    GBI_LIST_EACH (link, &allowance->replicas) {
        gbi_replica *replica = replica_of(link);
        if (replica->pins == replica->visits && !is_among(replica, spared, node)) {
            return replica;
        }
    }
    return NULL;
}

static gb_status evict(gbi_replica *replica)
{
    if (!replica->node->is_host) {
        return gbi_room_evict(replica);
    }
    if (replica->payer != NULL) {
        gbi_replica_discharge(replica);
    }
    return GB_OK;
}

/* Only a quota that was lowered while its replicas were in use leaves a tenant so. */
static bool is_over_quota(const gbi_tenant *tenant, uint32_t card)
{
    return tenant->memory_quota_bytes != 0 && tenant->held_bytes[card] > tenant->memory_quota_bytes;
}

static void shrink(gbi_tenant *tenant, uint32_t card, gbi_uses spared, const gbi_node *node)
{
    while (is_over_quota(tenant, card)) {
        gbi_replica *idle = oldest_idle(&tenant->allowances[card], spared, node);
        if (idle == NULL || evict(idle) != GB_OK) {
            return;
        }
    }
}

/* Makes what is charged just what is needed. It does not unlock after its last look at that. */
static gb_status cover(claim *own)
{
    gbi_card *card = card_of(own->node);
    for (;;) {
        const uint64_t needed_bytes =
            own->other_bytes + unpaid_bytes(own->tenant, own->uses, own->node);
        gb_status status = GB_OK;
        if (needed_bytes > own->charged_bytes) {
            status = gbi_tenant_charge(own->tenant, card, needed_bytes - own->charged_bytes);
        } else if (needed_bytes < own->charged_bytes) {
            gbi_tenant_refund(own->tenant, card, own->charged_bytes - needed_bytes);
        }
        if (status == GB_OK) {
            own->charged_bytes = needed_bytes;
            return GB_OK;
        }
        gbi_replica *idle =
            oldest_idle(&own->tenant->allowances[card->index], own->uses, own->node);
        GBI_TRY(idle != NULL && status == GB_ERROR_QUOTA ? evict(idle) : status);
    }
}

gb_status gbi_quota_reserve(gbi_tenant *tenant, gbi_node *node, uint64_t size_bytes)
{
    gbi_use none;
    const gb_status status = cover(
        &(claim){.tenant = tenant, .node = node, .uses = {&none, 0}, .other_bytes = size_bytes});
    tenant->refusals += status == GB_ERROR_QUOTA;
    return status;
}

bool gbi_quota_try_place(gbi_tenant *payer, gbi_storage *storage, gbi_node *node)
{
    if (payer == NULL) {
        return gbi_room_try_reserve(storage, node);
    }
    gbi_card *card = card_of(node);
    if (gbi_tenant_charge(payer, card, gbi_storage_footprint(storage)) != GB_OK) {
        return false;
    }
    gbi_tenant_retain(payer);
    payer->allowances[card->index].claims++;
    const bool is_placed = gbi_room_try_reserve(storage, node);
    payer->allowances[card->index].claims--;
    if (is_placed) {
        gbi_use use = {.storage = storage, .replica = gbi_replica_on(storage, node)};
        assign(payer, (gbi_uses){&use, 1}, node);
        gbi_tenant_loosen(payer, card);
    } else {
        gbi_tenant_refund(payer, card, gbi_storage_footprint(storage));
    }
    gbi_tenant_release(payer);
    return is_placed;
}

bool gbi_quota_try_acquire(gbi_tenant *tenant, gbi_uses uses, gbi_node *node)
{
    const uint64_t needed_bytes = unpaid_bytes(tenant, uses, node);
    if (is_over_quota(tenant, card_of(node)->index) ||
        (needed_bytes != 0 && gbi_tenant_charge(tenant, card_of(node), needed_bytes) != GB_OK)) {
        return false;
    }
    if (gbi_uses_try_acquire(uses, node)) {
        assign(tenant, uses, node);
        return true;
    }
    if (needed_bytes != 0) {
        gbi_tenant_refund(tenant, card_of(node), needed_bytes);
    }
    return false;
}

static gb_status pin_and_assign(claim *own)
{
    GBI_TRY(check_fit_on(own->tenant, own->uses, own->node));
    shrink(own->tenant, card_of(own->node)->index, own->uses, own->node);
    GBI_TRY(cover(own));
    GBI_TRY(gbi_room_pin(own->uses, own->node));
    /* Replicas may have come and gone while room was made. */
    const gb_status status = cover(own);
    if (status != GB_OK) {
        gbi_uses_unpin(own->uses);
        return status;
    }
    assign(own->tenant, own->uses, own->node);
    return GB_OK;
}

/* Room that was made in vain is not left on the card with nobody charged for it. */
static void drop_unpaid(gbi_uses uses, const gbi_node *node)
{
    GBI_EACH_USE (use, uses) {
        gbi_replica *replica = gbi_replica_on(use->storage, node);
        if (replica != NULL && replica->payer == NULL && replica->pins == 0 &&
            replica->valid.count == 0 &&
            !gbi_replica_has_snapshot(replica, gbi_buffer_range(&use->storage->whole))) {
            gbi_replica_drop(replica);
        }
    }
}

gb_status gbi_quota_pin(gbi_tenant *tenant, gbi_uses uses, gbi_node *node)
{
    gbi_card *card = card_of(node);
    claim own = {.tenant = tenant, .node = node, .uses = uses};
    tenant->allowances[card->index].claims++;
    const gb_status status = pin_and_assign(&own);
    tenant->allowances[card->index].claims--;
    gbi_tenant_loosen(tenant, card);
    if (status != GB_OK && own.charged_bytes != 0) {
        gbi_tenant_refund(tenant, card, own.charged_bytes);
    }
    if (status != GB_OK && !node->is_host && tenant->memory_quota_bytes != 0) {
        drop_unpaid(uses, node);
    }
    return status;
}

bool gbi_quota_is_worth_waiting(const gbi_tenant *tenant, gbi_uses uses, const gbi_node *node)
{
    const gbi_allowance *allowance = &tenant->allowances[card_of(node)->index];
    uint64_t total_bytes = 0;
    if (!fits(tenant, uses, node, &total_bytes)) {
        return false;
    }
    GBI_LIST_EACH (link, &allowance->replicas) {
        if (replica_of(link)->loans == 0 && !is_among(replica_of(link), uses, node)) {
            return true;
        }
    }
    return allowance->claims != 0;
}

void gbi_quota_enforce(gbi_tenant *tenant)
{
    gbi_use none;
    gbi_tenant_retain(tenant);
    for (uint32_t card = 0; card < GBI_MAX_DEVICES; card++) {
        shrink(tenant, card, (gbi_uses){&none, 0}, NULL);
    }
    gbi_tenant_release(tenant);
}

void gbi_quota_enforce_all(gbi_sharing *sharing)
{
    for (gbi_link *link = sharing->tenants.first; link != NULL;) {
        gbi_tenant *tenant = gbi_tenant_retain(GBI_CONTAINER(link, gbi_tenant, link));
        gbi_quota_enforce(tenant);
        link = link->next;
        gbi_tenant_release(tenant);
    }
}
