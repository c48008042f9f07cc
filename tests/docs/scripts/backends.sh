# shellcheck shell=bash
# A backend that starts and finds no device, so that its other hooks are never called.
cat >acme.c <<END
#include <gpubridge/backend.h>
#include <stdlib.h>

static gb_status start(const gb_host *host, void **instance) { return GB_OK; }
static void stop(void *instance) {}
static void never(void) { abort(); }
#define HOOK(field, name) static __typeof__(*(gb_backend){0}.field) name __attribute__((alias("never")));
HOOK(open, open_device) HOOK(close, close_device) HOOK(allocate, allocate) HOOK(free, deallocate)
HOOK(compile, compile) HOOK(load, load) HOOK(unload, unload) HOOK(queue_create, queue_create)
HOOK(queue_destroy, queue_destroy) HOOK(submit, submit) HOOK(wait, wait_for_batch)

$(block entry)
END
install_the_build
example build
gpubridge devices --policy acme.yaml --json >devices.json
numpy 'import json; acme = json.load(open("devices.json"))["backends"][0]
assert acme["name"] == "acme" and acme["available"], acme'
