/* Checks and copies the description of a kernel. */
#include "catalog/kernel.h"

#include "catalog/program.h"
#include "compiler/variant.h"

#include <stdlib.h>
#include <string.h>

#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"

enum { MAX_VARIANTS = 64 };
#define MAX_CODE_BYTES GBI_GIB

gb_status gbi_check_id(const char *id, const char *owner)
{
    GBI_REQUIRE(id);
    const size_t length = strspn(id, ID_CHARACTERS);
    if (length == 0 || length > GB_MAX_ID_LENGTH || id[length] != '\0') {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "'%.200s' cannot be %s's ID, which is 1 to %d letters, digits and "
                        "characters of \"_-./\"",
                        id, owner, GB_MAX_ID_LENGTH);
    }
    return GB_OK;
}

/* NULL, or what is wrong with it. */
static const char *variant_fault(const gb_variant_desc *variant)
{
    if (variant->kind < GB_VARIANT_C_FUNCTION || variant->kind > GB_VARIANT_C_SOURCE) {
        return "its `kind` is not a gb_variant_kind";
    }
    if (variant->flags &
        ~(uint32_t)(GB_VARIANT_TAKES_GRID | GB_VARIANT_REPEATABLE | GB_VARIANT_NEEDS_WHOLE_GROUPS |
                    GB_VARIANT_PREFERS_WHOLE_GROUPS)) {
        return "its `flags` has an unknown bit";
    }
    if ((variant->flags & GB_VARIANT_REPEATABLE) && variant->kind != GB_VARIANT_HOST_FUNCTION) {
        return "only a host function takes GB_VARIANT_REPEATABLE; all other kinds are so";
    }
    if (variant->kind != GB_VARIANT_PORTABLE && variant->file != NULL) {
        return "only portable source takes a `file`";
    }
    if (variant->backend != NULL && !gbi_is_backend_name(variant->backend)) {
        return "its `backend` is not a backend's name";
    }
    if (variant->kind == GB_VARIANT_HOST_FUNCTION && variant->backend == NULL) {
        return "a host function needs a `backend`";
    }
    if (gbi_variant_is_function(variant)) {
        return variant->function == NULL ? "its `function` is NULL" : NULL;
    }
    if (variant->kind == GB_VARIANT_PORTABLE &&
        (variant->flags | variant->local[0] | variant->local[1] | variant->local[2] |
         variant->items_per_thread) != 0) {
        return "portable source sets its own `flags`, `local` and `items_per_thread`";
    }
    if (variant->items_per_thread > 1 && !(variant->flags & GB_VARIANT_TAKES_GRID) &&
        !gbi_variant_runs_whole(variant)) {
        return "`items_per_thread` needs GB_VARIANT_TAKES_GRID";
    }
    if (variant->kind == GB_VARIANT_SPIRV && variant->code_bytes == 0) {
        return "SPIR-V needs `code_bytes`";
    }
    if (variant->code_bytes > MAX_CODE_BYTES) {
        return "its `code_bytes` is over the limit of 1 GiB";
    }
    return variant->code == NULL && variant->file == NULL ? "its `code` is NULL" : NULL;
}

static gb_status copy_native(const char *id, gb_variant_desc given, gb_variant_desc **copy)
{
    if (gbi_variant_is_function(&given)) {
        given.code_bytes = 0;
    }
    /* Some editors begin a file with a byte order mark, and compilers refuse it. */
    static const char mark[] = "\xef\xbb\xbf";
    if (given.kind != GB_VARIANT_SPIRV && given.code_bytes >= strlen(mark) &&
        memcmp(given.code, mark, strlen(mark)) == 0) {
        given.code = (const char *)given.code + strlen(mark);
        given.code_bytes -= strlen(mark);
    }
    if (given.entry == NULL) {
        given.entry = given.kind == GB_VARIANT_GLSL || given.kind == GB_VARIANT_SPIRV ? "main" : id;
    }
    given.options = given.options != NULL ? given.options : "";
    const bool has_local = (given.local[0] | given.local[1] | given.local[2]) != 0;
    for (size_t d = 0; d < 3 && has_local; d++) {
        given.local[d] = (uint32_t)gbi_max(given.local[d], 1);
    }
    return gbi_variant_copy(&given, copy);
}

/* The copy has no code. It stands for the generated variants until there are any. */
static gb_status copy_portable(gb_kernel *kernel, gb_variant_desc given, gb_variant_desc **copy)
{
    if (kernel->unit == NULL) {
        GBI_TRY(gbi_unit_create(given.file != NULL ? given.file : kernel->id, given.code,
                                given.code_bytes, given.options, &kernel->unit));
    }
    size_t index = 0;
    if (given.entry != NULL || gbi_unit_kernel_name(kernel->unit, 0) == NULL ||
        gbi_unit_kernel_name(kernel->unit, 1) != NULL) {
        GBI_TRY(gbi_unit_find_kernel(kernel->unit, given.entry != NULL ? given.entry : kernel->id,
                                     &index));
    }
    GBI_TRY(gbi_portable_init(&kernel->portable, kernel->unit, index));
    given.code_bytes = 0;
    given.flags = kernel->portable.flags;
    memcpy(given.local, kernel->portable.local, sizeof given.local);
    return gbi_variant_copy(&given, copy);
}

static gb_status copy_variants(gb_kernel *kernel, const gb_kernel_desc *desc)
{
    if (desc->flags & GB_KERNEL_BY_ID) {
        return desc->plan == NULL && desc->variant_count == 0 && !(desc->flags & GB_KERNEL_PRIVATE)
                   ? GB_OK
                   : GBI_FAIL(
                         GB_ERROR_INVALID_ARGUMENT,
                         "with GB_KERNEL_BY_ID it has no variants or plan, and is not private");
    }
    if ((desc->plan != NULL) == (desc->variant_count != 0)) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "it needs variants or a plan, and not both");
    }
    if (desc->variant_count > MAX_VARIANTS) {
        return GBI_FAIL(GB_ERROR_LIMIT, "a kernel has at most %d variants", MAX_VARIANTS);
    }
    kernel->variants = calloc(desc->variant_count + 1, sizeof *kernel->variants);
    if (kernel->variants == NULL) {
        return GBI_NO_MEMORY();
    }
    gb_variant_desc portable = {0};
    for (size_t i = 0; i < desc->variant_count; i++) {
        if (desc->variants == NULL || desc->variants[i] == NULL) {
            return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "variant %zu is NULL", i);
        }
        gb_variant_desc given;
        GBI_TRY(gbi_struct_read(&given, sizeof given, desc->variants[i], "gb_variant_desc"));
        const char *fault = variant_fault(&given);
        if (fault != NULL) {
            return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "variant %zu: %s", i, fault);
        }
        if (given.code_bytes == 0 && given.code != NULL && !gbi_variant_is_function(&given)) {
            given.code_bytes = strlen(given.code);
        }
        if (given.kind != GB_VARIANT_PORTABLE) {
            GBI_TRY(copy_native(kernel->id, given, &kernel->variants[kernel->variant_count++]));
        } else if (portable.kind == 0) {
            portable = given;
        } else {
            return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "variant %zu is a second portable one", i);
        }
    }
    return portable.kind != 0
               ? copy_portable(kernel, portable, &kernel->variants[kernel->variant_count++])
               : GB_OK;
}

/* A stated signature may rename parameters, and call `out` what the source may write. */
static gb_status reconcile(gbi_signature *stated, const gbi_signature *own)
{
    bool agrees = stated->count == own->count;
    for (uint32_t i = 0; agrees && i < own->count; i++) {
        const gb_backend_param *a = &stated->params[i];
        const gb_backend_param *b = &own->params[i];
        agrees = a->kind == b->kind && a->type == b->type && a->lanes == b->lanes &&
                 a->size_bytes == b->size_bytes && (a->access == GB_READ) == (b->access == GB_READ);
        stated->stated_alignments[i] =
            (uint8_t)gbi_max(stated->stated_alignments[i], own->stated_alignments[i]);
    }
    return agrees ? GB_OK
                  : GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                             "its signature (%s) is not that of its portable source (%s)",
                             stated->text, own->text);
}

static gb_status fill(gb_kernel *kernel, const gb_kernel_desc *desc)
{
    if (desc->flags & ~(uint32_t)(GB_KERNEL_PRIVATE | GB_KERNEL_TRUSTED | GB_KERNEL_BY_ID)) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "its `flags` has an unknown bit");
    }
    GBI_TRY(copy_variants(kernel, desc));
    const gbi_signature *own = kernel->unit != NULL ? &kernel->portable.signature : NULL;
    const gb_status status = gbi_signature_parse(
        desc->signature == NULL && own != NULL ? own->text : desc->signature, &kernel->signature);
    if (status != GB_OK) {
        return gb_fail(status, "in its signature, %s", gb_last_error());
    }
    if (desc->variant_count != 0 && kernel->signature.required_count != kernel->signature.count) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "only a plan can have optional parameters");
    }
    if (desc->plan == NULL && desc->capabilities != 0) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "only a plan takes `capabilities`; each variant has its own");
    }
    if (own != NULL) {
        GBI_TRY(reconcile(&kernel->signature, own));
    }
    kernel->summary = strdup(desc->summary != NULL ? desc->summary : "");
    return kernel->summary != NULL ? GB_OK : GBI_NO_MEMORY();
}

gb_status gbi_kernel_create_from_unit(gbi_context *context, const gb_kernel_desc *desc,
                                      gbi_unit *unit, gb_kernel **kernel)
{
    const gb_kernel_desc given = *desc;
    gb_kernel *made = calloc(1, sizeof *made);
    if (made == NULL) {
        gbi_unit_destroy(unit);
        return GBI_NO_MEMORY();
    }
    made->unit = unit;
    memcpy(made->id, given.id, strlen(given.id) + 1);
    const gb_status status = fill(made, &given);
    if (status != GB_OK) {
        gbi_kernel_destroy(made);
        /* A compiler's error starts with its place, which is where editors look for it. */
        return status == GB_ERROR_COMPILE
                   ? GB_ERROR_COMPILE
                   : GBI_FAIL(status, "kernel '%s': %s", given.id, gb_last_error());
    }
    made->tag = GBI_TAG_KERNEL;
    made->context = context;
    made->shape = given.shape;
    made->plan = given.plan;
    made->capabilities = given.capabilities;
    made->user = given.user;
    made->release_user = given.release_user;
    made->is_private = (given.flags & GB_KERNEL_PRIVATE) != 0;
    made->is_trusted = (given.flags & GB_KERNEL_TRUSTED) != 0;
    made->is_by_id = (given.flags & GB_KERNEL_BY_ID) != 0;
    made->has_own_range = given.shape != NULL || given.plan != NULL;
    made->intensity = 1;
    *kernel = made;
    return GB_OK;
}

gb_status gbi_kernel_create(gbi_context *context, const gb_kernel_desc *desc, gb_kernel **kernel,
                            bool *is_private)
{
    gb_kernel_desc given;
    GBI_TRY(gbi_struct_read(&given, sizeof given, desc, "gb_kernel_desc"));
    GBI_TRY(gbi_check_id(given.id, "a kernel"));
    *is_private = (given.flags & GB_KERNEL_PRIVATE) != 0;
    return gbi_kernel_create_from_unit(context, &given, NULL, kernel);
}

void gbi_kernel_destroy(gb_kernel *kernel)
{
    bool is_with_driver = false;
    for (gbi_device_set rest = kernel->runnable; rest != 0; rest &= rest - 1) {
        is_with_driver |= !gbi_program_destroy(kernel->programs[gbi_first_index(rest)]);
    }
    if (kernel->release_user != NULL) {
        kernel->release_user(kernel->user);
    }
    if (is_with_driver) {
        gbi_process_keep(kernel);
        return;
    }
    for (size_t i = 0; i < kernel->variant_count; i++) {
        free(kernel->variants[i]);
    }
    gbi_portable_finish(&kernel->portable);
    gbi_unit_destroy(kernel->unit);
    free(kernel->variants);
    free(kernel->summary);
    gbi_signature_finish(&kernel->signature);
    free(kernel);
}
