/* The load on the processors that the runtime may use, from the kernel's counters. */
#include "device/load/runners.h"
#include "device/load/sensor.h"

#include <stdlib.h>
#include <string.h>

/* The lines of processors come first in /proc/stat, and this has room for thousands. */
#define STAT_BYTES (512 * GBI_KIB)

/* The columns that are read. Time that a hypervisor stole is nobody's load, and a guest's time is
 * already in the first two. */
enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, IRQ, SOFT_IRQ, COLUMN_COUNT };

/* From the name in /proc/self/stat to utime. */
#define FIELDS_BEFORE_OWN_TIME 11

/* In clock ticks. */
typedef struct counters {
    uint32_t processors; /* 0 if they could not be read */
    uint64_t busy;
    uint64_t idle;
    uint64_t own;
    bool has_own;
} counters;

typedef struct cpu_sensor {
    gbi_sensor base;
    counters last;
    gbi_runners runners;
    char text[STAT_BYTES]; /* pages that a read does not reach cost nothing */
} cpu_sensor;

static bool add_processor(const char *line, counters *sum)
{
    uint64_t ticks[COLUMN_COUNT];
    for (int i = 0; i < COLUMN_COUNT; i++) {
        if (!gbi_scan_number(&line, &ticks[i])) {
            return false;
        }
    }
    sum->processors++;
    sum->busy += ticks[USER] + ticks[NICE] + ticks[SYSTEM] + ticks[IRQ] + ticks[SOFT_IRQ];
    sum->idle += ticks[IDLE] + ticks[IO_WAIT];
    return true;
}

static counters count_processors(cpu_sensor *sensor)
{
    const gbi_system *system = sensor->base.system;
    counters sum = {0};
    if (!gbi_fact_text(sensor->text, STAT_BYTES, "%s/proc/stat", system->root)) {
        return sum;
    }
    /* The first line is the sum of all processors. */
    for (const char *line = sensor->text; (line = strstr(line, "\ncpu")) != NULL;) {
        line += strlen("\ncpu");
        uint64_t processor = 0;
        if (!gbi_scan_number(&line, &processor) ||
            (gbi_thread_model_allows(&system->model, processor) && !add_processor(line, &sum))) {
            return (counters){0};
        }
    }
    return sum;
}

static bool count_own(const char *root, uint64_t *ticks)
{
    char text[1024];
    /* The name may itself hold spaces and brackets. */
    const char *next =
        gbi_fact_text(text, sizeof text, "%s/proc/self/stat", root) ? strrchr(text, ')') : NULL;
    for (int i = 0; i <= FIELDS_BEFORE_OWN_TIME && next != NULL; i++) {
        next = strchr(next + 1, ' ');
    }
    uint64_t user = 0;
    uint64_t system = 0;
    const bool is_read =
        next != NULL && gbi_scan_number(&next, &user) && gbi_scan_number(&next, &system);
    *ticks = user + system;
    return is_read;
}

/* Gives the processors' ticks since the last reading, busy or not, or 0 if there is no telling. */
static double read_counters(cpu_sensor *sensor, gbi_moment moment, gbi_reading *reading)
{
    const counters last = sensor->last;
    counters now = count_processors(sensor);
    now.has_own = count_own(sensor->base.system->root, &now.own);
    sensor->last = now;
    if (moment.elapsed_ns == 0 || now.processors != last.processors || now.busy < last.busy) {
        return 0;
    }
    const double busy = (double)(now.busy - last.busy);
    /* The kernel's count of time waiting for input can go back a little. */
    const double all = busy + (double)(now.idle - gbi_min(now.idle, last.idle));
    if (all == 0) {
        return 0;
    }
    reading->width = now.processors;
    reading->total = busy / all;
    if (now.has_own && last.has_own && now.own >= last.own) {
        reading->own = (double)(now.own - last.own) / all;
    }
    return all;
}

static void finish(gbi_sensor *base)
{
    gbi_runners_finish(&((cpu_sensor *)base)->runners);
}

static void read_cpu(gbi_sensor *base, gbi_moment moment, gbi_reading *reading)
{
    cpu_sensor *sensor = (cpu_sensor *)base;
    const double all_ticks = read_counters(sensor, moment, reading);
    if (moment.roll != NULL) {
        gbi_runners_list(&sensor->runners, base->system->root, all_ticks, moment.roll);
    } else {
        gbi_runners_finish(&sensor->runners);
    }
}

gbi_sensor *gbi_cpu_sensor_create(void)
{
    static const gbi_sensor_kind kind = {
        .name = "cpu", .counts = true, .read = read_cpu, .finish = finish};
    cpu_sensor *sensor = malloc(sizeof *sensor);
    if (sensor != NULL) {
        sensor->base.kind = &kind;
        sensor->last = (counters){0};
        sensor->runners = (gbi_runners){0};
    }
    return (gbi_sensor *)sensor;
}
