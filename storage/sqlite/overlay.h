/* A private, changeable copy of a database that takes no time to make. Pages are read from the file
 * until they are written, and from then on from a temporary file. The database itself is only read,
 * through one snapshot that lasts as long as the overlay. */
#pragma once

#include "storage/sqlite/database.h"

struct overlay;

/* Takes over `base`, a read-only connection, also on failure. */
MUST_CHECK struct error *overlay_create(struct database *base, size_t page_size,
                                        struct overlay **overlay);
/* After its connections are closed. Accepts NULL. */
void overlay_destroy(struct overlay *overlay);

/* A connection that may write must be the only one, and has no journal: after a failure, the
 * overlay is of no use. Any number that only read may be in use at once, on any threads. */
MUST_CHECK struct error *overlay_connect(struct overlay *overlay, bool may_write,
                                         struct database *db);

/* Raw pages, which count from 1, for use while there is no connection. */
uint32_t overlay_page_count(const struct overlay *overlay);
MUST_CHECK struct error *overlay_read_page(struct overlay *overlay, uint32_t number, void *page);
MUST_CHECK struct error *overlay_write_page(struct overlay *overlay, uint32_t number,
                                            const void *page);
