/* How fast a device looks on paper, and how it ranks now. */
#include "device/score.h"

/* One core with 16 lanes at about 3 GHz scores 10. */
#define OPERATIONS_PER_NS_PER_POINT 5.0

/* The queue's part of a score has halved at this depth. */
#define HALVING_DEPTH 16.0

/* A network that has yet to be measured: 10 Gbit/s within one site. */
#define NETWORK_BYTES_PER_NS 1.0
#define NETWORK_LATENCY_NS 500000

/* What stands in for figures that a driver does not give. */
typedef struct typical_device {
    uint32_t compute_units;
    uint32_t lanes_per_unit;
    uint32_t clock_mhz;
    double memory_bytes_per_ns;
    double link_bytes_per_ns;
    uint64_t launch_ns;
    double efficiency;
} typical_device;

static const typical_device typical_devices[] = {
    [GB_DEVICE_CPU] = {1, 8, 3000, 20, 10, 100, 1},
    [GB_DEVICE_DISCRETE_GPU] = {32, 64, 1500, 300, 12, 8000, 1},
    [GB_DEVICE_INTEGRATED_GPU] = {8, 32, 1200, 30, 8, 20000, 1},
    /* It has the CPU's own cores, behind a driver's overhead. */
    [GB_DEVICE_SOFTWARE] = {1, 8, 3000, 5, 8, 50000, 0.25},
};

static double known_or(double known, double typical)
{
    return known > 0 ? known : typical;
}

gbi_speeds gbi_estimate_speeds(const gb_backend_device_desc *desc)
{
    const typical_device *typical = &typical_devices[desc->kind];
    /* No GPU has a single unit: that is what a driver that cannot count them reports. */
    const bool is_gpu =
        desc->kind == GB_DEVICE_DISCRETE_GPU || desc->kind == GB_DEVICE_INTEGRATED_GPU;
    const uint32_t units =
        is_gpu && desc->compute_units == 1 && desc->clock_mhz == 0 ? 0 : desc->compute_units;
    gbi_speeds speeds = {
        .operations_per_ns = known_or(units, typical->compute_units) *
                             known_or(desc->lanes_per_unit, typical->lanes_per_unit) *
                             known_or(desc->clock_mhz, typical->clock_mhz) / 1000 *
                             typical->efficiency,
        .memory_bytes_per_ns =
            known_or((double)desc->memory_bytes_per_second / 1e9, typical->memory_bytes_per_ns),
        .link_bytes_per_ns =
            known_or((double)desc->link_bytes_per_second / 1e9, typical->link_bytes_per_ns),
        .launch_ns = typical->launch_ns,
        .compute_units = (uint32_t)known_or(units, typical->compute_units),
        .lanes_per_unit = (uint32_t)known_or(desc->lanes_per_unit, typical->lanes_per_unit),
    };
    if (desc->flags & GB_BACKEND_DEVICE_REMOTE) {
        speeds.link_bytes_per_ns =
            known_or((double)desc->link_bytes_per_second / 1e9, NETWORK_BYTES_PER_NS);
        speeds.launch_ns = NETWORK_LATENCY_NS;
    }
    return speeds;
}

void gbi_device_set_speed(gb_device *device, double speed, const gbi_speeds *host)
{
    gbi_speeds *speeds = &device->speeds;
    speeds->operations_per_ns = speed * OPERATIONS_PER_NS_PER_POINT;
    /* First guesses are mostly bound by memory, and one rate for every CPU would make all alike. */
    if (device->desc.kind == GB_DEVICE_CPU && device->desc.memory_bytes_per_second == 0) {
        speeds->memory_bytes_per_ns =
            host->memory_bytes_per_ns * speeds->operations_per_ns / host->operations_per_ns;
    }
}

gb_score gbi_device_score(const gb_device *device, uint64_t free_bytes)
{
    const uint64_t memory_bytes = gbi_max(device->desc.memory_bytes, 1);
    gb_score score = {
        .speed = device->speeds.operations_per_ns / OPERATIONS_PER_NS_PER_POINT,
        .memory = 0.5 + 0.5 * (double)gbi_min(free_bytes, memory_bytes) / (double)memory_bytes,
        .queue = HALVING_DEPTH / (HALVING_DEPTH + (double)gbi_queue_depth(device)),
        .reliability = device->loss != NULL ? 0 : 1 - device->error_rate,
    };
    score.total = score.speed * score.memory * score.queue * score.reliability;
    return score;
}
