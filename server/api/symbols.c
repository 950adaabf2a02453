/* /api/v1/symbols: uploads of debug files, and the list of those that are missing. */
#include "control/endpoints.h"
#include "control/missing_symbols.h"
#include "query/output/result_table.h"
#include "server/api/api.h"
#include "server/services/service.h"
#include "symbols/symbolizer.h"

#include <stdlib.h>

static struct error *upload(struct request *request)
{
    struct error *err;
    if (request_has_type(request, "multipart/form-data") ||
        request_header(request, "Content-Encoding"))
        return error_new(ERROR_UNSUPPORTED,
                         "send the ELF file itself as the body, as curl --data-binary @FILE does");
    struct symbols_added added;
    if ((err = symbolizer_add(service_state(request->server, &symbols_service),
                              fileno(request->body_file), &added))) {
        if (err->code == ERROR_UNSUPPORTED)
            err->code = ERROR_INVALID; /* the body is at fault, and not its encoding */
        return err;
    }
    SCOPED(json_deinit) struct json json;
    json_init(&json, api_reply(request, TABLE_JSON));
    json_begin_object(&json);
    json_key(&json, "build_id"), json_string(&json, build_ids_first(&added.summary.ids));
    json_key(&json, "symbols"), json_string(&json, symbol_quality_name(added.summary.quality));
    json_key(&json, "known"), json_bool(&json, added.known);
    json_key(&json, "named"), json_integer(&json, added.named);
    json_end_object(&json);
    return NULL;
}

/* How the caller's command line reaches this store. On the same machine, --db needs no token. */
static struct store_address address_for(struct request *request)
{
    const char *host = request_header(request, "Host");
    struct text port;
    if (host && !(host_is_loopback(address_split(text_of(host), &port)) &&
                  host_is_loopback(text_of(request->peer)))) {
        bool secure = text_starts_with(text_of(request->server->http_url), "https:") ||
                      text_is(text_of(request_header(request, "X-Forwarded-Proto")), "https");
        return (struct store_address){
            "--server", arena_printf(request->arena, "http%s://%s", secure ? "s" : "", host)};
    }
    SCOPED(free_pointer) char *path = realpath(request->server->path, NULL);
    return (struct store_address){"--db",
                                  path ? text_copy(request->arena, text_of(path)).data : NULL};
}

static struct error *list_missing(struct request *request)
{
    struct error *err;
    const struct report *report = missing_symbols_report();
    struct query query = request_query(request);
    struct options given;
    struct query_options options;
    struct reader *reader;
    struct missing_symbols missing;
    if ((err = api_options(request, &report->options, OPTION_REPORT_FORMAT, &given)) ||
        (err = report_read(report, &given, &options)) || (err = request_reader(request, &reader)) ||
        (err = missing_symbols_find(&query, &options, reader, address_for(request), &missing)))
        return err;

    SCOPED(table_deinit) struct table table = {0};
    if (strcmp(options_text(&given, OPTION_REPORT_FORMAT), "json") != 0) {
        enum table_format format = options_integer(&given, OPTION_REPORT_FORMAT);
        vector_each (note, &missing.binaries.summary.notes)
            api_note(request, *note);
        table_init(&table, api_reply(request, format), format);
        missing_symbols_write(&missing, &table);
        return NULL;
    }
    SCOPED(json_deinit) struct json json;
    json_init(&json, api_reply(request, TABLE_JSON));
    json_begin_object(&json);
    summary_write_members(&missing.binaries.summary, NULL, &json);
    json_key(&json, "rows");
    table_init_nested(&table, &json);
    missing_symbols_write(&missing, &table);
    json_end_object(&json);
    return NULL;
}

const struct route symbols_routes[] = {
    {"GET", MISSING_SYMBOLS_PATH, ACCESS_READ, .handle = list_missing},
    {"POST", "/api/v1/symbols", ACCESS_ADMIN, .handle = upload,
     .max_body_option = OPTION_SYMBOL_MAX_SIZE, .body_to_file = true},
    {0},
};
