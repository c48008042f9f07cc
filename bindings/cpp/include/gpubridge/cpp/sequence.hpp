/* Sequences: a series of launches that is captured once, and replayed with one call. */
#ifndef GPUBRIDGE_CPP_SEQUENCE_HPP
#define GPUBRIDGE_CPP_SEQUENCE_HPP

#include <gpubridge/cpp/kernel.hpp>

namespace gpubridge
{

/* It keeps its kernels and buffers, so their handles may be destroyed; but not a wrap's. */
class Sequence : public Handle<gb_sequence>
{
  public:
    /* An empty handle, and a sequence with no launches yet. */
    Sequence() noexcept = default;
    explicit Sequence(const Runtime &runtime)
        : Handle(detail::Access::life(runtime), create(runtime))
    {
    }

    /* Puts a launch at the end. Values are copied now, and buffers are read by each replay. */
    template <class... Params>
    Sequence &add(const Kernel<void(Params...)> &kernel, const Range &range,
                  detail::Exactly<detail::Arg<Params>>... args)
    {
        const std::array<gb_arg, sizeof...(Params)> list{args.get()...};
        check(gb_sequence_add(handle(), kernel.handle(), range.get(), list.data(), list.size()));
        return *this;
    }

    /* Replays it and waits, and throws the first failure. */
    void operator()(const LaunchOptions &options = {}) const
    {
        gb_retry_rule rule;
        gb_launch_desc desc = detail::describe(options, rule);
        desc.flags |= GB_LAUNCH_WAIT;
        check(gb_sequence_replay(handle(), &desc, nullptr));
    }

    /* Replays it without waiting. */
    Event launch(const LaunchOptions &options = {}) const
    {
        gb_retry_rule rule;
        const gb_launch_desc desc = detail::describe(options, rule);
        gb_event *event = nullptr;
        check(gb_sequence_replay(handle(), &desc, &event));
        return detail::Access::make<Event>(detail::Access::life<Handle>(*this), event);
    }

    /* How much of its work has gone to drivers as recordings. */
    gb_sequence_stats stats() const
    {
        auto counts = detail::sized<gb_sequence_stats>();
        check(gb_sequence_get_stats(handle(), &counts));
        return counts;
    }

  private:
    static gb_sequence *create(const Runtime &runtime)
    {
        gb_sequence *made = nullptr;
        check(gb_sequence_create(runtime.handle(), &made));
        return made;
    }
};

} // namespace gpubridge

#endif
