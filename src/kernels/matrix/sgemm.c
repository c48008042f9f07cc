/* Checks an sgemm's shapes, and gives it to a library, the C kernel or the portable ones. */
#include "kernels/matrix/matrix.h"
#include "kernels/matrix/provider.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

extern const char gbi_matrix_scale_source[];

/* A product of fewer multiplications takes microseconds, and does not repay loading a library. */
#define LEAST_FOR_LIBRARY (64.0 * 64 * 64)

/* Each thread packs for itself, so a block of c is as large as keeps all of them busy. */
enum { BLOCKS_PER_THREAD = 2, BLOCK_SIDE = 512, SHORT_BLOCK_SIDE = 256, LEAST_BLOCK_SIDE = 48 };

/* About a millisecond of one thread. */
#define SHORT_PIECE_MULTIPLICATIONS ((uint64_t)1 << 26)

/* A matrix as it lies in its buffer. Its leading dimension is the parameter after that. */
typedef struct stored {
    size_t index;
    const char *stride_name;
    uint64_t rows;
    uint64_t columns;
} stored;

enum { MATRICES = 3, SCALED_PER_GROUP = 64 };

static void describe(const gb_arg *args, stored matrices[MATRICES])
{
    const uint64_t m = args[GBI_PRODUCT_M].as.u64;
    const uint64_t n = args[GBI_PRODUCT_N].as.u64;
    const uint64_t k = args[GBI_PRODUCT_K].as.u64;
    const bool transpose_a = args[GBI_PRODUCT_TRANSPOSE_A].as.u32 != 0;
    const bool transpose_b = args[GBI_PRODUCT_TRANSPOSE_B].as.u32 != 0;
    matrices[0] = (stored){GBI_PRODUCT_A, "lda", transpose_a ? k : m, transpose_a ? m : k};
    matrices[1] = (stored){GBI_PRODUCT_B, "ldb", transpose_b ? n : k, transpose_b ? k : n};
    matrices[2] = (stored){GBI_PRODUCT_C, "ldc", m, n};
}

static uint64_t stride_of(const gb_arg *args, stored matrix)
{
    const uint64_t given = args[matrix.index + 1].as.u64;
    return given == 0 || matrix.rows == 1 ? matrix.columns : given;
}

static bool overwrites_c(const gb_arg *args, stored c)
{
    return args[GBI_PRODUCT_BETA].as.f32 == 0 && stride_of(args, c) == c.columns;
}

gb_status gbi_sgemm_shape(const gbi_operands *operands)
{
    const gb_arg *args = operands->args;
    GBI_TRY(gbi_check_no_range(operands));
    /* CBLAS's constants and BLAS's letters are not 0 for "no", so they must not pass for "yes". */
    if (args[GBI_PRODUCT_TRANSPOSE_A].as.u32 > 1 || args[GBI_PRODUCT_TRANSPOSE_B].as.u32 > 1) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "sgemm: `transpose_a` is %" PRIu32 " and `transpose_b` is %" PRIu32
                        "; pass 0 or 1 for each",
                        args[GBI_PRODUCT_TRANSPOSE_A].as.u32, args[GBI_PRODUCT_TRANSPOSE_B].as.u32);
    }
    stored matrices[MATRICES];
    describe(args, matrices);
    for (size_t i = 0; i < MATRICES; i++) {
        const stored matrix = matrices[i];
        const uint64_t given = args[matrix.index + 1].as.u64;
        if (given != 0 && given < matrix.columns) {
            return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                            "sgemm: `%s` is %" PRIu64 ", and that matrix's rows have %" PRIu64
                            " elements; pass at least as many, or 0 for rows with no gap",
                            matrix.stride_name, given, matrix.columns);
        }
        GBI_TRY(gbi_take_matrix(operands, matrix.index, matrix.rows, matrix.columns,
                                stride_of(args, matrix)));
    }
    if (!overwrites_c(args, matrices[2])) {
        GBI_TRY(gbi_check_not_overwritten(operands, GBI_PRODUCT_C));
    }
    GBI_TRY(gbi_check_apart(operands, GBI_PRODUCT_A, GBI_PRODUCT_C));
    GBI_TRY(gbi_check_apart(operands, GBI_PRODUCT_B, GBI_PRODUCT_C));
    *operands->range = gb_range_1d(args[GBI_PRODUCT_C].size_bytes / sizeof(float));
    return GB_OK;
}

static gb_status scale_rows(const gb_call *call)
{
    const float beta = *(const float *)call->args[0].data;
    for (size_t i = call->begin[1]; i < call->end[1]; i++) {
        float *row = (float *)call->args[1].data + i * gbi_size_at(call, 2);
        for (size_t j = call->begin[0]; j < gbi_min(call->end[0], gbi_size_at(call, 3)); j++) {
            row[j] = beta != 0 ? beta * row[j] : 0;
        }
    }
    return GB_OK;
}

/* With no terms, as in BLAS, a and b are not read, and a beta of 1 leaves c's bits alone. */
static gb_status plan_scaling(const gbi_planner *planner, const gb_arg *args)
{
    if (args[GBI_PRODUCT_BETA].as.f32 == 1) {
        return GB_OK;
    }
    const gbi_step_desc step = {.name = "sgemm.scale",
                                .signature = "float beta, float *c, ulong ldc, ulong n",
                                .function = scale_rows,
                                .piece = {SCALED_PER_GROUP, 1, 1},
                                .source = planner->wants_functions ? NULL : gbi_matrix_scale_source,
                                .macros = {{"ACROSS", SCALED_PER_GROUP}}};
    const gb_arg n = args[GBI_PRODUCT_N];
    const gb_range range =
        gb_range_2d(gbi_align_up(n.as.u64, SCALED_PER_GROUP), args[GBI_PRODUCT_M].as.u64);
    return gbi_plan_step(
        planner, &step, range,
        GB_ARGS(args[GBI_PRODUCT_BETA], args[GBI_PRODUCT_C], args[GBI_PRODUCT_LDC], n));
}

/* Halves the longer side of a block until every thread has some, or they would be too small. */
static gb_range grid_of_blocks(uint64_t m, uint64_t n, uint64_t side, uint64_t threads)
{
    uint64_t across = gbi_divide_up(n, side);
    uint64_t down = gbi_divide_up(m, side);
    while (threads > 1 && across * down < threads * BLOCKS_PER_THREAD &&
           gbi_max(n / across, m / down) / 2 >= LEAST_BLOCK_SIDE) {
        *(n / across > m / down ? &across : &down) *= 2;
    }
    return gb_range_2d(across, down);
}

/* Much smaller blocks would spend their time packing. So for short pieces the terms are cut too,
 * into steps that each add to c just as one call would have. */
static gb_status plan_blocks(const gbi_planner *planner, const gb_arg *args, const char *summary,
                             bool wants_short_pieces)
{
    const gbi_step_desc step = {.name = "sgemm.blocks",
                                .summary = summary,
                                .signature = GBI_PRODUCT_SIGNATURE ", ulong first_term",
                                .function = gbi_matrix_path_for(planner)->multiply,
                                .piece = {1, 1, 1}};
    const uint64_t m = args[GBI_PRODUCT_M].as.u64;
    const uint64_t n = args[GBI_PRODUCT_N].as.u64;
    const uint64_t k = args[GBI_PRODUCT_K].as.u64;
    const gb_range grid = grid_of_blocks(m, n, wants_short_pieces ? SHORT_BLOCK_SIDE : BLOCK_SIDE,
                                         planner->compute_units);
    const uint64_t block_area = gbi_divide_up(n, grid.global[0]) * gbi_divide_up(m, grid.global[1]);
    const uint64_t depth = !wants_short_pieces ? k
                                               : SHORT_PIECE_MULTIPLICATIONS / block_area /
                                                     GBI_BLOCK_DEPTH_GRAIN * GBI_BLOCK_DEPTH_GRAIN;
    gb_arg part[GBI_PRODUCT_ARG_COUNT + 1];
    memcpy(part, args, GBI_PRODUCT_ARG_COUNT * sizeof *args);
    for (uint64_t begin = 0; begin < k; begin += depth) {
        part[GBI_PRODUCT_K] = gb_arg_u64(gbi_min(k, begin + depth));
        part[GBI_PRODUCT_ARG_COUNT] = gb_arg_u64(begin);
        GBI_TRY(gbi_plan_step(planner, &step, grid, part, GBI_COUNT(part)));
        part[GBI_PRODUCT_BETA] = gb_arg_f32(1);
        part[GBI_PRODUCT_C].flags &= ~(uint32_t)GB_ARG_OVERWRITE;
    }
    return GB_OK;
}

static gb_status plan_cblas(const gbi_planner *planner, const gb_arg *args,
                            const gbi_provider *provider)
{
    static const gb_variant_desc variant = {.kind = GB_VARIANT_HOST_FUNCTION,
                                            .flags = GB_VARIANT_REPEATABLE,
                                            .backend = "cpu",
                                            .function = gbi_cblas_multiply};
    const gbi_step_desc step = {.name = "sgemm.cblas",
                                .summary = provider->sentence,
                                .signature = GBI_PRODUCT_SIGNATURE,
                                .native = &variant,
                                .user = (void *)&provider->cblas};
    return gbi_plan_step(planner, &step, gb_range_1d(1), args, GBI_PRODUCT_ARG_COUNT);
}

static gb_status plan_cublas(const gbi_planner *planner, const gb_arg *args,
                             const gbi_provider *provider)
{
    static const gb_variant_desc variant = {.kind = GB_VARIANT_HOST_FUNCTION,
                                            .flags = GB_VARIANT_REPEATABLE,
                                            .backend = "cuda",
                                            .function = gbi_cublas_multiply};
    return gbi_plan_library_tiles(planner, args,
                                  (gbi_step_desc){.name = "sgemm.cublas",
                                                  .summary = provider->sentence,
                                                  .native = &variant,
                                                  .user = provider->cublas});
}

/* A library counts in ints, and some work out an element's place in one too. */
static bool fits_in_ints(const gb_arg *args)
{
    return gbi_max(gbi_max(args[GBI_PRODUCT_A].size_bytes, args[GBI_PRODUCT_B].size_bytes),
                   args[GBI_PRODUCT_C].size_bytes) <= (uint64_t)INT_MAX * sizeof(float);
}

static gb_status plan_product(const gbi_planner *planner, const gb_arg *args)
{
    const double multiplications = (double)args[GBI_PRODUCT_M].as.u64 *
                                   (double)args[GBI_PRODUCT_N].as.u64 *
                                   (double)args[GBI_PRODUCT_K].as.u64;
    const char *summary = GBI_OWN_KERNEL;
    /* Nothing can interrupt a library's call, so then only one that the policy names is used. */
    const bool wants_short_pieces = multiplications > (double)SHORT_PIECE_MULTIPLICATIONS &&
                                    gbi_plan_wants_short_pieces(planner);
    if (multiplications >= LEAST_FOR_LIBRARY && fits_in_ints(args) &&
        (!wants_short_pieces || gbi_provider_is_named(planner->device))) {
        const gbi_provider *provider = NULL;
        GBI_TRY(gbi_provider_for(planner->builtin->library, planner->device, &provider));
        if (provider->cblas.sgemm != NULL) {
            return plan_cblas(planner, args, provider);
        }
        if (provider->cublas != NULL) {
            return plan_cublas(planner, args, provider);
        }
        summary = provider->sentence;
    }
    return planner->wants_functions ? plan_blocks(planner, args, summary, wants_short_pieces)
                                    : gbi_plan_tiles(planner, args, summary);
}

gb_status gbi_sgemm_plan(const gbi_planner *planner, const gb_arg *args, const gb_range *range)
{
    if (range->global[0] == 0) {
        return GB_OK;
    }
    gb_arg settled[GBI_PRODUCT_ARG_COUNT];
    memcpy(settled, args, sizeof settled);
    stored matrices[MATRICES];
    describe(args, matrices);
    for (size_t i = 0; i < MATRICES; i++) {
        settled[matrices[i].index + 1] = gb_arg_u64(stride_of(args, matrices[i]));
    }
    if (overwrites_c(args, matrices[2])) {
        settled[GBI_PRODUCT_C].flags |= GB_ARG_OVERWRITE;
    }
    return args[GBI_PRODUCT_K].as.u64 == 0 || args[GBI_PRODUCT_ALPHA].as.f32 == 0
               ? plan_scaling(planner, settled)
               : plan_product(planner, settled);
}

void gbi_sgemm_example(const gbi_builtin *builtin, uint64_t count, gb_arg *args, gb_range *range)
{
    (void)builtin;
    (void)range;
    args[GBI_PRODUCT_M] = args[GBI_PRODUCT_N] = args[GBI_PRODUCT_K] =
        gb_arg_u64(gbi_square_side(count));
    args[GBI_PRODUCT_ALPHA] = gb_arg_f32(1);
}
