/* The plugin's table, and its instance: opens the loader and announces the usable devices. */
#include "kernel.h"
#include "memory.h"
#include "queue.h"

#include <string.h>

#define LOADER "libvulkan.so.1"

enum { MAX_DEVICES = 64 };

static const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                              .pEngineName = "gpubridge",
                                              .apiVersion = VK_API_VERSION_1_3};
static const VkInstanceCreateInfo instance_info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                                   .pApplicationInfo = &application};

static gb_status open_loader(const gb_host *host, PFN_vkGetInstanceProcAddr *find)
{
    void *library = NULL;
    const gb_status status = host->library_open(LOADER, &library);
    if (status != GB_OK) {
        return GBI_VK_FAIL(host, status, "the Vulkan loader is missing; install " LOADER ": %s",
                           host->last_error());
    }
    *find = (PFN_vkGetInstanceProcAddr)host->library_symbol(library, "vkGetInstanceProcAddr");
    if (*find == NULL) {
        return GBI_VK_FAIL(host, GB_ERROR_UNSUPPORTED,
                           LOADER " is not a Vulkan loader: it has no vkGetInstanceProcAddr");
    }
    return GB_OK;
}

static gb_status create_instance(gbi_vk_instance *instance)
{
    const gb_host *host = instance->host;
    PFN_vkGetInstanceProcAddr find = NULL;
    GBI_VK_TRY(open_loader(host, &find));

    const PFN_vkEnumerateInstanceVersion get_version =
        (PFN_vkEnumerateInstanceVersion)find(NULL, "vkEnumerateInstanceVersion");
    uint32_t version = VK_API_VERSION_1_0;
    if (get_version != NULL) {
        GBI_VK_TRY(gbi_vk_check(host, "vkEnumerateInstanceVersion", get_version(&version)));
    }
    if (version < VK_API_VERSION_1_2) {
        return GBI_VK_FAIL(host, GB_ERROR_UNSUPPORTED,
                           LOADER " is for Vulkan 1.%u; install a loader for 1.2 or later",
                           VK_API_VERSION_MINOR(version));
    }

    instance->create = (PFN_vkCreateInstance)find(NULL, "vkCreateInstance");
    VkInstance handle = VK_NULL_HANDLE;
    GBI_VK_TRY(
        gbi_vk_check(host, "vkCreateInstance", instance->create(&instance_info, NULL, &handle)));
    instance->handle = handle;
#define FIND(name) instance->vk.name = (PFN_vk##name)find(handle, "vk" #name);
    GBI_VK_INSTANCE_FUNCTIONS(FIND)
#undef FIND
    return GB_OK;
}

/* A driver whose manifest is installed twice, as containers often have it, lists each card twice.
 */
static bool is_repeat(const gbi_vk_instance *instance, const gb_backend_device_desc *desc)
{
    for (uint32_t i = 0; i < instance->device_count; i++) {
        const gb_backend_device_desc *earlier = &instance->devices[i].desc;
        if (desc->has_pci && desc->driver_index == earlier->driver_index &&
            memcmp(desc->pci, earlier->pci, sizeof desc->pci) == 0 &&
            memcmp(desc->uuid, earlier->uuid, sizeof desc->uuid) == 0) {
            return true;
        }
    }
    return false;
}

static gb_status find_devices(gbi_vk_instance *instance)
{
    const gb_host *host = instance->host;
    VkPhysicalDevice physical[MAX_DEVICES];
    uint32_t count = MAX_DEVICES;
    const VkResult result =
        instance->vk.EnumeratePhysicalDevices(instance->handle, &count, physical);
    if (result != VK_INCOMPLETE) {
        GBI_VK_TRY(gbi_vk_check(host, "vkEnumeratePhysicalDevices", result));
    }
    if (count == 0) {
        return GBI_VK_FAIL(host, GB_ERROR_NO_DEVICE, "no Vulkan driver found a device");
    }
    instance->devices = host->allocate(count * sizeof *instance->devices);
    if (instance->devices == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    gb_status status = GB_OK;
    for (uint32_t i = 0; i < count && status != GB_ERROR_OUT_OF_MEMORY; i++) {
        gbi_vk_device *device = &instance->devices[instance->device_count];
        *device = (gbi_vk_device){.host = host, .instance = instance, .physical = physical[i]};
        status = gbi_vk_probe(device);
        if (status != GB_OK) {
            host->log(host, GB_LOG_INFO, "%s", host->last_error());
        } else if (!is_repeat(instance, &device->desc)) {
            instance->device_count++;
        }
    }
    return instance->device_count == 0 || status == GB_ERROR_OUT_OF_MEMORY ? status : GB_OK;
}

/* Once one device has been announced, `start` may no longer fail. */
static gb_status announce_devices(const gbi_vk_instance *instance)
{
    const gb_host *host = instance->host;
    GBI_VK_TRY(host->add_device(host, &instance->devices[0].desc));
    for (uint32_t i = 1; i < instance->device_count; i++) {
        const gb_backend_device_desc *desc = &instance->devices[i].desc;
        if (host->add_device(host, desc) != GB_OK) {
            host->log(host, GB_LOG_WARN, "%s is left out: %s", desc->name, host->last_error());
        }
    }
    return GB_OK;
}

/* The loader unloads drivers with their last instance. That pulls the code from under any thread
 * that they left, and leaks their globals each time. One instance that is never used, and so starts
 * nothing, keeps them loaded for the life of the process. */
static void keep_drivers_loaded(const gbi_vk_instance *instance)
{
    static atomic_bool kept;
    static VkInstance keeper;
    if (!atomic_exchange(&kept, true) &&
        instance->create(&instance_info, NULL, &keeper) != VK_SUCCESS) {
        atomic_store(&kept, false);
    }
}

static void stop(void *self)
{
    gbi_vk_instance *instance = self;
    if (instance->handle != VK_NULL_HANDLE) {
        keep_drivers_loaded(instance);
        instance->vk.DestroyInstance(instance->handle, NULL);
    }
    instance->host->free(instance->devices);
    instance->host->free(instance);
}

static gb_status start_instance(gbi_vk_instance *instance)
{
    GBI_VK_TRY(create_instance(instance));
    GBI_VK_TRY(find_devices(instance));
    return announce_devices(instance);
}

static gb_status start(const gb_host *host, void **self)
{
    gbi_vk_instance *instance = host->allocate(sizeof *instance);
    if (instance == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    instance->host = host;
    const gb_status status = start_instance(instance);
    if (status != GB_OK) {
        stop(instance);
        return status;
    }
    *self = instance;
    return GB_OK;
}

static void describe_native(void *self, gb_native_buffer *native)
{
    const gbi_vk_device *device = self;
    native->index = device->lane_for[GB_QUEUE_COMPUTE]->family;
    native->context = device->handle;
    native->device = device->physical;
    native->platform = device->instance->handle;
}

const gb_backend *gb_backend_entry(void)
{
    static const gb_backend table = {
        .struct_size = sizeof table,
        .abi = GB_BACKEND_ABI,
        .name = "vulkan",
        .variant_kinds =
            1U << GB_VARIANT_GLSL | 1U << GB_VARIANT_SPIRV | 1U << GB_VARIANT_HOST_FUNCTION,
        .start = start,
        .stop = stop,
        .open = gbi_vk_open,
        .close = gbi_vk_close,
        .free_memory = gbi_vk_free_memory,
        .allocate = gbi_vk_allocate,
        .free = gbi_vk_free,
        .compile = gbi_vk_compile,
        .load = gbi_vk_load,
        .unload = gbi_vk_unload,
        .queue_create = gbi_vk_queue_create,
        .queue_destroy = gbi_vk_queue_destroy,
        .submit = gbi_vk_submit,
        .wait = gbi_vk_wait,
        .describe_compiler = gbi_vk_describe_compiler,
        .cross_compile = gbi_vk_cross_compile,
        .command_outcome = gbi_vk_command_outcome,
        .check = gbi_vk_check_device,
        .record = gbi_vk_recording_create,
        .recording_free = gbi_vk_recording_free,
        .describe_native = describe_native,
    };
    return &table;
}
