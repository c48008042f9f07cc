/* The messages between a client and a worker that runs its launches. docs/cluster-formats.md has
 * their bytes.
 *
 * All but a request and a close come with a reply subject, and the one of the open is where that
 * session's replies go. At the worker's GBC_LAUNCH_SUBJECT:
 *
 *   list       -> catalog, or refusal
 *   open       -> opened, or refusal. Again with the same token and reply subject: the same answer
 *   heartbeat  -> refusal if there is no such session, opened if it is in the middle of taking a
 *                 request, and otherwise nothing
 *   close      -> nothing
 *
 * At the session's own GBC_SESSION_SUBJECT:
 *
 *   request    -> reply, once all of its steps have ended. Replies come in any order
 *   heartbeat  -> pulse
 *
 * So a heartbeat goes to both: at the first it never waits behind work, and at the second it is in
 * order with the requests.
 *
 * Requests are numbered from 1, and each sits in a slot until the client has its reply. A worker
 * takes only the next number. It drops a later one, and answers an earlier one again if that is
 * still its slot's and has been answered. So it keeps each slot's last reply, until the slot is
 * used again or a heartbeat says that it is not awaited. Messages can be lost but not reordered, so
 * a pulse tells the client exactly what to send again.
 *
 * Steps take effect in order where they share bytes. One that fails stops no other, and leaves
 * unknown bytes in what it writes. Steps that were sent before its reply and use those bytes may
 * fail with GB_ERROR_DEPENDENCY; later ones do not. */
#ifndef CLUSTER_LAUNCH_PROTOCOL_H
#define CLUSTER_LAUNCH_PROTOCOL_H

#include "common/names.h"
#include "common/wire.h"

#include <gpubridge/kernel.h>

#include <inttypes.h>

/* For gbc_subject_of, with the worker's name, and then the session's channel. */
#define GBC_LAUNCH_SUBJECT "worker.%s.launch"
#define GBC_SESSION_SUBJECT "worker.%s.session.%016" PRIx64

enum {
    GBC_SLOTS = 64,
    GBC_MOST_STEPS = 256,     /* in a request */
    GBC_MOST_HANDLES = 65536, /* the client chooses them, from 1 to one less than this */
    GBC_MOST_SIGNATURE_BYTES = 8191,
    GBC_MOST_SENTENCE_BYTES = 4095,
    GBC_LEAST_MESSAGE_BYTES = 2048, /* that a session can work with */
    GBC_REQUEST_HEAD_BYTES = GBC_HEADER_BYTES + 29,
    GBC_UPLOAD_HEAD_BYTES = 21, /* of an upload step, before its bytes */
    GBC_REPLY_HEAD_BYTES = GBC_HEADER_BYTES + 21,
    GBC_OUTCOME_BYTES = 6 /* the most that one takes, without its bytes or its sentence */
};

/* The client draws it. Only it names the session, so it is in no log and no reply. */
typedef struct gbc_session_token {
    uint64_t words[2];
} gbc_session_token;

/* Each gbc_X_write empties the writer first. Each gbc_X_read checks the whole message, and what it
 * gives points into that. */

/* ---- The catalog ---- */

/* Asks for as many kernels as fit in a message, of those whose IDs follow `after`, which may be "".
 */
void gbc_list_write(const char *after, gbc_writer *writer);
gb_status gbc_list_read(const void *bytes, size_t size_bytes, const char **after);

typedef struct gbc_catalog_entry {
    const char *id;
    const char *signature; /* as in gb_kernel_info */
    const char *summary;   /* cut to GBC_MOST_SENTENCE_BYTES */
    bool has_own_range;
    bool is_plan;
} gbc_catalog_entry;

typedef struct gbc_catalog {
    uint64_t run;
    uint64_t catalog_hash;
    bool has_more;
    uint32_t entry_count;
    gbc_reader entries; /* for gbc_catalog_next */
} gbc_catalog;

/* Writes no entries. Adding one gives false, and sets `has_more` instead, if the message would
 * pass `most_bytes`. They go in order of ID. */
void gbc_catalog_write(uint64_t run, uint64_t catalog_hash, gbc_writer *writer);
bool gbc_catalog_add(gbc_writer *writer, const gbc_catalog_entry *entry, size_t most_bytes);
gb_status gbc_catalog_read(const void *bytes, size_t size_bytes, gbc_catalog *catalog);
bool gbc_catalog_next(gbc_catalog *catalog, gbc_catalog_entry *entry); /* false after the last */

/* ---- Sessions ---- */

typedef struct gbc_open {
    gbc_session_token token;
    uint64_t run;                /* a worker of another run refuses */
    uint32_t most_message_bytes; /* that the client's server carries */
} gbc_open;

void gbc_open_write(const gbc_open *open, gbc_writer *writer);
gb_status gbc_open_read(const void *bytes, size_t size_bytes, gbc_open *open);

typedef struct gbc_opened {
    uint64_t channel;            /* the worker draws it */
    uint64_t patience_ns;        /* the session ends after this much silence from the client */
    uint32_t most_message_bytes; /* either way: the less of the client's and the worker's */
    uint64_t memory_bytes;       /* the most that its buffers may come to */
} gbc_opened;

void gbc_opened_write(const gbc_opened *opened, gbc_writer *writer);
gb_status gbc_opened_read(const void *bytes, size_t size_bytes, gbc_opened *opened);

void gbc_close_write(const gbc_session_token *token, gbc_writer *writer);
gb_status gbc_close_read(const void *bytes, size_t size_bytes, gbc_session_token *token);

/* The answer to anything that is malformed or cannot be taken. At a session's inbox it ends that
 * session, and GB_ERROR_DEVICE_FAULT there says that the worker has crashed. */
typedef struct gbc_refusal {
    gb_status status; /* an error */
    const char *sentence;
} gbc_refusal;

void gbc_refusal_write(const gbc_refusal *refusal, gbc_writer *writer);
gb_status gbc_refusal_read(const void *bytes, size_t size_bytes, gbc_refusal *refusal);

typedef struct gbc_heartbeat {
    gbc_session_token token;
    uint64_t sent;    /* the highest number that was sent before this */
    uint64_t awaited; /* a bit for each slot. Other slots' replies up to `sent` can be forgotten */
} gbc_heartbeat;

void gbc_heartbeat_write(const gbc_heartbeat *heartbeat, gbc_writer *writer);
gb_status gbc_heartbeat_read(const void *bytes, size_t size_bytes, gbc_heartbeat *heartbeat);

typedef struct gbc_pulse {
    uint64_t sent;  /* the heartbeat's */
    uint64_t taken; /* the highest number that the worker has taken */
    uint64_t
        answered; /* a bit for each slot whose last request's reply was published before this */
} gbc_pulse;

void gbc_pulse_write(const gbc_pulse *pulse, gbc_writer *writer);
gb_status gbc_pulse_read(const void *bytes, size_t size_bytes, gbc_pulse *pulse);

/* ---- Requests ---- */

typedef enum gbc_step_kind {
    GBC_STEP_ALLOCATE = 1, /* `target.size_bytes`, under the unused handle `target.handle` */
    GBC_STEP_FREE = 2,     /* `target.handle` */
    /* `id`, under the unused handle `kernel`. GB_ERROR_NOT_FOUND, or GB_ERROR_MISMATCH with the
     * worker's signature in the sentence, unless it has that kernel with exactly `signature`. */
    GBC_STEP_LOAD = 3,
    GBC_STEP_UNLOAD = 4,   /* `kernel` */
    GBC_STEP_UPLOAD = 5,   /* `bytes` to `target` */
    GBC_STEP_DOWNLOAD = 6, /* `source`, to its outcome */
    GBC_STEP_ZERO = 7,     /* `target` */
    GBC_STEP_COPY = 8,     /* `source` to `target`, which have one size */
    GBC_STEP_LAUNCH = 9    /* `kernel`, over `range`, with `args` */
} gbc_step_kind;

/* Some of a buffer's bytes. The offset and the size do not overflow when added, but only the worker
 * knows whether they are within the buffer. */
typedef struct gbc_span {
    uint32_t handle;
    uint64_t offset_bytes;
    uint64_t size_bytes;
} gbc_span;

typedef struct gbc_arg {
    uint8_t kind;        /* gb_arg_kind, or 0 for an optional one that is left out */
    uint8_t type;        /* gb_type, for a value. GB_TYPE_BYTES will do for any */
    bool is_overwritten; /* for a buffer: GB_ARG_OVERWRITE */
    /* A buffer of no bytes is all 0. Local memory and a value have only the size. */
    gbc_span span;
    const void *bytes; /* a value's, at any alignment */
} gbc_arg;

/* Only what its kind names is written, or set by reading. */
typedef struct gbc_step {
    gbc_step_kind kind;
    gbc_span source;
    gbc_span target;
    const void *bytes;
    uint32_t kernel; /* kernels and buffers have handles apart */
    const char *id;
    const char *signature;
    gb_range range;
    gb_priority priority;
    uint32_t arg_count;
    gbc_arg args[GB_MAX_ARGS];
} gbc_step;

void gbc_step_put(gbc_writer *writer, const gbc_step *step);
void gbc_step_get(gbc_reader *reader, gbc_step *step);
size_t gbc_step_bytes(const gbc_step *step); /* that putting it takes */

typedef struct gbc_request {
    gbc_session_token token;
    uint64_t number;
    uint8_t slot;
    uint32_t step_count; /* 1 to GBC_MOST_STEPS */
    /* Of its reply with empty sentences. A worker refuses a request whose reply cannot fit. */
    uint64_t reply_bytes;
    gbc_reader steps; /* for gbc_request_next */
} gbc_request;

/* A request is begun, given its steps, and sealed when its turn has come. */
void gbc_request_begin(gbc_writer *writer);
void gbc_request_add(gbc_writer *writer, const gbc_step *step);
void gbc_request_add_written(gbc_writer *writer, const void *step, size_t size_bytes);
void gbc_request_seal(gbc_writer *writer, const gbc_session_token *token, uint64_t number,
                      uint8_t slot);

/* The token is set, or zeroed, even on a failure. */
gb_status gbc_request_read(const void *bytes, size_t size_bytes, gbc_request *request);
bool gbc_request_next(gbc_request *request, gbc_step *step); /* false after the last */

/* ---- Replies ---- */

typedef struct gbc_outcome {
    gb_status status;     /* GB_OK or an error */
    const char *sentence; /* of an error */
    const void *bytes;    /* of a download that went well */
    uint32_t size_bytes;
} gbc_outcome;

typedef struct gbc_reply {
    uint64_t number;
    uint8_t slot;
    uint64_t elapsed_ns;    /* on the worker, from taking the request to this */
    uint32_t outcome_count; /* one for each step, in order */
    gbc_reader outcomes;    /* for gbc_reply_next */
} gbc_reply;

/* Writes no outcomes, and reads neither of the last two fields. */
void gbc_reply_write(const gbc_reply *reply, gbc_writer *writer);
void gbc_reply_set_elapsed(gbc_writer *writer, uint64_t elapsed_ns);
/* Gives the room for a download's bytes, as gbc_put_room does. Other steps have 0 of them. */
void *gbc_reply_add_success(gbc_writer *writer, uint32_t size_bytes);
/* Cuts the sentence to `*spare_bytes`, and takes its length from that, which starts as the
 * session's `most_message_bytes` less the request's `reply_bytes`. */
void gbc_reply_add_failure(gbc_writer *writer, gb_status status, const char *sentence,
                           size_t *spare_bytes);

gb_status gbc_reply_read(const void *bytes, size_t size_bytes, gbc_reply *reply);
bool gbc_reply_next(gbc_reply *reply, gbc_outcome *outcome); /* false after the last */

#endif
