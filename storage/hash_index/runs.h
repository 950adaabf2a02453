/* The part of the hash index that is on disk. A run is written once, in order of hash, so it costs
 * no random writes. Runs of like size are merged, and a Bloom filter in memory spares most look-ups
 * the read. A merge moves entries a slice at a time, so at every commit each is in exactly one run.
 */
#pragma once

#include "storage/hash_index/id_table.h"
#include "storage/sqlite/database.h"

typedef VECTOR(struct id_slot) slot_vector;

struct run {
    int64_t id;
    unsigned bits;  /* it has 2^bits buckets */
    unsigned width; /* bytes of an entry's id and tag */
    uint64_t entries;
    uint64_t locations_end; /* its stacks have only locations with lower ids */
    uint64_t *filter;
    size_t filter_words;
    uint64_t unfiltered_buckets; /* the first so many are not in the filter yet */

    bool is_merging; /* a source of the merge in progress */
    bool is_stale;   /* to be rewritten without its dead entries */
};

struct runs {
    struct database *db;
    size_t filter_bytes; /* about what the filters may take */
    size_t step_entries; /* about how many a step moves */
    struct arena arena;
    VECTOR(struct run) list;
    struct {
        int64_t output; /* 0 if there is no merge in progress */
        unsigned slice_bits;
        uint64_t slice;
    } merge;
};

/* Fills the filters for a bounded time, and leaves the rest to runs_step. */
MUST_CHECK struct error *runs_load(struct runs *runs, uint64_t locations_end);
void runs_deinit(struct runs *runs);
uint64_t runs_entries(const struct runs *runs);

/* Calls `found` for each entry with this hash, until it sets `*stop`. An entry that was deleted and
 * came back has several. `location` is 0, or for a stack the id of any of its locations: the runs
 * that are older than that are not looked at. */
MUST_CHECK struct error *runs_find(struct runs *runs, struct hash hash, uint64_t location,
                                   struct error *(*found)(void *, struct id_slot, bool *stop),
                                   void *context);

/* The lowest such `location` that rules out every run without a filter; 0 if there is none. */
uint64_t runs_unfiltered_end(const struct runs *runs);

/* Writes the slots as a new run, and ends the transaction that the caller began. */
MUST_CHECK struct error *runs_add(struct runs *runs, const slot_vector *slots,
                                  uint64_t locations_end);

/* Has later steps rewrite every run without the entries that they are told are dead. */
void runs_mark_stale(struct runs *runs, bool stale);
bool runs_are_stale(const struct runs *runs);

/* Fills a little of a filter, or else merges a little, in a transaction of its own. Sets `*worked`
 * if it did either. */
MUST_CHECK struct error *runs_step(struct runs *runs,
                                   struct error *(*drop_dead)(void *, slot_vector *), void *context,
                                   bool *worked);
