/* What the API's routes have in common. */
#pragma once

#include "base/output/table.h"
#include "query/engine/engine.h"
#include "query/engine/results.h"
#include "server/http/route.h"
#include "server/services/context.h"
#include "storage/read/user_sql.h"

/* request_options, with `extra` accepted too. A body is read as a form with more parameters: a path
 * in a deep tree is longer than a URL may be. */
MUST_CHECK struct error *api_options(struct request *request, const struct option_set *accepted,
                                     enum option_id extra, struct options *options);

/* A query in the request's arena, which stops when the request is cancelled. */
struct query request_query(struct request *request);

/* The server's limits on SQL, which also stops when the request is cancelled. */
struct sql_limits request_sql_limits(struct request *request);

/* reply_begin, for a successful answer in this format. */
struct sink *api_reply(struct request *request, enum table_format format);
/* Sends a result's note in a header, for bodies that have no place for it. Takes the request. */
void api_note(void *request, const char *note);
/* Sends the notes of a result that is an estimate, or that used history. */
void api_note_estimate(struct request *request, const struct summary *summary);
