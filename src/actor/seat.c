/* Claims, renews and gives up the turns of an engine's thread. */
#include "actor/seat.h"

/* A recalled seat lapses after this many slices. Its thread may be waiting for whoever wants it. */
#define LAPSE_SLICES 4

/* When the same turns have had every seat for this long, they may be waiting for this ring. */
#define PATIENCE_NS UINT64_C(100000000)

/* A resident kernel stays this many slices without a seat, if only its equals keep it from one. */
#define GRACE_SLICES 16

#define LONGEST_WAY_NS UINT64_C(1000000000)

/* The seat of the stretch that this thread is in. */
static _Thread_local const gbi_seat *own_seat;

/* ---- Lobbies ---- */

void gbi_lobby_init(gbi_lobby *lobby)
{
    gbi_mutex_init(&lobby->lock);
}

void gbi_lobby_finish(gbi_lobby *lobby)
{
    gbi_mutex_finish(&lobby->lock);
}

static void notify_waiting(gbi_lobby *lobby)
{
    gbi_lock(&lobby->lock);
    GBI_LIST_EACH (link, &lobby->seats) {
        gbi_seat *seat = GBI_CONTAINER(link, gbi_seat, link);
        if (seat->is_waiting) {
            seat->notify(seat);
        }
    }
    gbi_unlock(&lobby->lock);
}

void gbi_lobby_set_closed(gbi_lobby *lobby, bool is_closed)
{
    lobby->is_closed = is_closed;
    if (is_closed) {
        notify_waiting(lobby);
    }
}

static bool has_seat_to_lend(void)
{
    return own_seat != NULL || gbi_thread_has_seat;
}

void gbi_lobby_lend(gbi_lobby *lobby)
{
    if (has_seat_to_lend()) {
        lobby->lenders++;
        notify_waiting(lobby);
    }
}

void gbi_lobby_take_back(gbi_lobby *lobby)
{
    if (has_seat_to_lend()) {
        lobby->lenders--;
    }
}

static bool is_excused(const gbi_seat *seat)
{
    return seat->lobby->lenders != 0 || seat->lobby->is_closed;
}

/* ---- With the runtime's lock ---- */

static uint64_t slice_ns(const gbi_seat *seat)
{
    return seat->sharing->context->policy->sharing.slice_ns;
}

static gbi_flow *flow_of(const gbi_seat *seat)
{
    return gbi_flow_of(seat->owner, seat->card);
}

static uint64_t seatings_so_far(const gbi_seat *seat)
{
    return seat->sharing->halls[seat->card->index].seatings;
}

static void end_turn(gbi_seat *seat, uint64_t used_ns)
{
    gbi_alarm_clear(&seat->sharing->context->alarms, &seat->lapse);
    atomic_store_explicit(&seat->is_recalled, false, memory_order_relaxed);
    gbi_turn_end(&seat->turn, used_ns);
}

static void lapse(gbi_alarm *alarm)
{
    gbi_seat *seat = GBI_CONTAINER(alarm, gbi_seat, lapse);
    seat->prepaid_ns += seat->turn.length_ns;
    gbi_turn_end(&seat->turn, seat->turn.length_ns);
    seat->sharing->settle(seat->sharing);
}

static void grant(gbi_turn *turn)
{
    gbi_seat *seat = GBI_CONTAINER(turn, gbi_seat, turn);
    if (seat->is_waiting) {
        seat->notify(seat);
    }
}

/* Its own handler is about to wait for what it has just submitted. */
static void recall(gbi_turn *turn)
{
    gbi_seat *seat = GBI_CONTAINER(turn, gbi_seat, turn);
    gbi_context *context = seat->sharing->context;
    const uint64_t grace_ns = own_seat == seat ? 0 : LAPSE_SLICES * slice_ns(seat);
    if (gbi_alarm_set(&context->alarms, &seat->lapse, gbi_deadline_ns(grace_ns), lapse) != GB_OK) {
        gbi_log(&context->logger, GBI_LOG_SCHEDULE, GB_LOG_WARN,
                "work will wait until a ring's handler returns: %s", gb_last_error());
    }
    atomic_store_explicit(&seat->is_recalled, true, memory_order_relaxed);
    seat->notify(seat);
}

/* Charges the stretch, and gives up its seat but not a place in line. Gives the time used. */
static uint64_t end_stretch(gbi_seat *seat, uint64_t now_ns)
{
    const uint64_t elapsed_ns = now_ns - seat->began_ns;
    const uint64_t used_ns = elapsed_ns - gbi_min(elapsed_ns, seat->idle_ns);
    const uint64_t due_ns = used_ns - gbi_min(used_ns, seat->prepaid_ns);
    if (seat->turn.state == GBI_TURN_SEATED) {
        end_turn(seat, due_ns);
    } else if (due_ns != 0) {
        gbi_turn_overstay(&seat->turn, flow_of(seat), due_ns);
    }
    atomic_store_explicit(&seat->is_recalled, false, memory_order_relaxed);
    seat->prepaid_ns = 0;
    seat->ends_ns = 0;
    return used_ns;
}

static void begin_stretch(gbi_seat *seat, uint64_t now_ns, uint64_t length_ns)
{
    seat->is_engaged = true;
    seat->began_ns = now_ns;
    seat->ends_ns = now_ns + length_ns;
    seat->idle_ns = 0;
    own_seat = seat;
}

/* Just behind its flow's first launch, so that the two alternate. Neither has an end to wait for.
 */
static uint64_t place_in_line(const gbi_flow *flow)
{
    GBI_LIST_EACH (link, &flow->waiting) {
        const gbi_turn *turn = GBI_CONTAINER(link, gbi_turn, link);
        if (turn->grant != grant) {
            return turn->order;
        }
    }
    return 0;
}

static void ask_for_turn(gbi_seat *seat, uint64_t most_ns)
{
    if (seat->turn.state == GBI_TURN_IDLE) {
        gbi_turn_request(&seat->turn, flow_of(seat), place_in_line(flow_of(seat)), 0, most_ns);
    }
    if (seat->turn.state == GBI_TURN_WAITING) {
        gbi_turn_take(&seat->turn, true);
    }
}

/* A kernel that has left for a higher priority would come straight back to the spare seat. */
static bool is_giving_way(const gbi_seat *seat, uint64_t now_ns)
{
    return seat->turn.state == GBI_TURN_IDLE && now_ns < seat->gives_way_until_ns &&
           !gbi_seats_are_held(flow_of(seat), UINT64_MAX) && gbi_flow_is_outranked(flow_of(seat));
}

static bool has_lost_patience(gbi_seat *seat, uint64_t now_ns)
{
    if (seat->unseated_since_ns == 0 || !gbi_seats_are_held(flow_of(seat), seat->seatings)) {
        seat->unseated_since_ns = now_ns;
        seat->seatings = seatings_so_far(seat);
    }
    return now_ns - seat->unseated_since_ns >= PATIENCE_NS;
}

/* For as long as leaves it its least share. */
static void give_way(gbi_seat *seat, uint64_t now_ns)
{
    const uint64_t share = seat->sharing->context->policy->sharing.least_share;
    const uint64_t way_ns = share != 0 ? slice_ns(seat) * (GBI_WHOLE - share) / share : UINT64_MAX;
    seat->gives_way_until_ns = now_ns + gbi_min(way_ns, LONGEST_WAY_NS);
}

static bool may_stay(gbi_seat *seat, uint64_t now_ns)
{
    const gbi_flow *flow = flow_of(seat);
    if (is_excused(seat) || !gbi_sharing_slices(seat->sharing)) {
        return true;
    }
    if (gbi_flow_is_outranked(flow)) {
        give_way(seat, now_ns);
        return false;
    }
    /* With a seat to spare, it is other programs that keep it waiting. */
    return seat->turn.state != GBI_TURN_WAITING ||
           (gbi_seats_are_held(flow, UINT64_MAX) &&
            now_ns - seat->unseated_since_ns < GRACE_SLICES * slice_ns(seat));
}

/* ---- Seats ---- */

void gbi_seat_init(gbi_seat *seat, gbi_lobby *lobby, gbi_owner owner, gbi_card *card,
                   void (*notify)(gbi_seat *seat))
{
    *seat = (gbi_seat){.lobby = lobby,
                       .sharing = owner.tenant->sharing,
                       .owner = owner,
                       .card = card,
                       .notify = notify,
                       .turn = {.grant = grant, .recall = recall}};
    gbi_lock(&lobby->lock);
    gbi_list_append(&lobby->seats, &seat->link);
    gbi_unlock(&lobby->lock);
}

void gbi_seat_finish(gbi_seat *seat)
{
    gbi_seat_leave(seat);
    gbi_lock(&seat->lobby->lock);
    gbi_list_remove(&seat->lobby->seats, &seat->link);
    gbi_unlock(&seat->lobby->lock);
}

/* Locks, and gives the time. Until the next stretch, a recall by this thread is no handler's. */
static uint64_t enter(const gbi_seat *seat)
{
    own_seat = own_seat != seat ? own_seat : NULL;
    gbi_lock(&seat->sharing->context->lock);
    return gbi_now_ns();
}

bool gbi_seat_claim(gbi_seat *seat, uint64_t *retry_ns)
{
    const uint64_t now_ns = enter(seat);
    seat->is_engaged = true;
    seat->is_waiting = false;
    if (seat->ends_ns != 0) {
        end_stretch(seat, now_ns);
    }
    const bool gives_way = is_giving_way(seat, now_ns);
    if (!gives_way) {
        ask_for_turn(seat, slice_ns(seat));
    }
    seat->sharing->settle(seat->sharing);

    const bool is_seated = seat->turn.state == GBI_TURN_SEATED;
    seat->is_waiting = !is_seated;
    const bool may_run = is_seated || is_excused(seat) || has_lost_patience(seat, now_ns);
    if (is_seated) {
        seat->unseated_since_ns = 0;
    } else if (may_run) {
        seat->is_waiting = false;
        end_turn(seat, 0);
    }
    if (may_run) {
        seat->is_cut = gbi_sharing_slices(seat->sharing);
        begin_stretch(seat, now_ns, is_seated ? seat->turn.length_ns : slice_ns(seat));
    }
    *retry_ns = gives_way ? now_ns + slice_ns(seat) : seat->unseated_since_ns + PATIENCE_NS;
    gbi_unlock(&seat->sharing->context->lock);
    return may_run;
}

bool gbi_seat_renew(gbi_seat *seat, bool has_work)
{
    const uint64_t now_ns = enter(seat);
    if (seat->turn.state != GBI_TURN_WAITING || seat->unseated_since_ns == 0) {
        seat->unseated_since_ns = now_ns;
    }
    seat->idle_ns = has_work ? seat->idle_ns : UINT64_MAX;
    const bool is_light =
        seat->ends_ns != 0 && end_stretch(seat, now_ns) < (now_ns - seat->began_ns) / 2;
    if (has_work) {
        ask_for_turn(seat, UINT64_MAX);
        seat->sharing->settle(seat->sharing);
    }
    /* One that mostly polls has shown that it may run, and launches make better use of the seat. */
    if (!has_work || (is_light && seat->turn.state == GBI_TURN_SEATED)) {
        end_turn(seat, 0);
        seat->sharing->settle(seat->sharing);
    }
    const bool stays = may_stay(seat, now_ns);
    begin_stretch(seat, now_ns, slice_ns(seat));
    gbi_unlock(&seat->sharing->context->lock);
    return stays;
}

void gbi_seat_leave(gbi_seat *seat)
{
    if (!seat->is_engaged) {
        return;
    }
    const uint64_t now_ns = enter(seat);
    if (seat->ends_ns != 0) {
        end_stretch(seat, now_ns);
    }
    end_turn(seat, 0);
    seat->is_engaged = false;
    seat->is_waiting = false;
    seat->sharing->settle(seat->sharing);
    gbi_unlock(&seat->sharing->context->lock);
}

void gbi_seat_stand(gbi_seat *seat)
{
    begin_stretch(seat, gbi_now_ns(), 0);
}
