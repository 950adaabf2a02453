/* Errors as the two protocols' statuses. Whatever a retry could cure is retryable in both. */
#pragma once

#include "base/error.h"

/* The HTTP status that an error stands for, and the gRPC one. */
int http_status_of(enum error_code code);
int grpc_status_of(enum error_code code);
/* For a client: the first code that has this HTTP status. */
enum error_code error_code_of(int http_status);
/* How long a refused client should wait, or 0 if a retry would not help. */
int64_t retry_delay_of(enum error_code code);
