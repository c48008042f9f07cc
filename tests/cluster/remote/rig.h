/* A client's runtime, and workers in other processes whose kernels it can watch and hold. */
#ifndef TESTS_CLUSTER_REMOTE_RIG_H
#define TESTS_CLUSTER_REMOTE_RIG_H

#include "cluster/support/server.h"
#include "launch/protocol.h"
#include "roster/roster.h"

/* No test lasts as long as the first. The second can run out by accident. */
#define LONG_LEASE_MS 60000
#define SHORT_LEASE_MS 400

/* Its max_payload is small, so that a few megabytes are many windows of chunks. */
enum { MAX_PAYLOAD_BYTES = 16 << 10 };
extern test_server server;

/* Memory that the test and its workers share. */
typedef struct shared_board {
    atomic_int held_process; /* the worker that is inside "held", or 0 */
    atomic_bool is_released; /* "held" waits for this, on the first worker that runs it */
    atomic_uint steps;       /* launches of "step" and "held" that workers have begun */
} shared_board;
extern shared_board *board;

/* Both sides have these, and "shifty" with different signatures:
 *   step, held   uint *v, uint k     v[i] = 3 * v[i] + k
 *   fatal        uint *v, uint k     the same here, but it kills a worker
 *   crash        uint *v, uint k     the same here, but it faults on a worker, which reports that
 *   crash-once   uint *v, uint k     that too, with a fault that does not come again
 *   crash-plan   uint *v, uint k     a plan whose one step is "crash"
 * Only workers have these:
 *   picky        out uint *v, uint k     fills it with k, and fails if that is odd
 *   echo         out ulong *seen, float4 f, struct[12] s, local uint *tile, const uint *none */

typedef struct rig {
    char name[32]; /* the cluster's, which no other has */
    gb_cluster *cluster;
    gb_runtime *runtime;
    atomic_uint losses;
    pid_t workers[4];
    size_t worker_count;
} rig;

/* It has a runtime with the CPU, to which the cluster's devices are yet to be added. */
void rig_start(rig *self);
/* It kills the workers that are left. */
void rig_end(rig *self);
/* A rig with the devices of one worker, "w". */
pid_t rig_start_with_worker(rig *self, unsigned lease_ms);

/* From then on nothing can be replayed, and no checkpoint makes a copy of its own. */
void rig_stop_journal(const rig *self);

/* The worker drains at SIGTERM. This does not wait for it to start. */
pid_t rig_add_worker(rig *self, const char *name, unsigned lease_ms);
int rig_end_worker(rig *self, pid_t worker, int signal_number);
void stop_process(pid_t process);

/* The usable device with that name, or NULL. */
gb_device *device_named(const rig *self, const char *name);
gb_device *await_device(const rig *self, const char *name);
gb_device_info info_of(gb_device *device);

void register_function(gb_runtime *runtime, const char *id, const char *signature,
                       gb_kernel_function function);

/* Words that are their own indexes, in a buffer and as the test expects them. */
typedef struct words {
    gb_buffer *buffer;
    uint32_t *expected;
    size_t count;
} words;

words words_create(const rig *self, size_t count);
/* Launches "step" or "held", and does the same to `expected`. */
gb_event *words_launch(const rig *self, words *data, const char *id, const char *selector,
                       uint32_t flags);
/* "step", to its end. Gives where it ran. */
gb_device *words_step(const rig *self, words *data, const char *selector, uint32_t flags);
void words_check(const words *data);
void words_check_and_free(words *data);

/* Waits for it to go well, releases it, and gives where it ran. */
gb_device *finish(gb_event *event);

/* libnats can crash if a subscription is destroyed while a message for it is being read. */
void end_subscription(natsConnection *connection, natsSubscription *subscription);

/* Sees what the rig's clients send to sessions from now on. */
typedef struct tap {
    natsConnection *connection;
    natsSubscription *subscription;
    uint64_t last_number;
} tap;

tap tap_start(const rig *self);
/* Requests since the last call, not counting any that were sent again. */
unsigned tap_count(tap *self);

int run_answers(void);
int run_losses(void);
int run_random(void);
int run_results(void);

#endif
