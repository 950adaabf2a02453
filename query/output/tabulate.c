#include "query/output/tabulate.h"

#include "query/export/export.h"

#include <math.h>

#define COLUMNS(...) ((const struct sheet_column[]){__VA_ARGS__, {0}})

/* Long names stand last in a table for people, where they push nothing aside. */
#define NAME_POSITION SHEET_LAST_POSITION

static void add_percent(struct sheet *sheet, int64_t part)
{
    int64_t whole = sheet->summary.total;
    sheet_real(sheet, whole ? 100 * (double)part / (double)whole : 0);
}

/* The attributes that are grouped by, or else the frame's name. */
static void add_name_columns(struct sheet *sheet, const struct query_options *options)
{
    vector_each (key, &options->by)
        sheet_columns(sheet, COLUMNS({key->data, COLUMN_GROUP, NAME_POSITION}));
    if (!options->by.count)
        sheet_columns(sheet, COLUMNS({"function", COLUMN_TEXT, NAME_POSITION}));
}

static void add_names(struct sheet *sheet, const struct query_options *options,
                      const struct frame *frame, const struct text *values)
{
    for (size_t i = 0; i < options->by.count; i++)
        sheet_text(sheet, values[i]);
    if (!options->by.count)
        sheet_text(sheet, frame->name);
}

static void add_frame_columns(struct sheet *sheet)
{
    sheet_columns(sheet, COLUMNS({"file", COLUMN_TEXT, 0}, {"line", COLUMN_INTEGER, 0},
                                 {"frame_type", COLUMN_TEXT, 0}, {"binary", COLUMN_TEXT, 0}));
}

static void add_frame(struct sheet *sheet, const struct frame *frame)
{
    sheet_text(sheet, frame->file);
    if (frame->line)
        sheet_integer(sheet, frame->line);
    else
        sheet_null(sheet);
    sheet_text(sheet, frame->type);
    sheet_text(sheet, frame->binary);
}

static void add_function_columns(struct sheet *sheet)
{
    sheet_columns(sheet,
                  COLUMNS({"function", COLUMN_TEXT, NAME_POSITION}, {"self", COLUMN_VALUE, 2},
                          {"total", COLUMN_VALUE, 4}, {"self_percent", COLUMN_PERCENT, 3},
                          {"total_percent", COLUMN_PERCENT, 5}));
    add_frame_columns(sheet);
}

static void add_function(struct sheet *sheet, const struct top_row *row)
{
    sheet_text(sheet, row->frame.name);
    sheet_integer(sheet, row->self);
    sheet_integer(sheet, row->total);
    add_percent(sheet, row->self);
    add_percent(sheet, row->total);
    add_frame(sheet, &row->frame);
}

static void add_groups(struct sheet *sheet, const struct query_options *options,
                       const struct top *top)
{
    const struct summary *summary = &top->summary;
    double duration = (double)summary->to - (double)summary->from;
    /* A profile with no duration covers an instant, which gives no rate. */
    bool has_rate = text_is(summary->unit, "nanoseconds") && duration >= (double)MICROSECOND;
    add_name_columns(sheet, options);
    sheet_columns(sheet, COLUMNS({"self", COLUMN_VALUE, 0}, {"total", COLUMN_VALUE, 1},
                                 {"total_percent", COLUMN_PERCENT, 2},
                                 {"cores", COLUMN_NUMBER, has_rate ? 3 : 0}));
    vector_each (row, &top->rows) {
        add_names(sheet, options, &row->frame, row->values);
        sheet_integer(sheet, row->self);
        sheet_integer(sheet, row->total);
        add_percent(sheet, row->total);
        if (has_rate)
            sheet_real(sheet, (double)row->total / duration);
        else
            sheet_null(sheet);
    }
}

struct error *tabulate_top(const struct query *query, const struct query_options *options,
                           struct sheet *sheet)
{
    struct top top;
    struct error *err = query_top(query, options, &top);
    if (err)
        return err;
    *sheet = (struct sheet){query->arena, top.summary, .row_count = top.row_count};
    if (options->by.count) {
        add_groups(sheet, options, &top);
    } else {
        add_function_columns(sheet);
        vector_each (row, &top.rows)
            add_function(sheet, row);
    }
    return sheet_error(sheet);
}

struct error *tabulate_callers(const struct query *query, const struct query_options *options,
                               struct sheet *sheet)
{
    struct callers callers;
    struct error *err = query_callers(query, options, &callers);
    if (err)
        return err;
    *sheet = (struct sheet){.arena = query->arena, .summary = callers.summary};
    sheet_columns(sheet, COLUMNS({"relation", COLUMN_TEXT, 1}));
    add_function_columns(sheet);
    vector_each (row, &callers.callers)
        sheet_text(sheet, TEXT("caller")), add_function(sheet, row);
    if (callers.function.self || callers.function.total)
        sheet_text(sheet, TEXT("self")), add_function(sheet, &callers.function);
    vector_each (row, &callers.callees)
        sheet_text(sheet, TEXT("callee")), add_function(sheet, row);
    return sheet_error(sheet);
}

static void add_change(struct sheet *sheet, const int64_t values[SIDE_COUNT], double points)
{
    sheet_integer(sheet, values[SIDE_BASE]);
    sheet_integer(sheet, values[SIDE_MAIN]);
    sheet_integer(sheet, saturate((__int128)values[SIDE_MAIN] - values[SIDE_BASE]));
    sheet_real(sheet, points);
}

struct error *tabulate_diff(const struct query *query, const struct query_options *options,
                            struct sheet *sheet)
{
    struct diff diff;
    struct error *err = query_diff(query, options, &diff);
    if (err)
        return err;
    *sheet = (struct sheet){query->arena, diff.summary, diff.base, .row_count = diff.row_count,
                            .failure = diff.failure};
    int self = !options->by.count && !options->sort_by_total, total = !self;
    add_name_columns(sheet, options);
    sheet_columns(sheet,
                  COLUMNS({"base_self", COLUMN_VALUE, self}, {"self", COLUMN_VALUE, self},
                          {"self_change", COLUMN_CHANGE, self},
                          {"self_points", COLUMN_POINTS, self}, {"base_total", COLUMN_VALUE, total},
                          {"total", COLUMN_VALUE, total}, {"total_change", COLUMN_CHANGE, 1},
                          {"total_points", COLUMN_POINTS, 1}, {"significant", COLUMN_BOOLEAN, 1}));
    vector_each (row, &diff.rows) {
        add_names(sheet, options, &row->frame, row->values);
        add_change(sheet, row->self, row->self_points);
        add_change(sheet, row->total, row->total_points);
        sheet_integer(sheet, fabs(row->self_points) > row->self_noise ||
                                 fabs(row->total_points) > row->total_noise);
    }
    return sheet_error(sheet);
}

static struct error *add_tree(const struct query *query, const struct tree *tree,
                              struct sheet *sheet)
{
    *sheet = (struct sheet){.arena = query->arena, .summary = tree->summary, .base = tree->base};
    sheet_columns(sheet,
                  COLUMNS({"id", COLUMN_INTEGER, 0}, {"parent_id", COLUMN_INTEGER, 0},
                          {"depth", COLUMN_INTEGER, 1}, {"function", COLUMN_TEXT, NAME_POSITION},
                          {"self", COLUMN_VALUE, 3}, {"total", COLUMN_VALUE, 3}));
    add_frame_columns(sheet);
    if (tree->base.type.data)
        sheet_columns(sheet,
                      COLUMNS({"base_self", COLUMN_VALUE, 2}, {"base_total", COLUMN_VALUE, 2}));
    for (size_t id = 0; id < tree->nodes.count; id++) {
        const struct tree_node *node = &tree->nodes.items[id];
        sheet_integer(sheet, (int64_t)id);
        if (id)
            sheet_integer(sheet, node->parent);
        else
            sheet_null(sheet);
        sheet_integer(sheet, node->depth);
        sheet_text(sheet, tree->frames.items[node->frame].name);
        sheet_integer(sheet, node->self[SIDE_MAIN]);
        sheet_integer(sheet, node->total[SIDE_MAIN]);
        add_frame(sheet, &tree->frames.items[node->frame]);
        if (tree->base.type.data)
            sheet_integer(sheet, node->self[SIDE_BASE]),
                sheet_integer(sheet, node->total[SIDE_BASE]);
    }
    return sheet_error(sheet);
}

struct error *tabulate_tree(const struct query *query, const struct query_options *options,
                            struct sheet *sheet)
{
    struct tree tree;
    struct error *err = query_tree(query, options, &tree);
    return err ? err : add_tree(query, &tree, sheet);
}

struct error *tabulate_diff_tree(const struct query *query, const struct query_options *options,
                                 struct sheet *sheet)
{
    struct tree tree;
    struct error *err = query_diff_tree(query, options, &tree);
    return err ? err : add_tree(query, &tree, sheet);
}

struct error *tabulate_timeline(const struct query *query, const struct query_options *options,
                                struct sheet *sheet)
{
    struct timeline timeline;
    struct error *err = query_timeline(query, options, &timeline);
    if (err)
        return err;
    *sheet = (struct sheet){.arena = query->arena, .summary = timeline.summary};
    sheet_columns(sheet,
                  COLUMNS({"time_unix_nano", COLUMN_TIME, 1}, {"duration_nano", COLUMN_DURATION, 0},
                          {"value", COLUMN_VALUE, 2}));
    if (options->by.count)
        add_name_columns(sheet, options);
    for (size_t bucket = 0; bucket < timeline.buckets; bucket++) {
        vector_each (series, &timeline.series) {
            if (!series->points[bucket])
                continue;
            sheet_integer(sheet, saturate(timeline.start + (__int128)bucket * timeline.step));
            sheet_integer(sheet, timeline.step);
            sheet_integer(sheet, series->points[bucket]);
            for (size_t i = 0; i < options->by.count; i++)
                sheet_text(sheet, series->other ? TEXT("other") : series->values[i]);
        }
    }
    return sheet_error(sheet);
}

static struct error *add_stack(void *context, struct text folded, int64_t value)
{
    struct sheet *sheet = context;
    struct text copy = text_copy(sheet->arena, folded);
    sheet->failed |= !copy.data;
    sheet_text(sheet, copy);
    sheet_integer(sheet, value);
    return sheet_error(sheet);
}

struct error *tabulate_folded(const struct query *query, const struct query_options *options,
                              struct sheet *sheet)
{
    *sheet = (struct sheet){.arena = query->arena};
    sheet_columns(sheet, COLUMNS({"folded", COLUMN_TEXT, 2}, {"value", COLUMN_VALUE, 1}));
    struct error *err = query_stacks(query, options, add_stack, sheet, &sheet->summary);
    return err ? err : sheet_error(sheet);
}

struct error *tabulate_types(const struct query *query, const struct query_options *options,
                             struct sheet *sheet)
{
    struct types types;
    struct error *err = query_types(query, options, &types);
    if (err)
        return err;
    *sheet = (struct sheet){.arena = query->arena, .summary = types.summary};
    sheet_columns(sheet, COLUMNS({"name", COLUMN_TEXT, 1}, {"kind", COLUMN_TEXT, 1},
                                 {"unit", COLUMN_TEXT, 1}, {"sample_type", COLUMN_TEXT, 1},
                                 {"sample_unit", COLUMN_TEXT, 1}, {"period_type", COLUMN_TEXT, 0},
                                 {"period_unit", COLUMN_TEXT, 0}, {"default", COLUMN_BOOLEAN, 1},
                                 {"profiles", COLUMN_COUNT, 1}, {"from", COLUMN_TIME, 1},
                                 {"to", COLUMN_TIME, 1}));
    vector_each (row, &types.rows) {
        const struct text texts[] = {row->name,
                                     row->kind,
                                     row->unit,
                                     row->type.sample_type,
                                     row->type.sample_unit,
                                     row->type.period_type,
                                     row->type.period_unit};
        for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
            sheet_text(sheet, texts[i]);
        sheet_integer(sheet, row->is_default);
        sheet_integer(sheet, (int64_t)row->profiles);
        sheet_integer(sheet, row->from);
        sheet_integer(sheet, row->to);
    }
    return sheet_error(sheet);
}

static struct error *add_texts(const struct query *query, const char *column,
                               const struct names *names, struct sheet *sheet)
{
    *sheet = (struct sheet){query->arena, names->summary, .row_count = names->count};
    sheet_columns(sheet, COLUMNS({column, COLUMN_TEXT, 1}));
    vector_each (text, &names->items)
        sheet_text(sheet, *text);
    return sheet_error(sheet);
}

struct error *tabulate_attributes(const struct query *query, const struct query_options *options,
                                  struct sheet *sheet)
{
    struct names keys;
    struct error *err = query_attributes(query, options, &keys);
    return err ? err : add_texts(query, "key", &keys, sheet);
}

struct error *tabulate_values(const struct query *query, const struct query_options *options,
                              struct sheet *sheet)
{
    struct names values;
    struct error *err = query_values(query, options, &values);
    return err ? err : add_texts(query, "value", &values, sheet);
}

struct error *tabulate_profiles(const struct query *query, const struct query_options *options,
                                struct sheet *sheet)
{
    struct profiles profiles;
    struct error *err = query_profiles(query, options, &profiles);
    if (err)
        return err;
    *sheet = (struct sheet){query->arena, profiles.summary, .row_count = profiles.summary.profiles};
    bool has_host = false, has_time = false, has_comments = false, has_url = false;
    vector_each (row, &profiles.rows) {
        has_host |= row->host_name.size != 0;
        has_time |= row->nanoseconds != 0;
        has_comments |= row->comments.size != 0;
        has_url |= row->doc_url.size != 0;
    }
    sheet_columns(sheet, COLUMNS({"profile_id", COLUMN_TEXT, 1}, {"time", COLUMN_TIME, 1},
                                 {"duration", COLUMN_DURATION, 1}, {"service_name", COLUMN_TEXT, 1},
                                 {"host_name", COLUMN_TEXT, has_host}, {"kind", COLUMN_TEXT, 1},
                                 {"sample_type", COLUMN_TEXT, 1}, {"sample_unit", COLUMN_TEXT, 1},
                                 {"samples", COLUMN_COUNT, 1}, {"total", COLUMN_COUNT, 1},
                                 {"total_ns", COLUMN_DURATION, has_time},
                                 {"comments", COLUMN_TEXT, has_comments},
                                 {"doc_url", COLUMN_TEXT, has_url}));
    vector_each (row, &profiles.rows) {
        sheet_text(sheet, row->id);
        sheet_integer(sheet, row->time);
        sheet_integer(sheet, row->duration);
        sheet_text(sheet, row->service_name);
        sheet_text(sheet, row->host_name);
        sheet_text(sheet, row->kind);
        sheet_text(sheet, row->type.sample_type);
        sheet_text(sheet, row->type.sample_unit);
        sheet_integer(sheet, (int64_t)row->samples);
        sheet_integer(sheet, row->total);
        if (row->nanoseconds)
            sheet_integer(sheet, saturating_multiply(row->total, row->nanoseconds));
        else
            sheet_null(sheet);
        sheet_text(sheet, row->comments);
        sheet_text(sheet, row->doc_url);
    }
    return sheet_error(sheet);
}

struct error *tabulate_unsymbolized(const struct query *query, const struct query_options *options,
                                    struct sheet *sheet)
{
    struct binaries binaries;
    struct error *err = query_unsymbolized(query, options, &binaries);
    if (err)
        return err;
    *sheet = (struct sheet){.arena = query->arena, .summary = binaries.summary};
    sheet_columns(sheet, COLUMNS({"binary", COLUMN_TEXT, 3}, {"build_id", COLUMN_TEXT, 2},
                                 {"self", COLUMN_VALUE, 1}, {"total", COLUMN_VALUE, 1},
                                 {"total_percent", COLUMN_PERCENT, 1}));
    vector_each (row, &binaries.rows) {
        sheet_text(sheet, row->name);
        sheet_text(sheet, row->build_id);
        sheet_integer(sheet, row->self);
        sheet_integer(sheet, row->total);
        add_percent(sheet, row->total);
    }
    return sheet_error(sheet);
}
