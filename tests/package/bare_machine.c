/* Under LD_AUDIT, makes the machine lack the libraries that a wheel must bring for itself. */
#include <link.h>
#include <string.h>

unsigned la_version(unsigned version)
{
    return version;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    static const char *const lacking[] = {"/libcyaml", "/libyaml",       "/libcjson", "/libnvrtc",
                                          "/libnats",  "/libprotobuf-c", "/libsodium"};
    (void)cookie;
    (void)flag;
    for (size_t i = 0; i < sizeof lacking / sizeof lacking[0]; i++) {
        if (strstr(name, lacking[i]) != NULL && strstr(name, "/site-packages/") == NULL) {
            return NULL;
        }
    }
    return (char *)name;
}
