/* How far a long query has come, for the client that waits for it. The client names its request in
 * the header Profstore-Progress, and asks /api/v1/progress for that name meanwhile. */
#pragma once

#include "server/http/route.h"

/* Does nothing for a request with no name. `what` must last, and is NULL at the start. */
void progress_note(const struct request *request, const char *what, uint64_t count);
