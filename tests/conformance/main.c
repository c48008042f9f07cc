/* test-conformance SELECTOR [PATTERN]: holds one device to the promises of the public API. The
 * policy comes from GPUBRIDGE_POLICY. */
#include "conformance/conformance.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        fputs("usage: test-conformance SELECTOR [PATTERN]\n", stderr);
        return 2;
    }
    return run_suite(gb_runtime_create, argv[1], argv[2]);
}
