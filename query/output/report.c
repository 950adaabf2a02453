#include "query/output/report.h"

static void write_column(struct json *json, const char *name, const struct tree *tree,
                         int64_t (*field)(const struct tree_node *, enum side), enum side side)
{
    json_key(json, name), json_begin_array(json);
    vector_each (node, &tree->nodes)
        json_integer(json, field(node, side));
    json_end_array(json);
}

static int64_t depth_of(const struct tree_node *node, enum side side)
{
    (void)side;
    return node->depth;
}

static int64_t frame_of(const struct tree_node *node, enum side side)
{
    (void)side;
    return node->frame;
}

static int64_t self_of(const struct tree_node *node, enum side side)
{
    return node->self[side];
}

static int64_t total_of(const struct tree_node *node, enum side side)
{
    return node->total[side];
}

static void write_tree_object(const struct tree *tree, struct json *json)
{
    json_begin_object(json);
    summary_write_members(&tree->summary, &tree->base, json);
    if (tree->base.type.data)
        scaling_write_members(tree->scaling, json);
    json_key(json, "frames"), json_begin_array(json);
    vector_each (frame, &tree->frames) {
        json_begin_object(json);
        json_key(json, "name"), json_text(json, frame->name);
        json_key(json, "file"), json_text(json, frame->file);
        json_key(json, "line"), json_integer(json, frame->line);
        json_key(json, "frame_type"), json_text(json, frame->type);
        json_key(json, "binary"), json_text(json, frame->binary);
        json_key(json, "inlined"), json_bool(json, frame->inlined);
        json_end_object(json);
    }
    json_end_array(json);

    json_key(json, "nodes"), json_begin_object(json);
    write_column(json, "depth", tree, depth_of, SIDE_MAIN);
    write_column(json, "frame", tree, frame_of, SIDE_MAIN);
    write_column(json, "self", tree, self_of, SIDE_MAIN);
    write_column(json, "total", tree, total_of, SIDE_MAIN);
    if (tree->base.type.data) {
        write_column(json, "base_self", tree, self_of, SIDE_BASE);
        write_column(json, "base_total", tree, total_of, SIDE_BASE);
    }
    json_end_object(json);
    json_end_object(json);
}

static struct error *write_tree(const struct query *query, const struct query_options *options,
                                struct json *json)
{
    struct tree tree;
    struct error *err = (options->has_base ? query_diff_tree : query_tree)(query, options, &tree);
    if (!err)
        write_tree_object(&tree, json);
    return err;
}

static void write_integers(struct json *json, const int64_t *numbers, size_t count)
{
    json_begin_array(json);
    for (size_t i = 0; i < count; i++)
        json_integer(json, numbers[i]);
    json_end_array(json);
}

static void write_texts(struct json *json, const struct text *texts, size_t count)
{
    json_begin_array(json);
    for (size_t i = 0; i < count; i++)
        json_text(json, texts[i]);
    json_end_array(json);
}

static struct error *write_timeline(const struct query *query, const struct query_options *options,
                                    struct json *json)
{
    struct timeline timeline;
    struct error *err = query_timeline(query, options, &timeline);
    if (err)
        return err;
    json_begin_object(json);
    summary_write_members(&timeline.summary, NULL, json);
    json_key(json, "start"), json_time(json, timeline.start);
    json_key(json, "step"), json_integer(json, timeline.step);
    json_key(json, "buckets"), json_integer(json, (int64_t)timeline.buckets);
    json_key(json, "timestamps"), json_bool(json, timeline.timestamps);
    json_key(json, "bucket_covered"), write_integers(json, timeline.covered, timeline.buckets);
    json_key(json, "by"), write_texts(json, options->by.items, options->by.count);
    json_key(json, "series"), json_begin_array(json);
    vector_each (series, &timeline.series) {
        json_begin_object(json);
        json_key(json, "values"), write_texts(json, series->values, options->by.count);
        json_key(json, "other"), json_bool(json, series->other);
        json_key(json, "total"), json_integer(json, series->total);
        json_key(json, "points"), write_integers(json, series->points, timeline.buckets);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    return NULL;
}

static struct error *write_heatmap(const struct query *query, const struct query_options *options,
                                   struct json *json)
{
    struct heatmap heatmap;
    struct error *err = query_heatmap(query, options, &heatmap);
    if (err)
        return err;
    json_begin_object(json);
    summary_write_members(&heatmap.summary, NULL, json);
    json_key(json, "start"), json_time(json, heatmap.start);
    json_key(json, "step"), json_integer(json, SECOND / HEATMAP_ROWS);
    json_key(json, "rows_per_column"), json_integer(json, HEATMAP_ROWS);
    json_key(json, "untimed"), json_integer(json, heatmap.untimed);
    json_key(json, "columns"), json_begin_array(json);
    for (size_t i = 0; i < heatmap.columns; i++)
        write_integers(json, &heatmap.cells[i * HEATMAP_ROWS], HEATMAP_ROWS);
    json_end_array(json);
    json_end_object(json);
    return NULL;
}

#define FRAME_OPTIONS OPTION_GRANULARITY, OPTION_RAW_NAMES
#define TREE_OPTIONS FRAME_OPTIONS, OPTION_FUNCTION, OPTION_INVERTED, OPTION_NODES, OPTION_ROOT
#define BOTH_SIDES (GROUP_SELECTION | GROUP_BASE_SELECTION)

const struct report report_table[] = {
    {"top", {GROUP_SELECTION, {TOP_OPTIONS}}, 20, tabulate_top, NULL},
    {"callers",
     {GROUP_SELECTION, {FRAME_OPTIONS, OPTION_FUNCTION, OPTION_LIMIT}},
     20,
     tabulate_callers,
     NULL},
    {"diff", {BOTH_SIDES, {DIFF_OPTIONS}}, 20, tabulate_diff, NULL},
    {"tree", {GROUP_SELECTION, {TREE_OPTIONS}}, 0, tabulate_tree, write_tree},
    {"diff-tree",
     {BOTH_SIDES, {TREE_OPTIONS, OPTION_PER, OPTION_NORMALIZE}},
     0,
     tabulate_diff_tree,
     write_tree},
    {"timeline",
     {GROUP_SELECTION, {FRAME_OPTIONS, OPTION_FUNCTION, OPTION_BY, OPTION_LIMIT, OPTION_STEP}},
     50,
     tabulate_timeline,
     write_timeline},
    {"heatmap",
     {GROUP_SELECTION, {FRAME_OPTIONS, OPTION_FUNCTION, OPTION_SECONDS}},
     0,
     NULL,
     write_heatmap},
    {"folded", {GROUP_SELECTION, {FRAME_OPTIONS}}, 0, tabulate_folded, NULL},
    {"source", {GROUP_SELECTION, {OPTION_FUNCTION, OPTION_RAW_NAMES}}, 0, tabulate_source, NULL},
    {"findings", {0, {FINDINGS_OPTIONS}}, 50, tabulate_findings, NULL},
    {"deploys", {0, {DEPLOYS_OPTIONS}}, 1000, tabulate_deploys, NULL},
    {"types", {GROUP_SELECTION, {0}}, 0, tabulate_types, NULL},
    {"attributes", {GROUP_SELECTION, {OPTION_LIMIT}}, 1000, tabulate_attributes, NULL},
    {"values", {GROUP_SELECTION, {OPTION_KEY, OPTION_LIMIT}}, 1000, tabulate_values, NULL},
    {"profiles", {GROUP_SELECTION, {OPTION_LIMIT}}, 100, tabulate_profiles, NULL},
    {"unsymbolized", {GROUP_SELECTION, {OPTION_LIMIT}}, 20, tabulate_unsymbolized, NULL},
    {0},
};

const struct report *report_find(const char *name)
{
    for (const struct report *report = report_table; report->name; report++)
        if (!strcmp(report->name, name))
            return report;
    return NULL;
}

struct error *report_read(const struct report *report, const struct options *given,
                          struct query_options *options)
{
    *options = query_options_default();
    options->limit = report->limit;
    struct error *err = query_options_read(given, options);
    if (!err && report->options.groups & GROUP_BASE_SELECTION && !options->has_base)
        return error_new(ERROR_USAGE, "say what to compare with: base-select, or base-from and "
                                      "base-to, or another base- option");
    return err;
}

struct error *report_json(const struct query *query, const struct report *report,
                          const struct query_options *options, struct sink *sink)
{
    SCOPED(json_deinit) struct json json;
    json_init(&json, sink);
    if (report->write)
        return report->write(query, options, &json);
    struct result_table table;
    struct error *err = report->tabulate(query, options, &table);
    if (err)
        return err;
    json_begin_object(&json);
    result_table_write_members(&table, &json);
    json_end_object(&json);
    return NULL;
}

struct error *report_tabulate(const struct query *query, const struct report *report,
                              const struct query_options *options, struct result_table *table)
{
    if (!report->tabulate)
        return error_new(ERROR_USAGE, "%s has no rows, so it comes only as JSON", report->name);
    return report->tabulate(query, options, table);
}

void report_tell_notes(const struct result_table *table, const struct query_options *options,
                       enum table_format format, void (*tell)(void *context, const char *note),
                       void *context)
{
    const struct summary *summary = &table->summary;
    if (format != TABLE_ALIGNED && !options->selection.type.size && summary->unit.size &&
        !summary->empty) {
        char note[256];
        snprintf(note, sizeof(note), "the values are %.*s, in %.*s",
                 TEXT_ARGS(text_truncate(summary->type, 100)),
                 TEXT_ARGS(text_truncate(summary->unit, 100)));
        tell(context, note);
    }
    result_table_tell_notes(table, tell, context);
    if (summary->hint || table->base.hint)
        tell(context, summary->hint ? summary->hint : table->base.hint);
}
