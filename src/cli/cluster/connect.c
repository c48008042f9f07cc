/* Loads the cluster library, gathers the settings and secrets, and connects. */
#include "cluster/connect.h"

#include "log.h"
#include "number.h"
#include "subcommands.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SECRET_BYTES = 4096 };

/* The one beside libgpubridge is of the same release, in a checkout, a package or a wheel. */
static gb_status load_library(connection *self)
{
    Dl_info core = {.dli_fname = ""};
    dladdr(gb_version(), &core);
    const char *slash = strrchr(core.dli_fname, '/');
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*slibgpubridge-cluster.so.%d",
             slash != NULL ? (int)(slash + 1 - core.dli_fname) : 0, core.dli_fname,
             GB_VERSION_MAJOR);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        return FAIL("a cluster needs libgpubridge-cluster, which is built where libnats-dev and "
                    "libssl-dev are installed: %s",
                    dlerror());
    }
#define FIND(function)                                                                             \
    if ((*(void **)&self->function = dlsym(library, "gb_" #function)) == NULL) {                   \
        return FAIL("%s", dlerror());                                                              \
    }
    CLUSTER_FUNCTIONS(FIND)
#undef FIND
    return GB_OK;
}

static const char *or_variable(const char *option, const char *variable)
{
    const char *value = option != NULL ? option : getenv(variable);
    return value != NULL && (option != NULL || *value != '\0') ? value : NULL;
}

typedef struct secret {
    char text[MOST_SECRET_BYTES + 1];
} secret;

/* One line, however an editor saved it. The path is not shown, in case it is the secret itself. */
static gb_status read_secret(const char *option, const char *path, secret *room, const char **value)
{
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return REFUSE("--%s: cannot read the file: %s", option, strerror(errno));
    }
    *room = (secret){""};
    const size_t length = fread(room->text, 1, sizeof room->text, file);
    const int error = ferror(file) ? errno : 0;
    fclose(file);
    if (error != 0) {
        return REFUSE("--%s: cannot read the file: %s", option, strerror(error));
    }
    if (length > MOST_SECRET_BYTES) {
        return REFUSE("--%s: the file has more than %d bytes", option, MOST_SECRET_BYTES);
    }
    size_t end = strcspn(room->text, "\r\n");
    const bool is_one_line = end + strspn(room->text + end, " \t\r\n") == length;
    while (end > 0 && strchr(" \t", room->text[end - 1]) != NULL) {
        end--;
    }
    room->text[end] = '\0';
    *value = room->text + (strncmp(room->text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    return **value != '\0' && is_one_line
               ? GB_OK
               : REFUSE("--%s: the file must hold the secret alone, as one line of UTF-8", option);
}

/* A way to log in that is on the command line sets aside the others that the environment has. */
static gb_status choose_login(const request *given, gb_cluster_desc *desc, secret *password,
                              secret *token)
{
    const bool has_user = given->user != NULL || given->password_file != NULL;
    const bool has_any = has_user || given->token_file != NULL || given->credentials != NULL;
    if (has_user || !has_any) {
        desc->user = or_variable(given->user, "GPUBRIDGE_NATS_USER");
        desc->password = or_variable(NULL, "GPUBRIDGE_NATS_PASSWORD");
    }
    desc->token = has_any ? NULL : or_variable(NULL, "GPUBRIDGE_NATS_TOKEN");
    desc->credentials_file =
        has_any ? given->credentials : or_variable(NULL, "GPUBRIDGE_NATS_CREDENTIALS");
    if (given->password_file != NULL) {
        TRY(read_secret("password-file", given->password_file, password, &desc->password));
    }
    return given->token_file != NULL
               ? read_secret("token-file", given->token_file, token, &desc->token)
               : GB_OK;
}

gb_status connection_open(const request *given, connection *self)
{
    const char *name = or_variable(given->cluster, "GPUBRIDGE_CLUSTER");
    *self = (connection){.name = name != NULL ? name : "default"};
    gb_cluster_desc desc = {.struct_size = sizeof desc,
                            .url = or_variable(given->nats, "GPUBRIDGE_NATS_URL"),
                            .name = self->name,
                            .client = or_variable(given->client, "GPUBRIDGE_NATS_CLIENT"),
                            .ca_file = or_variable(given->tls_ca, "GPUBRIDGE_NATS_TLS_CA"),
                            .certificate_file =
                                or_variable(given->tls_cert, "GPUBRIDGE_NATS_TLS_CERT"),
                            .key_file = or_variable(given->tls_key, "GPUBRIDGE_NATS_TLS_KEY"),
                            .log = log_print,
                            .log_level = given->verbose ? GB_LOG_INFO : GB_LOG_WARN};
    if (desc.url == NULL) {
        return REFUSE("`%s` needs --nats URL, such as nats://localhost:4222", given->command);
    }
    if (given->replicas != NULL &&
        (numbers_read(given->replicas, GB_TYPE_U32, 1, 1, &desc.replicas, NULL) != GB_OK ||
         desc.replicas == 0)) {
        return REFUSE("--replicas takes a number from 1 to 5, not '%s'", given->replicas);
    }
    secret password;
    secret token;
    TRY(choose_login(given, &desc, &password, &token));
    TRY(load_library(self));
    return self->cluster_connect(&desc, &self->cluster);
}

gb_status add_workers(const request *given, gb_runtime *runtime)
{
    if (given->nats == NULL) {
        for (const long_option *option = long_options; option->name != NULL; option++) {
            if (is_cluster_option(option) && request_has(given, option)) {
                return REFUSE("--%s needs --nats URL", option->name);
            }
        }
        return GB_OK;
    }
    connection link;
    TRY(connection_open(given, &link));
    outcome result = {GB_OK, ""};
    outcome_add(&result, link.cluster_add_devices(link.cluster, runtime));
    link.cluster_release(link.cluster);
    return outcome_end(&result);
}
