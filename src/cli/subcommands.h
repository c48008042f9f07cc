/* The subcommands: the one table behind dispatch, --help and completion. */
#ifndef CLI_SUBCOMMANDS_H
#define CLI_SUBCOMMANDS_H

#include "request.h"

typedef struct subcommand {
    const char *name;
    const char *summary; /* beside its name in a shell's menu */
    const char *usage;   /* its lines of --help */
    const char *options; /* their names, with spaces between; all take --policy */
    bool takes_compiler_options;
    bool takes_cluster_options;
    value_kind operands;
    const char *words; /* for operands of VALUE_WORD */
    size_t max_operands;
    /* One of the two is set. */
    gb_status (*run)(const request *given, gb_runtime *runtime);
    gb_status (*run_without_runtime)(const request *given);
} subcommand;

/* The last has no name. */
extern const subcommand subcommands[];

gb_status subcommand_find(const char *name, const subcommand **found);

/* For a NULL `command`: whether all of them do. */
bool subcommand_takes(const subcommand *command, const long_option *option);

void print_usage(FILE *out);

/* --nats, and those that say how to connect there. */
bool is_cluster_option(const long_option *option);

#endif
