/* Makes a call to a driver on a thread that can be left behind. */
#include "device/errand.h"

#include "device/devices.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A `health.hang_time` that suits short kernels must not retire a device for a slow call. Opening
 * and loading compute for seconds, where the others only keep books. */
#define LEAST_PATIENCE_NS UINT64_C(1000000000)
#define LEAST_PATIENCE_FOR_WORK_NS UINT64_C(30000000000)

typedef enum stage { NO_THREAD, IDLE, ASKED, CALLING, ANSWERED, LEAVING, LEFT_BEHIND } stage;

/* Its thread touches nothing of the runtime's but the backend, which outlasts a call left in it. */
typedef struct runner {
    gbi_link link; /* among the devices' spare ones */
    gbi_thread thread;
    const gb_backend *hooks;
    void *device;

    gbi_mutex lock; /* guards `stage`, which says whose turn it is with the rest */
    gbi_condition changed;
    stage stage;
    uint64_t began_ns;
    gbi_errand errand;
    void *binary;
    gb_status status;
    char sentence[GBI_SENTENCE_BYTES];
} runner;

static gb_status call(const gb_backend *hooks, void *device, gbi_errand *errand)
{
    switch (errand->kind) {
    case GBI_ERRAND_OPEN:
        return hooks->open(device);
    case GBI_ERRAND_FREE_MEMORY:
        return hooks->free_memory(device, &errand->free_bytes);
    case GBI_ERRAND_ALLOCATE:
        return hooks->allocate(device, &errand->memory);
    case GBI_ERRAND_LOAD:
        return hooks->load(device, errand->source, errand->binary, errand->binary_bytes,
                           &errand->kernel);
    case GBI_ERRAND_QUEUE_CREATE:
        return hooks->queue_create(device, errand->queue_kind, errand->queue_flags, &errand->queue);
    case GBI_ERRAND_CLOSE:
        hooks->close(device);
        break;
    case GBI_ERRAND_FREE:
        hooks->free(device, &errand->memory);
        break;
    case GBI_ERRAND_UNLOAD:
        hooks->unload(device, errand->kernel.kernel);
        break;
    case GBI_ERRAND_RECORDING_FREE:
        hooks->recording_free(device, errand->recording);
        break;
    case GBI_ERRAND_QUEUE_DESTROY:
        hooks->queue_destroy(errand->queue);
        break;
    }
    return GB_OK;
}

static void free_runner(runner *self)
{
    gbi_condition_finish(&self->changed);
    gbi_mutex_finish(&self->lock);
    free(self->binary);
    free(self);
}

static void answer(runner *self)
{
    self->stage = CALLING;
    self->began_ns = gbi_now_ns();
    gbi_unlock(&self->lock);
    gbi_forget_error();
    self->status = call(self->hooks, self->device, &self->errand);
    snprintf(self->sentence, sizeof self->sentence, "%s", gb_last_error());
    gbi_lock(&self->lock);
    self->stage = self->stage == CALLING ? ANSWERED : self->stage;
    gbi_condition_wake_all(&self->changed);
}

static void serve(void *user)
{
    runner *self = user;
    gbi_lock(&self->lock);
    while (self->stage != LEAVING && self->stage != LEFT_BEHIND) {
        if (self->stage == ASKED) {
            answer(self);
        } else {
            gbi_condition_wait(&self->changed, &self->lock, GB_WAIT_FOREVER);
        }
    }
    const bool is_alone = self->stage == LEFT_BEHIND;
    gbi_unlock(&self->lock);
    if (is_alone) {
        free_runner(self);
    }
}

static runner *take_runner(gbi_devices *devices)
{
    gbi_lock(&devices->quiet_lock);
    gbi_link *link = gbi_list_pop(&devices->spare_runners);
    gbi_unlock(&devices->quiet_lock);
    if (link != NULL) {
        return GBI_CONTAINER(link, runner, link);
    }
    runner *made = calloc(1, sizeof *made);
    if (made != NULL) {
        gbi_mutex_init(&made->lock);
        gbi_condition_init(&made->changed);
    }
    return made;
}

static void put_back(gbi_devices *devices, runner *self)
{
    free(self->binary);
    self->binary = NULL;
    gbi_lock(&devices->quiet_lock);
    gbi_list_prepend(&devices->spare_runners, &self->link);
    gbi_unlock(&devices->quiet_lock);
}

/* False if the memory or the thread for it cannot be had. */
static bool hand_over(runner *self, const gb_device *device, const gbi_errand *errand)
{
    self->hooks = gbi_hooks(device);
    self->device = device->desc.device;
    self->errand = *errand;
    if (errand->binary != NULL) {
        self->errand.binary = self->binary = malloc(gbi_max(errand->binary_bytes, 1));
        if (self->binary == NULL) {
            return false;
        }
        memcpy(self->binary, errand->binary, errand->binary_bytes);
    }
    gbi_lock(&self->lock);
    const stage before = self->stage;
    self->stage = ASKED;
    gbi_unlock(&self->lock);
    if (before == IDLE) {
        gbi_condition_wake_all(&self->changed);
        return true;
    }
    if (gbi_thread_start("gb-driver", &device->context->thread_model, serve, self, &self->thread) !=
        GB_OK) {
        self->stage = NO_THREAD;
        return false;
    }
    return true;
}

gb_status gbi_errand_check(gb_device *device, gbi_errand_kind kind, uint64_t began_ns)
{
    const bool is_work = kind == GBI_ERRAND_OPEN || kind == GBI_ERRAND_LOAD;
    const uint64_t waited_ns = gbi_now_ns() - began_ns;
    gbi_lock(&device->context->lock);
    const uint64_t patience_ns = gbi_max(device->context->policy->health.hang_time_ns,
                                         is_work ? LEAST_PATIENCE_FOR_WORK_NS : LEAST_PATIENCE_NS);
    const gb_status status = device->is_abandoned       ? gbi_failure_raise(device->loss)
                             : waited_ns >= patience_ns ? gbi_device_hung(device, waited_ns)
                                                        : GB_OK;
    gbi_unlock(&device->context->lock);
    return status;
}

/* False if the runner has been left behind, and is no longer the caller's to touch. */
static bool await_answer(runner *self, gb_device *device, gbi_errand_kind kind)
{
    gbi_lock(&self->lock);
    bool gives_up = false;
    while (self->stage != ANSWERED && !gives_up) {
        /* A thread that has yet to begin is only slow, and still reads the runtime's model. */
        if (!gbi_condition_wait(&self->changed, &self->lock,
                                gbi_deadline_ns(GBI_ERRAND_SLICE_NS)) &&
            self->stage == CALLING) {
            const uint64_t began_ns = self->began_ns;
            gbi_unlock(&self->lock);
            gives_up = gbi_errand_check(device, kind, began_ns) != GB_OK;
            gbi_lock(&self->lock);
        }
    }
    const bool is_answered = self->stage == ANSWERED;
    self->stage = is_answered ? IDLE : LEFT_BEHIND;
    if (!is_answered) {
        gbi_thread_detach(self->thread);
    }
    gbi_unlock(&self->lock);
    return is_answered;
}

static gb_status raise_loss(gb_device *device)
{
    gbi_lock(&device->context->lock);
    gbi_failure_raise(device->loss);
    gbi_unlock(&device->context->lock);
    return GB_ERROR_DEVICE_LOST;
}

static gb_status run_apart(gb_device *device, gbi_errand *errand)
{
    gbi_devices *devices = device->backend->devices;
    runner *self = take_runner(devices);
    if (self == NULL || !hand_over(self, device, errand)) {
        if (self != NULL) {
            put_back(devices, self);
        }
        /* A free cannot be refused, and a hang on top of a shortage is rare. */
        return call(gbi_hooks(device), device->desc.device, errand);
    }
    if (!await_answer(self, device, errand->kind)) {
        return raise_loss(device);
    }
    device->answers++;
    const gb_status status = self->status;
    *errand = self->errand;
    errand->binary = NULL;
    if (status != GB_OK) {
        gb_fail(status, "%s", self->sentence);
    }
    put_back(devices, self);
    return status;
}

gb_status gbi_errand_run(gb_device *device, gbi_errand *errand)
{
    if (gbi_is_cpu(device) || gbi_is_remote(device)) {
        return call(gbi_hooks(device), device->desc.device, errand);
    }
    return device->is_abandoned ? raise_loss(device) : run_apart(device, errand);
}

void gbi_errands_finish(gbi_devices *devices)
{
    for (gbi_link *link; (link = gbi_list_pop(&devices->spare_runners)) != NULL;) {
        runner *self = GBI_CONTAINER(link, runner, link);
        gbi_lock(&self->lock);
        const bool has_thread = self->stage != NO_THREAD;
        self->stage = LEAVING;
        gbi_condition_wake_all(&self->changed);
        gbi_unlock(&self->lock);
        if (has_thread) {
            gbi_thread_join(self->thread);
        }
        free_runner(self);
    }
}
