/* The dictionary entries that summaries refer to: series, attribute sets and locations. Those of
 * derived summaries are in use by their samples anyway, while history keeps its own alive. */
#pragma once

#include "storage/format/entry.h"

/* Calls `refer` for the references of a few summaries of history, from id `*next` on. That becomes
 * where to go on, or 0 after the last. What is merged or rewritten meanwhile gets a higher id. */
MUST_CHECK struct error *history_references(struct database *db, uint64_t *next,
                                            entry_reference_fn *refer, void *context);

/* Reads all of a block, and calls `refer` for each reference. It fails if any of it is damaged. */
MUST_CHECK struct error *block_verify(struct database *db, uint64_t block,
                                      entry_reference_fn *refer, void *context);
