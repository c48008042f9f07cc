/* An idle ring is no stall, and one that has mail and makes no progress is. */
#include "observe/stall/fixture.h"

enum { QUICK, GATED };

static void do_nothing(gb_context *cx, void *self, const void *message, void *reply)
{
    (void)cx;
    (void)self;
    (void)message;
    (void)reply;
}

static void handle_at_gate(gb_context *cx, void *self, const void *message, void *reply)
{
    do_nothing(cx, self, message, reply);
    wait_at_gate();
}

/* `bound` may be NULL. */
static gb_ring *new_ring(gb_buffer *bound)
{
    assert_ok(gb_actor_type_register(
        runtime,
        GB_DESC(
            gb_actor_type_desc, .id = "clerk", .state_bytes = 8,
            GB_HANDLERS(GB_DESC(gb_handler_desc, .name = "quick", .function = do_nothing),
                        GB_DESC(gb_handler_desc, .name = "gated", .function = handle_at_gate)))));
    gb_ring *ring = NULL;
    assert_ok(gb_ring_create(runtime,
                             GB_DESC(gb_ring_desc, .type = "clerk", .grid_size = 1,
                                     .buffers = &bound, .buffer_count = bound != NULL),
                             &ring));
    assert_ok(gb_actor_spawn(ring, 1, GB_NO_BYTES));
    return ring;
}

static void an_idle_ring_is_no_stall_and_lets_the_watcher_sleep(void **state)
{
    (void)state;
    start_watched(false, 0, KEYS("rings.stall_time", "1s"));
    gb_ring *ring = new_ring(new_buffer(64));
    assert_ok(gb_actor_ask(ring, 1, QUICK, GB_NO_BYTES, GB_NO_BYTES, PATIENCE_NS));
    AWAIT(ask_why(0)->wait_count == 0)
    expect_no_stall();
    set_key("stalls.time", "8ms");
    AWAIT(runtime->context.work_bell.is_armed)
}

/* The engine keeps this time, so it is the real clock's. */
static void a_stuck_handler_is_named_with_the_work_that_needs_its_buffer(void **state)
{
    (void)state;
    start_watched(false, 0, NULL);
    gb_buffer *bound = new_buffer(64);
    gb_ring *ring = new_ring(bound);
    assert_ok(gb_actor_tell(ring, 1, GATED, GB_NO_BYTES, PATIENCE_NS));
    AWAIT(gate_entries == 1)
    start_as(NULL, GB_PRIORITY_DEFAULT, "cpu", gated_kernel("writer"), bound);
    await_wait(GB_WAIT_RING);
    set_key("stalls.time", "16ms");
    AWAIT(stall_count != 0)
    assert_contains(stall_text, ".\n- a handler of the 'clerk' ring on cpu:0 has not returned");
    assert_contains(stall_text,
                    "  - the 'clerk' ring holds buffers on cpu:0 that other work needs\n"
                    "    - 1 launch of 'writer' waits for it\n");
}

static void a_ring_that_waits_for_a_mapped_buffer_is_behind_the_mapping(void **state)
{
    (void)state;
    start_watched(false, 0, NULL);
    gb_buffer *bound = new_buffer(64);
    gb_ring *ring = new_ring(bound);
    void *address = NULL;
    assert_ok(gb_buffer_map(bound, GB_READ_WRITE, &address));
    assert_ok(gb_actor_tell(ring, 1, QUICK, GB_NO_BYTES, PATIENCE_NS));
    await_wait(GB_WAIT_MAPPING);
    expect_stall(GB_WAIT_MAPPING, "mapped");
    assert_contains(stall_text, "  - 1 request of a ring or a pipeline waits for it\n");
    assert_ok(gb_buffer_unmap(bound));
}

static void ignore_grant(gbi_turn *turn)
{
    (void)turn;
}

/* A ring goes ahead without a turn in the end, so on a loaded machine this takes several tries. */
static bool stalls_after_mail(gb_ring *ring)
{
    assert_ok(gb_actor_tell(ring, 1, QUICK, GB_NO_BYTES, PATIENCE_NS));
    pass_stall_time();
    return stall_count != 0;
}

static void mail_that_gets_no_turn_is_a_stall(void **state)
{
    (void)state;
    static gbi_turn turn = {.grant = ignore_grant};
    start_watched(false, 0, KEYS("cpu.threads", "1", "sharing.priority", "low"));
    gb_ring *ring = new_ring(NULL);
    gbi_enter(runtime);
    const gbi_owner urgent = {&runtime->sharing.default_tenant, GB_PRIORITY_URGENT};
    gbi_turn_request(&turn, gbi_flow_of(urgent, runtime->devices.all[0]->card), 0, 1, 1);
    gbi_settle(&runtime->scheduler, NULL);
    while (turn.state != GBI_TURN_SEATED) {
        gbi_leave(runtime, GB_OK);
        gbi_sleep_ns(200000);
        gbi_enter(runtime);
    }
    gbi_leave(runtime, GB_OK);
    AWAIT(stalls_after_mail(ring))
    gbi_enter(runtime);
    gbi_turn_end(&turn, 0);
    gbi_settle(&runtime->scheduler, NULL);
    gbi_leave(runtime, GB_OK);
    assert_contains(stall_text, "\n- the 'clerk' ring on cpu:0 has ");
    assert_contains(stall_text, " queued; no progress for 86400.0 s");
}

static void set_backoff(gbi_backoff_phase phase)
{
    gbi_enter(runtime);
    runtime->sharing.backoffs[0].phase = phase;
    gbi_turns_stir(&runtime->sharing, runtime->devices.all[0]->card);
    gbi_settle(&runtime->scheduler, NULL);
    gbi_leave(runtime, GB_OK);
}

static bool rests_after_mail(gb_ring *ring)
{
    assert_false(stalls_after_mail(ring));
    return find_wait(ask_why(0), GB_WAIT_REST) != NULL;
}

static void mail_of_a_ring_that_rests_in_the_background_is_no_stall(void **state)
{
    (void)state;
    start_watched(false, 0, KEYS("sharing.priority", "background"));
    gb_ring *ring = new_ring(NULL);
    set_backoff(GBI_BACKOFF_RESTING);
    AWAIT(rests_after_mail(ring))
    set_backoff(GBI_BACKOFF_FREE);
}

int run_ring_tests(void)
{
    const struct CMUnitTest tests[] = {
        STALL_TEST(an_idle_ring_is_no_stall_and_lets_the_watcher_sleep),
        STALL_TEST(a_stuck_handler_is_named_with_the_work_that_needs_its_buffer),
        STALL_TEST(a_ring_that_waits_for_a_mapped_buffer_is_behind_the_mapping),
        STALL_TEST(mail_that_gets_no_turn_is_a_stall),
        STALL_TEST(mail_of_a_ring_that_rests_in_the_background_is_no_stall),
    };
    return cmocka_run_group_tests_name("rings", tests, NULL, NULL);
}
