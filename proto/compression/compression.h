/* The compressions that senders and files use. */
#pragma once

#include "base/text.h"

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
    COMPRESSION_ZLIB, /* "deflate" in HTTP and gRPC */
    COMPRESSION_ZSTD,
    COMPRESSION_SNAPPY, /* a block or framed: senders use the one name for both */
    COMPRESSION_LZ4,
};

/* From a Content-Encoding or a grpc-encoding; empty is none. ERROR_UNSUPPORTED if it is unknown. */
MUST_CHECK struct error *compression_by_name(struct text name, enum compression *compression);
/* From the first bytes. No protobuf request or JSON text starts like any of them. A snappy block
 * has no magic number, and gives COMPRESSION_NONE. */
enum compression compression_by_magic(struct text data);

/* ERROR_TOO_LARGE, naming the limit, once the result would pass `limit` bytes. The result is `data`
 * itself for COMPRESSION_NONE, and else an allocation of exactly its size, for arena_release. */
MUST_CHECK struct error *compression_inflate(struct arena *arena, enum compression compression,
                                             struct text data, size_t limit, struct text *plain);
MUST_CHECK struct error *compression_gzip(struct arena *arena, struct text plain,
                                          struct text *compressed);
MUST_CHECK struct error *compression_zstd(struct arena *arena, struct text plain, int level,
                                          struct text *compressed);

/* The ERROR_TOO_LARGE for a request past `limit` bytes. `when` is "" or such as " once inflated".
 */
MUST_CHECK struct error *request_too_large(size_t limit, const char *when);
