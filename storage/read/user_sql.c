#include "storage/read/user_sql.h"

#include "base/units.h"
#include "storage/read/reader.h"
#include "storage/read/sql_guards.h"
#include "storage/sqlite/database.h"

#include <strings.h>
#include <time.h>

#define LONGEST_STATEMENT MIB
/* Few, since one step may pass over a value of many megabytes. */
#define STEPS_BETWEEN_CHECKS 32
#define CHECKS_BETWEEN_REPORTS 32
#define LARGE_ALLOCATION (64 * KIB)
#define CHARGE_STEP (256 * KIB)

static sqlite3_mem_methods plain;
/* SQLite's allocator is the process's, so the thread tells whose memory it is. */
static _Thread_local struct sql *metered;

static bool is_late(const struct sql *sql)
{
    /* The coarse clock is a few milliseconds behind, and several times cheaper. */
    struct timespec now;
    return sql->limits.timeout && !clock_gettime(CLOCK_MONOTONIC_COARSE, &now) &&
           now.tv_sec * SECOND + now.tv_nsec > sql->deadline;
}

static bool must_stop(const struct sql *sql)
{
    return sql->out_of_budget || (sql->limits.cancelled && *sql->limits.cancelled) || is_late(sql);
}

static bool meter(int64_t change)
{
    struct sql *sql = metered;
    if (!sql)
        return true;
    /* SQLite asks whether to go on only where its program loops, and not within an expression. */
    if (change >= (int64_t)LARGE_ALLOCATION && must_stop(sql))
        return false;
    size_t memory = (size_t)MAX((int64_t)sql->memory + change, 0);
    if (memory > sql->charged) {
        size_t more = memory - sql->charged + CHARGE_STEP;
        if (!budget_claim(sql->limits.budget, more)) {
            sql->out_of_budget = true;
            return false;
        }
        sql->charged += more;
    }
    sql->memory = memory;
    return true;
}

static void *metered_malloc(int size)
{
    return meter(size) ? plain.xMalloc(size) : NULL;
}

static void *metered_realloc(void *memory, int size)
{
    return meter(size - plain.xSize(memory)) ? plain.xRealloc(memory, size) : NULL;
}

static void metered_free(void *memory)
{
    if (metered)
        meter(-plain.xSize(memory));
    plain.xFree(memory);
}

void sql_meter_memory(void)
{
    int status = sqlite3_config(SQLITE_CONFIG_GETMALLOC, &plain);
    assert(status == SQLITE_OK);
    sqlite3_mem_methods methods = plain;
    methods.xMalloc = metered_malloc;
    methods.xRealloc = metered_realloc;
    methods.xFree = metered_free;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
}

/* Many pragmas act while they are prepared, some on the whole process. */
static bool pragma_only_reads(const char *name, const char *argument)
{
    static const char *const describing[] = {"table_info",      "table_xinfo", "table_list",
                                             "index_list",      "index_info",  "index_xinfo",
                                             "integrity_check", "quick_check"};
    static const char *const bare[] = {"application_id", "user_version",   "page_count",
                                       "page_size",      "freelist_count", "journal_mode",
                                       "function_list",  "module_list",    "data_version"};
    for (size_t i = 0; i < ARRAY_SIZE(describing); i++)
        if (!strcasecmp(name, describing[i]))
            return true;
    for (size_t i = 0; i < ARRAY_SIZE(bare); i++)
        if (!argument && !strcasecmp(name, bare[i]))
            return true;
    return false;
}

/* sqlite3_stmt_readonly catches the statements that write. These are the rest. */
static int authorize(void *context, int action, const char *first, const char *second,
                     const char *schema, const char *view)
{
    (void)context, (void)schema, (void)view;
    bool denied = action == SQLITE_ATTACH || action == SQLITE_DETACH ||
                  (action == SQLITE_PRAGMA && !pragma_only_reads(first, second)) ||
                  (action == SQLITE_FUNCTION && (!strcasecmp(second, "load_extension") ||
                                                 !strcasecmp(second, "fts3_tokenizer")));
    return denied ? SQLITE_DENY : SQLITE_OK;
}

bool sql_proceed(void *context, const char *what, uint64_t count)
{
    (void)what, (void)count;
    const struct sql *sql = context;
    if (sql->limits.on_progress)
        sql->limits.on_progress();
    return !must_stop(sql);
}

static int on_steps(void *context)
{
    struct sql *sql = context;
    return ++sql->checks % CHECKS_BETWEEN_REPORTS ? must_stop(sql) : !sql_proceed(sql, NULL, 0);
}

struct error *sql_open(struct sql *sql, const char *path, struct sql_limits limits)
{
    struct error *err;
    *sql = (struct sql){.limits = limits};
    if ((err = reader_open(path, &sql->reader)))
        return err;
    sqlite3 *connection = sql->connection = reader_database(sql->reader)->connection;
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    /* Otherwise a mistyped "column" is silently a string. */
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_limit(connection, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_limit(connection, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 1000);
    /* A large sort goes to a file, and needs no more memory than the cache. */
    if ((err = database_script(reader_database(sql->reader), "PRAGMA temp_store = FILE")))
        return err;
    sqlite3_set_authorizer(connection, authorize, NULL);
    sqlite3_progress_handler(connection, STEPS_BETWEEN_CHECKS, on_steps, sql);
    return NULL;
}

void sql_close(struct sql *sql)
{
    reader_close(sql->reader);
    sql_guards_destroy(sql->guards);
    sql->guards = NULL;
    budget_give(sql->limits.budget, sql->charged);
    sql->reader = NULL;
    sql->charged = 0;
}

static struct error *read_only(void)
{
    return error_new(ERROR_USAGE, "the store is read-only here: only queries can run; to remove "
                                  "profiles, use profstore delete");
}

static struct error *failure(struct sql *sql, int status)
{
    const char *message = sqlite3_errmsg(sql->connection);
    if (sql->limits.cancelled && *sql->limits.cancelled)
        return error_new(ERROR_CANCELLED, "the query was cancelled");
    if (sql->out_of_budget)
        return error_new(
            ERROR_TOO_LARGE,
            "the query needs more memory than is free of the %s for queries (--memory)",
            format_size((int64_t)budget_capacity(sql->limits.budget)).text);
    if (must_stop(sql))
        return error_new(ERROR_CANCELLED, "the query took longer than its limit of %s",
                         format_duration(sql->limits.timeout).text);
    switch (status & 0xff) {
    case SQLITE_AUTH:
    case SQLITE_READONLY:
        return read_only();
    case SQLITE_ERROR:
    case SQLITE_MISMATCH:
    case SQLITE_RANGE:
        return error_new(ERROR_USAGE, "%s", message);
    case SQLITE_TOOBIG:
        return error_new(ERROR_TOO_LARGE, "%s", message);
    default:
        return database_error(reader_database(sql->reader));
    }
}

static void finalize(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

static struct error *prepare(struct sql *sql, struct text text, sqlite3_stmt **statement)
{
    if (text.size > LONGEST_STATEMENT)
        return error_new(ERROR_TOO_LARGE, "the query is longer than 1 MiB");
    if (text.size && memchr(text.data, 0, text.size))
        return error_new(ERROR_USAGE, "the query is UTF-16 or not text; save it as UTF-8");

    struct error *err = sql_guards_install(sql->connection, text, on_steps, sql, &sql->guards);
    if (err)
        return err;
    for (const char *at = text.data, *end = at ? at + text.size : at; at < end;) {
        sqlite3_stmt *next;
        int status = sqlite3_prepare_v2(sql->connection, at, (int)(end - at), &next, &at);
        if (*statement && (next || status != SQLITE_OK)) {
            sqlite3_finalize(next);
            return error_new(ERROR_USAGE, "give one statement at a time");
        }
        if (status != SQLITE_OK)
            return failure(sql, status);
        if (next)
            *statement = next;
    }
    if (!*statement)
        return error_new(ERROR_USAGE, "the query is empty");
    if (!sqlite3_stmt_readonly(*statement) || !sqlite3_column_count(*statement))
        return read_only();
    if (sqlite3_bind_parameter_count(*statement))
        return error_new(ERROR_USAGE, "the query has a parameter; write its value in its place");
    return NULL;
}

static void add_cell(struct table *table, sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL) {
        table_null(table);
    } else if (type == SQLITE_INTEGER) {
        table_integer(table, sqlite3_column_int64(statement, column));
    } else if (type == SQLITE_FLOAT) {
        table_double(table, sqlite3_column_double(statement, column));
    } else {
        struct text bytes = {sqlite3_column_blob(statement, column), 0};
        bytes.size = (size_t)sqlite3_column_bytes(statement, column);
        if (!bytes.data && bytes.size)
            sink_fail(table->sink, error_no_memory());
        else
            (type == SQLITE_BLOB ? table_hex : table_text)(table, bytes);
    }
}

static struct error *run(struct sql *sql, struct text text, struct table *table)
{
    struct error *err;
    SCOPED(finalize) sqlite3_stmt *statement = NULL;
    if ((err = prepare(sql, text, &statement)))
        return err;

    int columns = sqlite3_column_count(statement), status;
    for (int i = 0; i < columns; i++)
        table_column(table, sqlite3_column_name(statement, i));
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        if ((sql->truncated = sql->limits.max_rows && table->rows == sql->limits.max_rows))
            return NULL;
        for (int i = 0; i < columns; i++)
            add_cell(table, statement, i);
        if (must_stop(sql))
            break;
        if (table->sink->error)
            return error_copy(table->sink->error);
    }
    return status == SQLITE_DONE ? NULL : failure(sql, status);
}

struct error *sql_run(struct sql *sql, struct text statement, struct table *table)
{
    sql->deadline = saturating_add(clock_monotonic(), sql->limits.timeout);
    sql->truncated = sql->out_of_budget = false;
    metered = sql->limits.budget ? sql : NULL;
    struct error *err = run(sql, statement, table);
    metered = NULL;
    return err;
}
