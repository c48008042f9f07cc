/* The part of NVRTC's interface that the plugin calls. NVIDIA ships nvrtc.h only with the compiler
 * itself, which is too large to fetch for a header. Where there is one, it checks these. */
#ifndef GBI_CUDA_NVRTC_API_H
#define GBI_CUDA_NVRTC_API_H

#include <stddef.h>

#if __has_include(<nvrtc.h>)
#include <nvrtc.h>
_Static_assert(NVRTC_SUCCESS == 0 && NVRTC_ERROR_OUT_OF_MEMORY == 1, "as declared below");
#else
typedef unsigned nvrtcResult;
enum { NVRTC_SUCCESS = 0, NVRTC_ERROR_OUT_OF_MEMORY = 1 };
typedef struct gbi_nvrtc_program *nvrtcProgram;
#endif

/* NOLINTBEGIN(readability-redundant-declaration, readability-named-parameter) */
nvrtcResult nvrtcVersion(int *, int *);
const char *nvrtcGetErrorString(nvrtcResult);
nvrtcResult nvrtcGetNumSupportedArchs(int *);
nvrtcResult nvrtcGetSupportedArchs(int *);
nvrtcResult nvrtcCreateProgram(nvrtcProgram *, const char *, const char *, int, const char *const *,
                               const char *const *);
nvrtcResult nvrtcDestroyProgram(nvrtcProgram *);
nvrtcResult nvrtcAddNameExpression(nvrtcProgram, const char *);
nvrtcResult nvrtcCompileProgram(nvrtcProgram, int, const char *const *);
nvrtcResult nvrtcGetLoweredName(nvrtcProgram, const char *, const char **);
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram, size_t *);
nvrtcResult nvrtcGetProgramLog(nvrtcProgram, char *);
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram, size_t *);
nvrtcResult nvrtcGetCUBIN(nvrtcProgram, char *);
nvrtcResult nvrtcGetPTXSize(nvrtcProgram, size_t *);
nvrtcResult nvrtcGetPTX(nvrtcProgram, char *);
/* NOLINTEND(readability-redundant-declaration, readability-named-parameter) */

#endif
