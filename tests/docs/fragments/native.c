/* The fragments of the pages on writing kernels, run on each backend's software driver. */
#include "docs/fixture.h"
#include "sim/machine.h"
#include "support/folder.h"

#include <stdio.h>

#include "kernels/function.top"
#include "kernels/plan.top"
#include "kernels/shape.top"
#include "tuning/tune.top"

#ifdef WITH_CUBLAS
#include <cublas_v2.h>

#include "backend-cuda/cublas.top"

/* A handle can be made only where a context is current. */
static gb_status saxpy_with_a_new_handle(const gb_call *call)
{
    cublasHandle_t blas = NULL;
    cublasCreate(&blas);
    gb_call with_handle = *call;
    with_handle.user = blas;
    const gb_status status = saxpy_with_cublas(&with_handle);
    cublasDestroy(blas);
    return status;
}
#endif

static void start_on_backend(const char *backend)
{
    assert_ok(try_start(formatted("backends: [%s, cpu]", backend)));
    need(gb_device_count(runtime) > 1, backend);
}

static gb_kernel *register_variant(const char *signature, const gb_variant_desc *variant)
{
    gb_kernel *kernel = NULL;
    assert_ok(gb_kernel_register(runtime,
                                 GB_DESC(gb_kernel_desc, .flags = GB_KERNEL_PRIVATE, .id = "native",
                                         .signature = signature, GB_VARIANTS(variant)),
                                 &kernel));
    return kernel;
}

static void assert_scales(const char *selector, gb_kernel *kernel)
{
    gb_buffer *v = BUFFER_OF(float, 1, 2, 3, 4);
    assert_ok(run_on(selector, kernel, gb_range_1d(3), GB_ARGS(gb_arg_buffer(v), gb_arg_f32(2))));
    assert_values(v, float, 2, 4, 6, 4);
}

static void assert_block_scales(const char *backend, gb_variant_kind kind, const char *entry,
                                const char *block)
{
    start_on_backend(backend);
    assert_scales(backend, register_variant("float *v, float k",
                                            GB_DESC(gb_variant_desc, .kind = kind, .entry = entry,
                                                    .code = block_text(block),
                                                    .flags = GB_VARIANT_TAKES_GRID)));
}

static void a_kernel_has_a_portable_and_a_cuda_variant(void **state)
{
    (void)state;
    start_on_backend("cuda");
    write_test_file("scale.cl", block_text("ahead-of-time/scale.cl"));
    const char *cuda_source = block_text("backend-cuda/scale");
#include "kernels/variants.inc"
    assert_scales("cpu", kernel_named("scale"));
    assert_scales("cuda", kernel_named("scale"));
}

static gb_status mean_on_one_device(void *user, gb_plan *plan, const gb_arg *args,
                                    const gb_range *range)
{
#include "kernels/device.inc"
    return device ? mean(user, plan, args, range) : GB_ERROR_NO_DEVICE;
}

static void a_function_with_a_shape_is_a_step_of_a_plan(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    Steps steps = {.sum = kernel_named("sum")};
    assert_ok(gb_kernel_register(
        runtime,
        GB_DESC(gb_kernel_desc, .id = "scale", .signature = "float *v, float k",
                .shape = one_item_per_float,
                GB_VARIANTS(
                    GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION, .function = scale))),
        &steps.scale));
    gb_buffer *x = BUFFER_OF(float, 1, 2, 3, 6);
    assert_ok(gb_run(runtime, "scale", gb_range_auto(), GB_ARGS(gb_arg_buffer(x), gb_arg_f32(2))));
    assert_fails(gb_run(runtime, "scale", gb_range_1d(5), GB_ARGS(gb_arg_buffer(x), gb_arg_f32(2))),
                 GB_ERROR_INVALID_ARGUMENT, "too short");

    assert_ok(
        gb_kernel_register(runtime,
                           GB_DESC(gb_kernel_desc, .id = "mean", .plan = mean_on_one_device,
                                   .signature = "const float *x, out float *mean", .user = &steps),
                           NULL));
    gb_buffer *result = new_buffer(4);
    assert_ok(
        gb_run(runtime, "mean", gb_range_auto(), GB_ARGS(gb_arg_buffer(x), gb_arg_buffer(result))));
    assert_values(result, float, 6);
}

static void a_struct_has_the_layout_that_the_page_gives(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    assert_ok(gb_kernel_register_source(runtime, "weigh", block_text("language/weigh")));
    const struct {
        _Alignas(16) float position[4];
        float mass;
    } body = {{3, 4, 1}, 10};
    const float from[4] = {0, 0, 1};
    gb_buffer *out = new_buffer(4);
    assert_ok(gb_run(runtime, "weigh", gb_range_1d(1),
                     GB_ARGS(gb_arg_buffer(new_buffer_of(&body, sizeof body)), gb_arg_buffer(out),
                             gb_arg_bytes(from, sizeof from))));
    assert_float_equal(*(float *)contents_of(out), 2, 1e-5F);
}

static void cuda_reverses_each_group(void **state)
{
    (void)state;
    start_on_backend("cuda");
    gb_kernel *kernel = register_variant("const float *x, out float *y, local float *tile",
                                         GB_DESC(gb_variant_desc, .kind = GB_VARIANT_CUDA_C,
                                                 .entry = "reverse_groups", .local = {2, 1, 1},
                                                 .code = block_text("backend-cuda/reverse")));
    gb_buffer *y = new_buffer(16);
    assert_ok(run_on(
        "cuda", kernel, gb_range_1d(4),
        GB_ARGS(gb_arg_buffer(BUFFER_OF(float, 1, 2, 3, 4)), gb_arg_buffer(y), gb_arg_local(8))));
    assert_values(y, float, 2, 1, 4, 3);
}

static void a_host_function_calls_cublas(void **state)
{
    (void)state;
#ifdef WITH_CUBLAS
    start_on_backend("cuda");
    gb_kernel *kernel =
        register_variant("float a, const float *x, float *y",
                         GB_DESC(gb_variant_desc, .kind = GB_VARIANT_HOST_FUNCTION,
                                 .backend = "cuda", .function = saxpy_with_a_new_handle));
    gb_buffer *y = BUFFER_OF(float, 10, 20);
    assert_ok(
        run_on("cuda", kernel, gb_range_1d(2),
               GB_ARGS(gb_arg_f32(2), gb_arg_buffer(BUFFER_OF(float, 1, 2)), gb_arg_buffer(y))));
    assert_values(y, float, 12, 24);
#else
    need(false, "cuBLAS");
#endif
}

static void native_opencl_scales(void **state)
{
    (void)state;
    assert_block_scales("opencl", GB_VARIANT_OPENCL_C, "scale", "backend-opencl/scale");
}

static void glsl_scales(void **state)
{
    (void)state;
    assert_block_scales("vulkan", GB_VARIANT_GLSL, NULL, "backend-vulkan/scale");
}

static gb_kernel *register_shader(const char *signature, const char *block, const char *body)
{
    return register_variant(
        signature, GB_DESC(gb_variant_desc, .kind = GB_VARIANT_GLSL,
                           .code = formatted("layout(local_size_x = 1) in;\n%s\nvoid main() { %s }",
                                             block_text(block), body)));
}

static void glsl_reaches_a_large_block_and_local_memory(void **state)
{
    (void)state;
    start_on_backend("vulkan");
    gb_buffer *target = new_buffer(4);
    const uint32_t table[50] = {[49] = 7};
    gb_kernel *kernel =
        register_shader("out uint *target, struct[200] table", "backend-vulkan/block",
                        "block.target.value = block.table[49];");
    assert_ok(run_on("vulkan", kernel, gb_range_1d(1),
                     GB_ARGS(gb_arg_buffer(target), gb_arg_bytes(table, sizeof table))));
    assert_values(target, uint32_t, 7);

    kernel = register_shader("local uint *tile", "backend-vulkan/local",
                             "local_words[tile / 4 + 15] = 1;");
    assert_ok(run_on("vulkan", kernel, gb_range_1d(1), GB_ARGS(gb_arg_local(64))));
}

static void a_program_tunes_a_gpu(void **state)
{
    (void)state;
    start_with_gpu(NULL, "cache: {enabled: false}");
    start_listening();
#include "tuning/tune.inc"
    assert_contains(what_was_printed(), ": sgemm\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EXAMPLE(a_kernel_has_a_portable_and_a_cuda_variant),
        EXAMPLE(a_function_with_a_shape_is_a_step_of_a_plan),
        EXAMPLE(a_struct_has_the_layout_that_the_page_gives),
        EXAMPLE(cuda_reverses_each_group),
        EXAMPLE(a_host_function_calls_cublas),
        EXAMPLE(native_opencl_scales),
        EXAMPLE(glsl_scales),
        EXAMPLE(glsl_reaches_a_large_block_and_local_memory),
        EXAMPLE(a_program_tunes_a_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
