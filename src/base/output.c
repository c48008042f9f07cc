/* A file that the user asked for by a name pattern, and that is added to as a run goes. */
#include "base/output.h"

#include "base/file.h"
#include "base/job.h"
#include "base/os.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Far more processes than ever share one name on purpose. */
enum { MOST_TRIES = 4096 };

/* How often a name has been given out. The list only grows, and takes no lock that a fork could
 * leave held. Two entries for one name do no harm, since the file's own lock then decides. */
typedef struct turns {
    struct turns *next;
    atomic_uint_fast64_t taken;
    char name[];
} turns;

static turns *turns_of(const char *name)
{
    static _Atomic(turns *) all;
    turns *found = atomic_load(&all);
    while (found != NULL && strcmp(found->name, name) != 0) {
        found = found->next;
    }
    const size_t name_bytes = strlen(name) + 1;
    if (found == NULL && (found = calloc(1, sizeof *found + name_bytes)) != NULL) {
        memcpy(found->name, name, name_bytes);
        found->next = atomic_load(&all);
        while (!atomic_compare_exchange_weak(&all, &found->next, found)) {
        }
    }
    return found;
}

/* The standard output or error, if it has been sent to the regular file at `path`, or else -1. */
static int standard_stream_at(const char *path)
{
    struct stat named;
    if (stat(path, &named) != 0 || !S_ISREG(named.st_mode)) {
        return -1;
    }
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        struct stat about;
        /* A host that has closed the stream may have one of our own files in its place. */
        if (fcntl(stream, F_GETFD) == 0 && fstat(stream, &about) == 0 &&
            about.st_dev == named.st_dev && about.st_ino == named.st_ino) {
            return stream;
        }
    }
    return -1;
}

/* Gives 0 or an errno: EWOULDBLOCK if another is writing there. */
static int claim(gbi_output *output, const char *path)
{
    /* The host writes there too, so its position is shared and nothing is ever cut. */
    const int stream = standard_stream_at(path);
    const int file =
        stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0)
                    : open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY,
                           DEFFILEMODE);
    if (file < 0) {
        return errno;
    }
    struct stat about;
    const bool is_regular = stream < 0 && fstat(file, &about) == 0 && S_ISREG(about.st_mode);
    int error = 0;
    /* A file system that has no locks is still written to. ext4 flushes a file that was truncated
     * as it is closed, so an empty one is spared that. */
    if (is_regular && ((flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
                       (lseek(file, 0, SEEK_END) != 0 && ftruncate(file, 0) != 0))) {
        error = errno;
    }
    char *kept = error == 0 ? strdup(path) : NULL;
    if (kept == NULL) {
        close(file);
        return error != 0 ? error : ENOMEM;
    }
    *output = (gbi_output){.path = kept, .file = file, .is_regular = is_regular};
    return 0;
}

gb_status gbi_output_open_beside(gbi_output *output, const char *path)
{
    *output = (gbi_output){0};
    const int error = claim(output, path);
    return error == 0 ? GB_OK : gbi_system_failure(GB_ERROR_SYSTEM, "create", path, error);
}

gb_status gbi_output_open(gbi_output *output, const char *pattern)
{
    *output = (gbi_output){0};
    struct stat about;
    if (stat(pattern, &about) == 0 &&
        (!S_ISREG(about.st_mode) || standard_stream_at(pattern) >= 0)) {
        return gbi_output_open_beside(output, pattern);
    }
    gbi_job_place place;
    gbi_job_place_find(&place);
    char path[PATH_MAX];
    if (!gbi_job_file_name(&place, pattern, 1, path, sizeof path)) {
        return gbi_system_failure(GB_ERROR_SYSTEM, "create", pattern, ENAMETOOLONG);
    }
    turns *used = turns_of(path);
    int error = used != NULL ? EWOULDBLOCK : ENOMEM;
    for (int i = 0; i < MOST_TRIES && error == EWOULDBLOCK; i++) {
        const uint64_t turn = atomic_fetch_add(&used->taken, 1) + 1;
        error = gbi_job_file_name(&place, pattern, turn, path, sizeof path) ? claim(output, path)
                                                                            : ENAMETOOLONG;
    }
    return error == 0 ? GB_OK : gbi_system_failure(GB_ERROR_SYSTEM, "create", path, error);
}

/* A pipe with no reader, and a limit on a file's size, each raise a signal that ends a process. */
static int write_quietly(int file, const void *bytes, size_t size_bytes)
{
    sigset_t fatal;
    sigset_t before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    const int error = gbi_write_all(file, bytes, size_bytes);
    if (error == EPIPE || error == EFBIG) {
        sigemptyset(&fatal);
        sigaddset(&fatal, error == EPIPE ? SIGPIPE : SIGXFSZ);
        (void)sigtimedwait(&fatal, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static void cut(gbi_output *output, uint64_t size_bytes)
{
    if (output->is_regular && ftruncate(output->file, (off_t)size_bytes) == 0) {
        output->size_bytes = size_bytes;
    }
}

gb_status gbi_output_append(gbi_output *output, const void *bytes, size_t size_bytes)
{
    const int error = write_quietly(output->file, bytes, size_bytes);
    if (error != 0) {
        cut(output, output->size_bytes);
        return gbi_system_failure(GB_ERROR_SYSTEM, "write", output->path, error);
    }
    output->size_bytes += size_bytes;
    return GB_OK;
}

void gbi_output_wait_for_reader(gbi_output *output)
{
    fcntl(output->file, F_SETFL, fcntl(output->file, F_GETFL) & ~O_NONBLOCK);
}

void gbi_output_take_back(gbi_output *output, size_t size_bytes)
{
    cut(output, output->size_bytes - size_bytes);
}

void gbi_output_rewind(gbi_output *output)
{
    if (output->size_bytes != 0) {
        cut(output, 0);
    }
}

void gbi_output_close(gbi_output *output)
{
    if (output->path != NULL) {
        /* A forked child shares the lock, and would keep it. */
        if (output->is_regular) {
            flock(output->file, LOCK_UN);
        }
        close(output->file);
        free(output->path);
    }
    *output = (gbi_output){0};
}
