/* What the tests of remote launches run on. With arguments, this program is one of their workers.
 */
#include "cluster/remote/rig.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

test_server server;
shared_board *board;
static bool is_worker;

static gb_status step(const gb_call *call)
{
    uint32_t *values = call->args[0].data;
    board->steps += is_worker && call->begin[0] == 0;
    for (uint64_t i = call->begin[0]; i < call->end[0]; i++) {
        values[i] = 3 * values[i] + *(const uint32_t *)call->args[1].data;
    }
    return GB_OK;
}

/* Threads share a launch, so it is the part which `steps` counts that waits. */
static gb_status held(const gb_call *call)
{
    int first = 0;
    if (is_worker && call->begin[0] == 0 &&
        atomic_compare_exchange_strong(&board->held_process, &first, getpid())) {
        while (!board->is_released) {
            usleep(1000);
        }
    }
    return step(call);
}

static gb_status fatal(const gb_call *call)
{
    if (is_worker) {
        raise(SIGKILL);
    }
    return step(call);
}

static gb_status crash(const gb_call *call)
{
    if (is_worker) {
        prctl(PR_SET_DUMPABLE, 0);
        __builtin_trap();
    }
    return step(call);
}

/* As when a wild address has been mapped by the time that its instruction is tried again. */
static gb_status crash_once(const gb_call *call)
{
    if (is_worker) {
        prctl(PR_SET_DUMPABLE, 0);
        siginfo_t fault = {.si_signo = SIGILL, .si_code = ILL_ILLOPC};
        syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGILL, &fault);
        _exit(1);
    }
    return step(call);
}

static gb_status record_one(void *user, gb_plan *plan, const gb_arg *args, const gb_range *range)
{
    return gb_plan_launch(plan, user, *range, args, 2);
}

static gb_status picky(const gb_call *call)
{
    const uint32_t value = *(const uint32_t *)call->args[1].data;
    for (uint64_t i = call->begin[0]; i < call->end[0]; i++) {
        ((uint32_t *)call->args[0].data)[i] = value;
    }
    return value % 2 ? gb_fail(GB_ERROR_KERNEL, "%u is odd", value) : GB_OK;
}

static gb_status echo(const gb_call *call)
{
    if (call->begin[0] + call->begin[1] + call->begin[2] == 0) {
        const uint64_t seen[] = {call->size[0],
                                 call->size[1],
                                 call->size[2],
                                 (uint64_t)((const float *)call->args[1].data)[3],
                                 ((const uint32_t *)call->args[2].data)[2],
                                 call->args[3].size_bytes,
                                 call->args[4].size_bytes};
        memcpy(call->args[0].data, seen, sizeof seen);
    }
    return GB_OK;
}

void register_function(gb_runtime *runtime, const char *id, const char *signature,
                       gb_kernel_function function)
{
    const gb_variant_desc *variant =
        GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION, .function = function);
    /* Leases that run out by accident must make no suspects. */
    const uint32_t flags =
        function == fatal || function == crash || function == crash_once ? 0 : GB_KERNEL_TRUSTED;
    assert_ok(
        gb_kernel_register(runtime,
                           GB_DESC(gb_kernel_desc, .flags = flags, .id = id, .signature = signature,
                                   .summary = "For a test", GB_VARIANTS(variant)),
                           NULL));
}

static void register_kernels(gb_runtime *runtime)
{
    register_function(runtime, "step", "uint *v, uint k", step);
    register_function(runtime, "held", "uint *v, uint k", held);
    register_function(runtime, "fatal", "uint *v, uint k", fatal);
    register_function(runtime, "crash", "uint *v, uint k", crash);
    register_function(runtime, "crash-once", "uint *v, uint k", crash_once);
    gb_kernel *crashing = NULL;
    assert_ok(gb_kernel_find(runtime, "crash", &crashing));
    assert_ok(gb_kernel_register(runtime,
                                 GB_DESC(gb_kernel_desc, .id = "crash-plan", .plan = record_one,
                                         .signature = "uint *v, uint k", .user = crashing),
                                 NULL));
    register_function(runtime, "shifty", is_worker ? "uint *v, int k" : "uint *v, uint k", step);
    if (!is_worker) {
        return;
    }
    register_function(runtime, "picky", "out uint *v, uint k", picky);
    register_function(runtime, "echo",
                      "out ulong *seen, float4 f, struct[12] s, local uint *tile, const uint *none",
                      echo);
    /* Enough for a catalog of several pages. */
    for (int i = 0; i < 300; i++) {
        char id[64];
        snprintf(id, sizeof id, "one-of-a-long-row-of-kernels/%03d", i);
        register_function(runtime, id, "uint *v, uint k", step);
    }
}

static void map_board(const char *folder)
{
    char path[256];
    snprintf(path, sizeof path, "%s/board", folder);
    const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(ftruncate(file, sizeof *board), 0);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    assert_true(board != MAP_FAILED);
    close(file);
}

/* The arguments are the folder, the URL, the cluster, the name and the lease. */
static int serve(char **arguments)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    is_worker = true;
    map_board(arguments[0]);
    gb_runtime *runtime = cpu_runtime();
    register_kernels(runtime);
    gb_cluster *cluster = connect_to(arguments[1], arguments[2]);
    gb_worker *worker = NULL;
    const gb_worker_desc *desc = GB_DESC(
        gb_worker_desc, .flags = GB_WORKER_NO_ACTORS | GB_WORKER_REPORT_CRASHES,
        .name = arguments[3], .lease_ns = strtoull(arguments[4], NULL, 10) * GBC_MILLISECOND,
        .client_memory_bytes = 256 * MIB);
    assert_eventually(gb_worker_start(cluster, runtime, desc, &worker) == GB_OK);
    int signal_number = 0;
    sigwait(&ending, &signal_number);
    assert_ok(gb_worker_stop(worker, PATIENCE_NS));
    gb_cluster_release(cluster);
    assert_ok(gb_runtime_destroy(runtime));
    return 0;
}

static void on_health(void *user, gb_device *device, gb_health health, const char *reason)
{
    (void)device;
    (void)reason;
    ((rig *)user)->losses += health == GB_HEALTH_LOST;
}

static void show(void *user, gb_log_level level, const char *component, const char *message)
{
    (void)user;
    (void)level;
    if (getenv("CLUSTER_TEST_LOG")) {
        fprintf(stderr, "%s: %s\n", component, message);
    }
}

void rig_start(rig *self)
{
    static unsigned count;
    *self = (rig){0};
    *board = (shared_board){0};
    snprintf(self->name, sizeof self->name, "c%u", count++);
    self->cluster = connect_to(server.url, self->name);
    gb_policy *policy = NULL;
    assert_ok(gb_policy_parse("backends: [cpu]\nlog: {level: info}", &policy));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy, .log = show,
                                        .on_health = on_health, .health_user = self),
                                &self->runtime));
    gb_policy_destroy(policy);
    register_kernels(self->runtime);
}

pid_t rig_start_with_worker(rig *self, unsigned lease_ms)
{
    rig_start(self);
    const pid_t worker = rig_add_worker(self, "w", lease_ms);
    assert_ok(gb_cluster_add_devices(self->cluster, self->runtime));
    await_device(self, "w");
    return worker;
}

void rig_stop_journal(const rig *self)
{
    gb_policy *policy = NULL;
    assert_ok(gb_runtime_get_policy(self->runtime, &policy));
    assert_ok(gb_policy_set(policy, "recovery.enabled", "false"));
    assert_ok(gb_runtime_set_policy(self->runtime, policy));
    gb_policy_destroy(policy);
}

void rig_end(rig *self)
{
    gb_cluster_release(self->cluster);
    assert_ok(gb_runtime_destroy(self->runtime));
    while (self->worker_count > 0) {
        rig_end_worker(self, self->workers[0], SIGKILL);
    }
}

pid_t rig_add_worker(rig *self, const char *name, unsigned lease_ms)
{
    char lease[16];
    snprintf(lease, sizeof lease, "%u", lease_ms);
    assert_true(self->worker_count < COUNT_OF(self->workers));
    return self->workers[self->worker_count++] = process_start((const char *[]){
               "/proc/self/exe", server.folder, server.url, self->name, name, lease, NULL});
}

int rig_end_worker(rig *self, pid_t worker, int signal_number)
{
    for (size_t i = 0; i < self->worker_count; i++) {
        if (self->workers[i] == worker) {
            self->workers[i] = self->workers[--self->worker_count];
        }
    }
    return process_end(worker, signal_number);
}

void stop_process(pid_t process)
{
    assert_int_equal(kill(process, SIGSTOP), 0);
    assert_int_equal(waitpid(process, NULL, WUNTRACED), process);
}

gb_device *device_named(const rig *self, const char *name)
{
    char selector[64];
    snprintf(selector, sizeof selector, "name:%s", name);
    gb_device *device = NULL;
    return gb_device_find(self->runtime, selector, &device) == GB_OK ? device : NULL;
}

gb_device *await_device(const rig *self, const char *name)
{
    gb_device *device = NULL;
    assert_eventually((device = device_named(self, name)) != NULL);
    return device;
}

gb_device_info info_of(gb_device *device)
{
    gb_device_info info = {.struct_size = sizeof info};
    assert_ok(gb_device_get_info(device, &info));
    return info;
}

words words_create(const rig *self, size_t count)
{
    words made = {.expected = checked_calloc(count * sizeof(uint32_t)), .count = count};
    for (size_t i = 0; i < count; i++) {
        made.expected[i] = (uint32_t)i;
    }
    assert_ok(gb_buffer_create(self->runtime, count * sizeof(uint32_t), &made.buffer));
    assert_ok(gb_buffer_write(made.buffer, 0, made.expected, count * sizeof(uint32_t)));
    return made;
}

gb_event *words_launch(const rig *self, words *data, const char *id, const char *selector,
                       uint32_t flags)
{
    static uint32_t amount;
    amount++;
    gb_kernel *kernel = NULL;
    gb_event *event = NULL;
    assert_ok(gb_kernel_find(self->runtime, id, &kernel));
    assert_ok(gb_launch(kernel,
                        GB_DESC(gb_launch_desc, .flags = flags, .range = gb_range_1d(data->count),
                                .device = selector),
                        GB_ARGS(gb_arg_buffer(data->buffer), gb_arg_u32(amount)), &event));
    gb_kernel_release(kernel);
    for (size_t i = 0; i < data->count; i++) {
        data->expected[i] = 3 * data->expected[i] + amount;
    }
    return event;
}

gb_device *finish(gb_event *event)
{
    assert_ok(gb_event_wait(event, PATIENCE_NS));
    gb_device *device = gb_event_device(event);
    gb_event_release(event);
    return device;
}

gb_device *words_step(const rig *self, words *data, const char *selector, uint32_t flags)
{
    return finish(words_launch(self, data, "step", selector, flags));
}

void words_check(const words *data)
{
    const size_t size_bytes = data->count * sizeof(uint32_t);
    uint32_t *got = checked_calloc(size_bytes);
    assert_ok(gb_buffer_read(data->buffer, 0, got, size_bytes));
    assert_same_bytes(got, data->expected, size_bytes);
    free(got);
}

void words_check_and_free(words *data)
{
    words_check(data);
    assert_ok(gb_buffer_release(data->buffer));
    free(data->expected);
}

static void flush(natsConnection *connection)
{
    assert_int_equal(natsConnection_FlushTimeout(connection, gbc_milliseconds(PATIENCE_NS)),
                     NATS_OK);
}

void end_subscription(natsConnection *connection, natsSubscription *subscription)
{
    assert_int_equal(natsSubscription_Unsubscribe(subscription), NATS_OK);
    flush(connection);
    natsSubscription_Destroy(subscription);
}

tap tap_start(const rig *self)
{
    tap made = {.connection = self->cluster->connection};
    assert_int_equal(
        natsConnection_SubscribeSync(&made.subscription, made.connection,
                                     gbc_subject_of(self->cluster, "worker.*.session.*").text),
        NATS_OK);
    return made;
}

unsigned tap_count(tap *self)
{
    flush(self->connection);
    unsigned count = 0;
    for (natsMsg *message = NULL;
         natsSubscription_NextMsg(&message, self->subscription, 0) == NATS_OK;) {
        gbc_request request;
        if (gbc_request_read(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message),
                             &request) == GB_OK &&
            request.number > self->last_number) {
            self->last_number = request.number;
            count++;
        }
        natsMsg_Destroy(message);
    }
    return count;
}

int main(int count, char **arguments)
{
    test_without_huge_pages();
    if (count == 6) {
        return serve(arguments + 1);
    }
    if (count == 2) {
        cmocka_set_test_filter(arguments[1]);
    }
    char settings[64];
    snprintf(settings, sizeof settings, "max_payload: %d", MAX_PAYLOAD_BYTES);
    server_start(&server, settings);
    map_board(server.folder);
    const int failures = run_results() + run_answers() + run_random() + run_losses();
    server_remove(&server);
    return failures;
}
