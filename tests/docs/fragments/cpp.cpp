/* The fragments of the page on C++. */
#include "cpp/check.hpp"

#include <algorithm>
#include <iostream>

static void a_runtime_is_made(void **)
{
#include "cpp/runtime.inc"
    EXPECT(runtime.devices().size() == 1);
}

static void buffers_go_through_kernels(void **)
{
    const gb::Runtime runtime;
    const Floats samples{3, 1, 2};
#include "cpp/buffers.inc"
    EXPECT(sorted == Floats{1, 2, 3} && zeros.read()[11] == 5);

    const gb::Buffer<float> x(runtime, {1, 2});
    const gb::Buffer<float> y(runtime, 2);
#include "cpp/launches.inc"
    EXPECT(y.read() == Floats{4, 8});
#include "cpp/lambda.inc"
    EXPECT(y.read() == Floats{4, 5});
#include "cpp/flows.inc"
    EXPECT(y.read() == Floats{5, 5.5} && levels == Floats{2, 1, 2});
}

#include "cpp/classes.top"

static void actors_answer(void **)
{
    const gb::Runtime runtime;
#include "cpp/actors.inc"
    EXPECT(total == 42);
#include "cpp/classes.inc"
    EXPECT(balance == 130);
}

int main()
{
    const CMUnitTest tests[] = {TEST(a_runtime_is_made), TEST(buffers_go_through_kernels),
                                TEST(actors_answer)};
    return _cmocka_run_group_tests("cpp", tests, std::size(tests), nullptr, nullptr);
}
