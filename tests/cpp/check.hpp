/* cmocka, with assertions on exceptions; and what the tests of the C++ layer share. */
#ifndef TESTS_CPP_CHECK_HPP
#define TESTS_CPP_CHECK_HPP

#include <gpubridge/gpubridge.hpp>

#include <csetjmp>
#include <cstdarg>

extern "C" {
#include <cmocka.h>
}

#undef fail /* a member of the standard streams */

namespace gb = gpubridge;
using namespace std::chrono_literals;

/* Calls of operator new on this thread. */
inline thread_local size_t allocations;

inline void expect_at(bool holds, const char *claim, const char *file, int line)
{
    _assert_true(holds, claim, file, line);
}

inline void expect_error(const gb::Error *error, gb_status status, const char *words,
                         const char *file, int line)
{
    expect_at(error != nullptr, "nothing was thrown", file, line);
    if (error != nullptr) {
        expect_at(error->status() == status && std::strstr(error->what(), words) != nullptr,
                  error->what(), file, line);
    }
}

#define TEST(function)                                                                             \
    CMUnitTest                                                                                     \
    {                                                                                              \
#function, function, nullptr, nullptr, nullptr                                             \
    }

#define EXPECT(...) expect_at(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

/* The statement must throw `status`, with a sentence that contains `words`. */
#define EXPECT_ERROR(status, words, ...)                                                           \
    try {                                                                                          \
        (void)(__VA_ARGS__);                                                                       \
        expect_error(nullptr, status, words, __FILE__, __LINE__);                                  \
    } catch (const gb::Error &error) {                                                             \
        expect_error(&error, status, words, __FILE__, __LINE__);                                   \
    }

#define EXPECT_REFUSED(words, ...) EXPECT_ERROR(GB_ERROR_INVALID_ARGUMENT, words, __VA_ARGS__)

/* An application's own exception, which must arrive as it was thrown. */
struct Mine {
};

#define EXPECT_MINE(...)                                                                           \
    try {                                                                                          \
        (void)(__VA_ARGS__);                                                                       \
        expect_at(false, "nothing was thrown", __FILE__, __LINE__);                                \
    } catch (const Mine &) {                                                                       \
    }

using Floats = std::vector<float>;
using Ids = std::vector<uint64_t>;
using Scale = gb::Kernel<void(float *, float)>;

inline gb::Runtime cpu_runtime(gb::RuntimeOptions options = {})
{
    return gb::Runtime(gb::Policy::parse("{backends: [cpu], cpu: {threads: 2}}"),
                       std::move(options));
}

inline gb::Runtime polled_runtime()
{
    gb::RuntimeOptions options;
    options.hold_callbacks = true;
    return cpu_runtime(std::move(options));
}

/* A factor of -1 fails. */
inline Scale add_scale(const gb::Runtime &runtime)
{
    return {runtime, "scale", [](gb::Item item, float *values, float factor) {
                if (factor == -1) {
                    throw std::domain_error("100%s negative");
                }
                values[item.x] *= factor;
            }};
}

#endif
