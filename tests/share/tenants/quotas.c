/* A tenant stays within its memory quota at its own cost, and at nobody else's. */
#include "cast.h"

#include "support/threads.h"

#define PIECE (4 * KIB)
#define TENANTS "tenants: [{name: a, memory_quota: 8KiB}, {name: b}]\n"

static const char *const selectors[] = {"sim", "cpu"};

static gb_status run_blend_for(const char *tenant, const char *selector, gb_buffer *source,
                               gb_buffer *target)
{
    return gb_launch(kernel_of(KERNEL_BLEND),
                     GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT, .device = selector,
                             .tenant = tenant, .range = gb_range_1d(gb_buffer_size(target) / 4)),
                     GB_ARGS(gb_arg_buffer(source), gb_arg_buffer(target), gb_arg_u32(0)), NULL);
}

static void what_can_never_fit_fails_that_call_alone(void **state)
{
    (void)state;
    start_with_gpu(NULL, TENANTS);
    for (size_t i = 0; i < COUNT_OF(selectors); i++) {
        gb_buffer *large = new_wrap(numbers_from(3, 3 * PIECE / 4), 3 * PIECE, GB_READ_WRITE);
        assert_fails(
            number_as((gb_launch_desc){.device = selectors[i], .tenant = "a"}, large, 1, NULL),
            GB_ERROR_QUOTA, "tenant 'a': the buffers come to 12288 bytes, over its quota of 8192");
        assert_fails(run_blend_for("a", selectors[i], new_buffer(PIECE + 4), new_buffer(PIECE)),
                     GB_ERROR_QUOTA, "come to 8448 bytes");
        assert_numbered(large, 3);
        assert_ok(run_number_for("b", selectors[i], large, 2));
        assert_ok(run_blend_for("a", selectors[i], new_buffer(PIECE), new_buffer(PIECE)));
        assert_int_equal(info_of(device_of(selectors[i])).errors, 0);
    }
    assert_int_equal(tenant_info("a").refusals, 4);
    assert_int_equal(tenant_info("b").refusals, 0);
}

static void a_split_and_an_explanation_meet_the_quota_too(void **state)
{
    (void)state;
    start_with_gpu(NULL, TENANTS);
    const gb_launch_desc *desc =
        GB_DESC(gb_launch_desc, .tenant = "a", .range = gb_range_1d(PIECE));
    const gb_arg args[] = {gb_arg_output(new_buffer(4 * PIECE)), gb_arg_u32(0)};
    gb_explanation *explanation = NULL;
    assert_ok(gb_launch_explain(kernel_of(KERNEL_NUMBER), desc, args, 2, &explanation));
    assert_fails(gb_explanation_status(explanation), GB_ERROR_QUOTA, "over its quota");
    gb_explanation_destroy(explanation);
    assert_int_equal(tenant_info("a").refusals, 0);
    assert_fails(gb_launch_split(kernel_of(KERNEL_NUMBER), desc,
                                 GB_DESC(gb_split_desc, GB_DIVISIONS({.param = "numbers"})), args,
                                 2, NULL),
                 GB_ERROR_QUOTA, "over its quota");
}

static void a_tenant_at_its_quota_evicts_its_own_least_recently_used(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, TENANTS);
    gb_buffer *others = new_buffer(PIECE);
    gb_buffer *own[] = {new_buffer(PIECE), new_buffer(PIECE), new_buffer(PIECE)};
    assert_ok(run_number_for("b", "sim", others, 9));
    const uint32_t order[] = {0, 1, 0, 2, 0};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        assert_ok(run_number_for("a", "sim", own[order[i]], order[i]));
    }
    assert_int_equal(pool_of("sim").evictions, 1);
    assert_int_equal(sim_count(gpu, SIM_BYTES_OUT), PIECE);
    assert_numbered(own[1], 1);
    assert_int_equal(sim_count(gpu, SIM_BYTES_OUT), PIECE);
    assert_int_equal(charged_on("sim", "a"), 2 * PIECE);
    assert_int_equal(charged_on("sim", "b"), PIECE);
    assert_int_equal(charged_on("cpu", "a"), 0);
    assert_int_equal(pool_of("sim").peak_used_bytes, 3 * PIECE);

    assert_ok(give_up(own[0]));
    assert_int_equal(charged_on("sim", "a"), PIECE);
}

static void a_shared_buffer_is_charged_to_whoever_brought_it(void **state)
{
    (void)state;
    start_with_gpu(NULL, TENANTS);
    for (size_t i = 0; i < COUNT_OF(selectors); i++) {
        gb_buffer *shared = new_buffer_of(numbers_from(0, PIECE / 4), PIECE);
        assert_ok(run_blend_for("b", selectors[i], shared, new_buffer(KIB)));
        assert_ok(run_blend_for("a", selectors[i], shared, new_buffer(KIB)));
        assert_int_equal(charged_on(selectors[i], "b"), PIECE + KIB);
        assert_int_equal(charged_on(selectors[i], "a"), KIB);
    }
    assert_int_equal(tenant_info("a").memory_bytes, 2 * KIB);
}

/* The tenant's whole quota is then in use on the device, which runs nothing. */
static gb_event *fill_quota(sim_device *gpu)
{
    sim_hold(gpu, SIM_LAUNCH);
    gb_event *event = start_number_for("a", "sim", new_buffer(2 * PIECE), 1);
    assert_true(sim_await(gpu, SIM_LAUNCHES_SUBMITTED, 1));
    return event;
}

static void a_tenant_waits_for_its_own_launches_and_holds_up_no_other(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, TENANTS);
    fill_quota(gpu);
    gb_buffer *targets[] = {new_buffer(PIECE), new_buffer(2 * PIECE), new_buffer(PIECE)};
    for (uint32_t i = 0; i < COUNT_OF(targets); i++) {
        start_number_for("a", "sim", targets[i], i);
    }
    start_number_for("b", "sim", new_buffer(3 * PIECE), 7);
    assert_true(sim_await(gpu, SIM_BYTES_ZEROED, 5 * PIECE)); /* it has been given its room */
    assert_int_equal(charged_on("sim", "a"), 2 * PIECE);
    assert_int_equal(charged_on("sim", "b"), 3 * PIECE);

    sim_release(gpu, SIM_LAUNCH);
    for (uint32_t i = 0; i < COUNT_OF(targets); i++) {
        assert_numbered(targets[i], i);
    }
    assert_int_equal(pool_of("sim").peak_used_bytes, 5 * PIECE);
    assert_int_equal(tenant_info("a").refusals, 0);
}

static void a_launch_that_waits_for_quota_can_be_cancelled(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, TENANTS);
    fill_quota(gpu);
    gb_event *first = start_number_for("a", "sim", new_buffer(PIECE), 1);
    gb_event *second = start_number_for("a", "sim", new_buffer(PIECE), 2);
    assert_ok(gb_event_cancel(first));
    sim_release(gpu, SIM_LAUNCH);
    assert_status(finish(first), GB_ERROR_CANCELLED);
    assert_ok(finish(second));
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    assert_int_equal(tenant_info("a").queued, 0);
    buffers_release_all();
    assert_int_equal(charged_on("sim", "a"), 0);
}

static void a_raised_quota_lets_a_waiting_launch_in(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, TENANTS);
    fill_quota(gpu);
    start_number_for("a", "sim", new_buffer(PIECE), 1);
    assert_ok(change_policy("tenants", "[{name: a, memory_quota: 12KiB}, {name: b}]"));
    assert_true(sim_await(gpu, SIM_BYTES_ZEROED, 3 * PIECE));
    assert_int_equal(charged_on("sim", "a"), 3 * PIECE);
}

static void a_lowered_quota_evicts_and_fails_what_no_longer_fits(void **state)
{
    (void)state;
    start_with_gpu(NULL, TENANTS);
    gb_buffer *kept = new_buffer(2 * PIECE);
    gb_buffer *gate = new_buffer(2 * PIECE);
    void *address = NULL;
    assert_ok(run_number_for("a", "sim", kept, 4));
    assert_ok(gb_buffer_map(gate, GB_READ, &address));
    gb_event *late = start_number_for("a", "sim", gate, 5);
    assert_ok(DEFINE("a", .weight = 1, .memory_quota_bytes = PIECE));
    assert_int_equal(charged_on("sim", "a"), 0);
    assert_int_equal(pool_of("sim").used_bytes, 0);
    assert_numbered(kept, 4);

    assert_ok(gb_buffer_unmap(gate));
    assert_fails(finish(late), GB_ERROR_QUOTA, "over its quota of 4096");
    assert_int_equal(tenant_info("a").refusals, 1);
    assert_int_equal(info_of(device_of("sim")).errors + info_of(device_of("sim")).faults, 0);
}

static void a_quota_that_is_lowered_under_running_work_holds_from_the_next_launch(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, TENANTS);
    gb_buffer *targets[] = {new_buffer(PIECE), new_buffer(PIECE)};
    sim_hold(gpu, SIM_LAUNCH);
    for (uint32_t i = 0; i < COUNT_OF(targets); i++) {
        start_number_for("a", "sim", targets[i], i);
    }
    assert_true(sim_await(gpu, SIM_BYTES_ZEROED, 2 * PIECE));
    assert_ok(DEFINE("a", .weight = 1, .memory_quota_bytes = PIECE));
    assert_int_equal(charged_on("sim", "a"), 2 * PIECE);
    sim_release(gpu, SIM_LAUNCH);
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));

    assert_ok(run_number_for("a", "sim", targets[0], 7));
    assert_int_equal(charged_on("sim", "a"), PIECE);
    assert_numbered(targets[0], 7);
    assert_numbered(targets[1], 1);
}

static void on_the_cpu_a_mapped_buffer_does_not_keep_its_charge(void **state)
{
    (void)state;
    start_ready(TENANTS);
    gb_buffer *mapped = new_buffer(2 * PIECE);
    void *address = NULL;
    assert_ok(run_number_for("a", "cpu", mapped, 1));
    assert_ok(gb_buffer_map(mapped, GB_READ, &address));
    assert_int_equal(charged_on("cpu", "a"), 2 * PIECE);
    assert_ok(finish(start_number_for("a", "cpu", new_buffer(PIECE), 2)));
    assert_int_equal(charged_on("cpu", "a"), PIECE);
    assert_same_bytes(address, numbers_from(1, 2 * PIECE / 4), 2 * PIECE);
}

static void a_snapshot_that_the_quota_has_no_room_for_goes_to_the_host(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, TENANTS);
    const gb_launch_desc desc = {
        .flags = GB_LAUNCH_WAIT | GB_LAUNCH_TRANSACTIONAL, .device = "sim", .tenant = "a"};
    for (uint64_t pieces = 1; pieces <= 2; pieces++) {
        gb_buffer *target = new_buffer(pieces * PIECE);
        assert_ok(run_number_for("a", "sim", target, 1));
        assert_ok(number_as(desc, target, 2, NULL));
        assert_int_equal(sim_count(gpu, SIM_BYTES_WITHIN), PIECE);
        assert_int_equal(sim_count(gpu, SIM_BYTES_OUT), pieces == 1 ? 0 : 2 * PIECE);
        assert_int_equal(pool_of("sim").peak_used_bytes, 2 * PIECE);
        assert_ok(give_up(target));
        assert_int_equal(charged_on("sim", "a"), 0);
    }
    assert_fails(number_as(desc, new_buffer(3 * PIECE), 2, NULL), GB_ERROR_QUOTA,
                 "'number': tenant");
}

static void a_rebuild_is_not_refused_by_a_quota(void **state)
{
    (void)state;
    sim_device *gpu =
        start_with_gpu(NULL, "tenants: [{name: default, memory_quota: 1KiB}, {name: b}]");
    gb_buffer *target = new_buffer(PIECE);
    assert_ok(run_number_for("b", "sim", target, 6));
    sim_lose(gpu);
    assert_numbered(target, 6);
    assert_int_equal(tenant_info("default").memory_bytes, 0);
}

static void urgent_work_passes_a_launch_that_waits_for_the_cards_room(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, TENANTS "memory: {pool_limit: 16KiB}");
    fill_quota(gpu);
    gb_event *large = start_number_for("b", "sim", new_buffer(4 * PIECE), 1);
    assert_ok(number_as((gb_launch_desc){.flags = GB_LAUNCH_NO_BLOCK,
                                         .device = "sim",
                                         .priority = GB_PRIORITY_URGENT},
                        new_buffer(PIECE), 2, NULL));
    assert_true(sim_await(gpu, SIM_BYTES_ZEROED, 3 * PIECE));
    sim_release(gpu, SIM_LAUNCH);
    assert_ok(finish(large));
}

enum { RACERS = 4, BUFFERS = 3, ROUNDS = 60 };

typedef struct race {
    gb_buffer *shared;
    gb_buffer *targets[RACERS][BUFFERS];
} race;

static gb_status race_within_quota(void *user, unsigned index)
{
    const race *all = user;
    const char *tenant = index % 2 ? "a" : "b";
    gb_status status = GB_OK;
    for (unsigned round = 0; round < ROUNDS && status == GB_OK; round++) {
        gb_tenant_info info = {.struct_size = sizeof info};
        status = gb_launch(kernel_of(KERNEL_BLEND),
                           GB_DESC(gb_launch_desc, .flags = round % 7 ? 0 : GB_LAUNCH_WAIT,
                                   .device = selectors[round % 5 % 2], .tenant = tenant,
                                   .priority = (gb_priority)(GB_PRIORITY_LOW + round % 4),
                                   .range = gb_range_1d(PIECE / 4)),
                           GB_ARGS(gb_arg_buffer(all->shared),
                                   gb_arg_buffer(all->targets[index][round % BUFFERS]),
                                   gb_arg_u32(round)),
                           NULL);
        status = status == GB_OK ? gb_tenant_get_info(runtime, tenant, &info) : status;
        if (info.memory_bytes > COUNT_OF(selectors) * info.memory_quota_bytes) {
            status = gb_fail(GB_ERROR_QUOTA, "'%s' is over its quota", tenant);
        }
    }
    return status;
}

static void tenants_that_race_in_tight_quotas_lose_nothing(void **state)
{
    (void)state;
    start_with_gpu(NULL,
                   "tenants: [{name: a, memory_quota: 8KiB}, {name: b, memory_quota: 12KiB}]\n"
                   "memory: {pool_limit: 16KiB}");
    const uint32_t *source = numbers_from(1, PIECE / 4);
    race all = {.shared = new_buffer_of(source, PIECE)};
    for (size_t i = 0; i < (size_t)RACERS * BUFFERS; i++) {
        all.targets[i / BUFFERS][i % BUFFERS] = new_buffer(PIECE);
    }
    assert_ok(threads_race(RACERS, race_within_quota, &all));
    for (uint32_t buffer = 0; buffer < BUFFERS; buffer++) {
        uint32_t wanted[PIECE / 4] = {0};
        for (uint32_t round = buffer; round < ROUNDS; round += BUFFERS) {
            blend_arrays(source, wanted, COUNT_OF(wanted), round);
        }
        for (size_t racer = 0; racer < RACERS; racer++) {
            assert_holds(all.targets[racer][buffer], wanted);
        }
    }
    assert_int_equal(tenant_info("a").refusals + tenant_info("b").refusals, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(what_can_never_fit_fails_that_call_alone),
        TEST(a_split_and_an_explanation_meet_the_quota_too),
        TEST(a_tenant_at_its_quota_evicts_its_own_least_recently_used),
        TEST(a_shared_buffer_is_charged_to_whoever_brought_it),
        TEST(a_tenant_waits_for_its_own_launches_and_holds_up_no_other),
        TEST(a_launch_that_waits_for_quota_can_be_cancelled),
        TEST(a_raised_quota_lets_a_waiting_launch_in),
        TEST(a_lowered_quota_evicts_and_fails_what_no_longer_fits),
        TEST(a_quota_that_is_lowered_under_running_work_holds_from_the_next_launch),
        TEST(on_the_cpu_a_mapped_buffer_does_not_keep_its_charge),
        TEST(a_snapshot_that_the_quota_has_no_room_for_goes_to_the_host),
        TEST(a_rebuild_is_not_refused_by_a_quota),
        TEST(urgent_work_passes_a_launch_that_waits_for_the_cards_room),
        TEST(tenants_that_race_in_tight_quotas_lose_nothing),
    };
    test_without_huge_pages();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
