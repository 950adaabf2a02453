/* Content hashes of a batch's entries. They depend on nothing but the content, so every request and
 * every store agrees on them. The store keeps them: changing one needs a new format version.
 *
 * An empty entry has the zero hash, apart from resources, scopes and series. A set of attributes
 * has one hash in any order. A stack's hash is a sum over its frames, so that the hash of each of
 * its beginnings follows by subtraction. */
#pragma once

#include "model/batch.h"
#include "model/entry_kind.h"

#define ID_PREFIX_SIZE 5 /* bytes of an assigned profile id that come from the time */
#define PROFILE_ID_SIZE 16

struct profile_digest {
    struct hash series;
    struct hash content; /* all that was sent */
    /* Also the id that the profile gets if it has none. It then begins with the time, so that the
     * profiles of one window share an entry in the index of ids. */
    struct hash fingerprint;
    bool is_recognizable; /* it has a time, an id or timestamps, so a copy is a retry */
    const uint32_t *sets; /* for each sample, an index into the digest's `sets` */
    int64_t total;
    int64_t earliest, latest; /* of its timestamps */
    bool has_untimed;         /* some event has none, or there are no events */

    /* For a profile that comes from another store, where it arrived at this time; otherwise 0. */
    int64_t arrival;
    enum revision revision;

    /* Set by the writer, unless it is a retry: its key for store_delete, and its fingerprint, which
     * differs from the one above if it is not recognizable. */
    uint64_t stored_key;
    struct hash stored_fingerprint;
};

struct digest {
    struct batch *batch;
    /* By index in the batch. Those of ENTRY_SET are by index in `sets`. */
    VECTOR(struct hash) hashes[ENTRY_KINDS];
    VECTOR(struct indices) sets; /* the distinct attribute sets of samples */
    VECTOR(struct profile_digest) profiles;
    u32_vector leaf_names; /* for each stack, the string that names its leaf, or MAP_ABSENT */

    struct map sets_by_hash, keys_by_hash;
    u32_vector keys;     /* for each attribute, the first attribute with the same key */
    u64_vector last_use; /* for each such first attribute, the last set that had its key */
    uint64_t set_number;
};

/* Hashes the entries that were added to the batch's dictionary since the last call. Memory comes
 * from the batch's arena. */
MUST_CHECK struct error *digest_dictionary(struct digest *digest);
/* Then hashes the profiles, once, and sets their variants. */
MUST_CHECK struct error *digest_profiles(struct digest *digest);

/* `*repeats`, if given, says whether a key occurs twice. The batch then gets a warning. */
struct hash digest_set(struct digest *digest, struct indices attributes, bool *repeats);
struct hash digest_stack(const struct digest *digest, struct indices locations);
/* Includes the profile's variant, which its fingerprint does not. */
struct hash digest_series(struct digest *digest, const struct profile *profile);
struct hash digest_value(const struct value *value);

/* Equal profiles in one request are not retries, so each `copy` after number 0 gets its own. */
struct hash digest_fingerprint(const struct profile *profile, struct hash content, uint32_t copy);
/* What a store makes of the fingerprint of a profile that is not recognizable. */
struct hash digest_unique(struct hash fingerprint, uint64_t store, int64_t arrival, uint64_t key);

/* What a location adds to the hash of a stack, at `position` from the root. */
static inline struct hash digest_frame(const struct digest *digest, uint32_t location,
                                       size_t position)
{
    return hash_bytes(&digest->hashes[ENTRY_LOCATION].items[location], sizeof(struct hash),
                      position);
}

static inline struct hash hash_add(struct hash a, struct hash b)
{
    return (struct hash){a.low + b.low, a.high + b.high};
}

static inline struct hash hash_subtract(struct hash a, struct hash b)
{
    return (struct hash){a.low - b.low, a.high - b.high};
}

/* The hash of a string entry. */
static inline struct hash digest_text(struct text text)
{
    return text.size ? hash_text(text) : (struct hash){0};
}

/* A profile's key in the hash index, which needs all bits to be random. */
static inline struct hash digest_key(struct hash fingerprint)
{
    return hash_bytes(&fingerprint, sizeof(fingerprint), 0);
}

/* Of two hashes, in order. */
static inline struct hash hash_pair(struct hash first, struct hash second)
{
    return hash_bytes((const struct hash[]){first, second}, 2 * sizeof(struct hash), 0);
}
