/* Selectors: the one grammar for naming devices, in the API, the policy and on the command line. */
#ifndef GBI_POLICY_SELECTOR_H
#define GBI_POLICY_SELECTOR_H

#include "base/status.h"

#include <gpubridge/device.h>

/* A policy may name this backend before the application has added it to the runtime. */
#define GBI_LATE_BACKEND "cluster"

#define GBI_MAX_BACKEND_NAME 31
#define GBI_MAX_SELECTOR_LENGTH 255

typedef enum gbi_selector_kind {
    GBI_SELECT_AUTO,
    GBI_SELECT_GPU,
    GBI_SELECT_BACKEND,
    GBI_SELECT_INDEX,
    GBI_SELECT_NAME,
    GBI_SELECT_UUID,
    GBI_SELECT_PCI
} gbi_selector_kind;

/* It owns no memory. */
typedef struct gbi_selector {
    gbi_selector_kind kind;
    char text[GBI_MAX_SELECTOR_LENGTH + 1]; /* as written */
    char backend[GBI_MAX_BACKEND_NAME + 1]; /* for GBI_SELECT_BACKEND and _INDEX; otherwise "" */
    uint32_t index;
    uint32_t pci[4];
    uint8_t uuid[16];
} gbi_selector;

/* What a selector can tell about a device. */
typedef struct gbi_identity {
    const char *backend;
    uint32_t index; /* among its backend's devices */
    gb_device_kind kind;
    const char *name;
    bool has_pci;
    uint32_t pci[4];  /* domain, bus, device, function */
    uint8_t uuid[16]; /* all 0: unknown */
} gbi_identity;

/* GB_ERROR_INVALID_ARGUMENT gives the grammar. Any well-formed backend name passes. */
gb_status gbi_selector_parse(const char *text, gbi_selector *selector);

/* `auto` matches every device and `gpu` every one but the CPU. Whether a software device is then
 * used is the caller's business. */
bool gbi_selector_matches(const gbi_selector *selector, const gbi_identity *device);

/* Whether `name` has the form that gb_backend.name needs, and is no word of the grammar. */
bool gbi_is_backend_name(const char *name);

#endif
