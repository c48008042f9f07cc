/* Mappings: a buffer's elements in place, for the length of a scope. */
#ifndef GPUBRIDGE_CPP_MAPPING_HPP
#define GPUBRIDGE_CPP_MAPPING_HPP

#include <gpubridge/cpp/handle.hpp>

namespace gpubridge
{

/* A contiguous container of a buffer's elements. Work that conflicts with it waits until it is
 * destroyed. It can be moved, and not copied. Once it has ended, reaching an element throws. */
template <class T> class Mapping
{
  public:
    using element_type = T;
    using value_type = std::remove_cv_t<T>;
    using iterator = T *;

    /* One that has ended. */
    Mapping() noexcept = default;

    Mapping(Mapping &&other) noexcept
        : life_(std::move(other.life_)), mapped_(std::exchange(other.mapped_, nullptr)),
          data_(other.data_), size_(other.size_)
    {
    }

    Mapping &operator=(Mapping &&other) noexcept
    {
        Mapping taken(std::move(other));
        std::swap(life_, taken.life_);
        std::swap(mapped_, taken.mapped_);
        data_ = taken.data_;
        size_ = taken.size_;
        return *this;
    }

    ~Mapping()
    {
        close();
    }

    /* Ends it now. */
    void close() noexcept
    {
        if (mapped_ == nullptr) {
            return;
        }
        gb_buffer *const view = mapped_->view;
        life_->remove_mapping(*std::exchange(mapped_, nullptr));
        if (life_->phase() != detail::Phase::closed) {
            gb_buffer_release(view);
        }
    }

    /* Whether it has yet to end. */
    explicit operator bool() const noexcept
    {
        return mapped_ != nullptr && !mapped_->has_ended && life_->phase() == detail::Phase::open;
    }

    /* As a std::vector's. An index is not checked against the size. */
    T *data() const
    {
        if (!*this) {
            detail::refuse("the mapping has ended: it, its runtime or a wrap that waited for it "
                           "was closed, or it was moved from");
        }
        return data_;
    }
    size_t size() const noexcept
    {
        return *this ? size_ : 0;
    }
    bool empty() const noexcept
    {
        return size() == 0;
    }
    T *begin() const
    {
        return data();
    }
    T *end() const
    {
        return data() + size_;
    }
    T &operator[](size_t index) const
    {
        return data()[index];
    }

  private:
    friend detail::Access;

    /* It maps a view of its own, so a buffer can have several, and they can outlive its handle. */
    template <class Whole> Mapping(const Whole &buffer, gb_access access) : Mapping()
    {
        auto view = buffer.view(0, buffer.size());
        void *address = nullptr;
        check(gb_buffer_map(view.handle(), access, &address));
        if (reinterpret_cast<uintptr_t>(address) % alignof(T) != 0) {
            detail::refuse("the buffer's memory is not aligned for its elements");
        }
        life_ = detail::Access::life<Handle<gb_buffer>>(view);
        data_ = static_cast<T *>(address);
        size_ = view.size();
        mapped_ = &life_->add_mapping(view.handle());
        (void)view.detach();
    }

    detail::SharedLife life_;
    detail::Life::Mapped *mapped_ = nullptr;
    T *data_ = nullptr;
    size_t size_ = 0;
};

} // namespace gpubridge

#endif
