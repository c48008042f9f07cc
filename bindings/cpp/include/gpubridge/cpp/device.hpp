/* Devices: what a runtime found, and how each is doing. */
#ifndef GPUBRIDGE_CPP_DEVICE_HPP
#define GPUBRIDGE_CPP_DEVICE_HPP

#include <gpubridge/cpp/handle.hpp>
#include <gpubridge/device.h>

#include <optional>

namespace gpubridge
{

/* One way to reach a processor. It owns nothing and can be copied. Once its runtime is closed,
 * using it throws. */
class Device
{
  public:
    /* A snapshot of its facts, load and score. The strings last as long as the runtime. */
    gb_device_info info() const
    {
        auto snapshot = detail::sized<gb_device_info>();
        check(gb_device_get_info(handle(), &snapshot));
        return snapshot;
    }

    /* What names this device alone, such as "cuda:1"; and its name for people. */
    std::string selector() const
    {
        return info().selector;
    }
    std::string name() const
    {
        return info().name;
    }

    /* The same card through the next backend in order of preference. */
    std::optional<Device> next_route() const
    {
        gb_device *const next = gb_device_next_route(handle());
        return next != nullptr ? std::optional(Device(life_, next)) : std::nullopt;
    }

    /* How much memory the runtime holds there. */
    gb_pool_stats pool_stats() const
    {
        auto stats = detail::sized<gb_pool_stats>();
        check(gb_device_get_pool_stats(handle(), &stats));
        return stats;
    }

    /* Gives the pool's unused blocks back to the driver. */
    void trim() const
    {
        check(gb_device_trim(handle()));
    }

    /* Compares its results with the CPU's, and throws if they differ. */
    void selftest() const
    {
        check(gb_device_selftest(handle()));
    }

    /* Lends the C handle. */
    gb_device *handle() const
    {
        if (!life_ || life_->phase() == detail::Phase::closed) {
            detail::refuse_closed(!life_);
        }
        return device_;
    }

    friend bool operator==(const Device &left, const Device &right) noexcept
    {
        return left.device_ == right.device_;
    }
    friend bool operator!=(const Device &left, const Device &right) noexcept
    {
        return !(left == right);
    }

  private:
    friend detail::Access;

    Device(detail::SharedLife life, gb_device *device) noexcept
        : life_(std::move(life)), device_(device)
    {
    }

    detail::SharedLife life_;
    gb_device *device_;
};

} // namespace gpubridge

#endif
