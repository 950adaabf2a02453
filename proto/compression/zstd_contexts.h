/* zstd's contexts, kept from call to call. A new one asks the processor for its features, which on
 * a virtual machine takes longer than a small frame does. Callable from any thread. */
#pragma once

#include <zstd.h>

/* NULL if there is no memory. Each is given back after use. */
ZSTD_DCtx *zstd_take_inflater(void);
void zstd_return_inflater(ZSTD_DCtx *context);
ZSTD_CCtx *zstd_take_compressor(void);
void zstd_return_compressor(ZSTD_CCtx *context);
