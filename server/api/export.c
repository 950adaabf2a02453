/* /api/v1/export: a selection as a file. /api/v1/pprof: the same in the manner of Go's servers. */
#include "base/containers/hash.h"
#include "query/export/formats.h"
#include "server/api/api.h"

#include <ctype.h>
#include <time.h>

/* Only what is safe in a file's name on any system, and in a header. */
static void append_word(struct buffer *name, struct text word)
{
    while (text_starts_with(word, ".") || text_starts_with(word, "-"))
        word = (struct text){word.data + 1, word.size - 1};
    word = text_truncate(word, 40);
    for (size_t i = 0; i < word.size; i++) {
        char c = word.data[i];
        buffer_append(name, isalnum((unsigned char)c) || c == '.' || c == '-' ? &c : "_", 1);
    }
    buffer_append_string(name, word.size ? "-" : "");
}

/* Such as "api-cpu-20260301T143000Z-3fa2c1.pb.gz". An import takes the name as its service, so two
 * exports that differ must not share one: the end is a hash of all that was asked. */
static struct error *name_file(struct request *request, const struct query_options *options,
                               const struct export_format *format)
{
    const struct selection *selection = &options->selection;
    struct buffer name = {.arena = request->arena};
    buffer_append_string(&name, "attachment; filename=");
    for (size_t i = 0; i < MIN(selection->matchers.count, 3); i++)
        if (selection->matchers.items[i].op == MATCHER_EQUAL)
            append_word(&name, selection->matchers.items[i].value);
    append_word(&name, selection->type.size ? selection->type : TEXT("profile"));

    char start[32];
    struct tm parts;
    time_t seconds = (selection->from != INT64_MIN ? selection->from : options->now) / SECOND;
    strftime(start, sizeof(start), "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &parts));
    uint64_t asked = hash_text(request->body).low;
    vector_each (parameter, &request->parameters) {
        asked = hash_bytes(parameter->name.data, parameter->name.size, asked).low;
        asked = hash_bytes(parameter->value.data, parameter->value.size, asked).low;
    }
    buffer_printf(&name, "%s-%06x%s", start, (unsigned)(asked & 0xffffff), format->extension);
    struct text header = buffer_text(&name);
    if (header.data)
        reply_header(request, "Content-Disposition", header.data);
    return buffer_error(&name);
}

static struct error *write_file(struct request *request, const struct options *given,
                                const struct query_options *options, struct summary *summary)
{
    struct error *err;
    const struct export_format *format;
    if ((err = export_format_find(given, &format)) || (err = name_file(request, options, format)))
        return err;
    struct sink *sink = reply_begin(request, 200, format->content_type);

    struct query query = request_query(request);
    bool symbolized = options_flag(given, OPTION_SYMBOLIZED);
    if ((err = export_write(&query, options, format, symbolized, sink, summary)))
        return err;
    vector_each (note, &summary->notes)
        api_note(request, *note);
    if (summary->hint)
        api_note(request, summary->hint);
    return NULL;
}

static struct error *answer_export(struct request *request)
{
    static const struct option_set accepted = {
        GROUP_SELECTION, {OPTION_SYMBOLIZED, OPTION_GRANULARITY, OPTION_RAW_NAMES}};
    struct error *err;
    struct options given;
    struct query_options options = query_options_default();
    struct summary summary;
    if ((err = api_options(request, &accepted, OPTION_EXPORT_FORMAT, &given)) ||
        (err = query_options_read(&given, &options)))
        return err;
    return write_file(request, &given, &options, &summary);
}

static struct error *answer_pprof(struct request *request)
{
    static const struct option_set accepted = {GROUP_SELECTION, {OPTION_SECONDS}};
    struct error *err;
    struct options given;
    struct query_options options = query_options_default();
    if ((err = request_options(request, &accepted, &given)) ||
        (err = query_options_read(&given, &options)) ||
        (err = options_add(&given, OPTION_EXPORT_FORMAT, TEXT("pprof"))))
        return err;
    if (options_given(&given, OPTION_SECONDS)) {
        if (options_given(&given, OPTION_FROM))
            return error_new(ERROR_USAGE, "give seconds or from, not both");
        int64_t end = options_given(&given, OPTION_TO) ? options.selection.to : options.now;
        int64_t length = options_integer(&given, OPTION_SECONDS) * SECOND;
        options.selection.from = saturating_add(end, -length);
    }

    struct summary summary;
    if ((err = write_file(request, &given, &options, &summary)) || !summary.empty)
        return err;
    /* pprof shows no notes, and its own complaint about an empty profile names no cause. */
    return error_new(ERROR_NOT_FOUND, "%s",
                     summary.notes.count ? *vector_last(&summary.notes) : "nothing matches");
}

/* pprof asks here about frames without names, and gives up on the whole profile if that fails.
 * The names that are known are in the profile already. */
static struct error *name_no_addresses(struct request *request)
{
    struct options given;
    struct error *err = request_options(request, &(struct option_set){0}, &given);
    if (!err)
        reply_begin(request, 200, "text/plain");
    return err;
}

/* `go tool pprof` prints the body of a refusal only if it comes like this. */
static void refuse_as_go_does(struct request *request, int status, const struct error *err)
{
    reply_header(request, "X-Go-Pprof", "1");
    sink_printf(reply_begin(request, status, "text/plain; charset=utf-8"), "%s\n", err->message);
}

const struct route export_routes[] = {
    {"GET", "/api/v1/export", ACCESS_READ, .handle = answer_export},
    {"POST", "/api/v1/export", ACCESS_READ, .handle = answer_export},
    {"GET", "/api/v1/pprof", ACCESS_READ, answer_pprof, .refuse = refuse_as_go_does},
    {"POST", "/api/v1/symbolz", ACCESS_READ, .handle = name_no_addresses},
    {0},
};
