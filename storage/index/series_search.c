#include "storage/index/series_search.h"

#include "storage/index/id_list.h"
#include "storage/index/postings.h"
#include "storage/index/segments.h"
#include "storage/index/tasks.h"

/* No more of a block's series than this are worth checking against the time range. */
#define FEW_SERIES 64

struct search {
    struct database *db;
    struct arena *arena;
    struct segment_search range;
    u64_vector blocks;
    u64_vector segments; /* those in range; empty unless it is bounded */
};

static bool is_bounded(const struct search *search)
{
    return search->range.from != INT64_MIN || search->range.to != INT64_MAX;
}

static uint64_t block_of(uint64_t segment)
{
    return segment_epoch(segment) >> BLOCK_BITS;
}

static struct error *find_blocks(struct search *search)
{
    struct arena *arena = search->arena;
    if (!is_bounded(search))
        return index_collect(
            rows_start(search->db,
                       "WITH RECURSIVE block (number) AS (SELECT min(id) >> ?1 FROM _epochs"
                       " UNION ALL SELECT (SELECT min(id) >> ?1 FROM _epochs"
                       "  WHERE id >= (number + 1) << ?1) FROM block WHERE number IS NOT NULL) "
                       "SELECT number FROM block WHERE number IS NOT NULL",
                       "i", (int64_t)BLOCK_BITS),
            arena, &search->blocks);
    struct error *err = segments_find(search->db, arena, search->range, &search->segments);
    vector_each (id, &search->segments)
        if (!err && (!search->blocks.count || *vector_last(&search->blocks) != block_of(*id)) &&
            !vector_push(arena, &search->blocks, block_of(*id)))
            err = arena_error(arena);
    return err;
}

struct listing {
    struct arena *arena;
    u64_vector series;
};

static struct error *list_series(void *context, const struct series_totals *totals)
{
    struct listing *listing = context;
    return vector_push(listing->arena, &listing->series, totals->series)
               ? NULL
               : arena_error(listing->arena);
}

/* Keeps the series that a block's indexed segments in range have. */
static struct error *keep_present(struct search *search, struct arena *arena, uint64_t block,
                                  u64_vector *series)
{
    struct error *err = NULL;
    if (!search->segments.count)
        err = segments_find(search->db, search->arena, search->range, &search->segments);
    struct listing listing = {.arena = arena};
    const u64_vector *ids = &search->segments;
    for (size_t i = id_list_seek(ids, block << BLOCK_BITS << SEGMENT_BITS);
         !err && i < ids->count && block_of(ids->items[i]) == block; i++)
        err = segment_visit_totals(search->db, arena->budget, ids->items[i], TOTALS_BY_MINUTE,
                                   list_series, &listing, &(bool){false});
    if (!err && !id_list_sort(arena, &listing.series))
        err = arena_error(arena);
    id_list_intersect(series, &listing.series);
    return err;
}

static struct error *find_in_block(struct search *search, uint64_t block,
                                   struct key_conditions conditions, bool may_be_stale,
                                   u64_vector *series)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = search->arena->budget};
    u64_vector found;
    struct error *err = postings_find(search->db, &arena, block, conditions, &found);
    if (!err && found.count > (may_be_stale ? 0 : is_bounded(search) ? FEW_SERIES : SIZE_MAX))
        err = keep_present(search, &arena, block, &found);
    return err || id_list_append(search->arena, series, &found) ? err : arena_error(search->arena);
}

/* Long-lived series come up in every block, so repeats are dropped whenever the list has doubled.
 */
static struct error *drop_repeats(struct arena *arena, u64_vector *ids, size_t *distinct)
{
    if (ids->count <= 2 * *distinct + 4096)
        return NULL;
    bool ok = id_list_sort(arena, ids);
    *distinct = ids->count;
    return ok ? NULL : arena_error(arena);
}

struct error *series_find(struct database *db, struct arena *arena, int64_t from, int64_t to,
                          struct key_conditions conditions, u64_vector *series)
{
    struct search search = {.db = db, .arena = arena, .range = {.from = from, .to = to}};
    u64_vector stale = {0}, unindexed = {0};
    struct error *err;
    *series = (u64_vector){0};
    if ((err = find_blocks(&search)) ||
        (err = index_tasks_list(db, arena, TASK_PRUNE_BLOCK, &stale)) ||
        (err = segments_find_unindexed(db, arena, search.range, &unindexed)))
        return err;
    size_t distinct = 0;
    vector_each (block, &search.blocks)
        if ((err =
                 find_in_block(&search, *block, conditions, id_list_has(&stale, *block), series)) ||
            (err = drop_repeats(arena, series, &distinct)))
            return err;
    vector_each (id, &unindexed)
        if ((err = epoch_list_series(db, arena, segment_epoch(*id), series)) ||
            (err = drop_repeats(arena, series, &distinct)))
            return err;
    return id_list_sort(arena, series) ? NULL : arena_error(arena);
}

struct error *series_find_with_sample_keys(struct database *db, struct arena *arena, int64_t from,
                                           int64_t to, const struct key_sources *keys,
                                           const u64_vector *among, u64_vector *series)
{
    struct search search = {.db = db, .arena = arena, .range = {.from = from, .to = to}};
    *series = (u64_vector){0};
    size_t distinct = 0;
    struct error *err = find_blocks(&search);
    vector_each (block, &search.blocks)
        vector_each (key, keys)
            if (!err && !(err = postings_find_sample_key(db, arena, *block, *key, among, series)))
                err = drop_repeats(arena, series, &distinct);
    return err || id_list_sort(arena, series) ? err : arena_error(arena);
}
