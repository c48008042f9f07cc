/* The public functions that explain a launch, and give out the parts of an explanation. */
#include "runtime/explain.h"

#include "memory/quota.h"
#include <string.h>

static int by_merit(const void *a, const void *b)
{
    const gb_verdict_info *first = &((const gbi_verdict *)a)->info;
    const gb_verdict_info *second = &((const gbi_verdict *)b)->info;
    const uint64_t keys[][2] = {
        {gbi_min(first->verdict, GB_VERDICT_POLICY), gbi_min(second->verdict, GB_VERDICT_POLICY)},
        {first->finish_ns, second->finish_ns},
        {first->device->index, second->device->index}};
    size_t i = 0;
    while (i + 1 < GBI_COUNT(keys) && keys[i][0] == keys[i][1]) {
        i++;
    }
    return (keys[i][0] > keys[i][1]) - (keys[i][0] < keys[i][1]);
}

/* NULL for want of memory. */
static gbi_step *add_step(gb_explanation *explanation, uint32_t verdict_count)
{
    if (explanation->step_count == explanation->step_capacity) {
        const size_t capacity = 2 * explanation->step_capacity + 1;
        gbi_step *steps = realloc(explanation->steps, capacity * sizeof *steps);
        if (steps == NULL) {
            return NULL;
        }
        explanation->steps = steps;
        explanation->step_capacity = capacity;
    }
    gbi_step *step = &explanation->steps[explanation->step_count];
    *step = (gbi_step){.verdicts = calloc(verdict_count, sizeof *step->verdicts),
                       .verdict_count = verdict_count};
    explanation->step_count += step->verdicts != NULL;
    return step->verdicts != NULL ? step : NULL;
}

static gb_status inspect(gbi_inspector *inspector, gbi_task *task, const gb_range *range,
                         const gbi_target *target, gb_status status)
{
    gb_explanation *explanation = GBI_CONTAINER(inspector, gb_explanation, inspector);
    if (explanation->step_count != 0 &&
        explanation->steps[explanation->step_count - 1].device == NULL) {
        return status; /* its plan has been refused, and goes on regardless */
    }
    gbi_selector selector;
    GBI_TRY(target->selector != NULL ? gbi_selector_parse(target->selector, &selector) : GB_OK);
    gbi_step *step = add_step(explanation, task->scheduler->devices->count);
    if (step == NULL) {
        explanation->is_incomplete = true;
        return GBI_NO_MEMORY();
    }
    status = status == GB_OK ? gbi_quota_check_fit(task->owner.tenant, task->uses) : status;
    gbi_failure *refusal = status != GB_OK ? gbi_failure_capture(status) : NULL;
    memcpy(step->kernel, task->as.launch.kernel->id, sizeof step->kernel);
    step->range = *range;
    step->part = task->as.launch.part.end != 0 ? task->as.launch.part : (gbi_part){0};
    step->device = gbi_judge(task, target, step->verdicts);
    qsort(step->verdicts, step->verdict_count, sizeof *step->verdicts, by_merit);
    gbi_forget_error();
    status = gbi_failure_raise(refusal);
    gbi_failure_release(refusal);
    return status == GB_OK && step->device == NULL
               ? GBI_FAIL(GB_ERROR_NO_DEVICE, "no device is left that can run '%s'", step->kernel)
               : status;
}

gb_status gbi_explanation_begin(const gb_kernel *kernel, gb_explanation **made)
{
    *made = calloc(1, sizeof **made);
    if (*made == NULL) {
        return GBI_NO_MEMORY();
    }
    (*made)->inspector.inspect = inspect;
    (*made)->is_plan = kernel->plan != NULL;
    memcpy((*made)->kernel, kernel->id, sizeof kernel->id);
    return GB_OK;
}

gb_status gbi_explanation_end(gb_explanation *made, gb_status status, gb_explanation **explanation)
{
    if (made->is_incomplete) {
        gb_explanation_destroy(made);
        return GBI_NO_MEMORY();
    }
    made->refusal = status != GB_OK ? gbi_failure_capture(status) : NULL;
    *explanation = made;
    return GB_OK;
}

static gb_status rehearse(gbi_inspector *inspector, gb_kernel *kernel, const gb_launch_desc *desc,
                          const gb_arg *args, size_t arg_count)
{
    gbi_launch_request request;
    gbi_invocation invocation;
    GBI_TRY(gbi_launch_request_read(&request, desc));
    GBI_TRY(gbi_invocation_init(&invocation, kernel, &request.range, args, arg_count));
    return gbi_rehearse_launch(&invocation, &request, inspector);
}

gb_status gb_launch_explain(gb_kernel *kernel, const gb_launch_desc *desc, const gb_arg *args,
                            size_t arg_count, gb_explanation **explanation)
{
    GBI_CLEAR_RESULT(explanation);
    GBI_CHECK_KERNEL(kernel);
    gb_explanation *made = NULL;
    GBI_TRY(gbi_explanation_begin(kernel, &made));
    return gbi_explanation_end(made, rehearse(&made->inspector, kernel, desc, args, arg_count),
                               explanation);
}

gb_status gb_explanation_status(const gb_explanation *explanation)
{
    GBI_REQUIRE(explanation);
    return gbi_failure_raise(explanation->refusal);
}

size_t gb_explanation_step_count(const gb_explanation *explanation)
{
    return explanation != NULL ? explanation->step_count : 0;
}

static gb_status check_index(const char *name, size_t index, size_t count)
{
    return index < count ? GB_OK
                         : GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                                    "%s %zu is out of range: there are %zu", name, index, count);
}

gb_status gb_explanation_get_step(const gb_explanation *explanation, size_t step,
                                  gb_step_info *info)
{
    GBI_REQUIRE(explanation);
    GBI_REQUIRE(info);
    GBI_TRY(check_index("step", step, explanation->step_count));
    const gbi_step *own = &explanation->steps[step];
    const gb_step_info ours = {.verdict_count = own->verdict_count,
                               .kernel = own->kernel,
                               .range = own->range,
                               .device = own->device,
                               .part_begin = own->part.begin,
                               .part_end = own->part.end,
                               .part_dimension = own->part.dimension,
                               .reason = own->device != NULL ? own->verdicts[0].info.reason
                                                             : explanation->refusal->sentence};
    return gbi_struct_write(info, &ours, sizeof ours, "gb_step_info");
}

gb_status gb_explanation_get_verdict(const gb_explanation *explanation, size_t step, size_t index,
                                     gb_verdict_info *info)
{
    GBI_REQUIRE(explanation);
    GBI_REQUIRE(info);
    GBI_TRY(check_index("step", step, explanation->step_count));
    const gbi_step *own = &explanation->steps[step];
    GBI_TRY(check_index("verdict", index, own->verdict_count));
    return gbi_struct_write(info, &own->verdicts[index].info, sizeof *info, "gb_verdict_info");
}

void gb_explanation_destroy(gb_explanation *explanation)
{
    if (explanation == NULL) {
        return;
    }
    for (size_t i = 0; i < explanation->step_count; i++) {
        const gbi_step *step = &explanation->steps[i];
        for (uint32_t k = 0; k < step->verdict_count; k++) {
            gbi_failure_release(step->verdicts[k].sentence);
        }
        free(step->verdicts);
    }
    free(explanation->steps);
    gbi_failure_release(explanation->refusal);
    free(explanation);
}
