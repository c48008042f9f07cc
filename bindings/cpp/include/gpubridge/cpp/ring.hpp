/* Typed rings, and the host's side of their actors. docs/actors.md gives the promises. */
#ifndef GPUBRIDGE_CPP_RING_HPP
#define GPUBRIDGE_CPP_RING_HPP

#include <gpubridge/cpp/actor_type.hpp>
#include <gpubridge/cpp/result.hpp>
#include <gpubridge/cpp/ring_options.hpp>

namespace gpubridge
{

namespace detail
{

/* A batch's messages: a container of them, or nothing for a handler that takes none. */
template <class Message> class Messages : public Span<const Message>
{
  public:
    using Span<const Message>::Span;

    Messages(Span<const Message> messages = {}) noexcept : Span<const Message>(messages)
    {
    }
};

template <> class Messages<void>
{
};

inline void check_batch_size(const char *what, size_t count, size_t id_count)
{
    if (count != id_count) {
        refuse("a batch has " + std::to_string(id_count) + " IDs, and " + std::to_string(count) +
               " " + what);
    }
}

inline void check_batch(gb_status status, size_t taken)
{
    if (status != GB_OK) {
        throw BatchError(status, gb_last_error(), taken);
    }
}

} // namespace detail

/* A long-lived kernel that hosts many actors of one type. Destroying it first handles what the host
 * has sent. Wherever a handler is taken, give a Handler, or a member function that `on` was given.
 * For a handler with no message, leave the message out, or write {}. */
template <class State> class Ring : public Handle<gb_ring>
{
    template <class Name> using MessagesFor = detail::Messages<detail::MessageOf<Name>>;

  public:
    /* An empty handle. */
    Ring() noexcept = default;

    /* Place a ring and compile its type there, so they block. An actor that is spawned with no
     * state has `default_state`, or else State{}. */
    explicit Ring(const ActorType<State> &type, const RingOptions &options = {})
        : Ring(type, options, State{})
    {
    }
    Ring(const ActorType<State> &type, const RingOptions &options,
         detail::Exactly<detail::Value<State>> default_state)
        : Ring(type.type_, create(type.type_, options, default_state.bytes()))
    {
    }

    /* Make an actor. These, and the calls on states below, are ordered like messages, and wait. */
    void spawn(uint64_t id) const
    {
        check(gb_actor_spawn(handle(), id, nullptr, 0));
    }
    void spawn(uint64_t id, detail::Value<State> first_state) const
    {
        check(gb_actor_spawn(handle(), id, first_state.bytes(), sizeof(State)));
    }

    /* Make many, all or none. */
    void spawn_batch(Span<const uint64_t> ids) const
    {
        check(gb_actor_spawn_batch(handle(), ids.data(), ids.size(), nullptr, 0));
    }
    void spawn_batch(Span<const uint64_t> ids, Span<const State> states) const
    {
        detail::check_batch_size("states", states.size(), ids.size());
        check(gb_actor_spawn_batch(handle(), ids.data(), ids.size(), states.data(), sizeof(State)));
    }

    /* Ends an actor. */
    void release(uint64_t id) const
    {
        check(gb_actor_release(handle(), id));
    }

    /* Read and replace an actor's state. */
    State state(uint64_t id) const
    {
        State copy;
        check(gb_actor_read_state(handle(), id, &copy, sizeof copy));
        return copy;
    }
    void set_state(uint64_t id, detail::Value<State> replacement) const
    {
        check(gb_actor_write_state(handle(), id, replacement.bytes(), sizeof(State)));
    }

    /* The IDs of all its actors, in order. */
    std::vector<uint64_t> actors() const
    {
        std::vector<uint64_t> ids;
        size_t count = 0;
        do {
            ids.resize(count);
            check(gb_actor_list(handle(), ids.data(), ids.size(), &count));
        } while (count > ids.size());
        ids.resize(count);
        return ids;
    }

    /* Queues a message, waiting for room if need be. */
    template <class Name>
    void tell(uint64_t id, const Name &handler, detail::MessageFor<Name> message = {},
              Timeout timeout = forever) const
    {
        const gb_kind kind = kind_of(handler);
        check(gb_actor_tell(handle(), id, kind, message.bytes(), bytes<Name>, timeout.ns()));
    }

    /* The same without waiting; false if the queue is full. */
    template <class Name>
    [[nodiscard]] bool try_tell(uint64_t id, const Name &handler,
                                detail::MessageFor<Name> message = {}) const
    {
        const gb_kind kind = kind_of(handler);
        return detail::check_unless(
            gb_actor_tell(handle(), id, kind, message.bytes(), bytes<Name>, 0), GB_ERROR_BUSY);
    }

    /* To every actor, or to none. */
    template <class Name>
    void tell_all(const Name &handler, detail::MessageFor<Name> message = {},
                  Timeout timeout = forever) const
    {
        const gb_kind kind = kind_of(handler);
        check(gb_actor_tell_all(handle(), kind, message.bytes(), bytes<Name>, timeout.ns()));
    }

    /* Waits for the reply. It throws a Refusal if the handler refused. */
    template <class Name>
    detail::ReplyOf<Name> ask(uint64_t id, const Name &handler,
                              detail::MessageFor<Name> message = {},
                              Timeout timeout = forever) const
    {
        const gb_kind kind = kind_of(handler);
        if constexpr (std::is_void_v<detail::ReplyOf<Name>>) {
            check(gb_actor_ask(handle(), id, kind, message.bytes(), bytes<Name>, nullptr, 0,
                               timeout.ns()));
        } else {
            detail::ReplyOf<Name> reply;
            check(gb_actor_ask(handle(), id, kind, message.bytes(), bytes<Name>, &reply,
                               sizeof reply, timeout.ns()));
            return reply;
        }
    }

    /* Queue an ask, of which `drain` later gives exactly one result with that tag. The second never
     * waits, and gives false if the queue is full. */
    template <class Name>
    void ask_async(uint64_t id, const Name &handler, detail::MessageFor<Name> message, uint64_t tag,
                   Timeout timeout = forever) const
    {
        const gb_kind kind = kind_of(handler);
        check(gb_actor_ask_async(handle(), id, kind, message.bytes(), bytes<Name>, tag,
                                 timeout.ns()));
    }
    template <class Name>
    [[nodiscard]] bool try_ask_async(uint64_t id, const Name &handler,
                                     detail::MessageFor<Name> message, uint64_t tag) const
    {
        const gb_kind kind = kind_of(handler);
        return detail::check_unless(
            gb_actor_ask_async(handle(), id, kind, message.bytes(), bytes<Name>, tag, 0),
            GB_ERROR_BUSY);
    }

    /* Sends each ID its message, in order. A BatchError says how many went before a failure. */
    template <class Name>
    void tell_batch(Span<const uint64_t> ids, const Name &handler, MessagesFor<Name> messages = {},
                    Timeout timeout = forever) const
    {
        const gb_messages batch = describe(ids, handler, messages);
        size_t taken = 0;
        const gb_status status = gb_actor_tell_batch(handle(), &batch, timeout.ns(), &taken);
        detail::check_batch(status, taken);
    }

    /* The same without waiting. It gives how many there was room for. */
    template <class Name>
    [[nodiscard]] size_t try_tell_batch(Span<const uint64_t> ids, const Name &handler,
                                        MessagesFor<Name> messages = {}) const
    {
        const gb_messages batch = describe(ids, handler, messages);
        size_t taken = 0;
        const gb_status status = gb_actor_tell_batch(handle(), &batch, 0, &taken);
        detail::check_batch(status == GB_ERROR_BUSY ? GB_OK : status, taken);
        return taken;
    }

    /* The same for asynchronous asks. With no `tags`, each one's tag is its index. A reply that
     * takes longer than `reply_timeout` is replaced by a result of GB_ERROR_TIMEOUT. */
    template <class Name>
    void ask_async_batch(Span<const uint64_t> ids, const Name &handler,
                         MessagesFor<Name> messages = {}, Span<const uint64_t> tags = {},
                         Timeout timeout = forever, Timeout reply_timeout = forever) const
    {
        gb_messages batch = describe(ids, handler, messages);
        if (!tags.empty()) {
            detail::check_batch_size("tags", tags.size(), ids.size());
            batch.tags = tags.data();
        }
        batch.reply_timeout_ns = detail::limit_ns(reply_timeout);
        size_t taken = 0;
        const gb_status status = gb_actor_ask_async_batch(handle(), &batch, timeout.ns(), &taken);
        detail::check_batch(status, taken);
    }

    /* Asks each, waits for all, and gives a std::vector of any replies. It throws the first
     * failure.
     */
    template <class Name>
    auto ask_batch(Span<const uint64_t> ids, const Name &handler, MessagesFor<Name> messages = {},
                   Timeout timeout = forever) const
    {
        return ask_each<detail::ReplyOf<Name>>(describe(ids, handler, messages), nullptr, timeout);
    }

    /* The same, but each ask's outcome goes to `statuses`, and is not thrown. */
    template <class Name>
    auto ask_batch(Span<const uint64_t> ids, const Name &handler, MessagesFor<Name> messages,
                   Span<gb_status> statuses, Timeout timeout = forever) const
    {
        detail::check_batch_size("statuses", statuses.size(), ids.size());
        return ask_each<detail::ReplyOf<Name>>(describe(ids, handler, messages), statuses.data(),
                                               timeout);
    }

    /* Calls `visit(const Result &)` for those that are ready, and gives their count. If there is
     * none it waits up to `timeout` for one. What `visit` throws first is thrown once the rest have
     * been visited, so none is lost. */
    template <class Visit>
    size_t drain(Visit &&visit, Timeout timeout = std::chrono::seconds(0),
                 size_t most = SIZE_MAX) const
    {
        struct Drain {
            Visit &visit;
            size_t count;
            std::exception_ptr thrown;
        } progress{visit, 0, nullptr};
        const auto each = [](void *user, const gb_result *result) noexcept {
            Drain &going = *static_cast<Drain *>(user);
            going.count++;
            try {
                going.visit(Result(*result));
            } catch (...) {
                going.thrown = going.thrown ? going.thrown : std::current_exception();
            }
        };
        const gb_status status = gb_ring_drain(handle(), each, &progress, most, timeout.ns());
        if (progress.thrown) {
            std::rethrow_exception(progress.thrown);
        }
        detail::check_unless(status, GB_NOT_READY);
        return progress.count;
    }

    /* Wait until every message has been handled, with all that it led to; false if time runs out.
     */
    void settle() const
    {
        check(gb_ring_settle(handle(), GB_WAIT_FOREVER));
    }
    [[nodiscard]] bool settle_for(Timeout timeout) const
    {
        return detail::check_unless(gb_ring_settle(handle(), timeout.ns()), GB_NOT_READY);
    }

    /* Send every actor this message once a period, in place of any earlier tick; and end that. */
    template <class Name>
    void set_tick(std::chrono::nanoseconds period, const Name &handler,
                  detail::MessageFor<Name> message = {}) const
    {
        const gb_kind kind = kind_of(handler);
        check(gb_ring_set_tick(handle(), detail::setting_ns(period, "period"), kind,
                               message.bytes(), bytes<Name>));
    }
    void stop_ticks() const
    {
        check(gb_ring_set_tick(handle(), 0, 0, nullptr, 0));
    }

    /* Have what handlers send to `port` go to a handler of another ring; and end that. */
    template <class Other, class Name>
    void connect(uint32_t port, const Ring<Other> &target, const Name &handler) const
    {
        const gb_kind kind = target.kind_of(handler);
        check(gb_ring_connect(handle(), port, target.handle(), kind));
    }
    void disconnect(uint32_t port) const
    {
        check(gb_ring_connect(handle(), port, nullptr, 0));
    }

    /* Takes the ring, with its actors and messages, to the best device that the selector matches.
     */
    void move_to(const std::string &selector) const
    {
        check(gb_ring_move(handle(), selector.c_str()));
    }

    /* Write a snapshot, and load one into a ring with no actors. `schema` is your own version of
     * the state and the messages. */
    void save(const std::string &path, uint32_t schema = 0) const
    {
        check(gb_ring_save(handle(), path.c_str(), schema));
    }
    void restore(const std::string &path, uint32_t schema = 0) const
    {
        check(gb_ring_restore(handle(), path.c_str(), schema));
    }

    /* Its counts, and where it is now. */
    gb_ring_stats stats() const
    {
        auto counts = detail::sized<gb_ring_stats>();
        check(gb_ring_get_stats(handle(), &counts));
        return counts;
    }
    Device device() const
    {
        return detail::Access::make<Device>(detail::Access::life<Handle>(*this), stats().device);
    }

  private:
    template <class> friend class Ring;

    template <class Name> static constexpr size_t bytes = detail::bytes_of<detail::MessageOf<Name>>;

    Ring(const detail::AnyActorType &type, detail::MadeRing made) noexcept
        : Handle(type.life(), made.ring, made.user), kinds_(type.kinds())
    {
    }

    static detail::MadeRing create(const detail::AnyActorType &type, const RingOptions &options,
                                   const State *default_state)
    {
        gb_runtime *const runtime = type.runtime();
        auto desc = detail::sized<gb_ring_desc>();
        desc.type = type.kinds()->type();
        desc.default_state = default_state;
        desc.default_state_bytes = sizeof(State);
        return detail::create_ring(runtime, *type.life(), desc, options);
    }

    template <class Signature> gb_kind kind_of(const Handler<Signature> &handler) const
    {
        (void)handle();
        return kinds_->find(handler);
    }

    template <class Function, class Class> gb_kind kind_of(Function Class::*member) const
    {
        static_assert(std::is_base_of_v<Class, State>, "that is a member of another state");
        (void)handle();
        return kinds_->find(member);
    }

    template <class Name>
    gb_messages describe(Span<const uint64_t> ids, const Name &handler,
                         [[maybe_unused]] MessagesFor<Name> messages) const
    {
        auto batch = detail::sized<gb_messages>();
        batch.kind = kind_of(handler);
        batch.count = ids.size();
        batch.ids = ids.data();
        if constexpr (bytes<Name> != 0) {
            detail::check_batch_size("messages", messages.size(), ids.size());
            batch.messages = messages.data();
            batch.message_bytes = bytes<Name>;
        }
        return batch;
    }

    template <class Reply>
    auto ask_each(const gb_messages &batch, gb_status *statuses, Timeout timeout) const
    {
        if constexpr (std::is_void_v<Reply>) {
            ask_into(batch, nullptr, 0, statuses, timeout);
        } else if constexpr (std::is_same_v<Reply, bool>) {
            const auto flags = ask_each<uint8_t>(batch, statuses, timeout);
            return std::vector<bool>(flags.begin(), flags.end());
        } else {
            std::vector<Reply> replies(batch.count);
            ask_into(batch, replies.data(), sizeof(Reply), statuses, timeout);
            return replies;
        }
    }

    void ask_into(const gb_messages &batch, void *replies, size_t reply_bytes, gb_status *statuses,
                  Timeout timeout) const
    {
        const Span<gb_status> each(statuses, statuses != nullptr ? batch.count : 0);
        for (gb_status &unset : each) {
            unset = GB_NOT_READY;
        }
        const gb_status status =
            gb_actor_ask_batch(handle(), &batch, replies, reply_bytes, statuses, timeout.ns());
        /* A call that is refused as a whole sets none of them. */
        if (each.empty() || each[0] == GB_NOT_READY) {
            check(status);
        }
    }

    std::shared_ptr<const detail::Kinds> kinds_;
};

} // namespace gpubridge

#endif
