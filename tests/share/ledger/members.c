/* Runtimes that join a ledger of the test's own. */
#include "share/ledger/members.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static char name[64];
static member members[8];
static hand hands[1024];
static size_t hand_count;

const char *ledger_name(void)
{
    if (name[0] == '\0') {
        snprintf(name, sizeof name, "test-%d-%" PRIx64, (int)getpid(), gbi_now_ns());
    }
    return name;
}

void use_ledger(const char *given)
{
    snprintf(name, sizeof name, "%s", given);
}

const char *ledger_path(void)
{
    return formatted("/dev/shm/gpubridge-u%u-%s", geteuid(), ledger_name());
}

static gb_status start(member *who, const member_desc *desc)
{
    gb_policy *policy = NULL;
    assert_ok(gb_policy_parse(desc->policy != NULL ? desc->policy : "", &policy));
    assert_ok(gb_policy_set(policy, "sharing.ledger.name", ledger_name()));
    assert_ok(gb_policy_set(policy, "sharing.busy_threshold", "100%"));
    assert_ok(gb_policy_set(policy, "cache.enabled", "false"));
    assert_ok(gb_policy_set(policy, "backends",
                            who->sim != NULL ? formatted("[%s, cpu]", desc->backend) : "[cpu]"));
    const gb_backend *table = who->sim != NULL ? sim_table(who->sim) : NULL;
    const gb_status status =
        gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy, .backends = &table,
                                  .backend_count = table != NULL),
                          &who->runtime);
    gb_policy_destroy(policy);
    return status;
}

gb_status try_join(member_desc desc, member **joined)
{
    member *who = members;
    while (who->runtime != NULL || who->sim != NULL) {
        assert_true(++who < members + COUNT_OF(members));
    }
    if (desc.backend != NULL) {
        who->sim = sim_create(desc.backend);
        sim_add(who->sim, &desc.gpu);
    }
    *joined = who;
    GBI_TRY(start(who, &desc));
    for (size_t i = 0; i < gb_device_count(who->runtime); i++) {
        const gb_device *device = gb_device_get(who->runtime, i);
        who->cards[i] = device->card;
        who->sharing = device->context->sharing;
    }
    return GB_OK;
}

member *join(member_desc desc)
{
    member *who = NULL;
    assert_ok(try_join(desc, &who));
    return who;
}

member *join_plainly(void)
{
    return join((member_desc){0});
}

void lock_member(member *who)
{
    gbi_lock(&who->sharing->context->lock);
    who->is_locked = true;
}

void unlock_member(member *who)
{
    who->is_locked = false;
    gbi_unlock(&who->sharing->context->lock);
}

void part(member *who)
{
    if (who->runtime != NULL) {
        if (!who->is_locked) {
            lock_member(who);
        }
        for (hand *each = hands; each < hands + hand_count; each++) {
            if (each->who == who) {
                gbi_turn_end(&each->turn, 0);
                each->who = NULL;
            }
        }
        gbi_turns_deal(who->sharing);
        unlock_member(who);
    }
    assert_ok(gb_runtime_destroy(who->runtime));
    sim_destroy(who->sim);
    *who = (member){0};
}

gbi_tenant *tenant_of(member *who, const char *tenant)
{
    gbi_owner owner;
    assert_ok(gbi_owner_find(who->sharing, tenant, GB_PRIORITY_DEFAULT, &owner));
    return owner.tenant;
}

void deal(member *who, int card)
{
    gbi_turns_stir(who->sharing, who->cards[card]);
    gbi_turns_deal(who->sharing);
}

static void grant(gbi_turn *turn)
{
    (void)turn;
}

hand *new_hand(member *who, int card, const char *tenant, gb_priority priority)
{
    assert_true(hand_count < COUNT_OF(hands));
    hand *self = &hands[hand_count++];
    const gbi_owner owner = {tenant_of(who, tenant), priority};
    *self = (hand){.turn.grant = grant, .who = who, .flow = gbi_flow_of(owner, who->cards[card])};
    return self;
}

void ask(hand *self)
{
    gbi_turn_request(&self->turn, self->flow, 0, 0, MS);
    gbi_turns_deal(self->who->sharing);
}

void finish_turn(hand *self, uint64_t used_ns)
{
    gbi_turn_end(&self->turn, used_ns);
    gbi_turns_deal(self->who->sharing);
}

void await_seat(hand *self)
{
    const uint64_t deadline_ns = gbi_deadline_ns(PATIENCE_NS);
    for (bool has_seat = false; !has_seat;) {
        assert_true(gbi_now_ns() < deadline_ns);
        gbi_sleep_ns(200 * US);
        lock_member(self->who);
        has_seat = is_seated(self);
        unlock_member(self->who);
    }
}

static void note_entry(void *user, const gb_ledger_entry *entry)
{
    listing *all = user;
    if (all->count < COUNT_OF(all->entries)) {
        all->entries[all->count] = *entry;
    }
    all->count++;
}

listing *list_of(member *who)
{
    listing *all = new_scratch(sizeof *all);
    assert_ok(gb_ledger_list(who->runtime, note_entry, all));
    return all;
}

int members_teardown(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (members[i].is_locked) {
            unlock_member(&members[i]);
        }
    }
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        part(&members[i]);
    }
    hand_count = 0;
    unlink(ledger_path());
    unlink(formatted("/dev/shm/gpubridge-g%u-%s", getegid(), ledger_name()));
    scratch_free_all();
    return 0;
}

gb_status join_commons(void (*prepare)(void *memory, uint32_t place), gbi_commons *commons)
{
    const gbi_commons_desc desc = {.noun = "ledger",
                                   .name = ledger_name(),
                                   .magic = GBI_LEDGER_MAGIC,
                                   .version = GBI_LEDGER_VERSION,
                                   .place_count = GBI_LEDGER_MEMBERS,
                                   .size_bytes = sizeof(gbi_book),
                                   .prepare = prepare};
    return gbi_commons_join(&desc, commons);
}
