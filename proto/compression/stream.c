#include "proto/compression/stream.h"

#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

static struct error *read_input(struct stream *stream)
{
    if (stream->unread.size || feof(stream->file))
        return NULL;
    size_t size = fread(stream->input, 1, sizeof(stream->input), stream->file);
    stream->unread = (struct text){stream->input, size};
    return ferror(stream->file) ? error_from_errno("cannot read") : NULL;
}

struct error *stream_init(struct stream *stream, FILE *file)
{
    stream->file = file;
    stream->ready.data = stream->output;
    struct error *err = read_input(stream);
    if (err)
        return err;
    enum compression compression = compression_by_magic(stream->unread);
    bool ok;
    if (compression == COMPRESSION_GZIP)
        ok = inflateInit2(&stream->gzip, GZIP_WINDOW_BITS) == Z_OK;
    else if (compression == COMPRESSION_ZSTD)
        ok = (stream->zstd = ZSTD_createDStream());
    else if (compression == COMPRESSION_LZ4)
        ok = !LZ4F_isError(LZ4F_createDecompressionContext(&stream->lz4, LZ4F_VERSION));
    else
        return NULL;
    if (!ok)
        return error_no_memory();
    stream->compression = compression;
    return NULL;
}

void stream_deinit(struct stream *stream)
{
    if (stream->compression == COMPRESSION_GZIP)
        inflateEnd(&stream->gzip);
    ZSTD_freeDStream(stream->zstd);
    LZ4F_freeDecompressionContext(stream->lz4);
}

static struct error *step_gzip(struct stream *stream, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    z_stream *gzip = &stream->gzip;
    gzip->next_in = (Bytef *)in->src;
    gzip->avail_in = (uInt)in->size;
    gzip->next_out = out->dst;
    gzip->avail_out = (uInt)out->size;
    int status = inflate(gzip, Z_NO_FLUSH);
    in->pos = in->size - gzip->avail_in;
    out->pos = out->size - gzip->avail_out;
    stream->is_within_member = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        status = inflateReset(gzip);
    if (status == Z_MEM_ERROR)
        return error_no_memory();
    if (status != Z_OK && status != Z_BUF_ERROR)
        return error_new(ERROR_INVALID, "the gzip data is corrupt: %s", gzip->msg);
    return NULL;
}

static struct error *step_zstd(struct stream *stream, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    size_t status = ZSTD_decompressStream(stream->zstd, out, in);
    stream->is_within_member = status;
    if (ZSTD_isError(status))
        return error_new(ERROR_INVALID, "cannot inflate the zstd data: %s",
                         ZSTD_getErrorName(status));
    return NULL;
}

static struct error *step_lz4(struct stream *stream, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    in->pos = in->size;
    out->pos = out->size;
    size_t status = LZ4F_decompress(stream->lz4, out->dst, &out->pos, in->src, &in->pos, NULL);
    stream->is_within_member = status;
    if (LZ4F_isError(status))
        return error_new(ERROR_INVALID, "cannot inflate the lz4 data: %s",
                         LZ4F_getErrorName(status));
    return NULL;
}

struct error *stream_fill(struct stream *stream, size_t size)
{
    if (stream->ready.size >= size)
        return NULL;
    stream->ready.data = memmove(stream->output, stream->ready.data, stream->ready.size);
    while (stream->ready.size < size) {
        struct error *err = read_input(stream);
        if (err || (!stream->unread.size && !stream->is_within_member))
            return err;

        /* zstd's buffers suit every case. */
        ZSTD_inBuffer in = {stream->unread.data, stream->unread.size, 0};
        ZSTD_outBuffer out = {stream->output + stream->ready.size,
                              sizeof(stream->output) - stream->ready.size, 0};
        if (stream->compression == COMPRESSION_GZIP)
            err = step_gzip(stream, &in, &out);
        else if (stream->compression == COMPRESSION_ZSTD)
            err = step_zstd(stream, &in, &out);
        else if (stream->compression == COMPRESSION_LZ4)
            err = step_lz4(stream, &in, &out);
        else
            memcpy(out.dst, in.src, in.pos = out.pos = MIN(in.size, out.size));
        if (err)
            return err;
        if (!in.size && !out.pos && stream->is_within_member)
            return error_new(ERROR_INVALID, "the compressed file is cut short");
        stream->unread = (struct text){stream->unread.data + in.pos, in.size - in.pos};
        stream->ready.size += out.pos;
    }
    return NULL;
}

struct error *stream_read(struct stream *stream, size_t size, struct buffer *out)
{
    while (size && !out->failed) {
        struct error *err = stream_fill(stream, 1);
        size_t taken = MIN(size, stream->ready.size);
        if (err || !taken)
            return err;
        buffer_append(out, stream->ready.data, taken);
        stream_skip(stream, taken);
        size -= taken;
    }
    return buffer_error(out);
}
