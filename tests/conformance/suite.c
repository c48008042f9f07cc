/* test-conformance SELECTOR [PATTERN]: holds one device to the promises of the public API. The
 * policy comes from GPUBRIDGE_POLICY. */
#include "conformance/conformance.h"

#include <stdio.h>
#include <string.h>

gb_device_info tested = {.struct_size = sizeof tested};
const char *here;

int clean_up(void **state)
{
    (void)state;
    buffers_release_all();
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    scratch_free_all();
    return 0;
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

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        fputs("usage: test-conformance SELECTOR [PATTERN]\n", stderr);
        return 2;
    }
    gb_device *device = NULL;
    if (gb_runtime_create(NULL, &runtime) != GB_OK ||
        gb_device_find(runtime, argv[1], &device) != GB_OK ||
        gb_device_get_info(device, &tested) != GB_OK) {
        fprintf(stderr, "%s\n", gb_last_error());
        gb_runtime_destroy(runtime);
        return 2;
    }
    here = tested.selector;
    if (argc == 3 && strcmp(argv[2], EXIT_OPTION) == 0) {
        exit_with_work_in_flight();
    } else if (argc == 3) {
        cmocka_set_test_filter(argv[2]);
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
