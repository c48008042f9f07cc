/* Reads the command line. */
#ifndef CLI_REQUEST_H
#define CLI_REQUEST_H

#include "cli.h"

enum {
    OPTION_POLICY = 1 << 0,
    OPTION_JSON = 1 << 1,
    OPTION_DEVICE = 1 << 2,
    OPTION_GLOBAL = 1 << 3,
    OPTION_LOCAL = 1 << 4,
    OPTION_SAVE = 1 << 5,
    OPTION_HELP = 1 << 6,
    OPTION_VERSION = 1 << 7,
    OPTION_FILE = 1 << 8,
    OPTION_EMIT = 1 << 9,
    OPTION_KERNEL = 1 << 10,
    OPTION_OUTPUT = 1 << 11,
    OPTION_DEPFILE = 1 << 12,
    OPTION_REQUIRE = 1 << 13,
    OPTION_SKIP = 1 << 14,
    OPTION_TIMEOUT = 1 << 15,
    OPTION_EXPLAIN = 1 << 16,
    OPTION_ELEMENTS = 1 << 17,
    OPTION_RESET = 1 << 18,
    OPTION_SHOW = 1 << 19,
    OPTION_MEMORY = 1 << 20,
    OPTION_INTERVAL = 1 << 21,
    OPTION_THRESHOLD = 1 << 22,
    OPTION_DURATION = 1 << 23,
    OPTION_LEDGER = 1 << 24,
    OPTION_ONCE = 1 << 25,
    OPTION_COUNT = 1 << 26,
    OPTION_TRACE = 1 << 27,
    OPTION_COMPILER = 1 << 28 /* any of -D, -I, -O and their kin */
};

/* `given` starts as zeros, and is finished even after a failure. `seen` gets each option's bit. */
gb_status request_read(int argc, char **argv, request *given, int *seen);
void request_finish(request *given);

/* The long name of the first option among `bits`. */
const char *option_name(int bits);

#endif
