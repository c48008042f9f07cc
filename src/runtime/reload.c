/* The public functions that read and replace the policy of a running runtime. */
#include "runtime/runtime.h"

#include "memory/quota.h"
#include "memory/room.h"
#include "telemetry/stall/detector.h"

#include <string.h>

gb_status gb_runtime_get_policy(gb_runtime *runtime, gb_policy **policy)
{
    GBI_CLEAR_RESULT(policy);
    GBI_CHECK_RUNTIME(runtime);
    gbi_enter(runtime);
    return gbi_leave(runtime, gbi_policy_copy(runtime->context.policy, policy));
}

/* It looks for plugins' files, so it runs unlocked. A backend's name never changes. */
static gb_status check_backends(const gbi_devices *devices, const gb_policy *next)
{
    const size_t count = gb_backend_count(gbi_runtime_of(devices->context));
    const char **names = calloc(count + 1, sizeof *names);
    if (names == NULL) {
        return GBI_NO_MEMORY();
    }
    for (size_t i = 0; i < count; i++) {
        names[i] = devices->backends[i].name;
    }
    const gb_status status = gbi_policy_check_backends(next, names, count);
    free((void *)names);
    return status;
}

/* A level from gb_log_set_level lasts until the policy's own for that component changes. */
static void update_log_levels(gbi_context *context, const gb_policy *old)
{
    gb_log_level before[GBI_COMPONENT_COUNT];
    gb_log_level after[GBI_COMPONENT_COUNT];
    gbi_policy_log_levels(old, before);
    gbi_policy_log_levels(context->policy, after);
    for (size_t i = 0; i < GBI_COMPONENT_COUNT; i++) {
        if (after[i] != before[i]) {
            gbi_logger_set_level(&context->logger, gbi_component_names[i], after[i]);
        }
    }
}

/* All of this happens in one hold of the lock. `next` is left with the old values. */
static void put_in_force(gb_runtime *runtime, gb_policy *next)
{
    gbi_context *context = &runtime->context;
    gbi_devices *devices = &runtime->devices;
    gbi_policy_exchange(context->policy, next);
    update_log_levels(context, next);
    gbi_devices_admit(devices); /* its new epoch has each kernel look for its rule again */
    gbi_sharing_follow_policy(&runtime->sharing);
    gbi_sequences_drop_scripts(runtime);
    for (uint32_t i = 0; i < devices->count; i++) {
        gbi_node_set_limit(devices->all[i]->node);
        devices->all[i]->node->budget->has_loosened = true;
    }
    if (context->policy->health.probe_interval_ns != next->health.probe_interval_ns) {
        gbi_monitor_replan(&runtime->monitor);
    }
    gbi_stalls_follow_policy(context->stalls);
    gbi_meter_follow_policy(&runtime->meter);
    gbi_warmth_follow_policy(&runtime->warmth);
    gbi_settle(&runtime->scheduler, NULL);
    gbi_condition_wake_all(&runtime->scheduler.changed);
    gbi_log(&context->logger, GBI_LOG_RUNTIME, GB_LOG_INFO, "a new policy is in force%s%s",
            context->policy->origin != NULL ? ", from " : "",
            context->policy->origin != NULL ? context->policy->origin : "");
}

/* A card that is no longer used may keep nothing. It may unlock. */
static void give_memory_back(gb_runtime *runtime)
{
    gbi_devices *devices = &runtime->devices;
    gbi_quota_enforce_all(&runtime->sharing);
    gbi_settle(&runtime->scheduler, NULL);
    for (uint32_t i = 0; i < devices->card_count; i++) {
        const gbi_card *card = &devices->cards[i];
        gbi_node *node = card->routes->node;
        const uint64_t max_bytes =
            gbi_card_route(card, devices->usable) != NULL ? node->budget->limit_bytes : 0;
        if (!node->is_host && card->routes->loss == NULL && node->budget->held_bytes > max_bytes) {
            gbi_room_shrink(node, max_bytes);
            gbi_settle(&runtime->scheduler, NULL);
        }
    }
}

/* Takes `next` over. */
static gb_status replace(gb_runtime *runtime, gb_policy *next)
{
    gb_status status = gbi_policy_check_change(runtime->context.policy, next);
    status = status == GB_OK ? check_backends(&runtime->devices, next) : status;
    if (status == GB_OK) {
        gbi_enter(runtime);
        status = gbi_tenancy_follow(&runtime->sharing, next);
        if (status == GB_OK) {
            put_in_force(runtime, next);
            give_memory_back(runtime);
        }
        gbi_leave(runtime, GB_OK);
    }
    if (status == GB_OK) {
        gbi_remembered_read(&runtime->remembered);
        gbi_tracer_follow_policy(&runtime->tracer);
    }
    gb_policy_destroy(next);
    return status;
}

gb_status gb_runtime_set_policy(gb_runtime *runtime, const gb_policy *policy)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(policy);
    gb_policy *next = NULL;
    GBI_TRY(gbi_policy_copy(policy, &next));
    return replace(runtime, next);
}

/* With the lock held. */
static gb_status copy_own_path(const gb_policy *policy, char **path)
{
    if (policy->file == NULL) {
        return GBI_FAIL(GB_ERROR_NOT_FOUND,
                        "the policy in force did not come from a regular file, or was changed by "
                        "gb_policy_set after it did; give a path, or use gb_runtime_set_policy");
    }
    *path = strdup(policy->file);
    return *path != NULL ? GB_OK : GBI_NO_MEMORY();
}

gb_status gb_runtime_reload_policy(gb_runtime *runtime, const char *path)
{
    GBI_CHECK_RUNTIME(runtime);
    char *own_path = NULL;
    if (path == NULL) {
        gbi_enter(runtime);
        GBI_TRY(gbi_leave(runtime, copy_own_path(runtime->context.policy, &own_path)));
    }
    gb_policy *next = NULL;
    const gb_status status = gbi_policy_load(path != NULL ? path : own_path, false, &next);
    free(own_path);
    return status == GB_OK ? replace(runtime, next) : status;
}
