/* Reads one card's load from the system. None of this touches a runtime, and any of it may be slow.
 */
#ifndef GBI_DEVICE_LOAD_SENSOR_H
#define GBI_DEVICE_LOAD_SENSOR_H

#include "device/load/roll.h"

/* Why a card's clocks are held down. */
enum { GBI_SLOWED_BY_HEAT = 1, GBI_SLOWED_BY_POWER = 2 };

/* Each figure may be GB_LOAD_UNKNOWN. Shares of the card's time run from 0 to 1. */
typedef struct gbi_reading {
    double total;
    double own;      /* this process's part of the total */
    bool is_partial; /* the total leaves out processes that cannot be seen */
    uint32_t width;  /* how many turns at once make a total of 1 */
    int64_t used_memory_bytes;
    int64_t memory_bytes;
    double temperature_celsius;
    double power_watts;
    int slowed_by; /* GBI_SLOWED_BY_* */
} gbi_reading;

#define GBI_UNKNOWN_READING                                                                        \
    ((gbi_reading){.total = GB_LOAD_UNKNOWN,                                                       \
                   .own = GB_LOAD_UNKNOWN,                                                         \
                   .width = 1,                                                                     \
                   .used_memory_bytes = GB_LOAD_UNKNOWN,                                           \
                   .memory_bytes = GB_LOAD_UNKNOWN,                                                \
                   .temperature_celsius = GB_LOAD_UNKNOWN,                                         \
                   .power_watts = GB_LOAD_UNKNOWN,                                                 \
                   .slowed_by = GB_LOAD_UNKNOWN})

/* Where sensors look. */
typedef struct gbi_system {
    const char *root; /* put before /proc and /sys */
    const char *nvml_library;
    gbi_thread_model model; /* its processors are the CPU */
} gbi_system;

/* Which card a sensor is for. */
typedef struct gbi_subject {
    bool is_on_host;
    char uuid[37]; /* these two: as in gb_device_info */
    char pci[40];
} gbi_subject;

/* When a sensor is read, and what else is known then. */
typedef struct gbi_moment {
    uint64_t elapsed_ns; /* since it was last read; 0 to start afresh */
    /* The share of the card that the runtime believes it has used lately, or GB_LOAD_UNKNOWN for
     * some. */
    double own_guess;
    gbi_roll *roll; /* an empty one to fill in; NULL unless the card's processes are wanted */
} gbi_moment;

typedef struct gbi_sensor gbi_sensor;

typedef struct gbi_sensor_kind {
    const char *name;
    bool counts;     /* it compares counters, so a fresh start gives no total */
    uint64_t lag_ns; /* how long work may still show in the total, beyond the next reading */
    /* `reading` starts as GBI_UNKNOWN_READING. */
    void (*read)(gbi_sensor *sensor, gbi_moment moment, gbi_reading *reading);
    void (*finish)(gbi_sensor *sensor); /* may be NULL */
} gbi_sensor_kind;

/* The start of each kind's own struct, which is from malloc. */
struct gbi_sensor {
    const gbi_sensor_kind *kind;
    const gbi_system *system;
    gbi_subject subject;
};

/* NULL if the card has none. `system` outlives it. */
gbi_sensor *gbi_sensor_open(const gbi_system *system, const gbi_subject *subject);

/* These two take NULL. */
gbi_reading gbi_sensor_read(gbi_sensor *sensor, gbi_moment moment);
void gbi_sensor_close(gbi_sensor *sensor);

/* Each kind's constructor, which leaves `system` and `subject` for gbi_sensor_open to fill in. */
gbi_sensor *gbi_cpu_sensor_create(void);
gbi_sensor *gbi_amd_sensor_create(void);
gbi_sensor *gbi_intel_sensor_create(void);
gbi_sensor *gbi_nvml_sensor_create(const gbi_system *system, const gbi_subject *subject);

/* The format, and the arguments for it, of the card's folder in sysfs. */
#define GBI_CARD_FOLDER "%s/sys/bus/pci/devices/%s"
#define GBI_CARD_FOLDER_OF(sensor) (sensor)->system->root, (sensor)->subject.pci

#endif
