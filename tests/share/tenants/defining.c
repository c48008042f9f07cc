/* Tenants are defined, changed, listed and removed, from code and from the policy. */
#include "cast.h"

#include <stdio.h>
#include <string.h>

#define LONGEST "123456789012345678901234567890123456789012345678901234567890123"

static void a_tenant_has_the_settings_that_it_was_last_given(void **state)
{
    (void)state;
    start_ready("");
    assert_int_equal(tenant_info(GB_DEFAULT_TENANT).weight, 1);
    assert_ok(DEFINE("a", .weight = 3, .memory_quota_bytes = MIB, .max_queued = 7,
                     .priority = GB_PRIORITY_LOW));
    gb_tenant_info info = tenant_info("a");
    assert_string_equal(info.name, "a");
    assert_int_equal(info.weight, 3);
    assert_int_equal(info.memory_quota_bytes, MIB);
    assert_int_equal(info.max_queued, 7);
    assert_string_equal(gb_priority_name(info.priority), "low");

    assert_ok(run_number_for("a", NULL, new_buffer(KIB), 0));
    assert_ok(DEFINE("a", .weight = 2));
    info = tenant_info("a");
    assert_int_equal(info.weight, 2);
    assert_int_equal(info.memory_quota_bytes + info.max_queued, 0);
    assert_null(gb_priority_name(info.priority));
    assert_int_equal(info.launches, 1);
    assert_int_equal(info.queued, 0);
    assert_int_equal(info.memory_bytes, KIB);
}

static void a_bad_definition_is_refused_and_changes_nothing(void **state)
{
    (void)state;
    start_ready("");
    assert_ok(DEFINE("a", .weight = 3));
    const gb_status invalid = GB_ERROR_INVALID_ARGUMENT;
    assert_fails(DEFINE("a", .weight = 0), invalid, "tenant 'a': gb_tenant_desc.weight is 0");
    assert_fails(DEFINE("a", .weight = GB_MAX_TENANT_WEIGHT + 1), invalid, "from 1 to 1000000");
    assert_fails(DEFINE("a", .weight = 1, .priority = GB_PRIORITY_MAX_ENUM), invalid,
                 "no gb_priority");
    assert_fails(DEFINE(NULL, .weight = 1), invalid, "name is NULL");
    assert_fails(DEFINE("", .weight = 1), invalid, "cannot be empty");
    assert_fails(DEFINE("a\n", .weight = 1), invalid, "control character");
    assert_fails(DEFINE(LONGEST "4", .weight = 1), invalid, "at most 63");
    assert_fails(gb_tenant_define(runtime, NULL), invalid, "`desc` is NULL");
    assert_int_equal(gb_tenant_count(runtime), 2);
    assert_int_equal(tenant_info("a").weight, 3);
}

static void a_bad_policy_is_refused_with_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"tenants:\n- name: a\n  weight: 0",
         ":3: tenants[0].weight: '0' is out of range; write 1 to"},
        {"tenants: [{name: a, weight: -1}]", "'-1' is not a whole number"},
        {"tenants: [{name: a, weight: 0.5}]", "'0.5' is not a whole number"},
        {"tenants: [{weight: 2}]", "`name` is missing"},
        {"tenants: [{name: " LONGEST "4}]", "at most 63"},
        {"tenants: [{name: a, memory_quota: 0}]", "tenants[0].memory_quota: '0' is out of range"},
        {"tenants: [{name: a, max_queued: 0}]", "tenants[0].max_queued: '0' is out of range"},
        {"tenants: [{name: a, priority: top}]", "not one of auto, background, low"},
        {"tenants:\n- name: a\n- name: b\n- name: a", ":4: tenants[2].name: 'a' is listed twice"},
        {"tenants: [{name: a}]\nsharing: {tenant: b}",
         ":2: sharing.tenant: there is no tenant 'b'; add it to `tenants`, or write one of "
         "'default', 'a'"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gb_policy *policy = NULL;
        assert_fails(gb_policy_parse(cases[i][0], &policy), GB_ERROR_POLICY, cases[i][1]);
    }
}

static void any_printable_name_survives_a_policy_being_written_out(void **state)
{
    (void)state;
    gb_policy *policy = NULL;
    char text[8192];
    size_t length = 0;
    assert_ok(
        gb_policy_parse("tenants: [{name: '<b> \"x\\\": #é'}, {name: '" LONGEST "'}]", &policy));
    assert_ok(gb_policy_format(policy, text, sizeof text, &length));
    gb_policy_destroy(policy);
    assert_in_range(length, 1, sizeof text - 1);
    start_ready(text);
    assert_ok(run_number_for("<b> \"x\\\": #é", NULL, new_buffer(KIB), 0));
    assert_string_equal(tenant_info(LONGEST).name, LONGEST);
}

static void an_unknown_tenant_is_refused_with_the_known_ones(void **state)
{
    (void)state;
    start_ready("tenants: [{name: web}, {name: batch}]");
    const char *words = "there is no tenant 'Web'";
    gb_buffer *target = new_buffer(KIB);
    gb_tenant_info info = {.struct_size = sizeof info};
    assert_fails(run_number_for("Web", NULL, target, 1), GB_ERROR_NOT_FOUND, words);
    assert_contains(gb_last_error(), "'batch', 'default', 'web'");
    assert_fails(run_number_for("Web", NULL, new_buffer(0), 1), GB_ERROR_NOT_FOUND, words);
    assert_fails(gb_tenant_get_info(runtime, "Web", &info), GB_ERROR_NOT_FOUND, words);
    assert_fails(gb_tenant_remove(runtime, "Web"), GB_ERROR_NOT_FOUND, words);
    assert_all_bytes(contents_of(target), 0, KIB);
}

static void thousands_of_tenants_are_found_and_listed_in_order(void **state)
{
    (void)state;
    enum { COUNT = 2000 };
    start_ready("");
    char name[16];
    for (uint32_t i = 0; i < COUNT; i++) {
        snprintf(name, sizeof name, "t%04u", i * 7 % COUNT);
        assert_ok(DEFINE(name, .weight = 1 + i * 7 % COUNT));
    }
    assert_int_equal(gb_tenant_count(runtime), COUNT + 1);
    gb_tenant_info info = {.struct_size = sizeof info};
    for (uint32_t i = 0; i < COUNT; i++) {
        assert_ok(gb_tenant_get_info_at(runtime, i + 1, &info));
        assert_int_equal(tenant_info(info.name).weight, i + 1);
    }
    assert_fails(gb_tenant_get_info_at(runtime, COUNT + 1, &info), GB_ERROR_NOT_FOUND, "has 2001");
    assert_fails(gb_tenant_remove(runtime, "t1500x"), GB_ERROR_NOT_FOUND, "'t1500', 't1501'");
}

static void work_that_names_no_tenant_is_the_policys_tenants(void **state)
{
    (void)state;
    start_ready("tenants: [{name: a}, {name: default, weight: 5}]\nsharing: {tenant: a}");
    assert_ok(run_number_for(NULL, NULL, new_buffer(KIB), 0));
    assert_int_equal(tenant_info("a").launches, 1);
    assert_int_equal(tenant_info("default").launches, 0);
    assert_int_equal(tenant_info("default").weight, 5);
    assert_fails(change_policy("tenants", "[]"), GB_ERROR_POLICY, "there is no tenant 'a'");

    assert_ok(change_policy("sharing.tenant", "default"));
    assert_ok(change_policy("tenants", "[]"));
    assert_ok(run_number_for(NULL, NULL, new_buffer(KIB), 0));
    assert_int_equal(tenant_info("default").launches, 1);
    assert_int_equal(tenant_info("default").weight, 1);
    assert_int_equal(gb_tenant_count(runtime), 1);
}

static void a_definition_lasts_until_the_policys_entry_changes(void **state)
{
    (void)state;
    start_ready("tenants: [{name: both, weight: 2}, {name: listed}]");
    assert_ok(DEFINE("both", .weight = 3));
    assert_ok(DEFINE("defined", .weight = 4));
    assert_ok(change_policy("tenants", "[{name: both, weight: 2}, {name: new, weight: 6}]"));
    assert_int_equal(tenant_info("both").weight, 3);
    assert_int_equal(tenant_info("defined").weight, 4);
    assert_int_equal(tenant_info("new").weight, 6);
    assert_status(run_number_for("listed", NULL, new_buffer(KIB), 0), GB_ERROR_NOT_FOUND);
    assert_fails(gb_tenant_remove(runtime, "both"), GB_ERROR_INVALID_ARGUMENT, "the policy lists");
    assert_fails(gb_tenant_remove(runtime, "default"), GB_ERROR_INVALID_ARGUMENT,
                 "cannot be removed");

    assert_ok(change_policy("tenants", "[{name: both, weight: 7}, {name: defined}]"));
    assert_int_equal(tenant_info("both").weight, 7);
    assert_int_equal(tenant_info("defined").weight, 1);
    assert_ok(change_policy("tenants", "[]"));
    assert_int_equal(tenant_info("both").weight, 7);
    assert_ok(gb_tenant_remove(runtime, "both"));
    assert_int_equal(gb_tenant_count(runtime), 2);
}

static void a_removed_tenants_work_goes_on(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    assert_ok(DEFINE("a", .weight = 1, .memory_quota_bytes = KIB));
    sim_hold(gpu, SIM_LAUNCH);
    gb_buffer *targets[] = {new_buffer(KIB), new_buffer(KIB)};
    start_number_for("a", "sim", targets[0], 1);
    start_number_for("a", "sim", targets[1], 2);
    assert_ok(gb_tenant_remove(runtime, "a"));
    assert_status(run_number_for("a", "sim", new_buffer(KIB), 0), GB_ERROR_NOT_FOUND);
    assert_ok(DEFINE("a", .weight = 1));
    sim_release(gpu, SIM_LAUNCH);
    assert_numbered(targets[0], 1);
    assert_numbered(targets[1], 2);
    assert_int_equal(tenant_info("a").launches, 0);

    assert_ok(run_number_for("a", "sim", targets[0], 3));
    assert_ok(run_number_for("a", "sim", targets[1], 4));
    assert_int_equal(charged_on("sim", "a"), 2 * KIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_tenant_has_the_settings_that_it_was_last_given),
        TEST(a_bad_definition_is_refused_and_changes_nothing),
        TEST(a_bad_policy_is_refused_with_its_line),
        TEST(any_printable_name_survives_a_policy_being_written_out),
        TEST(an_unknown_tenant_is_refused_with_the_known_ones),
        TEST(thousands_of_tenants_are_found_and_listed_in_order),
        TEST(work_that_names_no_tenant_is_the_policys_tenants),
        TEST(a_definition_lasts_until_the_policys_entry_changes),
        TEST(a_removed_tenants_work_goes_on),
    };
    test_without_huge_pages();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
