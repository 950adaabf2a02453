#include "proto/import/importer.h"

#include "base/unicode.h"
#include "base/units.h"
#include "proto/compression/stream.h"
#include "proto/folded/folded.h"
#include "proto/import/foreign.h"
#include "proto/jfr/jfr.h"
#include "proto/otlp/otlp.h"
#include "proto/perf/perf.h"
#include "proto/pprof/keys.h"
#include "proto/pprof/pprof.h"
#include "proto/protobuf/wire.h"
#include "proto/speedscope/speedscope.h"
#include "proto/v8/v8.h"

#include <endian.h>
#include <sys/stat.h>

#define LENGTH_SIZE 4
#define SNIFFED_SIZE (4 * KIB)

/* How a file is divided. */
enum framing {
    FRAMING_NONE,
    FRAMING_LENGTHS, /* each request follows its length */
    FRAMING_JSON,    /* one object after another, on a line or on several */
    FRAMING_FOLDED,
    FRAMING_PERF,
    FRAMING_CHUNKS, /* JFR */
};

struct importer {
    struct arena arena; /* holds this struct */
    const struct origin *origin;
    size_t limit;
    enum framing framing;
    size_t requests, line; /* passed so far */
    size_t foreign;        /* JSON objects among them that are no OTLP profiles */
    int64_t written;       /* the time of the file's last change, or 0 */
    struct arena chunk_arena;
    struct jfr_reader *recording;
    bool is_within_chunk;
    struct stream stream;
};

/* Protobuf has a control character within its first bytes, and a text file does not. */
static bool is_text(struct text data)
{
    for (size_t i = 0; i < MIN(data.size, SNIFFED_SIZE); i++) {
        uint8_t byte = (uint8_t)data.data[i];
        if (byte < '\t' || (byte > '\r' && byte < '\033'))
            return false;
    }
    return true;
}

static bool is_json(struct text data)
{
    data = text_trim(without_byte_order_mark(data));
    if (!text_starts_with(data, "{") || !is_text(data))
        return false;
    /* PHP's folded stacks start with {main}. */
    data = text_trim((struct text){data.data + 1, data.size - 1});
    return text_starts_with(data, "\"") || text_starts_with(data, "}");
}

static struct error *choose_framing(struct importer *importer)
{
    struct stream *stream = &importer->stream;
    struct error *err = stream_fill(stream, STREAM_WINDOW);
    if (err)
        return err;
    struct text start = stream->ready;
    if (text_starts_with(start, "\xff\xfe") || text_starts_with(start, "\xfe\xff"))
        return error_new(ERROR_INVALID, "the file is UTF-16 text; save it as UTF-8");
    if ((err = foreign_by_start(start, is_text(start))))
        return err;
    if (jfr_has_magic(start)) {
        importer->framing = FRAMING_CHUNKS;
        if (!(importer->recording = jfr_reader_create(&importer->arena)))
            return arena_error(&importer->arena);
    } else if (start.size && (uint8_t)start.data[0] < 8 && !compression_by_magic(start)) {
        importer->framing = FRAMING_LENGTHS; /* in protobuf, that would be the field 0 */
    } else if (is_json(start)) {
        importer->framing = FRAMING_JSON;
        stream->ready = without_byte_order_mark(start);
    } else if (start.size && is_text(start)) {
        importer->framing = perf_is_script(start) ? FRAMING_PERF : FRAMING_FOLDED;
    }
    return NULL;
}

static int64_t time_of_writing(FILE *file)
{
    struct stat status;
    if (fstat(fileno(file), &status) || !S_ISREG(status.st_mode))
        return 0;
    int64_t time = saturate((__int128)status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec);
    /* Archives and builds that must be reproducible date their files in 1970 or 1980. */
    return time > BUILDER_EARLIEST_DATE ? time : 0;
}

struct error *importer_create(FILE *file, const struct origin *origin, size_t limit,
                              struct budget *budget, struct importer **result)
{
    struct arena arena = {.budget = budget};
    struct importer *importer = arena_array(&arena, 1, sizeof(*importer));
    *result = NULL;
    if (!importer)
        return arena_error(&arena);
    importer->arena = arena;
    importer->origin = origin;
    importer->limit = limit;
    importer->written = time_of_writing(file);
    importer->chunk_arena.budget = budget;
    struct error *err = stream_init(&importer->stream, file);
    if (err || (err = choose_framing(importer)))
        importer_destroy(importer);
    else
        *result = importer;
    return err;
}

void importer_destroy(struct importer *importer)
{
    if (!importer)
        return;
    stream_deinit(&importer->stream);
    arena_deinit(&importer->chunk_arena);
    struct arena arena = importer->arena;
    arena_deinit(&arena);
}

/* Each of the three readers leaves `out` empty at the end of the file. */
static struct error *read_rest(struct importer *importer, struct buffer *out)
{
    struct error *err = stream_read(&importer->stream, importer->limit + 1, out);
    return !err && out->size > importer->limit ? request_too_large(importer->limit, "") : err;
}

static struct error *read_after_length(struct importer *importer, struct buffer *out)
{
    struct stream *stream = &importer->stream;
    uint32_t size = 0;
    for (size_t skipped = 0; !size && skipped <= importer->limit; skipped += LENGTH_SIZE) {
        struct error *err = stream_fill(stream, LENGTH_SIZE);
        if (err || !stream->ready.size)
            return err;
        if (stream->ready.size < LENGTH_SIZE)
            return error_new(ERROR_INVALID, "the file is cut short within the request's length");
        memcpy(&size, stream->ready.data, LENGTH_SIZE);
        size = be32toh(size);
        stream_skip(stream, LENGTH_SIZE);
    }
    if (!size || size > importer->limit)
        return request_too_large(importer->limit, "");
    struct error *err = stream_read(stream, size, out);
    if (!err && out->size < size)
        return error_new(ERROR_INVALID, "the file is cut short: it has %zu of %u bytes", out->size,
                         size);
    return err;
}

/* Finds where a JSON object ends. Whether it is valid is for the parser to say. */
struct splitter {
    size_t depth, lines;
    bool in_string, escaped, ended;
};

static size_t split_json(struct splitter *splitter, struct text text)
{
    struct splitter state = *splitter;
    size_t at = 0;
    while (at < text.size && !state.ended) {
        char byte = text.data[at++];
        if (byte == '\n') {
            state.lines++;
            state.ended = state.in_string || !state.depth;
        } else if (state.in_string) {
            state.in_string = state.escaped || byte != '"';
            state.escaped = !state.escaped && byte == '\\';
        } else if (byte == '"') {
            state.in_string = true;
        } else if (byte == '{') {
            state.depth++;
        } else if (byte == '}') {
            state.ended = state.depth-- <= 1;
        }
    }
    *splitter = state;
    return at;
}

static struct error *skip_space(struct importer *importer)
{
    struct stream *stream = &importer->stream;
    for (size_t skipped = 0; skipped <= importer->limit; skipped++) {
        struct error *err = stream_fill(stream, 1);
        if (err || !stream->ready.size || text_trim((struct text){stream->ready.data, 1}).size)
            return err;
        importer->line += stream->ready.data[0] == '\n';
        stream_skip(stream, 1);
    }
    return request_too_large(importer->limit, "");
}

static struct error *read_json_object(struct importer *importer, struct buffer *out,
                                      size_t *first_line)
{
    struct stream *stream = &importer->stream;
    struct error *err = skip_space(importer);
    *first_line = importer->line + 1;
    struct splitter splitter = {0};
    while (!err && !splitter.ended && !(err = stream_fill(stream, 1)) && stream->ready.size) {
        err = stream_read(stream, split_json(&splitter, stream->ready), out);
        if (!err && out->size > importer->limit)
            err = request_too_large(importer->limit, "");
    }
    importer->line += splitter.lines;
    return err;
}

static bool contains(struct text text, const char *part)
{
    return memmem(text.data, text.size, part, strlen(part));
}

static struct error *decode_otlp(struct importer *importer, struct arena *arena,
                                 enum otlp_encoding encoding, struct text data, struct batch *batch)
{
    struct error *err = otlp_decode(arena, encoding, data, importer->limit, batch);
    if (err)
        return err;
    /* Unknown names are skipped, so any JSON object at all is an empty request. */
    importer->foreign += encoding == OTLP_JSON && !batch->profiles.count && contains(data, ":") &&
                         !contains(data, "\"resourceProfiles\"") &&
                         !contains(data, "\"resource_profiles\"") &&
                         !contains(data, "\"dictionary\"");
    return origin_apply(importer->origin, batch, 0);
}

static struct error *start_builder(struct importer *importer, struct arena *arena,
                                   struct batch *batch, struct builder *builder)
{
    struct error *err = batch_init(batch, arena);
    if (err)
        return err;
    builder_init(builder, batch, importer->origin, importer->limit);
    builder->written = importer->written;
    return builder_take_error(builder);
}

/* Spares a request the parsing that tells the other formats apart. */
static bool starts_as_otlp(struct text json)
{
    text_cut(&json, '"');
    return text_starts_with(json, "resource") || text_starts_with(json, "dictionary");
}

static struct error *decode_json(struct importer *importer, struct arena *arena, struct text data,
                                 struct batch *batch)
{
    if (starts_as_otlp(data))
        return decode_otlp(importer, arena, OTLP_JSON, data, batch);
    SCOPED(arena_deinit) struct arena scratch = {.budget = arena->budget};
    const struct json_node *root;
    struct error *err = json_read_document(&scratch, data, &root);
    if (err)
        return err;
    bool is_speedscope = speedscope_is_file(root);
    if (!is_speedscope && !v8_is_profile(root))
        return (err = foreign_by_members(root))
                   ? err
                   : decode_otlp(importer, arena, OTLP_JSON, data, batch);
    struct builder builder;
    if ((err = start_builder(importer, arena, batch, &builder)))
        return err;
    return is_speedscope ? speedscope_decode(&builder, root, "thread.name")
                         : v8_decode(&builder, root);
}

static struct error *decode_whole(struct importer *importer, struct arena *arena, struct text data,
                                  struct batch *batch)
{
    /* A pprof always has strings, and a request has no field with their number. */
    bool has_strings = false;
    struct wire wire = {.rest = data};
    for (struct text string; wire_next_of(&wire, PPROF_STRING, &string);)
        has_strings = true;
    if (wire.broken)
        return error_new(ERROR_INVALID, "the file is in no format that profstore reads (see "
                                        "profstore help import), or it is cut short");
    if (!has_strings)
        return decode_otlp(importer, arena, OTLP_PROTOBUF, data, batch);
    struct error *err = batch_init(batch, arena);
    return err ? err : pprof_decode(batch, data, importer->limit, importer->origin);
}

static struct error *decode(struct importer *importer, struct arena *arena, struct text data,
                            struct batch *batch)
{
    if (importer->framing == FRAMING_JSON)
        return decode_json(importer, arena, data, batch);

    enum compression compression = compression_by_magic(data);
    struct text plain;
    struct error *err = compression_inflate(arena, compression, data, importer->limit, &plain);
    if (err)
        return err;
    if (is_json(plain))
        err = decode_json(importer, arena, plain, batch);
    else if (importer->framing == FRAMING_LENGTHS)
        err = decode_otlp(importer, arena, OTLP_PROTOBUF, plain, batch);
    else
        err = decode_whole(importer, arena, plain, batch);
    if (compression)
        arena_release(arena, (void *)plain.data, plain.size);
    return err;
}

struct line_source {
    struct importer *importer;
    struct buffer lines;
};

static struct error *next_lines(void *context, struct text *lines)
{
    struct line_source *source = context;
    struct stream *stream = &source->importer->stream;
    source->lines.size = 0;
    struct error *err = NULL;
    for (const char *end = NULL; !end && !err;) {
        if ((err = stream_fill(stream, STREAM_WINDOW)) || !stream->ready.size)
            break;
        struct text ready = stream->ready;
        if (!(end = memrchr(ready.data, '\n', ready.size)))
            end = memrchr(ready.data, '\r', ready.size);
        err =
            stream_read(stream, end ? (size_t)(end - ready.data) + 1 : ready.size, &source->lines);
        if (!err && !end && source->lines.size > source->importer->limit)
            err = request_too_large(source->importer->limit, "");
    }
    *lines = (struct text){source->lines.data, source->lines.size};
    return err;
}

/* Having no samples is the end of the file, or a file of blank lines and comments. */
static struct error *read_text(struct importer *importer, struct arena *arena, struct batch *batch,
                               bool *found)
{
    struct line_source source = {importer, {.arena = arena}};
    struct lines lines = {.next = next_lines, .context = &source};
    struct builder builder;
    struct error *err = start_builder(importer, arena, batch, &builder);
    if (!err && importer->framing == FRAMING_PERF)
        err = error_wrap(perf_read(&builder, lines), "read as the output of perf script");
    else if (!err)
        err = error_wrap(
            folded_read(batch, lines, importer->limit, importer->origin),
            "read as folded stacks, since it does not start as JSON or perf script does");
    arena_release(arena, source.lines.data, source.lines.capacity);
    *found = !err && batch->profiles.count && batch->profiles.items[0].samples.count;
    return err;
}

/* Opens none at the end of the file. */
static struct error *open_chunk(struct importer *importer)
{
    struct stream *stream = &importer->stream;
    size_t size;
    arena_deinit(&importer->chunk_arena);
    struct error *err = stream_fill(stream, JFR_HEADER_SIZE);
    if (err || !stream->ready.size)
        return err;
    importer->requests++;
    if ((err = jfr_chunk_size(stream->ready, &size)))
        return err;
    if (size / JFR_CHUNK_LIMIT_FACTOR > importer->limit)
        return error_new(ERROR_TOO_LARGE,
                         "it has %s, and a chunk may be %d times --max-request-size",
                         format_size((int64_t)size).text, JFR_CHUNK_LIMIT_FACTOR);
    struct buffer data = {.arena = &importer->chunk_arena, .capacity = size};
    if (!(data.data = arena_alloc(data.arena, ++data.capacity)))
        return arena_error(data.arena);
    if ((err = stream_read(stream, size, &data)))
        return err;
    if (data.size < size)
        return error_new(ERROR_INVALID, "the recording is cut short: it has %zu of %zu bytes",
                         data.size, size);
    importer->is_within_chunk = true;
    return jfr_open(importer->recording, data.arena, (struct text){data.data, size});
}

static struct error *read_recording(struct importer *importer, struct arena *arena,
                                    struct batch *batch, bool *found)
{
    struct error *err = importer->is_within_chunk ? NULL : open_chunk(importer);
    struct builder builder;
    *found = !err && importer->is_within_chunk;
    if (*found && !(err = start_builder(importer, arena, batch, &builder)))
        err = jfr_read(importer->recording, &builder, &importer->is_within_chunk);
    return importer->requests > 1 ? error_wrap(err, "chunk %zu", importer->requests) : err;
}

struct error *importer_next(struct importer *importer, struct arena *arena, struct batch *batch,
                            bool *found)
{
    if (importer->framing == FRAMING_FOLDED || importer->framing == FRAMING_PERF)
        return read_text(importer, arena, batch, found);
    if (importer->framing == FRAMING_CHUNKS)
        return read_recording(importer, arena, batch, found);

    struct buffer data = {.arena = arena};
    size_t line = 0;
    struct error *err;
    if (importer->framing == FRAMING_LENGTHS)
        err = read_after_length(importer, &data);
    else if (importer->framing == FRAMING_JSON)
        err = read_json_object(importer, &data, &line);
    else
        err = read_rest(importer, &data);

    *found = !err && data.size;
    if (*found)
        err = decode(importer, arena, (struct text){data.data, data.size}, batch);
    else if (!err && importer->foreign && importer->foreign == importer->requests)
        return error_new(
            ERROR_INVALID,
            "the file is JSON, but not OTLP profiles, a V8 profile or a speedscope file");
    arena_release(arena, data.data, data.capacity);
    importer->requests += *found || err;

    if (importer->framing == FRAMING_LENGTHS)
        return error_wrap(err, "request %zu", importer->requests);
    return line > 1 ? error_wrap(err, "the request on line %zu", line) : err;
}
