/* Keeps background work off a card that other programs are using. */
#include "share/backoff.h"

#include "device/load/meter.h"
#include "share/ledger/ledger.h"
#include "share/sharing.h"

#define FIRST_REST_NS 1000000

/* One reading may be a passing spike, or the rounding of a counter. */
#define READINGS_BEFORE_LISTENING 2

/* After listening in vain, work goes on for this many times as long before it listens again. */
enum { LEAST_SPACING = 8, MOST_SPACING = 32 };

static gbi_backoff *backoff_of(const gbi_flow *flow)
{
    return &flow->tenant->sharing->backoffs[flow->card->index];
}

static void go_on(gbi_backoff *backoff, gbi_backoff_phase phase)
{
    gbi_context *context = backoff->card->routes->context;
    gbi_alarm_clear(&context->alarms, &backoff->alarm);
    backoff->phase = phase;
    gbi_turns_stir(context->sharing, backoff->card);
}

static void end_rest(gbi_alarm *alarm)
{
    gbi_backoff *backoff = GBI_CONTAINER(alarm, gbi_backoff, alarm);
    gbi_sharing *sharing = backoff->card->routes->context->sharing;
    go_on(backoff, GBI_BACKOFF_RESTED);
    sharing->settle(sharing);
}

static uint64_t max_rest_ns(const gbi_backoff *backoff)
{
    return backoff->card->routes->context->policy->sharing.max_rest_ns;
}

static void rest(gbi_backoff *backoff)
{
    gbi_alarms *alarms = &backoff->card->routes->context->alarms;
    backoff->rest_ns = gbi_min(gbi_max(2 * backoff->rest_ns, FIRST_REST_NS), max_rest_ns(backoff));
    const bool is_set =
        gbi_alarm_set(alarms, &backoff->alarm, gbi_now_ns() + backoff->rest_ns, end_rest) == GB_OK;
    backoff->phase = is_set ? GBI_BACKOFF_RESTING : GBI_BACKOFF_RESTED;
}

static void back_off(gbi_backoff *backoff)
{
    backoff->masked_readings = 0;
    backoff->vain_listens = 0;
    if (backoff->phase == GBI_BACKOFF_FREE || backoff->phase == GBI_BACKOFF_LISTENING) {
        backoff->rest_ns = 0;
        go_on(backoff, backoff->seated != 0 ? GBI_BACKOFF_CREEPING : GBI_BACKOFF_RESTED);
    } else if (backoff->phase == GBI_BACKOFF_RESTING && backoff->rest_ns > max_rest_ns(backoff)) {
        rest(backoff); /* the policy has changed */
    }
}

/* How many readings it takes for one to have none of the earlier work in it. */
static uint64_t listening_length(const gbi_gauge *gauge, const gbi_context *context)
{
    return 1 + gbi_divide_up(gauge->kind->lag_ns, context->policy->sharing.load_interval_ns);
}

/* A sensor that cannot tell our use from others' gives no sign of them, so listening is a routine.
 */
static bool should_listen(const gbi_backoff *backoff, const gbi_gauge *gauge, uint64_t length)
{
    const bool has_sign = gauge->reading.own >= 0;
    const uint64_t spacing =
        has_sign ? gbi_min(LEAST_SPACING * (uint64_t)backoff->vain_listens, MOST_SPACING)
                 : MOST_SPACING;
    return backoff->masked_readings >= gbi_max(spacing * length, READINGS_BEFORE_LISTENING);
}

/* One member of a ledger that stops only leaves its turns to the others. So all listen together,
 * when the clock that they share begins a new period, and for one reading more, since theirs are
 * not in step. */
static bool is_time_for_all_to_listen(gbi_backoff *backoff, const gbi_gauge *gauge, uint64_t length)
{
    const uint64_t interval_ns = backoff->card->routes->context->policy->sharing.load_interval_ns;
    const uint64_t before = backoff->period;
    backoff->period = gauge->judged_at_ns / (MOST_SPACING * (length + 1) * interval_ns);
    return backoff->period != before && backoff->masked_readings >= READINGS_BEFORE_LISTENING;
}

static void follow_free_card(gbi_backoff *backoff, const gbi_gauge *gauge, bool has_work)
{
    const uint64_t length = listening_length(gauge, backoff->card->routes->context);
    if (backoff->phase == GBI_BACKOFF_LISTENING) {
        if (backoff->seated != 0) {
            backoff->readings_to_hear = length + 1; /* a launch that cannot be sliced */
        } else if (--backoff->readings_to_hear == 0) {
            backoff->vain_listens += backoff->vain_listens < MOST_SPACING;
            go_on(backoff, GBI_BACKOFF_FREE);
        }
        return;
    }
    const bool is_masked = gauge->judgement.is_masked && has_work;
    backoff->masked_readings = is_masked ? backoff->masked_readings + 1 : 0;
    backoff->clear_readings = is_masked ? 0 : backoff->clear_readings + 1;
    if (backoff->clear_readings > MOST_SPACING) {
        backoff->vain_listens = 0;
    }
    const bool is_time_for_all = is_time_for_all_to_listen(backoff, gauge, length);
    const bool has_allies = gauge->judgement.has_allies;
    if (has_allies ? is_time_for_all : should_listen(backoff, gauge, length)) {
        backoff->masked_readings = 0;
        backoff->readings_to_hear = length + has_allies;
        go_on(backoff, GBI_BACKOFF_LISTENING);
    } else if (backoff->phase != GBI_BACKOFF_FREE) {
        go_on(backoff, GBI_BACKOFF_FREE);
    }
}

/* Nothing else would tell why work crawls on a device that may well be idle. */
static void warn_of_unknown_load(gbi_context *context, gbi_backoff *backoff)
{
    if (!backoff->has_warned) {
        backoff->has_warned = true;
        gbi_log(&context->logger, GBI_LOG_SCHEDULE, GB_LOG_WARN,
                "the outside load on %s is unknown, so background work rests there as if it were "
                "busy; use the priority `low`, or a `sharing.busy_threshold` of 100%%",
                backoff->card->routes->selector);
    }
}

/* Until a card has been read, and once it no longer is, nothing is held against it. */
static void follow_load(gbi_context *context, const gbi_card *card)
{
    gbi_sharing *sharing = context->sharing;
    gbi_backoff *backoff = &sharing->backoffs[card->index];
    const gbi_gauge *gauge = &context->meter->gauges[card->index];
    const gbi_level *level = &sharing->halls[card->index].levels[GB_PRIORITY_BACKGROUND - 1];
    const bool has_work = backoff->seated != 0 || !gbi_list_is_empty(&level->waiting);
    const bool is_wanted = gbi_meter_threshold(context->meter) < 1;
    const gbi_backoff_phase before = backoff->phase;
    backoff->card = card;
    if (!gauge->is_current || !is_wanted) {
        go_on(backoff, GBI_BACKOFF_FREE);
    } else if (gauge->judgement.state != GB_LOAD_STATE_FREE) {
        back_off(backoff);
        if (has_work && gauge->judgement.state == GB_LOAD_STATE_UNKNOWN) {
            warn_of_unknown_load(context, backoff);
        }
    } else {
        follow_free_card(backoff, gauge, has_work);
    }
    if (has_work && is_wanted) {
        gbi_meter_want(context->meter, card->routes->bit);
    }
    if (has_work && backoff->phase != before) {
        sharing->settle(sharing);
    }
}

static bool tell_use(gbi_context *context, const gbi_card *card, gbi_use_times *times)
{
    const gbi_hall *hall = &context->sharing->halls[card->index];
    *times = (gbi_use_times){.own_ns = hall->used_ns,
                             .allied_ns = gbi_ledger_others_ns(context->sharing, card),
                             .is_in_use = hall->seated_count != 0};
    return context->sharing->is_on;
}

void gbi_backoff_attach(gbi_sharing *sharing)
{
    sharing->context->meter->on_change = follow_load;
    sharing->context->meter->use_times = tell_use;
}

void gbi_backoff_note_request(const gbi_flow *flow)
{
    gbi_context *context = flow->tenant->sharing->context;
    if (context->meter != NULL && context->policy->sharing.busy_threshold != GBI_WHOLE) {
        gbi_meter_want(context->meter, flow->card->routes->bit);
    }
}

void gbi_backoff_note_seat(const gbi_flow *flow)
{
    gbi_backoff *backoff = backoff_of(flow);
    backoff->seated++;
    if (backoff->phase == GBI_BACKOFF_RESTED) {
        backoff->phase = GBI_BACKOFF_CREEPING;
    }
}

void gbi_backoff_note_end(const gbi_flow *flow)
{
    gbi_backoff *backoff = backoff_of(flow);
    if (--backoff->seated == 0 && backoff->phase == GBI_BACKOFF_CREEPING) {
        rest(backoff);
    }
}
