/* Unary calls of the Connect protocol: one message each way, in protobuf or in JSON. */
#pragma once

#include "model/origin.h"
#include "proto/protobuf/message.h"
#include "proto/schema/pyroscope.pb-c.h"
#include "server/http/route.h"

/* Reads `body` in the request's encoding. `message` is as for message_unpack. */
MUST_CHECK struct error *connect_decode(const struct request *request, struct arena *arena,
                                        struct text body, const ProtobufCMessageDescriptor *type,
                                        void *message);
/* The same for the request's own body. */
MUST_CHECK struct error *connect_read(const struct request *request,
                                      const ProtobufCMessageDescriptor *type, void *message);
/* The same for a call that selects samples. Skipping a selector that is not known would give an
 * unfiltered answer, so that is ERROR_UNSUPPORTED, on which clients fall back. */
MUST_CHECK struct error *connect_read_query(const struct request *request,
                                            const ProtobufCMessageDescriptor *type, void *message);
bool connect_is_json(const struct request *request);

/* Answers in the request's encoding. */
MUST_CHECK struct error *connect_reply(struct request *request, const ProtobufCMessage *message);
/* The same for a message that is packed already. */
void connect_reply_packed(struct request *request, const ProtobufCMessageDescriptor *type,
                          struct text packed);
MUST_CHECK struct error *connect_reply_empty(struct request *request);

/* For `route.refuse`. */
void connect_refuse(struct request *request, int status, const struct error *err);

/* A repeated field: pointers to `count` messages, each with its defaults. NULL on failure. */
MUST_CHECK void *connect_messages(struct arena *arena, const ProtobufCMessageDescriptor *type,
                                  size_t count);
/* The same for labels, which it points to. */
MUST_CHECK Pyroscope__LabelPair **connect_labels(struct arena *arena, struct labels labels);
