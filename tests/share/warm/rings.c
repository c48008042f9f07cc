/* Rings on the CPU, taking turns with launches and with each other on its one seat. */
#include "share/warm/fixture.h"
#include "support/folder.h"

enum { BLOCK = ADD + 1, LAUNCH, RELAY, COUNT_SEATS, CHURN, PEEK };

static atomic_bool is_blocked;
static atomic_bool is_open;
static gb_ring *other;

static void add(gb_context *cx, void *self, const void *message, void *reply)
{
    (void)cx;
    *(uint64_t *)reply = *(uint64_t *)self += *(const uint64_t *)message;
}

static void block(gb_context *cx, void *self, const void *message, void *reply)
{
    for (is_blocked = true; !is_open;) {
        gbi_sleep_ns(MILLISECOND / 4);
    }
    add(cx, self, message, reply);
}

static gb_status run_idly(void)
{
    return gb_run(runtime, "idle", gb_range_1d(1), NULL, 0);
}

static void launch(gb_context *cx, void *self, const void *message, void *reply)
{
    if (run_idly() == GB_OK) {
        add(cx, self, message, reply);
    }
}

static gb_status ask_other(const void *message, void *reply)
{
    return gb_actor_ask(other, 0, ADD, message, 8, reply, 8, PATIENCE_NS);
}

static void relay(gb_context *cx, void *self, const void *message, void *reply)
{
    (void)self;
    if (ask_other(message, reply) != GB_OK) {
        gb_refuse(cx, 1);
    }
}

static void count_seats(gb_context *cx, void *self, const void *message, void *reply)
{
    (void)cx, (void)self, (void)message;
    gbi_enter(runtime);
    *(uint64_t *)reply = runtime->sharing.halls[0].seated_count;
    gbi_leave(runtime, GB_OK);
}

/* It keeps its ring at work until the gate is opened. */
static void churn(gb_context *cx, void *self, const void *message, void *reply)
{
    add(cx, self, message, reply);
    if (!is_open) {
        gb_tell(cx, gb_self(cx), CHURN, message, 8);
    }
}

static void peek(gb_context *cx, void *self, const void *message, void *reply)
{
    (void)self, (void)message;
    *(uint64_t *)reply = *(const uint32_t *)gb_bound(cx, 0);
}

#define HANDLER(handler)                                                                           \
    GB_DESC(gb_handler_desc, .name = #handler, .function = (handler), .message_bytes = 8,          \
            .reply_bytes = 8)

static void start(const char *policy)
{
    is_blocked = is_open = false;
    assert_ok(try_start(policy));
    new_idle_kernel("idle");
    assert_ok(gb_actor_type_register(
        runtime, GB_DESC(gb_actor_type_desc, .id = "counter", .state_bytes = 8,
                         GB_HANDLERS(HANDLER(add), HANDLER(block), HANDLER(launch), HANDLER(relay),
                                     HANDLER(count_seats), HANDLER(churn), HANDLER(peek)))));
}

#define ONE_SEAT "{cpu: {threads: 1}, sharing: {preempt: always}}"

static gb_ring *barred_ring(void)
{
    gb_ring *ring = RING(.priority = GB_PRIORITY_BACKGROUND);
    await(!stats_of(ring).is_awake);
    bar_background(true);
    return ring;
}

static void a_plain_ring_takes_no_turns(void **state)
{
    (void)state;
    start("{}");
    assert_int_equal(ask(RING(), COUNT_SEATS, 0), 0);
    assert_false(runtime->sharing.is_on);
}

static void a_bad_owner_is_refused(void **state)
{
    (void)state;
    start("{}");
    gb_ring *ring = NULL;
    assert_fails(
        gb_ring_create(runtime, GB_DESC(gb_ring_desc, .type = "counter", .tenant = "ghost"), &ring),
        GB_ERROR_NOT_FOUND, "ghost");
    assert_fails(
        gb_ring_create(runtime,
                       GB_DESC(gb_ring_desc, .type = "counter", .priority = (gb_priority)9), &ring),
        GB_ERROR_INVALID_ARGUMENT, "gb_ring_desc.priority");
}

static void its_tenant_pays_for_handlers_and_an_idle_ring_has_no_seat(void **state)
{
    (void)state;
    start(ONE_SEAT);
    define_tenant("payer", 0);
    gb_ring *ring = RING(.tenant = "payer", .idle_time_ns = HOUR);
    tell(ring, BLOCK, 1);
    await(is_blocked);
    gbi_sleep_ns(5 * MILLISECOND);
    is_open = true;
    await(seated_count() == 0);
    const uint64_t paid_ns = tenant_info("payer").device_ns;
    assert_true(paid_ns >= 5 * MILLISECOND);
    gbi_sleep_ns(5 * MILLISECOND);
    assert_true(stats_of(ring).is_awake);
    assert_int_equal(tenant_info("payer").device_ns, paid_ns);
    assert_int_equal(tenant_info(GB_DEFAULT_TENANT).device_ns, 0);

    assert_ok(gb_tenant_remove(runtime, "payer"));
    assert_int_equal(ask(ring, ADD, 1), 2);
}

static void a_ring_waits_for_its_turn_and_that_is_no_stall(void **state)
{
    (void)state;
    start("{cpu: {threads: 1}, rings: {stall_time: 1ms}, log: {level: off}}");
    gb_ring *ring = barred_ring();
    tell(ring, ADD, 5);
    await(is_background_waiting());
    for (int look = 0; look < 3; look++) {
        assert_false(stats_of(ring).is_stalled);
        gbi_sleep_ns(2 * MILLISECOND);
    }
    assert_int_equal(stats_of(ring).handled, 0);
    bar_background(false);
    await(stats_of(ring).handled == 1 && !stats_of(ring).is_awake);
}

static void a_waiting_ring_is_saved_and_destroyed_and_a_snapshot_has_no_owner(void **state)
{
    (void)state;
    start(ONE_SEAT);
    gb_ring *ring = barred_ring();
    tell(ring, ADD, 5);
    await(is_background_waiting());
    assert_ok(gb_ring_save(ring, in_test_folder("ring"), 1));
    tell(ring, BLOCK, 0);
    is_open = true;
    assert_ok(gb_ring_destroy(ring));
    assert_true(is_blocked);

    gb_ring *restored = RING(.flags = GB_RING_SPAWN_ON_MESSAGE);
    assert_ok(gb_ring_restore(restored, in_test_folder("ring"), 1));
    assert_int_equal(ask(restored, ADD, 1), 6);

    ring = RING(.flags = GB_RING_SPAWN_ON_MESSAGE, .priority = GB_PRIORITY_BACKGROUND);
    assert_ok(gb_ring_restore(ring, in_test_folder("ring"), 1));
    tell(ring, ADD, 5);
    await(is_background_waiting()); /* the runtime's end finds it so */
    test_folder_remove();
}

static void an_urgent_ring_gets_a_seat_beside_a_batch(void **state)
{
    (void)state;
    start("{cpu: {threads: 1}, sharing: {slice: 10s}}");
    hold_seats(1, GB_PRIORITY_LOW);
    assert_int_equal(ask(RING(.priority = GB_PRIORITY_URGENT), COUNT_SEATS, 0), 2);
    free_seats();
}

static void a_ring_goes_ahead_of_turns_that_never_end(void **state)
{
    (void)state;
    start(ONE_SEAT);
    hold_seats(1, GB_PRIORITY_URGENT);
    assert_int_equal(ask(RING(), COUNT_SEATS, 0), 1);
    free_seats();
}

static gb_status run_asking(const gb_call *call)
{
    const uint64_t one = 1;
    return ask_other(&one, call->user);
}

static void a_launch_or_a_handler_lends_its_seat_to_a_ring_that_it_asks(void **state)
{
    (void)state;
    start(ONE_SEAT);
    other = barred_ring();
    uint64_t reply = 0;
    assert_ok(run_on("cpu", register_function("asking", "", run_asking, &reply), gb_range_1d(1),
                     NULL, 0));
    assert_int_equal(reply, 1);
    await(!stats_of(other).is_awake);
    assert_int_equal(ask(RING(), RELAY, 2), 3);
}

static void a_handler_may_launch(void **state)
{
    (void)state;
    start("{cpu: {threads: 1}, sharing: {preempt: always, slice: 10s}}");
    gb_ring *ring = RING();
    for (uint64_t count = 1; count <= 3; count++) {
        assert_int_equal(ask(ring, LAUNCH, 1), count);
    }
}

static void a_handler_that_blocks_loses_its_seat(void **state)
{
    (void)state;
    start(ONE_SEAT);
    tell(RING(), BLOCK, 1);
    await(is_blocked);
    assert_ok(run_idly());
    is_open = true;
}

static void a_ring_that_is_never_idle_alternates_with_launches(void **state)
{
    (void)state;
    start(ONE_SEAT);
    gb_ring *ring = RING();
    tell(ring, CHURN, 1);
    for (int i = 0; i < 5; i++) {
        const uint64_t handled = stats_of(ring).handled;
        await(stats_of(ring).handled > handled);
        assert_ok(run_idly());
    }
    is_open = true;
}

static void a_writer_of_a_bound_buffer_gets_the_seat(void **state)
{
    (void)state;
    start(ONE_SEAT);
    gb_buffer *bound = new_buffer(KIB);
    gb_ring *ring = RING(.buffers = &bound, .buffer_count = 1);
    for (uint32_t first = 1; first <= 10; first++) {
        start_number("cpu", bound, first);
        assert_int_equal(ask(ring, PEEK, 0), first);
    }
}

static void its_actors_count_toward_its_tenants_quota(void **state)
{
    (void)state;
    start("{}");
    check_quota();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_plain_ring_takes_no_turns),
        TEST(a_bad_owner_is_refused),
        TEST(its_tenant_pays_for_handlers_and_an_idle_ring_has_no_seat),
        TEST(a_ring_waits_for_its_turn_and_that_is_no_stall),
        TEST(a_waiting_ring_is_saved_and_destroyed_and_a_snapshot_has_no_owner),
        TEST(an_urgent_ring_gets_a_seat_beside_a_batch),
        TEST(a_ring_goes_ahead_of_turns_that_never_end),
        TEST(a_launch_or_a_handler_lends_its_seat_to_a_ring_that_it_asks),
        TEST(a_handler_may_launch),
        TEST(its_actors_count_toward_its_tenants_quota),
        TEST(a_handler_that_blocks_loses_its_seat),
        TEST(a_ring_that_is_never_idle_alternates_with_launches),
        TEST(a_writer_of_a_bound_buffer_gets_the_seat)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
