#include "storage/index/varints.h"

#include "proto/compression/compression.h"
#include "storage/sqlite/database.h"

struct error *varints_compress(const struct buffer *plain, struct text *blob)
{
    struct error *err = buffer_error(plain);
    return err ? err
               : compression_zstd(plain->arena, (struct text){plain->data, plain->size}, 1, blob);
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
