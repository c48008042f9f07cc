/* Which of the runtime's kernels clients may see and run. */
#include "launch/server/offer.h"

#include "common/os.h"
#include "launch/protocol.h"

#include <gpubridge/backend.h>

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

gb_status gbc_offer_init(gbc_offer *offer, gb_runtime *runtime, const char *const *patterns,
                         size_t pattern_count)
{
    *offer = (gbc_offer){.runtime = runtime};
    if (!patterns) {
        return pattern_count == 0 ? GB_OK
                                  : gb_fail(GB_ERROR_INVALID_ARGUMENT,
                                            "gb_worker_desc has a `kernel_count` but no `kernels`");
    }
    offer->patterns = (char **)calloc(pattern_count ? pattern_count : 1, sizeof(char *));
    if (!offer->patterns) {
        return gbc_out_of_memory();
    }
    while (offer->pattern_count < pattern_count) {
        const char *pattern = patterns[offer->pattern_count];
        if (!pattern || !*pattern) {
            return gb_fail(GB_ERROR_INVALID_ARGUMENT, "a pattern for kernels' IDs is empty");
        }
        char *copy = strdup(pattern);
        if (!copy) {
            return gbc_out_of_memory();
        }
        offer->patterns[offer->pattern_count++] = copy;
    }
    return GB_OK;
}

void gbc_offer_finish(gbc_offer *offer)
{
    for (size_t index = 0; index < offer->pattern_count; index++) {
        free(offer->patterns[index]);
    }
    free((void *)offer->patterns);
}

/* False if the kernel is not offered. */
static bool describe(const gbc_offer *offer, const gb_kernel *kernel, gbc_catalog_entry *entry)
{
    gb_kernel_info info = {.struct_size = sizeof info};
    if (gb_kernel_is_by_id(kernel) || gb_kernel_get_info(kernel, &info) ||
        strlen(info.signature) > GBC_MOST_SIGNATURE_BYTES) {
        return false;
    }
    *entry = (gbc_catalog_entry){.id = info.id,
                                 .signature = info.signature,
                                 .summary = info.summary,
                                 .has_own_range = info.has_own_range,
                                 .is_plan = info.variant_kinds == 0};
    bool matches = !offer->patterns;
    for (size_t index = 0; index < offer->pattern_count && !matches; index++) {
        matches = fnmatch(offer->patterns[index], info.id, 0) == 0;
    }
    return matches;
}

typedef struct census {
    const gbc_offer *offer;
    gbc_digest digest;
} census;

/* FNV-1a, with the 0 that ends the text. */
static uint64_t hash_text(uint64_t hash, const char *text)
{
    do {
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    } while (*text++);
    return hash;
}

static void count_kernel(void *user, gb_kernel *kernel)
{
    census *seen = user;
    gbc_catalog_entry entry;
    if (describe(seen->offer, kernel, &entry)) {
        seen->digest.kernel_count++;
        seen->digest.hash = hash_text(hash_text(seen->digest.hash + entry.has_own_range, entry.id),
                                      entry.signature);
    }
}

gbc_digest gbc_offer_digest(const gbc_offer *offer)
{
    census seen = {.offer = offer, .digest.hash = UINT64_C(0xcbf29ce484222325)};
    gb_kernel_list(offer->runtime, count_kernel, &seen);
    return seen.digest;
}

typedef struct page {
    const gbc_offer *offer;
    const char *after;
    size_t most_bytes;
    gbc_writer *writer;
    uint64_t run;
    uint64_t hash;
    bool has_entries;
    bool is_full;
} page;

static void list_kernel(void *user, gb_kernel *kernel)
{
    page *listed = user;
    gbc_catalog_entry entry;
    if (listed->is_full || !describe(listed->offer, kernel, &entry) ||
        strcmp(entry.id, listed->after) <= 0) {
        return;
    }
    if (gbc_catalog_add(listed->writer, &entry, listed->most_bytes)) {
        listed->has_entries = true;
    } else if (listed->has_entries) {
        listed->is_full = true;
    } else { /* no page could hold it, and it must not hide those that follow */
        gbc_catalog_write(listed->run, listed->hash, listed->writer);
    }
}

void gbc_offer_write_page(const gbc_offer *offer, uint64_t run, const char *after,
                          size_t most_bytes, gbc_writer *writer)
{
    page listed = {.offer = offer,
                   .after = after,
                   .most_bytes = most_bytes,
                   .writer = writer,
                   .run = run,
                   .hash = gbc_offer_digest(offer).hash};
    gbc_catalog_write(run, listed.hash, writer);
    gb_kernel_list(offer->runtime, list_kernel, &listed);
}

gb_status gbc_offer_find(const gbc_offer *offer, const char *id, const char *signature,
                         gb_kernel **kernel)
{
    gbc_catalog_entry entry;
    gb_status status = GB_OK;
    if (gb_kernel_find(offer->runtime, id, kernel) || !describe(offer, *kernel, &entry)) {
        status = gb_fail(GB_ERROR_NOT_FOUND, "the worker offers no kernel '%s'", id);
    } else if (strcmp(entry.signature, signature) != 0) {
        status = gb_fail(GB_ERROR_MISMATCH, "the worker's '%s' takes (%s)", id, entry.signature);
    }
    if (status) {
        gb_kernel_release(*kernel);
        *kernel = NULL;
    }
    return status;
}
