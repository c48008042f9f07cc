/* Events: the outcome of work that was submitted without waiting. */
#ifndef GPUBRIDGE_CPP_EVENT_HPP
#define GPUBRIDGE_CPP_EVENT_HPP

#include <gpubridge/cpp/runtime.hpp>

namespace gpubridge
{

/* How some work ended. It lasts for the callback that is given it. */
class Outcome
{
  public:
    /* As a gb_event_function is given them. */
    Outcome(gb_status status, const char *message) noexcept : status_(status), message_(message)
    {
    }

    /* Whether the work succeeded. */
    explicit operator bool() const noexcept
    {
        return status_ == GB_OK;
    }

    /* GB_OK and "", or the failure and its sentence. */
    gb_status status() const noexcept
    {
        return status_;
    }
    std::string_view message() const noexcept
    {
        return message_;
    }

    /* Throws the failure, if there was one. */
    void check() const
    {
        if (status_ != GB_OK) {
            throw Error(status_, message_);
        }
    }

  private:
    gb_status status_;
    const char *message_;
};

/* Destroying one neither waits for its work nor cancels it. */
class Event : public Handle<gb_event>
{
  public:
    /* An empty one. */
    Event() noexcept = default;

    /* Takes over an event of that runtime from the C interface. */
    static Event adopt(const Runtime &runtime, gb_event *event)
    {
        (void)runtime.handle();
        return Event(detail::Access::life(runtime), event);
    }

    /* Wait for the work, and throw if it failed; false if the time runs out first. */
    void wait() const
    {
        check(gb_event_wait(handle(), GB_WAIT_FOREVER));
    }
    [[nodiscard]] bool wait_for(Timeout timeout) const
    {
        return detail::check_unless(gb_event_wait(handle(), timeout.ns()), GB_NOT_READY);
    }

    /* GB_NOT_READY, or how the work ended. It does not wait, or throw that failure. */
    gb_status status() const
    {
        return gb_event_poll(handle());
    }

    /* Has `function(const Outcome &)` called once, as gb_event_on_finish does, and then destroyed.
     * It need not be copyable. */
    template <class Function> void on_finish(Function function) const
    {
        static_assert(std::is_invocable_v<Function &, const Outcome &>,
                      "an event's callback takes a `const Outcome &`");
        struct Callback {
            detail::Life *life;
            Function function;
        };
        const auto call = [](void *user, gb_status result, const char *message) noexcept {
            const std::unique_ptr<Callback> due(static_cast<Callback *>(user));
            due->life->shield([&] { due->function(Outcome(result, message)); });
        };
        gb_event *const event = handle();
        std::unique_ptr<Callback> callback(
            new Callback{detail::Access::life<Handle>(*this).get(), std::move(function)});
        check(gb_event_on_finish(event, call, callback.get()));
        [[maybe_unused]] const Callback *const given = callback.release();
    }

    /* Ends the work with GB_ERROR_CANCELLED; false if it is too late for that. */
    bool cancel() const
    {
        return detail::check_unless(gb_event_cancel(handle()), GB_ERROR_BUSY);
    }

    /* Where a finished launch ran. */
    std::optional<Device> device() const
    {
        gb_device *const found = gb_event_device(handle());
        if (found == nullptr) {
            return std::nullopt;
        }
        return detail::Access::make<Device>(detail::Access::life<Handle>(*this), found);
    }

  private:
    friend detail::Access;

    Event(detail::SharedLife life, gb_event *event) noexcept : Handle(std::move(life), event)
    {
    }
};

} // namespace gpubridge

#endif
