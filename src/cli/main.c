/* The gpubridge command: reads its command line and policy, and runs one subcommand. */
#include "log.h"
#include "request.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: gpubridge COMMAND [--policy FILE]\n"
    "\n"
    "  compile FILE... [COMPILER-OPTION]...\n"
    "                        Check OpenCL C, and list its kernels and handlers\n"
    "  compile FILE... --emit c|cuda|glsl|opencl|ptx|spirv [--kernel NAME] [--output FILE]\n"
    "                        Show what the kernels become on one target\n"
    "  compile FILE... --output FOLDER/NAME [--require TARGETS] [--skip TARGETS] [--depfile FILE]\n"
    "                        Write C that embeds the kernels, compiled ahead of time\n"
    "  devices [--json]      List devices, their scores, and why any backend is unavailable\n"
    "  keep [--device SELECTOR] [--memory SIZE] [--interval TIME] [--threshold PERCENT]\n"
    "       [--duration TIME]\n"
    "                        Hold memory such as 2GiB on each GPU, and run a light kernel at an\n"
    "                        interval, while other programs use less of it than a threshold\n"
    "                        such as 50%; until the duration is over, or SIGINT or SIGTERM\n"
    "  kernels [NAME]        List the catalog, or NAME for each element type\n"
    "  policy FILE           Check a policy and print it with its defaults filled in\n"
    "  report FILE... [--output PAGE]\n"
    "                        Say what is wrong in the resource monitor's files, from one rank or\n"
    "                        many, and write an HTML page with charts and stacks: report.html\n"
    "  run ID [--file K.cl [COMPILER-OPTION]...] [--device SELECTOR] [--global X[,Y,Z]]\n"
    "         [--local X[,Y,Z]] [--timeout TIME] [--explain] [--trace FILE]\n"
    "         PARAM=VALUE... [--save PARAM=FILE]...\n"
    "                        Run a kernel from the catalog, or the one named ID in K.cl;\n"
    "                        --explain first shows each device's predicted time, or what rules\n"
    "                        it out, --timeout gives up after a TIME such as 500ms or 2min, and\n"
    "                        --trace writes a timeline for Perfetto\n"
    "  selftest [--device SELECTOR]\n"
    "                        Check each device's results against the CPU's\n"
    "  top [--ledger NAME] [--interval TIME] [--once | --count FRAMES] [--json]\n"
    "                        Watch the devices, their load, and the processes that use them\n"
    "  tune [--device SELECTOR] [--elements COUNT | --show | --reset] [ID-GLOB]\n"
    "                        Find the built-ins' fastest work-group and tile sizes, and keep them\n"
    "                        in the cache; or show those in force, or go back to the defaults\n"
    "\n"
    "  --policy FILE         Use this policy, in place of the one that GPUBRIDGE_POLICY names\n"
    "  --help, --version\n"
    "\n"
    "PARAM is a name, or a position from 0. VALUE is a number (commas between a vector's), a .npy\n"
    "file, any other file as raw bytes, zeros:COUNT elements, or local:BYTES. --save writes .npy\n"
    "or raw bytes, by the file's name. SELECTOR is auto, gpu, cpu, cuda, opencl, vulkan,\n"
    "BACKEND:INDEX, name:GLOB, uuid:UUID or pci:ADDRESS; the work runs there or fails.\n"
    "COMPILER-OPTION is -DNAME[=VALUE], -UNAME, -IFOLDER, -O0 to -O3, -ffast-math,\n"
    "-fstrict-floats, an OpenCL -cl-* option, or -g to check each access on the CPU. TARGETS are\n"
    "cpu, avx2, avx512, cuda, vulkan, opencl or all, with commas between them.\n"
    "\n"
    "Examples: gpubridge run saxpy a=2 x=x.npy y=y.npy --save y=out.npy\n"
    "          gpubridge run scale --file scale.cl --global 1000 v=v.npy k=2 --save v=out.npy\n"
    "Exit status: 0 done, 1 failed while running, 2 input refused.\n";

static gb_status command_policy(const request *given);

static const struct command {
    const char *name;
    int options; /* besides --policy */
    size_t max_operands;
    /* One of the two is set. */
    gb_status (*run)(const request *given, gb_runtime *runtime);
    gb_status (*run_without_runtime)(const request *given);
} commands[] = {
    {"compile",
     OPTION_COMPILER | OPTION_EMIT | OPTION_KERNEL | OPTION_OUTPUT | OPTION_DEPFILE |
         OPTION_REQUIRE | OPTION_SKIP,
     SIZE_MAX, NULL, command_compile},
    {"devices", OPTION_JSON, 0, command_devices, NULL},
    {"keep", OPTION_DEVICE | OPTION_MEMORY | OPTION_INTERVAL | OPTION_THRESHOLD | OPTION_DURATION,
     0, NULL, command_keep},
    {"kernels", 0, 1, command_kernels, NULL},
    {"policy", 0, 1, NULL, command_policy},
    {"report", OPTION_OUTPUT, SIZE_MAX, NULL, command_report},
    {"run",
     OPTION_FILE | OPTION_COMPILER | OPTION_DEVICE | OPTION_GLOBAL | OPTION_LOCAL | OPTION_SAVE |
         OPTION_TIMEOUT | OPTION_EXPLAIN | OPTION_TRACE,
     SIZE_MAX, command_run, NULL},
    {"selftest", OPTION_DEVICE, 0, command_selftest, NULL},
    {"top", OPTION_LEDGER | OPTION_INTERVAL | OPTION_ONCE | OPTION_COUNT | OPTION_JSON, 0, NULL,
     command_top},
    {"tune", OPTION_DEVICE | OPTION_ELEMENTS | OPTION_RESET | OPTION_SHOW, 1, command_tune, NULL},
};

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

static gb_status command_policy(const request *given)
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

static gb_status run_with_runtime(const struct command *command, const request *given)
{
    gb_policy *policy = NULL;
    gb_runtime *runtime = NULL;
    TRY(choose_policy(given, &policy));
    gb_status status = command->run != command_run ? spare_reports(policy) : GB_OK;
    if (status == GB_OK) {
        status = gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy, .log = log_print),
                                   &runtime);
    }
    gb_policy_destroy(policy);
    TRY(status);
    outcome result = {GB_OK, ""};
    outcome_add(&result, command->run(given, runtime));
    outcome_add(&result, gb_runtime_destroy(runtime));
    log_finish(result.status != GB_OK ? result.sentence : NULL);
    return outcome_end(&result);
}

static gb_status dispatch(const request *given, int seen)
{
    if (seen & OPTION_HELP) {
        fputs(usage, stdout);
        return GB_OK;
    }
    if (seen & OPTION_VERSION) {
        printf("gpubridge %s\n", gb_version());
        return GB_OK;
    }
    if (given->command == NULL) {
        fputs(usage, stderr);
        return REFUSE("a command is needed");
    }
    for (const struct command *command = commands; command < commands + COUNT(commands);
         command++) {
        if (strcmp(given->command, command->name) != 0) {
            continue;
        }
        const int foreign = seen & ~(command->options | OPTION_POLICY);
        if (foreign & OPTION_COMPILER) {
            return REFUSE("`%s` does not take %s", command->name, given->compiler_options);
        }
        if (foreign != 0) {
            return REFUSE("`%s` does not take --%s", command->name, option_name(foreign));
        }
        if (given->operands.count > command->max_operands) {
            return REFUSE("`%s` does not take '%s'; see `gpubridge --help`", command->name,
                          given->operands.items[command->max_operands]);
        }
        return command->run != NULL ? run_with_runtime(command, given)
                                    : command->run_without_runtime(given);
    }
    return REFUSE("'%s' is not a command; write compile, devices, keep, kernels, policy, "
                  "report, run, selftest, top or tune",
                  given->command);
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
    request given = {.command = NULL};
    int seen = 0;
    gb_status status = request_read(argc, argv, &given, &seen);
    if (status == GB_OK) {
        status = dispatch(&given, seen);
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
