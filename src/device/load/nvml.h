/* The part of NVIDIA's management library that the sensor uses, laid out as in its nvml.h. */
#ifndef GBI_DEVICE_LOAD_NVML_H
#define GBI_DEVICE_LOAD_NVML_H

enum { GBI_NVML_SUCCESS = 0, GBI_NVML_NOT_FOUND = 6, GBI_NVML_TEMPERATURE_GPU = 0 };

/* Among the reasons for lowered clocks. The hardware's own slowdown has either cause. */
enum {
    GBI_NVML_POWER_CAP = 0x4,
    GBI_NVML_HARDWARE_SLOWDOWN = 0x8,
    GBI_NVML_THERMAL = 0x20 | 0x40,
    GBI_NVML_POWER_BRAKE = 0x80
};

typedef struct gbi_nvml_card gbi_nvml_card;

/* nvmlDeviceGetCurrentClocksEventReasons, or in older drivers ...ClocksThrottleReasons. */
typedef int (*gbi_nvml_get_reasons)(gbi_nvml_card *card, unsigned long long *reasons);

typedef struct gbi_nvml_utilization {
    unsigned gpu_percent;
    unsigned memory_percent;
} gbi_nvml_utilization;

typedef struct gbi_nvml_memory {
    unsigned long long total_bytes;
    unsigned long long free_bytes;
    unsigned long long used_bytes;
} gbi_nvml_memory;

typedef struct gbi_nvml_sample {
    unsigned pid;
    unsigned long long time_us;
    unsigned sm_percent;
    unsigned memory_percent;
    unsigned encoder_percent;
    unsigned decoder_percent;
} gbi_nvml_sample;

/* The first version, which every driver has and whose layout has never changed. */
typedef struct gbi_nvml_process {
    unsigned pid;
    unsigned long long used_bytes; /* all ones if it cannot be told */
} gbi_nvml_process;

/* nvmlDeviceGetComputeRunningProcesses and nvmlDeviceGetGraphicsRunningProcesses. */
typedef int (*gbi_nvml_lister)(gbi_nvml_card *card, unsigned *count, gbi_nvml_process *processes);

/* Each returns GBI_NVML_SUCCESS or an error. A library that lacks one is not used. */
#define GBI_NVML_FUNCTIONS(X)                                                                      \
    X(nvmlInit_v2, (void))                                                                         \
    X(nvmlShutdown, (void))                                                                        \
    X(nvmlDeviceGetHandleByUUID, (const char *uuid, gbi_nvml_card **card))                         \
    X(nvmlDeviceGetHandleByPciBusId_v2, (const char *address, gbi_nvml_card **card))               \
    X(nvmlDeviceGetUtilizationRates, (gbi_nvml_card * card, gbi_nvml_utilization * rates))         \
    X(nvmlDeviceGetProcessUtilization, (gbi_nvml_card * card, gbi_nvml_sample * samples,           \
                                        unsigned *count, unsigned long long since_us))             \
    X(nvmlDeviceGetMemoryInfo, (gbi_nvml_card * card, gbi_nvml_memory * memory))                   \
    X(nvmlDeviceGetTemperature, (gbi_nvml_card * card, int sensor, unsigned *celsius))             \
    X(nvmlDeviceGetPowerUsage, (gbi_nvml_card * card, unsigned *milliwatts))

#endif
