/* Numbers of each gb_type, as a command line and NumPy write them. */
#ifndef CLI_NUMBER_H
#define CLI_NUMBER_H

#include "cli.h"

typedef struct number_type {
    const char *name; /* NumPy's */
    char kind;        /* NumPy's letter: 'i', 'u' or 'f' */
    size_t size_bytes;
} number_type;

/* GB_TYPE_BYTES gives uint8. */
const number_type *number_type_of(gb_type type);

/* The ID that a built-in has for elements of `type`, if it takes those: "sum/i32" for "sum/f64". */
#define TYPED_ID_BYTES (GB_MAX_ID_LENGTH + sizeof "/f64")
const char *typed_id(const char *id, gb_type type, char text[TYPED_ID_BYTES]);

/* Reads `min_count` to `max_count` numbers, with commas between them, into an array of `type`.
 * `count` may be NULL. */
gb_status numbers_read(const char *text, gb_type type, size_t min_count, size_t max_count,
                       void *values, size_t *count);

/* A time or a size above 0 with its unit, as a policy writes it. */
gb_status time_read(const char *text, uint64_t *ns);
gb_status size_read(const char *text, uint64_t *size_bytes);

/* To standard output, with enough digits to read as the same value. */
void number_print(gb_type type, const void *value);

#endif
