/* A stand-in for libnvidia-ml.so.1. Its declarations owe nothing to the runtime's. */
#include "share/load/mock_nvml.h"

#include <string.h>
#include <time.h>

#pragma GCC visibility push(default)

enum { SUCCESS, UNINITIALIZED, NOT_SUPPORTED = 3, NOT_FOUND = 6, NO_DRIVER = 9, LOST = 15 };

typedef struct process_sample {
    unsigned pid;
    unsigned long long time_stamp;
    unsigned uses[4]; /* kernels, memory, encoder, decoder */
} process_sample;

int nvmlInit_v2(void);
int nvmlShutdown(void);
int nvmlDeviceGetHandleByUUID(const char *uuid, mock_card **card);
int nvmlDeviceGetHandleByPciBusId_v2(const char *address, mock_card **card);
int nvmlDeviceGetUtilizationRates(const mock_card *card, unsigned rates[2]);
int nvmlDeviceGetProcessUtilization(const mock_card *card, process_sample *samples, unsigned *count,
                                    unsigned long long last_seen);
int nvmlDeviceGetComputeRunningProcesses(const mock_card *card, unsigned *count, mock_user *users);
int nvmlDeviceGetGraphicsRunningProcesses(const mock_card *card, unsigned *count, mock_user *users);
int nvmlDeviceGetMemoryInfo(const mock_card *card, unsigned long long memory[3]);
int nvmlDeviceGetTemperature(const mock_card *card, int sensor, unsigned *celsius);
int nvmlDeviceGetPowerUsage(const mock_card *card, unsigned *milliwatts);
int nvmlDeviceGetCurrentClocksThrottleReasons(const mock_card *card, unsigned long long *reasons);

mock_nvml mock_nvml_state;

int nvmlInit_v2(void)
{
    mock_nvml_state.users += !mock_nvml_state.has_no_driver;
    return mock_nvml_state.has_no_driver ? NO_DRIVER : SUCCESS;
}

int nvmlShutdown(void)
{
    mock_nvml_state.users--;
    return SUCCESS;
}

static int find(const char *wanted, bool is_uuid, mock_card **card)
{
    for (int i = 0; i < 2 && mock_nvml_state.users > 0; i++) {
        mock_card *each = &mock_nvml_state.cards[i];
        const char *name = is_uuid ? each->uuid : each->address;
        if (name != NULL && strcmp(name, wanted) == 0) {
            *card = each;
            return SUCCESS;
        }
    }
    return mock_nvml_state.users > 0 ? NOT_FOUND : UNINITIALIZED;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, mock_card **card)
{
    return find(uuid, true, card);
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, mock_card **card)
{
    return find(address, false, card);
}

static int status_of(const mock_card *card)
{
    return card->is_lost ? LOST : SUCCESS;
}

int nvmlDeviceGetUtilizationRates(const mock_card *card, unsigned rates[2])
{
    mock_nvml_state.calls++;
    while (mock_nvml_state.is_hung) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    rates[0] = card->percent;
    rates[1] = 7;
    return card->is_divided ? NOT_SUPPORTED : status_of(card);
}

int nvmlDeviceGetProcessUtilization(const mock_card *card, process_sample *samples, unsigned *count,
                                    unsigned long long last_seen)
{
    /* The caller asks for the last second. Going by that keeps a slow test's samples fresh. */
    struct timespec clock;
    clock_gettime(CLOCK_REALTIME, &clock);
    const unsigned long long now = last_seen + 1000000;
    const bool is_calendar_time = now / 1000000 - (unsigned long long)clock.tv_sec + 600 < 1200;
    unsigned found = 0;
    for (int i = 0; i < 4 && card->processes[i].pid != 0 && found < *count; i++) {
        const mock_process *process = &card->processes[i];
        if (is_calendar_time && now - process->age_us > last_seen) {
            samples[found++] =
                (process_sample){process->pid, now - process->age_us, {process->percent, 1, 2, 3}};
        }
    }
    *count = found;
    return card->is_divided              ? NOT_SUPPORTED
           : found != 0 || card->is_lost ? status_of(card)
                                         : NOT_FOUND;
}

static int list(const mock_card *card, const mock_user *all, unsigned *count, mock_user *users)
{
    unsigned found = 0;
    for (; found < 4 && all[found].pid != 0 && found < *count; found++) {
        users[found] = all[found];
    }
    *count = found;
    return status_of(card);
}

int nvmlDeviceGetComputeRunningProcesses(const mock_card *card, unsigned *count, mock_user *users)
{
    return list(card, card->compute_users, count, users);
}

int nvmlDeviceGetGraphicsRunningProcesses(const mock_card *card, unsigned *count, mock_user *users)
{
    return list(card, card->graphics_users, count, users);
}

int nvmlDeviceGetMemoryInfo(const mock_card *card, unsigned long long memory[3])
{
    memory[0] = 8ULL << 30;
    memory[1] = 5ULL << 30;
    memory[2] = 3ULL << 30;
    return status_of(card);
}

int nvmlDeviceGetTemperature(const mock_card *card, int sensor, unsigned *celsius)
{
    *celsius = 61;
    return sensor == 0 ? status_of(card) : NOT_SUPPORTED;
}

int nvmlDeviceGetPowerUsage(const mock_card *card, unsigned *milliwatts)
{
    *milliwatts = 250500;
    return status_of(card);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(const mock_card *card, unsigned long long *reasons)
{
    *reasons = card->reasons;
    return status_of(card);
}

#pragma GCC visibility pop
