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

static void add_groups(struct result_table *table, const struct query_options *options,
                       const struct top *top)
{
    int rates = summary_has_cores(&top->summary) ? 3 : 0;
    add_name_columns(table, options);
    result_table_columns(table, COLUMNS({"self", COLUMN_VALUE, 0}, {"total", COLUMN_VALUE, 1},
                                        {"total_percent", COLUMN_PERCENT, 2},
                                        {"cores", COLUMN_NUMBER, rates},
                                        {"active_cores", COLUMN_NUMBER, rates}));
    vector_each (row, &top->rows) {
        add_names(table, options, &row->frame, row->values);
        result_table_integer(table, row->self);
        result_table_integer(table, row->total);
        add_percent(table, row->total);
        add_cores(table, row->total, top->summary.covered);
        add_cores(table, row->total, row->covered);
    }
}

struct error *tabulate_top(const struct query *query, const struct query_options *options,
                           struct result_table *table)
{
    struct top top;
    struct error *err = query_top(query, options, &top);
    if (err)
        return err;
    *table = result_table_for(query->arena, top.summary);
    table->row_count = top.row_count;
    if (options->by.count) {
        add_groups(table, options, &top);
    } else {
        add_function_columns(table);
        vector_each (row, &top.rows)
            add_function(table, row);
    }
    return result_table_error(table);
}

struct error *tabulate_callers(const struct query *query, const struct query_options *options,
                               struct result_table *table)
{
    struct callers callers;
    struct error *err = query_callers(query, options, &callers);
    if (err)
        return err;
    *table = result_table_for(query->arena, callers.summary);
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

struct error *tabulate_diff(const struct query *query, const struct query_options *options,
                            struct result_table *table)
{
    struct diff diff;
    struct error *err = query_diff(query, options, &diff);
    if (err)
        return err;
    *table = result_table_for(query->arena, diff.summary);
    table->base = diff.base;
    table->scaling = diff.scaling;
    table->whole = diff.whole;
    table->row_count = diff.row_count;
    table->failure = diff.failure;
    int self = !options->by.count && !options->sort_by_total, total = !self;
    add_name_columns(table, options);
    result_table_columns(
        table, COLUMNS({"base_self", COLUMN_VALUE, self}, {"self", COLUMN_VALUE, self},
                       {"self_change", COLUMN_CHANGE, self}, {"self_points", COLUMN_POINTS, self},
                       {"base_total", COLUMN_VALUE, total}, {"total", COLUMN_VALUE, total},
                       {"total_change", COLUMN_CHANGE, 1}, {"total_points", COLUMN_POINTS, 1},
                       {"significant", COLUMN_BOOLEAN, 1}));
    vector_each (row, &diff.rows) {
        add_names(table, options, &row->frame, row->values);
        add_change(table, row->self, row->self_points);
        add_change(table, row->total, row->total_points);
        result_table_integer(table, row->significant);
    }
    return result_table_error(table);
}

static struct error *add_tree(const struct query *query, const struct tree *tree,
                              struct result_table *table)
{
    *table = result_table_for(query->arena, tree->summary);
    table->base = tree->base;
    table->scaling = tree->scaling;
    result_table_columns(table, COLUMNS({"id", COLUMN_INTEGER, 0}, {"parent_id", COLUMN_INTEGER, 0},
                                        {"depth", COLUMN_INTEGER, 1},
                                        {"function", COLUMN_TEXT, NAME_POSITION},
                                        {"self", COLUMN_VALUE, 3}, {"total", COLUMN_VALUE, 3}));
    add_frame_columns(table);
    if (tree->base.type.data)
        result_table_columns(
            table, COLUMNS({"base_self", COLUMN_VALUE, 2}, {"base_total", COLUMN_VALUE, 2}));
    for (size_t id = 0; id < tree->nodes.count; id++) {
        const struct tree_node *node = &tree->nodes.items[id];
        result_table_integer(table, (int64_t)id);
        if (id)
            result_table_integer(table, node->parent);
        else
            result_table_null(table);
        result_table_integer(table, node->depth);
        result_table_text(table, tree->frames.items[node->frame].name);
        result_table_integer(table, node->self[SIDE_MAIN]);
        result_table_integer(table, node->total[SIDE_MAIN]);
        add_frame(table, &tree->frames.items[node->frame]);
        if (tree->base.type.data)
            result_table_integer(table, node->self[SIDE_BASE]),
                result_table_integer(table, node->total[SIDE_BASE]);
    }
    return result_table_error(table);
}

struct error *tabulate_tree(const struct query *query, const struct query_options *options,
                            struct result_table *table)
{
    struct tree tree;
    struct error *err = query_tree(query, options, &tree);
    return err ? err : add_tree(query, &tree, table);
}

struct error *tabulate_diff_tree(const struct query *query, const struct query_options *options,
                                 struct result_table *table)
{
    struct tree tree;
    struct error *err = query_diff_tree(query, options, &tree);
    return err ? err : add_tree(query, &tree, table);
}

struct error *tabulate_timeline(const struct query *query, const struct query_options *options,
                                struct result_table *table)
{
    struct timeline timeline;
    struct error *err = query_timeline(query, options, &timeline);
    if (err)
        return err;
    *table = result_table_for(query->arena, timeline.summary);
    result_table_columns(
        table, COLUMNS({"time_unix_nano", COLUMN_TIME, 1}, {"duration_nano", COLUMN_DURATION, 0},
                       {"value", COLUMN_VALUE, 2}, {"covered_nano", COLUMN_DURATION, 0},
                       {"cores", COLUMN_NUMBER, summary_has_cores(&timeline.summary) ? 3 : 0}));
    if (options->by.count)
        add_name_columns(table, options);
    for (size_t bucket = 0; bucket < timeline.buckets; bucket++) {
        vector_each (series, &timeline.series) {
            if (!series->points[bucket])
                continue;
            result_table_integer(table,
                                 saturate(timeline.start + (__int128)bucket * timeline.step));
            result_table_integer(table, timeline.step);
            result_table_integer(table, series->points[bucket]);
            result_table_integer(table, timeline.covered[bucket]);
            add_cores(table, series->points[bucket], timeline.covered[bucket]);
            for (size_t i = 0; i < options->by.count; i++)
                result_table_text(table, series->other ? TEXT("other") : series->values[i]);
        }
    }
    return result_table_error(table);
}

static struct error *add_stack(void *context, struct text folded, int64_t value)
{
    struct result_table *table = context;
    struct text copy = text_copy(table->arena, folded);
    table->failed |= !copy.data;
    result_table_text(table, copy);
    result_table_integer(table, value);
    return result_table_error(table);
}

struct error *tabulate_folded(const struct query *query, const struct query_options *options,
                              struct result_table *table)
{
    *table = result_table_for(query->arena, (struct summary){0});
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
    *table = result_table_for(query->arena, types.summary);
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

static struct error *add_texts(const struct query *query, const char *column,
                               const struct names *names, struct result_table *table)
{
    *table = result_table_for(query->arena, names->summary);
    table->row_count = names->count;
    result_table_columns(table, COLUMNS({column, COLUMN_TEXT, 1}));
    vector_each (text, &names->items)
        result_table_text(table, *text);
    return result_table_error(table);
}

struct error *tabulate_attributes(const struct query *query, const struct query_options *options,
                                  struct result_table *table)
{
    struct names keys;
    struct error *err = query_attributes(query, options, &keys);
    return err ? err : add_texts(query, "key", &keys, table);
}

struct error *tabulate_values(const struct query *query, const struct query_options *options,
                              struct result_table *table)
{
    struct names values;
    struct error *err = query_values(query, options, &values);
    return err ? err : add_texts(query, "value", &values, table);
}

struct error *tabulate_profiles(const struct query *query, const struct query_options *options,
                                struct result_table *table)
{
    struct profiles profiles;
    struct error *err = query_profiles(query, options, &profiles);
    if (err)
        return err;
    *table = result_table_for(query->arena, profiles.summary);
    table->row_count = profiles.summary.profiles;
    bool has_host = false, has_time = false, has_comments = false, has_url = false;
    vector_each (row, &profiles.rows) {
        has_host |= row->host_name.size != 0;
        has_time |= row->nanoseconds != 0;
        has_comments |= row->comments.size != 0;
        has_url |= row->doc_url.size != 0;
    }
    result_table_columns(
        table, COLUMNS({"profile_id", COLUMN_TEXT, 1}, {"time", COLUMN_TIME, 1},
                       {"duration", COLUMN_DURATION, 1}, {"service_name", COLUMN_TEXT, 1},
                       {"host_name", COLUMN_TEXT, has_host}, {"kind", COLUMN_TEXT, 1},
                       {"sample_type", COLUMN_TEXT, 1}, {"sample_unit", COLUMN_TEXT, 1},
                       {"samples", COLUMN_COUNT, 1}, {"total", COLUMN_COUNT, 1},
                       {"total_ns", COLUMN_DURATION, has_time},
                       {"comments", COLUMN_TEXT, has_comments}, {"doc_url", COLUMN_TEXT, has_url}));
    vector_each (row, &profiles.rows) {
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
    }
    return result_table_error(table);
}

struct error *tabulate_unsymbolized(const struct query *query, const struct query_options *options,
                                    struct result_table *table)
{
    struct binaries binaries;
    struct error *err = query_unsymbolized(query, options, &binaries);
    if (err)
        return err;
    *table = result_table_for(query->arena, binaries.summary);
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
    *table = result_table_for(query->arena, listing.summary);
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
