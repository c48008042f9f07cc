/* The runtime: the owner of every device, kernel, buffer, event and ring. */
#ifndef GPUBRIDGE_CPP_RUNTIME_HPP
#define GPUBRIDGE_CPP_RUNTIME_HPP

#include <gpubridge/cpp/device.hpp>
#include <gpubridge/cpp/policy.hpp>
#include <gpubridge/cpp/timeout.hpp>
#include <gpubridge/runtime.h>

#include <functional>
#include <string_view>
#include <vector>

namespace gpubridge
{

/* As gb_runtime_desc, whose comments say on which threads the functions are called. */
struct RuntimeOptions {
    bool hold_callbacks = false; /* they wait for Runtime::poll, and run on its thread */
    std::function<void(gb_log_level level, std::string_view component, std::string_view message)>
        log{};
    std::function<void(const Device &device, gb_health health, std::string_view reason)>
        on_health{};
    std::function<void(const gb_stall_report &report)> on_stall{};
    std::vector<const gb_backend *> backends{};
};

/* It can be moved, and not copied. Its end is the end of all that was made from it: no other thread
 * may then be using or destroying any of that. */
class Runtime
{
  public:
    /* Without a policy it takes the file named by GPUBRIDGE_POLICY, or else the defaults. */
    Runtime() : Runtime(RuntimeOptions{})
    {
    }
    explicit Runtime(RuntimeOptions options)
    {
        create(nullptr, std::move(options));
    }
    explicit Runtime(const Policy &policy, RuntimeOptions options = {})
    {
        create(policy.handle(), std::move(options));
    }

    Runtime(Runtime &&other) noexcept
        : life_(std::move(other.life_)), runtime_(std::exchange(other.runtime_, nullptr))
    {
    }

    Runtime &operator=(Runtime &&other) noexcept
    {
        Runtime taken(std::move(other));
        std::swap(life_, taken.life_);
        std::swap(runtime_, taken.runtime_);
        return *this;
    }

    ~Runtime()
    {
        if (detail::leaves_open(try_close())) {
            life_->abandon(life_);
        }
    }

    /* Ends the rings, finishes all work, writes wrapped memory back and runs the callbacks that are
     * due, as the destructor would. Then it throws any failure, or what a callback threw. */
    void close()
    {
        check(try_close());
        if (life_) {
            life_->rethrow();
        }
    }

    /* Whether it is open. */
    explicit operator bool() const noexcept
    {
        return runtime_ != nullptr;
    }

    /* Lends the C handle. */
    gb_runtime *handle() const
    {
        if (runtime_ == nullptr) {
            detail::refuse("the runtime has been closed or moved from");
        }
        return runtime_;
    }

    /* Wait for all work so far; false if the time runs out. They throw what a callback has thrown,
     * but not a launch's failure, which its event and its outputs have. */
    void wait() const
    {
        (void)wait_for(forever);
    }
    [[nodiscard]] bool wait_for(Timeout timeout) const
    {
        const bool is_idle =
            detail::check_unless(gb_runtime_wait(handle(), timeout.ns()), GB_NOT_READY);
        life_->rethrow();
        return is_idle;
    }

    /* Runs all the callbacks that `hold_callbacks` has held, then throws what the first threw. */
    void poll() const
    {
        check(gb_runtime_poll(handle()));
        life_->rethrow();
    }

    /* The devices in order of discovery, each card once. */
    std::vector<Device> devices() const
    {
        std::vector<Device> found;
        while (gb_device *const each = gb_device_get(handle(), found.size())) {
            found.push_back(detail::Access::make<Device>(life_, each));
        }
        return found;
    }

    /* The best usable device that the selector matches. */
    Device device(const std::string &selector) const
    {
        gb_device *found = nullptr;
        check(gb_device_find(handle(), selector.c_str(), &found));
        return detail::Access::make<Device>(life_, found);
    }

    /* The backends that were tried, and why any is unavailable. */
    std::vector<gb_backend_info> backends() const
    {
        std::vector<gb_backend_info> infos(gb_backend_count(handle()),
                                           detail::sized<gb_backend_info>());
        for (size_t i = 0; i < infos.size(); i++) {
            check(gb_backend_get_info(handle(), i, &infos[i]));
        }
        return infos;
    }

    /* A copy of the policy in force. */
    Policy policy() const
    {
        return detail::Access::make<Policy>(
            [this](gb_policy **made) { return gb_runtime_get_policy(handle(), made); });
    }

    /* Put another in force, or what a file now holds: by default the file that it came from. */
    void set_policy(const Policy &replacement) const
    {
        check(gb_runtime_set_policy(handle(), replacement.handle()));
    }
    void reload_policy(const std::string &path = {}) const
    {
        check(gb_runtime_reload_policy(handle(), detail::or_null(path)));
    }

  private:
    friend detail::Access;

    struct Hooks {
        detail::SharedLife life;
        RuntimeOptions options;
    };

    static void on_log(void *user, gb_log_level level, const char *component,
                       const char *message) noexcept
    {
        const Hooks &hooks = *static_cast<Hooks *>(user);
        hooks.life->shield([&] { hooks.options.log(level, component, message); });
    }

    static void on_health(void *user, gb_device *device, gb_health health,
                          const char *reason) noexcept
    {
        const Hooks &hooks = *static_cast<Hooks *>(user);
        hooks.life->shield([&] {
            hooks.options.on_health(detail::Access::make<Device>(hooks.life, device), health,
                                    reason);
        });
    }

    static void on_stall(void *user, const gb_stall_report *report) noexcept
    {
        const Hooks &hooks = *static_cast<Hooks *>(user);
        hooks.life->shield([&] { hooks.options.on_stall(*report); });
    }

    void create(const gb_policy *first_policy, RuntimeOptions options)
    {
        life_ = std::make_shared<detail::Life>();
        const auto hooks = std::make_shared<Hooks>(Hooks{life_, std::move(options)});
        const RuntimeOptions &given = hooks->options;
        auto desc = detail::sized<gb_runtime_desc>();
        desc.flags = given.hold_callbacks ? uint32_t{GB_RUNTIME_HOLD_CALLBACKS} : 0;
        desc.policy = first_policy;
        desc.log = given.log ? on_log : nullptr;
        desc.on_health = given.on_health ? on_health : nullptr;
        desc.on_stall = given.on_stall ? on_stall : nullptr;
        desc.log_user = desc.health_user = desc.stall_user = hooks.get();
        desc.backends = given.backends.data();
        desc.backend_count = given.backends.size();
        life_->keep(hooks);
        const gb_status status = gb_runtime_create(&desc, &runtime_);
        if (status != GB_OK) {
            life_->forget_all();
        }
        check(status);
    }

    gb_status try_close() noexcept
    {
        /* A callback that runs during the close may come here too. */
        if (runtime_ == nullptr || life_->phase() != detail::Phase::open) {
            return GB_OK;
        }
        life_->enter(detail::Phase::closing);
        const gb_status status = gb_runtime_destroy(runtime_);
        if (detail::leaves_open(status)) {
            life_->enter(detail::Phase::open);
            return status;
        }
        runtime_ = nullptr;
        life_->enter(detail::Phase::closed);
        if (status != GB_ERROR_TIMEOUT && !life_->is_abandoned()) {
            life_->forget_all();
        }
        return status;
    }

    detail::SharedLife life_;
    gb_runtime *runtime_ = nullptr;
};

} // namespace gpubridge

#endif
