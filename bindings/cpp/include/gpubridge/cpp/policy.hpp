/* A policy: which devices a runtime uses and how much of them. docs/policy.md lists the keys. */
#ifndef GPUBRIDGE_CPP_POLICY_HPP
#define GPUBRIDGE_CPP_POLICY_HPP

#include <gpubridge/cpp/handle.hpp>
#include <gpubridge/policy.h>

namespace gpubridge
{

/* It belongs to no runtime, and each that is given it takes a copy. */
class Policy
{
  public:
    /* The defaults. */
    Policy() : Policy(gb_policy_create)
    {
    }

    /* From a YAML file, and from YAML in a string. */
    static Policy load(const std::string &path)
    {
        return Policy([&](gb_policy **made) { return gb_policy_load(path.c_str(), made); });
    }
    static Policy parse(const std::string &yaml)
    {
        return Policy([&](gb_policy **made) { return gb_policy_parse(yaml.c_str(), made); });
    }

    /* Sets one key to a value written as in a file: ("backends", "[cuda, cpu]"). */
    Policy &set(const std::string &key, const std::string &value) &
    {
        check(gb_policy_set(handle(), key.c_str(), value.c_str()));
        return *this;
    }
    Policy set(const std::string &key, const std::string &value) &&
    {
        return std::move(set(key, value));
    }

    /* The policy, defaults included, as YAML that loads again. */
    std::string to_yaml() const
    {
        size_t length = 0;
        check(gb_policy_format(handle(), nullptr, 0, &length));
        std::string text(length, '\0');
        check(gb_policy_format(handle(), text.data(), length + 1, &length));
        return text;
    }

    /* Lends the C handle. */
    gb_policy *handle() const
    {
        if (!policy_) {
            detail::refuse_closed(true);
        }
        return policy_.get();
    }

  private:
    friend detail::Access;

    struct Destroy {
        void operator()(gb_policy *policy) const noexcept
        {
            gb_policy_destroy(policy);
        }
    };

    template <class Create, class = std::invoke_result_t<Create, gb_policy **>>
    explicit Policy(Create create)
    {
        gb_policy *made = nullptr;
        check(create(&made));
        policy_.reset(made);
    }

    std::unique_ptr<gb_policy, Destroy> policy_;
};

} // namespace gpubridge

#endif
