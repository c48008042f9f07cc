/* Copies a runtime's counters and levels into rows. */
#include "telemetry/metrics/census.h"

#include "device/load/meter.h"
#include "schedule/scheduler.h"
#include "telemetry/stall/detector.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define ROW_BYTES(name, type) sizeof(type),
static const size_t row_bytes[] = {GBI_TABLE_LIST(ROW_BYTES)};

#define ADD(census, table, ...)                                                                    \
    add(&(census)->tables[GBI_##table##_TABLE], (gbi_row){{__VA_ARGS__}})

/* The table has room. The rest of the row is zeros. */
static void *add(gbi_table *table, gbi_row labels)
{
    gbi_row *row = gbi_table_row(table, table->count++);
    *row = labels;
    return row;
}

/* Makes room in each table for which `most` is not 0. */
static gb_status reserve(gbi_census *census, const size_t most[GBI_TABLE_COUNT])
{
    for (size_t i = 0; i < GBI_TABLE_COUNT; i++) {
        if (most[i] == 0) {
            continue;
        }
        census->tables[i] = (gbi_table){calloc(most[i], row_bytes[i]), row_bytes[i], 0};
        if (census->tables[i].rows == NULL) {
            return GBI_NO_MEMORY();
        }
    }
    return GB_OK;
}

static const char *own_name(const char *name)
{
    return name[0] != '\0' ? name : NULL;
}

static void count_runtime(gbi_census *census, const gbi_scheduler *scheduler,
                          const gbi_tracer *tracer)
{
    const gbi_counters *counters = &scheduler->context->counters;
    const gbi_journal *journal = &scheduler->memory->journal;
    gbi_runtime_row *row = ADD(census, RUNTIME, {0});
    row->pending = scheduler->pending_count;
    row->max_pending = scheduler->context->policy->placement.max_pending;
    row->pushed_back = scheduler->pushed_back;
    row->transfer_retries = counters->transfer_retries;
    row->rebuilds = counters->rebuilds;
    row->journal_bytes = journal->log_bytes + journal->checkpoint_bytes;
    row->stalls = scheduler->context->stalls->stall_count;
    row->recorded_spans = tracer->spans.recorded;
    row->dropped_spans = tracer->spans.dropped;
    row->unwritten_spans = tracer->unwritten;
    row->undelivered_spans = tracer->undelivered;

    gbi_plain_row *plain = ADD(census, BUILD, {"version", gb_version()});
    plain->value = 1;
    for (int status = GB_ERROR_INVALID_ARGUMENT; status < GBI_STATUS_COUNT; status++) {
        plain = ADD(census, STATUS, {"status", gb_status_name((gb_status)status)});
        plain->value = counters->failures[status];
    }
}

static void count_device(gbi_census *census, const gbi_devices *devices, const gb_device *device)
{
    gbi_plain_row *identity =
        ADD(census, IDENTITY, {"device", device->selector}, {"backend", device->backend->name},
            {"name", device->desc.name}, {"driver_version", device->desc.driver_version},
            {"uuid", device->uuid}, {"pci", device->pci});
    identity->value = 1;

    gbi_device_row *row = ADD(census, DEVICE, {"device", device->selector});
    row->is_usable = (devices->usable & device->bit) != 0;
    row->is_in_health[device->health] = 1;
    row->launches = device->launches;
    row->errors = device->errors;
    row->faults = device->faults;
    row->error_rate = device->error_rate;
    row->uploaded_bytes = device->node->uploaded_bytes;
    row->downloaded_bytes = device->node->downloaded_bytes;
    row->counters = device->counters;
    row->pool = gbi_node_stats(device->node);
}

static void count_card(gbi_census *census, const gbi_card *card)
{
    const gb_device *device = card->routes;
    const gbi_gauge *gauge = &device->context->meter->gauges[card->index];
    const gbi_reading reading = gauge->is_current ? gauge->reading : GBI_UNKNOWN_READING;
    gbi_card_row *row = ADD(census, CARD, {"device", device->selector});
    row->queue_depth = card->queue_depth;
    row->backlog_ns = card->backlog_ns;
    row->memory_bytes = device->desc.memory_bytes;
    row->pool_limit_bytes = device->node->budget->limit_bytes;
    row->load = reading.total;
    row->outside_load = gauge->is_current ? gauge->judgement.outside : GB_LOAD_UNKNOWN;
    row->used_memory_bytes = (double)reading.used_memory_bytes;
    row->temperature_celsius = reading.temperature_celsius;
    row->power_watts = reading.power_watts;
}

static void count_id(gbi_census *census, const gbi_id_counters *id)
{
    const gb_metric_label label = {"kernel", own_name(id->record.name)};
    gbi_plain_row *unstarted = ADD(census, ID, label);
    unstarted->value = id->unstarted;
    if (id->plans != 0) {
        gbi_plan_row *row = ADD(census, PLAN, label);
        row->launches = id->plans;
        row->failures = id->failed_plans;
        row->whole = id->whole_plans;
    }
}

static void count_kernels(gbi_census *census, const gbi_counters *counters)
{
    GBI_LIST_EACH (link, &counters->kernels) {
        const gbi_kernel_counters *kernel = GBI_CONTAINER(link, gbi_kernel_counters, link);
        gbi_kernel_row *row = ADD(census, KERNEL, {"kernel", own_name(kernel->id)},
                                  {"device", kernel->device->selector});
        row->counters = *kernel;
    }
    GBI_EACH_RECORD (const gbi_id_counters, id, &counters->ids) {
        count_id(census, id);
    }
    if (counters->has_other_ids) {
        count_id(census, &counters->other_ids);
    }
}

static void add_tenant_name(gbi_census *census, const gbi_devices *devices,
                            const gbi_tenant_counters *counters)
{
    const gb_metric_label label = {"tenant", own_name(counters->record.name)};
    gbi_tenant_row *row = ADD(census, TENANT, label);
    row->counters = *counters;
    row->weight = row->memory_quota_bytes = row->max_queued = GB_LOAD_UNKNOWN;
    for (uint32_t i = 0; i < devices->card_count; i++) {
        ADD(census, HOLDING, label, {"device", devices->cards[i].routes->selector});
    }
}

static double limit_of(uint64_t setting)
{
    return setting != 0 ? (double)setting : GB_LOAD_UNKNOWN;
}

static void add_tenant(gbi_census *census, uint32_t card_count, const gbi_tenant *tenant)
{
    const gbi_table *table = &census->tables[GBI_TENANT_TABLE];
    const bool has_name = own_name(tenant->counters->record.name) != NULL;
    const size_t index = has_name ? tenant->counters->record.index : table->count - 1;
    gbi_tenant_row *row = gbi_table_row(table, index);
    row->counters.device_ns += tenant->device_ns;
    row->counters.launches += tenant->launches;
    row->counters.refusals += tenant->refusals;
    row->queued += tenant->queued;
    if (has_name && !tenant->is_removed) {
        row->weight = tenant->weight;
        row->memory_quota_bytes = limit_of(tenant->memory_quota_bytes);
        row->max_queued = limit_of(tenant->max_queued);
    }
    gbi_plain_row *holdings = gbi_table_row(&census->tables[GBI_HOLDING_TABLE], index * card_count);
    for (uint32_t i = 0; i < card_count; i++) {
        holdings[i].value += tenant->held_bytes[i];
    }
}

static void count_tenants(gbi_census *census, const gbi_scheduler *scheduler)
{
    const gbi_counters *counters = &scheduler->context->counters;
    GBI_EACH_RECORD (const gbi_tenant_counters, named, &counters->tenants) {
        add_tenant_name(census, scheduler->devices, named);
    }
    if (counters->has_other_tenants) {
        add_tenant_name(census, scheduler->devices, &counters->other_tenants);
    }
    GBI_LIST_EACH (link, &scheduler->sharing->tenants) {
        add_tenant(census, scheduler->devices->card_count, GBI_CONTAINER(link, gbi_tenant, link));
    }
}

static gb_status count_all_but_rings(gbi_census *census, const gbi_scheduler *scheduler,
                                     const gbi_tracer *tracer)
{
    const gbi_counters *counters = &scheduler->context->counters;
    const gbi_devices *devices = scheduler->devices;
    const size_t tenant_count = counters->tenants.count + 1;
    const size_t most[GBI_TABLE_COUNT] = {[GBI_RUNTIME_TABLE] = 1,
                                          [GBI_BUILD_TABLE] = 1,
                                          [GBI_STATUS_TABLE] = GBI_STATUS_COUNT,
                                          [GBI_IDENTITY_TABLE] = devices->count,
                                          [GBI_DEVICE_TABLE] = devices->count,
                                          [GBI_CARD_TABLE] = devices->card_count,
                                          [GBI_KERNEL_TABLE] = counters->kernel_count,
                                          [GBI_ID_TABLE] = counters->ids.count + 1,
                                          [GBI_PLAN_TABLE] = counters->ids.count + 1,
                                          [GBI_TENANT_TABLE] = tenant_count,
                                          [GBI_HOLDING_TABLE] = tenant_count * devices->card_count};
    GBI_TRY(reserve(census, most));
    count_runtime(census, scheduler, tracer);
    for (uint32_t i = 0; i < devices->count; i++) {
        count_device(census, devices, devices->all[i]);
    }
    for (uint32_t i = 0; i < devices->card_count; i++) {
        count_card(census, &devices->cards[i]);
    }
    count_kernels(census, counters);
    /* Until then nothing is charged to anyone. */
    if (scheduler->sharing->is_on) {
        count_tenants(census, scheduler);
    }
    return GB_OK;
}

static void count_ring(gbi_census *census, const gbi_ring_totals *totals)
{
    const gb_metric_label type = {"type", own_name(totals->record.name)};
    gbi_ring_row *row = ADD(census, RING, type, {"ring", NULL});
    row->totals = *totals;
    if (type.value == NULL) {
        return;
    }
    snprintf(row->number, sizeof row->number, "%" PRIu32, totals->number);
    row->row.labels[1].value = row->number;
    if (totals->device != NULL) {
        gbi_plain_row *place = ADD(census, RING_PLACE, type, {"ring", row->number},
                                   {"device", totals->device->selector});
        place->value = 1;
    }
}

static gb_status count_rings(gbi_census *census, gbi_rings *rings)
{
    const size_t most[GBI_TABLE_COUNT] = {
        [GBI_RING_TABLE] = rings->totals.count + 1, [GBI_RING_PLACE_TABLE] = rings->totals.count};
    GBI_TRY(reserve(census, most));
    gbi_ring_totals_update(rings);
    GBI_EACH_RECORD (const gbi_ring_totals, totals, &rings->totals) {
        count_ring(census, totals);
    }
    if (rings->other_totals.created != 0) {
        count_ring(census, &rings->other_totals);
    }
    return GB_OK;
}

gb_status gbi_census_take(gbi_census *census, gbi_scheduler *scheduler, gbi_rings *rings,
                          const gbi_tracer *tracer)
{
    gbi_lock(&scheduler->context->lock);
    gb_status status = count_all_but_rings(census, scheduler, tracer);
    gbi_unlock(&scheduler->context->lock);
    if (status == GB_OK) {
        gbi_lock(&rings->lock);
        status = count_rings(census, rings);
        gbi_unlock(&rings->lock);
    }
    return status;
}

void gbi_census_finish(gbi_census *census)
{
    for (size_t i = 0; i < GBI_TABLE_COUNT; i++) {
        free(census->tables[i].rows);
    }
}
