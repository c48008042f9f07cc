/* Metrics: what they count, and how they are given. */
#include "observe/metrics/fixture.h"

int main(void)
{
    test_without_huge_pages();
    return run_launch_tests() + run_party_tests() + run_text_tests();
}
