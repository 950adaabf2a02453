/* A set of entries, at a bit for each id in the stretches that are in use. It keeps to a fixed
 * amount of memory: whenever that is full, its pages move to a sparse temporary file. */
#pragma once

#include "storage/format/entry.h"

#define MARK_PAGE_BITS 12

struct mark_page {
    uint64_t place; /* in the file, in pages */
    uint64_t words[(1 << MARK_PAGE_BITS) / 64];
};

struct live_set_options {
    size_t memory;      /* 0 is no limit */
    const char *beside; /* as in file_open_temporary */
};

/* Zeroed is empty, and has no limit. */
struct live_set {
    struct live_set_options options;
    struct arena arena;
    struct map by_place;
    VECTOR(struct mark_page) pages; /* these go before the file's */
    uint64_t count;

    bool has_file, has_peeked;
    int file;
    struct mark_page peeked; /* the file's page that was read last */
    int read_errno;
};

void live_set_init(struct live_set *live, struct live_set_options options);
/* Empties it. It may be used again. */
void live_set_clear(struct live_set *live);

MUST_CHECK struct error *live_set_add(struct live_set *live, enum entry_kind kind, uint64_t id);
/* False if the file cannot be read, so call live_set_check before acting on that answer. */
bool live_set_has(struct live_set *live, enum entry_kind kind, uint64_t id);
/* Whether a read has failed since the last call. */
MUST_CHECK struct error *live_set_check(struct live_set *live);
