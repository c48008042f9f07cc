/* cluster.launch and cluster.copy: what a worker costs over the bare messages that it takes. */
#include "cluster/rows.h"
#include "cluster/stage.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define COPY_BYTES (256 * BENCH_MIB)
enum { BARE_TIMEOUT_MS = 30000, SMALLEST_CHUNK_BYTES = 8 << 10 };

static const char worker[] = "name:bench";

static gb_status increment(const gb_call *call)
{
    ++*(uint32_t *)call->args[0].data;
    return GB_OK;
}

static gb_status take_last(const gb_call *call)
{
    const char *end = (const char *)call->args[0].data + call->args[0].size_bytes;
    memcpy(call->args[1].data, end - sizeof(uint32_t), sizeof(uint32_t));
    return GB_OK;
}

static uint32_t sum_of(const uint32_t *words, size_t count)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum = sum * 31 + words[i];
    }
    return sum;
}

static gb_status take_sum(const gb_call *call)
{
    *(uint32_t *)call->args[1].data =
        sum_of(call->args[0].data, call->args[0].size_bytes / sizeof(uint32_t));
    return GB_OK;
}

static void offer_one(gb_runtime *runtime, const char *id, const char *signature,
                      gb_kernel_function function)
{
    const gb_variant_desc *variant =
        GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION, .function = function);
    bench_check(gb_kernel_register(
        runtime, GB_DESC(gb_kernel_desc, .id = id, .signature = signature, GB_VARIANTS(variant)),
        NULL));
}

static void offer(gb_runtime *runtime)
{
    offer_one(runtime, "increment", "uint *counter", increment);
    offer_one(runtime, "last", "const uint *words, out uint *last", take_last);
    offer_one(runtime, "checksum", "const uint *words, out uint *sum", take_sum);
}

static void serve(void)
{
    bench_serve(offer, NULL);
}

/* It answers with how many bytes and requests have come. */
static void on_bare_message(natsConnection *connection, natsSubscription *subscription,
                            natsMsg *message, void *user)
{
    (void)subscription;
    (void)user;
    static uint64_t count;
    const char *reply = natsMsg_GetReply(message);
    count += reply ? 1 : (uint64_t)natsMsg_GetDataLength(message);
    if (reply) {
        natsConnection_Publish(connection, reply, &count, sizeof count);
    }
    natsMsg_Destroy(message);
}

static void respond(void)
{
    /* As in a worker, the pages of one large message are kept for the next. */
    mallopt(M_MMAP_THRESHOLD, 8 * BENCH_MIB);
    mallopt(M_TRIM_THRESHOLD, 16 * BENCH_MIB);
    natsConnection *connection = bench_connect_bare(true);
    natsSubscription *subscription = NULL;
    bench_check_nats(
        natsConnection_Subscribe(&subscription, connection, "bare", on_bare_message, NULL));
    bench_check_nats(natsSubscription_SetPendingLimits(subscription, -1, -1));
    bench_check_nats(natsConnection_Flush(connection));
}

typedef struct client {
    gb_runtime *runtime;
    gb_kernel *kernel;
    gb_buffer *result;
    uint32_t last_result;
    uint32_t *words; /* these two: for a copy */
    gb_buffer *wrapped;
} client;

static client start_client(const char *id)
{
    bench_start_server();
    bench_start_process(serve);
    bench_start_process(respond);
    client made = {.runtime = bench_cpu_runtime()};
    bench_check(gb_cluster_add_devices(bench_connect(), made.runtime));
    bench_check(gb_kernel_find(made.runtime, id, &made.kernel));
    bench_check(gb_buffer_create(made.runtime, sizeof(uint32_t), &made.result));
    return made;
}

static void run_to_result(client *self, const gb_arg *args, size_t arg_count)
{
    const gb_launch_desc *desc =
        GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT, .range = gb_range_1d(1), .device = worker);
    bench_check(gb_launch(self->kernel, desc, args, arg_count, NULL));
    bench_check(gb_buffer_read(self->result, 0, &self->last_result, sizeof self->last_result));
}

static uint64_t ask_bare(natsConnection *connection, const char *subject)
{
    natsMsg *reply = NULL;
    uint64_t number = 0;
    bench_check_nats(natsConnection_Request(&reply, connection, subject, NULL, 0, BARE_TIMEOUT_MS));
    memcpy(&number, natsMsg_GetData(reply), sizeof number);
    natsMsg_Destroy(reply);
    return number;
}

typedef struct bare {
    natsConnection *connection;
    uint64_t expected; /* the responder's count */
    const char *bytes; /* these two: for a copy */
    size_t chunk_bytes;
} bare;

static void check_bare(bare *self)
{
    if (ask_bare(self->connection, "bare") != ++self->expected) {
        bench_fail("the baseline has lost a message");
    }
}

/* ---- cluster.launch ---- */

static void launch(void *user, uint64_t repeats)
{
    client *self = user;
    for (uint64_t i = 0; i < repeats; i++) {
        const uint32_t before = self->last_result;
        run_to_result(self, GB_ARGS(gb_arg_buffer(self->result)));
        if (self->last_result != before + 1) {
            bench_fail("the counter went from %u to %u", before, self->last_result);
        }
    }
}

static void request(void *user, uint64_t repeats)
{
    for (uint64_t i = 0; i < repeats; i++) {
        check_bare(user);
    }
}

void bench_cluster_launch(const bench_row *row)
{
    (void)row;
    client ours = start_client("increment");
    bare theirs = {.connection = bench_connect_bare(true)};
    bench_side our_side = {.run = launch, .user = &ours};
    bench_side their_side = {.run = request, .user = &theirs};
    bench_compare(&our_side, &their_side, 0);
    bench_report(our_side.median_ns / 1e3, their_side.median_ns / 1e3);
}

/* ---- cluster.copy ---- */

/* Mapping for writing makes all of the worker's copy stale. */
static void copy(void *user, uint64_t repeats)
{
    client *self = user;
    uint32_t *last = &self->words[COPY_BYTES / sizeof *last - 1];
    for (uint64_t i = 0; i < repeats; i++) {
        void *address = NULL;
        bench_check(gb_buffer_map(self->wrapped, GB_READ_WRITE, &address));
        ++*last;
        bench_check(gb_buffer_unmap(self->wrapped));
        run_to_result(self, GB_ARGS(gb_arg_buffer(self->wrapped), gb_arg_buffer(self->result)));
        if (self->last_result != *last) {
            bench_fail("the worker has an old last word");
        }
    }
}

static void publish(void *user, uint64_t repeats)
{
    bare *self = user;
    for (uint64_t i = 0; i < repeats; i++) {
        for (size_t done = 0; done < COPY_BYTES; done += self->chunk_bytes) {
            bench_check_nats(natsConnection_Publish(self->connection, "bare", self->bytes + done,
                                                    (int)self->chunk_bytes));
        }
        self->expected += COPY_BYTES;
        check_bare(self);
    }
}

/* Tries each size of message, sent at once and gathered. */
static bare fastest_baseline(const void *bytes)
{
    natsConnection *connections[] = {bench_connect_bare(true), bench_connect_bare(false)};
    const size_t most_bytes = (size_t)natsConnection_GetMaxPayload(connections[0]);
    bare each = {.bytes = bytes};
    bare best = each;
    uint64_t best_ns = UINT64_MAX;
    for (size_t i = 0; i < BENCH_COUNT(connections); i++) {
        each.connection = connections[i];
        for (each.chunk_bytes = SMALLEST_CHUNK_BYTES; each.chunk_bytes <= most_bytes;
             each.chunk_bytes *= 2) {
            const uint64_t start_ns = bench_now_ns();
            publish(&each, 1);
            const uint64_t taken_ns = bench_now_ns() - start_ns;
            best = taken_ns < best_ns ? each : best;
            best_ns = taken_ns < best_ns ? taken_ns : best_ns;
        }
    }
    best.expected = each.expected;
    return best;
}

static void check_copies(client *self, uint64_t repeats)
{
    gb_device *device = NULL;
    gb_device_info info = {.struct_size = sizeof info};
    bench_check(gb_device_find(self->runtime, worker, &device));
    bench_check(gb_device_get_info(device, &info));
    if (info.uploaded_bytes < repeats * COPY_BYTES) {
        bench_fail("not every repeat has copied all the bytes");
    }
    bench_check(gb_kernel_find(self->runtime, "checksum", &self->kernel));
    run_to_result(self, GB_ARGS(gb_arg_buffer(self->wrapped), gb_arg_buffer(self->result)));
    bench_check(gb_buffer_release(self->wrapped));
    if (self->last_result != sum_of(self->words, COPY_BYTES / sizeof(uint32_t))) {
        bench_fail("the worker has other bytes than were sent");
    }
}

void bench_cluster_copy(const bench_row *row)
{
    (void)row;
    client ours = start_client("last");
    ours.words = bench_allocate(COPY_BYTES);
    uint64_t state = 0;
    for (size_t i = 0; i < COPY_BYTES / sizeof(uint32_t); i++) {
        ours.words[i] = bench_random(&state);
    }
    bench_check(gb_buffer_wrap(ours.runtime, ours.words, COPY_BYTES, GB_READ_WRITE, &ours.wrapped));
    bare theirs = fastest_baseline(ours.words);
    bench_side our_side = {.run = copy, .user = &ours};
    bench_side their_side = {.run = publish, .user = &theirs};
    bench_compare(&our_side, &their_side, 0);
    check_copies(&ours, our_side.total_repeats);
    bench_report(our_side.median_ns / 1e6, their_side.median_ns / 1e6);
}
