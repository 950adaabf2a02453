#include "control/missing_symbols.h"

struct error *missing_symbols_find(const struct query *query, const struct query_options *options,
                                   struct reader *reader, struct store_address store,
                                   struct missing_symbols *missing)
{
    struct error *err;
    struct binaries *binaries = &missing->binaries;
    if ((err = query_unsymbolized(query, options, binaries)))
        return err;
    if (!(missing->advice = arena_array(query->arena, binaries->rows.count, sizeof(struct advice))))
        return arena_error(query->arena);
    struct advice *advice = missing->advice;
    vector_each (row, &binaries->rows)
        if ((err = symbols_advise(reader, row->name, row->build_id, store, query->arena, advice++)))
            return err;
    if (!binaries->rows.count && !binaries->summary.empty &&
        !vector_push(query->arena, &binaries->summary.notes, "every native frame has a name"))
        return arena_error(query->arena);
    return NULL;
}

static void add_share(struct table *table, int64_t part, int64_t whole)
{
    double share = whole ? (double)part / whole : 0;
    char shown[32];
    snprintf(shown, sizeof(shown), "%.1f%%", 100 * share);
    table_double_as(table, share, shown);
}

void missing_symbols_write(const struct missing_symbols *missing, struct table *table)
{
    static const char *const columns[] = {"binary",   "share",   "self_share",
                                          "build_id", "command", "reason"};
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
        table_column(table, columns[i]);
    if (table->format != TABLE_ALIGNED)
        table_column(table, "value");

    const struct advice *advice = missing->advice;
    vector_each (row, &missing->binaries.rows) {
        table_text(table, row->name);
        add_share(table, row->total, missing->binaries.summary.total);
        add_share(table, row->self, missing->binaries.summary.total);
        table_text(table, row->build_id);
        table_string(table, advice->command);
        table_string(table, advice->reason);
        if (table->format != TABLE_ALIGNED)
            table_integer(table, row->total);
        advice++;
    }
    table_finish(table);
}
