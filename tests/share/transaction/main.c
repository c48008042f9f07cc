/* Runs the tests of transactional launches. */
#include "fixture.h"

int main(void)
{
    test_without_huge_pages();
    return (run_snapshot_tests() | run_outcome_tests() | run_fault_tests() | run_step_tests()) != 0;
}
