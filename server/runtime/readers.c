#include "server/runtime/readers.h"

#include <pthread.h>
#include <stdlib.h>

struct readers {
    const char *path;
    pthread_mutex_t lock;
    struct reader *idle[4];
    size_t count;
    int64_t last_used;
};

struct readers *readers_create(const char *path)
{
    struct readers *readers = malloc(sizeof(*readers));
    if (readers)
        *readers = (struct readers){.path = path, .lock = PTHREAD_MUTEX_INITIALIZER};
    return readers;
}

struct error *readers_take(struct readers *readers, struct reader **reader)
{
    pthread_mutex_lock(&readers->lock);
    *reader = readers->count ? readers->idle[--readers->count] : NULL;
    pthread_mutex_unlock(&readers->lock);
    return *reader ? NULL : reader_open_as_is(readers->path, reader);
}

void readers_return(struct readers *readers, struct reader *reader)
{
    if (!reader)
        return;
    reader_end(reader);
    pthread_mutex_lock(&readers->lock);
    bool kept = readers->count < ARRAY_SIZE(readers->idle);
    if (kept)
        readers->idle[readers->count++] = reader;
    readers->last_used = clock_monotonic();
    pthread_mutex_unlock(&readers->lock);
    if (!kept)
        reader_close(reader);
}

void readers_trim(struct readers *readers, int64_t idle)
{
    pthread_mutex_lock(&readers->lock);
    while (readers->count && clock_monotonic() - readers->last_used >= idle)
        reader_close(readers->idle[--readers->count]);
    pthread_mutex_unlock(&readers->lock);
}

void readers_destroy(struct readers *readers)
{
    if (!readers)
        return;
    readers_trim(readers, 0);
    pthread_mutex_destroy(&readers->lock);
    free(readers);
}
