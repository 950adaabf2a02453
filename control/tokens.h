/* The bearer tokens, and what a caller may do with or without one. See docs/security.md. */
#pragma once

#include "base/output/table.h"
#include "control/endpoints.h"

/* Whose token a route needs. The administrator's opens every route. */
enum access {
    ACCESS_OPEN,
    ACCESS_SEND,
    ACCESS_READ,
    ACCESS_ADMIN,
    ACCESS_COUNT,
};

#define TOKENS_PATH "/private/tokens"
#define TOKEN_SIZE 49 /* of one that is generated, with its terminator */
#define RIGHT(access) (1U << (access))

/* Each is in the options' arena. The one for ACCESS_OPEN is NULL. */
struct tokens {
    const char *values[ACCESS_COUNT];
    unsigned chosen; /* the rights whose tokens the user set; the others were generated */
};

/* "open", "send", "read" or "admin". */
const char *access_name(enum access access);

/* Takes each from its setting, else from --token-file, else from the file beside the store, to
 * which it adds those that it has to generate. */
MUST_CHECK struct error *tokens_load(struct tokens *tokens, const struct options *options);
MUST_CHECK struct error *token_generate(char token[TOKEN_SIZE]);

/* The rights of a caller that shows no token. A local one is known to be on this machine. */
unsigned rights_without_token(const struct tokens *tokens, const struct endpoints *endpoints,
                              bool is_local);

/* What `profstore token` prints. `only` is NULL, or the name of the one token to print bare. */
MUST_CHECK struct error *tokens_write(const struct tokens *tokens,
                                      const struct endpoints *endpoints, const char *only,
                                      enum table_format format, struct sink *sink);
/* The part of a Collector's configuration that reaches this server. Unless `shows_token`, it says
 * where to get the token, if one is needed. */
void write_collector_settings(const struct tokens *tokens, const struct endpoints *endpoints,
                              bool shows_token, struct sink *sink);
