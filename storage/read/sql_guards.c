#include "storage/read/sql_guards.h"

#include <ctype.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define MOST_ARGUMENTS 127
#define ANY_COUNT (-1)
/* What takes under a second: comparing bytes in bulk, and handling characters one by one. */
#define BULK_WORK (UINT64_C(1) << 32)
#define CHARACTER_WORK (UINT64_C(1) << 27)
#define LONGEST_KEY 256

struct function {
    const char *name;
    int arguments;
    /* Either the work that a call may take at worst, with its limit, or JSON paths from the second
     * argument on. */
    uint64_t (*work)(int count, sqlite3_value **arguments);
    uint64_t most_work;
};

/* Each position in the first argument is compared with the second. */
static uint64_t work_of_search(int count, sqlite3_value **arguments)
{
    (void)count;
    uint64_t haystack = (uint64_t)sqlite3_value_bytes(arguments[0]);
    uint64_t needle = (uint64_t)sqlite3_value_bytes(arguments[1]);
    return needle > haystack ? 0 : (haystack - needle + 1) * needle;
}

static uint64_t work_of_product(int count, sqlite3_value **arguments)
{
    (void)count;
    return (uint64_t)sqlite3_value_bytes(arguments[0]) *
           (uint64_t)sqlite3_value_bytes(arguments[1]);
}

/* %.Nc repeats a character N times, and goes on even once the result is too long. */
static uint64_t work_of_format(int count, sqlite3_value **arguments)
{
    const char *at = count ? (const char *)sqlite3_value_text(arguments[0]) : NULL;
    uint64_t work = 0;
    for (int next = 1; at && (at = strchr(at, '%'));) {
        uint64_t precision = 0;
        for (bool is_precision = false; *++at && strchr("-+ #!,.*l0123456789", *at);) {
            is_precision |= *at == '.';
            /* SQLite takes the magnitude of the low 32 bits. */
            int32_t given = *at == '*' && next < count ? sqlite3_value_int(arguments[next++]) : 0;
            if (is_precision && *at == '*')
                precision = (uint64_t)llabs(given);
            else if (is_precision && isdigit((unsigned char)*at))
                precision = MIN(precision * 10 + (uint64_t)(*at - '0'), INT32_MAX);
        }
        work += *at == 'c' ? precision : 0;
        next += *at != '%' && *at != 'n';
        at += *at != '\0';
    }
    return work;
}

static const struct function functions[] = {
    {"instr", 2, work_of_search, BULK_WORK},
    {"replace", 3, work_of_search, BULK_WORK},
    {"json_patch", 2, work_of_product, BULK_WORK},
    {"trim", 2, work_of_product, CHARACTER_WORK},
    {"ltrim", 2, work_of_product, CHARACTER_WORK},
    {"rtrim", 2, work_of_product, CHARACTER_WORK},
    {"like", 2, work_of_product, CHARACTER_WORK},
    {"like", 3, work_of_product, CHARACTER_WORK},
    {"glob", 2, work_of_product, CHARACTER_WORK},
    {"printf", ANY_COUNT, work_of_format, CHARACTER_WORK},
    {"format", ANY_COUNT, work_of_format, CHARACTER_WORK},
    {"->", 2, NULL, 0},
    {"->>", 2, NULL, 0},
    {"json_extract", ANY_COUNT, NULL, 0},
    {"json_remove", ANY_COUNT, NULL, 0},
    {"json_type", 2, NULL, 0},
    {"json_array_length", 2, NULL, 0},
};

struct guard {
    const struct function *function;
    struct sql_guards *all;
    sqlite3_stmt *originals[MOST_ARGUMENTS + 1]; /* by the number of arguments */
};

struct sql_guards {
    sqlite3 *originals;
    sqlite3_stmt *path_test;
    int (*must_stop)(void *context);
    void *context;
    struct guard guards[ARRAY_SIZE(functions)];
};

static int bind(sqlite3_stmt *statement, int position, sqlite3_value *value)
{
    if (sqlite3_value_type(value) != SQLITE_TEXT)
        return sqlite3_bind_value(statement, position, value);
    /* This spares a copy. */
    const char *text = (const char *)sqlite3_value_text(value);
    return text ? sqlite3_bind_text(statement, position, text, sqlite3_value_bytes(value),
                                    SQLITE_STATIC)
                : SQLITE_NOMEM;
}

static int prepare_original(struct guard *guard, int count)
{
    if (guard->originals[count])
        return SQLITE_OK;
    char sql[64 + 2 * MOST_ARGUMENTS];
    int size = snprintf(sql, sizeof(sql), "SELECT \"%s\"(", guard->function->name);
    for (int i = 0; i < count; i++)
        size += snprintf(sql + size, sizeof(sql) - (size_t)size, i ? ",?" : "?");
    snprintf(sql + size, sizeof(sql) - (size_t)size, ")");
    return sqlite3_prepare_v2(guard->all->originals, sql, -1, &guard->originals[count], NULL);
}

/* Sets `*found`, unless the document or the path is malformed: the call itself then says so. */
static int test_path(struct sql_guards *guards, sqlite3_value *document, const char *path,
                     bool *found)
{
    int status = guards->path_test ? SQLITE_OK
                                   : sqlite3_prepare_v2(guards->originals, "SELECT json_type(?, ?)",
                                                        -1, &guards->path_test, NULL);
    sqlite3_stmt *test = guards->path_test;
    if (status || (status = bind(test, 1, document)) ||
        (status = sqlite3_bind_text(test, 2, path, -1, SQLITE_STATIC)))
        return status;
    status = sqlite3_step(test);
    *found = status == SQLITE_ROW && sqlite3_column_type(test, 0) != SQLITE_NULL;
    sqlite3_reset(test);
    return status == SQLITE_NOMEM ? status : SQLITE_OK;
}

static bool mentions_key(sqlite3_value *document, struct text key)
{
    char quoted[LONGEST_KEY + 3];
    int size = snprintf(quoted, sizeof(quoted), "\"%.*s\"", TEXT_ARGS(key));
    const void *text = sqlite3_value_text(document);
    return text && memmem(text, (size_t)sqlite3_value_bytes(document), quoted, (size_t)size);
}

/* Binds `$."KEY"REST` in place of `$.KEYREST`, if only that finds something. */
static int try_key(struct guard *guard, sqlite3_value *document, const char *steps, size_t key_size,
                   sqlite3_stmt *call, int position, bool *is_settled)
{
    char *plain = sqlite3_mprintf("$.%s", steps);
    char *quoted = sqlite3_mprintf("$.\"%.*s\"%s", (int)key_size, steps, steps + key_size);
    int status =
        plain && quoted ? test_path(guard->all, document, plain, is_settled) : SQLITE_NOMEM;
    if (!status && !*is_settled &&
        !(status = test_path(guard->all, document, quoted, is_settled)) && *is_settled)
        status = sqlite3_bind_text(call, position, quoted, -1, SQLITE_TRANSIENT);
    sqlite3_free(plain);
    sqlite3_free(quoted);
    return status;
}

/* Tries the longest key first. What follows it may lead into its value. */
static int respell_path(struct guard *guard, sqlite3_value *document, sqlite3_value *path,
                        sqlite3_stmt *call, int position)
{
    const char *steps =
        sqlite3_value_type(path) == SQLITE_TEXT ? (const char *)sqlite3_value_text(path) : "";
    if (!strncmp(steps, "$.", 2))
        steps += 2;
    else if (*steps == '$' || *guard->function->name != '-')
        return SQLITE_OK; /* only the operators take a bare key */

    int status = SQLITE_OK;
    bool is_settled = false;
    size_t longest = strcspn(steps, "\"["), first = strcspn(steps, ".");
    for (size_t size = MIN(longest, LONGEST_KEY); size > first && !status && !is_settled; size--)
        if (strchr(".[", steps[size]) && mentions_key(document, (struct text){steps, size}))
            status = try_key(guard, document, steps, size, call, position, &is_settled);
    return status;
}

static void refuse(sqlite3_context *context, const char *name)
{
    char message[160];
    snprintf(message, sizeof(message),
             "one call of %s could take longer than a second on arguments this large, and could "
             "not be stopped",
             name);
    sqlite3_result_error(context, message, -1);
    sqlite3_result_error_code(context, SQLITE_TOOBIG);
}

static void call_guarded(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    struct guard *guard = sqlite3_user_data(context);
    const struct function *function = guard->function;
    if (guard->all->must_stop(guard->all->context)) {
        sqlite3_result_error_code(context, SQLITE_INTERRUPT);
        return;
    }
    int status = prepare_original(guard, count);
    sqlite3_stmt *call = guard->originals[count];
    /* They are bound first, since measuring a number turns it into text. */
    for (int i = 0; i < count && !status; i++)
        status = bind(call, i + 1, arguments[i]);
    for (int i = 1; i < count && !status && !function->work; i++)
        status = respell_path(guard, arguments[0], arguments[i], call, i + 1);

    if (!status && function->work && function->work(count, arguments) > function->most_work) {
        refuse(context, function->name);
    } else if (!status && (status = sqlite3_step(call)) == SQLITE_ROW) {
        sqlite3_result_value(context, sqlite3_column_value(call, 0));
    } else {
        sqlite3_result_error(context, sqlite3_errmsg(guard->all->originals), -1);
        sqlite3_result_error_code(context, status);
    }
    sqlite3_reset(call);
}

static bool mentions(struct text statement, const char *name)
{
    for (size_t size = strlen(name), at = 0; at + size <= statement.size; at++)
        if (!strncasecmp(statement.data + at, name, size))
            return true;
    return false;
}

/* False without memory. */
static bool open_originals(struct sql_guards *guards, sqlite3 *connection)
{
    if (guards->originals)
        return true;
    if (sqlite3_open_v2(":memory:", &guards->originals, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL))
        return false;
    sqlite3_limit(guards->originals, SQLITE_LIMIT_LIKE_PATTERN_LENGTH,
                  sqlite3_limit(connection, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, -1));
    return true;
}

struct error *sql_guards_install(sqlite3 *connection, struct text statement,
                                 int (*must_stop)(void *context), void *context,
                                 struct sql_guards **result)
{
    struct sql_guards *guards = *result = *result ? *result : calloc(1, sizeof(*guards));
    if (!guards)
        return error_no_memory();
    guards->must_stop = must_stop;
    guards->context = context;
    sqlite3_limit(connection, SQLITE_LIMIT_FUNCTION_ARG, MOST_ARGUMENTS);
    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        struct guard *guard = &guards->guards[i];
        if (guard->function || !mentions(statement, functions[i].name))
            continue;
        *guard = (struct guard){.function = &functions[i], .all = guards};
        if (!open_originals(guards, connection) ||
            sqlite3_create_function(connection, functions[i].name, functions[i].arguments,
                                    SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS, guard,
                                    call_guarded, NULL, NULL))
            return error_no_memory();
    }
    return NULL;
}

void sql_guards_destroy(struct sql_guards *guards)
{
    if (!guards)
        return;
    for (sqlite3_stmt *statement;
         guards->originals && (statement = sqlite3_next_stmt(guards->originals, NULL));)
        sqlite3_finalize(statement);
    sqlite3_close(guards->originals);
    free(guards);
}
