#include "model/search/key.h"

#include "base/buffer.h"
#include "base/containers/hash.h"

#include <ctype.h>

/* What a byte of a key becomes in its other spelling, or 0 if it continues a character. */
static char respell(char byte)
{
    return (byte & 0xc0) == 0x80 ? 0 : !(byte & 0x80) && isalnum(byte) ? byte : '_';
}

struct text key_with_underscores(struct arena *arena, struct text key)
{
    struct buffer spelling = {.arena = arena};
    for (size_t i = 0; i < key.size; i++) {
        char letter = respell(key.data[i]);
        buffer_append(&spelling, &letter, letter != 0);
    }
    return buffer_text(&spelling);
}

bool key_has_spelling(struct text key, struct text spelling)
{
    size_t at = 0;
    for (size_t i = 0; i < key.size; i++) {
        char letter = respell(key.data[i]);
        if (letter && (at == spelling.size || spelling.data[at++] != letter))
            return false;
    }
    return at == spelling.size;
}

int64_t key_spelling_hash(struct text key)
{
    char piece[64];
    size_t size = 0;
    uint64_t hash = 0;
    for (size_t i = 0; i < key.size; i++) {
        size += (piece[size] = respell(key.data[i])) != 0;
        if (size == sizeof(piece)) {
            hash = hash_bytes(piece, size, hash).low;
            size = 0;
        }
    }
    hash = hash_bytes(piece, size, hash).low >> (64 - KEY_SPELLING_BITS);
    return (int64_t)MAX(hash, 1);
}

unsigned value_hash(struct text value)
{
    return (unsigned)(hash_text(value).low % (1U << VALUE_HASH_BITS));
}

struct key_sources key_sources_of(struct text key)
{
    if (text_is(key, KEY_SERVICE_NAME))
        return (struct key_sources){0};
    if (!text_is(key, KEY_PROCESS_NAME))
        return (struct key_sources){{key}, 1, 1};
    return (struct key_sources){{key, TEXT("process.executable.name"),
                                 TEXT("process.executable.path"), TEXT("thread.name")},
                                .count = 4,
                                .overriding = 3};
}
