#include "query/estimate/file_source.h"

#include "query/estimate/estimate.h"
#include "query/local/connection.h"
#include "query/local/local.h"

#include <pthread.h>

static struct error *open_summaries(struct source_connection *connection)
{
    struct database *db = reader_database(local_of(connection)->reader);
    connection->summarized = &local_of(connection)->summarized;
    *connection->summarized =
        (struct summarized_source){.samples = &local_methods, .reader = summary_reader_of(db)};
    return summary_state_read(db, &connection->summarized->state);
}

static struct error *begin(struct source_connection *connection, struct source_state *state)
{
    struct error *err = local_methods.begin(connection, state);
    return err ? err : open_summaries(connection);
}

/* Its snapshot is the later one, in which summaries may be gone. */
static struct source_connection *fork_connection(struct source_connection *connection, size_t index)
{
    struct source_connection *fork = local_methods.fork(connection, index);
    struct error *err = fork ? open_summaries(fork) : NULL;
    bool is_usable =
        fork && !err && fork->summarized->state.edits == connection->summarized->state.edits;
    error_destroy(err); /* the original does the work instead */
    if (fork)
        fork->methods = connection->methods;
    return is_usable ? fork : NULL;
}

static struct source_methods methods;

static void derive_methods(void)
{
    methods = estimating_methods(&local_methods);
    methods.begin = begin;
    methods.fork = fork_connection;
}

struct error *estimating_source_create(const char *path, struct sqlite3 *connection,
                                       struct source **source)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, derive_methods);
    return local_source_create(path, connection, &methods, source);
}
