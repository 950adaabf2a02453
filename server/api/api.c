#include "server/api/api.h"

#include "server/api/progress.h"
#include "server/services/engine.h"

#include <microhttpd.h>

#define FORM "application/x-www-form-urlencoded"

/* A terminated copy, whose `data` is NULL on failure. */
static struct text unescape(struct arena *arena, struct text escaped)
{
    char *copy = (char *)text_copy(arena, escaped).data;
    for (char *plus = copy; plus && (plus = strchr(plus, '+'));)
        *plus = ' ';
    return (struct text){copy, copy ? MHD_http_unescape(copy) : 0};
}

static struct error *read_form(struct request *request)
{
    if (request->body.size && !request_has_type(request, FORM))
        return error_new(ERROR_UNSUPPORTED, "parameters in the body must be sent as " FORM);
    for (struct text rest = request->body; rest.size;) {
        struct text value = text_cut(&rest, '&');
        if (!value.size)
            continue;
        struct field field = {.name = unescape(request->arena, text_cut(&value, '='))};
        field.value = unescape(request->arena, value);
        if (!field.name.data || !field.value.data ||
            !vector_push(request->arena, &request->parameters, field))
            return arena_error(request->arena);
    }
    return NULL;
}

struct error *api_options(struct request *request, const struct option_set *accepted,
                          enum option_id extra, struct options *options)
{
    struct error *err;
    if ((err = read_form(request)))
        return err;

    struct option_set *all = arena_copy(request->arena, accepted, sizeof(*all));
    if (!all)
        return arena_error(request->arena);
    size_t count = 0;
    while (all->ids[count] != OPTION_NONE)
        count++;
    assert(count + 1 < ARRAY_SIZE(all->ids));
    all->ids[count] = extra;
    return request_options(request, all, options);
}

struct sink *api_reply(struct request *request, enum table_format format)
{
    static const char *const content_types[] = {
        [TABLE_ALIGNED] = "text/plain; charset=utf-8",
        [TABLE_CSV] = "text/csv; charset=utf-8",
        [TABLE_JSON] = "application/json",
    };
    return reply_begin(request, 200, content_types[format]);
}

void api_note(void *request, const char *note)
{
    reply_header(request, "Profstore-Note", note);
}

void api_note_estimate(struct request *request, const struct summary *summary)
{
    if (summary->margin > 0 || summary->history)
        vector_each (note, &summary->notes)
            api_note(request, *note);
}

static bool proceed(void *context, const char *what, uint64_t count)
{
    progress_note(context, what, count);
    return !((struct request *)context)->cancelled;
}

struct query request_query(struct request *request)
{
    progress_note(request, NULL, 0);
    return (struct query){server_engine(request->server),
                          request->arena,
                          proceed,
                          request,
                          source_finder_for(request->server->options, &request->cancelled),
                          .verdicts = server_verdicts(request->server)};
}

struct sql_limits request_sql_limits(struct request *request)
{
    const struct options *settings = request->server->options;
    return (struct sql_limits){
        .timeout = options_integer(settings, OPTION_SQL_TIMEOUT),
        .max_rows = (size_t)options_integer(settings, OPTION_SQL_MAX_ROWS),
        .budget = request->server->query_budget,
        .cancelled = &request->cancelled,
    };
}
