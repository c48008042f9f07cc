/* Typed pipelines. */
#ifndef TESTS_CPP_PIPELINES_HPP
#define TESTS_CPP_PIPELINES_HPP

#include "check.hpp"

using Widen = gb::Kernel<void(const int16_t *, float *, uint64_t)>;

inline Widen add_widen(const gb::Runtime &runtime)
{
    return {runtime, "widen", [](gb::Item item, const int16_t *in, float *out, uint64_t first) {
                out[item.x] = static_cast<float>(in[item.x]) + 100 * static_cast<float>(first);
            }};
}

inline void a_pipeline_runs_containers_and_functions(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    gb::Pipeline<int16_t, float> pipeline(runtime);
    pipeline
        .add(add_widen(runtime), 1, gb::batch::items(), gb::batch::results<float>(),
             gb::batch::first())
        .add(add_scale(runtime), 1, gb::batch::items(), 2.0F);
    std::vector<int16_t> samples{1, 2, 3};
    Floats levels(3);
    gb::FlowOptions options;
    options.batch_items = 2;
    EXPECT(pipeline.run(samples, levels, options).batches_delivered == 2);
    EXPECT(levels == Floats{2, 4, 406});

    int16_t next = 0;
    const auto source = [&](gb::Span<int16_t> room) -> std::optional<size_t> {
        room[0] = ++next;
        if (next == 2) {
            return std::nullopt;
        }
        return next < 4 ? 1 : 0;
    };
    levels.clear();
    pipeline.run(source, [&](gb::Span<const float> results, uint64_t first) {
        levels.insert(levels.end(), results.begin(), results.end());
        levels.push_back(static_cast<float>(first));
    });
    EXPECT(levels == Floats{2, 0, 206, 1});

    next = 0;
    levels.resize(1);
    EXPECT(pipeline.run(source, levels).items_taken == 1);
    EXPECT_REFUSED("room for only 1", pipeline.run(samples, levels));
    EXPECT_MINE(pipeline.run(samples, [](gb::Span<const float>, uint64_t) { throw Mine(); }));
    levels.resize(3);
    options.progress = [](const gb_flow_report &) { throw Mine(); };
    EXPECT_MINE(pipeline.run(samples, levels, options));
    samples = std::vector<int16_t>();
    levels = Floats();
    EXPECT(pipeline.run(samples, levels).items_delivered == 0 && !pipeline.cancel());
}

inline void a_pipeline_can_make_its_items_and_sum_them_up(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    const gb::Kernel fill(runtime, "fill", [](gb::Item item, float *out) { out[item.x] = 3; });
    const gb::Kernel<void(const float *, float *)> sum(runtime, "sum");
    gb::Pipeline<void, float> pipeline(runtime);
    pipeline.add(fill, 1, gb::batch::results<float>())
        .add(sum, gb::auto_range, gb::batch::items(), gb::batch::summary<float>());
    gb::FlowOptions options;
    options.batch_items = 4;
    Floats sums;
    const auto sink = [&](gb::Span<const float> one) {
        sums.insert(sums.end(), one.begin(), one.end());
    };
    pipeline.run(6, sink, options);
    EXPECT(sums == Floats{12, 6});
}

inline void a_pipeline_refuses_items_of_another_type(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    const Widen widen = add_widen(runtime);
    gb::Pipeline<int16_t, float> pipeline(runtime);
    EXPECT_REFUSED("parameter 0 takes elements of float, but the batch has short",
                   pipeline.add(add_scale(runtime), 1, gb::batch::items(), 2.0F));
    EXPECT_REFUSED("parameter 1 takes elements of float, but the batch has int",
                   pipeline.add(widen, 1, gb::batch::items(), gb::batch::results<int>(), 0U));
    pipeline.add(widen, 1, gb::batch::items(), gb::batch::results<float>(), 0U);
    pipeline.add(widen, 1, gb::batch::items(1), gb::batch::results<float[2]>(), 0U);
    std::vector<int16_t> samples(1);
    Floats levels(1);
    EXPECT_REFUSED("results have 8 bytes, but have 4", pipeline.run(samples, levels));
}

#endif
