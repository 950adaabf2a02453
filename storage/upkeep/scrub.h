/* Compares every row with its checksum, over and over, in a small share of the writer's time. */
#pragma once

#include "storage/format/checksums.h"

struct scrub {
    struct checksums *checksums;
    size_t table;
    int64_t block;
    int64_t next_step, next_save;
    bool is_saved;        /* the store holds a position */
    struct error *damage; /* the first that was found, until a whole pass finds none */
    bool pass_is_clean;
    uint64_t passes;
};

/* Goes on from where the last writer had come. */
MUST_CHECK struct error *scrub_init(struct scrub *scrub, struct checksums *checksums);
void scrub_deinit(struct scrub *scrub);
/* Works for a few milliseconds, if it is time. Fails for as long as there is damage. */
MUST_CHECK struct error *scrub_step(struct scrub *scrub);
