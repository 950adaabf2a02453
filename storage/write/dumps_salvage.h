/* A salvaged store works out its dumps' increases anew, but lacks the dumps that had expired. */
#pragma once

#include "storage/sqlite/database.h"

/* Copies from `old`, a struct database, the baselines, and the increase of each dump whose
 * predecessor `db` does not have. For store_transact. */
MUST_CHECK struct error *dumps_salvage(struct database *db, void *old);
