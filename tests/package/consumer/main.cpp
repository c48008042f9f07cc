// Prints the library's version and the result of a kernel, through the C++ layer.
#include <gpubridge/gpubridge.hpp>

#include <cstdio>
#include <vector>

int main()
{
    gpubridge::Runtime runtime;
    gpubridge::Kernel<void(float *, float)> scale(
        runtime, "scale",
        "kernel void scale(global float *v, float k) { v[get_global_id(0)] *= k; }");
    std::vector<float> values{1, 21};
    scale(values.size(), gpubridge::wrap(runtime, values), 2.0F);
    std::printf("%s %g\n", gb_version(), static_cast<double>(values[1]));
}
