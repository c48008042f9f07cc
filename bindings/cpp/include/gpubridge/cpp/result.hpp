/* What comes back from a ring unasked or later: replies, records and the count of a batch cut
 * short.
 */
#ifndef GPUBRIDGE_CPP_RESULT_HPP
#define GPUBRIDGE_CPP_RESULT_HPP

#include <gpubridge/cpp/handler.hpp>

namespace gpubridge
{

/* A reply to an asynchronous ask, or a record that a handler emitted. It lasts for the call that
 * Ring::drain gives it to. */
class Result
{
  public:
    /* As a gb_result_function is given it. */
    explicit Result(const gb_result &result) noexcept : result_(&result)
    {
    }

    /* Which of the two it is. */
    bool is_reply() const noexcept
    {
        return result_->kind == GB_RESULT_REPLY;
    }
    bool is_record() const noexcept
    {
        return result_->kind == GB_RESULT_RECORD;
    }

    /* Whose it is, the ask's or the record's tag, and how the ask ended. */
    uint64_t actor() const noexcept
    {
        return result_->actor;
    }
    uint64_t tag() const noexcept
    {
        return result_->tag;
    }
    gb_status status() const noexcept
    {
        return result_->status;
    }

    /* The reply or the record, which must have the size of a T. It throws as Ring::ask would have.
     */
    template <class T> T get() const
    {
        static_assert(std::is_void_v<T> || detail::is_plain<T>,
                      "a value must be trivially copyable, and not a pointer");
        expect(detail::bytes_of<T>);
        if constexpr (!std::is_void_v<T>) {
            return detail::load<T>(result_->bytes);
        }
    }

    /* The same, with the type of that handler's reply. */
    template <class Name> detail::ReplyOf<Name> get(const Name &) const
    {
        return get<detail::ReplyOf<Name>>();
    }

  private:
    void expect(size_t size_bytes) const
    {
        if (status() == GB_ERROR_HANDLER) {
            throw Refusal(result_->code);
        }
        if (status() != GB_OK) {
            throw Error(status(), "the ask of actor " + std::to_string(actor()) +
                                      " failed: " + gb_status_message(status()));
        }
        if (result_->size_bytes != size_bytes) {
            detail::refuse("the result has " + std::to_string(result_->size_bytes) +
                           " bytes, but has " + std::to_string(size_bytes) + " in C++");
        }
    }

    const gb_result *result_;
};

/* The failure of the first message of a batch that could not be sent. */
class GB_API BatchError : public Error
{
  public:
    /* An error of your own. */
    BatchError(gb_status status, const std::string &sentence, size_t taken)
        : Error(status, sentence), taken_(taken)
    {
    }

    /* How many came before it, and were sent. */
    size_t taken() const noexcept
    {
        return taken_;
    }

  private:
    size_t taken_;
};

} // namespace gpubridge

#endif
