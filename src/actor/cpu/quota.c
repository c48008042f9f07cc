/* Counts a CPU shard's table toward its tenant's memory quota. */
#include "actor/cpu/shard.h"

#include "memory/quota.h"

#define STEP_BYTES (16 * GBI_KIB)

/* The most that an actor has of the buckets. */
#define BUCKET_BYTES 12

gb_status gbi_shard_pay_for_actor(gbi_cpu_shard *shard)
{
    const gbi_actor_table *table = &shard->table;
    const uint64_t actor_bytes = (table->slab_bytes >> table->slab_shift) + BUCKET_BYTES;
    const uint64_t needed_bytes = (table->count + UINT64_C(1)) * actor_bytes;
    if (!gbi_seat_is_needed(&shard->seat) || needed_bytes <= shard->paid_bytes) {
        return GB_OK;
    }
    const gb_device *cpu = shard->engine->base.device;
    const uint64_t more_bytes = gbi_align_up(needed_bytes, STEP_BYTES) - shard->paid_bytes;
    gbi_lock(&cpu->context->lock);
    const gb_status status = gbi_quota_reserve(shard->seat.owner.tenant, cpu->node, more_bytes);
    gbi_unlock(&cpu->context->lock);
    shard->paid_bytes += status == GB_OK ? more_bytes : 0;
    return status;
}

void gbi_shard_refund(gbi_cpu_shard *shard)
{
    if (shard->paid_bytes == 0) {
        return;
    }
    gbi_scheduler *scheduler = shard->engine->settings.scheduler;
    gbi_lock(&scheduler->context->lock);
    gbi_tenant_refund(shard->seat.owner.tenant, shard->seat.card, shard->paid_bytes);
    gbi_settle(scheduler, NULL);
    gbi_unlock(&scheduler->context->lock);
    shard->paid_bytes = 0;
}
