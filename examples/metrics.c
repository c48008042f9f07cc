/* Does some work, and prints its metrics or serves them to Prometheus. */
#include <gpubridge/gpubridge.h>

#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

enum { FLOATS = 100000, LAUNCHES = 10 };

static gb_status work(gb_runtime *runtime)
{
    gb_buffer *x = NULL;
    gb_buffer *y = NULL;
    gb_status status = gb_buffer_create(runtime, FLOATS * sizeof(float), &x);
    status = status == GB_OK ? gb_buffer_create(runtime, FLOATS * sizeof(float), &y) : status;
    for (int i = 0; i < LAUNCHES && status == GB_OK; i++) {
        status = gb_run(runtime, "saxpy", gb_range_1d(FLOATS),
                        GB_ARGS(gb_arg_f32(2), gb_arg_buffer(x), gb_arg_buffer(y)));
    }
    gb_buffer_release(x);
    gb_buffer_release(y);
    return status;
}

static gb_status write_metrics(gb_runtime *runtime, int fd, bool as_http)
{
    gb_metrics *metrics = NULL;
    const char *text = NULL;
    size_t length = 0;
    gb_status status = gb_metrics_collect(runtime, &metrics);
    status = status == GB_OK ? gb_metrics_get_text(metrics, &text, &length) : status;
    if (status == GB_OK && as_http) {
        dprintf(fd, "HTTP/1.0 200 OK\r\nContent-Type: %s\r\nContent-Length: %zu\r\n\r\n%s",
                GB_METRICS_CONTENT_TYPE, length, text);
    } else if (status == GB_OK && dprintf(fd, "%s", text) < 0) {
        status = gb_fail(GB_ERROR_SYSTEM, "the text could not be written");
    }
    gb_metrics_destroy(metrics);
    return status;
}

/* A real host has a web server, and needs only the function above. */
static gb_status serve(gb_runtime *runtime, uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(listener, (struct sockaddr *)&address, size) || listen(listener, 8) ||
        getsockname(listener, (struct sockaddr *)&address, &size)) {
        return gb_fail(GB_ERROR_SYSTEM, "cannot listen on port %u", port);
    }
    printf("serving http://127.0.0.1:%u/metrics\n", ntohs(address.sin_port));
    fflush(stdout);
    signal(SIGPIPE, SIG_IGN);
    gb_status status = GB_OK;
    for (int client; status == GB_OK && (client = accept(listener, NULL, NULL)) >= 0;) {
        const struct timeval patience = {.tv_sec = 5};
        char request[4096];
        setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        if (read(client, request, sizeof request) > 0) {
            status = work(runtime);
            status = status == GB_OK ? write_metrics(runtime, client, true) : status;
        }
        close(client);
    }
    return status == GB_OK ? gb_fail(GB_ERROR_SYSTEM, "cannot accept a connection") : status;
}

/* An optional argument is a port to serve on, or 0 for any. */
int main(int argc, char **argv)
{
    char *end = "";
    const unsigned long port = argc > 1 ? strtoul(argv[1], &end, 10) : 0;
    if (argc > 2 || port > UINT16_MAX || *end != '\0') {
        fprintf(stderr, "usage: metrics [PORT]\n");
        return 2;
    }
    gb_runtime *runtime = NULL;
    const bool failed = gb_runtime_create(NULL, &runtime) ||
                        (argc > 1 ? serve(runtime, (uint16_t)port)
                                  : work(runtime) || write_metrics(runtime, STDOUT_FILENO, false));
    if (failed) {
        fprintf(stderr, "metrics: %s\n", gb_last_error());
    }
    gb_runtime_destroy(runtime);
    return failed;
}
