/* Writes the form of a kernel that adds an offset to each of its buffers.
 *
 * That is usually a wrapper that calls the kernel. But OpenCL leaves it to the driver what happens
 * when a kernel with `local` variables is called: PoCL 3 shares them among all groups, and PoCL 6
 * can crash. Such a kernel is edited instead: its definition gets the offsets, and its body starts
 * by adding them.
 */
#include "compile.h"

#include <string.h>

/* "global" or "constant" for a buffer, and NULL for any other parameter. */
static const char *buffer_space(const gbi_cl_param *param)
{
    return param->space == CL_KERNEL_ARG_ADDRESS_GLOBAL     ? "global"
           : param->space == CL_KERNEL_ARG_ADDRESS_CONSTANT ? "constant"
                                                            : NULL;
}

static void write_offset_params(gbi_cl_text *out, const gbi_cl_outline *outline)
{
    for (uint32_t i = 0; i < outline->param_count; i++) {
        if (buffer_space(&outline->params[i]) != NULL) {
            gbi_cl_text_print(out, ", ulong gb_offset_%u", i);
        }
    }
}

/* It passes void pointers, which convert to whatever the kernel declared. */
static void write_wrapper(gbi_cl_text *out, const char *text, const char *entry,
                          const gbi_cl_outline *outline)
{
    const uint32_t *local = outline->limits.local;
    gbi_cl_text_print(out, "%skernel ", text);
    if (local[0] != 0) {
        gbi_cl_text_print(out, "__attribute__((reqd_work_group_size(%u, %u, %u))) ", local[0],
                          local[1], local[2]);
    }
    gbi_cl_text_print(out, "void " GBI_CL_SHIFTED_ENTRY "(");
    for (uint32_t i = 0; i < outline->param_count; i++) {
        const gbi_cl_param *param = &outline->params[i];
        gbi_cl_text_print(out, "%s", i == 0 ? "" : ", ");
        if (buffer_space(param) != NULL) {
            gbi_cl_text_print(out, "%s char *gb_%u", buffer_space(param), i);
        } else if (param->space == CL_KERNEL_ARG_ADDRESS_LOCAL) {
            gbi_cl_text_print(out, "local ulong16 *gb_%u", i); /* the most aligned type */
        } else {
            gbi_cl_text_print(out, "%s gb_%u", param->type, i);
        }
    }
    write_offset_params(out, outline);
    gbi_cl_text_print(out, ")\n{\n    %s(", entry);
    for (uint32_t i = 0; i < outline->param_count; i++) {
        const gbi_cl_param *param = &outline->params[i];
        gbi_cl_text_print(out, "%s", i == 0 ? "" : ", ");
        if (buffer_space(param) != NULL) {
            gbi_cl_text_print(out, "(%s void *)(gb_%u + gb_offset_%u)", buffer_space(param), i, i);
        } else {
            gbi_cl_text_print(out, "%sgb_%u",
                              param->space == CL_KERNEL_ARG_ADDRESS_LOCAL ? "(local void *)" : "",
                              i);
        }
    }
    gbi_cl_text_print(out, ");\n}\n");
}

/* A word, a quoted literal, or one other character. Its length is 0 at the end of the text. */
typedef struct token {
    const char *start;
    size_t length;
} token;

static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n\f\v\\");
        if (at[0] == '/' && at[1] == '/') {
            at += strcspn(at, "\r\n");
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");
            at = end != NULL ? end + 2 : at + strlen(at);
        } else {
            return at;
        }
    }
}

static token after(token previous)
{
    const char *start = skip_blanks(previous.start + previous.length);
    size_t length =
        strspn(start, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (length == 0 && *start != '\0') {
        length = 1;
    }
    if (*start == '"' || *start == '\'') {
        /* It ends with its line at the latest: text that #if skips may hold a lone quote. */
        while (start[length] != *start && start[length] != '\n' && start[length] != '\0') {
            length += start[length] == '\\' && start[length + 1] != '\0' ? 2 : 1;
        }
        length += start[length] == *start;
    }
    return (token){start, length};
}

static bool is(token word, const char *text)
{
    return word.length == strlen(text) && strncmp(word.start, text, word.length) == 0;
}

/* The ")" that matches `open`; the end of the text if there is none, or `open` is no "(". */
static token closing(token open)
{
    if (!is(open, "(")) {
        return (token){"", 0};
    }
    token at = open;
    for (int depth = 1; depth > 0 && at.length != 0;) {
        at = after(at);
        depth += is(at, "(") - is(at, ")");
    }
    return at;
}

/* The "{" of the function that `name` starts to define; anything else if it starts none. */
static token body_of(token name)
{
    token at = after(closing(after(name)));
    while (is(at, "__attribute__")) {
        at = after(closing(after(at)));
    }
    return at;
}

/* Copies the text from `*copied` up to `end`. */
static void copy_to(gbi_cl_text *out, const char **copied, const char *end)
{
    gbi_cl_text_add(out, *copied, (size_t)(end - *copied));
    *copied = end;
}

/* It adds no line, so it works inside a #define too. */
static void edit_definition(gbi_cl_text *out, const char **copied, token name,
                            const gbi_cl_outline *outline)
{
    copy_to(out, copied, name.start);
    gbi_cl_text_print(out, GBI_CL_SHIFTED_ENTRY);
    *copied += name.length;

    /* A pointer that is itself const could not be moved. */
    const token close = closing(after(name));
    bool in_pointer = false;
    for (token at = after(name); at.start != close.start; at = after(at)) {
        in_pointer = is(at, "*") || (in_pointer && !is(at, ","));
        if (in_pointer && is(at, "const")) {
            copy_to(out, copied, at.start);
            *copied += at.length;
        }
    }
    copy_to(out, copied, close.start);
    write_offset_params(out, outline);

    copy_to(out, copied, body_of(name).start + 1);
    for (uint32_t i = 0; i < outline->param_count; i++) {
        const char *space = buffer_space(&outline->params[i]);
        const char *pointer = outline->params[i].name;
        if (space != NULL) {
            gbi_cl_text_print(out, " %s = (%s void *)((%s char *)%s + gb_offset_%u);", pointer,
                              space, space, pointer, i);
        }
    }
}

/* Edits every definition, since #if may choose among several. */
static void write_edited(gbi_cl_text *out, const char *text, const char *entry,
                         const gbi_cl_outline *outline)
{
    const char *copied = text;
    for (token at = after((token){text, 0}); at.length != 0; at = after(at)) {
        if (at.start >= copied && is(at, entry) && is(body_of(at), "{")) {
            edit_definition(out, &copied, at, outline);
        }
    }
    if (copied != text) {
        copy_to(out, &copied, copied + strlen(copied));
    }
}

/* Whether `word` starts to declare a variable in local memory, and not a pointer to one. */
static bool starts_local_variable(token word)
{
    if (!is(word, "local") && !is(word, "__local")) {
        return false;
    }
    token at = after(word);
    while (at.length != 0 && strchr("*[,;)", *at.start) == NULL) {
        at = after(is(at, "(") ? closing(at) : at);
    }
    return is(at, "[") || is(at, ",") || is(at, ";");
}

bool gbi_cl_shows_local_variables(const char *text, const char *entry)
{
    bool is_defined = false;
    bool in_entry = false;
    bool has_variables = false;
    int depth = 0;
    for (token at = after((token){text, 0}); at.length != 0; at = after(at)) {
        if (is(at, entry) && is(body_of(at), "{")) {
            is_defined = in_entry = true;
        }
        depth += is(at, "{") - is(at, "}");
        in_entry = in_entry && !(is(at, "}") && depth <= 0);
        has_variables = has_variables || ((in_entry || depth <= 0) && starts_local_variable(at));
    }
    return is_defined && has_variables;
}

void gbi_cl_write_shifted(gbi_cl_text *shifted, const char *text, const char *entry,
                          const gbi_cl_outline *outline)
{
    if (outline->has_local_variables) {
        write_edited(shifted, text, entry, outline);
    } else {
        write_wrapper(shifted, text, entry, outline);
    }
}
