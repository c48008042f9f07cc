/* Portable source, for a kernel or an actor type. docs/language.md describes the language. */
#ifndef GPUBRIDGE_CPP_SOURCE_HPP
#define GPUBRIDGE_CPP_SOURCE_HPP

#include <string>
#include <utility>

namespace gpubridge
{

/* OpenCL C, in a string or a file. Where one is taken, a string will do. */
class Source
{
  public:
    /* The code itself, and the compiler's options, separated by spaces. */
    Source(std::string code, std::string options = {})
        : code_(std::move(code)), options_(std::move(options))
    {
    }
    Source(const char *code) : code_(code != nullptr ? code : "")
    {
    }

    /* A file, which is read at registration. Its includes are found beside it. */
    static Source from_file(std::string path, std::string options = {})
    {
        Source source({}, std::move(options));
        source.file_ = std::move(path);
        source.is_file_ = true;
        return source;
    }

    /* For the C interface: one of the first two is null. */
    const char *code() const noexcept
    {
        return is_file_ ? nullptr : code_.c_str();
    }
    const char *file() const noexcept
    {
        return is_file_ ? file_.c_str() : nullptr;
    }
    const char *options() const noexcept
    {
        return options_.c_str();
    }

  private:
    std::string code_;
    std::string options_;
    std::string file_;
    bool is_file_ = false;
};

} // namespace gpubridge

#endif
