/* A pipeline's stages: the arguments that stand for parts of a batch, and their types. */
#ifndef GPUBRIDGE_CPP_STAGE_HPP
#define GPUBRIDGE_CPP_STAGE_HPP

#include <gpubridge/cpp/argument.hpp>
#include <gpubridge/cpp/launch.hpp>
#include <gpubridge/pipeline.h>

namespace gpubridge
{

namespace detail
{

/* The type of the first number in a T, or GB_TYPE_BYTES if that is not known. An item may be many
 * of a kernel's elements, so this is all that the two must have in common. */
template <class T> gb_type first_number()
{
    return shape_of<std::remove_cv_t<T>>().numbers[0];
}

inline void check_first_number(const std::string &subject, gb_type wanted, gb_type given)
{
    if (wanted != given && wanted != GB_TYPE_BYTES && given != GB_TYPE_BYTES) {
        refuse(subject + " of " + facts_of(wanted).name + ", but the batch has " +
               facts_of(given).name);
    }
}

struct StageBuffer {
    gb_arg arg;
    gb_type number; /* of results or a summary */
};

struct StageNumber {
    gb_arg arg;
};

/* What can be passed for a stage's parameter: what a launch takes, or a part of each batch. */
template <class Param> class StageArg
{
  public:
    template <class Given, If<std::is_convertible_v<const Given &, Arg<Param>>> = 0>
    StageArg(const Given &given) : plain_(given)
    {
    }

    template <class Same = Param, If<std::is_pointer_v<Same>> = 0>
    StageArg(StageBuffer part) noexcept : part_(part)
    {
    }

    template <class Same = Param, If<std::is_integral_v<Same>> = 0>
    StageArg(StageNumber part) noexcept : part_{part.arg, GB_TYPE_BYTES}
    {
    }

    StageBuffer get() const noexcept
    {
        return plain_ ? StageBuffer{plain_->get(), GB_TYPE_BYTES} : part_;
    }

  private:
    std::optional<Arg<Param>> plain_;
    StageBuffer part_{};
};

/* What the items are after each stage that has results. The C interface takes that on trust. */
class Chain
{
  public:
    struct Items {
        uint64_t size_bytes;
        gb_type number;
    };

    Chain() noexcept = default;

    explicit Chain(Items input) : history_{input}
    {
    }

    /* `wanted` has the first number of each parameter's elements. */
    void add(gb_pipeline *pipeline, gb_kernel *kernel, const Range &range,
             Span<const StageBuffer> given, Span<const gb_type> wanted)
    {
        Chain longer = *this;
        std::vector<gb_arg> args(given.size());
        for (size_t i = 0; i < given.size(); i++) {
            const gb_arg &arg = args[i] = given[i].arg;
            const bool is_known = arg.kind == GB_ARG_ITEMS && arg.as.u64 < history_.size();
            check_first_number("parameter " + std::to_string(i) + " takes elements", wanted[i],
                               is_known ? history_[history_.size() - 1 - arg.as.u64].number
                                        : given[i].number);
            if (arg.kind == GB_ARG_RESULTS) {
                longer.history_.push_back({arg.size_bytes, given[i].number});
            } else if (arg.kind == GB_ARG_SUMMARY) {
                longer.summary_ = Items{arg.size_bytes, given[i].number};
            }
        }
        check(gb_pipeline_add_kernel(pipeline, kernel, range.get(), args.data(), args.size()));
        *this = std::move(longer);
    }

    void check_results(Items wanted) const
    {
        const Items last = summary_.value_or(history_.back());
        if (last.size_bytes != wanted.size_bytes) {
            refuse("the pipeline's results have " + std::to_string(last.size_bytes) +
                   " bytes, but have " + std::to_string(wanted.size_bytes) + " in C++");
        }
        check_first_number("the output takes results", wanted.number, last.number);
    }

    bool has_summary() const noexcept
    {
        return summary_.has_value();
    }

  private:
    std::vector<Items> history_;
    std::optional<Items> summary_;
};

} // namespace detail

/* Arguments that stand for something of each batch. */
namespace batch
{

/* The items as the stages so far have left them, or as they were that many results ago. */
inline detail::StageBuffer items(uint32_t steps_back = 0) noexcept
{
    return {gb_arg_earlier_items(steps_back), GB_TYPE_BYTES};
}

/* A T for each item, all of which the kernel writes. These are the items from then on. */
template <class T> detail::StageBuffer results()
{
    return {gb_arg_results(sizeof(T)), detail::first_number<T>()};
}

/* One T of zeros for the whole batch. It is for the last stage, and goes to the sink. */
template <class T> detail::StageBuffer summary()
{
    return {gb_arg_summary(sizeof(T)), detail::first_number<T>()};
}

/* How many items the batch has, and how many came before it. */
inline detail::StageNumber count() noexcept
{
    return {gb_arg_batch_count()};
}
inline detail::StageNumber first() noexcept
{
    return {gb_arg_batch_first()};
}

} // namespace batch

} // namespace gpubridge

#endif
