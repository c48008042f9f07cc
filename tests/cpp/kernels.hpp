/* Typed kernels: their signatures, functions for the CPU, launch options and events. */
#ifndef TESTS_CPP_KERNELS_HPP
#define TESTS_CPP_KERNELS_HPP

#include "check.hpp"

struct Body {
    uint32_t id;
    float weights[2];
    double mass;
    gb::Vector<float, 3> position;
};

inline const char body_source[] = R"(
    typedef struct { uint id; float weights[2]; double mass; float3 position; } Body;
    kernel void weigh(global Body *bodies, Body more, float2 shift, local int *ids)
    {
        global Body *body = &bodies[get_global_id(0)];
        ids[get_local_id(0)] = get_global_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        body->id = ids[get_local_size(0) - 1];
        body->mass = more.mass + more.weights[1] + EXTRA;
        body->position.z = shift.y;
    })";

template <class B> using Weigh = gb::Kernel<void(B *, Body, gb::Vector<float, 2>, gb::Local<int>)>;

inline void source_takes_structs_vectors_and_local_memory(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    const Weigh<Body> weigh(runtime, "weigh", {body_source, "-DEXTRA=100"});
    const gb::Buffer<Body> bodies(runtime, 8);
    weigh(gb::Range(8).in_groups_of(4), bodies, Body{0, {1, 2}, 30, {}},
          gb::Vector<float, 2>{{5, 6}}, gb::Local<int>{4});
    const gb::Mapping<const Body> result = bodies.map_read();
    EXPECT(result[1].id == 3 && result[5].id == 7);
    EXPECT(result[7].mass == 132 && result[7].position.s[2] == 6);
}

inline void a_signature_that_differs_is_refused(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    using gb::Kernel;
    EXPECT_REFUSED("has 3 parameters, but has 2", Scale(runtime, "saxpy"));
    EXPECT_REFUSED("`a` is float, but is int",
                   Kernel<void(int, const float *, float *)>(runtime, "saxpy"));
    EXPECT_REFUSED("`y` is a pointer that is written, but is a pointer to const",
                   Kernel<void(float, const float *, const float *)>(runtime, "saxpy"));
    EXPECT_REFUSED("`a` is a value, but is a pointer to const",
                   Kernel<void(const float *, const float *, float *)>(runtime, "saxpy"));
    EXPECT_ERROR(GB_ERROR_NOT_FOUND, "absent", Scale(runtime, "absent"));
    EXPECT_ERROR(GB_ERROR_COMPILE, "bad:1:", Scale(runtime, "bad", "kernel void ("));
    EXPECT_ERROR(GB_ERROR_NOT_FOUND, "absent.cl",
                 Scale(runtime, "bad", gb::Source::from_file("absent.cl")));

    struct Longer {
        Body body;
        int more[8];
    };
    struct Mistyped {
        uint32_t id;
        float weight;
        int other;
        double mass;
        gb::Vector<float, 3> position;
    };
    const gb::Source source(body_source, "-DEXTRA=0");
    EXPECT_REFUSED("`bodies` has 48 bytes, but has 80", Weigh<Longer>(runtime, "weigh", source));
    EXPECT_REFUSED("at `.weights[1]`, is float, but is int",
                   Weigh<Mistyped>(runtime, "weigh", source));
    EXPECT(Weigh<Body>(runtime, "weigh", source).info().param_count == 4);

    /* Its optional third parameter is left out. */
    const Kernel<void(const float *, float *)> sum(runtime, "sum");
    const gb::Buffer<float> total(runtime, 1);
    sum({}, gb::Buffer<float>(runtime, {1, 2}), gb::overwrite(total));
    EXPECT(total.read()[0] == 3);
}

inline void padding_that_only_the_source_spells_out_is_no_difference(void **)
{
    struct Aligned {
        int32_t id;
        gb::Vector<float, 2> place;
    };
    struct Nested {
        struct {
            double mass;
            int32_t id;
        } body;
        float charge;
    };
    const gb::Runtime runtime = cpu_runtime();
    const gb::Kernel<void(Aligned *, Nested *)> padded(runtime, "padded", R"(
        typedef struct { int id, padding; float2 place; } Aligned;
        typedef struct { struct { double mass; int id, padding; } body; float charge; } Nested;
        kernel void padded(global Aligned *a, global Nested *n) {})");

    struct Filled {
        int32_t id;
        float weight;
        gb::Vector<float, 2> place;
    };
    EXPECT_REFUSED("at `.padding`, is int, but is float",
                   gb::Kernel<void(Filled *, Nested *)>(runtime, "padded"));
}

inline void functions_run_as_kernels(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    const gb::Kernel place(runtime, "place",
                           [hundred = std::make_unique<float>(100)](
                               gb::Item at, gb::Span<float> cells, const Body &body) {
                               cells[(at.z * 3 + at.y) * 2 + at.x] =
                                   *hundred * body.weights[at.x] + static_cast<float>(cells.size());
                           });
    EXPECT(place.info().signature == std::string("float *p0, struct[48] p1"));
    const gb::Buffer<float> cells(runtime, 12);
    place({2, 3, 2}, cells, Body{0, {1, 2}, 0, {}});
    EXPECT(cells.read() == Floats{112, 212, 112, 212, 112, 212, 112, 212, 112, 212, 112, 212});
    EXPECT_REFUSED("-2", place({-2, 3}, cells, Body{}));
    EXPECT_REFUSED("4294967296", gb::Range(1).in_groups_of(uint64_t{1} << 32));

    /* The function comes before the source, and adds where that would multiply. */
    const auto by_slice = [](const gb::Slice &slice, float *values, float amount) {
        for (size_t i = slice.begin.x; i < slice.end.x; i++) {
            values[i] += amount + static_cast<float>(slice.size.x);
        }
    };
    const char *const source = "kernel void k(global float *v, float k) { v[0] *= k; }";
    const gb::Kernel both(runtime, "both", source, by_slice);
    both(2, cells, 1.0F);
    EXPECT(cells.view(0, 3).read() == Floats{115, 215, 112});
    EXPECT_ERROR(GB_ERROR_ALREADY_EXISTS, "both", Scale(runtime, "both", by_slice));
    EXPECT_REFUSED("is int",
                   Scale(runtime, "other", "kernel void k(global int *v, float k) {}", by_slice));
    EXPECT_ERROR(GB_ERROR_KERNEL, "100%s negative", add_scale(runtime)(1, cells, -1.0F));
}

inline void a_descriptor_of_c_is_a_kernel_too(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    gb_variant_desc variant{};
    variant.struct_size = sizeof variant;
    variant.kind = GB_VARIANT_C_FUNCTION;
    variant.function = [](const gb_call *) { return gb_fail(GB_ERROR_KERNEL, "it ran"); };
    const gb_variant_desc *const variants[] = {&variant};
    gb_kernel_desc desc{};
    desc.struct_size = sizeof desc;
    desc.id = "any";
    desc.signature = "const void *bytes";
    desc.variants = variants;
    desc.variant_count = 1;
    const gb::Kernel<void(const void *)> any(runtime, desc);
    any.prepare();
    const gb::Buffer<Body> bodies(runtime, 1);
    gb_event *const event =
        gb::Kernel<void(const Body *)>(runtime, "any").launch(1, bodies).detach();
    EXPECT_ERROR(GB_ERROR_KERNEL, "it ran", gb::Event::adopt(runtime, event).wait());
    EXPECT_ERROR(GB_ERROR_KERNEL, "it ran", any(1, bodies));
    EXPECT_REFUSED("has 4 bytes, but has 0",
                   gb::Kernel<void(float, const void *, float *)>(runtime, "saxpy"));
}

inline void each_launch_option_has_its_effect(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    const Scale scale = add_scale(runtime);
    const gb::Buffer<float> buffer(runtime, {1});
    gb::LaunchOptions options;
    options.device = "gpu";
    EXPECT_ERROR(GB_ERROR_NO_DEVICE, "gpu", scale(1, options, buffer, 2.0F));
    options.fallback = true;
    scale(1, options, buffer, 2.0F);

    options.transactional = true;
    EXPECT_ERROR(GB_ERROR_KERNEL, "negative", scale(1, options, buffer, -1.0F));
    options.tenant = "nobody";
    EXPECT_ERROR(GB_ERROR_NOT_FOUND, "nobody", scale(1, options, buffer, 2.0F));
    options.tenant = GB_DEFAULT_TENANT;
    options.no_block = true;
    EXPECT_REFUSED("GB_LAUNCH_NO_BLOCK", scale(1, options, buffer, 2.0F));

    /* A deadline that has passed is not the absence of one. */
    options.timeout = -1s;
    {
        const gb::Mapping<float> gate = buffer.map();
        const gb::Event late = scale.launch(1, options, buffer, 2.0F);
        while (late.status() == GB_NOT_READY) {
            std::this_thread::yield();
        }
        EXPECT_ERROR(GB_ERROR_TIMEOUT, "", late.wait());
    }
    EXPECT(buffer.read()[0] == 2);

    /* These three show only in what the scheduler is given. */
    options.retry = gb::Retry{3, 2ms, false};
    options.priority = gb::Priority::high;
    options.trace = gb_trace_context{{9}, {1}, 0, {}};
    gb_retry_rule rule;
    const gb_launch_desc desc = gb::detail::describe(options, rule);
    EXPECT(desc.retry == &rule && rule.attempts == 3 && rule.backoff_ns == 2000000);
    EXPECT(rule.flags == GB_RETRY_SAME_DEVICE && desc.priority == GB_PRIORITY_HIGH);
    EXPECT(desc.trace->trace_id[0] == 9);
    options.retry->backoff = -1ms;
    EXPECT_REFUSED("`backoff` is negative", scale.launch(1, options, buffer, 2.0F));
}

inline void events_tell_how_work_ended(void **)
{
    const gb::Runtime runtime = polled_runtime();
    const Scale scale = add_scale(runtime);
    const gb::Buffer<float> buffer(runtime, 1);
    const gb::Event done = scale.launch(1, buffer, 2.0F);
    done.wait();
    EXPECT(done.wait_for(0s) && !done.cancel() && done.device() == runtime.device("cpu"));

    gb::Mapping<float> gate = buffer.map();
    const gb::Event held = scale.launch(1, buffer, 2.0F);
    held.on_finish([](const gb::Outcome &outcome) { outcome.check(); });
    EXPECT(held.status() == GB_NOT_READY && !held.device() && held.cancel());
    gate.close();
    runtime.wait();
    EXPECT_ERROR(GB_ERROR_CANCELLED, "cancel", held.wait_for(1h));
    EXPECT_ERROR(GB_ERROR_CANCELLED, "cancel", runtime.poll());
}

inline void a_launch_allocates_nothing(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    const Scale scale = add_scale(runtime);
    const gb::Buffer<float> buffer(runtime, {1});
    gb::Sequence sequence(runtime);
    sequence.add(scale, 1, buffer, 2.0F);
    gb::LaunchOptions options;
    options.device = "name:****************";
    options.retry = gb::Retry{};
    EXPECT(std::exchange(allocations, 0) > 0);
    scale(1, buffer, 2.0F);
    scale(1, options, buffer, 2.0F);
    scale.launch(1, buffer.view(0, 1), 2.0F).wait();
    scale.launch(1, options, buffer, 2.0F);
    sequence();
    sequence.launch(options).wait();
    EXPECT(allocations == 0);
    EXPECT(buffer.read()[0] == 64 && sequence.stats().launches == 2);
}

#endif
