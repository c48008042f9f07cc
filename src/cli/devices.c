/* Devices: finding one for --device, and listing all of them for people or as JSON. */
#include "cli.h"

#include <cJSON.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LOAD_TIMEOUT_NS 2000000000

static bool starts_with_word(const char *selector, const char *word)
{
    const size_t length = strcspn(selector, ":");
    return strlen(word) == length && strncasecmp(selector, word, length) == 0;
}

gb_status find_device(gb_runtime *runtime, const char *selector, gb_device **device)
{
    static const char *const words[] = {"auto", "gpu",  "name",   "uuid",  "pci",
                                        "cpu",  "cuda", "opencl", "vulkan"};
    bool known = false;
    for (size_t i = 0; i < COUNT(words); i++) {
        known |= starts_with_word(selector, words[i]);
    }
    for (size_t i = 0; i < gb_backend_count(runtime); i++) {
        gb_backend_info info = {.struct_size = sizeof info};
        TRY(gb_backend_get_info(runtime, i, &info));
        known |= starts_with_word(selector, info.name);
    }
    const gb_status status = gb_device_find(runtime, selector, device);
    if (status == GB_ERROR_NO_DEVICE && !known) {
        return REFUSE("--device: '%s' names no backend; `gpubridge devices` lists the selectors",
                      selector);
    }
    return status;
}

const char *device_kind_name(gb_device_kind kind)
{
    static const char *const names[] = {[0] = "unknown",
                                        [GB_DEVICE_CPU] = "cpu",
                                        [GB_DEVICE_DISCRETE_GPU] = "discrete-gpu",
                                        [GB_DEVICE_INTEGRATED_GPU] = "integrated-gpu",
                                        [GB_DEVICE_SOFTWARE] = "software"};
    return names[(size_t)kind < COUNT(names) ? kind : 0];
}

/* Takes the lowest named capability out of `remaining`; NULL when none is left. */
static const char *next_capability(uint64_t *remaining)
{
    const char *name = NULL;
    for (; *remaining != 0 && name == NULL; *remaining &= *remaining - 1) {
        name = gb_capability_name(*remaining & -*remaining);
    }
    return name;
}

static void print_size(const char *before, uint64_t size_bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)size_bytes;
    size_t unit = 0;
    while (amount >= 1024) {
        amount /= 1024;
        unit++;
    }
    printf("%s%.*f %s", before, unit > 0, amount, units[unit]);
}

static void print_unless_empty(const char *label, const char *text)
{
    if (text != NULL && *text != '\0') {
        printf("  %-13s %s\n", label, text);
    }
}

static void print_device(const gb_device_info *info)
{
    printf("%s  %s\n", info->selector, info->name);
    printf("  score         %.1f = speed %.1f x memory %.2f x queue %.2f x reliability %.2f\n",
           info->score.total, info->score.speed, info->score.memory, info->score.queue,
           info->score.reliability);
    print_unless_empty(info->usable ? "only if named" : "never used", info->unused_reason);
    printf("  health        %s, %" PRIu64 " faults\n", gb_health_name(info->health), info->faults);
    printf("  kind          %s, %" PRIu32 " compute units, groups of up to %" PRIu32 "\n",
           device_kind_name(info->kind), info->compute_units, info->max_local_size);
    print_unless_empty("driver", info->driver_version);
    print_unless_empty("uuid", info->uuid);
    print_unless_empty("pci", info->pci);
    print_size("  memory        ", info->free_memory_bytes);
    print_size(" free of ", info->memory_bytes);
    print_size(", buffers of up to ", info->max_buffer_bytes);
    printf("\n  capabilities ");
    uint64_t remaining = info->capabilities;
    for (const char *name; (name = next_capability(&remaining)) != NULL;) {
        printf(" %s", name);
    }
    printf("%s\n  work          %" PRIu64 " queued, %" PRIu64 " finished, %" PRIu64
           " errors (rate %.2f)",
           info->capabilities == 0 ? " none" : "", info->queue_depth, info->launches, info->errors,
           info->error_rate);
    print_size(", ", info->uploaded_bytes);
    print_size(" uploaded, ", info->downloaded_bytes);
    printf(" downloaded\n");
}

/* All devices are measured at once, so that the wait for each is over together. */
static void start_reading_loads(gb_runtime *runtime)
{
    for (size_t i = 0; i < gb_device_count(runtime); i++) {
        gb_device_load load = {.struct_size = sizeof load};
        (void)gb_device_get_load(gb_device_get(runtime, i), 0, &load);
    }
}

/* A sensor that is slow to answer leaves the load unknown. */
static gb_status get_load(gb_device *device, gb_device_load *load)
{
    *load = (gb_device_load){.struct_size = sizeof *load};
    const gb_status status = gb_device_get_load(device, LOAD_TIMEOUT_NS, load);
    return status != GB_NOT_READY ? status : GB_OK;
}

static void print_load(const gb_device_load *load)
{
    printf("  load          %s", gb_load_state_name(load->state));
    if (load->outside >= 0) {
        printf(", %s%.0f%% by other programs", load->is_lower_bound ? "at least " : "",
               100 * load->outside);
    }
    if (load->total >= 0) {
        printf(", %.0f%% in all", 100 * load->total);
    }
    if (load->temperature_celsius >= 0) {
        printf(", %.0f C", load->temperature_celsius);
    }
    if (load->power_watts >= 0) {
        printf(", %.0f W", load->power_watts);
    }
    printf(" (sensor: %s)\n", load->source);
}

static gb_status print_all(gb_runtime *runtime)
{
    for (size_t i = 0; i < gb_device_count(runtime); i++) {
        gb_device *device = gb_device_get(runtime, i);
        gb_device_info info = {.struct_size = sizeof info};
        TRY(gb_device_get_info(device, &info));
        print_device(&info);
        gb_device_load load;
        TRY(get_load(device, &load));
        print_load(&load);
        while ((device = gb_device_next_route(device)) != NULL) {
            TRY(gb_device_get_info(device, &info));
            printf("  also through  %s, driver %s, score %.1f, health %s%s\n", info.selector,
                   info.driver_version, info.score.total, gb_health_name(info.health),
                   info.usable ? "" : ", never used");
        }
        printf("\n");
    }
    printf("Backends, in order of preference:\n");
    for (size_t i = 0; i < gb_backend_count(runtime); i++) {
        gb_backend_info info = {.struct_size = sizeof info};
        TRY(gb_backend_get_info(runtime, i, &info));
        if (info.unavailable_reason != NULL) {
            printf("  %-8s unavailable: %s\n", info.name, info.unavailable_reason);
        } else {
            printf("  %-8s %" PRIu32 " device%s\n", info.name, info.device_count,
                   info.device_count == 1 ? "" : "s");
        }
    }
    return GB_OK;
}

/* cJSON's own numbers are doubles, which would round the largest and give them exponents. */
static void add_integer(cJSON *object, const char *name, uint64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, value);
    cJSON_AddRawToObject(object, name, digits);
}

static void add_text_or_null(cJSON *object, const char *name, const char *text)
{
    cJSON_AddItemToObject(object, name,
                          text != NULL && *text != '\0' ? cJSON_CreateString(text)
                                                        : cJSON_CreateNull());
}

static cJSON *add_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

static void add_figure(cJSON *object, const char *name, double value)
{
    cJSON_AddItemToObject(object, name,
                          value >= 0 ? cJSON_CreateNumber(value) : cJSON_CreateNull());
}

static gb_status describe_load(gb_device *device, cJSON *object)
{
    gb_device_load load;
    TRY(get_load(device, &load));
    cJSON_AddStringToObject(object, "state", gb_load_state_name(load.state));
    cJSON_AddStringToObject(object, "source", load.source);
    add_figure(object, "total", load.total);
    add_figure(object, "outside", load.outside);
    add_figure(object, "threshold", load.threshold);
    cJSON_AddBoolToObject(object, "is_lower_bound", load.is_lower_bound);
    add_figure(object, "used_memory_bytes", (double)load.used_memory_bytes);
    add_figure(object, "memory_bytes", (double)load.memory_bytes);
    add_figure(object, "temperature_celsius", load.temperature_celsius);
    add_figure(object, "power_watts", load.power_watts);
    return GB_OK;
}

static gb_status describe_device(gb_device *device, cJSON *object)
{
    gb_device_info info = {.struct_size = sizeof info};
    TRY(gb_device_get_info(device, &info));
    cJSON_AddStringToObject(object, "selector", info.selector);
    cJSON_AddStringToObject(object, "backend", info.backend);
    cJSON_AddStringToObject(object, "name", info.name);
    cJSON_AddBoolToObject(object, "software", info.kind == GB_DEVICE_SOFTWARE);
    cJSON_AddNumberToObject(object, "score", info.score.total);
    cJSON *parts = cJSON_AddObjectToObject(object, "score_parts");
    cJSON_AddNumberToObject(parts, "speed", info.score.speed);
    cJSON_AddNumberToObject(parts, "memory", info.score.memory);
    cJSON_AddNumberToObject(parts, "queue", info.score.queue);
    cJSON_AddNumberToObject(parts, "reliability", info.score.reliability);
    cJSON_AddStringToObject(object, "kind", device_kind_name(info.kind));
    cJSON_AddStringToObject(object, "driver_version", info.driver_version);
    add_text_or_null(object, "uuid", info.uuid);
    add_text_or_null(object, "pci", info.pci);
    cJSON_AddBoolToObject(object, "usable", info.usable);
    add_text_or_null(object, "unused_reason", info.unused_reason);
    cJSON_AddStringToObject(object, "health", gb_health_name(info.health));
    add_integer(object, "faults", info.faults);
    add_integer(object, "compute_units", info.compute_units);
    add_integer(object, "max_local_size", info.max_local_size);
    cJSON *capabilities = cJSON_AddArrayToObject(object, "capabilities");
    for (const char *name; (name = next_capability(&info.capabilities)) != NULL;) {
        cJSON_AddItemToArray(capabilities, cJSON_CreateString(name));
    }
    add_integer(object, "memory_bytes", info.memory_bytes);
    add_integer(object, "free_memory_bytes", info.free_memory_bytes);
    add_integer(object, "max_buffer_bytes", info.max_buffer_bytes);
    add_integer(object, "queue_depth", info.queue_depth);
    add_integer(object, "launches", info.launches);
    add_integer(object, "errors", info.errors);
    cJSON_AddNumberToObject(object, "error_rate", info.error_rate);
    add_integer(object, "uploaded_bytes", info.uploaded_bytes);
    add_integer(object, "downloaded_bytes", info.downloaded_bytes);
    return describe_load(device, cJSON_AddObjectToObject(object, "load"));
}

static gb_status describe_all(gb_runtime *runtime, cJSON *root)
{
    cJSON *devices = cJSON_AddArrayToObject(root, "devices");
    for (size_t i = 0; i < gb_device_count(runtime); i++) {
        gb_device *device = gb_device_get(runtime, i);
        cJSON *object = add_object(devices);
        TRY(describe_device(device, object));
        cJSON *routes = cJSON_AddArrayToObject(object, "other_routes");
        while ((device = gb_device_next_route(device)) != NULL) {
            TRY(describe_device(device, add_object(routes)));
        }
    }
    cJSON *backends = cJSON_AddArrayToObject(root, "backends");
    for (size_t i = 0; i < gb_backend_count(runtime); i++) {
        gb_backend_info info = {.struct_size = sizeof info};
        TRY(gb_backend_get_info(runtime, i, &info));
        cJSON *object = add_object(backends);
        cJSON_AddStringToObject(object, "name", info.name);
        cJSON_AddBoolToObject(object, "available", info.unavailable_reason == NULL);
        add_text_or_null(object, "reason", info.unavailable_reason);
        add_integer(object, "device_count", info.device_count);
    }
    return GB_OK;
}

/* With this, no call into cJSON can fail and leave a field out. */
static void *allocate(size_t size_bytes)
{
    return reallocate(NULL, size_bytes);
}

gb_status command_devices(const request *given, gb_runtime *runtime)
{
    start_reading_loads(runtime);
    if (!given->json) {
        return print_all(runtime);
    }
    cJSON_InitHooks(&(cJSON_Hooks){allocate, free});
    cJSON *root = cJSON_CreateObject();
    const gb_status status = describe_all(runtime, root);
    if (status == GB_OK) {
        char *text = cJSON_Print(root);
        puts(text);
        free(text);
    }
    cJSON_Delete(root);
    return status;
}
