/* What the receiver and its calls share. All of it belongs to the receiver's
 * thread, apart from a call in the pipeline, which the loop answers. */
#pragma once

#include "server/grpc/receiver.h"
#include "server/ingest/pipeline.h"
#include "server/ingest/sender_headers.h"

#include <grpc/grpc.h>
#include <pthread.h>

/* The tag of an operation. */
struct event {
    void (*handle)(struct event *event, bool succeeded);
};

struct receiver {
    struct receiver_setup setup;
    grpc_server *grpc;
    grpc_server *waker; /* never started: shutting it down wakes the queue from another thread */
    grpc_completion_queue *queue;
    pthread_t thread;
    bool has_thread, shut_down;
    bool draining;
    struct event drain_event, shutdown_event;
    int64_t drain_deadline, quiet_since;

    size_t expected;    /* calls that were asked for, and have not come */
    atomic_size_t live; /* calls that came, and are not freed */
    atomic_size_t in_pipeline;
    struct list receiving, watching; /* oldest first */
    size_t watchers;

    _Atomic uint64_t tls_generation; /* of the identity that gRPC has */

    struct budget messages; /* whole ones, until they are answered */
    int64_t next_watch;
    size_t heap_baseline; /* see watch_memory; SIZE_MAX while no call is slow */
    bool heap_is_shared;
};

struct call {
    struct receiver *receiver;
    grpc_call *grpc;
    grpc_call_details details;
    grpc_metadata_array metadata;
    grpc_byte_buffer *message, *response;
    grpc_slice status_message;
    grpc_metadata trailer;
    struct event came, received, closed, answered, updated;
    atomic_int references;

    enum {
        METHOD_EXPORT,
        METHOD_CHECK,
        METHOD_WATCH
    } method;
    struct list link;
    int64_t started;
    bool sent_headers, is_answered, is_closed, is_watching;
    int was_cancelled;
    atomic_bool cancelled;
    char peer[INET6_ADDRSTRLEN];
    struct sender_headers headers; /* point into `metadata` */
    struct arena arena;
    struct submission submission;
};

/* Asks gRPC for one more call. False without memory. */
bool call_expect(struct receiver *receiver);
/* Ends a call that is in one of the receiver's lists. Consumes `err`. */
void call_refuse(struct call *call, struct error *err);
