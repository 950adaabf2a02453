/* Classes of attribute sets that a query cannot tell apart, such as all with one thread's name and
 * any request id. The first set of a class stands for it. A store's own ids, which are dense, take
 * little more than a byte each. */
#pragma once

#include "query/source/numbering.h"

struct set_aliases {
    u64_vector first_sets;  /* of each class */
    unsigned page_bits;     /* ids that differ only in these low bits share a page */
    struct numbering pages; /* of ids without those bits */
    /* For each id of each page, its class plus 1, or 0. They widen when the classes need it. */
    VECTOR(uint8_t) narrow;
    u32_vector wide;
};

/* Hashes have no neighbours to share a page with. */
static inline struct set_aliases set_aliases_for(bool ids_are_hashes)
{
    return (struct set_aliases){.page_bits = ids_are_hashes ? 0 : 6};
}

static inline size_t set_aliases_cell(const struct set_aliases *aliases, size_t page, uint64_t set)
{
    return page << aliases->page_bits | (set & ((1U << aliases->page_bits) - 1));
}

/* The number of a set's class, or ID_ABSENT. */
static inline uint32_t set_aliases_class(const struct set_aliases *aliases, uint64_t set)
{
    uint32_t page = numbering_find(&aliases->pages, set >> aliases->page_bits);
    if (page == ID_ABSENT)
        return ID_ABSENT;
    size_t at = set_aliases_cell(aliases, page, set);
    return (aliases->wide.count ? aliases->wide.items[at] : aliases->narrow.items[at]) - 1U;
}

/* The set that stands for this one. `aliases` may be NULL. */
static inline uint64_t set_aliases_resolve(const struct set_aliases *aliases, uint64_t set)
{
    uint32_t class = aliases ? set_aliases_class(aliases, set) : ID_ABSENT;
    return class == ID_ABSENT ? set : aliases->first_sets.items[class];
}

/* Puts a set in a class, or with the next number, starts one. False on failure. */
MUST_CHECK bool set_aliases_add(struct arena *arena, struct set_aliases *aliases, uint64_t set,
                                uint32_t class);
