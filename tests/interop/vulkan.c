/* An application's own Vulkan code. It submits only while the runtime has nothing running. */
#include "interop/interop.h"

#include <vulkan/vulkan.h>

#define VK(name) ((PFN_vk##name)symbol_in("libvulkan.so.1", "vk" #name))
#define assert_vk(call) assert_int_equal((call), VK_SUCCESS)

static void barrier(VkCommandBuffer commands)
{
    const VkMemoryBarrier all = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                 .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                 .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT |
                                                  VK_ACCESS_MEMORY_WRITE_BIT |
                                                  VK_ACCESS_HOST_READ_BIT};
    VK(CmdPipelineBarrier)
    (commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
     VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &all, 0, NULL, 0, NULL);
}

/* Copies `source` to `target`, or with none fills that. */
static void run(const gb_native_buffer *source, const gb_native_buffer *target, uint8_t value)
{
    VkDevice device = target->context;
    const VkBufferDeviceAddressInfo named = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                             .buffer = target->handle};
    assert_int_equal(VK(GetBufferDeviceAddress)(device, &named) + target->offset_bytes,
                     target->address);
    uint32_t family_count = 0;
    VK(GetPhysicalDeviceQueueFamilyProperties)(target->device, &family_count, NULL);
    assert_true(target->index < family_count && target->platform != NULL);

    const VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                               .queueFamilyIndex = target->index};
    VkCommandPool pool = VK_NULL_HANDLE;
    assert_vk(VK(CreateCommandPool)(device, &pool_info, NULL, &pool));
    const VkCommandBufferAllocateInfo one = {.sType =
                                                 VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                             .commandPool = pool,
                                             .commandBufferCount = 1};
    VkCommandBuffer commands = VK_NULL_HANDLE;
    assert_vk(VK(AllocateCommandBuffers)(device, &one, &commands));
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    assert_vk(VK(BeginCommandBuffer)(commands, &begin));
    barrier(commands);
    if (source != NULL) {
        const VkBufferCopy copy = {source->offset_bytes, target->offset_bytes, target->size_bytes};
        VK(CmdCopyBuffer)(commands, source->handle, target->handle, 1, &copy);
    } else {
        VK(CmdFillBuffer)
        (commands, target->handle, target->offset_bytes, target->size_bytes, value * 0x01010101U);
    }
    barrier(commands);
    assert_vk(VK(EndCommandBuffer)(commands));

    VkQueue queue = VK_NULL_HANDLE;
    VK(GetDeviceQueue)(device, target->index, 0, &queue);
    const VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                 .commandBufferCount = 1,
                                 .pCommandBuffers = &commands};
    const VkFenceCreateInfo unsignalled = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence fence = VK_NULL_HANDLE;
    assert_vk(VK(CreateFence)(device, &unsignalled, NULL, &fence));
    assert_vk(VK(QueueSubmit)(queue, 1, &submit, fence));
    assert_vk(VK(WaitForFences)(device, 1, &fence, VK_TRUE, PATIENCE_NS));
    VK(DestroyFence)(device, fence, NULL);
    VK(DestroyCommandPool)(device, pool, NULL);
}

static void fill(const gb_native_buffer *native, uint8_t value)
{
    run(NULL, native, value);
}

static void check(const gb_native_buffer *native, const void *wanted)
{
    gb_buffer *copy = new_buffer(native->size_bytes);
    const gb_native_buffer target = acquire(copy, GB_OVERWRITE, NULL);
    run(native, &target, 0);
    assert_ok(gb_buffer_release_native(copy, NULL));
    assert_holds(copy, wanted);
}

const application vulkan_code = {fill, check};
