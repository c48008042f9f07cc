/* The load on AMD's and Intel's cards, from sysfs and from their DRM clients. */
#include "device/load/clients.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct drm_sensor {
    gbi_sensor base;
    gbi_clients clients;
    gbi_clients everyone; /* on AMD's cards, where `clients` has only our own */
    char monitor[32];     /* its folder in hwmon/, or "" */
    uint64_t energy_uj;   /* at the last reading; 0 if unknown */
    double last_busy;
    bool was_asleep;
} drm_sensor;

static void note_monitor(void *user, const char *name)
{
    drm_sensor *sensor = user;
    snprintf(sensor->monitor, sizeof sensor->monitor, "%s", name);
}

static bool monitor_number(const drm_sensor *sensor, const char *name, uint64_t *number)
{
    return gbi_fact_number(number, GBI_CARD_FOLDER "/hwmon/%s/%s",
                           GBI_CARD_FOLDER_OF(&sensor->base), sensor->monitor, name);
}

/* hwmon counts in thousandths of a degree, microwatts and microjoules. */
static void read_monitor(drm_sensor *sensor, uint64_t elapsed_ns, gbi_reading *reading)
{
    if (sensor->monitor[0] == '\0') {
        gbi_fact_list(note_monitor, sensor, GBI_CARD_FOLDER "/hwmon",
                      GBI_CARD_FOLDER_OF(&sensor->base));
    }
    uint64_t number = 0;
    if (monitor_number(sensor, "temp1_input", &number) ||
        monitor_number(sensor, "temp2_input", &number)) {
        reading->temperature_celsius = (double)number / 1e3;
    }
    const uint64_t last_uj = sensor->energy_uj;
    sensor->energy_uj = 0;
    if (monitor_number(sensor, "power1_average", &number) ||
        monitor_number(sensor, "power1_input", &number)) {
        reading->power_watts = (double)number / 1e6;
    } else if (monitor_number(sensor, "energy1_input", &sensor->energy_uj) && last_uj != 0 &&
               sensor->energy_uj >= last_uj && elapsed_ns != 0) {
        reading->power_watts = (double)(sensor->energy_uj - last_uj) * 1e3 / (double)elapsed_ns;
    }
}

/* Asking a sleeping card anything else either wakes it or fails. */
static bool is_asleep(drm_sensor *sensor, gbi_roll *roll, gbi_reading *reading)
{
    char status[16];
    if (!gbi_fact_text(status, sizeof status, GBI_CARD_FOLDER "/power/runtime_status",
                       GBI_CARD_FOLDER_OF(&sensor->base)) ||
        strcmp(status, "suspended\n") != 0) {
        return false;
    }
    sensor->energy_uj = 0;
    sensor->last_busy = 0;
    gbi_clients_forget(&sensor->clients);
    gbi_clients_forget(&sensor->everyone);
    if (roll != NULL) {
        roll->is_known = true;
    }
    reading->total = 0;
    reading->own = 0;
    return true;
}

static int64_t card_number(const gbi_sensor *sensor, const char *name, uint64_t most)
{
    uint64_t number = 0;
    return gbi_fact_number(&number, GBI_CARD_FOLDER "/%s", GBI_CARD_FOLDER_OF(sensor), name) &&
                   number <= most
               ? (int64_t)number
               : GB_LOAD_UNKNOWN;
}

static void read_amd(gbi_sensor *base, gbi_moment moment, gbi_reading *reading)
{
    drm_sensor *sensor = (drm_sensor *)base;
    if (is_asleep(sensor, moment.roll, reading)) {
        return;
    }
    reading->used_memory_bytes = card_number(base, "mem_info_vram_used", INT64_MAX);
    reading->memory_bytes = card_number(base, "mem_info_vram_total", INT64_MAX);
    read_monitor(sensor, moment.elapsed_ns, reading);

    /* The figure is of the moment, and our own share is of the whole time since the last. */
    const int64_t percent = card_number(base, "gpu_busy_percent", 100);
    const double busy = percent >= 0 ? (double)percent / 100 : GB_LOAD_UNKNOWN;
    const bool has_both_ends = busy >= 0 && sensor->last_busy >= 0 && moment.elapsed_ns != 0;
    reading->total = has_both_ends ? (busy + sensor->last_busy) / 2 : busy;
    sensor->last_busy = busy;

    /* Work on ROCm's own queues is in no client's counters, so a zero proves nothing. */
    const double own = gbi_clients_read(&sensor->clients, base, moment.elapsed_ns, true).own;
    reading->own = own > 0 ? own : GB_LOAD_UNKNOWN;

    if (moment.roll != NULL) {
        (void)gbi_clients_read(&sensor->everyone, base, moment.elapsed_ns, false);
        gbi_clients_list(&sensor->everyone, base, moment.roll);
    } else {
        gbi_clients_forget(&sensor->everyone);
    }
}

static void read_intel(gbi_sensor *base, gbi_moment moment, gbi_reading *reading)
{
    drm_sensor *sensor = (drm_sensor *)base;
    const bool was_asleep = sensor->was_asleep;
    sensor->was_asleep = is_asleep(sensor, moment.roll, reading);
    if (sensor->was_asleep) {
        return;
    }
    const gbi_client_shares shares =
        gbi_clients_read(&sensor->clients, base, moment.elapsed_ns, false);
    /* A card that has just woken has no counters to compare, and was idle when last seen. */
    reading->total = was_asleep ? 0 : shares.total;
    reading->own = was_asleep ? 0 : shares.own;
    reading->is_partial = sensor->clients.is_partial;
    read_monitor(sensor, moment.elapsed_ns, reading);
    if (moment.roll != NULL) {
        gbi_clients_list(&sensor->clients, base, moment.roll);
    }
}

static void finish(gbi_sensor *base)
{
    gbi_clients_finish(&((drm_sensor *)base)->clients);
    gbi_clients_finish(&((drm_sensor *)base)->everyone);
}

static gbi_sensor *create(const gbi_sensor_kind *kind)
{
    drm_sensor *sensor = calloc(1, sizeof *sensor);
    if (sensor != NULL) {
        sensor->base.kind = kind;
    }
    return (gbi_sensor *)sensor;
}

gbi_sensor *gbi_amd_sensor_create(void)
{
    static const gbi_sensor_kind kind = {
        .name = "amdgpu", .counts = true, .lag_ns = 100000000, .read = read_amd, .finish = finish};
    return create(&kind);
}

gbi_sensor *gbi_intel_sensor_create(void)
{
    static const gbi_sensor_kind kind = {
        .name = "fdinfo", .counts = true, .read = read_intel, .finish = finish};
    return create(&kind);
}
