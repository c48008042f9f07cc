/* The C functions of sgemm and convolve-2d, in a path for each instruction set. */
#ifndef GBI_KERNELS_MATRIX_CPU_H
#define GBI_KERNELS_MATRIX_CPU_H

#include "kernels/matrix/product.h"

#define GBI_CONVOLVE_SIGNATURE                                                                     \
    "const float *image, ulong width, ulong height, const float *filter, ulong filter_width, "     \
    "ulong filter_height, out float *out"

enum {
    GBI_CONVOLVE_IMAGE,
    GBI_CONVOLVE_WIDTH,
    GBI_CONVOLVE_HEIGHT,
    GBI_CONVOLVE_FILTER,
    GBI_CONVOLVE_FILTER_WIDTH,
    GBI_CONVOLVE_FILTER_HEIGHT,
    GBI_CONVOLVE_OUT,
    GBI_CONVOLVE_ARG_COUNT
};

/* Blocks of c start at multiples of these, which every path's tile divides. */
enum { GBI_BLOCK_ROW_GRAIN = 12, GBI_BLOCK_COLUMN_GRAIN = 32 };

/* Terms are added to c this many at a time. */
enum { GBI_BLOCK_DEPTH_GRAIN = 256 };

typedef struct gbi_matrix_path {
    /* Its range is a grid of blocks, across and then down, that c is cut into evenly. One more
     * argument after the product's is the first of the `k` terms that it takes. */
    gb_kernel_function multiply;
    /* Its range is the image's rows. */
    gb_kernel_function convolve;
} gbi_matrix_path;

extern const gbi_matrix_path gbi_matrix_portable;
#if defined(__x86_64__)
extern const gbi_matrix_path gbi_matrix_avx2;
extern const gbi_matrix_path gbi_matrix_avx512;
#endif

#endif
