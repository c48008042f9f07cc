/* Handlers: naming one with its types, and what one that is written in C++ can call. */
#ifndef GPUBRIDGE_CPP_HANDLER_HPP
#define GPUBRIDGE_CPP_HANDLER_HPP

#include <gpubridge/cpp/buffer.hpp>
#include <gpubridge/handler.h>

#include <array>

namespace gpubridge
{

namespace detail
{
class Kinds;
} // namespace detail

template <class Signature> class Handler;

/* A kind of message, from ActorType::handler. The signature is Reply(Message), where either may be
 * void. It owns nothing, can be copied, and suits every ring of its type. */
template <class Reply, class... Message> class Handler<Reply(Message...)>
{
    static_assert(sizeof...(Message) <= 1, "a handler takes one message at most: use a struct");

  public:
    /* One that no ring accepts, until another is assigned to it. */
    Handler() noexcept = default;

    /* For the C interface. */
    gb_kind kind() const noexcept
    {
        return kind_;
    }

  private:
    friend detail::Access;
    friend detail::Kinds;

    Handler(const char *type, gb_kind kind) noexcept : type_(type), kind_(kind)
    {
    }

    const char *type_ = nullptr; /* the runtime's own string, so its address tells types apart */
    gb_kind kind_ = 0;
};

class Context;

namespace detail
{

/* What a handler takes and gives, from the parameters that follow its state. */
template <class Signature> struct Exchange;
template <class Result> struct Exchange<Result()> {
    using Message = void;
    using Reply = std::decay_t<Result>;
    static constexpr bool takes_context = false;
};
template <class Result, class Param> struct Exchange<Result(Param)> : Exchange<Result()> {
    using Message = std::decay_t<Param>;
};
template <class Result> struct Exchange<Result(Context &)> : Exchange<Result()> {
    static constexpr bool takes_context = true;
};
template <class Result, class Param>
struct Exchange<Result(Context &, Param)> : Exchange<Result(Param)> {
    static constexpr bool takes_context = true;
};

/* The same for what names a handler: a Handler, or a member function of the state. */
template <class Name, class = void> struct Named {
};
template <class Signature> struct Named<Handler<Signature>> : Exchange<Signature> {
};
template <class Member>
struct Named<Member, std::enable_if_t<std::is_member_function_pointer_v<Member>>>
    : Exchange<CalledAs<Member>> {
};

template <class Name> using MessageOf = typename Named<Name>::Message;
template <class Name> using ReplyOf = typename Named<Name>::Reply;
template <class Name> using MessageFor = Value<MessageOf<Name>>;

/* An actor type's identity, and the kinds of its handlers that are member functions. */
class Kinds
{
  public:
    /* Pointers to members of different types cannot be compared, but their bytes can. */
    using Key = std::array<unsigned char, 4 * sizeof(void *)>;

    template <class Function> static Key key_of(const Function &function) noexcept
    {
        Key key{};
        if constexpr (std::is_member_function_pointer_v<Function>) {
            std::memcpy(key.data(), &function, sizeof function);
        }
        return key;
    }

    Kinds(const char *type, std::vector<Key> members) noexcept
        : type_(type), members_(std::move(members))
    {
    }

    const char *type() const noexcept
    {
        return type_;
    }

    template <class Signature> gb_kind find(const Handler<Signature> &handler) const
    {
        if (handler.type_ != type_) {
            refuse(std::string("the handler is not one of actor type '") + type_ + "'");
        }
        return handler.kind();
    }

    template <class Function, class Class> gb_kind find(Function Class::*member) const
    {
        const Key key = key_of(member);
        for (gb_kind kind = 0; member != nullptr && kind < members_.size(); kind++) {
            if (members_[kind] == key) {
                return kind;
            }
        }
        refuse(std::string("that member function is not a handler of actor type '") + type_ + "'");
    }

  private:
    const char *type_;
    std::vector<Key> members_;
};

} // namespace detail

/* A C++ handler's way to its ring, for the length of its call. Nothing here waits. A send that
 * cannot be delivered, or is past the type's `max_sends`, becomes a dead letter. */
class Context
{
  public:
    Context(const Context &) = delete;
    Context &operator=(const Context &) = delete;

    /* This actor's ID. */
    uint64_t self() const noexcept
    {
        return gb_self(context_);
    }

    /* To one actor of this ring; to each of the others; to the one with the next higher ID, or else
     * the lowest; and to the one that a consistent hash of `key` picks. */
    template <class Name>
    void tell(uint64_t id, const Name &handler, detail::MessageFor<Name> message = {}) const
    {
        gb_tell(context_, id, kinds_.find(handler), message.bytes(), bytes<Name>);
    }
    template <class Name>
    void tell_all(const Name &handler, detail::MessageFor<Name> message = {}) const
    {
        gb_tell_all(context_, kinds_.find(handler), message.bytes(), bytes<Name>);
    }
    template <class Name>
    void tell_next(const Name &handler, detail::MessageFor<Name> message = {}) const
    {
        gb_tell_next(context_, kinds_.find(handler), message.bytes(), bytes<Name>);
    }
    template <class Name>
    void tell_key(uint64_t key, const Name &handler, detail::MessageFor<Name> message = {}) const
    {
        gb_tell_key(context_, key, kinds_.find(handler), message.bytes(), bytes<Name>);
    }

    /* The same to the ring, and with the handler, that Ring::connect gave the port. */
    template <class T> void port_tell(uint32_t port, uint64_t id, const T &message) const noexcept
    {
        gb_port_tell(context_, port, id, &message, plain_bytes<T>());
    }
    template <class T> void port_tell_all(uint32_t port, const T &message) const noexcept
    {
        gb_port_tell_all(context_, port, &message, plain_bytes<T>());
    }
    template <class T> void port_tell_next(uint32_t port, const T &message) const noexcept
    {
        gb_port_tell_next(context_, port, &message, plain_bytes<T>());
    }
    template <class T>
    void port_tell_key(uint32_t port, uint64_t key, const T &message) const noexcept
    {
        gb_port_tell_key(context_, port, key, &message, plain_bytes<T>());
    }

    /* Gives the host a record, which Ring::drain shows with that tag. */
    template <class T> void emit(uint32_t tag, const T &record) const noexcept
    {
        gb_emit(context_, tag, &record, plain_bytes<T>());
    }

    /* Has the asker throw a Refusal with that code. Throwing one does the same, at more cost. */
    void refuse(int32_t code) const noexcept
    {
        gb_refuse(context_, code);
    }

    /* Releases this actor when the handler returns. */
    void release_self() const noexcept
    {
        gb_release_self(context_);
    }

    /* The elements of a buffer that is bound to the ring; none if there is none at that index. */
    template <class T> Span<const T> bound(uint32_t index) const noexcept
    {
        return {static_cast<const T *>(gb_bound(context_, index)),
                gb_bound_bytes(context_, index) / plain_bytes<T>()};
    }

    /* Replies with the buffer's first bytes, once the launches that write them have finished, in
     * place of what the handler returns. */
    template <class T> void reply_from(const Buffer<T> &buffer) const
    {
        gb_reply_from(context_, buffer.handle());
    }

    /* Lends the C handle. */
    gb_context *handle() const noexcept
    {
        return context_;
    }

  private:
    friend detail::Access;

    template <class Name> static constexpr size_t bytes = detail::bytes_of<detail::MessageOf<Name>>;

    template <class T> static constexpr size_t plain_bytes() noexcept
    {
        static_assert(detail::is_plain<T>, "a value must be trivially copyable, and not a pointer");
        return sizeof(T);
    }

    Context(gb_context *context, const detail::Kinds &kinds) noexcept
        : context_(context), kinds_(kinds)
    {
    }

    gb_context *context_;
    const detail::Kinds &kinds_;
};

} // namespace gpubridge

#endif
