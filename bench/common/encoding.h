/* The compressions that a Collector can send. */
#pragma once

#include "base/buffer.h"

#define ENCODING_NAMES "none, gzip, deflate, zstd, snappy or lz4"

struct encoding {
    const char *name;
    const char *http_name; /* for Content-Encoding */
    /* Appends to `out`. */
    void (*compress)(struct text plain, struct buffer *out);
};

/* Fails on an unknown name. */
const struct encoding *encoding_find(const char *name);
/* Replaces the contents of `out`, and returns them. */
struct text encoding_apply(const struct encoding *encoding, struct text plain, struct buffer *out);
