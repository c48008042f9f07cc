/* Single values: from the text of a policy to a checked field, and back. */
#include "policy/scalar.h"

#include "policy/ascii.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define REFUSE(...) GBI_FAIL(GB_ERROR_POLICY, __VA_ARGS__)
#define DIGITS "0123456789"

typedef struct unit {
    const char *name;
    uint64_t scale;
} unit;

typedef struct quantity {
    const char *form;
    const unit *units; /* ended by one with no name. Text gets the first that divides the value */
} quantity;

static const quantity counts = {"a whole number", (const unit[]){{"", 1}, {NULL, 0}}};

/* A lone K, M or G is left out, since some tools count it in thousands and others in 1,024s. */
/* clang-format off */
static const quantity sizes = {
    "a size such as 512MiB or 1.5GiB (in B, KiB, MiB, GiB, TiB, kB, MB, GB or TB)",
    (const unit[]){
        {"TiB", 1024 * GBI_GIB}, {"TB", 1000000000000}, {"GiB", GBI_GIB}, {"GB", 1000000000},
        {"MiB", GBI_MIB}, {"MB", 1000000}, {"KiB", GBI_KIB}, {"kB", 1000}, {"B", 1}, {"", 1},
        {"Ti", 1024 * GBI_GIB}, {"Gi", GBI_GIB}, {"Mi", GBI_MIB}, {"Ki", GBI_KIB}, {NULL, 0}}};

/* The last two are the micro sign and the Greek mu. */
static const quantity times = {
    "a time such as 100us or 1.5s (in ns, us, ms, s, min or h)",
    (const unit[]){
        {"h", 3600000000000}, {"min", 60000000000}, {"s", 1000000000}, {"ms", 1000000},
        {"us", 1000}, {"ns", 1}, {"\xc2\xb5s", 1000}, {"\xce\xbcs", 1000}, {NULL, 0}}};
/* clang-format on */

/* A bare number is refused, since 0.8 could be 80% or less than one. */
static const quantity percentages = {"a percentage such as 80% or 2.5%",
                                     (const unit[]){{"%", GBI_WHOLE / 100}, {NULL, 0}}};

static const quantity *quantity_of(const gbi_key *key)
{
    if (key->kind == GBI_KEY_SIZE) {
        return &sizes;
    }
    if (key->kind == GBI_KEY_PERCENT) {
        return &percentages;
    }
    return key->kind == GBI_KEY_TIME ? &times : &counts;
}

static const char *number_text(const gbi_key *key, uint64_t value, char *room, size_t capacity)
{
    const unit *chosen = quantity_of(key)->units;
    if (key->kind == GBI_KEY_PERCENT) {
        const uint64_t part = value % chosen->scale;
        snprintf(room, capacity, "%" PRIu64 "%s%.*" PRIu64 "%%", value / chosen->scale,
                 part != 0 ? "." : "", part != 0 ? 2 : 0, part);
        return room;
    }
    while (value % chosen->scale != 0) {
        chosen++;
    }
    snprintf(room, capacity, "%" PRIu64 "%s", value / chosen->scale, value ? chosen->name : "");
    return room;
}

/* 0 if `name` is none of the units. */
static uint64_t scale_of(const quantity *kind, const char *name)
{
    for (const unit *known = kind->units; known->name != NULL; known++) {
        if (gbi_same_word(name, known->name)) {
            return known->scale;
        }
    }
    return 0;
}

/* Works in integers, so that the result is exact, rounded down, and the same in every locale. A
 * value too large to hold comes out as UINT64_MAX. */
static bool read_quantity(const quantity *kind, const char *text, uint64_t *value)
{
    text += *text == '+';
    const size_t whole_digits = strspn(text, DIGITS);
    const bool has_point = text[whole_digits] == '.';
    const char *fraction = text + whole_digits + has_point;
    const size_t fraction_digits = strspn(fraction, DIGITS);
    const char *unit_name = fraction + fraction_digits + strspn(fraction + fraction_digits, " ");
    const uint64_t scale = strcmp(text, "0") == 0 ? 1 : scale_of(kind, unit_name);
    /* Other readers take 010 for eight, and other people 1.000 for a thousand. */
    if (scale == 0 || whole_digits + fraction_digits == 0 || (whole_digits > 1 && *text == '0') ||
        (has_point && (scale == 1 || fraction_digits == 0))) {
        return false;
    }
    uint64_t part = 0;
    for (size_t i = fraction_digits; i-- > 0;) {
        part = ((uint64_t)(fraction[i] - '0') * scale + part) / 10;
    }
    bool overflow = false;
    *value = 0;
    for (size_t i = 0; i < whole_digits; i++) {
        overflow |= __builtin_mul_overflow(*value, 10, value);
        overflow |= __builtin_add_overflow(*value, (uint64_t)(text[i] - '0'), value);
    }
    overflow |= __builtin_mul_overflow(*value, scale, value);
    overflow |= __builtin_add_overflow(*value, part, value);
    if (overflow) {
        *value = UINT64_MAX;
    }
    return true;
}

static gb_status check_number(const gbi_key *key, const char *text, uint64_t value,
                              const char *or_auto)
{
    if (value < key->min || value > key->max) {
        char min[32];
        char max[32];
        return REFUSE("'%s' is out of range; write %s%s to %s%s", text,
                      key->is_power_of_two ? "a power of two from " : "",
                      number_text(key, key->min, min, sizeof min),
                      number_text(key, key->max, max, sizeof max), or_auto);
    }
    if (key->is_power_of_two && (value & (value - 1)) != 0) {
        const uint64_t below = (uint64_t)1 << (63 - __builtin_clzll(value));
        return REFUSE("'%s' is not a power of two; the nearest are %" PRIu64 " and %" PRIu64, text,
                      below, 2 * below);
    }
    return GB_OK;
}

gb_status gbi_policy_check_number(const char *path, uint64_t value)
{
    size_t offset = 0;
    const gbi_key *key = gbi_key_find(path, &offset);
    char text[32];
    return check_number(key, number_text(key, value, text, sizeof text), value, "");
}

static gb_status read_number(const gbi_key *key, const char *text, uint64_t *field)
{
    const char *or_auto = key->takes_auto ? ", or auto" : "";
    uint64_t value = 0;
    if (!read_quantity(quantity_of(key), text, &value)) {
        return REFUSE("'%s' is not %s%s; a number has no minus, leading zero or separator", text,
                      quantity_of(key)->form, or_auto);
    }
    GBI_TRY(check_number(key, text, value, or_auto));
    *field = value;
    return GB_OK;
}

static gb_status read_version(const char *text, uint64_t *field)
{
    uint64_t version = 0;
    if (!read_quantity(&counts, text, &version) || version == 0) {
        return REFUSE("'%s' is not a version; write %d", text, GBI_POLICY_VERSION);
    }
    if (version > GBI_POLICY_VERSION) {
        return REFUSE("this policy has version %s, and libgpubridge %s reads up to version %d; "
                      "use a newer library",
                      text, gb_version(), GBI_POLICY_VERSION);
    }
    *field = version;
    return GB_OK;
}

static bool is_false(const char *text)
{
    return gbi_same_word(text, "false") || gbi_same_word(text, "no") || gbi_same_word(text, "off");
}

static gb_status read_flag(const char *text, bool *field)
{
    const bool value =
        gbi_same_word(text, "true") || gbi_same_word(text, "yes") || gbi_same_word(text, "on");
    if (!value && !is_false(text)) {
        return REFUSE("'%s' is not true or false", text);
    }
    *field = value;
    return GB_OK;
}

static gb_status read_level(const gbi_key *key, const char *text, uint64_t *field)
{
    for (unsigned level = GB_LOG_OFF; level <= GB_LOG_DEBUG; level++) {
        /* A YAML 1.1 tool that rewrites a file turns `off` into `false`. */
        if (gbi_same_word(is_false(text) ? "off" : text, gb_log_level_name((gb_log_level)level))) {
            *field = level;
            return GB_OK;
        }
    }
    return REFUSE("'%s' is not one of off, error, warn, info, debug%s", text,
                  key->takes_auto ? ", auto" : "");
}

static gb_status read_word(const gbi_key *key, const char *text, void *field)
{
    char choices[GBI_VALUE_BYTES] = "";
    for (unsigned i = 0; key->words[i] != NULL; i++) {
        if (gbi_same_word(text, key->words[i])) {
            memcpy(field, &i, sizeof i);
            return GB_OK;
        }
        const size_t length = strlen(choices);
        snprintf(choices + length, sizeof choices - length, "%s%s", i ? ", " : "", key->words[i]);
    }
    return REFUSE("'%s' is not one of %s", text, choices);
}

static gb_status read_text(const char *text, char **field)
{
    if (*text == '\0') {
        return REFUSE("the value is empty");
    }
    char *copy = strdup(text);
    if (copy == NULL) {
        return GBI_NO_MEMORY();
    }
    free(*field);
    *field = copy;
    return GB_OK;
}

/* It becomes part of a file's name. */
static gb_status read_ledger_name(const char *text, char **field)
{
    enum { MOST_BYTES = 63 };
    const size_t length =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (text[length] != '\0' || length > MOST_BYTES) {
        return REFUSE(
            "a ledger's name is at most %d letters, digits, '.', '_' and '-', and no path",
            MOST_BYTES);
    }
    return read_text(text, field);
}

/* A rule that could match no ID would be passed over in silence. */
static gb_status read_id_glob(const char *text, char **field)
{
    for (const char *c = text; *c != '\0'; c++) {
        const bool is_letter = gbi_lower(*c) >= 'a' && gbi_lower(*c) <= 'z';
        if (!is_letter && !gbi_is_digit(*c) && strchr("_-./*?[]!^", *c) == NULL) {
            return REFUSE("'%s' can match no kernel; write letters, digits and _-./, with *, ? "
                          "or [...] as wildcards",
                          text);
        }
    }
    return read_text(text, field);
}

static gb_status read_backend(const char *text, char **field)
{
    gbi_selector selector;
    if (gbi_selector_parse(text, &selector) != GB_OK || selector.kind != GBI_SELECT_BACKEND) {
        return REFUSE("'%s' is not a backend's name; write cuda, vulkan, opencl, cpu or a plugin's",
                      text);
    }
    return read_text(selector.backend, field);
}

gb_status gbi_scalar_read(const gbi_key *key, const char *text, void *field)
{
    if (key->takes_auto && gbi_same_word(text, "auto")) {
        *(uint64_t *)field = GBI_AUTO;
        return GB_OK;
    }
    switch (key->kind) {
    case GBI_KEY_FLAG:
        return read_flag(text, field);
    case GBI_KEY_VERSION:
        return read_version(text, field);
    case GBI_KEY_LEVEL:
        return read_level(key, text, field);
    case GBI_KEY_WORD:
        return read_word(key, text, field);
    case GBI_KEY_TEXT:
        return read_text(text, field);
    case GBI_KEY_ID_GLOB:
        return read_id_glob(text, field);
    case GBI_KEY_BACKEND:
        return read_backend(text, field);
    case GBI_KEY_LEDGER:
        return read_ledger_name(text, field);
    case GBI_KEY_TENANT:
        GBI_TRY(gbi_tenant_name_check(text, GB_ERROR_POLICY));
        return read_text(text, field);
    case GBI_KEY_SELECTOR:
        return gbi_selector_parse(text, field) == GB_OK ? GB_OK : GB_ERROR_POLICY;
    default:
        return read_number(key, text, field);
    }
}

const char *gbi_scalar_text(const gbi_key *key, const void *field, char room[GBI_VALUE_BYTES])
{
    unsigned word = 0;
    if (key->takes_auto && *(const uint64_t *)field == GBI_AUTO) {
        return "auto";
    }
    if (gbi_key_is_string(key)) {
        return *(char *const *)field;
    }
    switch (key->kind) {
    case GBI_KEY_FLAG:
        return *(const bool *)field ? "true" : "false";
    case GBI_KEY_LEVEL:
        return gb_log_level_name((gb_log_level)(*(const uint64_t *)field));
    case GBI_KEY_WORD:
        memcpy(&word, field, sizeof word);
        return key->words[word];
    case GBI_KEY_SELECTOR:
        return ((const gbi_selector *)field)->text;
    default:
        return number_text(key, *(const uint64_t *)field, room, GBI_VALUE_BYTES);
    }
}
