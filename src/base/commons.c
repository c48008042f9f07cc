/* Memory shared between processes under a name, for Linux. */
#include "base/commons.h"

#include "base/file.h"
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FOLDER "/dev/shm"

/* All that changes about the file is its locks, each on one byte. These are where their ranges
 * start: the first two are indexed by place, and the others by a segment's ID. */
#define RANGE ((off_t)1 << 32)
#define CLAIMED (1 * RANGE)
#define TAKEN (2 * RANGE)
#define PROPOSED (3 * RANGE)
#define AGREED (4 * RANGE)

/* A process that is exiting may have lost its segment and still hold its locks. */
#define PATIENCE_NS UINT64_C(5000000000)
#define LONGEST_PAUSE_NS 1000000

/* Of new segments: "gb", plus the user's number. */
#define FIRST_KEY 0x67620000U

enum { GROUP_ENTRY_BYTES = 1 << 20 };

typedef struct heading {
    char magic[GBI_COMMONS_MAGIC_BYTES];
    uint32_t version;
} heading;

typedef struct entrant {
    const gbi_commons_desc *desc;
    gbi_commons *commons;
    gid_t group;
    mode_t mode;
    int holder; /* a second opening of the file, through which our locks are taken */
    int segment;
    bool only_looks;
} entrant;

static gb_status refusal(const entrant *self, const char *action)
{
    return gbi_system_failure(GB_ERROR_SYSTEM, action, self->commons->path, errno);
}

/* ---- The file ---- */

static gb_status find_group(const char *name, gid_t *group)
{
    if (strspn(name, "0123456789") == strlen(name) && strtoull(name, NULL, 10) < (gid_t)-1) {
        *group = (gid_t)strtoull(name, NULL, 10);
        return GB_OK;
    }
    char *room = malloc(GROUP_ENTRY_BYTES);
    if (room == NULL) {
        return GBI_NO_MEMORY();
    }
    struct group entry = {0};
    struct group *found = NULL;
    const int error = getgrnam_r(name, &entry, room, GROUP_ENTRY_BYTES, &found);
    free(room);
    *group = entry.gr_gid;
    return error != 0      ? gbi_system_failure(GB_ERROR_SYSTEM, "look up the group", name, error)
           : found == NULL ? GBI_FAIL(GB_ERROR_NOT_FOUND, "this host has no group '%s'", name)
                           : GB_OK;
}

static gb_status fill_and_link(const entrant *self, int file)
{
    heading first = {.version = self->desc->version};
    memcpy(first.magic, self->desc->magic, sizeof first.magic);
    if (self->desc->group != NULL && fchown(file, (uid_t)-1, self->group) != 0) {
        return gbi_system_failure(GB_ERROR_SYSTEM, "act for the group", self->desc->group, errno);
    }
    char unnamed[32];
    snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", file);
    errno = gbi_write_all(file, &first, sizeof first);
    const bool is_there =
        errno == 0 && fchmod(file, self->mode) == 0 &&
        (linkat(AT_FDCWD, unnamed, AT_FDCWD, self->commons->path, AT_SYMLINK_FOLLOW) == 0 ||
         errno == EEXIST);
    return is_there ? GB_OK : refusal(self, "create");
}

/* It gets its name only once it is whole, and the first to give it one wins. */
static gb_status create_file(const entrant *self)
{
    const int file = open(FOLDER, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (file < 0) {
        return refusal(self, "create");
    }
    const gb_status status = fill_and_link(self, file);
    close(file);
    return status;
}

static int open_named(const entrant *self)
{
    return open(self->commons->path, (self->only_looks ? O_RDONLY : O_RDWR) | O_NOFOLLOW |
                                         O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static bool is_private(const entrant *self, uid_t user, gid_t group, mode_t mode)
{
    return (mode & ACCESSPERMS) == self->mode &&
           (self->desc->group != NULL ? group == self->group : user == geteuid());
}

static gb_status check_file(const entrant *self)
{
    const gbi_commons_desc *desc = self->desc;
    gbi_commons *commons = self->commons;
    struct stat facts;
    if (fstat(commons->file, &facts) != 0) {
        return refusal(self, "examine");
    }
    if (!is_private(self, facts.st_uid, facts.st_gid, facts.st_mode)) {
        return GBI_FAIL(GB_ERROR_SYSTEM,
                        "the %s %s is not private: it has user %u, group %u and mode %04o, and "
                        "needs %s %u and mode %04o; remove it, or use another name",
                        desc->noun, commons->path, facts.st_uid, facts.st_gid,
                        facts.st_mode & ALLPERMS, desc->group != NULL ? "group" : "user",
                        desc->group != NULL ? self->group : geteuid(), self->mode);
    }
    heading first;
    if (!S_ISREG(facts.st_mode) || pread(commons->file, &first, sizeof first, 0) != sizeof first ||
        memcmp(first.magic, desc->magic, sizeof first.magic) != 0) {
        return GBI_FAIL(GB_ERROR_DAMAGED,
                        "%s is damaged, or is no %s; remove it, or use another name", commons->path,
                        desc->noun);
    }
    if (first.version != desc->version) {
        return GBI_FAIL(GB_ERROR_MISMATCH,
                        "the %s %s has version %u, and this library uses version %u; use another "
                        "name, or remove the file once nothing uses it",
                        desc->noun, commons->path, first.version, desc->version);
    }
    memcpy(&commons->label[0], first.magic, sizeof first.magic);
    commons->label[1] = first.version;
    commons->label[2] = facts.st_ino;
    return GB_OK;
}

static gb_status open_file(entrant *self)
{
    const gbi_commons_desc *desc = self->desc;
    gbi_commons *commons = self->commons;
    const bool has_group = desc->group != NULL;
    if (has_group) {
        GBI_TRY(find_group(desc->group, &self->group));
    }
    self->mode = has_group ? 0660 : 0600;
    snprintf(commons->path, sizeof commons->path, FOLDER "/gpubridge-%c%u-%s",
             has_group ? 'g' : 'u', has_group ? self->group : geteuid(), desc->name);
    commons->file = open_named(self);
    if (commons->file < 0 && errno == ENOENT) {
        if (self->only_looks) {
            return GB_OK;
        }
        GBI_TRY(create_file(self));
        commons->file = open_named(self);
    }
    if (commons->file < 0 && errno == ELOOP) {
        return GBI_FAIL(GB_ERROR_SYSTEM,
                        "the %s %s is a symbolic link; remove it, or use another name", desc->noun,
                        commons->path);
    }
    return commons->file >= 0 ? check_file(self) : refusal(self, "open");
}

/* ---- Its locks ---- */

static bool lock_byte(const entrant *self, short type, off_t offset)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
    return fcntl(self->holder, F_OFD_SETLK, &lock) == 0;
}

/* Where one lock lies that was taken through another opening than `file`, or -1. */
static off_t find_lock(int file, off_t begin, off_t end)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = begin, .l_len = end - begin};
    const bool is_found =
        begin < end && fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    return is_found ? lock.l_start : -1;
}

/* The ID of a segment that another process has marked in that range, or a negative number. */
static int find_segment(const entrant *self, off_t range)
{
    const off_t offset = find_lock(self->holder, range, range + INT32_MAX + 1);
    return offset >= range ? (int)(offset - range) : -1;
}

/* ---- The segment ---- */

static bool attach(entrant *self)
{
    void *memory = shmat(self->segment, NULL, self->only_looks ? SHM_RDONLY : 0);
    if ((intptr_t)memory == -1) {
        return false;
    }
    self->commons->memory = memory;
    return madvise(memory, self->desc->size_bytes, MADV_DONTFORK) == 0;
}

static void detach(gbi_commons *commons)
{
    if (commons->memory != NULL) {
        shmdt(commons->memory);
        commons->memory = NULL;
    }
}

static gb_status attach_failure(const entrant *self)
{
    const bool is_gone = errno == EINVAL || errno == EIDRM;
    return is_gone ? GB_NOT_READY : refusal(self, "attach the memory of");
}

/* False if the key is another program's. If whoever made the segment is alive, it starts again. */
static bool free_key(const entrant *self, key_t key)
{
    const int segment = shmget(key, 0, 0);
    struct shmid_ds facts;
    if (segment < 0 || shmctl(segment, IPC_STAT, &facts) != 0) {
        return errno == ENOENT || errno == EINVAL || errno == EIDRM;
    }
    if (facts.shm_perm.cuid != geteuid() || facts.shm_segsz != self->desc->size_bytes) {
        return false;
    }
    shmctl(segment, IPC_RMID, NULL);
    return true;
}

/* A segment has a key until it is removed, so that the next to make one finds any whose maker was
 * killed in between. */
static gb_status get_segment(entrant *self)
{
    const key_t key = (key_t)(FIRST_KEY + geteuid());
    self->segment = shmget(key, self->desc->size_bytes, IPC_CREAT | IPC_EXCL | (int)self->mode);
    if (self->segment < 0 && errno == EEXIST) {
        if (free_key(self, key)) {
            return GB_NOT_READY;
        }
        self->segment = shmget(IPC_PRIVATE, self->desc->size_bytes, (int)self->mode);
    }
    return self->segment >= 0 ? GB_OK : refusal(self, "get shared memory for");
}

/* Linux lets others attach a segment that has been removed, for as long as anyone has it. */
static gb_status create_segment(entrant *self)
{
    GBI_TRY(get_segment(self));
    const gb_status status = attach(self) ? GB_OK : attach_failure(self);
    shmctl(self->segment, IPC_RMID, NULL);
    GBI_TRY(status);
    struct shmid_ds facts = {
        .shm_perm = {.uid = geteuid(), .gid = self->group, .mode = self->mode}};
    if (self->desc->group != NULL && shmctl(self->segment, IPC_SET, &facts) != 0) {
        return refusal(self, "give the group the memory of");
    }
    gbi_commons_mend(self->commons);
    return GB_OK;
}

static bool has_label(const gbi_commons *commons)
{
    gbi_commons_label *label = commons->memory;
    bool is_whole = true;
    for (size_t i = 0; i < GBI_COUNT(label->words); i++) {
        is_whole &=
            atomic_load_explicit(&label->words[i], memory_order_relaxed) == commons->label[i];
    }
    return is_whole;
}

static gb_status adopt_segment(entrant *self)
{
    struct shmid_ds facts;
    const bool is_there = shmctl(self->segment, IPC_STAT, &facts) == 0;
    const bool fits = is_there && facts.shm_segsz == self->desc->size_bytes &&
                      is_private(self, facts.shm_perm.uid, facts.shm_perm.gid, facts.shm_perm.mode);
    if (!is_there || (fits && !attach(self))) {
        return attach_failure(self);
    }
    if (!fits || !has_label(self->commons)) {
        return GBI_FAIL(GB_ERROR_DAMAGED,
                        "the memory of the %s %s is damaged, or is in another IPC namespace; end "
                        "the processes that use it, or use another name",
                        self->desc->noun, self->commons->path);
    }
    return GB_OK;
}

/* Each process proposes a segment before it looks at what others have, and keeps that mark. So of
 * two that propose different ones, at least one sees the other and tries again. */
static gb_status agree_on_segment(entrant *self)
{
    self->segment = find_segment(self, AGREED);
    self->segment = self->segment >= 0 ? self->segment : find_segment(self, PROPOSED);
    GBI_TRY(self->segment >= 0 ? adopt_segment(self) : create_segment(self));
    const off_t proposal = PROPOSED + self->segment;
    if (!lock_byte(self, F_RDLCK, proposal)) {
        return refusal(self, "lock");
    }
    if (find_segment(self, AGREED) != self->segment &&
        (find_lock(self->holder, PROPOSED, proposal) >= 0 ||
         find_lock(self->holder, proposal + 1, AGREED) >= 0)) {
        return GB_NOT_READY;
    }
    return lock_byte(self, F_RDLCK, AGREED + self->segment) ? GB_OK : refusal(self, "lock");
}

/* ---- A place ---- */

static gb_status take_place(entrant *self)
{
    const gbi_commons_desc *desc = self->desc;
    gbi_commons *commons = self->commons;
    for (commons->place = 0; commons->place < desc->place_count; commons->place++) {
        if (lock_byte(self, F_WRLCK, CLAIMED + commons->place)) {
            desc->prepare(commons->memory, commons->place);
            return lock_byte(self, F_WRLCK, TAKEN + commons->place) ? GB_OK : refusal(self, "lock");
        }
        if (errno != EAGAIN && errno != EACCES) {
            return refusal(self, "lock");
        }
    }
    return GBI_FAIL(GB_ERROR_LIMIT,
                    "the %s %s is full, with %u members; end one, or use another name", desc->noun,
                    commons->path, desc->place_count);
}

/* The locks last as long as anything refers to their opening. A mapping that is never touched can
 * be kept from children, as a descriptor cannot, and the application cannot close it by mistake. */
static gb_status anchor_locks(const entrant *self)
{
    void *anchor = mmap(NULL, 1, PROT_NONE, MAP_SHARED, self->holder, 0);
    if (anchor == MAP_FAILED) {
        return refusal(self, "map");
    }
    self->commons->anchor = anchor;
    return madvise(anchor, 1, MADV_DONTFORK) == 0 ? GB_OK : refusal(self, "map");
}

static gb_status enter(entrant *self)
{
    struct stat facts;
    if (self->holder < 0 || fstat(self->holder, &facts) != 0) {
        return refusal(self, "open");
    }
    if (facts.st_ino != self->commons->label[2]) {
        return GBI_FAIL(GB_ERROR_SYSTEM, "%s was replaced while it was being opened; try again",
                        self->commons->path);
    }
    GBI_TRY(agree_on_segment(self));
    GBI_TRY(take_place(self));
    return anchor_locks(self);
}

static gb_status try_to_enter(entrant *self)
{
    gbi_process_bar_forks();
    self->holder = open_named(self);
    const gb_status status = enter(self);
    if (self->holder >= 0) {
        close(self->holder);
    }
    gbi_process_allow_forks();
    return status;
}

static gb_status open_and_enter(entrant *self)
{
    GBI_TRY(open_file(self));
    for (uint64_t paused_ns = 0; paused_ns < PATIENCE_NS;) {
        const gb_status status = try_to_enter(self);
        if (status != GB_NOT_READY) {
            return status;
        }
        detach(self->commons);
        const uint64_t pause_ns =
            gbi_now_ns() % LONGEST_PAUSE_NS; /* so that two fall out of step */
        gbi_sleep_ns(pause_ns);
        paused_ns += pause_ns + 1;
    }
    return GBI_FAIL(GB_ERROR_SYSTEM,
                    "the %s %s is in use, but its memory cannot be reached; its members must share "
                    "one IPC namespace",
                    self->desc->noun, self->commons->path);
}

gb_status gbi_commons_join(const gbi_commons_desc *desc, gbi_commons *commons)
{
    *commons = (gbi_commons){.file = -1};
    entrant self = {.desc = desc, .commons = commons};
    const gb_status status = open_and_enter(&self);
    if (status != GB_OK) {
        gbi_commons_leave(commons);
    }
    return status;
}

static gb_status look_in(entrant *self)
{
    GBI_TRY(open_file(self));
    self->holder = self->commons->file;
    self->segment = self->holder >= 0 ? find_segment(self, AGREED) : -1;
    const gb_status status = self->segment >= 0 ? adopt_segment(self) : GB_OK;
    if (status != GB_NOT_READY) {
        return status;
    }
    return find_segment(self, AGREED) != self->segment
               ? GB_OK /* the last one has just left */
               : GBI_FAIL(GB_NOT_READY,
                          "the memory of the %s %s cannot be reached; its members are ending, or "
                          "are in another IPC namespace",
                          self->desc->noun, self->commons->path);
}

gb_status gbi_commons_peek(const gbi_commons_desc *desc, gbi_commons *commons)
{
    *commons = (gbi_commons){.file = -1};
    entrant self = {.desc = desc, .commons = commons, .only_looks = true};
    const gb_status status = look_in(&self);
    if (status != GB_OK) {
        gbi_commons_leave(commons);
    }
    return status;
}

void gbi_commons_leave(gbi_commons *commons)
{
    if (commons->anchor != NULL) {
        munmap(commons->anchor, 1);
    }
    detach(commons);
    if (commons->file >= 0) {
        close(commons->file);
    }
}

bool gbi_commons_is_taken(const gbi_commons *commons, uint32_t place)
{
    /* Only a clear answer counts a process as dead. */
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = TAKEN + place, .l_len = 1};
    return fcntl(commons->file, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

void gbi_commons_mend(const gbi_commons *commons)
{
    if (!has_label(commons)) {
        gbi_commons_label *label = commons->memory;
        for (size_t i = 0; i < GBI_COUNT(label->words); i++) {
            atomic_store_explicit(&label->words[i], commons->label[i], memory_order_relaxed);
        }
    }
}

void gbi_commons_sleep(atomic_uint *word, unsigned expected, uint64_t duration_ns)
{
    const struct timespec duration = {(time_t)(duration_ns / 1000000000),
                                      (long)(duration_ns % 1000000000)};
    syscall(SYS_futex, word, FUTEX_WAIT, expected, &duration, NULL, 0);
}

void gbi_commons_wake(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}
