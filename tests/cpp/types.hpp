/* What compiles and what does not. Each refusal stands beside a use that differs only in its fault.
 */
#ifndef TESTS_CPP_TYPES_HPP
#define TESTS_CPP_TYPES_HPP

#include "check.hpp"

namespace types
{

template <class T>
constexpr bool only_moves =
    std::is_nothrow_move_constructible_v<T> &&std::is_nothrow_move_assignable_v<T> &&
    !std::is_copy_constructible_v<T> && !std::is_copy_assignable_v<T>;

static_assert(only_moves<gb::Runtime> && only_moves<gb::Policy> && only_moves<gb::Event>);
static_assert(only_moves<gb::Buffer<int>> && only_moves<gb::Mapping<int>> && only_moves<Scale>);
static_assert(only_moves<gb::Ring<int>> && only_moves<gb::Sequence>);
static_assert(only_moves<gb::Pipeline<float>>);

template <class Param, class Given>
constexpr bool takes = std::is_invocable_v<gb::Kernel<void(Param)>, int, Given>;

struct Pair {
    float first;
    float second;
};

static_assert(takes<float, float> && !takes<float, double> && !takes<float, int>);
static_assert(takes<int64_t, int> && takes<double, float> && takes<int64_t, long long>);
static_assert(!takes<int, int64_t> && !takes<unsigned, int> && !takes<int, float>);
static_assert(takes<Pair, Pair> && !takes<Pair, float> && !takes<float, gb::Buffer<float>>);
static_assert(takes<float *, gb::Buffer<float> &> && takes<const float *, gb::Buffer<float>>);
static_assert(takes<const float *, gb::Buffer<const float>>);
static_assert(!takes<float *, gb::Buffer<const float>> && !takes<float *, gb::Buffer<int>>);
static_assert(!takes<float *, float *> && !takes<float *, Floats> && !takes<float *, float>);
static_assert(takes<void *, gb::Buffer<int>> && !takes<void *, gb::Buffer<const int>>);
static_assert(takes<gb::Local<int>, gb::Local<int>> && !takes<gb::Local<int>, gb::Local<float>>);

using Output = decltype(gb::overwrite(std::declval<gb::Buffer<float> &>()));
static_assert(takes<float *, Output> && !takes<const float *, Output>);

static_assert(std::is_invocable_v<Scale, size_t, gb::Buffer<float>, float>);
static_assert(!std::is_invocable_v<Scale, size_t, gb::Buffer<float>>);
static_assert(!std::is_invocable_v<Scale, size_t, gb::Buffer<float>, float, float>);
static_assert(!std::is_invocable_v<Scale, double, gb::Buffer<float>, float>);

static_assert(std::is_convertible_v<gb::Buffer<int>, gb::Buffer<const int>>);
static_assert(!std::is_convertible_v<gb::Buffer<const int>, gb::Buffer<int>>);
static_assert(std::is_same_v<decltype(gb::Buffer<const int>().map()[0]), const int &>);
static_assert(std::is_convertible_v<std::chrono::hours, gb::Timeout>);
static_assert(!std::is_constructible_v<gb::Timeout, int>);

/* Whether the expression compiles with `x` of each type. */
#define COMPILES_WITH_ONLY(Good, Bad, ...)                                                         \
    static_assert(tries<Good, Bad>([](auto &&x) -> decltype(void(__VA_ARGS__)) {}))
#define AS_GIVEN std::forward<decltype(x)>(x)

template <class Good, class Bad, class Use> constexpr bool tries(Use)
{
    return std::is_invocable_v<Use, Good> && !std::is_invocable_v<Use, Bad>;
}

extern gb::Runtime runtime;
extern gb::Ring<int> ring;
extern gb::Handler<void(int)> add;
extern gb::Sequence sequence;
extern gb::Pipeline<float> pipeline;
extern gb::Buffer<float> buffer;
extern Scale scale;

COMPILES_WITH_ONLY(Floats &, Floats, gb::wrap(runtime, AS_GIVEN));
COMPILES_WITH_ONLY(const Floats &, const Floats, gb::wrap(runtime, AS_GIVEN));
COMPILES_WITH_ONLY(Floats &, const Floats &, gb::wrap_output(runtime, x));
COMPILES_WITH_ONLY(Floats &, Floats, buffer.write_async(AS_GIVEN));
COMPILES_WITH_ONLY(Floats &, Ids &, buffer.write(x));
COMPILES_WITH_ONLY(Floats &, const Floats &, buffer.read(x));
COMPILES_WITH_ONLY(gb::Buffer<float>, gb::Buffer<const float>, x.write(Floats()));
COMPILES_WITH_ONLY(gb::Buffer<float>, gb::Buffer<const float>, x.map_overwrite());
COMPILES_WITH_ONLY(gb::Buffer<float>, gb::Buffer<const float>, gb::overwrite(x));
COMPILES_WITH_ONLY(int, int64_t, ring.tell(1, add, x));
COMPILES_WITH_ONLY(int, float, ring.ask(1, add, x));
COMPILES_WITH_ONLY(int, double, ring.spawn(1, x));
COMPILES_WITH_ONLY(std::vector<int>, Floats, ring.tell_batch(Ids(), add, x));
COMPILES_WITH_ONLY(float, double, sequence.add(scale, 1, buffer, x));
COMPILES_WITH_ONLY(float, double, pipeline.add(scale, 1, gb::batch::items(), x));
COMPILES_WITH_ONLY(float, decltype(gb::batch::count()), pipeline.add(scale, 1, buffer, x));

static_assert(gb::Timeout(2ms).ns() == 2000000 && gb::Timeout(-1s).ns() == 0);
static_assert(gb::Timeout(0.1ns).ns() == 1 && gb::Timeout(0.5s).ns() == 500000000);
static_assert(gb::Timeout(std::chrono::hours::max()).ns() == GB_WAIT_FOREVER);
static_assert(gb::Timeout(std::chrono::nanoseconds::max()).ns() == GB_WAIT_FOREVER);
static_assert(sizeof(gb::Vector<float, 3>) == 16 && alignof(gb::Vector<double, 4>) == 32);

} // namespace types

#endif
