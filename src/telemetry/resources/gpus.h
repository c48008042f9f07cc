/* Reads each card's sensor, and the runtime's own books on it. */
#ifndef GBI_TELEMETRY_RESOURCES_GPUS_H
#define GBI_TELEMETRY_RESOURCES_GPUS_H

#include "device/load/meter.h"

/* One card at one moment. The strings last as long as the runtime. */
typedef struct gbi_gpu_reading {
    const char *selector; /* NULL for the CPU, and a card that work is not given to */
    const char *name;
    uint64_t memory_bytes;
    bool is_software;
    bool is_offered; /* to automatic placement */
    bool has_work;
    uint64_t launches;  /* these four count up */
    uint64_t kernel_ns; /* with what is running, so far */
    uint64_t copy_ns;
    uint64_t copied_bytes;
    gbi_reading sensor;
} gbi_gpu_reading;

/* It has a sampler of its own, since the load meter's pace is placement's and ten times as fast.
 * One thread at a time uses it. */
typedef struct gbi_gpu_reader {
    gbi_devices *devices;
    const gbi_system *system;
    gbi_sampler *sampler; /* NULL until there is a card to read */
    uint64_t opened_cards;
    gbi_subject subjects[GBI_MAX_DEVICES];
    gbi_mutex lock; /* guards all below */
    gbi_condition delivered;
    bool is_reading;
    uint64_t fresh_cards; /* whose slots have a reading that has not been taken */
} gbi_gpu_reader;

void gbi_gpu_reader_init(gbi_gpu_reader *reader, gbi_devices *devices, const gbi_system *system);
void gbi_gpu_reader_finish(gbi_gpu_reader *reader);

/* Call these without the runtime's lock. `gpus` is indexed by card. */

/* Brings `gpus` up to date, from all zeros at first, and leaves each sensor unknown. If the
 * runtime's lock cannot be had in time, the rest stays as it was. */
void gbi_gpu_reader_consult_books(gbi_gpu_reader *reader, gbi_gpu_reading gpus[GBI_MAX_DEVICES],
                                  uint64_t patience_ns);

/* Adds the sensors that answer in time. A late answer serves the next call. */
void gbi_gpu_reader_add_sensors(gbi_gpu_reader *reader, gbi_gpu_reading gpus[GBI_MAX_DEVICES],
                                uint64_t patience_ns);

/* False if a sensor is still being read after that long. */
bool gbi_gpu_reader_await(gbi_gpu_reader *reader, uint64_t patience_ns);

#endif
