/* Remote launches as a worker's service: carries the server's messages over NATS. */
#include "launch/server/service.h"

#include "launch/server/client.h"

#include <stdlib.h>

/* Of messages that have yet to be taken. A session's is a whole window, with room for heartbeats.
 */
#define MOST_WAITING_BYTES ((size_t)8 << 20)
#define MOST_WAITING_MESSAGES (GBC_SLOTS + 1)

static gbc_letter letter_of(const gb_worker *worker, natsMsg *message)
{
    const char *inbox = natsMsg_GetReply(message);
    return (gbc_letter){.bytes = natsMsg_GetData(message),
                        .size_bytes = (size_t)natsMsg_GetDataLength(message),
                        .inbox = inbox && gbc_is_inbox(worker->cluster, inbox) ? inbox : NULL};
}

static void deliver_to_server(void *user, natsMsg *message)
{
    gbc_server *server = user;
    const gbc_letter letter = letter_of(server->carrier.user, message);
    gbc_server_take(server, &letter);
    natsMsg_Destroy(message);
}

static void deliver_to_client(void *user, natsMsg *message)
{
    gbc_client *client = user;
    const gbc_letter letter = letter_of(client->server->carrier.user, message);
    gbc_client_take(client, &letter);
    natsMsg_Destroy(message);
}

static void send_message(void *user, const char *subject, const void *bytes, size_t size_bytes)
{
    const gb_worker *worker = user;
    gbc_publish(worker->cluster, subject, NULL, bytes, size_bytes);
}

static gb_status listen_on(void *user, uint64_t channel, gbc_client *client, void **listener)
{
    const gb_worker *worker = user;
    const gbc_subject subject =
        gbc_subject_of(worker->cluster, GBC_SESSION_SUBJECT, worker->name.text, channel);
    gbc_subscription *subscription = NULL;
    const gb_status status = gbc_subscribe(
        worker->cluster, subject.text, (size_t)MOST_WAITING_MESSAGES * GBC_LARGEST_MESSAGE_BYTES,
        deliver_to_client, client, &subscription);
    *listener = subscription;
    return status;
}

static void stop_listening(void *listener)
{
    gbc_unsubscribe(listener);
}

static size_t most_message_bytes(void *user)
{
    return gbc_most_payload_bytes(((gb_worker *)user)->cluster);
}

static uint64_t connection(void *user)
{
    gb_cluster *cluster = ((gb_worker *)user)->cluster;
    return gbc_is_connected(cluster) ? (uint64_t)cluster->reconnections + 1 : 0;
}

static void log_message(void *user, gb_log_level level, const char *message)
{
    gbc_log(((gb_worker *)user)->cluster, level, "%s", message);
}

static void stop(void *state)
{
    gbc_launch_post *post = state;
    gbc_unsubscribe(post->subscription);
    if (post->server) {
        gbc_server_destroy(post->server);
    }
    free(post);
}

static gb_status start(gb_worker *worker, void **state)
{
    gbc_launch_post *post = gbc_allocate(sizeof *post);
    if (!post) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    const gbc_carrier carrier = {.user = worker,
                                 .send = send_message,
                                 .listen = listen_on,
                                 .stop_listening = stop_listening,
                                 .most_message_bytes = most_message_bytes,
                                 .connection = connection,
                                 .log = log_message};
    gb_worker_desc desc = worker->desc;
    desc.name = worker->name.text;
    gb_status status =
        gbc_server_create(worker->runtime, &desc, worker->run, &carrier, &post->server);
    if (status == GB_OK) {
        const gbc_subject subject = gbc_subject_of(worker->cluster, GBC_LAUNCH_SUBJECT, desc.name);
        status = gbc_subscribe(worker->cluster, subject.text, MOST_WAITING_BYTES, deliver_to_server,
                               post->server, &post->subscription);
    }
    if (status) {
        stop(post);
        return status;
    }
    *state = post;
    return GB_OK;
}

static gbc_server *server_of(void *state)
{
    return ((gbc_launch_post *)state)->server;
}

static void describe(void *state, gbc_announcement *announcement)
{
    const gbc_digest digest = gbc_offer_digest(&server_of(state)->offer);
    announcement->catalog_hash = digest.hash;
    announcement->kernel_count = digest.kernel_count;
    announcement->client_count = gbc_server_count_clients(server_of(state));
    /* A client sizes its pool by this once, so what others hold just now is left out. */
    const uint64_t most_bytes = server_of(state)->client_memory_bytes;
    for (uint32_t index = 0; index < announcement->device_count; index++) {
        uint64_t *free_bytes = &announcement->devices[index].free_memory_bytes;
        *free_bytes = *free_bytes < most_bytes ? *free_bytes : most_bytes;
    }
}

static void begin_drain(void *state)
{
    gbc_server_begin_drain(server_of(state));
}

static gb_status finish_drain(void *state, uint64_t deadline_ns)
{
    return gbc_server_finish_drain(server_of(state), deadline_ns);
}

static void report_crash(void *state, const char *signal_name)
{
    gbc_server_report_crash(server_of(state), signal_name);
}

const gbc_service gbc_launch_service = {.off_flag = GB_WORKER_NO_KERNELS,
                                        .start = start,
                                        .describe = describe,
                                        .begin_drain = begin_drain,
                                        .finish_drain = finish_drain,
                                        .stop = stop,
                                        .report_crash = report_crash};
