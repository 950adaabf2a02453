#include "query/export/formats.h"

#include "proto/compression/compression.h"
#include "proto/otlp/otlp.h"
#include "proto/pprof/pprof.h"

#include <endian.h>

enum {
    EXPORT_OTLP,
    EXPORT_OTLP_JSON,
    EXPORT_PPROF,
    EXPORT_FOLDED,
};

static const struct export_format export_formats[] = {
    [EXPORT_OTLP] = {"otlp", "application/octet-stream", ".otlp", true},
    [EXPORT_OTLP_JSON] = {"otlp-json", "application/x-ndjson", ".jsonl", false},
    [EXPORT_PPROF] = {"pprof", "application/octet-stream", ".pb.gz", true},
    [EXPORT_FOLDED] = {"folded", "text/plain; charset=utf-8", ".folded", false},
};

struct error *export_format_find(const struct options *options, const struct export_format **format)
{
    *format = &export_formats[options_integer(options, OPTION_EXPORT_FORMAT)];
    if (options_given(options, OPTION_EXPORT_FORMAT))
        return NULL;
    return error_new(ERROR_USAGE, "choose a --format: %s",
                     option_table[OPTION_EXPORT_FORMAT].argument);
}

static struct error *failure_of(const struct sink *sink)
{
    return sink->error ? error_copy(sink->error) : NULL;
}

static struct error *write_framed(void *sink, struct batch *batch)
{
    struct text request;
    struct error *err = otlp_encode(batch->arena, OTLP_PROTOBUF, batch, &request);
    if (err)
        return err;
    sink_write(sink, &(uint32_t){htobe32((uint32_t)request.size)}, sizeof(uint32_t));
    sink_text(sink, request);
    return failure_of(sink);
}

static struct error *write_line(void *sink, struct batch *batch)
{
    struct text request;
    struct error *err = otlp_encode(batch->arena, OTLP_JSON, batch, &request);
    if (err)
        return err;
    sink_text(sink, request);
    sink_string(sink, "\n");
    return failure_of(sink);
}

static struct error *write_pprof(const struct query *query, const struct query_options *options,
                                 struct sink *sink, struct summary *summary)
{
    struct batch batch;
    struct text plain, compressed;
    struct error *err;
    if ((err = query_merge(query, options, &batch, summary)) ||
        (err = pprof_encode(query->arena, &batch, &plain)) ||
        (err = compression_gzip(query->arena, plain, &compressed)))
        return err;
    sink_text(sink, compressed);
    return failure_of(sink);
}

struct error *export_write(const struct query *query, const struct query_options *options,
                           const struct export_format *format, bool symbolized, struct sink *sink,
                           struct summary *summary)
{
    switch (format - export_formats) {
    case EXPORT_OTLP:
        return query_export(query, options, symbolized, write_framed, sink, summary);
    case EXPORT_OTLP_JSON:
        return query_export(query, options, symbolized, write_line, sink, summary);
    case EXPORT_PPROF:
        return write_pprof(query, options, sink, summary);
    default:
        return query_folded(query, options, sink, summary);
    }
}
