#include "symbols/build_ids.h"

#include "model/meaning.h"

#include <ctype.h>
#include <endian.h>
#include <gnutls/crypto.h>
#include <stdio.h>

enum {
    SHORTEST_GNU_ID = 8, /* bytes: lld's fastest kind */
    SHA1_SIZE = 20,
    SHORTEST_GO_ID = 20,
    HTLHASH_BYTES = HTLHASH_SIZE / 2,
    HTLHASH_END = 4096, /* bytes from each end of the file */
};

static void write_hex(struct text bytes, char *hex)
{
    for (size_t i = 0; i < bytes.size; i++)
        snprintf(hex + 2 * i, 3, "%02x", (unsigned char)bytes.data[i]);
}

void gnu_id_from_bytes(struct text bytes, char id[GNU_ID_SIZE])
{
    /* perf pads the shorter kinds with zeros to the length of a SHA-1. */
    if (bytes.size == SHA1_SIZE)
        while (bytes.size && text_is_all_zero((struct text){bytes.data + bytes.size - 4, 4}))
            bytes.size -= 4;
    if (bytes.size >= SHORTEST_GNU_ID && bytes.size <= GNU_ID_SIZE / 2 && !text_is_all_zero(bytes))
        write_hex(bytes, id);
}

/* The Go toolchain joins hashes with slashes. Bazel gives every binary the id "redacted". */
void go_id_from_text(struct text text, char id[GO_ID_SIZE])
{
    if (text.size < SHORTEST_GO_ID || text.size >= GO_ID_SIZE || !memchr(text.data, '/', text.size))
        return;
    for (size_t i = 0; i < text.size; i++)
        if (!isalnum((unsigned char)text.data[i]) && !(text.data[i] && strchr("/_-", text.data[i])))
            return;
    snprintf(id, GO_ID_SIZE, "%.*s", TEXT_ARGS(text));
}

void htlhash_from_contents(struct text contents, char id[HTLHASH_SIZE])
{
    size_t end = MIN(contents.size, (size_t)HTLHASH_END);
    uint64_t size = htobe64(contents.size);
    char input[2 * (size_t)HTLHASH_END + sizeof(size)], digest[32];
    memcpy(input, contents.data, end);
    memcpy(input + end, contents.data + contents.size - end, end);
    memcpy(input + 2 * end, &size, sizeof(size));
    if (!gnutls_hash_fast(GNUTLS_DIG_SHA256, input, 2 * end + sizeof(size), digest))
        write_hex((struct text){digest, HTLHASH_BYTES}, id);
}

/* Empty unless `hex` is hexadecimal and fits. */
static struct text decode(struct text hex, char room[GO_ID_SIZE])
{
    bool valid = hex.size / 2 <= GO_ID_SIZE && text_from_hex(hex, room);
    return (struct text){room, valid ? hex.size / 2 : 0};
}

struct build_ids build_ids_parse(struct text id)
{
    struct build_ids ids = {0};
    char room[GO_ID_SIZE];
    struct text bytes = decode(id, room);
    go_id_from_text(bytes.size ? bytes : id, ids.go); /* some tools send it in hex */
    if (!*ids.go)
        gnu_id_from_bytes(bytes, ids.gnu);
    return ids;
}

struct build_ids build_ids_of_mapping(const struct batch *batch, const struct mapping *mapping)
{
    /* A profile that came as pprof has its id under this key, whatever kind of id it is. */
    struct build_ids ids =
        build_ids_parse(batch_find_string(batch, mapping->attributes, BUILD_ID_KEY("gnu")));
    const struct value *raw = batch_find(batch, mapping->attributes, BUILD_ID_KEY("gnu"));
    if (raw && raw->type == VALUE_BYTES)
        gnu_id_from_bytes(raw->text, ids.gnu);
    go_id_from_text(batch_find_string(batch, mapping->attributes, BUILD_ID_KEY("go")), ids.go);

    struct text sent = batch_find_string(batch, mapping->attributes, BUILD_ID_KEY("htlhash"));
    if (!sent.size)
        sent = batch_find_string(batch, mapping->attributes, BUILD_ID_KEY("profiling"));
    char room[GO_ID_SIZE];
    struct text bytes = decode(sent, room);
    if (bytes.size == HTLHASH_BYTES && !text_is_all_zero(bytes))
        write_hex(bytes, ids.htlhash);
    return ids;
}

const char *build_ids_first(const struct build_ids *ids)
{
    return *ids->gnu ? ids->gnu : *ids->go ? ids->go : ids->htlhash;
}
