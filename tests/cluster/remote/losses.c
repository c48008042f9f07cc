/* Workers that die, stop, drain and come back, and a server that restarts. */
#include "cluster/remote/rig.h"

#include "launch/client/window.h"
#include "sim/sim.h"

#include <stdlib.h>
#include <unistd.h>

enum { WORDS = 20000, MOST_TRIES = 30 };

/* A short lease can run out before the test means it to. The results must be right all the same,
 * and then the scene is played again. */
static void play_until_it_goes_as_meant(bool (*scene)(rig *self, pid_t worker))
{
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        rig self;
        const bool went_as_meant = scene(&self, rig_start_with_worker(&self, SHORT_LEASE_MS));
        rig_end(&self);
        if (went_as_meant) {
            return;
        }
    }
    fail_test("the worker never kept its lease for long enough");
}

typedef struct work {
    words data;
    gb_event *running;
    gb_event *queued;
    bool is_held;
} work;

/* Two launches have ended, whose result only the worker has. One is running, and one is queued. */
static work leave_work_on_the_worker(rig *self)
{
    work left = {.data = words_create(self, WORDS)};
    words_step(self, &left.data, "cluster", GB_LAUNCH_FALLBACK);
    words_step(self, &left.data, "cluster", GB_LAUNCH_FALLBACK);
    left.running = words_launch(self, &left.data, "held", "cluster", GB_LAUNCH_FALLBACK);
    left.queued = words_launch(self, &left.data, "step", "cluster", GB_LAUNCH_FALLBACK);
    assert_eventually(board->held_process != 0 || gb_event_poll(left.running) != GB_NOT_READY);
    left.is_held = board->held_process != 0;
    if (!left.is_held) {
        board->is_released = true;
    }
    return left;
}

/* Says whether the launch that was held has ended on that device. */
static bool ends_on(work *left, const gb_device *device)
{
    const bool is_there = finish(left->running) == device;
    finish(left->queued);
    words_check_and_free(&left->data);
    return left->is_held && is_there;
}

static gb_device *cpu_of(const rig *self)
{
    return gb_device_get(self->runtime, 0);
}

static bool kill_beside_another(rig *self, pid_t worker)
{
    rig_add_worker(self, "other", SHORT_LEASE_MS);
    const gb_device *devices[] = {await_device(self, "w"), await_device(self, "other")};
    work left = leave_work_on_the_worker(self);
    const pid_t victim = left.is_held ? board->held_process : worker;
    rig_end_worker(self, victim, SIGKILL);
    return ends_on(&left, devices[victim == worker]);
}

static void a_killed_workers_launches_are_replayed_on_another(void **state)
{
    (void)state;
    play_until_it_goes_as_meant(kill_beside_another);
}

static bool crash_both(rig *self, pid_t worker)
{
    (void)worker;
    rig_add_worker(self, "other", SHORT_LEASE_MS);
    await_device(self, "other");
    words data = words_create(self, 4);
    gb_event *event = words_launch(self, &data, "fatal", "cluster", GB_LAUNCH_FALLBACK);
    const gb_status status = gb_event_wait(event, PATIENCE_NS);
    if (status != GB_OK) {
        assert_int_equal(status, GB_ERROR_DEVICE_FAULT);
        assert_contains(gb_last_error(), "'fatal' was in flight and may be the cause");
    }
    gb_event_release(event);
    assert_ok(gb_buffer_release(data.buffer));
    free(data.expected);
    return status != GB_OK;
}

static void a_kernel_that_has_crashed_two_workers_is_not_tried_here(void **state)
{
    (void)state;
    play_until_it_goes_as_meant(crash_both);
}

static gb_status run_once(const rig *self, const char *id, const char *selector)
{
    words data = words_create(self, 4);
    gb_kernel *kernel = NULL;
    assert_ok(gb_kernel_find(self->runtime, id, &kernel));
    const gb_status status =
        gb_launch(kernel,
                  GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT | GB_LAUNCH_FALLBACK,
                          .range = gb_range_1d(data.count), .device = selector),
                  GB_ARGS(gb_arg_buffer(data.buffer), gb_arg_u32(1)), NULL);
    gb_kernel_release(kernel);
    gb_buffer_release(data.buffer);
    free(data.expected);
    return status;
}

/* The lease outlasts the test, so only the worker's own word can end the wait. */
static void a_kernel_that_has_crashed_the_only_worker_is_not_tried_here(void **state)
{
    (void)state;
    static const char *const ids[] = {"crash", "crash-once", "crash-plan"};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        rig self;
        const pid_t worker = rig_start_with_worker(&self, LONG_LEASE_MS);
        words innocent = words_create(&self, WORDS);
        words_step(&self, &innocent, "cluster", 0);
        assert_fails(run_once(&self, ids[i], "cluster"), GB_ERROR_DEVICE_FAULT,
                     "its process has crashed with SIG");
        const int ending = rig_end_worker(&self, worker, 0) - 128;
        assert_true(ending == SIGILL || ending == SIGTRAP);
        words_check_and_free(&innocent);
        check_forget_sentence();
        assert_int_not_equal(run_once(&self, ids[i], NULL), GB_OK);
        assert_contains(gb_last_error(), "is suspect");
        assert_ok(run_once(&self, ids[i], "cpu"));
        rig_end(&self);
    }
}

/* The other has the kernel and room for the bytes, so the launch needs no round trip to go there.
 */
static bool kill_beside_one_that_is_silent(rig *self, pid_t worker)
{
    words data = words_create(self, 4);
    gb_event *event = words_launch(self, &data, "held", "cluster", GB_LAUNCH_FALLBACK);
    assert_eventually(board->held_process != 0 || gb_event_poll(event) != GB_NOT_READY);
    board->held_process = -1; /* no other is held */
    const pid_t other = rig_add_worker(self, "other", LONG_LEASE_MS);
    const gb_device *device = await_device(self, "other");
    words warm = words_create(self, 4);
    finish(words_launch(self, &warm, "held", "name:other", 0));
    words_check(&warm);

    stop_process(other);
    tap requests = tap_start(self);
    const bool is_in_flight = self->losses == 0;
    rig_end_worker(self, worker, SIGKILL);
    assert_eventually(self->losses != 0);
    usleep(50000); /* for a launch that does not wait to show itself */
    const bool has_waited = tap_count(&requests) == 0;
    end_subscription(requests.connection, requests.subscription);
    assert_int_equal(kill(other, SIGCONT), 0);
    const bool is_there = finish(event) == device;
    words_check_and_free(&data);
    words_check_and_free(&warm);
    return is_in_flight && has_waited && is_there;
}

static void a_lost_launch_goes_only_to_a_worker_that_has_been_heard_from_since(void **state)
{
    (void)state;
    play_until_it_goes_as_meant(kill_beside_one_that_is_silent);
}

static bool kill_and_start_again(rig *self, pid_t worker)
{
    gb_device *device = await_device(self, "w");
    work left = leave_work_on_the_worker(self);
    rig_end_worker(self, worker, SIGKILL);
    const bool went_as_meant = ends_on(&left, cpu_of(self));
    assert_eventually(info_of(device).health == GB_HEALTH_LOST);

    rig_add_worker(self, "w", LONG_LEASE_MS);
    assert_ptr_equal(await_device(self, "w"), device);
    words data = words_create(self, WORDS);
    words_step(self, &data, "name:w", 0);
    words_check_and_free(&data);
    assert_int_equal(gb_device_count(self->runtime), 2);
    return went_as_meant;
}

static void
the_cpu_replays_the_last_workers_launches_and_its_next_run_is_the_same_device(void **state)
{
    (void)state;
    play_until_it_goes_as_meant(kill_and_start_again);
}

static bool stop_and_resume(rig *self, pid_t worker)
{
    gb_device *device = await_device(self, "w");
    words later = words_create(self, WORDS);
    words_step(self, &later, "cluster", GB_LAUNCH_FALLBACK);
    work left = leave_work_on_the_worker(self);
    stop_process(worker);
    const bool went_as_meant = ends_on(&left, cpu_of(self));
    words_step(self, &later, "cpu", 0);

    /* It now ends what it had begun, and has old bytes of both buffers. */
    board->is_released = true;
    assert_int_equal(kill(worker, SIGCONT), 0);
    assert_ptr_equal(await_device(self, "w"), device);
    const bool is_back = words_step(self, &later, "cluster", GB_LAUNCH_FALLBACK) == device;
    words_check_and_free(&later);
    return went_as_meant && is_back;
}

static void a_worker_stopped_past_its_lease_is_lost_and_comes_back_empty(void **state)
{
    (void)state;
    play_until_it_goes_as_meant(stop_and_resume);
}

static void a_draining_worker_finishes_and_gives_back_what_only_it_has(void **state)
{
    (void)state;
    rig self;
    const pid_t worker = rig_start_with_worker(&self, LONG_LEASE_MS);
    const gb_device *device = await_device(&self, "w");
    rig_stop_journal(&self);
    words data = words_create(&self, WORDS);
    gb_event *running = words_launch(&self, &data, "held", "cluster", 0);
    assert_eventually(board->held_process == worker);
    assert_int_equal(kill(worker, SIGTERM), 0);
    assert_eventually(!device_named(&self, "w"));
    board->is_released = true;
    assert_ptr_equal(finish(running), device);
    assert_int_equal(rig_end_worker(&self, worker, 0), 0);
    assert_ptr_equal(words_step(&self, &data, "cluster", GB_LAUNCH_FALLBACK), cpu_of(&self));
    words_check_and_free(&data);
    assert_int_equal(board->steps, 1);
    rig_end(&self);
}

static void a_runtime_can_end_while_a_cancelled_launch_runs_on(void **state)
{
    (void)state;
    rig self;
    rig_start_with_worker(&self, LONG_LEASE_MS);
    words data = words_create(&self, WORDS);
    gb_event *running = words_launch(&self, &data, "held", "cluster", 0);
    assert_eventually(board->held_process != 0);
    assert_ok(gb_event_cancel(running));
    gb_event_release(running);
    assert_ok(gb_buffer_release(data.buffer));
    free(data.expected);
    rig_end(&self);
    assert_int_equal(board->steps, 0);
}

/* The worker is stopped, so the copy has begun and cannot have ended. What is in the server is lost
 * with it, and so are the replies to what had reached the worker. */
static void restart_server_in_a_copy(rig *self, tap *requests, pid_t worker)
{
    unsigned count = 0;
    assert_eventually((count += tap_count(requests)) >= GBC_CHUNKS_PER_WINDOW);
    end_subscription(requests->connection, requests->subscription);
    const unsigned reconnections = self->cluster->reconnections;
    server_halt(&server, SIGKILL);
    assert_int_equal(kill(worker, SIGCONT), 0);
    server_resume(&server);
    assert_eventually(self->cluster->reconnections != reconnections);
}

static void a_restart_of_the_server_in_a_copy_loses_nothing(void **state)
{
    (void)state;
    rig self;
    const pid_t worker = rig_start_with_worker(&self, LONG_LEASE_MS);
    rig_stop_journal(&self);
    words data = words_create(&self, 500000);
    const uint64_t size_bytes = data.count * sizeof(uint32_t);
    words_step(&self, &data, "cluster", 0);
    assert_ok(gb_buffer_write(data.buffer, 0, data.expected, size_bytes));

    stop_process(worker);
    tap requests = tap_start(&self);
    gb_event *event = words_launch(&self, &data, "step", "cluster", GB_LAUNCH_NO_BLOCK);
    restart_server_in_a_copy(&self, &requests, worker);
    finish(event);

    stop_process(worker);
    requests = tap_start(&self);
    uint32_t *got = checked_calloc(size_bytes);
    assert_ok(gb_buffer_read_region(
        data.buffer, GB_DESC(gb_region, .row_bytes = size_bytes, .rows = 1), got, &event));
    restart_server_in_a_copy(&self, &requests, worker);
    finish(event);
    assert_same_bytes(got, data.expected, size_bytes);
    assert_int_equal(board->steps, 2);
    assert_int_equal(self.losses, 0);
    free(got);
    words_check_and_free(&data);
    rig_end(&self);
}

/* They leave room for the CPU and one more. Nothing opens a software device that it does not name.
 */
static gb_status announce_a_crowd(const gb_host *host, void **instance)
{
    *instance = NULL;
    for (int i = 0; i < 62; i++) {
        assert_ok(host->add_device(host, GB_DESC(gb_backend_device_desc, .name = "idle",
                                                 .kind = GB_DEVICE_SOFTWARE, .memory_bytes = MIB)));
    }
    return GB_OK;
}

static void count_one(void *user, const char *name, const gbc_announcement *announcement)
{
    (void)name;
    *(unsigned *)user += !(announcement->flags & GB_WORKER_NO_KERNELS);
}

static unsigned count_serving(const rig *self)
{
    unsigned count = 0;
    gbc_roster_each(self->cluster->roster, count_one, &count);
    return count;
}

static void a_worker_stands_by_until_the_runtime_has_room_for_it(void **state)
{
    (void)state;
    rig self;
    rig_start(&self);
    sim_backend *sim = sim_create("sim");
    gb_backend crowd = *sim_table(sim);
    crowd.start = announce_a_crowd;
    crowd.stop = free;
    crowd.free_memory = NULL;
    assert_ok(gb_runtime_add_backend(self.runtime, &crowd, NULL));
    assert_ok(gb_cluster_add_devices(self.cluster, self.runtime));
    const pid_t first = rig_add_worker(&self, "first", LONG_LEASE_MS);
    const gb_device *device = await_device(&self, "first");
    rig_add_worker(&self, "second", LONG_LEASE_MS);
    assert_eventually(count_serving(&self) == 2);
    assert_null(device_named(&self, "second"));
    assert_int_equal(rig_end_worker(&self, first, SIGTERM), 0);
    assert_ptr_equal(await_device(&self, "second"), device);
    words data = words_create(&self, WORDS);
    assert_ptr_equal(words_step(&self, &data, "name:second", 0), device);
    words_check_and_free(&data);
    rig_end(&self);
    sim_destroy(sim);
}

int run_losses(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_killed_workers_launches_are_replayed_on_another),
        cmocka_unit_test(a_kernel_that_has_crashed_the_only_worker_is_not_tried_here),
        cmocka_unit_test(a_kernel_that_has_crashed_two_workers_is_not_tried_here),
        cmocka_unit_test(a_lost_launch_goes_only_to_a_worker_that_has_been_heard_from_since),
        cmocka_unit_test(
            the_cpu_replays_the_last_workers_launches_and_its_next_run_is_the_same_device),
        cmocka_unit_test(a_worker_stopped_past_its_lease_is_lost_and_comes_back_empty),
        cmocka_unit_test(a_draining_worker_finishes_and_gives_back_what_only_it_has),
        cmocka_unit_test(a_runtime_can_end_while_a_cancelled_launch_runs_on),
        cmocka_unit_test(a_worker_stands_by_until_the_runtime_has_room_for_it),
        cmocka_unit_test(a_restart_of_the_server_in_a_copy_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
