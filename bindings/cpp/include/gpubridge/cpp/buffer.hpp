/* Typed buffers: elements that belong to the runtime and follow the work from device to device. */
#ifndef GPUBRIDGE_CPP_BUFFER_HPP
#define GPUBRIDGE_CPP_BUFFER_HPP

#include <gpubridge/cpp/event.hpp>
#include <gpubridge/cpp/mapping.hpp>
#include <gpubridge/cpp/value.hpp>

namespace gpubridge
{

namespace detail
{

template <class T> uint64_t bytes_for(uint64_t count)
{
    if (count > UINT64_MAX / sizeof(T)) {
        throw Error(GB_ERROR_LIMIT, std::to_string(count) + " elements of " +
                                        std::to_string(sizeof(T)) + " bytes are too many");
    }
    return count * sizeof(T);
}

template <class T> using IfWritable = std::enable_if_t<!std::is_const_v<T>, int>;

} // namespace detail

/* Nothing can be written through a Buffer<const T>. As with a pointer, a `const Buffer<T>` is only
 * a handle that stays the same. Counts and offsets are in elements. */
template <class T> class Buffer : public Handle<gb_buffer>
{
    static_assert(detail::is_plain<T>, "an element must be trivially copyable, and not a pointer");

  public:
    using element_type = T;
    using value_type = std::remove_cv_t<T>;

    /* An empty handle. */
    Buffer() noexcept = default;

    /* One of `count` elements that read as zeros. */
    Buffer(const Runtime &runtime, size_t count)
        : Buffer(detail::Access::life(runtime), create(runtime, count))
    {
    }

    /* One with a copy of a container's elements. */
    Buffer(const Runtime &runtime, Span<const value_type> elements)
        : Buffer(runtime, elements.size())
    {
        check(gb_buffer_write(handle(), 0, elements.data(), size_bytes()));
    }
    Buffer(const Runtime &runtime, std::initializer_list<value_type> elements)
        : Buffer(runtime, Span<const value_type>(elements))
    {
    }

    /* Takes over a writable one, as read-only. */
    template <class Other,
              detail::If<std::is_same_v<const Other, T> && !std::is_const_v<Other>> = 0>
    Buffer(Buffer<Other> &&other) noexcept : Handle(std::move(other))
    {
    }

    /* Takes over a buffer of that runtime from the C interface. If it ends in part of an element
     * this throws, and it is still the caller's. */
    static Buffer adopt(const Runtime &runtime, gb_buffer *buffer)
    {
        (void)runtime.handle();
        if (gb_buffer_size(buffer) % sizeof(T) != 0) {
            detail::refuse("a buffer of " + std::to_string(gb_buffer_size(buffer)) +
                           " bytes ends in part of an element of " + std::to_string(sizeof(T)));
        }
        return Buffer(detail::Access::life(runtime), buffer);
    }

    /* In elements, and in bytes. */
    size_t size() const
    {
        return size_bytes() / sizeof(T);
    }
    size_t size_bytes() const
    {
        return gb_buffer_size(handle());
    }

    /* A buffer that is part of this one. Work on views that do not overlap is independent. */
    Buffer view(size_t first, size_t count) const
    {
        gb_buffer *part = nullptr;
        check(gb_buffer_view(handle(), detail::bytes_for<T>(first), detail::bytes_for<T>(count),
                             &part));
        return Buffer(life(), part);
    }

    /* Copy elements out, once earlier work has written them: all, or enough to fill a container. */
    std::vector<value_type> read() const
    {
        std::vector<value_type> elements(size());
        read(elements);
        return elements;
    }
    void read(Span<value_type> destination, size_t first = 0) const
    {
        check(gb_buffer_read(handle(), detail::bytes_for<T>(first), destination.data(),
                             destination.size() * sizeof(T)));
    }

    /* Copies a container's elements in. */
    template <class Same = T, detail::IfWritable<Same> = 0>
    void write(Span<const value_type> source, size_t first = 0) const
    {
        check(gb_buffer_write(handle(), detail::bytes_for<T>(first), source.data(),
                              source.size() * sizeof(T)));
    }

    /* The same without waiting. Keep the container, and leave it alone, until the event ends. */
    template <class Container>
    [[nodiscard]] Event read_async(Container &destination, size_t first = 0) const
    {
        const Span<value_type> elements(destination);
        const gb_region region = one_row(first, elements.size());
        gb_event *event = nullptr;
        check(gb_buffer_read_region(handle(), &region, elements.data(), &event));
        return detail::Access::make<Event>(life(), event);
    }
    template <class Container, class Same = T, detail::IfWritable<Same> = 0,
              detail::If<std::is_lvalue_reference_v<Container>> = 0>
    [[nodiscard]] Event write_async(Container &&source, size_t first = 0) const
    {
        const Span<const value_type> elements(source);
        const gb_region region = one_row(first, elements.size());
        gb_event *event = nullptr;
        check(gb_buffer_write_region(handle(), &region, elements.data(), &event));
        return detail::Access::make<Event>(life(), event);
    }

    /* Wait for earlier work, and give the elements in place: to read and, unless T is const, to
     * write; only to read; or to write every one, with no need for their old values. */
    [[nodiscard]] Mapping<T> map() const
    {
        return detail::Access::make<Mapping<T>>(*this,
                                                std::is_const_v<T> ? GB_READ : GB_READ_WRITE);
    }
    [[nodiscard]] Mapping<const T> map_read() const
    {
        return detail::Access::make<Mapping<const T>>(*this, GB_READ);
    }
    template <class Same = T, detail::IfWritable<Same> = 0>
    [[nodiscard]] Mapping<T> map_overwrite() const
    {
        return detail::Access::make<Mapping<T>>(*this, GB_OVERWRITE);
    }

    /* Takes room for it on a device now, rather than at its first use there. */
    void reserve(const Device &device) const
    {
        check(gb_buffer_reserve(handle(), device.handle()));
    }

  private:
    Buffer(detail::SharedLife owner, gb_buffer *buffer) noexcept : Handle(std::move(owner), buffer)
    {
    }

    const detail::SharedLife &life() const noexcept
    {
        return detail::Access::life<Handle>(*this);
    }

    static gb_buffer *create(const Runtime &runtime, size_t count)
    {
        gb_buffer *made = nullptr;
        check(gb_buffer_create(runtime.handle(), detail::bytes_for<T>(count), &made));
        return made;
    }

    static gb_region one_row(size_t first, size_t count)
    {
        auto region = detail::sized<gb_region>();
        region.offset_bytes = detail::bytes_for<T>(first);
        region.row_bytes = count * sizeof(T);
        region.rows = 1;
        return region;
    }
};

template <class Container>
Buffer(const Runtime &, const Container &)
    -> Buffer<std::remove_cv_t<detail::ElementOf<Container>>>;

namespace detail
{

template <class T>
Buffer<T> wrap_as(const Runtime &runtime, T *elements, size_t count, gb_access access)
{
    gb_buffer *made = nullptr;
    check(gb_buffer_wrap(runtime.handle(), elements, bytes_for<T>(count), access, &made));
    return Buffer<T>::adopt(runtime, made);
}

} // namespace detail

/* Make a buffer of your own memory, without a copy; of const elements, a read-only one. The memory
 * must stay where it is, and be touched only through a mapping, until the buffer is destroyed. That
 * waits for its work and writes the result back. Call close() first to hear if there is none. */
template <class T> [[nodiscard]] Buffer<T> wrap(const Runtime &runtime, T *elements, size_t count)
{
    return detail::wrap_as(runtime, elements, count, std::is_const_v<T> ? GB_READ : GB_READ_WRITE);
}
template <class Container, detail::If<std::is_lvalue_reference_v<Container>> = 0>
[[nodiscard]] Buffer<detail::ElementOf<Container>> wrap(const Runtime &runtime,
                                                        Container &&container)
{
    return wrap(runtime, std::data(container), std::size(container));
}

/* The same for memory whose contents do not matter, so that they are never copied to a device. */
template <class Container, detail::IfWritable<detail::ElementOf<Container>> = 0>
[[nodiscard]] Buffer<detail::ElementOf<Container>> wrap_output(const Runtime &runtime,
                                                               Container &container)
{
    return detail::wrap_as(runtime, std::data(container), std::size(container), GB_OVERWRITE);
}

} // namespace gpubridge

#endif
