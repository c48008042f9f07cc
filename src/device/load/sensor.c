/* Picks the sensor that suits a card. */
#include "device/load/sensor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static gbi_sensor *create(const gbi_system *system, const gbi_subject *subject)
{
    if (subject->is_on_host) {
        return gbi_cpu_sensor_create();
    }
    char vendor[8] = "";
    if (subject->pci[0] != '\0') {
        gbi_fact_text(vendor, sizeof vendor, GBI_CARD_FOLDER "/vendor", system->root, subject->pci);
    }
    if (strcmp(vendor, "0x1002\n") == 0) {
        return gbi_amd_sensor_create();
    }
    if (strcmp(vendor, "0x8086\n") == 0) {
        return gbi_intel_sensor_create();
    }
    /* A sandbox may have NVIDIA's driver and no sysfs. */
    const bool has_identity = subject->pci[0] != '\0' || subject->uuid[0] != '\0';
    return has_identity ? gbi_nvml_sensor_create(system, subject) : NULL;
}

gbi_sensor *gbi_sensor_open(const gbi_system *system, const gbi_subject *subject)
{
    gbi_sensor *sensor = create(system, subject);
    if (sensor != NULL) {
        sensor->system = system;
        sensor->subject = *subject;
    }
    return sensor;
}

gbi_reading gbi_sensor_read(gbi_sensor *sensor, gbi_moment moment)
{
    gbi_reading reading = GBI_UNKNOWN_READING;
    if (sensor != NULL) {
        sensor->kind->read(sensor, moment, &reading);
    }
    /* Counters are not all read at one instant. */
    reading.total = fmin(reading.total, 1);
    reading.own = fmin(reading.own, reading.total);
    if (moment.roll != NULL) {
        gbi_roll_sort(moment.roll);
    }
    return reading;
}

void gbi_sensor_close(gbi_sensor *sensor)
{
    if (sensor != NULL && sensor->kind->finish != NULL) {
        sensor->kind->finish(sensor);
    }
    free(sensor);
}
