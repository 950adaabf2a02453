#include "query/output/report.h"

static struct error *spool_node(void *context, const struct tree_node *node)
{
    struct spool *nodes = context;
    buffer_append(&nodes->tail, node, sizeof(*node));
    return spool_settle(nodes);
}

/* Of a node, in the order that they are written. The last two are only for a diff. */
static const char *const node_fields[] = {"depth", "frame",     "self",
                                          "total", "base_self", "base_total"};

static int64_t field_of(const struct tree_node *node, size_t field)
{
    return (const int64_t[]){node->depth,           node->frame,
                             node->self[SIDE_MAIN], node->total[SIDE_MAIN],
                             node->self[SIDE_BASE], node->total[SIDE_BASE]}[field];
}

static struct error *write_field(const struct spool *nodes, size_t field, struct json *json)
{
    struct tree_node some[512];
    struct error *err = NULL;
    json_key(json, node_fields[field]), json_begin_array(json);
    for (uint64_t at = 0; !err && !json->sink->error && at < spool_size(nodes);
         at += sizeof(some)) {
        size_t size = MIN(sizeof(some), spool_size(nodes) - at);
        err = spool_read(nodes, at, (char *)some, size);
        for (size_t i = 0; !err && i < size / sizeof(*some); i++)
            json_integer(json, field_of(&some[i], field));
    }
    json_end_array(json);
    return err;
}

static struct error *write_tree_object(const struct tree *tree, const struct spool *nodes,
                                       struct json *json)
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
    struct error *err = NULL;
    for (size_t i = 0; !err && i < ARRAY_SIZE(node_fields) - (tree->base.type.data ? 0 : 2); i++)
        err = write_field(nodes, i, json);
    json_end_object(json);
    json_end_object(json);
    return err;
}

static struct error *write_tree(const struct query *query, const struct query_options *options,
                                struct json *json)
{
    struct tree tree;
    SCOPED(spool_deinit) struct spool nodes;
    spool_init(&nodes, engine_spool_options(query->engine));
    struct error *err = query_tree_nodes(query, options, &tree, spool_node, &nodes);
    return err ? err : write_tree_object(&tree, &nodes, json);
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

struct timeline_writing {
    const text_vector *by;
    struct json *json;
    struct timeline timeline;
    bool has_series;
    size_t next_bucket; /* of the last of them */
};

static void write_zeros_up_to(struct timeline_writing *writing, size_t bucket)
{
    for (; writing->next_bucket < bucket; writing->next_bucket++)
        json_integer(writing->json, 0);
}

/* Ends the last series, or before the first, writes all else. */
static void end_series(struct timeline_writing *writing)
{
    const struct timeline *timeline = &writing->timeline;
    struct json *json = writing->json;
    if (writing->has_series) {
        write_zeros_up_to(writing, timeline->buckets);
        json_end_array(json);
        json_end_object(json);
        return;
    }
    json_begin_object(json);
    summary_write_members(&timeline->summary, NULL, json);
    json_key(json, "start"), json_time(json, timeline->start);
    json_key(json, "step"), json_integer(json, timeline->step);
    json_key(json, "buckets"), json_integer(json, (int64_t)timeline->buckets);
    json_key(json, "timestamps"), json_bool(json, timeline->timestamps);
    json_key(json, "bucket_covered"), write_integers(json, timeline->covered, timeline->buckets);
    json_key(json, "by"), write_texts(json, writing->by->items, writing->by->count);
    json_key(json, "series"), json_begin_array(json);
}

static struct error *write_point(void *context, const struct timeline_series *series, size_t bucket,
                                 int64_t value)
{
    struct timeline_writing *writing = context;
    struct json *json = writing->json;
    if (!bucket) {
        end_series(writing);
        json_begin_object(json);
        json_key(json, "values"), write_texts(json, series->values, writing->by->count);
        json_key(json, "other"), json_bool(json, series->other);
        json_key(json, "total"), json_integer(json, series->total);
        json_key(json, "points"), json_begin_array(json);
        writing->has_series = true;
    }
    write_zeros_up_to(writing, bucket);
    json_integer(json, value);
    writing->next_bucket = bucket + 1;
    return json->sink->error ? error_copy(json->sink->error) : NULL;
}

static struct error *write_timeline(const struct query *query, const struct query_options *options,
                                    struct json *json)
{
    struct timeline_writing writing = {&options->by, .json = json};
    struct error *err = query_timeline_points(query, options, &writing.timeline,
                                              (struct point_visitor){true, write_point, &writing});
    if (err)
        return err;
    end_series(&writing);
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
     tabulate_tree,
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
    SCOPED(result_table_deinit) struct result_table table = {0};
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
