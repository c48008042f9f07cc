/* Runs every group of the suite on one device. */
#include "conformance/conformance.h"

#include <stdio.h>
#include <string.h>

gb_device_info tested = {.struct_size = sizeof tested};
const char *here;
bool is_remote;
runtime_maker make_runtime;

int clean_up(void **state)
{
    (void)state;
    buffers_release_all();
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    scratch_free_all();
    return 0;
}

void mend_after_refusal(gb_buffer *buffer, const void *bytes)
{
    if (is_remote) {
        uint8_t byte = 0;
        assert_status(gb_buffer_read(buffer, 0, &byte, 1), GB_ERROR_DEPENDENCY);
        assert_ok(gb_buffer_write(buffer, 0, bytes, gb_buffer_size(buffer)));
    }
}

bool done_or_refused(gb_status status)
{
    if (status == GB_ERROR_LIMIT || status == GB_ERROR_OUT_OF_MEMORY ||
        status == GB_ERROR_UNSUPPORTED || status == GB_ERROR_NO_DEVICE) {
        assert_true(strlen(gb_last_error()) > 0);
        print_message("Refused: %s\n", gb_last_error());
        return false;
    }
    assert_ok(status);
    return true;
}

/* cmocka does not count a failure in a group's teardown, so this is a test of its own. */
static void the_device_ends_idle_with_its_memory_given_back(void **state)
{
    (void)state;
    assert_int_equal(info_of(device_of(here)).queue_depth, 0);
    assert_int_equal(pool_of(here).used_bytes, 0);
}

void register_common_kernels(void)
{
    for (test_kernel_index index = 0; index < KERNEL_COUNT; index++) {
        kernel_of(index);
    }
    failing_kernel();
}

void register_all_kernels(void)
{
    register_common_kernels();
    register_test_kernel(KERNEL_BLEND, "cold");
    register_test_kernel(KERNEL_BROKEN, "broken-too");
    register_plans();
    register_portable_kernels();
    register_tallies();
}

int run_suite(runtime_maker maker, const char *selector, const char *choice)
{
    make_runtime = maker;
    gb_device *device = NULL;
    if (make_runtime(NULL, &runtime) != GB_OK ||
        gb_device_find(runtime, selector, &device) != GB_OK ||
        gb_device_get_info(device, &tested) != GB_OK) {
        fprintf(stderr, "%s\n", gb_last_error());
        gb_runtime_destroy(runtime);
        return 2;
    }
    here = tested.selector;
    is_remote = strcmp(tested.backend, "cluster") == 0;
    if (choice != NULL && strcmp(choice, EXIT_OPTION) == 0) {
        exit_with_work_in_flight();
    } else if (choice != NULL) {
        cmocka_set_test_filter(choice);
    }
    printf("%s is %s\n", here, tested.name);

    int (*const groups[])(void) = {run_launch_tests,   run_buffer_tests,   run_event_tests,
                                   run_failure_tests,  run_plan_tests,     run_refusal_tests,
                                   run_portable_tests, run_sequence_tests, run_process_tests,
                                   run_trace_tests,    run_tenant_tests};
    bool failed = false;
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        failed |= groups[i]() != 0;
    }
    const struct CMUnitTest last[] = {TEST(the_device_ends_idle_with_its_memory_given_back)};
    failed |= cmocka_run_group_tests(last, NULL, NULL) != 0;
    if (gb_runtime_destroy(runtime) != GB_OK) {
        fprintf(stderr, "%s\n", gb_last_error());
        return 1;
    }
    return failed;
}
