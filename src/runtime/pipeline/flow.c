/* Checks what is asked of a pipeline's run, and works out its limits and its devices. */
#include "runtime/pipeline/pipeline.h"

#include "schedule/loader.h"

#include <inttypes.h>
#include <string.h>

#define REFUSE(...) GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, __VA_ARGS__)

#define DEFAULT_MEMORY_BYTES (256 * GBI_MIB)

/* However small batches are, no more than these are undelivered. That is enough for a device to run
 * ahead of one that is ten times slower. */
#define WINDOW_BATCHES 32
#define WINDOW_BATCHES_PER_DEVICE 16

static gb_status check_ends(const gb_flow_desc *desc, const gbi_chain *chain)
{
    const bool has_input = desc->input != NULL || desc->source != NULL;
    if (chain->stage_count == 0) {
        return REFUSE("the pipeline has no stages; add one with gb_pipeline_add");
    }
    if (desc->input != NULL && desc->source != NULL) {
        return REFUSE("a run has an `input` or a `source`, not both");
    }
    if (chain->forms[0].size_bytes == 0 && has_input) {
        return REFUSE("the pipeline takes no input, since its `item_bytes` is 0");
    }
    if (chain->forms[0].size_bytes != 0 && !has_input && desc->item_count != 0) {
        return REFUSE("the run has an `item_count`, but no `input` and no `source`");
    }
    if (desc->output != NULL && desc->source != NULL && desc->item_count == 0) {
        return REFUSE("a `source` with an `output` needs an `item_count`, or it could overrun that "
                      "array; a `sink` takes any number");
    }
    if (desc->output != NULL && gbi_last_form(chain)->is_summary) {
        return REFUSE("summaries go to a `sink`, not to an `output`");
    }
    if ((desc->output != NULL || desc->sink != NULL) && gbi_last_form(chain)->size_bytes == 0) {
        return REFUSE("there is nothing to deliver: the pipeline has no input and no results");
    }
    return GB_OK;
}

static gb_status addresses_of(const void *array, uint64_t count, const gbi_form *form,
                              gbi_range *addresses)
{
    uint64_t size_bytes = 0;
    if (array != NULL &&
        (__builtin_mul_overflow(count, form->size_bytes, &size_bytes) || size_bytes > PTRDIFF_MAX ||
         size_bytes > UINTPTR_MAX - (uintptr_t)array)) {
        return REFUSE("an array of %" PRIu64 " items of %" PRIu64 " bytes is larger than memory",
                      count, form->size_bytes);
    }
    *addresses = (gbi_range){(uintptr_t)array, (uintptr_t)array + size_bytes};
    return GB_OK;
}

/* Launches work on copies where one array is both input and output, so that a failure leaves the
 * rest of the input whole; and under a timeout, since a wrap's release waits for its kernels. */
static gb_status choose_wraps(gbi_pipeline_flow *flow)
{
    const gb_flow_desc *desc = &flow->desc;
    const gbi_chain *chain = &flow->pipeline->chain;
    gbi_range input;
    gbi_range output;
    GBI_TRY(addresses_of(desc->input, desc->item_count, &chain->forms[0], &input));
    GBI_TRY(addresses_of(desc->output, desc->item_count, gbi_last_form(chain), &output));
    const bool overlaps = input.begin < output.end && output.begin < input.end;
    if (overlaps && (input.begin != output.begin || output.end > input.end)) {
        return REFUSE("`output` overlaps `input`; they must be apart, or start at one address with "
                      "results no larger than items");
    }
    const bool may_wrap = !overlaps && desc->timeout_ns == GB_WAIT_FOREVER &&
                          desc->batch_timeout_ns == GB_WAIT_FOREVER;
    flow->wraps_output = may_wrap && desc->output != NULL;
    flow->wraps_input = may_wrap && desc->input != NULL && !chain->forms[0].is_changed &&
                        !(chain->form_count == 1 && flow->wraps_output);
    return GB_OK;
}

static gb_status set_limits(gbi_pipeline_flow *flow)
{
    const gb_flow_desc *desc = &flow->desc;
    const gbi_chain *chain = &flow->pipeline->chain;
    gbi_table *table = &flow->table;
    table->items_left =
        desc->source != NULL && desc->item_count == 0 ? UINT64_MAX : desc->item_count;
    table->batch_items = gbi_min(desc->batch_items, gbi_max(table->items_left, 1));
    const uint64_t least_items = gbi_max(table->batch_items, 1);
    const uint64_t least_bytes = gbi_chain_footprint(chain, least_items);
    if (least_bytes > UINT64_MAX / GBI_BATCHES_PER_DEVICE) {
        return GBI_FAIL(GB_ERROR_LIMIT, "a batch of %" PRIu64 " items is larger than memory",
                        least_items);
    }
    flow->memory_bytes = desc->memory_bytes != 0
                             ? desc->memory_bytes
                             : gbi_max(DEFAULT_MEMORY_BYTES, GBI_BATCHES_PER_DEVICE * least_bytes);
    if (least_bytes > flow->memory_bytes) {
        return REFUSE("a batch of %" PRIu64 " needs %" PRIu64 " bytes, and `memory_bytes` is only "
                      "%" PRIu64,
                      least_items, least_bytes, flow->memory_bytes);
    }
    table->window_items = gbi_chain_items_within(chain, flow->memory_bytes);
    flow->most_items = gbi_chain_most_items(chain);
    return GB_OK;
}

/* Even a run of no items is refused a device that is not there. */
static gb_status check_devices(const gbi_pipeline_flow *flow)
{
    const gbi_chain *chain = &flow->pipeline->chain;
    gbi_scheduler *scheduler = &flow->pipeline->runtime->scheduler;
    for (uint32_t i = 0; i < chain->stage_count; i++) {
        gb_kernel *kernel = chain->stages[i]->kernel;
        gbi_device_set allowed = 0;
        bool may_fall_back = false;
        GBI_TRY(gbi_allowed_devices(scheduler, kernel, &flow->request.target, &allowed,
                                    &may_fall_back));
        allowed |= may_fall_back ? GBI_CPU_BIT : 0;
        if ((allowed & kernel->runnable) == 0) {
            return gbi_explain_unrunnable(scheduler, kernel, &flow->request.target, allowed);
        }
    }
    return GB_OK;
}

static gb_status find_tenant(const gbi_pipeline_flow *flow, gbi_tenant **tenant)
{
    const gbi_target *target = &flow->request.target;
    gbi_owner owner = {0};
    GBI_TRY(gbi_owner_find(&flow->pipeline->runtime->sharing, target->tenant, target->priority,
                           &owner));
    *tenant = owner.tenant;
    return GB_OK;
}

/* A run is refused at its start or not at all: a refusal halfway would waste what it had done. */
static gb_status admit(gbi_pipeline_flow *flow)
{
    gbi_tenant *tenant = NULL;
    GBI_TRY(find_tenant(flow, &tenant));
    if (flow->request.target.tenant != NULL) {
        flow->request.target.tenant = memcpy(flow->tenant, tenant->name, sizeof flow->tenant);
    }
    flow->request.is_paced = true;
    return gbi_tenant_check_queue(tenant);
}

gb_status gbi_pipeline_flow_init(gbi_pipeline_flow *flow, const gb_flow_desc *desc)
{
    gb_flow_desc *given = &flow->desc;
    GBI_TRY(gbi_struct_read(given, sizeof *given, desc, "gb_flow_desc"));
    if (given->flags & GB_LAUNCH_TRANSACTIONAL) {
        return REFUSE("a pipeline cannot be transactional: it delivers results as it goes, and its "
                      "report says how many");
    }
    if (given->flags & ~(uint32_t)GB_LAUNCH_FALLBACK) {
        return REFUSE("gb_flow_desc.flags takes only GB_LAUNCH_FALLBACK");
    }
    if (given->reserved != 0) {
        return REFUSE("gb_flow_desc.reserved is not 0");
    }
    GBI_TRY(gbi_priority_check(given->priority, "gb_flow_desc.priority"));
    const gb_launch_desc each = {.struct_size = sizeof each,
                                 .flags = given->flags,
                                 .device = given->device,
                                 .retry = given->retry,
                                 .tenant = given->tenant,
                                 .priority = given->priority,
                                 .trace = given->trace};
    GBI_TRY(gbi_launch_request_read(&flow->request, &each));
    given->timeout_ns = given->timeout_ns != 0 ? given->timeout_ns : GB_WAIT_FOREVER;
    given->batch_timeout_ns =
        given->batch_timeout_ns != 0 ? given->batch_timeout_ns : GB_WAIT_FOREVER;
    flow->deadline_ns = gbi_deadline_ns(given->timeout_ns);
    GBI_TRY(check_ends(given, &flow->pipeline->chain));
    GBI_TRY(choose_wraps(flow));
    GBI_TRY(set_limits(flow));
    gb_runtime *runtime = flow->pipeline->runtime;
    gbi_enter(runtime);
    const gb_status status = admit(flow);
    return gbi_leave(runtime, status == GB_OK ? check_devices(flow) : status);
}

/* A device is dealt batches if it can run any of the stages; placement finds the others a device.
 * A plan's steps are not known until it is launched, so it is taken to be ready. */
static gb_status find_devices(const gbi_pipeline_flow *flow, gbi_device_set *ready)
{
    const gbi_chain *chain = &flow->pipeline->chain;
    gbi_scheduler *scheduler = &flow->pipeline->runtime->scheduler;
    const gbi_devices *devices = scheduler->devices;
    gbi_device_set able[GB_MAX_STAGES];
    gbi_device_set set = 0;
    for (uint32_t i = 0; i < chain->stage_count; i++) {
        gb_kernel *kernel = chain->stages[i]->kernel;
        bool may_fall_back = false;
        GBI_TRY(gbi_allowed_devices(scheduler, kernel, &flow->request.target, &able[i],
                                    &may_fall_back));
        able[i] &= kernel->runnable & ~kernel->broken;
        set |= able[i] & devices->usable & ~devices->tripped;
    }
    set = gbi_meter_avoid_busy(scheduler->context->meter, set);
    *ready = 0;
    for (gbi_device_set rest = set; rest != 0; rest &= rest - 1) {
        const gb_device *device = devices->all[gbi_first_index(rest)];
        if (gbi_card_route(device->card, set) != device) {
            continue;
        }
        *ready |= device->bit;
        for (uint32_t i = 0; i < chain->stage_count; i++) {
            const gb_kernel *kernel = chain->stages[i]->kernel;
            if (kernel->plan == NULL && (able[i] & ~kernel->loaded & device->bit)) {
                gbi_load_when_worthwhile(scheduler, kernel->programs[device->index]);
                *ready &= ~device->bit;
            }
        }
    }
    return GB_OK;
}

gb_status gbi_pipeline_flow_survey(gbi_pipeline_flow *flow)
{
    gb_pipeline *pipeline = flow->pipeline;
    gbi_table *table = &flow->table;
    gbi_tenant *tenant = NULL;
    GBI_TRY(find_tenant(flow, &tenant));
    GBI_TRY(find_devices(flow, &table->devices));
    uint64_t most_items = flow->most_items;
    if (tenant->memory_quota_bytes != 0 && table->batch_items == 0) {
        const uint64_t room_bytes = tenant->memory_quota_bytes / (GBI_BATCHES_PER_DEVICE + 1);
        most_items =
            gbi_min(most_items, gbi_max(gbi_chain_items_within(&pipeline->chain, room_bytes), 1));
    }
    table->window_batches = WINDOW_BATCHES;
    pipeline->dealer.paces[GBI_ANYWHERE].most_items = most_items;
    for (gbi_device_set rest = table->devices; rest != 0; rest &= rest - 1) {
        const gb_device *device = pipeline->runtime->devices.all[gbi_first_index(rest)];
        gbi_pace *pace = &pipeline->dealer.paces[device->index];
        const uint64_t room_bytes =
            gbi_min(device->node->budget->limit_bytes / (GBI_BATCHES_PER_DEVICE + 1),
                    gbi_node_max_buffer_bytes(device->node));
        pace->rating = device->speeds.operations_per_ns;
        pace->most_items = most_items;
        if (!gbi_is_cpu(device) && room_bytes < flow->memory_bytes && table->batch_items == 0) {
            pace->most_items =
                gbi_min(pace->most_items, gbi_chain_items_within(&pipeline->chain, room_bytes));
        }
        table->window_batches += WINDOW_BATCHES_PER_DEVICE;
    }
    if (tenant->max_queued != 0) {
        table->window_batches = (uint32_t)gbi_min(
            table->window_batches, gbi_max(tenant->max_queued / pipeline->chain.stage_count, 1));
    }
    return GB_OK;
}
