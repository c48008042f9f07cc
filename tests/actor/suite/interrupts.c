/* Waits that the thread's interrupt function ends, and what they leave behind. */
#include "actor/suite/suite.h"
#include "support/folder.h"

enum { CAPACITY = 16, CELLS = 2 };

static const int64_t one = 1;

static bool stop(void *user)
{
    (void)user;
    return true;
}

static int remove_interrupt(void **state)
{
    gb_set_ring_interrupt(NULL, NULL);
    return clean_up(state);
}

static gb_ring *paused_ring(void)
{
    gb_ring *ring = with_cells(pausable_ring((gb_ring_desc){.queue_capacity = CAPACITY}), CELLS);
    pause_ring();
    return ring;
}

#define assert_interrupted(call) assert_fails(call, GB_ERROR_TIMEOUT, "interrupted")

static void what_was_queued_before_an_interruption_takes_effect_once(void **state)
{
    (void)state;
    gb_ring *ring = paused_ring();
    const gb_messages batch = {.struct_size = sizeof batch,
                               .kind = ADD,
                               .count = 1,
                               .ids = ids_below(1),
                               .messages = &one,
                               .message_bytes = sizeof one};
    cell unread;
    gb_set_ring_interrupt(stop, NULL);
    assert_interrupted(gb_actor_ask(ring, 0, ADD, GB_BYTES(one), GB_NO_BYTES, GB_WAIT_FOREVER));
    assert_interrupted(gb_actor_ask_batch(ring, &batch, GB_NO_BYTES, NULL, GB_WAIT_FOREVER));
    assert_interrupted(gb_actor_read_state(ring, 0, GB_BYTES(unread)));
    assert_interrupted(gb_actor_spawn_batch(ring, (const uint64_t[]){7, 8}, 2, GB_NO_BYTES));
    assert_fails(gb_ring_settle(ring, GB_WAIT_FOREVER), GB_NOT_READY, "interrupted");
    assert_interrupted(gb_ring_save(ring, in_test_folder("unwritten"), 0));
    int64_t sent = 2;
    while (gb_actor_tell(ring, 0, ADD, GB_BYTES(one), GB_WAIT_FOREVER) == GB_OK) {
        sent++;
    }
    assert_contains(gb_last_error(), "interrupted");

    gb_set_ring_interrupt(NULL, NULL);
    resume_ring();
    assert_int_equal(cell_of(ring, 0).balance, sent);
    assert_int_equal(actor_count(ring), CELLS);
}

static bool resume_and_go_on(void *calls)
{
    if (++*(int *)calls == 2) {
        resume_ring();
    }
    return false;
}

static void a_wait_that_is_not_ended_gets_its_reply(void **state)
{
    (void)state;
    gb_ring *ring = paused_ring();
    int calls = 0;
    gb_set_ring_interrupt(resume_and_go_on, &calls);
    assert_int_equal(ask_fold(ring, 1, 5), digest_after(0, 5));
    assert_true(calls >= 2);
}

typedef struct reentry {
    gb_ring *ring;
    gb_status status;
} reentry;

static bool release_and_stop(void *user)
{
    reentry *inner = user;
    inner->status = gb_actor_release(inner->ring, 1);
    return true;
}

static void the_function_cannot_deadlock_with_the_call_that_it_interrupts(void **state)
{
    (void)state;
    reentry inner = {paused_ring(), GB_OK};
    cell unread;
    tell(inner.ring, 0, ADD, one);
    gb_set_ring_interrupt(release_and_stop, &inner);
    assert_interrupted(gb_actor_read_state(inner.ring, 0, GB_BYTES(unread)));
    assert_int_equal(inner.status, GB_ERROR_BUSY);
}

int run_interrupt_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(what_was_queued_before_an_interruption_takes_effect_once,
                                  remove_interrupt),
        cmocka_unit_test_teardown(a_wait_that_is_not_ended_gets_its_reply, remove_interrupt),
        cmocka_unit_test_teardown(the_function_cannot_deadlock_with_the_call_that_it_interrupts,
                                  remove_interrupt),
    };
    return cmocka_run_group_tests_name("interrupts", tests, NULL, NULL);
}
