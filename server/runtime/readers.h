/* A few read-only connections that requests take turns with, since opening one parses the schema.
 * They see the file as it is during an upgrade, so what needs the backfills must first call
 * reader_await_upgrade. Any thread may call these. */
#pragma once

#include "storage/read/reader.h"

struct readers;

/* NULL without memory. `path` must outlast it. */
struct readers *readers_create(const char *path);
/* Accepts NULL. */
void readers_destroy(struct readers *readers);

/* Lends a reader, outside any snapshot. */
MUST_CHECK struct error *readers_take(struct readers *readers, struct reader **reader);
/* Ends its snapshot, if it has one. Accepts a NULL reader. */
void readers_return(struct readers *readers, struct reader *reader);
/* Closes the readers that nobody has taken for this long. */
void readers_trim(struct readers *readers, int64_t idle);
