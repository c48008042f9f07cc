/* Time, threads, chance and forks. */
#ifndef CLUSTER_COMMON_OS_H
#define CLUSTER_COMMON_OS_H

#include <gpubridge/status.h>

#include <pthread.h>
#include <signal.h>

#define GBC_MILLISECOND UINT64_C(1000000)
#define GBC_SECOND UINT64_C(1000000000)

/* Returns a failure to the caller's caller. */
#define GBC_TRY(call)                                                                              \
    do {                                                                                           \
        const gb_status tried = (call);                                                            \
        if (tried != GB_OK) {                                                                      \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

/* It goes on while the machine is suspended, as a lease does. */
uint64_t gbc_now_ns(void);

/* GB_WAIT_FOREVER stays that, in both. */
uint64_t gbc_deadline_after(uint64_t timeout_ns);
uint64_t gbc_time_left(uint64_t deadline_ns);

/* A lock, and the condition of what it guards. */
typedef struct gbc_monitor {
    pthread_mutex_t lock;
    pthread_cond_t changed;
} gbc_monitor;

void gbc_monitor_init(gbc_monitor *monitor);
void gbc_monitor_finish(gbc_monitor *monitor);
void gbc_lock(gbc_monitor *monitor);
void gbc_unlock(gbc_monitor *monitor);
void gbc_wake_all(gbc_monitor *monitor);

/* With the lock held. False, with no wait, once the deadline has passed. It may wake early. */
bool gbc_wait_until(gbc_monitor *monitor, uint64_t deadline_ns);

/* A thread that starts between these two, be it libnats's, takes only its own faults. */
sigset_t gbc_block_signals(void);
void gbc_restore_signals(const sigset_t *before);

/* `name` has 15 bytes at most. */
gb_status gbc_thread_start(const char *name, void *(*run)(void *user), void *user,
                           pthread_t *thread);

/* Never 0, and not to be guessed. */
uint64_t gbc_random(void);

/* Zeroed. NULL, with the sentence set, when there is none. */
void *gbc_allocate(size_t size_bytes);
gb_status gbc_out_of_memory(void);

/* libnats allocates two blocks for each large message that comes, and glibc gives their pages back
 * as soon as a few are free, to fault them in again for the next. This stops that. */
void gbc_expect_large_messages(void);

/* Copies as much of a caller's descriptor as both sides know, and zeroes the rest. NULL is all
 * defaults. */
gb_status gbc_read_desc(const void *given, void *desc, size_t size_bytes, const char *type);

/* libnats has threads for the whole process, which a child lacks. So the first process to call this
 * is the only one to get GB_OK. Every public function starts with it. */
gb_status gbc_check_process(void);

#endif
