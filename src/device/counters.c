/* Finds the record in which something is counted. */
#include "device/device.h"

#include <stdlib.h>

void gbi_counters_init(gbi_counters *counters, uint64_t max_names)
{
    counters->max_names = max_names;
    counters->other_ids.record.name = "";
    counters->other_tenants.record.name = "";
}

void gbi_counters_finish(gbi_counters *counters)
{
    for (gbi_link *link; (link = gbi_list_pop(&counters->kernels)) != NULL;) {
        gbi_kernel_counters *kernel = GBI_CONTAINER(link, gbi_kernel_counters, link);
        if (kernel != &kernel->device->other_kernels) {
            free(kernel);
        }
    }
    gbi_register_finish(&counters->ids);
    gbi_register_finish(&counters->tenants);
}

gbi_id_counters *gbi_counters_of_id(gbi_counters *counters, const char *id)
{
    gbi_id_counters *own = gbi_register_claim(&counters->ids, id, sizeof *own, counters->max_names);
    counters->has_other_ids |= own == NULL;
    return own != NULL ? own : &counters->other_ids;
}

gbi_tenant_counters *gbi_counters_of_tenant(gbi_counters *counters, const char *name)
{
    gbi_tenant_counters *own =
        gbi_register_claim(&counters->tenants, name, sizeof *own, counters->max_names);
    counters->has_other_tenants |= own == NULL;
    return own != NULL ? own : &counters->other_tenants;
}

gbi_kernel_counters *gbi_counters_add_device(gbi_id_counters *id, gb_device *device)
{
    gbi_counters *counters = &device->context->counters;
    gbi_kernel_counters *own = id != &counters->other_ids ? calloc(1, sizeof *own) : NULL;
    gbi_kernel_counters *kernel = own != NULL ? own : &device->other_kernels;
    if (kernel->device == NULL) {
        kernel->id = own != NULL ? id->record.name : "";
        kernel->device = device;
        gbi_list_append(&counters->kernels, &kernel->link);
        counters->kernel_count++;
    }
    return id->on[device->index] = kernel;
}
