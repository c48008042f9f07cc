/* The double's memory and copies. A device address is a page that the host cannot touch; the bytes
 * are elsewhere, and end against another such page. */
#include "state.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 256, GARBAGE_BYTES = 8 << 20 };

static size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

static allocation *find(CUcontext context, uintptr_t address, size_t size_bytes)
{
    for (object *each = context->objects; each != NULL; each = each->next) {
        allocation *memory = (allocation *)each;
        if (each->kind <= OBJECT_REGISTERED_MEMORY && size_bytes <= memory->size_bytes &&
            address - memory->address <= memory->size_bytes - size_bytes) {
            return memory;
        }
    }
    return NULL;
}

allocation *allocation_at(uintptr_t address)
{
    allocation *inside = find(current_context(), address, 1);
    return inside != NULL ? inside : find(current_context(), address, 0);
}

static allocation *allocate(object_kind kind, size_t size_bytes)
{
    const size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    const size_t span_bytes = round_up(size_bytes, page_bytes);
    const size_t hidden_bytes = kind == OBJECT_DEVICE_MEMORY ? span_bytes : page_bytes;
    allocation *memory = object_create(kind, sizeof *memory);
    memory->size_bytes = size_bytes;
    memory->mapping_bytes = hidden_bytes + span_bytes + page_bytes;
    memory->mapping = mmap(NULL, memory->mapping_bytes, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(memory->mapping != MAP_FAILED, "out of address space");
    char *span = (char *)memory->mapping + hidden_bytes;
    REQUIRE(mprotect(span, span_bytes, PROT_READ | PROT_WRITE) == 0, "out of memory");
    memory->bytes = span + span_bytes - round_up(size_bytes, ALIGNMENT);
    memory->address = (uintptr_t)memory->bytes - (kind == OBJECT_DEVICE_MEMORY ? hidden_bytes : 0);
    /* New memory holds anything. Filling all of a large block would only make tests slow. */
    fill_with_garbage(memory->bytes, size_bytes < GARBAGE_BYTES ? size_bytes : GARBAGE_BYTES);
    return memory;
}

static CUresult give_up(object_kind kind, uintptr_t address)
{
    CUcontext context = current_context();
    allocation *memory = object_check(find(context, address, 1), kind);
    REQUIRE(memory->address == address, "memory was freed from its middle");
    const allocation was = *memory;
    object_destroy(&memory->object);
    context_drain();
    if (kind == OBJECT_DEVICE_MEMORY) {
        context->used_bytes -= was.size_bytes;
    }
    if (was.mapping != NULL) {
        munmap(was.mapping, was.mapping_bytes);
    }
    return context->sticky_error;
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES)
    *total_bytes = DEVICE_MEMORY_BYTES;
    *free_bytes = DEVICE_MEMORY_BYTES - current_context()->used_bytes;
    return CUDA_SUCCESS;
}

static CUresult allocate_on_device(CUdeviceptr *address, size_t size_bytes)
{
    REQUIRE(size_bytes > 0, "no bytes of device memory were asked for");
    if (size_bytes > DEVICE_MEMORY_BYTES - current_context()->used_bytes) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    current_context()->used_bytes += size_bytes;
    *address = allocate(OBJECT_DEVICE_MEMORY, size_bytes)->address;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size_bytes)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES | SPOILS_CAPTURE)
    return allocate_on_device(address, size_bytes);
}

/* Device memory, at an address that the host can touch too. */
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size_bytes, unsigned flags)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES | SPOILS_CAPTURE)
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL, "the double's managed memory is for every stream");
    const CUresult result = allocate_on_device(address, size_bytes);
    if (result == CUDA_SUCCESS) {
        allocation *memory = allocation_at(*address);
        *address = memory->address = (uintptr_t)memory->bytes;
    }
    return result;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size_bytes, CUstream stream)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES)
    object_check(stream, OBJECT_STREAM);
    const CUresult result = allocate_on_device(address, size_bytes);
    if (result == CUDA_SUCCESS) {
        allocation_at(*address)->is_stream_ordered = true;
    }
    return result;
}

CUresult cuMemFree(CUdeviceptr address)
{
    DRIVER_CALL(NEEDS_CONTEXT | OUTLASTS_FAULTS | SPOILS_CAPTURE)
    return give_up(OBJECT_DEVICE_MEMORY, address);
}

CUresult cuMemHostAlloc(void **address, size_t size_bytes, unsigned flags)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES | SPOILS_CAPTURE)
    REQUIRE(size_bytes > 0, "cuMemHostAlloc was asked for no bytes");
    REQUIRE(flags & CU_MEMHOSTALLOC_DEVICEMAP, "the double's pinned memory must be mapped");
    if (size_bytes > DEVICE_MEMORY_BYTES) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    context_drain();
    *address = allocate(OBJECT_PINNED_MEMORY, size_bytes)->bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *address)
{
    DRIVER_CALL(NEEDS_CONTEXT | OUTLASTS_FAULTS | SPOILS_CAPTURE)
    return give_up(OBJECT_PINNED_MEMORY, (uintptr_t)address);
}

CUresult cuMemHostRegister(void *address, size_t size_bytes, unsigned flags)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES | SPOILS_CAPTURE)
    REQUIRE(size_bytes > 0, "cuMemHostRegister was given no bytes");
    REQUIRE(flags & CU_MEMHOSTREGISTER_DEVICEMAP, "the double's registered memory must be mapped");
    context_drain();
    const uintptr_t start = (uintptr_t)address;
    for (size_t i = 0; i < CUDA_DOUBLE_MAX_DEVICES; i++) {
        for (const object *each = contexts[i].objects; each != NULL; each = each->next) {
            const allocation *other = (const allocation *)each;
            if (each->kind <= OBJECT_REGISTERED_MEMORY && other->address < start + size_bytes &&
                start < other->address + other->size_bytes) {
                return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
            }
        }
    }
    allocation *memory = object_create(OBJECT_REGISTERED_MEMORY, sizeof *memory);
    memory->address = start;
    memory->bytes = address;
    memory->size_bytes = size_bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *address)
{
    DRIVER_CALL(NEEDS_CONTEXT | OUTLASTS_FAULTS | SPOILS_CAPTURE)
    return give_up(OBJECT_REGISTERED_MEMORY, (uintptr_t)address);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *host, unsigned flags)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES)
    const allocation *memory = find(current_context(), (uintptr_t)host, 1);
    REQUIRE(flags == 0 && memory != NULL && memory->object.kind != OBJECT_DEVICE_MEMORY,
            "cuMemHostGetDevicePointer was given flags, or memory that is not pinned");
    *address = (uintptr_t)host;
    return CUDA_SUCCESS;
}

/* It needs no context, and gives zeros for a pointer that it does not know. */
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr address)
{
    DRIVER_CALL(ACQUIRES)
    allocation found = {0};
    unsigned type = 0;
    int ordinal = CU_DEVICE_INVALID;
    for (int i = 0; i < 2 * CUDA_DOUBLE_MAX_DEVICES; i++) {
        const allocation *memory = find(&contexts[i], address, 1);
        if (memory != NULL) {
            found = *memory;
            type = found.object.kind == OBJECT_DEVICE_MEMORY ? CU_MEMORYTYPE_DEVICE
                                                             : CU_MEMORYTYPE_HOST;
            ordinal = i % CUDA_DOUBLE_MAX_DEVICES;
        }
    }
    for (unsigned i = 0; i < count; i++) {
        switch (attributes[i]) {
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
            *(unsigned *)data[i] = type;
            break;
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
            *(int *)data[i] = ordinal;
            break;
        case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
            *(CUdeviceptr *)data[i] = found.address;
            break;
        case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
            *(size_t *)data[i] = found.size_bytes;
            break;
        case CU_POINTER_ATTRIBUTE_CONTEXT:
            *(CUcontext *)data[i] = found.is_stream_ordered ? NULL : found.object.context;
            break;
        default:
            misuse("the double does not know pointer attribute %d", (int)attributes[i]);
        }
    }
    return CUDA_SUCCESS;
}

static void *device_bytes(operation *work, CUdeviceptr address)
{
    allocation *memory = find(current_context(), address, work->size_bytes);
    REQUIRE(memory != NULL && memory->object.kind == OBJECT_DEVICE_MEMORY,
            "the %zu bytes at %#llx are not within one allocation on the current device",
            work->size_bytes, address);
    operation_use(work, &memory->object);
    return memory->bytes + (address - memory->address);
}

/* With pageable memory the driver's call blocks, which is the only reason that it is safe. */
static CUresult append_host_copy(CUstream stream, operation *work, const void *host)
{
    allocation *memory = find(current_context(), (uintptr_t)host, 1);
    if (memory != NULL) {
        REQUIRE(memory->object.kind != OBJECT_DEVICE_MEMORY &&
                    memory == find(current_context(), (uintptr_t)host, work->size_bytes),
                "the %zu bytes at %p are not within one pinned allocation", work->size_bytes, host);
        operation_use(work, &memory->object);
    }
    stream_append(stream, work);
    if (memory == NULL) {
        stream_drain(stream);
    }
    return CUDA_SUCCESS;
}

static operation *transfer(operation_kind kind, size_t size_bytes)
{
    operation *work = operation_create(kind, 0);
    work->size_bytes = size_bytes;
    return work;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size_bytes, CUstream stream)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES)
    operation *work = transfer(OPERATION_COPY, size_bytes);
    work->to = device_bytes(work, to);
    work->from = from;
    return append_host_copy(stream, work, from);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size_bytes, CUstream stream)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES)
    operation *work = transfer(OPERATION_COPY, size_bytes);
    work->to = to;
    work->from = device_bytes(work, from);
    return append_host_copy(stream, work, to);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size_bytes, CUstream stream)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES)
    REQUIRE(to + size_bytes <= from || from + size_bytes <= to, "a copy overlaps itself");
    operation *work = transfer(OPERATION_COPY, size_bytes);
    work->to = device_bytes(work, to);
    work->from = device_bytes(work, from);
    stream_append(stream, work);
    return CUDA_SUCCESS;
}

/* A graph keeps the pointer, so the double takes no pageable memory there. */
static void *side_bytes(operation *work, CUmemorytype type, CUdeviceptr address, const void *host)
{
    if (type == CU_MEMORYTYPE_DEVICE) {
        return device_bytes(work, address);
    }
    allocation *memory = find(current_context(), (uintptr_t)host, work->size_bytes);
    REQUIRE(type == CU_MEMORYTYPE_HOST && memory != NULL &&
                memory->object.kind != OBJECT_DEVICE_MEMORY,
            "the %zu bytes at %p are not within one pinned allocation", work->size_bytes, host);
    operation_use(work, &memory->object);
    return (void *)host;
}

operation *copy_operation(const CUDA_MEMCPY3D *copy)
{
    REQUIRE(copy->WidthInBytes > 0 && copy->Height == 1 && copy->Depth == 1 &&
                (copy->srcXInBytes | copy->srcY | copy->srcZ | copy->srcLOD | copy->srcPitch |
                 copy->dstXInBytes | copy->dstY | copy->dstZ | copy->dstLOD | copy->dstPitch) == 0,
            "the double's copy nodes copy one row of bytes");
    operation *work = transfer(OPERATION_COPY, copy->WidthInBytes);
    work->to = side_bytes(work, copy->dstMemoryType, copy->dstDevice, copy->dstHost);
    work->from = side_bytes(work, copy->srcMemoryType, copy->srcDevice, copy->srcHost);
    const uintptr_t to = (uintptr_t)work->to;
    const uintptr_t from = (uintptr_t)work->from;
    REQUIRE(to + work->size_bytes <= from || from + work->size_bytes <= to,
            "a copy overlaps itself");
    return work;
}

operation *set_operation(CUdeviceptr to, unsigned char value, size_t size_bytes)
{
    operation *work = transfer(OPERATION_SET, size_bytes);
    work->to = device_bytes(work, to);
    work->value = value;
    return work;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size_bytes, CUstream stream)
{
    DRIVER_CALL(NEEDS_CONTEXT | ACQUIRES)
    stream_append(stream, set_operation(to, value, size_bytes));
    return CUDA_SUCCESS;
}
