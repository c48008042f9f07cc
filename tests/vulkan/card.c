/* A Vulkan layer that presents lavapipe as a discrete card: memory that the host cannot map, a copy
 * engine, several queues, a PCI address. It lies below the validation layer, which then holds the
 * plugin to such a card's rules. All work still runs on lavapipe's one queue. */
#include "vulkan/card.h"

#include <gpubridge/common.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { MAX_DEVICES = 64, MAX_QUEUES = 2, MAX_EXTENSIONS = 512 };

/* VK_QUEUE_VIDEO_DECODE_BIT_KHR, which older headers hide. */
#define VIDEO_DECODE 0x20U

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define INSTANCE_FUNCTIONS(X)                                                                      \
    X(CreateDevice)                                                                                \
    X(EnumerateDeviceExtensionProperties)                                                          \
    X(GetPhysicalDeviceProperties)                                                                 \
    X(GetPhysicalDeviceProperties2)
#define DEVICE_FUNCTIONS(X)                                                                        \
    X(AllocateMemory)                                                                              \
    X(DestroyDevice)                                                                               \
    X(GetBufferMemoryRequirements)                                                                 \
    X(GetDeviceQueue)                                                                              \
    X(GetMemoryHostPointerPropertiesEXT)                                                           \
    X(GetQueryPoolResults)                                                                         \
    X(QueueSubmit)

/* What lies below is the same for every instance and device, but each one stores it again. */
#define FIELD(name) _Atomic PFN_vk##name name;
static struct {
    FIELD(GetInstanceProcAddr)
    FIELD(GetDeviceProcAddr)
    INSTANCE_FUNCTIONS(FIELD)
    DEVICE_FUNCTIONS(FIELD)
} below;
#undef FIELD
#define BELOW(name) atomic_load(&below.name)

typedef struct card_queue {
    void *loader_data; /* first in every dispatchable object */
    VkQueue real;
} card_queue;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards `cards` and the real queues */
static struct {
    VkDevice device;
    card_queue queues[FAMILY_COUNT][MAX_QUEUES];
} cards[MAX_DEVICES];

static const VkQueueFamilyProperties families[FAMILY_COUNT] = {
    [GRAPHICS_FAMILY] = {VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT,
                         1,
                         CARD_TIMESTAMP_BITS,
                         {1, 1, 1}},
    [VIDEO_FAMILY] = {VIDEO_DECODE | VK_QUEUE_TRANSFER_BIT, 1, CARD_TIMESTAMP_BITS, {1, 1, 1}},
    [TRANSFER_FAMILY] = {VK_QUEUE_TRANSFER_BIT, MAX_QUEUES, CARD_TIMESTAMP_BITS, {1, 1, 1}},
    [COMPUTE_FAMILY] = {VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT,
                        MAX_QUEUES,
                        CARD_TIMESTAMP_BITS,
                        {1, 1, 1}},
};

#define MAPPABLE (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)

static const VkPhysicalDeviceMemoryProperties memory = {
    .memoryTypeCount = TYPE_COUNT,
    .memoryTypes = {[WINDOW_TYPE] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | MAPPABLE, WINDOW_HEAP},
                    [PLAIN_TYPE] = {0, SYSTEM_HEAP},
                    [UNCACHED_TYPE] = {MAPPABLE, SYSTEM_HEAP},
                    [CACHED_TYPE] = {MAPPABLE | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, SYSTEM_HEAP},
                    [LOCAL_TYPE] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, LOCAL_HEAP}},
    .memoryHeapCount = HEAP_COUNT,
    .memoryHeaps = {[WINDOW_HEAP] = {CARD_WINDOW_BYTES, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT},
                    [SYSTEM_HEAP] = {2 * CARD_LOCAL_BYTES, 0},
                    [LOCAL_HEAP] = {CARD_LOCAL_BYTES, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}},
};

static const VkExtensionProperties added_extensions[] = {
    {VK_EXT_MEMORY_BUDGET_EXTENSION_NAME, 1},
    {VK_EXT_PCI_BUS_INFO_EXTENSION_NAME, 2},
    {VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME, 1},
};

static void *find_in_chain(const void *chain, VkStructureType type)
{
    VkBaseOutStructure *part = (VkBaseOutStructure *)chain;
    while (part != NULL && part->sType != type) {
        part = part->pNext;
    }
    return part;
}

static bool is_added(const char *extension)
{
    for (size_t i = 0; i < COUNT_OF(added_extensions); i++) {
        if (strcmp(added_extensions[i].extensionName, extension) == 0) {
            return true;
        }
    }
    return false;
}

static VkResult card_CreateInstance(const VkInstanceCreateInfo *info,
                                    const VkAllocationCallbacks *allocator, VkInstance *instance)
{
    VkLayerInstanceCreateInfo *link =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    while (link->function != VK_LAYER_LINK_INFO) {
        link = find_in_chain(link->pNext, link->sType);
    }
    const PFN_vkGetInstanceProcAddr find = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    const VkResult result =
        ((PFN_vkCreateInstance)find(NULL, "vkCreateInstance"))(info, allocator, instance);
    if (result == VK_SUCCESS) {
        below.GetInstanceProcAddr = find;
#define FIND(name) below.name = (PFN_vk##name)find(*instance, "vk" #name);
        INSTANCE_FUNCTIONS(FIND)
#undef FIND
    }
    return result;
}

static VkResult card_EnumerateDeviceExtensionProperties(VkPhysicalDevice physical,
                                                        const char *layer, uint32_t *count,
                                                        VkExtensionProperties *extensions)
{
    VkExtensionProperties real[MAX_EXTENSIONS + COUNT_OF(added_extensions)];
    uint32_t real_count = MAX_EXTENSIONS;
    const VkResult result =
        BELOW(EnumerateDeviceExtensionProperties)(physical, layer, &real_count, real);
    if (result != VK_SUCCESS) {
        return result;
    }
    uint32_t total = 0;
    for (uint32_t i = 0; i < real_count; i++) {
        if (!is_added(real[i].extensionName)) {
            real[total++] = real[i];
        }
    }
    memcpy(real + total, added_extensions, sizeof added_extensions);
    total += COUNT_OF(added_extensions);
    if (extensions == NULL || *count > total) {
        *count = total;
    }
    if (extensions != NULL) {
        memcpy(extensions, real, *count * sizeof *extensions);
    }
    return *count < total ? VK_INCOMPLETE : VK_SUCCESS;
}

static void card_GetPhysicalDeviceProperties(VkPhysicalDevice physical,
                                             VkPhysicalDeviceProperties *properties)
{
    BELOW(GetPhysicalDeviceProperties)(physical, properties);
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    properties->limits.maxMemoryAllocationCount = CARD_MAX_ALLOCATIONS;
    properties->limits.timestampPeriod = CARD_TICK_NS;
}

static void card_GetPhysicalDeviceProperties2(VkPhysicalDevice physical,
                                              VkPhysicalDeviceProperties2 *query)
{
    BELOW(GetPhysicalDeviceProperties2)(physical, query);
    card_GetPhysicalDeviceProperties(physical, &query->properties);
    VkPhysicalDeviceVulkan11Properties *v11 =
        find_in_chain(query, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
    if (v11 != NULL) {
        v11->maxMemoryAllocationSize = CARD_MAX_ALLOCATION_BYTES;
    }
    VkPhysicalDevicePCIBusInfoPropertiesEXT *pci =
        find_in_chain(query, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT);
    if (pci != NULL) {
        *pci = (VkPhysicalDevicePCIBusInfoPropertiesEXT){pci->sType,      pci->pNext,
                                                         CARD_PCI_DOMAIN, CARD_PCI_BUS,
                                                         CARD_PCI_DEVICE, CARD_PCI_FUNCTION};
    }
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV *units =
        find_in_chain(query, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV);
    if (units != NULL) {
        units->shaderSMCount = CARD_UNITS;
    }
}

static void card_GetPhysicalDeviceMemoryProperties(VkPhysicalDevice physical,
                                                   VkPhysicalDeviceMemoryProperties *properties)
{
    (void)physical;
    *properties = memory;
}

static void card_GetPhysicalDeviceMemoryProperties2(VkPhysicalDevice physical,
                                                    VkPhysicalDeviceMemoryProperties2 *query)
{
    card_GetPhysicalDeviceMemoryProperties(physical, &query->memoryProperties);
    VkPhysicalDeviceMemoryBudgetPropertiesEXT *budget =
        find_in_chain(query, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT);
    if (budget != NULL) {
        budget->heapBudget[LOCAL_HEAP] = CARD_BUDGET_BYTES;
        budget->heapUsage[LOCAL_HEAP] = CARD_USAGE_BYTES;
    }
}

static void card_GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice physical, uint32_t *count,
                                                        VkQueueFamilyProperties *properties)
{
    (void)physical;
    if (properties == NULL || *count > FAMILY_COUNT) {
        *count = FAMILY_COUNT;
    }
    if (properties != NULL) {
        memcpy(properties, families, *count * sizeof *properties);
    }
}

/* Under the lock. NULL finds a free place. */
static size_t card_of(VkDevice device)
{
    size_t i = 0;
    while (i + 1 < MAX_DEVICES && cards[i].device != device) {
        i++;
    }
    return i;
}

static VkResult card_CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                  const VkAllocationCallbacks *allocator, VkDevice *device)
{
    VkLayerDeviceCreateInfo *link =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    while (link->function != VK_LAYER_LINK_INFO) {
        link = find_in_chain(link->pNext, link->sType);
    }
    const PFN_vkGetDeviceProcAddr find = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;

    VkDeviceQueueCreateInfo only = info->pQueueCreateInfos[0];
    only.queueFamilyIndex = 0;
    only.queueCount = 1;
    VkDeviceCreateInfo real = *info;
    real.queueCreateInfoCount = 1;
    real.pQueueCreateInfos = &only;
    const char *extensions[MAX_EXTENSIONS];
    real.ppEnabledExtensionNames = extensions;
    real.enabledExtensionCount = 0;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++) {
        if (!is_added(info->ppEnabledExtensionNames[i])) {
            extensions[real.enabledExtensionCount++] = info->ppEnabledExtensionNames[i];
        }
    }
    const VkResult result = BELOW(CreateDevice)(physical, &real, allocator, device);
    if (result == VK_SUCCESS) {
        below.GetDeviceProcAddr = find;
#define FIND(name) below.name = (PFN_vk##name)find(*device, "vk" #name);
        DEVICE_FUNCTIONS(FIND)
#undef FIND
        pthread_mutex_lock(&lock);
        cards[card_of(NULL)].device = *device;
        pthread_mutex_unlock(&lock);
    }
    return result;
}

static void card_DestroyDevice(VkDevice device, const VkAllocationCallbacks *allocator)
{
    pthread_mutex_lock(&lock);
    cards[card_of(device)].device = NULL;
    pthread_mutex_unlock(&lock);
    BELOW(DestroyDevice)(device, allocator);
}

static void card_GetDeviceQueue(VkDevice device, uint32_t family, uint32_t index, VkQueue *handle)
{
    pthread_mutex_lock(&lock);
    card_queue *queue = &cards[card_of(device)].queues[family][index];
    memcpy(&queue->loader_data, device, sizeof queue->loader_data);
    BELOW(GetDeviceQueue)(device, 0, 0, &queue->real);
    pthread_mutex_unlock(&lock);
    *handle = (VkQueue)queue;
}

static VkResult card_QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits,
                                 VkFence fence)
{
    pthread_mutex_lock(&lock);
    const VkResult result = BELOW(QueueSubmit)(((card_queue *)queue)->real, count, submits, fence);
    pthread_mutex_unlock(&lock);
    return result;
}

static void card_GetBufferMemoryRequirements(VkDevice device, VkBuffer buffer,
                                             VkMemoryRequirements *needs)
{
    BELOW(GetBufferMemoryRequirements)(device, buffer, needs);
    needs->memoryTypeBits = (1U << TYPE_COUNT) - 1;
}

static VkResult card_GetMemoryHostPointerPropertiesEXT(VkDevice device,
                                                       VkExternalMemoryHandleTypeFlagBits type,
                                                       const void *pages,
                                                       VkMemoryHostPointerPropertiesEXT *properties)
{
    const VkResult result =
        BELOW(GetMemoryHostPointerPropertiesEXT)(device, type, pages, properties);
    properties->memoryTypeBits = 1U << CACHED_TYPE;
    return result;
}

static VkResult card_AllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                                    const VkAllocationCallbacks *allocator, VkDeviceMemory *made)
{
    VkMemoryAllocateInfo real = *info;
    real.memoryTypeIndex = 0;
    return BELOW(AllocateMemory)(device, &real, allocator, made);
}

/* lavapipe counts nanoseconds. The backend asks only for timestamps, of 64 bits. */
static VkResult card_GetQueryPoolResults(VkDevice device, VkQueryPool pool, uint32_t first,
                                         uint32_t count, size_t size_bytes, void *results,
                                         VkDeviceSize stride, VkQueryResultFlags flags)
{
    const VkResult result =
        BELOW(GetQueryPoolResults)(device, pool, first, count, size_bytes, results, stride, flags);
    for (uint32_t i = 0; i < count && result == VK_SUCCESS; i++) {
        ((uint64_t *)results)[i * stride / sizeof(uint64_t)] /= CARD_TICK_NS;
    }
    return result;
}

#define OWN(function)                                                                              \
    if (strcmp(name, "vk" #function) == 0) {                                                       \
        return (PFN_vkVoidFunction)card_##function;                                                \
    }

static PFN_vkVoidFunction card_GetDeviceProcAddr(VkDevice device, const char *name)
{
    OWN(GetDeviceProcAddr)
    DEVICE_FUNCTIONS(OWN)
    return BELOW(GetDeviceProcAddr)(device, name);
}

static PFN_vkVoidFunction card_GetInstanceProcAddr(VkInstance instance, const char *name)
{
    OWN(GetInstanceProcAddr)
    OWN(GetDeviceProcAddr)
    OWN(CreateInstance)
    OWN(GetPhysicalDeviceMemoryProperties)
    OWN(GetPhysicalDeviceMemoryProperties2)
    OWN(GetPhysicalDeviceQueueFamilyProperties)
    INSTANCE_FUNCTIONS(OWN)
    return instance != NULL ? BELOW(GetInstanceProcAddr)(instance, name) : NULL;
}

GB_API VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *pVersionStruct)
{
    pVersionStruct->loaderLayerInterfaceVersion = 2;
    pVersionStruct->pfnGetInstanceProcAddr = card_GetInstanceProcAddr;
    pVersionStruct->pfnGetDeviceProcAddr = card_GetDeviceProcAddr;
    pVersionStruct->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
