/* Reads a list of servers' URLs.
 *
 * libnats quotes a URL that it cannot read, password and all, takes any scheme for plain text and
 * no host for this one. So it is given only hosts and ports that have been checked here. */
#ifndef CLUSTER_LINK_SERVERS_H
#define CLUSTER_LINK_SERVERS_H

#include <gpubridge/status.h>

enum { GBC_MOST_SERVERS = 32 };

typedef struct gbc_servers {
    char addresses[GBC_MOST_SERVERS][sizeof "[]:65535" + 253]; /* "host:port" */
    int count;
    bool wants_tls;
    /* What comes before '@', decoded: a user and a password, or a token and NULL, or two NULLs. */
    const char *login;
    const char *password;
    char *text; /* holds those two */
} gbc_servers;

/* No sentence shows any of `urls`. The caller frees `text`, even after a failure. */
gb_status gbc_servers_read(const char *urls, gbc_servers *servers);

#endif
