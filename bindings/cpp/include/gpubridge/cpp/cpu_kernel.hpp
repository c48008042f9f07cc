/* Lambdas and functions as kernels for the CPU. */
#ifndef GPUBRIDGE_CPP_CPU_KERNEL_HPP
#define GPUBRIDGE_CPP_CPU_KERNEL_HPP

#include <gpubridge/cpp/layout.hpp>
#include <gpubridge/kernel.h>

namespace gpubridge
{

/* A function that takes one of these first is called for each work item, with its global ID. */
struct Item {
    size_t x;
    size_t y;
    size_t z;
};

/* One that takes this first is called for a box of them: begin.x <= x < end.x, and so on. */
struct Slice {
    Item begin;
    Item end;
    Item size; /* the whole launch's */
};

namespace detail
{

template <class T> struct Spelling {
    static std::string of(bool is_pointed_to)
    {
        if constexpr (is_number<T>) {
            return facts_of(number_type<T>()).name;
        } else {
            const bool is_strict = is_pointed_to && alignof(T) > 8;
            return (is_strict ? "aligned[" + std::to_string(alignof(T)) + "] " : "") + "struct[" +
                   std::to_string(sizeof(T)) + "]";
        }
    }
};

template <class T, size_t Lanes> struct Spelling<Vector<T, Lanes>> {
    static std::string of(bool)
    {
        return facts_of(number_type<T>()).name + std::to_string(Lanes);
    }
};

/* A function's parameter: the kernel's parameter that it is, and its argument from a gb_value. */
template <class T> struct CpuParam {
    using type = T;

    static std::string spell()
    {
        return Spelling<T>::of(false) + " ";
    }

    static T from(const gb_value &value)
    {
        return load<T>(value.data);
    }
};

template <class T> struct CpuParam<T *> {
    using type = T *;

    static std::string spell()
    {
        const std::string qualifier = std::is_const_v<T> ? "const " : "";
        if constexpr (std::is_void_v<T>) {
            return qualifier + "void *";
        } else {
            return qualifier + Spelling<std::remove_cv_t<T>>::of(true) + " *";
        }
    }

    static T *from(const gb_value &value) noexcept
    {
        return static_cast<T *>(value.data);
    }
};

template <class T> struct CpuParam<Span<T>> : CpuParam<T *> {
    static Span<T> from(const gb_value &value) noexcept
    {
        return {static_cast<T *>(value.data), value.size_bytes / sizeof(T)};
    }
};

template <class Signature, class = void> struct CpuKernel {
};

template <class Where, class... Params>
struct CpuKernel<void(Where, Params...),
                 std::enable_if_t<std::is_same_v<std::decay_t<Where>, Item> ||
                                  std::is_same_v<std::decay_t<Where>, Slice>>> {
    using Signature = void(typename CpuParam<std::decay_t<Params>>::type...);

    /* The parameters are named p0, p1 and so on. */
    static std::string spell()
    {
        std::string text;
        size_t index = 0;
        for (const std::string &type :
             std::initializer_list<std::string>{CpuParam<std::decay_t<Params>>::spell()...}) {
            text += (index == 0 ? "" : ", ") + type + "p" + std::to_string(index);
            index++;
        }
        return text;
    }

    template <class Function> static gb_status run(const gb_call *call) noexcept
    {
        static_assert(std::is_invocable_v<const Function &, Where, Params...>,
                      "several threads call a kernel at once, so it cannot be `mutable`");
        try {
            run_with(*static_cast<const Function *>(call->user), *call,
                     std::index_sequence_for<Params...>());
            return GB_OK;
        } catch (...) {
            return fail_with_caught(GB_ERROR_KERNEL);
        }
    }

  private:
    template <class Function, size_t... Index>
    static void run_with(const Function &function, const gb_call &call,
                         std::index_sequence<Index...>)
    {
        const Slice slice{{call.begin[0], call.begin[1], call.begin[2]},
                          {call.end[0], call.end[1], call.end[2]},
                          {call.size[0], call.size[1], call.size[2]}};
        cover(function, slice, CpuParam<std::decay_t<Params>>::from(call.args[Index])...);
    }

    template <class Function, class... Args>
    static void cover(const Function &function, const Slice slice, const Args... args)
    {
        if constexpr (std::is_same_v<std::decay_t<Where>, Slice>) {
            function(slice, args...);
        } else {
            for (size_t z = slice.begin.z; z < slice.end.z; z++) {
                for (size_t y = slice.begin.y; y < slice.end.y; y++) {
                    for (size_t x = slice.begin.x; x < slice.end.x; x++) {
                        function(Item{x, y, z}, args...);
                    }
                }
            }
        }
    }
};

template <class Function> using SignatureOf = typename CpuKernel<CalledAs<Function>>::Signature;

} // namespace detail

} // namespace gpubridge

#endif
