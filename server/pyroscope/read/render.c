/* /pyroscope/render and render-diff: flame graphs in the older "flamebearer" JSON, which Profiles
 * Drilldown uses for its diff view and its exports. */
#include "base/units.h"
#include "server/api/api.h"
#include "server/pyroscope/handlers.h"
#include "server/pyroscope/read/flame_graph.h"
#include "server/pyroscope/read/stacktraces.h"
#include "server/pyroscope/spelling.h"

#define TIMELINE_LEAST_STEP (10 * SECOND)
#define TIMELINE_MOST_POINTS 1000

struct side_parameters {
    const char *query, *from, *until;
};

static struct error *read_side(struct request *request, struct side_parameters names,
                               struct selector *selector)
{
    struct error *err;
    const char *query = request_parameter(request, names.query);
    const char *from = request_parameter(request, names.from);
    const char *until = request_parameter(request, names.until);
    int64_t now = clock_unix(), start, end = now;
    if (!query || !from)
        return error_new(ERROR_USAGE, "the parameters %s and %s are needed", names.query,
                         names.from);
    if ((err = error_wrap(spelled_time(text_of(from), now, &start), "%s", names.from)) ||
        (until && (err = error_wrap(spelled_time(text_of(until), now, &end), "%s", names.until))))
        return err;

    struct text id = {query, strcspn(query, "{")};
    return selector_init_typed(selector, request->arena, text_trim(id), text_of(query + id.size),
                               MAX(start / MILLISECOND, 1), MAX(end / MILLISECOND, 1));
}

static struct error *read_max_nodes(const struct request *request, int64_t *max_nodes)
{
    const char *nodes = request_parameter(request, "maxNodes");
    nodes = nodes ? nodes : request_parameter(request, "max-nodes");
    *max_nodes = 0;
    return nodes ? error_wrap(parse_integer(text_of(nodes), max_nodes), "max-nodes") : NULL;
}

static struct error *query_graph(struct request *request, const struct selector *left,
                                 const struct selector *right, Pyroscope__FlameGraph *graph)
{
    struct error *err;
    const char *format = request_parameter(request, "format");
    if (format && *format && strcmp(format, "json") != 0)
        return error_new(ERROR_UNSUPPORTED,
                         "the formats served here are json and, but for a diff, dot");
    if (request_parameter(request, "groupBy"))
        return error_new(ERROR_UNSUPPORTED, "groupBy is not served here; SelectSeries has it");

    int64_t max_nodes;
    struct tree tree;
    if ((err = read_max_nodes(request, &max_nodes)) ||
        (err = flame_graph_query(request, left, right, max_nodes, &tree)))
        return err;
    return flame_graph_levels(request->arena, &tree, left, graph);
}

static struct error *render_dot(struct request *request, const struct selector *selector)
{
    struct error *err;
    int64_t max_nodes;
    struct text dot;
    if ((err = read_max_nodes(request, &max_nodes)) ||
        (err = stacktraces_dot(request, selector, max_nodes, &dot)))
        return err;
    sink_text(reply_begin(request, 200, "text/plain; charset=utf-8"), dot);
    return NULL;
}

static void write_integers(struct json *json, const int64_t *numbers, size_t count)
{
    json_begin_array(json);
    for (size_t i = 0; i < count; i++)
        json_integer(json, numbers[i]);
    json_end_array(json);
}

static void write_graph(struct json *json, const Pyroscope__FlameGraph *graph,
                        const struct type_id *id, const char *format)
{
    json_key(json, "version"), json_integer(json, 1);
    json_key(json, "flamebearer"), json_begin_object(json);
    json_key(json, "names"), json_begin_array(json);
    for (size_t i = 0; i < graph->n_names; i++)
        json_text(json, text_of_bytes(graph->names[i]));
    json_end_array(json);
    json_key(json, "levels"), json_begin_array(json);
    for (size_t i = 0; i < graph->n_levels; i++)
        write_integers(json, graph->levels[i]->values, graph->levels[i]->n_values);
    json_end_array(json);
    json_key(json, "numTicks"), json_integer(json, graph->total);
    json_key(json, "maxSelf"), json_integer(json, graph->max_self);
    json_end_object(json);

    /* This format counts CPU time in samples, so those are made to last a nanosecond. */
    struct text type = id->labels[TYPE_SAMPLE_TYPE], unit = id->labels[TYPE_SAMPLE_UNIT];
    bool is_cpu = text_is(type, "cpu") && text_is(unit, "nanoseconds");
    unit = is_cpu ? TEXT("samples") : text_is(unit, "count") ? TEXT("objects") : unit;
    json_key(json, "metadata"), json_begin_object(json);
    json_key(json, "format"), json_string(json, format);
    json_key(json, "name"), json_text(json, type);
    json_key(json, "units"), json_text(json, unit);
    json_key(json, "sampleRate"), json_integer(json, is_cpu ? SECOND : 100);
    json_end_object(json);
}

struct error *pyroscope_render(struct request *request)
{
    struct error *err;
    struct selector selector = {0};
    Pyroscope__FlameGraph graph = {0};
    if ((err = read_side(request, (struct side_parameters){"query", "from", "until"}, &selector)))
        return err;
    if (text_is(text_of(request_parameter(request, "format")), "dot"))
        return render_dot(request, &selector);
    if ((err = query_graph(request, NULL, &selector, &graph)))
        return err;

    struct query query = request_query(request);
    struct query_options *options = &selector.options;
    int64_t range = options->selection.to - options->selection.from;
    options->step = (range / TIMELINE_MOST_POINTS / TIMELINE_LEAST_STEP + 1) * TIMELINE_LEAST_STEP;
    struct timeline timeline;
    if ((err = query_timeline(&query, options, &timeline)))
        return err;
    const int64_t *points = timeline.series.count ? timeline.series.items[0].points : NULL;

    SCOPED(json_deinit) struct json json;
    json_init(&json, reply_begin(request, 200, "application/json"));
    json_begin_object(&json);
    write_graph(&json, &graph, &selector.type, "single");
    json_key(&json, "timeline"), json_begin_object(&json);
    json_key(&json, "startTime"), json_integer(&json, timeline.start / SECOND);
    json_key(&json, "durationDelta"), json_integer(&json, options->step / SECOND);
    json_key(&json, "samples"), write_integers(&json, points, points ? timeline.buckets : 0);
    json_end_object(&json);
    json_end_object(&json);
    return NULL;
}

struct error *pyroscope_render_diff(struct request *request)
{
    static const struct side_parameters left_names = {"leftQuery", "leftFrom", "leftUntil"};
    static const struct side_parameters right_names = {"rightQuery", "rightFrom", "rightUntil"};
    struct error *err;
    struct selector left = {0}, right = {0};
    Pyroscope__FlameGraph graph = {0};
    if ((err = read_side(request, left_names, &left)) ||
        (err = read_side(request, right_names, &right)) ||
        (err = selector_check_sides(&left, &right)) ||
        (err = query_graph(request, &left, &right, &graph)))
        return err;

    SCOPED(json_deinit) struct json json;
    json_init(&json, reply_begin(request, 200, "application/json"));
    json_begin_object(&json);
    write_graph(&json, &graph, &right.type, "double");
    json_key(&json, "leftTicks"), json_integer(&json, graph.leftticks);
    json_key(&json, "rightTicks"), json_integer(&json, graph.rightticks);
    json_end_object(&json);
    return NULL;
}
