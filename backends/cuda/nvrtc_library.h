/* NVRTC, loaded when CUDA C is first compiled. */
#ifndef GBI_CUDA_NVRTC_LIBRARY_H
#define GBI_CUDA_NVRTC_LIBRARY_H

#include "driver.h"
#include "nvrtc_api.h"

#define GBI_NVRTC_CALLS(X)                                                                         \
    X(Version)                                                                                     \
    X(GetErrorString)                                                                              \
    X(GetNumSupportedArchs)                                                                        \
    X(GetSupportedArchs)                                                                           \
    X(CreateProgram)                                                                               \
    X(DestroyProgram)                                                                              \
    X(AddNameExpression)                                                                           \
    X(CompileProgram)                                                                              \
    X(GetLoweredName)                                                                              \
    X(GetProgramLogSize)                                                                           \
    X(GetProgramLog)                                                                               \
    X(GetCUBINSize)                                                                                \
    X(GetCUBIN)                                                                                    \
    X(GetPTXSize)                                                                                  \
    X(GetPTX)

typedef struct gbi_nvrtc {
    const gb_host *host;
    gb_host_lock *lock; /* guards loading; once `loaded` is set, nothing here changes */
    bool loaded;
    int major;
    int minor;
#define GBI_NVRTC_MEMBER(name) __typeof__(nvrtc##name) *(name);
    GBI_NVRTC_CALLS(GBI_NVRTC_MEMBER)
#undef GBI_NVRTC_MEMBER
} gbi_nvrtc;

/* Loads the newest NVRTC whose output the driver can run, unless that has been done. Without one it
 * gives GB_ERROR_UNSUPPORTED. Any thread. */
gb_status gbi_nvrtc_load(gbi_nvrtc *nvrtc, const gbi_cuda_driver *cuda);

/* Loads the oldest NVRTC there is, whose PTX the most drivers take. It needs no `lock`. */
gb_status gbi_nvrtc_load_oldest(gbi_nvrtc *nvrtc, const gb_host *host);

#endif
