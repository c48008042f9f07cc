/* The ledger's file: who may use it, what is refused, and what is left behind. */
#include "share/ledger/members.h"

#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#define assert_refused(desc, status, words)                                                        \
    do {                                                                                           \
        member *refused = NULL;                                                                    \
        assert_fails(try_join(desc, &refused), status, words);                                     \
    } while (0)

static const member_desc plain;

static void put_file(const void *bytes, size_t size_bytes)
{
    const int file = open(ledger_path(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_int_equal(write(file, bytes, size_bytes), size_bytes);
    close(file);
}

static struct stat facts_of(const char *path)
{
    struct stat facts;
    assert_int_equal(lstat(path, &facts), 0);
    return facts;
}

/* A segment's ID is the inode of its mapping. */
static int segment_of(const member *who)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    assert_non_null(maps);
    int segment = -1;
    for (char line[512]; fgets(line, sizeof line, maps) != NULL;) {
        if (strtoull(line, NULL, 16) == (uintptr_t)who->sharing->ledger->book) {
            const char *field = line;
            for (int i = 0; i < 4; i++) {
                field += strcspn(field, " ") + 1;
            }
            segment = (int)strtol(field, NULL, 10);
        }
    }
    fclose(maps);
    return segment;
}

static void the_file_is_private_and_versioned_whatever_the_umask(void **state)
{
    (void)state;
    const mode_t mask = umask(0777);
    member *who = join_plainly();
    umask(mask);
    assert_true(who->sharing->is_on);
    assert_int_equal(facts_of(ledger_path()).st_mode, S_IFREG | 0600);
    char bytes[32];
    const int file = open(ledger_path(), O_RDONLY | O_CLOEXEC);
    assert_int_equal(read(file, bytes, sizeof bytes), 12);
    close(file);
    assert_memory_equal(bytes, "gbledger\1\0\0\0", 12);
    struct shmid_ds segment;
    assert_int_equal(shmctl(segment_of(who), IPC_STAT, &segment), 0);
    assert_int_equal(segment.shm_perm.mode & 0777, 0600);
}

static void the_memory_goes_with_the_last_member_and_the_file_serves_again(void **state)
{
    (void)state;
    member *first = join_plainly();
    member *second = join_plainly();
    const int segment = segment_of(first);
    assert_int_equal(segment_of(second), segment);
    part(first);
    member *third = join_plainly();
    assert_int_equal(segment_of(third), segment);
    part(second);
    part(third);
    struct shmid_ds facts;
    assert_int_equal(shmctl(segment, IPC_STAT, &facts), -1);
    assert_int_equal(list_of(join_plainly())->count, 0);
}

static void a_group_shares_it_by_name_or_number(void **state)
{
    (void)state;
    member *first = join(
        (member_desc){formatted("sharing: {ledger: {group: %u}}", getegid()), .backend = NULL});
    const struct stat facts =
        facts_of(formatted("/dev/shm/gpubridge-g%u-%s", getegid(), ledger_name()));
    assert_int_equal(facts.st_mode, S_IFREG | 0660);
    assert_int_equal(facts.st_gid, getegid());
    struct shmid_ds segment;
    assert_int_equal(shmctl(segment_of(first), IPC_STAT, &segment), 0);
    assert_int_equal(segment.shm_perm.mode & 0777, 0660);
    assert_int_not_equal(segment_of(join_plainly()), segment_of(first));
    assert_refused((member_desc){.policy = "sharing: {ledger: {group: gpubridge-has-none}}"},
                   GB_ERROR_NOT_FOUND, "no group 'gpubridge-has-none'");

    const struct group *own = getgrgid(getegid());
    if (own != NULL) {
        const char *policy = formatted("sharing: {ledger: {group: '%s'}}", own->gr_name);
        assert_int_equal(segment_of(join((member_desc){.policy = policy})), segment_of(first));
    }
}

static void another_version_is_refused_and_left_alone(void **state)
{
    (void)state;
    put_file("gbledger\2\0\0\0more", 16);
    assert_refused(plain, GB_ERROR_MISMATCH, "has version 2, and this library uses version 1");
    assert_contains(gb_last_error(), ledger_path());
    assert_int_equal(facts_of(ledger_path()).st_size, 16);
}

static void a_file_of_another_kind_is_refused(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 8, 11};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        put_file("gbledger\1\0\0\0", sizes[i]);
        assert_refused(plain, GB_ERROR_DAMAGED, "is damaged, or is no ledger");
    }
    put_file(new_random(4096, 1), 4096);
    assert_refused(plain, GB_ERROR_DAMAGED, "is damaged, or is no ledger");
    unlink(ledger_path());
    assert_int_equal(mkfifo(ledger_path(), 0600), 0);
    assert_refused(plain, GB_ERROR_DAMAGED, "is damaged, or is no ledger");
}

static void a_file_that_others_could_reach_is_refused(void **state)
{
    (void)state;
    part(join_plainly());
    static const mode_t modes[] = {0666, 0660, 0604};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        assert_int_equal(chmod(ledger_path(), modes[i]), 0);
        assert_refused(plain, GB_ERROR_SYSTEM, "is not private");
    }
    assert_int_equal(chmod(ledger_path(), 0600), 0);
    part(join_plainly());
    need(chown(ledger_path(), geteuid() + 1, (gid_t)-1) == 0, "the right to give a file away");
    assert_refused(plain, GB_ERROR_SYSTEM, "is not private");
}

static void a_symbolic_link_is_not_followed(void **state)
{
    (void)state;
    const char *target = formatted("%s.target", ledger_path());
    assert_int_equal(symlink(target, ledger_path()), 0);
    assert_refused(plain, GB_ERROR_SYSTEM, "is a symbolic link");
    assert_int_equal(access(target, F_OK), -1);
}

static void a_name_cannot_be_a_path(void **state)
{
    (void)state;
    const char *const names[] = {"a/b", "two words", formatted("%064d", 0)};
    gb_policy *policy = NULL;
    assert_ok(gb_policy_create(&policy));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_fails(gb_policy_set(policy, "sharing.ledger.name", names[i]), GB_ERROR_POLICY,
                     "at most 63 letters");
    }
    assert_ok(gb_policy_set(policy, "sharing.ledger.name", formatted("%063d", 0)));
    gb_policy_destroy(policy);
}

static void members_outlast_their_file(void **state)
{
    (void)state;
    member *first = join((member_desc){.policy = "tenants: [{name: a}]"});
    member *second = join_plainly();
    put_file("", 0);
    lock_member(first);
    assert_ok(gbi_ledger_reserve(tenant_of(first, "a"), first->cards[CPU], 100, 100));
    unlock_member(first);
    assert_int_equal(list_of(second)->entries[0].memory_bytes, 100);
    unlink(ledger_path());
    assert_int_equal(list_of(second)->count, 1);
}

static void prepare_nothing(void *memory, uint32_t place)
{
    (void)memory;
    (void)place;
}

static gb_status take_place(void *user, unsigned index)
{
    return join_commons(prepare_nothing, (gbi_commons *)user + index);
}

static void a_full_ledger_says_so_until_a_member_leaves(void **state)
{
    (void)state;
    gbi_commons *places = new_scratch(GBI_LEDGER_MEMBERS * sizeof *places);
    for (unsigned i = 0; i < GBI_LEDGER_MEMBERS; i++) {
        assert_ok(take_place(places, i));
    }
    assert_refused(plain, GB_ERROR_LIMIT, "is full, with 64 members");
    gbi_commons_leave(&places[40]);
    assert_int_equal(join_plainly()->sharing->ledger->commons.place, 40);
    for (unsigned i = 0; i < GBI_LEDGER_MEMBERS; i++) {
        if (i != 40) {
            gbi_commons_leave(&places[i]);
        }
    }
}

static void ignore_entry(void *user, const gb_ledger_entry *entry)
{
    (void)user;
    (void)entry;
}

static void a_runtime_with_no_ledger_has_none_to_list(void **state)
{
    (void)state;
    gb_policy *policy = NULL;
    gb_runtime *alone = NULL;
    assert_ok(gb_policy_parse("backends: [cpu]", &policy));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &alone));
    assert_fails(gb_ledger_list(alone, ignore_entry, NULL), GB_ERROR_NOT_FOUND,
                 "sharing.ledger.name");
    assert_fails(gb_ledger_list(alone, NULL, NULL), GB_ERROR_INVALID_ARGUMENT, "`visit` is NULL");
    assert_ok(gb_runtime_destroy(alone));
    gb_policy_destroy(policy);
}

static void keep_entry(void *user, const gb_ledger_entry *entry)
{
    listing *seen = user;
    seen->entries[seen->count++] = *entry;
}

static gb_status peek(gb_runtime *runtime, const char *name, listing *seen)
{
    gb_policy *policy = NULL;
    assert_ok(gb_policy_parse(formatted("sharing: {ledger: {name: %s}}", name), &policy));
    seen->count = 0;
    const gb_status status = gb_ledger_peek(runtime, policy, keep_entry, seen);
    gb_policy_destroy(policy);
    return status;
}

static void an_outsider_sees_the_members_and_leaves_no_trace(void **state)
{
    (void)state;
    static listing seen;
    gb_policy *policy = NULL;
    gb_runtime *outsider = NULL;
    assert_ok(gb_policy_parse("backends: [cpu]", &policy));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &outsider));
    assert_fails(gb_ledger_peek(outsider, NULL, keep_entry, NULL), GB_ERROR_INVALID_ARGUMENT,
                 "`policy` is NULL");
    gb_policy_destroy(policy);
    assert_fails(peek(outsider, "none", &seen), GB_ERROR_NOT_FOUND, "sharing.ledger.name");
    assert_ok(peek(outsider, ledger_name(), &seen));
    assert_int_equal(seen.count, 0);
    assert_int_equal(access(ledger_path(), F_OK), -1);

    member *who = join_plainly();
    lock_member(who);
    ask(new_hand(who, CPU, NULL, GB_PRIORITY_HIGH));
    deal(who, CPU);
    unlock_member(who);
    const uint64_t roster = who->sharing->ledger->book->roster;
    assert_ok(peek(outsider, ledger_name(), &seen));
    assert_int_equal(seen.count, 1);
    assert_int_equal(seen.entries[0].process_id, getpid());
    assert_int_equal(seen.entries[0].priority, GB_PRIORITY_HIGH);
    assert_ptr_equal(seen.entries[0].device, gb_device_get(outsider, 0));
    assert_false(seen.entries[0].is_own);
    assert_int_equal(who->sharing->ledger->book->roster, roster);
    struct shmid_ds segment;
    assert_int_equal(shmctl(segment_of(who), IPC_STAT, &segment), 0);
    assert_int_equal(segment.shm_nattch, 1);

    assert_ok(peek(who->runtime, ledger_name(), &seen));
    assert_true(seen.count == 1 && seen.entries[0].is_own);
    part(who);
    assert_ok(peek(outsider, ledger_name(), &seen));
    assert_int_equal(seen.count, 0);
    put_file("nonsense", 8);
    assert_fails(peek(outsider, ledger_name(), &seen), GB_ERROR_DAMAGED, ledger_path());
    assert_ok(gb_runtime_destroy(outsider));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MEMBERS_TEST(the_file_is_private_and_versioned_whatever_the_umask),
        MEMBERS_TEST(the_memory_goes_with_the_last_member_and_the_file_serves_again),
        MEMBERS_TEST(a_group_shares_it_by_name_or_number),
        MEMBERS_TEST(another_version_is_refused_and_left_alone),
        MEMBERS_TEST(a_file_of_another_kind_is_refused),
        MEMBERS_TEST(a_file_that_others_could_reach_is_refused),
        MEMBERS_TEST(a_symbolic_link_is_not_followed),
        MEMBERS_TEST(a_name_cannot_be_a_path),
        MEMBERS_TEST(members_outlast_their_file),
        MEMBERS_TEST(a_full_ledger_says_so_until_a_member_leaves),
        MEMBERS_TEST(a_runtime_with_no_ledger_has_none_to_list),
        MEMBERS_TEST(an_outsider_sees_the_members_and_leaves_no_trace),
    };
    test_without_huge_pages();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
