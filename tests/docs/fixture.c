/* What the programs in fragments/ share. */
#include "docs/fixture.h"

#include "sim/machine.h"
#include "support/folder.h"

#include <ctype.h>
#include <fcntl.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int saved_output = -1;
static int saved_errors = -1;

const char *file_text(const char *path)
{
    struct stat about;
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &about) != 0) {
        fail_test("%s cannot be read", path);
    }
    char *text = new_scratch((size_t)about.st_size + 1);
    assert_int_equal(fread(text, 1, (size_t)about.st_size, file), about.st_size);
    fclose(file);
    return text;
}

const char *block_path(const char *name)
{
    return formatted("%s/%s", BLOCKS, name);
}

const char *block_text(const char *name)
{
    return file_text(block_path(name));
}

void assert_shown(const char *name, const char *text)
{
    char *squeezed = new_scratch(strlen(text) + 1);
    size_t length = 0;
    for (const char *at = text; *at; at++) {
        if (!isspace((unsigned char)*at)) {
            squeezed[length++] = *at;
        } else if (length > 0 && squeezed[length - 1] != ' ') {
            squeezed[length++] = ' ';
        }
    }
    regex_t pattern;
    const char *expression = block_text(formatted("%s.pattern", name));
    assert_int_equal(regcomp(&pattern, expression, REG_EXTENDED | REG_NOSUB), 0);
    const bool is_found = regexec(&pattern, squeezed, 0, NULL, 0) == 0;
    regfree(&pattern);
    if (!is_found) {
        fail_test("the page shows\n%s\nbut the text is\n%s", block_text(name), text);
    }
}

void start_listening(void)
{
    fflush(NULL);
    saved_output = dup(STDOUT_FILENO);
    saved_errors = dup(STDERR_FILENO);
    const int file = open(in_test_folder("printed"), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(file, STDOUT_FILENO);
    dup2(file, STDERR_FILENO);
    close(file);
}

const char *what_was_printed(void)
{
    fflush(NULL);
    dup2(saved_output, STDOUT_FILENO);
    dup2(saved_errors, STDERR_FILENO);
    close(saved_output);
    close(saved_errors);
    saved_output = -1;
    return file_text(in_test_folder("printed"));
}

static gb_status double_floats(const gb_call *call)
{
    float *v = call->args[0].data;
    for (uint64_t i = call->begin[0]; i < call->end[0]; i++) {
        v[i] *= 2;
    }
    return GB_OK;
}

gb_kernel *doubling_kernel(const char *id)
{
    return register_function(id, "float *v", double_floats, NULL);
}

gb_status must_succeed(gb_status status, const char *call, const char *file, int line)
{
    check_status(status, GB_OK, NULL, call, file, line);
    return status;
}

int example_setup(void **state)
{
    (void)state;
    return chdir(test_folder());
}

int example_teardown(void **state)
{
    if (saved_output >= 0) {
        fputs(what_was_printed(), stderr);
    }
    return machine_teardown(state);
}
