/* Takes an import back. Deleting needs the admin token, but whoever holds an import's receipt may
 * remove what that import stored, and nothing else. Receipts last until the server stops. */
#pragma once

#include "server/api/api.h"

/* Remembers profiles by their keys for store_delete. `*receipt` is hexadecimal, in the request's
 * arena, or empty if there are no profiles or too many. */
MUST_CHECK struct error *import_remember(struct request *request, const u64_vector *keys,
                                         struct text *receipt);
