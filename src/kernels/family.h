/* What a family of built-ins is written with: its table, shape checks and steps. */
#ifndef GBI_KERNELS_FAMILY_H
#define GBI_KERNELS_FAMILY_H

#include "base/status.h"
#include "kernels/tuning.h"

/* ---- Element types ---- */

typedef enum gbi_element_index {
    GBI_F32,
    GBI_F64,
    GBI_I32,
    GBI_U32,
    GBI_I64,
    GBI_U64,
    GBI_ELEMENT_COUNT
} gbi_element_index;

/* Sets of them have the bit 1 << index for each. */
#define GBI_ONLY_FLOAT (1U << GBI_F32)
#define GBI_REALS (1U << GBI_F32 | 1U << GBI_F64)
#define GBI_ALL_ELEMENTS ((1U << GBI_ELEMENT_COUNT) - 1)

typedef struct gbi_element {
    const char *suffix;    /* of an ID: "" for float, or else "/f64" and so on */
    const char *name;      /* in OpenCL C */
    const char *wide_name; /* of a sum: 64 bits for an integer, and the same type for a real */
    const char *bits_name; /* the unsigned integer of its size */
    gbi_element_index index;
    uint32_t bytes;
    uint32_t wide_bytes;
    bool is_real;
    bool is_signed;
} gbi_element;

extern const gbi_element gbi_elements[GBI_ELEMENT_COUNT];

/* The widest vectors that the processor has and `cpu.vector` allows. Only x86-64 has the last two.
 */
typedef enum gbi_cpu_path { GBI_PATH_PORTABLE, GBI_PATH_AVX2, GBI_PATH_AVX512 } gbi_cpu_path;

/* ---- A family's table ---- */

typedef struct gbi_library gbi_library;
typedef struct gbi_builtin gbi_builtin;
typedef struct gbi_planner gbi_planner;

/* A launch whose shape is being checked. */
typedef struct gbi_operands {
    const gbi_builtin *builtin;
    gb_arg *args;
    gb_range *range;
} gbi_operands;

#define GBI_MAX_VARIANTS 6

typedef struct gbi_builtin_desc {
    const char *name;
    uint32_t elements;     /* the set of types that it is registered for */
    int mode;              /* the family's own, to tell built-ins that share functions apart */
    const char *signature; /* $T, $W and $U are an element's name, wide_name and bits_name */
    const char *summary;
    gb_status (*shape)(const gbi_operands *operands);
    /* Records the steps for the planner's device. The range is the one that `shape` left. */
    gb_status (*plan)(const gbi_planner *planner, const gb_arg *args, const gb_range *range);
    /* Instead of a plan, for a single kernel. It is called at start-up, and gives their number. */
    size_t (*variants)(const gbi_builtin *builtin, gb_variant_desc variants[GBI_MAX_VARIANTS]);
    /* Describes a launch over about `count` elements, for gb_kernel_prepare. Each buffer comes
     * with a `size_bytes` of `count` elements, and each value as 0; it changes what does not suit,
     * and may set the range. Optional parameters are left out. NULL: all of that suits. */
    void (*example)(const gbi_builtin *builtin, uint64_t count, gb_arg *args, gb_range *range);
} gbi_builtin_desc;

typedef struct gbi_family {
    const gbi_builtin_desc *builtins;
    size_t builtin_count;
    const gbi_tunable *const *tunables;
    size_t tunable_count;
    /* Each runtime has this many zeroed bytes for the family. `finish` may be NULL. It is called
     * when no step can run again, while the devices are still open. */
    size_t state_bytes;
    void (*finish)(void *state);
} gbi_family;

/* The family's bytes in that runtime. */
void *gbi_family_state(const gbi_library *library, const gbi_family *family);

/* One ID in one runtime. It never changes. */
struct gbi_builtin {
    const gbi_builtin_desc *desc;
    const gbi_element *element;
    const char *id;
    gbi_cpu_path cpu_path;
    void *state; /* the family's, which all threads share */
    gbi_library *library;
    gb_kernel *kernel;
};

/* ---- Shape checks. An `index` is a parameter's. ---- */

/* In elements of the parameter's own type. */
uint64_t gbi_length_of(const gbi_operands *operands, size_t index);

/* Cuts a buffer to its first `count` elements, so that the rest is neither copied nor changed, or
 * refuses one that is shorter. An optional one that was left out passes. */
gb_status gbi_take(const gbi_operands *operands, size_t index, uint64_t count);

/* Settles a one-dimensional range, from `input_count` buffers of one length if none was given, and
 * cuts those to it. */
gb_status gbi_take_inputs(const gbi_operands *operands, size_t first_index, size_t input_count);

/* For a built-in whose sizes are its arguments: refuses any range but gb_range_auto(). */
gb_status gbi_check_no_range(const gbi_operands *operands);

/* These three are for buffers that have been cut, and pass one that was left out. */
bool gbi_are_same_bytes(const gb_arg *a, const gb_arg *b);
gb_status gbi_check_apart(const gbi_operands *operands, size_t a, size_t b);
gb_status gbi_check_same_or_apart(const gbi_operands *operands, size_t a, size_t b);

/* Refuses gb_arg_output for a buffer that is read, or of which only a part is written. */
gb_status gbi_check_not_overwritten(const gbi_operands *operands, size_t index);

/* ---- Plans and their steps ---- */

/* One launch of a built-in, and the device that it has been given. */
struct gbi_planner {
    gb_plan *plan;
    const gbi_builtin *builtin;
    const gbi_element *element;
    gbi_cpu_path cpu_path;
    gb_device *device;
    bool wants_functions; /* the CPU or a simulated device. Any other wants source */
    gb_device_kind kind;
    const char *backend;
    uint64_t capabilities;
    uint32_t compute_units;
    uint32_t max_local_size;
    uint64_t local_memory_bytes;
    gb_buffer *nothing; /* of no bytes */
};

#define GBI_MAX_MACROS 8

typedef struct gbi_macro {
    const char *name; /* static */
    uint64_t value;
} gbi_macro;

/* A private, trusted kernel, which is registered when first asked for and kept with the runtime.
 * Fill one in where it is used. Two are the same step if all their fields but `signature` and
 * `summary` agree: `name` and `options` as text, and the rest by address or value. */
typedef struct gbi_step_desc {
    /* Its ID in logs and explanations, which is how a user learns what ran: "sgemm.cublas". */
    const char *name;
    const char *summary;   /* if not NULL, logged at the `info` level on first use */
    const char *signature; /* may have $T, $W and $U. NULL: that of `source` */
    /* If not NULL, each source gets the macros ELEMENT, WIDE and BITS (types), ELEMENT_BYTES,
     * IS_REAL and IS_SIGNED, and the ID gets the suffix. Leave it out to share a step. */
    const gbi_element *element;

    gb_kernel_function function;
    uint32_t piece[3]; /* the function's range is cut only at multiples of this */
    void *user;        /* gb_call's */

    const char *header; /* portable source to put before `source`, or NULL */
    const char *source; /* portable */
    const char *entry;
    /* For the planner's backend, ahead of `source`: code or a host function. Its `struct_size`
     * may be 0. NULL: none. */
    const gb_variant_desc *native;
    /* For `source` and `native`. */
    gbi_macro macros[GBI_MAX_MACROS];
    const char *options;
} gbi_step_desc;

/* Adds a step to the plan. Any thread may be doing the same. */
gb_status gbi_plan_step(const gbi_planner *planner, const gbi_step_desc *step, gb_range range,
                        const gb_arg *args, size_t arg_count);

/* Whether the steps are for a CPU on which work takes turns, so that each piece of a C function's
 * range should take a millisecond at most. It takes the runtime's lock. */
bool gbi_plan_wants_short_pieces(const gbi_planner *planner);

/* Zeros, as an argument. Give a step that overwrites them an `out` parameter, to spare the fill. */
gb_status gbi_plan_scratch(const gbi_planner *planner, uint64_t count, uint64_t element_bytes,
                           gb_arg *scratch);

/* Two arguments, for a step's `const ulong *count, uint has_count`, from an optional one. Without
 * `has_count`, `count` has no bytes. */
#define GBI_COUNT_ARGS(planner, arg)                                                               \
    (gb_arg_is_given(arg) ? (arg) : gb_arg_buffer((planner)->nothing)),                            \
        gb_arg_u32(gb_arg_is_given(arg))

/* For a C function: how many of `length` elements such a `count` leaves in use. */
static inline uint64_t gbi_counted_length(const gb_value *count, uint64_t length)
{
    return count->size_bytes != 0 ? gbi_min(*(const uint64_t *)count->data, length) : length;
}

#endif
