/* Chooses the functions for which GLSL's own, or a prelude's, take the place of the library's.
 *
 * Vulkan bounds few built-ins as tightly as OpenCL does, and leaves most undefined for special
 * values. The rest serve only where the kernel has given up accuracy. */
#include "compiler/emit/glsl/writer.h"

#include <string.h>

typedef struct spelling {
    const char *name;
    const char *glsl;
} spelling;

static const spelling exact[] = {
    {"fabs", "abs"}, {"floor", "floor"}, {"ceil", "ceil"}, {"trunc", "trunc"}, {"sqrt", "gb_sqrt"}};

static const spelling integers[] = {
    {"clz", "gb_clz"}, {"popcount", "gb_popcount"}, {"mul_hi", "gb_mul_hi"}};

/* For floats alone: under these names with fast math, and always as their native_ forms. */
static const spelling loose[] = {{"sin", "sin"},   {"cos", "cos"},           {"tan", "tan"},
                                 {"exp", "exp"},   {"exp2", "exp2"},         {"exp10", "gb_exp10"},
                                 {"log", "log"},   {"log2", "log2"},         {"log10", "gb_log10"},
                                 {"sqrt", "sqrt"}, {"rsqrt", "inversesqrt"}, {"powr", "pow"}};

/* Right for all but NaNs. */
static const spelling finite[] = {{"fmin", "min"}, {"fmax", "max"}};

static const char *look_up(const spelling *table, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(table[i].name, name) == 0) {
            return table[i].glsl;
        }
    }
    return NULL;
}

#define LOOK_UP(table, name) look_up((table), GBI_COUNT(table), (name))

const char *gbi_glsl_native(gbi_arena *arena, const char *name, gbi_scalar type,
                            const gbi_options *options)
{
    static const char prefix[] = "native_";
    (void)arena;
    if (!gbi_is_float(type)) {
        return gbi_scalar_bytes(type) == 4 ? LOOK_UP(integers, name) : NULL;
    }
    if (strncmp(name, prefix, strlen(prefix)) == 0) {
        return type == GBI_F32 ? LOOK_UP(loose, name + strlen(prefix)) : NULL;
    }
    /* Without AVX-512, lavapipe's leaves large doubles as they are and loses the sign of a zero. */
    if (type == GBI_F64 && strcmp(name, "trunc") == 0) {
        return NULL;
    }
    const char *found = NULL;
    if (options->is_fast_math) {
        found = type == GBI_F32 ? LOOK_UP(loose, name) : NULL;
        found = found != NULL ? found : LOOK_UP(finite, name);
    }
    if (found == NULL && type == GBI_F32 && strcmp(name, "rsqrt") == 0) {
        return "gb_rsqrt";
    }
    return found != NULL ? found : LOOK_UP(exact, name);
}
