/* The load on NVIDIA's cards, from the driver's management library. */
#include "device/load/nvml.h"

#include "base/process.h"
#include "device/load/sensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The library averages over a period of its own, which is this at most. */
#define PERIOD_US 1000000

#define MOST_SAMPLES 1024

/* Where processes account for less of the total than this, some are hidden from us. */
#define LEAST_ACCOUNTED 0.75

typedef struct functions {
#define DECLARE(name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    GBI_NVML_FUNCTIONS(DECLARE)
#undef DECLARE
    gbi_nvml_get_reasons get_reasons; /* may be NULL */
    gbi_nvml_lister listers[2]; /* of CUDA's and OpenCL's users, and of Vulkan's; may be NULL */
} functions;

typedef struct nvml_sensor {
    gbi_sensor base;
    functions call;
    gbi_nvml_card *card;
    bool knows_own_pid; /* samples may have the machine's process IDs, and we a container's */
    gbi_nvml_sample samples[MOST_SAMPLES];
    gbi_nvml_process processes[MOST_SAMPLES];
} nvml_sensor;

/* Leaves each process's latest sample, and gives their number. */
static unsigned keep_latest(gbi_nvml_sample *samples, unsigned count)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        if (samples[i].pid == 0 || samples[i].sm_percent > 100) {
            continue;
        }
        unsigned k = 0;
        while (k < kept && samples[k].pid != samples[i].pid) {
            k++;
        }
        if (k == kept || samples[i].time_us > samples[k].time_us) {
            samples[k] = samples[i];
        }
        kept += k == kept;
    }
    return kept;
}

/* In a container, the sample that is most like what the runtime has done is taken to be its own. */
static double own_percent(const nvml_sensor *sensor, unsigned count, double guess)
{
    if (!sensor->knows_own_pid && guess == 0) {
        return 0;
    }
    const uint32_t own_pid = gbi_process_id();
    double nearest = INFINITY;
    for (unsigned i = 0; i < count; i++) {
        const double percent = sensor->samples[i].sm_percent;
        if (sensor->samples[i].pid == own_pid) {
            return percent;
        }
        nearest = fabs(percent - 100 * guess) < fabs(nearest - 100 * guess) ? percent : nearest;
    }
    if (sensor->knows_own_pid) {
        return 0;
    }
    /* Work too light to be sampled must not pass for a heavy neighbour's. */
    return guess > 0 && nearest <= 200 * guess ? nearest : GB_LOAD_UNKNOWN;
}

/* One for each process that ran lately. False if the card keeps none. */
static bool take_samples(nvml_sensor *sensor, unsigned *count)
{
    *count = MOST_SAMPLES;
    const int result = sensor->call.nvmlDeviceGetProcessUtilization(
        sensor->card, sensor->samples, count, gbi_calendar_us() - PERIOD_US);
    *count = result == GBI_NVML_SUCCESS
                 ? keep_latest(sensor->samples, (unsigned)gbi_min(*count, MOST_SAMPLES))
                 : 0;
    return result == GBI_NVML_SUCCESS || result == GBI_NVML_NOT_FOUND;
}

/* The samples and the total cover different periods, so the samples only divide the total. */
static double own_share(nvml_sensor *sensor, double total, double guess)
{
    unsigned count = 0;
    take_samples(sensor, &count);
    double all_percent = 0;
    for (unsigned i = 0; i < count; i++) {
        all_percent += sensor->samples[i].sm_percent;
    }
    const double percent = own_percent(sensor, count, guess);
    return percent >= 0 && all_percent > 0 && all_percent >= 100 * total * LEAST_ACCOUNTED
               ? total * percent / all_percent
               : GB_LOAD_UNKNOWN;
}

static int causes_among(unsigned long long reasons)
{
    const int causes =
        (reasons & GBI_NVML_THERMAL ? GBI_SLOWED_BY_HEAT : 0) |
        (reasons & (GBI_NVML_POWER_CAP | GBI_NVML_POWER_BRAKE) ? GBI_SLOWED_BY_POWER : 0);
    return causes == 0 && (reasons & GBI_NVML_HARDWARE_SLOWDOWN)
               ? GBI_SLOWED_BY_HEAT | GBI_SLOWED_BY_POWER
               : causes;
}

typedef struct suspect {
    const char *root;
    uint64_t process_id;
    bool has_driver_open;
} suspect;

static void check_descriptor(void *user, const char *descriptor)
{
    static const char start[] = "/dev/nvidia";
    suspect *who = user;
    char target[sizeof start];
    who->has_driver_open =
        who->has_driver_open || (gbi_fact_link(target, sizeof target, "%s/proc/%" PRIu64 "/fd/%s",
                                               who->root, who->process_id, descriptor) &&
                                 strcmp(target, start) == 0);
}

/* In a container, the ID may be the host's, and belong here to a process with no use for a GPU. */
static void identify(const nvml_sensor *sensor, gb_device_process *process)
{
    suspect who = {sensor->base.system->root, process->process_id, false};
    if (!sensor->knows_own_pid) {
        gbi_fact_list(check_descriptor, &who, "%s/proc/%" PRIu64 "/fd", who.root, who.process_id);
    }
    if (sensor->knows_own_pid || who.has_driver_open) {
        gbi_roll_identify(process, who.root);
    }
}

/* A process that is in both lists has the same memory in each. */
static void list_users(nvml_sensor *sensor, gbi_nvml_lister list, gbi_roll *roll)
{
    unsigned count = MOST_SAMPLES;
    if (list == NULL || list(sensor->card, &count, sensor->processes) != GBI_NVML_SUCCESS) {
        return;
    }
    roll->is_known = true;
    for (unsigned i = 0; i < gbi_min(count, MOST_SAMPLES); i++) {
        const gbi_nvml_process *user = &sensor->processes[i];
        gb_device_process *process = gbi_roll_entry(roll, user->pid);
        if (process != NULL && user->used_bytes <= INT64_MAX) {
            process->memory_bytes = (int64_t)user->used_bytes;
        }
    }
}

static void list_processes(nvml_sensor *sensor, gbi_roll *roll)
{
    for (size_t i = 0; i < GBI_COUNT(sensor->call.listers); i++) {
        list_users(sensor, sensor->call.listers[i], roll);
    }
    unsigned count = 0;
    const bool has_samples = take_samples(sensor, &count);
    for (size_t i = 0; has_samples && i < roll->count; i++) {
        roll->items[i].share = 0;
    }
    for (unsigned i = 0; i < count; i++) {
        gb_device_process *process = gbi_roll_entry(roll, sensor->samples[i].pid);
        if (process != NULL) {
            process->share = sensor->samples[i].sm_percent / 100.0;
            roll->is_known = true;
        }
    }
    for (size_t i = 0; i < roll->count; i++) {
        identify(sensor, &roll->items[i]);
    }
}

static void read_nvml(gbi_sensor *base, gbi_moment moment, gbi_reading *reading)
{
    nvml_sensor *sensor = (nvml_sensor *)base;
    const functions *call = &sensor->call;
    gbi_nvml_utilization rates = {0};
    /* A card that is divided by MIG refuses this. */
    if (call->nvmlDeviceGetUtilizationRates(sensor->card, &rates) == GBI_NVML_SUCCESS &&
        rates.gpu_percent <= 100) {
        reading->total = rates.gpu_percent / 100.0;
        reading->own = reading->total > 0 ? own_share(sensor, reading->total, moment.own_guess) : 0;
    }
    gbi_nvml_memory memory = {0};
    if (call->nvmlDeviceGetMemoryInfo(sensor->card, &memory) == GBI_NVML_SUCCESS &&
        memory.used_bytes <= memory.total_bytes && memory.total_bytes <= INT64_MAX) {
        reading->used_memory_bytes = (int64_t)memory.used_bytes;
        reading->memory_bytes = (int64_t)memory.total_bytes;
    }
    unsigned number = 0;
    if (call->nvmlDeviceGetTemperature(sensor->card, GBI_NVML_TEMPERATURE_GPU, &number) ==
        GBI_NVML_SUCCESS) {
        reading->temperature_celsius = number;
    }
    if (call->nvmlDeviceGetPowerUsage(sensor->card, &number) == GBI_NVML_SUCCESS) {
        reading->power_watts = number / 1e3;
    }
    unsigned long long reasons = 0;
    if (call->get_reasons != NULL &&
        call->get_reasons(sensor->card, &reasons) == GBI_NVML_SUCCESS) {
        reading->slowed_by = causes_among(reasons);
    }
    if (moment.roll != NULL) {
        list_processes(sensor, moment.roll);
    }
}

/* The library counts its users, so this leaves the application's own use of it alone. */
static void finish(gbi_sensor *base)
{
    ((nvml_sensor *)base)->call.nvmlShutdown();
}

static bool start_library(const char *name, functions *call)
{
    void *library = NULL;
    if (gbi_library_open(name, &library) != GB_OK || gbi_process_claim_driver("nvml") != GB_OK) {
        return false;
    }
    bool is_whole = true;
#define RESOLVE(name, parameters)                                                                  \
    call->name = (__typeof__(call->name))gbi_library_symbol(library, #name);                       \
    is_whole = is_whole && call->name != NULL;
    GBI_NVML_FUNCTIONS(RESOLVE)
#undef RESOLVE
    void (*get_reasons)(void) =
        gbi_library_symbol(library, "nvmlDeviceGetCurrentClocksEventReasons");
    call->get_reasons =
        (gbi_nvml_get_reasons)(get_reasons != NULL
                                   ? get_reasons
                                   : gbi_library_symbol(
                                         library, "nvmlDeviceGetCurrentClocksThrottleReasons"));
    call->listers[0] =
        (gbi_nvml_lister)gbi_library_symbol(library, "nvmlDeviceGetComputeRunningProcesses");
    call->listers[1] =
        (gbi_nvml_lister)gbi_library_symbol(library, "nvmlDeviceGetGraphicsRunningProcesses");
    return is_whole && call->nvmlInit_v2() == GBI_NVML_SUCCESS;
}

/* The UUID goes first, since the parts of a divided card share one address. */
static bool find_card(const functions *call, const gbi_subject *subject, gbi_nvml_card **card)
{
    static const char *const prefixes[] = {"GPU", "MIG"};
    for (size_t i = 0; i < GBI_COUNT(prefixes) && subject->uuid[0] != '\0'; i++) {
        char name[sizeof subject->uuid + 4];
        snprintf(name, sizeof name, "%s-%s", prefixes[i], subject->uuid);
        if (call->nvmlDeviceGetHandleByUUID(name, card) == GBI_NVML_SUCCESS) {
            return true;
        }
    }
    return subject->pci[0] != '\0' &&
           call->nvmlDeviceGetHandleByPciBusId_v2(subject->pci, card) == GBI_NVML_SUCCESS;
}

gbi_sensor *gbi_nvml_sensor_create(const gbi_system *system, const gbi_subject *subject)
{
    static const gbi_sensor_kind kind = {
        .name = "nvml", .lag_ns = PERIOD_US * UINT64_C(1000), .read = read_nvml, .finish = finish};
    functions call;
    if (!start_library(system->nvml_library, &call)) {
        return NULL;
    }
    gbi_nvml_card *card = NULL;
    nvml_sensor *sensor = find_card(&call, subject, &card) ? calloc(1, sizeof *sensor) : NULL;
    if (sensor == NULL) {
        call.nvmlShutdown();
        return NULL;
    }
    sensor->base.kind = &kind;
    sensor->call = call;
    sensor->card = card;
    sensor->knows_own_pid = gbi_sees_all_processes(system->root);
    return &sensor->base;
}
