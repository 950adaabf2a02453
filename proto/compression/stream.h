/* The bytes of a file, inflated on the way if it is gzip, zstd or lz4. */
#pragma once

#include "base/buffer.h"
#include "proto/compression/compression.h"

#include <lz4frame.h>
#include <stdio.h>
#include <zlib.h>
#include <zstd.h>

#define STREAM_WINDOW (64 * KIB)

struct stream {
    struct text ready; /* inflated, and not yet taken */

    FILE *file;
    enum compression compression;
    z_stream gzip;
    ZSTD_DStream *zstd;
    LZ4F_dctx *lz4;
    struct text unread; /* of `input` */
    bool is_within_member;
    char input[STREAM_WINDOW], output[STREAM_WINDOW];
};

/* `stream` is zeroed, and needs stream_deinit even after a failure. */
MUST_CHECK struct error *stream_init(struct stream *stream, FILE *file);
void stream_deinit(struct stream *stream);

/* Makes at least `size` bytes ready, or all that are left. `size` is at most STREAM_WINDOW. */
MUST_CHECK struct error *stream_fill(struct stream *stream, size_t size);

/* Drops bytes that are ready. */
static inline void stream_skip(struct stream *stream, size_t size)
{
    stream->ready = (struct text){stream->ready.data + size, stream->ready.size - size};
}

/* Appends the next `size` bytes, or all that are left. */
MUST_CHECK struct error *stream_read(struct stream *stream, size_t size, struct buffer *out);
