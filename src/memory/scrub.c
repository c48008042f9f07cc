/* Zeroes the bytes of a replica that work could see, and that may still be an earlier buffer's. */
#include "memory/scrub.h"

#include "memory/coherence.h"

static bool find_foreign(const gbi_use *use, gbi_range *run)
{
    const gbi_replica *replica = use->replica;
    if (replica->chunk == NULL) {
        return false;
    }
    const uint64_t end = use->range.end;
    for (*run = use->range; use->access == GB_OVERWRITE && run->begin < end;
         *run = (gbi_range){run->end, end}) {
        if (!gbi_range_set_probe(&replica->scrubbed, run) &&
            !gbi_range_set_probe(&replica->valid, run)) {
            return true;
        }
    }
    *run = (gbi_range){use->storage->whole.size_bytes, replica->chunk->size_bytes};
    return run->begin != run->end && !gbi_range_set_covers(&replica->scrubbed, *run);
}

bool gbi_use_is_scrubbed(const gbi_use *use)
{
    gbi_range run;
    return !find_foreign(use, &run);
}

gb_status gbi_use_scrub_step(const gbi_use *use)
{
    gbi_range run;
    if (!find_foreign(use, &run)) {
        return GB_OK;
    }
    /* A buffer that is overwritten whole has its padding done in the same command. */
    if (run.end == use->storage->whole.size_bytes &&
        !gbi_range_set_overlaps(&use->replica->scrubbed, (gbi_range){run.end, UINT64_MAX})) {
        run.end = use->replica->chunk->size_bytes;
    }
    return gbi_replica_wipe(use->replica, run);
}
