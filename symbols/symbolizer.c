#include "symbols/debuginfod.h"
#include "symbols/inventory.h"
#include "symbols/lookup.h"
#include "symbols/pass.h"

#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define BYTES_PER_LOCATION (2 * KIB) /* of names on their way, for C++ with much inlining */
#define LARGEST_CHUNK (256 * KIB)

/* Each kind of background work then rests for a multiple of the time that it took. A large file
 * takes a second to open, so a trickle of new addresses must not open it every second. */
#define PASS_REST 4
#define SCAN_REST 100
#define LOOKUPS_PER_ROUND (2 * SECOND)

struct inspector_limits symbolizer_limits(const struct options *options)
{
    return (struct inspector_limits){options_integer(options, OPTION_SYMBOL_TIMEOUT),
                                     options_integer(options, OPTION_SYMBOL_MEMORY)};
}

struct error *symbolizer_write(struct symbolizer *symbolizer, store_task_fn *task, void *context)
{
    const struct symbolizer_host *host = &symbolizer->host;
    return host->write ? host->write(host->writer, task, context) : task(host->writer, context);
}

struct change {
    struct error *(*run)(struct database *, void *);
    void *context;
};

static struct error *transact(struct store *store, void *context)
{
    const struct change *change = context;
    return store_transact(store, change->run, change->context);
}

struct error *symbolizer_change(struct symbolizer *symbolizer,
                                struct error *(*change)(struct database *, void *), void *context)
{
    return symbolizer_write(symbolizer, transact, &(struct change){change, context});
}

static struct error *read_folders(struct symbolizer *symbolizer)
{
    struct arena *arena = &symbolizer->arena;
    SCOPED(free_pointer) char *store = realpath(symbolizer->host.path, NULL);
    if (!store)
        return error_from_errno("cannot find %s", symbolizer->host.path);
    if (!(symbolizer->kept_folder = arena_printf(arena, "%s-symbols", store)))
        return arena_error(arena);

    /* Not resolved: a link may be pointed at each new release. */
    SCOPED(free_pointer) char *here = realpath(".", NULL);
    vector_each (typed, options_all(symbolizer->host.options, OPTION_SYMBOL_DIR)) {
        struct stat status;
        if (stat(*typed, &status) || !S_ISDIR(status.st_mode))
            return error_new(ERROR_USAGE, "--symbol-dir: %s is not a folder", *typed);
        const char *folder =
            **typed == '/' || !here ? *typed : arena_printf(arena, "%s/%s", here, *typed);
        if (!folder || !vector_push(arena, &symbolizer->folders, folder))
            return arena_error(arena);
    }
    return NULL;
}

static struct error *set_servers(struct database *db, void *hash)
{
    return symbol_progress_set_servers(db, *(int64_t *)hash);
}

static struct error *read_servers(struct symbolizer *symbolizer)
{
    struct error *err;
    int64_t hash = 0;
    vector_each (typed, options_all(symbolizer->host.options, OPTION_DEBUGINFOD)) {
        /* Spaces separate them in DEBUGINFOD_URLS, which operators will pass on. */
        for (struct text rest = text_of(*typed); rest.size;) {
            struct text url = text_trim(text_cut(&rest, ' '));
            const char *server;
            if (!url.size)
                continue;
            if ((err = debuginfod_parse_url(&symbolizer->arena, url, &server)))
                return err;
            if (!vector_push(&symbolizer->arena, &symbolizer->servers, server))
                return arena_error(&symbolizer->arena);
            hash = hash_bytes(server, strlen(server), hash).low;
        }
    }
    struct symbol_progress progress;
    if (!symbolizer->servers.count)
        return NULL;
    if ((err = symbol_progress_read(reader_database(symbolizer->reader), 0, &progress)))
        return err;
    return progress.servers == hash ? NULL : symbolizer_change(symbolizer, set_servers, &hash);
}

struct error *symbolizer_create(const struct symbolizer_host *host, struct symbolizer **result)
{
    struct symbolizer *symbolizer = malloc(sizeof(*symbolizer));
    if (!symbolizer)
        return error_no_memory();
    *symbolizer = (struct symbolizer){
        .host = *host,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .inspector = {.limits = symbolizer_limits(host->options), .cancelled = host->stopping},
        .chunk = MIN(budget_capacity(host->budget) / BYTES_PER_LOCATION, LARGEST_CHUNK),
    };
    struct error *err;
    if ((err = read_folders(symbolizer)) ||
        (err = reader_open_as_is(host->path, &symbolizer->reader)) ||
        (err = read_servers(symbolizer))) {
        symbolizer_destroy(symbolizer);
        return err;
    }
    drafts_remove(symbolizer);
    *result = symbolizer;
    return NULL;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    inspector_stop(&symbolizer->inspector);
    reader_close(symbolizer->reader);
    arena_deinit(&symbolizer->first_seen_arena);
    arena_deinit(&symbolizer->arena);
    free(symbolizer);
}

const struct symbolizer_stats *symbolizer_stats(const struct symbolizer *symbolizer)
{
    return &symbolizer->stats;
}

static struct symbolizer *lock(struct symbolizer *symbolizer)
{
    pthread_mutex_lock(&symbolizer->lock);
    return symbolizer;
}

static void unlock(struct symbolizer **symbolizer)
{
    pthread_mutex_unlock(&(*symbolizer)->lock);
}

static struct error *copy(const struct symbolizer *symbolizer, int from, struct draft *draft)
{
    struct stat status;
    if (fstat(from, &status))
        return error_from_errno("cannot read the file");
    if (status.st_size > options_integer(symbolizer->host.options, OPTION_SYMBOL_MAX_SIZE))
        return draft_too_large(symbolizer);
    for (off_t at = 0; at < status.st_size;) {
        ssize_t sent = sendfile(fileno(draft->file), from, &at, status.st_size - at);
        if (sent < 0)
            return error_from_errno("cannot copy the file to %s", symbolizer->kept_folder);
        if (!sent)
            break;
    }
    return NULL;
}

/* The folder may have been changed, or moved with the store, since a server last looked. */
static struct error *scan_once(struct symbolizer *symbolizer)
{
    bool changed;
    if (symbolizer->scanned)
        return NULL;
    symbolizer->scanned = true;
    return inventory_scan(symbolizer, false, &changed);
}

/* Unless naming has just read the file's DWARF, check it now, while the caller can be told. */
static struct error *judge(struct symbolizer *symbolizer, struct pass_outcome *outcome)
{
    struct elf_summary summary;
    struct error *err = outcome->watched_error;
    if (!err && !outcome->watched_was_read)
        err = inspector_summarize(&symbolizer->inspector, outcome->watched, true, &summary);
    if (err && err->code != ERROR_CANCELLED)
        error_destroy(inventory_discard(symbolizer, outcome->watched));
    return err;
}

struct error *symbolizer_add(struct symbolizer *symbolizer, int descriptor,
                             struct symbols_added *added)
{
    struct error *err;
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(draft_close) struct draft draft = {0};
    if ((err = draft_open(&draft, symbolizer)) || (err = copy(symbolizer, descriptor, &draft)))
        return err;

    SCOPED(unlock) struct symbolizer *locked = lock(symbolizer);
    const char *path;
    if ((err = scan_once(locked)) || (err = inventory_examine(locked, &draft, &added->summary)) ||
        (err = inventory_keep(locked, &draft, &added->summary, &arena, &path, &added->known)))
        return err;
    struct pass_outcome outcome = {.watched = added->known ? NULL : path};
    err = pass_run(locked, &outcome);
    added->named = outcome.named;
    if (!err)
        return added->known ? NULL : judge(locked, &outcome);
    error_destroy(outcome.watched_error);
    return err;
}

struct error *symbolizer_catch_up(struct symbolizer *symbolizer)
{
    SCOPED(unlock) struct symbolizer *locked = lock(symbolizer);
    struct error *err = scan_once(locked);
    return err ? err : pass_run(locked, &(struct pass_outcome){0});
}

static struct error *prune(struct database *db, void *context)
{
    (void)context;
    return symbol_lookups_prune(db);
}

static struct error *scan_and_name(struct symbolizer *symbolizer, int64_t *delay)
{
    struct error *err;
    SCOPED(unlock) struct symbolizer *locked = lock(symbolizer);
    int64_t began = clock_monotonic();
    if (began >= locked->next_scan) {
        bool changed = false;
        err = inventory_scan(locked, true, &changed);
        int64_t took = clock_monotonic() - began;
        locked->next_scan = began + (changed ? 0 : MIN(SCAN_REST * took, 5 * MINUTE));
        locked->scanned = true;
        if (err)
            return err;
    }

    began = clock_monotonic();
    struct pass_outcome outcome = {0};
    err = pass_run(locked, &outcome);
    /* A child serves a series of files, but does not idle with their memory. */
    inspector_stop(&locked->inspector);
    if (!outcome.had_fresh_files)
        *delay = MAX(*delay, MIN(PASS_REST * (clock_monotonic() - began), MINUTE));
    if (err || !outcome.named || began < locked->next_prune)
        return err;
    locked->next_prune = began + HOUR;
    return symbolizer_change(locked, prune, NULL);
}

struct error *symbolizer_work(struct symbolizer *symbolizer, int64_t *delay)
{
    *delay = SECOND;
    struct error *err = scan_and_name(symbolizer, delay);
    int64_t until = clock_monotonic() + LOOKUPS_PER_ROUND;
    for (bool tried = symbolizer->servers.count;
         tried && !err && !*symbolizer->host.stopping && clock_monotonic() < until;)
        if (!(err = lookup_next(symbolizer, &tried)) && tried)
            *delay = 0;
    if (err && err->code == ERROR_CANCELLED) {
        error_destroy(err);
        return NULL;
    }
    if (err)
        *delay = MAX(*delay, 5 * SECOND);
    return err;
}
