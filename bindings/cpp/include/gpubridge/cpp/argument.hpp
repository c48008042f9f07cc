/* A kernel's parameters in C++: what each one takes, and how it is checked against the kernel's. */
#ifndef GPUBRIDGE_CPP_ARGUMENT_HPP
#define GPUBRIDGE_CPP_ARGUMENT_HPP

#include <gpubridge/cpp/buffer.hpp>
#include <gpubridge/cpp/layout.hpp>

namespace gpubridge
{

/* Memory that one group shares. As a parameter it stands for `local T *`, and as the argument it
 * gives the number of elements: Local<float>{256}. */
template <class T> struct Local {
    size_t count;
};

namespace detail
{

template <class T> struct Overwritten {
    gb_buffer *buffer;
};

template <class Element, class Pointee>
inline constexpr bool points_to = is_viewable<Element, Pointee> ||
                                  (std::is_void_v<Pointee> &&
                                   (std::is_const_v<Pointee> || !std::is_const_v<Element>));

/* What can be passed for a parameter. It lasts for the call that it is passed to. */
template <class Param> class Arg : public Value<Param>
{
  public:
    using Value<Param>::Value;
    using Element = Param;
    static constexpr gb_arg_kind kind = GB_ARG_VALUE;

    gb_arg get() const noexcept
    {
        return gb_arg_bytes(this->bytes(), sizeof(Param));
    }
};

template <class T> class Arg<T *>
{
  public:
    using Element = T;
    static constexpr gb_arg_kind kind = GB_ARG_BUFFER;

    template <class Given, If<points_to<Given, T>> = 0>
    Arg(const Buffer<Given> &buffer) : arg_(gb_arg_buffer(buffer.handle()))
    {
    }

    template <class Given, If<points_to<Given, T> && !std::is_const_v<T>> = 0>
    Arg(Overwritten<Given> output) noexcept : arg_(gb_arg_output(output.buffer))
    {
    }

    gb_arg get() const noexcept
    {
        return arg_;
    }

  private:
    gb_arg arg_;
};

template <class T> class Arg<Local<T>>
{
  public:
    using Element = T;
    static constexpr gb_arg_kind kind = GB_ARG_LOCAL;

    Arg(Local<T> memory) : arg_(gb_arg_local(bytes_for<T>(memory.count)))
    {
    }

    gb_arg get() const noexcept
    {
        return arg_;
    }

  private:
    gb_arg arg_;
};

struct ParamFacts {
    gb_arg_kind kind;
    bool is_const;
    Shape shape; /* of no size for `void` */
};

template <class Param> ParamFacts facts_of_param()
{
    using Element = typename Arg<Param>::Element;
    return {Arg<Param>::kind, std::is_const_v<Element>, shape_of<std::remove_cv_t<Element>>()};
}

inline const char *describe(gb_arg_kind kind, bool is_const) noexcept
{
    if (kind == GB_ARG_BUFFER) {
        return is_const ? "a pointer to const" : "a pointer that is written";
    }
    return kind == GB_ARG_LOCAL ? "local memory" : "a value";
}

inline void check_param(const std::string &subject, const ParamFacts &ours,
                        const gb_param_info &param, const gb_layout *layout)
{
    const bool is_const = param.access == GB_READ;
    if (ours.kind != param.kind || (ours.kind == GB_ARG_BUFFER && ours.is_const != is_const)) {
        refuse(subject + " is " + describe(param.kind, is_const) + ", but is " +
               describe(ours.kind, ours.is_const) + " in C++");
    }
    const bool is_void =
        param.kind != GB_ARG_VALUE && param.type == GB_TYPE_BYTES && param.size_bytes <= 1;
    if (is_void) {
        return;
    }
    if (param.type != GB_TYPE_BYTES && layout == nullptr) {
        Comparison(subject, ours.shape).number(param.type, 0, "");
    }
    check_shape(subject, ours.shape, param.size_bytes, layout);
}

/* C++ may leave out the optional parameters at the end. */
inline void check_signature(const gb_kernel *kernel, Span<const ParamFacts> ours)
{
    auto info = sized<gb_kernel_info>();
    check(gb_kernel_get_info(kernel, &info));
    const std::string subject = std::string("kernel '") + info.id + "' (" + info.signature + ")";
    auto param = sized<gb_param_info>();
    if (ours.size() < info.param_count) {
        check(gb_kernel_get_param(kernel, ours.size(), &param));
    }
    if (ours.size() != info.param_count && !param.is_optional) {
        refuse(subject + " has " + std::to_string(info.param_count) + " parameters, but has " +
               std::to_string(ours.size()) + " in C++");
    }
    for (size_t i = 0; i < ours.size(); i++) {
        const gb_layout *layout = nullptr;
        check(gb_kernel_get_param(kernel, i, &param));
        check(gb_kernel_get_param_layout(kernel, i, &layout));
        check_param(subject + ": `" + param.name + "`", ours[i], param, layout);
    }
}

} // namespace detail

/* An argument that says that the launch writes all of the buffer and reads none of it first, so
 * that its old contents need not be copied or zeroed. */
template <class T, detail::IfWritable<T> = 0>
detail::Overwritten<T> overwrite(const Buffer<T> &buffer)
{
    return {buffer.handle()};
}

} // namespace gpubridge

#endif
