/* The `python` rows: has an interpreter run one row of bench/python, and passes its result on. */
#include "rows.h"

#include <cJSON.h>
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* $PYTHON, else the one that the package was built for, else the host's own. */
static const char *find_interpreter(void)
{
    const char *named = getenv("PYTHON");
    if (named != NULL && *named != '\0') {
        return named;
    }
    return access(BENCH_PYTHON, X_OK) == 0 ? BENCH_PYTHON : "python3";
}

/* Runs the row, with its report going to `report`. */
static void run_script(const bench_row *row, FILE *report)
{
    char package[PATH_MAX];
    char script[PATH_MAX];
    bench_path_beside(package, "python");
    bench_path_beside(script, "lib/gpubridge-bench/python");
    if (access(package, F_OK) != 0) {
        bench_skip("the Python package was not built: configure with -DGPUBRIDGE_PYTHON=ON");
    }
    char *const arguments[] = {(char *)find_interpreter(), "-B", script, "--json",
                               (char *)row->name,          NULL};
    posix_spawn_file_actions_t actions;
    if (setenv("PYTHONPATH", package, 1) != 0 || posix_spawn_file_actions_init(&actions) != 0 ||
        posix_spawn_file_actions_adddup2(&actions, fileno(report), STDOUT_FILENO) != 0) {
        bench_skip("the host has too little memory");
    }
    pid_t child = 0;
    const int error = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
        bench_skip("cannot start %s: %s", arguments[0], strerror(error));
    }
    waitpid(child, NULL, 0); /* the report says how it went */
}

static const char *text_of(const cJSON *result, const char *field)
{
    return cJSON_GetStringValue(cJSON_GetObjectItem(result, field));
}

void bench_python(const bench_row *row)
{
    FILE *report = tmpfile();
    if (report == NULL) {
        bench_skip("cannot make a temporary file: %s", strerror(errno));
    }
    run_script(row, report);
    char text[8192];
    const ssize_t length = pread(fileno(report), text, sizeof text, 0);
    fclose(report);

    cJSON *results = length > 0 ? cJSON_ParseWithLength(text, (size_t)length) : NULL;
    const cJSON *result = cJSON_GetArrayItem(results, 0);
    if (text_of(result, "skipped") != NULL) {
        bench_skip("%s", text_of(result, "skipped"));
    }
    if (text_of(result, "device") == NULL) {
        const char *reason = text_of(result, "failed");
        bench_fail("%s", reason != NULL ? reason : "the interpreter gave no report");
    }
    bench_name_device(text_of(result, "device"));
    bench_report(cJSON_GetNumberValue(cJSON_GetObjectItem(result, "value")),
                 cJSON_GetNumberValue(cJSON_GetObjectItem(result, "baseline_value")));
    cJSON_Delete(results);
}
