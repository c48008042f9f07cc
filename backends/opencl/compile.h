/* From OpenCL C to a checked kernel, and from there to bytes that outlast the process. */
#ifndef GBI_OPENCL_COMPILE_H
#define GBI_OPENCL_COMPILE_H

#include "device.h"
#include "text.h"

/* The kernel in a shifted source (gbi_cl_write_shifted). */
#define GBI_CL_SHIFTED_ENTRY "gb_shifted"

/* A parameter as the driver saw it. */
typedef struct gbi_cl_param {
    cl_kernel_arg_address_qualifier space;
    char name[256];
    char type[256];
} gbi_cl_param;

/* What the driver says of a kernel that it built from source. */
typedef struct gbi_cl_outline {
    gbi_cl_param params[GB_MAX_ARGS + 1];
    uint32_t param_count; /* the gb_grid included */
    gb_backend_kernel limits;
    bool has_local_variables; /* or may have, on a driver that leaves them out of `limits` */
} gbi_cl_outline;

/* The parts of what `compile` gave, pointing into it. */
typedef struct gbi_cl_binary {
    gb_backend_kernel limits;
    const unsigned char *program;
    size_t program_bytes;
    const char *shifted; /* with its 0; "" when the kernel has no shifted form */
    size_t shifted_bytes;
} gbi_cl_binary;

static inline bool gbi_cl_takes_grid(const gb_backend_source *source)
{
    return (source->variant->flags & GB_VARIANT_TAKES_GRID) != 0;
}

/* ---- compile.c ---- */

gb_status gbi_cl_compile(void *opaque, const gb_backend_source *source, void **binary,
                         size_t *binary_bytes);
gb_status gbi_cl_describe_compiler(void *opaque, gb_variant_kind kind, char *text, size_t capacity);
gb_status gbi_cl_unpack(gbi_cl_device *device, const gb_backend_source *source, const void *bytes,
                        size_t size_bytes, gbi_cl_binary *binary);

/* Each gives a kernel that holds the only reference to its program. */
gb_status gbi_cl_build_text(gbi_cl_device *device, const gb_backend_source *source,
                            const char *text, const char *entry, cl_kernel *kernel);
gb_status gbi_cl_build_binary(gbi_cl_device *device, const gb_backend_source *source,
                              const gbi_cl_binary *binary, cl_kernel *kernel);

/* ---- params.c ---- */

/* Fills `outline`, and refuses a kernel whose parameters disagree with the signature. The kernel
 * was built from `text`. */
gb_status gbi_cl_check_params(gbi_cl_device *device, const gb_backend_source *source,
                              const char *text, cl_kernel kernel, gbi_cl_outline *outline);

/* ---- shift.c ---- */

/* Whether the text defines the kernel, and seems to declare a `local` variable in its body or in a
 * macro that it may use. */
bool gbi_cl_shows_local_variables(const char *text, const char *entry);

/* Turns `text` into a source whose GBI_CL_SHIFTED_ENTRY takes, after the kernel's own parameters, a
 * ulong for each buffer: the bytes to add to its pointer. It adds nothing to `shifted` when it
 * cannot do that soundly. */
void gbi_cl_write_shifted(gbi_cl_text *shifted, const char *text, const char *entry,
                          const gbi_cl_outline *outline);

#endif
