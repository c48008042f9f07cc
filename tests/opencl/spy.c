/* Stands between the plugin and the real ICD loader. */
#include "opencl/spy.h"

#include <string.h>

spy_state spy;
int spy_buffers_held;
int spy_other_objects_held;
void *spy_loader;

static const gb_backend *real_plugin;

/* Counts a call, and gives the error that it should fail with, if any. */
static cl_int enter(spied_call call)
{
    const int count = ++spy.calls[call];
    return spy.faults[call].call == 0 || spy.faults[call].call == count ? spy.faults[call].error
                                                                        : CL_SUCCESS;
}

#define OR_FAULT(call, real_call)                                                                  \
    const cl_int fault = enter(call);                                                              \
    return fault != CL_SUCCESS ? fault : (real_call)

static void *made(void *object)
{
    spy_other_objects_held += object != NULL;
    return object;
}

static cl_int enqueued(cl_int error, const cl_event *event)
{
    spy.events_made += error == CL_SUCCESS && event != NULL;
    spy_other_objects_held += error == CL_SUCCESS && event != NULL;
    return error;
}

#define DEFINE_RELEASE(type, name)                                                                 \
    static cl_int release_##type(cl_##type object)                                                 \
    {                                                                                              \
        spy_other_objects_held--;                                                                  \
        return REAL(name)(object);                                                                 \
    }
DEFINE_RELEASE(context, clReleaseContext)
DEFINE_RELEASE(command_queue, clReleaseCommandQueue)
DEFINE_RELEASE(program, clReleaseProgram)
DEFINE_RELEASE(kernel, clReleaseKernel)
DEFINE_RELEASE(event, clReleaseEvent)

static cl_int get_platforms(cl_uint capacity, cl_platform_id *platforms, cl_uint *count)
{
    cl_int error = enter(CALL_PLATFORMS);
    error = error != CL_SUCCESS ? error : REAL(clGetPlatformIDs)(capacity, platforms, count);
    for (cl_uint i = 0; error == CL_SUCCESS && i < spy.platform_copies; i++) {
        platforms[i] = platforms[0];
        *count = i + 1;
    }
    return error;
}

static cl_int get_devices(cl_platform_id platform, cl_device_type type, cl_uint capacity,
                          cl_device_id *devices, cl_uint *count)
{
    cl_int error = enter(CALL_DEVICES);
    error = error != CL_SUCCESS ? error
                                : REAL(clGetDeviceIDs)(platform, type, capacity, devices, count);
    if (error == CL_SUCCESS && spy.platform_copies != 0) {
        *count = 1;
    }
    return error;
}

static cl_int get_device_info(cl_device_id id, cl_device_info what, size_t capacity, void *value,
                              size_t *size_bytes)
{
    for (const spy_answer *answer = spy.answers; answer != NULL && answer->what != 0; answer++) {
        if (answer->what != what) {
            continue;
        }
        if (value != NULL && capacity < answer->size_bytes) {
            return CL_INVALID_VALUE;
        }
        if (value != NULL) {
            memcpy(value, answer->value, answer->size_bytes);
        }
        if (size_bytes != NULL) {
            *size_bytes = answer->size_bytes;
        }
        return CL_SUCCESS;
    }
    return REAL(clGetDeviceInfo)(id, what, capacity, value, size_bytes);
}

static cl_int get_work_group_info(cl_kernel which, cl_device_id id, cl_kernel_work_group_info what,
                                  size_t capacity, void *value, size_t *size_bytes)
{
    const cl_int error =
        REAL(clGetKernelWorkGroupInfo)(which, id, what, capacity, value, size_bytes);
    if (spy.omits_local_memory && what == CL_KERNEL_LOCAL_MEM_SIZE) {
        memset(value, 0, capacity);
    }
    return error;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *ids,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *user, cl_int *error)
{
    return made(REAL(clCreateContext)(properties, count, ids, notify, user, error));
}

static cl_program create_from_source(cl_context context, cl_uint count, const char **texts,
                                     const size_t *lengths, cl_int *error)
{
    spy.has_seen_wrapper |= strstr(texts[0], "(gb_0 + gb_offset_0)") != NULL;
    return made(REAL(clCreateProgramWithSource)(context, count, texts, lengths, error));
}

static cl_program create_from_binary(cl_context context, cl_uint count, const cl_device_id *ids,
                                     const size_t *lengths, const unsigned char **binaries,
                                     cl_int *statuses, cl_int *error)
{
    return made(
        REAL(clCreateProgramWithBinary)(context, count, ids, lengths, binaries, statuses, error));
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *error)
{
    return made(REAL(clCreateKernel)(program, name, error));
}

static cl_command_queue create_queue(cl_context context, cl_device_id id,
                                     cl_command_queue_properties flags, cl_int *error)
{
    return made(REAL(clCreateCommandQueue)(context, id, flags, error));
}

/* The driver here may have no priorities, so it is not told. */
static cl_command_queue create_ranked_queue(cl_context context, cl_device_id id,
                                            const cl_queue_properties *properties, cl_int *error)
{
    cl_queue_properties flags = 0;
    for (; properties[0] != 0; properties += 2) {
        *(properties[0] == CL_QUEUE_PRIORITY_KHR ? &spy.priority : &flags) = properties[1];
    }
    return create_queue(context, id, flags, error);
}

static cl_mem held(cl_mem buffer)
{
    spy_buffers_held += buffer != NULL;
    return buffer;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size_bytes, void *memory,
                            cl_int *error)
{
    spy.buffer_flags = flags;
    *error = enter(CALL_CREATE_BUFFER);
    return *error ? NULL : held(REAL(clCreateBuffer)(context, flags, size_bytes, memory, error));
}

static cl_mem create_sub_buffer(cl_mem block, cl_mem_flags flags, cl_buffer_create_type type,
                                const void *region, cl_int *error)
{
    *error = enter(CALL_CREATE_SUB_BUFFER);
    return *error ? NULL : held(REAL(clCreateSubBuffer)(block, flags, type, region, error));
}

static cl_int retain_buffer(cl_mem buffer)
{
    return REAL(clRetainMemObject)(held(buffer));
}

static cl_int release_buffer(cl_mem buffer)
{
    spy_buffers_held--;
    return REAL(clReleaseMemObject)(buffer);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *ids, const char *options,
                    void (*notify)(cl_program, void *), void *user)
{
    OR_FAULT(CALL_BUILD, REAL(clBuildProgram)(program, count, ids, options, notify, user));
}

static cl_int set_arg(cl_kernel target, cl_uint index, size_t size_bytes, const void *value)
{
    OR_FAULT(CALL_SET_ARG, REAL(clSetKernelArg)(target, index, size_bytes, value));
}

static cl_int enqueue_kernel(cl_command_queue on, cl_kernel what, cl_uint dimensions,
                             const size_t *offset, const size_t *global, const size_t *local,
                             cl_uint wait_count, const cl_event *waits, cl_event *event)
{
    OR_FAULT(CALL_LAUNCH,
             enqueued(REAL(clEnqueueNDRangeKernel)(on, what, dimensions, offset, global, local,
                                                   wait_count, waits, event),
                      event));
}

static cl_int enqueue_write(cl_command_queue on, cl_mem buffer, cl_bool blocks, size_t offset,
                            size_t size_bytes, const void *bytes, cl_uint wait_count,
                            const cl_event *waits, cl_event *event)
{
    OR_FAULT(CALL_WRITE, enqueued(REAL(clEnqueueWriteBuffer)(on, buffer, blocks, offset, size_bytes,
                                                             bytes, wait_count, waits, event),
                                  event));
}

static cl_int enqueue_read(cl_command_queue on, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t size_bytes, void *bytes, cl_uint wait_count,
                           const cl_event *waits, cl_event *event)
{
    return enqueued(REAL(clEnqueueReadBuffer)(on, buffer, blocks, offset, size_bytes, bytes,
                                              wait_count, waits, event),
                    event);
}

static cl_int enqueue_marker(cl_command_queue on, cl_uint wait_count, const cl_event *waits,
                             cl_event *event)
{
    OR_FAULT(CALL_MARKER,
             enqueued(REAL(clEnqueueMarkerWithWaitList)(on, wait_count, waits, event), event));
}

static cl_int get_event_info(cl_event event, cl_event_info what, size_t capacity, void *value,
                             size_t *size_bytes)
{
    cl_int error = enter(CALL_EVENT_INFO);
    error = error ? error : REAL(clGetEventInfo)(event, what, capacity, value, size_bytes);
    if (error == CL_SUCCESS && what == CL_EVENT_COMMAND_EXECUTION_STATUS &&
        *(cl_int *)value == CL_COMPLETE) {
        *(cl_int *)value = spy.event_error;
        spy.event_error = CL_SUCCESS;
    }
    return error;
}

static cl_int flush(cl_command_queue on)
{
    OR_FAULT(CALL_FLUSH, REAL(clFlush)(on));
}

static cl_int set_callback(cl_event event, cl_int state,
                           void(CL_CALLBACK *notify)(cl_event, cl_int, void *), void *user)
{
    OR_FAULT(CALL_SET_CALLBACK, REAL(clSetEventCallback)(event, state, notify, user));
}

typedef void (*any_function)(void);

static any_function library_symbol(void *library, const char *name)
{
    static const struct {
        const char *name;
        any_function function;
    } spies[] = {
        {"clGetPlatformIDs", (any_function)get_platforms},
        {"clGetDeviceIDs", (any_function)get_devices},
        {"clGetDeviceInfo", (any_function)get_device_info},
        {"clGetKernelWorkGroupInfo", (any_function)get_work_group_info},
        {"clCreateContext", (any_function)create_context},
        {"clCreateProgramWithSource", (any_function)create_from_source},
        {"clCreateProgramWithBinary", (any_function)create_from_binary},
        {"clCreateKernel", (any_function)create_kernel},
        {"clCreateCommandQueue", (any_function)create_queue},
        {"clCreateCommandQueueWithProperties", (any_function)create_ranked_queue},
        {"clReleaseContext", (any_function)release_context},
        {"clReleaseCommandQueue", (any_function)release_command_queue},
        {"clReleaseProgram", (any_function)release_program},
        {"clReleaseKernel", (any_function)release_kernel},
        {"clReleaseEvent", (any_function)release_event},
        {"clEnqueueReadBuffer", (any_function)enqueue_read},
        {"clCreateBuffer", (any_function)create_buffer},
        {"clCreateSubBuffer", (any_function)create_sub_buffer},
        {"clRetainMemObject", (any_function)retain_buffer},
        {"clReleaseMemObject", (any_function)release_buffer},
        {"clBuildProgram", (any_function)build},
        {"clSetKernelArg", (any_function)set_arg},
        {"clEnqueueNDRangeKernel", (any_function)enqueue_kernel},
        {"clEnqueueWriteBuffer", (any_function)enqueue_write},
        {"clEnqueueMarkerWithWaitList", (any_function)enqueue_marker},
        {"clGetEventInfo", (any_function)get_event_info},
        {"clFlush", (any_function)flush},
        {"clSetEventCallback", (any_function)set_callback},
    };
    spy_loader = library;
    if (spy.hidden != NULL && strcmp(name, spy.hidden) == 0) {
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(spies); i++) {
        if (strcmp(name, spies[i].name) == 0) {
            return spies[i].function;
        }
    }
    return gbi_library_symbol(library, name);
}

static gb_status library_open(const char *name, void **library)
{
    return gbi_library_open(spy.has_no_loader ? "libOpenCL-that-is-absent.so" : name, library);
}

/* The table is the rig's own copy. */
static gb_status start(const gb_host *table, void **started)
{
    ((gb_host *)table)->library_open = library_open;
    ((gb_host *)table)->library_symbol = library_symbol;
    return real_plugin->start(table, started);
}

const gb_backend *spy_on(const gb_backend *plugin)
{
    static gb_backend spied;
    real_plugin = plugin;
    spied = *plugin;
    spied.start = start;
    return &spied;
}

int spy_clean(void **state)
{
    spy = (spy_state){0};
    return rig_clean(state);
}
