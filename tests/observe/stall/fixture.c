/* A runtime whose stall time is a day, so that time passes only when a test says so. */
#include "observe/stall/fixture.h"

#include "telemetry/stall/detector.h"

#include <stdio.h>
#include <string.h>

sim_device *gpu;
atomic_uint stall_count;
atomic_uint warning_count;
char stall_text[1 << 16];
char stall_json[1 << 17];
void (*inside_callback)(void);
atomic_bool log_waits_at_gate;
atomic_bool is_gate_open;
atomic_uint gate_entries;

static gb_stall_report *latest_report;
static cJSON *latest_json;

static void on_stall(void *user, const gb_stall_report *report)
{
    atomic_uint *count = user;
    if (*count == 0 || !gbi_stalls_own_this_thread(runtime->context.stalls)) {
        snprintf(stall_text, sizeof stall_text, "%s", report->text);
        snprintf(stall_json, sizeof stall_json, "%s", report->json);
    }
    if (inside_callback != NULL) {
        inside_callback();
    }
    ++*count;
}

static void on_log(void *user, gb_log_level level, const char *component, const char *message)
{
    (void)user;
    (void)component;
    warning_count += level == GB_LOG_WARN && strstr(message, "stall ") == message;
    if (log_waits_at_gate) {
        wait_at_gate();
    }
}

void start_watched(bool with_gpu, uint32_t flags, const char *const *keys)
{
    gpu = with_gpu ? add_gpu("sim", NULL) : NULL;
    const gb_backend *table = with_gpu ? sim_table(backend_named("sim")) : NULL;
    gb_policy *policy = NULL;
    assert_ok(gb_policy_parse("{stalls: {time: 24h}, placement: {remember: false}, blas: 'off',"
                              " sharing: {busy_threshold: 100%}, rings: {stall_time: 1h},"
                              " recovery: {checkpoint_interval: 24h}}",
                              &policy));
    assert_ok(gb_policy_set(policy, "backends", with_gpu ? "[sim, cpu]" : "[cpu]"));
    for (; keys != NULL && *keys != NULL; keys += 2) {
        assert_ok(gb_policy_set(policy, keys[0], keys[1]));
    }
    assert_ok(
        gb_runtime_create(GB_DESC(gb_runtime_desc, .flags = flags, .policy = policy, .log = on_log,
                                  .backends = &table, .backend_count = with_gpu,
                                  .on_stall = on_stall, .stall_user = &stall_count),
                          &runtime));
    gb_policy_destroy(policy);
}

void set_key(const char *key, const char *value)
{
    gb_policy *policy = NULL;
    assert_ok(gb_runtime_get_policy(runtime, &policy));
    assert_ok(gb_policy_set(policy, key, value));
    assert_ok(gb_runtime_set_policy(runtime, policy));
    gb_policy_destroy(policy);
}

void look(void)
{
    gbi_stalls_look(runtime->context.stalls, DAY_NS / 8);
}

void pass_stall_time(void)
{
    for (int i = 0; i < 17; i++) {
        look();
    }
}

__attribute__((noinline)) void wait_at_gate(void)
{
    gate_entries++;
    while (!is_gate_open) {
        gbi_sleep_ns(200000);
    }
}

static gb_status run_gated(const gb_call *call)
{
    (void)call;
    wait_at_gate();
    return GB_OK;
}

gb_kernel *gated_kernel(const char *id)
{
    return register_function(id, "global uint *data", run_gated, NULL);
}

gb_event *start_as(const char *tenant, gb_priority priority, const char *selector,
                   gb_kernel *kernel, gb_buffer *buffer)
{
    gb_event *event = NULL;
    assert_ok(gb_launch(kernel,
                        GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_NO_BLOCK, .device = selector,
                                .range = gb_range_1d(1), .tenant = tenant, .priority = priority),
                        GB_ARGS(gb_arg_buffer(buffer)), &event));
    return event;
}

uint64_t now_ns(void)
{
    return gbi_now_ns();
}

void nap(uint64_t began_at_ns)
{
    if (gbi_now_ns() - began_at_ns > PATIENCE_NS) {
        fail_test("it never came to that: %s", latest_report != NULL ? latest_report->text : "");
    }
    gbi_sleep_ns(200000);
}

const gb_stall_report *ask_why(uint32_t flags)
{
    gb_stall_report_free(latest_report);
    assert_ok(gb_stall_report_create(runtime, flags, &latest_report));
    return latest_report;
}

const gb_wait *find_wait(const gb_stall_report *report, gb_wait_kind kind)
{
    for (size_t i = 0; i < report->wait_count; i++) {
        if (report->waits[i]->kind == kind) {
            return report->waits[i];
        }
    }
    return NULL;
}

const gb_wait *await_wait(gb_wait_kind kind)
{
    AWAIT(find_wait(ask_why(0), kind) != NULL)
    return find_wait(latest_report, kind);
}

const cJSON *parse_line(const char *json)
{
    for (const char *at = json; *at != '\0'; at++) {
        assert_true((unsigned char)*at >= ' ' && (unsigned char)*at != 0xff);
    }
    cJSON_Delete(latest_json);
    latest_json = cJSON_ParseWithOpts(json, NULL, true);
    assert_non_null(latest_json);
    return latest_json;
}

const char *string_at(const cJSON *object, const char *key)
{
    const char *value = cJSON_GetStringValue(cJSON_GetObjectItem(object, key));
    return value != NULL ? value : "(none)";
}

double number_in(const cJSON *object, const char *key)
{
    assert_true(cJSON_IsNumber(cJSON_GetObjectItem(object, key)));
    return cJSON_GetObjectItem(object, key)->valuedouble;
}

void expect_stall(gb_wait_kind kind, const char *words)
{
    const unsigned before = stall_count;
    pass_stall_time();
    assert_int_equal(stall_count, before + 1);
    const cJSON *record = parse_line(stall_json);
    const cJSON *first = cJSON_GetArrayItem(cJSON_GetObjectItem(record, "waits"), 0);
    assert_contains(string_at(first, "text"), words);
    assert_string_equal(string_at(first, "kind"), gb_wait_kind_name(kind));
    assert_int_equal(number_in(record, "stall"), before + 1);
    assert_true(number_in(record, "still") >= 86400);
}

void expect_no_stall(void)
{
    const unsigned before = stall_count;
    pass_stall_time();
    if (stall_count != before) {
        fail_test("%s", stall_text);
    }
}

int stall_teardown(void **state)
{
    is_gate_open = true;
    machine_teardown(state);
    gb_stall_report_free(latest_report);
    cJSON_Delete(latest_json);
    latest_report = NULL;
    latest_json = NULL;
    inside_callback = NULL;
    is_gate_open = log_waits_at_gate = false;
    stall_count = warning_count = gate_entries = 0;
    return 0;
}
