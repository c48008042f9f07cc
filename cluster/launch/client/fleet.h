/* The workers of a cluster, as one runtime's devices.
 *
 * A seat is a device. It stays its worker's, through any number of runs, unless the runtime has no
 * room for more devices: then a worker that has none takes over the seat of one that is gone. */
#ifndef CLUSTER_LAUNCH_CLIENT_FLEET_H
#define CLUSTER_LAUNCH_CLIENT_FLEET_H

#include "launch/client/session.h"

#include <gpubridge/backend.h>

typedef struct gbc_fleet gbc_fleet;
typedef struct gbc_seat gbc_seat;

/* It returns once the runtime has been told of the workers that are there now. */
gb_status gbc_fleet_start(gb_cluster *cluster, const gb_host *host, gbc_fleet **fleet);
void gbc_fleet_stop(gbc_fleet *fleet);

/* A seat has a session between these two, which is lost when its worker is. */
gb_status gbc_seat_open(gbc_seat *seat);
void gbc_seat_close(gbc_seat *seat);
gbc_session *gbc_seat_session(const gbc_seat *seat);

/* As the worker last announced. */
uint64_t gbc_seat_free_bytes(gbc_seat *seat);

#endif
