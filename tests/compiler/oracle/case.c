/* Reads the launches that a case states. */
#include "compiler/oracle/case.h"

#include "support/scratch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint8_t *new_guarded(const uint8_t *bytes, size_t size_bytes)
{
    uint8_t *guarded = new_scratch(guarded_bytes(size_bytes) + GUARD_BYTES);
    guarded += GUARD_BYTES - (uintptr_t)guarded % GUARD_BYTES;
    memset(guarded, GUARD_BYTE, guarded_bytes(size_bytes));
    memcpy(guarded + GUARD_BYTES, bytes, size_bytes);
    return guarded;
}

void check_guards(const test_case *source, const case_launch *launch, const number_array *array,
                  const uint8_t *guarded)
{
    for (size_t i = 0; i < GUARD_BYTES; i++) {
        const bool is_before = guarded[i] != GUARD_BYTE;
        if (is_before || guarded[GUARD_BYTES + array->size_bytes + i] != GUARD_BYTE) {
            fail_test("%s:%d: %s wrote %s %s", source->path, launch->line, launch->kernel,
                      is_before ? "before the start of" : "past the end of", array->name);
        }
    }
}

bool is_first_launch(const test_case *source, size_t index)
{
    size_t first = 0;
    while (strcmp(source->launches[first].kernel, source->launches[index].kernel) != 0) {
        first++;
    }
    return first == index;
}

/* Takes the next word off the front of `rest`; "" past the last. */
static char *next_word(char **rest)
{
    char *word = *rest + strspn(*rest, " ");
    char *end = word + strcspn(word, " ");
    *rest = end + strspn(end, " ");
    *end = '\0';
    return word;
}

static bool read_range(const char *text, gb_range *range)
{
    *range = (gb_range){.global = {1, 1, 1}};
    char *end = NULL;
    do {
        range->global[range->dimensions++] = strtoull(text, &end, 10);
        text = end + 1;
    } while (*end == 'x' && range->dimensions < 3);
    if (*end == '/') {
        for (size_t d = 0; d < 3; d++) {
            const bool is_given = d < range->dimensions && *end != '\0';
            range->local[d] = is_given ? (uint32_t)strtoul(end + 1, &end, 10) : 1;
        }
    }
    return *end == '\0' && range->global[0] != 0;
}

static number_array *find_array(const test_case *source, const char *name)
{
    number_array *latest = NULL;
    for (size_t i = 0; i < source->launch_count; i++) {
        for (size_t k = 0; k < source->launches[i].argument_count; k++) {
            number_array *array = source->launches[i].arguments[k].array;
            latest = array != NULL && strcmp(array->name, name) == 0 ? array : latest;
        }
    }
    return latest;
}

static bool read_argument(test_case *source, case_launch *launch, char *word)
{
    static const char local[] = "local[";
    case_argument argument = {.kind = GB_ARG_LOCAL};
    if (strncmp(word, local, strlen(local)) == 0) {
        argument.local_bytes = strtoul(word + strlen(local), NULL, 10);
    } else {
        const uint64_t seed = source->launch_count * GB_MAX_ARGS + launch->argument_count;
        argument.array = strpbrk(word, ":=") != NULL ? array_parse(word, seed * 0x9e3779b97f4a7c15U)
                                                     : find_array(source, word);
        if (argument.array == NULL) {
            return false;
        }
        argument.kind = argument.array->name[0] != '\0' ? GB_ARG_BUFFER : GB_ARG_VALUE;
    }
    while (argument.first_use < launch->argument_count &&
           launch->arguments[argument.first_use].array != argument.array) {
        argument.first_use++;
    }
    if (launch->argument_count == GB_MAX_ARGS) {
        return false;
    }
    launch->arguments[launch->argument_count++] = argument;
    return true;
}

static bool read_arguments(test_case *source, char *rest)
{
    bool is_valid = source->launch_count > 0;
    while (is_valid && *rest != '\0') {
        is_valid =
            read_argument(source, &source->launches[source->launch_count - 1], next_word(&rest));
    }
    return is_valid;
}

static bool read_directive(test_case *source, char *rest, int line)
{
    if (strncmp(rest, "  ", 2) == 0) {
        return read_arguments(source, rest);
    }
    const char *verb = next_word(&rest);
    if (strcmp(verb, "options") == 0) {
        source->options = formatted("%s %s", source->options, rest);
        return true;
    }
    if (strcmp(verb, "run") == 0 && source->launch_count < MOST_PER_CASE) {
        case_launch *launch = &source->launches[source->launch_count++];
        launch->line = line;
        launch->kernel = next_word(&rest);
        return read_range(next_word(&rest), &launch->range) && read_arguments(source, rest);
    }
    const bool is_limit = strcmp(verb, "limited") == 0;
    const bool is_refusal = is_limit || strcmp(verb, "refused") == 0;
    const bool is_only = strcmp(verb, "only") == 0;
    if ((is_refusal || is_only || strcmp(verb, "also") == 0) &&
        source->note_count < MOST_PER_CASE) {
        case_note *note = &source->notes[source->note_count++];
        note->kernel = is_refusal ? next_word(&rest) : NULL;
        note->backend = next_word(&rest);
        note->words = rest;
        note->is_only = is_only;
        note->is_limit = is_limit;
        return *rest != '\0';
    }
    return false;
}

test_case *case_read(const char *path)
{
    static const char mark[] = "//!";
    FILE *file = fopen(path, "r");
    if (file == NULL) {
        fail_test("%s cannot be read", path);
    }
    test_case *source = new_scratch(sizeof *source);
    source->path = path;
    source->options = "";
    char *text = NULL;
    size_t capacity = 0;
    int line = 0;
    bool is_valid = true;
    while (is_valid && getline(&text, &capacity, file) >= 0) {
        line++;
        if (strncmp(text, mark, strlen(mark)) == 0) {
            text[strcspn(text, "\r\n")] = '\0';
            is_valid = read_directive(source, formatted("%s", text + strlen(mark)), line);
        }
    }
    free(text);
    fclose(file);
    if (!is_valid || source->launch_count == 0) {
        fail_test("%s:%d: %s", path, line,
                  is_valid ? "the case has no launch" : "this line is not as case.h describes");
    }
    return source;
}
