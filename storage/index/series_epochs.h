/* Which epochs hold the parts of a series. The answer may be too wide, so that a series that goes
 * on for months needs a write only now and then. */
#pragma once

#include "storage/sqlite/database.h"

struct epoch_range {
    uint64_t first, last;
};

typedef VECTOR(struct epoch_range) epoch_range_vector;

/* Records that the series has a part in `epoch`. Those up to `*covered` then need no call. */
MUST_CHECK struct error *series_epochs_add(struct database *db, uint64_t series, uint64_t epoch,
                                           uint64_t *covered);
/* In order, and not overlapping. With NULL or a great many series, gives all epochs. */
MUST_CHECK struct error *series_epochs_find(struct database *db, struct arena *arena,
                                            const u64_vector *series, epoch_range_vector *epochs);
/* For series whose rows are gone. */
MUST_CHECK struct error *series_epochs_erase(struct database *db, uint64_t first, uint64_t last);
