#include "base/file.h"
#include "cli/selection.h"
#include "cli/submit.h"
#include "control/missing_symbols.h"
#include "symbols/folder.h"
#include "symbols/symbolizer.h"

#include <sys/stat.h>
#include <unistd.h>
#include <yajl/yajl_tree.h>

/* One run of `symbols add`. */
struct adding {
    const struct options *options;
    struct submitter target; /* opened once there is a file to add, so a mistake makes no store */
    struct inspector inspector;
    struct map seen; /* by htlhash, since links give one file many names */
    struct table table;
    size_t files, failures;
};

static void adding_deinit(struct adding *adding)
{
    inspector_stop(&adding->inspector);
    submitter_close(&adding->target);
    table_deinit(&adding->table);
}

static struct error *upload(struct adding *adding, FILE *file, struct symbols_added *added)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer body = {.arena = &arena};
    struct sink sink = sink_to_buffer(&body);
    struct client_call call = {.path = "/api/v1/symbols",
                               .post = true,
                               .content_type = "application/octet-stream",
                               .body_file = file,
                               .retry = true,
                               .reply = &sink};
    struct error *err = client_call(adding->target.client, &call);
    error_destroy(sink_finish(&sink));
    if (err)
        return err;
    yajl_val reply = yajl_tree_parse(buffer_text(&body).data ?: "", NULL, 0);
    yajl_val named = yajl_tree_get(reply, (const char *[]){"named", NULL}, yajl_t_number);
    if (YAJL_IS_INTEGER(named))
        added->named = YAJL_GET_INTEGER(named);
    else
        err = error_new(ERROR_FAILED, "the server's answer is not profstore's");
    yajl_tree_free(reply);
    return err;
}

static void skip(void *context, struct error *err)
{
    struct adding *adding = context;
    note("profstore: %s", err->message);
    error_destroy(err);
    adding->failures++;
}

/* A fault of this one file is reported, and the others go on. Any other ends the command. */
static struct error *settle(struct adding *adding, const char *path, struct error *err)
{
    enum error_code code = err->code;
    err = error_wrap(err, "%s", path);
    if (code != ERROR_INVALID && code != ERROR_UNSUPPORTED && code != ERROR_TOO_LARGE)
        return err;
    skip(adding, err);
    return NULL;
}

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

static struct error *add_file(struct adding *adding, const char *path, bool in_folder)
{
    struct error *err;
    struct symbols_added added = {0};
    const struct elf_summary *summary = &added.summary;
    progress("adding %s", path);
    SCOPED(close_file) FILE *file = NULL;
    if ((err = file_open_stream(path, &file))) {
        skip(adding, err);
        return NULL;
    }
    if ((err = inspector_summarize(&adding->inspector, path, false, &added.summary))) {
        if (!in_folder || err->code != ERROR_UNSUPPORTED)
            return settle(adding, path, err);
        error_destroy(err);
        return NULL;
    }
    struct hash key = hash_bytes(&summary->ids, sizeof(summary->ids), 0);
    if (map_get(&adding->seen, key) != MAP_ABSENT)
        return NULL;
    struct submitter *target = &adding->target;
    if (!target->client && !target->store && (err = submitter_open(target, adding->options)))
        return err;
    if ((err = target->client ? upload(adding, file, &added)
                              : symbolizer_add(target->symbolizer, fileno(file), &added)))
        return settle(adding, path, err);

    if (!*summary->ids.gnu && !*summary->ids.go)
        note("%s has no build id, so only the eBPF profiler's frames of this very file match it; "
             "link with -Wl,--build-id",
             path);
    table_string(&adding->table, path);
    table_string(&adding->table, build_ids_first(&summary->ids));
    table_string(&adding->table, symbol_quality_name(summary->quality));
    table_count(&adding->table, added.named);
    struct arena *arena = adding->options->arena;
    return map_put(arena, &adding->seen, key, 0) ? NULL : arena_error(arena);
}

static struct error *visit(void *context, const char *path, const struct stat *status)
{
    (void)status;
    if (interrupted)
        return error_new(ERROR_CANCELLED, "interrupted");
    return may_be_elf(path) ? add_file(context, path, true) : NULL;
}

static struct error *add_path(struct adding *adding, const char *path)
{
    struct stat status;
    if (stat(path, &status))
        skip(adding, error_from_errno("cannot open %s", path));
    else if (S_ISDIR(status.st_mode))
        return folder_walk(path, &(struct folder_visitor){visit, skip, adding});
    else if (S_ISREG(status.st_mode))
        return add_file(adding, path, false);
    else
        skip(adding, error_new(ERROR_INVALID, "%s is neither a file nor a folder", path));
    return NULL;
}

static struct error *add(const struct options *options, struct sink *out)
{
    if (options->operands.count < 2)
        return error_new(ERROR_USAGE, "symbols add needs a binary, a debug file or a folder");
    for (enum option_id id = OPTION_NONE + 1; id < OPTION_COUNT; id++)
        if (options_given(options, id) && option_set_has(&missing_symbols_report()->options, id))
            return error_new(ERROR_USAGE, "--%s is for symbols missing", option_table[id].name);
    SCOPED(adding_deinit)
    struct adding adding = {
        .options = options,
        .inspector = {.limits = symbolizer_limits(options), .cancelled = &interrupted}};
    table_init(&adding.table, out, options_integer(options, OPTION_FORMAT));
    table_column(&adding.table, "file"), table_column(&adding.table, "build_id");
    table_column(&adding.table, "symbols"), table_column(&adding.table, "named");

    struct error *err = NULL;
    for (size_t i = 1; !err && i < options->operands.count; i++)
        err = add_path(&adding, options->operands.items[i]);
    size_t added = adding.table.rows;
    if (added)
        table_finish(&adding.table);
    if (!err && adding.failures)
        err = error_new(ERROR_FAILED, "%zu added, %zu refused", added, adding.failures);
    if (!err && !added)
        err = error_new(ERROR_NOT_FOUND, "found no program, shared library or debug file to add");
    return err;
}

static struct error *missing_here(const struct options *options, const struct query_options *read,
                                  struct sink *out)
{
    struct error *err;
    SCOPED(engine_release) struct engine *engine = NULL;
    struct query query;
    struct reader *reader;
    const char *path = options_text(options, OPTION_DB);
    if ((err = command_query(options, &engine, &query)) || (err = reader_open(path, &reader)))
        return err;
    struct missing_symbols missing;
    struct store_address store = {"--db", options_given(options, OPTION_DB) ? path : NULL};
    err = missing_symbols_find(&query, read, reader, store, &missing);
    reader_close(reader);
    if (err)
        return err;
    note_all(&missing.binaries.summary);
    SCOPED(table_deinit) struct table table;
    table_init(&table, out, options_integer(options, OPTION_FORMAT));
    missing_symbols_write(&missing, &table);
    return NULL;
}

static struct error *missing(const struct options *options, struct sink *out)
{
    if (options->operands.count > 1)
        return error_new(ERROR_USAGE, "unexpected argument '%s'", options->operands.items[1]);
    struct error *err;
    struct query_options read;
    struct client *client;
    if ((err = report_read(missing_symbols_report(), options, &read)) ||
        (err = client_open(options, &client)))
        return err;
    err = client
              ? forward_report(client, MISSING_SYMBOLS_PATH, missing_symbols_report(), options, out)
              : missing_here(options, &read, out);
    client_close(client);
    return err;
}

static struct error *run(const struct options *options, struct sink *out)
{
    const char *verb = options->operands.items[0];
    struct stat input;
    if (!strcmp(verb, INSPECTOR_VERB) && !fstat(STDIN_FILENO, &input) && S_ISSOCK(input.st_mode))
        inspector_main();
    if (!strcmp(verb, "add"))
        return add(options, out);
    if (!strcmp(verb, "missing"))
        return missing(options, out);
    return error_new(ERROR_USAGE, "symbols takes add PATH... or missing, and not '%s'", verb);
}

const struct command symbols_command = {
    .name = "symbols",
    .summary = "give native frames their names, or list the binaries that lack them",
    .operands = "add PATH... | missing",
    .description =
        "add keeps a copy of binaries and debug files, also from folders, and returns when the\n"
        "stored profiles have their names. Files are matched by build id, never by name.\n"
        "missing lists the binaries that have frames without names, by share of the selection.\n",
    .examples = "profstore symbols missing --from -1h\n"
                "profstore symbols add build/api.debug /usr/lib/debug\n"
                "profstore symbols add --server https://profiles.example.com target/release/api\n",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .options = {GROUP_CLIENT | GROUP_SELECTION,
                {OPTION_LIMIT, OPTION_FORMAT, OPTION_SYMBOL_MAX_SIZE, OPTION_SYMBOL_MEMORY,
                 OPTION_SYMBOL_TIMEOUT}},
    .stops_itself = true,
    .run = run,
};
