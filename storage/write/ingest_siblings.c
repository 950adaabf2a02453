/* Siblings are profiles of one resource, scope, time, duration and kind, but of different sample
 * types: Go sends each CPU profile as both samples and nanoseconds. All but the one of highest rank
 * are redundant, so that the sum of a kind counts nothing twice. */
#include "storage/write/ingest.h"

#include "model/meaning.h"
#include "storage/format/schema.h"

#define MAX_REMEMBERED 40000
#define RIVALS                                                                                     \
    "_series own CROSS JOIN _series rival ON rival.resource_id = own.resource_id"                  \
    " AND rival.scope_id = own.scope_id AND rival.kind = own.kind"

/* Most series have no rival, and two seeks show it, however many series the resource has. */
static const char has_rival[] =
    "SELECT 1 FROM " RIVALS " AND rival.rank < own.rank WHERE own.id = ?1 AND own.kind != 'other' "
    "UNION ALL "
    "SELECT 1 FROM " RIVALS " AND rival.rank > own.rank WHERE own.id = ?1 AND own.kind != 'other'";

/* The not redundant parts of siblings among the parts from ?5 to ?6, and whether each outranks ?1.
 */
#define SIBLINGS(parts)                                                                            \
    "SELECT part.id, rival.rank > own.rank FROM " parts " CROSS JOIN _windows span"                \
    " ON span.id = part.id - part.window_offset "                                                  \
    "WHERE own.id = ?1 AND rival.rank != own.rank AND part.id BETWEEN ?5 AND ?6"                   \
    " AND NOT part.flags & 2 AND +time = ?2 AND duration = ?3 AND dated = ?4"

/* Usually few parts have the time. Where senders align their times, the index finds the rivals'. */
#define FEW_PARTS 64
static const char among_few[] =
    SIBLINGS("_series own CROSS JOIN _parts part NOT INDEXED CROSS JOIN _series rival"
             " ON rival.id = part.series_id AND rival.resource_id = own.resource_id"
             " AND rival.scope_id = own.scope_id AND rival.kind = own.kind");
static const char among_many[] =
    "WITH RECURSIVE epoch (number) AS (SELECT coalesce((SELECT max(id) FROM _windows WHERE id <= "
    "?5), 0) >> 11"
    " UNION ALL"
    " SELECT (SELECT min(id) >> 11 FROM _windows INDEXED BY _windows_by_time"
    "         WHERE time = ?2 AND id >= (number + 1) << 11) FROM epoch WHERE number IS NOT "
    "NULL)" SIBLINGS(
        "epoch CROSS JOIN " RIVALS " CROSS JOIN _parts part INDEXED BY _parts_by_series"
        " ON (part.id - part.window_offset) >> 11 = number AND part.series_id = rival.id");

static void forget_rivals(struct ingest_memory *memory)
{
    arena_deinit(&memory->rival_arena);
    memory->has_rival = (struct map){0};
}

static struct error *may_have_siblings(struct ingest *ingest, uint64_t series, bool *possible)
{
    struct ingest_memory *memory = ingest->memory;
    int64_t found = map_get(&memory->has_rival, map_key(series, 0));
    if (found == MAP_ABSENT) {
        struct error *err =
            database_integer(ingest->hash_index->db, &found, has_rival, "i", series);
        if (err)
            return err;
        /* A series that is new may be the first rival of those that are remembered. */
        bool is_new = series >= ingest->hash_index->committed_id[ENTRY_SERIES];
        if ((found && is_new) || memory->has_rival.count == MAX_REMEMBERED)
            forget_rivals(memory);
        if (!map_put(&memory->rival_arena, &memory->has_rival, map_key(series, 0), (uint32_t)found))
            return error_no_memory();
    }
    *possible = found;
    return NULL;
}

/* Finds the parts from the first to the last window with this time. A profile with no time has the
 * commit's, and only its own request can hold its siblings. */
static struct error *find_range(struct ingest *ingest, const struct profile *profile, int64_t time,
                                int64_t *first, int64_t *last)
{
    struct database *db = ingest->hash_index->db;
    struct error *err = database_integer(
        db, first, "SELECT min(id) FROM _windows INDEXED BY _windows_by_time WHERE time = ?", "i",
        time);
    if (!profile->time)
        *first = (int64_t)ingest->first_of_batch;
    if (err)
        return err;
    return database_integer(
        db, last,
        "SELECT last_part FROM _windows INDEXED BY _windows_by_time WHERE time = ?"
        " ORDER BY id DESC LIMIT 1",
        "i", time);
}

static struct error *mark_redundant(struct ingest *ingest, const u64_vector *parts)
{
    struct database *db = ingest->hash_index->db;
    bool was_visible = false;
    vector_each (part, parts) {
        was_visible |= *part < ingest->hash_index->committed_id[ENTRY_PROFILE];
        struct error *err = database_run(db, "UPDATE _parts SET flags = flags | ? WHERE id = ?",
                                         "ii", (int64_t)PART_REDUNDANT, *part);
        if (err)
            return err;
    }
    return was_visible ? database_run(db, "UPDATE _store SET siblings = siblings + 1", "") : NULL;
}

static struct error *compare_with_stored(struct ingest *ingest, const struct profile *profile,
                                         uint64_t series, bool *redundant)
{
    int64_t time = profile->time ? (int64_t)profile->time : ingest->arrival, first, last;
    struct error *err = find_range(ingest, profile, time, &first, &last);
    if (err || !last)
        return err;

    SCOPED(arena_deinit) struct arena arena = {0};
    u64_vector beaten = {0};
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        ingest->hash_index->db, last - first < FEW_PARTS ? among_few : among_many, "iiiiii", series,
        time, profile->duration, (int64_t)(profile->time != 0), first, last);
    while (!*redundant && rows_next(&rows)) {
        *redundant = rows_integer(&rows, 1);
        if (!vector_push(&arena, &beaten, (uint64_t)rows_integer(&rows, 0)))
            return error_no_memory();
    }
    return (err = rows_finish(&rows)) || *redundant ? err : mark_redundant(ingest, &beaten);
}

struct error *ingest_siblings(struct ingest *ingest, struct dictionary *dictionary,
                              const struct profile *profile, uint64_t series, bool *redundant)
{
    bool possible = *redundant = false;
    struct error *err = may_have_siblings(ingest, series, &possible);
    if (err || !possible)
        return err;

    /* However many siblings a request has, the store is asked only when the best rank may rise. */
    struct measure measure = measure_of(dictionary->batch, profile);
    const struct hash *resources = dictionary->digest->hashes[ENTRY_RESOURCE].items;
    const struct hash *scopes = dictionary->digest->hashes[ENTRY_SCOPE].items;
    const struct hash fields[] = {
        resources[profile->resource], scopes[profile->scope], {profile->time, profile->duration}};
    uint32_t *best = map_slot(&dictionary->arena, &ingest->best_ranks,
                              hash_bytes(fields, sizeof(fields), measure.kind));
    if (!best)
        return error_no_memory();
    uint32_t rank = 2 * (uint32_t)measure.rank;
    if (*best != MAP_ABSENT && rank <= *best) {
        *redundant = rank < *best;
        return NULL;
    }
    if ((err = appender_flush(dictionary->appender)) || (err = ingest_close_window(ingest)) ||
        (err = compare_with_stored(ingest, profile, series, redundant)))
        return err;
    *best = rank + *redundant; /* between this rank and the next, if a better one is stored */
    return NULL;
}
