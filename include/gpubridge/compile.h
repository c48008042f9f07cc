/* Compiling portable source with no runtime and no device: for build tools and editors.
 * docs/ahead-of-time.md is its guide. */
#ifndef GPUBRIDGE_COMPILE_H
#define GPUBRIDGE_COMPILE_H

#include <gpubridge/handler.h>

GB_BEGIN_C

/* OpenCL C that has been checked. It never changes, so any threads may use one at once. All strings
 * that it gives last until it is destroyed. */
typedef struct gb_source gb_source;

typedef struct gb_source_desc {
    uint32_t struct_size;
    /* The path that messages name and that includes are found beside. If `code` is NULL, the file
     * is read. NULL: messages say "source". */
    const char *file;
    const char *code;
    size_t code_bytes;   /* 0: `code` is a string */
    const char *options; /* as for GB_VARIANT_PORTABLE */
} gb_source_desc;

typedef struct gb_target_desc {
    uint32_t struct_size;
    /* GB_VARIANT_C_SOURCE, _CUDA_C, _GLSL or _OPENCL_C, which the library writes itself; _PTX,
     * which needs the CUDA plugin and NVRTC; or _SPIRV, which needs the Vulkan plugin. */
    gb_variant_kind kind;
    /* For C: GB_CAP_AVX2, GB_CAP_AVX512, or 0 for any processor. The variant then has that
     * capability, and its `options` are the C compiler's flags for it. */
    uint64_t capabilities;
    /* Says which plugins may be loaded, and from where. NULL: the defaults. */
    const gb_policy *policy;
} gb_target_desc;

/* Checks the source and each kernel in it, as registration would. GB_ERROR_COMPILE comes with
 * file:line:column, the line and a caret. The caller destroys the source. */
GB_API gb_status gb_source_create(const gb_source_desc *desc, gb_source **source);

/* Frees the source and its strings. NULL is ignored. */
GB_API void gb_source_destroy(gb_source *source);

/* Kernels are numbered from 0, in the order of their definitions. A kernel's `id` is its name. */
GB_API size_t gb_source_kernel_count(const gb_source *source);
GB_API gb_status gb_source_get_kernel(const gb_source *source, size_t kernel, gb_kernel_info *info);
GB_API gb_status gb_source_get_param(const gb_source *source, size_t kernel, size_t index,
                                     gb_param_info *info);

/* The path of each file that the source included; NULL past the last. */
GB_API const char *gb_source_get_include(const gb_source *source, size_t index);

/* Makes a variant that can be registered, with the kernel's signature, in this process or a later
 * one. Its `code` is followed by a 0. The caller destroys it, and it may outlive the source.
 * GB_ERROR_UNSUPPORTED points at what the target cannot express; GB_ERROR_NOT_FOUND says which
 * plugin or compiler this machine lacks. */
GB_API gb_status gb_source_compile(const gb_source *source, size_t kernel,
                                   const gb_target_desc *target, gb_variant_desc **variant);

/* A source with handlers is an actor type. A handler's `function` comes as NULL. */
GB_API size_t gb_source_handler_count(const gb_source *source);
GB_API gb_status gb_source_get_handler(const gb_source *source, gb_kind kind,
                                       gb_handler_desc *desc);

/* As gb_source_compile, for a type's `variants`. A target may need several, so `index` counts from
 * 0 until `variant` is set to NULL. The kind GB_VARIANT_PORTABLE gives the type's `source`, `file`
 * and `options`, with all includes in place. */
GB_API gb_status gb_source_compile_handlers(const gb_source *source, size_t index,
                                            const gb_target_desc *target,
                                            gb_variant_desc **variant);

/* Only for what those two gave. NULL is ignored. */
GB_API void gb_variant_destroy(gb_variant_desc *variant);

GB_END_C

#endif
