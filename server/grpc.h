/* The gRPC port: ProfilesService/Export and the standard health service, on a thread of its own. */
#pragma once

#include "server/endpoints.h"
#include "server/server.h"

struct receiver;

/* Listens, and gives `endpoint` the port that it got. Calls wait until receiver_start. */
MUST_CHECK struct error *receiver_create(struct server *server, struct endpoint *endpoint,
                                         struct receiver **receiver);
MUST_CHECK struct error *receiver_start(struct receiver *receiver);
/* Takes no more calls, answers those under way, and frees everything. It waits for the pipeline,
 * so not on the loop. Accepts NULL. */
void receiver_destroy(struct receiver *receiver);
