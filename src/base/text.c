/* Writes names and numbers for other programs to read. */
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

/* Of the UTF-8 character at `text`, or 0 if there is none. */
static size_t character_bytes(const unsigned char *text)
{
    if (text[0] < 0x80) {
        return 1;
    }
    const size_t size = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    /* These bounds leave out long forms, surrogates, and all that is past U+10FFFF. */
    const unsigned least = text[0] == 0xe0 ? 0xa0 : text[0] == 0xf0 ? 0x90 : 0x80;
    const unsigned most = text[0] == 0xed ? 0x9f : text[0] == 0xf4 ? 0x8f : 0xbf;
    bool is_valid = text[0] >= 0xc2 && text[0] <= 0xf4 && text[1] >= least && text[1] <= most;
    for (size_t i = 2; is_valid && i < size; i++) {
        is_valid = (text[i] & 0xc0) == 0x80;
    }
    return is_valid ? size : 0;
}

static bool is_control(const unsigned char *text)
{
    return text[0] < ' ' || text[0] == 0x7f || (text[0] == 0xc2 && text[1] < 0xa0);
}

static void put_control(FILE *out, unsigned code, gbi_quoting quoting)
{
    if (quoting == GBI_AS_JSON) {
        fprintf(out, "\\u%04x", code);
    } else if (quoting == GBI_AS_LABEL && code == '\n') {
        fputs("\\n", out);
    } else {
        fprintf(out, "%sx%02x", quoting == GBI_AS_LABEL ? "\\\\" : "\\", code);
    }
}

void gbi_put_name(FILE *out, const char *name, gbi_quoting quoting)
{
    const char *quote = quoting != GBI_AS_PROSE ? "\"" : "";
    fputs(quote, out);
    for (const unsigned char *at = (const unsigned char *)name; *at != '\0';) {
        const size_t size = character_bytes(at);
        if (size == 0) {
            fputs("\xef\xbf\xbd", out);
        } else if (is_control(at)) {
            put_control(out, at[size - 1], quoting);
        } else if (quoting != GBI_AS_PROSE && (*at == '"' || *at == '\\')) {
            fprintf(out, "\\%c", *at);
        } else {
            fwrite(at, 1, size, out);
        }
        at += size != 0 ? size : 1;
    }
    fputs(quote, out);
}

char *gbi_escape_name(char *out, const char *name, bool spells_first)
{
    for (const unsigned char *at = (const unsigned char *)name; *at != '\0'; spells_first = false) {
        size_t size = character_bytes(at);
        if (spells_first || size == 0 || is_control(at) || (at[0] == '\\' && at[1] == 'x')) {
            out += snprintf(out, GBI_ESCAPE_BYTES + 1, "\\x%02x", *at++);
            continue;
        }
        for (; size != 0; size--) {
            *out++ = (char)*at++;
        }
    }
    *out = '\0';
    return out + 1;
}

void gbi_put_decimal(FILE *out, double value, int decimals)
{
    const double magnitude = fabs(value) < 9e18 ? fabs(value) : 0;
    const uint64_t scale = (uint64_t)llround(pow(10, decimals));
    const uint64_t part = (uint64_t)llround((magnitude - floor(magnitude)) * (double)scale);
    const uint64_t whole = (uint64_t)magnitude + part / scale;
    fprintf(out, "%s%" PRIu64 "%s%.*" PRIu64, value < 0 && (whole | part) != 0 ? "-" : "", whole,
            decimals != 0 ? "." : "", decimals, part % scale);
}
