#include "storage/write/dumps.h"

#include "storage/write/dump_values.h"

#define NEVER INT64_MIN

/* About what a row of _baselines takes besides its counters. */
#define BASELINE_ROW_BYTES 80

/* A dump of the same chain. Its profile is 0 if there is none. */
struct neighbour {
    uint64_t profile;
    int64_t taken, previous;
};

/* What a dump is compared with. */
struct base {
    int64_t taken;    /* NEVER if there is nothing */
    uint64_t profile; /* 0 if it was deleted */
    unsigned keys;
    counter_vector counters;
};

#define NEIGHBOUR(comparison, order)                                                               \
    "SELECT other.id, other.taken, other.previous FROM _dumps own CROSS JOIN _dumps other"         \
    " INDEXED BY _dumps_in_order ON other.stream = own.stream AND other.start = own.start"         \
    " AND (other.taken, other.total, other.id) " comparison " (own.taken, own.total, own.id) "     \
    "WHERE own.id = ? ORDER BY other.taken " order ", other.total " order ", other.id " order      \
    " LIMIT 1"

static struct error *find_neighbour(struct database *db, uint64_t profile, bool later,
                                    struct neighbour *found)
{
    struct rows rows =
        rows_start(db, later ? NEIGHBOUR(">", "ASC") : NEIGHBOUR("<", "DESC"), "i", profile);
    *found = (struct neighbour){.taken = NEVER, .previous = NEVER};
    if (rows_next(&rows))
        *found = (struct neighbour){(uint64_t)rows_integer(&rows, 0), rows_integer(&rows, 1),
                                    rows_is_null(&rows, 2) ? NEVER : rows_integer(&rows, 2)};
    return rows_finish(&rows);
}

static unsigned keys_of(const struct dump *dump)
{
    return dump->start ? KEYS_WITH_TIMESTAMPS : 0;
}

/* Takes the chain's baseline, if it lies between `base` and the dump. */
static struct error *take_baseline(struct database *db, struct arena *arena,
                                   const struct dump *dump, struct base *base)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(db,
                                  "SELECT taken, counters FROM _baselines WHERE start = ?"
                                  " AND stream = ? AND taken > ? AND taken < ?",
                                  "iiii", dump->start, dump->stream, base->taken, dump->taken);
    if (rows_next(&rows)) {
        struct text bytes = rows_text(&rows, 1);
        *base = (struct base){.taken = rows_integer(&rows, 0),
                              .keys = base->keys | KEYS_BY_CONTENT,
                              .counters.items = arena_copy(arena, bytes.data, bytes.size),
                              .counters.count = bytes.size / sizeof(struct counter)};
        if (!base->counters.items)
            return arena_error(arena);
    }
    return rows_finish(&rows);
}

/* The dump that `next` was compared with is gone, but it is what `next` no longer counts. */
static struct error *recover_base(struct amender *amender, struct arena *arena,
                                  const struct neighbour *next, struct base *base)
{
    struct dump_values values;
    struct error *err = dump_values_read(amender, arena, next->profile, base->keys, &values);
    if (err || !values.parts.items[0].has_increases)
        return err;
    for (size_t i = 0; i < values.sent.count; i++)
        values.sent.items[i].value =
            saturate((__int128)values.sent.items[i].value - values.current.items[i]);
    *base = (struct base){.taken = next->previous, .keys = base->keys, .counters = values.sent};
    return NULL;
}

static struct error *find_base(struct amender *amender, struct arena *arena,
                               const struct dump *dump, const struct neighbour *next,
                               struct base *base)
{
    struct neighbour previous;
    struct error *err = find_neighbour(amender->db, dump->profile, false, &previous);
    *base = (struct base){previous.taken, previous.profile, keys_of(dump), .counters = {0}};
    if (!err && next->previous > base->taken && next->previous < dump->taken)
        err = recover_base(amender, arena, next, base);
    if (err || (err = take_baseline(amender->db, arena, dump, base)) || !base->profile)
        return err;
    struct dump_values values;
    err = dump_values_read(amender, arena, base->profile, base->keys, &values);
    base->counters = values.sent;
    return err;
}

/* Makes a dump read as its increase over `base`. */
static struct error *subtract(struct amender *amender, struct arena *arena, const struct dump *dump,
                              const struct base *base)
{
    struct dump_values values;
    struct error *err = dump_values_read(amender, arena, dump->profile, base->keys, &values);
    if (err)
        return err;
    int64_t *increases = arena_array(arena, values.sent.count, sizeof(*increases));
    if (!increases)
        return arena_error(arena);
    if (base->taken == NEVER)
        return dump_values_write(amender, arena, &values, increases);

    bool grew;
    if ((err = find_increases(&base->counters, &values.sent, increases, &grew)) ||
        (err = dump_values_write(amender, arena, &values, increases)) ||
        (err = database_run(amender->db, "UPDATE _dumps SET previous = ? WHERE id = ?", "ii",
                            base->taken, dump->profile)) ||
        !dump->start || !grew)
        return err;
    /* Profiles that share a start are known to be cumulative only now. */
    err = amend_variant(amender, dump->profile, VARIANT_DUMP);
    return err || !base->profile ? err : amend_variant(amender, base->profile, VARIANT_DUMP);
}

static struct error *update_next(struct amender *amender, struct arena *arena,
                                 const struct dump *dump, const struct neighbour *next)
{
    struct dump_values values;
    struct error *err = dump_values_read(amender, arena, dump->profile, keys_of(dump), &values);
    if (err)
        return err;
    struct dump later = {next->profile, dump->stream, dump->start, next->taken, false};
    return subtract(amender, arena, &later,
                    &(struct base){dump->taken, dump->profile, keys_of(dump), values.sent});
}

static struct error *add_dump(struct amender *amender, const struct dump *dump)
{
    struct error *err = database_run(amender->db,
                                     "INSERT OR IGNORE INTO _dumps SELECT id, ?, ?, ?, total, NULL "
                                     "FROM _parts WHERE id = ?",
                                     "iiii", dump->stream, dump->start, dump->taken, dump->profile);
    if (err || !sqlite3_changes(amender->db->connection))
        return err;

    SCOPED(arena_deinit) struct arena arena = {0};
    struct neighbour next;
    struct base base;
    if ((err = find_neighbour(amender->db, dump->profile, true, &next)) ||
        (err = find_base(amender, &arena, dump, &next, &base)) ||
        ((base.taken != NEVER || dump->first_is_baseline) &&
         (err = subtract(amender, &arena, dump, &base))))
        return err;
    /* If a deleted dump lay between them, the next one stays as it is. */
    return next.profile && next.previous <= dump->taken ? update_next(amender, &arena, dump, &next)
                                                        : NULL;
}

static int compare_dumps(const void *first, const void *second)
{
    const struct dump *a = first, *b = second;
    if (a->taken != b->taken)
        return a->taken < b->taken ? -1 : 1;
    return compare_u64(&a->profile, &b->profile);
}

struct error *dumps_add_all(struct amender *amender, dump_vector *dumps)
{
    vector_sort(dumps, compare_dumps); /* so that each is written once */
    struct error *err = NULL;
    for (size_t i = 0; i < dumps->count && !err; i++)
        err = add_dump(amender, &dumps->items[i]);
    return err;
}

static struct error *keep_baseline(struct amender *amender, const struct dump *dump, size_t room)
{
    struct database *db = amender->db;
    SCOPED(arena_deinit) struct arena arena = {0};
    struct dump_values values;
    int64_t is_superseded, written;
    struct error *err;
    if ((err = database_integer(
             db, &is_superseded,
             "SELECT 1 FROM _baselines WHERE start = ? AND stream = ? AND taken > ?", "iii",
             dump->start, dump->stream, dump->taken)) ||
        is_superseded ||
        (err = dump_values_read(amender, &arena, dump->profile, keys_of(dump) | KEYS_BY_CONTENT,
                                &values)) ||
        (err = database_integer(db, &written,
                                "SELECT written FROM _baselines ORDER BY id DESC LIMIT 1", "")))
        return err;

    struct text counters = {values.sent.count ? (const char *)values.sent.items : "",
                            values.sent.count * sizeof(struct counter)};
    written += (int64_t)counters.size + BASELINE_ROW_BYTES;
    if ((err = database_run(db, "REPLACE INTO _baselines VALUES (NULL, ?, ?, ?, ?, ?)", "iiiib",
                            dump->stream, dump->start, dump->taken, written, counters)))
        return err;
    return database_run(db,
                        "DELETE FROM _baselines WHERE id <"
                        " (SELECT id FROM _baselines WHERE written > ? ORDER BY id LIMIT 1)",
                        "i", written - (int64_t)room);
}

struct error *dumps_remove(struct amender *amender, uint64_t profile, uint64_t last_part,
                           size_t room)
{
    struct database *db = amender->db;
    struct rows rows =
        rows_start(db, "SELECT stream, start, taken FROM _dumps WHERE id = ?", "i", profile);
    struct dump dump = {0};
    if (rows_next(&rows))
        dump = (struct dump){profile, (uint64_t)rows_integer(&rows, 0), rows_integer(&rows, 1),
                             rows_integer(&rows, 2), false};
    struct neighbour next;
    struct error *err;
    if ((err = rows_finish(&rows)) || !dump.profile ||
        (err = find_neighbour(db, profile, true, &next)) ||
        (!next.profile && (err = keep_baseline(amender, &dump, room))) ||
        (err = database_run(db, "DELETE FROM _dumps WHERE id = ?", "i", profile)))
        return err;
    return database_run(db, "DELETE FROM _sent_values WHERE id BETWEEN ? AND ?", "ii", profile,
                        last_part);
}
