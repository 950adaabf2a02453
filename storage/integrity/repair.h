/* Makes the tables of a damaged store readable again, on an overlay. SQLite cannot reach the pages
 * below one that is destroyed, but the file's pointer map names each page's parent. */
#pragma once

#include "storage/sqlite/overlay.h"

/* Afterwards the overlay has the current format's tables, with every row whose page is still there,
 * and no indexes, views or derived data. */
MUST_CHECK struct error *repair_tables(struct overlay *overlay);
