#include "storage/salvage.h"

#include "base/file.h"
#include "base/units.h"
#include "storage/format/checksums.h"
#include "storage/format/schema.h"
#include "storage/integrity/repair.h"
#include "storage/integrity/verify.h"
#include "storage/read/batch_reader.h"
#include "storage/salvage_history.h"
#include "storage/store.h"
#include "storage/write/dumps_salvage.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <unistd.h>

#define MAX_PROFILES_NAMED 100
#define LOCATIONS_A_COMMIT 10000

struct salvager {
    const struct salvage_options *options;
    struct salvage_result *result;
    struct reader *reader;
    struct store *store;

    /* History may stand for the first profiles, which were about to be deleted. */
    uint64_t old_horizon, new_horizon;
    int64_t profiles_in_history; /* that are still to come */
};

PRINTF_LIKE(2) static void report(const struct salvager *salvager, const char *format, ...)
{
    char loss[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(loss, sizeof(loss), format, arguments);
    va_end(arguments);
    salvager->options->on_loss(salvager->options->context, loss);
}

static struct error *save_profiles(void *context, struct digest *digest)
{
    struct salvager *salvager = context;
    struct store_write write = {.digest = digest};
    store_write(salvager->store, (struct store_write *[]){&write}, 1);
    if (write.error)
        return write.error;
    vector_each (profile, &digest->profiles)
        if (salvager->profiles_in_history > 0 && salvager->profiles_in_history-- &&
            profile->stored_key)
            salvager->new_horizon = profile->stored_key + 1;
    salvager->result->profiles += digest->profiles.count;
    vector_each (profile, &digest->batch->profiles)
        salvager->result->samples += profile->samples.count;
    if (!salvager->options->proceed(salvager->options->context, salvager->result->profiles))
        return error_new(ERROR_CANCELLED, "it was cancelled");
    return store_maintain(salvager->store, &(bool){false});
}

static void note_damaged_profile(void *context, uint64_t id)
{
    struct salvager *salvager = context;
    salvager->profiles_in_history -= id < salvager->old_horizon;
    if (++salvager->result->lost_profiles > MAX_PROFILES_NAMED)
        return;
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        reader_database(salvager->reader),
        "SELECT (SELECT time FROM _windows WHERE id = part.id - window_offset),"
        " (SELECT service_name FROM _series series CROSS JOIN _resources resource"
        "  ON resource.id = resource_id WHERE series.id = series_id) FROM _parts part WHERE id = ?",
        "i", id);
    bool is_found = rows_next(&rows);
    struct text service = is_found ? rows_text(&rows, 1) : (struct text){0};
    report(salvager, "a profile of %.*s at %s is damaged",
           TEXT_ARGS(service.size ? service : TEXT("an unknown service")),
           is_found && !rows_is_null(&rows, 0) ? format_time(rows_integer(&rows, 0)).text
                                               : "an unknown time");
}

/* Only what was counted, and their windows, tell of the profiles whose rows are gone. */
static void report_missing_profiles(struct salvager *salvager)
{
    struct database *db = reader_database(salvager->reader);
    struct salvage_result *result = salvager->result;
    if (result->lost_profiles > MAX_PROFILES_NAMED)
        report(salvager, "%" PRIu64 " more profiles are damaged",
               result->lost_profiles - MAX_PROFILES_NAMED);
    int64_t counted;
    error_destroy(database_integer(db, &counted, "SELECT sum(profiles) FROM _epochs", ""));
    if (counted <= (int64_t)(result->profiles + result->lost_profiles))
        return;
    report(salvager, "%" PRIu64 " profiles are gone altogether",
           (uint64_t)counted - result->profiles - result->lost_profiles);
    result->lost_profiles = (uint64_t)counted - result->profiles;

    SCOPED(rows_deinit)
    struct rows rows = rows_start(db,
                                  "SELECT min(time), max(time) FROM _windows span WHERE NOT EXISTS"
                                  " (SELECT 1 FROM _parts WHERE id = span.last_part) "
                                  "GROUP BY id >> 11 LIMIT ?",
                                  "i", (int64_t)MAX_PROFILES_NAMED);
    while (rows_next(&rows))
        report(salvager, "profiles are missing between %s and %s",
               format_time(rows_integer(&rows, 0)).text, format_time(rows_integer(&rows, 1)).text);
}

/* For what no fingerprint covers. A store of format 1 has nothing else that would. */
static struct error *verify_tables(struct database *db, const char *const *names)
{
    int64_t has_checksums;
    struct error *err =
        database_integer(db, &has_checksums,
                         "SELECT 1 FROM _checksums WHERE NOT EXISTS (SELECT 1 FROM _upgrade)", "");
    if (err || !has_checksums)
        return err;
    SCOPED(checksums_deinit) struct checksums checksums;
    err = checksums_init(&checksums, db);
    for (; *names && !err; names++) {
        const struct checksummed_table *table = checksums_table(&checksums, *names);
        for (int64_t block = INT64_MIN; table && block != CHECKSUM_END && !err;)
            err = checksums_verify(&checksums, table, &block);
    }
    return err;
}

struct symbol_copy {
    struct batch sent, named;
    struct digest digest; /* of `sent` */
    struct batch_reader *read_sent, *read_named;
    VECTOR(struct location) locations;
    u64_vector ids; /* in the new store */
};

static struct error *add_symbol(struct salvager *salvager, struct symbol_copy *copy,
                                uint64_t old_id)
{
    uint32_t sent, named;
    uint64_t id;
    struct error *err;
    if ((err = batch_reader_location(copy->read_sent, old_id, &sent)) ||
        (err = batch_reader_location(copy->read_named, old_id, &named)) ||
        (err = digest_dictionary(&copy->digest)) ||
        (err = store_find(salvager->store, ENTRY_LOCATION,
                          copy->digest.hashes[ENTRY_LOCATION].items[sent], &id)) ||
        !id)
        return err;
    struct arena *arena = copy->named.arena;
    return vector_push(arena, &copy->ids, id) &&
                   vector_push(arena, &copy->locations, copy->named.locations.items[named])
               ? NULL
               : error_no_memory();
}

/* Copies some of one quality, from the location `*next` on. That becomes 0 after the last. */
static struct error *copy_some_symbols(struct salvager *salvager, int64_t quality, uint64_t *next)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct symbol_copy copy = {.digest.batch = &copy.sent};
    struct error *err;
    if ((err = batch_init(&copy.sent, &arena)) || (err = batch_init(&copy.named, &arena)) ||
        (err = batch_reader_create(salvager->reader, &copy.sent, false, &copy.read_sent)) ||
        (err = batch_reader_create(salvager->reader, &copy.named, true, &copy.read_named)))
        return err;
    SCOPED(rows_deinit)
    struct rows rows =
        rows_start(reader_database(salvager->reader),
                   "SELECT id FROM _location_symbols WHERE id >= ? AND quality = ? LIMIT ?", "iii",
                   *next, quality, (int64_t)LOCATIONS_A_COMMIT);
    for (*next = 0; !err && rows_next(&rows); *next = (uint64_t)rows_integer(&rows, 0) + 1)
        err = add_symbol(salvager, &copy, (uint64_t)rows_integer(&rows, 0));
    if (err || (err = rows_finish(&rows)) || !copy.ids.count)
        return err;

    copy.named.locations.count = 1;
    vector_each (location, &copy.locations)
        copy.named.locations.items[copy.named.locations.count++] = *location;
    return store_name_locations(salvager->store, &copy.named, copy.ids.items, (int)quality);
}

static struct error *copy_symbols(struct salvager *salvager)
{
    static const char *const tables[] = {"_location_symbols", "_functions", "_strings", NULL};
    struct database *db = reader_database(salvager->reader);
    SCOPED(rows_deinit)
    struct rows rows = rows_start(db, "SELECT DISTINCT quality FROM _location_symbols", "");
    struct error *err = NULL;
    for (bool is_first = true; !err && rows_next(&rows); is_first = false) {
        err = is_first ? verify_tables(db, tables) : NULL;
        for (uint64_t next = 1; next && !err;)
            err = copy_some_symbols(salvager, rows_integer(&rows, 0), &next);
    }
    if (!(err || (err = rows_finish(&rows))) || err->code != ERROR_FAILED)
        return err;
    error_destroy(err);
    report(salvager,
           "the names that symbols gave to native frames are damaged; add the debug files "
           "again with `profstore symbols add`");
    return NULL;
}

/* `copy` gets the new store's connection and the old one's. If it meets damage, that is a loss. */
static struct error *copy_if_intact(const struct salvager *salvager,
                                    struct error *(*copy)(struct database *, void *),
                                    const char *loss)
{
    struct error *err = store_transact(salvager->store, copy, reader_database(salvager->reader));
    if (!err || err->code != ERROR_FAILED)
        return err;
    error_destroy(err);
    report(salvager, "%s", loss);
    return NULL;
}

/* What users have chosen. */
static struct error *copy_choices(struct database *db, void *old)
{
    struct error *err = verify_tables(old, (const char *const[]){"_dismissals", "_settings", NULL});
    SCOPED(rows_deinit)
    struct rows rows = rows_start(old, "SELECT finding, time FROM _dismissals", "");
    while (!err && rows_next(&rows))
        err = database_run(db, "INSERT INTO _dismissals VALUES (NULL, ?, ?)", "ii",
                           rows_integer(&rows, 0), rows_integer(&rows, 1));
    if (err || (err = rows_finish(&rows)))
        return err;
    rows = rows_start(old, "SELECT name, value, modified FROM _settings", "");
    while (!err && rows_next(&rows))
        err = database_run(db, "INSERT INTO _settings VALUES (?, ?, ?)", "tti", rows_text(&rows, 0),
                           rows_text(&rows, 1), rows_integer(&rows, 2));
    return err ? err : rows_finish(&rows);
}

/* Whether there was one, which means that closing the store failed. */
static bool remove_wal(const char *path)
{
    char name[PATH_MAX + 8];
    snprintf(name, sizeof(name), "%s-shm", path);
    unlink(name);
    snprintf(name, sizeof(name), "%s-wal", path);
    return !unlink(name);
}

static void find_horizon(struct salvager *salvager)
{
    struct database *db = reader_database(salvager->reader);
    error_destroy(database_integer(db, (int64_t *)&salvager->old_horizon,
                                   "SELECT horizon FROM _summary_state", ""));
    error_destroy(
        database_integer(db, &salvager->profiles_in_history,
                         "SELECT count(*) FROM _parts WHERE id < ? AND profile_offset = 0", "i",
                         salvager->old_horizon));
}

static struct error *copy_history(const struct salvager *salvager)
{
    return salvage_history(&(struct history_salvage){.reader = salvager->reader,
                                                     .store = salvager->store,
                                                     .horizon = salvager->new_horizon,
                                                     .on_loss = salvager->options->on_loss,
                                                     .context = salvager->options->context});
}

static struct error *fill(void *context, const char *path)
{
    struct salvager *salvager = context;
    struct store_options options = {.path = path, .memory = salvager->options->memory};
    struct verifier verifier = {salvager->reader, UINT64_MAX, save_profiles, note_damaged_profile,
                                salvager};
    struct error *err;
    find_horizon(salvager);
    if (!(err = store_open(&options, &salvager->store)) && !(err = verify_profiles(&verifier))) {
        report_missing_profiles(salvager);
        if (!(err = copy_history(salvager)))
            err = copy_symbols(salvager);
    }
    if (!err)
        err = copy_if_intact(salvager, dumps_salvage,
                             "what was kept of expired dumps is damaged, so the first cumulative "
                             "dump of each process counts whole");
    if (!err)
        err = copy_if_intact(salvager, copy_choices,
                             "the dismissed findings or Grafana's settings are damaged");
    for (bool more = true; more && !err;)
        err = store_maintain(salvager->store, &more);
    store_close(salvager->store);
    return remove_wal(path) && !err ? error_new(ERROR_UNAVAILABLE, "cannot finish writing it")
                                    : err;
}

static struct error *open_repaired(const char *path, struct overlay **overlay,
                                   struct reader **reader)
{
    struct database base, repaired;
    struct error *err;
    if ((err = reader_connect(path, &base)))
        return err;
    /* A newer format is not damage. */
    if ((err = schema_verify(&base, &(int64_t){0})) && err->code == ERROR_UNSUPPORTED) {
        database_close(&base);
        return err;
    }
    error_destroy(err);
    if ((err = overlay_create(&base, SCHEMA_PAGE_SIZE, overlay)) ||
        (err = repair_tables(*overlay)) || (err = overlay_connect(*overlay, false, &repaired)))
        return err;
    return reader_adopt(&repaired, NULL, NULL, reader);
}

struct error *salvage(const struct salvage_options *options, struct salvage_result *result)
{
    struct salvager salvager = {.options = options, .result = result};
    struct overlay *overlay = NULL;
    *result = (struct salvage_result){0};
    struct error *err =
        error_wrap(open_repaired(options->path, &overlay, &salvager.reader), "%s", options->path);
    if (!err)
        err = error_wrap(file_create_whole(options->destination, fill, &salvager), "%s",
                         options->destination);
    reader_close(salvager.reader);
    overlay_destroy(overlay);
    return err;
}
