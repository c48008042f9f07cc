/* A policy: which devices a runtime uses and how much of them. docs/policy.md lists the keys.
 *
 * Any number of threads may read one policy, as long as none is changing it. */
#ifndef GPUBRIDGE_POLICY_H
#define GPUBRIDGE_POLICY_H

#include <gpubridge/status.h>

GB_BEGIN_C

/* The most YAML that a policy may hold. */
#define GB_MAX_POLICY_BYTES (1024 * 1024)

/* Makes a policy of defaults. The caller destroys it. */
GB_API gb_status gb_policy_create(gb_policy **policy);

/* Makes a policy from a YAML file, or from YAML in a string. The caller destroys it. A misspelt key
 * or a bad value gives GB_ERROR_POLICY, and a sentence with the file and the key. */
GB_API gb_status gb_policy_load(const char *path, gb_policy **policy);
GB_API gb_status gb_policy_parse(const char *yaml, gb_policy **policy);

/* Sets one key to a value written as in a file: ("memory.pool_limit", "1GiB") or
 * ("backends", "[cuda, cpu]"). After a failure the policy is as it was. */
GB_API gb_status gb_policy_set(gb_policy *policy, const char *key, const char *value);

/* Checks that each backend the policy names is one of the four standard ones, or a plugin on
 * `plugins.path`. It loads nothing. gb_runtime_create makes the same check, and there the
 * application's own backends count too. */
GB_API gb_status gb_policy_check(const gb_policy *policy);

/* Writes the policy, defaults included, as YAML that loads again. Like snprintf, it stores at most
 * `capacity` bytes with the terminator, and sets `length` to what the whole text needs without it.
 * `text` may be NULL when `capacity` is 0. */
GB_API gb_status gb_policy_format(const gb_policy *policy, char *text, size_t capacity,
                                  size_t *length);

/* Gives a copy of the policy in force, for the caller to destroy. */
GB_API gb_status gb_runtime_get_policy(gb_runtime *runtime, gb_policy **policy);

/* Puts a copy of `policy` in force, whole and at once, for all work submitted after the call. A
 * change to a key that is fixed at the start, such as `backends`, gives GB_ERROR_POLICY with that
 * key's name. After any failure the old policy stays. Any thread may call it. It blocks while it
 * gives back the memory of a device that is now excluded, or is over `memory.pool_limit`. */
GB_API gb_status gb_runtime_set_policy(gb_runtime *runtime, const gb_policy *policy);

/* gb_runtime_set_policy with what a file now holds. A NULL `path` is the file that the policy in
 * force came from. That gives GB_ERROR_NOT_FOUND if there was none, and also if gb_policy_set
 * changed the policy after it was read, since those changes would be lost. */
GB_API gb_status gb_runtime_reload_policy(gb_runtime *runtime, const char *path);

/* Frees the policy. A runtime that was given it has its own copy. NULL is ignored. */
GB_API void gb_policy_destroy(gb_policy *policy);

GB_END_C

#endif
