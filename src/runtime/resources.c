/* The public functions of the resource monitor. */
#include "telemetry/resources/resources.h"

#include "runtime/runtime.h"

#include <stdio.h>
#include <string.h>

gb_status gb_monitor_format(gb_runtime *runtime, char *text, size_t capacity, size_t *length)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(length);
    if (capacity != 0) {
        GBI_REQUIRE(text);
    }
    if (runtime->resources == NULL) {
        return GBI_FAIL(
            GB_ERROR_UNSUPPORTED,
            "the resource monitor is off: set `monitor.enabled` in the runtime's policy");
    }
    char *whole = gbi_resources_summarize(runtime->resources);
    if (whole == NULL) {
        return GBI_NO_MEMORY();
    }
    *length = strlen(whole);
    if (capacity != 0) {
        snprintf(text, capacity, "%s", whole);
    }
    free(whole);
    return GB_OK;
}

gb_status gb_monitor_get_file(gb_runtime *runtime, const char **path)
{
    GBI_CLEAR_RESULT(path);
    GBI_CHECK_RUNTIME(runtime);
    *path = runtime->report != NULL ? runtime->report->output.path : NULL;
    return GB_OK;
}
