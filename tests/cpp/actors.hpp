/* Typed actors and rings, from source and from C++. */
#ifndef TESTS_CPP_ACTORS_HPP
#define TESTS_CPP_ACTORS_HPP

#include "check.hpp"

#include <cstdio>
#include <unistd.h>

struct Transfer {
    uint64_t to;
    int32_t cents;
};

class Account
{
  public:
    int64_t deposit(int32_t cents)
    {
        return cents_ += cents;
    }

    void pay(gb::Context &context, const Transfer &transfer)
    {
        if (transfer.cents > cents_) {
            throw gb::Refusal(7);
        }
        if (transfer.cents == 0) {
            throw Mine();
        }
        cents_ -= transfer.cents;
        context.tell(transfer.to, &Account::deposit, transfer.cents);
    }

    int64_t balance() const noexcept
    {
        return cents_;
    }

    bool is_rich() const
    {
        return cents_ > 100;
    }

    void unlisted()
    {
        cents_ = 0;
    }

  private:
    int64_t cents_ = 10;
};

inline gb::ActorType<Account> add_account(const gb::Runtime &runtime)
{
    return {runtime,
            "account",
            gb::on("deposit", &Account::deposit),
            gb::on("pay", &Account::pay),
            gb::on("balance", &Account::balance),
            gb::on("is_rich", &Account::is_rich)};
}

inline const char counter_source[] = R"(
    typedef struct { ulong to; int cents; } Transfer;
    void add(gb_context *cx, long *self, const int *amount, long *reply)
    { *reply = *self += *amount; }
    void give(gb_context *cx, long *self, const Transfer *transfer)
    { gb_tell(cx, transfer->to, add, &transfer->cents); }
    void clear(gb_context *cx, long *self) { *self = 0; })";

inline void actors_from_source_are_checked_and_run(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    const gb::ActorType<int64_t> counter(runtime, "counter", counter_source);
    EXPECT_REFUSED("state is long, but is double", gb::ActorType<double>(runtime, "counter"));
    EXPECT_ERROR(GB_ERROR_NOT_FOUND, "it has add, give, clear", counter.handler<void()>("ad"));
    EXPECT_REFUSED("message of `add` is int, but is float", counter.handler<int64_t(float)>("add"));
    EXPECT_REFUSED("reply of `add` has 8 bytes, but has 0", counter.handler<void(int)>("add"));
    EXPECT_REFUSED("message of `clear` has 0 bytes", counter.handler<void(int)>("clear"));
    struct Swapped {
        int32_t cents;
        uint64_t to;
    };
    EXPECT_REFUSED("at `.to`, is ulong, but is int", counter.handler<void(Swapped)>("give"));

    /* Padding that only one side spells out is no difference, and neither are bit-fields. */
    struct Padded {
        uint64_t to;
        int32_t cents;
        char padding[4];
    };
    struct Bits {
        uint64_t lane : 8;
        uint64_t to : 56;
        int32_t cents;
    };
    EXPECT(counter.handler<void(Bits)>("give").kind() == 1);
    const auto give = counter.handler<void(Padded)>("give");
    const auto add = counter.handler<int64_t(int32_t)>("add");
    const gb::Ring counters(counter, {}, 100);
    counters.spawn(1);
    counters.spawn(2, 5);
    counters.tell(1, give, Padded{2, 30, {}});
    counters.settle();
    EXPECT(counters.ask(2, add, 1) == 36 && counters.state(1) == 100);
    counters.tell_all(counter.handler<void()>("clear"));
    counters.set_state(1, 9);
    EXPECT(counters.ask_batch({1, 2}, add, {1, 2}) == std::vector<int64_t>{10, 2});
    counters.move_to("cpu");
    EXPECT(counters.ask(2, add, 1) == 3);
    counters.release(1);
    EXPECT(counters.actors() == Ids{2} && counters.device() == runtime.device("cpu"));
    EXPECT_ERROR(GB_ERROR_NOT_FOUND, "", counters.ask(1, add, 1));

    const gb::ActorType<int64_t> twin(runtime, "twin", counter_source);
    EXPECT_REFUSED("not one of actor type 'counter'",
                   counters.tell(2, twin.handler<int64_t(int32_t)>("add"), 1));
    EXPECT_REFUSED("not one of", counters.tell(2, gb::Handler<int64_t(int32_t)>(), 1));
}

inline void member_functions_are_handlers(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    const gb::ActorType<Account> type = add_account(runtime);
    EXPECT_ERROR(GB_ERROR_ALREADY_EXISTS, "account", add_account(runtime));
    EXPECT_REFUSED("is int, but is float", type.handler<int64_t(float)>("deposit"));
    const gb::Ring accounts(type);
    accounts.spawn_batch({1, 2});
    accounts.ask(1, &Account::pay, Transfer{2, 4});
    accounts.settle();
    EXPECT(accounts.ask(1, &Account::balance) == 6 && accounts.state(2).balance() == 14);
    EXPECT(accounts.ask(2, type.handler<int64_t(int32_t)>("deposit"), 90) == 104);
    EXPECT(accounts.ask_batch({1, 2}, &Account::is_rich) == std::vector<bool>{false, true});
    EXPECT_REFUSED("not a handler", accounts.tell(1, &Account::unlisted));

    const auto refusal_of = [&](int32_t cents) {
        try {
            accounts.ask(1, &Account::pay, Transfer{2, cents});
        } catch (const gb::Refusal &refusal) {
            return refusal.code();
        }
        return 0;
    };
    EXPECT(refusal_of(1000) == 7);
    EXPECT_ERROR(GB_ERROR_HANDLER, "7",
                 accounts.ask_batch({1}, &Account::pay, {Transfer{2, 1000}}));
    runtime.wait();
    EXPECT(refusal_of(0) == gb::Refusal::uncaught);
    EXPECT_MINE(runtime.wait());

    const Ids ids{1, 2};
    const std::vector<int32_t> amounts{1, 1};
    allocations = 0;
    accounts.tell(1, &Account::deposit, 1);
    const bool was_taken = accounts.try_tell(1, &Account::deposit, 1);
    accounts.tell_batch(ids, &Account::deposit, amounts);
    EXPECT(accounts.ask(1, &Account::balance, {}, 1h) == (was_taken ? 9 : 8) && allocations == 0);
}

inline void batches_and_asks_report_each_outcome(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    const gb::Ring accounts(add_account(runtime));
    EXPECT_REFUSED("2 IDs, and 1 states", accounts.spawn_batch({1, 2}, {Account()}));
    accounts.spawn_batch({1, 2}, {Account(), Account()});
    EXPECT_REFUSED("2 IDs, and 1 messages", accounts.tell_batch({1, 2}, &Account::deposit, {5}));
    size_t taken = 0;
    try {
        accounts.tell_batch({1, 3, 2}, &Account::deposit, {5, 5, 5});
    } catch (const gb::BatchError &error) {
        taken = error.status() == GB_ERROR_NOT_FOUND ? error.taken() : 0;
    }
    EXPECT(taken == 1);

    gb_status statuses[3];
    EXPECT_ERROR(GB_ERROR_NOT_FOUND, "", accounts.ask_batch({1, 3, 2}, &Account::balance));
    const auto balances = accounts.ask_batch({1, 3, 2}, &Account::balance, {}, statuses);
    EXPECT(balances[0] == 15 && statuses[1] == GB_ERROR_NOT_FOUND && balances[2] == 10);

    accounts.ask_async(1, &Account::pay, Transfer{2, 1000}, 1000);
    accounts.ask_async(1, &Account::balance, {}, 100);
    accounts.ask_async_batch({1, 2}, &Account::balance, {}, {10, 1});
    accounts.settle();
    int64_t total = 0;
    const auto add_up = [&](const gb::Result &result) {
        total += result.get(&Account::balance) * static_cast<int64_t>(result.tag());
    };
    EXPECT_ERROR(GB_ERROR_HANDLER, "code 7", accounts.drain(add_up));
    EXPECT(total == 1660 && accounts.drain(add_up, 1ms) == 0);

    accounts.ask_async(1, &Account::deposit, 1, 0);
    EXPECT_REFUSED("has 8 bytes, but has 4",
                   accounts.drain([](gb::Result result) { result.get<int32_t>(); }, gb::forever));
}

inline void a_handler_can_reply_with_a_launch_or_refuse(void **)
{
    const gb::Runtime runtime = cpu_runtime();
    const gb::Kernel fill(runtime, "fill", [](gb::Item, int *out, int value) { *out = value; });
    const auto twice = [&](int &, gb::Context &context, int value) {
        if (value < 0) {
            context.refuse(value);
            return 0;
        }
        gb::LaunchOptions options;
        options.no_block = true;
        const gb::Buffer<int> out(runtime, 1);
        fill.launch(1, options, gb::overwrite(out), 2 * value);
        context.reply_from(out);
        return 0;
    };
    const gb::ActorType<int> type(runtime, "doubler", gb::on("twice", twice));
    const auto handler = type.handler<int(int)>("twice");
    const gb::Ring ring(type);
    ring.spawn(1);
    EXPECT(ring.ask(1, handler, 21) == 42);
    int32_t code = 0;
    try {
        ring.ask_batch({1, 1}, handler, {1, -5});
    } catch (const gb::Refusal &refusal) {
        code = refusal.code();
    }
    EXPECT(code == -5);
    EXPECT_ERROR(GB_ERROR_NO_DEVICE, "gpu", ring.move_to("gpu"));
}

inline void a_full_queue_is_no_exception(void **)
{
    std::atomic<bool> is_open{false};
    const gb::Runtime runtime = cpu_runtime();
    const gb::ActorType<int> type(runtime, "gated", gb::on("count", [&](int &count) {
                                      while (!is_open) {
                                          std::this_thread::yield();
                                      }
                                      count++;
                                  }));
    const auto count = type.handler<void()>("count");
    gb::RingOptions options;
    options.queue_capacity = 16;
    options.spawn_on_message = true;
    const gb::Ring ring(type, options);
    int sent = 0;
    ring.spawn(1);
    while (ring.try_tell(1, count)) {
        sent++;
    }
    const size_t taken = ring.try_tell_batch(Ids(10000, 1), count);
    const bool was_asked = ring.try_ask_async(1, count, {}, 0);
    const bool has_settled = ring.settle_for(0s);
    is_open = true;
    EXPECT(taken < 10000 && (!has_settled || sent == 0));
    EXPECT(ring.state(1) == sent + static_cast<int>(taken) + (was_asked ? 1 : 0));
    ring.ask(2, count);
    EXPECT(ring.stats().queue_capacity == 16 && ring.state(2) == 1);
}

inline void keys_and_ports_route_messages(void **)
{
    std::atomic<int> unrouted{0};
    const gb::Runtime runtime = cpu_runtime();
    gb::Handler<void(int)> add;
    const auto fan_out = [&add](int &, gb::Context &context) {
        context.tell_key(77, add, 1);
        context.tell_key(77, add, 2);
        context.port_tell_all(0, 10);
        context.port_tell_next(0, 100);
        context.port_tell_key(0, 77, 1000);
    };
    const gb::ActorType<int> type(runtime, "router", gb::ActorTypeOptions{5, false},
                                  gb::on("add", [](int &sum, int amount) { sum += amount; }),
                                  gb::on("fan_out", fan_out));
    add = type.handler<void(int)>("add");
    gb::RingOptions options;
    options.on_dead_letter = [&](const gb_dead_letter &letter) { unrouted += letter.port == 0; };
    gb::Ring senders(type, options);
    const gb::Ring receivers(type);
    senders.connect(0, receivers, add);
    senders.spawn_batch({1, 2});
    receivers.spawn_batch({1, 2});
    senders.tell(1, type.handler<void()>("fan_out"));
    senders.settle();
    const uint64_t picked = senders.state(1) != 0 ? 1 : 2;
    EXPECT(senders.state(picked) == 3 && senders.state(3 - picked) == 0);
    EXPECT(receivers.state(1) == (picked == 1 ? 1010 : 10));
    EXPECT(receivers.state(2) == (picked == 2 ? 1110 : 110));

    senders.disconnect(0);
    senders.tell(1, type.handler<void()>("fan_out"));
    senders.settle();
    senders.close();
    EXPECT(unrouted == 3);
}

inline void lambdas_reach_their_ring_through_the_context(void **)
{
    std::atomic<uint64_t> lost{0};
    gb::Runtime runtime = cpu_runtime();
    gb::Handler<void(float)> note;
    const gb::ActorType<float> type(runtime, "relay", gb::ActorTypeOptions{8, false},
                                    gb::on("note", [](float &sum, float amount) { sum += amount; }),
                                    gb::on("spread", [&note](float &, gb::Context &context) {
                                        context.tell_next(note, context.bound<float>(0)[1]);
                                        context.tell_all(note, 10.0F);
                                        context.tell(99, note, 0.0F);
                                        context.port_tell(0, 5, int32_t{3});
                                        context.emit(4, context.self());
                                        context.release_self();
                                    }));
    note = type.handler<void(float)>("note");

    Floats weights{1, 2};
    gb::Buffer<float> bound = gb::wrap(runtime, weights);
    gb::RingOptions options;
    options.buffers = {bound};
    options.on_dead_letter = [&](const gb_dead_letter &letter) { lost += letter.target == 99; };
    gb::Ring relays(type, options);
    const gb::Ring accounts(add_account(runtime));
    relays.connect(0, accounts, &Account::deposit);
    relays.spawn_batch({1, 2, 3});
    accounts.spawn(5);
    relays.tell(1, type.handler<void()>("spread"));
    relays.settle();
    EXPECT(relays.actors() == Ids{2, 3} && relays.state(2) == 12 && relays.state(3) == 10);
    EXPECT(accounts.state(5).balance() == 13);
    uint64_t record = 0;
    relays.drain([&](const gb::Result &result) {
        record = result.is_record() && result.tag() == 4 ? result.get<uint64_t>() : 0;
    });
    EXPECT(record == 1);

    relays.set_tick(1ms, note, 1.0F);
    while (relays.state(3) < 12) {
        std::this_thread::yield();
    }
    relays.stop_ticks();
    bound = {};
    relays.close();
    EXPECT(lost == 1);

    const std::string path = "cpp-" + std::to_string(getpid()) + ".snapshot";
    accounts.save(path, 2);
    const gb::Ring restored{gb::ActorType<Account>(runtime, "account")};
    EXPECT_ERROR(GB_ERROR_MISMATCH, "", restored.restore(path));
    restored.restore(path, 2);
    EXPECT(std::remove(path.c_str()) == 0 && restored.state(5).balance() == 13);

    runtime.close();
    EXPECT_REFUSED("runtime has been closed", accounts.tell(5, &Account::deposit, 1));
    EXPECT_REFUSED("runtime has been closed", gb::Ring<float>(type));
}

#endif
