/* Reads the command line. */
#include "request.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

/* The "-" has operands come in order, as option 1, even under POSIXLY_CORRECT. The letters after
 * "o:" begin the compiler's options, which the compiler itself judges. */
static const char letters[] = "-:ho:D:U:I:O::g::f::c::w::W::";

/* getopt_long gives this plus an option's bit, which is above every letter. */
enum { LONG = 256 };

static const struct option options[] = {
    {"policy", required_argument, NULL, LONG + OPTION_POLICY},
    {"json", no_argument, NULL, LONG + OPTION_JSON},
    {"device", required_argument, NULL, LONG + OPTION_DEVICE},
    {"global", required_argument, NULL, LONG + OPTION_GLOBAL},
    {"local", required_argument, NULL, LONG + OPTION_LOCAL},
    {"save", required_argument, NULL, LONG + OPTION_SAVE},
    {"help", no_argument, NULL, LONG + OPTION_HELP},
    {"version", no_argument, NULL, LONG + OPTION_VERSION},
    {"file", required_argument, NULL, LONG + OPTION_FILE},
    {"emit", required_argument, NULL, LONG + OPTION_EMIT},
    {"kernel", required_argument, NULL, LONG + OPTION_KERNEL},
    {"output", required_argument, NULL, LONG + OPTION_OUTPUT},
    {"depfile", required_argument, NULL, LONG + OPTION_DEPFILE},
    {"require", required_argument, NULL, LONG + OPTION_REQUIRE},
    {"skip", required_argument, NULL, LONG + OPTION_SKIP},
    {"timeout", required_argument, NULL, LONG + OPTION_TIMEOUT},
    {"trace", required_argument, NULL, LONG + OPTION_TRACE},
    {"explain", no_argument, NULL, LONG + OPTION_EXPLAIN},
    {"elements", required_argument, NULL, LONG + OPTION_ELEMENTS},
    {"reset", no_argument, NULL, LONG + OPTION_RESET},
    {"show", no_argument, NULL, LONG + OPTION_SHOW},
    {"memory", required_argument, NULL, LONG + OPTION_MEMORY},
    {"interval", required_argument, NULL, LONG + OPTION_INTERVAL},
    {"threshold", required_argument, NULL, LONG + OPTION_THRESHOLD},
    {"duration", required_argument, NULL, LONG + OPTION_DURATION},
    {"ledger", required_argument, NULL, LONG + OPTION_LEDGER},
    {"once", no_argument, NULL, LONG + OPTION_ONCE},
    {"count", required_argument, NULL, LONG + OPTION_COUNT},
    {NULL, 0, NULL, 0}};

const char *option_name(int bits)
{
    const struct option *option = options;
    while (option->name != NULL && ((option->val - LONG) & bits) == 0) {
        option++;
    }
    return option->name;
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

static gb_status add_option(request *given, int option, const char *value, int seen)
{
    const struct {
        int option;
        const char **field;
    } fields[] = {{OPTION_POLICY, &given->policy},     {OPTION_DEVICE, &given->device},
                  {OPTION_GLOBAL, &given->global},     {OPTION_LOCAL, &given->local},
                  {OPTION_FILE, &given->file},         {OPTION_EMIT, &given->emit},
                  {OPTION_KERNEL, &given->kernel},     {OPTION_OUTPUT, &given->output},
                  {OPTION_DEPFILE, &given->depfile},   {OPTION_REQUIRE, &given->require},
                  {OPTION_SKIP, &given->skip},         {OPTION_TIMEOUT, &given->timeout},
                  {OPTION_ELEMENTS, &given->elements}, {OPTION_MEMORY, &given->memory},
                  {OPTION_INTERVAL, &given->interval}, {OPTION_THRESHOLD, &given->threshold},
                  {OPTION_DURATION, &given->duration}, {OPTION_LEDGER, &given->ledger},
                  {OPTION_COUNT, &given->count},       {OPTION_TRACE, &given->trace}};
    if (option == OPTION_SAVE) {
        append(&given->saves, value);
    } else if (seen & option) {
        return REFUSE("--%s is given twice", option_name(option));
    }
    for (size_t i = 0; i < COUNT(fields); i++) {
        if (fields[i].option == option) {
            *fields[i].field = value;
        }
    }
    given->json |= option == OPTION_JSON;
    given->explain |= option == OPTION_EXPLAIN;
    given->reset |= option == OPTION_RESET;
    given->once |= option == OPTION_ONCE;
    given->show |= option == OPTION_SHOW;
    return GB_OK;
}

gb_status request_read(int argc, char **argv, request *given, int *seen)
{
    for (int at = optind, option; (option = getopt_long(argc, argv, letters, options, NULL)) != -1;
         at = optind) {
        if (option == ':' || option == '?') {
            return REFUSE("%s %s; see `gpubridge --help`", argv[at],
                          option == ':' ? "needs a value" : "is not an option");
        }
        /* getopt_long takes abbreviations, which a later option could make ambiguous. */
        if (option > LONG && strcspn(argv[at] + 2, "=") != strlen(option_name(option - LONG))) {
            return REFUSE("%s is not an option; write --%s", argv[at], option_name(option - LONG));
        }
        option = option == 'h' ? LONG + OPTION_HELP : option == 'o' ? LONG + OPTION_OUTPUT : option;
        if (option == 1) {
            add_operand(given, optarg);
        } else if (option < LONG) {
            add_compiler_option(given, (char)option, optarg != NULL ? optarg : "");
            *seen |= OPTION_COMPILER;
        } else {
            TRY(add_option(given, option - LONG, optarg, *seen));
            *seen |= option - LONG;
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
