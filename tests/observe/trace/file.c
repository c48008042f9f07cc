/* A trace's file: what it holds, and what becomes of it when the disk or the process fails. */
#include "observe/trace/fixture.h"
#include "support/child.h"
#include "support/threads.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *trace_to_file(gb_trace_desc desc)
{
    desc.struct_size = sizeof desc;
    desc.file = desc.file != NULL ? desc.file : in_test_folder("trace.json");
    assert_ok(gb_trace_start(runtime, &desc));
    return desc.file;
}

static char *hexadecimal(const uint8_t *bytes, size_t count)
{
    char *text = new_scratch(2 * count + 1);
    for (size_t i = 0; i < count; i++) {
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    }
    return text;
}

static void the_file_says_what_the_callback_does(void **state)
{
    (void)state;
    add_gpu("sim", NULL);
    assert_ok(try_start(""));
    const char *path = in_test_folder("trace.json");
    const gb_trace_context *context = new_context(1);
    gb_buffer *source = new_buffer_of(new_random(BYTES, 1), BYTES);
    keep_spans((gb_trace_desc){.file = path});
    blend_as((gb_launch_desc){.device = "sim:0", .priority = GB_PRIORITY_LOW, .trace = context},
             source, new_buffer(BYTES));
    collect_spans();

    const cJSON *events = parse_trace(text_of(path));
    assert_true(number_in(events->child, "version") == 1);
    const uint64_t origin_ns = strtoull(text_in(events->child, "start_unix_ns"), NULL, 10);
    const char *const kinds[] = {NULL, "queue", "compile", "copy", "kernel"};
    assert_int_equal(count_events(events, "ph", "X"), span_count);
    for (const gb_span *span = spans; span != spans + span_count; span++) {
        const cJSON *event = first_event(events, "span_id", hexadecimal(span->span_id, 8));
        assert_string_equal(text_in(event, "cat"), kinds[span->kind]);
        assert_string_equal(text_in(event, "name"), span->name);
        assert_string_equal(text_in(event, "status"), "GB_OK");
        assert_string_equal(text_in(event, "trace_id"), hexadecimal(context->trace_id, 16));
        assert_string_equal(text_in(event, "parent_span_id"), hexadecimal(context->span_id, 8));
        assert_true(number_in(event, "pid") == 2 && number_in(event, "launch") == 1);
        assert_true(number_in(event, "ts") == (double)(span->start_unix_ns - origin_ns) / 1000);
    }
    const cJSON *kernel = first_event(events, "cat", "kernel");
    assert_string_equal(text_in(kernel, "tenant"), "default");
    assert_string_equal(text_in(kernel, "priority"), "low");
    assert_true(number_in(kernel, "items") == WORDS && number_in(kernel, "bytes") == 2 * BYTES);
    assert_true(number_in(first_event(events, "cat", "queue"), "compile_us") ==
                (double)the_span(GB_SPAN_QUEUE, NULL, 1)->waits.compile_ns / 1000);

    run_idle(1, NULL); /* a flush does not end the file */
    assert_ok(gb_trace_stop(runtime));
    assert_int_equal(count_events(parse_trace(text_of(path)), "cat", "kernel"), 2);
}

static void each_wait_is_told_once_be_it_too_short_to_draw(void **state)
{
    (void)state;
    enum { LAUNCHES = 50 };
    start_ready("");
    const char *path = in_test_folder("trace.json");
    keep_spans((gb_trace_desc){.file = path});
    run_idle(LAUNCHES, NULL);
    collect_spans();
    double waits_us[LAUNCHES + 1] = {0};
    const cJSON *events = parse_trace(text_of(path));
    for (const cJSON *event = events->child; event != NULL; event = event->next) {
        const double wait_us = number_in(event, "turn_us");
        if (wait_us > 0) {
            assert_string_equal(text_in(event, "cat"), wait_us < 2 ? "kernel" : "queue");
            waits_us[(size_t)number_in(event, "launch")] += wait_us;
        }
    }
    for (uint64_t launch = 1; launch <= LAUNCHES; launch++) {
        assert_true(waits_us[launch] ==
                    (double)the_span(GB_SPAN_QUEUE, NULL, launch)->waits.turn_ns / 1000);
    }
}

static void odd_names_stay_text(void **state)
{
    (void)state;
    const char *tenant = "a\"b\\c</script>&";
    add_gpu("sim", &(sim_desc){.card.name = "G\"PU\\\n\x1b[2J\xff\xc3\xa9"});
    start_ready("");
    assert_ok(gb_tenant_define(runtime, GB_DESC(gb_tenant_desc, .name = tenant, .weight = 1)));
    const char *path = trace_to_file((gb_trace_desc){0});
    assert_ok(finish(blend_as((gb_launch_desc){.device = "sim:0", .tenant = tenant},
                              new_buffer(BYTES), new_buffer(BYTES))));
    assert_ok(gb_trace_stop(runtime));
    const char *text = text_of(path);
    assert_null(strpbrk(text, "\x1b\xff"));
    assert_contains(text, "\"sim:0 G\\\"PU\\\\\\u000a\\u001b[2J\xef\xbf\xbd\xc3\xa9\"");
    assert_string_equal(text_in(first_event(parse_trace(text), "cat", "kernel"), "tenant"), tenant);
}

static void a_flood_is_drawn_in_a_few_rows_and_loses_nothing(void **state)
{
    (void)state;
    enum { LAUNCHES = 300 };
    sim_device *gpu = start_with_gpu(NULL, "");
    gb_buffer *buffer = new_buffer(BYTES);
    const char *path = trace_to_file((gb_trace_desc){0});
    sim_hold(gpu, SIM_LAUNCH);
    start_number("sim:0", buffer, 0);
    for (uint32_t i = 1; i < LAUNCHES; i++) {
        start_number("cpu", buffer, i);
    }
    sim_release(gpu, SIM_LAUNCH);
    collect_spans();
    const cJSON *events = parse_trace(text_of(path));
    assert_int_equal(count_events(events, "cat", "queue"), LAUNCHES);
    assert_int_equal(count_events(events, "cat", "kernel"), LAUNCHES);
    assert_int_equal(count_events(events, "name", "thread_name"), 2 + 1 + 8);
    assert_true(
        number_in(cJSON_GetArrayItem(events, cJSON_GetArraySize(events) - 2), "undrawn_us") > 0);
}

/* Launches that are cut off by the trace's end all overlap, and none can be drawn shorter. */
static void spans_past_the_last_row_become_pairs_of_events(void **state)
{
    (void)state;
    enum { LAUNCHES = 70 };
    sim_device *gpu = start_with_gpu(NULL, "placement: {window: 1h}");
    gb_buffer *buffer = new_buffer(BYTES);
    gb_sequence *sequence = NULL;
    assert_ok(finish(start_number("sim:0", buffer, 0)));
    assert_ok(gb_sequence_create(runtime, &sequence));
    for (uint32_t i = 0; i < LAUNCHES; i++) {
        assert_ok(gb_sequence_add(sequence, kernel_of(KERNEL_NUMBER), gb_range_1d(WORDS),
                                  GB_ARGS(gb_arg_output(buffer), gb_arg_u32(i))));
    }
    const char *path = trace_to_file((gb_trace_desc){0});
    sim_hold(gpu, SIM_LAUNCH);
    assert_ok(gb_sequence_replay(sequence, GB_DESC(gb_launch_desc, .device = "sim:0"), NULL));
    assert_ok(gb_trace_stop(runtime));
    const cJSON *events = parse_trace(text_of(path));
    assert_int_equal(count_events(events, "status", "GB_NOT_READY"), LAUNCHES);
    assert_int_equal(count_events(events, "cat", "kernel"), LAUNCHES);
    assert_true(count_events(events, "ph", "b") >= LAUNCHES - 64);
    assert_true(cJSON_Compare(cJSON_GetObjectItem(first_event(events, "ph", "b"), "id2"),
                              cJSON_GetObjectItem(first_event(events, "ph", "e"), "id2"), true));
}

typedef struct pipe_end {
    int file;
    char *text;
} pipe_end;

static gb_status read_to_the_end(void *user, unsigned index)
{
    (void)index;
    pipe_end *self = user;
    ssize_t count = 0;
    for (char *at = self->text; (count = read(self->file, at, PIPE_BUF)) > 0;) {
        at += count;
    }
    return count == 0 ? GB_OK : gb_fail(GB_ERROR_SYSTEM, "cannot read the pipe");
}

static void spans_that_find_the_buffer_full_are_dropped_and_counted(void **state)
{
    (void)state;
    start_ready("log: {level: off}");
    const char *path = in_test_folder("pipe");
    assert_int_equal(mkfifo(path, 0600), 0);
    pipe_end reader = {open(path, O_RDONLY | O_NONBLOCK), new_scratch(2 * MIB)};
    trace_to_file((gb_trace_desc){.file = path, .buffer_bytes = 4 * KIB});
    assert_int_equal(fcntl(reader.file, F_SETFL, 0), 0);
    enum { LAUNCHES = 10000 }; /* more than any pipe holds, and nobody reads it yet */
    run_idle(LAUNCHES, NULL);
    const gb_trace_stats stats = trace_stats();
    assert_int_not_equal(stats.dropped, 0);
    assert_int_equal(stats.recorded + stats.dropped, 2 * LAUNCHES);

    test_thread *thread = thread_begin(read_to_the_end, &reader);
    assert_ok(gb_trace_stop(runtime));
    assert_ok(thread_end(thread));
    close(reader.file);
    const cJSON *events = parse_trace(reader.text);
    assert_int_equal(2 * count_events(events, "cat", "kernel"), stats.recorded);
    double marked = 0;
    for (const cJSON *event = events->child; event != NULL; event = event->next) {
        marked +=
            strcmp(text_in(event, "name"), "spans dropped") == 0 ? number_in(event, "count") : 0;
    }
    assert_int_equal((uint64_t)marked, stats.dropped);
}

static void a_full_disk_fails_no_work_and_leaves_a_whole_file(void **state)
{
    (void)state;
    start_ready("log: {level: off}");
    const char *path = trace_to_file((gb_trace_desc){0});
    run_idle(3, NULL);
    assert_ok(gb_trace_flush(runtime));
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){strlen(text_of(path)) + 100, before.rlim_max}), 0);
    run_idle(500, NULL);
    const gb_status flushed = gb_trace_flush(runtime);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_status(flushed, GB_ERROR_SYSTEM);
    run_idle(1, NULL);
    assert_fails(gb_trace_stop(runtime), GB_ERROR_SYSTEM, path);
    assert_int_equal(trace_stats().unwritten, 2 * 501);
    assert_false(trace_stats().is_on);
    assert_int_equal(count_events(parse_trace(text_of(path)), "cat", "kernel"), 3);
}

static void a_file_ends_at_its_limit_and_the_callback_goes_on(void **state)
{
    (void)state;
    enum { LAUNCHES = 500 };
    start_ready("{log: {level: off}, trace: {max_size: 64KiB}}");
    const char *path = in_test_folder("trace.json");
    keep_spans((gb_trace_desc){.file = path});
    run_idle(LAUNCHES, NULL);
    assert_fails(gb_trace_stop(runtime), GB_ERROR_LIMIT, "trace.max_size");
    assert_int_equal(count_spans(GB_SPAN_KERNEL, NULL, 0), LAUNCHES);
    assert_in_range(strlen(text_of(path)), 48 * KIB, 64 * KIB);
    const cJSON *events = parse_trace(text_of(path));
    assert_null(first_event(events, "name", "size limit")->next);
    assert_int_equal(count_events(events, "cat", "kernel"),
                     (2 * (uint64_t)LAUNCHES - trace_stats().unwritten) / 2);
}

void end_without_destroying(const char *how, const char *path)
{
    assert_ok(try_start(formatted("trace: {file: '%s'}", path)));
    run_idle(2, NULL);
    run_idle(1, new_context(1));
    if (strcmp(how, "exit") == 0) {
        exit(0);
    }
    alarm(PATIENCE_NS / 1000000000);
    for (bool is_written = false; !is_written; usleep(1000)) {
        const char *last = strstr(text_of(path), "\"trace_id\"");
        last = last != NULL ? strstr(last, "\"items\"") : NULL;
        is_written = last != NULL && strstr(last, "}}") != NULL;
    }
    raise(SIGKILL);
    abort();
}

static void a_process_that_exits_leaves_a_whole_file(void **state)
{
    (void)state;
    char *path = in_test_folder("trace.json");
    assert_child_succeeds(start_own_program((char *[]){"test", CHILD_OPTION, "exit", path, NULL}));
    assert_int_equal(count_events(parse_trace(text_of(path)), "cat", "kernel"), 3);
}

/* The format lets the closing bracket be left out. */
static void a_process_that_is_killed_leaves_all_but_the_bracket(void **state)
{
    (void)state;
    char *path = in_test_folder("trace.json");
    const pid_t child = start_own_program((char *[]){"test", CHILD_OPTION, "crash", path, NULL});
    int ending = 0;
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_true(WIFSIGNALED(ending) && WTERMSIG(ending) == SIGKILL);
    assert_int_equal(count_events(parse_trace(formatted("%s]", text_of(path))), "cat", "kernel"),
                     3);
}

int run_file_tests(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_file_says_what_the_callback_does),
        TEST(each_wait_is_told_once_be_it_too_short_to_draw),
        TEST(odd_names_stay_text),
        TEST(a_flood_is_drawn_in_a_few_rows_and_loses_nothing),
        TEST(spans_past_the_last_row_become_pairs_of_events),
        TEST(spans_that_find_the_buffer_full_are_dropped_and_counted),
        TEST(a_full_disk_fails_no_work_and_leaves_a_whole_file),
        TEST(a_file_ends_at_its_limit_and_the_callback_goes_on),
        TEST(a_process_that_exits_leaves_a_whole_file),
        TEST(a_process_that_is_killed_leaves_all_but_the_bracket)};
    return cmocka_run_group_tests_name("file", tests, NULL, NULL);
}
