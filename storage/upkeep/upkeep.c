#include "storage/upkeep/upkeep.h"

#include "storage/upkeep/deletion.h"

/* A collection reads the whole store, so without need it gets only this share of the time. */
#define COLLECTION_REST 200
/* Percentages of the size limit: where dropping starts, and what it aims for. */
#define HIGH_WATER 90
#define LOW_WATER 80

static struct error *look_for_garbage(struct upkeep *upkeep)
{
    int64_t has_garbage;
    struct error *err = database_integer(upkeep->hash_index->db, &has_garbage,
                                         "SELECT deletions > collected FROM _store", "");
    upkeep->has_garbage |= has_garbage;
    return err;
}

struct error *upkeep_init(struct upkeep *upkeep, struct hash_index *hash_index, struct space *space,
                          int64_t retention)
{
    *upkeep = (struct upkeep){.hash_index = hash_index,
                              .space = space,
                              .gc = {.hash_index = hash_index, .step_bytes = space->step_bytes},
                              .retention = retention,
                              .pin = UINT64_MAX};
    return look_for_garbage(upkeep);
}

struct error *upkeep_reclaim(struct upkeep *upkeep)
{
    upkeep->is_urgent = upkeep->is_shrinking = true;
    return look_for_garbage(upkeep);
}

static struct error *drop(struct upkeep *upkeep, uint64_t id_limit, int64_t arrival_limit,
                          bool *worked)
{
    size_t deleted;
    struct error *err = delete_oldest(upkeep->hash_index, upkeep->space->step_bytes,
                                      MIN(id_limit, upkeep->pin), arrival_limit, &deleted);
    upkeep->expired += deleted;
    upkeep->has_garbage |= deleted;
    *worked = deleted;
    return err;
}

static struct error *expire(struct upkeep *upkeep, bool *worked)
{
    int64_t now = clock_monotonic();
    if (!upkeep->retention || now < upkeep->next_expiry)
        return NULL;
    struct error *err = drop(upkeep, UINT64_MAX, clock_unix() - upkeep->retention, worked);
    if (!err && !*worked)
        upkeep->next_expiry = now + MIN(upkeep->retention / 100, MINUTE);
    return err;
}

bool upkeep_is_short_of_room(const struct upkeep *upkeep, struct usage usage)
{
    return usage.used + 2 * upkeep->wanted > upkeep->space->max_file / 100 * HIGH_WATER;
}

/* What a profile frees is known only after a collection. So this dooms a share of the oldest, and
 * looks again once their garbage is gone. */
static struct error *make_room(struct upkeep *upkeep, bool *worked)
{
    struct error *err;
    if (upkeep->drop_below) {
        if ((err = drop(upkeep, upkeep->drop_below, INT64_MAX, worked)) || *worked)
            return err;
        upkeep->drop_below = 0;
    }
    uint64_t percent = upkeep->space->max_file / 100;
    struct usage usage;
    if (upkeep->space->max_file == UINT64_MAX || gc_is_running(&upkeep->gc))
        return NULL;
    if ((err = space_usage(upkeep->space, &usage)))
        return err;
    uint64_t needed = usage.used + 2 * upkeep->wanted;
    if (!upkeep_is_short_of_room(upkeep, usage)) {
        upkeep->is_shrinking |=
            usage.file > usage.used && usage.file + 2 * upkeep->wanted > 100 * percent;
        upkeep->wanted = 0;
        upkeep->has_just_collected = false;
        return NULL;
    }
    upkeep->is_urgent = true;
    /* Garbage may be all that is in the way; but expiry always makes more, so one try must do. */
    if (upkeep->has_garbage && !upkeep->has_just_collected)
        return NULL;

    upkeep->has_just_collected = false;
    int64_t first, end = (int64_t)upkeep->hash_index->next_id[ENTRY_PROFILE];
    if ((err =
             database_integer(upkeep->hash_index->db, &first, "SELECT min(id) FROM _parts", "")) ||
        !first)
        return err;
    double share = (double)(needed - LOW_WATER * percent) / (double)usage.used;
    upkeep->drop_below = (uint64_t)first + 1 + (uint64_t)((double)(end - first) * MIN(share, 0.5));
    return drop(upkeep, upkeep->drop_below, INT64_MAX, worked);
}

static struct error *merge(struct upkeep *upkeep, bool *worked)
{
    return hash_index_step(upkeep->hash_index, worked);
}

static struct error *end_collection(struct upkeep *upkeep)
{
    upkeep->next_collection = clock_monotonic() + COLLECTION_REST * upkeep->collection_work;
    upkeep->has_just_collected = upkeep->space->max_file != UINT64_MAX;
    struct usage usage;
    struct error *err = space_usage(upkeep->space, &usage);
    /* Under steady retention, new data soon fills the free pages. */
    if (!err && usage.file - usage.used > usage.file / 4)
        upkeep->is_shrinking = true;
    return err;
}

static struct error *collect(struct upkeep *upkeep, bool *worked)
{
    struct gc *gc = &upkeep->gc;
    struct error *err;
    if (!gc_is_running(gc)) {
        if (!upkeep->has_garbage || upkeep->drop_below || upkeep->has_just_collected ||
            (!upkeep->is_urgent && clock_monotonic() < upkeep->next_collection))
            return NULL;
        if ((err = gc_start(gc)))
            return err;
        upkeep->has_garbage = upkeep->is_urgent = false;
        upkeep->collection_work = 0;
    }
    *worked = true;
    int64_t began = clock_thread();
    err = gc_step(gc);
    upkeep->collection_work += clock_thread() - began;
    return err || gc_is_running(gc) ? err : end_collection(upkeep);
}

static struct error *shrink(struct upkeep *upkeep, bool *worked)
{
    if (!upkeep->is_shrinking || gc_is_running(&upkeep->gc) ||
        (upkeep->has_garbage && upkeep->is_urgent))
        return NULL;
    bool done = false;
    struct error *err = space_shrink(upkeep->space, &done);
    upkeep->is_shrinking = !done;
    *worked = true;
    return err;
}

struct error *upkeep_step(struct upkeep *upkeep, bool *worked)
{
    static struct error *(*const duties[])(struct upkeep *, bool *) = {expire, make_room, merge,
                                                                       collect, shrink};
    struct error *err = space_prepare(upkeep->space, 2 * upkeep->space->step_bytes);
    *worked = false;
    /* They take turns, so that none starves. One that does nothing may still make another due. */
    for (size_t i = 0; i < 2 * ARRAY_SIZE(duties) && !err && !*worked; i++)
        err = duties[upkeep->turn++ % ARRAY_SIZE(duties)](upkeep, worked);
    return err;
}
