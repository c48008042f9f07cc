/* Reads the command line. */
#include "request.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

/* The "-" has operands come in order, as option 1, even under POSIXLY_CORRECT. The letters after
 * "o:" begin the compiler's options, which the compiler itself judges. */
static const char letters[] = "-:ho:D:U:I:O::g::f::c::w::W::";

/* getopt_long gives this plus an option's index, which is above every letter. */
enum { LONG = 256 };

#define NAMED(field) #field, offsetof(request, field)
#define TARGETS "cpu avx2 avx512 cuda vulkan opencl"

const long_option long_options[] = {
    {NAMED(checkpoint), VALUE_TEXT, "Checkpoint each shard about this often", NULL},
    {NAMED(client), VALUE_TEXT, "Take replies under this name", NULL},
    {"client-memory", offsetof(request, client_memory), VALUE_TEXT,
     "The most that one client's buffers may come to", NULL},
    {NAMED(cluster), VALUE_TEXT, "Join the cluster of this name", NULL},
    {NAMED(count), VALUE_TEXT, "Print this many frames, and end", NULL},
    {NAMED(credentials), VALUE_FILE, "Log in to NATS with this JWT and seed", NULL},
    {NAMED(depfile), VALUE_FILE, "Write the files that were read as a rule for make", NULL},
    {NAMED(device), VALUE_SELECTOR, "Use the device that a selector names", NULL},
    {NAMED(drain), VALUE_TEXT, "Take this long at most to hand work over", NULL},
    {NAMED(duration), VALUE_TEXT, "End after this time", NULL},
    {NAMED(elements), VALUE_TEXT, "Tune on this many elements", NULL},
    {NAMED(emit), VALUE_WORD, "Show the code for one target", "c cuda glsl opencl ptx spirv"},
    {NAMED(explain), VALUE_NONE, "First show where the launch would go, and why", NULL},
    {NAMED(file), VALUE_FILE, "Take the kernel from this OpenCL C file", NULL},
    {NAMED(global), VALUE_TEXT, "Work items, as X[,Y,Z]", NULL},
    {NAMED(help), VALUE_NONE, "Show the commands and their options", NULL},
    {NAMED(interval), VALUE_TEXT, "The time from one kernel or frame to the next", NULL},
    {NAMED(json), VALUE_NONE, "Print JSON", NULL},
    {NAMED(kernel), VALUE_SOURCE_ID, "Emit this kernel alone", NULL},
    {NAMED(kernels), VALUE_TEXT, "Offer only the kernels that match these globs", NULL},
    {NAMED(lease), VALUE_TEXT, "Be taken for dead after a silence this long", NULL},
    {NAMED(ledger), VALUE_TEXT, "Show the members of this ledger", NULL},
    {NAMED(local), VALUE_TEXT, "Work items in a group, as X[,Y,Z]", NULL},
    {"max-clients", offsetof(request, max_clients), VALUE_TEXT, "Take this many clients at most",
     NULL},
    {NAMED(memory), VALUE_TEXT, "Hold this much on each device, or for all clients", NULL},
    {NAMED(name), VALUE_TEXT, "Give the worker this name", NULL},
    {NAMED(nats), VALUE_TEXT, "Reach a cluster through the NATS server at this URL", NULL},
    {NAMED(once), VALUE_NONE, "Print one frame, and end", NULL},
    {NAMED(only), VALUE_WORD, "Offer only kernels, or only actors", "kernels actors"},
    {NAMED(output), VALUE_FILE, "Write here", NULL},
    {"password-file", offsetof(request, password_file), VALUE_FILE,
     "Read the user's password from this file", NULL},
    {NAMED(policy), VALUE_FILE, "Use this policy file", NULL},
    {NAMED(replicas), VALUE_WORD, "Keep new streams on this many servers", "1 3 5"},
    {NAMED(require), VALUE_WORD_LIST, "Fail without code for these targets", TARGETS " all"},
    {NAMED(reset), VALUE_NONE, "Go back to the default sizes", NULL},
    {"save", offsetof(request, saves), VALUE_SAVE, "Write a buffer to a file, as PARAM=FILE", NULL},
    {NAMED(schema), VALUE_TEXT, "The version of the actors' states and messages", NULL},
    {NAMED(shards), VALUE_TEXT, "Give a new actor type this many shards", NULL},
    {NAMED(show), VALUE_NONE, "Show the sizes in force", NULL},
    {NAMED(skip), VALUE_WORD_LIST, "Make no code for these targets", TARGETS},
    {NAMED(threshold), VALUE_TEXT, "Step aside when others use this share of a device", NULL},
    {NAMED(timeout), VALUE_TEXT, "Give up after this time", NULL},
    {"tls-ca", offsetof(request, tls_ca), VALUE_FILE, "Use TLS, and trust this authority", NULL},
    {"tls-cert", offsetof(request, tls_cert), VALUE_FILE, "Show the server this certificate", NULL},
    {"tls-key", offsetof(request, tls_key), VALUE_FILE, "The key of that certificate", NULL},
    {"token-file", offsetof(request, token_file), VALUE_FILE,
     "Log in to NATS with the token in this file", NULL},
    {NAMED(trace), VALUE_FILE, "Write a timeline for Perfetto", NULL},
    {NAMED(user), VALUE_TEXT, "Log in to NATS as this user", NULL},
    {NAMED(verbose), VALUE_NONE, "Log what the worker does", NULL},
    {NAMED(version), VALUE_NONE, "Print the version", NULL},
    {NULL, 0, VALUE_NONE, NULL, NULL}};

bool request_has(const request *given, const long_option *option)
{
    const void *field = (const char *)given + option->field;
    return option->value == VALUE_NONE   ? *(const bool *)field
           : option->value == VALUE_SAVE ? ((const word_list *)field)->count != 0
                                         : *(const char *const *)field != NULL;
}

const long_option *option_named(const char *name, size_t length)
{
    for (const long_option *option = long_options; option->name != NULL; option++) {
        if (strlen(option->name) == length && memcmp(option->name, name, length) == 0) {
            return option;
        }
    }
    return NULL;
}

static void append(word_list *list, const char *word)
{
    list->items = reallocate(list->items, (list->count + 1) * sizeof *list->items);
    list->items[list->count++] = word;
}

static void add_operand(request *given, const char *word)
{
    if (given->command == NULL) {
        given->command = word;
    } else {
        append(&given->operands, word);
    }
}

static void add_compiler_option(request *given, char letter, const char *value)
{
    const size_t length = given->compiler_options != NULL ? strlen(given->compiler_options) : 0;
    given->compiler_options =
        reallocate(given->compiler_options, length + 2 * strlen(value) + sizeof " -D\"\"");
    const bool needs_quotes =
        strpbrk(value, " \t\n\v\f\r\"'\\") != NULL || (*value == '\0' && strchr("DUI", letter));
    const char *quote = needs_quotes ? "\"" : "";
    char *end = given->compiler_options + length;
    end += sprintf(end, "%s-%c%s", length > 0 ? " " : "", letter, quote);
    for (; *value != '\0'; value++) {
        end += sprintf(end, "%s%c", *value == '"' || *value == '\\' ? "\\" : "", *value);
    }
    sprintf(end, "%s", quote);
}

static gb_status add_option(request *given, const long_option *option, const char *value)
{
    void *field = (char *)given + option->field;
    if (option->value == VALUE_SAVE) {
        append(field, value);
    } else if (request_has(given, option)) {
        return REFUSE("--%s is given twice", option->name);
    } else if (option->value == VALUE_NONE) {
        *(bool *)field = true;
    } else {
        *(const char **)field = value;
    }
    return GB_OK;
}

gb_status request_read(int argc, char **argv, request *given)
{
    struct option options[COUNT(long_options)] = {{NULL, 0, NULL, 0}};
    for (int i = 0; long_options[i].name != NULL; i++) {
        const int has_value = long_options[i].value != VALUE_NONE ? required_argument : no_argument;
        options[i] = (struct option){long_options[i].name, has_value, NULL, LONG + i};
    }
    for (int at = optind, code; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;
         at = optind) {
        const int shown = (int)strcspn(argv[at], "="); /* what follows may be a secret */
        if (code == ':' || code == '?') {
            return REFUSE("%.*s %s; see `gpubridge --help`", shown, argv[at],
                          code == ':' ? "needs a value" : "is not an option");
        }
        if (code >= LONG) {
            const long_option *option = &long_options[code - LONG];
            /* getopt_long takes abbreviations, which a later option could make ambiguous. */
            if (strcspn(argv[at] + 2, "=") != strlen(option->name)) {
                return REFUSE("%.*s is not an option; write --%s", shown, argv[at], option->name);
            }
            TRY(add_option(given, option, optarg));
        } else if (code == 'h' || code == 'o') {
            const char *name = code == 'h' ? "help" : "output";
            TRY(add_option(given, option_named(name, strlen(name)), optarg));
        } else if (code == 1) {
            add_operand(given, optarg);
        } else {
            add_compiler_option(given, (char)code, optarg != NULL ? optarg : "");
        }
    }
    while (optind < argc) {
        add_operand(given, argv[optind++]);
    }
    return GB_OK;
}

void request_finish(request *given)
{
    free(given->operands.items);
    free(given->saves.items);
    free(given->compiler_options);
}
