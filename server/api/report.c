/* /api/v1/NAME for each of the engine's reports. */
#include "query/report.h"
#include "server/api/parameters.h"
#include "server/engine.h"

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
    if (!strcmp(options_text(&given, OPTION_REPORT_FORMAT), "csv"))
        return report_csv(&query, report, &options,
                          reply_begin(request, 200, "text/csv; charset=utf-8"));
    return report_json(&query, report, &options, reply_begin(request, 200, "application/json"));
}

const struct route report_routes[] = {
    {"GET", PREFIX "*", ACCESS_READ, .handle = answer_report},
    {"POST", PREFIX "*", ACCESS_READ, .handle = answer_report},
    {0},
};
