/* The frames and names behind locations, which all threads of a query share.
 *
 * A frame is kept once, however many locations have it. The locations themselves are forgotten
 * whenever they grow too many. Entries never change. */
#pragma once

#include "query/source/numbering.h"
#include "query/source/parallel.h"

struct frame_entry {
    /* Strings. `stable_name` is the function alone (names.h), demangled, and without what changes
     * from run to run. */
    uint32_t name, stable_name, file, binary, build_id, type;
    int64_t line;
    bool named, inlined;
};

/* With less detail, a new build of a program adds fewer frames. */
enum frame_detail {
    FRAMES_WITH_LINES, /* only those without a name have a build id */
    FRAMES_WITHOUT_LINES,
    FRAMES_WITH_BUILD_IDS,
    FRAME_DETAILS,
};

/* At least one frame. Most have just one, and then `first` is that frame itself. */
struct location_entry {
    uint32_t first, count;
};

/* Zeroed is empty. */
struct location_table {
    struct numbering ids;
    VECTOR(struct location_entry) entries; /* by number */
    u32_vector frames;
    enum frame_detail detail; /* of the frames that frames_load gives it */
};

/* Its `count` frames, the outermost first. */
static inline const uint32_t *location_frames(const struct location_table *table,
                                              const struct location_entry *entry)
{
    return entry->count == 1 ? &entry->first : &table->frames.items[entry->first];
}

struct cache;

/* Fills in the entries that `table`, which grows in `arena`, lacks for its ids. What the cache does
 * not have is loaded. Threads may call it at once, and `share` says which of them this is. It takes
 * the cache's lock. */
MUST_CHECK struct error *frames_load(struct cache *cache, struct source_connection *source,
                                     struct thread_share share, struct arena *arena,
                                     struct location_table *table);
