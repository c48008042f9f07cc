/* The graph's kernels, and their right answers. */
#include "chaos/parts.h"

#include "sim/sim.h"

#include <stdlib.h>

static gb_kernel *add(graph *self, gb_kernel_desc desc)
{
    gb_kernel *kernel = NULL;
    desc.struct_size = sizeof desc;
    const bool is_public = self->options.is_public && self->plan == NULL; /* the first three */
    desc.flags =
        (is_public ? 0 : GB_KERNEL_PRIVATE) | (self->options.is_trusted ? GB_KERNEL_TRUSTED : 0);
    expect_ok(self, gb_kernel_register(self->runtime, &desc, &kernel), desc.id);
    return kernel;
}

static gb_kernel *add_test_kernel(graph *self, test_kernel_index index)
{
    gb_variant_desc sim = test_variant(index, SIM_VARIANT_KIND);
    const gb_variant_desc cuda = test_variant(index, GB_VARIANT_CUDA_C);
    const gb_variant_desc opencl = test_variant(index, GB_VARIANT_OPENCL_C);
    const gb_variant_desc glsl = test_variant(index, GB_VARIANT_GLSL);
    const gb_variant_desc function = test_variant(index, GB_VARIANT_C_FUNCTION);
    sim.backend = "sim";
    gb_kernel_desc desc = {.id = test_kernels[index].id,
                           .signature = test_kernels[index].signature,
                           GB_VARIANTS(&sim, &cuda, &opencl, &glsl, &function)};
    desc.variant_count -= self->options.lacks_cpu_variants;
    return add(self, desc);
}

/* The plan owns these, since a replay can record it again after the graph has gone. */
typedef struct plan_steps {
    gb_kernel *number;
    gb_kernel *blend;
} plan_steps;

static void release_steps(void *user)
{
    plan_steps *steps = user;
    gb_kernel_release(steps->number);
    gb_kernel_release(steps->blend);
    free(steps);
}

/* It writes its target twice, so a retry that repeated a finished step would show. */
static gb_status record_plan(void *user, gb_plan *plan, const gb_arg *args, const gb_range *range)
{
    const plan_steps *self = user;
    gb_buffer *buffer = NULL;
    gb_status status = gb_plan_scratch(plan, range->global[0] * sizeof(uint32_t), &buffer);
    if (status == GB_OK) {
        const gb_arg scratch = gb_arg_buffer(buffer);
        gb_plan_launch(plan, self->number, *range, GB_ARGS(scratch, args[2]));
        gb_plan_launch(plan, self->blend, *range, GB_ARGS(args[0], scratch, args[2]));
        gb_plan_launch(plan, self->blend, *range, GB_ARGS(scratch, args[1], gb_arg_u32(1)));
        status =
            gb_plan_launch(plan, self->blend, *range, GB_ARGS(scratch, args[1], gb_arg_u32(2)));
    }
    return status;
}

void model_plan(const uint32_t *source, uint32_t *target, uint32_t count, uint32_t k)
{
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t scratch = blend_of(number_at(k, i, 0, 0), source[i], k);
        target[i] = blend_of(blend_of(target[i], scratch, 1), scratch, 2);
    }
}

static void cross_at(const uint32_t *a, const uint32_t *b, uint32_t *sum, uint32_t *total,
                     uint64_t count, uint32_t salt, uint64_t i)
{
    sum[i] = a[count - 1 - i] + 5 * b[i] + salt;
    total[i] = total[i] * 7 + a[i];
}

void model_cross(const uint32_t *a, const uint32_t *b, uint32_t *sum, uint32_t *total,
                 uint32_t count, uint32_t salt)
{
    for (uint32_t i = 0; i < count; i++) {
        cross_at(a, b, sum, total, count, salt, i);
    }
}

static gb_status cross(const gb_call *call)
{
    for (uint64_t i = call->begin[0]; i < call->end[0]; i++) {
        cross_at(call->args[0].data, call->args[1].data, call->args[2].data, call->args[3].data,
                 call->size[0], *(_Atomic uint32_t *)call->user, i);
    }
    return GB_OK;
}

/* Long enough for the CPU to cut it into slices. */
static gb_status cross_slowly(const gb_call *call)
{
    for (volatile uint64_t left = 200 * (call->end[0] - call->begin[0]); left > 0;) {
        left--;
    }
    return cross(call);
}

static void release_salt(void *user)
{
    *(_Atomic uint32_t *)user = 0xdead;
}

/* Launches of the old one, and replays of those, must still find their own salt. */
void replace_cross(graph *self)
{
    gb_kernel_release(self->cross);
    /* Never freed, since a simulated device that was given up may still run the old kernel. */
    static _Atomic uint32_t salts[1 << 16];
    static _Atomic uint32_t taken;
    _Atomic uint32_t *salt = &salts[taken++ % COUNT_OF(salts)];
    *salt = self->salt = random_next(&self->random);
    self->cross = add(
        self,
        (gb_kernel_desc){
            .id = "cross",
            .signature = "const uint *a, const uint *b, out uint *sum, uint *total",
            GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION,
                                .function = self->options.tenants != NULL ? cross_slowly : cross)),
            .user = (void *)salt,
            .release_user = release_salt});
}

static gb_status enqueue_blend(const gb_call *call)
{
    ((sim_stream *)call->stream)->work = test_kernels[KERNEL_BLEND].function;
    return GB_OK;
}

void register_kernels(graph *self)
{
    const char *signature = test_kernels[KERNEL_BLEND].signature;
    self->number = add_test_kernel(self, KERNEL_NUMBER);
    self->blend = add_test_kernel(self, KERNEL_BLEND);
    plan_steps *steps = malloc(sizeof *steps);
    if (steps == NULL) {
        abort();
    }
    *steps = (plan_steps){self->number, self->blend};
    self->plan = add(self, (gb_kernel_desc){.id = "plan",
                                            .signature = signature,
                                            .plan = record_plan,
                                            .user = steps,
                                            .release_user = release_steps});
    if (!self->options.has_functions) {
        return;
    }
    replace_cross(self);
    const bool is_repeatable = one_in(self, 2) || !self->options.may_fail;
    const gb_variant_desc function = test_variant(KERNEL_BLEND, GB_VARIANT_C_FUNCTION);
    self->by_host =
        add(self,
            (gb_kernel_desc){.id = is_repeatable ? "by_host" : "by_host_once",
                             .signature = signature,
                             GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_HOST_FUNCTION,
                                                 .flags = is_repeatable ? GB_VARIANT_REPEATABLE : 0,
                                                 .backend = "sim", .function = enqueue_blend),
                                         &function)});
}

void graph_teach(gb_runtime *runtime)
{
    static graph taught;
    taught = (graph){.runtime = runtime, .options.is_public = true};
    register_kernels(&taught);
}

void release_kernels(graph *self)
{
    static const char *const ids[] = {"number", "blend", "plan"};
    for (size_t i = 0; self->options.is_public && i < COUNT_OF(ids); i++) {
        expect_ok(self, gb_kernel_remove(self->runtime, ids[i]), ids[i]);
    }
    gb_kernel_release(self->plan);
    gb_kernel_release(self->by_host);
    gb_kernel_release(self->cross);
}
