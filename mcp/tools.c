#include "mcp/tools.h"

#include "base/units.h"
#include "mcp/guide.h"
#include "query/output/report.h"
#include "query/output/table_functions.h"

#include <math.h>

/* Clients drop or cut what is much longer: it is some 10,000 tokens. */
#define MAX_ANSWER (32 * KIB)
/* More could not fit that. */
#define MAX_SQL_ROWS 10000
/* Unless a step is given. Each group of a timeline has as many rows again, so groups get half. */
#define TIMELINE_BUCKETS 30

/* SQL is a tool like the reports, but has no function here. */
static const struct report sql_report = {.name = "sql",
                                         .options = {.ids = {OPTION_SQL_QUERY, OPTION_LIMIT}}};

/* NULL at the end. Start with NULL. */
static const struct report *next_tool(const struct report *report)
{
    if (report == &sql_report)
        return NULL;
    for (report = report ? report + 1 : report_table; report->name; report++)
        if (report->tabulate && guide_of(report->name)->description)
            return report;
    return &sql_report;
}

static const struct report *find_tool(struct text name)
{
    const struct report *report = next_tool(NULL);
    while (report && !text_is(name, report->name))
        report = next_tool(report);
    return report;
}

bool tool_exists(struct text name)
{
    return find_tool(name);
}

/* Every conversation pays for the schemas, so they leave out what is rarely of use. It still works.
 */
static bool is_advertised(enum option_id id)
{
    if (option_table[id].groups & GROUP_BASE_SELECTION)
        return id == OPTION_BASE_SELECT || id == OPTION_BASE_FROM || id == OPTION_BASE_TO ||
               id == OPTION_BASE_PROFILE;
    return id != OPTION_UNIT && id != OPTION_TIMESTAMPED && id != OPTION_SEARCH &&
           id != OPTION_RAW_NAMES && id != OPTION_FAIL_OVER;
}

/* With underscores, which more clients take in a name than dashes. */
static void write_name(struct json *json, enum option_id id)
{
    char name[64];
    snprintf(name, sizeof(name), "%s", option_table[id].name);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    json_string(json, name);
}

static const char *help_of(enum option_id id)
{
    if (id == OPTION_ESTIMATE)
        return "false is exact, however slow (default: true)";
    return id == OPTION_SQL_QUERY ? "the statement" : option_table[id].help;
}

static void describe_option(struct json *json, enum option_id id)
{
    const struct option_row *row = &option_table[id];
    const char *type = row->type == TYPE_FLAG      ? "boolean"
                       : row->type == TYPE_INTEGER ? "integer"
                       : row->type == TYPE_NUMBER  ? "number"
                                                   : "string";
    write_name(json, id);
    json_begin_object(json);
    json_key(json, "description"), json_string(json, help_of(id));
    /* One matcher or pattern can hold many, so only paths and groups need a list. */
    if (row->repeatable && !row->groups) {
        json_key(json, "items"), json_raw(json, TEXT("{\"type\":\"string\"}"));
        type = "array";
    }
    json_key(json, "type"), json_string(json, type);
    if (row->type == TYPE_CHOICE) {
        json_key(json, "enum"), json_begin_array(json);
        for (struct text rest = text_of(row->argument); rest.size;)
            json_text(json, text_cut(&rest, '|'));
        json_end_array(json);
    }
    json_end_object(json);
}

static void describe_tool(struct json *json, const struct report *report)
{
    const struct guide *guide = guide_of(report->name);
    json_begin_object(json);
    json_key(json, "name"), json_string(json, report->name);
    json_key(json, "description"), json_string(json, guide->description);
    json_key(json, "annotations");
    json_raw(json, TEXT("{\"readOnlyHint\":true,\"openWorldHint\":false}"));
    json_key(json, "inputSchema"), json_begin_object(json);
    json_key(json, "type"), json_string(json, "object");
    json_key(json, "properties"), json_begin_object(json);
    for (enum option_id id = 1; id < OPTION_COUNT; id++)
        if (option_set_has(&report->options, id) && is_advertised(id))
            describe_option(json, id);
    json_end_object(json);
    if (guide->required) {
        json_key(json, "required"), json_begin_array(json);
        write_name(json, guide->required);
        json_end_array(json);
    }
    json_end_object(json);
    json_end_object(json);
}

void tools_describe(struct json *json)
{
    json_begin_array(json);
    for (const struct report *report = NULL; (report = next_tool(report));)
        describe_tool(json, report);
    json_end_array(json);
}

/* Models send null or "" for what they mean to leave out, and numbers for text, or the reverse. */
static struct error *set_option(struct options *options, struct text name,
                                const struct json_node *value)
{
    char number[32];
    switch (value->type) {
    case JSON_NULL:
        return NULL;
    case JSON_BOOLEAN:
        return options_set(options, name, value->size ? TEXT("true") : TEXT("false"));
    case JSON_NUMBER:
        snprintf(number, sizeof(number), fmod(value->number, 1) ? "%.15g" : "%.20g", value->number);
        return options_set(options, name, text_of(number));
    case JSON_STRING:
        return value->size ? options_set(options, name, json_string_of(value)) : NULL;
    default:
        return error_new(ERROR_USAGE, "%.*s must be text, a number, or a list of those",
                         TEXT_ARGS(text_truncate(name, 64)));
    }
}

static struct error *set_default(struct options *options, enum option_id id, const char *value)
{
    if (!value || !option_set_has(options->accepted, id) || options_given(options, id))
        return NULL;
    return options_add(options, id, text_of(value));
}

static struct error *read_arguments(const struct json_node *arguments, const struct guide *guide,
                                    struct options *options)
{
    struct error *err = NULL;
    json_each_key (key, arguments) {
        const struct json_node *value = key + 1;
        if (!err && value->type != JSON_ARRAY)
            err = set_option(options, json_string_of(key), value);
        json_each (item, value)
            err = err ? err : set_option(options, json_string_of(key), item);
    }
    if (err || (err = set_default(options, OPTION_ESTIMATE, "true")) ||
        (err = set_default(options, OPTION_LIMIT, guide->size)) ||
        (err = set_default(options, OPTION_NODES, guide->size)))
        return err;
    if (guide->required && !options_given(options, guide->required))
        return error_new(ERROR_USAGE, "the argument %s is needed",
                         option_table[guide->required].name);
    return NULL;
}

/* Keeps one byte more than fits, which shows that the rest was dropped. */
static struct error *write_within_limit(void *target, const void *data, size_t size)
{
    struct buffer *rows = target;
    buffer_append(rows, data, MIN(size, MAX_ANSWER + 1 - rows->size));
    return buffer_error(rows);
}

static void add_note(void *notes, const char *note)
{
    buffer_printf(notes, "Note: %s\n", note);
}

static struct error *run_report(const struct mcp_host *host, const struct report *report,
                                const struct options *given, struct sink *rows,
                                struct buffer *notes, const char **next)
{
    struct query_options options;
    SCOPED(result_table_deinit) struct result_table table = {0};
    struct error *err;
    if ((err = report_read(report, given, &options)))
        return err;
    options.buckets = options.by.count ? TIMELINE_BUCKETS / 2 : TIMELINE_BUCKETS;
    if ((err = report_tabulate(&host->query, report, &options, &table)))
        return err;
    result_table_write(&table, TABLE_ALIGNED, rows);
    report_tell_notes(&table, &options, TABLE_ALIGNED, add_note, notes);
    if (table.failure)
        add_note(notes, table.failure);
    if (!result_table_rows(&table))
        *next = "types, attributes and values show what there is to select, and timeline when.";
    return NULL;
}

static struct error *run_sql(const struct mcp_host *host, const struct options *given,
                             struct sink *rows, struct buffer *notes)
{
    struct sql_limits limits = host->sql_limits;
    size_t wanted = (size_t)options_integer(given, OPTION_LIMIT);
    limits.max_rows = MIN(limits.max_rows ? limits.max_rows : SIZE_MAX, MAX_SQL_ROWS);
    limits.max_rows = MIN(limits.max_rows, wanted ? wanted : SIZE_MAX);

    SCOPED(sql_close) struct sql sql;
    SCOPED(table_deinit) struct table table;
    table_init(&table, rows, TABLE_ALIGNED);
    struct query query = host->query;
    query.proceed = sql_proceed;
    query.context = &sql;
    struct error *err;
    if ((err = sql_open(&sql, host->path, limits)) ||
        (err = sql_add_functions(sql.connection, &query)) ||
        (err = sql_run(&sql, text_of(options_text(given, OPTION_SQL_QUERY)), &table)))
        return err;
    table_finish(&table);
    if (sql.truncated)
        buffer_printf(notes,
                      "Note: there are more than these %zu rows; aggregate, or raise limit\n",
                      limits.max_rows);
    return NULL;
}

static void cut_to_limit(struct buffer *rows, struct buffer *notes)
{
    if (rows->size <= MAX_ANSWER)
        return;
    /* Between rows, unless one alone is most of it. */
    const char *end = memrchr(rows->data + MAX_ANSWER / 2, '\n', MAX_ANSWER / 2);
    rows->size = end ? (size_t)(end - rows->data)
                     : text_truncate((struct text){rows->data, rows->size}, MAX_ANSWER).size;
    buffer_append_string(rows, "\n");
    buffer_printf(notes, "Note: the rows were cut at %s; narrow the question\n",
                  format_size(MAX_ANSWER).text);
}

struct error *tool_run(const struct mcp_host *host, struct text name,
                       const struct json_node *arguments, struct text *answer)
{
    struct arena *arena = host->query.arena;
    const struct report *report = find_tool(name);
    const struct guide *guide = guide_of(report->name);
    struct options options = {.arena = arena, .accepted = &report->options};
    struct error *err = read_arguments(arguments, guide, &options);
    if (err)
        return err;

    struct buffer rows = {.arena = arena}, notes = {.arena = arena};
    struct sink sink = {.write = write_within_limit, .target = &rows};
    const char *next = guide->next;
    sink_fail(&sink, report == &sql_report
                         ? run_sql(host, &options, &sink, &notes)
                         : run_report(host, report, &options, &sink, &notes, &next));
    if ((err = sink_finish(&sink)))
        return err;
    cut_to_limit(&rows, &notes);
    buffer_append_string(&rows, rows.size ? "\n" : "");
    buffer_append_text(&rows, buffer_text(&notes));
    buffer_printf(&rows, "Next: %s", next);
    *answer = buffer_text(&rows);
    return notes.failed ? buffer_error(&notes) : buffer_error(&rows);
}
