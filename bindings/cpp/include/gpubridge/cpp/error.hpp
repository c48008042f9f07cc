/* Exceptions: a status and its sentence. */
#ifndef GPUBRIDGE_CPP_ERROR_HPP
#define GPUBRIDGE_CPP_ERROR_HPP

#include <gpubridge/actor.h>

#include <exception>
#include <stdexcept>
#include <string>

namespace gpubridge
{

/* What every failure is thrown as. what() is the sentence with the cause. */
class GB_API Error : public std::runtime_error
{
  public:
    /* An error of your own. */
    Error(gb_status status, const std::string &sentence)
        : std::runtime_error(sentence), status_(status)
    {
    }

    /* The kind of failure, such as GB_ERROR_COMPILE. */
    gb_status status() const noexcept
    {
        return status_;
    }

  private:
    gb_status status_;
};

/* A handler's refusal, with GB_ERROR_HANDLER. An ask throws it, and a handler in C++ may. */
class GB_API Refusal : public Error
{
  public:
    /* The code of a handler that threw anything but a Refusal. */
    static constexpr int32_t uncaught = INT32_MIN;

    /* Only the code travels from a handler to the asker. */
    explicit Refusal(int32_t code)
        : Refusal(code, "the handler refused, with code " + std::to_string(code))
    {
    }
    Refusal(int32_t code, const std::string &sentence)
        : Error(GB_ERROR_HANDLER, sentence), code_(code)
    {
    }

    /* What the handler gave. */
    int32_t code() const noexcept
    {
        return code_;
    }

  private:
    int32_t code_;
};

namespace detail
{

[[noreturn]] inline void throw_latest(gb_status status)
{
    if (status == GB_ERROR_HANDLER) {
        throw Refusal(gb_last_refusal(), gb_last_error());
    }
    throw Error(status, status == GB_NOT_READY ? gb_status_message(status) : gb_last_error());
}

[[noreturn]] inline void refuse(const std::string &sentence)
{
    throw Error(GB_ERROR_INVALID_ARGUMENT, sentence);
}

/* Within a catch block: gives the C caller `status`, and the exception's words as the sentence. */
inline gb_status fail_with_caught(gb_status status) noexcept
{
    try {
        throw;
    } catch (const std::exception &error) {
        return gb_fail(status, "%s", error.what());
    } catch (...) {
        return gb_fail(status, "an exception that is not a std::exception was thrown");
    }
}

/* A C struct of zeros that knows its size. */
template <class Struct> Struct sized() noexcept
{
    Struct made{};
    made.struct_size = sizeof made;
    return made;
}

inline const char *or_null(const std::string &text) noexcept
{
    return text.empty() ? nullptr : text.c_str();
}

} // namespace detail

/* Throws unless a call of the C interface, just made on this thread, gave GB_OK. */
inline void check(gb_status status)
{
    if (status != GB_OK) {
        detail::throw_latest(status);
    }
}

namespace detail
{

/* For a call that has a second answer which is no failure. */
inline bool check_unless(gb_status status, gb_status answer)
{
    if (status == answer) {
        return false;
    }
    check(status);
    return true;
}

} // namespace detail

} // namespace gpubridge

#endif
