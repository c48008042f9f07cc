/* Takes portable source through the front end, lowering and an emitter. */
#include "compiler/compiler.h"

#include "base/os.h"
#include "compiler/emit/emitter.h"
#include "compiler/front/ast.h"
#include "compiler/ir_walk.h"
#include "compiler/layout.h"
#include "compiler/variant.h"

#include <gpubridge/handler.h>

#include <stdlib.h>
#include <string.h>

struct gbi_unit {
    gbi_arena *arena;
    gbi_source_file file;
    const char *options_text;
    gbi_options options;
    const gbi_ast_unit *tree;
};

static const gbi_emitter *const emitters[] = {&gbi_c_emitter, &gbi_cuda_emitter, &gbi_glsl_emitter,
                                              &gbi_opencl_emitter};

typedef struct reading {
    gbi_unit *unit;
    gbi_source_file given;
    const char *options;
    const gbi_host_source *host; /* these two: or NULL */
    const gbi_unit *guest;
} reading;

static gbi_options host_options(gbi_arena *arena, const reading *work, const gbi_options *own)
{
    gbi_embedded_file *files = NULL;
    size_t count = 0;
    do {
        GBI_PUSH(arena, files, count, work->host->files[count]);
    } while (files[count - 1].name != NULL);
    const gbi_options *guest = &work->guest->options;
    return (gbi_options){.macros = own->macros,
                         .macro_count = own->macro_count,
                         .optimization = guest->optimization,
                         .is_fast_math = guest->is_fast_math,
                         .is_strict = guest->is_strict,
                         .files = files,
                         .guest = work->guest->tree,
                         .is_function = work->host->is_function};
}

static void read_unit(gbi_arena *arena, void *user)
{
    static const char mark[] = "\xef\xbb\xbf";
    const reading *work = user;
    const gbi_source_file *given = &work->given;
    const size_t skipped =
        given->size_bytes >= strlen(mark) && memcmp(given->text, mark, strlen(mark)) == 0
            ? strlen(mark)
            : 0;
    gbi_unit *unit = work->unit;
    unit->file = (gbi_source_file){
        .name = gbi_arena_copy(arena, given->name, strlen(given->name)),
        .text = gbi_arena_copy(arena, given->text + skipped, given->size_bytes - skipped),
        .size_bytes = given->size_bytes - skipped};
    unit->options_text = gbi_arena_format(arena, "%s", work->options != NULL ? work->options : "");
    unit->options = gbi_options_parse(arena, unit->options_text);
    if (work->host != NULL) {
        unit->options = host_options(arena, work, &unit->options);
    }
    unit->tree = gbi_parse(arena, &unit->file, &unit->options);
}

static gb_status create(reading work, gbi_unit **unit)
{
    *unit = NULL;
    if (work.given.size_bytes > GBI_MAX_SOURCE_BYTES) {
        return GBI_FAIL(GB_ERROR_LIMIT, "%s is over the limit of 16 MiB", work.given.name);
    }
    work.unit = calloc(1, sizeof *work.unit);
    if (work.unit == NULL) {
        return GBI_NO_MEMORY();
    }
    gb_status status = gbi_arena_create(&work.unit->arena);
    status = status == GB_OK ? gbi_arena_run(work.unit->arena, read_unit, &work) : status;
    if (status != GB_OK) {
        gbi_unit_destroy(work.unit);
        return status;
    }
    *unit = work.unit;
    return GB_OK;
}

gb_status gbi_unit_create(const char *name, const char *text, size_t size_bytes,
                          const char *options, gbi_unit **unit)
{
    char *contents = NULL;
    *unit = NULL;
    if (text == NULL) {
        GBI_TRY(gbi_file_read(name, GBI_MAX_SOURCE_BYTES, &contents, &size_bytes));
        text = contents;
    }
    const gb_status status =
        create((reading){.given = {name, text, size_bytes}, .options = options}, unit);
    free(contents);
    return status;
}

gb_status gbi_unit_create_host(const gbi_host_source *host, const gbi_unit *guest, gbi_unit **unit)
{
    const gbi_source_file first = {host->files->name, host->files->text, strlen(host->files->text)};
    return create((reading){NULL, first, host->macros, host, guest}, unit);
}

void gbi_unit_destroy(gbi_unit *unit)
{
    if (unit != NULL) {
        gbi_arena_destroy(unit->arena);
        free(unit);
    }
}

const char *gbi_unit_kernel_name(const gbi_unit *unit, size_t index)
{
    return gbi_ast_kernel_name(unit->tree, index);
}

const char *gbi_unit_included_path(const gbi_unit *unit, size_t index)
{
    return gbi_ast_included_path(unit->tree, index);
}

gb_status gbi_unit_find_kernel(const gbi_unit *unit, const char *name, size_t *index)
{
    enum { MOST_LISTED = 12 };
    size_t count = 0;
    for (const char *other; (other = gbi_unit_kernel_name(unit, count)) != NULL; count++) {
        if (strcmp(other, name) == 0) {
            *index = count;
            return GB_OK;
        }
    }
    gb_fail(GB_ERROR_NOT_FOUND, "%s has no kernel named `%.200s`; it has%s", unit->file.name, name,
            count == 0 ? " no function marked `kernel`" : "");
    for (size_t i = 0; i < count && i <= MOST_LISTED; i++) {
        gb_fail(GB_ERROR_NOT_FOUND, "%s%s %s", gb_last_error(), i != 0 ? "," : "",
                i < MOST_LISTED ? gbi_unit_kernel_name(unit, i) : "and more");
    }
    return GB_ERROR_NOT_FOUND;
}

static gb_status run_in_new_arena(void (*work)(gbi_arena *arena, void *user), void *user)
{
    gbi_arena *arena = NULL;
    GBI_TRY(gbi_arena_create(&arena));
    const gb_status status = gbi_arena_run(arena, work, user);
    gbi_arena_destroy(arena);
    return status;
}

const gbi_type_form *gbi_unit_type(const gbi_unit *unit)
{
    return unit->tree->type;
}

const gbi_ast_function *gbi_unit_kernel(const gbi_unit *unit, size_t index)
{
    return unit->tree->kernels[index];
}

static void refuse_uncounted_send(gbi_arena *arena, void *user)
{
    gbi_refuse(arena, GB_ERROR_COMPILE, *(const gbi_position *)user,
               "this send is in a loop, or after %d others; state the most that one message leads "
               "to, with `enum { gb_max_sends = N };` or the type's `max_sends`",
               GB_MAX_SENDS);
}

gb_status gbi_unit_check_type(const gbi_unit *unit, uint32_t stated, uint32_t *max_sends)
{
    const gbi_type_form *form = unit->tree->type;
    gbi_position uncounted = form->uncounted_send;
    if (unit->options.is_debug) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "%s has handlers, and -g checks only kernels; leave it out",
                        unit->file.name);
    }
    *max_sends = stated != 0 && form->max_sends != 0 ? stated : form->max_sends;
    return stated == 0 && uncounted.file != NULL
               ? run_in_new_arena(refuse_uncounted_send, &uncounted)
               : GB_OK;
}

const char *gbi_unit_piece(const gbi_unit *unit, size_t index, size_t *size_bytes)
{
    if (index > unit->tree->excerpt_count) {
        return NULL;
    }
    const char *options = unit->options_text != NULL ? unit->options_text : "";
    *size_bytes = index == 0 ? strlen(options) : unit->tree->excerpts[index - 1].size_bytes;
    return index == 0 ? options : unit->tree->excerpts[index - 1].text;
}

typedef struct flattening {
    const gbi_unit *unit;
    gb_variant_desc **variant;
} flattening;

static void flatten(gbi_arena *arena, void *user)
{
    const flattening *work = user;
    const gbi_ast_unit *tree = work->unit->tree;
    gbi_text text = {.arena = arena};
    for (uint32_t i = 0; i < tree->excerpt_count; i++) {
        gbi_text_add_bytes(&text, tree->excerpts[i].text, tree->excerpts[i].size_bytes);
    }
    const gb_status status =
        gbi_variant_copy(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_PORTABLE, .code = text.bytes,
                                 .code_bytes = text.size_bytes, .options = work->unit->options_text,
                                 .file = work->unit->file.name),
                         work->variant);
    if (status != GB_OK) {
        gbi_arena_abandon(arena, status);
    }
}

gb_status gbi_unit_flatten(const gbi_unit *unit, gb_variant_desc **variant)
{
    return run_in_new_arena(flatten, &(flattening){unit, variant});
}

static void note_call(void *may_loop, const gbi_ir_expr *expr)
{
    *(bool *)may_loop |= expr->op == GBI_OP_NATIVE;
}

static void note_loop(void *may_loop, const gbi_ir_stmt *stmt)
{
    *(bool *)may_loop |= stmt->kind == GBI_STMT_LOOP;
    gbi_ir_walk_operands(stmt, note_call, may_loop);
}

typedef struct surveying {
    gbi_portable *kernel;
    uint64_t operation_count; /* of this kernel and those before it */
} surveying;

static void survey(gbi_arena *arena, void *user)
{
    surveying *work = user;
    gbi_portable *kernel = work->kernel;
    const gbi_unit *unit = kernel->unit;
    const gbi_ir_kernel *lowered =
        gbi_lower(arena, unit->tree, kernel->index, &unit->options, NULL);
    work->operation_count += lowered->operation_count;
    if (work->operation_count > GBI_MAX_SOURCE_OPERATIONS) {
        gbi_refuse(arena, GB_ERROR_LIMIT, lowered->position,
                   "with their functions inlined, the kernels up to this one are over the limit of "
                   "%d operations in all; put some in another file",
                   GBI_MAX_SOURCE_OPERATIONS);
    }
    const gb_status status = gbi_signature_parse(lowered->signature, &kernel->signature);
    if (status != GB_OK) {
        gbi_refuse(arena, status == GB_ERROR_INVALID_ARGUMENT ? GB_ERROR_COMPILE : status,
                   lowered->position, "%s", gb_last_error());
    }
    kernel->flags = GB_VARIANT_TAKES_GRID;
    if (lowered->has_barriers || lowered->has_local_memory) {
        kernel->flags |= GB_VARIANT_NEEDS_WHOLE_GROUPS;
    } else if (lowered->asks_about_groups) {
        kernel->flags |= GB_VARIANT_PREFERS_WHOLE_GROUPS;
    }
    memcpy(kernel->local, lowered->required_local, sizeof kernel->local);
    kernel->capabilities = (lowered->first_double.file != NULL ? GB_CAP_FLOAT64 : 0) |
                           (lowered->first_64_bit_atomic.file != NULL ? GB_CAP_INT64_ATOMICS : 0);
    for (uint32_t i = 0; i < lowered->object_count; i++) {
        const gbi_ir_object *object = lowered->objects[i];
        kernel->has_global_atomics |= object->space == GBI_GLOBAL && object->has_atomics;
    }
    kernel->is_debug = unit->options.is_debug;
    gbi_ir_walk_block(lowered->main.body, note_loop, &kernel->may_loop);
}

gb_status gbi_portable_init(gbi_portable *kernel, const gbi_unit *unit, size_t index)
{
    *kernel = (gbi_portable){.unit = unit, .index = index};
    return run_in_new_arena(survey, &(surveying){kernel, 0});
}

gb_status gbi_portable_init_all(gbi_portable *kernels, const gbi_unit *unit)
{
    surveying work = {NULL, 0};
    for (size_t i = 0; gbi_unit_kernel_name(unit, i) != NULL; i++) {
        kernels[i] = (gbi_portable){.unit = unit, .index = i};
        work.kernel = &kernels[i];
        GBI_TRY(run_in_new_arena(survey, &work));
    }
    return GB_OK;
}

void gbi_portable_finish(gbi_portable *kernel)
{
    gbi_signature_finish(&kernel->signature);
}

static const gbi_emitter *emitter_for(uint32_t variant_kinds)
{
    for (size_t i = 0; i < GBI_COUNT(emitters); i++) {
        if (variant_kinds & 1U << emitters[i]->kind) {
            return emitters[i];
        }
    }
    return NULL;
}

gb_variant_kind gbi_portable_kind_for(uint32_t variant_kinds)
{
    const gbi_emitter *emitter = emitter_for(variant_kinds);
    return emitter != NULL ? emitter->kind : (gb_variant_kind)0;
}

typedef struct emission {
    const gbi_portable *kernel;
    const gbi_emitter *emitter;
    uint64_t capabilities;
    gb_variant_desc **variant;
} emission;

static void emit(gbi_arena *arena, void *user)
{
    const emission *work = user;
    const gbi_portable *kernel = work->kernel;
    const gbi_unit *unit = kernel->unit;
    const gbi_ir_kernel *lowered =
        gbi_lower(arena, unit->tree, kernel->index, &unit->options, work->emitter->native);
    if (lowered->first_double.file != NULL && !(work->capabilities & GB_CAP_FLOAT64)) {
        gbi_refuse(arena, GB_ERROR_UNSUPPORTED, lowered->first_double,
                   "the device has no doubles; write 1.0f for 1.0, or pass "
                   "-cl-single-precision-constant");
    }
    if (lowered->first_64_bit_atomic.file != NULL && !(work->capabilities & GB_CAP_INT64_ATOMICS)) {
        gbi_refuse(arena, GB_ERROR_UNSUPPORTED, lowered->first_64_bit_atomic,
                   "the device has no 64-bit atomics");
    }
    gb_variant_desc variant = {.struct_size = sizeof variant,
                               .kind = work->emitter->kind,
                               .flags = kernel->flags,
                               .capabilities = kernel->capabilities,
                               .entry = "",
                               .options = ""};
    memcpy(variant.local, kernel->local, sizeof variant.local);
    work->emitter->emit(arena, &(gbi_emit_request){lowered, &kernel->signature, &unit->options},
                        &variant);
    const gb_status status = gbi_variant_copy(&variant, work->variant);
    if (status != GB_OK) {
        gbi_arena_abandon(arena, status);
    }
}

gb_status gbi_portable_emit(const gbi_portable *kernel, gb_variant_kind kind, uint64_t capabilities,
                            gb_variant_desc **variant)
{
    const gbi_emitter *emitter = emitter_for(1U << kind);
    *variant = NULL;
    if (emitter == NULL) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "portable source becomes C, CUDA C, GLSL or OpenCL C, and no other kind");
    }
    return run_in_new_arena(emit, &(emission){kernel, emitter, capabilities, variant});
}
