/* test-cuda-rings: a resident ring beside a driver that blocks, refuses and faults. */
#include "cuda/double/double.h"
#include "support/spans.h"

extern const char tally_source[];

enum { ADD, PEEK, ACTORS = 64 };

#define HOUR_NS UINT64_C(3600000000000)

static gb_ring *ring;

/* Only the runtime's own requests end a lease here, so a missed one hangs the test. */
static void start(const char *policy_text, uint32_t grid_size)
{
    gb_policy *policy = NULL;
    cuda_double_reset((cuda_double_setup){0});
    assert_ok(gb_policy_parse(policy_text, &policy));
    assert_ok(gb_policy_set(policy, "backends", "[cuda, cpu]"));
    assert_ok(gb_policy_set(policy, "log.level", "off"));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &runtime));
    gb_policy_destroy(policy);
    assert_ok(gb_actor_type_register(
        runtime, GB_DESC(gb_actor_type_desc, .id = "tally", .source = tally_source)));
    assert_ok(
        gb_ring_create(runtime,
                       GB_DESC(gb_ring_desc, .flags = GB_RING_SPAWN_ON_MESSAGE, .type = "tally",
                               .grid_size = grid_size, .block_size = 2, .queue_capacity = 64,
                               .idle_time_ns = HOUR_NS, .lease_ns = HOUR_NS),
                       &ring));
}

static int stop(void **state)
{
    (void)state;
    buffers_release_all();
    const gb_status status = gb_runtime_destroy(runtime);
    runtime = NULL;
    cuda_double_reset((cuda_double_setup){0}); /* which wants everything given back */
    return status != GB_OK;
}

static gb_ring_stats stats(void)
{
    gb_ring_stats got = {.struct_size = sizeof got};
    assert_ok(gb_ring_get_stats(ring, &got));
    return got;
}

/* For the `count`th time. */
static void add_to_each(uint64_t count)
{
    for (uint64_t id = 0; id < ACTORS; id++) {
        uint64_t total = 0;
        assert_ok(gb_actor_ask(ring, id, ADD, GB_BYTES(id), GB_BYTES(total), GB_WAIT_FOREVER));
        assert_int_equal(total, count * id);
    }
}

static void a_lease_ends_for_each_call_that_the_driver_would_block(void **state)
{
    (void)state;
    start("", 1);
    add_to_each(1);
    add_to_each(2); /* by when its table has stopped growing */
    const uint64_t launches = stats().launches;
    add_to_each(3);
    assert_int_equal(stats().launches, launches);

    keep_spans((gb_trace_desc){0}); /* each lease that ends is one */
    gb_buffer *buffer = new_buffer(4 * MIB);
    assert_ok(finish(start_number("cuda", buffer, 1)));
    add_to_each(4);
    assert_numbered(buffer, 1);
    add_to_each(5);
    assert_ok(give_up(buffer));
    const uint64_t frees = pool_of("cuda").driver_frees;
    assert_ok(gb_device_trim(device_of("cuda")));
    assert_int_equal(pool_of("cuda").driver_frees, frees + 1);
    add_to_each(6);
    const uint64_t ended = stats().launches - launches;
    assert_ok(gb_trace_stop(runtime));
    assert_true(ended > 0);
    assert_true(count_spans(GB_SPAN_RING, "tally", 0) >= ended);
}

static void a_launch_that_needs_the_room_evicts_the_actors(void **state)
{
    (void)state;
    start("memory: {pool_limit: 1MiB}", 2);
    add_to_each(1);
    gb_buffer *buffer = new_buffer(MIB);
    assert_string_equal(ran_on(start_number("cuda", buffer, 1)), "cuda:0");
    add_to_each(2);
    assert_ptr_equal(stats().device, device_of("cuda"));
    assert_numbered(buffer, 1);
}

static void a_grid_that_does_not_fit_takes_turns(void **state)
{
    (void)state;
    start("", 6);
    add_to_each(1);
}

static void a_refused_launch_sends_the_ring_to_the_cpu_with_its_actors(void **state)
{
    (void)state;
    start("", 1);
    add_to_each(1);
    cuda_double_fail_after("cuLaunchKernel", 0, CUDA_ERROR_INVALID_VALUE);
    assert_ok(gb_buffer_reserve(new_buffer(4 * MIB), device_of("cuda"))); /* ends the lease */
    add_to_each(2);
    assert_ptr_equal(stats().device, device_of("cpu"));
}

/* It must come last: CUDA is retired afterwards. */
static void a_handler_that_faults_fails_the_ring_and_stays_off_the_cpu(void **state)
{
    (void)state;
    start("", 2);
    add_to_each(1);
    gb_device *card = device_of("cuda");
    uint64_t word = 0;
    assert_fails(gb_actor_ask(ring, 0, PEEK, GB_BYTES(word), GB_BYTES(word), GB_WAIT_FOREVER),
                 GB_ERROR_DATA_LOST, "CUDA_ERROR_ILLEGAL_ADDRESS");
    assert_false(info_of(card).usable);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_lease_ends_for_each_call_that_the_driver_would_block, stop),
        cmocka_unit_test_teardown(a_launch_that_needs_the_room_evicts_the_actors, stop),
        cmocka_unit_test_teardown(a_grid_that_does_not_fit_takes_turns, stop),
        cmocka_unit_test_teardown(a_refused_launch_sends_the_ring_to_the_cpu_with_its_actors, stop),
        cmocka_unit_test_teardown(a_handler_that_faults_fails_the_ring_and_stays_off_the_cpu, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
