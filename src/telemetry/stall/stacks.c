/* Merges the threads that have the same stack, and writes each stack once. */
#include "telemetry/stall/report.h"

#include "base/stacks/capture.h"
#include "base/stacks/symbols.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PATIENCE_NS UINT64_C(2000000000)

enum { MAX_NAMED_THREADS = 8 };

typedef struct printer {
    FILE *text;
    FILE *json;
    gbi_list modules;
} printer;

/* Threads that run the same loop are seldom at the same instruction of it. */
static bool is_in_same_function(printer *self, uintptr_t a, uintptr_t b)
{
    if (a == b) {
        return true;
    }
    const char *function = gbi_locate(&self->modules, a).function;
    return function[0] != '\0' && function == gbi_locate(&self->modules, b).function;
}

static bool are_alike(printer *self, const gbi_stack *a, const gbi_stack *b)
{
    if (a->depth == 0 || b->depth == 0) {
        return a->missing == b->missing && a->thread.state == b->thread.state &&
               strcmp(a->thread.wchan, b->thread.wchan) == 0;
    }
    return a->depth == b->depth &&
           memcmp(a->frames + 1, b->frames + 1, (a->depth - 1) * sizeof *a->frames) == 0 &&
           is_in_same_function(self, a->frames[0], b->frames[0]);
}

/* Brings those like the first up behind it, and gives how many that makes. */
static size_t gather(printer *self, gbi_stack *stacks, size_t count)
{
    size_t alike = 1;
    for (size_t i = 1; i < count; i++) {
        if (are_alike(self, stacks, &stacks[i])) {
            const gbi_stack moved = stacks[i];
            stacks[i] = stacks[alike];
            stacks[alike++] = moved;
        }
    }
    return alike;
}

static void write_threads(const printer *self, const gbi_stack *stacks, size_t count)
{
    fprintf(self->text, "%zu thread%s:", count, count == 1 ? "" : "s");
    fputs("\"threads\":[", self->json);
    for (size_t i = 0; i < count; i++) {
        const gbi_thread_status *thread = &stacks[i].thread;
        if (i < MAX_NAMED_THREADS) {
            fputs(i != 0 ? ", " : " ", self->text);
            gbi_put_name(self->text, thread->name, GBI_AS_PROSE);
            fprintf(self->text, " (%" PRIu32 ")", thread->id);
        }
        fprintf(self->json, "%s{\"tid\":%" PRIu32 ",\"name\":", i != 0 ? "," : "", thread->id);
        gbi_put_name(self->json, thread->name, GBI_AS_JSON);
        fprintf(self->json, ",\"state\":\"%c\",\"wchan\":", thread->state);
        gbi_put_name(self->json, thread->wchan, GBI_AS_JSON);
        fputc('}', self->json);
    }
    fputs(count > MAX_NAMED_THREADS ? " and others\n" : "\n", self->text);
    fputc(']', self->json);
}

static void write_frames(printer *self, const gbi_stack *stack)
{
    fputs(",\"frames\":[", self->json);
    for (uint32_t i = 0; i < stack->depth; i++) {
        const gbi_location at = gbi_locate(&self->modules, stack->frames[i]);
        fprintf(self->text, "  #%-2" PRIu32 " ", i);
        gbi_put_name(self->text, at.function[0] != '\0' ? at.function : "?", GBI_AS_PROSE);
        fputs("  ", self->text);
        gbi_put_name(self->text, at.module, GBI_AS_PROSE);
        fprintf(self->text, "+0x%" PRIxPTR "\n", at.offset);

        fputs(i != 0 ? ",{\"module\":" : "{\"module\":", self->json);
        gbi_put_name(self->json, at.module, GBI_AS_JSON);
        fprintf(self->json, ",\"offset\":%" PRIuPTR ",\"function\":", at.offset);
        gbi_put_name(self->json, at.function, GBI_AS_JSON);
        fputc('}', self->json);
    }
    fputc(']', self->json);
    if (stack->missing != NULL) {
        fprintf(self->text, "  no stack, since %s; state %c%s", stack->missing, stack->thread.state,
                stack->thread.wchan[0] != '\0' ? ", in " : "");
        gbi_put_name(self->text, stack->thread.wchan, GBI_AS_PROSE);
        fputc('\n', self->text);
        fprintf(self->json, ",\"missing\":\"%s\"", stack->missing);
    }
}

void gbi_write_stacks(FILE *text, FILE *json)
{
    gbi_stack *stacks = NULL;
    size_t count = 0;
    if (gbi_stacks_capture(PATIENCE_NS, &stacks, &count) != GB_OK) {
        fprintf(text, "\nThere are no stacks: %s\n", gb_last_error());
        fputs(",\"stacks_missing\":", json);
        gbi_put_name(json, gb_last_error(), GBI_AS_JSON);
        return;
    }
    printer self = {.text = text, .json = json};
    fputs(",\"stacks\":[", json);
    for (size_t first = 0; first < count;) {
        const size_t alike = gather(&self, &stacks[first], count - first);
        fputc('\n', text);
        fputs(first != 0 ? ",{" : "{", json);
        write_threads(&self, &stacks[first], alike);
        write_frames(&self, &stacks[first]);
        fputc('}', json);
        first += alike;
    }
    fputc(']', json);
    gbi_modules_finish(&self.modules);
    free(stacks);
}
