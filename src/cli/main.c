/* The gpubridge command: reads its command line and policy, and runs one subcommand. */
#include "cluster/connect.h"
#include "complete.h"
#include "log.h"
#include "subcommands.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void exit_out_of_memory(void)
{
    fputs("gpubridge: the host is out of memory\n", stderr);
    quick_exit(EXIT_FAILED);
}

void *reallocate(void *memory, size_t size_bytes)
{
    memory = realloc(memory, size_bytes);
    if (memory == NULL) {
        exit_out_of_memory();
    }
    return memory;
}

/* With no path, the defaults. A file that cannot be read is refused like one that is wrong. */
static gb_status load_policy(const char *path, gb_policy **policy)
{
    const gb_status status = path != NULL ? gb_policy_load(path, policy) : gb_policy_create(policy);
    return status == GB_ERROR_SYSTEM ? GB_ERROR_POLICY : status;
}

static gb_status print_policy(const gb_policy *policy)
{
    size_t length = 0;
    TRY(gb_policy_format(policy, NULL, 0, &length));
    char *text = reallocate(NULL, length + 1);
    const gb_status status = gb_policy_format(policy, text, length + 1, &length);
    if (status == GB_OK) {
        fputs(text, stdout);
    }
    free(text);
    return status;
}

static gb_status check_policy(const char *path, bool print)
{
    gb_policy *policy = NULL;
    TRY(load_policy(path, &policy));
    gb_status status = gb_policy_check(policy);
    if (status == GB_OK && print) {
        status = print_policy(policy);
    }
    gb_policy_destroy(policy);
    return status;
}

gb_status command_policy(const request *given)
{
    if (given->policy != NULL) {
        TRY(check_policy(given->policy, given->operands.count == 0));
    } else if (given->operands.count == 0) {
        return REFUSE("`policy` needs a FILE; give /dev/null to see the defaults");
    }
    return given->operands.count > 0 ? check_policy(given->operands.items[0], true) : GB_OK;
}

gb_status choose_policy(const request *given, gb_policy **policy)
{
    const char *path = given->policy;
    const char *from_environment = getenv("GPUBRIDGE_POLICY");
    if (path == NULL && from_environment != NULL && *from_environment != '\0') {
        path = from_environment;
    }
    const gb_status status = load_policy(path, policy);
    return status != GB_OK && path != given->policy
               ? gb_fail(status, "GPUBRIDGE_POLICY: %s", gb_last_error())
               : status;
}

/* The value is quoted, so that none of it is taken for YAML. */
gb_status set_key(gb_policy *policy, const char *option, const char *key, const char *value,
                  bool is_list)
{
    if (value == NULL) {
        return GB_OK;
    }
    char *text = reallocate(NULL, 2 * strlen(value) + sizeof "['']");
    char *end = text + sprintf(text, "%s", is_list ? "['" : "'");
    for (; *value != '\0'; value++) {
        end += sprintf(end, "%s%c", *value == '\'' ? "'" : "", *value);
    }
    sprintf(end, "%s", is_list ? "']" : "'");
    const gb_status status = gb_policy_set(policy, key, text);
    free(text);
    if (status == GB_OK) {
        return GB_OK;
    }
    const char *from_key = strstr(gb_last_error(), key);
    return gb_fail(status, "--%s: %s", option, from_key != NULL ? from_key : gb_last_error());
}

/* The policy may be an application's, and these files all that is known of why it failed. */
static gb_status spare_reports(gb_policy *policy)
{
    TRY(gb_policy_set(policy, "monitor.enabled", "false"));
    TRY(gb_policy_set(policy, "monitor.file", "none"));
    return gb_policy_set(policy, "trace.file", "none");
}

static gb_status run_with_runtime(const subcommand *command, const request *given)
{
    gb_policy *policy = NULL;
    gb_runtime *runtime = NULL;
    TRY(choose_policy(given, &policy));
    const bool is_worker = command->run == command_serve;
    gb_status status = command->run != command_run && !is_worker ? spare_reports(policy) : GB_OK;
    if (status == GB_OK) {
        status = gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy,
                                           .log = is_worker ? log_print_at_once : log_print),
                                   &runtime);
    }
    gb_policy_destroy(policy);
    TRY(status);
    outcome result = {GB_OK, ""};
    outcome_add(&result, is_worker ? GB_OK : add_workers(given, runtime));
    if (result.status == GB_OK) {
        outcome_add(&result, command->run(given, runtime));
    }
    outcome_add(&result, gb_runtime_destroy(runtime));
    log_finish(result.status != GB_OK ? result.sentence : NULL);
    return outcome_end(&result);
}

/* It may hold a password, which a sentence about a wrong word would show. */
static gb_status refuse_url(const char *word)
{
    return strncmp(word + strcspn(word, "=:/"), "://", 3) == 0 && strchr(word, '@') != NULL
               ? REFUSE("a server's URL goes after --nats")
               : GB_OK;
}

static gb_status dispatch(const request *given)
{
    if (given->help) {
        print_usage(stdout);
        return GB_OK;
    }
    if (given->version) {
        printf("gpubridge %s\n", gb_version());
        return GB_OK;
    }
    if (given->command == NULL) {
        print_usage(stderr);
        return REFUSE("a command is needed");
    }
    TRY(refuse_url(given->command));
    for (size_t i = 0; i < given->operands.count; i++) {
        TRY(refuse_url(given->operands.items[i]));
    }
    const subcommand *command = NULL;
    TRY(subcommand_find(given->command, &command));
    if (given->compiler_options != NULL && !command->takes_compiler_options) {
        return REFUSE("`%s` does not take %s", command->name, given->compiler_options);
    }
    for (const long_option *option = long_options; option->name != NULL; option++) {
        if (request_has(given, option) && !subcommand_takes(command, option)) {
            return REFUSE("`%s` does not take --%s", command->name, option->name);
        }
    }
    if (given->operands.count > command->max_operands) {
        return REFUSE("`%s` does not take '%s'; see `gpubridge --help`", command->name,
                      given->operands.items[command->max_operands]);
    }
    return command->run != NULL ? run_with_runtime(command, given)
                                : command->run_without_runtime(given);
}

static int exit_status(gb_status status)
{
    switch (status) {
    case GB_OK:
        return EXIT_DONE;
    case GB_ERROR_INVALID_ARGUMENT:
    case GB_ERROR_NOT_FOUND:
    case GB_ERROR_POLICY:
    case GB_ERROR_COMPILE:
    case GB_ERROR_LIMIT:
        return EXIT_REFUSED;
    default:
        return EXIT_FAILED;
    }
}

int main(int argc, char **argv)
{
    if (argc > 2 && strcmp(argv[1], "--complete") == 0) {
        complete(argc - 1, argv + 1);
        return EXIT_DONE;
    }
    request given = {.command = NULL};
    gb_status status = request_read(argc, argv, &given);
    if (status == GB_OK) {
        status = dispatch(&given);
    }
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == GB_OK) {
        status = FAIL("cannot write to standard output: %s", strerror(errno));
    }
    if (status != GB_OK) {
        /* Editors look for a compiler's file:line:column at the start of the line. */
        fprintf(stderr, "%s%s\n", status == GB_ERROR_COMPILE ? "" : "gpubridge: ", gb_last_error());
    }
    request_finish(&given);
    return exit_status(status);
}
