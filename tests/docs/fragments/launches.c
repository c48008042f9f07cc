/* The README's fragment, and those of the pages on launches. */
#include "docs/fixture.h"
#include "sim/machine.h"

static void readme_scales_its_samples(void **state)
{
    float samples[] = {1, 2, 3};
    const size_t n = COUNT_OF(samples);
#include "README/scale.inc"
    assert_true(samples[0] == 2 && samples[2] == 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EXAMPLE(readme_scales_its_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
