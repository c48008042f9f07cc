/* A view of contiguous elements, since C++17 has no std::span. */
#ifndef GPUBRIDGE_CPP_SPAN_HPP
#define GPUBRIDGE_CPP_SPAN_HPP

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <type_traits>

namespace gpubridge
{

namespace detail
{

template <bool Condition> using If = std::enable_if_t<Condition, int>;

template <class Container>
using ElementOf = std::remove_pointer_t<decltype(std::data(std::declval<Container &>()))>;

/* `To` is `From`, or `const From`. */
template <class From, class To>
inline constexpr bool is_viewable = std::is_same_v<From, To> || std::is_same_v<const From, To>;

} // namespace detail

/* Elements that something else owns. Functions that take one take any contiguous container. */
template <class T> class Span
{
  public:
    using element_type = T;
    using value_type = std::remove_cv_t<T>;
    using iterator = T *;

    /* Of nothing, of `size` elements, of a container or an array, and of a list in braces. */
    constexpr Span() noexcept = default;
    constexpr Span(T *data, size_t size) noexcept : data_(data), size_(size)
    {
    }
    template <class Container,
              std::enable_if_t<detail::is_viewable<detail::ElementOf<Container>, T> &&
                                   !std::is_same_v<std::decay_t<Container>, Span>,
                               int> = 0>
    constexpr Span(Container &&container) : Span(std::data(container), std::size(container))
    {
    }
    template <class Same = T, detail::If<std::is_const_v<Same>> = 0>
    constexpr Span(std::initializer_list<value_type> list) noexcept
        : Span(std::data(list), list.size())
    {
    }

    /* As std::span's. */
    constexpr T *data() const noexcept
    {
        return data_;
    }
    constexpr size_t size() const noexcept
    {
        return size_;
    }
    constexpr bool empty() const noexcept
    {
        return size_ == 0;
    }
    constexpr T *begin() const noexcept
    {
        return data_;
    }
    constexpr T *end() const noexcept
    {
        return data_ + size_;
    }
    constexpr T &operator[](size_t index) const noexcept
    {
        return data_[index];
    }

  private:
    T *data_ = nullptr;
    size_t size_ = 0;
};

} // namespace gpubridge

#endif
