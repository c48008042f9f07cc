/* Asks the driver about a kernel's parameters, and holds them against the signature. */
#include "compile.h"

#include <stdlib.h>
#include <string.h>

static const char *const type_names[] = {
    [GB_TYPE_I8] = "char",    [GB_TYPE_U8] = "uchar",  [GB_TYPE_I16] = "short",
    [GB_TYPE_U16] = "ushort", [GB_TYPE_I32] = "int",   [GB_TYPE_U32] = "uint",
    [GB_TYPE_I64] = "long",   [GB_TYPE_U64] = "ulong", [GB_TYPE_F32] = "float",
    [GB_TYPE_F64] = "double",
};

/* What "uint4*" or "float" is made of. GB_TYPE_BYTES for a struct, a typedef, `half` or `void`. */
static gb_type number_type(const char *name, uint32_t *lanes)
{
    for (int type = GB_TYPE_I8; type <= GB_TYPE_F64; type++) {
        const size_t length = strlen(type_names[type]);
        if (strncmp(name, type_names[type], length) == 0) {
            char *rest = NULL;
            const unsigned long count = strtoul(name + length, &rest, 10);
            *lanes = count != 0 ? (uint32_t)count : 1;
            if (rest[strspn(rest, " *")] == '\0') {
                return (gb_type)type;
            }
        }
    }
    return GB_TYPE_BYTES;
}

static gb_arg_kind kind_of(const gbi_cl_param *param)
{
    return param->space == CL_KERNEL_ARG_ADDRESS_PRIVATE ? GB_ARG_VALUE
           : param->space == CL_KERNEL_ARG_ADDRESS_LOCAL ? GB_ARG_LOCAL
                                                         : GB_ARG_BUFFER;
}

static const char *kind_words(gb_arg_kind kind)
{
    return kind == GB_ARG_VALUE ? "a value" : kind == GB_ARG_LOCAL ? "local memory" : "a buffer";
}

static gb_status compare(const gb_host *host, const gb_backend_source *source, uint32_t index,
                         const gbi_cl_param *param)
{
    const gb_backend_param *declared = &source->params[index];
    if (kind_of(param) != declared->kind) {
        return host->fail(GB_ERROR_COMPILE,
                          "%s: parameter %u, `%s`, is %s in the signature and %s in the OpenCL C",
                          source->id, index, declared->name, kind_words(declared->kind),
                          kind_words(kind_of(param)));
    }
    uint32_t lanes = 0;
    const gb_type type = number_type(param->type, &lanes);
    if (type != GB_TYPE_BYTES && declared->type != GB_TYPE_BYTES &&
        (type != declared->type || lanes != declared->lanes)) {
        return host->fail(GB_ERROR_COMPILE,
                          "%s: parameter %u, `%s`, is %s%.0u%s in the signature and %s in the "
                          "OpenCL C",
                          source->id, index, declared->name, type_names[declared->type],
                          declared->lanes > 1 ? declared->lanes : 0,
                          declared->kind == GB_ARG_VALUE ? "" : "*", param->type);
    }
    return GB_OK;
}

/* Not every driver checks the size of a struct argument, so the compiler is asked. */
static gb_status check_sizes(gbi_cl_device *device, const gb_backend_source *source,
                             const char *text, const gbi_cl_outline *outline)
{
    const gb_host *host = device->host;
    gbi_cl_text checked = {.host = host};
    for (uint32_t i = 0; i < source->param_count; i++) {
        const gb_backend_param *declared = &source->params[i];
        const char *type = outline->params[i].type;
        uint32_t lanes = 0;
        if (declared->kind == GB_ARG_VALUE &&
            (declared->type == GB_TYPE_BYTES || number_type(type, &lanes) == GB_TYPE_BYTES)) {
            gbi_cl_text_print(&checked,
                              "%stypedef char %s_is_%u_bytes_in_the_signature"
                              "[sizeof(%s) == %u ? 1 : -1];\n",
                              checked.length == 0 ? text : "", outline->params[i].name,
                              declared->size_bytes, type, declared->size_bytes);
        }
    }
    gb_status status = checked.failed ? GB_ERROR_OUT_OF_MEMORY : GB_OK;
    if (status == GB_OK && checked.length != 0) {
        cl_kernel kernel = NULL;
        status = gbi_cl_build_text(device, source, checked.data, source->variant->entry, &kernel);
        if (status == GB_OK) {
            device->cl->ReleaseKernel(kernel);
        } else if (status == GB_ERROR_COMPILE) {
            host->fail(status, "a parameter's size disagrees with the signature: %s",
                       host->last_error());
        }
    }
    host->free(checked.data);
    return status;
}

static gb_status read_param(gbi_cl_device *device, const gb_backend_source *source,
                            cl_kernel kernel, cl_uint index, gbi_cl_param *param)
{
    cl_kernel_arg_access_qualifier access = CL_KERNEL_ARG_ACCESS_NONE;
    const struct {
        cl_kernel_arg_info what;
        size_t size_bytes;
        void *value;
    } queries[] = {
        {CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof param->space, &param->space},
        {CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof access, &access},
        {CL_KERNEL_ARG_NAME, sizeof param->name, param->name},
        {CL_KERNEL_ARG_TYPE_NAME, sizeof param->type, param->type},
    };
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++) {
        const cl_int error = device->cl->GetKernelArgInfo(
            kernel, index, queries[i].what, queries[i].size_bytes, queries[i].value, NULL);
        GBI_CL_TRY(gbi_cl_check(device, error, "reading an OpenCL kernel's parameters"));
    }
    /* Only images and pipes have an access qualifier. */
    if (access != CL_KERNEL_ARG_ACCESS_NONE || strcmp(param->type, "sampler_t") == 0) {
        return device->host->fail(GB_ERROR_COMPILE,
                                  "%s: `%s` has the type %s, which no signature can describe",
                                  source->id, param->name, param->type);
    }
    return GB_OK;
}

static gb_status read_limits(gbi_cl_device *device, cl_kernel kernel, gbi_cl_outline *outline)
{
    size_t max_local_size = 0;
    size_t local[3] = {0};
    cl_ulong local_memory_bytes = 0;
    cl_int error = device->cl->GetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof(cl_uint),
                                             &outline->param_count, NULL);
#define ASK(what, value)                                                                           \
    error = error ? error                                                                          \
                  : device->cl->GetKernelWorkGroupInfo(kernel, device->id, what, sizeof(value),    \
                                                       &(value), NULL)
    ASK(CL_KERNEL_WORK_GROUP_SIZE, max_local_size);
    ASK(CL_KERNEL_COMPILE_WORK_GROUP_SIZE, local);
    ASK(CL_KERNEL_LOCAL_MEM_SIZE, local_memory_bytes);
    outline->limits = (gb_backend_kernel){
        .max_local_size = (uint32_t)max_local_size,
        .local = {(uint32_t)local[0], (uint32_t)local[1], (uint32_t)local[2]},
        .local_memory_bytes = (uint32_t)local_memory_bytes,
    };
    return gbi_cl_check(device, error, "reading an OpenCL kernel's limits");
}

gb_status gbi_cl_check_params(gbi_cl_device *device, const gb_backend_source *source,
                              const char *text, cl_kernel kernel, gbi_cl_outline *outline)
{
    const gb_host *host = device->host;
    const bool takes_grid = gbi_cl_takes_grid(source);
    GBI_CL_TRY(read_limits(device, kernel, outline));
    if (outline->param_count != source->param_count + takes_grid) {
        return host->fail(GB_ERROR_COMPILE,
                          "%s: the OpenCL C has %u parameters and the signature has %u; a last "
                          "gb_grid goes with GB_VARIANT_TAKES_GRID, which is %s",
                          source->id, outline->param_count, source->param_count,
                          takes_grid ? "set" : "not set");
    }
    for (uint32_t i = 0; i < outline->param_count; i++) {
        gbi_cl_param *param = &outline->params[i];
        GBI_CL_TRY(read_param(device, source, kernel, i, param));
        if (i < source->param_count) {
            GBI_CL_TRY(compare(host, source, i, param));
        } else if (strcmp(param->type, "gb_grid") != 0 &&
                   strcmp(param->type, "struct gb_grid") != 0) {
            return host->fail(GB_ERROR_COMPILE,
                              "%s: with GB_VARIANT_TAKES_GRID the last parameter must be a "
                              "gb_grid, and `%s` is %s",
                              source->id, param->name, param->type);
        }
    }
    return check_sizes(device, source, text, outline);
}
