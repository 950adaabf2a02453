#include "storage/upkeep/space.h"

#include "storage/format/schema.h"

#include <sys/statvfs.h>

#define FRAME_SIZE (SCHEMA_PAGE_SIZE + 24)
/* A commit also rewrites the last page of each table and index that it adds to. */
#define COMMIT_OVERHEAD (40 * (uint64_t)FRAME_SIZE)
#define DISK_RESERVE (128 * MIB)

/* The WAL starts over only when no reader is using it, which overlapping readers never allow. So
 * past the second size the writer waits for them a little, and past the third it pauses. */
#define CHECKPOINT_SIZE (8 * MIB)
#define WAIT_SIZE (64 * MIB)
#define PAUSE_SIZE (256 * MIB)
#define WAIT_TIME (600 * MILLISECOND)
/* Waiting or pausing does not help against a reader that never ends. */
#define STUCK_FOR_WAIT (2 * SECOND)
#define STUCK_FOR_PAUSE (30 * SECOND)

static int note_commit(void *context, sqlite3 *connection, const char *name, int frames)
{
    (void)connection, (void)name;
    struct space *space = context;
    uint64_t wal = (uint64_t)frames * FRAME_SIZE;
    if (space->copied == space->wal) {
        space->progress_time = clock_monotonic();
        /* The WAL may have started over. If it has not, the next checkpoint tells. */
        space->copied = space->wal_at_checkpoint = 0;
    }
    space->wal = wal;
    return SQLITE_OK;
}

/* A busy handler would wait for a reader's lock, which one that starts again at once never leaves
 * free. Each new attempt sees that the reader has moved on. */
static struct error *checkpoint(struct space *space, int mode)
{
    sqlite3 *connection = space->db->connection;
    int status, frames, copied;
    int64_t deadline = clock_monotonic() + (mode == SQLITE_CHECKPOINT_PASSIVE ? 0 : WAIT_TIME);
    sqlite3_busy_timeout(connection, 0);
    for (;; sqlite3_sleep(2)) {
        status = sqlite3_wal_checkpoint_v2(connection, "main", mode, &frames, &copied);
        if (status != SQLITE_BUSY || clock_monotonic() >= deadline)
            break;
    }
    struct error *err = status && status != SQLITE_BUSY ? database_error(space->db) : NULL;
    sqlite3_busy_timeout(connection, WAIT_TIME / MILLISECOND);

    space->checkpoint_time = clock_monotonic();
    if (err || frames < 0)
        return err;
    if (copied == frames || (uint64_t)copied * FRAME_SIZE > space->copied)
        space->progress_time = space->checkpoint_time;
    if (mode != SQLITE_CHECKPOINT_PASSIVE && status == SQLITE_OK)
        frames = copied = 0;
    else if (mode != SQLITE_CHECKPOINT_PASSIVE)
        space->wait_time = space->checkpoint_time;
    space->wal = space->wal_at_checkpoint = (uint64_t)frames * FRAME_SIZE;
    space->copied = (uint64_t)copied * FRAME_SIZE;
    return NULL;
}

struct error *space_init(struct space *space, struct database *db, int descriptor,
                         uint64_t max_size)
{
    *space = (struct space){db,
                            descriptor,
                            UINT64_MAX,
                            UINT64_MAX,
                            .step_bytes = 16 * MIB,
                            .progress_time = clock_monotonic()};
    if (max_size) {
        space->max_wal = MAX(max_size / 14, 2 * COMMIT_OVERHEAD + 128 * KIB);
        space->max_file = MIN(max_size, max_size + max_size / 14 - space->max_wal);
        space->step_bytes = MIN(space->step_bytes, (space->max_wal - COMMIT_OVERHEAD) / 4);
    }
    sqlite3_wal_hook(db->connection, note_commit, space);
    /* Pages that spilled to the WAL would be there before space_admit could refuse them. */
    char pragmas[128];
    snprintf(pragmas, sizeof(pragmas), "PRAGMA journal_size_limit = %zu; PRAGMA cache_spill = %s",
             MIN(2 * CHECKPOINT_SIZE, space->max_wal), max_size ? "OFF" : "ON");
    struct error *err = database_script(db, pragmas);
    return err ? err : checkpoint(space, SQLITE_CHECKPOINT_PASSIVE);
}

struct error *space_usage(struct space *space, struct usage *usage)
{
    int64_t pages, free_pages;
    struct error *err;
    if ((err = database_integer(space->db, &pages, "PRAGMA page_count", "")) ||
        (err = database_integer(space->db, &free_pages, "PRAGMA freelist_count", "")))
        return err;
    *usage = (struct usage){(uint64_t)pages * SCHEMA_PAGE_SIZE,
                            (uint64_t)(pages - free_pages) * SCHEMA_PAGE_SIZE};
    return NULL;
}

int64_t space_stuck_for(const struct space *space)
{
    return space->copied < space->wal ? MAX(space->checkpoint_time - space->progress_time, 0) : 0;
}

struct error *space_prepare(struct space *space, uint64_t bytes)
{
    int64_t now = clock_monotonic();
    uint64_t limit = space->max_wal - MIN(space->max_wal, bytes + COMMIT_OVERHEAD);
    uint64_t unchecked = space->wal - MIN(space->wal, space->wal_at_checkpoint);
    bool is_held = space->wal_at_checkpoint > space->copied;
    struct error *err = NULL;
    if (space->copied < space->wal &&
        (unchecked >= MIN(CHECKPOINT_SIZE, limit / 2) ||
         now - space->checkpoint_time > (is_held ? SECOND : 5 * MINUTE)))
        err = checkpoint(space, SQLITE_CHECKPOINT_PASSIVE);

    if (space_stuck_for(space) < STUCK_FOR_PAUSE)
        limit = MIN(limit, PAUSE_SIZE);
    bool is_full = space->wal > limit;
    if (!err && space->wal > MIN(WAIT_SIZE, limit) && space_stuck_for(space) < STUCK_FOR_WAIT &&
        (is_full || now - space->wait_time > 3 * WAIT_TIME))
        err = checkpoint(space, SQLITE_CHECKPOINT_TRUNCATE);
    if (err || space->wal <= limit)
        return error_wrap(err, "checkpoint");
    return error_new(ERROR_UNAVAILABLE,
                     "a reader's transaction keeps the WAL from being emptied, and it has no more "
                     "room; writing resumes when that reader ends");
}

struct error *space_checkpoint_early(struct space *space)
{
    bool is_worth_it = space->copied < space->wal && space->wal >= CHECKPOINT_SIZE / 2;
    return is_worth_it ? error_wrap(checkpoint(space, SQLITE_CHECKPOINT_PASSIVE), "checkpoint")
                       : NULL;
}

struct error *space_admit(struct space *space, struct usage before, uint64_t *growth)
{
    struct usage after;
    struct error *err = space_usage(space, &after);
    if (err)
        return err;
    *growth = after.used - MIN(after.used, before.used);
    uint64_t wal = space->wal + *growth + *growth / 64 + COMMIT_OVERHEAD;

    if (space->max_file != UINT64_MAX) {
        /* Until the checkpoint, what was added is in both the WAL and the file. */
        if (*growth > space->max_file / 3)
            return error_new(ERROR_TOO_LARGE, "it would take more than a third of --max-size");
        if (after.used > space->max_file ||
            after.file + MAX(wal, space->max_wal) > space->max_file + space->max_wal)
            return error_new(ERROR_UNAVAILABLE,
                             "the store is at --max-size; room is being made, so try again");
    }

    struct statvfs disk;
    if (fstatvfs(space->descriptor, &disk) || !disk.f_blocks)
        return NULL;
    uint64_t available = disk.f_bavail * disk.f_frsize;
    uint64_t reserve = MIN(DISK_RESERVE, disk.f_blocks * disk.f_frsize / 16);
    if (available >= reserve + wal + *growth)
        return NULL;
    return error_new(
        ERROR_UNAVAILABLE,
        "the disk is nearly full (%llu MB free), so ingest is paused; make room, or set "
        "--retention or --max-size",
        (unsigned long long)available / 1000000);
}

struct error *space_shrink(struct space *space, bool *done)
{
    /* Moving a page also rewrites its parent, and a page of the pointer map. */
    char pragma[64];
    snprintf(pragma, sizeof(pragma), "PRAGMA incremental_vacuum(%zu)",
             MIN(space->step_bytes / 2, 4 * MIB) / SCHEMA_PAGE_SIZE + 1);
    struct usage usage;
    struct error *err;
    if ((err = database_script(space->db, pragma)) || (err = space_usage(space, &usage)))
        return err;
    /* The file itself shrinks at a checkpoint. */
    *done = usage.file == usage.used;
    return *done ? checkpoint(space, SQLITE_CHECKPOINT_TRUNCATE) : NULL;
}
