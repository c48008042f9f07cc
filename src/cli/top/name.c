/* Names that other processes chose, which may hold any bytes, as text that does nothing else. */
#include "name.h"

#include <langinfo.h>
#include <locale.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum { INVALID = 0xfffd };

void name_follow_locale(void)
{
    setlocale(LC_CTYPE, "");
}

bool name_has_unicode(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

/* Takes one character of UTF-8, or else one byte. */
static uint32_t take(const char **text)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*text)++;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8) {
        return bytes[0] < 0x80 ? bytes[0] : INVALID;
    }
    const int more = 1 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x3fU >> more);
    for (int i = 1; i <= more; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return INVALID;
        }
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    if (code < least[more] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) {
        return INVALID;
    }
    *text += more;
    return code;
}

/* Of those with no width, accents and vowel signs are safe. Others join, reorder or widen their
 * neighbours, each terminal in its own way. */
static bool has_sure_width(uint32_t code, bool is_first)
{
    const int width = code != INVALID && name_has_unicode() ? wcwidth((wchar_t)code) : -1;
    const bool is_mark = (code >= 0x300 && code < 0x370) || iswalpha(code);
    return width > 0 || (width == 0 && is_mark && !is_first);
}

void name_clean(const char *name, char *text, size_t capacity)
{
    size_t length = 0;
    while (*name != '\0') {
        const char *start = name;
        const uint32_t code = take(&name);
        char piece[8] = "?";
        if (code < ' ' || code == 0x7f) {
            snprintf(piece, sizeof piece, "\\x%02x", (unsigned)(code & 0xff));
        } else if (code < 0x7f || has_sure_width(code, length == 0)) {
            snprintf(piece, sizeof piece, "%.*s", (int)(name - start), start);
        }
        if (length + strlen(piece) >= capacity) {
            break;
        }
        length += (size_t)sprintf(text + length, "%s", piece);
    }
    text[length] = '\0';
}

int name_width(const char *text)
{
    int columns = 0;
    while (*text != '\0') {
        columns += wcwidth((wchar_t)take(&text));
    }
    return columns;
}

int name_print(FILE *out, const char *text, int most_columns)
{
    const bool is_cut = most_columns > 0 && name_width(text) > most_columns;
    int columns = is_cut;
    while (*text != '\0') {
        const char *start = text;
        const int width = wcwidth((wchar_t)take(&text));
        if (columns + width > most_columns) {
            break;
        }
        columns += width;
        fwrite(start, 1, (size_t)(text - start), out);
    }
    fputs(!is_cut ? "" : name_has_unicode() ? "\u2026" : "~", out);
    return columns;
}

void name_print_json(FILE *out, const char *name)
{
    if (name == NULL || *name == '\0') {
        fputs("null", out);
        return;
    }
    fputc('"', out);
    while (*name != '\0') {
        const unsigned code = take(&name);
        if (code >= 0x10000) {
            fprintf(out, "\\u%04x\\u%04x", 0xd800 + ((code - 0x10000) >> 10), 0xdc00 + code % 1024);
        } else if (code < ' ' || code >= 0x7f) {
            fprintf(out, "\\u%04x", code);
        } else {
            fprintf(out, "%s%c", code == '"' || code == '\\' ? "\\" : "", (int)code);
        }
    }
    fputc('"', out);
}
