/* The server's one query engine, whose caches every route shares. */
#pragma once

#include "query/engine/engine.h"
#include "server/services/context.h"

struct engine *server_engine(const struct server *server);
/* What the queries of the server share in their searches for findings. */
struct verdicts *server_verdicts(const struct server *server);
