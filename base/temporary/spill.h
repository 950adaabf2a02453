/* Sums by key that need not fit in memory: written as sorted runs, which move to a temporary file
 * once they are large, and read back merged. Keys are bytes, in the order of memcmp, and each
 * stores only what it does not share with the one before.
 *
 * One thread uses a spill at a time. Threads may each write their own, and one reader merges all.
 */
#pragma once

#include "base/temporary/spool.h"
#include "base/vector.h"

struct spill_run {
    uint64_t start, end;
};

struct spill {
    struct spool spool;
    struct buffer last_key;
    bool is_in_run;
    VECTOR(struct spill_run) runs;
};

/* It must stay in place. */
void spill_init(struct spill *spill, struct spool_options options);
/* Also accepts a zeroed one. */
void spill_deinit(struct spill *spill);

/* A key below the last one starts a new run, so add them in order as far as can be. */
MUST_CHECK struct error *spill_add(struct spill *spill, struct text key, int64_t value);

/* Ends the current run. Setting `runs.count` to the result later takes back all added since. */
size_t spill_end_run(struct spill *spill);

struct spill_reader {
    struct arena arena;
    VECTOR(struct spill_cursor *) heap; /* the least key first */
    struct buffer key_bytes;
    /* The current entry. `value` is the sum of all that were added under `key`. */
    struct text key;
    int64_t value;
    bool is_done; /* there is none */
};

/* Moves to the first entry of `count` spills. They may be read again, but no longer added to.
 * The reader must stay in place, and spill_reader_deinit must follow, also on failure. */
MUST_CHECK struct error *spill_reader_init(struct spill_reader *reader, struct spill *spills,
                                           size_t count);
void spill_reader_deinit(struct spill_reader *reader);
MUST_CHECK struct error *spill_reader_next(struct spill_reader *reader);
