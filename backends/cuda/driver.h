/* The CUDA driver, loaded at run time, and its errors as statuses. */
#ifndef GBI_CUDA_DRIVER_H
#define GBI_CUDA_DRIVER_H

#include <gpubridge/backend.h>

#include <cuda.h>
#include <cudaTypedefs.h>

/* X(name after "cu", the symbol's suffix, the version in cudaTypedefs.h that has that suffix).
 * cuda.h maps each name to its newest version, which an older driver lacks and which may take other
 * arguments. Naming the symbol and its type together keeps both the same under any toolkit. */
#define GBI_CUDA_CALLS(X)                                                                          \
    X(Init, "", 2000)                                                                              \
    X(DriverGetVersion, "", 2020)                                                                  \
    X(GetErrorName, "", 6000)                                                                      \
    X(GetErrorString, "", 6000)                                                                    \
    X(DeviceGetCount, "", 2000)                                                                    \
    X(DeviceGet, "", 2000)                                                                         \
    X(DeviceGetName, "", 2000)                                                                     \
    X(DeviceGetUuid, "_v2", 11040)                                                                 \
    X(DeviceGetAttribute, "", 2000)                                                                \
    X(DeviceTotalMem, "_v2", 3020)                                                                 \
    X(DevicePrimaryCtxRetain, "", 7000)                                                            \
    X(DevicePrimaryCtxRelease, "_v2", 11000)                                                       \
    X(CtxPushCurrent, "_v2", 4000)                                                                 \
    X(CtxPopCurrent, "_v2", 4000)                                                                  \
    X(CtxSetCurrent, "", 4000)                                                                     \
    X(CtxSynchronize, "", 2000)                                                                    \
    X(CtxGetStreamPriorityRange, "", 5050)                                                         \
    X(ThreadExchangeStreamCaptureMode, "", 10010)                                                  \
    X(MemGetInfo, "_v2", 3020)                                                                     \
    X(MemAlloc, "_v2", 3020)                                                                       \
    X(MemFree, "_v2", 3020)                                                                        \
    X(MemHostAlloc, "", 2020)                                                                      \
    X(MemFreeHost, "", 2000)                                                                       \
    X(MemHostRegister, "_v2", 6050)                                                                \
    X(MemHostUnregister, "", 4000)                                                                 \
    X(MemHostGetDevicePointer, "_v2", 3020)                                                        \
    X(PointerGetAttributes, "", 7000)                                                              \
    X(MemcpyHtoDAsync, "_v2", 3020)                                                                \
    X(MemcpyDtoHAsync, "_v2", 3020)                                                                \
    X(MemcpyDtoDAsync, "_v2", 3020)                                                                \
    X(MemsetD8Async, "", 3020)                                                                     \
    X(ModuleLoadDataEx, "", 2010)                                                                  \
    X(ModuleUnload, "", 2000)                                                                      \
    X(ModuleGetFunction, "", 2000)                                                                 \
    X(FuncGetAttribute, "", 2020)                                                                  \
    X(FuncSetAttribute, "", 9000)                                                                  \
    X(LaunchKernel, "", 4000)                                                                      \
    X(GraphCreate, "", 10000)                                                                      \
    X(GraphDestroy, "", 10000)                                                                     \
    X(GraphAddKernelNode, "_v2", 12000)                                                            \
    X(GraphAddMemcpyNode, "", 10000)                                                               \
    X(GraphAddMemsetNode, "", 10000)                                                               \
    X(GraphAddEmptyNode, "", 10000)                                                                \
    X(GraphInstantiateWithFlags, "", 11040)                                                        \
    X(GraphExecDestroy, "", 10000)                                                                 \
    X(GraphLaunch, "", 10000)                                                                      \
    X(StreamCreateWithPriority, "", 5050)                                                          \
    X(StreamDestroy, "_v2", 4000)                                                                  \
    X(StreamGetCtx, "", 9020)                                                                      \
    X(StreamIsCapturing, "", 10000)                                                                \
    X(StreamQuery, "", 2000)                                                                       \
    X(StreamSynchronize, "", 2000)                                                                 \
    X(StreamWaitEvent, "", 3020)                                                                   \
    X(EventCreate, "", 2000)                                                                       \
    X(EventDestroy, "_v2", 4000)                                                                   \
    X(EventRecord, "", 2000)                                                                       \
    X(EventQuery, "", 2000)                                                                        \
    X(EventElapsedTime, "", 2000)

/* Spelt out, because toolkits before 12.4 have no type for it. */
typedef CUresult (*gbi_cuda_param_info_call)(CUfunction function, size_t index, size_t *offset,
                                             size_t *size_bytes);

typedef struct gbi_cuda_driver {
    const gb_host *host;
    int version; /* 1000 * major + 10 * minor */
#define GBI_CUDA_MEMBER(name, suffix, version) PFN_cu##name##_v##version name;
    GBI_CUDA_CALLS(GBI_CUDA_MEMBER)
#undef GBI_CUDA_MEMBER
    gbi_cuda_param_info_call FuncGetParamInfo; /* NULL before CUDA 12.4 */
} gbi_cuda_driver;

#define GBI_CUDA_OLDEST_MAJOR 12

#define GBI_CUDA_TRY(expression)                                                                   \
    do {                                                                                           \
        const gb_status tried_status = (expression);                                               \
        if (tried_status != GB_OK) {                                                               \
            return tried_status;                                                                   \
        }                                                                                          \
    } while (0)

/* Loads and initializes the driver. A failure's sentence says why CUDA cannot be used. */
gb_status gbi_cuda_driver_load(const gb_host *host, gbi_cuda_driver *cuda);

/* The class of backend.h that a failed call's result belongs to. */
gb_status gbi_cuda_classify(CUresult result);

/* GB_ERROR_DEVICE_LOST, with the reason, once a sticky error has retired CUDA in this process. */
gb_status gbi_cuda_check_retirement(const gbi_cuda_driver *cuda);

/* Fails with `status` and "CUDA cannot ACTION: ...". A sticky loss retires CUDA. */
gb_status gbi_cuda_fail(const gbi_cuda_driver *cuda, gb_status status, CUresult result,
                        const char *action);

static inline gb_status gbi_cuda_check(const gbi_cuda_driver *cuda, CUresult result,
                                       const char *action)
{
    return result == CUDA_SUCCESS ? GB_OK
                                  : gbi_cuda_fail(cuda, gbi_cuda_classify(result), result, action);
}

#endif
