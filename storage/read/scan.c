#include "storage/read/scan.h"

#include "base/containers/sort.h"
#include "storage/format/part_row.h"
#include "storage/format/schema.h"

/* Stepping over this many parts costs about as much as a seek. */
#define NEAR 2

/* Up to this many series are each sought in an epoch's index, rather than all of it read. */
#define FEW_SERIES 32
/* Up to this many parts are read, whatever their series. */
#define FEW_PARTS 32

#define MEMO_BYTES (12 * MIB)

struct outline {
    uint64_t id;
    uint32_t series; /* among its epoch's */
    uint32_t window; /* the same, plus 1; while it is 0, the rest is unknown */
    int64_t profile_total;
    uint32_t profile_offset;
    uint8_t samples;
    bool redundant, has_times;
};

struct epoch_memo {
    struct arena arena; /* also holds this */
    int64_t id;
    uint64_t last_part;
    u64_vector series;
    VECTOR(struct outline) parts; /* by id */
    VECTOR(struct window) windows;
    bool *wanted; /* for each series, in the current scan */
};

struct scanner {
    struct database *db;
    const struct scan *scan;
    struct window window; /* of the last part */
    struct rows parts;
    uint64_t position; /* the part that `parts` is on */
    bool stop;
    struct epoch_memo *epoch;
    struct outline *outline; /* if set, is filled from the next part that is read */
};

static void scanner_deinit(struct scanner *scanner)
{
    rows_deinit(&scanner->parts);
}

static struct error *load_window(struct scanner *scanner, uint64_t id)
{
    if (scanner->window.first_part == id)
        return NULL;
    SCOPED(rows_deinit)
    struct rows rows = rows_start(scanner->db,
                                  "SELECT last_part, time, duration, dated, earliest, latest,"
                                  " arrival, revision FROM _windows WHERE id = ?",
                                  "i", id);
    if (!rows_next(&rows) || (uint64_t)rows_integer(&rows, 7) >= REVISION_COUNT) {
        struct error *err = rows_finish(&rows);
        return err ? err : database_damaged("window", id);
    }
    scanner->window = (struct window){.first_part = id,
                                      .last_part = (uint64_t)rows_integer(&rows, 0),
                                      .time = rows_integer(&rows, 1),
                                      .duration = (uint64_t)rows_integer(&rows, 2),
                                      .dated = rows_integer(&rows, 3),
                                      .earliest = rows_integer(&rows, 4),
                                      .latest = rows_integer(&rows, 5),
                                      .arrival = rows_integer(&rows, 6),
                                      .revision = (enum revision)rows_integer(&rows, 7)};
    return NULL;
}

/* Moves to the first part from `id` on. False if there is none. */
static bool seek(struct scanner *scanner, uint64_t id)
{
    struct rows *rows = &scanner->parts;
    if (!rows->statement || id - scanner->position > NEAR) {
        rows_deinit(rows);
        *rows = rows_start(scanner->db, SELECT_PARTS "WHERE id >= ?", "i", id);
        scanner->position = 0;
    }
    while (scanner->position < id) {
        if (!rows_next(rows))
            return false;
        scanner->position = (uint64_t)rows_integer(rows, 0);
    }
    return true;
}

static bool overlaps(const struct scan *scan, int64_t earliest, int64_t latest)
{
    return latest >= scan->from && (earliest < scan->to || scan->to == INT64_MAX);
}

static struct error *fill_outline(struct epoch_memo *epoch, struct outline *outline,
                                  const struct part *part)
{
    const struct window *window = part->window;
    if ((!epoch->windows.count || vector_last(&epoch->windows)->first_part != window->first_part) &&
        !vector_push(&epoch->arena, &epoch->windows, *window))
        return arena_error(&epoch->arena);
    *outline = (struct outline){part->id,
                                outline->series,
                                (uint32_t)epoch->windows.count,
                                part->profile_total,
                                (uint32_t)(part->id - part->profile),
                                (uint8_t)part->samples,
                                part->redundant,
                                part->has_times};
    return NULL;
}

/* Visits the parts from `first` to `last` that pass. */
static struct error *visit_range(struct scanner *scanner, uint64_t first, uint64_t last,
                                 bool ask_series)
{
    const struct scan *scan = scanner->scan;
    struct error *err = NULL;
    last = MIN(last, scan->last_part);
    for (uint64_t id = MAX(MAX(first, scan->first_part), 1);
         !err && !scanner->stop && id <= last && seek(scanner, id) && scanner->position <= last;) {
        id = scanner->position + 1;
        if ((err = load_window(scanner,
                               scanner->position - (uint64_t)rows_integer(&scanner->parts, 1))))
            return err;
        if (!overlaps(scan, scanner->window.earliest, scanner->window.latest)) {
            id = MAX(id, scanner->window.last_part + 1);
            continue;
        }
        struct part part;
        if ((err = part_from_row(&scanner->parts, &scanner->window, &part)) ||
            (scanner->outline && (err = fill_outline(scanner->epoch, scanner->outline, &part))))
            return err;
        bool wanted = !scan->profile_id.size || text_equal(scan->profile_id, part.profile_id);
        if (wanted && ask_series && scan->wants_series)
            err = scan->wants_series(scan->context, part.series, &wanted);
        if (wanted && !err)
            err = scan->visit(scan->context, &part, &scanner->stop);
    }
    return err ? err : scanner->parts.error ? rows_finish(&scanner->parts) : NULL;
}

/* Visits parts whose ids may come in any order, and more than once. */
static struct error *visit_listed(struct scanner *scanner, u64_vector *ids, bool ask_series)
{
    vector_sort(ids, compare_u64);
    struct error *err = NULL;
    for (size_t i = 0; i < ids->count && !err && !scanner->stop; i++)
        if (!i || ids->items[i] != ids->items[i - 1])
            err = visit_range(scanner, ids->items[i], ids->items[i], ask_series);
    return err;
}

static void forget_epoch(struct epoch_memo **epoch)
{
    if (*epoch) {
        struct arena arena = (*epoch)->arena;
        arena_deinit(&arena);
    }
    *epoch = NULL;
}

void scan_memo_clear(struct scan_memo *memo)
{
    for (size_t i = 0; i < SCAN_MEMO_EPOCHS; i++)
        forget_epoch(&memo->epochs[i]);
}

void scan_memo_check(struct scan_memo *memo, const struct reader_versions *versions,
                     struct budget *budget)
{
    if (memo->versions.identity != versions->identity ||
        memo->versions.deletions != versions->deletions ||
        memo->versions.siblings != versions->siblings)
        scan_memo_clear(memo);
    memo->versions = *versions;
    memo->budget = budget;
}

/* Reads only the index. */
static struct error *index_epoch(struct database *db, struct epoch_memo *epoch)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(db,
                                  "SELECT series_id, id FROM _parts INDEXED BY _parts_by_series "
                                  "WHERE (id - window_offset) >> 11 = ?",
                                  "i", epoch->id);
    struct arena *arena = &epoch->arena;
    uint64_t most = epoch->last_part + 1 - ((uint64_t)epoch->id << 11);
    bool ok = vector_reserve(arena, &epoch->parts, MIN(most, 8192));
    while (ok && rows_next(&rows)) {
        uint64_t series = (uint64_t)rows_integer(&rows, 0);
        if (!epoch->series.count || *vector_last(&epoch->series) != series)
            ok = vector_push(arena, &epoch->series, series);
        struct outline part = {(uint64_t)rows_integer(&rows, 1), .series = epoch->series.count - 1};
        ok = ok && vector_push(arena, &epoch->parts, part);
    }
    if (!ok || !(epoch->wanted = arena_array(arena, epoch->series.count, sizeof(bool))) ||
        !sort_by_leading_u64(arena, epoch->parts.items, epoch->parts.count, sizeof(struct outline)))
        return arena_error(arena);
    return rows_finish(&rows);
}

/* Forgets the oldest epochs first, so that a scan of more than fits leaves the newest in place. */
static void shrink(struct scan_memo *memo)
{
    for (;;) {
        struct epoch_memo **oldest = NULL;
        size_t size = 0;
        for (struct epoch_memo **epoch = memo->epochs; epoch < memo->epochs + SCAN_MEMO_EPOCHS;
             epoch++) {
            size += *epoch ? (*epoch)->arena.size : 0;
            if (*epoch && (!oldest || (*epoch)->id < (*oldest)->id))
                oldest = epoch;
        }
        if (!oldest || size <= MIN(MEMO_BYTES, budget_capacity(memo->budget) / 20))
            return;
        forget_epoch(oldest);
    }
}

static struct error *recall_epoch(struct database *db, struct scan_memo *memo, int64_t id,
                                  uint64_t last_part, struct epoch_memo **result)
{
    struct epoch_memo **epoch = &memo->epochs[(uint64_t)id % SCAN_MEMO_EPOCHS];
    if ((*result = *epoch) && (*epoch)->id == id && (*epoch)->last_part == last_part)
        return NULL;
    forget_epoch(epoch);
    shrink(memo);

    struct arena arena = {.budget = memo->budget};
    if (!(*epoch = arena_alloc(&arena, sizeof(**epoch))))
        return arena_error(&arena);
    **epoch = (struct epoch_memo){arena, id, .last_part = last_part};
    struct error *err = index_epoch(db, *result = *epoch);
    if (err)
        forget_epoch(epoch);
    return err;
}

static struct error *visit_outline(struct scanner *scanner, struct outline *outline)
{
    const struct scan *scan = scanner->scan;
    const struct epoch_memo *epoch = scanner->epoch;
    const struct window *window =
        outline->window ? &epoch->windows.items[outline->window - 1] : NULL;
    if (window && !overlaps(scan, window->earliest, window->latest))
        return NULL;
    if (window && scan->outline_suffices && scan->outline_suffices(scan->context, window)) {
        struct part part = {outline->id,
                            outline->id - outline->profile_offset,
                            epoch->series.items[outline->series],
                            window,
                            .redundant = outline->redundant,
                            .has_times = outline->has_times,
                            .profile_total = outline->profile_total,
                            .samples = outline->samples};
        return scan->visit(scan->context, &part, &scanner->stop);
    }
    if (window)
        scanner->window = *window;
    scanner->outline = window ? NULL : outline;
    return visit_range(scanner, outline->id, outline->id, false);
}

/* Whether an id lies in the ranges. Ids must come in order; `*at` is 0 at first. */
static bool ranges_have(const part_range_vector *ranges, size_t *at, uint64_t id)
{
    while (*at < ranges->count && ranges->items[*at].last < id)
        ++*at;
    return *at < ranges->count && ranges->items[*at].first <= id;
}

/* Visits an epoch's parts of the wanted series, and reads no others. */
static struct error *visit_many_series(struct scanner *scanner, int64_t id,
                                       const part_range_vector *ranges)
{
    const struct scan *scan = scanner->scan;
    SCOPED(scan_memo_clear) struct scan_memo own = {0};
    struct part_range whole;
    struct error *err;
    if ((err = scan_epoch_range(scanner->db, (uint64_t)id, &whole)) ||
        (err = recall_epoch(scanner->db, scan->memo ? scan->memo : &own, id, whole.last,
                            &scanner->epoch)))
        return err;
    struct epoch_memo *epoch = scanner->epoch;
    bool any = false;
    for (size_t i = 0; !err && i < epoch->series.count; i++) {
        err = scan->wants_series(scan->context, epoch->series.items[i], &epoch->wanted[i]);
        any |= epoch->wanted[i];
    }
    for (size_t i = 0, at = 0; any && !err && !scanner->stop && i < epoch->parts.count; i++) {
        struct outline *outline = &epoch->parts.items[i];
        if (epoch->wanted[outline->series] && outline->id >= scan->first_part &&
            outline->id <= scan->last_part && ranges_have(ranges, &at, outline->id))
            err = visit_outline(scanner, outline);
    }
    scanner->outline = NULL;
    return err;
}

/* Appends the parts that a query gives, and ends it. */
static struct error *list_parts(struct rows rows, struct arena *arena, u64_vector *ids)
{
    while (rows_next(&rows))
        if (!vector_push(arena, ids, (uint64_t)rows_integer(&rows, 0)))
            rows.error = arena_error(arena);
    return rows_finish(&rows);
}

static struct error *visit_few_series(struct scanner *scanner, int64_t epoch,
                                      const part_range_vector *ranges)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    u64_vector ids = {0};
    vector_each (series, scanner->scan->series) {
        struct error *err =
            list_parts(rows_start(scanner->db,
                                  "SELECT id FROM _parts INDEXED BY _parts_by_series "
                                  "WHERE (id - window_offset) >> 11 = ? AND series_id = ?",
                                  "ii", epoch, *series),
                       &arena, &ids);
        if (err)
            return err;
    }
    vector_sort(&ids, compare_u64);
    struct error *err = NULL;
    const struct window *last = &scanner->window;
    for (size_t i = 0, at = 0; !err && !scanner->stop && i < ids.count; i++) {
        uint64_t id = ids.items[i];
        bool is_ruled_out = id >= last->first_part && id <= last->last_part &&
                            !overlaps(scanner->scan, last->earliest, last->latest);
        if (!is_ruled_out && ranges_have(ranges, &at, id))
            err = visit_range(scanner, id, id, false);
    }
    return err;
}

static struct error *visit_links(struct scanner *scanner, const part_range_vector *ranges)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    u64_vector ids = {0};
    struct error *err = NULL;
    for (size_t i = 0; !err && i < ranges->count; i++)
        err = list_parts(
            rows_start(scanner->db,
                       "SELECT id >> 8 FROM _links WHERE id >= ? << 8 AND id < (? + 1) << 8"
                       " AND span = ?",
                       "iib", ranges->items[i].first, ranges->items[i].last,
                       scanner->scan->span_id),
            &arena, &ids);
    return err ? err : visit_listed(scanner, &ids, true);
}

static struct error *visit_epoch(struct scanner *scanner, const part_range_vector *ranges)
{
    const struct scan *scan = scanner->scan;
    if (scan->span_id.size)
        return visit_links(scanner, ranges);
    uint64_t parts = 0;
    vector_each (range, ranges)
        parts += range->last + 1 - range->first;
    if (scan->wants_series && parts > FEW_PARTS) {
        /* A range begins with a window. */
        int64_t epoch = (int64_t)(ranges->items[0].first >> EPOCH_BITS);
        bool are_few = scan->series && scan->series->count <= FEW_SERIES;
        return (are_few ? visit_few_series : visit_many_series)(scanner, epoch, ranges);
    }
    struct error *err = NULL;
    for (size_t i = 0; !err && i < ranges->count; i++)
        err = visit_range(scanner, ranges->items[i].first, ranges->items[i].last, true);
    return err;
}

struct error *scan_epoch_of(struct database *db, uint64_t part, uint64_t *epoch)
{
    int64_t window;
    struct error *err = database_integer(
        db, &window, "SELECT max(id) FROM _windows NOT INDEXED WHERE id <= ?", "i", part);
    *epoch = (uint64_t)window >> EPOCH_BITS;
    return err;
}

struct error *scan_epoch_range(struct database *db, uint64_t epoch, struct part_range *range)
{
    SCOPED(rows_deinit)
    struct rows rows =
        rows_start(db,
                   "SELECT (SELECT min(id) FROM _windows NOT INDEXED WHERE id >= ?1), last_part "
                   "FROM _windows NOT INDEXED WHERE id >= ?1 AND id < ?2 ORDER BY id DESC LIMIT 1",
                   "ii", epoch << EPOCH_BITS, (epoch + 1) << EPOCH_BITS);
    *range = (struct part_range){1, 0};
    if (rows_next(&rows))
        *range =
            (struct part_range){(uint64_t)rows_integer(&rows, 0), (uint64_t)rows_integer(&rows, 1)};
    return rows_finish(&rows);
}

/* Without the time index, this goes by each epoch's bounds. */
static struct error *visit_epochs(struct scanner *scanner)
{
    const struct scan *scan = scanner->scan;
    uint64_t first;
    struct error *err = scan_epoch_of(scanner->db, scan->first_part, &first);
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        scanner->db,
        "SELECT id FROM _epochs WHERE latest >= ? AND earliest <= ? AND id BETWEEN ? AND ?", "iiii",
        scan->from, scan->to, first, scan->last_part >> EPOCH_BITS);
    while (!err && !scanner->stop && rows_next(&rows)) {
        struct part_range range;
        if (!(err = scan_epoch_range(scanner->db, (uint64_t)rows_integer(&rows, 0), &range)))
            err = visit_epoch(scanner, &(part_range_vector){&range, 1, 1});
    }
    return err ? err : rows_finish(&rows);
}

static struct error *visit_found(struct scanner *scanner, struct rows found)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    u64_vector ids = {0};
    struct error *err = list_parts(found, &arena, &ids);
    return err ? err : visit_listed(scanner, &ids, true);
}

struct error *scan_parts(struct reader *reader, const struct scan *scan)
{
    struct database *db = reader_database(reader);
    SCOPED(scanner_deinit) struct scanner scanner = {.db = db, .scan = scan};
    if (scan->trace_id.size)
        return visit_found(&scanner, rows_start(db,
                                                "SELECT id >> 8 FROM _links WHERE trace_id = "
                                                "lower(hex(?1)) AND (?2 IS NULL OR span = ?2)",
                                                "bB", scan->trace_id, scan->span_id));
    if (scan->profile_id.size)
        return visit_found(
            &scanner, rows_start(db,
                                 "SELECT part.id FROM _epochs epoch CROSS JOIN _windows span"
                                 " INDEXED BY _windows_by_profile_id ON span.id >> 11 = +epoch.id"
                                 " AND id_prefix IN (lower(hex(substr(?1, 1, 5))), lower(hex(?1))) "
                                 "CROSS JOIN _parts part ON part.id BETWEEN span.id AND last_part "
                                 "WHERE substr(identity, 1, length(?1)) = ?1",
                                 "b", scan->profile_id));
    return scan->ranges ? visit_epoch(&scanner, scan->ranges) : visit_epochs(&scanner);
}

struct error *scan_part_range(struct reader *reader, const struct scan *scan)
{
    SCOPED(scanner_deinit) struct scanner scanner = {.db = reader_database(reader), .scan = scan};
    return visit_range(&scanner, scan->first_part, scan->last_part, false);
}

struct error *scan_links(struct reader *reader, const struct part *part, struct arena *arena,
                         struct link links[PART_MAX_SAMPLES + 1], size_t *count)
{
    memset(links, 0, (PART_MAX_SAMPLES + 1) * sizeof(*links));
    *count = 1;
    if (!part->has_links)
        return NULL;
    SCOPED(rows_deinit)
    struct rows rows = rows_start(reader_database(reader),
                                  "SELECT trace, span FROM _links WHERE id > ?1 AND id < ?1 + 256",
                                  "i", part->id * LINKS_PER_PART);
    while (rows_next(&rows)) {
        struct link link = {text_copy(arena, rows_text(&rows, 0)),
                            text_copy(arena, rows_text(&rows, 1))};
        if (!link.trace_id.data || !link.span_id.data)
            return arena_error(arena);
        links[(*count)++] = link;
    }
    return rows_finish(&rows);
}
