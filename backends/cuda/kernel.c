/* Loads a compiled kernel, and holds its parameters to its signature. */
#include "plugin.h"

#include <stdio.h>
#include <string.h>

/* Copies the header out, since bytes from a file may have any alignment. */
static gb_status open_binary(const gb_host *host, const gb_backend_source *source,
                             const char *bytes, size_t size_bytes, const char **symbol,
                             const char **image)
{
    gbi_cuda_binary header = {0};
    if (size_bytes > sizeof header) {
        memcpy(&header, bytes, sizeof header);
    }
    if (header.size_bytes != size_bytes || header.image_offset <= sizeof header ||
        header.image_offset >= size_bytes || bytes[header.image_offset - 1] != '\0' ||
        bytes[size_bytes - 1] != '\0') {
        return host->fail(GB_ERROR_COMPILE, "the CUDA binary of %s is damaged; compile it again",
                          source->id);
    }
    *symbol = bytes + offsetof(gbi_cuda_binary, symbol);
    *image = bytes + header.image_offset;
    return GB_OK;
}

static gb_status load_module(const gbi_cuda_device *device, gbi_cuda_kernel *kernel,
                             const char *image)
{
    char log[2048] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)(sizeof log - 1)};
    CUmodule module = NULL;
    const CUresult result = device->cuda->ModuleLoadDataEx(&module, image, 2, options, values);
    if (result == CUDA_SUCCESS) {
        kernel->module = module;
        return GB_OK;
    }
    char action[GB_MAX_ID_LENGTH + 32];
    snprintf(action, sizeof action, "load %s on sm_%d", kernel->source->id, device->architecture);
    const gb_status status = gbi_cuda_check(device->cuda, result, action);
    return log[0] == '\0' ? status
                          : device->host->fail(status, "%s:\n%s", device->host->last_error(), log);
}

static size_t passed_bytes(const gb_backend_param *param)
{
    switch (param->kind) {
    case GB_ARG_BUFFER:
        return sizeof(CUdeviceptr);
    case GB_ARG_LOCAL:
        return sizeof(uint32_t);
    default:
        return param->size_bytes;
    }
}

/* The size of the function's parameter, or 0 if it has none at that index. */
static gb_status declared_bytes(const gbi_cuda_driver *cuda, CUfunction function, size_t index,
                                size_t *size_bytes)
{
    size_t offset = 0;
    const CUresult result = cuda->FuncGetParamInfo(function, index, &offset, size_bytes);
    if (result == CUDA_ERROR_INVALID_VALUE) {
        *size_bytes = 0;
        return GB_OK;
    }
    return gbi_cuda_check(cuda, result, "list a kernel's parameters");
}

/* The driver copies as many bytes as the code declares, whatever it was given. */
static gb_status check_params(const gbi_cuda_device *device, const gbi_cuda_kernel *kernel)
{
    const gb_host *host = device->host;
    const gb_backend_source *source = kernel->source;
    const bool takes_grid = (source->variant->flags & GB_VARIANT_TAKES_GRID) != 0;
    const uint32_t count = source->param_count + (takes_grid ? 1 : 0);
    size_t declared = 0;
    for (uint32_t i = 0; i < count; i++) {
        const gb_backend_param *param = i < source->param_count ? &source->params[i] : NULL;
        const char *name = param != NULL ? param->name : "the gb_grid";
        const size_t passed = param != NULL ? passed_bytes(param) : sizeof(gb_grid);
        GBI_CUDA_TRY(declared_bytes(device->cuda, kernel->function, i, &declared));
        if (declared == 0) {
            return host->fail(GB_ERROR_COMPILE,
                              "the CUDA code of %s has too few parameters: none for %s", source->id,
                              name);
        }
        if (declared != passed) {
            return host->fail(
                GB_ERROR_COMPILE,
                "parameter %u of %s (%s) has %zu bytes in the CUDA code, and is passed as %zu%s", i,
                source->id, name, declared, passed,
                param != NULL && param->kind == GB_ARG_LOCAL
                    ? "; declare local memory as an unsigned offset, for gb_local"
                    : "");
        }
    }
    GBI_CUDA_TRY(declared_bytes(device->cuda, kernel->function, count, &declared));
    if (declared != 0) {
        return host->fail(
            GB_ERROR_COMPILE, "the CUDA code of %s has more parameters than the %u passed%s",
            source->id, count,
            !takes_grid && declared == sizeof(gb_grid) ? "; set GB_VARIANT_TAKES_GRID" : "");
    }
    return GB_OK;
}

static bool has_local_param(const gb_backend_source *source)
{
    for (uint32_t i = 0; i < source->param_count; i++) {
        if (source->params[i].kind == GB_ARG_LOCAL) {
            return true;
        }
    }
    return false;
}

/* Narrows the limits in `loaded` to what `function` allows. */
static gb_status settle_limits(const gbi_cuda_device *device, const gbi_cuda_kernel *kernel,
                               CUfunction function, gb_backend_kernel *loaded)
{
    const gbi_cuda_driver *cuda = device->cuda;
    int threads = 0;
    int static_bytes = 0;
    CUresult result =
        cuda->FuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
    if (result == CUDA_SUCCESS) {
        result =
            cuda->FuncGetAttribute(&static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
    }
    /* A kernel gets more than 48 KiB only if it asks beforehand. */
    if (result == CUDA_SUCCESS && has_local_param(kernel->source)) {
        result = cuda->FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        device->shared_memory_bytes - static_bytes);
    }
    if (loaded->max_local_size == 0 || (uint32_t)threads < loaded->max_local_size) {
        loaded->max_local_size = (uint32_t)threads;
    }
    if ((uint32_t)static_bytes > loaded->local_memory_bytes) {
        loaded->local_memory_bytes = (uint32_t)static_bytes;
    }
    return gbi_cuda_check(cuda, result, "settle a kernel's limits");
}

static gb_status load_quick_function(const gbi_cuda_device *device, gbi_cuda_kernel *kernel,
                                     const char *symbol, gb_backend_kernel *loaded)
{
    const bool takes_grid = (kernel->source->variant->flags & GB_VARIANT_TAKES_GRID) != 0;
    for (uint32_t form = 0; takes_grid && form < 2 * 3; form++) {
        const bool takes_slices = form < 3;
        const uint32_t dimensions = form % 3 + 1;
        char name[GB_MAX_ID_LENGTH + 16];
        snprintf(name, sizeof name, "gb_%s%u_%.*s", takes_slices ? "slice" : "quick", dimensions,
                 GB_MAX_ID_LENGTH, symbol);
        const CUresult result =
            device->cuda->ModuleGetFunction(&kernel->quick_function, kernel->module, name);
        if (result != CUDA_ERROR_NOT_FOUND) {
            GBI_CUDA_TRY(gbi_cuda_check(device->cuda, result, "load a kernel"));
            kernel->quick_dimensions = dimensions;
            kernel->quick_takes_slices = takes_slices;
            return settle_limits(device, kernel, kernel->quick_function, loaded);
        }
    }
    return GB_OK;
}

static gb_status load_function(const gbi_cuda_device *device, gbi_cuda_kernel *kernel,
                               const char *symbol, const char *image, gb_backend_kernel *loaded)
{
    const gbi_cuda_driver *cuda = device->cuda;
    GBI_CUDA_TRY(load_module(device, kernel, image));
    /* Under lazy loading this is what loads the code, so that the first launch does not. */
    const CUresult result = cuda->ModuleGetFunction(&kernel->function, kernel->module, symbol);
    if (result == CUDA_ERROR_NOT_FOUND) {
        return device->host->fail(GB_ERROR_COMPILE,
                                  "the CUDA code of %s has no kernel named %s; set `entry`",
                                  kernel->source->id, kernel->source->variant->entry);
    }
    GBI_CUDA_TRY(gbi_cuda_check(cuda, result, "load a kernel"));
    if (cuda->FuncGetParamInfo != NULL) {
        GBI_CUDA_TRY(check_params(device, kernel));
    }
    GBI_CUDA_TRY(settle_limits(device, kernel, kernel->function, loaded));
    return load_quick_function(device, kernel, symbol, loaded);
}

static gb_status load_binary(const gbi_cuda_device *device, gbi_cuda_kernel *kernel,
                             const void *binary, size_t binary_bytes, gb_backend_kernel *loaded)
{
    const char *symbol = NULL;
    const char *image = NULL;
    GBI_CUDA_TRY(open_binary(device->host, kernel->source, binary, binary_bytes, &symbol, &image));
    CUstreamCaptureMode mode;
    GBI_CUDA_TRY(gbi_cuda_enter(device, &mode));
    const gb_status status = load_function(device, kernel, symbol, image, loaded);
    gbi_cuda_leave(device, mode);
    return gbi_cuda_confirm(device, status);
}

gb_status gbi_cuda_load(void *opaque, const gb_backend_source *source, const void *binary,
                        size_t binary_bytes, gb_backend_kernel *loaded)
{
    const gbi_cuda_device *device = opaque;
    *loaded = (gb_backend_kernel){0};
    GBI_CUDA_TRY(gbi_cuda_admit(device));
    gbi_cuda_kernel *kernel = device->host->allocate(sizeof *kernel);
    if (kernel == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    kernel->source = source;
    if (source->variant->kind != GB_VARIANT_HOST_FUNCTION) {
        const gb_status status = load_binary(device, kernel, binary, binary_bytes, loaded);
        if (status != GB_OK) {
            gbi_cuda_unload(opaque, kernel);
            return status;
        }
    }
    loaded->kernel = kernel;
    return GB_OK;
}

void gbi_cuda_unload(void *opaque, void *loaded)
{
    const gbi_cuda_device *device = opaque;
    gbi_cuda_kernel *kernel = loaded;
    CUstreamCaptureMode mode;
    if (kernel->module != NULL && gbi_cuda_enter(device, &mode) == GB_OK) {
        device->cuda->ModuleUnload(kernel->module);
        gbi_cuda_leave(device, mode);
    }
    device->host->free(kernel);
}
