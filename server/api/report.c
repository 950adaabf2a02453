/* /api/v1/NAME for each of the engine's reports. */
#include "query/output/report.h"
#include "query/output/result_table.h"
#include "server/api/api.h"

#define PREFIX "/api/v1/"

static struct error *answer_report(struct request *request)
{
    const struct report *report = report_find(request->path + strlen(PREFIX));
    if (!report)
        return error_new(ERROR_NOT_FOUND, "there is no %s %s; " PREFIX "openapi.yaml lists the API",
                         request->method, request->path);

    struct error *err;
    struct options given;
    struct query_options options;
    if ((err = api_options(request, &report->options, OPTION_REPORT_FORMAT, &given)) ||
        (err = report_read(report, &given, &options)))
        return err;

    struct query query = request_query(request);
    if (!strcmp(options_text(&given, OPTION_REPORT_FORMAT), "json"))
        return report_json(&query, report, &options, api_reply(request, TABLE_JSON));

    SCOPED(result_table_deinit) struct result_table table = {0};
    if ((err = report_tabulate(&query, report, &options, &table)))
        return err;
    enum table_format format = (enum table_format)options_integer(&given, OPTION_REPORT_FORMAT);
    report_tell_notes(&table, &options, format, api_note, request);
    if (table.failure)
        reply_header(request, REPORT_FAILURE_HEADER, table.failure);
    result_table_write(&table, format, api_reply(request, format));
    return NULL;
}

const struct route report_routes[] = {
    {"GET", PREFIX "*", ACCESS_READ, .handle = answer_report},
    {"POST", PREFIX "*", ACCESS_READ, .handle = answer_report},
    {0},
};
