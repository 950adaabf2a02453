#include "symbols/lookup.h"

#include "base/log.h"
#include "symbols/debuginfod.h"
#include "symbols/inventory.h"

struct lookup {
    struct symbolizer *symbolizer;
    struct arena *arena;
    struct text gnu;
    bool has_a_file; /* of this build, however poor */
    bool satisfied;
    struct error *problem; /* the most telling so far */
};

static struct error *keep(struct lookup *lookup, struct draft *draft)
{
    struct error *err;
    struct symbolizer *symbolizer = lookup->symbolizer;
    struct elf_summary summary;
    const char *path;
    bool known;
    if ((err = inventory_examine(symbolizer, draft, &summary)))
        return err;
    if (!text_is(lookup->gnu, summary.ids.gnu))
        return error_new(ERROR_INVALID, "it sent the file of another build");
    if ((err = inventory_keep(symbolizer, draft, &summary, lookup->arena, &path, &known)))
        return err;
    lookup->has_a_file = true;
    lookup->satisfied = !known && summary.quality == QUALITY_DWARF;
    symbolizer->stats.downloads += !known;
    return lookup->satisfied ? NULL : error_new(ERROR_NOT_FOUND, "it has no better file");
}

static struct error *fetch(struct lookup *lookup, const char *server, const char *kind)
{
    struct error *err;
    struct symbolizer *symbolizer = lookup->symbolizer;
    SCOPED(draft_close) struct draft draft = {0};
    if ((err = draft_open(&draft, symbolizer)))
        return err;
    struct download download = {
        .server = server,
        .build_id = lookup->gnu.data,
        .kind = kind,
        .file = draft.file,
        .limit = options_integer(symbolizer->host.options, OPTION_SYMBOL_MAX_SIZE),
        .cancelled = symbolizer->host.stopping,
    };
    if ((err = debuginfod_download(&download)))
        return err;
    pthread_mutex_lock(&symbolizer->lock);
    err = keep(lookup, &draft);
    pthread_mutex_unlock(&symbolizer->lock);
    return err;
}

static void ask(struct lookup *lookup, const char *server)
{
    static struct log_limit limit;
    struct error *err = fetch(lookup, server, "debuginfo");
    /* A binary that was built without DWARF still has its symbols. */
    if (err && err->code == ERROR_NOT_FOUND && !lookup->has_a_file) {
        error_destroy(err);
        err = fetch(lookup, server, "executable");
    }
    err = error_wrap(err, "debuginfod at %.*s", TEXT_ARGS(debuginfod_name(server)));
    if (err && err->code != ERROR_NOT_FOUND && err->code != ERROR_CANCELLED)
        log_limited(&limit, LOG_LEVEL_WARNING, "symbols: %s: %s", lookup->gnu.data, err->message);
    if (!lookup->problem || lookup->problem->code == ERROR_NOT_FOUND) {
        error_destroy(lookup->problem);
        lookup->problem = err;
    } else {
        error_destroy(err);
    }
}

static struct error *defer(struct database *db, void *context)
{
    const struct lookup *lookup = context;
    const char *problem = lookup->satisfied || !lookup->problem ? "" : lookup->problem->message;
    return symbol_lookups_defer(db, lookup->gnu, text_of(problem), clock_unix());
}

static struct error *find_due(struct lookup *lookup)
{
    struct database *db = reader_database(lookup->symbolizer->reader);
    symbol_file_vector files = {0};
    struct error *err =
        symbol_lookups_next(db, clock_unix(), QUALITY_DWARF, lookup->arena, &lookup->gnu);
    if (!err && lookup->gnu.size)
        err = symbol_files_matching(db, lookup->gnu, TEXT(""), TEXT(""), lookup->arena, &files);
    lookup->has_a_file = files.count;
    return err;
}

struct error *lookup_next(struct symbolizer *symbolizer, bool *tried)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct lookup lookup = {.symbolizer = symbolizer, .arena = &arena};
    pthread_mutex_lock(&symbolizer->lock);
    struct error *err = find_due(&lookup);
    pthread_mutex_unlock(&symbolizer->lock);
    if (!(*tried = !err && lookup.gnu.size))
        return err;

    vector_each (server, &symbolizer->servers)
        if (!lookup.satisfied && !*symbolizer->host.stopping)
            ask(&lookup, *server);
    if (!*symbolizer->host.stopping) {
        symbolizer->stats.failed_lookups += !lookup.satisfied;
        err = symbolizer_change(symbolizer, defer, &lookup);
    }
    error_destroy(lookup.problem);
    return err;
}
