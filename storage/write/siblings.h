/* What profiles with the same time mean for each other.
 *
 * Siblings are profiles of one family, time and duration: Go sends each CPU profile as both samples
 * and nanoseconds. Those below the highest rank are redundant, so that a kind counts nothing twice.
 * Profiles of one stream and time, but of different durations, may be cumulative dumps.
 *
 * The stored profiles of a time are found through the index of times alone, and compared here, so
 * the cost does not follow the size of the store, nor the result a query plan. */
#pragma once

#include "storage/write/dumps.h"
#include "storage/write/series_meaning.h"

/* What these rules know of a profile. */
struct sibling {
    uint64_t profile; /* its first part, once it has one */
    uint64_t family, stream;
    int64_t time; /* its window's */
    uint64_t duration;
    enum rank rank;
    bool dated, redundant;
    bool is_dump;         /* it is known to be cumulative */
    bool may_share_start; /* it is cumulative if another has its stream and time */
    bool first_is_baseline;
};

typedef VECTOR(struct sibling) sibling_vector;

/* The profiles of some times. Zeroed is empty. */
struct siblings {
    struct arena arena;
    struct map times;                 /* those whose stored profiles are all here */
    struct map groups_by_key, starts; /* to indices into `groups` and `members` */
    VECTOR(struct sibling_group) groups;
    VECTOR(struct sibling_member) members;
};

void siblings_clear(struct siblings *siblings);

struct sibling sibling_of(const struct series_meaning *meaning, const struct window *window);

/* Appends the stored profiles of a time, and as one with no id, each baseline that starts then.
 * Sets `*is_partial` if an upgrade has yet to say what some of them mean. */
MUST_CHECK struct error *siblings_read(struct database *db, int64_t time, struct arena *arena,
                                       sibling_vector *stored, bool *is_partial);

/* Says that the profile is or will be stored. Those added so far that it outranks become redundant.
 * With that said of all that arrive together, none of them needs to be amended. */
MUST_CHECK struct error *siblings_expect(struct siblings *siblings, struct amender *amender,
                                         const struct sibling *profile);
/* For a profile that was expected. */
bool siblings_outrank(const struct siblings *siblings, const struct sibling *profile);
/* Adds an expected profile that has its id. Unless `dumps` is NULL, appends to it, in `arena`, what
 * must then go to dumps_add_all. */
MUST_CHECK struct error *siblings_add(struct siblings *siblings, const struct sibling *profile,
                                      struct arena *arena, dump_vector *dumps);
