/* Credentials and certificates, as libnats takes them. */
#include "link/login.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SEED_BYTES = 58 };

gb_status gbc_login_choose(const gbc_servers *servers, gb_cluster_desc *desc)
{
    if (!!servers->login + !!desc->user + !!desc->token + !!desc->credentials_file > 1) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT,
                       "give just one of a user, a token, a credentials file and a URL with '@'");
    }
    if (desc->password && !desc->user) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "a password needs a user");
    }
    if (servers->password) {
        desc->user = servers->login;
        desc->password = servers->password;
    } else if (servers->login) {
        desc->token = servers->login;
    }
    return GB_OK;
}

/* libnats puts these between quotes in JSON as they are. NULL if there is no memory. */
static char *escaped(const char *text)
{
    char *made = gbc_allocate(strlen(text) * strlen("\\u0000") + 1);
    for (char *end = made; made && *text; text++) {
        const bool is_plain = (unsigned char)*text >= ' ' && *text != '"' && *text != '\\';
        end += sprintf(end, is_plain ? "%c" : "\\u%04x", *text);
    }
    return made;
}

/* It does not open the file, which would use up a pipe. */
static gb_status check_file(const char *path, const char *what)
{
    return faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) == 0
               ? GB_OK
               : gb_fail(GB_ERROR_INVALID_ARGUMENT, "cannot read the file of %s: %s", what,
                         strerror(errno));
}

/* Sets `word`, for the caller to free, to the file's first line that starts so and is no shorter
 * than a seed. libnats's own reader takes a carriage return for part of the seed. */
static gb_status find_word(const char *path, const char *start, char **word)
{
    *word = NULL;
    FILE *file = fopen(path, "re");
    if (!file) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "cannot read the file of credentials: %s",
                       strerror(errno));
    }
    char *line = NULL;
    size_t capacity = 0;
    while (!*word && getline(&line, &capacity, file) > 0) {
        const char *text = line + strspn(line, " \t");
        const size_t length = strcspn(text, " \t\r\n");
        if (length >= SEED_BYTES && strncmp(text, start, strlen(start)) == 0) {
            *word = strndup(text, length);
        }
    }
    if (line) {
        explicit_bzero(line, capacity);
    }
    free(line);
    fclose(file);
    return *word ? GB_OK
                 : gb_fail(GB_ERROR_INVALID_ARGUMENT,
                           "the file of credentials must hold a user's JWT and seed");
}

static natsStatus give_jwt(char **jwt, char **sentence, void *path)
{
    if (find_word(path, "eyJ", jwt)) {
        *sentence = strdup(gb_last_error());
        return NATS_INVALID_ARG;
    }
    return NATS_OK;
}

static _Thread_local bool has_withheld_signature;

bool gbc_login_wants_another_try(void)
{
    const bool wants = has_withheld_signature;
    has_withheld_signature = false;
    return wants;
}

static natsStatus sign(char **sentence, unsigned char **signature, int *length, const char *nonce,
                       void *path)
{
    char *seed = NULL;
    gb_status status = find_word(path, "SU", &seed);
    if (seed) {
        if (!nonce || !*nonce) {
            status = gb_fail(GB_ERROR_INVALID_ARGUMENT, "the server takes no file of credentials");
        } else if (nats_Sign(seed, nonce, signature, length)) {
            status = gb_fail(GB_ERROR_INVALID_ARGUMENT,
                             "the seed in the file of credentials is damaged");
        } else if (**signature == 0) {
            /* libnats 3.4 would send this one in 256 as empty, and take the refusal to heart. */
            free(*signature);
            *signature = NULL;
            has_withheld_signature = true;
            status = gb_fail(GB_ERROR_TRANSIENT, "the server's challenge could not be answered");
        }
        explicit_bzero(seed, strlen(seed));
        free(seed);
    }
    *sentence = status ? strdup(gb_last_error()) : NULL;
    return status ? NATS_INVALID_ARG : NATS_OK;
}

/* It is read again at each reconnection, whatever the current folder is by then. Links stay as they
 * are, since a rotation may point them elsewhere. */
static gb_status set_credentials_file(natsOptions *options, const char *path, char **kept)
{
    GBC_TRY(check_file(path, "credentials"));
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode)) {
        return gb_fail(
            GB_ERROR_INVALID_ARGUMENT,
            "the file of credentials must be a regular one, since each reconnection reads it");
    }
    char *folder = *path != '/' ? getcwd(NULL, 0) : NULL;
    if (asprintf(kept, "%s%s%s", folder ? folder : "", folder ? "/" : "", path) < 0) {
        *kept = NULL;
    }
    free(folder);
    return *kept && !natsOptions_SetUserCredentialsCallbacks(options, give_jwt, *kept, sign, *kept)
               ? GB_OK
               : gbc_out_of_memory();
}

gb_status gbc_login_set(natsOptions *options, const gb_cluster_desc *desc, char **kept)
{
    if (desc->credentials_file) {
        return set_credentials_file(options, desc->credentials_file, kept);
    }
    if (!desc->user && !desc->token) {
        return GB_OK;
    }
    char *login = escaped(desc->user ? desc->user : desc->token);
    char *password = escaped(desc->password ? desc->password : "");
    const bool is_set = login && password &&
                        (desc->user ? natsOptions_SetUserInfo(options, login, password)
                                    : natsOptions_SetToken(options, login)) == NATS_OK;
    free(login);
    free(password);
    return is_set ? GB_OK : gbc_out_of_memory();
}

gb_status gbc_tls_set(natsOptions *options, const gb_cluster_desc *desc, bool is_wanted)
{
    if (!desc->certificate_file != !desc->key_file) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "a certificate and its key go together");
    }
    if (!is_wanted && !desc->ca_file && !desc->certificate_file) {
        return GB_OK;
    }
    const natsStatus status = natsOptions_SetSecure(options, true);
    if (status) {
        return gb_fail(GB_ERROR_UNSUPPORTED, "this libnats cannot use TLS: %s",
                       natsStatus_GetText(status));
    }
    if (desc->ca_file) {
        GBC_TRY(check_file(desc->ca_file, "the TLS authority"));
        if (natsOptions_LoadCATrustedCertificates(options, desc->ca_file)) {
            return gb_fail(GB_ERROR_INVALID_ARGUMENT, "%s has no certificate in PEM form",
                           desc->ca_file);
        }
    }
    if (desc->certificate_file) {
        GBC_TRY(check_file(desc->certificate_file, "the TLS certificate"));
        GBC_TRY(check_file(desc->key_file, "the TLS key"));
        if (natsOptions_LoadCertificatesChain(options, desc->certificate_file, desc->key_file)) {
            return gb_fail(GB_ERROR_INVALID_ARGUMENT,
                           "%s and %s are not a certificate and its key, in PEM form and with no "
                           "passphrase",
                           desc->certificate_file, desc->key_file);
        }
    }
    return GB_OK;
}
