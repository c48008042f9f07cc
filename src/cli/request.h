/* Reads the command line. */
#ifndef CLI_REQUEST_H
#define CLI_REQUEST_H

#include "cli.h"

/* What an option or an operand holds, which says how it is completed. */
typedef enum value_kind {
    VALUE_NONE,
    VALUE_TEXT,
    VALUE_FILE,
    VALUE_SELECTOR,
    VALUE_WORD,       /* one of `words` */
    VALUE_WORD_LIST,  /* some of `words`, with commas between them */
    VALUE_CATALOG_ID, /* a built-in's */
    VALUE_SOURCE_ID,  /* a kernel in the files that are the operands */
    VALUE_LAUNCH,     /* an ID, and then PARAM=VALUE */
    VALUE_SAVE        /* PARAM=FILE; the only kind that may be given again */
} value_kind;

typedef struct long_option {
    const char *name;
    size_t
        field; /* in a request: a bool for VALUE_NONE, a word_list for VALUE_SAVE, else a string */
    value_kind value;
    const char *summary;
    const char *words; /* with spaces between them */
} long_option;

/* The last has no name. */
extern const long_option long_options[];

/* NULL if there is none. */
const long_option *option_named(const char *name, size_t length);

/* `given` starts as zeros, and is finished even after a failure. */
gb_status request_read(int argc, char **argv, request *given);
void request_finish(request *given);

bool request_has(const request *given, const long_option *option);

#endif
