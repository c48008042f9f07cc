/* Slices and turns on the CPU. */
#include "fixture.h"

int main(void)
{
    test_without_huge_pages();
    return run_box_tests() + run_turn_tests() + run_stopping_tests();
}
