#include "server/runtime/limits.h"

/* Of --memory, this much is set aside for code, stacks and what the libraries hold. */
#define PROGRAM_SIZE (32 * MIB)

/* The shares add up to more than the whole, so that each use can have what the others leave. */
void limits_init(struct limits *limits, const struct options *options)
{
    size_t memory = (size_t)options_integer(options, OPTION_MEMORY);
    size_t max_request_size = (size_t)options_integer(options, OPTION_MAX_REQUEST_SIZE);
    memory -= MIN(memory / 3, PROGRAM_SIZE);
    *limits = (struct limits){
        .memory = {.limit = memory},
        .ingest = {.limit = memory / 3 * 2, .parent = &limits->memory},
        .queries = {.limit = memory / 4 * 3,
                    .parent = &limits->memory,
                    .yielding = &limits->background},
        .background = {.limit = memory / 4 * 3, .parent = &limits->queries},
        .max_request_size = max_request_size,
        .receive_limit = MIN(max_request_size + memory / 16, memory / 3),
        .backlog_limit = memory / 8,
        .client_timeout = options_integer(options, OPTION_CLIENT_TIMEOUT),
    };
}

struct error *server_is_overloaded(void)
{
    return error_new(ERROR_UNAVAILABLE,
                     "requests arrive faster than they can be served; try again");
}

struct error *server_is_stopping(void)
{
    return error_new(ERROR_UNAVAILABLE, "the server is stopping; try again");
}
