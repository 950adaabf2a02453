/* The server's one query engine, whose caches every route shares. */
#pragma once

#include "query/engine/engine.h"
#include "server/services/context.h"

struct engine *server_engine(const struct server *server);
