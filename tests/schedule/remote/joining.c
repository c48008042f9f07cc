/* A backend joins a runtime that exists, with devices and kernels of its own. */
#include "schedule/remote/fixture.h"

#include <string.h>

#define NUMBERS(buffer) gb_range_1d(WORDS), GB_ARGS(gb_arg_buffer(buffer), gb_arg_u32(1))

static const char *reason_of(const char *backend)
{
    gb_backend_info info = {.struct_size = sizeof info};
    for (size_t i = 0; i < gb_backend_count(runtime); i++) {
        assert_ok(gb_backend_get_info(runtime, i, &info));
        if (strcmp(info.name, backend) == 0) {
            return info.unavailable_reason;
        }
    }
    fail_test("there is no backend '%s'", backend);
}

static gb_status offer(const char *id, const char *signature, bool has_own_range)
{
    return site.host->offer_kernel(
        site.host,
        GB_DESC(gb_kernel_offer, .id = id, .signature = signature, .has_own_range = has_own_range));
}

static gb_kernel_info info_about(const char *id)
{
    gb_kernel_info info = {.struct_size = sizeof info};
    assert_ok(gb_kernel_get_info(kernel_named(id), &info));
    return info;
}

static void selectors_and_a_policy_name_a_backend_that_comes_later(void **state)
{
    (void)state;
    start_apart("{backends: [cluster, cpu], devices: {exclude: ['cluster:2']},"
                " kernels: [{id: number, devices: ['name:b']}]}");
    assert_contains(reason_of("cluster"), "has not added it");
    site.refusal = "no server answers";
    assert_fails(gb_runtime_add_backend(runtime, &far_backend, &site), GB_ERROR_TRANSIENT,
                 "no server answers");
    site.refusal = NULL;
    assert_ok(gb_runtime_add_backend(runtime, &far_backend, &site));
    assert_null(reason_of("cluster"));
    assert_fails(gb_runtime_add_backend(runtime, &far_backend, &site), GB_ERROR_ALREADY_EXISTS,
                 "cluster");
    assert_ok(far_add(&site, "a", GB_DEVICE_CPU));
    assert_ok(far_add(&site, "b", GB_DEVICE_DISCRETE_GPU));
    assert_ok(far_add(&site, "c", GB_DEVICE_CPU));

    gb_buffer *buffer = new_buffer(BYTES);
    assert_string_equal(ran_on(start_number("name:a", buffer, 1)), "cluster:0");
    assert_string_equal(ran_on(start_number("gpu", buffer, 2)), "cluster:1");
    assert_string_equal(ran_on(start_number(NULL, buffer, 3)), "cluster:1");
    assert_string_equal(ran_on(start_number("cpu", buffer, 4)), "cpu:0");
    assert_fails(run_on("cluster:2", kernel_of(KERNEL_NUMBER), NUMBERS(buffer)), GB_ERROR_NO_DEVICE,
                 "devices.exclude");
    assert_ok(finish(start_number("cluster", buffer, 5)));
    assert_numbered(buffer, 5);
}

static void a_backend_may_join_a_runtime_that_leaves_out_the_cpu(void **state)
{
    (void)state;
    start_cluster("backends: [cluster]", 1);
    gb_backend other = far_backend;
    other.name = "another";
    const gb_host *host = site.host;
    assert_ok(gb_runtime_add_backend(runtime, &other, &site));
    site.host = host;
    gb_buffer *buffer = new_buffer(BYTES);
    assert_string_equal(ran_on(start_number(NULL, buffer, 1)), "cluster:0");
    assert_numbered(buffer, 1);
}

static void a_signature_is_enough_for_a_kernel_that_a_device_knows(void **state)
{
    (void)state;
    start_apart("");
    teach("theirs", KERNEL_NUMBER);
    gb_kernel_desc desc = {.struct_size = sizeof desc,
                           .flags = GB_KERNEL_BY_ID,
                           .id = "theirs",
                           .signature = test_kernels[KERNEL_NUMBER].signature};
    gb_kernel *kernel = NULL;
    assert_ok(gb_kernel_register(runtime, &desc, &kernel));
    gb_buffer *buffer = new_buffer(BYTES);
    assert_fails(run_on(NULL, kernel, NUMBERS(buffer)), GB_ERROR_NO_DEVICE, "has no code here");

    assert_ok(gb_runtime_add_backend(runtime, &far_backend, &site));
    assert_ok(far_add(&site, "a", GB_DEVICE_CPU));
    assert_ok(run_on(NULL, kernel, NUMBERS(buffer)));
    assert_numbered(buffer, 1);
    assert_fails(
        run_on(NULL, kernel, gb_range_auto(), GB_ARGS(gb_arg_buffer(buffer), gb_arg_u32(1))),
        GB_ERROR_INVALID_ARGUMENT, "cluster:0: 'theirs' does not work out its own range");
    assert_int_equal(info_of(device_of("cluster")).faults, 0);

    desc.flags |= GB_KERNEL_PRIVATE;
    assert_fails(gb_kernel_register(runtime, &desc, &kernel), GB_ERROR_INVALID_ARGUMENT, "private");
}

static void an_offer_gives_way_to_the_application(void **state)
{
    (void)state;
    start_cluster("", 1);
    assert_ok(offer("fresh", "int a", false));
    assert_ok(offer("fresh", "int a, int b", true));
    assert_int_equal(info_about("fresh").param_count, 2);
    assert_true(info_about("fresh").has_own_range);
    assert_ok(offer("saxpy", "int a", false));
    assert_int_equal(info_about("saxpy").param_count, 3);

    register_test_kernel(KERNEL_BLEND, "fresh");
    assert_ok(offer("fresh", "int a", false));
    assert_int_equal(info_about("fresh").param_count, 3);

    assert_fails(offer("a.>", "", false), GB_ERROR_INVALID_ARGUMENT, "ID");
    assert_fails(offer("odd", "int int int", false), GB_ERROR_INVALID_ARGUMENT, "signature");
}

static void an_offered_kernel_may_work_out_its_own_range(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    assert_ok(offer("number", test_kernels[KERNEL_NUMBER].signature, false));
    const gb_kernel_info scan = info_about("scan/u32");
    assert_ok(gb_kernel_remove(runtime, "scan/u32"));
    assert_ok(offer("scan/u32", scan.signature, true));

    gb_buffer *numbers = new_buffer(BYTES);
    gb_buffer *sums = new_buffer(2 * (uint64_t)BYTES);
    assert_fails(
        gb_run(runtime, "number", gb_range_auto(), GB_ARGS(gb_arg_buffer(numbers), gb_arg_u32(1))),
        GB_ERROR_INVALID_ARGUMENT, "range");
    assert_int_equal(machine->launches, 0);
    assert_ok(gb_run(runtime, "number", NUMBERS(numbers)));
    assert_ok(gb_run(runtime, "scan/u32", gb_range_auto(),
                     GB_ARGS(gb_arg_buffer(numbers), gb_arg_buffer(sums))));
    assert_int_equal(machine->latest.grid.dimensions, 0);
    assert_int_equal(((uint64_t *)contents_of(sums))[WORDS - 1], WORDS * (WORDS + 1) / 2);
}

static void a_kernel_that_a_device_lacks_runs_elsewhere_until_it_has_it(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    gb_kernel *ours = register_test_kernel(KERNEL_NUMBER, "ours");
    gb_kernel *differing = register_test_kernel(KERNEL_NUMBER, "blend");
    gb_buffer *buffer = new_buffer(BYTES);
    assert_ok(gb_kernel_prepare(ours, NULL));
    assert_fails(gb_kernel_prepare(ours, "cluster"), GB_ERROR_NOT_FOUND, "ours");
    assert_fails(run_on("cluster", ours, NUMBERS(buffer)), GB_ERROR_NOT_FOUND, "ours");
    assert_fails(run_on("cluster", differing, NUMBERS(buffer)), GB_ERROR_MISMATCH,
                 "there it takes");
    assert_ok(run_on(NULL, ours, NUMBERS(buffer)));
    assert_ok(run_on(NULL, differing, NUMBERS(buffer)));
    assert_int_equal(machine->loads, 2);

    teach("ours", KERNEL_NUMBER);
    announce(machine, .presence = GB_PRESENCE_SERVING);
    assert_ok(run_on("cluster", ours, NUMBERS(buffer)));
}

static void a_private_kernel_is_never_asked_for_by_its_id(void **state)
{
    (void)state;
    far_machine *machine = start_cluster("", 1);
    const gb_variant_desc variant = test_variant(KERNEL_NUMBER, GB_VARIANT_C_FUNCTION);
    gb_kernel *kernel = NULL;
    assert_ok(gb_kernel_register(runtime,
                                 GB_DESC(gb_kernel_desc, .id = "number", .flags = GB_KERNEL_PRIVATE,
                                         .signature = test_kernels[KERNEL_NUMBER].signature,
                                         GB_VARIANTS(&variant)),
                                 &kernel));
    assert_fails(run_on("cluster", kernel, NUMBERS(new_buffer(BYTES))), GB_ERROR_NO_DEVICE,
                 "no variant");
    assert_int_equal(machine->loads, 0);
}

static void a_full_runtime_gives_the_place_of_a_machine_that_has_gone_to_another(void **state)
{
    (void)state;
    far_machine *machines = start_cluster("", 63);
    assert_fails(far_add(&site, "late", GB_DEVICE_CPU), GB_ERROR_LIMIT, "64 devices");
    gb_buffer *buffer = new_buffer(BYTES);
    assert_string_equal(ran_on(start_number("name:w62", buffer, 1)), "cluster:62");
    assert_int_equal(machines[61].opens, 0);

    const char *old_name = info_of(device_of("cluster:62")).name;
    const gb_backend_device_desc late = far_describe("late", GB_DEVICE_DISCRETE_GPU);
    const gb_device_news news = {.presence = GB_PRESENCE_SERVING, .successor = &late};
    assert_fails(try_news(&machines[62], news), GB_ERROR_INVALID_ARGUMENT, "gone");
    bury(&machines[62]);
    assert_ok(try_news(&machines[62], news));
    revive(&machines[62]);
    assert_string_equal(ran_on(start_blend("name:late", buffer, new_buffer(BYTES), 1)),
                        "cluster:62");
    assert_ptr_equal(device_of("gpu"), device_of("cluster:62"));
    assert_string_equal(old_name, "w62");
    assert_numbered(buffer, 1);
}

int run_joining_tests(void)
{
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(selectors_and_a_policy_name_a_backend_that_comes_later),
        CLUSTER_TEST(a_backend_may_join_a_runtime_that_leaves_out_the_cpu),
        CLUSTER_TEST(a_signature_is_enough_for_a_kernel_that_a_device_knows),
        CLUSTER_TEST(an_offer_gives_way_to_the_application),
        CLUSTER_TEST(an_offered_kernel_may_work_out_its_own_range),
        CLUSTER_TEST(a_kernel_that_a_device_lacks_runs_elsewhere_until_it_has_it),
        CLUSTER_TEST(a_private_kernel_is_never_asked_for_by_its_id),
        CLUSTER_TEST(a_full_runtime_gives_the_place_of_a_machine_that_has_gone_to_another),
    };
    return cmocka_run_group_tests_name("joining", tests, NULL, NULL);
}
