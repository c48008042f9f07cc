/* The frame of a kernel in CUDA C or OpenCL C: its parameters, objects and work-item functions. */
#include "compiler/emit/simt.h"
#include "compiler/ir_walk.h"

#include <inttypes.h>

/* CUDA's limit for a thread. No OpenCL driver states one, and some crash well past it. */
#define MAX_PRIVATE_BYTES (512U * 1024)

/* A quick entry doubles a compile, and a longer kernel has less to gain from one. */
enum { MAX_QUICK_TEXT_BYTES = 8192 };

enum { WORDS_IN_A_LINE = 8, WIDE_ALIGNMENT_BYTES = 16, MOST_UNROLLED = 1024 };

static const gbi_simt_state *state_of(const gbi_printer *printer)
{
    return printer->user;
}

static const char *name_of_object(gbi_printer *printer, const gbi_ir_object *object)
{
    return gbi_spell_name(printer->text.arena, 'o', object->index, object->name);
}

static const char *name_of_param(gbi_printer *printer, uint32_t index)
{
    return gbi_spell_name(printer->text.arena, 'p', index,
                          state_of(printer)->request->signature->params[index].name);
}

/* ---- Value parameters ---- */

/* Whether it is passed as a struct of `parts`. */
static bool is_wrapped(const gbi_printer *printer, const gb_backend_param *param)
{
    return param->kind == GB_ARG_VALUE &&
           (param->type == GB_TYPE_BYTES ||
            (param->lanes > 1 && !state_of(printer)->target->has_vectors));
}

static gbi_scalar part_type_of(const gb_backend_param *param)
{
    return param->type == GB_TYPE_BYTES
               ? gbi_simt_unsigned((uint32_t)gbi_min(gbi_param_alignment(param), 4))
               : (gbi_scalar)param->type;
}

static const char *spell_argument(gbi_printer *printer, const gbi_ir_expr *expr)
{
    const uint32_t index = expr->as.argument.param;
    const gb_backend_param *param = &state_of(printer)->request->signature->params[index];
    const char *name = name_of_param(printer, index);
    const gbi_scalar part_type = part_type_of(param);
    const uint32_t first = expr->as.argument.offset_bytes / gbi_scalar_bytes(part_type);
    /* As many as the widest number can straddle. */
    const char *parts[sizeof(uint64_t)];
    for (uint32_t i = 0; i < GBI_COUNT(parts); i++) {
        parts[i] = is_wrapped(printer, param) ? GBI_SPELL(printer, "%s.parts[%u]", name, first + i)
                   : param->lanes > 1         ? GBI_SPELL(printer, "%s.s%x", name, first + i)
                                              : name;
    }
    return gbi_simt_recut(printer, parts, part_type,
                          expr->as.argument.offset_bytes % gbi_scalar_bytes(part_type),
                          expr->type.scalar);
}

static void print_wrapper_types(gbi_printer *printer)
{
    const gbi_signature *signature = state_of(printer)->request->signature;
    for (uint32_t i = 0; i < signature->count; i++) {
        const gb_backend_param *param = &signature->params[i];
        if (is_wrapped(printer, param)) {
            const gbi_scalar type = part_type_of(param);
            gbi_print_line(printer, "typedef struct { %s parts[%u]; } gb_value%u;",
                           printer->dialect->type_names[type],
                           param->size_bytes / gbi_scalar_bytes(type), i);
        }
    }
}

/* ---- Objects ---- */

static const char *pointer_into(gbi_printer *printer, const gbi_ir_object *object)
{
    return gbi_simt_pointer_type(printer, (gbi_ir_type){GBI_POINTER, object->space, object});
}

static const char *spell_address(gbi_printer *printer, const gbi_ir_object *object)
{
    const char *name = name_of_object(printer, object);
    return object->bytes != NULL
               ? GBI_SPELL(printer, "((%s)%s)", pointer_into(printer, object), name)
               : name;
}

/* An array that can hold a wide access is aligned for one, which lets a compiler join accesses. */
static uint32_t alignment_of(const gbi_ir_object *object)
{
    return (uint32_t)gbi_max(object->alignment_bytes,
                             object->size_bytes >= WIDE_ALIGNMENT_BYTES ? WIDE_ALIGNMENT_BYTES : 1);
}

static const char *spell_array(gbi_printer *printer, const gbi_ir_object *object, gbi_scalar type)
{
    return GBI_SPELL(printer, "%s%s %s[%" PRIu64 "] __attribute__((aligned(%u)))",
                     state_of(printer)->target->object_qualifiers[object->space],
                     gbi_simt_memory_type(printer, type, 1), name_of_object(printer, object),
                     gbi_max(object->size_bytes / gbi_scalar_bytes(type), 1), alignment_of(object));
}

/* As integers, since not every float has a literal. */
static void print_constant(gbi_printer *printer, const gbi_ir_object *object)
{
    const gbi_scalar word_type = gbi_simt_unsigned(object->alignment_bytes);
    const uint32_t word_bytes = gbi_scalar_bytes(word_type);
    gbi_text *text = &printer->text;
    gbi_text_add(text, "%s = {", spell_array(printer, object, word_type));
    for (uint32_t at = 0, count = 0; at < object->size_bytes; at += word_bytes, count++) {
        uint64_t word = 0;
        for (uint32_t i = 0; i < word_bytes; i++) {
            word |= (uint64_t)object->bytes[at + i] << 8 * i;
        }
        gbi_text_add(text, "%s0x%" PRIx64 ",", count % WORDS_IN_A_LINE == 0 ? "\n    " : " ", word);
    }
    gbi_text_add(text, "\n};\n\n");
}

static void check_room(gbi_printer *printer, gbi_space space, uint32_t max_bytes,
                       const char *way_out)
{
    const gbi_simt_state *state = state_of(printer);
    const gbi_ir_kernel *kernel = state->request->kernel;
    uint64_t used_bytes = 0;
    for (uint32_t i = 0; max_bytes != 0 && i < kernel->object_count; i++) {
        const gbi_ir_object *object = kernel->objects[i];
        if (object->space == space && object->param < 0) {
            used_bytes = gbi_align_up(used_bytes, alignment_of(object)) + object->size_bytes;
        }
        if (used_bytes > max_bytes) {
            gbi_refuse(
                printer->text.arena, GB_ERROR_UNSUPPORTED, object->position,
                "with `%s`, the kernel's %s variables are over the limit of %u KiB in %s; %s",
                object->name, space == GBI_LOCAL ? "local" : "private", max_bytes / 1024,
                state->target->language, way_out);
        }
    }
}

static void print_objects(gbi_printer *printer)
{
    const gbi_simt_target *target = state_of(printer)->target;
    const gbi_ir_kernel *kernel = state_of(printer)->request->kernel;
    check_room(printer, GBI_LOCAL, target->max_local_bytes, "make it a `local` parameter");
    check_room(printer, GBI_PRIVATE, MAX_PRIVATE_BYTES, "keep it in a buffer");
    for (uint32_t i = 0; i < kernel->object_count; i++) {
        const gbi_ir_object *object = kernel->objects[i];
        if (object->param < 0 && object->bytes == NULL) {
            gbi_print_line(printer, "%s;", spell_array(printer, object, gbi_simt_element(object)));
        } else if (object->space == GBI_LOCAL) {
            const char *type = pointer_into(printer, object);
            gbi_print_line(printer, "%s%s = (%s)%s(%s);", type, name_of_object(printer, object),
                           type, target->local_param_function,
                           name_of_param(printer, (uint32_t)object->param));
        }
    }
}

/* ---- Work items ---- */

static const char *spell_local_size(gbi_printer *printer, uint32_t dimension)
{
    const uint32_t required = state_of(printer)->request->kernel->required_local[dimension];
    return required != 0 ? gbi_spell_literal(printer, GBI_U32, required)
                         : state_of(printer)->target->local_sizes[dimension];
}

/* A launch has fewer than 2^32 groups in a dimension, so a group's ID has 32 bits. */
static const char *spell_group(gbi_printer *printer, uint32_t dimension)
{
    return GBI_SPELL(printer, "(grid.first_group[%u] + %s)", dimension,
                     state_of(printer)->target->slice_groups[dimension]);
}

static const char *spell_query(gbi_printer *printer, gbi_ir_query what, uint32_t dimension)
{
    const gbi_simt_target *target = state_of(printer)->target;
    switch (what) {
    case GBI_QUERY_GLOBAL_ID:
        return gbi_spell_cast(printer, GBI_U64, GBI_SPELL(printer, "gb_item%u", dimension));
    case GBI_QUERY_GLOBAL_SIZE:
        return GBI_SPELL(printer, "grid.size[%u]", dimension);
    case GBI_QUERY_LOCAL_ID:
        return gbi_spell_cast(printer, GBI_U64, target->local_ids[dimension]);
    case GBI_QUERY_LOCAL_SIZE:
        return gbi_spell_cast(printer, GBI_U64, spell_local_size(printer, dimension));
    case GBI_QUERY_GROUP_ID:
        return gbi_spell_cast(printer, GBI_U64, spell_group(printer, dimension));
    case GBI_QUERY_GROUP_COUNT:
        return GBI_SPELL(printer, "((grid.size[%u] - 1) / %s + 1)", dimension,
                         spell_local_size(printer, dimension));
    default:
        return gbi_spell_cast(printer, GBI_U64, "grid.dimensions");
    }
}

static void print_work_item(gbi_printer *printer, const gb_variant_desc *variant)
{
    const uint32_t quick_dimensions = state_of(printer)->quick_dimensions;
    const gbi_scalar type = quick_dimensions != 0 ? GBI_U32 : GBI_U64;
    gbi_text outside = {.arena = printer->text.arena};
    for (uint32_t d = 0; d < (quick_dimensions != 0 ? quick_dimensions : 3); d++) {
        const char *group = quick_dimensions != 0 ? spell_group(printer, d)
                                                  : spell_query(printer, GBI_QUERY_GROUP_ID, d);
        gbi_print_line(printer, "const %s gb_item%u = %s * %s + %s;",
                       printer->dialect->type_names[type], d, group, spell_local_size(printer, d),
                       state_of(printer)->target->local_ids[d]);
        gbi_text_add(&outside, "%sgb_item%u >= (%s)grid.size[%u]", d != 0 ? " || " : "", d,
                     printer->dialect->type_names[type], d);
    }
    if (!(variant->flags & GB_VARIANT_NEEDS_WHOLE_GROUPS)) {
        gbi_print_line(printer, "if (%s) return;", outside.bytes);
    }
}

static void note_dimension(void *user, const gbi_ir_expr *expr)
{
    uint32_t *dimensions = user;
    if (expr->op == GBI_OP_QUERY && expr->as.query.dimension >= *dimensions) {
        *dimensions = expr->as.query.dimension + 1;
    }
}

static void note_dimensions(void *user, const gbi_ir_stmt *stmt)
{
    gbi_ir_walk_operands(stmt, note_dimension, user);
}

static uint32_t dimensions_asked_about(const gbi_ir_kernel *kernel)
{
    uint32_t dimensions = 1;
    gbi_ir_walk_block(kernel->main.body, note_dimensions, &dimensions);
    return dimensions;
}

/* ---- The kernel ---- */

static const char *spell_expr(gbi_printer *printer, const gbi_ir_expr *expr)
{
    switch (expr->op) {
    case GBI_OP_ARGUMENT:
        return spell_argument(printer, expr);
    case GBI_OP_ADDRESS:
        return spell_address(printer, expr->type.object);
    case GBI_OP_QUERY:
        return spell_query(printer, expr->as.query.what, expr->as.query.dimension);
    case GBI_OP_MINIMUM:
        return gbi_spell_call(printer, "min", expr);
    case GBI_OP_MAXIMUM:
        return gbi_spell_call(printer, "max", expr);
    default:
        break;
    }
    const char *text = gbi_simt_spell_pointers(printer, expr);
    return text != NULL ? text : state_of(printer)->target->dialect.expr(printer, expr);
}

static bool print_stmt(gbi_printer *printer, const gbi_ir_stmt *stmt)
{
    if (stmt->kind == GBI_STMT_LOOP && stmt->unroll != 0) {
        gbi_print_line(printer, "#pragma unroll%s",
                       stmt->unroll > MOST_UNROLLED ? "" : GBI_SPELL(printer, " %u", stmt->unroll));
    }
    return gbi_simt_print_access(printer, stmt) ||
           state_of(printer)->target->dialect.stmt(printer, stmt);
}

static const char *spell_param(gbi_printer *printer, uint32_t index)
{
    const gbi_simt_target *target = state_of(printer)->target;
    const gbi_emit_request *request = state_of(printer)->request;
    const gb_backend_param *param = &request->signature->params[index];
    const char *name = name_of_param(printer, index);
    if (param->kind == GB_ARG_LOCAL) {
        return GBI_SPELL(printer, "%s%s", target->local_param_type, name);
    }
    if (is_wrapped(printer, param)) {
        return GBI_SPELL(printer, "gb_value%u %s", index, name);
    }
    if (param->kind == GB_ARG_VALUE) {
        return GBI_SPELL(printer, "%s%.0u %s", printer->dialect->type_names[param->type],
                         param->lanes > 1 ? param->lanes : 0, name);
    }
    gbi_ir_object *const *object = request->kernel->objects;
    while ((*object)->param != (int)index) {
        object++;
    }
    /* Never for one that is written: a compiler may then keep its values across a barrier. */
    const bool is_unchanging =
        !(*object)->is_written &&
        ((*object)->is_restrict ||
         (state_of(printer)->quick_dimensions != 0 && !(*object)->has_escaped));
    return GBI_SPELL(printer, "%s%s%s", pointer_into(printer, *object),
                     is_unchanging ? target->restrict_qualifier : "",
                     name_of_object(printer, *object));
}

static void print_kernel(gbi_printer *printer, const gb_variant_desc *variant)
{
    const gbi_emit_request *request = state_of(printer)->request;
    state_of(printer)->target->print_heading(printer, request);
    if (state_of(printer)->quick_dimensions != 0) {
        gbi_text_add(&printer->text, "gb_slice%u_", state_of(printer)->quick_dimensions);
    }
    gbi_print_line(printer, "%s(", variant->entry);
    for (uint32_t i = 0; i < request->signature->count; i++) {
        gbi_print_line(printer, "    %s,", spell_param(printer, i));
    }
    gbi_print_open(printer, "    gb_grid grid)");
    print_objects(printer);
    print_work_item(printer, variant);
    gbi_print_variables(printer, &request->kernel->main);
    gbi_print_block(printer, request->kernel->main.body);
    gbi_print_close(printer);
}

void gbi_simt_emit(gbi_arena *arena, const gbi_simt_target *target, const gbi_emit_request *request,
                   gb_variant_desc *variant)
{
    const gbi_ir_kernel *kernel = request->kernel;
    gbi_simt_state state = {.target = target, .request = request, .is_in_library = true};
    gbi_dialect dialect = target->dialect;
    dialect.has_hex_floats = true;
    dialect.guards_zero_divisors = dialect.guards_division_overflow = true;
    dialect.pointer_type = gbi_simt_pointer_type;
    dialect.expr = spell_expr;
    dialect.stmt = print_stmt;
    gbi_printer printer = {.text = {.arena = arena}, .dialect = &dialect, .user = &state};

    variant->entry = gbi_spell_name(arena, 'k', 0, kernel->main.name);
    for (uint32_t i = 0; i < kernel->object_count; i++) {
        if (kernel->objects[i]->bytes != NULL) {
            print_constant(&printer, kernel->objects[i]);
        }
    }
    for (uint32_t i = 0; i < kernel->function_count; i++) {
        gbi_print_function(&printer, target->function_qualifiers, kernel->functions[i]);
    }
    state.is_in_library = false;
    const size_t library_bytes = printer.text.size_bytes;
    print_kernel(&printer, variant);
    if (target->has_quick_entries && request->options->optimization != 0 && !kernel->has_ordering &&
        printer.text.size_bytes - library_bytes <= MAX_QUICK_TEXT_BYTES) {
        state.quick_dimensions = dimensions_asked_about(kernel);
        gbi_text_add(&printer.text, "\n");
        print_kernel(&printer, variant);
    }

    /* Only now is it known which types the code needs ahead of it. */
    const gbi_text rest = printer.text;
    printer.text = (gbi_text){.arena = arena};
    gbi_text_add(&printer.text, "%s%s", target->prelude,
                 kernel->has_ordering ? target->ordering_prelude : "");
    gbi_simt_print_memory_types(&printer);
    print_wrapper_types(&printer);
    gbi_text_add(&printer.text, "\n");
    gbi_text_add_bytes(&printer.text, rest.bytes, rest.size_bytes);
    variant->code = printer.text.bytes;
    variant->code_bytes = printer.text.size_bytes;
}
