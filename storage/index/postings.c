#include "storage/index/postings.h"

#include "storage/format/schema.h"
#include "storage/index/id_list.h"
#include "storage/index/tasks.h"
#include "storage/index/varints.h"

/* With no more series than this left, it is cheaper to load them than to go through a key's values.
 */
#define FEW_SERIES 16
/* Stepping over this many rows costs about as much as a seek. */
#define NEAR 8

#define SELECT_POSTINGS "SELECT value, first_series, other_series FROM _postings "

struct posted_value postings_row_value(struct rows *rows)
{
    bool is_blob = sqlite3_column_type(rows->statement, 0) == SQLITE_BLOB;
    return (struct posted_value){rows_text(rows, 0), is_blob};
}

void postings_row_series(struct rows *rows, struct arena *arena, u64_vector *series)
{
    uint64_t id = (uint64_t)rows_integer(rows, 1);
    struct wire in = {.rest = rows_text(rows, 2)};
    if (rows->error)
        return;
    if (!vector_reserve(arena, series, in.rest.size + 1)) {
        rows->error = arena_error(arena);
        return;
    }
    series->items[series->count++] = id;
    while (in.rest.size)
        series->items[series->count++] = id += varints_next(&in);
    if (in.broken)
        rows->error = database_damaged("postings", 0);
}

static struct rows start_sample_key(struct database *db, uint64_t block, int64_t spelling,
                                    uint64_t first)
{
    return rows_start(db,
                      "SELECT series_id FROM _sample_key_series WHERE block = ? AND spelling = ?"
                      " AND series_id >= ? ORDER BY series_id",
                      "iii", block, spelling, first);
}

struct error *postings_find_sample_key(struct database *db, struct arena *arena, uint64_t block,
                                       struct text key, const u64_vector *among, u64_vector *series)
{
    if (among && !among->count)
        return NULL;
    int64_t spelling = key_spelling_hash(key);
    SCOPED(rows_deinit)
    struct rows rows = start_sample_key(db, block, spelling, among ? among->items[0] : 0);
    while (rows_next(&rows)) {
        uint64_t id = (uint64_t)rows_integer(&rows, 0);
        size_t at = among ? id_list_seek(among, id) : 0;
        if (among && at == among->count)
            break;
        uint64_t wanted = among ? among->items[at] : id;
        if (wanted == id && !vector_push(arena, series, id))
            return arena_error(arena);
        if (wanted - id > NEAR) {
            rows_deinit(&rows);
            rows = start_sample_key(db, block, spelling, wanted);
        }
    }
    return rows_finish(&rows);
}

struct search {
    struct database *db;
    struct arena *arena;
    uint64_t block;
    u64_vector series;
    bool is_listed; /* else `series` stands for all of the block */
};

/* The series under one key whose value fares otherwise than a missing one. Where that cannot be
 * told, a series is among them if they are the ones to keep. */
static struct error *find_exceptions(const struct search *search, int64_t key,
                                     const struct key_condition *condition, u64_vector *series)
{
    struct hash room;
    struct posted_value only = posted_value(condition->only_value, &room);
    SCOPED(rows_deinit)
    struct rows rows =
        only.bytes.size
            ? rows_start(search->db,
                         SELECT_POSTINGS "WHERE block = ? AND key = ? AND value IN (?, x'')",
                         only.is_blob ? "iib" : "iit", search->block, key, only.bytes)
            : rows_start(search->db, SELECT_POSTINGS "WHERE block = ? AND key = ?", "ii",
                         search->block, key);
    while (rows_next(&rows)) {
        struct posted_value value = postings_row_value(&rows);
        bool holds = true;
        if (only.bytes.size && value.bytes.size)
            holds = !condition->holds_if_absent;
        else if (!value.is_blob && !rows.error)
            rows.error = condition->test(condition, value.bytes, &holds);
        if (holds != condition->holds_if_absent)
            postings_row_series(&rows, search->arena, series);
    }
    return rows_finish(&rows);
}

static struct error *list_all(struct search *search)
{
    if (search->is_listed)
        return NULL;
    search->is_listed = true;
    struct rows rows = rows_start(search->db, SELECT_POSTINGS "WHERE block = ? AND key = ?", "ii",
                                  search->block, (int64_t)POSTED_SERVICE_NAME);
    while (rows_next(&rows))
        postings_row_series(&rows, search->arena, &search->series);
    struct error *err = rows_finish(&rows);
    return err || id_list_sort(search->arena, &search->series) ? err : arena_error(search->arena);
}

/* The block's keys whose postings speak for the condition. */
static struct error *find_keys(const struct search *search, const struct key_condition *condition,
                               u64_vector *keys)
{
    int64_t derived = text_is(condition->key, KEY_SERVICE_NAME)   ? POSTED_SERVICE_NAME
                      : text_is(condition->key, KEY_PROCESS_NAME) ? POSTED_PROCESS_NAME
                                                                  : 0;
    if (derived)
        return vector_push(search->arena, keys, (uint64_t)derived) ? NULL
                                                                   : arena_error(search->arena);

    int64_t exact = posted_key(condition->key), low_bits = (1 << POSTED_KEY_BITS) - 1;
    bool finds_others = key_has_spelling(condition->key, condition->key);
    for (int64_t key = (exact & ~low_bits) - 1; finds_others;) {
        struct error *err = database_integer(
            search->db, &key,
            "SELECT min(key) FROM _postings WHERE block = ? AND key > ? AND key <= ?", "iii",
            search->block, key, exact | low_bits);
        if (err)
            return err;
        if (!key)
            break;
        if (!vector_push(search->arena, keys, (uint64_t)key))
            return arena_error(search->arena);
    }
    /* Of several, one may hide another. Only the exact key is sure to count, and so to rule out. */
    if (finds_others && (keys->count < 2 || !condition->holds_if_absent))
        return NULL;
    keys->count = 0;
    return vector_push(search->arena, keys, (uint64_t)exact) ? NULL : arena_error(search->arena);
}

static struct error *apply(struct search *search, const struct key_condition *condition)
{
    struct arena *arena = search->arena;
    u64_vector keys = {0}, exceptions = {0}, undecided = {0};
    struct error *err = find_keys(search, condition, &keys);
    for (size_t i = 0; !err && i < keys.count; i++)
        err = find_exceptions(search, (int64_t)keys.items[i], condition, &exceptions);
    if (err || (condition->holds_if_absent && !exceptions.count))
        return err;
    if (!id_list_sort(arena, &exceptions))
        return arena_error(arena);

    /* An attribute of a sample overrides that of its series. */
    const u64_vector *among = condition->holds_if_absent ? &exceptions
                              : search->is_listed        ? &search->series
                                                         : NULL;
    struct key_sources sources = key_sources_of(condition->key);
    for (size_t i = 0; i < sources.overriding; i++)
        if ((err = postings_find_sample_key(search->db, arena, search->block, sources.items[i],
                                            among, &undecided)))
            return err;

    if (condition->holds_if_absent) {
        if (!id_list_sort(arena, &undecided))
            return arena_error(arena);
        id_list_subtract(&exceptions, &undecided);
        if (!(err = list_all(search)))
            id_list_subtract(&search->series, &exceptions);
        return err;
    }
    if (!id_list_append(arena, &exceptions, &undecided) || !id_list_sort(arena, &exceptions))
        return arena_error(arena);
    if (search->is_listed)
        id_list_intersect(&search->series, &exceptions);
    else
        search->series = exceptions;
    search->is_listed = true;
    return NULL;
}

/* The order in which conditions are applied, the cheapest first. */
enum turn {
    KEEPS_ONE_VALUE,
    KEEPS_SOME_VALUES,
    KEEPS_SAMPLES_TOO, /* so it lists every series whose samples have the key, unless few are left
                        */
    RULES_OUT,
    TURNS,
};

static struct error *choose_turn(const struct search *search, const struct key_condition *condition,
                                 enum turn *turn)
{
    SCOPED(rows_deinit)
    struct rows rows =
        start_sample_key(search->db, search->block, key_spelling_hash(condition->key), 0);
    *turn = condition->holds_if_absent   ? RULES_OUT
            : rows_next(&rows)           ? KEEPS_SAMPLES_TOO
            : condition->only_value.size ? KEEPS_ONE_VALUE
                                         : KEEPS_SOME_VALUES;
    return rows_finish(&rows);
}

struct error *postings_find(struct database *db, struct arena *arena, uint64_t block,
                            struct key_conditions conditions, u64_vector *series)
{
    struct search search = {.db = db, .arena = arena, .block = block};
    enum turn *turns = arena_array(arena, conditions.count, sizeof(*turns));
    if (!turns)
        return arena_error(arena);
    struct error *err = NULL;
    for (size_t i = 0; !err && conditions.count > 1 && i < conditions.count; i++)
        err = choose_turn(&search, conditions.items[i], &turns[i]);
    for (enum turn turn = 0; turn < TURNS; turn++)
        for (size_t i = 0; !err && i < conditions.count; i++)
            if (turns[i] == turn && (!search.is_listed || search.series.count > FEW_SERIES))
                err = apply(&search, conditions.items[i]);
    if (!err)
        err = list_all(&search);
    *series = search.series;
    return err;
}

struct error *postings_visit_sample_keys(
    struct database *db, uint64_t first_part, uint64_t last_part,
    struct error *(*visit)(void *context, uint64_t series, uint64_t spelling), void *context)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        db, "SELECT series_id, spelling FROM _sample_key_series WHERE block BETWEEN ? AND ?", "ii",
        first_part >> EPOCH_BITS >> BLOCK_BITS, last_part >> EPOCH_BITS >> BLOCK_BITS);
    struct error *err = NULL;
    while (!err && rows_next(&rows))
        err = visit(context, (uint64_t)rows_integer(&rows, 0), (uint64_t)rows_integer(&rows, 1));
    return err ? err : rows_finish(&rows);
}
