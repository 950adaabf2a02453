/* Finds series through the time index and the postings, and loads none of them. */
#pragma once

#include "model/search/key.h"
#include "storage/sqlite/database.h"

/* An id list of at least the series that have an event in [from, to) which passes the conditions.
 * Each of them has a profile. */
MUST_CHECK struct error *series_find(struct database *db, struct arena *arena, int64_t from,
                                     int64_t to, struct key_conditions conditions,
                                     u64_vector *series);

/* An id list of at least those of the id list `among` that have a sample in [from, to) with an
 * attribute of one of the keys, in either spelling. */
MUST_CHECK struct error *series_find_with_sample_keys(struct database *db, struct arena *arena,
                                                      int64_t from, int64_t to,
                                                      const struct key_sources *keys,
                                                      const u64_vector *among, u64_vector *series);
