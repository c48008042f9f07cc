/* Rings of counters on one device, and the means to keep them from their turns. */
#ifndef TESTS_SHARE_WARM_FIXTURE_H
#define TESTS_SHARE_WARM_FIXTURE_H

#include "runtime/runtime.h" /* first, since its parameters have the name of the tests' runtime */

#include "share/warm/await.h"
#include "sim/machine.h"

#define HOUR (3600000 * MILLISECOND)

/* The first kind of the type "counter", which each program registers. It adds a uint64_t to the
 * state, and replies with the sum. */
enum { ADD };

extern const char *here; /* the device's selector */

/* Of one shard, here, with actor 0 unless it is given flags. */
gb_ring *ring_of(gb_ring_desc desc);
#define RING(...) ring_of((gb_ring_desc){.struct_size = sizeof(gb_ring_desc), __VA_ARGS__})

gb_ring_stats stats_of(gb_ring *ring);
void tell(gb_ring *ring, gb_kind kind, uint64_t value);
uint64_t ask(gb_ring *ring, gb_kind kind, uint64_t value);

void define_tenant(const char *name, uint64_t memory_quota_bytes);
gb_tenant_info tenant_info(const char *name);

/* A ring's spawns are refused at its tenant's quota, it goes on, and its end refunds it all. */
void check_quota(void);

/* As if other programs were keeping the card busy, and its rest never ended. */
void bar_background(bool is_barred);
bool is_background_waiting(void);

/* Takes that many seats, for work that never ends. */
void hold_seats(uint32_t count, gb_priority priority);
void free_seats(void);
uint32_t seated_count(void);

#endif
