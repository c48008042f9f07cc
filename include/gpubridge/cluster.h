/* Kernels and actors on other machines, through NATS. docs/cluster.md is the guide. These functions
 * are in libgpubridge-cluster, and this header is not part of gpubridge.h.
 *
 * EXPERIMENTAL: this header may change between releases. What a cluster has stored stays readable.
 *
 * A child of a process that has connected gets GB_ERROR_FORKED from all of it. */
#ifndef GPUBRIDGE_CLUSTER_H
#define GPUBRIDGE_CLUSTER_H

#include <gpubridge/actor.h>
#include <gpubridge/describe.h>
#include <gpubridge/device.h>
#include <gpubridge/interrupt.h>
#include <gpubridge/log.h>

GB_BEGIN_C

/* ---- The connection ---- */

/* A cluster, a client or a worker is named by 1 to this many letters, digits, '_' and '-'. */
#define GB_MAX_CLUSTER_NAME_LENGTH 48

typedef struct gb_cluster gb_cluster;

typedef struct gb_cluster_desc {
    uint32_t struct_size;
    /* How many servers keep each stream that this node has to create. 0: 1. */
    uint32_t replicas;
    /* "nats://host:4222" or "tls://host:4222", or several with commas between. Required.
     * "user:password@" or "token@" may come before a host, with %XX for any byte. */
    const char *url;
    const char *name; /* clusters with other names share nothing. NULL: "default" */
    /* Part of the subjects at which this node gets its replies, so that the server's permissions
     * can keep one user from reading another's. NULL: `user` if that is such a name, else "any". */
    const char *client;

    /* One way to log in, if the server wants one. No log or sentence ever shows a secret. */
    const char *user;
    const char *password;
    const char *token;
    const char *credentials_file; /* a user's JWT and seed */

    /* PEM files. Any of them makes TLS a must, as "tls://" does. `ca_file` is trusted as well as
     * the system's authorities. */
    const char *ca_file;
    const char *certificate_file;
    const char *key_file;

    uint64_t timeout_ns; /* of connecting, and of each request to the server. 0: 5 s */

    /* Optional, with "cluster" as the component. One thread at a time calls it, and it must not
     * call into the library. */
    gb_log_function log;
    void *log_user;
    gb_log_level log_level; /* 0: GB_LOG_WARN */
    uint32_t reserved;      /* 0 */
} gb_cluster_desc;

/* Connects, and from then on reconnects for as long as it takes. GB_ERROR_TRANSIENT if no server
 * answers, and GB_ERROR_INVALID_ARGUMENT if one refuses the credentials or is not to be trusted. */
GB_API gb_status gb_cluster_connect(const gb_cluster_desc *desc, gb_cluster **cluster);

/* GB_OK while it is connected, and GB_ERROR_TRANSIENT while it reconnects.
 * GB_ERROR_INVALID_ARGUMENT once a server has ended the connection for good, as it does when the
 * credentials no longer hold: release all that was made with it, and connect again. Any thread; it
 * asks no server. */
GB_API gb_status gb_cluster_check(gb_cluster *cluster);

/* Gives up the handle. The connection lasts while anything that was made with it does, and so does
 * the log. NULL is ignored. */
GB_API void gb_cluster_release(gb_cluster *cluster);

/* ---- Workers ---- */

typedef struct gb_worker gb_worker;

enum gb_worker_flags {
    GB_WORKER_NO_KERNELS = 1U << 0, /* it takes no launches */
    GB_WORKER_NO_ACTORS = 1U << 1,  /* it hosts no actors */
    /* If the process crashes, it first tells its clients, which then keep the kernels that were in
     * flight off their own CPUs. This handles SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS and
     * SIGABRT from now on, and passes each to what handled it before. It is not for a process that
     * survives those, as a JVM does. */
    GB_WORKER_REPORT_CRASHES = 1U << 2
};

typedef struct gb_worker_desc {
    uint32_t struct_size;
    uint32_t flags;   /* gb_worker_flags */
    const char *name; /* NULL: the host's, with a number if that is taken */
    /* How long it may be silent before it is taken for dead: 0.2 to 60 s. 0: 5 s. */
    uint64_t lease_ns;

    /* The IDs of the actor types to host. NULL: all that the runtime has when the worker starts. */
    const char *const *types;
    size_t type_count;
    /* How many shards a type has, up to 4,096, if this worker is the first ever to offer it. Any
     * other must agree. 0: as the cluster has it, or else 64. */
    uint32_t shards;
    /* The application's own version of its states and messages. A worker is refused if the cluster
     * has one of its types with another. */
    uint32_t schema;
    /* A shard that has had messages is checkpointed about this often: sooner when much has been
     * logged, and later if its state is large. 0: 10 s. */
    uint64_t checkpoint_interval_ns;

    /* The kernels to offer: patterns for their IDs, as fnmatch(3) takes them. NULL: all. */
    const char *const *kernels;
    size_t kernel_count;
    /* The most that clients' buffers may come to. 0: what its roomiest device has free for them. */
    uint64_t memory_bytes;
    uint64_t client_memory_bytes; /* the same for each client. 0: `memory_bytes` */
    uint32_t max_clients;         /* runtimes that use it as a device at one time. 0: 256 */
    uint32_t reserved;            /* 0 */
} gb_worker_desc;

/* Offers the runtime's kernels and actor types to the cluster, from threads of its own. `desc` may
 * be NULL. If a worker of that name has died, this waits for its lease to end; if it is alive, the
 * result is GB_ERROR_ALREADY_EXISTS. Stop the worker before the runtime is destroyed. */
GB_API gb_status gb_worker_start(gb_cluster *cluster, gb_runtime *runtime,
                                 const gb_worker_desc *desc, gb_worker **worker);

/* It lasts as long as the worker. */
GB_API const char *gb_worker_name(const gb_worker *worker);

/* Drains: takes no new work, finishes what it has, hands its actors over, and leaves. The worker is
 * gone afterwards, even with GB_ERROR_TIMEOUT, when others recover as from a crash. NULL is
 * ignored. */
GB_API gb_status gb_worker_stop(gb_worker *worker, uint64_t timeout_ns);

typedef struct gb_worker_device {
    uint32_t struct_size;
    gb_device_kind kind;
    const char *selector; /* on that worker */
    const char *name;
    uint64_t memory_bytes;
    uint64_t free_memory_bytes;
    uint64_t backlog; /* launches placed there and not yet finished */
    double speed;     /* as in gb_score */
} gb_worker_device;

typedef struct gb_worker_type {
    uint32_t struct_size;
    uint32_t shards; /* that this worker owns */
    const char *id;
} gb_worker_type;

/* What a worker last announced. */
typedef struct gb_worker_info {
    uint32_t struct_size;
    bool is_draining;
    const char *name;
    const char *version;
    uint64_t lease_ns;
    uint64_t backlog; /* of all its devices */
    uint32_t kernel_count;
    uint32_t client_count;
    const gb_worker_device *const *devices;
    size_t device_count;
    const gb_worker_type *const *types;
    size_t type_count;
} gb_worker_info;

/* Calls `visit` on this thread for each live worker, in order of name. `info` lasts for the call,
 * which may call into the library. */
GB_API gb_status gb_cluster_list_workers(gb_cluster *cluster,
                                         void (*visit)(void *user, const gb_worker_info *info),
                                         void *user);

/* ---- Remote launches ---- */

/* Makes each worker a device of `runtime`, now and as others join, for as long as the runtime
 * lasts. Their backend is "cluster", and their names are the workers'. Kernels that only workers
 * have join the runtime's catalog. It returns once the workers that are there now can be used. */
GB_API gb_status gb_cluster_add_devices(gb_cluster *cluster, gb_runtime *runtime);

/* ---- Actors ----
 *
 * Any number of threads may use a handle. An actor gets one thread's messages in the order of their
 * calls. Sizes, timeouts and full queues are as in actor.h. */

/* As gb_set_ring_interrupt, for the calling thread's waits in the functions below. */
GB_API void gb_set_cluster_interrupt(gb_interrupt_function function, void *user);

/* A way to send to all actors of one type, wherever they are. */
typedef struct gb_cluster_actors gb_cluster_actors;

/* The type must have been offered by some worker, which need not be running now. It waits that long
 * for one to be, and then gives GB_ERROR_NOT_FOUND. */
GB_API gb_status gb_cluster_actors_open(gb_cluster *cluster, const char *type, uint64_t timeout_ns,
                                        gb_cluster_actors **actors);

/* Flushes, waits for the replies to asynchronous asks, and frees the handle whatever that gives.
 * Asks that are left get GB_ERROR_CANCELLED, and no callback comes afterwards. No other thread may
 * be using the handle, and its own callbacks get GB_ERROR_BUSY. NULL is ignored. */
GB_API gb_status gb_cluster_actors_close(gb_cluster_actors *actors, uint64_t timeout_ns);

/* Kinds are the cluster's, and need not be those of a runtime that has the type. For a name that it
 * does not know, this asks the server whether a worker has added it. */
GB_API gb_status gb_cluster_find_kind(gb_cluster_actors *actors, const char *name, gb_kind *kind);

/* These queue messages, which travel in batches, and wait only for room. A message to an ID that
 * has no actor makes one. The second is as gb_actor_tell_batch. */
GB_API gb_status gb_cluster_tell(gb_cluster_actors *actors, uint64_t id, gb_kind kind,
                                 const void *message, size_t message_bytes, uint64_t timeout_ns);
GB_API gb_status gb_cluster_tell_batch(gb_cluster_actors *actors, const gb_messages *batch,
                                       uint64_t timeout_ns, size_t *taken);

/* Waits until all that was queued before the call is acknowledged: it is in the log, and will take
 * effect once, whoever dies. After GB_ERROR_TIMEOUT it is still being sent. */
GB_API gb_status gb_cluster_flush(gb_cluster_actors *actors, uint64_t timeout_ns);

/* As gb_actor_ask, gb_actor_ask_batch, gb_actor_read_state and gb_actor_release. `code` may be
 * NULL; with GB_ERROR_HANDLER it gets that refusal's. After GB_ERROR_TIMEOUT the sentence says
 * whether the message can still take effect. GB_ERROR_DATA_LOST: it has taken effect, and its reply
 * is lost. */
GB_API gb_status gb_cluster_ask(gb_cluster_actors *actors, uint64_t id, gb_kind kind,
                                const void *message, size_t message_bytes, void *reply,
                                size_t reply_bytes, int32_t *code, uint64_t timeout_ns);
GB_API gb_status gb_cluster_ask_batch(gb_cluster_actors *actors, const gb_messages *batch,
                                      void *replies, size_t reply_bytes, gb_status *statuses,
                                      int32_t *code, uint64_t timeout_ns);
GB_API gb_status gb_cluster_read_state(gb_cluster_actors *actors, uint64_t id, void *state,
                                       size_t state_bytes, uint64_t timeout_ns);
GB_API gb_status gb_cluster_release_actor(gb_cluster_actors *actors, uint64_t id,
                                          uint64_t timeout_ns);

/* As gb_actor_ask_async_batch, with its `tags` and `reply_timeout_ns`: `timeout_ns` is only for
 * room. Each ask that is taken gets exactly one call of `on_reply`, in which gb_last_error() has a
 * failure's sentence. Such calls come one at a time, on a thread of the handle's. They may send,
 * but get GB_ERROR_BUSY from whatever would wait for this handle. */
GB_API gb_status gb_cluster_ask_async(gb_cluster_actors *actors, const gb_messages *batch,
                                      gb_result_function on_reply, void *user, uint64_t timeout_ns,
                                      size_t *taken);

/* From now on `on_record` gets what the type's handlers emit, in place of any earlier function, and
 * is called as `on_reply` is. NULL ends that, and the earlier function is not running when this
 * returns. Records are not stored: those of a time with no connection are missed. */
GB_API gb_status gb_cluster_subscribe(gb_cluster_actors *actors, gb_result_function on_record,
                                      void *user);

/* What gb_layout_info and gb_field_info say of a layout, for a node that lacks the source. */
typedef struct gb_cluster_layout gb_cluster_layout;

typedef struct gb_cluster_field {
    const char *name;
    const gb_cluster_layout *layout;
    uint64_t offset_bytes;
} gb_cluster_field;

struct gb_cluster_layout {
    uint32_t struct_size;
    gb_layout_kind kind;
    uint32_t size_bytes;
    uint32_t alignment_bytes;
    gb_type type;
    uint32_t count;
    const gb_cluster_layout *element;
    const char *name;
    const gb_cluster_field *fields; /* `count` of them, for a struct or a union */
};

typedef struct gb_cluster_handler_info {
    uint32_t struct_size;
    gb_kind kind;
    const char *name;
    uint32_t message_bytes;
    uint32_t reply_bytes;
    const gb_cluster_layout *message; /* a layout is NULL if there is none, or it is not known */
    const gb_cluster_layout *reply;
} gb_cluster_handler_info;

typedef struct gb_cluster_type_info {
    uint32_t struct_size;
    uint32_t shard_count;
    const char *id;
    uint32_t schema;
    uint32_t state_bytes;
    const gb_cluster_layout *state;
    const gb_cluster_handler_info *const *handlers; /* by kind */
    uint32_t handler_count;
    uint32_t reserved;
} gb_cluster_type_info;

/* The type as it was when opened, or when gb_cluster_find_kind last found a new handler. `info`
 * lasts as long as the handle. */
GB_API gb_status gb_cluster_actors_get_type(gb_cluster_actors *actors,
                                            const gb_cluster_type_info **info);

/* Counts are of one handle, since it was opened. Asks, reads and releases are messages too. */
typedef struct gb_cluster_actors_stats {
    uint32_t struct_size;
    uint32_t reserved;
    uint64_t queued; /* messages that are yet to be acknowledged */
    uint64_t queued_bytes;
    uint64_t acknowledged;
    uint64_t batches;         /* that those went in */
    uint64_t retries;         /* times that a batch was sent again */
    uint64_t awaited;         /* replies that are yet to come */
    uint64_t timeouts;        /* replies that were given up */
    uint64_t recalls;         /* times that a batch's replies were asked for again */
    uint64_t dropped_replies; /* late, repeated, or from an owner that has been replaced */
    uint64_t records;
} gb_cluster_actors_stats;

/* It never waits for the server. */
GB_API gb_status gb_cluster_actors_get_stats(gb_cluster_actors *actors,
                                             gb_cluster_actors_stats *stats);

GB_END_C

#endif
