/* What JetStream answers to a publish, or to a question about its stream. libnats reads these only
 * for calls that wait, or that cannot be stopped at once. */
#ifndef CLUSTER_ACTOR_SEND_ANSWER_H
#define CLUSTER_ACTOR_SEND_ANSWER_H

#include <gpubridge/common.h>

#define GBC_MOST_JSON_NUMBER 0x1p53 /* that is exact */

typedef struct gbc_answer {
    bool is_good;
    bool is_unstored;  /* it is certain that this attempt has left nothing in the stream */
    uint64_t position; /* of the message, or of the stream's last */
    char refusal[160]; /* unless it is good */
} gbc_answer;

/* No bytes are what the server sends when nothing listens at a subject. */
gbc_answer gbc_answer_read(const char *json, size_t size_bytes);

#endif
