/* What one tenant has queued holds up no other. Launches are kept waiting behind a mapping. */
#include "cast.h"

#include "support/threads.h"

static gb_buffer *new_mapped_buffer(void)
{
    gb_buffer *buffer = new_buffer(KIB);
    void *address = NULL;
    assert_ok(gb_buffer_map(buffer, GB_READ, &address));
    return buffer;
}

static gb_status offer(const char *tenant, gb_priority priority, gb_buffer *target)
{
    return number_as(
        (gb_launch_desc){.flags = GB_LAUNCH_NO_BLOCK, .tenant = tenant, .priority = priority},
        target, 1, NULL);
}

static unsigned flood(const char *tenant, gb_priority priority, gb_buffer *target)
{
    unsigned count = 0;
    while (offer(tenant, priority, target) == GB_OK) {
        assert_in_range(++count, 1, 1000);
    }
    assert_contains(gb_last_error(), "placement.max_pending");
    return count;
}

static void a_launch_over_the_limit_fails_at_once_and_alone(void **state)
{
    (void)state;
    start_ready("tenants: [{name: a, max_queued: 3}, {name: b}]");
    gb_buffer *gate = new_mapped_buffer();
    for (uint32_t i = 0; i < 3; i++) {
        start_number_for("a", NULL, gate, i);
    }
    gb_buffer *other = new_buffer_of(numbers_from(9, KIB / 4), KIB);
    const uint32_t manners[] = {0, GB_LAUNCH_NO_BLOCK, GB_LAUNCH_WAIT};
    for (size_t i = 0; i < COUNT_OF(manners); i++) {
        assert_fails(
            number_as((gb_launch_desc){.flags = manners[i], .tenant = "a"}, other, 5, NULL),
            GB_ERROR_QUOTA, "tenant 'a' has 3 launches unfinished, and its limit is 3");
    }
    assert_numbered(other, 9);
    assert_int_equal(tenant_info("a").queued, 3);
    assert_int_equal(tenant_info("a").refusals, 3);
    assert_ok(run_number_for("b", NULL, other, 6));

    assert_ok(gb_buffer_unmap(gate));
    assert_numbered(gate, 2);
    assert_int_equal(tenant_info("a").queued, 0);
    assert_ok(run_number_for("a", NULL, other, 7));
    assert_int_equal(tenant_info("a").launches, 4);
}

static void a_replay_counts_once_however_many_steps_it_has(void **state)
{
    (void)state;
    start_ready("tenants: [{name: a, max_queued: 1}]");
    gb_buffer *gate = new_mapped_buffer();
    gb_sequence *sequence = NULL;
    assert_ok(gb_sequence_create(runtime, &sequence));
    for (uint32_t i = 0; i < 3; i++) {
        assert_ok(gb_sequence_add(sequence, kernel_of(KERNEL_NUMBER), gb_range_1d(KIB / 4),
                                  GB_ARGS(gb_arg_output(gate), gb_arg_u32(i))));
    }
    const gb_launch_desc *desc = GB_DESC(gb_launch_desc, .tenant = "a");
    assert_ok(gb_sequence_replay(sequence, desc, NULL));
    assert_fails(gb_sequence_replay(sequence, desc, NULL), GB_ERROR_QUOTA, "has 1 launches");
    assert_ok(gb_buffer_unmap(gate));
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    assert_int_equal(tenant_info("a").launches, 1);
    assert_numbered(gate, 2);
}

static void a_flood_leaves_each_other_party_its_part_of_max_pending(void **state)
{
    (void)state;
    start_ready("placement: {max_pending: 24}\ntenants: [{name: a}, {name: b}]");
    gb_buffer *gates[] = {new_mapped_buffer(), new_mapped_buffer(), new_mapped_buffer()};
    assert_int_equal(flood("a", GB_PRIORITY_NORMAL, gates[0]), 24);
    assert_int_equal(flood("b", GB_PRIORITY_NORMAL, gates[1]), 12);
    assert_int_equal(flood("a", GB_PRIORITY_URGENT, gates[2]), 8);
    assert_int_equal(flood("a", GB_PRIORITY_NORMAL, gates[0]), 0);

    const uint32_t word = 1;
    gb_event *copy = NULL;
    assert_ok(gb_buffer_write_region(new_buffer(4), GB_DESC(gb_region, .row_bytes = 4, .rows = 1),
                                     &word, &copy));
    assert_ok(finish(copy));
}

static gb_status submit_many(void *target, unsigned index)
{
    (void)index;
    gb_status status = GB_OK;
    for (uint32_t i = 0; i < 200 && status == GB_OK; i++) {
        status = number_as((gb_launch_desc){.device = "sim", .tenant = "b"}, target, i, NULL);
    }
    return status;
}

static void a_tenant_that_is_pushed_back_goes_on_while_the_flood_stands(void **state)
{
    (void)state;
    start_with_gpu(NULL, "placement: {max_pending: 4}\ntenants: [{name: a}, {name: b}]");
    assert_int_equal(flood("a", GB_PRIORITY_NORMAL, new_mapped_buffer()), 4);
    gb_buffer *target = new_buffer(KIB);
    assert_ok(thread_end(thread_begin(submit_many, target)));
    assert_numbered(target, 199);
    assert_int_equal(tenant_info("a").queued, 4);
}

static gb_status add_one(const gb_call *call)
{
    gb_tenant_info info = {.struct_size = sizeof info};
    uint32_t *items = call->args[0].data;
    for (uint64_t i = call->begin[0]; i < call->end[0]; i++) {
        items[i]++;
    }
    const gb_status status = gb_tenant_get_info(runtime, "a", &info);
    return status != GB_OK || (info.queued <= 2 && info.memory_bytes <= 16 * KIB)
               ? status
               : gb_fail(GB_ERROR_KERNEL, "the tenant is over a limit");
}

static void a_pipeline_keeps_within_its_tenants_limits(void **state)
{
    (void)state;
    enum { COUNT = 16384 };
    start_ready("tenants: [{name: a, max_queued: 2, memory_quota: 16KiB}]");
    gb_pipeline *pipeline = NULL;
    assert_ok(gb_pipeline_create(runtime, 4, &pipeline));
    assert_ok(gb_pipeline_add_kernel(pipeline,
                                     register_function("add-one", "uint *v", add_one, NULL),
                                     gb_range_1d(1), GB_ARGS(gb_arg_items())));
    uint32_t *items = numbers_from(0, COUNT);
    gb_flow_desc flow = {.struct_size = sizeof flow,
                         .input = items,
                         .output = items,
                         .item_count = COUNT,
                         .tenant = "a",
                         .priority = GB_PRIORITY_LOW};
    gb_flow_report report = {.struct_size = sizeof report};
    assert_ok(gb_pipeline_run(pipeline, &flow, &report));
    assert_same_bytes(items, numbers_from(1, COUNT), COUNT * sizeof *items);
    assert_int_equal(tenant_info("a").launches, report.batches_delivered);
    assert_int_equal(tenant_info("a").refusals, 0);

    flow.batch_items = COUNT;
    assert_fails(gb_pipeline_run(pipeline, &flow, NULL), GB_ERROR_QUOTA, "over its quota");
    flow.tenant = "b";
    assert_fails(gb_pipeline_run(pipeline, &flow, NULL), GB_ERROR_NOT_FOUND, "no tenant 'b'");
    flow.priority = GB_PRIORITY_MAX_ENUM;
    assert_fails(gb_pipeline_run(pipeline, &flow, NULL), GB_ERROR_INVALID_ARGUMENT,
                 "gb_flow_desc.priority");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_launch_over_the_limit_fails_at_once_and_alone),
        TEST(a_replay_counts_once_however_many_steps_it_has),
        TEST(a_flood_leaves_each_other_party_its_part_of_max_pending),
        TEST(a_tenant_that_is_pushed_back_goes_on_while_the_flood_stands),
        TEST(a_pipeline_keeps_within_its_tenants_limits),
    };
    test_without_huge_pages();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
