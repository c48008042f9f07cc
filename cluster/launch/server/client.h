/* One client's session, as the worker has it.
 *
 * The carrier's thread for the session takes its requests, and answers those that end at once. The
 * session's own thread answers the rest, notices silence, and gives everything back at the end. */
#ifndef CLUSTER_LAUNCH_SERVER_CLIENT_H
#define CLUSTER_LAUNCH_SERVER_CLIENT_H

#include "launch/server/job.h"

typedef enum gbc_end {
    GBC_END_NONE = 0,
    GBC_END_CLOSED,  /* by the client */
    GBC_END_REFUSED, /* and the client has been told why */
    GBC_END_SILENT,
    GBC_END_STOPPED /* the worker has */
} gbc_end;

/* Locks are taken in this order: `monitor`, the server's, `bell`. */
struct gbc_client {
    gbc_server *server;
    uint32_t number;
    gbc_session_token token;
    gbc_subject inbox;
    gbc_opened terms;
    void *listener;
    pthread_t thread;

    /* The server's lock guards these two. */
    gbc_client *next; /* in order of number */
    bool has_left;    /* all that remains is to destroy it */

    gbc_monitor bell; /* guards these two, and is never held for long */
    gbc_end end;
    bool has_work;          /* some job is under way */
    atomic_bool has_spoken; /* since its thread last looked */
    atomic_bool is_taking;  /* a request, behind which the session's heartbeats have to wait */

    gbc_monitor monitor; /* guards the rest, and keeps replies and pulses in order */
    bool is_refused;
    gbc_workspace space;
    uint64_t taken;
    uint64_t running;  /* a bit for each slot whose job is under way */
    uint64_t answered; /* and for each whose last job has been answered */
    gbc_job jobs[GBC_SLOTS];
};

gb_status gbc_client_create(gbc_server *server, uint32_t number, const gbc_session_token *token,
                            const char *inbox, const gbc_opened *terms, gbc_client **client);

/* Once it has left. */
void gbc_client_destroy(gbc_client *client);

/* These three are quick. The second gives false if the session is ending. */
bool gbc_client_has_token(const gbc_client *client, const gbc_session_token *token);
bool gbc_client_note_life(gbc_client *client);
void gbc_client_end(gbc_client *client, gbc_end end);

/* Handles a message to the session's own subject. One thread at a time. */
void gbc_client_take(gbc_client *client, const gbc_letter *letter);

/* For its own thread: answers each job that has ended. Gives an event of the oldest one left, or
 * NULL, which lasts until the next call. */
gb_event *gbc_client_answer_ended(gbc_client *client);

#endif
