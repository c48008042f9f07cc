/* Credentials and certificates, as libnats takes them. No sentence shows a secret, nor the path of
 * a file of them, which may be the secret by mistake. */
#ifndef CLUSTER_LINK_LOGIN_H
#define CLUSTER_LINK_LOGIN_H

#include "link/cluster.h"
#include "link/servers.h"

/* Moves the URLs' credentials into `desc`, and refuses more than one way to log in. */
gb_status gbc_login_choose(const gbc_servers *servers, gb_cluster_desc *desc);

/* It may set `kept`, which the caller frees once the connection is closed. */
gb_status gbc_login_set(natsOptions *options, const gb_cluster_desc *desc, char **kept);

/* After this thread has failed to connect: whether that was only bad luck with a challenge. */
bool gbc_login_wants_another_try(void);

gb_status gbc_tls_set(natsOptions *options, const gb_cluster_desc *desc, bool is_wanted);

#endif
