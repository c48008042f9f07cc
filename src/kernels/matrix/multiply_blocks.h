/* sgemm on the CPU, for path.h.
 *
 * A block of b is packed into strips a tile wide, and stays in the second-level cache. Each panel
 * of a, a tile high, is packed in turn, stays in the first level, and meets every strip. An element
 * of c gets its terms in the same order wherever the blocks are cut. */
#include "base/status.h"
#include "kernels/matrix/cpu.h"
#include "kernels/matrix/vector.h"

#include <stdlib.h>

enum {
    TILE_COLUMNS = 2 * LANES,
    LAST_ROWS = 2, /* the tile's height where a whole one does not fit */
    DEPTH = GBI_BLOCK_DEPTH_GRAIN,
    LINE_BYTES = 64,
    /* One line more than the depth, so that a panel's rows fall in different sets of the cache. */
    PANEL_STRIDE = DEPTH + LINE_BYTES / sizeof(float),
    PANEL_FLOATS = TILE_ROWS * PANEL_STRIDE,
    ROWS_AHEAD = 8
};

_Static_assert(GBI_BLOCK_ROW_GRAIN % TILE_ROWS == 0 && GBI_BLOCK_COLUMN_GRAIN % TILE_COLUMNS == 0 &&
                   TILE_ROWS % LAST_ROWS == 0,
               "only the edges of c have partial tiles");

/* A stretch of rows, of columns or of the depth. */
typedef struct span {
    size_t first;
    size_t count;
} span;

/* What one pass over a stretch of the depth works with. */
typedef struct pass {
    const gbi_product *product;
    float *panel;
    float *strips;
    span columns;
    span depth;
    float beta;
} pass;

INLINE void copy_floats(float *to, const float *from, size_t count)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        store(to + i, load(from + i));
    }
    for (; i < count; i++) {
        to[i] = from[i];
    }
}

TARGET static void pack_strips(const pass *work)
{
    const gbi_product *p = work->product;
    const size_t depth = work->depth.count;
    const size_t columns = work->columns.count;
    const size_t whole = columns - columns % TILE_COLUMNS;
    if (whole != columns) {
        memset(work->strips + whole * depth, 0, TILE_COLUMNS * depth * sizeof(float));
    }
    if (p->transpose_b) {
        for (size_t j = 0; j < columns; j++) {
            const float *from = p->b + (work->columns.first + j) * p->ldb + work->depth.first;
            float *to = work->strips + (j - j % TILE_COLUMNS) * depth + j % TILE_COLUMNS;
            for (size_t l = 0; l < depth; l++) {
                to[l * TILE_COLUMNS] = from[l];
            }
        }
        return;
    }
    /* A few rows at a time: one alone would write to a single set of the cache. */
    for (size_t first = 0; first < depth; first += ROWS_AHEAD) {
        const size_t end = gbi_min(first + ROWS_AHEAD, depth);
        for (size_t j = 0; j < columns; j += TILE_COLUMNS) {
            for (size_t l = first; l < end; l++) {
                copy_floats(work->strips + j * depth + l * TILE_COLUMNS,
                            p->b + (work->depth.first + l) * p->ldb + work->columns.first + j,
                            j < whole ? TILE_COLUMNS : columns - whole);
            }
        }
    }
}

TARGET static void pack_panel(const pass *work, span rows)
{
    const gbi_product *p = work->product;
    const span depth = work->depth;
    if (p->transpose_a) {
        for (size_t l = 0; l < depth.count; l++) {
            const float *from = p->a + (depth.first + l) * p->lda + rows.first;
            for (size_t i = 0; i < rows.count; i++) {
                work->panel[i * PANEL_STRIDE + l] = from[i];
            }
        }
    } else {
        for (size_t i = 0; i < rows.count; i++) {
            copy_floats(work->panel + i * PANEL_STRIDE,
                        p->a + (rows.first + i) * p->lda + depth.first, depth.count);
        }
    }
    for (size_t i = rows.count; i % LAST_ROWS != 0; i++) {
        memset(work->panel + i * PANEL_STRIDE, 0, depth.count * sizeof(float));
    }
}

/* `rows` is a constant wherever this is inlined, so the sums are registers. */
INLINE void multiply_tile(const pass *work, size_t rows, const float *panel, const float *strip,
                          float *c, size_t ldc)
{
    vector sums[TILE_ROWS][2];
#pragma GCC unroll 16
    for (size_t i = 0; i < rows; i++) {
        sums[i][0] = sums[i][1] = (vector){0};
        __builtin_prefetch(c + i * ldc, 1);
        __builtin_prefetch(c + i * ldc + TILE_COLUMNS - 1, 1);
    }
    for (size_t l = 0; l < work->depth.count; l++) {
        const vector left = load(strip + l * TILE_COLUMNS);
        const vector right = load(strip + l * TILE_COLUMNS + LANES);
#pragma GCC unroll 16
        for (size_t i = 0; i < rows; i++) {
            const vector factor = spread(panel[i * PANEL_STRIDE + l]);
            sums[i][0] = MULTIPLY_ADD(factor, left, sums[i][0]);
            sums[i][1] = MULTIPLY_ADD(factor, right, sums[i][1]);
        }
    }
    const vector alpha = spread(work->product->alpha);
    const float beta = work->beta;
#pragma GCC unroll 16
    for (size_t i = 0; i < rows; i++) {
#pragma GCC unroll 16
        for (size_t half = 0; half < 2; half++) {
            float *to = c + i * ldc + half * LANES;
            const vector scaled = alpha * sums[i][half];
            store(to, beta == 0 ? scaled : (vector)MULTIPLY_ADD(spread(beta), load(to), scaled));
        }
    }
}

TARGET static void multiply_rows(const pass *work, size_t rows, const float *strip, float *c,
                                 size_t ldc)
{
    if (rows == TILE_ROWS) {
        multiply_tile(work, TILE_ROWS, work->panel, strip, c, ldc);
        return;
    }
    for (size_t i = 0; i < rows; i += LAST_ROWS) {
        multiply_tile(work, LAST_ROWS, work->panel + i * PANEL_STRIDE, strip, c + i * ldc, ldc);
    }
}

/* Works in a whole tile on the stack, and touches only `rows` by `columns` of c. */
TARGET static void multiply_edge(const pass *work, size_t rows, size_t columns, const float *strip,
                                 float *c)
{
    const size_t ldc = work->product->ldc;
    float tile[TILE_ROWS * TILE_COLUMNS] = {0};
    for (size_t i = 0; i < rows && work->beta != 0; i++) {
        memcpy(tile + i * TILE_COLUMNS, c + i * ldc, columns * sizeof(float));
    }
    multiply_rows(work, rows, strip, tile, TILE_COLUMNS);
    for (size_t i = 0; i < rows; i++) {
        memcpy(c + i * ldc, tile + i * TILE_COLUMNS, columns * sizeof(float));
    }
}

TARGET static void run_pass(const pass *work, span rows)
{
    const gbi_product *p = work->product;
    pack_strips(work);
    for (size_t i = 0; i < rows.count; i += TILE_ROWS) {
        const span panel = {rows.first + i, gbi_min(TILE_ROWS, rows.count - i)};
        pack_panel(work, panel);
        for (size_t j = 0; j < work->columns.count; j += TILE_COLUMNS) {
            const size_t columns = gbi_min(TILE_COLUMNS, work->columns.count - j);
            const float *strip = work->strips + j * work->depth.count;
            float *c = p->c + panel.first * p->ldc + work->columns.first + j;
            if (columns == TILE_COLUMNS && panel.count % LAST_ROWS == 0) {
                multiply_rows(work, panel.count, strip, c, p->ldc);
            } else {
                multiply_edge(work, panel.count, columns, strip, c);
            }
        }
    }
}

/* The call's share of `length`, in one dimension of the grid of blocks. */
static span share_of(const gb_call *call, size_t dimension, size_t length, size_t grain)
{
    const size_t grains = gbi_divide_up(length, grain);
    const size_t each = grains / call->size[dimension];
    const size_t extra = grains % call->size[dimension];
    const size_t begin = call->begin[dimension];
    const size_t end = call->end[dimension];
    const size_t first = gbi_min(length, (begin * each + gbi_min(begin, extra)) * grain);
    return (span){first, gbi_min(length, (end * each + gbi_min(end, extra)) * grain) - first};
}

TARGET static gb_status multiply_blocks(const gb_call *call)
{
    const gbi_product p = gbi_product_of(call);
    const size_t first_term = gbi_size_at(call, GBI_PRODUCT_ARG_COUNT);
    const span columns = share_of(call, 0, p.n, GBI_BLOCK_COLUMN_GRAIN);
    const span rows = share_of(call, 1, p.m, GBI_BLOCK_ROW_GRAIN);
    const size_t strip_count = gbi_divide_up(gbi_min(columns.count, PACKED_COLUMNS), TILE_COLUMNS);
    const size_t floats = PANEL_FLOATS + strip_count * TILE_COLUMNS * gbi_min(p.k, DEPTH);
    float *packed =
        aligned_alloc(LINE_BYTES, gbi_divide_up(floats * sizeof(float), LINE_BYTES) * LINE_BYTES);
    if (packed == NULL) {
        return GBI_NO_MEMORY();
    }
    pass work = {.product = &p, .panel = packed, .strips = packed + PANEL_FLOATS};
    for (size_t j = 0; j < columns.count; j += PACKED_COLUMNS) {
        work.columns = (span){columns.first + j, gbi_min(PACKED_COLUMNS, columns.count - j)};
        for (size_t l = first_term; l < p.k; l += DEPTH) {
            work.depth = (span){l, gbi_min(DEPTH, p.k - l)};
            work.beta = l == first_term ? p.beta : 1;
            run_pass(&work, rows);
        }
    }
    free(packed);
    return GB_OK;
}
