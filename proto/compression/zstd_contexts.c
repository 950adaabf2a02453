#include "proto/compression/zstd_contexts.h"

#include <stdatomic.h>

/* An inflater takes 0.1 MB, and a compressor up to 1.3. No budget pays for the spare ones. */
#define SPARE_INFLATERS 8
#define SPARE_COMPRESSORS 1

static _Atomic(void *) inflaters[SPARE_INFLATERS], compressors[SPARE_COMPRESSORS];

static void *take(_Atomic(void *) *spares, size_t count)
{
    void *context = NULL;
    for (size_t i = 0; !context && i < count; i++)
        context = atomic_exchange(&spares[i], NULL);
    return context;
}

/* Returns the one that there is no room for, if any. */
static void *keep(_Atomic(void *) *spares, size_t count, void *context)
{
    for (size_t i = 0; context && i < count; i++)
        context = atomic_exchange(&spares[i], context);
    return context;
}

ZSTD_DCtx *zstd_take_inflater(void)
{
    return take(inflaters, SPARE_INFLATERS) ?: ZSTD_createDCtx();
}

void zstd_return_inflater(ZSTD_DCtx *context)
{
    ZSTD_freeDCtx(keep(inflaters, SPARE_INFLATERS, context));
}

ZSTD_CCtx *zstd_take_compressor(void)
{
    return take(compressors, SPARE_COMPRESSORS) ?: ZSTD_createCCtx();
}

void zstd_return_compressor(ZSTD_CCtx *context)
{
    ZSTD_freeCCtx(keep(compressors, SPARE_COMPRESSORS, context));
}

/* SQLite unloads the extension with its last connection. */
__attribute__((destructor)) static void free_spares(void)
{
    for (ZSTD_DCtx *context; (context = take(inflaters, SPARE_INFLATERS));)
        ZSTD_freeDCtx(context);
    for (ZSTD_CCtx *context; (context = take(compressors, SPARE_COMPRESSORS));)
        ZSTD_freeCCtx(context);
}
