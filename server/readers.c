/* A few read-only connections that requests take turns with, since opening one parses the schema.
 */
#include "server/server.h"

#include <pthread.h>
#include <stdlib.h>

struct readers {
    pthread_mutex_t lock;
    struct reader *idle[4];
    size_t count;
    int64_t last_used;
};

struct error *readers_create(struct server *server)
{
    if (!(server->readers = calloc(1, sizeof(*server->readers))))
        return error_no_memory();
    pthread_mutex_init(&server->readers->lock, NULL);
    return NULL;
}

struct error *server_take_reader(struct server *server, struct reader **reader)
{
    struct readers *readers = server->readers;
    pthread_mutex_lock(&readers->lock);
    *reader = readers->count ? readers->idle[--readers->count] : NULL;
    pthread_mutex_unlock(&readers->lock);
    return *reader ? NULL : reader_open(server->path, reader);
}

void server_return_reader(struct server *server, struct reader *reader)
{
    if (!reader)
        return;
    reader_end(reader);
    struct readers *readers = server->readers;
    pthread_mutex_lock(&readers->lock);
    bool kept = readers->count < ARRAY_SIZE(readers->idle);
    if (kept)
        readers->idle[readers->count++] = reader;
    readers->last_used = clock_monotonic();
    pthread_mutex_unlock(&readers->lock);
    if (!kept)
        reader_close(reader);
}

void readers_trim(struct server *server, int64_t idle)
{
    struct readers *readers = server->readers;
    pthread_mutex_lock(&readers->lock);
    while (readers->count && clock_monotonic() - readers->last_used >= idle)
        reader_close(readers->idle[--readers->count]);
    pthread_mutex_unlock(&readers->lock);
}

void readers_destroy(struct server *server)
{
    if (!server->readers)
        return;
    readers_trim(server, 0);
    pthread_mutex_destroy(&server->readers->lock);
    free(server->readers);
}
