/* Files a shared stream's launches by flow, and asks for each flow's turns. */
#include "schedule/slicing.h"
#include "schedule/unwind.h"

static uint64_t ticket_of(gbi_link *link)
{
    return gbi_task_of_job(link)->as.launch.ticket;
}

void gbi_set_bars(gbi_task *task, gbi_bars bars)
{
    const gbi_bars change = bars - task->bars;
    task->bars = bars;
    for (uint32_t i = 0; i < task->successor_count; i++) {
        task->successors[i]->barred += change;
    }
}

static void grant(gbi_turn *turn)
{
    gbi_track_seat *seat = GBI_CONTAINER(turn, gbi_track_seat, turn);
    gbi_stream *stream = seat->track->stream;
    gbi_list_append(&stream->tracks.granted, &seat->link);
    if (!stream->is_attended) {
        gbi_condition_wake_one(&stream->wanted);
    }
}

/* Without memory for one, the launch takes its turns with another flow's. */
static gbi_track *track_for(gbi_stream *stream, gbi_flow *flow)
{
    gbi_tracks *tracks = &stream->tracks;
    GBI_LIST_EACH (link, &tracks->in_use) {
        if (gbi_track_of(link)->flow == flow) {
            return gbi_track_of(link);
        }
    }
    gbi_track *track = tracks->first.flow == NULL    ? &tracks->first
                       : tracks->spare.first != NULL ? gbi_track_of(gbi_list_pop(&tracks->spare))
                                                     : calloc(1, sizeof *track);
    if (track == NULL) {
        return &tracks->first;
    }
    track->stream = stream;
    track->flow = flow;
    gbi_tenant_retain(flow->tenant);
    gbi_list_append(&tracks->in_use, &track->link);
    return track;
}

static void retire_if_idle(gbi_track *track)
{
    gbi_tracks *tracks = &track->stream->tracks;
    bool is_idle = gbi_list_is_empty(&track->tasks) && !track->is_sending;
    for (size_t i = 0; i < GBI_TRACK_SEATS && is_idle; i++) {
        is_idle = track->seats[i].turn.state == GBI_TURN_IDLE;
    }
    if (!is_idle) {
        return;
    }
    gbi_list_remove(&tracks->in_use, &track->link);
    gbi_tenant_release(track->flow->tenant);
    track->flow = NULL;
    if (track != &tracks->first) {
        gbi_list_append(&tracks->spare, &track->link);
    }
}

static void insert(gbi_track *track, gbi_task *task)
{
    gbi_link *next = NULL;
    for (gbi_link *link = track->tasks.last;
         link != NULL && ticket_of(link) > task->as.launch.ticket; link = link->previous) {
        next = link;
    }
    gbi_list_insert_before(&track->tasks, next, &task->job.link);
    task->as.launch.transit.track = track;
}

void gbi_track_remove(gbi_task *task, gbi_bars bars)
{
    gbi_track *track = task->as.launch.transit.track;
    gbi_list_remove(&track->tasks, &task->job.link);
    track->stream->tracks.launch_count--;
    task->as.launch.transit.track = NULL;
    gbi_set_bars(task, bars);
}

static bool has_failed(const gbi_task *task)
{
    return task->failure != NULL || task->as.launch.fault != NULL;
}

/* Whether it has failed, and nothing is left for it to wait for. */
static bool is_spent(const gbi_stream *stream, gbi_task *task)
{
    if (task->unfinished != 0) {
        return false;
    }
    if (gbi_needs_care(stream, task)) {
        gbi_task_check_inputs(task);
    }
    return has_failed(task) && !gbi_channel_carries(&stream->channels[GBI_MAIN], task) &&
           !gbi_channel_carries(&stream->channels[GBI_EXPRESS], task);
}

static bool is_ready(const gbi_stream *stream, const gbi_task *task)
{
    return !has_failed(task) && (task->unfinished == 0 || !gbi_needs_care(stream, task)) &&
           !(gbi_bars_close(task->barred, GBI_MAIN) && gbi_bars_close(task->barred, GBI_EXPRESS));
}

static void take_seat(gbi_track *track)
{
    gbi_list_remove(&track->stream->tracks.granted, &track->next_seat->link);
    track->next_seat = NULL;
}

static void give_up_seat(gbi_track *track)
{
    gbi_track_seat *seat = track->next_seat;
    if (seat->turn.state == GBI_TURN_SEATED) {
        take_seat(track);
    }
    track->next_seat = NULL;
    gbi_turn_end(&seat->turn, 0);
}

static void ask_for_seat(gbi_track *track, const gbi_task *head)
{
    gbi_track_seat *seat = track->seats;
    while (seat->turn.state != GBI_TURN_IDLE) {
        if (++seat == track->seats + GBI_TRACK_SEATS) {
            return; /* the end of one of those brings another review */
        }
    }
    const gbi_outlook outlook = gbi_outlook_of(head);
    const uint64_t slice_ns = track->stream->device->context->policy->sharing.slice_ns;
    uint64_t most_ns = outlook.left_ns;
    gbi_link *link = outlook.is_cut ? NULL : head->job.link.next;
    for (int i = 0; link != NULL && most_ns <= slice_ns && i < GBI_BATCH_COMMANDS; i++) {
        most_ns += gbi_task_of_job(link)->as.launch.predicted_ns;
        link = link->next;
    }
    *seat = (gbi_track_seat){.turn.grant = grant, .track = track};
    track->next_seat = seat;
    gbi_turn_request(&seat->turn, track->flow, head->order, outlook.least_ns, most_ns);
}

/* Asking before the driver has the batch, it cannot lose a seat that falls free meanwhile. */
void gbi_track_begin_sending(gbi_track *track, const gbi_task *next)
{
    take_seat(track);
    track->is_sending = true;
    if (next != NULL) {
        ask_for_seat(track, next);
    }
}

/* A track has a next seat only while its head could be sent, or it might keep out the very launch
 * that the head waits for. */
static void follow_head(gbi_track *track)
{
    gbi_stream *stream = track->stream;
    if (track->is_sending) {
        return;
    }
    gbi_task *head = track->tasks.first != NULL ? gbi_task_of_job(track->tasks.first) : NULL;
    stream->tracks.needs_review |= head != NULL && is_spent(stream, head);
    const bool wants_seat = head != NULL && is_ready(stream, head);
    if (wants_seat && track->next_seat == NULL) {
        ask_for_seat(track, head);
    } else if (!wants_seat && track->next_seat != NULL) {
        give_up_seat(track);
    }
    retire_if_idle(track);
}

void gbi_tracks_take_backlog(gbi_stream *stream)
{
    for (gbi_link *link; (link = gbi_list_pop(&stream->backlog)) != NULL;) {
        gbi_task *task = gbi_task_of_job(link);
        gbi_track *track = track_for(stream, task->as.launch.booking.flow);
        insert(track, task);
        stream->tracks.launch_count++;
        gbi_set_bars(task, GBI_ALL_BARS);
        track->is_untidy |= has_failed(task);
        if (track->tasks.first == link) {
            follow_head(track);
        }
    }
}

void gbi_tracks_give_backlog(gbi_stream *stream)
{
    while (stream->tracks.launch_count != 0) {
        gbi_link *earliest = NULL;
        GBI_LIST_EACH (link, &stream->tracks.in_use) {
            gbi_link *head = gbi_track_of(link)->tasks.first;
            if (head != NULL && (earliest == NULL || ticket_of(head) < ticket_of(earliest))) {
                earliest = head;
            }
        }
        gbi_track_remove(gbi_task_of_job(earliest), 0);
        gbi_list_append(&stream->backlog, earliest);
    }
    for (gbi_link *link = stream->tracks.in_use.first, *next; link != NULL; link = next) {
        next = link->next;
        follow_head(gbi_track_of(link));
    }
}

/* Gives the track that it is then in. */
static gbi_track *refile(gbi_task *task)
{
    gbi_track *from = task->as.launch.transit.track;
    gbi_track *to = track_for(from->stream, task->as.launch.booking.flow);
    if (to != from) {
        gbi_list_remove(&from->tasks, &task->job.link);
        insert(to, task);
        to->is_untidy |= has_failed(task);
    }
    return to;
}

void gbi_track_move(gbi_task *task)
{
    gbi_track *from = task->as.launch.transit.track;
    if (from->is_sending) {
        from->is_untidy = true;
        return;
    }
    gbi_track *to = refile(task);
    follow_head(to);
    if (to != from) {
        follow_head(from);
    }
}

static void tidy(gbi_track *track)
{
    const bool is_thorough = track->is_untidy;
    track->is_untidy = false;
    for (gbi_link *link = track->tasks.first, *next;
         link != NULL && (is_thorough || link == track->tasks.first); link = next) {
        gbi_task *task = gbi_task_of_job(link);
        next = link->next;
        if (is_spent(track->stream, task)) {
            gbi_track_remove(task, 0);
            gbi_stream_conclude(track->stream, task);
        } else if (task->as.launch.booking.flow == track->flow || refile(task) == track) {
            track->is_untidy |= has_failed(task) && link != track->tasks.first;
        }
    }
}

void gbi_tracks_review(gbi_stream *stream)
{
    gbi_tracks *tracks = &stream->tracks;
    tracks->needs_review = false;
    GBI_LIST_EACH (link, &tracks->in_use) {
        if (!gbi_track_of(link)->is_sending) {
            tidy(gbi_track_of(link));
        }
    }
    for (gbi_link *link = tracks->in_use.first, *next; link != NULL; link = next) {
        next = link->next;
        follow_head(gbi_track_of(link));
    }
}

void gbi_tracks_finish(gbi_tracks *tracks)
{
    for (gbi_link *link; (link = gbi_list_pop(&tracks->spare)) != NULL;) {
        free(gbi_track_of(link));
    }
}
