/* Who sent the profiles in a store whose times are implausible (model/time/clock.h). */
#pragma once

#include "config/options.h"
#include "storage/read/reader.h"

/* Appends a sentence for dates that are too early, and one for those too late. It reads the store
 * only if the summary shows that there are some. */
MUST_CHECK struct error *clock_warnings_find(struct arena *arena, const char *path,
                                             const struct reader_summary *summary,
                                             string_vector *warnings);
