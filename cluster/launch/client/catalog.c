/* Reads a worker's catalog, page by page. */
#include "launch/client/catalog.h"

#include "launch/protocol.h"

#include <stdio.h>
#include <string.h>

enum { PINGS = 3, MOST_KERNELS = 1 << 16 };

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

/* The caller destroys `answer`, whatever comes of it. */
static gb_status ask(gb_cluster *cluster, const char *worker, const char *after,
                     uint64_t timeout_ns, natsMsg **answer, gbc_catalog *page)
{
    gbc_writer message = {0};
    gbc_list_write(after, &message);
    gb_status status = gbc_writer_check(&message);
    if (status == GB_OK) {
        const natsStatus asked = GBC_SHIELDED(natsConnection_Request(
            answer, cluster->connection, gbc_subject_of(cluster, GBC_LAUNCH_SUBJECT, worker).text,
            message.bytes, (int)message.size_bytes, gbc_milliseconds(timeout_ns)));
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
    gb_status status = GB_OK;
    for (gbc_catalog page = {.has_more = true}; status == GB_OK && page.has_more;) {
        natsMsg *answer = NULL;
        status = ask(cluster, worker, self.last, timeout_ns, &answer, &page);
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
    *latency_ns = UINT64_MAX;
    for (int i = 0; i < PINGS; i++) {
        natsMsg *answer = NULL;
        gbc_catalog page;
        const uint64_t start_ns = gbc_now_ns();
        /* No ID comes after this. */
        const gb_status status = ask(cluster, worker, "~", timeout_ns, &answer, &page);
        const uint64_t taken_ns = gbc_now_ns() - start_ns;
        natsMsg_Destroy(answer);
        GBC_TRY(status);
        *latency_ns = taken_ns < *latency_ns ? taken_ns : *latency_ns;
    }
    return GB_OK;
}
