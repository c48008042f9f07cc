/* Tenants' quotas, and what one sees of another's memory. Defining a tenant makes all later work
 * take turns, so these come last. */
#include "conformance/conformance.h"

/* No multiple of the 4 bytes that some drivers fill at a time. */
enum { WORDS = 4096, BYTES = 4 * WORDS, ODD_BYTES = BYTES - 3, QUOTA_BYTES = 2 * BYTES };

static void define_tenants(void)
{
    assert_ok(gb_tenant_define(runtime, GB_DESC(gb_tenant_desc, .name = "bound", .weight = 1,
                                                .memory_quota_bytes = QUOTA_BYTES)));
    assert_ok(gb_tenant_define(runtime, GB_DESC(gb_tenant_desc, .name = "free", .weight = 1)));
}

static gb_status number_for(const char *tenant, uint32_t flags, gb_buffer *target, uint64_t count,
                            uint32_t first)
{
    return gb_launch(kernel_of(KERNEL_NUMBER),
                     GB_DESC(gb_launch_desc, .flags = flags, .device = here, .tenant = tenant,
                             .range = gb_range_1d(count)),
                     GB_ARGS(gb_arg_output(target), gb_arg_u32(first)), NULL);
}

static uint64_t charged_to(const char *tenant)
{
    uint64_t size_bytes = 0;
    assert_ok(gb_tenant_get_memory(device_of(here), tenant, &size_bytes));
    return size_bytes;
}

static void a_tenant_works_through_more_than_its_quota_and_loses_nothing(void **state)
{
    (void)state;
    define_tenants();
    gb_buffer *targets[5];
    for (uint32_t i = 0; i < 2 * COUNT_OF(targets); i++) {
        gb_buffer **target = &targets[i % COUNT_OF(targets)];
        const bool is_new = i < COUNT_OF(targets);
        *target = is_new ? new_buffer(BYTES) : *target;
        assert_ok(number_for("bound", is_new ? 0 : GB_LAUNCH_TRANSACTIONAL, *target, WORDS, i));
        assert_in_range(charged_to("bound"), 0, QUOTA_BYTES);
    }
    gb_buffer *large = new_buffer(3 * (uint64_t)BYTES);
    assert_fails(number_for("bound", 0, large, WORDS, 1), GB_ERROR_QUOTA, "over its quota");
    assert_ok(number_for("free", GB_LAUNCH_WAIT, large, 3 * (uint64_t)WORDS, 2));
    assert_numbered(large, 2);
    for (uint32_t i = 0; i < COUNT_OF(targets); i++) {
        assert_numbered(targets[i], i + COUNT_OF(targets));
    }
    assert_in_range(charged_to("bound"), BYTES, QUOTA_BYTES);
    buffers_release_all();
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    assert_int_equal(charged_to("bound") + charged_to("free"), 0);
}

static void an_output_that_is_written_in_part_shows_nothing_of_another_tenants(void **state)
{
    (void)state;
    define_tenants();
    gb_buffer *secret = new_buffer(BYTES);
    assert_ok(number_for("free", GB_LAUNCH_WAIT, secret, WORDS, 0xa5a50101));
    assert_ok(give_up(secret));
    gb_buffer *target = new_buffer(ODD_BYTES);
    assert_ok(number_for("bound", GB_LAUNCH_WAIT, new_view(target, 0, BYTES - 4), 1, 0));
    assert_all_bytes(contents_of(target), 0, ODD_BYTES);
}

int run_tenant_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_output_that_is_written_in_part_shows_nothing_of_another_tenants),
        TEST(a_tenant_works_through_more_than_its_quota_and_loses_nothing),
    };
    return cmocka_run_group_tests_name("tenants", tests, NULL, NULL);
}
