/* Charges replicas to tenants, and keeps each tenant within its quota on each card.
 *
 * A replica is charged to the first tenant whose work uses it, until it is dropped. The host has
 * nowhere to evict to, so there a replica that no launch is using just stops being charged. */
#ifndef GBI_MEMORY_QUOTA_H
#define GBI_MEMORY_QUOTA_H

#include "memory/use.h"

/* Refuses, with GB_ERROR_QUOTA, buffers that could not be within the quota even with nothing else
 * charged. The answer is the same for every card. */
gb_status gbi_quota_check_fit(const gbi_tenant *tenant, gbi_uses uses);

/* Charges the tenant for memory that is no replica, evicting its idle replicas if it must.
 * gbi_tenant_refund gives it back. It may unlock. */
gb_status gbi_quota_reserve(gbi_tenant *tenant, gbi_node *node, uint64_t size_bytes);

/* gbi_room_try_reserve for a storage with no replica, only if `payer` has the quota to spare. That
 * may be NULL. */
bool gbi_quota_try_place(gbi_tenant *payer, gbi_storage *storage, gbi_node *node);

/* gbi_uses_try_acquire and gbi_room_pin, with the tenant charged for what nobody else is. */
bool gbi_quota_try_acquire(gbi_tenant *tenant, gbi_uses uses, gbi_node *node);
gb_status gbi_quota_pin(gbi_tenant *tenant, gbi_uses uses, gbi_node *node);

/* Just after GB_ERROR_QUOTA from that: whether the end of other work could make the room. */
bool gbi_quota_is_worth_waiting(const gbi_tenant *tenant, gbi_uses uses, const gbi_node *node);

/* Evict idle replicas down to a quota that has been lowered. They may unlock. */
void gbi_quota_enforce(gbi_tenant *tenant);
void gbi_quota_enforce_all(gbi_sharing *sharing);

/* For a replica that has a payer. */
void gbi_replica_discharge(gbi_replica *replica);

#endif
