#include "query/source/query.h"

struct error *query_progress(const struct query *query, const char *what, uint64_t count)
{
    if (query->proceed && !query->proceed(query->context, what, count))
        return error_new(ERROR_CANCELLED, "the query was cancelled");
    return NULL;
}
