/* Names and numbers, as other programs are to read them. */
#include "base/text.h"
#include "support/check.h"

#include <math.h>

static char room[256];

static const char *name_as(gbi_quoting quoting, const char *name)
{
    FILE *out = fmemopen(room, sizeof room, "w");
    gbi_put_name(out, name, quoting);
    fclose(out);
    return room;
}

static const char *decimal(double value, int decimals)
{
    FILE *out = fmemopen(room, sizeof room, "w");
    gbi_put_decimal(out, value, decimals);
    fclose(out);
    return room;
}

static void quotes_and_controls_stay_text(void **state)
{
    (void)state;
    const char *name = "a\"\\\n\x1b\xc2\x9b";
    assert_string_equal(name_as(GBI_AS_JSON, name), "\"a\\\"\\\\\\u000a\\u001b\\u009b\"");
    assert_string_equal(name_as(GBI_AS_LABEL, name), "\"a\\\"\\\\\\n\\\\x1b\\\\x9b\"");
    assert_string_equal(name_as(GBI_AS_PROSE, name), "a\"\\\\x0a\\x1b\\x9b");
}

static void only_what_is_not_utf_8_is_replaced(void **state)
{
    (void)state;
    assert_string_equal(name_as(GBI_AS_PROSE, "µ€😀"), "µ€😀");
    assert_string_equal(name_as(GBI_AS_PROSE, "x\xe2\x82"), "x��");
    assert_string_equal(name_as(GBI_AS_PROSE, "\xc0\xa2"), "��");
    assert_string_equal(name_as(GBI_AS_PROSE, "\xed\xa0\x80"), "���");
    assert_string_equal(name_as(GBI_AS_PROSE, "\xf4\x90\x80\x80"), "����");
}

static void decimals_are_rounded_and_always_numbers(void **state)
{
    (void)state;
    assert_string_equal(decimal(1.0625, 2), "1.06");
    assert_string_equal(decimal(-9.9996, 3), "-10.000");
    assert_string_equal(decimal(-0.001, 1), "0.0");
    assert_string_equal(decimal(2.5, 0), "3");
    assert_string_equal(decimal(1e-9, 9), "0.000000001");
    assert_string_equal(decimal(NAN, 0), "0");
    assert_string_equal(decimal(-INFINITY, 1), "0.0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quotes_and_controls_stay_text),
        cmocka_unit_test(only_what_is_not_utf_8_is_replaced),
        cmocka_unit_test(decimals_are_rounded_and_always_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
