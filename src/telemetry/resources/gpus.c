/* Reads each card's sensor, and the runtime's own books on it. */
#include "telemetry/resources/gpus.h"

#include "base/timed_lock.h"
#include "memory/node.h"
#include "schedule/stream.h"

void gbi_gpu_reader_init(gbi_gpu_reader *reader, gbi_devices *devices, const gbi_system *system)
{
    *reader = (gbi_gpu_reader){.devices = devices, .system = system};
    gbi_mutex_init(&reader->lock);
    gbi_condition_init(&reader->delivered);
}

void gbi_gpu_reader_finish(gbi_gpu_reader *reader)
{
    if (reader->sampler != NULL) {
        gbi_sampler_destroy(reader->sampler, !gbi_gpu_reader_await(reader, 0));
    }
    gbi_condition_finish(&reader->delivered);
    gbi_mutex_finish(&reader->lock);
}

/* The counters get a batch's time only once it has ended. */
static uint64_t running_ns(const gbi_stream *stream)
{
    uint64_t longest_ns = 0;
    for (size_t i = 0; i < GBI_CHANNEL_COUNT; i++) {
        const gbi_channel *channel = &stream->channels[i];
        if (channel->sent != channel->waited) {
            const gbi_batch *oldest =
                &channel->batches[(channel->waited + 1) % GBI_BATCHES_IN_FLIGHT];
            const uint64_t began_at_ns = gbi_max(oldest->sent_at_ns, channel->waited_at_ns);
            longest_ns = gbi_max(longest_ns, gbi_now_ns() - began_at_ns);
        }
    }
    return longest_ns;
}

static void consult_card(gbi_devices *devices, const gbi_card *card, gbi_gpu_reading *gpu)
{
    const gb_device *preferred = card->routes;
    const uint64_t credited_ns = gpu->kernel_ns;
    *gpu = (gbi_gpu_reading){.name = preferred->desc.name,
                             .memory_bytes = preferred->desc.memory_bytes};
    for (const gb_device *route = card->routes; route != NULL; route = route->next_route) {
        gpu->is_offered |= (route->bit & devices->automatic) != 0;
        gpu->is_software |= (route->bit & devices->on_host) != 0;
        gpu->launches += route->launches;
        gpu->kernel_ns += route->counters.busy_ns + running_ns(route->stream);
        gpu->copy_ns += route->counters.upload_ns + route->counters.download_ns;
        gpu->copied_bytes += route->node->uploaded_bytes + route->node->downloaded_bytes;
    }
    /* The device's own clock may later give a batch less than the host's did. */
    gpu->kernel_ns = gbi_max(gpu->kernel_ns, credited_ns);
    gbi_lock(&devices->quiet_lock);
    gpu->has_work = card->queue_depth != 0 || !gbi_list_is_empty(&card->occupants);
    gbi_unlock(&devices->quiet_lock);
    if (!gbi_is_cpu(preferred) && (gpu->is_offered || gpu->has_work || gpu->launches != 0)) {
        gpu->selector = preferred->selector;
    }
}

void gbi_gpu_reader_consult_books(gbi_gpu_reader *reader, gbi_gpu_reading gpus[GBI_MAX_DEVICES],
                                  uint64_t patience_ns)
{
    gbi_devices *devices = reader->devices;
    if (gbi_lock_within(&devices->context->lock, patience_ns)) {
        for (uint32_t i = 0; i < devices->card_count; i++) {
            consult_card(devices, &devices->cards[i], &gpus[i]);
            reader->subjects[i] = gbi_subject_of(devices, &devices->cards[i]);
        }
        gbi_unlock(&devices->context->lock);
    }
    for (size_t i = 0; i < GBI_MAX_DEVICES; i++) {
        gpus[i].sensor = GBI_UNKNOWN_READING;
    }
}

static void deliver(void *user, uint64_t cards)
{
    gbi_gpu_reader *reader = user;
    reader->fresh_cards = cards;
    reader->is_reading = false;
    gbi_condition_wake_all(&reader->delivered);
}

bool gbi_gpu_reader_await(gbi_gpu_reader *reader, uint64_t patience_ns)
{
    const uint64_t deadline_ns = gbi_deadline_ns(patience_ns);
    gbi_lock(&reader->lock);
    while (reader->is_reading &&
           gbi_condition_wait(&reader->delivered, &reader->lock, deadline_ns)) {
    }
    const bool is_done = !reader->is_reading;
    gbi_unlock(&reader->lock);
    return is_done;
}

static void take_readings(gbi_gpu_reader *reader, gbi_gpu_reading gpus[GBI_MAX_DEVICES])
{
    GBI_EACH_DEVICE (i, reader->fresh_cards) {
        const gbi_sample *sample = gbi_sampler_slot(reader->sampler, (uint32_t)i);
        gpus[i].sensor = sample->reading;
    }
    reader->fresh_cards = 0;
}

static void begin_round(gbi_gpu_reader *reader, uint64_t cards)
{
    GBI_EACH_DEVICE (i, cards) {
        *gbi_sampler_slot(reader->sampler, (uint32_t)i) =
            (gbi_sample){.subject = reader->subjects[i],
                         .is_first = (reader->opened_cards >> i & 1) == 0,
                         .own_guess = GB_LOAD_UNKNOWN};
    }
    reader->is_reading = gbi_sampler_begin(reader->sampler, cards) == GB_OK;
    reader->opened_cards |= reader->is_reading ? cards : 0;
}

void gbi_gpu_reader_add_sensors(gbi_gpu_reader *reader, gbi_gpu_reading gpus[GBI_MAX_DEVICES],
                                uint64_t patience_ns)
{
    /* A software device's load is that of the cores. */
    uint64_t cards = 0;
    for (size_t i = 0; i < GBI_MAX_DEVICES; i++) {
        cards |= (uint64_t)(gpus[i].selector != NULL && !gpus[i].is_software) << i;
    }
    if (cards != 0 && reader->sampler == NULL) {
        reader->sampler = gbi_sampler_create(reader->system, &reader->lock, deliver, reader);
    }
    if (cards == 0 || reader->sampler == NULL) {
        return;
    }
    gbi_lock(&reader->lock);
    const bool is_free = !reader->is_reading;
    if (is_free) {
        take_readings(reader, gpus);
        begin_round(reader, cards);
    }
    gbi_unlock(&reader->lock);
    if (is_free && gbi_gpu_reader_await(reader, patience_ns)) {
        gbi_lock(&reader->lock);
        take_readings(reader, gpus);
        gbi_unlock(&reader->lock);
    }
}
