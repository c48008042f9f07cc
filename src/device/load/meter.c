/* Has each wanted card read at intervals, and keeps what was last made of its load. */
#include "device/load/meter.h"

#include <math.h>
#include <string.h>

#define SECOND_NS UINT64_C(1000000000)

#define DEFAULT_THRESHOLD 0.8
#define ROUNDS_PER_WANT 10

/* A process's share comes from counters too. */
#define ROLLS_FOR_SHARES 2

/* Between the two readings that a first judgement takes from counters: five of the kernel's ticks.
 */
#define FIRST_INTERVAL_NS 50000000

/* Launches too far apart to keep a card read are placed by its last judgement, up to this age. */
#define LONGEST_MEMORY_NS (60 * SECOND_NS)

/* A round that takes longer leaves its cards unknown, and is not waited for at the end. */
#define STUCK_NS (5 * SECOND_NS)

static gbi_context *context_of(const gbi_meter *meter)
{
    return meter->devices->context;
}

static const gbi_card *card_of(const gbi_gauge *gauge)
{
    return &gauge->meter->devices->cards[gauge - gauge->meter->gauges];
}

static uint64_t bit_of(const gbi_gauge *gauge)
{
    return (uint64_t)1 << (gauge - gauge->meter->gauges);
}

static gbi_device_set routes_of(const gbi_gauge *gauge)
{
    gbi_device_set routes = 0;
    for (const gb_device *route = card_of(gauge)->routes; route != NULL;
         route = route->next_route) {
        routes |= route->bit;
    }
    return routes;
}

double gbi_meter_threshold(const gbi_meter *meter)
{
    const uint64_t threshold = context_of(meter)->policy->sharing.busy_threshold;
    return threshold != GBI_AUTO ? (double)threshold / GBI_WHOLE : DEFAULT_THRESHOLD;
}

static void announce(gbi_gauge *gauge)
{
    gbi_meter *meter = gauge->meter;
    gbi_condition_wake_all(&meter->delivered);
    if (meter->on_change != NULL) {
        meter->on_change(context_of(meter), card_of(gauge));
    }
}

static double own_guess(const gbi_gauge *gauge)
{
    return gauge->own_turns >= 0 ? fmin(gauge->own_turns / gauge->reading.width, 1)
                                 : GB_LOAD_UNKNOWN;
}

static void judge(gbi_gauge *gauge, gb_load_state before)
{
    gbi_meter *meter = gauge->meter;
    const gbi_known_use use = {own_guess(gauge), gauge->allied_turns / gauge->reading.width};
    gauge->judgement = gbi_judge_load(&gauge->reading, use, gbi_meter_threshold(meter), before);
    const gbi_device_set routes = routes_of(gauge);
    meter->busy =
        gbi_meter_is_busy(meter, card_of(gauge)) ? meter->busy | routes : meter->busy & ~routes;
}

static void publish(gbi_gauge *gauge, gbi_reading reading)
{
    const gb_load_state before = gauge->judgement.state;
    gauge->reading = reading;
    gauge->judged_at_ns = gbi_now_ns();
    gauge->is_current = true;
    judge(gauge, before);
    if (gauge->judgement.state != before) {
        gbi_log(&context_of(gauge->meter)->logger, GBI_LOG_DEVICE, GB_LOG_INFO,
                "by its outside load, %s is now %s", card_of(gauge)->routes->selector,
                gb_load_state_name(gauge->judgement.state));
    }
    announce(gauge);
}

/* It leaves `roll` empty. */
static void keep_roll(gbi_gauge *gauge, gbi_roll *roll, uint32_t rolls_taken)
{
    gbi_roll_finish(&gauge->roll);
    gauge->roll = *roll;
    gauge->rolls_taken = (uint32_t)gbi_min(rolls_taken, ROLLS_FOR_SHARES);
    *roll = (gbi_roll){0};
}

/* For a round that could not be had. */
static void publish_unknown(gbi_gauge *gauge)
{
    keep_roll(gauge, &(gbi_roll){0}, gauge->rolls_left != 0 ? ROLLS_FOR_SHARES : 0);
    publish(gauge, GBI_UNKNOWN_READING);
}

static void leave_unread(gbi_gauge *gauge)
{
    gbi_meter *meter = gauge->meter;
    gbi_alarm_clear(&context_of(meter)->alarms, &gauge->alarm);
    meter->watched_cards &= ~bit_of(gauge);
    meter->due_cards &= ~bit_of(gauge);
    meter->kept &= ~routes_of(gauge);
    gauge->is_current = false;
    gauge->rolls_left = 0;
    keep_roll(gauge, &(gbi_roll){0}, 0);
    announce(gauge);
}

static bool has_occupants(gbi_devices *devices, const gbi_card *card)
{
    gbi_lock(&devices->quiet_lock);
    const bool has_some = !gbi_list_is_empty(&card->occupants);
    gbi_unlock(&devices->quiet_lock);
    return has_some;
}

/* Takes note of how much the card has been used since its last round, by the runtime's own books.
 * Where none are kept, all that can be told is whether it was used at all. */
static void consult_books(gbi_gauge *gauge, uint64_t now_ns)
{
    gbi_meter *meter = gauge->meter;
    const gbi_card *card = card_of(gauge);
    uint64_t launches = 0;
    GBI_EACH_DEVICE (i, routes_of(gauge)) {
        launches += meter->devices->all[i]->launches;
    }
    const double elapsed_ns = (double)gbi_max(now_ns - gauge->begun_at_ns, 1);
    gbi_use_times times = {0};
    double own_turns = 0;
    if (meter->use_times == NULL || !meter->use_times(context_of(meter), card, &times)) {
        const bool is_used = card->queue_depth != 0 || launches != gauge->launches ||
                             has_occupants(meter->devices, card);
        own_turns = is_used ? GB_LOAD_UNKNOWN : 0;
    } else if (gauge->is_first) {
        /* There is no telling how long ago that was, so none of it may pass for others' use. */
        own_turns = times.is_in_use || times.own_ns != gauge->times.own_ns ? 1 : 0;
    } else if (times.own_ns != gauge->times.own_ns) {
        own_turns = (double)(times.own_ns - gauge->times.own_ns) / elapsed_ns;
    } else {
        own_turns = times.is_in_use && gauge->times.is_in_use ? 1 : 0; /* one long turn */
    }
    const uint64_t lag_ns = gauge->kind != NULL ? gauge->kind->lag_ns : 0;
    if (own_turns < 0 || (gauge->own_turns >= 0 && own_turns >= gauge->own_turns) ||
        now_ns - gauge->own_peak_at_ns > lag_ns) {
        gauge->own_turns = own_turns;
        gauge->own_peak_at_ns = now_ns;
    }
    const uint64_t allied_ns = times.allied_ns - gbi_min(times.allied_ns, gauge->times.allied_ns);
    gauge->allied_turns = !gauge->is_first ? (double)allied_ns / elapsed_ns : 0;
    gauge->begun_at_ns = now_ns;
    gauge->launches = launches;
    gauge->times = times;
}

gbi_subject gbi_subject_of(const gbi_devices *devices, const gbi_card *card)
{
    gbi_subject subject = {.is_on_host = gbi_card_route(card, devices->on_host) != NULL};
    for (const gb_device *route = card->routes; route != NULL; route = route->next_route) {
        if (subject.uuid[0] == '\0') {
            memcpy(subject.uuid, route->uuid, sizeof subject.uuid);
        }
        if (subject.pci[0] == '\0') {
            memcpy(subject.pci, route->pci, sizeof subject.pci);
        }
    }
    return subject;
}

static void deliver(void *user, uint64_t cards);

static void begin_round(gbi_meter *meter)
{
    const uint64_t cards = meter->due_cards;
    if (cards == 0 || meter->round_cards != 0) {
        return;
    }
    if (meter->sampler == NULL) {
        meter->sampler =
            gbi_sampler_create(&meter->system, &context_of(meter)->lock, deliver, meter);
    }
    meter->due_cards = 0;
    meter->round_began_at_ns = gbi_now_ns();
    GBI_EACH_DEVICE (i, meter->sampler != NULL ? cards : 0) {
        gbi_gauge *gauge = &meter->gauges[i];
        consult_books(gauge, meter->round_began_at_ns);
        *gbi_sampler_slot(meter->sampler, (uint32_t)i) =
            (gbi_sample){.subject = gbi_subject_of(meter->devices, card_of(gauge)),
                         .is_first = gauge->is_first,
                         .own_guess = own_guess(gauge),
                         .wants_roll = gauge->rolls_left != 0};
        gauge->rolls_left -= gauge->rolls_left != 0;
    }
    if (meter->sampler != NULL && gbi_sampler_begin(meter->sampler, cards) == GB_OK) {
        meter->round_cards = cards;
        return;
    }
    GBI_EACH_DEVICE (i, cards) {
        publish_unknown(&meter->gauges[i]);
    }
}

static void ring(gbi_alarm *alarm);

static void plan_round(gbi_gauge *gauge, uint64_t delay_ns)
{
    if (gbi_alarm_set(&context_of(gauge->meter)->alarms, &gauge->alarm, gbi_now_ns() + delay_ns,
                      ring) != GB_OK) {
        leave_unread(gauge);
    }
}

static uint64_t interval_ns(const gbi_meter *meter)
{
    return context_of(meter)->policy->sharing.load_interval_ns;
}

static uint64_t first_interval_ns(const gbi_meter *meter)
{
    return gbi_min(interval_ns(meter), FIRST_INTERVAL_NS);
}

static bool lacks_roll(const gbi_gauge *gauge)
{
    return gauge->rolls_left != 0 && gauge->rolls_taken < ROLLS_FOR_SHARES;
}

static void ring(gbi_alarm *alarm)
{
    gbi_gauge *gauge = GBI_CONTAINER(alarm, gbi_gauge, alarm);
    gbi_meter *meter = gauge->meter;
    if (gauge->rounds_left == 0) {
        leave_unread(gauge);
        return;
    }
    const bool is_stuck =
        meter->round_cards != 0 && gbi_now_ns() - meter->round_began_at_ns > STUCK_NS;
    /* A library that is slow to start must not outlast the wish for a reading. */
    if (!(meter->round_cards & bit_of(gauge)) || is_stuck) {
        gauge->rounds_left--;
        meter->kept &= ~routes_of(gauge);
    }
    plan_round(gauge, interval_ns(meter));
    if (is_stuck) {
        publish_unknown(gauge);
    }
    meter->due_cards |= bit_of(gauge) & ~meter->round_cards;
    begin_round(meter);
}

static void deliver(void *user, uint64_t cards)
{
    gbi_meter *meter = user;
    GBI_EACH_DEVICE (i, cards & meter->watched_cards) {
        gbi_gauge *gauge = &meter->gauges[i];
        gbi_sample *sample = gbi_sampler_slot(meter->sampler, (uint32_t)i);
        gauge->kind = sample->kind;
        gauge->rounds++;
        gauge->is_first = false;
        const bool counts = sample->kind != NULL && sample->kind->counts;
        const uint32_t rolls_taken = counts ? gauge->rolls_taken + 1 : ROLLS_FOR_SHARES;
        keep_roll(gauge, &sample->roll, sample->wants_roll ? rolls_taken : 0);
        const bool lacks_load = sample->is_first && counts;
        /* Counters that are compared too soon after a late reading say nothing. */
        plan_round(gauge,
                   lacks_load || lacks_roll(gauge) ? first_interval_ns(meter) : interval_ns(meter));
        if (!lacks_load) {
            publish(gauge, sample->reading);
        }
    }
    GBI_EACH_DEVICE (i, cards) {
        gbi_roll_finish(&gbi_sampler_slot(meter->sampler, (uint32_t)i)->roll);
    }
    meter->round_cards = 0;
    gbi_condition_wake_all(&meter->delivered);
    begin_round(meter);
}

void gbi_meter_keep_reading(gbi_meter *meter, gbi_device_set set)
{
    GBI_EACH_DEVICE (i, meter->is_stopping ? 0 : set) {
        gbi_gauge *gauge = &meter->gauges[meter->devices->all[i]->card->index];
        gauge->rounds_left = ROUNDS_PER_WANT;
        meter->kept |= routes_of(gauge);
        if (meter->watched_cards & bit_of(gauge)) {
            continue;
        }
        if (gbi_now_ns() - gauge->judged_at_ns > LONGEST_MEMORY_NS) {
            gauge->reading = GBI_UNKNOWN_READING;
            judge(gauge, GB_LOAD_STATE_UNKNOWN);
        }
        /* The caller may be in the middle of a deal, so nothing is announced from here. */
        if (gbi_alarm_set(&context_of(meter)->alarms, &gauge->alarm, 0, ring) == GB_OK) {
            meter->watched_cards |= bit_of(gauge);
            gauge->is_first = true;
        } else {
            meter->kept &= ~routes_of(gauge);
        }
    }
}

/* A card that is being read already has its next round brought forward. */
static void want_roll(gbi_gauge *gauge)
{
    const bool is_new = gauge->rolls_left == 0;
    gauge->rolls_left = ROUNDS_PER_WANT;
    const uint64_t soon_ns = first_interval_ns(gauge->meter);
    if (is_new && lacks_roll(gauge) && gauge->is_current &&
        gauge->alarm.node.range.begin > gbi_now_ns() + soon_ns) {
        plan_round(gauge, soon_ns);
    }
}

static bool await(gbi_meter *meter, const gbi_card *card, bool wants_roll, uint64_t deadline_ns)
{
    gbi_gauge *gauge = &meter->gauges[card->index];
    bool has_time = deadline_ns != 0;
    for (;;) {
        gbi_meter_want(meter, card->routes->bit);
        if (wants_roll) {
            want_roll(gauge);
        }
        const bool is_there = gauge->is_current && !(wants_roll && lacks_roll(gauge));
        if (is_there || !has_time || !(meter->watched_cards & bit_of(gauge))) {
            return is_there;
        }
        has_time = gbi_condition_wait(&meter->delivered, &context_of(meter)->lock,
                                      gbi_min(deadline_ns, gbi_now_ns() + interval_ns(meter))) ||
                   gbi_now_ns() < deadline_ns;
    }
}

bool gbi_meter_await(gbi_meter *meter, const gbi_card *card, uint64_t deadline_ns)
{
    return await(meter, card, false, deadline_ns);
}

const gbi_roll *gbi_meter_await_roll(gbi_meter *meter, const gbi_card *card, uint64_t deadline_ns)
{
    return await(meter, card, true, deadline_ns) ? &meter->gauges[card->index].roll : NULL;
}

void gbi_meter_follow_policy(gbi_meter *meter)
{
    const uint64_t threshold = context_of(meter)->policy->sharing.busy_threshold;
    const bool has_new_threshold = threshold != meter->threshold;
    meter->threshold = threshold;
    meter->steers_placement = threshold < GBI_WHOLE;
    for (uint32_t i = 0; i < meter->devices->card_count; i++) {
        gbi_gauge *gauge = &meter->gauges[i];
        if (gauge->is_current &&
            gauge->alarm.node.range.begin > gbi_now_ns() + interval_ns(meter)) {
            plan_round(gauge, interval_ns(meter));
        }
        if (has_new_threshold) {
            judge(gauge, GB_LOAD_STATE_UNKNOWN);
        }
        if (has_new_threshold && gauge->is_current) {
            announce(gauge);
        }
    }
    (void)gbi_meter_avoid_busy(meter, meter->devices->automatic);
}

void gbi_meter_init(gbi_meter *meter, gbi_devices *devices)
{
    meter->devices = devices;
    meter->system = (gbi_system){
        .root = "", .nvml_library = "libnvidia-ml.so.1", .model = devices->context->thread_model};
    devices->context->meter = meter;
    gbi_condition_init(&meter->delivered);
    for (size_t i = 0; i < GBI_MAX_DEVICES; i++) {
        meter->gauges[i].meter = meter;
        meter->gauges[i].reading = GBI_UNKNOWN_READING;
    }
}

void gbi_meter_stop(gbi_meter *meter)
{
    if (meter->is_stopping) {
        return;
    }
    meter->is_stopping = true;
    GBI_EACH_DEVICE (i, meter->watched_cards) {
        leave_unread(&meter->gauges[i]);
    }
    const uint64_t deadline_ns = meter->round_began_at_ns + STUCK_NS;
    while (meter->round_cards != 0 &&
           gbi_condition_wait(&meter->delivered, &context_of(meter)->lock, deadline_ns)) {
    }
}

void gbi_meter_finish(gbi_meter *meter)
{
    gbi_lock(&context_of(meter)->lock);
    const bool is_stuck = meter->round_cards != 0;
    gbi_unlock(&context_of(meter)->lock);
    if (meter->sampler != NULL) {
        gbi_sampler_destroy(meter->sampler, is_stuck);
    }
    gbi_condition_finish(&meter->delivered);
}

const char *gb_load_state_name(gb_load_state state)
{
    static const char *const names[] = {[GB_LOAD_STATE_UNKNOWN] = "unknown",
                                        [GB_LOAD_STATE_FREE] = "free",
                                        [GB_LOAD_STATE_BUSY] = "busy"};
    return (size_t)state < GBI_COUNT(names) ? names[state] : NULL;
}
