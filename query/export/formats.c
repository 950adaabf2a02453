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

/* The pprof is complete before it is sent, so that the store's snapshot waits for no client. */
struct pprof_file {
    struct arena arena;
    struct pprof_encoder *encoder;
    struct spool spool;
};

static void pprof_file_deinit(struct pprof_file *file)
{
    spool_deinit(&file->spool);
    arena_deinit(&file->arena);
}

/* A gzip file may have several members, which read as one. */
static struct error *add_member(struct pprof_file *file, struct arena *arena, struct text plain)
{
    struct text compressed;
    struct error *err = compression_gzip(arena, plain, &compressed);
    if (err)
        return err;
    buffer_append_text(&file->spool.tail, compressed);
    return spool_settle(&file->spool);
}

static struct error *add_batch(void *context, struct batch *batch, bool is_last)
{
    struct pprof_file *file = context;
    struct text plain;
    struct error *err = pprof_encoder_add(file->encoder, batch, is_last, batch->arena, &plain);
    return err ? err : add_member(file, batch->arena, plain);
}

static struct error *write_pprof(const struct query *query, const struct query_options *options,
                                 struct sink *sink, struct summary *summary)
{
    struct spool_options spooling = engine_spool_options(query->engine);
    SCOPED(pprof_file_deinit) struct pprof_file file = {.arena.budget = spooling.budget};
    spool_init(&file.spool, spooling);
    struct error *err;
    if ((err = pprof_encoder_create(&file.arena, &file.encoder)) ||
        (err = query_merge(query, options, add_batch, &file, summary)))
        return err;
    for (uint64_t at = 0, end = spool_size(&file.spool); !err && at < end;) {
        char bytes[64 * KIB];
        size_t size = MIN(end - at, sizeof(bytes));
        if ((err = spool_read(&file.spool, at, bytes, size)))
            return err;
        sink_write(sink, bytes, size);
        err = failure_of(sink);
        at += size;
    }
    return err;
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
