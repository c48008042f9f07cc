/* A real nats-server of the test's own, and workers in processes of their own. */
#include "cluster/support/server.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOMENT_US = 5000 };

void wait_a_moment(unsigned tries, const char *what, const char *file, int line)
{
    if (tries > PATIENCE_NS / 1000 / MOMENT_US) {
        check_fail(file, line, "it never came about that %s", what);
    }
    usleep(MOMENT_US);
}

pid_t process_start(const char *const *arguments)
{
    const pid_t process = fork();
    assert_true(process >= 0);
    if (process == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execvp(arguments[0], (char *const *)arguments);
        _exit(127);
    }
    return process;
}

int process_end(pid_t process, int signal_number)
{
    int status = 0;
    assert_true(process > 0);
    assert_int_equal(kill(process, signal_number), 0);
    assert_int_equal(waitpid(process, &status, 0), process);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

typedef struct path {
    char text[256];
} path;

static path path_in(const test_server *server, const char *name)
{
    path made;
    snprintf(made.text, sizeof made.text, "%s/%s", server->folder, name);
    return made;
}

/* Its log says when, and at which port. */
static bool is_ready(test_server *server)
{
    if (waitpid(server->process, NULL, WNOHANG) != 0) {
        server->process = 0;
        fail_test("nats-server is not on the PATH, or refused what is in %s", server->folder);
    }
    static const char listening[] = "Listening for client connections on 127.0.0.1:";
    FILE *log = fopen(path_in(server, "log").text, "re");
    bool ready = false;
    for (char line[512]; log && fgets(line, sizeof line, log);) {
        const char *port = strstr(line, listening);
        if (port) {
            server->port = (int)strtol(port + strlen(listening), NULL, 10);
        }
        ready |= strstr(line, "Server is ready") != NULL;
    }
    if (log) {
        fclose(log);
    }
    return ready && server->port > 0;
}

void server_resume(test_server *server)
{
    char port[16];
    snprintf(port, sizeof port, "%d", server->port);
    const path settings = path_in(server, "settings");
    const path log = path_in(server, "log");
    unlink(log.text);
    server->process = process_start((const char *[]){
        "nats-server", "-c", settings.text, "-a", "127.0.0.1", "-p", port, "-l", log.text, NULL});
    assert_eventually(is_ready(server));
    snprintf(server->url, sizeof server->url, "nats://127.0.0.1:%d", server->port);
}

static void make_folder(test_server *server)
{
    *server = (test_server){.port = -1, .folder = "/tmp/gpubridge-nats-XXXXXX"};
    assert_non_null(mkdtemp(server->folder));
}

static void start_in_folder(test_server *server, const char *settings)
{
    FILE *file = fopen(path_in(server, "settings").text, "we");
    assert_non_null(file);
    fprintf(file, "jetstream { store_dir: \"%s\" }\n%s\n", server->folder, settings);
    assert_int_equal(fclose(file), 0);
    server_resume(server);
}

void server_start(test_server *server, const char *settings)
{
    make_folder(server);
    start_in_folder(server, settings);
}

void server_start_with_tls(test_server *server)
{
    make_folder(server);
    const path key = path_in(server, "key");
    snprintf(server->certificate, sizeof server->certificate, "%s/certificate", server->folder);
    const pid_t openssl = process_start((const char *[]){
        "openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=server", "-addext",
        "subjectAltName=IP:127.0.0.1", "-keyout", key.text, "-out", server->certificate, NULL});
    assert_int_equal(process_end(openssl, 0), 0);
    char settings[512];
    snprintf(settings, sizeof settings, "tls { cert_file: \"%s\", key_file: \"%s\", timeout: 60 }",
             server->certificate, key.text);
    start_in_folder(server, settings);
}

void server_halt(test_server *server, int signal_number)
{
    process_end(server->process, signal_number);
    server->process = 0;
}

static int remove_one(const char *name, const struct stat *facts, int kind, struct FTW *walk)
{
    (void)facts;
    (void)kind;
    (void)walk;
    return remove(name);
}

void server_remove(test_server *server)
{
    if (server->process) {
        server_halt(server, SIGKILL);
    }
    assert_int_equal(nftw(server->folder, remove_one, 16, FTW_DEPTH | FTW_PHYS), 0);
}

static void show_message(void *user, gb_log_level level, const char *component, const char *message)
{
    (void)user;
    fprintf(stderr, "%d %s %s: %s\n", getpid(), component, gb_log_level_name(level), message);
}

gb_cluster *connect_to(const char *url, const char *name)
{
    gb_cluster *cluster = NULL;
    assert_ok(gb_cluster_connect(GB_DESC(gb_cluster_desc, .url = url, .name = name,
                                         .log = getenv("CLUSTER_TEST_LOG") ? show_message : NULL,
                                         .log_level = GB_LOG_DEBUG),
                                 &cluster));
    return cluster;
}

gb_runtime *cpu_runtime(void)
{
    gb_policy *policy = NULL;
    gb_runtime *made = NULL;
    assert_ok(gb_policy_parse("backends: [cpu]", &policy));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &made));
    gb_policy_destroy(policy);
    return made;
}
