/* Source files in a folder, as they are now. Links and hidden folders are not followed. */
#pragma once

#include "symbols/source/path.h"

/* Fills `match`, and reads its best file unless that has a rival. `contents->data` is NULL if it
 * reads none. */
MUST_CHECK struct error *source_folder_read(const char *folder, struct path_match *match,
                                            struct text *contents);
