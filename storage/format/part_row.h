/* A part as a row of _parts, and its layout as one of _layouts. */
#pragma once

#include "storage/format/part.h"
#include "storage/sqlite/database.h"

#define SELECT_PARTS                                                                               \
    "SELECT id, window_offset, series_id, profile_offset, flags, layout_id, samples, extras,"      \
    " scale, total, later_samples, identity, data FROM _parts "

/* From the current row of SELECT_PARTS, which it points into. Checks enough that unpacking stays
 * within the data. */
MUST_CHECK struct error *part_from_row(struct rows *rows, const struct window *window,
                                       struct part *part);

/* Unless it is there. */
MUST_CHECK struct error *layout_write_row(struct database *db, uint32_t id);
