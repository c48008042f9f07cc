/* What may stand in a subject. Nothing reaches one but through these. */
#ifndef CLUSTER_COMMON_NAMES_H
#define CLUSTER_COMMON_NAMES_H

#include <gpubridge/cluster.h>

typedef struct gbc_name {
    char text[GB_MAX_CLUSTER_NAME_LENGTH + 1];
} gbc_name;

/* Room for any subject or key that the library makes. */
typedef struct gbc_subject {
    char text[640];
} gbc_subject;

bool gbc_is_name(const char *text);

/* Copies `text`, or refuses it as "the `what`'s name". */
gb_status gbc_name_from(const char *text, const char *what, gbc_name *name);

/* An actor type's ID as one token of a subject or a key: each byte that a name cannot have becomes
 * '=' and two hex digits. The ID is GB_MAX_ID_LENGTH bytes at most, and not empty. */
typedef struct gbc_token {
    char text[3 * GB_MAX_ID_LENGTH + 1];
} gbc_token;

gb_status gbc_token_from(const char *id, gbc_token *token);

#endif
