/* Builds OpenCL programs, and packs a checked one into bytes for `load`. */
#include "compile.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char gbi_cl_prelude[];
extern const char gbi_cl_probe[];

/* What `compile` gives is this, the driver's binary, and the shifted source. The limits travel with
 * it because a driver need not know as much of a binary as it does of source. */
typedef struct header {
    uint64_t checksum; /* of all that follows: drivers crash on a damaged binary */
    uint64_t program_bytes;
    uint32_t max_local_size;
    uint32_t local[3];
    uint32_t local_memory_bytes;
    uint32_t unused;
} header;

/* Change it with the layout above, the shifted form, or the options that every build gets. */
#define HASH_SEED UINT64_C(0xcbf29ce484222326)

/* FNV-1a. */
static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size_bytes)
{
    for (size_t i = 0; i < size_bytes; i++) {
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    }
    return hash;
}

static uint64_t checksum(const unsigned char *packed, size_t size_bytes)
{
    return hash_bytes(HASH_SEED, packed + sizeof(uint64_t), size_bytes - sizeof(uint64_t));
}

static gb_status fail_with_log(gbi_cl_device *device, const gb_backend_source *source,
                               cl_program program, cl_int error)
{
    const gb_host *host = device->host;
    size_t log_bytes = 0;
    device->cl->GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &log_bytes);
    char *log = host->allocate(log_bytes + 1);
    if (log == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    device->cl->GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, log_bytes, log,
                                    NULL);
    for (size_t length = strlen(log); length > 0 && log[length - 1] == '\n'; length--) {
        log[length - 1] = '\0';
    }
    if (error == CL_INVALID_BUILD_OPTIONS) {
        host->fail(GB_ERROR_COMPILE, "%s: the OpenCL compiler refuses the options \"%s\":\n%s",
                   source->id, source->variant->options, log);
    } else {
        host->fail(GB_ERROR_COMPILE, "%s does not compile as OpenCL C:\n%s", source->id, log);
    }
    host->free(log);
    return GB_ERROR_COMPILE;
}

static gb_status build(gbi_cl_device *device, const gb_backend_source *source, cl_program program)
{
    /* Compilers made from clang print their count of warnings on the application's stderr. */
    const char *own = source->variant->options;
    gbi_cl_text options = {.host = device->host};
    gbi_cl_text_print(&options, "-cl-kernel-arg-info%s%s%s", strstr(own, "-Werror") ? "" : " -w",
                      *own != '\0' ? " " : "", own);
    /* A device of version 3 need not take OpenCL C 2.0, so such code leaves the choice open. */
    if (strstr(own, "-DGB_C11_ATOMICS") != NULL) {
        gbi_cl_text_print(&options, " -cl-std=CL%s", device->is_version_3 ? "3.0" : "2.0");
    }
    if (options.failed) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    const cl_int error =
        device->cl->BuildProgram(program, 1, &device->id, options.data, NULL, NULL);
    device->host->free(options.data);
    if (error == CL_BUILD_PROGRAM_FAILURE || error == CL_INVALID_BUILD_OPTIONS) {
        return fail_with_log(device, source, program, error);
    }
    return gbi_cl_check(device, error, "building an OpenCL program");
}

/* Takes over `program`. */
static gb_status build_kernel(gbi_cl_device *device, const gb_backend_source *source,
                              cl_program program, const char *entry, cl_kernel *kernel)
{
    gb_status status = build(device, source, program);
    if (status == GB_OK) {
        cl_int error = CL_SUCCESS;
        *kernel = device->cl->CreateKernel(program, entry, &error);
        status = error == CL_INVALID_KERNEL_NAME
                     ? device->host->fail(GB_ERROR_COMPILE,
                                          "%s: the OpenCL C has no kernel named `%s`; set the "
                                          "variant's `entry` to the kernel's name",
                                          source->id, entry)
                     : gbi_cl_check(device, error, "creating an OpenCL kernel");
    }
    device->cl->ReleaseProgram(program);
    return status;
}

gb_status gbi_cl_build_text(gbi_cl_device *device, const gb_backend_source *source,
                            const char *text, const char *entry, cl_kernel *kernel)
{
    cl_int error = CL_SUCCESS;
    cl_program program =
        device->cl->CreateProgramWithSource(device->context, 1, &text, NULL, &error);
    GBI_CL_TRY(gbi_cl_check(device, error, "creating an OpenCL program"));
    return build_kernel(device, source, program, entry, kernel);
}

gb_status gbi_cl_build_binary(gbi_cl_device *device, const gb_backend_source *source,
                              const gbi_cl_binary *binary, cl_kernel *kernel)
{
    const unsigned char *bytes = binary->program;
    cl_int error = CL_SUCCESS;
    cl_program program = device->cl->CreateProgramWithBinary(
        device->context, 1, &device->id, &binary->program_bytes, &bytes, NULL, &error);
    GBI_CL_TRY(gbi_cl_check(device, error, "loading an OpenCL binary"));
    return build_kernel(device, source, program, source->variant->entry, kernel);
}

static gb_status pack(gbi_cl_device *device, cl_kernel kernel, const gb_backend_kernel *limits,
                      const char *shifted, void **binary, size_t *binary_bytes)
{
    const gbi_cl_api *cl = device->cl;
    cl_program program = NULL;
    size_t program_bytes = 0;
    cl_int error = cl->GetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
    if (error == CL_SUCCESS) {
        error = cl->GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof program_bytes,
                                   &program_bytes, NULL);
    }
    GBI_CL_TRY(gbi_cl_check(device, error, "sizing an OpenCL binary"));

    const size_t shifted_bytes = strlen(shifted) + 1;
    const size_t size_bytes = sizeof(header) + program_bytes + shifted_bytes;
    header *packed = device->host->allocate(size_bytes);
    if (packed == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    unsigned char *bytes = (unsigned char *)(packed + 1);
    error = cl->GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL);
    if (error != CL_SUCCESS) {
        device->host->free(packed);
        return gbi_cl_check(device, error, "reading an OpenCL binary");
    }
    memcpy(bytes + program_bytes, shifted, shifted_bytes);
    packed->program_bytes = program_bytes;
    packed->max_local_size = limits->max_local_size;
    memcpy(packed->local, limits->local, sizeof packed->local);
    packed->local_memory_bytes = limits->local_memory_bytes;
    packed->checksum = checksum((const unsigned char *)packed, size_bytes);
    *binary = packed;
    *binary_bytes = size_bytes;
    return GB_OK;
}

gb_status gbi_cl_unpack(gbi_cl_device *device, const gb_backend_source *source, const void *bytes,
                        size_t size_bytes, gbi_cl_binary *binary)
{
    header packed = {0};
    if (size_bytes > sizeof packed) {
        memcpy(&packed, bytes, sizeof packed);
    }
    if (size_bytes <= sizeof packed || packed.checksum != checksum(bytes, size_bytes) ||
        packed.program_bytes >= size_bytes - sizeof packed) {
        return device->host->fail(GB_ERROR_COMPILE,
                                  "%s: the compiled OpenCL kernel is damaged; compile it again",
                                  source->id);
    }
    *binary = (gbi_cl_binary){
        .limits = {.max_local_size = packed.max_local_size,
                   .local = {packed.local[0], packed.local[1], packed.local[2]},
                   .local_memory_bytes = packed.local_memory_bytes},
        .program = (const unsigned char *)bytes + sizeof packed,
        .program_bytes = (size_t)packed.program_bytes,
        .shifted = (const char *)bytes + sizeof packed + packed.program_bytes,
        .shifted_bytes = size_bytes - sizeof packed - (size_t)packed.program_bytes,
    };
    return GB_OK;
}

/* PoCL 6 counts no local memory, so there the text is searched. That also finds kernels that have
 * no such variable, and which only a wrapper can shift, so a driver that counts is believed. */
static gb_status find_local_variables(gbi_cl_device *device, const gb_backend_source *source,
                                      const char *text, gbi_cl_outline *outline)
{
    outline->has_local_variables = outline->limits.local_memory_bytes != 0;
    if (outline->has_local_variables ||
        !gbi_cl_shows_local_variables(text, source->variant->entry)) {
        return GB_OK;
    }
    const gb_variant_desc plain = {.options = ""};
    const gb_backend_source probe = {.id = source->id, .variant = &plain};
    cl_kernel kernel = NULL;
    GBI_CL_TRY(gbi_cl_build_text(device, &probe, gbi_cl_probe, "gb_probe", &kernel));
    cl_ulong counted_bytes = 0;
    const cl_int error = device->cl->GetKernelWorkGroupInfo(
        kernel, device->id, CL_KERNEL_LOCAL_MEM_SIZE, sizeof counted_bytes, &counted_bytes, NULL);
    device->cl->ReleaseKernel(kernel);
    outline->has_local_variables = counted_bytes == 0;
    return gbi_cl_check(device, error, "reading an OpenCL kernel's limits");
}

static gb_status check_and_pack(gbi_cl_device *device, const gb_backend_source *source,
                                const char *text, cl_kernel kernel, void **binary,
                                size_t *binary_bytes)
{
    gbi_cl_outline *outline = device->host->allocate(sizeof *outline);
    if (outline == NULL) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    gbi_cl_text shifted = {.host = device->host};
    gb_status status = gbi_cl_check_params(device, source, text, kernel, outline);
    if (status == GB_OK) {
        status = find_local_variables(device, source, text, outline);
    }
    if (status == GB_OK) {
        gbi_cl_write_shifted(&shifted, text, source->variant->entry, outline);
        status = shifted.failed ? GB_ERROR_OUT_OF_MEMORY
                                : pack(device, kernel, &outline->limits,
                                       shifted.data ? shifted.data : "", binary, binary_bytes);
    }
    device->host->free(shifted.data);
    device->host->free(outline);
    return status;
}

gb_status gbi_cl_compile(void *opaque, const gb_backend_source *source, void **binary,
                         size_t *binary_bytes)
{
    gbi_cl_device *device = opaque;
    /* A compiler takes a byte order mark only at the very start, where the prelude now is. */
    const char *code = source->variant->code;
    code += strncmp(code, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    /* Two line ends, since the code may stop in a comment or after a backslash. */
    gbi_cl_text text = {.host = device->host};
    gbi_cl_text_print(&text, "%s#line 1 \"%s\"\n%s\n\n", gbi_cl_prelude, source->id, code);
    if (text.failed) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    cl_kernel kernel = NULL;
    gb_status status =
        gbi_cl_build_text(device, source, text.data, source->variant->entry, &kernel);
    if (status == GB_OK) {
        status = check_and_pack(device, source, text.data, kernel, binary, binary_bytes);
        device->cl->ReleaseKernel(kernel);
    }
    device->host->free(text.data);
    return status;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_bytes(hash, text, strlen(text) + 1);
}

gb_status gbi_cl_describe_compiler(void *opaque, gb_variant_kind kind, char *text, size_t capacity)
{
    static const cl_device_info queries[] = {CL_DEVICE_VENDOR, CL_DEVICE_NAME, CL_DEVICE_VERSION,
                                             CL_DRIVER_VERSION};
    /* Drivers add these to every build's options, or change their target by them. */
    static const char *const variables[] = {"POCL_EXTRA_BUILD_FLAGS", "POCL_LLVM_CPU_NAME",
                                            "POCL_WORK_GROUP_METHOD", "AMD_OCL_BUILD_OPTIONS",
                                            "AMD_OCL_BUILD_OPTIONS_APPEND"};
    (void)kind;
    gbi_cl_device *device = opaque;
    char answer[1024] = "";
    /* PoCL gives the version of its LLVM only here. */
    cl_int error = device->cl->GetPlatformInfo(device->platform, CL_PLATFORM_VERSION,
                                               sizeof answer - 1, answer, NULL);
    uint64_t hash = hash_text(hash_text(HASH_SEED, gbi_cl_prelude), answer);
    for (size_t i = 0; i < sizeof queries / sizeof *queries && error == CL_SUCCESS; i++) {
        error = device->cl->GetDeviceInfo(device->id, queries[i], sizeof answer - 1, answer, NULL);
        hash = hash_text(hash, answer);
    }
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = getenv(variables[i]);
        hash = hash_text(hash, value != NULL ? value : "");
    }
    snprintf(text, capacity, "%016" PRIx64 " OpenCL driver %s", hash, answer);
    return gbi_cl_status(device->host, error, "identifying an OpenCL driver");
}
