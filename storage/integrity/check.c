/* Checks the definitions, every row against its checksum, and the file's pages. Then it checks that
 * every reference leads to a row, and that what is stored twice, such as totals and time bounds,
 * agrees with the samples. */
#include "base/units.h"
#include "storage/format/checksums.h"
#include "storage/format/definitions.h"
#include "storage/format/live_set.h"
#include "storage/integrity/verify.h"
#include "storage/read/scan.h"
#include "storage/summary/references.h"

#include <inttypes.h>
#include <stdarg.h>

struct checker {
    struct reader *reader;
    struct database *db;
    void (*report)(void *context, const char *fault);
    void *context;
    struct live_set present;
    enum entry_kind kind; /* of the row being checked */
    uint64_t id;

    /* The profile whose parts are going by: what its first part says is still to come. */
    uint64_t profile, next_part, samples_left;
    int64_t total;
    __int128 sum;
};

PRINTF_LIKE(2) static void fault(const struct checker *checker, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    checker->report(checker->context, message);
}

/* Each of these gives a row of text for each fault. */
static const char *const queries[] = {
    "SELECT * FROM pragma_integrity_check WHERE integrity_check != 'ok'",
    "SELECT 'the table _store has ' || count(*) || ' rows' FROM _store HAVING count(*) != 1",
    "SELECT 'the table _slots is incomplete' WHERE (SELECT count(*), max(n) FROM _slots) != (512, "
    "511)",
    "SELECT 'part ' || id || ' has no layout' FROM _parts "
    "WHERE layout_id NOT IN (SELECT id FROM _layouts)",
    "SELECT 'part ' || id || ' is in no window' FROM _parts part WHERE NOT EXISTS (SELECT 1"
    " FROM _windows WHERE id = part.id - window_offset AND last_part >= part.id"
    " AND id_prefix IN (substr(profile_id, 1, 10), profile_id))",
    "SELECT 'part ' || id || ' has lost its payload' FROM _parts "
    "WHERE flags & 8 AND id - profile_offset NOT IN (SELECT id FROM _payloads)",
    "SELECT 'window ' || id || ' is empty' FROM _windows span "
    "WHERE NOT EXISTS (SELECT 1 FROM _parts WHERE id BETWEEN span.id AND last_part)",
    "SELECT 'window ' || id || ' is outside its epoch' FROM _windows span WHERE NOT EXISTS (SELECT "
    "1"
    " FROM _epochs WHERE id = span.id >> 11 AND earliest <= span.earliest AND latest >= "
    "span.latest)",
    "SELECT 'epoch ' || id || ' has the wrong counts' FROM _epochs epoch WHERE (profiles, samples)"
    " != (SELECT count(*), coalesce(sum(samples + later_samples), 0) FROM _parts"
    " WHERE (id - window_offset) >> 11 = +epoch.id AND profile_offset = 0)",
    "SELECT 'link ' || id || ' has no part' FROM _links WHERE id AND id >> 8 NOT IN (SELECT id "
    "FROM "
    "_parts)",
    "SELECT 'part ' || id || ' has lost the values that were sent' FROM _parts "
    "WHERE flags & 16 AND id NOT IN (SELECT id FROM _sent_values)",
    "SELECT 'dump ' || id || ' has no part' FROM (SELECT id FROM _dumps UNION"
    " SELECT id FROM _sent_values) WHERE id NOT IN (SELECT id FROM _parts)",
    "SELECT 'payload ' || id || ' has no part' FROM _payloads WHERE id NOT IN (SELECT id FROM "
    "_parts)",
    "SELECT 'symbols name location ' || id || ', which is missing' FROM _location_symbols "
    "WHERE id NOT IN (SELECT id FROM _locations)",
    "SELECT 'stack ' || stack.id || ' does not fit its base' FROM _stacks stack"
    " CROSS JOIN _stacks base ON base.id = stack.base WHERE stack.base AND (base.id >= stack.id"
    " OR stack.kept NOT BETWEEN base.kept + 1 AND base.kept + length(base.middle) / base.width + "
    "1)",
    "SELECT 'run ' || id || ' has lost entries' FROM _runs run WHERE entries * (9 + width) !="
    " (SELECT total(length(entries)) FROM _run_buckets WHERE id >= run.id << 32 AND id < (run.id + "
    "1) << 32)",
};

static struct error *run_queries(struct checker *checker)
{
    struct error *err = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(queries) && !err; i++) {
        struct rows rows = rows_start(checker->db, queries[i], "");
        while (rows_next(&rows)) {
            struct text text = rows_text(&rows, 0);
            fault(checker, "%.*s", TEXT_ARGS(text));
        }
        err = rows_finish(&rows);
    }
    return err;
}

static void report_definition(void *checker, struct text name)
{
    fault(checker, "the definition of %.*s is missing or changed", TEXT_ARGS(name));
}

static struct error *check_table(struct checker *checker, struct checksums *checksums,
                                 const struct checksummed_table *table)
{
    int64_t is_waiting;
    struct error *err = database_integer(checker->db, &is_waiting,
                                         "SELECT 1 FROM _upgrade WHERE name = ? AND next <= last",
                                         "t", text_of(table->name));
    for (int64_t block = INT64_MIN; !err && !is_waiting && block != CHECKSUM_END;) {
        if ((err = checksums_verify(checksums, table, &block)) && err->code == ERROR_FAILED) {
            fault(checker, "%s", err->message);
            error_destroy(err);
            err = NULL;
        }
    }
    return err;
}

static struct error *check_checksums(struct checker *checker)
{
    if (reader_is_overlay(checker->reader))
        return NULL;
    SCOPED(checksums_deinit) struct checksums checksums;
    struct error *err = checksums_init(&checksums, checker->db);
    for (size_t i = 0; i < checksums.tables.count && !err; i++)
        err = check_table(checker, &checksums, &checksums.tables.items[i]);
    return err;
}

static void report_profile(void *checker, uint64_t profile)
{
    fault(checker, "the profile at part %" PRIu64 " is not as it was sent", profile);
}

/* An upgrade gives checksums to whatever it finds, damage included. */
static struct error *check_fingerprints(struct checker *checker)
{
    int64_t limit;
    struct error *err = database_integer(
        checker->db, &limit,
        "SELECT iif(?, (SELECT max(id) + 1 FROM _parts), checksummed_from) FROM _store", "i",
        (int64_t)reader_is_overlay(checker->reader));
    struct verifier verifier = {checker->reader, (uint64_t)limit, NULL, report_profile, checker};
    return err || !limit ? err : verify_profiles(&verifier);
}

static struct error *check_reference(void *context, enum entry_kind kind, uint64_t id)
{
    struct checker *checker = context;
    if (live_set_has(&checker->present, kind, id))
        return NULL;
    fault(checker, "%s %" PRIu64 " refers to %s %" PRIu64 ", which is missing",
          entry_tables[checker->kind].name, checker->id, entry_tables[kind].name, id);
    return live_set_add(&checker->present, kind, id); /* so that it is reported once */
}

static struct error *check_dictionary(struct checker *checker, enum entry_kind kind)
{
    struct error *err = NULL;
    SCOPED(rows_deinit)
    struct rows rows = rows_start(checker->db, entry_tables[kind].ids, "i", INT64_C(0));
    while (!err && rows_next(&rows))
        err = live_set_add(&checker->present, kind, (uint64_t)rows_integer(&rows, 0));
    if (err || (err = rows_finish(&rows)))
        return err;

    checker->kind = kind;
    rows = rows_start(checker->db, entry_tables[kind].walk, "i", INT64_MAX);
    while (!err && rows_next(&rows)) {
        checker->id = (uint64_t)rows_integer(&rows, 0);
        err = entry_references(kind, &rows, check_reference, checker);
    }
    return err ? err : rows_finish(&rows);
}

static void end_profile(const struct checker *checker)
{
    if (checker->samples_left || saturate(checker->sum) != checker->total)
        fault(checker, "the samples of the profile at part %" PRIu64 " do not add up to its header",
              checker->profile);
}

static void check_samples(struct checker *checker, const struct part *part)
{
    if (part->id == part->profile) {
        end_profile(checker);
        checker->profile = checker->next_part = part->id;
        checker->samples_left = part->profile_samples;
        checker->total = part->profile_total;
        checker->sum = 0;
    }
    if (part->profile != checker->profile || part->id != checker->next_part)
        fault(checker, "part %" PRIu64 " has lost the part before it", part->id);
    checker->next_part = part->id + 1;
    checker->samples_left -= part->samples - part->continued;

    int64_t numbers[PART_MAX_OBSERVATIONS];
    part_sums(part, numbers);
    for (size_t i = 0; i < part->samples; i++)
        checker->sum += numbers[i];
    part_times(part, numbers);
    for (size_t i = 0; i < part->observations; i++) {
        if (numbers[i] < part->window->earliest || numbers[i] > part->window->latest) {
            fault(checker, "part %" PRIu64 " has an event outside its window's bounds", part->id);
            break;
        }
    }
}

static struct error *check_links(struct checker *checker, const struct part *part)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct link links[PART_MAX_SAMPLES + 1];
    uint64_t numbers[PART_MAX_SAMPLES], highest = 0;
    size_t count;
    struct error *err = scan_links(checker->reader, part, &arena, links, &count);
    part_links(part, numbers);
    for (size_t i = 0; i < part->samples; i++)
        highest = MAX(highest, numbers[i]);
    if (!err && highest != count - 1)
        fault(checker, "part %" PRIu64 " has lost a link", part->id);
    return err;
}

static struct error *check_part(void *context, const struct part *part, bool *stop)
{
    (void)stop;
    struct checker *checker = context;
    checker->kind = ENTRY_PROFILE;
    checker->id = part->id;
    check_samples(checker, part);
    struct error *err = part->has_links ? check_links(checker, part) : NULL;
    return err ? err : part_references(part, check_reference, checker);
}

static struct error *check_summary_reference(void *context, enum entry_kind kind, uint64_t id)
{
    struct checker *checker = context;
    if (live_set_has(&checker->present, kind, id))
        return NULL;
    fault(checker, "a summary refers to %s %" PRIu64 ", which is missing", entry_tables[kind].name,
          id);
    return live_set_add(&checker->present, kind, id);
}

static struct error *check_summaries(struct checker *checker)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        checker->db, "SELECT id, history, earliest, latest FROM _summary_blocks WHERE +parent >= 0",
        "");
    while (rows_next(&rows)) {
        struct error *err = block_verify(checker->db, (uint64_t)rows_integer(&rows, 0),
                                         check_summary_reference, checker);
        if (err && err->code != ERROR_FAILED)
            return err;
        if (err)
            fault(checker, "%s of %s to %s cannot be read",
                  rows_integer(&rows, 1) ? "the history" : "a summary",
                  format_time(rows_integer(&rows, 2)).text,
                  format_time(rows_integer(&rows, 3)).text);
        error_destroy(err);
    }
    return rows_finish(&rows);
}

struct error *reader_check(struct reader *reader, void (*report)(void *context, const char *fault),
                           void *context)
{
    struct checker checker = {
        .reader = reader, .db = reader_database(reader), .report = report, .context = context};
    struct error *err = reader_begin(reader);
    if (!err && !(err = definitions_compare(checker.db, report_definition, &checker)) &&
        !(err = check_checksums(&checker)) && !(err = check_fingerprints(&checker)))
        err = run_queries(&checker);
    for (enum entry_kind kind = ENTRY_KINDS - 1; kind > ENTRY_PROFILE && !err; kind--)
        err = check_dictionary(&checker, kind);
    if (!err)
        err =
            scan_parts(reader, &(struct scan){SCAN_ALL, .visit = check_part, .context = &checker});
    if (!err)
        end_profile(&checker);
    if (!err)
        err = check_summaries(&checker);
    reader_end(reader);
    live_set_clear(&checker.present);

    if (err && err->code == ERROR_FAILED) {
        fault(&checker, "the check could not finish: %s", err->message);
        error_destroy(err);
        return NULL;
    }
    return err;
}
