/* Traces on the CPU and simulated devices. tests/conformance has them on each real backend. */
#include "observe/trace/fixture.h"

#include <string.h>

int main(int argc, char **argv)
{
    test_without_huge_pages();
    if (argc == 4 && strcmp(argv[1], CHILD_OPTION) == 0) {
        end_without_destroying(argv[2], argv[3]);
    }
    return run_launch_tests() + run_file_tests() + run_control_tests() != 0;
}
