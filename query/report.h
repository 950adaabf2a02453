/* Results by name, in the one form that the command line, the API and SQL share.
 *
 *     const struct report *report = report_find("top");
 *     struct query_options options = report_options(report);
 *     ... report_set(arena, report, &options, name, value) for each parameter ...
 *     err = report_json(&query, report, &options, sink);
 *
 * Every answer is an object with the summary's fields: type, unit, averaged, empty, total, profiles,
 * from, to (Unix nanoseconds, as strings, since they are past 2^53) and notes. A diff has those of
 * its base under "base". docs/queries.md lists the rest:
 *
 *   top         rows: [{function, self, total, self_percent, total_percent, file, line, frame_type,
 *               binary}], row_count; with `by`: [{ATTRIBUTE: value or null..., self, total,
 *               total_percent, cores}]
 *   callers     rows: [{relation: "caller" | "self" | "callee", function, self, total, ...}]
 *   diff        rows: [{function, base_self, self, self_change, self_points, base_total, total,
 *               total_change, total_points, significant}], row_count, failure
 *   tree        frames: [{name, file, line, frame_type, binary, inlined}], where 0 is the root and 1
 *               is "other"; nodes: {depth: [], frame: [], self: [], total: []}, in preorder
 *   diff-tree   the same, and nodes.base_self and nodes.base_total
 *   timeline    start (a string), step, buckets, timestamps, by: [], series: [{values: [], other, total,
 *               points: []}]
 *   heatmap     start (a string), step, rows_per_column, columns: [[value of each cell]]
 *   types       rows: [{name, kind, unit, sample_type, sample_unit, period_type, period_unit,
 *               default, profiles, from, to}]
 *   attributes  rows: [{key}]
 *   values      rows: [{value}]
 *   profiles    rows: [{profile_id, time, duration, service_name, host_name, kind, sample_type,
 *               sample_unit, samples, total, total_ns, comments, doc_url}]
 *   unsymbolized  rows: [{binary, build_id, self, total, total_percent}]
 */
#pragma once

#include "base/sink.h"
#include "query/results.h"

struct sheet;
struct json;

struct report {
    const char *name;
    unsigned options; /* the groups that it takes (enum query_option_group) */
    size_t limit;     /* by default */
    /* As rows and columns (sheet.h). NULL for a heat map. */
    struct error *(*tabulate)(const struct query *, const struct query_options *, struct sheet *);
    /* Writes the members of its JSON object. NULL if they are those of its sheet. */
    struct error *(*write)(const struct query *, const struct query_options *, struct json *);
};

/* Ends with a NULL name. */
extern const struct report report_table[];

/* NULL if there is none. */
const struct report *report_find(const char *name);
/* Its defaults. */
struct query_options report_options(const struct report *report);
/* query_options_set, which also refuses an option that this report does not take. */
MUST_CHECK struct error *report_set(struct arena *arena, const struct report *report,
                                    struct query_options *options, const char *name,
                                    struct text value);

/* These write nothing if the query fails. The caller finishes the sink. */
MUST_CHECK struct error *report_json(const struct query *query, const struct report *report,
                                     const struct query_options *options, struct sink *sink);
MUST_CHECK struct error *report_csv(const struct query *query, const struct report *report,
                                    const struct query_options *options, struct sink *sink);
