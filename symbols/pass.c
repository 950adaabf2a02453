/* A pass reads the locations that lack lines in order of id, and sorts them by build. Whenever
 * enough have gathered, each build's file is read once for all of its own. Nothing is recorded as
 * done until the end, and naming a location twice does no harm. */
#include "symbols/pass.h"

#include "base/log.h"
#include "storage/read/batch_reader.h"
#include "symbols/inventory.h"
#include "symbols/record.h"

#define IDS_PER_SNAPSHOT 16384
#define SMALLEST_CHUNK 1024
#define MOST_FIRST_SEEN 100000

struct build {
    struct choice choice;
    uint64_t last_mapping;
    bool failed;
    target_vector targets;
};

struct placed_build {
    uint32_t build; /* MAP_ABSENT if the mapping has no id */
    struct placement placement;
};

struct pass {
    struct symbolizer *symbolizer;
    struct pass_outcome *outcome;
    struct arena *arena;
    struct symbol_progress progress;
    VECTOR(struct build) builds;
    VECTOR(struct placed_build) mappings;
    struct map build_by_ids, mapping_by_id;
    size_t gathered;
    VECTOR(struct failure) failures;
};

struct failure {
    struct text path, problem;
};

static bool note_first_seen(struct symbolizer *symbolizer, const char *id, uint64_t location)
{
    if (!*id)
        return true;
    uint32_t *first =
        map_slot(&symbolizer->first_seen_arena, &symbolizer->first_seen, hash_text(text_of(id)));
    if (first)
        *first = MIN(*first, MIN(location, MAP_ABSENT - 1));
    return first;
}

static struct error *find_build(struct pass *pass, const struct build_ids *ids, uint64_t location,
                                uint32_t *index)
{
    struct symbolizer *symbolizer = pass->symbolizer;
    struct hash key = hash_bytes(ids, sizeof(*ids), 0);
    if (!*build_ids_first(ids) || (*index = map_get(&pass->build_by_ids, key)) != MAP_ABSENT)
        return NULL;
    if (!note_first_seen(symbolizer, ids->gnu, location) ||
        !note_first_seen(symbolizer, ids->go, location) ||
        !note_first_seen(symbolizer, ids->htlhash, location))
        return error_no_memory();

    struct build build = {0};
    struct error *err =
        inventory_choose(reader_database(symbolizer->reader), ids, pass->arena, &build.choice);
    if (err)
        return err;
    *index = pass->builds.count;
    if (!vector_push(pass->arena, &pass->builds, build) ||
        !map_put(pass->arena, &pass->build_by_ids, key, *index))
        return arena_error(pass->arena);
    return NULL;
}

static struct error *place(struct pass *pass, struct batch_reader *batch_reader,
                           const struct batch *batch, const struct bare_location *location,
                           uint32_t *index)
{
    struct error *err;
    struct hash key = map_key(location->mapping, 0);
    if ((*index = map_get(&pass->mapping_by_id, key)) != MAP_ABSENT)
        return NULL;
    uint32_t loaded;
    if ((err = batch_reader_mapping(batch_reader, location->mapping, &loaded)))
        return err;
    const struct mapping *mapping = &batch->mappings.items[loaded];
    struct build_ids ids = build_ids_of_mapping(batch, mapping);
    struct placed_build placed = {
        .build = MAP_ABSENT,
        .placement = {mapping->memory_start, mapping->memory_limit, mapping->file_offset,
                      *ids.htlhash},
    };
    if ((err = find_build(pass, &ids, location->id, &placed.build)))
        return err;
    *index = pass->mappings.count;
    if (!vector_push(pass->arena, &pass->mappings, placed) ||
        !map_put(pass->arena, &pass->mapping_by_id, key, *index))
        return arena_error(pass->arena);
    return NULL;
}

static struct error *gather_one(struct pass *pass, const struct bare_location *location,
                                const struct placed_build *placed)
{
    if (placed->build == MAP_ABSENT)
        return NULL;
    struct build *build = &pass->builds.items[placed->build];
    const struct choice *choice = &build->choice;
    build->last_mapping = MAX(build->last_mapping, location->mapping);
    bool needs_layout = !choice->layout.fixed && !placed->placement.from_ebpf;
    bool due = location->id > pass->progress.cursor || choice->fresh_names ||
               (choice->fresh_layout && needs_layout);
    struct target target = {.location = location->id};
    if (!due || !choice->best || build->failed ||
        !code_layout_translate(&choice->layout, &placed->placement, location->address,
                               &target.address))
        return NULL;
    pass->gathered++;
    return vector_push(pass->arena, &build->targets, target) ? NULL : arena_error(pass->arena);
}

static struct error *gather_in_snapshot(struct pass *pass, uint64_t after, uint64_t last)
{
    struct error *err;
    struct reader *reader = pass->symbolizer->reader;
    SCOPED(arena_deinit) struct arena arena = {.budget = pass->arena->budget};
    bare_location_vector locations = {0};
    struct batch batch;
    struct batch_reader *batch_reader;
    if ((err = bare_locations_read(reader_database(reader), after, last, &arena, &locations)) ||
        (err = batch_init(&batch, &arena)) ||
        (err = batch_reader_create(reader, &batch, false, &batch_reader)))
        return err;
    vector_each (location, &locations) {
        uint32_t index;
        if ((err = place(pass, batch_reader, &batch, location, &index)) ||
            (err = gather_one(pass, location, &pass->mappings.items[index])))
            return err;
    }
    return NULL;
}

static struct error *gather(struct pass *pass, uint64_t after, uint64_t last)
{
    if (*pass->symbolizer->host.stopping)
        return error_new(ERROR_CANCELLED, "the server is stopping");
    struct error *err = reader_begin(pass->symbolizer->reader);
    if (!err)
        err = gather_in_snapshot(pass, after, last);
    reader_end(pass->symbolizer->reader);
    return err;
}

/* Consumes `err`. */
static struct error *set_aside(struct pass *pass, struct build *build, bool watched,
                               struct error *err)
{
    static struct log_limit limit;
    struct failure failure = {build->choice.best->path,
                              text_mend(pass->arena, text_of(err->message))};
    build->failed = true;
    pass->symbolizer->stats.bad_files++;
    if (watched) {
        error_destroy(pass->outcome->watched_error);
        pass->outcome->watched_error = err;
    } else {
        log_limited(&limit, LOG_LEVEL_WARNING, "symbols: %s: %s", failure.path.data, err->message);
        error_destroy(err);
    }
    if (!failure.problem.data || !vector_push(pass->arena, &pass->failures, failure))
        return arena_error(pass->arena);
    return NULL;
}

static struct error *name_build(struct pass *pass, struct build *build)
{
    struct symbolizer *symbolizer = pass->symbolizer;
    const struct choice *choice = &build->choice;
    SCOPED(arena_deinit) struct arena arena = {.budget = pass->arena->budget};
    target_vector *targets = &build->targets;
    uint64_t *addresses = arena_array(&arena, targets->count, sizeof(*addresses));
    if (!addresses)
        return arena_error(&arena);
    vector_sort(targets, compare_u64); /* by their first member */
    size_t count = 0;
    vector_each (target, targets)
        if (!count || addresses[count - 1] != target->address)
            addresses[count++] = target->address;

    const struct symbol_file *file = choice->best;
    struct name_source source = {file->path.data, file->gnu.data, file->htlhash.data,
                                 choice->supplement};
    const char *watched = pass->outcome->watched;
    bool is_watched =
        watched && (!strcmp(watched, source.path) || !strcmp(watched, source.supplement));
    struct address_names names;
    struct error *err =
        inspector_name(&symbolizer->inspector, &source, addresses, count, &arena, &names);
    if (err && arena.failure)
        symbolizer->chunk = MAX(MIN(symbolizer->chunk, count) / 2, SMALLEST_CHUNK);
    if (err && (arena.failure || err->code == ERROR_CANCELLED || err->code == ERROR_UNAVAILABLE))
        return err;
    if (err)
        return set_aside(pass, build, is_watched, err);
    pass->outcome->watched_was_read |= is_watched;
    return record_names(symbolizer, targets, &names, choice->quality, &pass->outcome->named);
}

static struct error *name_gathered(struct pass *pass)
{
    struct error *err;
    vector_each (build, &pass->builds) {
        target_vector *targets = &build->targets;
        if (targets->count && (err = name_build(pass, build)))
            return err;
        if (targets->items)
            arena_release(pass->arena, targets->items, targets->capacity * sizeof(struct target));
        *targets = (target_vector){0};
    }
    pass->gathered = 0;
    return NULL;
}

/* The last location that no fresh file can serve. */
static struct error *find_start(struct pass *pass, uint64_t *after)
{
    struct symbolizer *symbolizer = pass->symbolizer;
    *after = pass->progress.has_fresh && !symbolizer->seen_all ? 0 : pass->progress.cursor;
    if (!pass->progress.has_fresh || !*after)
        return NULL;
    symbol_file_vector files = {0};
    struct error *err =
        symbol_files_near_fresh(reader_database(symbolizer->reader), pass->arena, &files);
    vector_each (file, &files) {
        struct text ids[] = {file->gnu, file->go, file->htlhash};
        for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
            uint32_t first = map_get(&symbolizer->first_seen, hash_text(ids[i]));
            if (first != MAP_ABSENT)
                *after = MIN(*after, first - 1);
        }
    }
    return err;
}

static struct error *conclude(struct database *db, void *context)
{
    struct error *err;
    const struct pass *pass = context;
    if ((err = symbol_progress_advance(db, pass->progress.last_location)))
        return err;
    vector_each (failure, &pass->failures)
        if ((err = symbol_files_fail(db, failure->path, failure->problem, clock_unix())))
            return err;
    vector_each (build, &pass->builds)
        if (build->choice.wanted.size &&
            (err = symbol_lookups_want(db, build->choice.wanted, build->last_mapping)))
            return err;
    return NULL;
}

static struct error *run_once(struct symbolizer *symbolizer, const struct symbol_progress *progress,
                              struct pass_outcome *outcome)
{
    struct error *err;
    SCOPED(arena_deinit) struct arena arena = {.budget = symbolizer->host.budget};
    struct pass pass = {
        .symbolizer = symbolizer, .outcome = outcome, .arena = &arena, .progress = *progress};
    if (symbolizer->first_seen.count > MOST_FIRST_SEEN) {
        map_clear(&symbolizer->first_seen_arena, &symbolizer->first_seen);
        symbolizer->seen_all = false;
    }
    uint64_t start, step = MIN(IDS_PER_SNAPSHOT, symbolizer->chunk);
    if ((err = find_start(&pass, &start)))
        return err;
    for (uint64_t after = start; after < progress->last_location; after += step)
        if ((err = gather(&pass, after, MIN(after + step, progress->last_location))) ||
            (pass.gathered >= symbolizer->chunk && (err = name_gathered(&pass))))
            return err;
    if ((err = name_gathered(&pass)))
        return err;
    symbolizer->seen_all |= !start;
    return symbolizer_change(symbolizer, conclude, &pass);
}

static struct error *retry_files(struct database *db, void *context)
{
    (void)context;
    return symbol_files_retry(db, clock_unix());
}

struct error *pass_run(struct symbolizer *symbolizer, struct pass_outcome *outcome)
{
    struct error *err;
    struct database *db = reader_database(symbolizer->reader);
    struct symbol_progress progress;
    if ((err = symbol_progress_read(db, clock_unix(), &progress)) ||
        (progress.has_due_retries && (err = symbolizer_change(symbolizer, retry_files, NULL))))
        return err;
    /* Without any source of names, the cursor stays behind, and ingest pays nothing. */
    if (!progress.has_files && !symbolizer->servers.count)
        return NULL;

    /* When a file fails, the next best of its build becomes fresh, so there is more to do. */
    for (bool first = true;; first = false) {
        if ((err = symbol_progress_read(db, clock_unix(), &progress)))
            return err;
        if (!progress.has_fresh && !(first && progress.last_location > progress.cursor))
            return NULL;
        outcome->had_fresh_files |= progress.has_fresh;
        size_t chunk = symbolizer->chunk;
        if ((err = run_once(symbolizer, &progress, outcome)) && symbolizer->chunk == chunk)
            return err;
        error_destroy(err); /* memory was short, and smaller chunks may fit */
    }
}
