/* Stalls: what is named, who is told, and every thread's stack. */
#include "observe/stall/fixture.h"

int main(int argc, char **argv)
{
    test_without_huge_pages();
    if (argc == 4) {
        return run_exiting_child(argv[1], argv[2], argv[3]);
    }
    return run_cause_tests() + run_ring_tests() + run_delivery_tests() + run_stack_tests();
}
