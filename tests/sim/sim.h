/* Simulated devices, for tests that count and hold work rather than time it.
 *
 * A device has memory that the host cannot address, and a thread for each queue. It runs C
 * functions, so the built-ins too; host functions; and the kernels of support/kernels.h as
 * SIM_VARIANT_KIND, which it compiles and takes in slices. If its caller breaks a rule of backend.h
 * it says which and aborts. That includes two queues sharing bytes with no wait between them.
 *
 * Any thread may call any of these functions. */
#ifndef TESTS_SIM_SIM_H
#define TESTS_SIM_SIM_H

#include <gpubridge/backend.h>

typedef struct sim_backend sim_backend;
typedef struct sim_device sim_device;

/* What a command that fails, or that a loss cuts off, leaves in the bytes that it writes. */
typedef enum sim_mess {
    SIM_TIDY,          /* nothing: it has not run */
    SIM_RUNS_IN_PART,  /* a launch has run over half of its range; a copy as below */
    SIM_LEAVES_GARBAGE /* garbage in the first half of each, be it the host's memory */
} sim_mess;

/* All zeros give a discrete GPU of 1 GiB that is far faster than any CPU. */
typedef struct sim_desc {
    /* What the device announces. Names, kinds, limits and rates that are 0 take defaults. `flags`
     * and `capabilities` are added to the usual ones. */
    gb_backend_device_desc card;
    uint64_t lacks;       /* of the usual capabilities: float64, copy overlap and timestamps */
    const char *compiler; /* what `describe_compiler` says, which is kept. NULL: it fails */

    /* With card.link_bytes_per_second, these set how far work moves the device's timestamps. */
    uint64_t items_per_second;
    uint64_t link_latency_ns;
    uint64_t launch_latency_ns;
    /* Work also takes that long on the wall clock, asleep once its function has returned. Each
     * command's deadline follows from the last one's, so waking late does not add up. */
    bool paced;

    bool staged;      /* it lacks GB_BACKEND_DEVICE_DIRECT_COPIES */
    bool addressable; /* the host can address its memory, and its own copies are not counted */
    bool resident; /* its memory is touched when it is allocated, so no copy meets a page fault */
    bool revives;  /* after every loss, as by sim_revive */
    bool refuses_to_record;
    sim_mess mess;
    /* Optional. A queue's thread calls it before it runs each launch or slice, and it may block. */
    void (*observe)(const gb_call *call, gb_queue_kind kind);
} sim_desc;

typedef enum sim_counter {
    SIM_OPENS,
    SIM_CLOSES,
    SIM_FAULTS, /* that sim_fail and sim_fail_randomly have caused */
    SIM_LOSSES,
    SIM_HANGS,
    SIM_REVIVALS,
    SIM_ALLOCATIONS, /* this and the next three: device memory only */
    SIM_FREES,
    SIM_HELD_BYTES,
    SIM_PEAK_HELD_BYTES,
    SIM_COMPILES, /* begun */
    SIM_LOADS_BEGUN,
    SIM_LOADS,
    SIM_UNLOADS,
    SIM_SUBMITS,
    SIM_LAUNCH_SUBMITS, /* batches with a launch in them */
    SIM_WAITS,          /* batches that the host has seen end */
    SIM_DEVICE_WAITS,   /* waits of one queue for another */
    SIM_LAUNCHES_SUBMITTED,
    SIM_LAUNCHES_RUN,
    SIM_COPIES_SUBMITTED,
    SIM_RECORDINGS,
    SIM_RECORDED_STAGES,
    SIM_RECORDINGS_REFUSED,
    SIM_RECORDINGS_FREED,
    SIM_RECORDINGS_SUBMITTED,    /* their launches count as submitted too, and come to every step */
    SIM_PEAK_LAUNCHES_IN_FLIGHT, /* submitted and not yet waited for */
    SIM_PEAK_BATCHES_IN_FLIGHT,  /* the same, on any one compute queue */
    SIM_BYTES_IN,
    SIM_BYTES_OUT,
    SIM_BYTES_WITHIN,
    SIM_BYTES_ZEROED,
    SIM_BYTES_STAGED,  /* those in and out that went through host-visible memory */
    SIM_WATCHED_CALLS, /* hooks called by the thread that called sim_watch_this_thread */
    SIM_COUNTER_COUNT
} sim_counter;

/* Where work can be held or made to fail. */
typedef enum sim_step {
    SIM_OPEN,
    SIM_ALLOCATE, /* device memory */
    SIM_COMPILE,
    SIM_LOAD,
    SIM_SUBMIT,  /* each launch, as `submit` comes to it */
    SIM_LAUNCH,  /* each launch, as its queue comes to it */
    SIM_COPY,    /* each copy, upload and download, likewise */
    SIM_FREE,    /* device memory, once SIM_FREES has counted it. It cannot fail */
    SIM_OUTCOME, /* each launch: one that fails is skipped, and only `command_outcome` says so */
    SIM_WAIT,    /* each batch, once all of it has run: `wait` gives the failure */
    SIM_SUBMIT_COPY,   /* each command but a launch, as `submit` comes to it */
    SIM_ALLOCATE_HOST, /* host-visible and imported memory */
    SIM_CREATE_QUEUE,
    SIM_STEP_COUNT
} sim_step;

/* What a host function finds in gb_call.stream. It may set `work`, which the queue then calls with
 * addresses that it can use. */
typedef struct sim_stream {
    gb_kernel_function work;
} sim_stream;

/* A backend with no devices, for one runtime at a time. Four can exist at once. `name` is kept. */
sim_backend *sim_create(const char *name);

/* For gb_runtime_desc.backends. */
const gb_backend *sim_table(sim_backend *sim);

/* After its runtime has been destroyed. Work that was abandoned never runs. NULL is ignored. */
void sim_destroy(sim_backend *sim);

/* Makes the backend fail to start, with this sentence, which is kept. */
void sim_refuse_to_start(sim_backend *sim, const char *sentence);

/* The device lasts as long as the backend. If that is running, the device appears at once. */
sim_device *sim_add(sim_backend *sim, const sim_desc *desc);

uint64_t sim_count(sim_device *device, sim_counter counter);

/* Waits for the counter to reach `value`. False if it has not after a minute. */
bool sim_await(sim_device *device, sim_counter counter, uint64_t value);

/* Zeroes every counter but SIM_HELD_BYTES. */
void sim_reset_counters(sim_device *device);
void sim_watch_this_thread(sim_device *device);

/* From this moment on, the launch that is running included. */
void sim_set_speed(sim_device *device, uint64_t items_per_second);

/* Whatever comes to `step` stays there until it is released or the device is lost. */
void sim_hold(sim_device *device, sim_step step);
void sim_release(sim_device *device, sim_step step);

/* Of what comes to `step` from now on, `passes` go by and the next `failures` give `status`, with
 * SIM_FAULT in the sentence. GB_ERROR_DEVICE_LOST and GB_ERROR_DEVICE_FAULT lose the device. */
void sim_fail(sim_device *device, sim_step step, gb_status status, uint64_t passes,
              uint64_t failures);
#define SIM_FAULT "simulated fault"
#define SIM_ALWAYS UINT64_MAX
#define SIM_HANG GB_NOT_READY /* in place of a status: as sim_hang(device, false) */

typedef struct sim_odds {
    uint64_t seed;
    uint32_t one_in;       /* 0: never */
    uint64_t most;         /* faults in all, or SIM_ALWAYS */
    gb_status statuses[8]; /* one is drawn from those before the first GB_OK */
} sim_odds;

/* Besides what sim_fail asks for. The same seed fails the same arrivals at `step`. */
void sim_fail_randomly(sim_device *device, sim_step step, const sim_odds *odds);

/* How many of SIM_FAULTS were at `step`. It is never reset. */
uint64_t sim_faults_at(sim_device *device, sim_step step);

/* Work that has not run never will, and every hook that can fail gives GB_ERROR_DEVICE_LOST. With
 * SIM_LEAVES_GARBAGE, what the host can address of its idle memory turns to garbage. */
void sim_lose(sim_device *device);

/* The same with GB_ERROR_DEVICE_FAULT. */
void sim_crash(sim_device *device);

/* A lost device is well again once it has been closed, which is after its memory has gone. */
void sim_revive(sim_device *device);

/* No command starts and no batch ends, so `wait` only times out, until sim_resume or a loss. With
 * `blocks_calls`, allocations, frees and loads stay in the driver too, as CUDA's do. */
void sim_hang(sim_device *device, bool blocks_calls);
void sim_resume(sim_device *device);

#endif
