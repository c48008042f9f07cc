/* Runtimes that join a ledger of the test's own, each with one simulated GPU. */
#ifndef TESTS_SHARE_LEDGER_MEMBERS_H
#define TESTS_SHARE_LEDGER_MEMBERS_H

#include "sim/sim.h"
#include "support/check.h"
#include "support/scratch.h"

#include "share/ledger/member.h"

#include <gpubridge/gpubridge.h>

#define US UINT64_C(1000)
#define MS (1000 * US)

enum { CPU, GPU };

typedef struct member_desc {
    const char *policy;  /* more keys, as YAML */
    const char *backend; /* NULL: it has no GPU */
    sim_desc gpu;
} member_desc;

typedef struct member {
    gb_runtime *runtime;
    sim_backend *sim;
    gbi_sharing *sharing;
    gbi_card *cards[2];
    bool is_locked;
} member;

/* No other process on the host has this name, unless it is told to use it. */
const char *ledger_name(void);
void use_ledger(const char *given);
const char *ledger_path(void);

/* The teardown ends these. */
gb_status try_join(member_desc desc, member **joined);
member *join(member_desc desc);
member *join_plainly(void);
void part(member *who);

/* A member's lock may be held for the whole of a test, which keeps its own threads out. */
void lock_member(member *who);
void unlock_member(member *who);

/* For a member that is locked. NULL names the default tenant. */
gbi_tenant *tenant_of(member *who, const char *tenant);
void deal(member *who, int card);

/* A launch, as the arbiter sees it. */
typedef struct hand {
    gbi_turn turn;
    member *who;
    gbi_flow *flow;
} hand;

/* The teardown ends its turn. */
hand *new_hand(member *who, int card, const char *tenant, gb_priority priority);
void ask(hand *self);
void finish_turn(hand *self, uint64_t used_ns);

static inline bool is_seated(const hand *self)
{
    return self->turn.state == GBI_TURN_SEATED;
}

/* For a member that is not locked: waits for its own thread to seat the hand. */
void await_seat(hand *self);

typedef struct listing {
    size_t count;
    gb_ledger_entry entries[64];
} listing;

/* In scratch memory. Entries past its room are only counted. */
listing *list_of(member *who);

int members_teardown(void **state);
#define MEMBERS_TEST(name) cmocka_unit_test_teardown(name, members_teardown)

/* Takes a place in the test's ledger, without the cost of a runtime. */
gb_status join_commons(void (*prepare)(void *memory, uint32_t place), gbi_commons *commons);

#endif
