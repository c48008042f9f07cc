/* Typed buffers, wraps and mappings. */
#ifndef TESTS_CPP_BUFFERS_HPP
#define TESTS_CPP_BUFFERS_HPP

#include "check.hpp"

inline void buffers_count_in_elements(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    const gb::Buffer buffer(runtime, Floats{1, 2, 3, 4});
    EXPECT(buffer.size() == 4 && buffer.size_bytes() == 16);
    buffer.view(1, 3).write({8, 9}, 1);
    EXPECT(buffer.read() == Floats{1, 2, 8, 9});

    Floats part{6};
    buffer.write_async(part, 1).wait();
    part.resize(2);
    buffer.read_async(part, 1).wait();
    EXPECT(part == Floats{6, 8});
    part.clear();
    buffer.read_async(part).wait();
    EXPECT(gb::Buffer(runtime, part).read().empty() && gb::wrap(runtime, part).map().empty());
    EXPECT(gb::Buffer<const float>(runtime, {7}).read() == Floats{7});

    /* Each of these would wrap around to a small number of bytes. */
    constexpr size_t huge = SIZE_MAX / 4 + 2;
    EXPECT_ERROR(GB_ERROR_LIMIT, "too many", gb::Buffer<float>(runtime, huge));
    EXPECT_ERROR(GB_ERROR_LIMIT, "too many", buffer.view(huge, 1));
    EXPECT_ERROR(GB_ERROR_LIMIT, "too many", buffer.write({1}, huge));
    EXPECT_REFUSED("", buffer.write({1, 2}, 3));
}

inline void handles_pass_to_c_and_back(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    gb::Buffer<float> buffer(runtime, {1, 2, 3});
    gb_buffer *const raw = buffer.detach();
    EXPECT(!buffer && gb_buffer_size(raw) == 12);
    EXPECT_REFUSED("part of an element", gb::Buffer<double>::adopt(runtime, raw));
    const gb::Buffer<const float> constant = gb::Buffer<float>::adopt(runtime, raw);
    EXPECT(constant.handle() == raw && constant.map()[2] == 3);
}

inline void wraps_are_the_containers_own_memory(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    const gb::Kernel<void(const float *, const float *, float *)> add(runtime, "vector-add");
    const Floats input{1, 2};
    float sums[2] = {};
    add(gb::auto_range, gb::wrap(runtime, input), gb::wrap(runtime, input.data(), 2),
        gb::wrap_output(runtime, sums));
    EXPECT(sums[0] == 2 && sums[1] == 4);

    gb::Buffer<float> wrapped = gb::wrap(runtime, sums);
    EXPECT(wrapped.map_read().data() == sums);
    EXPECT_ERROR(GB_ERROR_KERNEL, "negative", add_scale(runtime)(2, wrapped, -1.0F));
    EXPECT_ERROR(GB_ERROR_DEPENDENCY, "negative", wrapped.close());
    EXPECT(!wrapped);
}

inline void a_mapping_holds_work_back_until_it_ends(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    const Scale scale = add_scale(runtime);
    const gb::Buffer<float> buffer(runtime, 2);
    {
        const gb::Mapping<float> mapping = buffer.map_overwrite();
        EXPECT(!scale.launch(2, buffer, 2.0F).wait_for(1ms) && !runtime.wait_for(0s));
        for (float &value : mapping) {
            value = 4;
        }
    }
    const gb::Mapping<const float> first = buffer.map_read();
    const gb::Mapping<const float> second = buffer.view(1, 1).map_read();
    EXPECT(first[0] == 8 && second[0] == 8);
}

inline void a_wrap_that_is_destroyed_ends_a_mapping_in_its_way(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    const gb::Kernel<void(float, const float *, float *)> saxpy(runtime, "saxpy");
    const gb::Buffer<float> x(runtime, 1);
    const gb::Mapping<float> mapping = x.map();
    mapping[0] = 3;
    Floats y{1};
    {
        gb::Buffer<float> wrapped = gb::wrap(runtime, y);
        saxpy.launch({}, 2.0F, x, wrapped);
        EXPECT_ERROR(GB_ERROR_BUSY, "mapped", wrapped.close());
        EXPECT(wrapped && mapping);
    }
    EXPECT(y[0] == 7 && !mapping);
}

#endif
