#include "storage/upkeep/upkeep.h"

#include "storage/format/definitions.h"
#include "storage/upkeep/deletion.h"

/* A collection reads the whole store, so without need it gets only this share of the time. */
#define COLLECTION_REST 200
/* Percentages of the size limit: where dropping starts, and what it aims for. */
#define HIGH_WATER 90
#define LOW_WATER 80

#define UPGRADE_STEP_TIME (40 * MILLISECOND)
/* Most stores are upgraded within this, and so before anybody can ask them. */
#define UPGRADE_TIME_AT_START SECOND
#define REST_AFTER_FAILURE (500 * MILLISECOND)

static struct error *look_for_garbage(struct upkeep *upkeep)
{
    int64_t has_garbage;
    struct error *err = database_integer(upkeep->hash_index->db, &has_garbage,
                                         "SELECT deletions > collected FROM _store", "");
    upkeep->has_garbage |= has_garbage;
    return err;
}

struct error *upkeep_reclaim(struct upkeep *upkeep)
{
    upkeep->is_urgent = upkeep->is_shrinking = upkeep->aging.is_busy = true;
    upkeep->aging.next_look = 0;
    return look_for_garbage(upkeep);
}

struct error *upkeep_note_summaries(struct upkeep *upkeep)
{
    upkeep->next_expiry = 0;
    return aging_refresh(&upkeep->aging);
}

struct store_handover upkeep_handover(const struct upkeep *upkeep)
{
    if (!upkeep->aging.state.history)
        return (struct store_handover){0};
    struct store_handover expired = upkeep->aging.expired;
    return (struct store_handover){.below =
                                       MIN(MAX(expired.below, upkeep->drop_below), upkeep->pin),
                                   .is_urgent = expired.is_urgent || upkeep->drop_below,
                                   .is_near = upkeep->space->max_file != UINT64_MAX};
}

static struct error *drop(struct upkeep *upkeep, uint64_t id_limit, int64_t arrival_limit,
                          bool *worked)
{
    size_t deleted;
    if (upkeep->aging.state.history)
        id_limit = MIN(id_limit, upkeep->aging.state.horizon);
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
    const struct summary_state *summaries = &upkeep->aging.state;
    struct error *err = NULL;
    if (summaries->first_part < summaries->horizon &&
        ((err = drop(upkeep, summaries->horizon, INT64_MAX, worked)) || *worked ||
         (err = aging_refresh(&upkeep->aging))))
        return err;
    if (!upkeep->retention || now < upkeep->next_expiry)
        return NULL;
    err = summaries->history ? aging_find_expired(&upkeep->aging, upkeep->retention)
                             : drop(upkeep, UINT64_MAX, clock_unix() - upkeep->retention, worked);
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
    const struct summary_state *summaries = &upkeep->aging.state;
    struct error *err;
    if (upkeep->drop_below) {
        if ((err = drop(upkeep, upkeep->drop_below, INT64_MAX, worked)) || *worked)
            return err;
        if (upkeep_handover(upkeep).below > MAX(summaries->horizon, summaries->first_part))
            return NULL; /* they are not in history yet */
        upkeep->drop_below = 0;
    }
    uint64_t percent = upkeep->space->max_file / 100;
    struct usage usage;
    if (upkeep->space->max_file == UINT64_MAX || gc_is_running(&upkeep->gc) ||
        upkeep->aging.is_busy)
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
    double share = MIN((double)(needed - LOW_WATER * percent) / (double)usage.used, 0.5);
    if ((err = aging_make_room(&upkeep->aging, share)) ||
        (err =
             database_integer(upkeep->hash_index->db, &first, "SELECT min(id) FROM _parts", "")) ||
        !first)
        return err;
    upkeep->drop_below = (uint64_t)first + 1 + (uint64_t)((double)(end - first) * share);
    return drop(upkeep, upkeep->drop_below, INT64_MAX, worked);
}

static struct error *age_history(struct upkeep *upkeep, bool *worked)
{
    bool was_shedding = upkeep->aging.is_shedding;
    struct error *err = aging_step(&upkeep->aging, worked);
    upkeep->has_just_collected &= !was_shedding;
    return err || !*worked || gc_is_running(&upkeep->gc) ? err : look_for_garbage(upkeep);
}

static struct error *merge(struct upkeep *upkeep, bool *worked)
{
    return hash_index_step(upkeep->hash_index, worked);
}

static struct error *build_indexes(struct upkeep *upkeep, bool *worked)
{
    struct hash_index *hash_index = upkeep->hash_index;
    return indexer_step(upkeep->indexer, hash_index->db, hash_index->next_id, worked);
}

static struct error *end_collection(struct upkeep *upkeep)
{
    struct error *err = look_for_garbage(upkeep); /* history may have aged meanwhile */
    if (err)
        return err;
    upkeep->next_collection = clock_monotonic() + COLLECTION_REST * upkeep->collection_work;
    upkeep->has_just_collected = upkeep->space->max_file != UINT64_MAX;
    struct usage usage;
    err = space_usage(upkeep->space, &usage);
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
    if (!upkeep->is_shrinking || gc_is_running(&upkeep->gc) || upkeep->aging.is_busy ||
        (upkeep->has_garbage && upkeep->is_urgent))
        return NULL;
    bool done = false;
    struct error *err = space_shrink(upkeep->space, &done);
    upkeep->is_shrinking = !done;
    *worked = true;
    return err;
}

static struct error *note_upgrade(struct upkeep *upkeep)
{
    struct upgrade_state state;
    struct error *err = upgrade_state(upkeep->space->db, &state);
    if (!err) {
        upkeep->upgrade = state;
        upgrade_announce(state.is_backfilling);
    }
    return err;
}

static struct error *upgrade(struct upkeep *upkeep, bool *worked)
{
    if (!(*worked = upkeep->upgrade.is_unfinished))
        return NULL;
    struct database *db = upkeep->space->db;
    struct error *err = upgrade_step(db, upkeep->hash_index, db->checksums, UPGRADE_STEP_TIME);
    return err || (err = note_upgrade(upkeep)) ? err : database_prepare_rollback(db);
}

/* A user's ANALYZE replaces the fixed statistics, on which the views' plans rest. */
static struct error *restore_definitions(struct upkeep *upkeep, bool *worked)
{
    (void)worked;
    struct database *db = upkeep->space->db;
    int64_t version;
    struct error *err = database_integer(db, &version, "PRAGMA data_version", "");
    if (err || version == upkeep->data_version ||
        (err = definitions_restore(db, !upkeep->upgrade.is_backfilling)) ||
        (err = database_prepare_rollback(db)))
        return err;
    upkeep->data_version = version;
    return NULL;
}

static struct error *scrub(struct upkeep *upkeep, bool *worked)
{
    (void)worked;
    return upkeep->scrubs && !upkeep->upgrade.is_unfinished ? scrub_step(&upkeep->scrub) : NULL;
}

static struct error *verify_files(struct upkeep *upkeep, bool *worked)
{
    (void)worked;
    return files_verify(upkeep->files);
}

static struct error *checkpoint(struct upkeep *upkeep, bool *worked)
{
    (void)worked;
    return space_prepare(upkeep->space, 2 * upkeep->space->step_bytes);
}

enum duty_time {
    BEFORE_EACH_STEP, /* and if it fails, there is none */
    IN_TURN,
    AFTER_BACKFILLS, /* in turn too, but it needs what they derive, or deletes what they read */
};

static const struct duty {
    const char *name;
    struct error *(*run)(struct upkeep *upkeep, bool *worked);
    enum duty_time time;
} duties[] = {
    [HEALTH_OF_FILE] = {"file", verify_files, BEFORE_EACH_STEP},
    {"checkpoint", checkpoint, BEFORE_EACH_STEP},
    {"statistics", restore_definitions, IN_TURN},
    {"upgrade", upgrade, IN_TURN},
    {"retention", expire, AFTER_BACKFILLS},
    {"size_limit", make_room, AFTER_BACKFILLS},
    {"history", age_history, AFTER_BACKFILLS},
    {"hash_index", merge, IN_TURN},
    {"indexes", build_indexes, AFTER_BACKFILLS},
    {"collection", collect, AFTER_BACKFILLS},
    {"shrinking", shrink, AFTER_BACKFILLS},
    {"scrub", scrub, AFTER_BACKFILLS},
};

_Static_assert(ARRAY_SIZE(duties) + 1 < HEALTH_MAX_DUTIES,
               "the server adds one, and the list ends with an empty one");

static struct error *run_duty(struct upkeep *upkeep, size_t index, bool *worked)
{
    struct error *err = duties[index].run(upkeep, worked);
    duty_health_set(&upkeep->duties[index], err);
    if (!err)
        return NULL;
    upkeep->retry_at[index] = clock_monotonic() + REST_AFTER_FAILURE;
    *worked = false;
    return error_wrap(err, "%s", duties[index].name);
}

static bool may_take_turn(const struct upkeep *upkeep, size_t index)
{
    enum duty_time time = duties[index].time;
    return (time == IN_TURN || (time == AFTER_BACKFILLS && !upkeep->upgrade.is_backfilling)) &&
           (!upkeep->duties[index].failure[0] || clock_monotonic() >= upkeep->retry_at[index]);
}

struct error *upkeep_step(struct upkeep *upkeep, bool *worked)
{
    struct error *err = NULL;
    *worked = false;
    for (size_t i = 0; duties[i].time == BEFORE_EACH_STEP; i++)
        if ((err = run_duty(upkeep, i, worked)))
            return err;
    /* They take turns, so that none starves. One that does nothing may still make another due. */
    for (size_t i = 0; i < 2 * ARRAY_SIZE(duties) && !*worked; i++) {
        size_t index = upkeep->turn++ % ARRAY_SIZE(duties);
        struct error *failure =
            may_take_turn(upkeep, index) ? run_duty(upkeep, index, worked) : NULL;
        if (err)
            error_destroy(failure);
        else
            err = failure;
    }
    return err;
}

static struct error *upgrade_at_start(struct upkeep *upkeep, bool can_wait)
{
    int64_t deadline = can_wait ? clock_monotonic() + UPGRADE_TIME_AT_START : INT64_MAX;
    struct error *err = NULL;
    bool worked = upkeep->upgrade.is_unfinished;
    while (worked && clock_monotonic() < deadline && !(err = checkpoint(upkeep, &worked)) &&
           !(err = upgrade(upkeep, &worked)))
        continue;
    if (!can_wait)
        return error_wrap(err, "cannot finish its upgrade");
    error_destroy(err); /* its duty tries again, and tells */
    return NULL;
}

struct error *upkeep_init(struct upkeep *upkeep, const struct upkeep_options *options)
{
    struct space *space = options->space;
    *upkeep = (struct upkeep){
        .files = options->files,
        .hash_index = options->hash_index,
        .space = space,
        .indexer = options->indexer,
        .gc = {.hash_index = options->hash_index, .step_bytes = space->step_bytes},
        .aging = {.space = space},
        .retention = options->retention,
        .pin = UINT64_MAX,
        .scrubs = options->works_in_background,
        .data_version = -1,
    };
    for (size_t i = 0; i < ARRAY_SIZE(duties); i++)
        upkeep->duties[i].name = duties[i].name;
    struct error *err;
    if ((err = look_for_garbage(upkeep)) || (err = aging_refresh(&upkeep->aging)) ||
        (err = note_upgrade(upkeep)) || (err = scrub_init(&upkeep->scrub, space->db->checksums)) ||
        (err = upgrade_at_start(upkeep, options->works_in_background)))
        return err;
    error_destroy(restore_definitions(upkeep, &(bool){false})); /* its duty tries again */
    return NULL;
}

void upkeep_deinit(struct upkeep *upkeep)
{
    scrub_deinit(&upkeep->scrub);
    if (upkeep->upgrade.is_backfilling)
        upgrade_announce(false);
}

struct health upkeep_health(const struct upkeep *upkeep)
{
    struct health health = {.is_upgrading = upkeep->upgrade.is_unfinished,
                            .upgraded = upkeep->upgrade.is_unfinished ? upkeep->upgrade.done : 1,
                            .scrub_passes = upkeep->scrub.passes};
    memcpy(health.duties, upkeep->duties, sizeof(health.duties));
    return health;
}
