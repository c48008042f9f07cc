/* Slices and turns on a device's queue. */
#include "fixture.h"

int main(void)
{
    return (run_slice_tests() | run_turn_tests() | run_fault_tests() | run_hang_tests()) != 0;
}
