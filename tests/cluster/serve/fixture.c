/* The worker that each test meets, and its kernels. */
#include "cluster/serve/fixture.h"

#include <stdio.h>
#include <string.h>

test_server server;
test_worker the;

gb_status add(const gb_call *call)
{
    uint32_t *values = call->args[0].data;
    for (uint64_t index = call->begin[0]; index < call->end[0]; index++) {
        values[index] += *(const uint32_t *)call->args[1].data;
    }
    the.launches += call->begin[0] == 0;
    return GB_OK;
}

void wait_at_gate(void)
{
    gbc_lock(&the.gate);
    the.arrivals++;
    while (!the.is_open) {
        gbc_wait_until(&the.gate, GB_WAIT_FOREVER);
    }
    gbc_unlock(&the.gate);
}

/* Waits for the gate. Then it adds, or fails if there is nothing to add. */
static gb_status add_when_let(const gb_call *call)
{
    wait_at_gate();
    return *(const uint32_t *)call->args[1].data ? add(call)
                                                 : gb_fail(GB_ERROR_KERNEL, "nothing to add");
}

static gb_status fail_at_length(const gb_call *call)
{
    (void)call;
    return gb_fail(GB_ERROR_KERNEL, "it fails%3000s", "");
}

unsigned arrivals(void)
{
    gbc_lock(&the.gate);
    const unsigned count = the.arrivals;
    gbc_unlock(&the.gate);
    return count;
}

void set_gate(bool is_open)
{
    gbc_lock(&the.gate);
    the.is_open = is_open;
    gbc_wake_all(&the.gate);
    gbc_unlock(&the.gate);
}

void add_kernel(const char *id, gb_kernel_function function)
{
    assert_ok(gb_kernel_register(
        the.runtime,
        GB_DESC(gb_kernel_desc, .id = id, .signature = PARAMS,
                GB_VARIANTS(
                    GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION, .function = function))),
        NULL));
}

static void count_warning(void *user, gb_log_level level, const char *component,
                          const char *message)
{
    (void)user;
    the.warnings += level <= GB_LOG_WARN &&
                    (strcmp(component, "schedule") == 0 || strncmp(message, "w has ", 6) == 0);
}

void start_on(const gb_backend *backend, const char *settings, gb_worker_desc desc)
{
    static unsigned count;
    char name[16];
    snprintf(name, sizeof name, "c%u", ++count);
    assert_ok(gb_cluster_connect(GB_DESC(gb_cluster_desc, .url = server.url, .name = name,
                                         .timeout_ns = PATIENCE_NS, .log = count_warning),
                                 &the.cluster));
    gb_policy *policy = NULL;
    assert_ok(gb_policy_parse(settings, &policy));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy, .log = count_warning,
                                        .backends = &backend, .backend_count = backend != NULL),
                                &the.runtime));
    gb_policy_destroy(policy);
    add_kernel("add", add);
    add_kernel("held", add_when_let);
    add_kernel("failing", fail_at_length);
    the.warnings = the.launches = the.arrivals = 0;
    set_gate(false);
    desc.struct_size = sizeof desc;
    desc.flags = GB_WORKER_NO_ACTORS;
    desc.name = "w";
    desc.lease_ns = GBC_LONGEST_LEASE_NS;
    assert_ok(gb_worker_start(the.cluster, the.runtime, &desc, &the.worker));
    the.server = ((gbc_launch_post *)the.worker->states[0])->server;
}

int stop(void **state)
{
    (void)state;
    set_gate(true);
    gb_worker_stop(the.worker, 0);
    gb_cluster_release(the.cluster);
    const gb_status status = gb_runtime_destroy(the.runtime);
    the.worker = NULL;
    the.cluster = NULL;
    the.runtime = NULL;
    return status != GB_OK;
}

peer *open_with(uint32_t most_message_bytes)
{
    peer *client = peer_create(the.cluster);
    assert_ok(peer_open(client, the.worker->run, most_message_bytes));
    return client;
}

peer *ready_client(void)
{
    peer *client = open_with(UINT32_MAX);
    assert_ok(peer_run(client, LOAD(ADD, "add", PARAMS), LOAD(HELD, "held", PARAMS),
                       LOAD(FAILING, "failing", PARAMS), ALLOCATE(1, 4 * KIB)));
    return client;
}

uint32_t word_of(peer *client, uint64_t index)
{
    uint32_t word = 0;
    assert_ok(peer_run(client, DOWNLOAD(1, 4 * index, 4)));
    memcpy(&word, peer_bytes(client), sizeof word);
    return word;
}
