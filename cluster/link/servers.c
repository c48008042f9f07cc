/* Reads a list of servers' URLs. */
#include "link/servers.h"

#include "common/os.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEX DIGITS "abcdefABCDEF"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define GAPS ", \t\r\n"

enum { USUAL_PORT = 4222, LONGEST_HOST = 253 };

static gb_status refuse(const char *why)
{
    return gb_fail(GB_ERROR_INVALID_ARGUMENT,
                   "%s; a server's URL is like nats://localhost:4222 or tls://localhost:4222", why);
}

/* With its "://", or 0. */
static size_t scheme_length(const char *url)
{
    const size_t letters = strspn(url, LETTERS);
    return strncmp(url + letters, "://", 3) == 0 ? letters + 3 : 0;
}

/* Ends `url` before the next one that has a scheme, and gives that. A comma alone does not end it,
 * since a password may have one. */
static char *cut_at_next_scheme(char *url)
{
    char *next = url;
    while (*(next += strcspn(next, GAPS))) {
        next += strspn(next, GAPS);
        if (scheme_length(next)) {
            next[-1] = 0;
            break;
        }
    }
    return next;
}

/* A '%' that two hex digits do not follow stands for itself. */
static void decode(char *text)
{
    char *to = text;
    for (; *text; text++) {
        const bool is_escape = *text == '%' && strspn(text + 1, HEX) >= 2;
        const long code = is_escape ? strtol((char[]){text[1], text[2], 0}, NULL, 16) : 0;
        *to++ = (char)(code ? code : *text);
        text += code ? 2 : 0;
    }
    *to = 0;
}

static gb_status take_login(char *login, gbc_servers *servers)
{
    char *password = strchr(login, ':');
    if (password) {
        *password++ = 0;
        decode(password);
    }
    decode(login);
    if (!*login) {
        return refuse("a URL has an '@' with no user or token before it");
    }
    if (servers->login && (strcmp(login, servers->login) != 0 || !password != !servers->password ||
                           (password && strcmp(password, servers->password) != 0))) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "the servers' URLs have different credentials");
    }
    servers->login = login;
    servers->password = password;
    return GB_OK;
}

static gb_status take_address(const char *address, gbc_servers *servers)
{
    size_t length = strspn(address, LETTERS DIGITS "._-");
    if (*address == '[') {
        length = 1 + strspn(address + 1, HEX ":.");
        length = length > 1 && address[length] == ']' ? length + 1 : 0;
    }
    const char *rest = address + length;
    long port = USUAL_PORT;
    if (*rest == ':') {
        const size_t digits = strspn(++rest, DIGITS);
        port = digits > 0 ? strtol(rest, NULL, 10) : 0;
        rest += digits;
    }
    if (length == 0 || length > LONGEST_HOST || port < 1 || port > UINT16_MAX ||
        rest[*rest == '/']) {
        return refuse("a URL's host or port cannot be read");
    }
    if (servers->count == GBC_MOST_SERVERS) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "give %d servers at most", GBC_MOST_SERVERS);
    }
    snprintf(servers->addresses[servers->count++], sizeof servers->addresses[0], "%.*s:%d",
             (int)length, address, (int)port);
    return GB_OK;
}

static gb_status take_url(char *url, gbc_servers *servers)
{
    const size_t scheme = scheme_length(url);
    if (strncasecmp(url, "tls://", strlen("tls://")) == 0) {
        servers->wants_tls = true;
    } else if (scheme && strncasecmp(url, "nats://", strlen("nats://")) != 0) {
        return refuse("a URL's scheme is neither nats nor tls");
    }
    char *rest = url + scheme;
    char *at = strrchr(rest, '@');
    if (at) {
        *at = 0;
        GBC_TRY(take_login(rest, servers));
        rest = at + 1;
    }
    if (strcspn(rest, GAPS) == 0) {
        return refuse("a URL has no host");
    }
    for (const char *address; (address = strtok_r(rest, GAPS, &rest));) {
        GBC_TRY(take_address(address, servers));
    }
    return GB_OK;
}

gb_status gbc_servers_read(const char *urls, gbc_servers *servers)
{
    *servers = (gbc_servers){.text = strdup(urls ? urls : "")};
    if (!servers->text) {
        return gbc_out_of_memory();
    }
    for (char *url = servers->text + strspn(servers->text, GAPS); *url;) {
        char *next = cut_at_next_scheme(url);
        GBC_TRY(take_url(url, servers));
        url = next;
    }
    return servers->count > 0 ? GB_OK : refuse("no server is given");
}
