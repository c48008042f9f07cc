/* Kernels whose text makes a shifted form hard to write. Each stands in for the one of its name in
 * tests/support/kernels.cl. */

#define REVERSE_GROUP(source, target)                                                              \
    local uint group[32];                                                                          \
    group[get_local_id(0)] = source[get_global_id(0)];                                             \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                  \
    target[get_global_id(0)] = group[31 - get_local_id(0)] * FACTOR

#ifdef DECOYS
// kernel void fixed_size(global uint *decoy) {
constant char decoy[] = "\" fixed_size() { /*";
#if 0
Don't be misled by a lone quote, or by another definition:
kernel void fixed_size(global const uint *source, global uint *target) {}
#endif
kernel void fixed_size(global const uint *const restrict source, global uint *const target);

kernel void fixed_size /* ) { */ (global const uint *const restrict source,
                                  global uint *const target // )
                                  ) __attribute__((reqd_work_group_size(32, 1, 1)))
{
    REVERSE_GROUP(source, target);
}
#endif

#ifdef LOCAL_VARIABLES_IN_A_MACRO
#define DEFINE(name)                                                                               \
    kernel void name(global const uint *source, global uint *target)                               \
    {                                                                                              \
        REVERSE_GROUP(source, target);                                                             \
    }
DEFINE(fixed_size)
#endif

#ifdef EVERY_SPACE_IN_A_MACRO
struct count {
    uint value;
};
#define DEFINE(prefix)                                                                             \
    kernel void prefix##ror(constant uint *source, global uint *target, local uint *a,             \
                            local uint *b, struct count width)                                     \
    {                                                                                              \
        const size_t i = get_global_id(0), lane = get_local_id(0);                                 \
        a[lane] = source[i];                                                                       \
        b[lane] = 7 * source[i];                                                                   \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        target[i] = a[width.value - 1 - lane] + b[(lane + 1) % width.value];                       \
    }
DEFINE(mir)
#endif

#ifdef ONLY_TALK_OF_LOCAL_VARIABLES
typedef global uint *const results;
kernel void fixed_size(global const uint *source, results target)
{
    target[get_global_id(0)] = source[get_global_id(0) ^ 31] * FACTOR;
}

kernel void caller(global const uint *source, results target)
{
    fixed_size(source, target);
}
#endif
