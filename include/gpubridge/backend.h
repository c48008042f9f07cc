/* The interface between the runtime and a backend. docs/backends.md is its guide.
 *
 * EXPERIMENTAL: until it has run on a discrete GPU, this header may change between releases.
 * GB_BACKEND_ABI changes with it, and a plugin of another ABI is refused with a reason.
 *
 * A backend is thin. The runtime checks arguments, orders work, pools memory, stages copies and
 * cuts launches to the device's limits. A hook that fails returns host->fail(class, sentence):
 *
 *   GB_ERROR_INVALID_ARGUMENT, _COMPILE     the caller's mistake; the device is well
 *   GB_ERROR_UNSUPPORTED, _LIMIT            beyond this device, which is well; another may do it
 *   GB_ERROR_OUT_OF_MEMORY                  worth another try with less
 *   GB_ERROR_TRANSIENT, _TIMEOUT, _DRIVER   this work failed; the device may go on
 *   GB_ERROR_DEVICE_LOST                    the device and its memory are gone, and no kernel is to
 *                                           blame. The runtime will only wait, free and close
 *   GB_ERROR_DEVICE_FAULT                   the same, but a kernel's bad access or a watchdog is or
 *                                           may be the cause: also any loss that is not explained
 *
 * Whichever hook first meets a loss gives the class that the others would. */
#ifndef GPUBRIDGE_BACKEND_H
#define GPUBRIDGE_BACKEND_H

#include <gpubridge/device.h>
#include <gpubridge/interop.h>
#include <gpubridge/kernel.h>
#include <gpubridge/log.h>

GB_BEGIN_C

#define GB_BACKEND_ABI 1

/* A queue never has more batches than this submitted and not yet waited for, so a backend can keep
 * each batch's fence in slot `value % GB_MAX_BATCHES_IN_FLIGHT`. */
#define GB_MAX_BATCHES_IN_FLIGHT 4

/* Whether the status says that the device and its memory are gone. */
static inline bool gb_status_is_loss(gb_status status)
{
    return status == GB_ERROR_DEVICE_LOST || status == GB_ERROR_DEVICE_FAULT;
}

/* ---- Devices ---- */

enum gb_backend_device_flags {
    /* It takes GB_COMMAND_UPLOAD and _DOWNLOAD. Other devices need GB_MEMORY_HOST_VISIBLE, through
     * which the runtime stages copies. */
    GB_BACKEND_DEVICE_DIRECT_COPIES = 1U << 0,
    /* It runs kernels that it knows by ID, plans too, each launch whole: `load` gets no variant,
     * and may give GB_ERROR_NOT_FOUND. It is never asked for a private kernel. */
    GB_BACKEND_DEVICE_RUNS_BY_ID = 1U << 1,
    /* Its kernels take GB_MEMORY_HOST_VISIBLE, though each side may see what the other wrote only
     * at the start or the end of a batch. GB_CAP_LIVE_MEMORY implies it. */
    GB_BACKEND_DEVICE_REACHES_HOST = 1U << 2,
    /* It is another machine, and has the first two flags. Its kind may be GB_DEVICE_CPU. The
     * runtime never takes it for hung, so every hook must end, with a loss, once the machine is
     * gone. */
    GB_BACKEND_DEVICE_REMOTE = 1U << 3
};

typedef struct gb_backend_device_desc {
    uint32_t struct_size;
    uint32_t flags; /* gb_backend_device_flags */
    void *device;   /* the backend's own, given back to its hooks */
    gb_device_kind kind;
    const char *name;
    const char *driver_version;
    /* Which of the backend's drivers (platforms, ICDs) it came from. Entries with the same PCI
     * address or UUID are one card, unless they have the same backend and driver. */
    uint32_t driver_index;
    bool has_pci;
    uint32_t pci[4];  /* domain, bus, device, function */
    uint8_t uuid[16]; /* all 0: unknown */
    uint64_t capabilities;
    uint32_t compute_units;
    uint32_t clock_mhz;      /* 0: unknown */
    uint32_t lanes_per_unit; /* 32-bit float operations that a unit starts each clock. 0: unknown */
    uint64_t memory_bytes;
    uint64_t max_allocation_bytes;
    uint64_t memory_bytes_per_second; /* 0: unknown */
    uint64_t link_bytes_per_second;   /* to and from the host. 0: unknown */
    uint32_t max_local_size;          /* work items in a group */
    uint32_t max_local[3];
    uint32_t max_groups[3]; /* in one command */
    uint32_t local_memory_bytes;
} gb_backend_device_desc;

typedef enum gb_presence {
    GB_PRESENCE_UNCHANGED = 0,
    /* It takes work. One that was lost is reset and probed at once. Kernels that it could not load
     * are asked for again, so say this also when it has gained some. */
    GB_PRESENCE_SERVING = 1,
    /* It gets no new launches. What only it holds is read back, and then it is closed. */
    GB_PRESENCE_DRAINING = 2,
    /* It is lost, with no kernel to blame, and is not probed until it is serving again. */
    GB_PRESENCE_GONE = 3
} gb_presence;

/* What has become known of a remote device. A figure of 0 leaves the last, except for backlogs. */
typedef struct gb_device_news {
    uint32_t struct_size;
    gb_presence presence;
    const char *reason;  /* a sentence for GB_PRESENCE_GONE, or NULL */
    uint64_t latency_ns; /* of a small request and its reply */
    uint64_t link_bytes_per_second;
    double speed;        /* as in gb_score */
    uint64_t backlog;    /* launches that others have waiting or running there */
    uint64_t backlog_ns; /* what those should take. 0: the runtime guesses from their number */
    /* Optional, with GB_PRESENCE_SERVING for a device that is gone: it comes back with this name,
     * kind and memory. So a backend can give the place of one that has left to another machine. */
    const gb_backend_device_desc *successor;
} gb_device_news;

/* A kernel that a device knows by ID. */
typedef struct gb_kernel_offer {
    uint32_t struct_size;
    bool has_own_range; /* these four: as in gb_kernel_info */
    const char *id;
    const char *signature;
    const char *summary;
} gb_kernel_offer;

/* ---- What the runtime does for a backend ---- */

typedef struct gb_host_lock gb_host_lock;
typedef struct gb_host_thread gb_host_thread;

/* It lasts until `stop` returns. Any thread may call any of these. */
typedef struct gb_host gb_host;
struct gb_host {
    uint32_t struct_size;
    uint32_t cpu_threads;      /* what affinity, the cgroup and policy allow */
    uint64_t cpu_capabilities; /* the GB_CAP_AVX* that policy allows */

    /* Announces a device, during `start` or at any time before `stop`. `desc` is copied. */
    gb_status (*add_device)(const gb_host *host, const gb_backend_device_desc *desc);

    /* gb_fail and gb_last_error, for plugins, which do not link to the library. */
    gb_status (*fail)(gb_status status, const char *format, ...) GB_PRINTF(2);
    const char *(*last_error)(void);
    void (*log)(const gb_host *host, gb_log_level level, const char *format, ...) GB_PRINTF(3);

    /* Zeroed memory; NULL, with the sentence set, when there is none. `free` ignores NULL. */
    void *(*allocate)(size_t size_bytes);
    void (*free)(void *memory);
    /* The same in whole pages, huge ones where possible. */
    void *(*allocate_pages)(size_t size_bytes);
    void (*free_pages)(void *memory, size_t size_bytes);
    /* The host's memory, within the cgroup's limit. */
    void (*system_memory)(uint64_t *total_bytes, uint64_t *free_bytes);

    /* A library stays loaded for the life of the process, because drivers leave threads behind. */
    gb_status (*library_open)(const char *name, void **library);
    void (*(*library_symbol)(void *library, const char *name))(void); /* NULL if it has none */

    gb_status (*lock_create)(gb_host_lock **lock);
    void (*lock_destroy)(gb_host_lock *lock); /* ignores NULL */
    void (*lock)(gb_host_lock *lock);
    void (*unlock)(gb_host_lock *lock);

    /* The thread has that name (15 bytes at most) and blocks signals. Joining frees the handle. */
    gb_status (*thread_start)(const gb_host *host, const char *name, void (*run)(void *user),
                              void *user, gb_host_thread **thread);
    void (*thread_join)(gb_host_thread *thread);
    /* Calls run(user, index) for each index below `count`, on this thread and on idle threads of
     * the runtime's pool, `cpu_threads` at most in all. Returns when all calls have. */
    void (*parallel_for)(const gb_host *host, uint64_t count,
                         void (*run)(void *user, uint64_t index), void *user);

    uint64_t (*now_ns)(void); /* monotonic */
    /* Calls `check` until it returns something other than GB_NOT_READY or the time runs out, and
     * returns its last answer. It spins briefly, then sleeps for longer and longer. */
    gb_status (*poll_until)(gb_status (*check)(void *user), void *user, uint64_t timeout_ns);

    const char *cpu_compiler; /* the policy's: a path, a name on PATH, or "" for none */

    /* poll_until for a long wait that comes in many calls. It never spins, and its sleeps are as
     * long as suits a wait that began at `since_ns`. `wake` with the same key ends one early. */
    gb_status (*sleep_until)(gb_status (*check)(void *user), void *user, const void *key,
                             uint64_t since_ns, uint64_t timeout_ns);
    /* A driver's callback may call this at any time, even after `stop`. A key is only compared. */
    void (*wake)(const void *key);
    /* The longest that `submit` should wait where it cannot avoid waiting. */
    uint64_t hang_time_ns;

    void *user; /* what gb_runtime_add_backend was given, or NULL */
    /* These two and `add_device` take the runtime's lock: hold no lock that a hook needs. Once the
     * runtime is being destroyed they give GB_ERROR_CANCELLED. `device` is the backend's own. */
    gb_status (*update_device)(const gb_host *host, void *device, const gb_device_news *news);
    /* Puts a GB_KERNEL_BY_ID in the catalog, in place of an earlier offer that differs. It does
     * nothing if the application has registered that ID, and gives way if it does so later. */
    gb_status (*offer_kernel)(const gb_host *host, const gb_kernel_offer *offer);
};

/* ---- Memory ---- */

typedef enum gb_memory_kind {
    GB_MEMORY_DEVICE = 0,
    /* Pinned and coherent host memory that the device can copy from and to. With GB_CAP_LIVE_MEMORY
     * a running kernel can share it with the host. */
    GB_MEMORY_HOST_VISIBLE = 1,
    /* The application's own whole pages, made reachable. Needs GB_CAP_IMPORT_MEMORY. */
    GB_MEMORY_IMPORTED = 2
} gb_memory_kind;

/* One allocation, which starts on a multiple of 256 bytes. The runtime sets `kind` and
 * `size_bytes`, and `host` for an import; the backend sets the rest. */
typedef struct gb_memory {
    gb_memory_kind kind;
    uint64_t size_bytes;
    /* The host's address for it. Set for device memory only if plain loads and stores there are
     * coherent and as fast as anywhere, in which case the runtime copies with memcpy. */
    void *host;
    uint64_t address; /* the device's address for it; 0 if the device has none */
    void *handle;     /* becomes gb_value.handle */
    void *user;       /* the backend's own */
} gb_memory;

/* ---- Kernels ---- */

/* A kernel's arguments also come as one block: each in turn at the next multiple of its alignment,
 * a buffer as its 64-bit device address, and local memory as a 32-bit byte offset into the group's.
 * A number or vector is aligned to its size, and a struct to the largest power of two, up to 8,
 * that divides its size. The block is padded to a multiple of 8 bytes, where a gb_grid would
 * follow. */
typedef struct gb_backend_param {
    const char *name;
    gb_arg_kind kind;
    gb_type type;
    uint32_t lanes;
    uint32_t size_bytes; /* of the value, or of one element */
    gb_access access;
    uint32_t block_offset;
} gb_backend_param;

/* It and all that it points to last until the kernel is unloaded. */
typedef struct gb_backend_source {
    uint32_t struct_size;
    uint32_t param_count;
    const gb_backend_param *params;
    uint32_t block_bytes;
    const char *id;
    /* `code` is followed by a 0 byte, and `code_bytes` is set. `entry` is set, and `options` is at
     * least "". NULL for GB_BACKEND_DEVICE_RUNS_BY_ID. */
    const gb_variant_desc *variant;
    void *user;            /* for gb_call */
    const char *signature; /* as in gb_kernel_info */
} gb_backend_source;

typedef struct gb_backend_kernel {
    void *kernel;                /* the backend's own */
    uint32_t max_local_size;     /* 0: the device's */
    uint32_t local[3];           /* the only local size that the code itself declares. All 0: any */
    uint32_t local_memory_bytes; /* what the code itself declares */
} gb_backend_kernel;

/* ---- Queues ---- */

typedef enum gb_queue_kind {
    GB_QUEUE_COMPUTE = 0,
    GB_QUEUE_COPY = 1,        /* takes no launches */
    GB_QUEUE_URGENT = 2,      /* compute, ahead of other queues where the device can do that */
    GB_QUEUE_LONG_RUNNING = 3 /* compute, and should hold no other queue up */
} gb_queue_kind;

enum gb_queue_flags {
    GB_QUEUE_TIMED = 1U << 0 /* it may get timed batches. Needs GB_CAP_TIMESTAMPS */
};

typedef enum gb_command_kind {
    GB_COMMAND_LAUNCH = 0,
    GB_COMMAND_COPY = 1,     /* from `source` to `destination`; one at least is device memory */
    GB_COMMAND_ZERO = 2,     /* `destination`, which is device memory */
    GB_COMMAND_UPLOAD = 3,   /* from `host` to `destination` */
    GB_COMMAND_DOWNLOAD = 4, /* from `source` to `host` */
    GB_COMMAND_RECORDING = 5 /* all the commands of `recording`, which fail or succeed as one */
} gb_command_kind;

/* One slice of a launch; none of its counts is 0. C functions, host functions and kernels run by ID
 * are never sliced, and have only `grid.size` to go by, and a C function its part. For a kernel run
 * by ID, `local` is all 0 unless the launch gave one, and `grid.dimensions` is 0 if it gave no
 * range. */
typedef struct gb_launch_command {
    void *kernel;
    const gb_value *args; /* a buffer of no bytes has no address and no handle */
    const void *block;    /* gb_backend_source.block_bytes of them */
    gb_grid grid;
    uint32_t groups[3];
    uint32_t local[3];
    uint32_t local_memory_bytes; /* for all local arguments; each starts on a multiple of 128 */
    /* For part of a split launch, its work items in one dimension; `part_end` is 0 otherwise. Code
     * with groups finds the same in `first_group` and `groups`. A part touches only some of its
     * buffers' bytes, and other queues may be copying the rest. */
    uint32_t part_dimension;
    uint64_t part_begin;
    uint64_t part_end;
    /* For a kernel run by ID, bit i for argument i: optional ones that were left out, whose
     * gb_value is all 0, and buffers that were given with GB_ARG_OVERWRITE. */
    uint64_t omitted_args;
    uint64_t overwritten_args;
} gb_launch_command;

/* Offsets and sizes have any alignment, and the size is not 0. */
typedef struct gb_copy_command {
    const gb_memory *source;
    const gb_memory *destination;
    uint64_t source_offset;
    uint64_t destination_offset;
    uint64_t size_bytes;
    void *host;
} gb_copy_command;

typedef struct gb_command {
    gb_command_kind kind;
    union {
        gb_launch_command launch;
        gb_copy_command copy;
        void *recording; /* from `record`, for this queue */
    } as;
} gb_command;

/* Commands to record. It and all that it points to last only for the call to `record`. */
typedef struct gb_recording_desc {
    uint32_t struct_size;
    const gb_command *const *commands; /* launches, GB_COMMAND_COPY and GB_COMMAND_ZERO */
    size_t command_count;              /* at least 1 */
    /* Optional, one for each command. False starts a stage, which follows all earlier stages. True
     * joins the stage of the command before: none in a stage touches what another of them writes,
     * so they may run in any order or at once. NULL: all false. */
    const bool *joins_stage;
} gb_recording_desc;

/* One past the last command of the stage that starts at `begin`. */
static inline size_t gb_stage_end(const gb_recording_desc *desc, size_t begin)
{
    size_t end = begin + 1;
    while (desc->joins_stage && end < desc->command_count && desc->joins_stage[end]) {
        end++;
    }
    return end;
}

/* A batch of another queue of the same device. It has been submitted, and its slot is not reused
 * during the call that names it. */
typedef struct gb_queue_point {
    void *queue;
    uint64_t value;
} gb_queue_point;

enum gb_batch_flags {
    GB_BATCH_TIMED = 1U << 0 /* take timestamps around it. Needs GB_QUEUE_TIMED */
};

/* Commands on a queue run in order, within a batch and across batches, and each sees all that the
 * earlier ones wrote. So does the host, and any other queue, once the batch has been waited for.
 * The batch, its commands, and their arguments and blocks last only for the call to `submit`, since
 * a batch that hangs is never waited for. The kernels and memory that they name stay until it is.
 */
typedef struct gb_batch {
    uint32_t struct_size;
    uint32_t flags; /* gb_batch_flags */
    uint64_t value; /* on the queue's timeline: 1, 2, 3 and so on */
    const gb_command *const *commands;
    size_t command_count;        /* at least 1 */
    const gb_queue_point *waits; /* what the device waits for before the first command */
    size_t wait_count;
} gb_batch;

/* On the device's own clock. */
typedef struct gb_batch_times {
    uint64_t start_ns;
    uint64_t end_ns;
} gb_batch_times;

typedef enum gb_stream_order {
    /* Every batch submitted from now on, to any queue, follows what the stream has queued now. */
    GB_FOLLOW_STREAM = 0,
    /* What the stream queues from now on follows all that GB_FOLLOW_STREAM has been given. */
    GB_LEAD_STREAM = 1
} gb_stream_order;

/* ---- The backend ---- */

typedef struct gb_backend {
    uint32_t struct_size;
    uint32_t abi;           /* GB_BACKEND_ABI */
    const char *name;       /* a lower-case letter, then up to 30 of those, digits, '_' or '-' */
    uint32_t variant_kinds; /* 1 << kind for each gb_variant_kind that it takes */

    /* Finds the devices and announces each, without creating contexts. A failure disables the
     * backend with that sentence as its reason: it must have announced nothing, and is not stopped.
     * Each runtime starts its own instance, possibly at the same time as another. */
    gb_status (*start)(const gb_host *host, void **instance);
    /* After every device that was opened has been closed. */
    void (*stop)(void *instance);

    /* Creates the context. Any one thread calls it, before any hook below. After a failure, which
     * must leave nothing behind, it may be called again. So it may after `close`, which is how a
     * lost device comes back. */
    gb_status (*open)(void *device);
    /* After all queues, kernels and memory have been given back. */
    void (*close)(void *device);

    /* Optional: what the driver says is free. Any thread. */
    gb_status (*free_memory)(void *device, uint64_t *free_bytes);
    /* Any thread, several at once. The contents are undefined. Memory is freed only when no batch
     * that names it is outstanding. */
    gb_status (*allocate)(void *device, gb_memory *memory);
    void (*free)(void *device, gb_memory *memory);

    /* Source to bytes that `load` takes, in memory from host->allocate, which the runtime frees.
     * A failure's sentence has the compiler's log. Any thread, several at once. It is not called
     * for C functions, host functions or kernels run by ID, and is optional if there are no others.
     */
    gb_status (*compile)(void *device, const gb_backend_source *source, void **binary,
                         size_t *binary_bytes);
    /* Bytes, which may come from an earlier process and last only for this call, to a kernel. Any
     * thread, several at once. A kernel is unloaded only when no batch that names it is
     * outstanding. */
    gb_status (*load)(void *device, const gb_backend_source *source, const void *binary,
                      size_t binary_bytes, gb_backend_kernel *kernel);
    void (*unload)(void *device, void *kernel);

    /* Any thread; any number of queues of each kind; `flags` are gb_queue_flags. One is destroyed
     * only when all of its batches have been waited for. */
    gb_status (*queue_create)(void *device, gb_queue_kind kind, uint32_t flags, void **queue);
    void (*queue_destroy)(void *queue);
    /* Starts a batch without waiting for it. One thread at a time for each queue, and the same
     * kernel may be in use on other queues. `accepted` is set to how many of the first commands
     * will run. On a failure, the one after those was the cause. If `accepted` is 0, the batch's
     * value is not used up; otherwise the batch will be waited for. */
    gb_status (*submit)(void *queue, const gb_batch *batch, size_t *accepted);
    /* Waits for the oldest batch that has not been waited for; GB_NOT_READY if the time runs out.
     * Any other result ends the batch, and its commands touch no memory afterwards. `times` is NULL
     * unless the batch is timed. One thread at a time for each queue, beside one in `submit`. The
     * runtime waits in short slices, which should see the end as soon as one long wait would. */
    gb_status (*wait)(void *queue, uint64_t value, uint64_t timeout_ns, gb_batch_times *times);

    /* For the CPU alone, in place of the four queue hooks: runs a launch before it returns. Any
     * thread, several at once. */
    gb_status (*execute)(void *device, const gb_launch_command *launch);

    /* Optional: writes a string that changes whenever `compile` could give other bytes for the same
     * source on this device: the compiler and its version, the target. Only with it are binaries
     * cached. GB_ERROR_UNSUPPORTED, with the way out, if there is no compiler for `kind`. Any
     * thread; only the CPU is asked before it is open. */
    gb_status (*describe_compiler)(void *device, gb_variant_kind kind, char *text, size_t capacity);

    /* Optional: compiles source to a variant that any device of the backend can take, PTX or
     * SPIR-V, with no device, no driver and no `start`. `code` is from host->allocate. */
    gb_status (*cross_compile)(const gb_host *host, const gb_backend_source *source,
                               gb_variant_kind *kind, void **code, size_t *code_bytes);

    /* Optional: whether command `index` of the batch that `wait` has just ended with GB_OK failed
     * by itself as it ran. That fails its launch alone, and says nothing of the device. It is
     * quick, and comes before the next `wait` and before the batch's slot is used again. */
    gb_status (*command_outcome)(void *queue, uint64_t value, size_t index);

    /* For GB_BACKEND_DEVICE_DIRECT_COPIES, which counts only with it: the runtime has given up on
     * the queue's outstanding batches. Once this returns, none touches a command's `host` again.
     * It is called in place of `wait`, perhaps more than once. */
    void (*abandon)(void *queue);

    /* For a device whose own memory the host can address, where a loss can change the bytes with no
     * other sign: gives the loss, if there has been one. The runtime asks after each read of such
     * memory. It is quick, and waits for no work. Any thread. */
    gb_status (*check)(void *device);

    /* Optional, with `recording_free`: prepares commands once, with the arguments that they have
     * now, for any number of GB_COMMAND_RECORDING on this queue, even several in one batch or in
     * outstanding ones. It is called by the thread that may `submit`. A host function gives
     * GB_ERROR_UNSUPPORTED. After any failure but a loss, the commands can still be submitted. */
    gb_status (*record)(void *queue, const gb_recording_desc *desc, void **recording);
    /* Any thread, when no batch that names it is outstanding or has outcomes to be asked for, and
     * before `close`. Its queue, its kernels and its memory may have gone already. */
    void (*recording_free)(void *device, void *recording);

    /* Optional, for interop.h: adds what is the backend's own to `native`, in which the runtime has
     * set `address`, `handle` and the sizes. It is quick. Any thread. */
    void (*describe_native)(void *device, gb_native_buffer *native);
    /* Optional: GB_OK if these bytes, at least 1, are the application's memory on this device, so
     * that a gb_memory with only that address will do in commands. GB_ERROR_NOT_FOUND if they are
     * on another. Any thread, whether or not the device is open. */
    gb_status (*locate)(void *device, uint64_t address, uint64_t size_bytes);
    /* Optional: orders work against a stream of the application's, on whose thread it is called.
     * It waits on the host only for GB_ALL_STREAMS. Several threads at once. */
    gb_status (*order_stream)(void *device, void *stream, gb_stream_order direction);
} gb_backend;

/* Starts one more backend, which finds `user` in its gb_host, and is stopped when the runtime is
 * destroyed. The table is copied. It takes its place in the policy's `backends`, or else comes
 * last. After a failure of `start` it can be tried again. GB_ERROR_ALREADY_EXISTS if one of that
 * name has started. Any thread. */
GB_API gb_status gb_runtime_add_backend(gb_runtime *runtime, const gb_backend *backend, void *user);

/* For the far side of a remote device, whose runtime may have such devices too. The first is
 * gb_launch for another machine's work: it never goes on to a device that runs kernels by ID, and
 * its failure is logged as information, since that machine hears of it. The second says whether the
 * kernel has GB_KERNEL_BY_ID, and so no code here. */
GB_API gb_status gb_launch_for_client(gb_kernel *kernel, const gb_launch_desc *desc,
                                      const gb_arg *args, size_t arg_count, gb_event **event);
GB_API bool gb_kernel_is_by_id(const gb_kernel *kernel);

/* What a plugin, gpubridge-NAME.so, exports. The table is static. */
GB_API const gb_backend *gb_backend_entry(void);

GB_END_C

#endif
