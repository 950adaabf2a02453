/* The gRPC port: ProfilesService/Export and the standard health service, on a thread of its own. */
#pragma once

#include "control/tokens.h"
#include "server/auth/certificates.h"
#include "server/ingest/activity.h"
#include "server/runtime/limits.h"

struct receiver;

struct receiver_setup {
    const struct options *options;
    struct certificates *certificates; /* NULL without TLS */
    struct endpoints *endpoints;       /* its `grpc` is given the port that was bound */
    const struct tokens *tokens;
    struct limits *limits;
    struct pipeline *pipeline;
    struct activity *activity;
};

/* Before the process has a second thread. */
void receiver_prepare_process(void);

/* Listens. Calls wait until receiver_start. */
MUST_CHECK struct error *receiver_create(struct receiver_setup setup, struct receiver **receiver);
MUST_CHECK struct error *receiver_start(struct receiver *receiver);
/* Takes a plain connection to the HTTP port, of which nothing has been read. Its calls have the
 * rights of that port. From any thread, after receiver_start. */
void receiver_adopt(struct receiver *receiver, int socket);
/* Whether it no longer accepts connections. gRPC gives up for good after one failure to accept,
 * as when descriptors ran out, and only a new receiver cures that. */
bool receiver_has_stopped_accepting(void);
/* Takes no more calls, answers those under way, and frees everything. It waits for the pipeline,
 * so not on the loop. Accepts NULL. */
void receiver_destroy(struct receiver *receiver);
