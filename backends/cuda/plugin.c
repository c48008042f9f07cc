/* The CUDA backend's table, its devices and their contexts. */
#include "plugin.h"

#include <stdio.h>
#include <string.h>

typedef struct cuda_instance {
    gbi_cuda_driver cuda;
    gbi_nvrtc nvrtc;
    gbi_cuda_device *devices;
} cuda_instance;

typedef struct attribute_reader {
    const gbi_cuda_device *device;
    CUresult result; /* the first failure */
} attribute_reader;

static uint32_t read_attribute(attribute_reader *reader, CUdevice_attribute attribute)
{
    int value = 0;
    const CUresult result =
        reader->device->cuda->DeviceGetAttribute(&value, attribute, reader->device->handle);
    if (reader->result == CUDA_SUCCESS) {
        reader->result = result;
    }
    return (uint32_t)value;
}

#define ATTRIBUTE(name) read_attribute(reader, CU_DEVICE_ATTRIBUTE_##name)

static uint64_t read_capabilities(attribute_reader *reader)
{
    uint64_t capabilities = GB_CAP_FLOAT64 | GB_CAP_INT64_ATOMICS | GB_CAP_TIMESTAMPS;
    if (ATTRIBUTE(INTEGRATED)) {
        capabilities |= GB_CAP_UNIFIED_MEMORY;
    }
    if (ATTRIBUTE(ASYNC_ENGINE_COUNT) > 0) {
        capabilities |= GB_CAP_COPY_OVERLAP;
    }
    if (ATTRIBUTE(CAN_MAP_HOST_MEMORY)) {
        capabilities |= GB_CAP_LIVE_MEMORY;
        if (ATTRIBUTE(HOST_REGISTER_SUPPORTED)) {
            capabilities |= GB_CAP_IMPORT_MEMORY;
        }
    }
    return capabilities;
}

/* The driver has no attribute for this. */
static uint32_t lanes_per_unit(int architecture)
{
    return architecture == 60 || (architecture >= 70 && architecture <= 80) ? 64 : 128;
}

static gb_status read_attributes(gbi_cuda_device *device, gb_backend_device_desc *desc)
{
    attribute_reader *reader = &(attribute_reader){.device = device};
    device->architecture =
        (int)(ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR) * 10 + ATTRIBUTE(COMPUTE_CAPABILITY_MINOR));
    device->shared_memory_bytes = (int)ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    *desc = (gb_backend_device_desc){
        .struct_size = sizeof *desc,
        .device = device,
        .kind = ATTRIBUTE(INTEGRATED) ? GB_DEVICE_INTEGRATED_GPU : GB_DEVICE_DISCRETE_GPU,
        .has_pci = true,
        .pci = {ATTRIBUTE(PCI_DOMAIN_ID), ATTRIBUTE(PCI_BUS_ID), ATTRIBUTE(PCI_DEVICE_ID), 0},
        .capabilities = read_capabilities(reader),
        .compute_units = ATTRIBUTE(MULTIPROCESSOR_COUNT),
        .lanes_per_unit = lanes_per_unit(device->architecture),
        .max_local_size = ATTRIBUTE(MAX_THREADS_PER_BLOCK),
        .max_local = {ATTRIBUTE(MAX_BLOCK_DIM_X), ATTRIBUTE(MAX_BLOCK_DIM_Y),
                      ATTRIBUTE(MAX_BLOCK_DIM_Z)},
        .max_groups = {ATTRIBUTE(MAX_GRID_DIM_X), ATTRIBUTE(MAX_GRID_DIM_Y),
                       ATTRIBUTE(MAX_GRID_DIM_Z)},
        .local_memory_bytes = (uint32_t)device->shared_memory_bytes,
    };
    const CUresult needed = reader->result;

    /* These only feed the score, so a device that keeps them back is still used. Rates are in kHz,
     * the bus's width is in bits, and memory moves data twice a clock. */
    desc->clock_mhz = ATTRIBUTE(CLOCK_RATE) / 1000;
    desc->memory_bytes_per_second =
        UINT64_C(2000) * ATTRIBUTE(MEMORY_CLOCK_RATE) * ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH) / 8;
    return gbi_cuda_check(device->cuda, needed, "describe a device");
}

static gb_status announce(gbi_cuda_device *device, int ordinal)
{
    const gbi_cuda_driver *cuda = device->cuda;
    char name[256] = "";
    CUuuid uuid = {{0}};
    size_t memory_bytes = 0;
    device->ordinal = ordinal;
    GBI_CUDA_TRY(gbi_cuda_check(cuda, cuda->DeviceGet(&device->handle, ordinal), "find a device"));
    GBI_CUDA_TRY(gbi_cuda_check(cuda, cuda->DeviceGetName(name, sizeof name - 1, device->handle),
                                "name a device"));
    GBI_CUDA_TRY(
        gbi_cuda_check(cuda, cuda->DeviceGetUuid(&uuid, device->handle), "identify a device"));
    GBI_CUDA_TRY(gbi_cuda_check(cuda, cuda->DeviceTotalMem(&memory_bytes, device->handle),
                                "measure a device's memory"));
    gb_backend_device_desc desc;
    GBI_CUDA_TRY(read_attributes(device, &desc));

    char version[32];
    snprintf(version, sizeof version, "CUDA %d.%d", cuda->version / 1000,
             cuda->version % 1000 / 10);
    desc.name = name;
    desc.driver_version = version;
    memcpy(desc.uuid, uuid.bytes, sizeof desc.uuid);
    desc.memory_bytes = memory_bytes;
    desc.max_allocation_bytes = memory_bytes;
    return device->host->add_device(device->host, &desc);
}

/* A device that does not answer costs only itself. */
static gb_status announce_all(cuda_instance *instance)
{
    const gbi_cuda_driver *cuda = &instance->cuda;
    const gb_host *host = cuda->host;
    int count = 0;
    GBI_CUDA_TRY(gbi_cuda_check(cuda, cuda->DeviceGetCount(&count), "count its devices"));
    if (count <= 0) {
        return host->fail(GB_ERROR_NO_DEVICE, "the NVIDIA driver found no device");
    }
    instance->devices = host->allocate((size_t)count * sizeof *instance->devices);
    if (instance->devices == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    bool any = false;
    gb_status status = GB_OK;
    for (int ordinal = 0; ordinal < count; ordinal++) {
        gbi_cuda_device *device = &instance->devices[ordinal];
        *device = (gbi_cuda_device){.host = host, .cuda = cuda, .nvrtc = &instance->nvrtc};
        status = announce(device, ordinal);
        any = any || status == GB_OK;
        if (status != GB_OK && (any || ordinal + 1 < count)) {
            host->log(host, GB_LOG_WARN, "leaving out device %d: %s", ordinal, host->last_error());
        }
    }
    return any ? GB_OK : status;
}

static void stop(void *opaque)
{
    cuda_instance *instance = opaque;
    const gb_host *host = instance->cuda.host;
    host->lock_destroy(instance->nvrtc.lock);
    host->free(instance->devices);
    host->free(instance);
}

static gb_status start(const gb_host *host, void **started)
{
    cuda_instance *instance = host->allocate(sizeof *instance);
    if (instance == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    gb_status status = gbi_cuda_driver_load(host, &instance->cuda);
    if (status == GB_OK) {
        status = host->lock_create(&instance->nvrtc.lock);
    }
    if (status == GB_OK) {
        status = announce_all(instance);
    }
    if (status != GB_OK) {
        stop(instance);
        return status;
    }
    *started = instance;
    return GB_OK;
}

gb_status gbi_cuda_enter(const gbi_cuda_device *device, CUstreamCaptureMode *callers_mode)
{
    const gbi_cuda_driver *cuda = device->cuda;
    *callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    GBI_CUDA_TRY(gbi_cuda_check(cuda, cuda->CtxPushCurrent(device->context), "enter its context"));
    cuda->ThreadExchangeStreamCaptureMode(callers_mode);
    return GB_OK;
}

void gbi_cuda_leave(const gbi_cuda_device *device, CUstreamCaptureMode callers_mode)
{
    CUcontext popped = NULL;
    device->cuda->ThreadExchangeStreamCaptureMode(&callers_mode);
    device->cuda->CtxPopCurrent(&popped);
}

static void close_device(void *opaque)
{
    gbi_cuda_device *device = opaque;
    CUstreamCaptureMode mode;
    if (device->clock_event != NULL && gbi_cuda_enter(device, &mode) == GB_OK) {
        device->cuda->EventDestroy(device->clock_event);
        gbi_cuda_destroy_gate(device);
        gbi_cuda_leave(device, mode);
    }
    device->cuda->DevicePrimaryCtxRelease(device->handle);
    device->host->lock_destroy(device->clock_lock);
    device->host->lock_destroy(device->gate.lock);
    device->gate = (gbi_cuda_gate){0};
    device->context = NULL;
    device->clock_lock = NULL;
    device->clock_event = NULL;
    device->clock_ns = 0;
}

static gb_status create_clock(gbi_cuda_device *device)
{
    GBI_CUDA_TRY(device->host->lock_create(&device->clock_lock));
    CUstreamCaptureMode mode;
    GBI_CUDA_TRY(gbi_cuda_enter(device, &mode));
    const CUresult result = device->cuda->EventCreate(&device->clock_event, CU_EVENT_DEFAULT);
    gbi_cuda_leave(device, mode);
    return gbi_cuda_check(device->cuda, result, "create an event");
}

/* The primary context is the one that the CUDA runtime uses, so the application's own CUDA code can
 * share pointers with ours. Its flags are the application's to set. */
static gb_status open_device(void *opaque)
{
    gbi_cuda_device *device = opaque;
    const gbi_cuda_driver *cuda = device->cuda;
    GBI_CUDA_TRY(gbi_cuda_check_retirement(cuda));
    GBI_CUDA_TRY(gbi_cuda_check(
        cuda, cuda->DevicePrimaryCtxRetain(&device->context, device->handle), "open the device"));
    gb_status status = device->host->lock_create(&device->gate.lock);
    status = status == GB_OK ? create_clock(device) : status;
    if (status != GB_OK) {
        close_device(device);
    }
    return status;
}

const gb_backend *gb_backend_entry(void)
{
    static const gb_backend backend = {
        .struct_size = sizeof backend,
        .abi = GB_BACKEND_ABI,
        .name = "cuda",
        .variant_kinds =
            1U << GB_VARIANT_CUDA_C | 1U << GB_VARIANT_PTX | 1U << GB_VARIANT_HOST_FUNCTION,
        .start = start,
        .stop = stop,
        .open = open_device,
        .close = close_device,
        .free_memory = gbi_cuda_free_memory,
        .allocate = gbi_cuda_allocate,
        .free = gbi_cuda_free,
        .compile = gbi_cuda_compile,
        .load = gbi_cuda_load,
        .unload = gbi_cuda_unload,
        .queue_create = gbi_cuda_queue_create,
        .queue_destroy = gbi_cuda_queue_destroy,
        .submit = gbi_cuda_submit,
        .wait = gbi_cuda_wait,
        .describe_compiler = gbi_cuda_describe_compiler,
        .cross_compile = gbi_cuda_cross_compile,
        .record = gbi_cuda_record,
        .recording_free = gbi_cuda_recording_free,
        .describe_native = gbi_cuda_describe_native,
        .locate = gbi_cuda_locate,
        .order_stream = gbi_cuda_order_stream,
    };
    return &backend;
}
