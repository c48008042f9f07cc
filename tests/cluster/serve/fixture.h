/* The worker that each test meets, in a cluster of its own, and its kernels. */
#ifndef TESTS_CLUSTER_SERVE_FIXTURE_H
#define TESTS_CLUSTER_SERVE_FIXTURE_H

#include "cluster/serve/peer.h"
#include "launch/server/server.h"
#include "launch/server/service.h"

#include <gpubridge/backend.h>

enum { ADD = 1, HELD = 2, FAILING = 3 }; /* the kernels' handles */
#define PARAMS "uint *v, uint k"

typedef struct test_worker {
    gb_cluster *cluster;
    gb_runtime *runtime;
    gb_worker *worker;
    gbc_server *server;
    atomic_uint warnings;
    atomic_uint launches;
    gbc_monitor gate; /* guards the rest */
    bool is_open;
    unsigned arrivals;
} test_worker;

extern test_server server;
extern test_worker the;

void start_on(const gb_backend *backend, const char *settings, gb_worker_desc desc);
#define start(...)                                                                                 \
    start_on(NULL, "{backends: [cpu], cpu: {threads: 4}}", (gb_worker_desc){__VA_ARGS__})
int stop(void **state);
#define TEST(name) cmocka_unit_test_teardown(name, stop)

gb_status add(const gb_call *call);
void add_kernel(const char *id, gb_kernel_function function);

/* The kernel HELD waits at the gate, which starts closed. */
void wait_at_gate(void);
unsigned arrivals(void);
void set_gate(bool is_open);

peer *open_with(uint32_t most_message_bytes);

/* With the kernels loaded, and a buffer 1 of 4 KiB. */
peer *ready_client(void);

/* To one word of buffer 1. */
#define ADD_TO(kernel, word, amount)                                                               \
    LAUNCH(kernel, 1, BUFFER(1, (uint64_t)4 * (word), 4), VALUE(uint32_t, amount))
uint32_t word_of(peer *client, uint64_t index);

/* Each gives how many of its cases failed. */
int run_running_cases(void);
int run_catalog_cases(void);
int run_client_cases(void);
int run_session_cases(void);

#endif
