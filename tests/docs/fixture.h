/* What the programs in fragments/ share. A test runs in a folder of its own, and fails if any call
 * in it failed, since the pages' fragments leave out their checks. */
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

/* What a `text` block shows must be in `text`. */
void assert_shown(const char *name, const char *text);

/* All that the test has written to standard output and standard error between these two. */
void start_listening(void);
const char *what_was_printed(void);

/* After a call that was meant to fail. */
void excuse_failure(void);

int example_setup(void **state);
int example_teardown(void **state);
#define EXAMPLE(name) cmocka_unit_test_setup_teardown(name, example_setup, example_teardown)

#ifdef __cplusplus
}
#endif

#endif
