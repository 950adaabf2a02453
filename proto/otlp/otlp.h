/* OTLP's Export request and its replies. docs/formats.md has the revisions and the limits. */
#pragma once

#include "model/batch.h"

#define OTLP_VERSION_HEADER "otlp-profiles-development-version"

enum otlp_encoding {
    OTLP_PROTOBUF,
    OTLP_JSON,
};

/* Takes the value of OTLP_VERSION_HEADER, and how many times a request has that header. */
MUST_CHECK struct error *otlp_check_version(struct text value, size_t count);

/* Makes `batch` of a request in any supported revision. The batch does not point into `request`.
 * `limit` bounds the request's size together with the strings that its references stand for.
 * Bad profiles are left out and counted in the batch. Fails with ERROR_INVALID, ERROR_TOO_LARGE or
 * the arena's error; the message is fit for the sender as it is. */
MUST_CHECK struct error *otlp_decode(struct arena *arena, enum otlp_encoding encoding,
                                     struct text request, size_t limit, struct batch *batch);

/* Writes a request in the newest revision; JSON has no line breaks. */
MUST_CHECK struct error *otlp_encode(struct arena *arena, enum otlp_encoding encoding,
                                     const struct batch *batch, struct text *request);

/* The response to a request whose batch was stored. Call it after store_prepare, which may warn. */
MUST_CHECK struct error *otlp_encode_response(struct arena *arena, enum otlp_encoding encoding,
                                              const struct batch *batch, struct text *response);
/* The reverse, from protobuf. `*message` is NULL if the server had nothing to say. */
MUST_CHECK struct error *otlp_decode_response(struct arena *arena, struct text response,
                                              size_t *rejected, const char **message);

/* A google.rpc.Status with a gRPC `code`, for an HTTP error body or grpc-status-details-bin.
 * It holds a RetryInfo unless `retry_delay` is 0. */
MUST_CHECK struct error *otlp_encode_status(struct arena *arena, enum otlp_encoding encoding,
                                            int code, const char *message, int64_t retry_delay,
                                            struct text *status);
/* The message of such a Status, from protobuf. NULL if it has none. */
MUST_CHECK struct error *otlp_decode_status(struct arena *arena, struct text status,
                                            const char **message);
