/* Launches: running a kernel over a range of work items. */
#ifndef GPUBRIDGE_LAUNCH_H
#define GPUBRIDGE_LAUNCH_H

#include <gpubridge/status.h>
#include <gpubridge/tenant.h>
#include <gpubridge/trace.h>

#ifdef __cplusplus
#include <initializer_list>
#endif

GB_BEGIN_C

/* The most arguments that a kernel takes, and the most bytes that they come to. A buffer counts as
 * 8 bytes. */
#define GB_MAX_ARGS 32
#define GB_MAX_ARG_BYTES 1024

/* The work items of a launch. Its size is frozen. */
typedef struct gb_range {
    uint64_t global[3];  /* work items in each dimension; a 0 makes an empty launch */
    uint32_t local[3];   /* work items in a group. All 0: the runtime chooses; otherwise 0 is 1 */
    uint32_t dimensions; /* 1 to 3. 0: the kernel works out its own range */
} gb_range;

/* For a kernel that works out its own range, as the built-ins do. */
static inline gb_range gb_range_auto(void)
{
    gb_range range = {{0, 0, 0}, {0, 0, 0}, 0};
    return range;
}

/* `x` work items, in groups of the runtime's choosing. */
static inline gb_range gb_range_1d(uint64_t x)
{
    gb_range range = {{x, 1, 1}, {0, 0, 0}, 1};
    return range;
}

/* `x` by `y` work items, in groups of the runtime's choosing. */
static inline gb_range gb_range_2d(uint64_t x, uint64_t y)
{
    gb_range range = {{x, y, 1}, {0, 0, 0}, 2};
    return range;
}

/* `x` by `y` by `z` work items, in groups of the runtime's choosing. */
static inline gb_range gb_range_3d(uint64_t x, uint64_t y, uint64_t z)
{
    gb_range range = {{x, y, z}, {0, 0, 0}, 3};
    return range;
}

typedef enum gb_type {
    GB_TYPE_BYTES = 0, /* a struct, or what a `void *` points to */
    GB_TYPE_I8 = 1,
    GB_TYPE_U8 = 2,
    GB_TYPE_I16 = 3,
    GB_TYPE_U16 = 4,
    GB_TYPE_I32 = 5,
    GB_TYPE_U32 = 6,
    GB_TYPE_I64 = 7,
    GB_TYPE_U64 = 8,
    GB_TYPE_F32 = 9,
    GB_TYPE_F64 = 10
} gb_type;

typedef enum gb_arg_kind {
    GB_ARG_VALUE = 1,
    GB_ARG_BUFFER = 2,
    GB_ARG_LOCAL = 3 /* memory that the work items of one group share */
} gb_arg_kind;

enum gb_arg_flags {
    GB_ARG_OVERWRITE = 1U << 0, /* the launch writes all of the buffer and reads none of it first */
    GB_ARG_PREFIX = 1U << 1     /* the argument is only the first `size_bytes` of the buffer */
};

/* One argument; the gb_arg_* functions make them. Its size is frozen. */
typedef struct gb_arg {
    uint16_t kind;  /* gb_arg_kind */
    uint16_t type;  /* gb_type, for a value */
    uint32_t flags; /* gb_arg_flags */
    uint64_t size_bytes;
    union {
        uint64_t u64;
        int64_t i64;
        uint32_t u32;
        int32_t i32;
        uint16_t u16;
        int16_t i16;
        uint8_t u8;
        int8_t i8;
        float f32;
        double f64;
        const void *bytes;
        gb_buffer *buffer;
    } as;
    uint64_t reserved; /* 0 */
} gb_arg;

/* Whether there is an argument for an `optional` parameter. One that was left out is all zeros, and
 * passing such an argument is the same as leaving it out. */
static inline bool gb_arg_is_given(gb_arg arg)
{
    return arg.kind != 0;
}

/* gb_arg_i8 ... gb_arg_f64: a number, which must have its parameter's exact type. */
#define GB_DEFINE_NUMBER_ARG(member, c_type, tag)                                                  \
    static inline gb_arg gb_arg_##member(c_type value)                                             \
    {                                                                                              \
        gb_arg arg = {GB_ARG_VALUE, tag, 0, sizeof value, {0}, 0};                                 \
        arg.as.member = value;                                                                     \
        return arg;                                                                                \
    }
GB_DEFINE_NUMBER_ARG(i8, int8_t, GB_TYPE_I8)
GB_DEFINE_NUMBER_ARG(u8, uint8_t, GB_TYPE_U8)
GB_DEFINE_NUMBER_ARG(i16, int16_t, GB_TYPE_I16)
GB_DEFINE_NUMBER_ARG(u16, uint16_t, GB_TYPE_U16)
GB_DEFINE_NUMBER_ARG(i32, int32_t, GB_TYPE_I32)
GB_DEFINE_NUMBER_ARG(u32, uint32_t, GB_TYPE_U32)
GB_DEFINE_NUMBER_ARG(i64, int64_t, GB_TYPE_I64)
GB_DEFINE_NUMBER_ARG(u64, uint64_t, GB_TYPE_U64)
GB_DEFINE_NUMBER_ARG(f32, float, GB_TYPE_F32)
GB_DEFINE_NUMBER_ARG(f64, double, GB_TYPE_F64)
#undef GB_DEFINE_NUMBER_ARG

/* Any value of its parameter's exact size: a vector or a struct. It is copied at submission. */
static inline gb_arg gb_arg_bytes(const void *bytes, size_t size_bytes)
{
    gb_arg arg = {GB_ARG_VALUE, GB_TYPE_BYTES, 0, size_bytes, {0}, 0};
    arg.as.bytes = bytes;
    return arg;
}

/* A buffer, for a pointer parameter. The signature says whether the launch writes to it. */
static inline gb_arg gb_arg_buffer(gb_buffer *buffer)
{
    gb_arg arg = {GB_ARG_BUFFER, GB_TYPE_BYTES, 0, 0, {0}, 0};
    arg.as.buffer = buffer;
    return arg;
}

/* A buffer that the launch overwrites, so that its old contents need not be copied or zeroed. */
static inline gb_arg gb_arg_output(gb_buffer *buffer)
{
    gb_arg arg = gb_arg_buffer(buffer);
    arg.flags = GB_ARG_OVERWRITE;
    return arg;
}

/* That many bytes for each group, for a `local` pointer parameter. */
static inline gb_arg gb_arg_local(size_t size_bytes)
{
    gb_arg arg = {GB_ARG_LOCAL, GB_TYPE_BYTES, 0, size_bytes, {0}, 0};
    return arg;
}

/* Stands for the two parameters `args, arg_count`. Each argument is evaluated once. */
#ifdef __cplusplus
#define GB_ARGS(...)                                                                               \
    std::initializer_list<gb_arg>{__VA_ARGS__}.begin(),                                            \
        std::initializer_list<gb_arg>::size_type(sizeof(gb_count_args_({__VA_ARGS__})))
extern "C++" template <size_t Count> char (&gb_count_args_(const gb_arg (&)[Count]))[Count];
#else
#define GB_ARGS(...)                                                                               \
    (const gb_arg[]){__VA_ARGS__}, sizeof((const gb_arg[]){__VA_ARGS__}) / sizeof(gb_arg)
#endif

enum gb_launch_flags {
    /* Return when the launch has finished, with its status. */
    GB_LAUNCH_WAIT = 1U << 0,
    /* For event loops: run no kernel and call no driver on this thread, and give GB_ERROR_BUSY
     * rather than wait when `placement.max_pending` launches are pending. */
    GB_LAUNCH_NO_BLOCK = 1U << 1,
    /* Use the CPU, if policy allows, when no device that `device` matches can take the work. */
    GB_LAUNCH_FALLBACK = 1U << 2,
    /* All or nothing, for a plan, a split launch or a replay as a whole. Unless it ends with GB_OK
     * its buffers are as they were before it, and later work on them goes on from there. */
    GB_LAUNCH_TRANSACTIONAL = 1U << 3
};

enum gb_retry_flags {
    /* Once it has failed on a device, it goes on to no other. */
    GB_RETRY_SAME_DEVICE = 1U << 0,
    /* It does go on, whatever `retry.other_devices` says. */
    GB_RETRY_OTHER_DEVICES = 1U << 1
};

/* What is done about a failure that is not the caller's mistake. A 0 leaves that part to the
 * policy's `retry` keys. One attempt and GB_RETRY_SAME_DEVICE is no retry at all. */
typedef struct gb_retry_rule {
    uint32_t struct_size;
    uint32_t flags;      /* gb_retry_flags */
    uint32_t attempts;   /* on each device, the first included */
    uint64_t backoff_ns; /* before the second attempt; it doubles for each one after */
} gb_retry_rule;

typedef struct gb_launch_desc {
    uint32_t struct_size;
    uint32_t flags; /* gb_launch_flags */
    gb_range range;
    /* A selector (device.h): the work runs there or fails. NULL or "auto": where policy allows and
     * it should finish first. */
    const char *device;
    /* If it has not finished this long after the call, retries included, it ends as by
     * gb_event_cancel, with GB_ERROR_TIMEOUT. 0 or GB_WAIT_FOREVER: no limit. */
    uint64_t timeout_ns;
    const gb_retry_rule *retry; /* NULL: the policy's */
    /* Unfinished launches that it depends on are raised to this, or it would wait at theirs. */
    gb_priority priority;
    const char *tenant; /* NULL: `sharing.tenant` */
    /* Optional, and copied. Its spans, and those of the copies and compiles that it causes, are
     * children of this. */
    const gb_trace_context *trace;
} gb_launch_desc;

/* Submits a launch. It runs after all earlier work that shares bytes with it, where one of the two
 * writes. Tiny work may run on the calling thread before the call returns.
 *
 * `desc` may be NULL for a kernel that works out its own range. `event` may be NULL; otherwise it
 * gets an event for the caller to release. A launch that is refused changes nothing. One that fails
 * later leaves errors in place of its outputs, and fails the work that reads them, unless it has
 * GB_LAUNCH_TRANSACTIONAL. */
GB_API gb_status gb_launch(gb_kernel *kernel, const gb_launch_desc *desc, const gb_arg *args,
                           size_t arg_count, gb_event **event);

/* Shorthand: looks `id` up, launches it with automatic placement, and waits. */
GB_API gb_status gb_run(gb_runtime *runtime, const char *id, gb_range range, const gb_arg *args,
                        size_t arg_count);

GB_END_C

#endif
