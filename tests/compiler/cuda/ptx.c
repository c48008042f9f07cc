/* The instructions that the real NVRTC makes of generated CUDA C, and what the emitters refuse. */
#include "support/check.h"
#include "support/scratch.h"

#include <gpubridge/gpubridge.h>

#include <stdio.h>
#include <string.h>

extern const char ptx_source[];

enum { WIDE, MUCH_LOCAL, MUCH_PRIVATE, LARGE_GROUP, SINE };

static char *code;

static gb_status compile(size_t kernel, gb_variant_kind kind, const char *options)
{
    char all_options[128];
    snprintf(all_options, sizeof all_options, "%s %s", options,
             strstr(options, "RESTRICT") != NULL ? "" : "-DRESTRICT=");
    gb_source *source = NULL;
    gb_variant_desc *variant = NULL;
    assert_ok(gb_source_create(
        GB_DESC(gb_source_desc, .file = "ptx.cl", .code = ptx_source, .options = all_options),
        &source));
    const gb_status status =
        gb_source_compile(source, kernel, GB_DESC(gb_target_desc, .kind = kind), &variant);
    if (status == GB_OK) {
        code = memcpy(new_scratch(variant->code_bytes + 1), variant->code, variant->code_bytes);
    }
    gb_variant_destroy(variant);
    gb_source_destroy(source);
    return status;
}

/* Leaves just one entry in `code`. */
static void keep_entry(const char *heading)
{
    assert_contains(code, heading);
    code = strstr(code, heading);
    *strstr(code, "\n}") = '\0';
}

static int count_of(const char *words)
{
    int count = 0;
    for (const char *at = code; (at = strstr(at, words)) != NULL; at++) {
        count++;
    }
    return count;
}

static void aligned_vectors_move_whole_and_only_one_expression_is_fused(void **state)
{
    (void)state;
    assert_ok(compile(WIDE, GB_VARIANT_PTX, ""));
    keep_entry(".entry k0_wide");
    assert_contains(code, ".maxntid 128");
    assert_int_equal(count_of("ld.global.v4."), 3);
    assert_int_equal(count_of("ld.global."), 3);
    assert_int_equal(count_of("fma.rn.f32"), 1);
    /* With a rounding of their own, the assembler may not fuse them either. */
    assert_int_equal(count_of("mul.f32") + count_of("add.f32"), 0);
}

static void only_what_cannot_change_is_read_through_the_read_only_cache(void **state)
{
    (void)state;
    assert_ok(compile(WIDE, GB_VARIANT_PTX, "-DRESTRICT=restrict -fstrict-floats"));
    keep_entry(".entry k0_wide");
    assert_int_equal(count_of("ld.global.nc.v4."), 2);
    assert_int_equal(count_of("fma."), 0);

    assert_ok(compile(WIDE, GB_VARIANT_PTX, ""));
    keep_entry(".entry gb_slice1_k0_wide");
    assert_int_equal(count_of("ld.global.nc.v4."), 3);
    assert_int_equal(count_of("tid.y") + count_of("setp.ge.u64"), 0);
}

static void only_fast_math_approximates(void **state)
{
    (void)state;
    assert_ok(compile(SINE, GB_VARIANT_PTX, ""));
    keep_entry(".entry k0_sine");
    assert_int_equal(count_of(".approx"), 0);
    assert_int_equal(count_of("div.rn.f32"), 1);
    assert_ok(compile(SINE, GB_VARIANT_PTX, "-ffast-math"));
    keep_entry(".entry k0_sine");
    assert_int_equal(count_of("sin.approx"), 1);
    assert_int_equal(count_of("div.rn"), 0);
}

static void what_a_target_has_no_room_for_is_refused_at_its_place(void **state)
{
    (void)state;
    assert_fails(compile(MUCH_LOCAL, GB_VARIANT_CUDA_C, ""), GB_ERROR_UNSUPPORTED, "ptx.cl:14:17");
    assert_fails(compile(MUCH_PRIVATE, GB_VARIANT_CUDA_C, ""), GB_ERROR_UNSUPPORTED, "ptx.cl:23:9");
    assert_fails(compile(MUCH_PRIVATE, GB_VARIANT_OPENCL_C, ""), GB_ERROR_UNSUPPORTED, "512 KiB");
    assert_fails(compile(LARGE_GROUP, GB_VARIANT_CUDA_C, ""), GB_ERROR_UNSUPPORTED, "ptx.cl:28:");
    assert_ok(compile(MUCH_LOCAL, GB_VARIANT_OPENCL_C, ""));
    assert_ok(compile(LARGE_GROUP, GB_VARIANT_OPENCL_C, ""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aligned_vectors_move_whole_and_only_one_expression_is_fused),
        cmocka_unit_test(only_what_cannot_change_is_read_through_the_read_only_cache),
        cmocka_unit_test(only_fast_math_approximates),
        cmocka_unit_test(what_a_target_has_no_room_for_is_refused_at_its_place),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    scratch_free_all();
    return failures != 0;
}
