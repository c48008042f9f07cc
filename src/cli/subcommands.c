/* The subcommands: the one table behind dispatch, --help and completion.
 *
 * To add one, give it a row here, its new options rows in request.c, and a section in
 * gpubridge.1.in and in docs/command.md. tests/cli/test_manual.py says what those two lack. */
#include "subcommands.h"

#include <string.h>

const subcommand subcommands[] = {
    {.name = "cluster",
     .summary = "List a cluster's workers",
     .usage = "  cluster [CLUSTER-OPTION]... [--json]\n"
              "                        List a cluster's workers, with their devices and backlog\n",
     .options = "json",
     .takes_cluster_options = true,
     .run_without_runtime = command_cluster},
    {.name = "compile",
     .summary = "Check OpenCL C, or compile it ahead of time",
     .usage =
         "  compile FILE... [COMPILER-OPTION]...\n"
         "                        Check OpenCL C, and list its kernels and handlers\n"
         "  compile FILE... --emit c|cuda|glsl|opencl|ptx|spirv [--kernel NAME] [--output FILE]\n"
         "                        Show what the kernels become on one target\n"
         "  compile FILE... --output FOLDER/NAME [--require TARGETS] [--skip TARGETS] [--depfile "
         "FILE]\n"
         "                        Write C that embeds the kernels, compiled ahead of time\n",
     .options = "emit kernel output depfile require skip",
     .takes_compiler_options = true,
     .operands = VALUE_FILE,
     .max_operands = SIZE_MAX,
     .run_without_runtime = command_compile},
    {.name = "devices",
     .summary = "List devices and their scores",
     .usage =
         "  devices [CLUSTER-OPTION]... [--json]\n"
         "                        List devices, their scores, and why any backend is unavailable\n",
     .options = "json",
     .takes_cluster_options = true,
     .run = command_devices},
    {.name = "keep",
     .summary = "Keep idle devices warm",
     .usage =
         "  keep [--device SELECTOR] [--memory SIZE] [--interval TIME] [--threshold PERCENT]\n"
         "       [--duration TIME]\n"
         "                        Hold memory such as 2GiB on each GPU, and run a light kernel at "
         "an\n"
         "                        interval, while other programs use less of it than a threshold\n"
         "                        such as 50%; until the duration is over, or SIGINT or SIGTERM\n",
     .options = "device memory interval threshold duration",
     .run_without_runtime = command_keep},
    {.name = "kernels",
     .summary = "List the catalog",
     .usage = "  kernels [CLUSTER-OPTION]... [NAME]\n"
              "                        List the catalog, or NAME for each element type\n",
     .options = "",
     .operands = VALUE_CATALOG_ID,
     .max_operands = 1,
     .takes_cluster_options = true,
     .run = command_kernels},
    {.name = "policy",
     .summary = "Check a policy, and print it with its defaults",
     .usage = "  policy FILE           Check a policy and print it with its defaults filled in\n",
     .options = "",
     .operands = VALUE_FILE,
     .max_operands = 1,
     .run_without_runtime = command_policy},
    {.name = "report",
     .summary = "Make a page from the resource monitor's files",
     .usage = "  report FILE... [--output PAGE]\n"
              "                        Say what is wrong in the resource monitor's files, from one "
              "rank or\n"
              "                        many, and write an HTML page with charts and stacks: "
              "report.html\n",
     .options = "output",
     .operands = VALUE_FILE,
     .max_operands = SIZE_MAX,
     .run_without_runtime = command_report},
    {.name = "run",
     .summary = "Run a kernel",
     .usage =
         "  run ID [--file K.cl [COMPILER-OPTION]...] [--device SELECTOR] [--global X[,Y,Z]]\n"
         "         [--local X[,Y,Z]] [--timeout TIME] [--explain] [--trace FILE] "
         "[CLUSTER-OPTION]...\n"
         "         PARAM=VALUE... [--save PARAM=FILE]...\n"
         "                        Run a kernel from the catalog, or the one named ID in K.cl;\n"
         "                        --explain first shows each device's predicted time, or what "
         "rules\n"
         "                        it out, --timeout gives up after a TIME such as 500ms or 2min, "
         "and\n"
         "                        --trace writes a timeline for Perfetto\n",
     .options = "file device global local save timeout explain trace",
     .takes_compiler_options = true,
     .operands = VALUE_LAUNCH,
     .max_operands = SIZE_MAX,
     .takes_cluster_options = true,
     .run = command_run},
    {.name = "selftest",
     .summary = "Check each device against the CPU",
     .usage = "  selftest [CLUSTER-OPTION]... [--device SELECTOR]\n"
              "                        Check each device's results against the CPU's\n",
     .options = "device",
     .takes_cluster_options = true,
     .run = command_selftest},
    {.name = "serve",
     .summary = "Be a worker of a cluster",
     .usage =
         "  serve [FILE]... [CLUSTER-OPTION]... [COMPILER-OPTION]... [--name NAME] [--lease TIME]\n"
         "        [--only kernels|actors] [--replicas COUNT] [--drain TIME] [--verbose]\n"
         "        [--kernels GLOBS] [--memory SIZE] [--client-memory SIZE] [--max-clients COUNT]\n"
         "        [--shards COUNT] [--schema NUMBER] [--checkpoint TIME]\n"
         "                        Offer the built-ins, and the kernels and actor types in the "
         "files,\n"
         "                        to a cluster; until SIGINT or SIGTERM has it drain\n",
     .options = "name lease only replicas drain verbose kernels memory client-memory max-clients "
                "shards schema checkpoint",
     .takes_compiler_options = true,
     .takes_cluster_options = true,
     .operands = VALUE_FILE,
     .max_operands = SIZE_MAX,
     .run = command_serve},
    {.name = "top",
     .summary = "Watch the devices and the processes that use them",
     .usage =
         "  top [--ledger NAME] [--interval TIME] [--once | --count FRAMES] [--json]\n"
         "                        Watch the devices, their load, and the processes that use them\n",
     .options = "ledger interval once count json",
     .run_without_runtime = command_top},
    {.name = "tune",
     .summary = "Find the built-ins' fastest sizes",
     .usage = "  tune [--device SELECTOR] [--elements COUNT | --show | --reset] [ID-GLOB]\n"
              "                        Find the built-ins' fastest work-group and tile sizes, and "
              "keep them\n"
              "                        in the cache; or show those in force, or go back to the "
              "defaults\n",
     .options = "device elements reset show",
     .operands = VALUE_CATALOG_ID,
     .max_operands = 1,
     .run = command_tune},
    {.name = NULL}};

static const char usage_end[] =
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
    "CLUSTER-OPTION is --nats URL, which makes the workers there devices; --cluster NAME; "
    "--client\n"
    "NAME; to log in, --user NAME with --password-file FILE, --token-file FILE or --credentials\n"
    "FILE; and for TLS, --tls-ca FILE, --tls-cert FILE and --tls-key FILE.\n"
    "\n"
    "Examples: gpubridge run saxpy a=2 x=x.npy y=y.npy --save y=out.npy\n"
    "          gpubridge run scale --file scale.cl --global 1000 v=v.npy k=2 --save v=out.npy\n"
    "Exit status: 0 done, 1 failed while running, 2 input refused.\n";

void print_usage(FILE *out)
{
    fputs("Usage: gpubridge COMMAND [--policy FILE]\n\n", out);
    for (const subcommand *command = subcommands; command->name != NULL; command++) {
        fputs(command->usage, out);
    }
    fputs(usage_end, out);
}

gb_status subcommand_find(const char *name, const subcommand **found)
{
    char names[256] = "";
    for (const subcommand *command = subcommands; command->name != NULL; command++) {
        if (strcmp(name, command->name) == 0) {
            *found = command;
            return GB_OK;
        }
        const char *before = command == subcommands ? "" : command[1].name != NULL ? "," : " or";
        const size_t length = strlen(names);
        snprintf(names + length, sizeof names - length, "%s %s", before, command->name);
    }
    return REFUSE("'%s' is not a command; write%s", name, names);
}

static bool has_word(const char *words, const char *word)
{
    for (size_t length; *words != '\0'; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (strlen(word) == length && memcmp(words, word, length) == 0) {
            return true;
        }
    }
    return false;
}

bool is_cluster_option(const long_option *option)
{
    return has_word(
        "nats cluster client user password-file token-file credentials tls-ca tls-cert tls-key",
        option->name);
}

bool subcommand_takes(const subcommand *command, const long_option *option)
{
    return has_word("policy help version", option->name) ||
           (command != NULL && (has_word(command->options, option->name) ||
                                (command->takes_cluster_options && is_cluster_option(option))));
}
