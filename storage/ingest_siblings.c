/* Siblings are profiles of one resource, scope, time, duration and kind, but of different sample
 * types: Go sends each CPU profile as both samples and nanoseconds. All but the one of highest rank
 * are shadowed, so that the sum of a kind counts nothing twice. */
#include "storage/ingest.h"

#include "storage/schema.h"

#define MAX_REMEMBERED 40000
#define RIVALS                                                                                     \
    "_series own CROSS JOIN _series rival ON rival.resource_id = own.resource_id"                  \
    " AND rival.scope_id = own.scope_id AND rival.kind = own.kind"

/* Most series have no rival, and two seeks show it, however many series the resource has. */
static const char has_rival[] =
    "SELECT 1 FROM " RIVALS " AND rival.rank < own.rank WHERE own.id = ?1 AND own.kind != 'other' "
    "UNION ALL "
    "SELECT 1 FROM " RIVALS " AND rival.rank > own.rank WHERE own.id = ?1 AND own.kind != 'other'";

/* The parts of siblings that no other shadows yet, in closed windows and in the open one. */
static const char siblings[] =
    "WITH span (first, last) AS ("
    "  SELECT id, last_part FROM _windows INDEXED BY _windows_by_time"
    "  WHERE time = ?2 AND duration = ?3 AND dated = ?4 UNION ALL SELECT ?5, ?6)"
    "SELECT part.id, rival.rank > own.rank "
    "FROM " RIVALS " AND rival.rank != own.rank CROSS JOIN span "
    "CROSS JOIN _parts part INDEXED BY _parts_by_series"
    " ON (part.id - part.window_offset) >> 11 = first >> 11 AND part.series_id = rival.id"
    " AND part.id BETWEEN first AND last "
    "WHERE own.id = ?1 AND NOT part.flags & 2";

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
        struct error *err = database_integer(ingest->catalog->db, &found, has_rival, "i", series);
        if (err)
            return err;
        /* A series that is new may be the first rival of those that are remembered. */
        bool is_new = series >= ingest->catalog->committed_id[ENTRY_SERIES];
        if ((found && is_new) || memory->has_rival.count == MAX_REMEMBERED)
            forget_rivals(memory);
        if (!map_put(&memory->rival_arena, &memory->has_rival, map_key(series, 0), (uint32_t)found))
            return error_no_memory();
    }
    *possible = found;
    return NULL;
}

struct error *ingest_siblings(struct ingest *ingest, struct appender *appender, uint64_t series,
                              bool *shadowed)
{
    struct database *db = ingest->catalog->db;
    const struct window *window = &ingest->window;
    bool possible = *shadowed = false;
    struct error *err = may_have_siblings(ingest, series, &possible);
    if (err || !possible || (err = appender_flush(appender)))
        return err;

    SCOPED(arena_deinit) struct arena arena = {0};
    u64_vector beaten = {0};
    SCOPED(rows_deinit)
    struct rows rows = rows_start(db, siblings, "iiiiii", series, window->time, window->duration,
                                  (int64_t)window->dated, window->first_part, window->last_part);
    while (!*shadowed && rows_next(&rows)) {
        *shadowed = rows_integer(&rows, 1);
        if (!vector_push(&arena, &beaten, (uint64_t)rows_integer(&rows, 0)))
            return error_no_memory();
    }
    if ((err = rows_finish(&rows)) || *shadowed || !beaten.count)
        return err;

    vector_each (part, &beaten)
        if ((err = database_run(db, "UPDATE _parts SET flags = flags | ? WHERE id = ?", "ii",
                                (int64_t)PART_SHADOWED, *part)))
            return err;
    /* No reader has seen what this transaction wrote. */
    vector_each (part, &beaten)
        if (*part < ingest->catalog->committed_id[ENTRY_PROFILE])
            return database_run(db, "UPDATE _store SET siblings = siblings + 1", "");
    return NULL;
}
