/* What the programs in fragments/ share. A test runs in a folder of its own. */
#ifndef TESTS_DOCS_FIXTURE_H
#define TESTS_DOCS_FIXTURE_H

#include <gpubridge/gpubridge.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A named block, as "PAGE/NAME": the path of a file that holds it, and its text. Both last until
 * the test ends. */
const char *block_path(const char *name);
const char *block_text(const char *name);
const char *file_text(const char *path);

/* What a `text` block shows must be in `text`. */
void assert_shown(const char *name, const char *text);

/* All that the test has written to standard output and standard error between these two. */
void start_listening(void);
const char *what_was_printed(void);

/* A buffer that holds these values: `BUFFER_OF(float, 1, 2)`. */
#define BUFFER_OF(type, ...) new_buffer_of((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))
#define assert_values(buffer, type, ...)                                                           \
    assert_same_bytes(contents_of(buffer), ((type[]){__VA_ARGS__}), sizeof((type[]){__VA_ARGS__}))

/* Doubles each float of its one buffer. It is a C function, and needs no compiler. */
gb_kernel *doubling_kernel(const char *id);

/* The pages leave out their checks, so extract.py puts this around each call whose status is
 * dropped. */
gb_status must_succeed(gb_status status, const char *call, const char *file, int line);

int example_setup(void **state);
int example_teardown(void **state);
#define EXAMPLE(name) cmocka_unit_test_setup_teardown(name, example_setup, example_teardown)

#ifdef __cplusplus
}
#endif

#endif
