/* Why a launch would go where it would: each device's predicted time, or what rules it out.
 *
 * An explanation never changes, so any number of threads may read it. It may be read for as long as
 * its runtime lasts, and destroyed at any time. The strings that it gives out are its own. */
#ifndef GPUBRIDGE_EXPLAIN_H
#define GPUBRIDGE_EXPLAIN_H

#include <gpubridge/launch.h>

GB_BEGIN_C

typedef struct gb_explanation gb_explanation;

/* What becomes of one device. Later releases may add values, which all mean that it is ruled out.
 */
typedef enum gb_verdict {
    GB_VERDICT_CHOSEN = 1,
    GB_VERDICT_POSSIBLE = 2, /* it could run the launch, and another is preferred */
    GB_VERDICT_FALLBACK = 3, /* the CPU, kept for when no other device is left */
    /* The rest are ruled out. */
    GB_VERDICT_POLICY = 4,
    GB_VERDICT_SELECTOR = 5,
    GB_VERDICT_NO_VARIANT = 6,
    GB_VERDICT_DOES_NOT_COMPILE = 7, /* known only once a launch or gb_kernel_prepare has tried */
    GB_VERDICT_MEMORY = 8,
    GB_VERDICT_LIMIT = 9, /* on groups, local memory and their like */
    GB_VERDICT_LOST = 10,
    GB_VERDICT_FAILING = 11,
    GB_VERDICT_SUSPECT = 12,     /* the kernel is, so it is kept off the CPU */
    GB_VERDICT_OTHER_ROUTE = 13, /* the same card is reached through a backend that is preferred */
    GB_VERDICT_BUSY = 14 /* other programs are using it more than `sharing.busy_threshold` allows */
} gb_verdict;

/* What a kernel's predicted time rests on. */
typedef enum gb_basis {
    GB_BASIS_NONE = 0,       /* the device is ruled out, and has no prediction */
    GB_BASIS_GUESSED = 1,    /* the device's description */
    GB_BASIS_SCALED = 2,     /* launches of other sizes */
    GB_BASIS_REMEMBERED = 3, /* launches of about this size, in an earlier process */
    GB_BASIS_MEASURED = 4    /* the same, in this runtime */
} gb_basis;

/* One launch of a kernel that is not a plan, or a plan that is refused a device. */
typedef struct gb_step_info {
    uint32_t struct_size;
    uint32_t verdict_count; /* one for each route to each device */
    const char *kernel;     /* its ID */
    gb_range range;
    gb_device *device;  /* where it would go; NULL if nowhere */
    const char *reason; /* why there, or why nowhere */
    /* A part of a split launch runs the work items from `part_begin` up to `part_end` in one
     * dimension of `range`, counted from 0. For a whole launch all three are 0. */
    uint64_t part_begin;
    uint64_t part_end;
    uint32_t part_dimension;
} gb_step_info;

typedef struct gb_verdict_info {
    uint32_t struct_size;
    gb_verdict verdict;
    gb_device *device;
    const char *reason; /* "" where there is no more to say than the times do */
    gb_basis basis;
    bool is_ready;      /* the kernel is compiled and loaded there. The times leave that work out */
    uint64_t queue_ns;  /* work that is ahead of it */
    uint64_t copy_ns;   /* copies of its buffers, spread over the launches expected to reuse them */
    uint64_t run_ns;    /* the kernel itself */
    uint64_t finish_ns; /* the sum of those three */
} gb_verdict_info;

/* Explains what gb_launch would do with these arguments if it were called now. It submits,
 * compiles, copies and learns nothing, though it does call a kernel's shape or plan function. A
 * launch that would be refused is explained too, and gives GB_OK here. The caller destroys
 * `explanation`.
 *
 * Each step is judged by where its bytes are now, as if no pending work and no earlier step were
 * to move them. So a step that has to wait for others may in the end go elsewhere. The steps of
 * a plan that has chosen among devices (gb_plan_device) each have the whole plan's verdicts and
 * times. */
GB_API gb_status gb_launch_explain(gb_kernel *kernel, const gb_launch_desc *desc,
                                   const gb_arg *args, size_t arg_count,
                                   gb_explanation **explanation);

/* GB_OK if every step has a device. Otherwise what the launch would be refused or fail with, and
 * its sentence in gb_last_error(). */
GB_API gb_status gb_explanation_status(const gb_explanation *explanation);

/* One for a plain kernel, one for each step of a plan as far as the first that is refused, and none
 * for an empty launch or for arguments that are wrong. */
GB_API size_t gb_explanation_step_count(const gb_explanation *explanation);
GB_API gb_status gb_explanation_get_step(const gb_explanation *explanation, size_t step,
                                         gb_step_info *info);

/* The chosen device comes first, then the others that are possible, the soonest first. */
GB_API gb_status gb_explanation_get_verdict(const gb_explanation *explanation, size_t step,
                                            size_t index, gb_verdict_info *info);

/* Writes all of it for people to read, in a form that may change. `text`, `capacity` and `length`
 * are as for gb_policy_format. */
GB_API gb_status gb_explanation_format(const gb_explanation *explanation, char *text,
                                       size_t capacity, size_t *length);

/* Frees the explanation. NULL is ignored. */
GB_API void gb_explanation_destroy(gb_explanation *explanation);

GB_END_C

#endif
