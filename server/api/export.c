/* /api/v1/export: a selection as a file. By default it is pprof, so `go tool pprof URL` works. */
#include "query/formats.h"
#include "server/api/api.h"
#include "server/engine.h"

static struct error *read_options(struct request *request, struct options *given,
                                  struct query_options *options)
{
    static const struct option_set accepted = {
        GROUP_SELECTION,
        {OPTION_EXPORT_FORMAT, OPTION_SYMBOLIZED, OPTION_GRANULARITY, OPTION_RAW_NAMES}};
    struct error *err;
    if ((err = api_options(request, &accepted, OPTION_SECONDS, given)) ||
        (err = query_options_read(given, options)))
        return err;
    if (options_given(given, OPTION_SECONDS)) {
        if (options_given(given, OPTION_FROM))
            return error_new(ERROR_USAGE, "give seconds or from, not both");
        int64_t end = options_given(given, OPTION_TO) ? options->selection.to : options->now;
        int64_t length = options_integer(given, OPTION_SECONDS) * SECOND;
        options->selection.from = saturating_add(end, -length);
    }
    if (options_given(given, OPTION_EXPORT_FORMAT))
        return NULL;
    return options_add(given, OPTION_EXPORT_FORMAT, TEXT("pprof"));
}

static struct error *export_selection(struct request *request)
{
    struct error *err;
    struct options given;
    struct query_options options = query_options_default();
    const struct export_format *format;
    if ((err = read_options(request, &given, &options)) ||
        (err = export_format_find(&given, &format)))
        return err;

    char disposition[64];
    snprintf(disposition, sizeof(disposition), "attachment; filename=profile%s", format->extension);
    struct sink *sink = reply_begin(request, 200, format->content_type);
    reply_header(request, "Content-Disposition", disposition);

    struct query query = request_query(request);
    struct summary summary;
    if ((err = export_write(&query, &options, format, options_flag(&given, OPTION_SYMBOLIZED), sink,
                            &summary)))
        return err;
    vector_each (note, &summary.notes)
        api_note(request, *note);
    return NULL;
}

const struct route export_routes[] = {
    {"GET", "/api/v1/export", ACCESS_READ, .handle = export_selection},
    {"POST", "/api/v1/export", ACCESS_READ, .handle = export_selection},
    {0},
};
