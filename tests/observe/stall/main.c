/* Stalls: what is named, who is told, and every thread's stack. */
#include "observe/stall/fixture.h"

int main(void)
{
    test_without_huge_pages();
    return run_cause_tests() + run_ring_tests() + run_delivery_tests() + run_stack_tests();
}
