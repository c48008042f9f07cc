/* A real nats-server of the test's own, on loopback, and workers in processes of their own. All of
 * them die with the test program. */
#ifndef TESTS_CLUSTER_SUPPORT_SERVER_H
#define TESTS_CLUSTER_SUPPORT_SERVER_H

#include "support/check.h"

#include <gpubridge/cluster.h>
#include <gpubridge/gpubridge.h>

#include <sys/types.h>

typedef struct test_server {
    pid_t process;
    int port;
    char url[64];
    char folder[128];      /* its store, its settings and its log */
    char certificate[192]; /* the path of one that it has signed itself, or "" */
} test_server;

/* With JetStream, on a free port. `settings` is more of its configuration file, or "". */
void server_start(test_server *server, const char *settings);
void server_start_with_tls(test_server *server);

/* Ends it with that signal, and later starts it again with the same port and store. */
void server_halt(test_server *server, int signal_number);
void server_resume(test_server *server);

/* Ends it, if it is running, and removes its folder. */
void server_remove(test_server *server);

/* A connection to the cluster `name`. Tests with other names can share a server. With
 * CLUSTER_TEST_LOG set in the environment, it logs to stderr. */
gb_cluster *connect_to(const char *url, const char *name);

/* A runtime with just the CPU. */
gb_runtime *cpu_runtime(void);

/* Starts a program that dies with this one. `arguments` begin with its path or name, which may be
 * "/proc/self/exe", and end with a NULL. */
pid_t process_start(const char *const *arguments);

/* Signals it and waits for it. Gives its exit status, or 128 and the signal that ended it. */
int process_end(pid_t process, int signal_number);

/* Fails the test if `holds` is still false after PATIENCE_NS. It is evaluated again and again. */
#define assert_eventually(holds)                                                                   \
    for (unsigned tries = 0; !(holds); tries++) {                                                  \
        wait_a_moment(tries, #holds, __FILE__, __LINE__);                                          \
    }
void wait_a_moment(unsigned tries, const char *what, const char *file, int line);

#endif
