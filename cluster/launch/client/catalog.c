/* Reads a worker's catalog, page by page. */
#include "launch/client/catalog.h"

#include "launch/protocol.h"

#include <stdio.h>
#include <string.h>

enum { PINGS = 3, MOST_KERNELS = 1 << 16 };
#define FIRST_PATIENCE_NS (50 * GBC_MILLISECOND)

static gb_status read_page(const natsMsg *answer, gbc_catalog *page)
{
    const void *bytes = natsMsg_GetData(answer);
    const size_t size_bytes = (size_t)natsMsg_GetDataLength(answer);
    gbc_refusal refusal;
    if (gbc_refusal_read(bytes, size_bytes, &refusal) == GB_OK) {
        return gb_fail(refusal.status, "%s", refusal.sentence);
    }
    return gbc_catalog_read(bytes, size_bytes, page);
}

/* Questions to one worker. */
typedef struct enquiry {
    gb_cluster *cluster;
    const char *worker;
    uint64_t timeout_ns;
    uint64_t patience_ns;   /* for one try. It grows until it suits the link */
    uint64_t round_trip_ns; /* of the last try */
} enquiry;

/* A worker that leaves drops the question. The server says so at the next try, and until then no
 * other worker is seen to. */
static natsStatus request(enquiry *self, const gbc_writer *message, natsMsg **answer)
{
    const gbc_subject subject = gbc_subject_of(self->cluster, GBC_LAUNCH_SUBJECT, self->worker);
    const uint64_t deadline_ns = gbc_deadline_after(self->timeout_ns);
    for (uint64_t left_ns = self->timeout_ns; left_ns > 0; left_ns = gbc_time_left(deadline_ns)) {
        const uint64_t start_ns = gbc_now_ns();
        const natsStatus status = GBC_SHIELDED(natsConnection_Request(
            answer, self->cluster->connection, subject.text, message->bytes,
            (int)message->size_bytes,
            gbc_milliseconds(self->patience_ns < left_ns ? self->patience_ns : left_ns)));
        self->round_trip_ns = gbc_now_ns() - start_ns;
        if (status != NATS_TIMEOUT) {
            return status;
        }
        self->patience_ns *= 2;
    }
    return NATS_TIMEOUT;
}

/* The caller destroys `answer`, whatever comes of it. */
static gb_status ask(enquiry *self, const char *after, natsMsg **answer, gbc_catalog *page)
{
    gbc_writer message = {0};
    gbc_list_write(after, &message);
    gb_status status = gbc_writer_check(&message);
    if (status == GB_OK) {
        const natsStatus asked = request(self, &message, answer);
        status = asked ? gbc_nats_fail(asked, "ask for its kernels") : read_page(*answer, page);
    }
    gbc_writer_free(&message);
    return status;
}

typedef struct reading {
    gb_cluster *cluster;
    const gb_host *host;
    const char *worker;
    char last[GB_MAX_ID_LENGTH + 1];
    size_t count;
} reading;

static gb_status offer_page(reading *self, gbc_catalog *page)
{
    if (page->has_more && page->entry_count == 0) {
        return gb_fail(GB_ERROR_LIMIT, "its kernel after '%s' does not fit in max_payload",
                       self->last);
    }
    for (gbc_catalog_entry entry; gbc_catalog_next(page, &entry);) {
        if (strcmp(entry.id, self->last) <= 0 || ++self->count > MOST_KERNELS) {
            return gb_fail(GB_ERROR_DAMAGED, "its catalog is out of order, or has no end");
        }
        snprintf(self->last, sizeof self->last, "%s", entry.id);
        const gb_kernel_offer offer = {sizeof offer, entry.has_own_range, entry.id, entry.signature,
                                       entry.summary};
        const gb_status status = self->host->offer_kernel(self->host, &offer);
        if (status == GB_ERROR_CANCELLED || status == GB_ERROR_OUT_OF_MEMORY) {
            return status;
        }
        if (status != GB_OK) {
            gbc_log(self->cluster, GB_LOG_WARN, "a kernel of the worker %s is left out: %s",
                    self->worker, gb_last_error());
        }
    }
    return GB_OK;
}

gb_status gbc_catalog_fetch(gb_cluster *cluster, const gb_host *host, const char *worker,
                            uint64_t timeout_ns)
{
    reading self = {.cluster = cluster, .host = host, .worker = worker};
    enquiry asking = {cluster, worker, timeout_ns, FIRST_PATIENCE_NS, 0};
    gb_status status = GB_OK;
    for (gbc_catalog page = {.has_more = true}; status == GB_OK && page.has_more;) {
        natsMsg *answer = NULL;
        status = ask(&asking, self.last, &answer, &page);
        if (status == GB_OK) {
            status = offer_page(&self, &page);
        }
        natsMsg_Destroy(answer);
    }
    return status;
}

gb_status gbc_catalog_ping(gb_cluster *cluster, const char *worker, uint64_t timeout_ns,
                           uint64_t *latency_ns)
{
    enquiry asking = {cluster, worker, timeout_ns, FIRST_PATIENCE_NS, 0};
    *latency_ns = UINT64_MAX;
    for (int i = 0; i < PINGS; i++) {
        natsMsg *answer = NULL;
        gbc_catalog page;
        /* No ID comes after this. */
        const gb_status status = ask(&asking, "~", &answer, &page);
        natsMsg_Destroy(answer);
        GBC_TRY(status);
        *latency_ns = asking.round_trip_ns < *latency_ns ? asking.round_trip_ns : *latency_ns;
    }
    return GB_OK;
}
