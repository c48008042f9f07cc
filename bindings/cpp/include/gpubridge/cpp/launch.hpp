/* A launch's work items, and its options. */
#ifndef GPUBRIDGE_CPP_LAUNCH_HPP
#define GPUBRIDGE_CPP_LAUNCH_HPP

#include <gpubridge/cpp/span.hpp>
#include <gpubridge/cpp/timeout.hpp>
#include <gpubridge/launch.h>

#include <optional>

namespace gpubridge
{

namespace detail
{

/* A parameter that takes any integer, and refuses one that is negative or too large. */
template <class Unsigned> class Count
{
  public:
    template <class Integer, If<std::is_integral_v<Integer> && !std::is_same_v<Integer, bool>> = 0>
    constexpr Count(Integer count) : count_(static_cast<Unsigned>(count))
    {
        bool fits = count_ == static_cast<uint64_t>(count);
        if constexpr (std::is_signed_v<Integer>) {
            fits = fits && count >= 0;
        }
        if (!fits) {
            refuse("a range cannot have a size of " + std::to_string(count));
        }
    }

    constexpr Unsigned get() const noexcept
    {
        return count_;
    }

  private:
    Unsigned count_;
};

} // namespace detail

/* The work items of a launch. Where one is taken, write `n`, `{width, height}` or `{x, y, z}`. */
class Range
{
    using Global = detail::Count<uint64_t>;
    using Group = detail::Count<uint32_t>;

  public:
    /* For a kernel that works out its own, as the built-ins do. */
    constexpr Range() noexcept = default;

    /* Of one, two and three dimensions. A negative size throws. */
    template <class Integer, detail::If<std::is_constructible_v<Global, Integer>> = 0>
    constexpr Range(Integer x) : range_{{Global(x).get(), 1, 1}, {}, 1}
    {
    }
    constexpr Range(Global x, Global y) : range_{{x.get(), y.get(), 1}, {}, 2}
    {
    }
    constexpr Range(Global x, Global y, Global z) : range_{{x.get(), y.get(), z.get()}, {}, 3}
    {
    }

    /* The same range in groups of this size, which the runtime would otherwise choose. */
    [[nodiscard]] constexpr Range in_groups_of(Group x, Group y = 0, Group z = 0) const noexcept
    {
        Range grouped = *this;
        grouped.range_.local[0] = x.get();
        grouped.range_.local[1] = y.get();
        grouped.range_.local[2] = z.get();
        return grouped;
    }

    /* For the C interface. */
    constexpr const gb_range &get() const noexcept
    {
        return range_;
    }

  private:
    gb_range range_{};
};

/* Leaves the range to the kernel. */
inline constexpr Range auto_range;

/* As gb_priority. */
enum class Priority {
    inherited = GB_PRIORITY_DEFAULT, /* the tenant's, or else the policy's */
    background = GB_PRIORITY_BACKGROUND,
    low = GB_PRIORITY_LOW,
    normal = GB_PRIORITY_NORMAL,
    high = GB_PRIORITY_HIGH,
    urgent = GB_PRIORITY_URGENT
};

/* What is done about a failure that is not the caller's mistake. What is left out is the policy's.
 */
struct Retry {
    uint32_t attempts = 0;               /* on each device, the first included */
    std::chrono::nanoseconds backoff{};  /* before the second; it doubles for each one after */
    std::optional<bool> other_devices{}; /* whether it then goes on to them */
};

/* As gb_launch_desc. Launching only reads them, so they can be made once and used by any thread. */
struct LaunchOptions {
    std::string device{};       /* a selector. Empty: where it should finish first */
    bool fallback = false;      /* use the CPU if no such device can take the work */
    bool transactional = false; /* unless it succeeds, its buffers are as they were */
    bool no_block = false; /* run nothing on this thread, and throw rather than wait for room */
    Timeout timeout{};     /* from the call, retries included */
    std::optional<Retry> retry{};
    Priority priority = Priority::inherited;
    std::string tenant{};
    std::optional<gb_trace_context> trace{};
};

namespace detail
{

/* Gives `rule`, filled in, or null. */
inline const gb_retry_rule *describe(const std::optional<Retry> &retry, gb_retry_rule &rule)
{
    if (!retry) {
        return nullptr;
    }
    rule = sized<gb_retry_rule>();
    rule.attempts = retry->attempts;
    rule.backoff_ns = setting_ns(retry->backoff, "backoff");
    if (retry->other_devices) {
        rule.flags = *retry->other_devices ? GB_RETRY_OTHER_DEVICES : GB_RETRY_SAME_DEVICE;
    }
    return &rule;
}

/* The descriptor points into `options` and to `rule`. */
inline gb_launch_desc describe(const LaunchOptions &options, gb_retry_rule &rule)
{
    auto desc = sized<gb_launch_desc>();
    desc.flags = (options.fallback ? uint32_t{GB_LAUNCH_FALLBACK} : 0) |
                 (options.transactional ? uint32_t{GB_LAUNCH_TRANSACTIONAL} : 0) |
                 (options.no_block ? uint32_t{GB_LAUNCH_NO_BLOCK} : 0);
    desc.device = or_null(options.device);
    desc.timeout_ns = limit_ns(options.timeout);
    desc.retry = describe(options.retry, rule);
    desc.priority = static_cast<gb_priority>(options.priority);
    desc.tenant = or_null(options.tenant);
    desc.trace = options.trace ? &*options.trace : nullptr;
    return desc;
}

} // namespace detail

} // namespace gpubridge

#endif
