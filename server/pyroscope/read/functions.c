#include "server/pyroscope/read/functions.h"

#include "server/api/api.h"

#include <inttypes.h>

struct function_row {
    struct text name;
    int64_t self[SIDE_COUNT], total[SIDE_COUNT];
    double rank;
};

struct function_table {
    VECTOR(struct function_row) rows;
    struct map by_name;
    int64_t totals[SIDE_COUNT];
};

/* One side is ranked by self, and two by the larger share of a total. */
static struct error *add_side(struct request *request, const struct selector *selector,
                              enum side side, bool is_diff, struct function_table *table)
{
    if (!connect_is_json(request))
        return error_new(ERROR_UNSUPPORTED, "function tables are served only in JSON");
    struct query query = request_query(request);
    struct top top;
    struct error *err = query_top(&query, &selector->options, &top);
    if (err)
        return err;
    api_note_estimate(request, &top.summary);
    table->totals[side] = top.summary.total;
    vector_each (found, &top.rows) {
        uint32_t *index = map_slot(query.arena, &table->by_name, hash_text(found->frame.name));
        if (index && *index == MAP_ABSENT)
            *index = (uint32_t)table->rows.count;
        if (!index || !vector_extend(query.arena, &table->rows, *index + 1))
            return arena_error(query.arena);
        struct function_row *row = &table->rows.items[*index];
        row->name = found->frame.name;
        row->self[side] = found->self;
        row->total[side] = found->total;
        double share = (double)found->total / (double)MAX(top.summary.whole, 1);
        row->rank = is_diff ? MAX(row->rank, share) : (double)found->self;
    }
    return NULL;
}

static int compare_rows(const void *a, const void *b)
{
    const struct function_row *x = a, *y = b;
    return x->rank != y->rank ? (x->rank > y->rank ? -1 : 1) : text_compare(x->name, y->name);
}

/* Protobuf's JSON has 64-bit integers as strings. */
static void put_integer(struct json *json, const char *key, int64_t number)
{
    char digits[24];
    snprintf(digits, sizeof(digits), "%" PRId64, number);
    json_key(json, key), json_string(json, digits);
}

/* The names of the members for each side, or NULL for one that is left out. */
struct column_names {
    const char *self[SIDE_COUNT], *total[SIDE_COUNT];
};

static void write_table(struct json *json, const char *key, const struct function_table *table,
                        int64_t limit, struct column_names names)
{
    json_key(json, key), json_begin_object(json);
    json_key(json, "functions"), json_begin_array(json);
    for (size_t i = 0; i < table->rows.count && (limit < 1 || i < (size_t)limit); i++) {
        const struct function_row *row = &table->rows.items[i];
        json_begin_object(json);
        json_key(json, "name"), json_text(json, row->name);
        for (int side = 0; side < SIDE_COUNT; side++) {
            if (!names.self[side])
                continue;
            put_integer(json, names.self[side], row->self[side]);
            put_integer(json, names.total[side], row->total[side]);
        }
        json_end_object(json);
    }
    json_end_array(json);
    for (int side = 0; side < SIDE_COUNT; side++)
        if (names.total[side])
            put_integer(json, names.total[side], table->totals[side]);
    put_integer(json, "totalFunctions", (int64_t)table->rows.count);
    json_end_object(json);
}

static struct column_names only(enum side side)
{
    struct column_names names = {0};
    names.self[side] = "self";
    names.total[side] = "total";
    return names;
}

struct error *functions_reply(struct request *request, const struct selector *selector,
                              int64_t limit)
{
    struct function_table table = {0};
    struct error *err = add_side(request, selector, SIDE_MAIN, false, &table);
    if (err)
        return err;
    vector_sort(&table.rows, compare_rows);
    SCOPED(json_deinit) struct json json;
    json_init(&json, api_reply(request, TABLE_JSON));
    json_begin_object(&json);
    write_table(&json, "functions", &table, limit, only(SIDE_MAIN));
    json_end_object(&json);
    return NULL;
}

struct error *functions_reply_diff(struct request *request, const struct selector *left,
                                   const struct selector *right, int64_t limit,
                                   enum diff_table shape)
{
    static const struct column_names both = {
        .self = {[SIDE_BASE] = "leftSelf", [SIDE_MAIN] = "rightSelf"},
        .total = {[SIDE_BASE] = "leftTotal", [SIDE_MAIN] = "rightTotal"},
    };
    struct function_table table = {0};
    struct error *err;
    if ((err = add_side(request, left, SIDE_BASE, true, &table)) ||
        (err = add_side(request, right, SIDE_MAIN, true, &table)))
        return err;
    vector_sort(&table.rows, compare_rows);
    SCOPED(json_deinit) struct json json;
    json_init(&json, api_reply(request, TABLE_JSON));
    json_begin_object(&json);
    if (shape == DIFF_TABLE_JOINED) {
        write_table(&json, "functions", &table, limit, both);
    } else {
        json_key(&json, "functions"), json_begin_object(&json);
        write_table(&json, "left", &table, limit, only(SIDE_BASE));
        write_table(&json, "right", &table, limit, only(SIDE_MAIN));
        json_end_object(&json);
    }
    json_end_object(&json);
    return NULL;
}
