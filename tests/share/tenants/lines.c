/* The order in which launches that wait for a card's room, or for their quota, get it. */
#include "cast.h"

#include <stdatomic.h>
#include <time.h>

#define PIECE (4 * KIB)
#define COMMON "recovery: {enabled: false}\n"
#define FULL_CARD COMMON "tenants: [{name: a}, {name: b}]\nmemory: {pool_limit: 16KiB}\n"
#define FULL_QUOTA COMMON "tenants: [{name: a, memory_quota: 16KiB}, {name: b}]\n"
#define GENEROUS "sharing: {least_share: 20%, slice: 10us}"

enum { MOST_ROUNDS = 20000 };

/* The test's own time limit bounds it. */
#define AWAIT(condition)                                                                           \
    while (!(condition)) {                                                                         \
        nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);                                     \
    }

static gb_launch_desc at(gb_priority priority)
{
    return (gb_launch_desc){.struct_size = sizeof(gb_launch_desc),
                            .flags = GB_LAUNCH_NO_BLOCK,
                            .device = "sim",
                            .tenant = "a",
                            .priority = priority,
                            .range = gb_range_1d(1)};
}

static gb_event *start_at(gb_priority priority, gb_buffer *target, uint32_t first)
{
    gb_event *event = NULL;
    assert_ok(number_as(at(priority), target, first, &event));
    return event;
}

typedef struct relay {
    atomic_uint started;
    atomic_uint released;
} relay;

static gb_status run_leg(const gb_call *call)
{
    relay *legs = call->user;
    const unsigned leg = atomic_fetch_add(&legs->started, 1);
    AWAIT(atomic_load(&legs->released) > leg);
    return GB_OK;
}

static gb_event *start_leg(gb_buffer *baton)
{
    const gb_launch_desc desc = at(GB_PRIORITY_HIGH);
    gb_event *event = NULL;
    assert_ok(gb_launch(kernel_named("leg"), &desc, GB_ARGS(gb_arg_buffer(baton)), &event));
    return event;
}

/* Each high launch is submitted before the last ends, so their buffer is never idle of itself. Says
 * whether a low launch that needs all the memory ran within that many of them. */
static bool low_runs_within(unsigned rounds)
{
    static relay legs;
    legs = (relay){0};
    register_function("leg", "const uint *baton", run_leg, &legs);
    gb_buffer *baton = new_buffer(PIECE);
    gb_buffer *large = new_buffer(4 * PIECE);
    gb_event *leg = start_leg(baton);
    AWAIT(atomic_load(&legs.started) == 1);
    gb_event *low = start_at(GB_PRIORITY_LOW, large, 5);
    bool has_run = false;
    for (unsigned round = 1; round <= rounds && !has_run; round++) {
        gb_event *next = start_leg(baton);
        atomic_store(&legs.released, round);
        assert_ok(finish(leg));
        leg = next;
        AWAIT(atomic_load(&legs.started) == round + 1);
        has_run = gb_event_wait(low, 0) == GB_OK;
    }
    atomic_store(&legs.released, UINT32_MAX);
    assert_ok(finish(leg));
    assert_numbered(large, 5);
    return has_run;
}

static void a_stream_of_higher_launches_leaves_a_lower_its_turn_at_the_card(void **state)
{
    (void)state;
    start_with_gpu(NULL, FULL_CARD GENEROUS);
    assert_true(low_runs_within(MOST_ROUNDS));
}

static void and_at_the_quota(void **state)
{
    (void)state;
    start_with_gpu(NULL, FULL_QUOTA GENEROUS);
    assert_true(low_runs_within(MOST_ROUNDS));
}

static void with_no_least_share_the_lower_waits(void **state)
{
    (void)state;
    start_with_gpu(NULL, FULL_CARD "sharing: {least_share: 0%, slice: 10us}");
    assert_false(low_runs_within(30));
}

/* Half of the memory is in use, and a launch that needs it all is in line. Gives its event. */
static gb_event *block_line(sim_device *gpu)
{
    assert_ok(run_number_for("a", "sim", new_buffer(PIECE), 0));
    sim_hold(gpu, SIM_LAUNCH);
    start_at(GB_PRIORITY_NORMAL, new_buffer(2 * PIECE), 1);
    assert_true(sim_await(gpu, SIM_LAUNCHES_SUBMITTED, 2));
    gb_event *large = start_at(GB_PRIORITY_NORMAL, new_buffer(4 * PIECE), 2);
    AWAIT(pool_of("sim").evictions != 0); /* the last thing that it tries */
    return large;
}

static void inherit_in_line(const char *policy)
{
    sim_device *gpu = start_with_gpu(NULL, policy);
    block_line(gpu);
    gb_buffer *small = new_buffer(PIECE);
    start_at(GB_PRIORITY_LOW, small, 3);
    start_at(GB_PRIORITY_URGENT, small, 4);
    assert_true(sim_await(gpu, SIM_BYTES_ZEROED, 4 * PIECE)); /* it has been given its room */
    sim_release(gpu, SIM_LAUNCH);
    assert_numbered(small, 4);
}

static void a_launch_that_inherits_a_priority_moves_up_the_cards_line(void **state)
{
    (void)state;
    inherit_in_line(FULL_CARD);
}

static void and_up_its_tenants(void **state)
{
    (void)state;
    inherit_in_line(FULL_QUOTA);
}

static void cancelling_the_first_in_line_lets_the_next_try(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, FULL_QUOTA);
    gb_event *large = block_line(gpu);
    start_at(GB_PRIORITY_NORMAL, new_buffer(PIECE), 3);
    assert_ok(gb_event_cancel(large));
    assert_true(sim_await(gpu, SIM_BYTES_ZEROED, 4 * PIECE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_stream_of_higher_launches_leaves_a_lower_its_turn_at_the_card),
        TEST(and_at_the_quota),
        TEST(with_no_least_share_the_lower_waits),
        TEST(a_launch_that_inherits_a_priority_moves_up_the_cards_line),
        TEST(and_up_its_tenants),
        TEST(cancelling_the_first_in_line_lets_the_next_try),
    };
    test_without_huge_pages();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
