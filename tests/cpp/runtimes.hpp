/* Runtimes, policies and devices, and the orders in which things can be destroyed. */
#ifndef TESTS_CPP_RUNTIMES_HPP
#define TESTS_CPP_RUNTIMES_HPP

#include "check.hpp"

extern "C" {
#include "sim/sim.h"
}

#include <algorithm>
#include <cmath>

inline void a_policy_is_set_read_and_refused(void **)
{
    gb::Policy policy = gb::Policy().set("backends", "[cpu]");
    EXPECT_ERROR(GB_ERROR_POLICY, "threds", policy.set("cpu.threds", "2"));
    EXPECT_ERROR(GB_ERROR_NOT_FOUND, "absent.yaml", gb::Policy::load("absent.yaml"));
    EXPECT(gb::Policy::parse(policy.to_yaml()).to_yaml() == policy.to_yaml());

    const gb::Runtime runtime(policy);
    runtime.set_policy(policy.set("placement.max_concurrent", "77"));
    EXPECT(runtime.policy().to_yaml().find("max_concurrent: 77") != std::string::npos);
    EXPECT_ERROR(GB_ERROR_NOT_FOUND, "", runtime.reload_policy());
    EXPECT_ERROR(GB_ERROR_POLICY, "nonesuch", gb::Runtime(policy.set("backends", "[nonesuch]")));
}

inline void devices_are_listed_and_found(void **)
{
    gb::Runtime runtime = cpu_runtime();
    const gb::Device cpu = runtime.device("cpu");
    EXPECT(runtime.devices().size() == 1 && runtime.devices()[0] == cpu);
    EXPECT(cpu.selector() == "cpu:0" && cpu.info().kind == GB_DEVICE_CPU && !cpu.next_route());
    EXPECT(runtime.backends().at(0).name == std::string("cpu"));
    EXPECT_ERROR(GB_ERROR_NO_DEVICE, "gpu", runtime.device("gpu"));

    const gb::Buffer<float> buffer(runtime, 1000);
    buffer.reserve(cpu);
    cpu.trim();
    EXPECT(cpu.pool_stats().used_bytes >= 4000);
    EXPECT_REFUSED("not a number", runtime.wait_for(std::chrono::duration<double>(std::nan(""))));
    runtime.close();
    EXPECT_REFUSED("runtime has been closed", cpu.name());
    EXPECT_REFUSED("closed", runtime.wait());
}

inline void a_lost_device_fails_its_selftest_and_is_reported(void **)
{
    const std::unique_ptr<sim_backend, void (*)(sim_backend *)> sim(sim_create("sim"), sim_destroy);
    const sim_desc plain{};
    sim_device *const card = sim_add(sim.get(), &plain);
    std::string lost;
    gb::RuntimeOptions options;
    options.hold_callbacks = true;
    options.backends = {sim_table(sim.get())};
    options.log = [](gb_log_level, std::string_view, std::string_view) {};
    options.on_health = [&](const gb::Device &device, gb_health health, std::string_view reason) {
        if (health == GB_HEALTH_LOST && !reason.empty()) {
            lost = device.selector();
            throw Mine();
        }
    };
    gb::Runtime runtime = cpu_runtime(options);
    const gb::Device device = runtime.device("sim");
    sim_fail(card, SIM_ALLOCATE, GB_ERROR_DEVICE_LOST, 0, 1);
    EXPECT_ERROR(GB_ERROR_DEVICE_LOST, "", device.selftest());
    EXPECT_MINE(runtime.close());
    EXPECT(lost == "sim:0");
}

inline void a_stall_is_reported(void **)
{
    std::atomic<bool> is_named{false};
    gb::RuntimeOptions options;
    options.log = [](gb_log_level, std::string_view, std::string_view) {};
    options.on_stall = [&](const gb_stall_report &report) {
        if (std::strstr(report.text, "exchange") != nullptr) {
            is_named = true;
            throw Mine();
        }
    };
    gb::Runtime runtime(gb::Policy::parse("{backends: [cpu], stalls: {time: 10ms}}"), options);
    gb_activity *activity = nullptr;
    gb::check(gb_activity_begin(runtime.handle(), "exchange", &activity));
    while (!is_named) {
        std::this_thread::sleep_for(1ms);
    }
    EXPECT_MINE(runtime.close());
}

inline void what_a_callback_throws_comes_from_the_next_poll(void **)
{
    gb::RuntimeOptions options;
    options.hold_callbacks = true;
    int messages = 0;
    options.log = [&](gb_log_level, std::string_view component, std::string_view) {
        if (component == "runtime" && messages++ == 0) {
            throw Mine();
        }
    };
    gb::Runtime runtime(gb::Policy::parse("{backends: [cpu], log: {level: info}}"), options);
    EXPECT_MINE(runtime.poll());
    runtime.poll();

    const gb::Event event = add_scale(runtime).launch(1, gb::Buffer<float>(runtime, 1), 2.0F);
    bool has_run = false;
    event.on_finish([](const gb::Outcome &) { throw Mine(); });
    event.on_finish([&](const gb::Outcome &) { has_run = true; });
    EXPECT_MINE(runtime.close());
    EXPECT(has_run && !runtime);
    runtime.close();
}

inline void things_can_be_destroyed_in_every_order(void **)
{
    int order[] = {0, 1, 2, 3, 4};
    do {
        Floats values{1, 2};
        gb::Runtime runtime = cpu_runtime();
        gb::Buffer<float> wrapped = gb::wrap(runtime, values);
        gb::Buffer<float> view = wrapped.view(1, 1);
        Scale scale = add_scale(runtime);
        gb::Sequence sequence(runtime);
        sequence.add(scale, 1, view, 3.0F);
        gb::Mapping<float> mapping = wrapped.map();
        mapping[0] = 5;
        gb::Event event = sequence.launch();
        for (const int which : order) {
            if (which == 0) {
                runtime.close();
            } else if (which == 1) {
                wrapped = {};
                EXPECT(values == Floats{5, 6});
            } else if (which == 2) {
                mapping = {};
            } else if (which == 3) {
                view = {};
                event = {};
            } else {
                scale = {};
                sequence = {};
            }
        }
    } while (std::next_permutation(std::begin(order), std::end(order)));
}

inline void a_handle_that_is_closed_throws(void **)
{
    gb::Runtime runtime = cpu_runtime();
    const Scale scale = add_scale(runtime);
    gb::Buffer<float> closed(runtime, 1);
    const gb::Buffer<float> orphan(runtime, 1);
    const gb::Pipeline<float> pipeline(runtime);
    const gb::Mapping<float> mapping = orphan.map();
    closed.close();
    closed.close();
    EXPECT(orphan && !closed && mapping.size() == 1);
    EXPECT_REFUSED("is empty", scale(1, closed, 2.0F));

    runtime = cpu_runtime();
    EXPECT(runtime && !orphan && !scale && !mapping && mapping.empty());
    EXPECT_REFUSED("runtime has been closed", orphan.read());
    EXPECT_REFUSED("runtime has been closed", pipeline.cancel());
    EXPECT_REFUSED("has ended", mapping[0]);
    EXPECT_REFUSED("runtime has been closed", scale(1, gb::Buffer<float>(runtime, 1), 2.0F));
}

inline void functions_that_hold_handles_are_freed_with_the_runtime(void **)
{
    const auto token = std::make_shared<int>();
    {
        const gb::Runtime runtime = polled_runtime();
        const gb::ActorType<int> type(
            runtime, "holder",
            gb::on("get", [token, held = gb::Buffer<float>(runtime, 1)](int &) {}));
        gb::RingOptions options;
        options.on_dead_letter = [token](const gb_dead_letter &) {};
        const gb::Kernel holder(runtime, "holder",
                                [token, ring = gb::Ring(type, options),
                                 held = gb::Buffer<float>(runtime, 1)](gb::Item) {});
        holder.launch(1).on_finish([token, held = gb::Buffer<float>(runtime, 1)](gb::Outcome) {});
        options = {};
        EXPECT(token.use_count() == 5);
    }
    EXPECT(token.use_count() == 1);
}

inline void a_callback_cannot_close_its_runtime(void **)
{
    gb::Runtime runtime = polled_runtime();
    const gb::Event event = add_scale(runtime).launch(1, gb::Buffer<float>(runtime, 1), 2.0F);
    event.wait();
    event.on_finish([&](const gb::Outcome &) { runtime.close(); });
    EXPECT_ERROR(GB_ERROR_BUSY, "its own runtime", runtime.poll());
    EXPECT(runtime && event.status() == GB_OK);
}

#endif
