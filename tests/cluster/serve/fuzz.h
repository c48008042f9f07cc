/* The fuzzer's target: every decoder of the cluster library, and a worker's sessions with no
 * network.
 *
 * An input is frames with FUZZ_SEPARATOR between them. A frame is a byte of fuzz_flags and then a
 * message, which goes to every decoder and then to the worker. A fault aborts. */
#ifndef TESTS_CLUSTER_SERVE_FUZZ_H
#define TESTS_CLUSTER_SERVE_FUZZ_H

#include "common/wire.h"

#define FUZZ_SEPARATOR "\xfe\xed\xfa\xce"

enum fuzz_flags {
    FUZZ_TO_SESSION = 1 << 0,
    FUZZ_IN_TURN = 1 << 1, /* a request gets the session's token and its next number */
    FUZZ_WAIT = 1 << 2     /* until every request has been answered */
};

enum { FUZZ_RUN = 7, FUZZ_LONGEST_INPUT_BYTES = 4096 };
#define FUZZ_TOKEN ((gbc_session_token){{1, 2}})
#define FUZZ_PARAMS                                                                                \
    "const uchar *in, uint *both, out uchar *out, struct[24] fails, local int *shared"

/* What all inputs so far have come to. */
typedef struct fuzz_tally {
    uint64_t forms[256]; /* messages that their decoders took */
    uint64_t good_steps;
    uint64_t failed_steps;
    uint64_t refusals;
} fuzz_tally;

fuzz_tally fuzz_get_tally(void);
gb_runtime *fuzz_runtime(void);

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes);

_Noreturn void fuzz_abort(const char *what);
#define FUZZ_CHECK(holds) ((holds) ? (void)0 : fuzz_abort(#holds))

/* Reads each of these bytes, for the sanitizers to see. */
void fuzz_touch(const void *bytes, size_t size_bytes);
void fuzz_touch_text(const char *text); /* ignores NULL */

/* Each gives the message to its decoders, and says whether one took it. */
bool fuzz_launch_decoders(const uint8_t *bytes, size_t size_bytes);
bool fuzz_actor_decoders(const uint8_t *bytes, size_t size_bytes);
bool fuzz_shard_decoders(const uint8_t *bytes, size_t size_bytes);

/* Inputs that are sound, made by the library's own writers. */
typedef void (*fuzz_seed_function)(void *user, const uint8_t *bytes, size_t size_bytes);
void fuzz_each_seed(fuzz_seed_function visit, void *user);

/* The actors' and shards' parts of those, as bare messages. */
void fuzz_each_actor_message(fuzz_seed_function visit, void *user);
void fuzz_each_shard_message(fuzz_seed_function visit, void *user);

#endif
