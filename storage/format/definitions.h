/* Runs the .sql files of this folder. A new store is made as one of format 1 with the additions of
 * format 2, so it has the very tables of an upgraded one. Views and statistics hold no data, and
 * are simply replaced. */
#pragma once

#include "storage/sqlite/database.h"

/* Makes a store of an empty file, in one commit. */
MUST_CHECK struct error *definitions_create(struct database *db);

/* The next three run within a transaction. */

/* Turns the tables of format 1 into those of format 2. It takes no longer for a large store. */
MUST_CHECK struct error *definitions_add_format_2(struct database *db);
MUST_CHECK struct error *definitions_renew_views(struct database *db);
MUST_CHECK struct error *definitions_renew_statistics(struct database *db);

/* Puts back the statistics, and with `views` those too, if something such as ANALYZE has changed
 * them. Otherwise it writes nothing. */
MUST_CHECK struct error *definitions_restore(struct database *db, bool views);

/* Calls `report` with the name of each table, index or view that is not as it should be. */
MUST_CHECK struct error *definitions_compare(struct database *db,
                                             void (*report)(void *context, struct text name),
                                             void *context);
