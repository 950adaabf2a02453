/* Results by name, in the one form that the command line, the API and SQL share.
 *
 *     const struct report *report = report_find("top");
 *     ... fill a struct options that accepts `report->options` ...
 *     if ((err = report_read(report, &given, &options)) ||
 *         (err = report_json(&query, report, &options, sink)))
 *
 * docs/openapi.yaml has the fields of each answer, and docs/queries.md says what they mean. */
#pragma once

#include "query/output/tabulate.h"

/* For an option_set that adds to a report's. */
#define TOP_OPTIONS OPTION_BY, OPTION_LIMIT, OPTION_SORT, OPTION_GRANULARITY, OPTION_RAW_NAMES
#define DIFF_OPTIONS TOP_OPTIONS, OPTION_PER, OPTION_NORMALIZE, OPTION_FAIL_OVER
#define DEPLOYS_OPTIONS                                                                            \
    OPTION_SELECT, OPTION_TYPE, OPTION_FROM, OPTION_TO, OPTION_ESTIMATE, OPTION_LIMIT
#define FINDINGS_OPTIONS DEPLOYS_OPTIONS, OPTION_DISMISSED

/* With rows alone, a reply says in this header why the gate of a diff failed. */
#define REPORT_FAILURE_HEADER "Profstore-Failure"

struct report {
    const char *name;
    struct option_set options;
    size_t limit;          /* by default */
    tabulate_fn *tabulate; /* NULL for a heat map */
    /* Runs the query, and writes its JSON object. If NULL, the result table is written instead. */
    struct error *(*write)(const struct query *, const struct query_options *, struct json *);
};

/* Ends with a NULL name. */
extern const struct report report_table[];

/* NULL if there is none. */
const struct report *report_find(const char *name);
/* Reads the options as query_options_read does, starting from this report's defaults. */
MUST_CHECK struct error *report_read(const struct report *report, const struct options *given,
                                     struct query_options *options);

/* The result as rows, in a zeroed table. result_table_deinit must follow, also on failure. */
MUST_CHECK struct error *report_tabulate(const struct query *query, const struct report *report,
                                         const struct query_options *options,
                                         struct result_table *table);

/* Calls `tell` for each note. The first names the type that was chosen, if the output does not. */
void report_tell_notes(const struct result_table *table, const struct query_options *options,
                       enum table_format format, void (*tell)(void *context, const char *note),
                       void *context);

/* Writes nothing if the query fails. The caller finishes the sink. */
MUST_CHECK struct error *report_json(const struct query *query, const struct report *report,
                                     const struct query_options *options, struct sink *sink);
