/* The values that were sent for a part whose data holds increases (`has_increases`). */
#pragma once

#include "storage/format/part.h"
#include "storage/sqlite/database.h"

/* Like part_values, for any part, but as they were sent. `*has_values` is false if there were only
 * timestamps. */
MUST_CHECK struct error *sent_values_read(struct database *db, const struct part *part,
                                          int64_t values[PART_MAX_OBSERVATIONS], bool *has_values);
/* Keeps the values of a part that is about to get increases in their place. */
MUST_CHECK struct error *sent_values_write(struct database *db, const struct part *part);
