/* Rings of counters on one device, and the means to keep them from their turns. */
#include "share/warm/fixture.h"

const char *here = "cpu";

gb_ring *ring_of(gb_ring_desc desc)
{
    desc.type = "counter";
    desc.device = here;
    desc.grid_size = 1;
    gb_ring *ring = NULL;
    assert_ok(gb_ring_create(runtime, &desc, &ring));
    if (desc.flags == 0) {
        assert_ok(gb_actor_spawn(ring, 0, GB_NO_BYTES));
    }
    return ring;
}

gb_ring_stats stats_of(gb_ring *ring)
{
    gb_ring_stats stats = {.struct_size = sizeof stats};
    assert_ok(gb_ring_get_stats(ring, &stats));
    return stats;
}

void tell(gb_ring *ring, gb_kind kind, uint64_t value)
{
    assert_ok(gb_actor_tell(ring, 0, kind, GB_BYTES(value), PATIENCE_NS));
}

uint64_t ask(gb_ring *ring, gb_kind kind, uint64_t value)
{
    uint64_t reply = 0;
    assert_ok(gb_actor_ask(ring, 0, kind, GB_BYTES(value), GB_BYTES(reply), PATIENCE_NS));
    return reply;
}

void define_tenant(const char *name, uint64_t memory_quota_bytes)
{
    assert_ok(gb_tenant_define(runtime, GB_DESC(gb_tenant_desc, .name = name, .weight = 1,
                                                .memory_quota_bytes = memory_quota_bytes)));
}

gb_tenant_info tenant_info(const char *name)
{
    gb_tenant_info info = {.struct_size = sizeof info};
    assert_ok(gb_tenant_get_info(runtime, name, &info));
    return info;
}

void check_quota(void)
{
    enum { BATCH = 16384 };
    define_tenant("small", 2 * MIB);
    gb_ring *ring = RING(.tenant = "small");
    static uint64_t ids[BATCH];
    gb_status status = GB_OK;
    for (uint64_t first = 1; status == GB_OK && first < MIB; first += BATCH) {
        for (size_t i = 0; i < BATCH; i++) {
            ids[i] = first + i;
        }
        status = gb_actor_spawn_batch(ring, ids, BATCH, GB_NO_BYTES);
    }
    assert_status(status, GB_ERROR_QUOTA);
    assert_contains(gb_last_error(), "small");
    assert_int_equal(ask(ring, ADD, 3), 3);
    assert_in_range(tenant_info("small").memory_bytes, MIB / 4, 2 * MIB);
    assert_ok(gb_ring_destroy(ring));
    assert_int_equal(tenant_info("small").memory_bytes, 0);
}

/* Takes the runtime's lock. */
static gbi_card *enter(void)
{
    gbi_card *card = device_of(here)->card;
    gbi_enter(runtime);
    return card;
}

static void settle_and_leave(void)
{
    gbi_settle(&runtime->scheduler, NULL);
    gbi_leave(runtime, GB_OK);
}

void bar_background(bool is_barred)
{
    const gbi_card *card = enter();
    runtime->sharing.backoffs[card->index].phase =
        is_barred ? GBI_BACKOFF_RESTING : GBI_BACKOFF_FREE;
    gbi_turns_stir(&runtime->sharing, card);
    settle_and_leave();
}

bool is_background_waiting(void)
{
    const gbi_hall *hall = &runtime->sharing.halls[enter()->index];
    const bool is_waiting = !gbi_list_is_empty(&hall->levels[GB_PRIORITY_BACKGROUND - 1].waiting);
    gbi_leave(runtime, GB_OK);
    return is_waiting;
}

static gbi_turn turns[2];
static atomic_uint granted;

static void grant(gbi_turn *turn)
{
    (void)turn;
    granted++;
}

void hold_seats(uint32_t count, gb_priority priority)
{
    gbi_card *card = enter();
    gbi_sharing_turn_on(&runtime->sharing);
    gbi_flow *flow = gbi_flow_of((gbi_owner){&runtime->sharing.default_tenant, priority}, card);
    granted = 0;
    for (uint32_t i = 0; i < count; i++) {
        turns[i].grant = grant;
        gbi_turn_request(&turns[i], flow, 1, 0, HOUR);
    }
    settle_and_leave();
    await(granted == count);
}

void free_seats(void)
{
    enter();
    for (size_t i = 0; i < COUNT_OF(turns); i++) {
        gbi_turn_end(&turns[i], 0);
    }
    settle_and_leave();
}

uint32_t seated_count(void)
{
    const uint32_t count = runtime->sharing.halls[enter()->index].seated_count;
    gbi_leave(runtime, GB_OK);
    return count;
}
