/* The values that kernels and actors take, and the conversions that are allowed on the way. */
#ifndef GPUBRIDGE_CPP_VALUE_HPP
#define GPUBRIDGE_CPP_VALUE_HPP

#include <gpubridge/cpp/span.hpp>
#include <gpubridge/launch.h>

#include <cstring>

namespace gpubridge
{

/* OpenCL C's vectors: Vector<float, 4> is a `float4`. Three lanes take the room of four. */
template <class T, size_t Lanes> struct alignas(sizeof(T) * (Lanes == 3 ? 4 : Lanes)) Vector {
    static_assert(Lanes == 2 || Lanes == 3 || Lanes == 4 || Lanes == 8 || Lanes == 16,
                  "a vector has 2, 3, 4, 8 or 16 lanes");
    T s[Lanes];
};

namespace detail
{

/* Its bytes mean the same on another device. */
template <class T>
inline constexpr bool is_plain =
    std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::is_member_pointer_v<T>;

template <class T> constexpr gb_type number_type() noexcept
{
    if constexpr (std::is_enum_v<T>) {
        return number_type<std::underlying_type_t<T>>();
    } else if constexpr (std::is_same_v<T, float>) {
        return GB_TYPE_F32;
    } else if constexpr (std::is_same_v<T, double>) {
        return GB_TYPE_F64;
    } else if constexpr (std::is_same_v<T, char>) {
        return GB_TYPE_I8; /* as in OpenCL C, whatever it is on this processor */
    } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
        constexpr bool is_signed = std::is_signed_v<T>;
        switch (sizeof(T)) {
        case 1:
            return is_signed ? GB_TYPE_I8 : GB_TYPE_U8;
        case 2:
            return is_signed ? GB_TYPE_I16 : GB_TYPE_U16;
        case 4:
            return is_signed ? GB_TYPE_I32 : GB_TYPE_U32;
        case 8:
            return is_signed ? GB_TYPE_I64 : GB_TYPE_U64;
        default:
            break;
        }
    }
    return GB_TYPE_BYTES;
}

template <class T> inline constexpr bool is_number = number_type<T>() != GB_TYPE_BYTES;

template <class T> inline constexpr size_t bytes_of = sizeof(T);
template <> inline constexpr size_t bytes_of<void> = 0;

/* A T from bytes at any alignment. */
template <class T> T load(const void *bytes)
{
    T value;
    std::memcpy(static_cast<void *>(&value), bytes, sizeof value);
    return value;
}

template <class From, class To, class = void> inline constexpr bool widens = false;
template <class From, class To>
inline constexpr bool widens<From, To, std::void_t<decltype(To{std::declval<From>()})>> =
    std::is_arithmetic_v<From> &&std::is_arithmetic_v<To>;

/* A parameter that takes a T, or a number of a type whose every value a T can hold. It lasts for
 * the call that it is passed to. */
template <class T, bool = std::is_scalar_v<T>> class Value
{
    static_assert(is_plain<T>, "a value must be trivially copyable, and not a pointer");

  public:
    template <class From, If<std::is_same_v<From, T> || widens<From, T>> = 0>
    Value(From value) noexcept : value_(static_cast<T>(value))
    {
    }

    const T *bytes() const noexcept
    {
        return &value_;
    }

  private:
    T value_;
};

template <class T> class Value<T, false>
{
    static_assert(is_plain<T>, "a value must be trivially copyable, and not a pointer");

  public:
    Value(const T &value) noexcept : value_(&value)
    {
    }

    const T *bytes() const noexcept
    {
        return value_;
    }

  private:
    const T *value_;
};

template <> class Value<void, false>
{
  public:
    static const void *bytes() noexcept
    {
        return nullptr;
    }
};

/* Keeps a parameter out of deduction. */
template <class T> using Exactly = typename std::enable_if<true, T>::type;

/* The function type that a lambda, a function or a member function is called as. */
template <class Function, class = void> struct Called {
};
template <class Function>
struct Called<Function, std::void_t<decltype(&Function::operator())>>
    : Called<decltype(&Function::operator())> {
};
template <class Reply, class... Params, bool Noexcept>
struct Called<Reply (*)(Params...) noexcept(Noexcept)> {
    using type = Reply(Params...);
};
template <class Reply, class Class, class... Params, bool Noexcept>
struct Called<Reply (Class::*)(Params...) noexcept(Noexcept)> {
    using type = Reply(Params...);
};
template <class Reply, class Class, class... Params, bool Noexcept>
struct Called<Reply (Class::*)(Params...) const noexcept(Noexcept)> {
    using type = Reply(Params...);
};

template <class Function> using CalledAs = typename Called<Function>::type;

} // namespace detail

} // namespace gpubridge

#endif
