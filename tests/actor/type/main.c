/* Actor types, with no ring. usage: test-actor-type [BACKEND] */
#include "fixture.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    char policy[sizeof PLUGIN_FOLDER + 128];
    snprintf(policy, sizeof policy, "{backends: [cpu, %s], plugins: {path: [\"%s\"]}}",
             argc > 1 ? argv[1] : "", PLUGIN_FOLDER);
    start_runtime(policy);
    const int failures = argc > 1 ? run_device_tests(argv[1])
                                  : run_registration_tests() + run_description_tests() +
                                        run_call_tests() + run_protocol_tests();
    return gb_runtime_destroy(runtime) == GB_OK && failures == 0 ? 0 : 1;
}
