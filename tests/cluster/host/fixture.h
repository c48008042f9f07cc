/* Hosts of "purse", a log for them in memory, and what they give out. */
#ifndef TESTS_CLUSTER_HOST_FIXTURE_H
#define TESTS_CLUSTER_HOST_FIXTURE_H

#include "actor/batch.h"
#include "actor/host/host.h"
#include "support/check.h"
#include "support/scratch.h"

#include <gpubridge/backend.h>
#include <gpubridge/gpubridge.h>

/* The cluster's kinds. The source has the first three. */
enum { FOLD, SPREAD, LEAVE, SHOUT, GATE, BULK, KIND_COUNT };
enum { SHARDS = 4, UNLUCKY = 13, SPREAD_IDS = 500, EPOCH = 7, CLIENT = 5000 };

#define MINUTE (60 * GBC_SECOND)
#define HOUR (60 * MINUTE)

typedef struct purse {
    uint64_t digest;
    uint64_t count;
} purse;

typedef struct bulk {
    uint64_t hops;
    uint64_t filling[GB_MAX_MESSAGE_BYTES / 8 - 1];
} bulk;

/* GATE's handler sets the first, and spins until the second is set. */
extern _Atomic bool is_at_gate;
extern _Atomic bool is_gate_open;

typedef struct worker {
    gb_runtime *runtime;
    gbc_host *host;
    gbc_output *outputs; /* their bytes are in scratch memory, with a 0 after them */
    size_t output_count;
} worker;

typedef struct worker_desc {
    const char *policy;                /* YAML. NULL: the CPU alone */
    const gb_backend *const *backends; /* fickle ones, and the type is then the source */
    size_t handler_count;              /* 0: all */
    bool is_reversed;                  /* its own kinds run the other way */
    bool is_empty;                     /* it adopts no shard */
} worker_desc;

/* It lasts until the teardown. */
worker *start_worker(worker_desc desc);
#define WORKER(...) start_worker((worker_desc){__VA_ARGS__})

/* The record with the first handlers, in scratch memory. */
gbc_type *type_with(uint32_t handler_count);

int tear_down(void **state);
#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

/* ---- The log ---- */

extern gbc_log_entry *entries; /* the position of each is one more than its index */
extern size_t entry_count;
extern uint64_t log_time_ns;

/* The `nth` ID of a shard, from 0. */
uint64_t id_in(uint32_t shard, unsigned nth);

/* These fill a batch, which log_batch ends. */
void put(gbc_action action, gb_kind kind, uint64_t id, uint64_t value);
void put_bytes(gbc_action action, gb_kind kind, uint64_t id, const void *bytes,
               uint32_t size_bytes);
gbc_log_entry *log_batch(uint32_t shard, gbc_batch_head head);
#define LOG(shard, ...) log_batch(shard, (gbc_batch_head){.inbox = "inbox", __VA_ARGS__})
gbc_log_entry *log_bytes(uint32_t shard, const void *bytes, size_t size_bytes);

/* Forgets earlier outputs, and applies the whole log. It gives the last entry's status. */
gb_status catch_up(worker *self);

/* ---- What has come of it ---- */

size_t count_outputs(const worker *self, gbc_output_kind kind);
const gbc_output *first_output(const worker *self, gbc_output_kind kind);

/* The one reply to that entry of the batch with that number. */
gbc_actor_reply reply_to(const worker *self, uint64_t number, uint32_t index);
uint64_t value_of(gbc_actor_reply reply);

typedef struct saved {
    uint8_t *bytes; /* in scratch memory */
    size_t size_bytes;
} saved;

saved capture(const worker *self, uint32_t shard);

/* From a checkpoint. Its count is UINT64_MAX if there is no such actor. */
purse purse_of(const worker *self, uint64_t id);

int run_entry_tests(void);
int run_checkpoint_tests(void);
int run_replay_tests(void);
int run_device_tests(const char *plugin_path);

#endif
