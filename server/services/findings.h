/* Refreshes the findings, and the costs of the functions that the operator lists, for /metrics. */
#pragma once

#include "server/services/context.h"

/* Takes a finding out of the metrics, or puts it back, with no wait for the next refresh. Call it
 * once that is stored. */
void findings_note_dismissal(struct server *server, uint64_t id, bool is_dismissed);
