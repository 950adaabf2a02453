/* 128-bit hashes (XXH3). They are wide enough to stand for what was hashed. */
#pragma once

#include "base/text.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct hash {
    uint64_t low, high;
};

static inline struct hash hash_bytes(const void *data, size_t size, uint64_t seed)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(data, size, seed);
    return (struct hash){hash.low64, hash.high64};
}

static inline struct hash hash_text(struct text text)
{
    return hash_bytes(text.data, text.size, 0);
}

/* The hash of a list of texts that is one longer. */
static inline struct hash hash_extend(struct hash hash, struct text text)
{
    struct hash both[] = {hash, hash_text(text)};
    return hash_bytes(both, sizeof(both), 0);
}

static inline bool hash_equal(struct hash a, struct hash b)
{
    return a.low == b.low && a.high == b.high;
}

static inline bool hash_is_zero(struct hash hash)
{
    return !(hash.low | hash.high);
}
