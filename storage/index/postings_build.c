/* Adds series to a block's postings, and takes them out again. */
#include "base/containers/sort.h"
#include "storage/index/attribute_keys.h"
#include "storage/index/id_list.h"
#include "storage/index/postings.h"
#include "storage/index/segments.h"
#include "storage/index/tasks.h"
#include "storage/index/varints.h"
#include "storage/read/batch_reader.h"

/* Series are loaded until they take this much, and then written. */
#define SLICE_BYTES (4 * MIB)

struct term {
    int64_t key;
    struct posted_value value;
};

struct posting {
    uint64_t term, series;
};

struct slice {
    struct arena arena;
    struct batch batch;
    VECTOR(struct term) terms;
    struct map term_numbers;
    u32_vector of_attribute; /* its term, plus 1 */
    struct map key_users;    /* for each key, the position of the last series that had it */
    VECTOR(struct posting) postings;
};

static void slice_deinit(struct slice *slice)
{
    arena_deinit(&slice->arena);
}

static struct error *write_row(struct database *db, struct arena *arena, uint64_t block,
                               struct term term, const u64_vector *series)
{
    struct buffer others = {.arena = arena};
    for (size_t i = 1; i < series->count; i++)
        wire_append_varint(&others, series->items[i] - series->items[i - 1]);
    if (others.failed)
        return arena_error(arena);
    return database_run(db, "INSERT INTO _postings VALUES (?, ?, ?, ?, ?)",
                        term.value.is_blob ? "iibib" : "iitib", block, term.key, term.value.bytes,
                        series->items[0], (struct text){others.data, others.size});
}

/* The number of a term, or MAP_ABSENT on failure. A NULL `value` stands for any. */
static uint32_t number_term(struct slice *slice, int64_t key, const struct text *value)
{
    struct hash room;
    struct term term = {key, value ? posted_value(*value, &room)
                                   : (struct posted_value){.is_blob = true}};
    struct text bytes = term.value.bytes;
    uint32_t *slot =
        map_slot(&slice->arena, &slice->term_numbers,
                 hash_bytes(bytes.data, bytes.size, 2 * (uint64_t)key + term.value.is_blob));
    if (!slot)
        return MAP_ABSENT;
    if (*slot == MAP_ABSENT && (term.value.bytes = text_copy(&slice->arena, bytes)).data &&
        vector_push(&slice->arena, &slice->terms, term))
        *slot = (uint32_t)slice->terms.count - 1;
    return *slot;
}

static uint32_t term_of_attribute(struct slice *slice, uint32_t attribute)
{
    if (!vector_extend(&slice->arena, &slice->of_attribute, (size_t)attribute + 1))
        return MAP_ABSENT;
    uint32_t *known = &slice->of_attribute.items[attribute];
    if (!*known) {
        struct text key = attribute_key(&slice->batch, attribute, &slice->arena);
        struct text value =
            value_to_text(&slice->arena, &slice->batch.attributes.items[attribute].value);
        *known = key.data && value.data ? number_term(slice, posted_key(key), &value) + 1 : 0;
    }
    return *known - 1;
}

static bool post(struct slice *slice, uint32_t term, uint64_t series)
{
    return term != MAP_ABSENT &&
           vector_push(&slice->arena, &slice->postings, (struct posting){term, series});
}

static bool post_name(struct slice *slice, int64_t key, struct text name, uint64_t series)
{
    struct text mended = text_mend(&slice->arena, name);
    return mended.data && post(slice, number_term(slice, key, name.size ? &mended : NULL), series);
}

/* The innermost attribute of each key counts, and within one list the last. False on failure. */
static bool post_series(struct slice *slice, const struct series *series, uint64_t id,
                        uint32_t position)
{
    const struct batch *batch = &slice->batch;
    const struct profile *profile = &series->profile;
    struct indices resource = batch->resources.items[profile->resource].attributes;
    const struct indices lists[] = {profile->attributes,
                                    batch->scopes.items[profile->scope].attributes, resource};
    struct text executable = {0};
    for (const struct indices *list = lists; list < lists + ARRAY_SIZE(lists); list++) {
        executable = executable.size ? executable : executable_name_of(batch, *list);
        for (size_t i = list->count; i--;) {
            uint32_t term = term_of_attribute(slice, list->items[i]);
            uint32_t *user = term == MAP_ABSENT
                                 ? NULL
                                 : map_slot(&slice->arena, &slice->key_users,
                                            map_key((uint64_t)slice->terms.items[term].key, 0));
            if (!user || (*user != position && !post(slice, term, id)))
                return false;
            *user = position;
        }
    }
    /* An attribute of that very name comes before the executable. */
    struct hash named = map_key((uint64_t)posted_key(TEXT(KEY_PROCESS_NAME)), 0);
    if (map_get(&slice->key_users, named) == position)
        executable = (struct text){0};
    return post_name(slice, POSTED_SERVICE_NAME, series->service_name, id) &&
           post_name(slice, POSTED_PROCESS_NAME, executable, id);
}

static struct error *write_slice(struct database *db, uint64_t block, struct slice *slice)
{
    struct arena *arena = &slice->arena;
    const struct posting *postings = slice->postings.items;
    size_t count = slice->postings.count;
    u64_vector series = {0};
    if (!sort_by_leading_u64(arena, slice->postings.items, count, sizeof(*postings)) ||
        !vector_reserve(arena, &series, count))
        return arena_error(arena);
    struct error *err = NULL;
    for (size_t i = 0; !err && i < count;) {
        uint64_t term = postings[i].term;
        for (series.count = 0; i < count && postings[i].term == term; i++)
            series.items[series.count++] = postings[i].series;
        err = write_row(db, arena, block, slice->terms.items[term], &series);
    }
    return err;
}

static struct error *add_slice(struct database *db, struct reader *reader, uint64_t block,
                               const u64_vector *ids, size_t *done)
{
    SCOPED(slice_deinit) struct slice slice = {0};
    struct batch_reader *batch_reader;
    struct error *err;
    if ((err = batch_init(&slice.batch, &slice.arena)) ||
        (err = batch_reader_create(reader, &slice.batch, false, &batch_reader)))
        return err;
    do {
        struct series series;
        if ((err = batch_reader_series(batch_reader, ids->items[*done], &series)))
            return err;
        if (!post_series(&slice, &series, ids->items[*done], (uint32_t)*done))
            return arena_error(&slice.arena);
    } while (++*done < ids->count && slice.arena.size < SLICE_BYTES);
    return write_slice(db, block, &slice);
}

struct error *postings_add(struct database *db, struct reader *reader, uint64_t block,
                           u64_vector *series)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    u64_vector posted = {0};
    struct error *err = postings_find(db, &arena, block, (struct key_conditions){0}, &posted);
    id_list_subtract(series, &posted);
    for (size_t done = 0; !err && done < series->count;)
        err = add_slice(db, reader, block, series, &done);
    return err;
}

/* A row that names a series which is gone. */
struct stale_row {
    struct term term;
    uint64_t first_series;
    u64_vector rest;
};

typedef VECTOR(struct stale_row) stale_row_vector;

static struct error *find_stale(struct database *db, struct arena *arena, uint64_t block,
                                const u64_vector *gone, stale_row_vector *stale)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        db, "SELECT value, first_series, other_series, key FROM _postings WHERE block = ?", "i",
        block);
    u64_vector series = {0};
    while (rows_next(&rows)) {
        series.count = 0;
        postings_row_series(&rows, arena, &series);
        size_t kept = 0;
        vector_each (id, &series)
            if (!id_list_has(gone, *id))
                series.items[kept++] = *id;
        if (kept == series.count)
            continue;
        struct stale_row row = {
            {rows_integer(&rows, 3), postings_row_value(&rows)},
            (uint64_t)rows_integer(&rows, 1),
            {arena_copy(arena, series.items, kept * sizeof(*series.items)), kept, kept}};
        if (!(row.term.value.bytes = text_copy(arena, row.term.value.bytes)).data ||
            !row.rest.items || !vector_push(arena, stale, row))
            return arena_error(arena);
    }
    return rows_finish(&rows);
}

static struct error *prune_values(struct database *db, struct arena *arena, uint64_t block,
                                  const u64_vector *present)
{
    u64_vector gone;
    stale_row_vector stale = {0};
    struct error *err = postings_find(db, arena, block, (struct key_conditions){0}, &gone);
    id_list_subtract(&gone, present);
    if (!err && gone.count)
        err = find_stale(db, arena, block, &gone, &stale);
    for (size_t i = 0; !err && i < stale.count; i++) {
        const struct stale_row *row = &stale.items[i];
        err = database_run(
            db,
            "DELETE FROM _postings WHERE block = ? AND key = ? AND value = ? AND first_series = ?",
            row->term.value.is_blob ? "iibi" : "iiti", block, row->term.key, row->term.value.bytes,
            row->first_series);
        if (!err && row->rest.count)
            err = write_row(db, arena, block, row->term, &row->rest);
    }
    return err;
}

static struct error *prune_sample_keys(struct database *db, struct arena *arena, uint64_t block,
                                       const u64_vector *present)
{
    VECTOR(struct posting) stale = {0};
    struct rows rows = rows_start(
        db, "SELECT spelling, series_id FROM _sample_key_series WHERE block = ?", "i", block);
    while (rows_next(&rows)) {
        struct posting row = {(uint64_t)rows_integer(&rows, 0), (uint64_t)rows_integer(&rows, 1)};
        if (!id_list_has(present, row.series) && !vector_push(arena, &stale, row))
            rows.error = arena_error(arena);
    }
    struct error *err = rows_finish(&rows);
    for (size_t i = 0; !err && i < stale.count; i++)
        err = database_run(
            db, "DELETE FROM _sample_key_series WHERE block = ? AND spelling = ? AND series_id = ?",
            "iii", block, stale.items[i].term, stale.items[i].series);
    return err;
}

struct error *postings_prune(struct database *db, uint64_t block)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    u64_vector present = {0};
    struct error *err = NULL;
    for (uint64_t epoch = block << BLOCK_BITS; !err && epoch >> BLOCK_BITS == block; epoch++)
        err = epoch_list_series(db, &arena, epoch, &present);
    if (!err && !id_list_sort(&arena, &present))
        err = arena_error(&arena);
    if (err || (err = prune_values(db, &arena, block, &present)))
        return err;
    return prune_sample_keys(db, &arena, block, &present);
}
