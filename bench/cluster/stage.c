/* Starts a row's server and its other processes, and connects to that server. */
#include "cluster/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char url[64];

static pid_t fork_or_fail(void)
{
    const pid_t process = fork();
    if (process < 0) {
        bench_fail("cannot start a process: %s", strerror(errno));
    }
    return process;
}

static void open_pipe(int ends[2])
{
    if (pipe2(ends, O_CLOEXEC) != 0) {
        bench_fail("cannot make a pipe: %s", strerror(errno));
    }
}

static int remove_one(const char *name, const struct stat *facts, int kind, struct FTW *walk)
{
    (void)facts;
    (void)kind;
    (void)walk;
    return remove(name);
}

/* A row can end at any moment and without a word, so it is this process that cleans up, when the
 * last one that could write to `lifeline` has gone. */
static _Noreturn void keep_server(const char *folder, int log, int lifeline)
{
    const pid_t server = fork();
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(log, STDERR_FILENO);
        execlp("nats-server", "nats-server", "-a", "127.0.0.1", "-p", "-1", "-js", "-sd", folder,
               (char *)NULL);
        _exit(1);
    }
    close(log);
    signal(SIGINT, SIG_IGN);
    char none = 0;
    if (server > 0 && read(lifeline, &none, 1) == 0) {
        kill(server, SIGKILL);
        waitpid(server, NULL, 0);
    }
    _exit(nftw(folder, remove_one, 16, FTW_DEPTH | FTW_PHYS) != 0);
}

void bench_start_server(void)
{
    char folder[] = "/tmp/gpubridge-bench-XXXXXX";
    int log[2];
    int lifeline[2];
    open_pipe(log);
    open_pipe(lifeline);
    if (!mkdtemp(folder)) {
        bench_skip("cannot make a folder in /tmp: %s", strerror(errno));
    }
    if (fork_or_fail() == 0) {
        close(lifeline[1]);
        keep_server(folder, log[1], lifeline[0]);
    }
    close(log[1]);
    close(lifeline[0]);
    static const char listening[] = "Listening for client connections on ";
    FILE *lines = fdopen(log[0], "r");
    for (char line[512]; lines && fgets(line, sizeof line, lines);) {
        const char *address = strstr(line, listening);
        if (address) {
            address += strlen(listening);
            snprintf(url, sizeof url, "nats://%.*s", (int)strcspn(address, "\r\n"), address);
        }
        if (strstr(line, "Server is ready")) {
            fclose(lines);
            bench_name_device("a worker's CPU, through nats-server on loopback");
            return;
        }
    }
    bench_skip("nats-server is not on the PATH, or does not start");
}

pid_t bench_start_process(void (*prepare)(void))
{
    int ready[2];
    open_pipe(ready);
    char mark = 0;
    const pid_t process = fork_or_fail();
    if (process == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prepare();
        if (write(ready[1], &mark, 1) != 1) {
            _exit(1);
        }
        for (;;) {
            pause();
        }
    }
    close(ready[1]);
    if (read(ready[0], &mark, 1) != 1) {
        /* If it gave up, it has put its reason in the row's result. */
        int status = 0;
        wait(&status);
        _exit(status != 0);
    }
    close(ready[0]);
    return process;
}

gb_runtime *bench_cpu_runtime(void)
{
    gb_policy *policy = NULL;
    gb_runtime *runtime = NULL;
    bench_check(bench_load_policy("cpu", &policy));
    bench_check(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &runtime));
    gb_policy_destroy(policy);
    return runtime;
}

gb_cluster *bench_connect(void)
{
    gb_cluster *cluster = NULL;
    bench_check(gb_cluster_connect(GB_DESC(gb_cluster_desc, .url = url), &cluster));
    return cluster;
}

void bench_serve(void (*offer)(gb_runtime *runtime), const gb_worker_desc *desc)
{
    gb_runtime *runtime = bench_cpu_runtime();
    offer(runtime);
    gb_worker_desc named = desc ? *desc : (gb_worker_desc){.struct_size = sizeof named};
    named.name = "bench";
    gb_worker *worker = NULL;
    bench_check(gb_worker_start(bench_connect(), runtime, &named, &worker));
}

void bench_check_nats(natsStatus status)
{
    if (status != NATS_OK) {
        bench_fail("the baseline failed: %s", natsStatus_GetText(status));
    }
}

natsConnection *bench_connect_bare(bool sends_at_once)
{
    natsOptions *options = NULL;
    natsConnection *connection = NULL;
    bench_check_nats(natsOptions_Create(&options));
    bench_check_nats(natsOptions_SetURL(options, url));
    bench_check_nats(natsOptions_SetSendAsap(options, sends_at_once));
    bench_check_nats(natsConnection_Connect(&connection, options));
    natsOptions_Destroy(options);
    return connection;
}
