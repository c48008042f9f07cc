/* What the balancer learns, and what it does with launches that wait. */
#include "lessons.h"

int main(void)
{
    return run_model_tests() + run_window_tests() + run_priority_tests();
}
