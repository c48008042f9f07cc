/* Decides, on first use, whose code multiplies matrices on a device: a library's or ours. */
#include "kernels/matrix/provider.h"

#include "device/devices.h"
#include "kernels/matrix/matrix.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static gb_status do_without(gbi_provider *provider, const char *reason)
{
    provider->cblas.sgemm = NULL;
    snprintf(provider->sentence, sizeof provider->sentence, GBI_OWN_KERNEL ", since %s", reason);
    gbi_forget_error();
    return GB_OK;
}

bool gbi_provider_is_named(const gb_device *device)
{
    return strcmp(device->context->policy->blas, "auto") != 0;
}

static gb_status choose_for_cpu(gbi_provider *provider, const gb_device *device)
{
    const gbi_context *context = device->context;
    const char *wanted = context->policy->blas;
    const uint32_t threads = device->desc.compute_units;
    if (gbi_provider_is_named(device)) {
        const gb_status status =
            gbi_cblas_open(&provider->cblas, wanted, threads, &context->thread_model);
        if (status == GB_ERROR_NOT_FOUND) {
            snprintf(provider->sentence, sizeof provider->sentence, "%s", gb_last_error());
            return GBI_FAIL(status,
                            "sgemm cannot use the library that the policy's `blas` names: %s",
                            provider->sentence);
        }
        if (status == GB_ERROR_FORKED) {
            return do_without(provider, gb_last_error());
        }
        GBI_TRY(status);
    } else if (context->policy->cpu.vector != GBI_VECTOR_AUTO) {
        return do_without(provider, "a library would not keep to `cpu.vector`");
    } else if (threads == 1) {
        return do_without(provider, "the CPU has one thread, and a library would start more");
    } else if (gbi_cblas_find(&provider->cblas, threads, &context->thread_model) != GB_OK) {
        return do_without(provider, gb_last_error());
    }
    snprintf(provider->sentence, sizeof provider->sentence, "%s", provider->cblas.name);
    return GB_OK;
}

static gb_status choose_for_cuda(gbi_provider *provider)
{
    if (gbi_cublas_open(&provider->cublas) != GB_OK) {
        return do_without(provider, gb_last_error());
    }
    snprintf(provider->sentence, sizeof provider->sentence, "%s",
             gbi_cublas_name(provider->cublas));
    return GB_OK;
}

static void destroy(gbi_provider *provider, bool has_lost_card)
{
    if (provider != NULL) {
        gbi_cublas_close(provider->cublas, has_lost_card);
        free(provider);
    }
}

gb_status gbi_provider_for(const gbi_library *library, gb_device *device,
                           const gbi_provider **provider)
{
    static const gbi_provider none = {.sentence = GBI_OWN_KERNEL};
    static const gbi_provider off = {.sentence =
                                         GBI_OWN_KERNEL ", since the policy's `blas` is off"};
    const bool is_cpu = strcmp(device->backend->name, "cpu") == 0;
    if (!is_cpu && strcmp(device->backend->name, "cuda") != 0) {
        *provider = &none;
        return GB_OK;
    }
    const char *wanted = device->context->policy->blas;
    if (strcmp(wanted, "off") == 0 || wanted[0] == '\0') {
        *provider = &off;
        return GB_OK;
    }
    gbi_providers *providers = gbi_family_state(library, &gbi_matrix_family);
    _Atomic(gbi_provider *) *slot = is_cpu ? &providers->cpu : &providers->cuda;
    gbi_provider *known = atomic_load_explicit(slot, memory_order_acquire);
    if (known == NULL) {
        gbi_provider *made = calloc(1, sizeof *made);
        if (made == NULL) {
            return GBI_NO_MEMORY();
        }
        made->devices = device->backend->devices;
        const gb_status status = is_cpu ? choose_for_cpu(made, device) : choose_for_cuda(made);
        if (status == GB_OK && atomic_compare_exchange_strong(slot, &known, made)) {
            known = made;
        } else {
            destroy(made, false); /* it failed, or another thread was first */
            GBI_TRY(status);
        }
    }
    *provider = known;
    return GB_OK;
}

static bool has_lost_card(const gbi_devices *devices)
{
    for (uint32_t i = 0; i < devices->count; i++) {
        const gb_health health = devices->all[i]->health;
        if ((health == GB_HEALTH_LOST || health == GB_HEALTH_RETIRED) &&
            !gbi_is_remote(devices->all[i])) {
            return true;
        }
    }
    return false;
}

void gbi_providers_finish(void *state)
{
    gbi_providers *providers = state;
    gbi_provider *cuda = atomic_load(&providers->cuda);
    destroy(cuda, cuda != NULL && has_lost_card(cuda->devices));
    destroy(atomic_load(&providers->cpu), false);
}
