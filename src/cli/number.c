/* Numbers of each gb_type, as a command line and NumPy write them. */
#include "number.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "the first bytes of a wide integer are taken for a narrow one");

const number_type *number_type_of(gb_type type)
{
    static const number_type types[] = {
        [GB_TYPE_BYTES] = {"uint8", 'u', 1}, [GB_TYPE_I8] = {"int8", 'i', 1},
        [GB_TYPE_U8] = {"uint8", 'u', 1},    [GB_TYPE_I16] = {"int16", 'i', 2},
        [GB_TYPE_U16] = {"uint16", 'u', 2},  [GB_TYPE_I32] = {"int32", 'i', 4},
        [GB_TYPE_U32] = {"uint32", 'u', 4},  [GB_TYPE_I64] = {"int64", 'i', 8},
        [GB_TYPE_U64] = {"uint64", 'u', 8},  [GB_TYPE_F32] = {"float32", 'f', 4},
        [GB_TYPE_F64] = {"float64", 'f', 8}};
    return &types[(size_t)type < COUNT(types) ? type : GB_TYPE_BYTES];
}

const char *typed_id(const char *id, gb_type type, char text[TYPED_ID_BYTES])
{
    const number_type *number = number_type_of(type);
    const int length = (int)strcspn(id, "/");
    if (type == GB_TYPE_F32) {
        snprintf(text, TYPED_ID_BYTES, "%.*s", length, id);
    } else {
        snprintf(text, TYPED_ID_BYTES, "%.*s/%c%zu", length, id, number->kind,
                 8 * number->size_bytes);
    }
    return text;
}

static uint64_t max_of(const number_type *type)
{
    return UINT64_MAX >> (64 - 8 * type->size_bytes + (type->kind == 'i'));
}

/* In both readers, the number is the first `length` bytes of `text`. */
static gb_status read_integer(const char *text, int length, const number_type *type, void *value)
{
    const bool negative = *text == '-';
    const char *digits = text + (negative || *text == '+');
    if (digits == text + length || digits + strspn(digits, "0123456789") != text + length) {
        return REFUSE("'%.*s' is not a whole number", length, text);
    }
    errno = 0;
    uint64_t bits = strtoull(digits, NULL, 10);
    const uint64_t lowest = type->kind == 'i' ? max_of(type) + 1 : 0;
    if (errno == ERANGE || bits > (negative ? lowest : max_of(type))) {
        return REFUSE("%.*s is out of range; write %s%" PRIu64 " to %" PRIu64, length, text,
                      lowest > 0 ? "-" : "", lowest, max_of(type));
    }
    bits = negative ? -bits : bits;
    memcpy(value, &bits, type->size_bytes);
    return GB_OK;
}

static gb_status read_float(const char *text, int length, const number_type *type, void *value)
{
    /* Going by way of a double would round a float twice. */
    const bool is_single = type->size_bytes == sizeof(float);
    char *end = NULL;
    errno = 0;
    const float single = is_single ? strtof(text, &end) : 0;
    const double wide = is_single ? single : strtod(text, &end);
    if (length == 0 || end != text + length) {
        return REFUSE("'%.*s' is not a number", length, text);
    }
    if (errno == ERANGE && (wide == 0 || isinf(wide))) {
        return REFUSE("%.*s is out of range for %s", length, text, type->name);
    }
    memcpy(value, is_single ? (const void *)&single : &wide, type->size_bytes);
    return GB_OK;
}

gb_status numbers_read(const char *text, gb_type type, size_t min_count, size_t max_count,
                       void *values, size_t *count)
{
    size_t found = 1;
    for (const char *c = text; *c != '\0'; c++) {
        found += *c == ',';
    }
    if (found > 1 && max_count == 1) {
        return REFUSE("'%s' is not one number; a comma only separates a vector's numbers", text);
    }
    if (found < min_count || found > max_count) {
        return REFUSE("'%s' is not %s%zu numbers with commas between them", text,
                      min_count < max_count ? "up to " : "", max_count);
    }
    const number_type *element = number_type_of(type);
    for (size_t i = 0; i < found; i++) {
        text += strspn(text, " ");
        const int length = (int)strcspn(text, ",");
        void *value = (char *)values + i * element->size_bytes;
        TRY(element->kind == 'f' ? read_float(text, length, element, value)
                                 : read_integer(text, length, element, value));
        text += length + 1;
    }
    if (count != NULL) {
        *count = found;
    }
    return GB_OK;
}

typedef struct number_unit {
    const char *name;
    double factor;
} number_unit;

/* Below 0 if `text` is not a decimal number and one of the units. */
static double amount_read(const char *text, const number_unit *units, size_t count)
{
    char *end = NULL;
    const double amount = strtod(text, &end);
    const bool is_decimal = end != text && end == text + strspn(text, "0123456789.");
    for (size_t i = 0; i < count && is_decimal; i++) {
        if (strcasecmp(end + strspn(end, " "), units[i].name) == 0) {
            return amount * units[i].factor;
        }
    }
    return -1;
}

gb_status time_read(const char *text, uint64_t *ns)
{
    static const number_unit units[] = {{"ns", 1},  {"us", 1e3},   {"\xc2\xb5s", 1e3}, {"ms", 1e6},
                                        {"s", 1e9}, {"min", 60e9}, {"h", 3600e9}};
    const double total_ns = amount_read(text, units, COUNT(units));
    if (total_ns < 0) {
        return REFUSE("'%s' is not a time; write a number and ns, us, ms, s, min or h, as in 1.5s",
                      text);
    }
    if (total_ns < 1 || total_ns > 8760 * 3600e9) {
        return REFUSE("'%s' is out of range; write 1ns to 8760h", text);
    }
    *ns = (uint64_t)total_ns;
    return GB_OK;
}

gb_status size_read(const char *text, uint64_t *size_bytes)
{
    static const number_unit units[] = {
        {"", 1},         {"B", 1},       {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30},
        {"TiB", 0x1p40}, {"kB", 1e3},    {"MB", 1e6},     {"GB", 1e9},     {"TB", 1e12},
        {"Ki", 0x1p10},  {"Mi", 0x1p20}, {"Gi", 0x1p30},  {"Ti", 0x1p40}};
    const double total_bytes = amount_read(text, units, COUNT(units));
    if (total_bytes < 1 || total_bytes > 0x1p62) {
        return REFUSE("'%s' is not a size above 0; write a number and its unit, as in 2GiB", text);
    }
    *size_bytes = (uint64_t)total_bytes;
    return GB_OK;
}

void number_print(gb_type type, const void *value)
{
    const number_type *element = number_type_of(type);
    union {
        uint64_t bits;
        float single;
        double wide;
    } as = {0};
    memcpy(&as, value, element->size_bytes);
    if (type == GB_TYPE_F32) {
        printf("%.9g", as.single);
    } else if (type == GB_TYPE_F64) {
        printf("%.17g", as.wide);
    } else if (as.bits > max_of(element)) {
        printf("-%" PRIu64, 2 * max_of(element) + 2 - as.bits);
    } else {
        printf("%" PRIu64, as.bits);
    }
}
