#include "cli/selection.h"

#include "base/units.h"
#include "clickhouse/source/source.h"
#include "config/moment.h"
#include "query/output/report.h"

#include <malloc.h>

static bool proceed(void *context, const char *what, uint64_t count)
{
    (void)context;
    progress("%s %s", format_integer((int64_t)count).text, what);
    return !interrupted;
}

struct error *command_query(const struct options *options, struct engine **engine,
                            struct query *query)
{
    /* As in a server, a quarter is left for the program itself and SQLite's caches. A fixed
     * threshold keeps malloc from holding on to the large blocks that a query has freed. */
    static struct budget budget;
    size_t memory = (size_t)options_integer(options, OPTION_MEMORY);
    budget.limit = memory / 4 * 3;
    mallopt(M_MMAP_THRESHOLD, (int)MIN(memory / 64, 4 * MIB));
    struct error *err =
        engine_open_as_set(options, options_text(options, OPTION_DB), &budget, engine);
    *query = (struct query){err ? NULL : *engine, options->arena, proceed, NULL,
                            .source_finder = source_finder_for(options, &interrupted)};
    return err;
}

static void tell(void *context, const char *text)
{
    (void)context;
    note("%s", text);
}

void note_all(const struct summary *summary)
{
    vector_each (text, &summary->notes)
        tell(NULL, *text);
    if (summary->hint)
        tell(NULL, summary->hint);
}

static void notice_failure(void *failure, struct text name, struct text value)
{
    if (text_is_caseless(name, REPORT_FAILURE_HEADER) && !*(struct error **)failure)
        *(struct error **)failure = error_new(ERROR_FAILED, "%.*s", TEXT_ARGS(value));
}

struct error *forward_report(struct client *client, const char *path, const struct report *report,
                             const struct options *options, struct sink *out)
{
    /* In the API, "json" is the whole object, and "rows" the array alone. */
    static const char *const formats[] = {"table", "csv", "rows"};
    const char *const parameters[] = {"format", formats[options_integer(options, OPTION_FORMAT)],
                                      NULL};
    struct options forwarded = *options;
    for (enum option_id id = 1; id < OPTION_COUNT; id++)
        if (!option_set_has(&report->options, id))
            forwarded.values[id].count = 0;

    struct error *failure = NULL;
    struct error *err = forward_selection(
        client, (struct client_call){path, &forwarded, parameters, .retry = true, .reply = out,
                                     .on_header = notice_failure, .context = &failure});
    if (err)
        error_destroy(failure);
    return err ? err : failure;
}

struct error *pin_times(struct options *options)
{
    static const enum option_id ids[] = {OPTION_FROM, OPTION_TO, OPTION_BASE_FROM, OPTION_BASE_TO};
    int64_t now = clock_unix(), time;
    for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
        struct error *err;
        if (!options_given(options, ids[i]))
            continue;
        if ((err = parse_moment(text_of(options_text(options, ids[i])), now, &time)))
            return error_wrap(err, "%s", option_table[ids[i]].name);
        options->values[ids[i]] = (string_vector){0};
        if ((err = options_add(options, ids[i], text_of(format_time(time).text))))
            return err;
    }
    return NULL;
}

struct error *forward_selection(struct client *client, struct client_call call)
{
    struct options forwarded = *call.options;
    call.options = &forwarded;
    struct error *err = pin_times(&forwarded);
    if (!err && (err = client_call(client, &call)) && err->code == ERROR_INVALID)
        err->code = ERROR_USAGE;
    return err;
}

struct error *run_report(const char *name, const struct options *options, struct sink *out)
{
    const struct report *report = report_find(name);
    struct client *client;
    struct error *err = client_open(options, &client);
    if (err || client) {
        char path[64];
        snprintf(path, sizeof(path), "/api/v1/%s", report->name);
        err = err ? err : forward_report(client, path, report, options, out);
        client_close(client);
        return err;
    }

    SCOPED(engine_release) struct engine *engine = NULL;
    struct query query;
    struct query_options read;
    SCOPED(result_table_deinit) struct result_table table = {0};
    if ((err = report_read(report, options, &read)) ||
        (err = command_query(options, &engine, &query)) ||
        (err = report_tabulate(&query, report, &read, &table)))
        return err;
    enum table_format format = (enum table_format)options_integer(options, OPTION_FORMAT);
    report_tell_notes(&table, &read, format, tell, NULL);
    result_table_write(&table, format, out);
    return table.failure ? error_new(ERROR_FAILED, "%s", table.failure) : NULL;
}
