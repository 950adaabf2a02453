#include "proto/folded/folded.h"

#include "proto/compression/compression.h"
#include "proto/protobuf/wire.h"

#include <inttypes.h>

/* A node whose children are still to come. */
struct parent {
    uint64_t children;
    size_t path_size;
};

static bool take_varint(struct text *rest, uint64_t *number)
{
    const char *end = rest->data + rest->size, *after = wire_varint(rest->data, end, number);
    if (after)
        *rest = (struct text){after, (size_t)(end - after)};
    return after;
}

/* A node is its name behind a length, its own count, and the number of children that follow it. */
struct error *folded_from_tree(struct arena *arena, struct text tree, const char *separator,
                               size_t limit, struct text *folded)
{
    struct buffer path = {.arena = arena}, out = {.arena = arena};
    VECTOR(struct parent) parents = {0};
    while (tree.size && !out.failed) {
        uint64_t size, count, children;
        if (!take_varint(&tree, &size) || size > tree.size)
            break;
        path.size = parents.count ? vector_last(&parents)->path_size : 0;
        buffer_append_string(&path, path.size ? separator : "");
        buffer_append(&path, tree.data, size);
        tree = (struct text){tree.data + size, tree.size - size};
        if (!take_varint(&tree, &count) || !take_varint(&tree, &children))
            break;
        if (count) {
            buffer_append(&out, path.data, path.size);
            buffer_printf(&out, " %" PRIu64 "\n", count);
        }
        if (out.size > limit)
            return request_too_large(limit, " as folded stacks");

        if (parents.count && !--vector_last(&parents)->children)
            parents.count--;
        if (path.failed ||
            (children && !vector_push(arena, &parents, (struct parent){children, path.size})))
            return arena_error(arena);
        if (!parents.count && !tree.size) {
            *folded = buffer_text(&out);
            return buffer_error(&out);
        }
    }
    return out.failed ? buffer_error(&out) : error_new(ERROR_INVALID, "the tree is cut short");
}
