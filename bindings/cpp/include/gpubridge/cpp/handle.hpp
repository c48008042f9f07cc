/* Ownership: what lets handles, and their runtime, be destroyed in any order. */
#ifndef GPUBRIDGE_CPP_HANDLE_HPP
#define GPUBRIDGE_CPP_HANDLE_HPP

#include <gpubridge/buffer.h>
#include <gpubridge/cpp/error.hpp>
#include <gpubridge/event.h>
#include <gpubridge/pipeline.h>
#include <gpubridge/sequence.h>

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace gpubridge
{

namespace detail
{

enum class Phase { open, closing, closed };

/* What a runtime shares with its handles. It does not keep the runtime alive: a callback that held
 * a handle would then keep it for ever, or be left to destroy it, which a callback cannot. */
class Life
{
  public:
    struct Mapped {
        gb_buffer *view = nullptr;
        std::thread::id thread = std::this_thread::get_id();
        std::atomic<bool> has_ended{false};
    };

    Phase phase() const noexcept
    {
        return phase_.load(std::memory_order_acquire);
    }

    void enter(Phase phase) noexcept
    {
        phase_.store(phase, std::memory_order_release);
    }

    /* Owns something that the runtime may call, until it is forgotten or the runtime is gone. */
    void keep(std::shared_ptr<void> object)
    {
        const std::lock_guard<std::mutex> guard(lock_);
        kept_.push_back(std::move(object));
    }

    /* These two destroy outside the lock, since what is destroyed may hold handles. */
    void forget(const void *object) noexcept
    {
        std::shared_ptr<void> dropped;
        const std::lock_guard<std::mutex> guard(lock_);
        for (auto kept = kept_.begin(); kept != kept_.end(); ++kept) {
            if (kept->get() == object) {
                dropped = std::move(*kept);
                kept_.erase(kept);
                return;
            }
        }
    }

    void forget_all() noexcept
    {
        std::list<std::shared_ptr<void>> dropped;
        const std::lock_guard<std::mutex> guard(lock_);
        dropped.swap(kept_);
    }

    /* Some thread may run the application's code for ever, so all that is kept stays. */
    void abandon(std::shared_ptr<Life> self) noexcept
    {
        const std::lock_guard<std::mutex> guard(lock_);
        self_ = std::move(self);
    }

    bool is_abandoned() noexcept
    {
        const std::lock_guard<std::mutex> guard(lock_);
        return self_ != nullptr;
    }

    /* Calls a function whose C caller has no way to fail. The first exception waits for `rethrow`.
     */
    template <class Function> void shield(Function &&function) noexcept
    {
        try {
            function();
        } catch (...) {
            defer(std::current_exception());
        }
    }

    void defer(const std::exception_ptr &thrown) noexcept
    {
        const std::lock_guard<std::mutex> guard(lock_);
        if (!thrown_) {
            thrown_ = thrown;
        }
    }

    void rethrow()
    {
        std::unique_lock<std::mutex> guard(lock_);
        const std::exception_ptr thrown = std::exchange(thrown_, nullptr);
        guard.unlock();
        if (thrown) {
            std::rethrow_exception(thrown);
        }
    }

    Mapped &add_mapping(gb_buffer *view)
    {
        const std::lock_guard<std::mutex> guard(lock_);
        Mapped &mapped = mappings_.emplace_back();
        mapped.view = view;
        return mapped;
    }

    void remove_mapping(const Mapped &mapped) noexcept
    {
        const std::lock_guard<std::mutex> guard(lock_);
        mappings_.remove_if([&](const Mapped &each) { return &each == &mapped; });
    }

    /* Ends the oldest that this thread has, if there is one. */
    bool end_a_mapping() noexcept
    {
        std::unique_lock<std::mutex> guard(lock_);
        for (Mapped &mapped : mappings_) {
            if (mapped.thread == std::this_thread::get_id() && !mapped.has_ended.exchange(true)) {
                gb_buffer *const view = mapped.view;
                guard.unlock();
                gb_buffer_unmap(view);
                return true;
            }
        }
        return false;
    }

  private:
    std::atomic<Phase> phase_{Phase::open};
    std::mutex lock_; /* guards all that follows */
    std::list<std::shared_ptr<void>> kept_;
    std::list<Mapped> mappings_;
    std::exception_ptr thrown_;
    std::shared_ptr<Life> self_;
};

using SharedLife = std::shared_ptr<Life>;

inline gb_status let_go(gb_buffer *buffer) noexcept
{
    return gb_buffer_release(buffer);
}

inline gb_status let_go(gb_kernel *kernel) noexcept
{
    gb_kernel_release(kernel);
    return GB_OK;
}

inline gb_status let_go(gb_event *event) noexcept
{
    gb_event_release(event);
    return GB_OK;
}

inline gb_status let_go(gb_sequence *sequence) noexcept
{
    gb_sequence_release(sequence);
    return GB_OK;
}

inline gb_status let_go(gb_pipeline *pipeline) noexcept
{
    return gb_pipeline_release(pipeline);
}

inline gb_status let_go(gb_ring *ring) noexcept
{
    return gb_ring_destroy(ring);
}

/* After these the handle is as it was. */
constexpr bool leaves_open(gb_status status) noexcept
{
    return status == GB_ERROR_BUSY || status == GB_ERROR_FORKED;
}

[[noreturn]] inline void refuse_closed(bool is_empty)
{
    refuse(is_empty ? "the handle is empty: it was closed or moved from, or was never given a value"
                    : "the handle's runtime has been closed");
}

/* The library's own way in to its classes. */
struct Access {
    template <class Owner> static const SharedLife &life(const Owner &owner) noexcept
    {
        return owner.life_;
    }

    template <class Made, class... Args> static Made make(Args &&...args)
    {
        return Made(std::forward<Args>(args)...);
    }
};

} // namespace detail

/* The base of each class that owns a C handle. It can be moved, and not copied. Once it or its
 * runtime is closed, destroying it does nothing, and using it throws. */
template <class C> class Handle
{
  public:
    Handle(const Handle &) = delete;
    Handle &operator=(const Handle &) = delete;

    /* Whether it can be used. */
    explicit operator bool() const noexcept
    {
        /* A closing runtime frees its rings first, and the rest after the last callback. */
        constexpr auto end =
            std::is_same_v<C, gb_ring> ? detail::Phase::closing : detail::Phase::closed;
        return handle_ != nullptr && life_->phase() < end;
    }

    /* Lends the C handle. */
    C *handle() const
    {
        if (!*this) {
            detail::refuse_closed(handle_ == nullptr);
        }
        return handle_;
    }

    /* Gives the C handle up, for the caller to release. */
    [[nodiscard]] C *detach()
    {
        C *const detached = handle();
        handle_ = nullptr;
        return detached;
    }

    /* Does what the destructor would, but throws if that fails. A second call does nothing. */
    void close()
    {
        check(try_close());
    }

  protected:
    Handle() noexcept = default;

    /* `user` is what the runtime's Life keeps for this handle's callbacks. */
    Handle(detail::SharedLife life, C *handle, const void *user = nullptr) noexcept
        : life_(std::move(life)), handle_(handle), user_(user)
    {
    }

    Handle(Handle &&other) noexcept
        : life_(std::move(other.life_)), handle_(std::exchange(other.handle_, nullptr)),
          user_(other.user_)
    {
    }

    Handle &operator=(Handle &&other) noexcept
    {
        Handle taken(std::move(other));
        std::swap(life_, taken.life_);
        std::swap(handle_, taken.handle_);
        std::swap(user_, taken.user_);
        return *this;
    }

    ~Handle()
    {
        /* A wrap's memory may go next, so it cannot stay open for the sake of a mapping. */
        while (try_close() == GB_ERROR_BUSY && std::is_same_v<C, gb_buffer> &&
               life_->end_a_mapping()) {
        }
    }

  private:
    friend detail::Access;

    gb_status try_close() noexcept
    {
        if (!*this) {
            return GB_OK;
        }
        const gb_status status = detail::let_go(handle_);
        if (detail::leaves_open(status)) {
            return status;
        }
        handle_ = nullptr;
        if (std::is_same_v<C, gb_ring> && status == GB_ERROR_TIMEOUT) {
            life_->abandon(life_);
        } else if (user_ != nullptr) {
            life_->forget(user_);
        }
        return status;
    }

    detail::SharedLife life_;
    C *handle_ = nullptr;
    const void *user_ = nullptr;
};

} // namespace gpubridge

#endif
