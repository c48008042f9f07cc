/* Keeps compiled kernels on disk, each under a hash of all that went into it. */
#include "catalog/cache.h"

#include "base/store.h"
#include "device/quiet.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Each file starts with this, which also goes into each key. */
static const char format[16] = "gpubridge bin 1\n";

/* The binary follows. */
typedef struct entry_header {
    char format[16];
    XXH128_hash_t key;
    XXH128_hash_t checksum;
} entry_header;

typedef struct entry {
    gbi_store store;
    XXH128_hash_t key;
    char name[33];
} entry;

/* With its size before it, so that no two lists of parts give the same bytes. */
static void add_bytes(XXH3_state_t *hash, const void *bytes, uint64_t size_bytes)
{
    XXH3_128bits_update(hash, &size_bytes, sizeof size_bytes);
    XXH3_128bits_update(hash, bytes, size_bytes);
}

static void add_text(XXH3_state_t *hash, const char *text)
{
    add_bytes(hash, text, strlen(text));
}

static XXH128_hash_t key_of(const gbi_program *program, const char *compiler)
{
    const gb_variant_desc *variant = program->source.variant;
    const uint64_t numbers[] = {variant->kind,         variant->flags,
                                variant->local[0],     variant->local[1],
                                variant->local[2],     variant->items_per_thread,
                                variant->capabilities, program->device->desc.capabilities};
    XXH3_state_t hash;
    XXH3_INITSTATE(&hash);
    XXH3_128bits_reset(&hash);
    add_bytes(&hash, format, sizeof format);
    add_text(&hash, gb_version());
    add_text(&hash, program->device->backend->name);
    add_text(&hash, compiler);
    add_text(&hash, program->kernel->id);
    add_text(&hash, program->kernel->signature.text);
    add_bytes(&hash, numbers, sizeof numbers);
    add_text(&hash, variant->entry);
    add_text(&hash, variant->options);
    add_bytes(&hash, variant->code, variant->code_bytes);
    return XXH3_128bits_digest(&hash);
}

bool gbi_variant_may_read_files(const gb_variant_desc *variant)
{
    static const char word[] = "include";
    return variant->kind != GB_VARIANT_SPIRV &&
           (memmem(variant->code, variant->code_bytes, word, strlen(word)) != NULL ||
            strstr(variant->options, word) != NULL || strchr(variant->options, '@') != NULL);
}

/* Generated code has its includes expanded. */
static bool may_read_files(const gbi_program *program)
{
    return program->source.variant != program->generated &&
           gbi_variant_may_read_files(program->source.variant);
}

/* Many programs run with no home that they can write to, and need no warning for it. */
static void log_trouble(const gbi_program *program)
{
    gbi_context *context = program->kernel->context;
    gbi_log(&context->logger, GBI_LOG_CATALOG,
            gbi_policy_cache_path(context->policy) != NULL ? GB_LOG_WARN : GB_LOG_INFO,
            "'%s' is not cached: %s", program->kernel->id, gb_last_error());
}

static bool open_entry(const gbi_program *program, entry *opened)
{
    const gb_policy *policy = program->kernel->context->policy;
    const gb_backend *hooks = gbi_hooks(program->device);
    char compiler[GBI_SENTENCE_BYTES] = "";
    if (!policy->cache.enabled || hooks->describe_compiler == NULL || may_read_files(program) ||
        hooks->describe_compiler(program->device->desc.device, program->source.variant->kind,
                                 compiler, sizeof compiler) != GB_OK) {
        return false;
    }
    if (gbi_store_open(gbi_policy_cache_path(policy), "kernels", &opened->store) != GB_OK) {
        log_trouble(program);
        return false;
    }
    opened->key = key_of(program, compiler);
    snprintf(opened->name, sizeof opened->name, "%016" PRIx64 "%016" PRIx64, opened->key.high64,
             opened->key.low64);
    return true;
}

static entry_header header_for(const entry *cached, const void *binary, size_t binary_bytes)
{
    entry_header header = {.key = cached->key, .checksum = XXH3_128bits(binary, binary_bytes)};
    memcpy(header.format, format, sizeof format);
    return header;
}

static gb_status load(gbi_program *program, const void *binary, size_t binary_bytes)
{
    program->loaded = (gb_backend_kernel){0};
    return gbi_device_load(program->device, &program->source, binary, binary_bytes,
                           &program->loaded);
}

static gb_status load_entry(gbi_program *program, const entry *cached)
{
    gbi_context *context = program->kernel->context;
    void *bytes = NULL;
    size_t size_bytes = 0;
    GBI_TRY(gbi_store_read(cached->store, cached->name, context->policy->cache.max_size_bytes,
                           &bytes, &size_bytes));
    gb_status status = GBI_FAIL(GB_ERROR_NOT_FOUND, "it is damaged");
    if (size_bytes >= sizeof(entry_header)) {
        const void *binary = (const entry_header *)bytes + 1;
        const size_t binary_bytes = size_bytes - sizeof(entry_header);
        const entry_header expected = header_for(cached, binary, binary_bytes);
        if (memcmp(bytes, &expected, sizeof expected) == 0) {
            status = load(program, binary, binary_bytes);
        }
    }
    free(bytes);
    gbi_log(&context->logger, GBI_LOG_CATALOG, GB_LOG_INFO, "found '%s' for %s in the cache%s%s",
            program->kernel->id, program->device->selector, status == GB_OK ? "" : ", but ",
            status == GB_OK ? "" : gb_last_error());
    return status;
}

static gb_status save_entry(const gbi_program *program, const entry *cached, const void *binary,
                            size_t binary_bytes)
{
    entry_header *bytes = malloc(sizeof *bytes + binary_bytes);
    if (bytes == NULL) {
        return GBI_NO_MEMORY();
    }
    *bytes = header_for(cached, binary, binary_bytes);
    memcpy(bytes + 1, binary, binary_bytes);
    const gb_status status =
        gbi_store_write(cached->store, cached->name, bytes, sizeof *bytes + binary_bytes,
                        program->kernel->context->policy->cache.max_size_bytes);
    free(bytes);
    return status;
}

/* Only a binary that has loaded is kept. `cached` may be NULL. */
static gb_status compile_and_load(gbi_program *program, const entry *cached)
{
    void *binary = NULL;
    size_t binary_bytes = 0;
    gbi_forget_error();
    GBI_TRY(gbi_hooks(program->device)
                ->compile(program->device->desc.device, &program->source, &binary, &binary_bytes));
    const gb_status status = load(program, binary, binary_bytes);
    if (status == GB_OK && cached != NULL &&
        save_entry(program, cached, binary, binary_bytes) != GB_OK) {
        log_trouble(program);
    }
    free(binary);
    return status;
}

gb_status gbi_cached_load(gbi_program *program)
{
    entry cached;
    if (!open_entry(program, &cached)) {
        return compile_and_load(program, NULL);
    }
    gb_status status = load_entry(program, &cached);
    program->was_cached = status == GB_OK;
    if (status != GB_OK && !gb_status_is_loss(status)) {
        status = compile_and_load(program, &cached);
    }
    gbi_store_close(cached.store);
    return status;
}
