/* The dealing of a card's two seats, among modelled clients on a clock of the test's own. */
#include "sim/machine.h"

#include "share/sharing.h"

#define US UINT64_C(1000)
#define MS (1000 * US)
#define SECOND (1000 * MS)
#define SLICE_NS (500 * US)

enum { MOST_CLIENTS = 4, HANDS = 3 };

/* One of a client's launches at a time. */
typedef struct hand {
    gbi_turn turn;
    struct client *client;
    uint64_t left_ns;
    uint64_t asked_at_ns;
    uint64_t due_at_ns; /* when its turn ends, or its next launch comes */
} hand;

typedef struct client {
    uint32_t weight;
    gb_priority priority;
    uint64_t launch_ns;
    uint64_t expected_ns; /* 0: it knows */
    uint64_t pause_ns;    /* not 0: it has one launch at a time, and pauses after each */
    uint64_t starts_at_ns;
    bool is_whole;

    int recalls;
    gbi_tenant tenant;
    hand hands[HANDS];
    uint64_t had_ns;
    uint64_t longest_wait_ns;
} client;

static client clients[MOST_CLIENTS];
static size_t client_count;
static gbi_sharing *sharing;
static gbi_card *card;
static uint64_t now_ns;

static gbi_flow *flow_of(client *who)
{
    return gbi_flow_of((gbi_owner){&who->tenant, who->priority}, card);
}

static void grant(gbi_turn *turn)
{
    hand *self = GBI_CONTAINER(turn, hand, turn);
    client *who = self->client;
    who->longest_wait_ns = gbi_max(who->longest_wait_ns, now_ns - self->asked_at_ns);
    self->asked_at_ns = now_ns;
    self->due_at_ns = now_ns + (who->is_whole ? self->left_ns : turn->length_ns);
}

static void note_recall(gbi_turn *turn)
{
    GBI_CONTAINER(turn, hand, turn)->client->recalls++;
}

static void ask(hand *self)
{
    client *who = self->client;
    self->left_ns = self->left_ns != 0 ? self->left_ns : who->launch_ns;
    self->asked_at_ns = now_ns;
    self->due_at_ns = UINT64_MAX;
    const uint64_t most_ns = who->expected_ns != 0 ? who->expected_ns : self->left_ns;
    gbi_turn_request(&self->turn, flow_of(who), 0, who->is_whole ? most_ns : 0, most_ns);
}

static void step(hand *self)
{
    if (self->turn.state == GBI_TURN_SEATED) {
        const uint64_t used_ns = now_ns - self->asked_at_ns;
        gbi_turn_end(&self->turn, used_ns);
        self->client->had_ns += used_ns;
        self->left_ns -= used_ns;
        if (self->left_ns == 0 && self->client->pause_ns != 0) {
            self->due_at_ns = now_ns + self->client->pause_ns;
            return;
        }
    }
    ask(self);
}

static void open_hall(const char *policy)
{
    start_with_gpu(NULL, policy);
    card = device_of("sim:0")->card;
    sharing = card->routes->context->sharing;
    now_ns = 0;
}

static client *add(client given)
{
    client *who = &clients[client_count++];
    *who = given;
    who->priority = given.priority != GB_PRIORITY_DEFAULT ? given.priority : GB_PRIORITY_NORMAL;
    who->tenant.sharing = sharing;
    who->tenant.weight = given.weight != 0 ? given.weight : 1;
    for (int i = 0; i < HANDS; i++) {
        who->hands[i] =
            (hand){.turn.grant = grant,
                   .client = who,
                   .due_at_ns = i == 0 || given.pause_ns == 0 ? given.starts_at_ns : UINT64_MAX};
    }
    return who;
}

/* It counts time had from zero. */
static void run_for(uint64_t duration_ns)
{
    const uint64_t end_ns = now_ns + duration_ns;
    for (size_t i = 0; i < client_count; i++) {
        clients[i].had_ns = 0;
    }
    gbi_lock(&sharing->context->lock);
    for (;;) {
        hand *next = clients[0].hands;
        for (size_t i = 0; i < client_count * HANDS; i++) {
            hand *other = &clients[i / HANDS].hands[i % HANDS];
            next = other->due_at_ns < next->due_at_ns ? other : next;
        }
        if (next->due_at_ns > end_ns) {
            break;
        }
        now_ns = next->due_at_ns;
        step(next);
        gbi_turns_deal(sharing);
    }
    now_ns = end_ns;
    gbi_unlock(&sharing->context->lock);
}

static int close_hall(void **state)
{
    gbi_lock(&sharing->context->lock);
    for (size_t i = 0; i < client_count * HANDS; i++) {
        gbi_turn_end(&clients[i / HANDS].hands[i % HANDS].turn, 0);
    }
    const uint32_t still_seated = sharing->halls[card->index].seated_count;
    while (client_count != 0) {
        gbi_flows_free(&clients[--client_count].tenant);
    }
    gbi_unlock(&sharing->context->lock);
    return machine_teardown(state) || still_seated != 0;
}

/* Of what both seats offer in `duration_ns`. */
static uint64_t per_mille(const client *who, uint64_t duration_ns)
{
    return (who->had_ns * 1000 + duration_ns) / (2 * duration_ns);
}

static void shares_follow_weights_whatever_the_launches_take(void **state)
{
    (void)state;
    open_hall("");
    const client *one = add((client){.weight = 1, .launch_ns = 50 * MS});
    const client *two = add((client){.weight = 2, .launch_ns = 3 * MS});
    const client *four = add((client){.weight = 4, .launch_ns = 50 * US});
    run_for(SECOND);
    assert_in_range(per_mille(one, SECOND), 142, 144);
    assert_in_range(per_mille(two, SECOND), 285, 287);
    assert_in_range(per_mille(four, SECOND), 570, 572);
}

static void launches_that_cannot_be_cut_are_charged_what_they_took(void **state)
{
    (void)state;
    open_hall("");
    const client *liar = add((client){.launch_ns = 20 * MS, .expected_ns = US, .is_whole = true});
    const client *other = add((client){.launch_ns = MS});
    run_for(5 * SECOND);
    assert_in_range(per_mille(liar, 5 * SECOND), 490, 510);
    assert_in_range(per_mille(other, 5 * SECOND), 490, 510);
}

static void an_idle_tenant_gives_its_share_away_and_saves_none_of_it(void **state)
{
    (void)state;
    open_hall("");
    const client *early = add((client){.launch_ns = 50 * MS});
    const client *late = add((client){.launch_ns = 50 * MS, .starts_at_ns = SECOND});
    run_for(SECOND);
    assert_int_equal(per_mille(early, SECOND), 1000);
    run_for(50 * MS);
    assert_in_range(per_mille(late, 50 * MS), 480, 520);
    assert_in_range(early->longest_wait_ns, 0, 4 * SLICE_NS);
}

static void a_long_launch_that_kept_nobody_waiting_leaves_no_debt(void **state)
{
    (void)state;
    open_hall("");
    client *early = add((client){.launch_ns = SECOND, .is_whole = true, .pause_ns = SECOND});
    const client *late = add((client){.launch_ns = 50 * MS, .starts_at_ns = 2 * SECOND - MS});
    run_for(2 * SECOND + 50 * MS);
    assert_int_not_equal(late->had_ns, 0);
    assert_int_equal(early->hands[0].turn.state, GBI_TURN_SEATED);
    assert_in_range(early->longest_wait_ns, 0, 2 * SLICE_NS);
}

static void a_tenant_with_one_short_launch_at_a_time_is_not_crowded_out(void **state)
{
    (void)state;
    open_hall("");
    const client *batch = add((client){.weight = 3, .launch_ns = 50 * MS});
    const client *chatty = add((client){.launch_ns = 50 * US, .pause_ns = 5 * US});
    run_for(SECOND);
    assert_in_range(per_mille(chatty, SECOND), 200, 255);
    assert_in_range(per_mille(chatty, SECOND) + per_mille(batch, SECOND), 999, 1001);
}

static void urgent_work_waits_for_one_slice_at_most(void **state)
{
    (void)state;
    open_hall("");
    add((client){.priority = GB_PRIORITY_LOW, .launch_ns = SECOND});
    const client *urgent =
        add((client){.priority = GB_PRIORITY_URGENT, .launch_ns = 100 * US, .pause_ns = 1237 * US});
    run_for(SECOND);
    assert_in_range(urgent->longest_wait_ns, 1, SLICE_NS);
}

static void each_lower_priority_gets_its_least_share(void **state)
{
    (void)state;
    open_hall("sharing: {least_share: 10%}");
    const client *low = add((client){.priority = GB_PRIORITY_LOW, .launch_ns = SECOND});
    const client *whole = add((client){.launch_ns = 10 * MS, .is_whole = true});
    add((client){.priority = GB_PRIORITY_URGENT, .launch_ns = 100 * US});
    run_for(2 * SECOND);
    assert_in_range(per_mille(low, 2 * SECOND), 95, 105);
    assert_in_range(per_mille(whole, 2 * SECOND), 95, 105);
}

static void a_least_share_of_nothing_makes_priority_strict(void **state)
{
    (void)state;
    open_hall("sharing: {least_share: 0%}");
    add((client){.launch_ns = MS});
    const client *low =
        add((client){.priority = GB_PRIORITY_LOW, .launch_ns = MS, .starts_at_ns = 1});
    run_for(SECOND);
    assert_int_equal(low->had_ns, 0);
}

static void only_a_higher_priority_overtakes_and_only_by_one_seat(void **state)
{
    (void)state;
    open_hall("");
    add((client){.launch_ns = SECOND});
    run_for(1);
    hand *equal = add((client){.launch_ns = MS})->hands;
    hand *urgent = add((client){.priority = GB_PRIORITY_URGENT, .launch_ns = MS})->hands;
    gbi_lock(&sharing->context->lock);
    ask(equal);
    const bool equal_overtakes = gbi_turn_take(&equal->turn, true);
    ask(&urgent[0]);
    ask(&urgent[1]);
    const bool is_seated_unasked = gbi_turn_take(&urgent[0].turn, false);
    const bool first_overtakes = gbi_turn_take(&urgent[0].turn, true);
    const bool second_overtakes = gbi_turn_take(&urgent[1].turn, true);
    gbi_unlock(&sharing->context->lock);
    assert_false(equal_overtakes || is_seated_unasked || second_overtakes);
    assert_true(first_overtakes);
}

static void a_long_stay_is_recalled_once_and_only_when_another_waits(void **state)
{
    (void)state;
    open_hall("");
    const client staying = {.launch_ns = SECOND, .is_whole = true, .pause_ns = 1};
    client *ring = add(staying);
    ring->hands[0].turn.recall = note_recall;
    add(staying);
    add((client){.launch_ns = MS, .starts_at_ns = 10 * MS});
    run_for(5 * MS);
    assert_int_equal(ring->recalls, 0);
    run_for(10 * MS);
    assert_int_equal(ring->recalls, 1);
}

#define HALL_TEST(name) cmocka_unit_test_teardown(name, close_hall)

int main(void)
{
    const struct CMUnitTest tests[] = {
        HALL_TEST(shares_follow_weights_whatever_the_launches_take),
        HALL_TEST(launches_that_cannot_be_cut_are_charged_what_they_took),
        HALL_TEST(an_idle_tenant_gives_its_share_away_and_saves_none_of_it),
        HALL_TEST(a_long_launch_that_kept_nobody_waiting_leaves_no_debt),
        HALL_TEST(a_tenant_with_one_short_launch_at_a_time_is_not_crowded_out),
        HALL_TEST(urgent_work_waits_for_one_slice_at_most),
        HALL_TEST(each_lower_priority_gets_its_least_share),
        HALL_TEST(a_least_share_of_nothing_makes_priority_strict),
        HALL_TEST(only_a_higher_priority_overtakes_and_only_by_one_seat),
        HALL_TEST(a_long_stay_is_recalled_once_and_only_when_another_waits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
