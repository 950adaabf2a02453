/* Asks the debuginfod servers for the builds that lack DWARF, and remembers failures. */
#pragma once

#include "symbols/state.h"

/* Looks up the build that has waited longest, if any is due, and then sets `*tried`. A file that is
 * found is kept, for the next pass. The caller does not hold the lock. */
MUST_CHECK struct error *lookup_next(struct symbolizer *symbolizer, bool *tried);
