/* Typed actor types: from portable source, or from member functions and lambdas. */
#ifndef GPUBRIDGE_CPP_ACTOR_TYPE_HPP
#define GPUBRIDGE_CPP_ACTOR_TYPE_HPP

#include <gpubridge/cpp/handler.hpp>
#include <gpubridge/cpp/layout.hpp>
#include <gpubridge/cpp/source.hpp>

#include <tuple>

namespace gpubridge
{

/* As in gb_actor_type_desc. */
struct ActorTypeOptions {
    /* The most that a handler sends and emits for one message. 0: for source, as many as it can be
     * seen to make, and for C++, 1. */
    uint32_t max_sends = 0;
    bool trusted = false; /* its handlers are never suspected of a device's fault */
};

namespace detail
{

template <class Function> struct On {
    std::string name;
    Function function;
};

/* What a function takes and gives beside the state, which a member function has as `this`. */
template <class Signature> struct AfterState;
template <class Result, class State, class... Params>
struct AfterState<Result(State &, Params...)> : Exchange<Result(Params...)> {
};
template <class Function>
using ExchangeOf = std::conditional_t<std::is_member_function_pointer_v<Function>, Named<Function>,
                                      AfterState<CalledAs<Function>>>;

struct HandlerFacts {
    Shape message;
    Shape reply;
};

template <class Exchanged> HandlerFacts facts_of_handler()
{
    return {shape_of<typename Exchanged::Message>(), shape_of<typename Exchanged::Reply>()};
}

/* The handlers of a type that is written in C++. It is the `user` of their descriptor. */
template <class State, class... Functions> class Behavior
{
  public:
    Behavior(Life &life, Functions... functions) : life_(life), functions_(std::move(functions)...)
    {
    }

    void set_kinds(std::shared_ptr<const Kinds> kinds) noexcept
    {
        kinds_ = std::move(kinds);
    }

    template <size_t Kind> static gb_handler_desc describe(const std::string &name) noexcept
    {
        using Message = typename ExchangeAt<Kind>::Message;
        using Reply = typename ExchangeAt<Kind>::Reply;
        static_assert((std::is_void_v<Message> || is_plain<Message>)&&(std::is_void_v<Reply> ||
                                                                       is_plain<Reply>),
                      "a message or a reply must be trivially copyable, and not a pointer");
        return {sizeof(gb_handler_desc), bytes_of<Message>, bytes_of<Reply>, name.c_str(),
                handle<Kind>};
    }

  private:
    template <size_t Kind>
    using ExchangeAt = ExchangeOf<std::tuple_element_t<Kind, std::tuple<Functions...>>>;

    template <size_t Kind>
    static void handle(gb_context *cx, void *self, const void *message, void *reply) noexcept
    {
        using Message = typename ExchangeAt<Kind>::Message;
        const Behavior &behavior = *static_cast<const Behavior *>(gb_user(cx));
        State &state = *static_cast<State *>(self);
        try {
            if constexpr (std::is_void_v<Message>) {
                behavior.template answer<Kind>(cx, state, reply);
            } else {
                behavior.template answer<Kind>(cx, state, reply, load<Message>(message));
            }
        } catch (const Refusal &refusal) {
            gb_refuse(cx, refusal.code());
        } catch (...) {
            behavior.life_.defer(std::current_exception());
            gb_refuse(cx, Refusal::uncaught);
        }
    }

    template <size_t Kind, class... Message>
    void answer(gb_context *cx, State &state, void *reply, const Message &...message) const
    {
        using Reply = typename ExchangeAt<Kind>::Reply;
        if constexpr (std::is_void_v<Reply>) {
            call<Kind>(cx, state, message...);
        } else {
            const Reply result = call<Kind>(cx, state, message...);
            std::memcpy(reply, &result, sizeof result);
        }
    }

    template <size_t Kind, class... Message>
    auto call([[maybe_unused]] gb_context *cx, State &state, const Message &...message) const
    {
        if constexpr (ExchangeAt<Kind>::takes_context) {
            auto context = Access::make<Context>(cx, *kinds_);
            return std::invoke(std::get<Kind>(functions_), state, context, message...);
        } else {
            return std::invoke(std::get<Kind>(functions_), state, message...);
        }
    }

    Life &life_;
    std::tuple<Functions...> functions_;
    std::shared_ptr<const Kinds> kinds_;
};

/* All of an actor type that does not depend on its state. */
class AnyActorType
{
  public:
    const SharedLife &life() const noexcept
    {
        return life_;
    }

    const std::shared_ptr<const Kinds> &kinds() const noexcept
    {
        return kinds_;
    }

    gb_runtime *runtime() const
    {
        if (!life_ || life_->phase() == Phase::closed) {
            refuse_closed(!life_);
        }
        return runtime_;
    }

    void find(const Runtime &owner, const std::string &id, const Shape &state,
              std::vector<Kinds::Key> members = {})
    {
        auto info = sized<gb_actor_type_info>();
        check(gb_actor_type_get_info(owner.handle(), id.c_str(), &info));
        check_shape("actor type '" + id + "': the state", state, info.state_bytes, info.state);
        life_ = Access::life(owner);
        runtime_ = owner.handle();
        kinds_ = std::make_shared<const Kinds>(info.id, std::move(members));
        handler_count_ = info.handler_count;
    }

    static gb_actor_type_desc describe(const std::string &id, const ActorTypeOptions &options)
    {
        auto desc = sized<gb_actor_type_desc>();
        desc.flags = options.trusted ? uint32_t{GB_ACTOR_TYPE_TRUSTED} : 0;
        desc.id = id.c_str();
        desc.max_sends = options.max_sends;
        return desc;
    }

    /* Handlers in C++ have no layout to describe, so their types are noted here. */
    void note_handlers(std::vector<HandlerFacts> facts) noexcept
    {
        facts_ = std::move(facts);
    }

    gb_kind find_handler(const std::string &name, const HandlerFacts &ours) const
    {
        gb_runtime *const owner = runtime();
        const std::string subject = std::string("actor type '") + kinds_->type() + "'";
        std::string names;
        for (gb_kind kind = 0; kind < handler_count_; kind++) {
            auto info = sized<gb_handler_info>();
            check(gb_actor_type_get_handler(owner, kinds_->type(), kind, &info));
            if (name == info.name) {
                check_handler(subject, info, ours);
                return kind;
            }
            names.append(kind == 0 ? "" : ", ").append(info.name);
        }
        throw Error(GB_ERROR_NOT_FOUND,
                    subject + " has no handler '" + name + "'; it has " + names);
    }

  private:
    void check_handler(const std::string &type, const gb_handler_info &info,
                       const HandlerFacts &ours) const
    {
        const std::string message = type + ": the message of `" + info.name + "`";
        const std::string reply = type + ": the reply of `" + info.name + "`";
        check_shape(message, ours.message, info.message_bytes, info.message);
        check_shape(reply, ours.reply, info.reply_bytes, info.reply);
        if (!facts_.empty()) {
            Comparison(message, ours.message).numbers(facts_[info.kind].message);
            Comparison(reply, ours.reply).numbers(facts_[info.kind].reply);
        }
    }

    SharedLife life_;
    gb_runtime *runtime_ = nullptr;
    std::shared_ptr<const Kinds> kinds_;
    uint32_t handler_count_ = 0;
    std::vector<HandlerFacts> facts_;
};

} // namespace detail

/* Names a handler for ActorType's constructor. `function` is a member function of the state, or
 * takes a reference to the state first. Then it may take a `Context &`, and then a message. What it
 * returns is the reply. Handlers of different actors run at once, so it cannot be `mutable`. */
template <class Function> detail::On<Function> on(std::string name, Function function)
{
    return {std::move(name), std::move(function)};
}

/* A type lasts as long as its runtime, so this owns nothing and can be copied. Each constructor
 * throws if `State` differs from the type's state. */
template <class State> class ActorType
{
    static_assert(detail::is_plain<State> && !std::is_const_v<State>,
                  "a state must be trivially copyable, and not const or a pointer");

  public:
    /* An empty one. */
    ActorType() noexcept = default;

    /* Finds one that is registered. */
    ActorType(const Runtime &runtime, const std::string &id)
    {
        type_.find(runtime, id, detail::shape_of<State>());
    }

    /* Registers portable source, which runs on every device. It stays registered if only `State`
     * is wrong. */
    ActorType(const Runtime &runtime, const std::string &id, const Source &source,
              const ActorTypeOptions &options = {})
    {
        gb_actor_type_desc desc = detail::AnyActorType::describe(id, options);
        desc.source = source.code();
        desc.file = source.file();
        desc.options = source.options();
        check(gb_actor_type_register(runtime.handle(), &desc));
        type_.find(runtime, id, detail::shape_of<State>());
    }

    /* Register handlers in C++, each from `on`, which run on the CPU. They must not wait. */
    template <class First, class... Rest>
    ActorType(const Runtime &runtime, const std::string &id, detail::On<First> first,
              detail::On<Rest>... rest)
        : ActorType(runtime, id, ActorTypeOptions{}, std::move(first), std::move(rest)...)
    {
    }
    template <class First, class... Rest>
    ActorType(const Runtime &runtime, const std::string &id, const ActorTypeOptions &options,
              detail::On<First> first, detail::On<Rest>... rest)
    {
        add(runtime, id, options, std::index_sequence_for<First, Rest...>(), first, rest...);
    }

    /* Finds a handler, and checks its types: handler<int64_t(int32_t)>("add"). */
    template <class Signature> Handler<Signature> handler(const std::string &name) const
    {
        const gb_kind kind =
            type_.find_handler(name, detail::facts_of_handler<detail::Exchange<Signature>>());
        return detail::Access::make<Handler<Signature>>(type_.kinds()->type(), kind);
    }

  private:
    template <class> friend class Ring;

    template <size_t... Kind, class... Functions>
    void add(const Runtime &runtime, const std::string &id, const ActorTypeOptions &options,
             std::index_sequence<Kind...>, detail::On<Functions> &...handlers)
    {
        static_assert(alignof(State) <= alignof(std::max_align_t),
                      "a state is aligned only as by malloc");
        using Behavior = detail::Behavior<State, Functions...>;
        gb_runtime *const owner = runtime.handle();
        detail::Life &life = *detail::Access::life(runtime);
        std::vector<detail::Kinds::Key> members{detail::Kinds::key_of(handlers.function)...};
        const auto behavior = std::make_shared<Behavior>(life, std::move(handlers.function)...);
        const gb_handler_desc descs[] = {Behavior::template describe<Kind>(handlers.name)...};
        const gb_handler_desc *const list[] = {&descs[Kind]...};
        gb_actor_type_desc desc = detail::AnyActorType::describe(id, options);
        desc.state_bytes = sizeof(State);
        desc.handlers = list;
        desc.handler_count = sizeof...(Kind);
        desc.user = behavior.get();
        life.keep(behavior);
        const gb_status status = gb_actor_type_register(owner, &desc);
        if (status != GB_OK) {
            life.forget(behavior.get());
        }
        check(status);
        type_.find(runtime, id, detail::shape_of<State>(), std::move(members));
        type_.note_handlers({detail::facts_of_handler<detail::ExchangeOf<Functions>>()...});
        behavior->set_kinds(type_.kinds());
    }

    detail::AnyActorType type_;
};

} // namespace gpubridge

#endif
