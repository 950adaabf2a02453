/* Loads some locations into a batch that then is thrown away, and turns them into the cache's
 * frames. */
#pragma once

#include "base/buffer.h"
#include "query/engine/cache.h"

/* The cache's strings for a mapping. */
struct mapping_names {
    uint32_t binary, build_id;
    bool is_known;
};

/* Zeroed but for `cache` and the arena's budget at first. It must stay in place. */
struct frame_loader {
    struct cache *cache;
    struct arena arena;
    u32_vector frames; /* of the location that was converted last, the outermost first */

    struct batch batch;
    uint32_t *indices; /* in the batch, for each location that was asked for */
    /* What a function gives to each of its frames, by the index that lines have. */
    VECTOR(struct frame_entry) functions;
    u32_vector strings; /* the cache's number for each of the batch's, or 0 */
    VECTOR(struct mapping_names) mappings;
    struct indices last_attributes; /* of a location, and the frame type that they state */
    uint32_t last_type;
    struct buffer name;
};

void frame_loader_deinit(struct frame_loader *loader);

/* Call it once. It takes the cache's lock. */
MUST_CHECK struct error *frame_loader_read(struct frame_loader *loader,
                                           struct source_connection *source, const u64_vector *ids);
/* Fills `frames` for the location at this position in those ids. The caller has the cache's lock.
 */
MUST_CHECK struct error *frame_loader_convert(struct frame_loader *loader, size_t position,
                                              enum frame_detail detail);
