/* Builds this node's share of the fleet's summaries, in the background. */
#pragma once

#include "server/services/context.h"

/* The fleet's samples whose summary is due, or 0 without ClickHouse. Callable from any thread. */
uint64_t fleet_summaries_backlog(const struct server *server);
/* Adds samples that this node has just shipped to that number. */
void fleet_summaries_note_shipment(struct server *server, uint64_t late_samples);
