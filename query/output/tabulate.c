#include "query/output/tabulate.h"

#include "query/export/export.h"
#include "query/reports/source.h"

/* Long names stand last in a table for people, where they push nothing aside. */
#define NAME_POSITION TABLE_LAST_POSITION

static void add_percent(struct result_table *table, int64_t part)
{
    int64_t whole = table->summary.whole;
    result_table_real(table, whole ? 100 * (double)part / (double)whole : 0);
}

/* The attributes that are grouped by, or else the frame's name. */
static void add_name_columns(struct result_table *table, const struct query_options *options)
{
    vector_each (key, &options->by)
        result_table_columns(table, COLUMNS({key->data, COLUMN_GROUP, NAME_POSITION}));
    if (!options->by.count)
        result_table_columns(table, COLUMNS({"function", COLUMN_TEXT, NAME_POSITION}));
}

static void add_names(struct result_table *table, const struct query_options *options,
                      const struct frame *frame, const struct text *values)
{
    for (size_t i = 0; i < options->by.count; i++)
        result_table_text(table, values[i]);
    if (!options->by.count)
        result_table_text(table, frame->name);
}

static void add_frame_columns(struct result_table *table)
{
    result_table_columns(table,
                         COLUMNS({"file", COLUMN_TEXT, 0}, {"line", COLUMN_INTEGER, 0},
                                 {"frame_type", COLUMN_TEXT, 0}, {"binary", COLUMN_TEXT, 0}));
}

static void add_frame(struct result_table *table, const struct frame *frame)
{
    result_table_text(table, frame->file);
    if (frame->line)
        result_table_integer(table, frame->line);
    else
        result_table_null(table);
    result_table_text(table, frame->type);
    result_table_text(table, frame->binary);
}

static void add_function_columns(struct result_table *table)
{
    result_table_columns(table, COLUMNS({"function", COLUMN_TEXT, NAME_POSITION},
                                        {"self", COLUMN_VALUE, 2}, {"total", COLUMN_VALUE, 4},
                                        {"self_percent", COLUMN_PERCENT, 3},
                                        {"total_percent", COLUMN_PERCENT, 5}));
    add_frame_columns(table);
}

static void add_function(struct result_table *table, const struct top_row *row)
{
    result_table_text(table, row->frame.name);
    result_table_integer(table, row->self);
    result_table_integer(table, row->total);
    add_percent(table, row->self);
    add_percent(table, row->total);
    add_frame(table, &row->frame);
}

static void add_cores(struct result_table *table, int64_t value, int64_t covered)
{
    if (summary_has_cores(&table->summary) && covered)
        result_table_real(table, (double)value / (double)covered);
    else
        result_table_null(table);
}

/* A table that is filled while its query runs. */
struct tabulation {
    const struct query_options *options;
    struct result_table *table;
    union {
        struct top top;
        struct diff diff;
        struct tree tree;
        struct timeline timeline;
    };
};

static void begin_top(struct tabulation *tabulation)
{
    struct result_table *table = tabulation->table;
    if (table->columns.count)
        return;
    table->summary = tabulation->top.summary;
    table->row_count = tabulation->top.row_count;
    if (!tabulation->options->by.count) {
        add_function_columns(table);
        return;
    }
    int rates = summary_has_cores(&table->summary) ? 3 : 0;
    add_name_columns(table, tabulation->options);
    result_table_columns(table, COLUMNS({"self", COLUMN_VALUE, 0}, {"total", COLUMN_VALUE, 1},
                                        {"total_percent", COLUMN_PERCENT, 2},
                                        {"cores", COLUMN_NUMBER, rates},
                                        {"active_cores", COLUMN_NUMBER, rates}));
}

static struct error *add_top_row(void *context, const struct top_row *row)
{
    struct tabulation *tabulation = context;
    struct result_table *table = tabulation->table;
    begin_top(tabulation);
    if (!tabulation->options->by.count) {
        add_function(table, row);
        return result_table_error(table);
    }
    add_names(table, tabulation->options, &row->frame, row->values);
    result_table_integer(table, row->self);
    result_table_integer(table, row->total);
    add_percent(table, row->total);
    add_cores(table, row->total, table->summary.covered);
    add_cores(table, row->total, row->covered);
    return result_table_error(table);
}

struct error *tabulate_top(const struct query *query, const struct query_options *options,
                           struct result_table *table)
{
    *table = result_table_for(query, (struct summary){0});
    struct tabulation tabulation = {options, .table = table};
    struct error *err = query_top_rows(query, options, &tabulation.top, add_top_row, &tabulation);
    if (err)
        return err;
    begin_top(&tabulation);
    return result_table_error(table);
}

struct error *tabulate_callers(const struct query *query, const struct query_options *options,
                               struct result_table *table)
{
    struct callers callers;
    struct error *err = query_callers(query, options, &callers);
    if (err)
        return err;
    *table = result_table_for(query, callers.summary);
    result_table_columns(table, COLUMNS({"relation", COLUMN_TEXT, 1}));
    add_function_columns(table);
    vector_each (row, &callers.callers)
        result_table_text(table, TEXT("caller")), add_function(table, row);
    if (callers.function.self || callers.function.total)
        result_table_text(table, TEXT("self")), add_function(table, &callers.function);
    vector_each (row, &callers.callees)
        result_table_text(table, TEXT("callee")), add_function(table, row);
    return result_table_error(table);
}

static void add_change(struct result_table *table, const int64_t values[SIDE_COUNT], double points)
{
    result_table_integer(table, values[SIDE_BASE]);
    result_table_integer(table, values[SIDE_MAIN]);
    result_table_integer(table, saturate((__int128)values[SIDE_MAIN] - values[SIDE_BASE]));
    result_table_real(table, points);
}

static struct error *add_diff_row(void *context, const struct diff_row *row)
{
    const struct tabulation *tabulation = context;
    struct result_table *table = tabulation->table;
    add_names(table, tabulation->options, &row->frame, row->values);
    add_change(table, row->self, row->self_points);
    add_change(table, row->total, row->total_points);
    result_table_integer(table, row->significant);
    return result_table_error(table);
}

struct error *tabulate_diff(const struct query *query, const struct query_options *options,
                            struct result_table *table)
{
    *table = result_table_for(query, (struct summary){0});
    int self = !options->by.count && !options->sort_by_total, total = !self;
    add_name_columns(table, options);
    result_table_columns(
        table, COLUMNS({"base_self", COLUMN_VALUE, self}, {"self", COLUMN_VALUE, self},
                       {"self_change", COLUMN_CHANGE, self}, {"self_points", COLUMN_POINTS, self},
                       {"base_total", COLUMN_VALUE, total}, {"total", COLUMN_VALUE, total},
                       {"total_change", COLUMN_CHANGE, 1}, {"total_points", COLUMN_POINTS, 1},
                       {"significant", COLUMN_BOOLEAN, 1}));
    struct diff diff;
    struct error *err = query_diff(query, options, &diff, add_diff_row,
                                   &(struct tabulation){options, .table = table});
    if (err)
        return err;
    table->summary = diff.summary;
    table->base = diff.base;
    table->scaling = diff.scaling;
    table->whole = diff.whole;
    table->row_count = diff.row_count;
    table->failure = diff.failure;
    return result_table_error(table);
}

static struct error *add_node(void *context, const struct tree_node *node)
{
    const struct tabulation *tabulation = context;
    struct result_table *table = tabulation->table;
    const struct frame *frame = &tabulation->tree.frames.items[node->frame];
    result_table_integer(table, (int64_t)result_table_rows(table));
    if (node->depth)
        result_table_integer(table, node->parent);
    else
        result_table_null(table);
    result_table_integer(table, node->depth);
    result_table_text(table, frame->name);
    result_table_integer(table, node->self[SIDE_MAIN]);
    result_table_integer(table, node->total[SIDE_MAIN]);
    add_frame(table, frame);
    if (tabulation->options->has_base)
        result_table_integer(table, node->self[SIDE_BASE]),
            result_table_integer(table, node->total[SIDE_BASE]);
    return result_table_error(table);
}

struct error *tabulate_tree(const struct query *query, const struct query_options *options,
                            struct result_table *table)
{
    *table = result_table_for(query, (struct summary){0});
    result_table_columns(table, COLUMNS({"id", COLUMN_INTEGER, 0}, {"parent_id", COLUMN_INTEGER, 0},
                                        {"depth", COLUMN_INTEGER, 1},
                                        {"function", COLUMN_TEXT, NAME_POSITION},
                                        {"self", COLUMN_VALUE, 3}, {"total", COLUMN_VALUE, 3}));
    add_frame_columns(table);
    if (options->has_base)
        result_table_columns(
            table, COLUMNS({"base_self", COLUMN_VALUE, 2}, {"base_total", COLUMN_VALUE, 2}));
    struct tabulation tabulation = {options, .table = table};
    struct error *err = query_tree_nodes(query, options, &tabulation.tree, add_node, &tabulation);
    table->summary = tabulation.tree.summary;
    table->base = tabulation.tree.base;
    table->scaling = tabulation.tree.scaling;
    return err;
}

static void begin_timeline(struct tabulation *tabulation)
{
    struct result_table *table = tabulation->table;
    if (table->columns.count)
        return;
    table->summary = tabulation->timeline.summary;
    result_table_columns(
        table, COLUMNS({"time_unix_nano", COLUMN_TIME, 1}, {"duration_nano", COLUMN_DURATION, 0},
                       {"value", COLUMN_VALUE, 2}, {"covered_nano", COLUMN_DURATION, 0},
                       {"cores", COLUMN_NUMBER, summary_has_cores(&table->summary) ? 3 : 0}));
    if (tabulation->options->by.count)
        add_name_columns(table, tabulation->options);
}

static struct error *add_point(void *context, const struct timeline_series *series, size_t bucket,
                               int64_t value)
{
    struct tabulation *tabulation = context;
    struct result_table *table = tabulation->table;
    const struct timeline *timeline = &tabulation->timeline;
    begin_timeline(tabulation);
    result_table_integer(table, saturate(timeline->start + (__int128)bucket * timeline->step));
    result_table_integer(table, timeline->step);
    result_table_integer(table, value);
    result_table_integer(table, timeline->covered[bucket]);
    add_cores(table, value, timeline->covered[bucket]);
    for (size_t i = 0; i < tabulation->options->by.count; i++)
        result_table_text(table, series->other ? TEXT("other") : series->values[i]);
    return result_table_error(table);
}

struct error *tabulate_timeline(const struct query *query, const struct query_options *options,
                                struct result_table *table)
{
    *table = result_table_for(query, (struct summary){0});
    struct tabulation tabulation = {options, .table = table};
    struct error *err =
        query_timeline_points(query, options, &tabulation.timeline,
                              (struct point_visitor){.visit = add_point, .context = &tabulation});
    if (err)
        return err;
    begin_timeline(&tabulation);
    return result_table_error(table);
}

static struct error *add_stack(void *context, struct text folded, int64_t value)
{
    struct result_table *table = context;
    result_table_text(table, folded);
    result_table_integer(table, value);
    return result_table_error(table);
}

struct error *tabulate_folded(const struct query *query, const struct query_options *options,
                              struct result_table *table)
{
    *table = result_table_for(query, (struct summary){0});
    result_table_columns(table, COLUMNS({"folded", COLUMN_TEXT, 2}, {"value", COLUMN_VALUE, 1}));
    struct error *err = query_stacks(query, options, add_stack, table, &table->summary);
    return err ? err : result_table_error(table);
}

struct error *tabulate_types(const struct query *query, const struct query_options *options,
                             struct result_table *table)
{
    struct types types;
    struct error *err = query_types(query, options, &types);
    if (err)
        return err;
    *table = result_table_for(query, types.summary);
    result_table_columns(
        table, COLUMNS({"name", COLUMN_TEXT, 1}, {"kind", COLUMN_TEXT, 1}, {"unit", COLUMN_TEXT, 1},
                       {"sample_type", COLUMN_TEXT, 1}, {"sample_unit", COLUMN_TEXT, 1},
                       {"period_type", COLUMN_TEXT, 0}, {"period_unit", COLUMN_TEXT, 0},
                       {"default", COLUMN_BOOLEAN, 1}, {"profiles", COLUMN_COUNT, 1},
                       {"from", COLUMN_TIME, 1}, {"to", COLUMN_TIME, 1}));
    vector_each (row, &types.rows) {
        const struct text texts[] = {row->name,
                                     row->kind,
                                     row->unit,
                                     row->type.sample_type,
                                     row->type.sample_unit,
                                     row->type.period_type,
                                     row->type.period_unit};
        for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
            result_table_text(table, texts[i]);
        result_table_integer(table, row->is_default);
        result_table_integer(table, (int64_t)row->profiles);
        result_table_integer(table, row->from);
        result_table_integer(table, row->to);
    }
    return result_table_error(table);
}

struct error *tabulate_attributes(const struct query *query, const struct query_options *options,
                                  struct result_table *table)
{
    struct names keys;
    struct error *err = query_attributes(query, options, &keys);
    if (err)
        return err;
    *table = result_table_for(query, keys.summary);
    table->row_count = keys.count;
    result_table_columns(table, COLUMNS({"key", COLUMN_TEXT, 1}));
    vector_each (key, &keys.items)
        result_table_text(table, *key);
    return result_table_error(table);
}

static struct error *add_value(void *table, struct text value)
{
    result_table_text(table, value);
    return result_table_error(table);
}

struct error *tabulate_values(const struct query *query, const struct query_options *options,
                              struct result_table *table)
{
    *table = result_table_for(query, (struct summary){0});
    result_table_columns(table, COLUMNS({"value", COLUMN_TEXT, 1}));
    struct names values;
    struct error *err = query_values(query, options, &values, add_value, table);
    table->summary = values.summary;
    table->row_count = values.count;
    return err ? err : result_table_error(table);
}

static struct error *add_profile(void *context, const struct profile_row *row)
{
    struct result_table *table = context;
    result_table_text(table, row->id);
    result_table_integer(table, row->time);
    result_table_integer(table, row->duration);
    result_table_text(table, row->service_name);
    result_table_text(table, row->host_name);
    result_table_text(table, row->kind);
    result_table_text(table, row->type.sample_type);
    result_table_text(table, row->type.sample_unit);
    result_table_integer(table, (int64_t)row->samples);
    result_table_integer(table, row->total);
    if (row->nanoseconds)
        result_table_integer(table, saturating_multiply(row->total, row->nanoseconds));
    else
        result_table_null(table);
    result_table_text(table, row->comments);
    result_table_text(table, row->doc_url);
    return result_table_error(table);
}

struct error *tabulate_profiles(const struct query *query, const struct query_options *options,
                                struct result_table *table)
{
    *table = result_table_for(query, (struct summary){0});
    result_table_columns(
        table, COLUMNS({"profile_id", COLUMN_TEXT, 1}, {"time", COLUMN_TIME, 1},
                       {"duration", COLUMN_DURATION, 1}, {"service_name", COLUMN_TEXT, 1},
                       {"host_name", COLUMN_TEXT, UNLESS_EMPTY(1)}, {"kind", COLUMN_TEXT, 1},
                       {"sample_type", COLUMN_TEXT, 1}, {"sample_unit", COLUMN_TEXT, 1},
                       {"samples", COLUMN_COUNT, 1}, {"total", COLUMN_COUNT, 1},
                       {"total_ns", COLUMN_DURATION, UNLESS_EMPTY(1)},
                       {"comments", COLUMN_TEXT, UNLESS_EMPTY(1)},
                       {"doc_url", COLUMN_TEXT, UNLESS_EMPTY(1)}));
    struct error *err = query_profiles(query, options, &table->summary, add_profile, table);
    table->row_count = table->summary.profiles;
    return err ? err : result_table_error(table);
}

struct error *tabulate_unsymbolized(const struct query *query, const struct query_options *options,
                                    struct result_table *table)
{
    struct binaries binaries;
    struct error *err = query_unsymbolized(query, options, &binaries);
    if (err)
        return err;
    *table = result_table_for(query, binaries.summary);
    result_table_columns(table, COLUMNS({"binary", COLUMN_TEXT, 3}, {"build_id", COLUMN_TEXT, 2},
                                        {"self", COLUMN_VALUE, 1}, {"total", COLUMN_VALUE, 1},
                                        {"total_percent", COLUMN_PERCENT, 1}));
    vector_each (row, &binaries.rows) {
        result_table_text(table, row->name);
        result_table_text(table, row->build_id);
        result_table_integer(table, row->self);
        result_table_integer(table, row->total);
        add_percent(table, row->total);
    }
    return result_table_error(table);
}

struct error *tabulate_source(const struct query *query, const struct query_options *options,
                              struct result_table *table)
{
    struct source_listing listing;
    struct error *err = query_source(query, options, &listing);
    if (err)
        return err;
    *table = result_table_for(query, listing.summary);
    table->row_count = listing.lines.count;
    result_table_columns(
        table, COLUMNS({"line", COLUMN_INTEGER, 3}, {"text", COLUMN_CODE, NAME_POSITION},
                       {"self", COLUMN_COST, 1}, {"total", COLUMN_COST, 2},
                       {"self_percent", COLUMN_PERCENT, 0}, {"total_percent", COLUMN_PERCENT, 0},
                       {"file", COLUMN_TEXT, 0}, {"url", COLUMN_TEXT, 0}));
    vector_each (line, &listing.lines) {
        if (line->number)
            result_table_integer(table, line->number);
        else
            result_table_null(table);
        result_table_text_or_empty(table, line->text);
        result_table_integer(table, line->self);
        result_table_integer(table, line->total);
        add_percent(table, line->self);
        add_percent(table, line->total);
        result_table_text(table, listing.file);
        result_table_text(table, line->url);
    }
    return result_table_error(table);
}
