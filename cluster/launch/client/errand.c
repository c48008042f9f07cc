/* Builds errands, and keeps their failures. */
#include "launch/client/errand.h"

#include "common/os.h"

#include <stdlib.h>
#include <string.h>

static gbc_writer emptied(gbc_writer writer)
{
    return (gbc_writer){.bytes = writer.bytes, .capacity_bytes = writer.capacity_bytes};
}

void gbc_errand_clear(gbc_errand *errand)
{
    while (errand->failures) {
        gbc_failure *failure = errand->failures;
        errand->failures = failure->next;
        free(failure);
    }
    *errand = (gbc_errand){.parts = emptied(errand->parts), .steps = emptied(errand->steps)};
}

void gbc_errand_free(gbc_errand *errand)
{
    gbc_errand_clear(errand);
    gbc_writer_free(&errand->parts);
    gbc_writer_free(&errand->steps);
}

void gbc_errand_add_step(gbc_errand *errand, const gbc_step *step, uint32_t command,
                         uint64_t ticket)
{
    gbc_part part = {.kind = step->kind,
                     .command = command,
                     .ticket = ticket,
                     .step_at = errand->steps.size_bytes};
    if (step->kind == GBC_STEP_DOWNLOAD) {
        part.span = step->source;
    }
    gbc_step_put(&errand->steps, step);
    part.step_bytes = errand->steps.size_bytes - part.step_at;
    gbc_put_bytes(&errand->parts, &part, sizeof part);
}

void gbc_errand_add_copy(gbc_errand *errand, gbc_step_kind kind, gbc_span span, void *host,
                         uint32_t command)
{
    const gbc_part part = {.kind = kind, .command = command, .host = host, .span = span};
    gbc_put_bytes(&errand->parts, &part, sizeof part);
    errand->copied_bytes += span.size_bytes;
}

gb_status gbc_errand_check(const gbc_errand *errand)
{
    GBC_TRY(gbc_writer_check(&errand->steps));
    return gbc_writer_check(&errand->parts);
}

gb_status gbc_errand_add_failure(gbc_errand *errand, const gbc_part *part, gb_status status,
                                 const char *sentence)
{
    /* All the chunks of a long copy can fail. */
    if (errand->failures && errand->failures->command == part->command) {
        return GB_OK;
    }
    const size_t size_bytes = strlen(sentence) + 1;
    gbc_failure *failure = gbc_allocate(sizeof *failure + size_bytes);
    if (!failure) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    failure->next = errand->failures;
    failure->kind = part->kind;
    failure->command = part->command;
    failure->status = status;
    memcpy(failure->sentence, sentence, size_bytes);
    errand->failures = failure;
    return GB_OK;
}
