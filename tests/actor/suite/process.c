/* The process forks or exits beside a busy ring, or has a handler that never returns. */
#include "actor/suite/suite.h"
#include "support/child.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CIRCLE = 3, TOKENS = 4, PATIENCE_S = 120 };

static void run_child(const char *part)
{
    size_t count = 0;
    while (options.arguments[count] != NULL) {
        count++;
    }
    char **arguments = new_scratch((count + 3) * sizeof *arguments);
    memcpy(arguments, options.arguments, count * sizeof *arguments);
    arguments[count] = "--child";
    arguments[count + 1] = (char *)part;
    assert_child_succeeds(start_own_program(arguments));
}

/* Gives the number of the first call that was not refused, or 0. */
static int use_parents_ring(gb_ring *ring)
{
    cell found;
    size_t count = 0;
    gb_ring *made = NULL;
    const gb_status refused[] = {
        gb_actor_tell(ring, 0, HALT, GB_NO_BYTES, GB_WAIT_FOREVER),
        gb_actor_ask(ring, 0, HALT, GB_NO_BYTES, GB_NO_BYTES, GB_WAIT_FOREVER),
        gb_actor_ask_async(ring, 0, HALT, GB_NO_BYTES, 0, GB_WAIT_FOREVER),
        gb_actor_tell_all(ring, HALT, GB_NO_BYTES, GB_WAIT_FOREVER),
        gb_actor_spawn(ring, 99, GB_NO_BYTES),
        gb_actor_read_state(ring, 0, GB_BYTES(found)),
        gb_actor_list(ring, NULL, 0, &count),
        gb_ring_settle(ring, GB_WAIT_FOREVER),
        gb_ring_move(ring, "cpu"),
        gb_ring_get_stats(ring, &(gb_ring_stats){.struct_size = sizeof(gb_ring_stats)}),
        gb_ring_create(runtime, GB_DESC(gb_ring_desc, .type = "cell"), &made),
        gb_ring_destroy(ring)};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        if (refused[i] != GB_ERROR_FORKED) {
            return 1 + (int)i;
        }
    }
    return 0;
}

static void a_forked_child_is_refused_and_the_ring_goes_on(void **state)
{
    (void)state;
    skip_if_threads_make_a_fork_unsafe();
    gb_ring *ring = with_cells(RING(), CIRCLE);
    start_tokens(ring, CIRCLE, TOKENS);
    const pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_S);
        _exit(use_parents_ring(ring));
    }
    assert_child_succeeds(child);
    assert_status(gb_ring_settle(ring, MILLISECOND), GB_NOT_READY);
    stop_tokens(ring, CIRCLE, TOKENS);
}

static void exit_beside_a_busy_ring(void)
{
    gb_ring *ring = with_cells(RING(.lease_ns = HOUR), CIRCLE + 1);
    start_tokens(ring, CIRCLE, TOKENS);
    assert_int_equal(ask_fold(ring, CIRCLE, 1), 1);
    exit(0);
}

static void a_process_may_exit_beside_a_busy_ring(void **state)
{
    (void)state;
    run_child("exit");
}

/* A driver that cuts loops short fails the ring, where any other leaves it stalled. */
static bool is_reported(gb_ring *ring)
{
    const gb_status status = gb_ring_settle(ring, MILLISECOND);
    assert_int_not_equal(status, GB_OK);
    return stats_of(ring).is_stalled || status != GB_NOT_READY;
}

static void outlive_a_handler(void)
{
    /* This fills the caches, so that a driver's first compile is not taken for the stall. */
    gb_ring *warm = with_cells(RING(.type = "slab"), 1);
    assert_ok(gb_actor_ask(warm, 0, SPIN, GB_BYTES((uint32_t){2}), GB_NO_BYTES, patience));
    assert_ok(end_ring(warm));

    USE_POLICY("rings.stall_time", "300ms", "log.level", "error");
    /* A spawn could itself take that long on a busy machine. */
    gb_ring *ring = RING(.type = "slab", .flags = GB_RING_SPAWN_ON_MESSAGE);
    const gb_status asked =
        gb_actor_ask(ring, 0, SPIN, GB_BYTES((uint32_t){3}), GB_NO_BYTES, 10 * MILLISECOND);
    assert_int_not_equal(asked, GB_OK);
    assert_eventually(is_reported(ring));
    const gb_status ended = end_runtime();
    assert_true(ended == GB_OK || ended == GB_ERROR_TIMEOUT);
}

static void a_handler_that_never_returns_is_reported_and_does_not_hang_shutdown(void **state)
{
    (void)state;
    need(options.mode == GB_RING_MODE_RESIDENT || tested.kind == GB_DEVICE_CPU ||
             tested.kind == GB_DEVICE_SOFTWARE,
         "a way to end a batched kernel, but for its watchdog");
    run_child("stall");
}

void act_as_child(const char *part)
{
    alarm(PATIENCE_S);
    /* Outside a test, cmocka says what failed only if it may abort. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    if (strcmp(part, "exit") == 0) {
        exit_beside_a_busy_ring();
    }
    outlive_a_handler();
    _exit(0); /* what the handler can reach is leaked on purpose */
}

int run_process_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_forked_child_is_refused_and_the_ring_goes_on),
        TEST(a_process_may_exit_beside_a_busy_ring),
        TEST(a_handler_that_never_returns_is_reported_and_does_not_hang_shutdown),
    };
    return cmocka_run_group_tests_name("process", tests, NULL, NULL);
}
