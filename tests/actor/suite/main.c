/* Holds the rings of one device, in one mode, to the promises of the public API. */
#include "actor/suite/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: test-actor-suite SELECTOR resident|batched [PATTERN] [OPTION]... [KEY=VALUE]...\n"
    "  --c-handlers        C functions, in place of portable source\n"
    "  --other SELECTOR    where rings move to, and where their ports lead (default: cpu)\n"
    "  --patience SECONDS  when a wait counts as a hang\n"
    "  KEY=VALUE           a policy key, such as rings.grid_size=3\n"
    "GPUBRIDGE_TEST_HUGE=1 sends the full ten million messages on any device.\n";

suite_options options = {.other = "cpu"};
gb_device_info tested = {.struct_size = sizeof tested};
const char *here;
uint64_t patience = PATIENCE_NS;

static bool read_options(int count, char **arguments)
{
    if (count < 3) {
        return false;
    }
    options.arguments = arguments;
    options.selector = arguments[1];
    options.mode =
        strcmp(arguments[2], "batched") == 0 ? GB_RING_MODE_BATCHED : GB_RING_MODE_RESIDENT;
    for (int i = 3; i < count; i++) {
        const char *word = arguments[i];
        if (strcmp(word, "--c-handlers") == 0) {
            options.has_c_handlers = true;
        } else if (strcmp(word, "--other") == 0 && i + 1 < count) {
            options.other = arguments[++i];
        } else if (strcmp(word, "--child") == 0 && i + 1 < count) {
            options.child = arguments[++i];
        } else if (strcmp(word, "--patience") == 0 && i + 1 < count) {
            patience = strtoull(arguments[++i], NULL, 10) * 1000 * MILLISECOND;
        } else if (word[0] == '-') {
            return false;
        } else if (strchr(word, '=') == NULL) {
            cmocka_set_test_filter(word);
        }
    }
    return patience != 0 &&
           (options.mode == GB_RING_MODE_BATCHED || strcmp(arguments[2], "resident") == 0);
}

static void a_device_with_no_live_memory_refuses_a_resident_ring(void **state)
{
    (void)state;
    gb_ring *ring = NULL;
    assert_fails(try_ring((gb_ring_desc){0}, &ring), GB_ERROR_UNSUPPORTED, "resident");
    assert_null(ring);
}

/* cmocka does not count a failure in a group's teardown, so this is a test of its own. */
static void the_device_ends_idle_with_its_memory_given_back(void **state)
{
    (void)state;
    assert_int_equal(info_of(device_of(here)).queue_depth, 0);
    assert_int_equal(pool_of(here).used_bytes, 0);
}

static bool run_groups(void)
{
    if (options.mode == GB_RING_MODE_RESIDENT && tested.kind != GB_DEVICE_CPU &&
        (tested.capabilities & GB_CAP_LIVE_MEMORY) == 0) {
        const struct CMUnitTest only[] = {
            TEST(a_device_with_no_live_memory_refuses_a_resident_ring)};
        return cmocka_run_group_tests(only, NULL, NULL) == 0;
    }
    int (*const groups[])(void) = {run_actor_tests,     run_refusal_tests, run_result_tests,
                                   run_interrupt_tests, run_route_tests,   run_model_tests,
                                   run_traffic_tests,   run_lease_tests,   run_store_tests,
                                   run_part_tests,      run_process_tests};
    bool failed = false;
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        failed |= groups[i]() != 0;
    }
    const struct CMUnitTest last[] = {TEST(the_device_ends_idle_with_its_memory_given_back)};
    return cmocka_run_group_tests(last, NULL, NULL) == 0 && !failed;
}

int main(int argc, char **argv)
{
    if (!read_options(argc, argv)) {
        fputs(usage, stderr);
        return 2;
    }
    use_runtime(0, NULL);
    tested = info_of(device_of(options.selector));
    here = tested.selector;
    if (options.child != NULL) {
        act_as_child(options.child);
    }
    printf("%s is %s\n", here, tested.name);
    const bool passed = run_groups();
    if (gb_runtime_destroy(runtime) != GB_OK) {
        fprintf(stderr, "%s\n", gb_last_error());
        return 1;
    }
    return !passed;
}
