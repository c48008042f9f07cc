/* Prints the library's version and the result of a built-in kernel. */
#include <gpubridge/gpubridge.h>

#include <stdio.h>

int main(void)
{
    const float values[] = {1, 2, 39};
    float total = 0;
    gb_runtime *runtime = NULL;
    gb_buffer *x = NULL;
    gb_buffer *out = NULL;
    if (gb_runtime_create(NULL, &runtime) ||
        gb_buffer_wrap(runtime, values, sizeof values, GB_READ, &x) ||
        gb_buffer_wrap(runtime, &total, sizeof total, GB_OVERWRITE, &out) ||
        gb_run(runtime, "sum", gb_range_auto(), GB_ARGS(gb_arg_buffer(x), gb_arg_buffer(out))) ||
        gb_runtime_destroy(runtime)) {
        fprintf(stderr, "%s\n", gb_last_error());
        return 1;
    }
    printf("%s %g\n", gb_version(), total);
    return 0;
}
