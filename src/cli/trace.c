/* `gpubridge run --trace FILE`. */
#include "trace.h"

#include "output.h"

#include <string.h>
#include <sys/stat.h>

static bool is_same_file(const output *trace, const char *path)
{
    struct stat ours;
    struct stat theirs;
    if (path == NULL || trace->is_direct) {
        return false;
    }
    if (stat(trace->target, &ours) == 0) {
        return stat(path, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
               ours.st_ino == theirs.st_ino;
    }
    output other = {0};
    return output_prepare(path, &other) == GB_OK && strcmp(other.target, trace->target) == 0;
}

/* Among words of the form PARAM=FILE. */
static bool is_named_in(const output *trace, const word_list *words)
{
    for (size_t i = 0; i < words->count; i++) {
        const char *equals = strchr(words->items[i], '=');
        if (equals != NULL && is_same_file(trace, equals + 1)) {
            return true;
        }
    }
    return false;
}

gb_status trace_check(const request *given)
{
    output trace = {0};
    TRY(output_prepare(given->trace, &trace));
    if (trace.is_standard_output) {
        return REFUSE("--trace needs a file other than standard output");
    }
    return is_same_file(&trace, given->file) || is_same_file(&trace, given->policy) ||
                   is_named_in(&trace, &given->operands) || is_named_in(&trace, &given->saves)
               ? REFUSE("--trace would overwrite %s, which this command also uses", given->trace)
               : GB_OK;
}

gb_status trace_start(const char *path, gb_runtime *runtime)
{
    return gb_trace_start(
        runtime, GB_DESC(gb_trace_desc, .flags = GB_TRACE_ISOLATE, .file = path, .sample_rate = 1));
}
