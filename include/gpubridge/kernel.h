/* The catalog: kernels by ID, each a signature and one or more variants. docs/kernels.md shows how
 * to write each kind of variant. */
#ifndef GPUBRIDGE_KERNEL_H
#define GPUBRIDGE_KERNEL_H

#include <gpubridge/launch.h>

GB_BEGIN_C

/* An ID is 1 to this many letters, digits and characters of "_-./". */
#define GB_MAX_ID_LENGTH 127

/* An argument as a running kernel sees it. Its size is frozen. */
typedef struct gb_value {
    /* A buffer's first byte, in the device's address space where it has one (not on OpenCL), or the
     * host address of a value. Aligned for the parameter's type. NULL for local memory. */
    void *data;
    uint64_t size_bytes;
    void *handle;          /* the cl_mem or VkBuffer that holds a buffer */
    uint64_t offset_bytes; /* where the buffer starts in `handle` */
} gb_value;

/* What a C function or a host function is called with. */
typedef struct gb_call {
    uint32_t struct_size;
    uint32_t arg_count;
    const gb_value *args;
    uint64_t begin[3]; /* this call's work items: begin[d] <= id < end[d] */
    uint64_t end[3];
    uint64_t size[3]; /* the whole launch's */
    void *user;       /* the kernel's */
    void *stream;     /* for a host function: a CUstream, cl_command_queue or VkCommandBuffer */
    void *context;    /* for a host function: a CUcontext (current), cl_context or VkDevice */
    /* For a C function with GB_VARIANT_TAKES_GRID. `begin` is a multiple of the local size. */
    uint32_t local[3];
    uint32_t dimensions;
    /* On the CPU: gb_fail, for GB_VARIANT_C_SOURCE, which is not linked to the library. */
    gb_status (*fail)(gb_status status, const char *format, ...) GB_PRINTF(2);
} gb_call;

/* Anything but GB_OK fails the launch; gb_fail gives the reason. It must not wait for the runtime.
 */
typedef gb_status (*gb_kernel_function)(const gb_call *call);

typedef enum gb_variant_kind {
    /* A C function over part of the range, called from several threads at once. For the CPU. */
    GB_VARIANT_C_FUNCTION = 1,
    /* A function called once a launch, which puts its own work on the backend's native stream. */
    GB_VARIANT_HOST_FUNCTION = 2,
    GB_VARIANT_CUDA_C = 3,
    GB_VARIANT_PTX = 4,
    GB_VARIANT_OPENCL_C = 5,
    GB_VARIANT_GLSL = 6,
    GB_VARIANT_SPIRV = 7,
    /* OpenCL C 1.2 for every backend (docs/language.md). Any other variant that a device can take
     * comes first. Its source sets its flags and local size. A kernel has one at most. */
    GB_VARIANT_PORTABLE = 8,
    /* C that defines a gb_kernel_function, for the CPU to compile with the system's compiler. */
    GB_VARIANT_C_SOURCE = 9
} gb_variant_kind;

enum gb_variant_flags {
    /* The code takes a gb_grid after its declared parameters, adds `first_group` to its group ID,
     * and skips work items past `size`. It can then run any count in full groups, and be cut into
     * slices. Without this flag the local size must divide the global size. */
    GB_VARIANT_TAKES_GRID = 1U << 0,
    /* With the above: the local size must divide the global size all the same, as barriers need. */
    GB_VARIANT_NEEDS_WHOLE_GROUPS = 1U << 1,
    /* With the first: a local size that the runtime chooses divides the global size. */
    GB_VARIANT_PREFERS_WHOLE_GROUPS = 1U << 2,
    /* For a host function: calling it again for the same launch does no harm, so a launch that it
     * has run can be retried or replayed. Every other kind of variant is taken to be so. */
    GB_VARIANT_REPEATABLE = 1U << 3
};

/* Where a slice stands in its launch. CUDA C, OpenCL C and GLSL sources find it defined, along with
 * gb_group_id(grid, dimension) and gb_global_id(grid, dimension). Its size is frozen. */
typedef struct gb_grid {
    uint64_t size[3];
    uint32_t first_group[3];
    uint32_t dimensions;
} gb_grid;

typedef struct gb_variant_desc {
    uint32_t struct_size;
    gb_variant_kind kind;
    uint32_t flags; /* gb_variant_flags */
    /* The only local size that the code works with. All 0: any. For a C function, the range is cut
     * only at multiples of it. */
    uint32_t local[3];
    /* With GB_VARIANT_TAKES_GRID: each thread does this many work items in the first dimension, so
     * that many times fewer groups are started. 0: one. */
    uint32_t items_per_thread;
    const char *backend; /* the only backend to use it. Required for a host function */
    gb_kernel_function function;
    const void *code;  /* source or binary; copied */
    size_t code_bytes; /* 0: `code` is a string */
    /* The function's name in `code`. NULL: the ID; or "main" on Vulkan; or, in portable source with
     * just one kernel, that one. */
    const char *entry;
    const char *options; /* for the compiler, separated by spaces */
    /* For portable source: the path that messages name and that includes are found beside. If
     * `code` is NULL, the file is read, at registration. NULL: messages name the ID. */
    const char *file;
    uint64_t capabilities; /* the gb_capability bits that a device needs to take this variant */
} gb_variant_desc;

/* Checks a launch's arguments against each other, once their types have been checked, and sets the
 * range if its `dimensions` is 0. A number is in `as` even if it was passed as bytes. Each buffer
 * comes with GB_ARG_PREFIX and its `size_bytes`, which the function may lower to the part that the
 * launch touches; it changes nothing else in `args`. It runs on the launching thread, and a failure
 * refuses the launch. */
typedef gb_status (*gb_shape_function)(void *user, gb_arg *args, gb_range *range);

/* Records the launches that make up one launch of a plan (plan.h). It runs on the launching thread,
 * after the shape function; a failure refuses the launch, and none of its steps run. Buffers come
 * without GB_ARG_OVERWRITE, so `args` can be passed on to any step. A plan that went
 * whole to a cluster's worker is recorded again, on a thread of the runtime's, if the CPU must take
 * it over. */
typedef gb_status (*gb_plan_function)(void *user, gb_plan *plan, const gb_arg *args,
                                      const gb_range *range);

enum gb_kernel_flags {
    /* Keep the kernel out of the catalog: only its handle reaches it. For the steps of a plan. */
    GB_KERNEL_PRIVATE = 1U << 0,
    /* It stays within its buffers and ends, whatever its arguments. So it is never suspected of a
     * device's fault or hang, and may be retried on the CPU after one. */
    GB_KERNEL_TRUSTED = 1U << 1,
    /* It has a signature and no code, and runs on devices that know its ID: a cluster's workers.
     * Its last parameters may be optional. A launch may leave the range for the device to work out.
     */
    GB_KERNEL_BY_ID = 1U << 2
};

typedef struct gb_kernel_desc {
    uint32_t struct_size;
    uint32_t flags; /* gb_kernel_flags */
    const char *id;
    /* Parameters as in C: "float a, const float *x, float *y". A `const` pointer is read, an `out`
     * pointer is overwritten, and any other is read and written. `local` marks local memory. Types
     * are OpenCL C's scalars and vectors, <stdint.h>'s, `void` behind a pointer, and
     * `struct[BYTES]`. A plan's last parameters may start with `optional`, and a launch can then
     * leave them out (gb_arg_is_given). NULL: those of the portable variant, or else none. */
    const char *signature;
    const char *summary; /* a line for listings */
    /* A device runs the first variant that its backend can take. A plan has none. */
    const gb_variant_desc *const *variants;
    size_t variant_count;
    gb_plan_function plan;
    gb_shape_function shape;
    /* Given to the kernel's functions. A replay can call them after their launch has finished, so
     * it must last until `release_user` is called, or else as long as the runtime. */
    void *user;
    /* Called once, on any thread, when none of those can be called again; not called if
     * registration fails. It may release handles. */
    void (*release_user)(void *user);
    uint64_t capabilities; /* for a plan: the gb_capability bits that a device needs to run it */
} gb_kernel_desc;

#ifndef __cplusplus
/* Fills `variants` and `variant_count` in a descriptor (C only):
 * GB_VARIANTS(GB_DESC(gb_variant_desc, ...), GB_DESC(gb_variant_desc, ...)). */
#define GB_VARIANTS(...)                                                                           \
    .variants = (const gb_variant_desc *const[]){__VA_ARGS__},                                     \
    .variant_count = sizeof((const void *const[]){__VA_ARGS__}) / sizeof(void *)
#endif

/* The strings in both infos last as long as the kernel's handle. */
typedef struct gb_kernel_info {
    uint32_t struct_size;
    uint32_t param_count;
    const char *id;
    const char *signature; /* in a standard spelling */
    const char *summary;
    uint32_t variant_kinds; /* 1 << kind for each gb_variant_kind that it has; 0 for a plan */
    bool has_own_range;     /* it has a shape or plan function */
} gb_kernel_info;

typedef struct gb_param_info {
    uint32_t struct_size;
    gb_arg_kind kind;
    const char *name;
    gb_type type;        /* of the value, or of what the pointer points to */
    uint32_t lanes;      /* 4 for a float4, 1 for a scalar */
    uint32_t size_bytes; /* of the value, or of one element */
    gb_access access;    /* for a buffer */
    bool is_optional;
} gb_param_info;

/* Adds a kernel to the catalog, copying all but `user`. Portable source is checked now. Any
 * source is compiled when a device first needs it. `kernel` may be NULL; otherwise it gets a handle
 * for the caller to release. */
GB_API gb_status gb_kernel_register(gb_runtime *runtime, const gb_kernel_desc *desc,
                                    gb_kernel **kernel);

/* Shorthand for a kernel with only a portable variant. */
GB_API gb_status gb_kernel_register_source(gb_runtime *runtime, const char *id, const char *source);

/* Looks an ID up in the catalog, and gives a handle for the caller to release. */
GB_API gb_status gb_kernel_find(gb_runtime *runtime, const char *id, gb_kernel **kernel);

/* Calls `visit` for each kernel in the catalog, in order of ID. The handle is lent for that call,
 * which may call into the runtime. */
GB_API gb_status gb_kernel_list(gb_runtime *runtime, void (*visit)(void *user, gb_kernel *kernel),
                                void *user);

/* Frees the ID for another kernel. Handles and launches of this one go on working. */
GB_API gb_status gb_kernel_remove(gb_runtime *runtime, const char *id);

/* Compiles and loads the kernel now on each usable device that `selector` (NULL: "auto") matches
 * and that it has a variant for. It blocks. GB_ERROR_COMPILE comes with the compiler's log. For a
 * built-in it prepares the steps that small and large launches take. Another plan's steps are not
 * known: launch it once to prepare them. */
GB_API gb_status gb_kernel_prepare(gb_kernel *kernel, const char *selector);

/* Describe the kernel, and one of its `param_count` parameters, numbered from 0. */
GB_API gb_status gb_kernel_get_info(const gb_kernel *kernel, gb_kernel_info *info);
GB_API gb_status gb_kernel_get_param(const gb_kernel *kernel, size_t index, gb_param_info *info);

/* Gives up the handle. The kernel stays in the catalog, and its launches go on. NULL is ignored. */
GB_API void gb_kernel_release(gb_kernel *kernel);

GB_END_C

#endif
