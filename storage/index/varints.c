#include "storage/index/varints.h"

#include "proto/compression/compression.h"
#include "storage/sqlite/database.h"

#include <zstd.h>

struct error *varints_compress(const struct buffer *plain, struct text *blob)
{
    size_t capacity = ZSTD_compressBound(plain->size);
    char *data = plain->failed ? NULL : arena_alloc(plain->arena, capacity);
    if (!data)
        return arena_error(plain->arena);
    size_t size = ZSTD_compress(data, capacity, plain->data, plain->size, 1);
    *blob = (struct text){data, size};
    return ZSTD_isError(size) ? error_no_memory() : NULL;
}

struct error *varints_inflate(struct arena *arena, struct text blob, struct wire *in)
{
    *in = (struct wire){0};
    struct error *err = compression_inflate(arena, COMPRESSION_ZSTD, blob, SIZE_MAX, &in->rest);
    if (!err || err->code != ERROR_INVALID)
        return err;
    error_destroy(err);
    return database_damaged("an index", 0);
}
