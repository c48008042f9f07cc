/* Chooses how many shards a ring has on a device, and the sizes of what they share with the host.
 */
#include "actor/device/grid_parts.h"
#include "actor/roster.h"
#include "actor/type/loop.h"

#include <string.h>

enum {
    /* Two groups a unit hide each other's waits, and leave most of the device to launches. */
    GROUPS_PER_UNIT = 2,
    LEAST_GPU_SHARDS = 32, /* Vulkan counts the units of only some GPUs */
    MOST_GPU_SHARDS = 256,
    /* lavapipe runs this many work items as one vector, so each of them is made a shard. */
    LAVAPIPE_LANES = 8,
    LAVAPIPE_SHARDS = 32,

    INBOX_SLOTS_IN_ALL = 131072,
    MOST_PARCELS = 16384,
    LEAST_PARCELS = 4,
    MOST_OUTBOX_SHIFT = 24, /* a tag's lap has the other 8 bits of a position */
    LINE_BYTES = 128
};

#define INBOXES_BYTES (8 * GBI_MIB)
#define OUTBOXES_BYTES (8 * GBI_MIB)
#define PARCELS_BYTES (GBI_MIB / 2)

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return gbi_max(least, gbi_min(value, most));
}

static bool is_lavapipe(const gb_device_info *device)
{
    return device->kind == GB_DEVICE_SOFTWARE && strcmp(device->backend, "vulkan") == 0;
}

static uint32_t fan_out(const gbi_actor_type *type, uint32_t shard_count)
{
    return type->habits & GBI_HABIT_BROADCASTS ? shard_count : 1;
}

/* The most that one record can put in an outbox: a birth, a death, an excess of sends, an answer or
 * its own dead letter, and each send as a spill. */
static uint32_t most_units(const gbi_actor_type *type, uint32_t shard_count)
{
    const uint32_t own_bytes = (uint32_t)gbi_max(type->max_message_bytes, type->max_reply_bytes);
    return 3 + GBI_LETTER_UNITS(own_bytes) +
           type->max_sends * GBI_LETTER_UNITS(type->max_send_bytes) * fan_out(type, shard_count);
}

static uint32_t usual_shard_count(const gbi_grid *grid, const gb_device_info *device)
{
    uint64_t count =
        clamp((uint64_t)device->compute_units * GROUPS_PER_UNIT, LEAST_GPU_SHARDS, MOST_GPU_SHARDS);
    if (is_lavapipe(device)) {
        count = LAVAPIPE_SHARDS;
    } else if (device->kind == GB_DEVICE_SOFTWARE) {
        /* Each resident shard keeps a core spinning. */
        count = clamp(device->compute_units / (grid->is_resident ? 4 : 1), 1, 16);
    } else if (grid->is_resident) {
        count = clamp((uint64_t)device->compute_units * GROUPS_PER_UNIT, 1, count);
    }
    /* Fewer shards that can each run a fair round beat many that wait for room. */
    const uint64_t fair_round = clamp(grid->shape.block_size, 2, 32);
    while (count > 1 &&
           count * fair_round * most_units(grid->type, (uint32_t)count) * GBI_UNIT_BYTES >
               OUTBOXES_BYTES) {
        count /= 2;
    }
    return (uint32_t)count;
}

static gb_status choose_groups(gbi_grid *grid, const gb_device_info *device)
{
    const gbi_ring_settings *settings = grid->settings;
    gbi_grid_shape *shape = &grid->shape;
    const uint32_t most_block_size = (uint32_t)gbi_min(GBI_MAX_BLOCK_SIZE, device->max_local_size);
    if (settings->block_size > most_block_size) {
        return GBI_FAIL(GB_ERROR_UNSUPPORTED, "a ring's block size on %s is at most %u, not %u",
                        device->selector, most_block_size, settings->block_size);
    }
    shape->block_size = settings->block_size != 0 ? settings->block_size
                        : device->kind == GB_DEVICE_SOFTWARE
                            ? 1
                            : (uint32_t)gbi_min(GBI_CUDA_BLOCK_SIZE, most_block_size);
    shape->shard_count =
        settings->grid_size != 0 ? settings->grid_size : usual_shard_count(grid, device);
    shape->local_size = shape->block_size;
    shape->group_count = shape->shard_count;
    if (shape->block_size == 1 && is_lavapipe(device) && shape->shard_count % LAVAPIPE_LANES == 0) {
        shape->local_size = LAVAPIPE_LANES;
        shape->group_count /= LAVAPIPE_LANES;
    }
    return GB_OK;
}

static void choose_inboxes(gbi_grid *grid)
{
    gbi_grid_shape *shape = &grid->shape;
    shape->inbox_stride_bytes = GBI_SLOT_BYTES(grid->type->max_message_bytes);
    const uint64_t slots = gbi_min(INBOX_SLOTS_IN_ALL, INBOXES_BYTES / shape->inbox_stride_bytes);
    const uint64_t usual = gbi_power_of_two_from(
        clamp(slots / shape->shard_count, 64, grid->is_resident ? 4096 : 16384));
    const uint32_t asked = grid->settings->queue_capacity;
    shape->inbox_capacity = asked != 0 ? asked : (uint32_t)usual;
    grid->least_mail_capacity = !gbi_ring_has_mail(grid->settings) ? 1
                                : asked != 0                       ? asked
                                                                   : (uint32_t)gbi_min(usual, 512);
}

/* An outbox should take an inbox of asks and a round more. It must take one record's worst with a
 * quarter to spare, which the host may have read without saying so. */
static gb_status choose_outboxes(gbi_grid *grid)
{
    const gbi_grid_shape *shape = &grid->shape;
    const uint64_t most = most_units(grid->type, shape->shard_count);
    const uint64_t wanted =
        (uint64_t)shape->inbox_capacity * GBI_ANSWER_UNITS(grid->type->max_reply_bytes) +
        most * shape->block_size;
    uint64_t capacity = gbi_power_of_two_from(wanted);
    while (capacity * GBI_UNIT_BYTES * shape->shard_count > OUTBOXES_BYTES) {
        capacity /= 2;
    }
    capacity = gbi_max(capacity, gbi_power_of_two_from(2 * most));
    grid->args.most_units = (uint32_t)most;
    grid->args.outbox_shift = (uint32_t)__builtin_ctzll(capacity);
    if (grid->args.outbox_shift > MOST_OUTBOX_SHIFT ||
        capacity * GBI_UNIT_BYTES * shape->shard_count > grid->max_area_bytes) {
        return GBI_FAIL(GB_ERROR_UNSUPPORTED,
                        "a grid of %u has no room for what one handler of `%s` may send; use a "
                        "smaller grid, or fewer sends",
                        shape->shard_count, grid->type->id);
    }
    return GB_OK;
}

/* How often the loop's own loops may turn for a handler's message, reply and sends, with the checks
 * that follow them. */
static uint64_t turns_of_a_call(const gbi_grid *grid)
{
    enum { SEARCH = 36, DELIVERY = 12 };
    const gbi_actor_type *type = grid->type;
    const uint64_t routing = (type->habits & GBI_HABIT_TELLS_NEXT ? SEARCH : 0U) +
                             (type->habits & GBI_HABIT_TELLS_KEY ? GBI_KEY_PROBES * SEARCH : 0U);
    const uint64_t send = routing + (uint64_t)fan_out(type, grid->shape.shard_count) *
                                        (DELIVERY + type->max_send_bytes / 4);
    return (type->max_message_bytes + type->max_reply_bytes) / 4 + type->max_sends * send;
}

/* lavapipe cuts a dispatch's loops short once they have used up an allowance of turns. */
static void limit_turns(gbi_grid *grid)
{
    enum { ALLOWANCE = 65535, PLAIN_MESSAGE = 12, RECORD = 64, SHARES = 4 };
    const gbi_actor_type *type = grid->type;
    const uint64_t call = turns_of_a_call(grid);
    const uint64_t record = RECORD + type->state_bytes / 8 + call;
    /* With mail, every other round may find nothing. One round may come on top of the rest. */
    const uint64_t round =
        record * grid->shape.block_size * (type->habits & GBI_HABIT_TELLS ? 2 : 1);
    const uint64_t spare = ALLOWANCE - gbi_min(round, ALLOWANCE);
    uint64_t rounds = gbi_max(1, spare / round);
    uint64_t plain = gbi_max(1, spare / (PLAIN_MESSAGE + call));
    if (type->habits & GBI_HABIT_LOOPS) {
        /* Nothing is known of the handlers' own, so a few calls share it all. */
        plain = rounds = gbi_min(rounds, gbi_divide_up(SHARES, grid->shape.block_size));
    }
    grid->args.most_rounds = (uint32_t)rounds;
    grid->args.most_plain = (uint32_t)plain;
}

static void limit_launches(gbi_grid *grid, const gb_device_info *device)
{
    gbi_loop_args *args = &grid->args;
    if (grid->is_resident) {
        /* Some seconds of empty rounds. */
        args->most_rounds = device->kind == GB_DEVICE_SOFTWARE ? 1U << 27 : 1U << 21;
    } else if (is_lavapipe(device)) {
        limit_turns(grid);
    } else {
        /* A batch must end before a driver's watchdog ends it. */
        args->most_rounds = (grid->type->habits & GBI_HABIT_LOOPS ? 32U : 256U) *
                            (grid->shape.block_size == 1 ? 64 : 1);
        args->most_plain = args->most_rounds;
    }
}

static uint64_t set_aside(uint64_t *end, uint64_t size_bytes)
{
    const uint64_t offset = *end;
    *end = gbi_align_up(offset + size_bytes, LINE_BYTES);
    return offset;
}

static void lay_out_shared_area(gbi_grid *grid)
{
    gbi_grid_shape *shape = &grid->shape;
    gbi_loop_args *args = &grid->args;
    const uint64_t shards = shape->shard_count;
    const uint64_t parcel_bytes = GBI_PARCEL_BYTES(grid->type->state_bytes);
    grid->parcel_count =
        (uint32_t)clamp(PARCELS_BYTES / gbi_max(parcel_bytes, 1), LEAST_PARCELS, MOST_PARCELS);
    uint64_t end = 0;
    set_aside(&end, shards * sizeof(gbi_orders));
    args->inboxes_offset =
        set_aside(&end, shards * ((uint64_t)shape->inbox_capacity * shape->inbox_stride_bytes +
                                  GBI_SKEW_BYTES));
    args->parcels_in_offset = set_aside(&end, grid->parcel_count * parcel_bytes);
    shape->inbound_bytes = end;
    args->statuses_offset = set_aside(&end, shards * sizeof(gbi_shard_status));
    args->outboxes_offset = set_aside(
        &end, shards * (((uint64_t)GBI_UNIT_BYTES << args->outbox_shift) + GBI_SKEW_BYTES));
    args->parcels_out_offset = set_aside(&end, grid->parcel_count * parcel_bytes);
    shape->shared_bytes = end;
}

gb_status gbi_grid_choose_shape(gbi_grid *grid, const gb_device_info *device)
{
    grid->max_area_bytes = device->max_buffer_bytes;
    GBI_TRY(choose_groups(grid, device));
    choose_inboxes(grid);
    GBI_TRY(choose_outboxes(grid));
    lay_out_shared_area(grid);
    grid->args.shard_count = grid->shape.shard_count;
    grid->args.inbox_capacity = grid->shape.inbox_capacity;
    limit_launches(grid, device);
    /* Each work item may count one past the most, for a moment. */
    grid->args.max_actors = (uint32_t)gbi_min(grid->settings->max_actors,
                                              UINT32_MAX - GBI_MAX_SHARDS * GBI_MAX_BLOCK_SIZE);
    return GB_OK;
}
