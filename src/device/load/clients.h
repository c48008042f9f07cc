/* Adds up the time that a card has given its DRM clients, from /proc/PID/fdinfo. The kernel's
 * drm-usage-stats page has the format. */
#ifndef GBI_DEVICE_LOAD_CLIENTS_H
#define GBI_DEVICE_LOAD_CLIENTS_H

#include "device/load/sensor.h"

/* All zeros is ready for use. */
typedef struct gbi_clients {
    struct gbi_client *items;
    size_t count;
    size_t capacity;
    uint64_t since_search_ns;
    bool is_partial; /* some processes could not be searched */
} gbi_clients;

/* Shares of the card's time. Both are GB_LOAD_UNKNOWN unless some client has been read twice. */
typedef struct gbi_client_shares {
    double total;
    double own;
} gbi_client_shares;

gbi_client_shares gbi_clients_read(gbi_clients *clients, const gbi_sensor *sensor,
                                   uint64_t elapsed_ns, bool only_own);

/* Their processes, as of the latest reading. */
void gbi_clients_list(const gbi_clients *clients, const gbi_sensor *sensor, gbi_roll *roll);

/* In place of a reading. The next one starts afresh. */
void gbi_clients_forget(gbi_clients *clients);
void gbi_clients_finish(gbi_clients *clients);

#endif
