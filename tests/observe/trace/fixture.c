/* Work to trace, and the reading of a trace's file. */
#include "observe/trace/fixture.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

gb_event *blend_as(gb_launch_desc desc, gb_buffer *source, gb_buffer *target)
{
    gb_event *event = NULL;
    desc.struct_size = sizeof desc;
    desc.range = gb_range_1d(gb_buffer_size(target) / 4);
    assert_ok(gb_launch(kernel_of(KERNEL_BLEND), &desc,
                        GB_ARGS(gb_arg_buffer(source), gb_arg_buffer(target), gb_arg_u32(1)),
                        &event));
    return event;
}

void run_idle(size_t count, const gb_trace_context *context)
{
    gb_kernel *kernel = NULL;
    kernel = gb_kernel_find(runtime, "idle", &kernel) == GB_OK ? kernel : new_idle_kernel("idle");
    for (size_t i = 0; i < count; i++) {
        assert_ok(gb_launch(kernel,
                            GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT, .device = "cpu",
                                    .range = gb_range_1d(1), .trace = context),
                            NULL, 0, NULL));
    }
}

gb_trace_stats trace_stats(void)
{
    gb_trace_stats stats = {.struct_size = sizeof stats};
    assert_ok(gb_trace_get_stats(runtime, &stats));
    return stats;
}

void set_policy_key(const char *key, const char *value)
{
    gb_policy *policy = NULL;
    assert_ok(gb_runtime_get_policy(runtime, &policy));
    assert_ok(gb_policy_set(policy, key, value));
    assert_ok(gb_runtime_set_policy(runtime, policy));
    gb_policy_destroy(policy);
}

char *text_of(const char *path)
{
    struct stat about;
    FILE *file = fopen(path, "r");
    if (file == NULL || fstat(fileno(file), &about) != 0) {
        fail_test("cannot read %s", path);
    }
    char *text = new_scratch((size_t)about.st_size + 1);
    text[fread(text, 1, (size_t)about.st_size, file)] = '\0';
    fclose(file);
    return text;
}

static const cJSON *field_of(const cJSON *event, const char *key)
{
    const cJSON *own = cJSON_GetObjectItem(event, key);
    return own != NULL ? own : cJSON_GetObjectItem(cJSON_GetObjectItem(event, "args"), key);
}

const char *text_in(const cJSON *event, const char *key)
{
    return cJSON_GetStringValue(field_of(event, key));
}

double number_in(const cJSON *event, const char *key)
{
    return cJSON_GetNumberValue(field_of(event, key));
}

static bool has_text(const cJSON *event, const char *key, const char *text)
{
    return text_in(event, key) != NULL && strcmp(text_in(event, key), text) == 0;
}

size_t count_events(const cJSON *events, const char *key, const char *text)
{
    size_t count = 0;
    for (const cJSON *event = events->child; event != NULL; event = event->next) {
        count += has_text(event, key, text) && !has_text(event, "ph", "e");
    }
    return count;
}

const cJSON *first_event(const cJSON *events, const char *key, const char *text)
{
    for (const cJSON *event = events->child; event != NULL; event = event->next) {
        if (has_text(event, key, text)) {
            return event;
        }
    }
    fail_test("no event's %s is %s", key, text);
}

const cJSON *parse_trace(const char *text)
{
    enum { MOST_THREADS = 8000 };
    static cJSON *events;
    cJSON_Delete(events);
    events = cJSON_ParseWithOpts(text, NULL, true);
    if (!cJSON_IsArray(events)) {
        fail_test("the trace is not JSON at: %.200s", cJSON_GetErrorPtr());
    }
    struct {
        bool is_named;
        long long free_at_ns;
    } *rows = new_scratch(MOST_THREADS * sizeof *rows);
    for (const cJSON *event = events->child; event != NULL; event = event->next) {
        const size_t thread = (size_t)number_in(event, "tid");
        assert_in_range(thread, 0, MOST_THREADS - 1);
        rows[thread].is_named |= has_text(event, "name", "thread_name");
        if (has_text(event, "ph", "X")) {
            const long long start_ns = llround(number_in(event, "ts") * 1000);
            assert_true(rows[thread].is_named && start_ns >= rows[thread].free_at_ns);
            rows[thread].free_at_ns = start_ns + llround(number_in(event, "dur") * 1000) + 1;
        }
    }
    return events;
}
