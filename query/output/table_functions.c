/* Eponymous virtual tables. A function's visible columns are found by name in a result table, and
 * its hidden columns are the options of its report, the first few in the order of its arguments. */
#include "query/output/table_functions.h"

#include "base/containers/hash.h"
#include "query/output/report.h"

#include <sqlite3.h>
#include <stdlib.h>

#define MAX_COLUMNS 64

struct function_definition {
    const char *name;
    const char *report; /* whose options it takes */
    tabulate_fn *tabulate;
    const char *columns[20];
    enum option_id arguments[6];
};

/* The first attribute that is grouped by, and all of them as a JSON object. */
#define GROUP_COLUMNS "label", "labels"
#define USUAL_ARGUMENTS OPTION_SELECT, OPTION_TYPE, OPTION_FROM, OPTION_TO

static const struct function_definition definitions[] = {
    {"top",
     "top",
     tabulate_top,
     {"function", "self", "total", "self_percent", "total_percent", "file", "line", "frame_type",
      "binary", GROUP_COLUMNS, "cores", "active_cores"},
     {USUAL_ARGUMENTS}},
    {"call_tree",
     "tree",
     tabulate_tree,
     {"id", "parent_id", "depth", "function", "self", "total", "file", "line", "frame_type",
      "binary"},
     {USUAL_ARGUMENTS}},
    {"timeline",
     "timeline",
     tabulate_timeline,
     {"time_unix_nano", "duration_nano", "value", GROUP_COLUMNS, "covered_nano", "cores"},
     {USUAL_ARGUMENTS}},
    {"diff",
     "diff",
     tabulate_diff,
     {"function", "base_self", "self", "self_change", "self_points", "base_total", "total",
      "total_change", "total_points", "significant", GROUP_COLUMNS},
     {OPTION_SELECT, OPTION_BASE_SELECT, OPTION_TYPE, OPTION_FROM, OPTION_TO}},
    {"findings",
     "findings",
     tabulate_findings,
     {"id", "kind", "service_name", "environment", "function", "type", "time", "base_version",
      "version", "unit", "before", "after", "points", "rate", "stack", "file", "line", "dismissed",
      "link"},
     {USUAL_ARGUMENTS}},
    {"deploys",
     "deploys",
     tabulate_deploys,
     {"time", "service_name", "environment", "base_version", "version"},
     {USUAL_ARGUMENTS}},
    {"folded", "folded", tabulate_folded, {"folded", "value"}, {USUAL_ARGUMENTS}},
    {"source",
     "source",
     tabulate_source,
     {"line", "text", "self", "total", "file", "url"},
     {OPTION_FUNCTION, USUAL_ARGUMENTS}},
};

/* What the functions of one connection share. Each holds a reference. */
struct shared {
    struct query query;
    struct budget *budget;
    struct engine *own_engine;
    sqlite3 *connection;
    int references;
};

struct function_module {
    const struct function_definition *definition;
    struct shared *shared;
};

struct function_table {
    sqlite3_vtab base;
    const struct function_definition *definition;
    const struct report *report;
    struct shared *shared;
    int visible, count; /* columns; after the visible ones come the options, and then `notes` */
    enum option_id options[MAX_COLUMNS];
};

struct function_cursor {
    sqlite3_vtab_cursor base;
    struct arena arena;
    struct result_table result;
    int result_table_columns[MAX_COLUMNS]; /* of each visible column, or -1 */
    sqlite3_value *arguments[MAX_COLUMNS];
    struct hash asked; /* a join asks the same for each of its rows */
    struct row_reader reader;
};

static bool is_visible(const struct function_table *table, const char *name)
{
    for (int i = 0; i < table->visible; i++)
        if (!strcmp(table->definition->columns[i], name))
            return true;
    return false;
}

static void add_option(struct function_table *table, enum option_id id, sqlite3_str *schema)
{
    for (int i = table->visible; i < table->count; i++)
        if (table->options[i] == id)
            return;
    if (!option_set_has(&table->report->options, id) || id == OPTION_FAIL_OVER)
        return;
    const char *name = option_table[id].name;
    table->options[table->count++] = id;
    sqlite3_str_appendall(schema, is_visible(table, name) ? "\"of_" : "\"");
    for (; *name; name++)
        sqlite3_str_appendchar(schema, 1, *name == '-' ? '_' : *name);
    sqlite3_str_appendall(schema, "\" HIDDEN,");
}

static int connect_table(sqlite3 *connection, void *context, int argc, const char *const *argv,
                         sqlite3_vtab **result, char **message)
{
    (void)argc, (void)argv, (void)message;
    const struct function_module *module = context;
    const struct function_definition *definition = module->definition;
    struct function_table *table = malloc(sizeof(*table));
    if (!table)
        return SQLITE_NOMEM;
    *table = (struct function_table){.definition = definition,
                                     .report = report_find(definition->report),
                                     .shared = module->shared};

    sqlite3_str *schema = sqlite3_str_new(connection);
    sqlite3_str_appendall(schema, "CREATE TABLE x(");
    for (; definition->columns[table->count]; table->visible = ++table->count)
        sqlite3_str_appendf(schema, "\"%s\",", definition->columns[table->count]);
    for (const enum option_id *id = definition->arguments; *id; id++)
        add_option(table, *id, schema);
    for (enum option_id id = 1; id < OPTION_COUNT; id++)
        add_option(table, id, schema);
    sqlite3_str_appendall(schema, "notes HIDDEN)");
    char *sql = sqlite3_str_finish(schema);
    int status = sql ? sqlite3_declare_vtab(connection, sql) : SQLITE_NOMEM;
    sqlite3_free(sql);
    if (status != SQLITE_OK) {
        free(table);
        return status;
    }
    *result = &table->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table)
{
    free(table);
    return SQLITE_OK;
}

/* The plan is a string with a character for each argument: '0' plus its column. */
static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const struct function_table *table = (struct function_table *)base;
    char plan[MAX_COLUMNS + 1] = "";
    int count = 0;
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        if (constraint->iColumn < table->visible || constraint->iColumn >= table->count ||
            constraint->op != SQLITE_INDEX_CONSTRAINT_EQ)
            continue;
        if (!constraint->usable || count == MAX_COLUMNS)
            return SQLITE_CONSTRAINT;
        plan[count++] = (char)('0' + constraint->iColumn);
        info->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){count, true};
    }
    info->idxStr = sqlite3_mprintf("%s", plan);
    info->needToFreeIdxStr = true;
    info->estimatedCost = 1e7;
    info->estimatedRows = 10000;
    return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
    struct function_cursor *cursor = calloc(1, sizeof(*cursor));
    if (!cursor)
        return SQLITE_NOMEM;
    cursor->arena.budget = ((struct function_table *)base)->shared->budget;
    *result = &cursor->base;
    return SQLITE_OK;
}

static void forget(struct function_cursor *cursor)
{
    for (int i = 0; i < MAX_COLUMNS; i++)
        sqlite3_value_free(cursor->arguments[i]);
    row_reader_deinit(&cursor->reader);
    result_table_deinit(&cursor->result);
    arena_deinit(&cursor->arena);
    *cursor = (struct function_cursor){.base = cursor->base, .arena = cursor->arena};
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    forget((struct function_cursor *)base);
    free(base);
    return SQLITE_OK;
}

static struct text text_of_value(sqlite3_value *value)
{
    const char *data = (const char *)sqlite3_value_text(value);
    return (struct text){data, data ? (size_t)sqlite3_value_bytes(value) : 0};
}

static struct error *run(struct function_cursor *cursor, const char *plan, sqlite3_value **argv)
{
    const struct function_table *table = (struct function_table *)cursor->base.pVtab;
    struct shared *shared = table->shared;
    struct options given = options_in(&cursor->arena, &table->report->options);
    struct error *err;
    for (int i = 0; plan[i]; i++) {
        int column = plan[i] - '0';
        const char *name = option_table[table->options[column]].name;
        if (!cursor->arguments[column] && !(cursor->arguments[column] = sqlite3_value_dup(argv[i])))
            return error_no_memory();
        if (sqlite3_value_type(argv[i]) != SQLITE_NULL &&
            (err = options_set(&given, text_of(name), text_of_value(argv[i]))))
            return err;
    }
    struct query_options options;
    if ((err = report_read(table->report, &given, &options)))
        return err;
    /* SQL has a LIMIT of its own. */
    options.limit = options_given(&given, OPTION_LIMIT) ? options.limit : 0;
    options.nodes = options_given(&given, OPTION_NODES) ? options.nodes : 0;

    struct query query = shared->query;
    query.arena = &cursor->arena;
    if (!query.engine && !shared->own_engine &&
        (err = engine_borrow(shared->connection, shared->budget, &shared->own_engine)))
        return err;
    query.engine = query.engine ? query.engine : shared->own_engine;
    err = table->definition->tabulate(&query, &options, &cursor->result);
    /* Prepared statements that outlive this one would keep the connection from closing. */
    if (shared->own_engine)
        engine_disconnect(shared->own_engine);
    return err;
}

static void find_columns(struct function_cursor *cursor)
{
    const struct function_table *table = (struct function_table *)cursor->base.pVtab;
    for (int i = 0; i < table->visible; i++) {
        const char *name = table->definition->columns[i];
        cursor->result_table_columns[i] = -1;
        for (int j = (int)cursor->result.columns.count; j--;) {
            const struct result_table_column *column = &cursor->result.columns.items[j];
            if (!strcmp(name, column->type == COLUMN_GROUP ? "label" : column->name))
                cursor->result_table_columns[i] = j;
        }
    }
}

/* Destroys the error, and returns SQLite's code for it. */
static int fail(struct function_cursor *cursor, struct error *err)
{
    sqlite3_vtab *table = cursor->base.pVtab;
    forget(cursor);
    int status = err->code == ERROR_CANCELLED     ? SQLITE_INTERRUPT
                 : err->code == ERROR_UNAVAILABLE ? SQLITE_BUSY
                                                  : SQLITE_ERROR;
    sqlite3_free(table->zErrMsg);
    table->zErrMsg =
        sqlite3_mprintf("%s: %s", ((struct function_table *)table)->definition->name, err->message);
    error_destroy(err);
    return status;
}

static int filter(sqlite3_vtab_cursor *base, int number, const char *plan, int argc,
                  sqlite3_value **argv)
{
    (void)number;
    struct function_cursor *cursor = (struct function_cursor *)base;
    struct hash asked = hash_text(text_of(plan));
    for (int i = 0; i < argc; i++) {
        struct hash both[] = {asked, hash_text(text_of_value(argv[i]))};
        asked = hash_bytes(both, sizeof(both), sqlite3_value_type(argv[i]) == SQLITE_NULL);
    }
    struct error *err = NULL;
    if (!hash_equal(asked, cursor->asked)) {
        forget(cursor);
        if ((err = run(cursor, plan, argv)))
            return fail(cursor, err);
        cursor->asked = asked;
        find_columns(cursor);
    }
    row_reader_deinit(&cursor->reader);
    err = row_reader_init(&cursor->reader, cursor->result.rows);
    return err ? fail(cursor, err) : SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct function_cursor *cursor = (struct function_cursor *)base;
    struct error *err = row_reader_next(&cursor->reader);
    return err ? fail(cursor, err) : SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    return !((struct function_cursor *)base)->reader.cells;
}

static int row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
    *id = (sqlite3_int64)((struct function_cursor *)base)->reader.row;
    return SQLITE_OK;
}

static void give_text(sqlite3_context *context, struct text text)
{
    sqlite3_result_text64(context, text.size ? text.data : "", text.size, SQLITE_TRANSIENT,
                          SQLITE_UTF8);
}

static void write_note(void *json, const char *note)
{
    json_string(json, note);
}

/* The row's groups as an object, or if `cells` is NULL, the notes as an array. */
static void give_json(sqlite3_context *context, const struct result_table *result,
                      const struct cell *cells)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer buffer = {.arena = &arena};
    struct sink sink = sink_to_buffer(&buffer);
    SCOPED(json_deinit) struct json json;
    json_init(&json, &sink);
    (cells ? json_begin_object : json_begin_array)(&json);
    if (!cells)
        result_table_tell_notes(result, write_note, &json);
    for (size_t i = 0; cells && i < result->columns.count; i++)
        if (result->columns.items[i].type == COLUMN_GROUP && cells[i].type != CELL_NULL)
            json_key(&json, result->columns.items[i].name), json_text(&json, cells[i].text);
    (cells ? json_end_object : json_end_array)(&json);

    struct error *err = sink_finish(&sink);
    if (err)
        sqlite3_result_error_nomem(context);
    else
        give_text(context, (struct text){buffer.data, buffer.size});
    error_destroy(err);
}

static void give_cell(sqlite3_context *context, struct cell cell)
{
    if (cell.type == CELL_TEXT)
        give_text(context, cell.text);
    else if (cell.type == CELL_REAL)
        sqlite3_result_double(context, cell.real);
    else if (cell.type == CELL_INTEGER)
        sqlite3_result_int64(context, cell.integer);
}

/* As NULL, it would make a condition such as `"from" > 5` quietly drop every row. */
static void refuse_option(sqlite3_context *context, const char *name)
{
    char message[128];
    snprintf(message, sizeof(message), "%s is an option, so it must be set with =", name);
    sqlite3_result_error(context, message, -1);
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    const struct function_cursor *cursor = (struct function_cursor *)base;
    const struct function_table *table = (struct function_table *)base->pVtab;
    const struct result_table *result = &cursor->result;
    const struct cell *cells = cursor->reader.cells;
    if (column == table->count) {
        give_json(context, result, NULL);
    } else if (column >= table->visible) {
        enum option_id id = table->options[column];
        if (id == OPTION_TYPE || id == OPTION_UNIT)
            give_text(context, id == OPTION_TYPE ? result->summary.type : result->summary.unit);
        else if (id == OPTION_PER)
            give_text(context, text_of(per_name(result->scaling.per)));
        else if (cursor->arguments[column])
            sqlite3_result_value(context, cursor->arguments[column]);
        else
            refuse_option(context, option_table[id].name);
    } else if (!strcmp(table->definition->columns[column], "labels")) {
        if (cursor->result_table_columns[column - 1] >= 0)
            give_json(context, result, cells);
    } else if (cursor->result_table_columns[column] >= 0) {
        give_cell(context, cells[cursor->result_table_columns[column]]);
    }
    return SQLITE_OK;
}

static const sqlite3_module methods = {
    .xConnect = connect_table,
    .xBestIndex = choose_plan,
    .xDisconnect = disconnect_table,
    .xOpen = open_cursor,
    .xClose = close_cursor,
    .xFilter = filter,
    .xNext = next_row,
    .xEof = is_at_end,
    .xColumn = give_column,
    .xRowid = row_id,
};

static void release_shared(struct shared *shared)
{
    if (--shared->references)
        return;
    engine_destroy(shared->own_engine);
    free(shared);
}

static void destroy_module(void *module)
{
    release_shared(((struct function_module *)module)->shared);
    free(module);
}

struct error *sql_add_functions(struct sqlite3 *connection, const struct query *query)
{
    struct shared *shared = malloc(sizeof(*shared));
    if (!shared)
        return error_no_memory();
    *shared =
        (struct shared){*query, query->arena ? query->arena->budget : NULL, NULL, connection, 1};
    /* The views read the connection's file, and one statement has one source. */
    if (query->engine && !engine_reads_file(query->engine))
        shared->query.engine = NULL;

    int status = SQLITE_OK;
    for (size_t i = 0; status == SQLITE_OK && i < ARRAY_SIZE(definitions); i++) {
        struct function_module *module = malloc(sizeof(*module));
        if (!module) {
            status = SQLITE_NOMEM;
            break;
        }
        *module = (struct function_module){&definitions[i], shared};
        shared->references++;
        status = sqlite3_create_module_v2(connection, definitions[i].name, &methods, module,
                                          destroy_module);
    }
    release_shared(shared);
    return status == SQLITE_OK ? NULL : error_no_memory();
}
