#include "proto/compression/compression.h"

#include "proto/compression/zstd_contexts.h"

#include <endian.h>
#include <isa-l/crc.h>
#include <libdeflate.h>
#include <limits.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <strings.h>
#include <zstd_errors.h>

#define SNAPPY_MAGIC "\xff\x06\0\0sNaPpY"
#define GZIP_LEVEL 3

enum outcome {
    INFLATED,
    NO_ROOM,
    CORRUPT,
    NO_MEMORY,
};

/* Where one attempt puts its result. With all of it at hand, a codec needs no window of its own. */
struct room {
    char *data;
    size_t size, capacity;
};

static bool has_prefix(struct text data, struct text prefix)
{
    return data.size >= prefix.size && !memcmp(data.data, prefix.data, prefix.size);
}

static void skip(struct text *data, size_t size)
{
    *data = (struct text){data->data + size, data->size - size};
}

static uint32_t little_endian(const char *data)
{
    uint32_t number;
    memcpy(&number, data, sizeof(number));
    return le32toh(number);
}

static enum outcome inflate_members(struct text data, struct room *room,
                                    __typeof__(libdeflate_gzip_decompress_ex) *inflate)
{
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    if (!state)
        return NO_MEMORY;
    enum libdeflate_result result;
    do {
        size_t read = 0, written = 0;
        result = inflate(state, data.data, data.size, room->data + room->size,
                         room->capacity - room->size, &read, &written);
        skip(&data, read);
        room->size += written;
    } while (result == LIBDEFLATE_SUCCESS && data.size);
    libdeflate_free_decompressor(state);
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE)
        return NO_ROOM;
    return result == LIBDEFLATE_SUCCESS ? INFLATED : CORRUPT;
}

static enum outcome inflate_gzip(struct text data, struct room *room)
{
    return inflate_members(data, room, libdeflate_gzip_decompress_ex);
}

static enum outcome inflate_zlib(struct text data, struct room *room)
{
    return inflate_members(data, room, libdeflate_zlib_decompress_ex);
}

static enum outcome inflate_zstd(struct text data, struct room *room)
{
    ZSTD_DCtx *context = zstd_take_inflater();
    if (!context)
        return NO_MEMORY;
    size_t result = ZSTD_decompressDCtx(context, room->data, room->capacity, data.data, data.size);
    zstd_return_inflater(context);
    switch (ZSTD_getErrorCode(result)) {
    case ZSTD_error_no_error:
        room->size = result;
        return INFLATED;
    case ZSTD_error_dstSize_tooSmall:
        return NO_ROOM;
    case ZSTD_error_memory_allocation:
        return NO_MEMORY;
    default:
        return CORRUPT;
    }
}

static enum outcome inflate_snappy_block(struct text data, struct room *room)
{
    size_t size = room->capacity - room->size;
    snappy_status status = snappy_uncompress(data.data, data.size, room->data + room->size, &size);
    if (status == SNAPPY_OK) {
        room->size += size;
        return INFLATED;
    }
    /* Even random bytes parse as a size, so it is checked: snappy inflates 3 bytes to at most 64.
     */
    bool is_possible = status == SNAPPY_BUFFER_TOO_SMALL &&
                       snappy_uncompressed_length(data.data, data.size, &size) == SNAPPY_OK &&
                       size / 22 <= data.size;
    return is_possible ? NO_ROOM : CORRUPT;
}

static enum outcome copy_plain(struct text data, struct room *room)
{
    if (data.size > room->capacity - room->size)
        return NO_ROOM;
    memcpy(room->data + room->size, data.data, data.size);
    room->size += data.size;
    return INFLATED;
}

static enum outcome inflate_snappy_chunk(struct text chunk, bool compressed, struct room *room)
{
    if (chunk.size < 4)
        return CORRUPT;
    uint32_t masked = little_endian(chunk.data);
    skip(&chunk, 4);
    size_t start = room->size;
    enum outcome outcome = compressed ? inflate_snappy_block(chunk, room) : copy_plain(chunk, room);
    if (outcome != INFLATED)
        return outcome;
    uint32_t crc = ~crc32_iscsi((uint8_t *)room->data + start, (int)(room->size - start), ~0U);
    return (crc >> 15 | crc << 17) + 0xa282ead8 == masked ? INFLATED : CORRUPT;
}

static enum outcome inflate_snappy(struct text data, struct room *room)
{
    enum {
        COMPRESSED = 0,
        PLAIN = 1,
        FIRST_SKIPPABLE = 0x80
    };
    if (!has_prefix(data, TEXT(SNAPPY_MAGIC)))
        return inflate_snappy_block(data, room);

    enum outcome outcome = INFLATED;
    while (data.size && outcome == INFLATED) {
        if (data.size < 4 || little_endian(data.data) >> 8 > data.size - 4)
            return CORRUPT;
        uint8_t type = (uint8_t)data.data[0];
        struct text chunk = {data.data + 4, little_endian(data.data) >> 8};
        skip(&data, 4 + chunk.size);
        if (type == COMPRESSED || type == PLAIN)
            outcome = inflate_snappy_chunk(chunk, type == COMPRESSED, room);
        else if (type < FIRST_SKIPPABLE)
            outcome = CORRUPT;
    }
    return outcome;
}

static enum outcome inflate_lz4(struct text data, struct room *room)
{
    LZ4F_dctx *state;
    if (LZ4F_isError(LZ4F_createDecompressionContext(&state, LZ4F_VERSION)))
        return NO_MEMORY;
    size_t wanted;
    do {
        size_t read = data.size, written = room->capacity - room->size;
        wanted = LZ4F_decompress(state, room->data + room->size, &written, data.data, &read, NULL);
        skip(&data, read);
        room->size += written;
    } while (!wanted && data.size);
    LZ4F_freeDecompressionContext(state);
    if (!wanted)
        return INFLATED;
    return !LZ4F_isError(wanted) && room->size == room->capacity ? NO_ROOM : CORRUPT;
}

static const struct codec {
    const char *names[2];
    enum outcome (*inflate)(struct text data, struct room *room);
} codecs[] = {
    [COMPRESSION_NONE] = {{"identity", ""}, NULL},
    [COMPRESSION_GZIP] = {{"gzip", "x-gzip"}, inflate_gzip},
    [COMPRESSION_ZLIB] = {{"deflate", "zlib"}, inflate_zlib},
    [COMPRESSION_ZSTD] = {{"zstd"}, inflate_zstd},
    [COMPRESSION_SNAPPY] = {{"snappy", "x-snappy-framed"}, inflate_snappy},
    [COMPRESSION_LZ4] = {{"lz4"}, inflate_lz4},
};

struct error *compression_by_name(struct text name, enum compression *compression)
{
    name = text_trim(name);
    for (size_t i = 0; i < ARRAY_SIZE(codecs); i++) {
        for (size_t j = 0; j < ARRAY_SIZE(codecs[i].names) && codecs[i].names[j]; j++) {
            const char *known = codecs[i].names[j];
            if (strlen(known) == name.size &&
                (!name.size || !strncasecmp(known, name.data, name.size))) {
                *compression = (enum compression)i;
                return NULL;
            }
        }
    }
    name = text_truncate(name, 40);
    return error_new(ERROR_UNSUPPORTED,
                     "the compression \"%.*s\" is not supported; use gzip, deflate, zstd, snappy, "
                     "lz4 or none",
                     TEXT_ARGS(name));
}

enum compression compression_by_magic(struct text data)
{
    if (has_prefix(data, TEXT("\x1f\x8b")))
        return COMPRESSION_GZIP;
    if (has_prefix(data, TEXT("\x28\xb5\x2f\xfd")))
        return COMPRESSION_ZSTD;
    if (has_prefix(data, TEXT(SNAPPY_MAGIC)))
        return COMPRESSION_SNAPPY;
    if (has_prefix(data, TEXT("\x04\x22\x4d\x18")))
        return COMPRESSION_LZ4;
    bool is_zlib = data.size >= 2 && data.data[0] == 0x78 && !(data.data[1] & 0x20) &&
                   (0x7800 | (uint8_t)data.data[1]) % 31 == 0;
    return is_zlib ? COMPRESSION_ZLIB : COMPRESSION_NONE;
}

/* What the data says of its own size, if that is believable; otherwise a guess. */
static size_t first_capacity(enum compression compression, struct text data, size_t limit)
{
    uint64_t stated = 0;
    if (compression == COMPRESSION_GZIP && data.size >= 4)
        stated = little_endian(data.data + data.size - 4);
    else if (compression == COMPRESSION_ZSTD)
        stated = ZSTD_getFrameContentSize(data.data, data.size);
    bool is_believable = stated && stated <= limit && stated / 1024 <= data.size;
    return is_believable ? stated : MIN(6 * data.size + KIB, limit);
}

struct error *compression_inflate(struct arena *arena, enum compression compression,
                                  struct text data, size_t limit, struct text *plain)
{
    *plain = data;
    if (compression == COMPRESSION_NONE)
        return data.size > limit ? request_too_large(limit, "") : NULL;
    if (!data.size)
        return NULL;

    limit = MIN(limit, (size_t)INT_MAX); /* protobuf's own */
    for (size_t capacity = first_capacity(compression, data, limit);;
         capacity = MIN(4 * capacity, limit)) {
        struct room room = {.data = arena_alloc(arena, capacity), .capacity = capacity};
        if (!room.data)
            return arena_error(arena);
        enum outcome outcome = codecs[compression].inflate(data, &room);
        if (outcome == INFLATED) {
            *plain = (struct text){arena_resize(arena, room.data, capacity, room.size), room.size};
            return plain->data ? NULL : arena_error(arena);
        }
        arena_release(arena, room.data, capacity);
        if (outcome == NO_MEMORY)
            return error_no_memory();
        if (outcome == CORRUPT)
            return error_new(ERROR_INVALID, "the %s data is corrupt or cut short",
                             codecs[compression].names[0]);
        if (capacity == limit)
            return request_too_large(limit, " once inflated");
    }
}

struct error *compression_gzip(struct arena *arena, struct text plain, struct text *compressed)
{
    struct libdeflate_compressor *state = libdeflate_alloc_compressor(GZIP_LEVEL);
    if (!state)
        return error_no_memory();
    size_t capacity = libdeflate_gzip_compress_bound(state, plain.size), size = 0;
    char *data = arena_alloc(arena, capacity);
    if (data) {
        size = libdeflate_gzip_compress(state, plain.size ? plain.data : "", plain.size, data,
                                        capacity);
        data = arena_resize(arena, data, capacity, size);
    }
    libdeflate_free_compressor(state);
    *compressed = (struct text){data, size};
    return data ? NULL : arena_error(arena);
}

struct error *compression_zstd(struct arena *arena, struct text plain, int level,
                               struct text *compressed)
{
    size_t capacity = ZSTD_compressBound(plain.size);
    char *data = arena_alloc(arena, capacity);
    if (!data)
        return arena_error(arena);
    ZSTD_CCtx *context = zstd_take_compressor();
    if (!context)
        return error_no_memory();
    size_t size = ZSTD_compressCCtx(context, data, capacity, plain.data, plain.size, level);
    zstd_return_compressor(context);
    *compressed = (struct text){data, size};
    return ZSTD_isError(size) ? error_no_memory() : NULL;
}

struct error *request_too_large(size_t limit, const char *when)
{
    size_t unit = limit % MIB == 0 ? MIB : limit % KIB == 0 ? KIB : 1;
    return error_new(ERROR_TOO_LARGE,
                     "the request is larger than the limit of %zu %s%s (--max-request-size)",
                     limit / unit,
                     unit == MIB   ? "MiB"
                     : unit == KIB ? "KiB"
                                   : "bytes",
                     when);
}
