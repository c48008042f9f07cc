/* Works out what may come next on a command line, for every shell. */
#include "complete.h"

#include "subcommands.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct line {
    request given; /* the words before the one being typed */
    const char *word;
    /* Where the piece that is being completed starts in `word`: past "--save=", then past "y=". */
    const char *rest;
} line;

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* A piece that ends in = or : has more to come. */
GB_PRINTF(3) static void offer(const line *typed, const char *summary, const char *format, ...)
{
    char piece[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(piece, sizeof piece, format, arguments);
    va_end(arguments);
    if (*piece != '\0' && starts_with(piece, typed->rest)) {
        printf("%s\t%.*s%s\t%s\n", strchr("=:", piece[strlen(piece) - 1]) ? "part" : "word",
               (int)(typed->rest - typed->word), typed->word, piece, summary);
    }
}

static void offer_words(const line *typed, const char *words)
{
    for (size_t length; *words != '\0'; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        offer(typed, "", "%.*s", (int)length, words);
    }
}

static void offer_paths(const line *typed, const char *kind)
{
    printf("%s\t%.*s\t\n", kind, (int)(typed->rest - typed->word), typed->word);
}

/* Never under the user's policy, by which a Tab could hold memory, join a ledger or replace a
 * trace. A NULL `backend` is all of them. NULL if it cannot start. */
static gb_runtime *start_runtime(const char *backend)
{
    gb_policy *policy = NULL;
    gb_runtime *runtime = NULL;
    if (gb_policy_create(&policy) == GB_OK &&
        set_key(policy, "device", "backends", backend, true) == GB_OK) {
        gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &runtime);
    }
    gb_policy_destroy(policy);
    return runtime;
}

/* ---- Selectors ---- */

static void offer_device(const line *typed, gb_device *device)
{
    gb_device_info info = {.struct_size = sizeof info};
    if (gb_device_get_info(device, &info) != GB_OK) {
        return;
    }
    offer(typed, info.name, "%s", info.selector);
    offer(typed, info.selector, "name:%s", info.name);
    if (*info.uuid != '\0') {
        offer(typed, info.name, "uuid:%s", info.uuid);
    }
    if (*info.pci != '\0') {
        offer(typed, info.name, "pci:%s", info.pci);
    }
}

/* Drivers are slow to start, so none is until a colon asks for its devices. */
static void offer_selectors(const line *typed)
{
    static const char *const facts[] = {"name:", "uuid:", "pci:"};
    const char *colon = strchr(typed->rest, ':');
    bool is_fact = false;
    for (size_t i = 0; i < COUNT(facts); i++) {
        is_fact |= starts_with(typed->rest, facts[i]);
        if (colon == NULL) {
            offer(typed, "", "%s", facts[i]);
        }
    }
    if (colon == NULL) {
        offer_words(typed, "auto gpu cpu cuda opencl vulkan");
        return;
    }
    char backend[64];
    snprintf(backend, sizeof backend, "%.*s", (int)(colon - typed->rest), typed->rest);
    gb_runtime *runtime = start_runtime(is_fact ? NULL : backend);
    for (size_t i = 0; runtime != NULL && i < gb_device_count(runtime); i++) {
        offer_device(typed, gb_device_get(runtime, i));
    }
    gb_runtime_destroy(runtime);
}

/* ---- Kernels and their parameters ---- */

/* NULL if it does not compile, or is a pipe, which a Tab must not drain. */
static gb_source *read_source(const line *typed, const char *path)
{
    char whole[4096];
    const char *home = starts_with(path, "~/") ? getenv("HOME") : NULL;
    snprintf(whole, sizeof whole, "%s%s", home != NULL ? home : "", path + (home != NULL));
    struct stat facts;
    gb_source *source = NULL;
    if (stat(whole, &facts) == 0 && S_ISREG(facts.st_mode)) {
        gb_source_create(
            GB_DESC(gb_source_desc, .file = whole, .options = typed->given.compiler_options),
            &source);
    }
    return source;
}

static void offer_source_ids(const line *typed, const char *path)
{
    gb_source *source = read_source(typed, path);
    gb_kernel_info info = {.struct_size = sizeof info};
    for (size_t i = 0; gb_source_get_kernel(source, i, &info) == GB_OK; i++) {
        offer(typed, info.signature, "%s", info.id);
    }
    gb_source_destroy(source);
}

/* The IDs for other element types, such as "sort/u32", wait for their slash. */
static void offer_catalog_id(void *user, gb_kernel *kernel)
{
    const line *typed = user;
    gb_kernel_info info = {.struct_size = sizeof info};
    if (gb_kernel_get_info(kernel, &info) == GB_OK &&
        (strchr(info.id, '/') == NULL || strchr(typed->rest, '/') != NULL)) {
        offer(typed, info.summary, "%s", info.id);
    }
}

static void offer_catalog_ids(line *typed)
{
    gb_runtime *runtime = start_runtime("cpu");
    gb_kernel_list(runtime, offer_catalog_id, typed);
    gb_runtime_destroy(runtime);
}

static bool is_assigned(const word_list *words, const char *name)
{
    for (size_t i = 0; i < words->count; i++) {
        if (starts_with(words->items[i], name) && words->items[i][strlen(name)] == '=') {
            return true;
        }
    }
    return false;
}

static void offer_param(const line *typed, const gb_param_info *param, bool is_save)
{
    const size_t length = strlen(param->name);
    if (strchr(typed->rest, '=') == NULL) {
        const word_list *earlier = is_save ? &typed->given.saves : &typed->given.operands;
        if (!is_assigned(earlier, param->name) && (!is_save || param->kind == GB_ARG_BUFFER)) {
            offer(typed, "", "%s=", param->name);
        }
    } else if (!is_save && param->kind != GB_ARG_VALUE && starts_with(typed->rest, param->name) &&
               typed->rest[length] == '=') {
        offer(typed, "", "%s=%s:", param->name, param->kind == GB_ARG_LOCAL ? "local" : "zeros");
    }
}

static void offer_params(const line *typed, const char *id, bool is_save)
{
    gb_param_info param = {.struct_size = sizeof param};
    if (typed->given.file != NULL) {
        gb_source *source = read_source(typed, typed->given.file);
        gb_kernel_info info = {.struct_size = sizeof info};
        for (size_t kernel = 0; gb_source_get_kernel(source, kernel, &info) == GB_OK; kernel++) {
            for (size_t i = 0; strcmp(info.id, id) == 0 &&
                               gb_source_get_param(source, kernel, i, &param) == GB_OK;
                 i++) {
                offer_param(typed, &param, is_save);
            }
        }
        gb_source_destroy(source);
        return;
    }
    gb_runtime *runtime = start_runtime("cpu");
    gb_kernel *kernel = NULL;
    gb_kernel_find(runtime, id, &kernel);
    for (size_t i = 0; gb_kernel_get_param(kernel, i, &param) == GB_OK; i++) {
        offer_param(typed, &param, is_save);
    }
    gb_runtime_destroy(runtime);
}

static void offer_assignments(line *typed, bool is_save)
{
    if (typed->given.operands.count > 0) {
        offer_params(typed, typed->given.operands.items[0], is_save);
    }
    const char *equals = strchr(typed->rest, '=');
    if (equals != NULL) {
        typed->rest = equals + 1;
        offer_paths(typed, "files");
    }
}

/* ---- The line ---- */

static void offer_values(line *typed, value_kind kind, const char *words)
{
    const word_list *operands = &typed->given.operands;
    const char *comma = strrchr(typed->rest, ',');
    switch (kind) {
    case VALUE_NONE:
    case VALUE_TEXT:
        break;
    case VALUE_FILE:
        offer_paths(typed, "files");
        break;
    case VALUE_SELECTOR:
        offer_selectors(typed);
        break;
    case VALUE_WORD:
    case VALUE_WORD_LIST:
        typed->rest = kind == VALUE_WORD_LIST && comma != NULL ? comma + 1 : typed->rest;
        offer_words(typed, words);
        break;
    case VALUE_CATALOG_ID:
        offer_catalog_ids(typed);
        break;
    case VALUE_SOURCE_ID:
        for (size_t i = 0; i < operands->count; i++) {
            offer_source_ids(typed, operands->items[i]);
        }
        break;
    case VALUE_LAUNCH:
        if (operands->count > 0) {
            offer_assignments(typed, false);
        } else if (typed->given.file != NULL) {
            offer_source_ids(typed, typed->given.file);
        } else {
            offer_catalog_ids(typed);
        }
        break;
    case VALUE_SAVE:
        offer_assignments(typed, true);
        break;
    }
}

static void offer_options(line *typed, const subcommand *command)
{
    for (const long_option *option = long_options; option->name != NULL; option++) {
        if (subcommand_takes(command, option) &&
            (option->value == VALUE_SAVE || !request_has(&typed->given, option))) {
            offer(typed, option->summary, "--%s", option->name);
        }
    }
    if (command == NULL || !command->takes_compiler_options) {
        return;
    }
    offer_words(typed, "-O0 -O1 -O2 -O3 -ffast-math -fstrict-floats -g");
    if (starts_with(typed->word, "-I")) {
        typed->rest += strlen("-I");
        offer_paths(typed, "folders");
    }
}

static void offer_next(line *typed, const char *previous)
{
    const subcommand *command = NULL;
    const long_option *option = NULL;
    const char *equals = strchr(typed->word, '=');
    if (typed->given.command != NULL && subcommand_find(typed->given.command, &command) != GB_OK) {
        return;
    }
    previous = strcmp(previous, "-o") == 0 ? "--output" : previous;
    if (starts_with(previous, "--")) {
        option = option_named(previous + 2, strlen(previous + 2));
    }
    if (option != NULL && option->value != VALUE_NONE) {
        offer_values(typed, option->value, option->words);
    } else if (strcmp(previous, "-I") == 0) {
        offer_paths(typed, "folders");
    } else if (starts_with(typed->word, "--") && equals != NULL) {
        option = option_named(typed->word + 2, (size_t)(equals - typed->word) - 2);
        typed->rest = equals + 1;
        if (option != NULL) {
            offer_values(typed, option->value, option->words);
        }
    } else if (*typed->word == '-' ||
               (command != NULL && typed->given.operands.count >= command->max_operands)) {
        offer_options(typed, command);
    } else if (command != NULL) {
        offer_values(typed, command->operands, command->words);
    } else {
        for (command = subcommands; command->name != NULL; command++) {
            offer(typed, command->summary, "%s", command->name);
        }
    }
}

void complete(int argc, char **argv)
{
    line typed = {.word = argv[argc - 1], .rest = argv[argc - 1]};
    /* An unfinished line is often refused, but all before the fault has been read. */
    request_read(argc - 1, argv, &typed.given);
    offer_next(&typed, argv[argc - 2]); /* at the start, "--complete", which names no option */
    request_finish(&typed.given);
}
