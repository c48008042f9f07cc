/* A backend's recording of a run of a script's steps, which a batch carries in place of their
 * commands. It stands for them only while their kernels and addresses are those that it was made
 * with, so nothing that moves memory has to know of it. */
#ifndef GBI_SCHEDULE_RECORDING_H
#define GBI_SCHEDULE_RECORDING_H

#include "schedule/script.h"
#include "schedule/stream.h"

typedef struct gbi_recording {
    gbi_link link;          /* among its stream's `recordings` or `stale_recordings` */
    gbi_script_step *first; /* NULL once it is stale */
    size_t count;           /* of steps */
    uint64_t last_batch;    /* that may name it */
    /* These three are the sender's, which sets them with the lock let go. */
    bool is_tried;
    bool is_made;
    gb_command command;
    bool is_counted;
    uint64_t identity[]; /* of each step's kernel and buffers */
} gbi_recording;

/* Whether the launch, which is in the stream's backlog, could be part of one. */
bool gbi_is_recordable(const gbi_stream *stream, const gbi_task *task);

/* For launches of consecutive steps that are going into the next batch: a recording, which may have
 * yet to be made, or NULL. A run gets one when it comes a second time. */
gbi_recording *gbi_recording_for(gbi_stream *stream, gbi_task *const *tasks, size_t count);

/* Has the backend make it, once, and says whether there is one to send. Call it unlocked. */
bool gbi_recording_make(gbi_recording *recording, gbi_stream *stream, gbi_task *const *tasks,
                        const gb_command *const *commands);

/* The driver has taken it. */
void gbi_recording_count_use(gbi_recording *recording, gbi_script *script);

/* It is not used again, and is freed once no batch names it. */
void gbi_recording_retire(gbi_stream *stream, gbi_recording *recording);

/* For a step whose launches have all finished. It may have none. */
void gbi_recording_forget(gbi_script_step *step);

/* Frees the stale ones that no batch names, in the background. */
void gbi_recordings_tidy(gbi_stream *stream);

/* The main channel is drained, and is getting another queue. */
void gbi_recordings_start_over(gbi_stream *stream);

/* Frees them all. No batch is in flight. It may unlock. */
void gbi_recordings_close(gbi_stream *stream);

#endif
