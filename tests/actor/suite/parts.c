/* A ring with only some of its type's actors: diverted tells, and batches of reads and releases. */
#include "actor/suite/suite.h"

static void a_batch_reads_states_after_earlier_messages(void **state)
{
    (void)state;
    enum { COUNT = 5000, MISSING = 3 };
    gb_ring *ring = with_cells(RING(), COUNT);
    const uint64_t *ids = ids_below(COUNT + MISSING);
    assert_ok(gb_actor_tell_batch(ring,
                                  GB_DESC(gb_messages, .kind = ADD, .count = COUNT, .ids = ids,
                                          .messages = ids, .message_bytes = sizeof *ids),
                                  patience, NULL));
    cell *cells = new_scratch((COUNT + MISSING) * sizeof *cells);
    bool *found = new_scratch(COUNT + MISSING);
    cells[COUNT].balance = -1;
    assert_ok(gb_actor_read_batch(ring, ids, COUNT + MISSING, cells, sizeof *cells, found));
    for (size_t i = 0; i < COUNT; i++) {
        assert_true(found[i]);
        assert_int_equal(cells[i].balance, i);
    }
    assert_false(found[COUNT] || found[COUNT + MISSING - 1]);
    assert_int_equal(cells[COUNT].balance, -1);

    const uint64_t some[] = {COUNT, 7, 7};
    assert_fails(gb_actor_read_batch(ring, some, 3, cells, sizeof *cells, NULL), GB_ERROR_NOT_FOUND,
                 "5000");
    assert_true(cells[1].balance == 7 && cells[2].balance == 7);
    assert_ok(gb_actor_read_batch(ring, some, 2, GB_NO_BYTES, found));
    assert_true(!found[0] && found[1]);
    assert_status(gb_actor_read_batch(ring, some, 3, cells, 1, found), GB_ERROR_INVALID_ARGUMENT);
    assert_status(gb_actor_read_batch(ring, NULL, 3, GB_NO_BYTES, found),
                  GB_ERROR_INVALID_ARGUMENT);
    assert_ok(gb_actor_read_batch(ring, NULL, 0, GB_NO_BYTES, NULL));
}

static void a_batch_releases_the_actors_that_there_are(void **state)
{
    (void)state;
    enum { COUNT = 5000 };
    gb_ring *ring = with_cells(RING(), COUNT);
    const uint64_t some[] = {1, COUNT, 1, 2};
    bool *found = new_scratch(COUNT);
    assert_ok(gb_actor_release_batch(ring, some, 4, found));
    assert_true(found[0] && !found[1] && !found[2] && found[3]);
    assert_int_equal(actor_count(ring), COUNT - 2);
    assert_status(gb_actor_release_batch(ring, ids_below(COUNT - 1), COUNT - 1, NULL),
                  GB_ERROR_NOT_FOUND);
    assert_int_equal(actor_count(ring), 1);
    assert_status(gb_actor_release_batch(ring, NULL, 1, NULL), GB_ERROR_INVALID_ARGUMENT);
    assert_ok(gb_actor_spawn(ring, 1, GB_NO_BYTES));
}

static void diverted_tells_reach_the_host_in_order_with_records(void **state)
{
    (void)state;
    enum { COUNT = 600 };
    const uint64_t far = UINT64_C(1) << 63;
    gb_ring *ring = with_cells(RING(.flags = GB_RING_DIVERT_TELLS), 2);
    for (int64_t i = 0; i < COUNT; i++) {
        tell_relay(ring, 1, (order){i % 3 == 0 ? far : 0, i, i % 3 == 2 ? EMIT : DIRECT, NO_PORT});
        if (i == COUNT / 2) {
            assert_ok(gb_ring_move(ring, options.other));
        }
    }
    const kept_result *results = drain_results(ring, COUNT);
    for (int64_t i = 0; i < COUNT; i++) {
        assert_int_equal(results[i].result.kind, i % 3 == 2 ? GB_RESULT_RECORD : GB_RESULT_TELL);
        assert_int_equal(results[i].result.code, i % 3 == 2 ? 0 : ADD);
        assert_int_equal(results[i].result.actor, 1);
        assert_int_equal(results[i].result.tag, i % 3 == 0 ? far : 0);
        assert_int_equal(results[i].amount, i);
    }
    settle(ring);
    assert_nothing_to_drain(ring);
    assert_int_equal(cell_of(ring, 0).count, 0);
    assert_int_equal(stats_of(ring).emitted, COUNT / 3);
}

static void a_diverting_ring_has_no_other_route_but_its_ports(void **state)
{
    (void)state;
    gb_ring *ring = with_cells(RING(.flags = GB_RING_DIVERT_TELLS), 2);
    for (uint32_t route = TO_ALL; route <= BY_KEY; route++) {
        tell_relay(ring, 1, (order){0, route, route, NO_PORT});
        const kept_letter dead = await_dead_letters(route);
        assert_int_equal(dead.letter.reason, GB_ERROR_UNSUPPORTED);
        assert_int_equal(dead.amount, route);
    }
    gb_ring *other = with_cells(RING(.device = options.other), 1);
    assert_ok(gb_ring_connect(ring, 0, other, ADD));
    tell_relay(ring, 1, (order){0, 5, DIRECT, 0});
    settle(ring);
    assert_int_equal(cell_of(other, 0).balance, 5);
    assert_int_equal(sum_of_cells(ring, 2).count, 0);
    assert_nothing_to_drain(ring);
}

static void results_are_lost_only_past_the_messages_that_a_drain_allows(void **state)
{
    (void)state;
    USE_POLICY("rings.spill_limit", "16KiB");
    gb_ring *ring = with_cells(RING(.flags = GB_RING_DIVERT_TELLS, .max_actors = 9), 1);
    assert_int_equal(stats_of(ring).max_actors, 9);
    const uint64_t allowed = stats_of(ring).messages_per_drain;
    assert_in_range(allowed, 1, 16384 / MOST_SENDS / sizeof(int64_t));
    for (uint64_t i = 0; i < allowed; i++) {
        tell_relay(ring, 0, (order){0, 0, EMIT_MANY, NO_PORT});
    }
    settle(ring);
    assert_int_equal(stats_of(ring).results_lost, 0);

    enum { MORE = 1000 };
    for (int i = 0; i < MORE; i++) {
        tell_relay(ring, 0, (order){0, 0, DIRECT, NO_PORT});
    }
    settle(ring);
    const uint64_t lost = stats_of(ring).results_lost;
    assert_int_equal(await_dead_letters(lost).letter.reason, GB_ERROR_LIMIT);
    drain_results(ring, allowed * MOST_SENDS + MORE - lost);
    assert_nothing_to_drain(ring);
}

int run_part_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_batch_reads_states_after_earlier_messages),
        TEST(a_batch_releases_the_actors_that_there_are),
        TEST(diverted_tells_reach_the_host_in_order_with_records),
        TEST(a_diverting_ring_has_no_other_route_but_its_ports),
        TEST(results_are_lost_only_past_the_messages_that_a_drain_allows),
    };
    return cmocka_run_group_tests_name("parts", tests, NULL, NULL);
}
