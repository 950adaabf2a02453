#include "bench/common/encoding.h"

#include "bench/common/tool.h"

#include <endian.h>
#include <libdeflate.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <zstd.h>

/* The defaults of the Collector's libraries. */
#define DEFLATE_LEVEL 6
#define ZSTD_LEVEL 3
#define SNAPPY_CHUNK (64 * KIB)

/* Room for `size` more bytes. The caller adds those that it used to `out->size`. */
static char *room(struct buffer *out, size_t size)
{
    char *start = buffer_extend(out, size);
    need_memory(start);
    out->size -= size;
    return start;
}

static void copy(struct text plain, struct buffer *out)
{
    buffer_append_text(out, plain);
}

static void deflate_as(__typeof__(libdeflate_gzip_compress) *format, struct text plain,
                       struct buffer *out)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(DEFLATE_LEVEL);
    need_memory(compressor);
    size_t bound = libdeflate_gzip_compress_bound(compressor, plain.size);
    char *start = room(out, bound);
    out->size += format(compressor, plain.data, plain.size, start, bound);
    libdeflate_free_compressor(compressor);
}

static void gzip(struct text plain, struct buffer *out)
{
    deflate_as(libdeflate_gzip_compress, plain, out);
}

static void zlib(struct text plain, struct buffer *out)
{
    deflate_as(libdeflate_zlib_compress, plain, out);
}

static void zstd(struct text plain, struct buffer *out)
{
    size_t bound = ZSTD_compressBound(plain.size);
    size_t size = ZSTD_compress(room(out, bound), bound, plain.data, plain.size, ZSTD_LEVEL);
    need_memory(!ZSTD_isError(size));
    out->size += size;
}

static void lz4(struct text plain, struct buffer *out)
{
    size_t bound = LZ4F_compressFrameBound(plain.size, NULL);
    size_t size = LZ4F_compressFrame(room(out, bound), bound, plain.data, plain.size, NULL);
    need_memory(!LZ4F_isError(size));
    out->size += size;
}

static uint32_t snappy_checksum(struct text chunk)
{
    static uint32_t table[256]; /* CRC-32C */
    for (uint32_t byte = 0; !table[255]; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
        table[byte] = crc;
    }
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < chunk.size; i++)
        crc = table[(crc ^ (uint8_t)chunk.data[i]) & 255] ^ crc >> 8;
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xa282ead8;
}

/* The framing format, which the library does not write. */
static void snappy(struct text plain, struct buffer *out)
{
    buffer_append_text(out, TEXT("\xff\x06\0\0sNaPpY"));
    for (size_t at = 0; at < plain.size; at += SNAPPY_CHUNK) {
        struct text chunk = {plain.data + at, MIN(plain.size - at, SNAPPY_CHUNK)};
        uint32_t header[2];
        size_t size = snappy_max_compressed_length(chunk.size);
        char *start = room(out, sizeof(header) + size);
        snappy_compress(chunk.data, chunk.size, start + sizeof(header), &size);
        header[0] = htole32((size + sizeof(header[1])) << 8); /* type 0, then 3 bytes of length */
        header[1] = htole32(snappy_checksum(chunk));
        memcpy(start, header, sizeof(header));
        out->size += sizeof(header) + size;
    }
}

static const struct encoding encodings[] = {
    {"none", "", copy},
    {"gzip", "gzip", gzip},
    {"deflate", "deflate", zlib},
    {"zstd", "zstd", zstd},
    {"snappy", "x-snappy-framed", snappy},
    {"lz4", "lz4", lz4},
};

const struct encoding *encoding_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(encodings); i++)
        if (!strcmp(name, encodings[i].name))
            return &encodings[i];
    fail_usage("there is no encoding \"%s\": choose " ENCODING_NAMES, name);
}

struct text encoding_apply(const struct encoding *encoding, struct text plain, struct buffer *out)
{
    out->size = 0;
    encoding->compress(plain, out);
    need_memory(!out->failed);
    return (struct text){out->data, out->size};
}
