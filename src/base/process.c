/* What the host process may do with work in flight: fork, exit, or unload the library. */
#include "base/process.h"

#include "base/os.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* glibc's registration of a thread_local's destructor. */
extern int __cxa_thread_atexit_impl(void (*run)(void *), void *user, void *library)
    __attribute__((weak));

typedef struct claim {
    struct claim *next;
    unsigned generation;
    char name[];
} claim;

atomic_uint gbi_process_generation;

static gbi_mutex lock = GBI_MUTEX_INITIALIZER; /* guards all below */
static gbi_list residents;
static claim *claims; /* they last as long as the process */
static bool fork_is_watched;
static bool exit_is_watched;
static bool main_thread_is_watched;

static void before_fork(void)
{
    gbi_lock(&lock);
}

static void in_parent(void)
{
    gbi_unlock(&lock);
}

static void in_child(void)
{
    atomic_fetch_add_explicit(&gbi_process_generation, 1, memory_order_relaxed);
    residents = (gbi_list){0};
    gbi_unlock(&lock);
}

static void announce_exit(void)
{
    gbi_lock(&lock);
    GBI_LIST_EACH (link, &residents) {
        gbi_resident *resident = GBI_CONTAINER(link, gbi_resident, link);
        resident->at_exit(resident);
    }
    gbi_unlock(&lock);
}

static void on_main_thread_exit(void *user)
{
    (void)user;
    announce_exit();
}

/* The code may be in libgpubridge.so, or in a module of the host's that linked the archive. */
static void stay_loaded(void)
{
    Dl_info self;
    if (dladdr(&lock, &self) != 0) {
        void *library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
        if (library != NULL) {
            dlclose(library);
        }
    }
}

static gb_status watch_process(void)
{
    fork_is_watched = fork_is_watched || pthread_atfork(before_fork, in_parent, in_child) == 0;
    exit_is_watched = exit_is_watched || atexit(announce_exit) == 0;
    /* Exit handlers run last-registered first, and drivers register theirs as late as their first
     * compile. The exiting thread's own destructors run before them all. */
    if (!main_thread_is_watched && __cxa_thread_atexit_impl != NULL && gettid() == getpid()) {
        main_thread_is_watched = __cxa_thread_atexit_impl(on_main_thread_exit, NULL, &lock) == 0;
    }
    return fork_is_watched && exit_is_watched ? GB_OK : GBI_NO_MEMORY();
}

gb_status gbi_process_join(gbi_resident *resident, void (*at_exit)(gbi_resident *resident))
{
    stay_loaded();
    gbi_lock(&lock);
    const gb_status status = watch_process();
    if (status == GB_OK) {
        resident->generation = atomic_load_explicit(&gbi_process_generation, memory_order_relaxed);
        resident->at_exit = at_exit;
        gbi_list_append(&residents, &resident->link);
    }
    gbi_unlock(&lock);
    return status;
}

void gbi_process_leave(gbi_resident *resident)
{
    gbi_lock(&lock);
    gbi_list_remove(&residents, &resident->link);
    gbi_unlock(&lock);
}

static gb_status claim_driver(const char *name)
{
    const unsigned generation = atomic_load_explicit(&gbi_process_generation, memory_order_relaxed);
    for (const claim *known = claims; known != NULL; known = known->next) {
        if (strcmp(known->name, name) == 0) {
            return known->generation == generation
                       ? GB_OK
                       : GBI_FAIL(GB_ERROR_FORKED, "the parent process started this backend, and "
                                                   "drivers do not survive a fork");
        }
    }
    const size_t name_bytes = strlen(name) + 1;
    claim *added = malloc(sizeof *added + name_bytes);
    if (added == NULL) {
        return GBI_NO_MEMORY();
    }
    added->next = claims;
    added->generation = generation;
    memcpy(added->name, name, name_bytes);
    claims = added;
    return GB_OK;
}

gb_status gbi_process_claim_driver(const char *name)
{
    gbi_lock(&lock);
    const gb_status status = claim_driver(name);
    gbi_unlock(&lock);
    return status;
}

void gbi_process_bar_forks(void)
{
    gbi_lock(&lock);
}

void gbi_process_allow_forks(void)
{
    gbi_unlock(&lock);
}

const char *gbi_process_name(void)
{
    return program_invocation_short_name;
}

void gbi_process_keep(void *memory)
{
    typedef struct keepsake {
        struct keepsake *next;
        void *memory;
    } keepsake;
    static _Atomic(keepsake *) kept;
    keepsake *added = malloc(sizeof *added);
    if (added != NULL) {
        added->memory = memory;
        added->next = atomic_exchange(&kept, added);
    }
}
