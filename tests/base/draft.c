/* Text in memory is whole or absent, whichever request for memory is refused. */
#include "base/draft.h"
#include "support/check.h"

#include <stdlib.h>
#include <string.h>

static long passes_left = -1;

void *__real_realloc(void *memory, size_t size_bytes);
void *__wrap_realloc(void *memory, size_t size_bytes);
void *__wrap_realloc(void *memory, size_t size_bytes)
{
    return passes_left-- != 0 ? __real_realloc(memory, size_bytes) : NULL;
}

static void one_refusal_leaves_no_text_with_a_hole_in_it(void **state)
{
    (void)state;
    enum { LINES = 10000, LINE_BYTES = 10 };
    char *text = NULL;
    size_t size_bytes = 0;
    long passes = 0;
    for (; text == NULL; passes++) {
        passes_left = passes;
        FILE *out = gbi_draft_open(&text, &size_bytes);
        for (int i = 0; i < LINES; i++) {
            fprintf(out, "%9d\n", i);
        }
        const int result = fclose(out);
        assert_int_equal(result != 0, passes_left < 0);
        assert_int_equal(text == NULL, passes_left < 0);
    }
    passes_left = -1;
    assert_true(passes > 2);
    assert_int_equal(size_bytes, LINES * LINE_BYTES);
    assert_int_equal(strlen(text), size_bytes);
    assert_string_equal(text + size_bytes - LINE_BYTES, "     9999\n");
    free(text);
}

static void an_empty_text_is_a_string(void **state)
{
    (void)state;
    char *text = NULL;
    size_t size_bytes = 1;
    assert_int_equal(fclose(gbi_draft_open(&text, &size_bytes)), 0);
    assert_string_equal(text, "");
    assert_int_equal(size_bytes, 0);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_refusal_leaves_no_text_with_a_hole_in_it),
        cmocka_unit_test(an_empty_text_is_a_string),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
