/* The writing side of a store. One process holds a file at a time, and one thread at a time calls
 * the functions that take a `struct store`. Readers (reader.h) never wait for it. */
#pragma once

#include "model/batch.h"
#include "model/entry_kind.h"
#include "storage/upkeep/handover.h"
#include "storage/upkeep/health.h"

struct store_options {
    const char *path;
    size_t memory;     /* for the dictionary's caches and SQLite's; taken as needed */
    int64_t retention; /* how long a profile stays after its arrival; 0 is for ever */
    uint64_t max_size; /* of all the store's files together; 0 is no limit */
    /* If set, how long history is kept from now on; otherwise, as the store remembers. */
    const int64_t *history;
    /* store_maintain will be called for a long time, so it scrubs, and finishes a long upgrade. */
    bool works_in_background;
};

struct store;

/* Creates the file if need be, or upgrades it. ERROR_BUSY if another process holds it. A foreign or
 * newer file is refused and left untouched. */
MUST_CHECK struct error *store_open(const struct store_options *options, struct store **store);
/* Accepts NULL. */
void store_close(struct store *store);

/* One batch on its way in. */
struct store_write {
    struct digest *digest;     /* from store_prepare */
    struct error *error;       /* the caller's to destroy; if set, nothing of the batch is stored */
    size_t stored, duplicates; /* profiles */
};

/* Does the part of storing that needs no store, in the batch's arena, on any thread. It may add a
 * warning to the batch, which must stay unchanged and in place until it is written. */
MUST_CHECK struct error *store_prepare(struct batch *batch, struct store_write *write);

/* Stores the batches, in one synced commit where it can, and sets each one's outcome. Every error
 * is UNAVAILABLE, apart from TOO_LARGE for a batch that can never fit `max_size`. */
void store_write(struct store *store, struct store_write *const *writes, size_t count);

/* Does some upkeep, if any is due: retention, collection, index merges, checkpoints.
 * Call it after each write and every second or so. While it sets `*more`, call it again, in turn
 * with writes. */
MUST_CHECK struct error *store_maintain(struct store *store, bool *more);

/* Deletes whole profiles, named by `part.profile` (scan.h), in one commit. Those that are gone are
 * skipped. It stops early when its time for one step is up: `*done` of them were dealt with.
 * store_maintain then gives the space back. */
MUST_CHECK struct error *store_delete(struct store *store, const uint64_t *profiles, size_t count,
                                      size_t *done);

/* The id of a dictionary entry by its hash (model/digest.h), or 0. */
MUST_CHECK struct error *store_find(struct store *store, enum entry_kind kind, struct hash hash,
                                    uint64_t *id);

/* Gives stored locations the lines that were found for them, in one commit: `locations[i]` gets
 * those of `names->locations.items[i + 1]`, unless it is gone or has lines of a higher `quality`.
 */
MUST_CHECK struct error *store_name_locations(struct store *store, struct batch *names,
                                              const uint64_t *locations, int quality);

/* Runs `change` in one commit, with a dictionary (write/dictionary.h) that adds the digest's
 * entries as they are asked for. It may run twice. */
struct dictionary;
MUST_CHECK struct error *store_with_dictionary(struct store *store, struct digest *digest,
                                               struct error *(*change)(struct dictionary *, void *),
                                               void *context);

/* Runs `change` in one synced transaction, for tables that belong to another module. */
struct database;
MUST_CHECK struct error *store_transact(struct store *store,
                                        struct error *(*change)(struct database *, void *),
                                        void *context);

/* The same for the tables of summaries (summary/changes.h), which upkeep then looks at. */
MUST_CHECK struct error *store_change_summaries(struct store *store,
                                                struct error *(*change)(struct database *, void *),
                                                void *context);

/* Goes on erasing from history, in one short commit. store_maintain then gives the space back. */
struct erasure;
MUST_CHECK struct error *store_erase_history(struct store *store, struct erasure *erasure);

/* Keeps retention and the size limit from deleting profiles from this one on. At the limit, writes
 * are then refused. UINT64_MAX, as at first, pins nothing. */
void store_pin(struct store *store, uint64_t profile);

struct store_stats {
    uint64_t commits;
    int64_t commit_time;   /* in all */
    uint64_t expired;      /* profiles that retention or the size limit dropped */
    uint64_t collected;    /* dictionary entries that nothing used any more */
    size_t memory;         /* in use */
    int64_t wal_stuck_for; /* how long a reader has kept the WAL from being emptied, or 0 */
    bool paused;           /* writes are refused for lack of space */
    struct health health;
    struct store_handover handover;
};

struct store_stats store_stats(const struct store *store);
