/* What the subcommands are given, and what they share.
 *
 * Failures travel as in the library, as a status with a sentence; main turns the status into an
 * exit status. The program never calls setlocale, so numbers have a decimal point everywhere. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <gpubridge/gpubridge.h>

#include <stdio.h>

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_REFUSED = 2 };

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const gb_status tried_ = (call);                                                           \
        if (tried_ != GB_OK) {                                                                     \
            return tried_;                                                                         \
        }                                                                                          \
    } while (0)

/* The first is for input that is refused, and the second for a failure while running. */
#define REFUSE(...) ((void)gb_fail(GB_OK, __VA_ARGS__), (gb_status)GB_ERROR_INVALID_ARGUMENT)
#define FAIL(...) ((void)gb_fail(GB_OK, __VA_ARGS__), (gb_status)GB_ERROR_SYSTEM)

typedef struct word_list {
    const char **items;
    size_t count;
} word_list;

/* The command line. An option that was not given is NULL. */
typedef struct request {
    const char *command;
    word_list operands;
    word_list saves;
    char *compiler_options; /* joined and quoted, as the library takes them */
    const char *policy;
    const char *device;
    const char *global;
    const char *local;
    const char *file;
    const char *emit;
    const char *kernel;
    const char *output;
    const char *depfile;
    const char *require;
    const char *skip;
    const char *timeout;
    const char *trace;
    const char *elements;
    const char *memory;
    const char *interval;
    const char *threshold;
    const char *duration;
    const char *ledger;
    const char *count;
    const char *nats;
    const char *cluster;
    const char *client;
    const char *user;
    const char *password_file;
    const char *token_file;
    const char *credentials;
    const char *tls_ca;
    const char *tls_cert;
    const char *tls_key;
    const char *name;
    const char *lease;
    const char *drain;
    const char *only;
    const char *replicas;
    const char *kernels;
    const char *client_memory;
    const char *max_clients;
    const char *shards;
    const char *schema;
    const char *checkpoint;
    bool verbose;
    bool json;
    bool once;
    bool explain;
    bool reset;
    bool show;
    bool help;
    bool version;
} request;

gb_status command_cluster(const request *given);
gb_status command_compile(const request *given);
gb_status command_devices(const request *given, gb_runtime *runtime);
gb_status command_keep(const request *given);
gb_status command_kernels(const request *given, gb_runtime *runtime);
gb_status command_policy(const request *given);
gb_status command_report(const request *given);
gb_status command_run(const request *given, gb_runtime *runtime);
gb_status command_selftest(const request *given, gb_runtime *runtime);
gb_status command_serve(const request *given, gb_runtime *runtime);
gb_status command_top(const request *given);
gb_status command_tune(const request *given, gb_runtime *runtime);

/* From --policy, else GPUBRIDGE_POLICY, else the defaults. The caller destroys it. */
gb_status choose_policy(const request *given, gb_policy **policy);

/* Sets a key to the value of --`option`, or to a list of it. A NULL value changes nothing. */
gb_status set_key(gb_policy *policy, const char *option, const char *key, const char *value,
                  bool is_list);

/* gb_device_find, but a misspelt backend is refused rather than taken for an absent device. */
gb_status find_device(gb_runtime *runtime, const char *selector, gb_device **device);

/* As JSON has it. */
const char *device_kind_name(gb_device_kind kind);

/* The first failure of several steps, kept so that cleaning up cannot replace its sentence. */
typedef struct outcome {
    gb_status status;
    char sentence[4096];
} outcome;

static inline void outcome_add(outcome *result, gb_status status)
{
    if (result->status == GB_OK && status != GB_OK) {
        result->status = status;
        snprintf(result->sentence, sizeof result->sentence, "%s", gb_last_error());
    }
}

static inline gb_status outcome_end(const outcome *result)
{
    return gb_fail(result->status, "%s", result->sentence);
}

/* For a call that reads a file which the user named: one that cannot be read is refused. */
static inline gb_status as_input(gb_status status)
{
    return status == GB_ERROR_SYSTEM ? GB_ERROR_INVALID_ARGUMENT : status;
}

/* realloc, for amounts so small that the program can only end if they are not to be had. */
void *reallocate(void *memory, size_t size_bytes);
_Noreturn void exit_out_of_memory(void);

#endif
