/* Real launches and buffers in runtimes that share a ledger. */
#include "share/ledger/members.h"

#include <unistd.h>

static const member_desc with_quota = {
    .policy = "tenants: [{name: a, weight: 3, memory_quota: 3MiB}, {name: b, memory_quota: 3MiB}]"};

static atomic_bool is_gate_open;
static atomic_uint entries;

static gb_status do_nothing(const gb_call *call)
{
    (void)call;
    return GB_OK;
}

static gb_status wait_at_gate(const gb_call *call)
{
    (void)call;
    entries++;
    while (!is_gate_open) {
        gbi_sleep_ns(100 * US);
    }
    return GB_OK;
}

static gb_kernel *new_kernel(member *who, const char *signature, gb_kernel_function function)
{
    static int count;
    const char *id = formatted("k%d", count++);
    gb_kernel *kernel = NULL;
    const gb_variant_desc *variant =
        GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION, .function = function);
    assert_ok(gb_kernel_register(who->runtime,
                                 GB_DESC(gb_kernel_desc, .id = id, .signature = signature,
                                         .variants = &variant, .variant_count = 1),
                                 &kernel));
    return kernel;
}

static gb_event *start(gb_kernel *kernel, const char *tenant, gb_priority priority)
{
    gb_event *event = NULL;
    assert_ok(gb_launch(kernel,
                        GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_NO_BLOCK,
                                .range = gb_range_1d(1), .tenant = tenant, .priority = priority),
                        NULL, 0, &event));
    return event;
}

/* The CPU holds the buffer for the tenant until it is released. */
static gb_status use_memory(member *who, const char *tenant, uint64_t size_bytes,
                            gb_buffer **buffer)
{
    assert_ok(gb_buffer_create(who->runtime, size_bytes, buffer));
    gb_kernel *kernel = new_kernel(who, "global uint *data", do_nothing);
    const gb_arg arg = gb_arg_buffer(*buffer);
    gb_event *event = NULL;
    GBI_TRY(gb_launch(kernel, GB_DESC(gb_launch_desc, .range = gb_range_1d(1), .tenant = tenant),
                      &arg, 1, &event));
    return gb_event_wait(event, PATIENCE_NS);
}

static void a_quota_holds_across_runtimes_and_fails_that_tenant_alone(void **state)
{
    (void)state;
    member *first = join(with_quota);
    member *second = join(with_quota);
    gb_buffer *held = NULL;
    gb_buffer *other = NULL;
    assert_ok(use_memory(first, "a", 2 * MIB, &held));
    assert_fails(use_memory(second, "a", 2 * MIB, &other), GB_ERROR_QUOTA, "other processes");
    assert_ok(use_memory(second, "b", 2 * MIB, &other));
    assert_ok(use_memory(second, "a", MIB, &other));
    assert_ok(gb_buffer_release(held));
    assert_ok(use_memory(second, "a", 2 * MIB, &other));
}

static void the_listing_says_who_uses_what(void **state)
{
    (void)state;
    member *viewer = join_plainly();
    member *who = join(with_quota);
    gb_buffer *held = NULL;
    assert_ok(use_memory(who, "a", MIB, &held));
    gb_event *event = start(new_kernel(who, "", wait_at_gate), "a", GB_PRIORITY_HIGH);
    while (entries == 0) {
        gbi_sleep_ns(100 * US);
    }
    const listing *all = list_of(viewer);
    const bool is_own = list_of(who)->entries[0].is_own;
    is_gate_open = true;
    assert_ok(gb_event_wait(event, PATIENCE_NS));

    const gb_ledger_entry *entry = &all->entries[0];
    assert_int_equal(all->count, 1);
    assert_int_equal(entry->struct_size, sizeof *entry);
    assert_int_equal(entry->process_id, getpid());
    assert_string_equal(entry->program, "test-share-ledger-launches");
    assert_string_equal(entry->tenant, "a");
    assert_ptr_equal(entry->device, gb_device_get(viewer->runtime, 0));
    assert_int_equal(entry->memory_bytes, MIB);
    assert_int_equal(entry->weight, 3);
    assert_int_equal(entry->priority, GB_PRIORITY_HIGH);
    assert_int_equal(entry->running, 1);
    assert_true(is_own && !entry->is_own && !entry->is_waiting);

    gb_tenant_info info = {.struct_size = sizeof info};
    assert_ok(gb_tenant_get_info(who->runtime, "a", &info));
    assert_true(info.device_ns > entry->device_ns);
    assert_int_equal(list_of(viewer)->entries[0].device_ns, info.device_ns);
}

static void launches_of_every_priority_all_finish_beside_each_other(void **state)
{
    (void)state;
    enum { MEMBERS = 3, LAUNCHES = 300 };
    member *all[MEMBERS];
    gb_kernel *kernels[MEMBERS];
    for (int i = 0; i < MEMBERS; i++) {
        all[i] = join(with_quota);
        kernels[i] = new_kernel(all[i], "", do_nothing);
    }
    for (int i = 0; i < MEMBERS * LAUNCHES; i++) {
        gb_event_release(start(kernels[i % MEMBERS], "a", (gb_priority)(1 + i % 5)));
    }
    for (int i = 0; i < MEMBERS; i++) {
        gb_tenant_info info = {.struct_size = sizeof info};
        assert_ok(gb_runtime_wait(all[i]->runtime, PATIENCE_NS));
        assert_ok(gb_tenant_get_info(all[i]->runtime, "a", &info));
        assert_int_equal(info.launches, LAUNCHES);
    }
}

/* Another member has every core, at a priority that this one's launch never goes ahead of. */
static void a_launch_that_waits_for_another_member_can_be_cancelled(void **state)
{
    (void)state;
    member *holder = join_plainly();
    member *who = join((member_desc){.policy = "sharing: {least_share: 0%}"});
    gb_kernel *kernel = new_kernel(who, "", do_nothing);
    lock_member(holder);
    for (uint32_t i = 0; i < gbi_cpu_count(); i++) {
        ask(new_hand(holder, CPU, NULL, GB_PRIORITY_URGENT));
    }
    unlock_member(holder);
    const uint64_t began_ns = gbi_now_ns();
    gb_event *cancelled = start(kernel, NULL, GB_PRIORITY_LOW);
    gb_event *patient = start(kernel, NULL, GB_PRIORITY_LOW);
    assert_ok(gb_event_cancel(cancelled));
    const gb_status status = gb_event_wait(cancelled, PATIENCE_NS);
    const bool has_lapsed = gbi_now_ns() - began_ns >= 500 * MS;
    assert_true(status == GB_ERROR_CANCELLED || has_lapsed);
    part(holder);
    assert_ok(gb_event_wait(patient, PATIENCE_NS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MEMBERS_TEST(a_quota_holds_across_runtimes_and_fails_that_tenant_alone),
        MEMBERS_TEST(the_listing_says_who_uses_what),
        MEMBERS_TEST(launches_of_every_priority_all_finish_beside_each_other),
        MEMBERS_TEST(a_launch_that_waits_for_another_member_can_be_cancelled),
    };
    test_without_huge_pages();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
