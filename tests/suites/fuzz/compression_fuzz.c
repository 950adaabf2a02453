#include "tests/suites/fuzz/fuzz.h"

#include "proto/compression/compression.h"

struct error *fuzz(struct arena *arena, struct text input)
{
    enum compression compression = compression_by_magic(input);
    struct text plain;
    struct error *err = compression_inflate(arena, compression ? compression : COMPRESSION_SNAPPY,
                                            input, FUZZ_LIMIT, &plain);
    if (err)
        return err;
    assert(plain.size <= FUZZ_LIMIT);
    if (input.size)
        arena_release(arena, (void *)plain.data, plain.size);
    return NULL;
}
