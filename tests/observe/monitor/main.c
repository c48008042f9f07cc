/* The resource monitor's tests. */
#include "observe/monitor/fixture.h"

int main(int argc, char **argv)
{
    if (argc == 3) {
        return run_monitored_child(argv[1], argv[2]);
    }
    return run_sampling_tests() + run_finding_tests() + run_file_tests() + run_running_tests();
}
