/* The server's one query engine, whose caches every route shares. */
#pragma once

#include "query/engine/engine.h"
#include "server/route.h"

struct engine *server_engine(const struct server *server);
/* A query in the request's arena, which stops when the request is cancelled. */
struct query request_query(struct request *request);
