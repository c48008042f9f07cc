/* Timeouts, from any std::chrono duration. */
#ifndef GPUBRIDGE_CPP_TIMEOUT_HPP
#define GPUBRIDGE_CPP_TIMEOUT_HPP

#include <gpubridge/cpp/error.hpp>

#include <chrono>

namespace gpubridge
{

/* How long a call may take. */
class Timeout
{
  public:
    /* One that never runs out. */
    constexpr Timeout() noexcept = default;

    /* Rounds up to a nanosecond. A negative duration, as left by a deadline that has passed, is no
     * time at all, and one too long to count is for ever. A NaN throws. */
    template <class Rep, class Period>
    constexpr Timeout(std::chrono::duration<Rep, Period> duration)
        : ns_(saturate(std::chrono::duration<long double, std::nano>(duration).count()))
    {
    }

    /* For the C interface. */
    constexpr uint64_t ns() const noexcept
    {
        return ns_;
    }

  private:
    static constexpr uint64_t saturate(long double ns)
    {
        if (ns <= 0) {
            return 0;
        }
        if (ns >= static_cast<long double>(INT64_MAX)) {
            return GB_WAIT_FOREVER;
        }
        if (!(ns > 0)) {
            detail::refuse("a duration is not a number");
        }
        const auto whole = static_cast<uint64_t>(ns);
        return static_cast<long double>(whole) < ns ? whole + 1 : whole;
    }

    uint64_t ns_ = GB_WAIT_FOREVER;
};

/* The default wherever a timeout is taken. */
inline constexpr Timeout forever;

namespace detail
{

/* For a descriptor's field, where 0 would mean no limit. */
constexpr uint64_t limit_ns(Timeout timeout) noexcept
{
    if (timeout.ns() == GB_WAIT_FOREVER) {
        return 0;
    }
    return timeout.ns() == 0 ? 1 : timeout.ns();
}

inline uint64_t setting_ns(std::chrono::nanoseconds duration, const char *name)
{
    if (duration.count() < 0) {
        refuse(std::string("`") + name + "` is negative");
    }
    return static_cast<uint64_t>(duration.count());
}

} // namespace detail

} // namespace gpubridge

#endif
