/* A view of the runtimes on this host that share devices through one ledger: see docs/ledger.md. */
#ifndef GPUBRIDGE_LEDGER_H
#define GPUBRIDGE_LEDGER_H

#include <gpubridge/device.h>
#include <gpubridge/tenant.h>

GB_BEGIN_C

/* One tenant of one member, on one card. Its strings are terminated and hold no control character.
 * All of it is what that member says of itself. */
typedef struct gb_ledger_entry {
    uint32_t struct_size;
    uint32_t member;     /* tells apart the runtimes that are members now */
    uint64_t process_id; /* in that process's own PID namespace */
    char program[32];
    char tenant[GB_MAX_TENANT_NAME + 1];
    gb_device *device;     /* the card in the calling runtime; NULL if that has no route to it */
    uint64_t device_ns;    /* measured so far; each of the CPU's threads counts */
    uint64_t memory_bytes; /* charged to it now */
    uint32_t weight;
    gb_priority priority; /* the highest that it has work of; GB_PRIORITY_DEFAULT while idle */
    uint32_t running;     /* slices or launches that have the card now */
    bool is_waiting;      /* it has more that are ready */
    bool is_own;          /* the member is the calling runtime */
    uint8_t reserved[2];
} gb_ledger_entry;

/* Calls `visit` for each entry of each living member of the runtime's ledger. A tenant has one for
 * a card from its first use of it. The entry is lent for that call, which may call into the
 * runtime. GB_ERROR_NOT_FOUND if the policy names no ledger. Any thread may call it. */
GB_API gb_status gb_ledger_list(gb_runtime *runtime,
                                void (*visit)(void *user, const gb_ledger_entry *entry),
                                void *user);

/* The same for the ledger that `policy` names, which the runtime need not have joined: it takes no
 * place there, and creates and writes nothing. One that does not exist has no entries. It fails as
 * joining would, and gives GB_NOT_READY if there are members but their memory is out of reach. */
GB_API gb_status gb_ledger_peek(gb_runtime *runtime, const gb_policy *policy,
                                void (*visit)(void *user, const gb_ledger_entry *entry),
                                void *user);

GB_END_C

#endif
