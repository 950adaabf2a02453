/* A column has a cell for each of a chunk's sets that has the key, as three varints under zstd: its
 * position less the one before, its attribute's id less the one before, and its value_hash. An id
 * of 0 says that the set must be read itself: it has the key twice, or in another spelling than the
 * column's first set.
 *
 * The column of spelling 0 has a cell for every set, with the id of the chunk's first set that has
 * the same keys. */
#include "storage/index/set_columns.h"

#include "storage/index/attribute_keys.h"
#include "storage/index/tasks.h"
#include "storage/index/varints.h"

#define CHUNK_SETS ((uint64_t)1 << SET_CHUNK_BITS)
#define KEYS_COLUMN 0

struct cell {
    uint64_t id;
    uint16_t value_hash;
    bool is_present;
};

struct column {
    int64_t spelling;
    struct value_partition wanted;
    uint64_t stand_in; /* for the chunk's attributes whose values are not wanted */
    struct cell cells[CHUNK_SETS];
};

static struct error *read_column(struct database *db, struct budget *budget, uint64_t chunk,
                                 struct column *column)
{
    SCOPED(rows_deinit)
    struct rows rows =
        rows_start(db, "SELECT cells FROM _set_columns WHERE chunk = ? AND spelling = ?", "ii",
                   chunk, column->spelling);
    column->stand_in = 0;
    memset(column->cells, 0, sizeof(column->cells));
    SCOPED(arena_deinit) struct arena arena = {.budget = budget};
    struct wire in = {0};
    struct error *err = rows_next(&rows) ? varints_inflate(&arena, rows_text(&rows, 0), &in) : NULL;
    if (err)
        return err;
    int64_t id = 0;
    for (uint64_t position = 0; in.rest.size;) {
        position += varints_next(&in);
        id = varints_next_offset(&in, id);
        uint16_t hash = (uint16_t)varints_next(&in);
        if (in.broken || position >= CHUNK_SETS)
            return database_damaged("column of attribute sets", chunk);
        column->cells[position] = (struct cell){(uint64_t)id, hash, true};
    }
    return rows_finish(&rows);
}

struct loading {
    struct database *db;
    struct batch_reader *batch_reader;
    const struct batch *batch;
    const struct projection *projection;
    struct column *columns;
    size_t count;
    uint64_t chunk;
    bool has_columns;
};

static struct error *enter_chunk(struct loading *loading, uint64_t chunk)
{
    int64_t is_built;
    struct error *err = database_integer(
        loading->db, &is_built, "SELECT 1 FROM _set_columns WHERE chunk = ? AND spelling = ?", "ii",
        chunk, (int64_t)KEYS_COLUMN);
    loading->chunk = chunk;
    loading->has_columns = is_built;
    for (size_t i = 0; !err && is_built && i < loading->count; i++)
        err = read_column(loading->db, loading->batch->arena->budget, chunk, &loading->columns[i]);
    return err;
}

/* Adds the attributes of `others` whose keys the list lacks. There must be room for them. */
static void add_other_keys(const struct batch *batch, struct indices others, uint32_t *items,
                           size_t *count)
{
    size_t own = *count;
    vector_each (other, &others) {
        size_t i = 0;
        while (i < own &&
               batch->attributes.items[items[i]].key != batch->attributes.items[*other].key)
            i++;
        if (i == own)
            items[(*count)++] = *other;
    }
}

static struct error *load_set(struct loading *loading, uint64_t id, struct indices *attributes)
{
    size_t position = id % CHUNK_SETS;
    bool is_regular = loading->has_columns;
    for (size_t i = 0; i < loading->count; i++) {
        const struct cell *cell = &loading->columns[i].cells[position];
        is_regular &= !cell->is_present || cell->id;
    }
    if (!is_regular)
        return batch_reader_attribute_set(loading->batch_reader, id, attributes);

    struct indices alike = {0};
    bool wants_keys = loading->projection->kind == PROJECT_KEYS;
    struct error *err =
        wants_keys ? batch_reader_attribute_set(loading->batch_reader,
                                                loading->columns[0].cells[position].id, &alike)
                   : NULL;
    struct arena *arena = loading->batch->arena;
    uint32_t *items = arena_alloc(arena, (loading->count + alike.count) * sizeof(*items));
    if (err || !items)
        return err ? err : arena_error(arena);
    size_t count = 0;
    for (size_t i = wants_keys; i < loading->count; i++) {
        struct column *column = &loading->columns[i];
        struct cell cell = column->cells[position];
        if (!cell.is_present)
            continue;
        if (!partition_has(column->wanted, cell.value_hash))
            cell.id = column->stand_in = column->stand_in ? column->stand_in : cell.id;
        if ((err = batch_reader_entry(loading->batch_reader, ENTRY_ATTRIBUTE, cell.id,
                                      &items[count++])))
            return err;
    }
    add_other_keys(loading->batch, alike, items, &count);
    *attributes = (struct indices){items, count};
    return NULL;
}

/* The column of keys comes first, if it is wanted. */
static struct error *choose_columns(struct loading *loading, struct arena *arena)
{
    const struct projection *projection = loading->projection;
    if (!(loading->columns = arena_array(arena, projection->keys.count + 1, sizeof(struct column))))
        return arena_error(arena);
    loading->count = projection->kind == PROJECT_KEYS;
    vector_each (wanted, &projection->keys) {
        int64_t spelling = key_spelling_hash(wanted->key);
        size_t at = 0;
        while (at < loading->count && loading->columns[at].spelling != spelling)
            at++;
        struct column *column = &loading->columns[at];
        column->spelling = spelling;
        column->wanted = at == loading->count ? wanted->values : (struct value_partition){0};
        loading->count += at == loading->count;
    }
    return NULL;
}

struct error *set_columns_load(struct reader *reader, const u64_vector *ids,
                               const struct projection *projection, struct batch *batch,
                               struct indices *attributes)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = batch->arena->budget};
    struct loading loading = {.db = reader_database(reader),
                              .batch = batch,
                              .projection = projection,
                              .chunk = UINT64_MAX};
    struct error *err = batch_reader_create(reader, batch, true, &loading.batch_reader);
    if (!err)
        err = choose_columns(&loading, &arena);
    for (size_t i = 0; !err && i < ids->count; i++) {
        uint64_t chunk = ids->items[i] >> SET_CHUNK_BITS;
        if (chunk != loading.chunk && projection->kind != PROJECT_ALL)
            err = enter_chunk(&loading, chunk);
        if (!err)
            err = load_set(&loading, ids->items[i], &attributes[i]);
    }
    return err;
}

/* A column being written. A cell is held back until it is known to be the set's only one. */
struct column_builder {
    int64_t spelling;
    struct hash key; /* of its first attribute, as sent */
    struct buffer cells;
    uint64_t written_position, written_id;
    uint64_t position;
    struct cell held;
};

struct chunk_builder {
    struct arena arena;
    VECTOR(struct column_builder) columns;
    struct map column_numbers;
    struct map first_with_keys; /* to a position */
};

static void chunk_builder_deinit(struct chunk_builder *builder)
{
    arena_deinit(&builder->arena);
}

static void release_cell(struct column_builder *column)
{
    if (!column->held.is_present)
        return;
    wire_append_varint(&column->cells, column->position - column->written_position);
    varints_append_offset(&column->cells, (int64_t)column->held.id, (int64_t)column->written_id);
    wire_append_varint(&column->cells, column->held.value_hash);
    column->written_position = column->position;
    column->written_id = column->held.id;
}

/* False on failure. */
static bool add_cell(struct chunk_builder *builder, int64_t spelling, struct hash key,
                     uint64_t position, struct cell cell)
{
    uint32_t *number =
        map_slot(&builder->arena, &builder->column_numbers, map_key((uint64_t)spelling, 0));
    struct column_builder first = {
        .spelling = spelling, .key = key, .cells.arena = &builder->arena};
    if (!number ||
        (*number == MAP_ABSENT && !vector_push(&builder->arena, &builder->columns, first)))
        return false;
    if (*number == MAP_ABSENT)
        *number = (uint32_t)builder->columns.count - 1;
    struct column_builder *column = &builder->columns.items[*number];
    bool repeats = column->held.is_present && column->position == position;
    if (!repeats)
        release_cell(column);
    column->position = position;
    column->held =
        repeats || !hash_equal(key, column->key) ? (struct cell){.is_present = true} : cell;
    return true;
}

static struct error *add_set(struct chunk_builder *builder, struct batch_reader *batch_reader,
                             const struct batch *batch, uint64_t id, struct text members)
{
    uint64_t position = id % CHUNK_SETS;
    struct hash keys = {0};
    for (int64_t member; next_json_integer(&members, &member);) {
        uint32_t index;
        struct error *err =
            batch_reader_entry(batch_reader, ENTRY_ATTRIBUTE, (uint64_t)member, &index);
        if (err)
            return err;
        const struct attribute *attribute = &batch->attributes.items[index];
        struct text key = attribute_key(batch, index, batch->arena);
        struct text value = value_to_text(batch->arena, &attribute->value);
        struct hash as_sent = hash_text(batch_string(batch, attribute->key));
        keys = hash_add(keys, as_sent);
        if (!key.data || !value.data ||
            !add_cell(builder, key_spelling_hash(key), as_sent, position,
                      (struct cell){(uint64_t)member, (uint16_t)value_hash(value), true}))
            return error_no_memory();
    }
    uint32_t *first = map_slot(&builder->arena, &builder->first_with_keys, keys);
    if (first && *first == MAP_ABSENT)
        *first = (uint32_t)position;
    return first && add_cell(builder, KEYS_COLUMN, (struct hash){0}, position,
                             (struct cell){id - position + *first, 0, true})
               ? NULL
               : error_no_memory();
}

/* Takes sets until their attributes fill a few megabytes. `*more` says if rows are left. */
static struct error *add_slice(struct chunk_builder *builder, struct reader *reader,
                               struct rows *rows, bool *more)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct batch batch;
    struct batch_reader *batch_reader;
    struct error *err = batch_init(&batch, &arena);
    if (!err)
        err = batch_reader_create(reader, &batch, false, &batch_reader);
    while (!err && arena.size < 4 * MIB && (*more = rows_next(rows)))
        err = add_set(builder, batch_reader, &batch, (uint64_t)rows_integer(rows, 0),
                      rows_text(rows, 1));
    return err;
}

struct error *set_columns_build(struct database *db, struct reader *reader, uint64_t chunk)
{
    SCOPED(chunk_builder_deinit) struct chunk_builder builder = {0};
    SCOPED(rows_deinit)
    struct rows rows =
        rows_start(db, "SELECT id, members FROM _attribute_sets WHERE id >= ? AND id < ?", "ii",
                   chunk * CHUNK_SETS, (chunk + 1) * CHUNK_SETS);
    struct error *err = NULL;
    for (bool more = true; more && !err;)
        err = add_slice(&builder, reader, &rows, &more);
    if (err || (err = rows_finish(&rows)) ||
        (err = database_run(db, "DELETE FROM _set_columns WHERE chunk = ?", "i", chunk)))
        return err;
    vector_each (column, &builder.columns) {
        release_cell(column);
        struct text cells;
        if ((err = varints_compress(&column->cells, &cells)) ||
            (err = database_run(db, "INSERT INTO _set_columns VALUES (?, ?, ?)", "iib", chunk,
                                column->spelling, cells)))
            return err;
    }
    return NULL;
}

struct error *set_columns_next_chunk(struct database *db, uint64_t *chunk)
{
    int64_t found;
    struct error *err = database_integer(
        db, &found,
        "SELECT (min(id) >> ?1) + 1 FROM _attribute_sets"
        " WHERE id >= (SELECT coalesce(max(chunk) + 1, 0) FROM _set_columns) << ?1",
        "i", (int64_t)SET_CHUNK_BITS);
    *chunk = (uint64_t)found - 1;
    return err;
}

struct error *set_columns_invalidate(struct database *db, uint64_t first, uint64_t last)
{
    struct error *err =
        database_run(db,
                     "INSERT OR IGNORE INTO _index_tasks SELECT ?, chunk FROM _set_columns"
                     " WHERE chunk BETWEEN ? AND ? AND spelling = ?",
                     "iiii", (int64_t)TASK_INDEX_SETS, first >> SET_CHUNK_BITS,
                     last >> SET_CHUNK_BITS, (int64_t)KEYS_COLUMN);
    return err ? err
               : database_run(db, "DELETE FROM _set_columns WHERE chunk BETWEEN ? AND ?", "ii",
                              first >> SET_CHUNK_BITS, last >> SET_CHUNK_BITS);
}
