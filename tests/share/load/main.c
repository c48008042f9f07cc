/* Outside load: its sensors, and what the runtime does about it. */
#include "share/load/fixture.h"

int main(void)
{
    test_without_huge_pages();
    const int failures =
        run_sensor_tests() + run_process_tests() + run_backoff_tests() + run_placement_tests();
    return failures + run_meter_tests() != 0;
}
