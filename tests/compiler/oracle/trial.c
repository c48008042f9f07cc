/* Holds one kernel on one device to the oracle's answers, and says where it differs. */
#include "compiler/oracle/trial.h"

#include "compiler/oracle/oracle.h"
#include "compiler/oracle/portable.h"
#include "support/runtime.h"

#include <regex.h>
#include <stdio.h>
#include <string.h>

/* A slot's source line, and which of that line's values it is. */
static const char *describe_slot(const number_array *array, const uint8_t *lines, size_t index)
{
    const size_t item = index % ITEMS_PER_SLOT;
    const double line = array_number(array, lines, index);
    if (line < 1) {
        return formatted("unused slot %zu, item %zu", index / ITEMS_PER_SLOT, item);
    }
    size_t earlier = 0;
    for (size_t other = item; other < index; other += ITEMS_PER_SLOT) {
        earlier += array_number(array, lines, other) == line;
    }
    return formatted("line %.0f, value %zu, item %zu", line, earlier, item);
}

/* Lists the first differences, with no more than one from each slot, and gives their number. */
static size_t list_differences(const trial *tried, const case_launch *launch, size_t index,
                               const uint8_t *got)
{
    enum { MOST_LISTED = 8 };
    const case_argument *argument = &launch->arguments[index];
    const number_array *array = argument->array;
    if (memcmp(got, argument->after, array->size_bytes) == 0) {
        return 0;
    }
    const uint8_t *lines = NULL;
    size_t count = 0;
    size_t listed = 0;
    size_t next_to_list = 0;
    for (size_t i = 0; i < array->count; i++) {
        if (array_agrees(array, got, argument->after, i)) {
            continue;
        }
        count++;
        if (listed == MOST_LISTED || i < next_to_list) {
            continue;
        }
        listed++;
        if (array->has_slots) {
            lines = lines != NULL ? lines : oracle_lines(tried->source, launch, index);
            next_to_list = (i / ITEMS_PER_SLOT + 1) * ITEMS_PER_SLOT;
        }
        print_error("  %s[%s] is %s, not %s\n", array->name,
                    lines != NULL ? describe_slot(array, lines, i) : formatted("%zu", i),
                    array_spell(array, got, i), array_spell(array, argument->after, i));
    }
    return count;
}

static gb_status try_launch(const trial *tried, gb_kernel *kernel, const case_launch *launch)
{
    const uint8_t *after[GB_MAX_ARGS] = {0};
    const gb_status status = portable_launch(tried->source, launch, kernel, tried->selector, after);
    size_t count = 0;
    for (size_t i = 0; i < launch->argument_count; i++) {
        count += after[i] != NULL ? list_differences(tried, launch, i, after[i]) : 0;
    }
    if (count != 0) {
        fail_test("%s:%d: %s on %s%s differs from the oracle in %zu places", tried->source->path,
                  launch->line, tried->kernel, tried->selector, tried->options, count);
    }
    return status;
}

bool note_applies(const case_note *note, const char *selector)
{
    const gb_device_info device = info_of(device_of(selector));
    return strcmp(note->backend, "all") == 0 || strcmp(note->backend, device.backend) == 0 ||
           strncmp(note->backend, device.name, strlen(note->backend)) == 0;
}

static const case_note *expected_refusal(const trial *tried)
{
    for (size_t i = 0; i < tried->source->note_count; i++) {
        const case_note *note = &tried->source->notes[i];
        if (note->kernel != NULL && strcmp(note->kernel, tried->kernel) == 0 &&
            note_applies(note, tried->selector)) {
            return note;
        }
    }
    return NULL;
}

static bool has_position(const char *sentence)
{
    regex_t position;
    assert_int_equal(regcomp(&position, "\\.clh?:[0-9]+:[0-9]+", REG_EXTENDED | REG_NOSUB), 0);
    const bool is_found = regexec(&position, sentence, 0, NULL, 0) == 0;
    regfree(&position);
    return is_found;
}

void trial_run(const trial *tried)
{
    const test_case *source = tried->source;
    gb_kernel *kernel = portable_register(source, tried->kernel, tried->options);
    gb_status status = gb_kernel_prepare(kernel, tried->selector);
    const bool has_compiled = status == GB_OK;
    bool has_launches_left = false;
    for (size_t i = 0; i < source->launch_count; i++) {
        if (strcmp(source->launches[i].kernel, tried->kernel) == 0) {
            has_launches_left = status != GB_OK;
            status = has_launches_left ? status : try_launch(tried, kernel, &source->launches[i]);
        }
    }
    const char *sentence = formatted("%s", gb_last_error());
    gb_kernel_release(kernel);

    const case_note *refusal = expected_refusal(tried);
    if (status == GB_OK && refusal != NULL && !refusal->is_limit) {
        fail_test("%s: %s now runs on %s, and the case still lists it as refused", source->path,
                  tried->kernel, tried->selector);
    }
    if (status != GB_OK && (refusal == NULL || strstr(sentence, refusal->words) == NULL ||
                            (has_compiled ? has_launches_left : !has_position(sentence)))) {
        fail_test("%s: %s on %s%s gave %s: %s", source->path, tried->kernel, tried->selector,
                  tried->options, gb_status_name(status), sentence);
    }
}
