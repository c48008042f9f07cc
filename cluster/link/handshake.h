/* A deadline for TLS handshakes, which libnats makes on a blocking socket with none. */
#ifndef CLUSTER_LINK_HANDSHAKE_H
#define CLUSTER_LINK_HANDSHAKE_H

#include <stdint.h>

/* In each TLS context that libnats makes on this thread from now on, a handshake fails once the
 * server has been silent for `*timeout_ns`, which must outlast the connection. NULL ends that for
 * contexts that are yet to be made. */
void gbc_limit_handshakes(uint64_t *timeout_ns);

#endif
