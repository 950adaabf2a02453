/* What `profstore status` and GET /api/v1/status tell. docs/operations.md describes the fields. */
#pragma once

#include "server/server.h"

#define STATUS_PATH "/api/v1/status"

/* For a store that no server holds. */
MUST_CHECK struct error *status_of_file(const char *path, bool as_json, struct sink *sink);
