#include "storage/upkeep/deletion.h"

#include "storage/format/schema.h"
#include "storage/index/tasks.h"
#include "storage/summary/changes.h"
#include "storage/write/dumps.h"

#define PROFILES_A_STEP 2000
#define STEP_TIME (25 * MILLISECOND)
/* The baselines of deleted dumps may take as much as this many steps write. */
#define BASELINE_STEPS 2

struct doomed {
    int64_t first, last, window, samples, bytes;
};

static struct error *find_profile(struct database *db, uint64_t id, struct doomed *profile)
{
    SCOPED(rows_deinit)
    struct rows rows =
        rows_start(db,
                   "SELECT id, id - profile_offset, id - window_offset,"
                   " samples + later_samples, length(data) FROM _parts WHERE id >= ?",
                   "i", id);
    *profile = (struct doomed){0};
    while (rows_next(&rows) && (uint64_t)rows_integer(&rows, 1) == id) {
        profile->last = rows_integer(&rows, 0);
        profile->bytes += rows_integer(&rows, 4) + 100;
        if (!profile->first) {
            profile->first = profile->last;
            profile->window = rows_integer(&rows, 2);
            profile->samples = rows_integer(&rows, 3);
        }
    }
    return rows_finish(&rows);
}

static struct error *erase_profile(struct database *db, struct doomed *profile)
{
    struct error *err =
        database_run(db, "DELETE FROM _links WHERE id BETWEEN ? << 8 AND (? << 8) + 255", "ii",
                     profile->first, profile->last);
    profile->bytes += 100 * sqlite3_changes64(db->connection);
    if (err || (err = index_invalidate(db, (uint64_t)profile->first)) ||
        (err = database_run(db, "DELETE FROM _payloads WHERE id = ?", "i", profile->first)) ||
        (err = database_run(db, entry_tables[ENTRY_PROFILE].erase, "ii", profile->first,
                            profile->last)) ||
        (err = database_run(db,
                            "DELETE FROM _windows WHERE id = ?1 AND NOT EXISTS"
                            " (SELECT 1 FROM _parts WHERE id BETWEEN ?1 AND last_part)",
                            "i", profile->window)))
        return err;
    return database_run(
        db, "UPDATE _epochs SET profiles = profiles - 1, samples = samples - ? WHERE id = ?", "ii",
        profile->samples, profile->window >> EPOCH_BITS);
}

/* Brings the epochs of the windows from `first` to `last` up to date. */
static struct error *tidy_epochs(struct database *db, int64_t first, int64_t last)
{
    struct error *err = database_run(
        db, "DELETE FROM _epochs WHERE id BETWEEN ? >> 11 AND ? >> 11 AND profiles = 0", "ii",
        first, last);
    if (err)
        return err;
    return database_run(
        db,
        "UPDATE _epochs SET (earliest, latest) = (SELECT min(earliest), max(latest)"
        " FROM _windows WHERE id >= _epochs.id << 11 AND id < (_epochs.id + 1) << 11) "
        "WHERE id IN (? >> 11, ? >> 11)",
        "ii", first, last);
}

static struct error *erase_profiles(struct hash_index *hash_index, size_t step_bytes,
                                    const uint64_t *profiles, size_t count, size_t *done)
{
    struct database *db = hash_index->db;
    struct error *err;
    int64_t deadline = clock_monotonic() + STEP_TIME, first = INT64_MAX, last = 0, previous = 0;
    size_t bytes = 0;
    struct invalidated_parts invalid = {0};
    SCOPED(amender_deinit) struct amender amender;
    amender_init(&amender, db, hash_index);
    for (; *done < count && (!*done || (bytes < step_bytes && clock_monotonic() < deadline));
         ++*done) {
        struct doomed profile;
        if ((err = find_profile(db, profiles[*done], &profile)) ||
            (profile.first &&
             ((err = dumps_remove(&amender, (uint64_t)profile.first, (uint64_t)profile.last,
                                  BASELINE_STEPS * step_bytes)) ||
              (err = erase_profile(db, &profile)))))
            return err;
        if (!profile.first)
            continue;
        if ((err = summaries_invalidate(db, (uint64_t)profile.first, &invalid)))
            return err;
        /* A profile that is far from the last one lies in pages of its own. */
        bytes += (size_t)profile.bytes + (profile.first == previous + 1 ? 0 : SCHEMA_PAGE_SIZE);
        previous = profile.last;
        first = MIN(first, profile.window);
        last = MAX(last, profile.window);
    }
    if (!last)
        return NULL;
    if ((err = tidy_epochs(db, first, last)) || (err = hash_index_note_deletion(hash_index)))
        return err;
    return database_run(db, "UPDATE _store SET deletions = deletions + 1", "");
}

static struct error *commit_deletion(struct hash_index *hash_index, size_t step_bytes,
                                     const uint64_t *profiles, size_t count, bool are_oldest,
                                     size_t *done)
{
    *done = 0;
    struct error *err;
    if (!(err = database_begin(hash_index->db)) &&
        !(err = erase_profiles(hash_index, step_bytes, profiles, count, done)) && are_oldest)
        err = summaries_note_expiry(hash_index->db, profiles[*done - 1]);
    if ((err = database_end(hash_index->db, err)))
        *done = 0;
    return err;
}

struct error *delete_profiles(struct hash_index *hash_index, size_t step_bytes,
                              const uint64_t *profiles, size_t count, size_t *done)
{
    return commit_deletion(hash_index, step_bytes, profiles, count, false, done);
}

struct error *delete_oldest(struct hash_index *hash_index, size_t step_bytes, uint64_t id_limit,
                            int64_t arrival_limit, size_t *deleted)
{
    uint64_t profiles[PROFILES_A_STEP];
    size_t count = 0;
    SCOPED(rows_deinit)
    struct rows rows =
        rows_start(hash_index->db,
                   "SELECT part.id, arrival FROM _parts part CROSS JOIN _windows span"
                   " ON span.id = part.id - window_offset "
                   "WHERE part.id < ? AND profile_offset = 0 ORDER BY part.id",
                   "i", MIN(id_limit, INT64_MAX));
    /* An arrival in the future is from a time when this machine's clock was wrong. It is kept, but
     * must not shield what came after it. */
    int64_t future = clock_unix() + HOUR;
    while (count < PROFILES_A_STEP && rows_next(&rows)) {
        int64_t arrival = rows_integer(&rows, 1);
        if (arrival < arrival_limit)
            profiles[count++] = (uint64_t)rows_integer(&rows, 0);
        else if (arrival < future)
            break;
    }
    *deleted = 0;
    struct error *err = rows_finish(&rows);
    return err || !count ? err
                         : commit_deletion(hash_index, step_bytes, profiles, count, true, deleted);
}
