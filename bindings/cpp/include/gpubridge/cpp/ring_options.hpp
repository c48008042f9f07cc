/* A ring's options. docs/actors.md explains each. */
#ifndef GPUBRIDGE_CPP_RING_OPTIONS_HPP
#define GPUBRIDGE_CPP_RING_OPTIONS_HPP

#include <gpubridge/cpp/buffer.hpp>
#include <gpubridge/cpp/launch.hpp>
#include <gpubridge/ring.h>

namespace gpubridge
{

/* As gb_ring_mode. */
enum class RingMode {
    automatic = GB_RING_MODE_DEFAULT,
    resident = GB_RING_MODE_RESIDENT,
    batched = GB_RING_MODE_BATCHED
};

/* A buffer of any type, which must last until the ring has been made. */
class BoundBuffer
{
  public:
    /* Lets a list of buffers be written in braces. */
    template <class T> BoundBuffer(const Buffer<T> &buffer) noexcept : buffer_(&buffer)
    {
    }
    template <class T> BoundBuffer(const Buffer<T> &&) = delete;

    /* Lends the C handle. */
    gb_buffer *handle() const
    {
        return buffer_->handle();
    }

  private:
    const Handle<gb_buffer> *buffer_;
};

/* As gb_ring_desc. A zero leaves a setting to the policy. */
struct RingOptions {
    std::string device{};               /* a selector. Empty: by policy */
    bool spawn_on_message = false;      /* a message to an unknown ID spawns that actor */
    std::vector<BoundBuffer> buffers{}; /* for handlers to read */
    std::chrono::nanoseconds expire_after{};
    std::string on_expire{}; /* the name of a handler */
    std::function<void(const gb_dead_letter &letter)> on_dead_letter{};
    RingMode mode = RingMode::automatic;
    uint32_t queue_capacity = 0;
    uint32_t grid_size = 0;
    uint32_t block_size = 0;
    uint32_t batch_size = 0;
    std::chrono::nanoseconds batch_delay{};
    std::chrono::nanoseconds idle_time{};
    std::chrono::nanoseconds lease{};
    uint64_t max_actors = 0;
    Priority priority = Priority::inherited;
    std::string tenant{};
};

namespace detail
{

struct MadeRing {
    gb_ring *ring;
    const void *user; /* what `life` keeps for it, or null */
};

/* `desc` has the type and the default state. */
inline MadeRing create_ring(gb_runtime *runtime, Life &life, gb_ring_desc desc,
                            const RingOptions &options)
{
    std::vector<gb_buffer *> buffers(options.buffers.size());
    for (size_t i = 0; i < buffers.size(); i++) {
        buffers[i] = options.buffers[i].handle();
    }
    desc.flags = options.spawn_on_message ? uint32_t{GB_RING_SPAWN_ON_MESSAGE} : 0;
    desc.device = or_null(options.device);
    desc.buffers = buffers.data();
    desc.buffer_count = buffers.size();
    desc.expire_after_ns = setting_ns(options.expire_after, "expire_after");
    desc.on_expire = or_null(options.on_expire);
    desc.mode = static_cast<gb_ring_mode>(options.mode);
    desc.queue_capacity = options.queue_capacity;
    desc.grid_size = options.grid_size;
    desc.block_size = options.block_size;
    desc.batch_size = options.batch_size;
    desc.batch_delay_ns = setting_ns(options.batch_delay, "batch_delay");
    desc.idle_time_ns = setting_ns(options.idle_time, "idle_time");
    desc.lease_ns = setting_ns(options.lease, "lease");
    desc.max_actors = options.max_actors;
    desc.priority = static_cast<gb_priority>(options.priority);
    desc.tenant = or_null(options.tenant);

    struct Hook {
        Life *life;
        decltype(options.on_dead_letter) function;
    };
    std::shared_ptr<Hook> hook;
    if (options.on_dead_letter) {
        hook = std::make_shared<Hook>(Hook{&life, options.on_dead_letter});
        life.keep(hook);
        desc.dead_letter_user = hook.get();
        desc.dead_letter = [](void *user, const gb_dead_letter *letter) noexcept {
            const Hook &due = *static_cast<const Hook *>(user);
            due.life->shield([&] { due.function(*letter); });
        };
    }
    gb_ring *ring = nullptr;
    const gb_status status = gb_ring_create(runtime, &desc, &ring);
    if (status != GB_OK && hook) {
        life.forget(hook.get());
    }
    check(status);
    return {ring, hook.get()};
}

} // namespace detail

} // namespace gpubridge

#endif
