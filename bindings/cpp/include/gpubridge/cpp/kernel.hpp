/* Typed kernels: checked against the catalog once, and against their arguments by the compiler. */
#ifndef GPUBRIDGE_CPP_KERNEL_HPP
#define GPUBRIDGE_CPP_KERNEL_HPP

#include <gpubridge/cpp/argument.hpp>
#include <gpubridge/cpp/cpu_kernel.hpp>
#include <gpubridge/cpp/launch.hpp>
#include <gpubridge/cpp/source.hpp>

#include <array>

namespace gpubridge
{

namespace detail
{

using KernelUser = std::unique_ptr<void, void (*)(void *)>;

/* All of a kernel that does not depend on its signature. */
class AnyKernel : public Handle<gb_kernel>
{
  protected:
    AnyKernel() noexcept = default;

    AnyKernel(const Runtime &runtime, const std::string &id, Span<const ParamFacts> params)
        : Handle(Access::life(runtime), find(runtime, id))
    {
        check_signature(handle(), params);
    }

    /* Once it is registered the runtime has `desc.user`, which `owner` then gives up. */
    AnyKernel(const Runtime &runtime, const gb_kernel_desc &desc, Span<const ParamFacts> params,
              KernelUser owner)
        : Handle(Access::life(runtime), add(runtime, desc))
    {
        [[maybe_unused]] const void *const given = owner.release();
        try {
            check_signature(handle(), params);
        } catch (...) {
            if ((desc.flags & GB_KERNEL_PRIVATE) == 0) {
                gb_kernel_remove(runtime.handle(), desc.id);
            }
            throw;
        }
    }

    void run(const Range &range, gb_launch_desc desc, Span<const gb_arg> args) const
    {
        desc.range = range.get();
        desc.flags |= GB_LAUNCH_WAIT;
        check(gb_launch(handle(), &desc, args.data(), args.size(), nullptr));
    }

    Event submit(const Range &range, gb_launch_desc desc, Span<const gb_arg> args) const
    {
        desc.range = range.get();
        gb_event *event = nullptr;
        check(gb_launch(handle(), &desc, args.data(), args.size(), &event));
        return Access::make<Event>(Access::life<Handle>(*this), event);
    }

  private:
    static gb_kernel *find(const Runtime &runtime, const std::string &id)
    {
        gb_kernel *found = nullptr;
        check(gb_kernel_find(runtime.handle(), id.c_str(), &found));
        return found;
    }

    static gb_kernel *add(const Runtime &runtime, const gb_kernel_desc &desc)
    {
        gb_kernel *made = nullptr;
        check(gb_kernel_register(runtime.handle(), &desc, &made));
        return made;
    }
};

/* A descriptor with portable source, a function for the CPU, or both. It points into itself and
 * into its arguments, so it is only ever a temporary. */
class KernelRecipe
{
  public:
    KernelRecipe(const std::string &id, const Source *source)
    {
        desc_.id = id.c_str();
        desc_.variants = list_;
        if (source != nullptr) {
            gb_variant_desc &portable = add(GB_VARIANT_PORTABLE);
            portable.code = source->code();
            portable.file = source->file();
            portable.options = source->options();
        }
    }

    template <class Function>
    KernelRecipe(const std::string &id, const Source *source, Function function)
        : KernelRecipe(id, source)
    {
        using Cpu = CpuKernel<CalledAs<Function>>;
        if (source == nullptr) {
            signature_ = Cpu::spell();
            desc_.signature = signature_.c_str();
        }
        add(GB_VARIANT_C_FUNCTION).function = Cpu::template run<Function>;
        desc_.release_user = [](void *user) noexcept { delete static_cast<Function *>(user); };
        user_ = KernelUser(new Function(std::move(function)), desc_.release_user);
        desc_.user = user_.get();
    }

    KernelRecipe(const KernelRecipe &) = delete;
    KernelRecipe &operator=(const KernelRecipe &) = delete;

    const gb_kernel_desc &desc() const noexcept
    {
        return desc_;
    }

    KernelUser take_user() noexcept
    {
        return std::move(user_);
    }

  private:
    gb_variant_desc &add(gb_variant_kind kind) noexcept
    {
        gb_variant_desc &variant = variants_[desc_.variant_count] = sized<gb_variant_desc>();
        list_[desc_.variant_count++] = &variant;
        variant.kind = kind;
        return variant;
    }

    gb_kernel_desc desc_ = sized<gb_kernel_desc>();
    gb_variant_desc variants_[2] = {};
    const gb_variant_desc *list_[2] = {};
    std::string signature_;
    KernelUser user_{nullptr, nullptr};
};

} // namespace detail

template <class Signature> class Kernel;

/* A Handle to a kernel. The signature is written as the kernel's is: Kernel<void(float, const float
 * *, float *)>. If the two differ, a constructor throws and registers nothing. A kernel that is
 * registered stays in the catalog when its handle is destroyed. */
template <class... Params> class Kernel<void(Params...)> : public detail::AnyKernel
{
    template <class Function>
    using IfOurs = detail::If<std::is_same_v<detail::SignatureOf<Function>, void(Params...)>>;

  public:
    /* An empty handle. */
    Kernel() noexcept = default;

    /* Finds one in the catalog. */
    Kernel(const Runtime &runtime, const std::string &id) : AnyKernel(runtime, id, params())
    {
    }

    /* Registers portable source. */
    Kernel(const Runtime &runtime, const std::string &id, const Source &source)
        : Kernel(runtime, detail::KernelRecipe(id, &source))
    {
    }

    /* Registers a function for the CPU, alone or beside source for the other devices. It takes an
     * Item or a Slice, then values, and pointers or Spans. What it throws fails the launch with
     * GB_ERROR_KERNEL. The runtime owns it from now on. */
    template <class Function, IfOurs<Function> = 0>
    Kernel(const Runtime &runtime, const std::string &id, Function function)
        : Kernel(runtime, detail::KernelRecipe(id, nullptr, std::move(function)))
    {
    }
    template <class Function, IfOurs<Function> = 0>
    Kernel(const Runtime &runtime, const std::string &id, const Source &source, Function function)
        : Kernel(runtime, detail::KernelRecipe(id, &source, std::move(function)))
    {
    }

    /* Registers any other, such as one with native variants, or a plan. */
    Kernel(const Runtime &runtime, const gb_kernel_desc &desc)
        : AnyKernel(runtime, desc, params(), detail::KernelUser(nullptr, nullptr))
    {
    }

    /* Launch it and wait, and throw if it fails. */
    void operator()(const Range &range, detail::Arg<Params>... args) const
    {
        run(range, detail::sized<gb_launch_desc>(), Args{args.get()...});
    }
    void operator()(const Range &range, const LaunchOptions &options,
                    detail::Arg<Params>... args) const
    {
        gb_retry_rule rule;
        run(range, detail::describe(options, rule), Args{args.get()...});
    }

    /* Launch it without waiting. The event may be dropped: later work on its buffers follows it. */
    Event launch(const Range &range, detail::Arg<Params>... args) const
    {
        return submit(range, detail::sized<gb_launch_desc>(), Args{args.get()...});
    }
    Event launch(const Range &range, const LaunchOptions &options,
                 detail::Arg<Params>... args) const
    {
        gb_retry_rule rule;
        return submit(range, detail::describe(options, rule), Args{args.get()...});
    }

    /* Compiles and loads it now, on each device that the selector matches. */
    void prepare(const std::string &selector = "auto") const
    {
        check(gb_kernel_prepare(handle(), selector.c_str()));
    }

    /* Its ID and signature. The strings last as long as the handle. */
    gb_kernel_info info() const
    {
        auto facts = detail::sized<gb_kernel_info>();
        check(gb_kernel_get_info(handle(), &facts));
        return facts;
    }

  private:
    using Args = std::array<gb_arg, sizeof...(Params)>;

    Kernel(const Runtime &runtime, detail::KernelRecipe &&recipe)
        : AnyKernel(runtime, recipe.desc(), params(), recipe.take_user())
    {
    }

    static std::array<detail::ParamFacts, sizeof...(Params)> params()
    {
        return {detail::facts_of_param<Params>()...};
    }
};

template <class Function>
Kernel(const Runtime &, const std::string &, Function) -> Kernel<detail::SignatureOf<Function>>;
template <class Function>
Kernel(const Runtime &, const std::string &, const Source &, Function)
    -> Kernel<detail::SignatureOf<Function>>;

} // namespace gpubridge

#endif
