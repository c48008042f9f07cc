/* Priorities, shares and quotas among the runtimes of one host: see docs/ledger.md.
 *
 * Each member writes what it wants and has into a record of its own, reads the others', and works
 * out for itself whether it may go ahead. There is no lock between them.
 *
 * All of this is under the runtime's lock and never unlocks, unless it says otherwise. */
#ifndef GBI_SHARE_LEDGER_LEDGER_H
#define GBI_SHARE_LEDGER_LEDGER_H

#include "device/devices.h"
#include "share/turns.h"

#include <gpubridge/ledger.h>

typedef struct gbi_ledger gbi_ledger;

/* Call these three unlocked. Each does nothing if the policy names no ledger. Stopping ends its
 * thread, and comes once no work is left. */
gb_status gbi_ledger_join(gbi_sharing *sharing);
void gbi_ledger_stop(gbi_sharing *sharing);
void gbi_ledger_leave(gbi_sharing *sharing);

/* ---- Turns, for a runtime that has a ledger ---- */

/* Before and after seats on a card are granted. */
void gbi_ledger_review(gbi_ledger *ledger, uint32_t card);
void gbi_ledger_conclude(gbi_ledger *ledger, uint32_t card);

/* Whether other members leave the flow a seat, as of the latest review. */
bool gbi_ledger_admits(const gbi_ledger *ledger, const gbi_flow *flow);

void gbi_ledger_note_seat(const gbi_flow *flow);
void gbi_ledger_note_use(gbi_ledger *ledger, gbi_flow *flow, uint64_t used_ns);

/* ---- The rest need none ---- */

/* A member that is woken to use the CPU may take the waker's very core, and leave this runtime
 * locked for milliseconds. So a thread that is about to unlock has the wakes of its deals held
 * back, and sends them afterwards. `ledger` may be NULL. */
void gbi_ledger_hold_wakes(const gbi_ledger *ledger);
void gbi_ledger_send_wakes(void);

/* Whether other members wanted the card at its latest review. */
bool gbi_ledger_is_contested(const gbi_sharing *sharing, uint32_t card);

/* Before a tenant's flows are freed. */
void gbi_ledger_forget(const gbi_tenant *tenant);

/* Charges the tenant, unless that would take it over `quota_bytes` on the card in all living
 * members together. UINT64_MAX is no quota. */
gb_status gbi_ledger_reserve(gbi_tenant *tenant, gbi_card *card, uint64_t bytes,
                             uint64_t quota_bytes);
void gbi_ledger_release(gbi_tenant *tenant, gbi_card *card, uint64_t bytes);

/* What the tenant holds on the card in other living members. */
uint64_t gbi_ledger_others_bytes(const gbi_tenant *tenant, const gbi_card *card);

/* The time that other members have used on the card. It only grows, and only differences mean
 * anything. */
uint64_t gbi_ledger_others_ns(gbi_sharing *sharing, const gbi_card *card);

/* Call these two unlocked. `joined` is the caller's own ledger, or NULL. */
gb_status gbi_ledger_peek(const gb_policy *policy, const gbi_ledger *joined, gbi_devices *devices,
                          void (*visit)(void *user, const gb_ledger_entry *entry), void *user);
void gbi_ledger_list(gbi_ledger *ledger, gbi_devices *devices,
                     void (*visit)(void *user, const gb_ledger_entry *entry), void *user);

#endif
