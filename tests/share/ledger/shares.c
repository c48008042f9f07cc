/* Who goes next among members. The test holds their locks and deals for them, so a launch takes no
 * time and is charged what the test says. */
#include "share/ledger/members.h"

#include "support/random.h"

#include <math.h>
#include <string.h>

#define SECOND (1000 * MS)

enum { HANDS = 3 };

/* A tenant that always has more work than seats. */
typedef struct worker {
    member *who;
    hand *hands[HANDS];
    uint64_t launch_ns;
    uint64_t had_ns;
    uint64_t runs;
} worker;

static const sim_desc usual_gpu = {.card.uuid = {1}};

static member *join_locked(const char *policy)
{
    member *who = join((member_desc){policy, "sim", usual_gpu});
    lock_member(who);
    return who;
}

/* Another runtime cannot be started under one's lock. */
static void join_all(member **all, const char *const *policies, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        all[i] = join((member_desc){policies[i], "sim", usual_gpu});
    }
    for (size_t i = 0; i < count; i++) {
        lock_member(all[i]);
    }
}

static worker set_to_work(member *who, const char *tenant, gb_priority priority, uint64_t launch_ns)
{
    worker self = {.who = who, .launch_ns = launch_ns};
    for (int i = 0; i < HANDS; i++) {
        self.hands[i] = new_hand(who, GPU, tenant, priority);
        ask(self.hands[i]);
    }
    return self;
}

/* Ends each turn that it has, and gives their time. */
static uint64_t step(worker *self)
{
    deal(self->who, GPU);
    uint64_t used_ns = 0;
    for (int i = 0; i < HANDS; i++) {
        if (is_seated(self->hands[i])) {
            gbi_turn_end(&self->hands[i]->turn, self->launch_ns);
            ask(self->hands[i]);
            used_ns += self->launch_ns;
        }
    }
    self->had_ns += used_ns;
    return used_ns;
}

/* Until they have had this much between them, counted from zero. */
static void run_for(worker *workers, size_t count, uint64_t total_ns)
{
    const worker *last = NULL;
    for (size_t i = 0; i < count; i++) {
        workers[i].had_ns = 0;
        workers[i].runs = 0;
    }
    for (uint64_t used_ns = 0, round = 0; used_ns < total_ns; round++) {
        assert_true(round < 1000000);
        worker *next = &workers[round % count];
        const uint64_t step_ns = step(next);
        used_ns += step_ns;
        next->runs += step_ns != 0 && last != next;
        last = step_ns != 0 ? next : last;
    }
}

static void assert_share(const worker *self, double wanted_ns)
{
    if (fabs((double)self->had_ns / wanted_ns - 1) > 0.1) {
        fail_test("it had %.0f ms, for a share of %.0f", (double)self->had_ns / MS, wanted_ns / MS);
    }
}

static void time_follows_the_weights_whatever_the_launches(void **state)
{
    (void)state;
    member *all[3];
    join_all(all,
             (const char *[]){"", "tenants: [{name: default, weight: 2}]",
                              "tenants: [{name: c, weight: 4}]"},
             3);
    worker workers[] = {set_to_work(all[0], NULL, GB_PRIORITY_NORMAL, 50 * MS),
                        set_to_work(all[1], NULL, GB_PRIORITY_NORMAL, 5 * MS),
                        set_to_work(all[2], "c", GB_PRIORITY_NORMAL, 500 * US)};
    run_for(workers, 3, 28 * SECOND);
    assert_share(&workers[0], 4e9);
    assert_share(&workers[1], 8e9);
    assert_share(&workers[2], 16e9);
}

static void equals_keep_the_card_for_many_slices_at_a_time(void **state)
{
    (void)state;
    member *all[2];
    join_all(all, (const char *[]){"", ""}, 2);
    worker workers[] = {set_to_work(all[0], NULL, GB_PRIORITY_NORMAL, 100 * US),
                        set_to_work(all[1], NULL, GB_PRIORITY_NORMAL, 100 * US)};
    run_for(workers, 2, SECOND);
    assert_share(&workers[0], 0.5e9);
    assert_in_range(workers[0].runs, 35, 150);
}

static void a_tenant_in_two_processes_has_one_share(void **state)
{
    (void)state;
    const char *policy = "tenants: [{name: a}, {name: b}]";
    member *all[3];
    join_all(all, (const char *[]){policy, policy, policy}, 3);
    worker workers[] = {set_to_work(all[0], "a", GB_PRIORITY_NORMAL, MS),
                        set_to_work(all[1], "a", GB_PRIORITY_NORMAL, MS),
                        set_to_work(all[2], "b", GB_PRIORITY_NORMAL, MS)};
    run_for(workers, 3, 4 * SECOND);
    assert_share(&workers[0], 1e9);
    assert_share(&workers[1], 1e9);
    assert_share(&workers[2], 2e9);
}

static void two_tenants_of_one_process_have_two_shares(void **state)
{
    (void)state;
    member *all[2];
    join_all(all, (const char *[]){"tenants: [{name: a}, {name: b, weight: 2}]", ""}, 2);
    worker workers[] = {set_to_work(all[0], "a", GB_PRIORITY_NORMAL, MS),
                        set_to_work(all[0], "b", GB_PRIORITY_NORMAL, MS),
                        set_to_work(all[1], NULL, GB_PRIORITY_NORMAL, MS)};
    run_for(workers, 3, 4 * SECOND);
    assert_share(&workers[0], 1e9);
    assert_share(&workers[1], 2e9);
    assert_share(&workers[2], 1e9);
}

static void a_latecomer_has_saved_nothing_up(void **state)
{
    (void)state;
    member *all[2];
    join_all(all, (const char *[]){"", ""}, 2);
    worker workers[2] = {set_to_work(all[0], NULL, GB_PRIORITY_NORMAL, 100 * SECOND)};
    run_for(workers, 1, 1000 * SECOND);
    workers[0].launch_ns = MS;
    run_for(workers, 1, 10 * MS);
    workers[1] = set_to_work(all[1], NULL, GB_PRIORITY_NORMAL, MS);
    run_for(workers, 2, SECOND);
    assert_share(&workers[0], 0.5e9);
    assert_share(&workers[1], 0.5e9);
}

static void a_higher_priority_goes_at_once_and_the_lower_leaves_with_its_slice(void **state)
{
    (void)state;
    member *all[2];
    join_all(all, (const char *[]){"", ""}, 2);
    hand *low = new_hand(all[0], GPU, NULL, GB_PRIORITY_LOW);
    hand *urgent = new_hand(all[1], GPU, NULL, GB_PRIORITY_URGENT);
    ask(low);
    ask(urgent);
    assert_true(is_seated(low) && is_seated(urgent));
    gbi_turn_end(&low->turn, MS);
    ask(low);
    assert_false(is_seated(low));
    unlock_member(all[0]);
    finish_turn(urgent, MS);
    unlock_member(all[1]);
    await_seat(low);
}

static void a_lower_priority_gets_turns_for_its_least_share(void **state)
{
    (void)state;
    member *all[2];
    join_all(all, (const char *[]){"", "sharing: {least_share: 20%}"}, 2);
    worker high = set_to_work(all[0], NULL, GB_PRIORITY_HIGH, MS);
    const uint64_t began_ns = gbi_now_ns();
    worker low = set_to_work(all[1], NULL, GB_PRIORITY_LOW, MS);
    const gbi_bid *bid = low.hands[0]->flow->bid;
    for (int owed_turns = 0; owed_turns < 5;) {
        assert_true(gbi_now_ns() - began_ns < PATIENCE_NS);
        step(&high);
        deal(low.who, GPU);
        const bool is_owed = bid->is_owed;
        owed_turns += step(&low) != 0 && is_owed;
    }
    /* It is paid in turns that it has earned by waiting, and in no more. */
    assert_true(low.had_ns <= (gbi_now_ns() - began_ns) / 4 + 2 * HANDS * MS);
}

static void no_ledger_keeps_a_launch_waiting_for_ever(void **state)
{
    (void)state;
    member *all[2];
    join_all(all, (const char *[]){"", "sharing: {least_share: 0%}"}, 2);
    worker high = set_to_work(all[0], NULL, GB_PRIORITY_HIGH, MS);
    hand *low = new_hand(all[1], GPU, NULL, GB_PRIORITY_LOW);
    ask(low);
    assert_false(is_seated(low));
    low->flow->bid->refused_at_ns -= 2 * SECOND;
    step(&high);
    deal(low->who, GPU);
    assert_true(is_seated(low));
    step(&high);
    gbi_turn_end(&low->turn, MS);
    ask(low);
    assert_false(is_seated(low));
}

static void the_gap_between_two_launches_does_not_lose_the_card(void **state)
{
    (void)state;
    member *all[2];
    join_all(all, (const char *[]){"tenants: [{name: default, weight: 1000}]", ""}, 2);
    hand *eager = new_hand(all[0], GPU, NULL, GB_PRIORITY_NORMAL);
    hand *other = new_hand(all[1], GPU, NULL, GB_PRIORITY_NORMAL);
    ask(eager);
    ask(other);
    deal(all[0], GPU);
    gbi_turn_end(&eager->turn, 50 * US);
    gbi_ledger_review(all[0]->sharing->ledger, GPU);
    deal(all[1], GPU);
    assert_false(is_seated(other));
    /* But an idle member gives it up, with no call from its application. */
    gbi_turns_deal(all[0]->sharing);
    unlock_member(all[0]);
    const gbi_cell *bid = &all[0]->sharing->ledger->record->accounts[0].bids[2].state;
    for (const uint64_t deadline_ns = gbi_deadline_ns(PATIENCE_NS); gbi_cell_read(bid) != 0;) {
        assert_true(gbi_now_ns() < deadline_ns);
        gbi_sleep_ns(100 * US);
    }
    deal(all[1], GPU);
    assert_true(is_seated(other));
}

static void cores_that_one_member_cannot_fill_go_to_the_next(void **state)
{
    (void)state;
    gbi_stake stakes[] = {
        {.member = 0, .priority = 4, .demand = 1, .seats = 1},
        {.member = 0, .priority = 3, .demand = 1, .seats = 1, .rank = 1},
        {.member = 1, .priority = 3, .demand = 2, .seats = 8, .rank = 2},
        {.member = 2, .priority = 3, .demand = 8, .seats = 8, .rank = 3, .is_waiting = true},
        {.member = 3, .priority = 3, .demand = 8, .seats = 8, .rank = 4, .is_waiting = true},
        {.member = 4, .priority = 2, .demand = 8, .seats = 8, .seated = 8}};
    const gbi_contest contest = {stakes, COUNT_OF(stakes), .capacity = 8};
    assert_int_equal(gbi_contest_room(&contest, &stakes[0]), GBI_ANY_ROOM);
    assert_int_equal(gbi_contest_room(&contest, &stakes[2]), 7);
    assert_int_equal(gbi_contest_room(&contest, &stakes[3]), 5);
    assert_int_equal(gbi_contest_room(&contest, &stakes[4]), 0);
    assert_true(gbi_contest_is_due(&contest, &stakes[3]));
    assert_false(gbi_contest_is_due(&contest, &stakes[4]));
    stakes[4].seated = 3;
    assert_int_equal(gbi_contest_room(&contest, &stakes[3]), 2);
}

static void members_with_one_thread_each_run_side_by_side(void **state)
{
    (void)state;
    need(gbi_cpu_count() > 1, "a second processor");
    member *all[2];
    join_all(all, (const char *[]){"cpu: {threads: 1}", "cpu: {threads: 1}"}, 2);
    hand *high = new_hand(all[0], CPU, NULL, GB_PRIORITY_HIGH);
    hand *low = new_hand(all[1], CPU, NULL, GB_PRIORITY_LOW);
    ask(high);
    ask(new_hand(all[0], CPU, NULL, GB_PRIORITY_HIGH));
    ask(low);
    assert_true(is_seated(high) && is_seated(low));
}

static bool is_one_card(member_desc first, member_desc second)
{
    member *all[] = {join(first), join(second)};
    hand *hands[2];
    for (int i = 0; i < 2; i++) {
        lock_member(all[i]);
        hands[i] = new_hand(all[i], GPU, NULL, GB_PRIORITY_NORMAL);
        ask(hands[i]);
    }
    const bool waits = !is_seated(hands[1]);
    members_teardown(NULL);
    return waits;
}

#define CARD(backend_name, ...)                                                                    \
    ((member_desc){.backend = (backend_name), .gpu.card = {__VA_ARGS__}})
#define AT(bus) .has_pci = true, .pci = {0, (bus), 0, 0}

static void cards_are_matched_by_address_and_then_by_uuid(void **state)
{
    (void)state;
    assert_true(is_one_card(CARD("one", AT(1), .uuid = {1}), CARD("two", AT(1), .uuid = {2})));
    assert_true(is_one_card(CARD("one", AT(1), .uuid = {1}), CARD("two", .uuid = {1})));
    assert_true(is_one_card(CARD("one", .name = "plain"), CARD("one", .name = "plain")));
    assert_false(is_one_card(CARD("one", AT(1), .uuid = {1}), CARD("one", AT(2), .uuid = {1})));
    assert_false(is_one_card(CARD("one", AT(1), .uuid = {1}), CARD("one", AT(1), .uuid = {2})));
    assert_false(is_one_card(CARD("one", .uuid = {1}), CARD("one", .uuid = {2})));
}

static void scribble(const member *who, uint64_t *seed, uint32_t one_in)
{
    gbi_book *book = who->sharing->ledger->book;
    const size_t used_bytes = offsetof(gbi_record, accounts) + 2 * sizeof(gbi_shared_account);
    gbi_cell_write(&book->roster, (uint64_t)random_next(seed) << 32 | random_next(seed));
    gbi_cell_write(&book->label.words[0], random_next(seed));
    for (size_t place = 0; place < 3; place++) {
        gbi_cell *cells = &book->records[place].seal;
        for (size_t i = 0; i < used_bytes / sizeof *cells; i++) {
            const uint64_t noise = (uint64_t)random_next(seed) << 32 | random_next(seed);
            const uint64_t kinds[] = {noise, 0, UINT64_MAX,
                                      gbi_cell_read(&cells[i]) ^ (uint64_t)1 << noise % 64};
            if (random_below(seed, one_in) == 0) {
                gbi_cell_write(&cells[i], kinds[random_below(seed, COUNT_OF(kinds))]);
            }
        }
    }
}

static void garbage_does_no_lasting_harm(void **state)
{
    (void)state;
    const char *policy = "tenants: [{name: a}, {name: b}]";
    member *all[2];
    join_all(all, (const char *[]){policy, policy}, 2);
    worker workers[] = {set_to_work(all[0], "a", GB_PRIORITY_NORMAL, MS),
                        set_to_work(all[1], "b", GB_PRIORITY_NORMAL, MS)};
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 400; round++) {
        scribble(all[0], &seed, 1 + round % 20);
        run_for(workers, 2, 5 * MS);
        assert_true(gbi_ledger_others_bytes(tenant_of(all[1], "a"), all[1]->cards[GPU]) == 0);
    }
    run_for(workers, 2, 4 * SECOND);
    assert_share(&workers[0], 2e9);
    assert_share(&workers[1], 2e9);
    unlock_member(all[0]);
    unlock_member(all[1]);
    join_plainly();
}

static void a_listing_of_garbage_is_still_text(void **state)
{
    (void)state;
    member *viewer = join_plainly();
    member *who = join_locked("");
    ask(new_hand(who, GPU, NULL, GB_PRIORITY_NORMAL));
    gbi_record *record = who->sharing->ledger->record;
    for (size_t i = 0; i < 8; i++) {
        gbi_cell_write(&record->accounts[0].name[i], UINT64_C(0x611b611b611b611b));
        gbi_cell_write(&record->program[i / 2], UINT64_MAX);
    }
    gbi_cell_write(&record->open[3], UINT64_MAX);
    unlock_member(who);
    const listing *all = list_of(viewer);
    assert_int_equal(all->count, 1);
    assert_int_equal(strlen(all->entries[0].program), 31);
    assert_int_equal(strspn(all->entries[0].tenant, "?a"), 63);
    assert_int_equal(all->entries[0].tenant[63], 0);
    assert_null(all->entries[0].device);
}

static void others_time_only_grows(void **state)
{
    (void)state;
    member *all[2];
    join_all(all, (const char *[]){"", ""}, 2);
    gbi_flow_charge(new_hand(all[0], GPU, NULL, GB_PRIORITY_NORMAL)->flow, 3 * MS);
    gbi_flow_charge(new_hand(all[1], GPU, NULL, GB_PRIORITY_NORMAL)->flow, 5 * MS);
    gbi_flow_charge(new_hand(all[1], CPU, NULL, GB_PRIORITY_NORMAL)->flow, 7 * MS);
    assert_int_equal(gbi_ledger_others_ns(all[0]->sharing, all[0]->cards[GPU]), 5 * MS);
    unlock_member(all[0]);
    part(all[1]);
    lock_member(all[0]);
    assert_int_equal(gbi_ledger_others_ns(all[0]->sharing, all[0]->cards[GPU]), 5 * MS);
}

static void a_member_on_other_processors_is_no_rival_and_none_of_our_load(void **state)
{
    (void)state;
    member *all[2];
    join_all(all, (const char *[]){"", ""}, 2);
    for (uint32_t i = 0; i < gbi_cpu_count(); i++) {
        ask(new_hand(all[1], CPU, NULL, GB_PRIORITY_URGENT));
    }
    gbi_flow *flow = new_hand(all[1], CPU, NULL, GB_PRIORITY_URGENT)->flow;
    gbi_flow_charge(flow, 7 * MS);
    assert_int_equal(gbi_ledger_others_ns(all[0]->sharing, all[0]->cards[CPU]), 7 * MS);

    for (size_t i = 0; i < GBI_PROCESSOR_WORDS; i++) {
        gbi_cell_write(&all[1]->sharing->ledger->record->processors[i],
                       ~all[0]->sharing->ledger->processors[i]);
    }
    gbi_flow_charge(flow, 5 * MS);
    assert_int_equal(gbi_ledger_others_ns(all[0]->sharing, all[0]->cards[CPU]), 7 * MS);
    hand *low = new_hand(all[0], CPU, NULL, GB_PRIORITY_LOW);
    ask(low);
    assert_true(is_seated(low));
}

static void tenants_past_the_records_room_still_run(void **state)
{
    (void)state;
    member *who = join_plainly();
    for (int i = 0; i <= GBI_LEDGER_ACCOUNTS; i++) {
        const char *name = formatted("t%d", i);
        assert_ok(
            gb_tenant_define(who->runtime, GB_DESC(gb_tenant_desc, .name = name, .weight = 1)));
        lock_member(who);
        assert_ok(gbi_ledger_reserve(tenant_of(who, name), who->cards[CPU], 0, UINT64_MAX));
        unlock_member(who);
    }
    assert_int_equal(list_of(who)->count, GBI_LEDGER_ACCOUNTS);
    lock_member(who);
    hand *last = new_hand(who, CPU, "t256", GB_PRIORITY_NORMAL);
    ask(last);
    assert_true(is_seated(last));
    assert_fails(gbi_ledger_reserve(last->flow->tenant, who->cards[CPU], 1, 1), GB_ERROR_LIMIT,
                 "room for 256 pairs");
    unlock_member(who);
    assert_ok(gb_tenant_remove(who->runtime, "t7"));
    lock_member(who);
    assert_ok(gbi_ledger_reserve(last->flow->tenant, who->cards[CPU], 1, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MEMBERS_TEST(time_follows_the_weights_whatever_the_launches),
        MEMBERS_TEST(equals_keep_the_card_for_many_slices_at_a_time),
        MEMBERS_TEST(a_tenant_in_two_processes_has_one_share),
        MEMBERS_TEST(two_tenants_of_one_process_have_two_shares),
        MEMBERS_TEST(a_latecomer_has_saved_nothing_up),
        MEMBERS_TEST(a_higher_priority_goes_at_once_and_the_lower_leaves_with_its_slice),
        MEMBERS_TEST(a_lower_priority_gets_turns_for_its_least_share),
        MEMBERS_TEST(no_ledger_keeps_a_launch_waiting_for_ever),
        MEMBERS_TEST(the_gap_between_two_launches_does_not_lose_the_card),
        MEMBERS_TEST(cores_that_one_member_cannot_fill_go_to_the_next),
        MEMBERS_TEST(members_with_one_thread_each_run_side_by_side),
        MEMBERS_TEST(cards_are_matched_by_address_and_then_by_uuid),
        MEMBERS_TEST(garbage_does_no_lasting_harm),
        MEMBERS_TEST(a_listing_of_garbage_is_still_text),
        MEMBERS_TEST(others_time_only_grows),
        MEMBERS_TEST(a_member_on_other_processors_is_no_rival_and_none_of_our_load),
        MEMBERS_TEST(tenants_past_the_records_room_still_run),
    };
    test_without_huge_pages();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
