/* reader_open, which lets no reader see an older format or an unfinished upgrade. It waits for a
 * writer in this process. Otherwise it does the upgrade itself, on an overlay that the process's
 * readers of the file share, so the file stays as it is. */
#include "storage/upgrade/upgrade.h"

#include "storage/format/schema.h"
#include "storage/read/reader.h"
#include "storage/sqlite/overlay.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#define LONGEST_WAIT_SECONDS 20

struct upgraded_copy {
    struct upgraded_copy *next;
    struct overlay *overlay;
    size_t readers;
    char path[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t announced = PTHREAD_COND_INITIALIZER;
static bool writer_is_backfilling;
static struct upgraded_copy *copies;

void upgrade_announce(bool is_backfilling)
{
    pthread_mutex_lock(&lock);
    writer_is_backfilling = is_backfilling;
    pthread_cond_broadcast(&announced);
    pthread_mutex_unlock(&lock);
}

struct error *reader_await_upgrade(void)
{
    struct timespec deadline = {.tv_sec = time(NULL) + LONGEST_WAIT_SECONDS};
    pthread_mutex_lock(&lock);
    while (writer_is_backfilling && !pthread_cond_timedwait(&announced, &lock, &deadline))
        continue;
    bool is_late = writer_is_backfilling;
    pthread_mutex_unlock(&lock);
    return is_late
               ? error_new(ERROR_UNAVAILABLE, "the store is being upgraded, and answers once "
                                              "that is done; `profstore status` says how far it is")
               : NULL;
}

static struct error *backfill_overlay(struct overlay *overlay)
{
    SCOPED(database_close) struct database db = {0};
    struct upgrade_state state;
    int64_t version;
    struct error *err;
    if ((err = overlay_connect(overlay, true, &db)) || (err = schema_verify(&db, &version)) ||
        (version < SCHEMA_VERSION && (err = upgrade_begin(&db))))
        return err;
    while (!(err = upgrade_state(&db, &state)) && state.is_backfilling &&
           !(err = upgrade_step(&db, NULL, NULL, SECOND)))
        continue;
    return err;
}

static struct error *find_copy(const char *path, struct upgraded_copy **result)
{
    for (*result = copies; *result; *result = (*result)->next)
        if (!strcmp((*result)->path, path))
            return NULL;

    struct upgraded_copy *copy = calloc(1, sizeof(*copy) + strlen(path) + 1);
    if (!copy)
        return error_no_memory();
    memcpy(copy->path, path, strlen(path) + 1);
    struct database base;
    struct error *err;
    if ((err = reader_connect(path, &base)) ||
        (err = overlay_create(&base, SCHEMA_PAGE_SIZE, &copy->overlay)) ||
        (err = backfill_overlay(copy->overlay))) {
        overlay_destroy(copy->overlay);
        free(copy);
        return err;
    }
    copy->next = copies;
    *result = copies = copy;
    return NULL;
}

static void release_copy(void *context)
{
    struct upgraded_copy *copy = context;
    pthread_mutex_lock(&lock);
    if (!--copy->readers) {
        struct upgraded_copy **link = &copies;
        while (*link != copy)
            link = &(*link)->next;
        *link = copy->next;
        overlay_destroy(copy->overlay);
        free(copy);
    }
    pthread_mutex_unlock(&lock);
}

static struct error *open_copy(const char *path, struct reader **reader)
{
    struct upgraded_copy *copy;
    pthread_mutex_lock(&lock);
    struct error *err = find_copy(path, &copy);
    if (!err)
        copy->readers++;
    pthread_mutex_unlock(&lock);
    if (err)
        return err;

    struct database db;
    if (!(err = overlay_connect(copy->overlay, false, &db)))
        return reader_adopt(&db, release_copy, copy, reader);
    release_copy(copy);
    return err;
}

struct error *reader_open(const char *path, struct reader **reader)
{
    bool is_current;
    struct error *err;
    *reader = NULL;
    if ((err = reader_await_upgrade()) || (err = reader_open_as_is(path, reader)) ||
        (!(err = reader_is_current(*reader, &is_current)) && is_current))
        return err;
    reader_close(*reader);
    *reader = NULL;
    return error_wrap(err ? err : open_copy(path, reader), "%s", path);
}
