/* Decides, on first use, whose code multiplies matrices on a device: a library's or ours. */
#ifndef GBI_KERNELS_MATRIX_PROVIDER_H
#define GBI_KERNELS_MATRIX_PROVIDER_H

#include "kernels/builtins.h"
#include "kernels/matrix/cblas.h"
#include "kernels/matrix/cublas.h"

#define GBI_OWN_KERNEL "gpubridge's own kernel"

/* It never changes once it is published. */
typedef struct gbi_provider {
    gbi_cblas cblas;    /* in use if its `sgemm` is set */
    gbi_cublas *cublas; /* or NULL */
    const struct gbi_devices *devices;
    char sentence[768]; /* the library's name; or that our kernel is used, and why */
} gbi_provider;

/* The family's state. A release exchange publishes each. */
typedef struct gbi_providers {
    _Atomic(gbi_provider *) cpu;
    _Atomic(gbi_provider *) cuda;
} gbi_providers;

/* Call it unlocked: the first call for the CPU or for CUDA may load a library. It fails if the
 * policy names one that cannot be used. */
gb_status gbi_provider_for(const gbi_library *library, gb_device *device,
                           const gbi_provider **provider);

void gbi_providers_finish(void *state);

/* Whether the policy's `blas` has made the choice. */
bool gbi_provider_is_named(const gb_device *device);

#endif
