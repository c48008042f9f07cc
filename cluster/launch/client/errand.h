/* An errand: steps for a worker that are waited for together, and what came of them. It goes out in
 * as many requests as it takes. An errand that is all zeros is empty. */
#ifndef CLUSTER_LAUNCH_CLIENT_ERRAND_H
#define CLUSTER_LAUNCH_CLIENT_ERRAND_H

#include "launch/protocol.h"

/* One step, or a copy from or to the host, which is cut into steps as it is sent. */
typedef struct gbc_part {
    gbc_step_kind kind;
    uint32_t command; /* its index in the batch */
    uint8_t *host;    /* a copy's; NULL for a step that is in `steps` */
    gbc_span span;    /* a copy's, or a download's for the mirror */
    uint64_t ticket;  /* the mirror's, or 0 */
    size_t step_at;
    size_t step_bytes;
} gbc_part;

typedef struct gbc_failure {
    struct gbc_failure *next;
    gbc_step_kind kind;
    uint32_t command;
    gb_status status;
    char sentence[];
} gbc_failure;

typedef struct gbc_errand {
    const void *queue; /* errands with the same one go out in order */
    bool follows_all;  /* it goes out after every errand that was started before it */
    gbc_writer parts;  /* an array of gbc_part */
    gbc_writer steps;
    uint64_t copied_bytes; /* by all its copies */

    /* The session's lock guards the rest. */
    struct gbc_errand *next; /* among those that are not all sent */
    size_t sent_parts;
    uint64_t sent_bytes; /* of the part after those */
    uint64_t awaited_steps;
    uint64_t first_sent_at_ns;
    gbc_failure *failures;
} gbc_errand;

/* Empties it, and keeps its memory. */
void gbc_errand_clear(gbc_errand *errand);
void gbc_errand_free(gbc_errand *errand);

/* These copy the step and all that it points to, but not the host's bytes. gbc_errand_check says
 * whether there was memory for that. */
void gbc_errand_add_step(gbc_errand *errand, const gbc_step *step, uint32_t command,
                         uint64_t ticket);
void gbc_errand_add_copy(gbc_errand *errand, gbc_step_kind kind, gbc_span span, void *host,
                         uint32_t command);
gb_status gbc_errand_check(const gbc_errand *errand);

gb_status gbc_errand_add_failure(gbc_errand *errand, const gbc_part *part, gb_status status,
                                 const char *sentence);

/* The next part to send, or NULL. */
static inline const gbc_part *gbc_errand_unsent(const gbc_errand *errand)
{
    return errand->sent_parts < errand->parts.size_bytes / sizeof(gbc_part)
               ? (const gbc_part *)(const void *)errand->parts.bytes + errand->sent_parts
               : NULL;
}

static inline bool gbc_errand_has_ended(const gbc_errand *errand)
{
    return errand->awaited_steps == 0 && !gbc_errand_unsent(errand);
}

#endif
