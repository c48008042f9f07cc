/* One launch, run on several devices at once. docs/splitting.md is the guide.
 *
 *     const gb_split_desc by_rows = {
 *         .struct_size = sizeof by_rows,
 *         GB_DIVISIONS({.param = "in", .halo_rows = 1}, {.param = "out"})};
 *     gb_launch_split(blur, GB_DESC(gb_launch_desc, .range = gb_range_2d(width, height)), &by_rows,
 *                     GB_ARGS(gb_arg_buffer(in), gb_arg_output(out)), NULL);
 */
#ifndef GPUBRIDGE_SPLIT_H
#define GPUBRIDGE_SPLIT_H

#include <gpubridge/explain.h>

GB_BEGIN_C

/* The dimension of the range that is cut. */
typedef enum gb_split_dimension {
    GB_SPLIT_LAST = 0,
    GB_SPLIT_X = 1,
    GB_SPLIT_Y = 2,
    GB_SPLIT_Z = 3
} gb_split_dimension;

/* A promise about one buffer: it is a series of rows, and a work item whose ID in the dimension
 * that is cut is `i` touches only row `i / items_per_row` and its halo. A row is thus an element in
 * one dimension and a plane in three. Bytes before the first row go with that row, and those after
 * the last with the last. Its size is frozen. */
typedef struct gb_division {
    const char *param;  /* its name in the kernel's signature */
    uint64_t halo_rows; /* also read on each side, as far as the buffer goes */
    /* From one row to the next. 0: a row has one element for each work item across the other
     * dimensions, and the buffer must hold exactly the rows. The cut must then be in the last. */
    uint64_t row_bytes;
    uint64_t offset_bytes;  /* where the first row starts */
    uint64_t items_per_row; /* 0: one. For a result per group, the local size */
    uint64_t reserved;      /* 0 */
} gb_division;

/* Its size is frozen. */
typedef struct gb_share {
    const char *device; /* a selector: each of the launch's devices that it matches */
    double weight;      /* above 0 */
} gb_share;

typedef struct gb_split_desc {
    uint32_t struct_size;
    gb_split_dimension dimension;
    /* Every buffer that is written needs one. A buffer that has none is read whole by each part. */
    const gb_division *divisions;
    size_t division_count;
    /* Fixed proportions, in which a device has the first weight that matches it. Devices that are
     * absent or lost are left out. None, or none left: by measured speed. */
    const gb_share *shares;
    size_t share_count;
} gb_split_desc;

#ifndef __cplusplus
/* Each fills an array and its count in a gb_split_desc (C only): GB_SHARES({"cuda", 9}, {"cpu",
 * 1}).
 */
#define GB_DIVISIONS(...)                                                                          \
    .divisions = (const gb_division[]){__VA_ARGS__},                                               \
    .division_count = sizeof((const gb_division[]){__VA_ARGS__}) / sizeof(gb_division)
#define GB_SHARES(...)                                                                             \
    .shares = (const gb_share[]){__VA_ARGS__},                                                     \
    .share_count = sizeof((const gb_share[]){__VA_ARGS__}) / sizeof(gb_share)
#endif

/* gb_launch, with the range cut into a part for each device that `desc` allows and that is worth
 * using, which may be just one. Each part sees whole buffers, and the whole launch's IDs and sizes.
 * The event ends when all parts have; one that fails leaves errors in its own rows, or under
 * GB_LAUNCH_TRANSACTIONAL rolls all parts back.
 *
 * It refuses a plan, a kernel with atomics on global memory or with no variant that can be cut, and
 * divisions under which parts would race. It cannot check that the kernel keeps to them.
 *
 * While it is learning the devices' speeds it may wait, for a second at most, for the kernel's
 * previous launch; never with GB_LAUNCH_NO_BLOCK, a timeout or fixed shares. */
GB_API gb_status gb_launch_split(gb_kernel *kernel, const gb_launch_desc *desc,
                                 const gb_split_desc *split, const gb_arg *args, size_t arg_count,
                                 gb_event **event);

/* gb_launch_explain for a split launch, with a step for each part. It never waits, so it shows the
 * shares that follow from what has been learned so far. */
GB_API gb_status gb_launch_split_explain(gb_kernel *kernel, const gb_launch_desc *desc,
                                         const gb_split_desc *split, const gb_arg *args,
                                         size_t arg_count, gb_explanation **explanation);

GB_END_C

#endif
