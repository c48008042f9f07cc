/* `gpubridge run`: binds the command line to a kernel's parameters, launches it, and saves. */
#include "argument.h"
#include "log.h"
#include "number.h"
#include "trace.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef struct save {
    const argument *source;
    output file;
} save;

typedef struct job {
    gb_kernel *kernel;
    gb_kernel_info info;
    gb_launch_desc launch;
    argument arguments[GB_MAX_ARGS];
    save *saves;
    size_t save_count;
    gb_event *event;
    double elapsed_ms;
    const char *trace; /* a path, or NULL */
    bool explains;
    bool has_timed_out;
} job;

/* Splits PARAM=TEXT, and finds the parameter by its name or position. */
static gb_status find_argument(job *work, const char *word, argument **found, const char **text)
{
    const size_t length = strcspn(word, "=");
    if (word[length] == '\0' || word[length + 1] == '\0') {
        return REFUSE("'%s' needs a parameter, '=' and a value, for %s(%s)", word, work->info.id,
                      work->info.signature);
    }
    *text = word + length + 1;
    for (uint32_t i = 0; i < work->info.param_count; i++) {
        char position[16];
        snprintf(position, sizeof position, "%u", i);
        const char *name = *word >= '0' && *word <= '9' ? position : work->arguments[i].param.name;
        if (strlen(name) == length && memcmp(name, word, length) == 0) {
            *found = &work->arguments[i];
            return GB_OK;
        }
    }
    return REFUSE("%s(%s) has no parameter '%.*s'", work->info.id, work->info.signature,
                  (int)length, word);
}

static gb_status bind_arguments(job *work, const request *given)
{
    for (uint32_t i = 0; i < work->info.param_count; i++) {
        work->arguments[i].param.struct_size = sizeof(gb_param_info);
        work->arguments[i].is_fenced = given->file != NULL;
        TRY(gb_kernel_get_param(work->kernel, i, &work->arguments[i].param));
    }
    for (size_t i = 1; i < given->operands.count; i++) {
        argument *found = NULL;
        const char *text = NULL;
        TRY(find_argument(work, given->operands.items[i], &found, &text));
        if (found->text != NULL) {
            return REFUSE("the parameter '%s' is given twice", found->param.name);
        }
        found->text = text;
    }
    for (uint32_t i = 0; i < work->info.param_count; i++) {
        const gb_param_info *param = &work->arguments[i].param;
        if (work->arguments[i].text == NULL && !param->is_optional) {
            const char *hint = param->kind != GB_ARG_BUFFER    ? "VALUE"
                               : param->access == GB_OVERWRITE ? "zeros:COUNT"
                               : param->access == GB_READ      ? "FILE"
                                                               : "FILE, or zeros:COUNT";
            return REFUSE("%s(%s) lacks '%s'; add %s=%s", work->info.id, work->info.signature,
                          param->name, param->name, hint);
        }
    }
    return GB_OK;
}

static gb_status bind_saves(job *work, const request *given)
{
    for (size_t i = 0; i < given->saves.count; i++) {
        argument *found = NULL;
        const char *path = NULL;
        TRY(find_argument(work, given->saves.items[i], &found, &path));
        if (found->param.kind != GB_ARG_BUFFER) {
            return REFUSE("--save: '%s' is not a buffer", found->param.name);
        }
        if (found->text == NULL) {
            return REFUSE("--save: '%s' has been left out", found->param.name);
        }
        work->saves = reallocate(work->saves, (i + 1) * sizeof *work->saves);
        work->saves[i].source = found;
        output *file = &work->saves[i].file;
        TRY(output_prepare(path, file));
        for (size_t other = 0; other < i && !file->is_direct; other++) {
            if (strcmp(file->target, work->saves[other].file.target) == 0) {
                return REFUSE("--save: '%s' is named twice", path);
            }
        }
        work->save_count++;
    }
    return GB_OK;
}

static gb_status read_range(const job *work, const request *given, gb_range *range)
{
    if (given->global == NULL) {
        if (!work->info.has_own_range) {
            return REFUSE("%s does not work out its own range; add --global X[,Y,Z] with the "
                          "number of work items",
                          work->info.id);
        }
        return given->local == NULL ? GB_OK : REFUSE("--local needs --global");
    }
    size_t dimensions = 0;
    size_t local_dimensions = 0;
    *range = gb_range_3d(1, 1, 1);
    if (numbers_read(given->global, GB_TYPE_U64, 1, 3, range->global, &dimensions) != GB_OK) {
        return REFUSE("--global: %s", gb_last_error());
    }
    range->dimensions = (uint32_t)dimensions;
    if (given->local == NULL) {
        return GB_OK;
    }
    range->local[1] = range->local[2] = 1;
    if (numbers_read(given->local, GB_TYPE_U32, 1, 3, range->local, &local_dimensions) != GB_OK) {
        return REFUSE("--local: %s", gb_last_error());
    }
    if (local_dimensions != dimensions || !range->local[0] || !range->local[1] ||
        !range->local[2]) {
        return REFUSE("--local needs as many numbers as --global, each above 0");
    }
    return GB_OK;
}

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

#define OVERRUN_ADVICE                                                                             \
    "check --global against the buffers' sizes, or add `-g --device cpu` to find the line"

/* For the signal handler; set before it is installed. */
static const job *running;

static void say(const char *words)
{
    (void)!write(STDERR_FILENO, words, strlen(words));
}

static void report_crash(int signal_number, siginfo_t *fault, void *context)
{
    (void)signal_number;
    (void)context;
    /* Several threads may fault at once, and the first one ends them all. */
    static atomic_flag has_crashed = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&has_crashed)) {
        pause();
    }
    for (uint32_t i = 0; i < running->info.param_count; i++) {
        if (fence_was_hit(&running->arguments[i].memory, fault->si_addr)) {
            say("gpubridge: the kernel went past the end of `");
            say(running->arguments[i].param.name);
            say("`; " OVERRUN_ADVICE "\n");
            _Exit(EXIT_FAILED);
        }
    }
    say("gpubridge: crashed while running the kernel, which may have gone outside a "
        "buffer; " OVERRUN_ADVICE "\n");
    _Exit(EXIT_FAILED);
}

/* On the CPU and on software devices, the user's own kernel runs in this process. NULL ends it. */
static void explain_crashes(const job *work)
{
    const struct sigaction explain = {.sa_sigaction = report_crash, .sa_flags = SA_SIGINFO};
    const struct sigaction ordinary = {.sa_handler = SIG_DFL};
    running = work;
    sigaction(SIGSEGV, work != NULL ? &explain : &ordinary, NULL);
    sigaction(SIGBUS, work != NULL ? &explain : &ordinary, NULL);
}

static gb_status check_fences(const job *work)
{
    for (uint32_t i = 0; i < work->info.param_count; i++) {
        if (fence_is_damaged(&work->arguments[i].memory)) {
            return FAIL("the kernel went past the end of `%s`; " OVERRUN_ADVICE,
                        work->arguments[i].param.name);
        }
    }
    return GB_OK;
}

/* Text there would then be taken for data. */
static bool saves_to_standard_output(const job *work)
{
    for (size_t i = 0; i < work->save_count; i++) {
        if (work->saves[i].file.is_standard_output) {
            return true;
        }
    }
    return false;
}

static gb_status print_explanation(const gb_explanation *explanation, FILE *stream)
{
    size_t length = 0;
    TRY(gb_explanation_format(explanation, NULL, 0, &length));
    char *text = reallocate(NULL, length + 1);
    const gb_status status = gb_explanation_format(explanation, text, length + 1, &length);
    if (status == GB_OK) {
        fprintf(stream, "%s\n", text);
        fflush(stream); /* the kernel may take long, or crash */
    }
    free(text);
    return status;
}

static gb_status explain(const job *work, const gb_arg *args)
{
    gb_explanation *explanation = NULL;
    TRY(gb_launch_explain(work->kernel, &work->launch, args, work->info.param_count, &explanation));
    const gb_status status =
        print_explanation(explanation, saves_to_standard_output(work) ? stderr : stdout);
    gb_explanation_destroy(explanation);
    return status;
}

/* Adds to the sentence the built-in of the same name that would take the file's elements. */
static gb_status suggest_other_type(const job *work, gb_runtime *runtime, uint32_t index,
                                    gb_status status)
{
    const argument *given = &work->arguments[index];
    const npy_layout *layout = &given->contents.layout;
    outcome refusal = {GB_OK, ""};
    outcome_add(&refusal, status);
    for (gb_type type = GB_TYPE_I8; type <= GB_TYPE_F64 && !given->is_fenced; type++) {
        char id[TYPED_ID_BYTES];
        gb_kernel *kernel = NULL;
        gb_param_info param = {.struct_size = sizeof param};
        const bool suits =
            type != given->param.type && number_type_of(type)->kind == layout->kind &&
            number_type_of(type)->size_bytes == layout->item_bytes &&
            gb_kernel_find(runtime, typed_id(work->info.id, type, id), &kernel) == GB_OK &&
            gb_kernel_get_param(kernel, index, &param) == GB_OK && param.type == type;
        gb_kernel_release(kernel);
        if (suits) {
            return gb_fail(status, "%s, or run %s", refusal.sentence, id);
        }
    }
    return outcome_end(&refusal);
}

static gb_status launch(job *work, gb_runtime *runtime)
{
    gb_arg args[GB_MAX_ARGS];
    for (uint32_t i = 0; i < work->info.param_count; i++) {
        const gb_status status =
            work->arguments[i].text != NULL ? argument_load(&work->arguments[i], runtime) : GB_OK;
        if (status != GB_OK) {
            return suggest_other_type(work, runtime, i, status);
        }
        args[i] = work->arguments[i].arg;
    }
    if (work->explains) {
        TRY(explain(work, args));
    }
    if (work->trace != NULL) {
        TRY(trace_start(work->trace, runtime));
    }
    const double start_ms = now_ms();
    TRY(gb_launch(work->kernel, &work->launch, args, work->info.param_count, &work->event));
    const gb_status status = gb_event_wait(work->event, GB_WAIT_FOREVER);
    work->elapsed_ms = now_ms() - start_ms;
    work->has_timed_out = status == GB_ERROR_TIMEOUT;
    /* Whatever its status, the launch had been accepted. Only bad source is the input's fault. */
    return status == GB_OK || status == GB_ERROR_COMPILE ? status : GB_ERROR_KERNEL;
}

/* No file is replaced until every one has been written. */
static gb_status save_all(job *work)
{
    for (size_t i = 0; i < work->save_count; i++) {
        TRY(argument_save(work->saves[i].source, &work->saves[i].file));
    }
    for (size_t i = 0; i < work->save_count; i++) {
        TRY(output_commit(&work->saves[i].file));
    }
    return GB_OK;
}

static gb_status report(const job *work)
{
    if (saves_to_standard_output(work)) {
        return GB_OK;
    }
    gb_device *device = gb_event_device(work->event);
    if (device == NULL) {
        printf("%s had no work to do\n", work->info.id);
    } else {
        gb_device_info info = {.struct_size = sizeof info};
        TRY(gb_device_get_info(device, &info));
        printf("%s ran on %s (%s) in %.3f ms\n", work->info.id, info.selector, info.name,
               work->elapsed_ms);
    }
    for (uint32_t i = 0; i < work->info.param_count; i++) {
        const argument *result = &work->arguments[i];
        if (result->buffer != NULL && result->param.access != GB_READ) {
            TRY(argument_preview(result));
        }
    }
    return GB_OK;
}

/* The file's kernel takes the place of a built-in, and the policy's rules for its ID apply. */
static gb_status register_file(const request *given, const char *id, gb_runtime *runtime,
                               gb_kernel **kernel)
{
    (void)gb_kernel_remove(runtime, id);
    const gb_variant_desc *variant =
        GB_DESC(gb_variant_desc, .kind = GB_VARIANT_PORTABLE, .file = given->file, .entry = id,
                .options = given->compiler_options);
    return as_input(gb_kernel_register(
        runtime, GB_DESC(gb_kernel_desc, .id = id, GB_VARIANTS(variant)), kernel));
}

static gb_status find_kernel(const request *given, gb_runtime *runtime, gb_kernel **kernel)
{
    const char *id = given->operands.count > 0 ? given->operands.items[0] : NULL;
    if (given->file != NULL) {
        return id != NULL && strchr(id, '=') == NULL
                   ? register_file(given, id, runtime, kernel)
                   : REFUSE(
                         "`run` needs the kernel's name first; `gpubridge compile %s` lists them",
                         given->file);
    }
    if (given->compiler_options != NULL) {
        return REFUSE("%s is for the compiler, and needs --file", given->compiler_options);
    }
    if (id == NULL) {
        return REFUSE("`run` needs a kernel's ID; `gpubridge kernels` lists them");
    }
    const gb_status status = gb_kernel_find(runtime, id, kernel);
    return status != GB_ERROR_NOT_FOUND
               ? status
               : REFUSE("no kernel has the ID '%s'; `gpubridge kernels` lists them, and "
                        "`run NAME --file K.cl` runs your own",
                        id);
}

/* All that can be refused cheaply is refused before any input is read. */
static gb_status perform(job *work, const request *given, gb_runtime *runtime)
{
    TRY(find_kernel(given, runtime, &work->kernel));
    TRY(gb_kernel_get_info(work->kernel, &work->info));
    TRY(bind_arguments(work, given));
    TRY(bind_saves(work, given));
    TRY(given->trace != NULL ? trace_check(given) : GB_OK);
    TRY(read_range(work, given, &work->launch.range));
    if (given->timeout != NULL && time_read(given->timeout, &work->launch.timeout_ns) != GB_OK) {
        return REFUSE("--timeout: %s", gb_last_error());
    }
    if (given->device != NULL) {
        gb_device *device = NULL;
        const gb_status found = find_device(runtime, given->device, &device);
        TRY(found == GB_ERROR_NO_DEVICE && given->explain ? GB_OK
                                                          : found); /* the launch refuses it */
    }
    if (given->file != NULL) {
        explain_crashes(work);
    }
    const gb_status status = launch(work, runtime);
    if (given->file != NULL) {
        explain_crashes(NULL);
    }
    TRY(status);
    TRY(check_fences(work));
    TRY(save_all(work));
    return report(work);
}

/* A kernel cannot be stopped, and releasing its buffers would wait for it, perhaps for ever. */
static _Noreturn void exit_at_once(const char *sentence)
{
    flockfile(stderr); /* the runtime may still be logging */
    log_finish(sentence);
    fprintf(stderr, "gpubridge: %s\n", sentence);
    _Exit(EXIT_FAILED);
}

gb_status command_run(const request *given, gb_runtime *runtime)
{
    job work = {.info.struct_size = sizeof work.info,
                .launch = {.struct_size = sizeof work.launch, .device = given->device},
                .trace = given->trace,
                .explains = given->explain};
    outcome result = {GB_OK, ""};
    outcome_add(&result, perform(&work, given, runtime));
    for (size_t i = 0; i < work.save_count; i++) {
        output_discard(&work.saves[i].file);
    }
    if (work.has_timed_out) {
        (void)gb_trace_stop(runtime); /* the timeout is the failure to tell of */
        exit_at_once(result.sentence);
    }
    for (size_t i = 0; i < GB_MAX_ARGS; i++) {
        outcome_add(&result, argument_release(&work.arguments[i]));
    }
    if (given->trace != NULL) {
        outcome_add(&result, gb_trace_stop(runtime));
    }
    free(work.saves);
    gb_event_release(work.event);
    gb_kernel_release(work.kernel);
    return outcome_end(&result);
}
