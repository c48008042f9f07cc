/* What a garbage-collected language needs around a mapping. */
#include "sim/machine.h"

#include <string.h>

enum { WORDS = 1 << 20, BYTES = 4 * WORDS };

static void kept_pages_outlive_their_buffer_and_their_runtime(void **state)
{
    (void)state;
    gb_runtime *own = NULL;
    gb_policy *policy = NULL;
    gb_buffer *buffer = NULL;
    gb_pages *pages[2];
    void *address = NULL;
    assert_ok(gb_policy_parse("backends: [cpu]", &policy));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &own));
    gb_policy_destroy(policy);
    assert_ok(gb_buffer_create(own, BYTES, &buffer));
    assert_int_equal(gb_buffer_keep_pages(buffer, &pages[0]), GB_ERROR_INVALID_ARGUMENT);
    assert_null(pages[0]);

    assert_ok(gb_buffer_map(buffer, GB_READ_WRITE, &address));
    assert_ok(gb_buffer_keep_pages(buffer, &pages[0]));
    assert_ok(gb_buffer_keep_pages(buffer, &pages[1]));
    assert_ok(gb_runtime_destroy(own));
    gb_pages_release(pages[0]);
    assert_int_equal(((volatile char *)memset(address, 7, BYTES))[BYTES - 1], 7);
    gb_pages_release(pages[1]);
}

static void *address_of(gb_buffer *buffer, gb_pages **pages)
{
    void *address = NULL;
    assert_ok(gb_buffer_map(buffer, GB_READ_WRITE, &address));
    assert_ok(gb_buffer_keep_pages(buffer, pages));
    assert_ok(gb_buffer_release(buffer));
    return address;
}

static void kept_pages_go_to_no_other_buffer_until_they_are_released(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    gb_pages *pages[3];
    void *addresses[3];
    for (int i = 0; i < 3; i++) {
        gb_buffer *buffer = NULL;
        if (i == 2) {
            gb_pages_release(pages[0]);
        }
        assert_ok(gb_buffer_create(runtime, BYTES, &buffer));
        addresses[i] = address_of(buffer, &pages[i]);
    }
    assert_ptr_not_equal(addresses[1], addresses[0]);
    assert_ptr_equal(addresses[2], addresses[0]);
    gb_pages_release(pages[1]);
    gb_pages_release(pages[2]);
}

static void only_work_behind_the_callers_mapping_fails_the_check(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    gb_buffer *mapped = new_wrap(numbers_from(1, 4), 16, GB_READ_WRITE);
    gb_pages *pages = NULL;
    void *address = NULL;
    assert_ok(gb_buffer_map(mapped, GB_READ_WRITE, &address));
    assert_ok(gb_buffer_keep_pages(mapped, &pages));
    assert_null(pages);

    gb_event *unrelated = start_blend("sim", new_buffer(16), new_buffer(16), 0);
    assert_ok(gb_runtime_check_mappings(runtime, NULL));
    gb_event *behind = start_blend("sim", mapped, new_buffer(16), 0);
    assert_ok(gb_runtime_check_mappings(runtime, unrelated));
    assert_int_equal(gb_runtime_check_mappings(runtime, behind), GB_ERROR_BUSY);
    assert_int_equal(gb_runtime_check_mappings(runtime, NULL), GB_ERROR_BUSY);
    assert_ok(gb_buffer_unmap(mapped));
    assert_ok(gb_runtime_check_mappings(runtime, behind));
    assert_ok(finish(unrelated));
    assert_ok(finish(behind));
}

static void one_mapping_is_checked_apart_from_the_threads_others(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    gb_buffer *first = new_buffer(16);
    gb_buffer *second = new_buffer(16);
    gb_buffer *between = new_buffer(16);
    void *address = NULL;
    assert_ok(gb_buffer_map(first, GB_READ_WRITE, &address));
    assert_ok(gb_buffer_map(second, GB_READ_WRITE, &address));
    gb_event *direct = start_blend("sim", first, between, 0);
    gb_event *indirect = start_blend("sim", between, new_buffer(16), 0);
    gb_event *other = start_blend("sim", second, new_buffer(16), 0);

    assert_int_equal(gb_buffer_check_mapping(first, direct), GB_ERROR_BUSY);
    assert_int_equal(gb_buffer_check_mapping(first, indirect), GB_ERROR_BUSY);
    assert_ok(gb_buffer_check_mapping(first, other));
    assert_ok(gb_buffer_check_mapping(second, indirect));
    assert_ok(gb_buffer_check_mapping(between, indirect));
    assert_int_equal(gb_buffer_check_mapping(first, NULL), GB_ERROR_INVALID_ARGUMENT);
    assert_ok(gb_event_cancel(other));
    assert_ok(gb_buffer_check_mapping(second, other));

    assert_ok(gb_buffer_unmap(first));
    assert_ok(gb_buffer_unmap(second));
    assert_ok(finish(direct));
    assert_ok(finish(indirect));
    assert_int_equal(finish(other), GB_ERROR_CANCELLED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(kept_pages_outlive_their_buffer_and_their_runtime),
        TEST(kept_pages_go_to_no_other_buffer_until_they_are_released),
        TEST(only_work_behind_the_callers_mapping_fails_the_check),
        TEST(one_mapping_is_checked_apart_from_the_threads_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
