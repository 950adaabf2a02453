/* The symbolizer's tables (symbols.sql). Functions that change them run inside store_transact. */
#pragma once

#include "storage/sqlite/database.h"

/* Its texts are terminated, and empty where the table has NULL. */
struct symbol_file {
    struct text path;
    int64_t stamp, size;
    struct text gnu, go, htlhash, supplement;
    int64_t quality;
    struct text layout;
    bool fresh;
    struct text problem; /* if there is one, the file is not to be used */
    bool direct;         /* from symbol_files_matching: it has one of the ids itself */
};

typedef VECTOR(struct symbol_file) symbol_file_vector;

/* These append to `files`. */
MUST_CHECK struct error *symbol_files_all(struct database *db, struct arena *arena,
                                          symbol_file_vector *files);
/* Those with one of the ids, and the other files of the same build: the best first. A GNU id also
 * matches an htlhash, since pprof has one field for both. */
MUST_CHECK struct error *symbol_files_matching(struct database *db, struct text gnu, struct text go,
                                               struct text htlhash, struct arena *arena,
                                               symbol_file_vector *files);
/* Those that are fresh, and the others that a fresh one may complete. */
MUST_CHECK struct error *symbol_files_near_fresh(struct database *db, struct arena *arena,
                                                 symbol_file_vector *files);

/* Adds a fresh file, in place of any at its path. */
MUST_CHECK struct error *symbol_files_put(struct database *db, const struct symbol_file *file);
MUST_CHECK struct error *symbol_files_remove(struct database *db, struct text path);
/* Leaves a file unused for a time that grows with each failure. The other files of its build are
 * marked fresh, so that they are tried. */
MUST_CHECK struct error *symbol_files_fail(struct database *db, struct text path,
                                           struct text problem, int64_t now);
/* Makes fresh the files whose time aside is over. */
MUST_CHECK struct error *symbol_files_retry(struct database *db, int64_t now);

struct symbol_progress {
    uint64_t cursor, last_location;
    int64_t servers;
    bool has_files, has_fresh, has_due_retries;
};

MUST_CHECK struct error *symbol_progress_read(struct database *db, int64_t now,
                                              struct symbol_progress *progress);
/* Every file has been tried on every location up to `cursor`. */
MUST_CHECK struct error *symbol_progress_advance(struct database *db, uint64_t cursor);
/* Other servers may know more: forgets the failed look-ups. */
MUST_CHECK struct error *symbol_progress_set_servers(struct database *db, int64_t servers);

/* A location that was sent without lines. */
struct bare_location {
    uint64_t id, mapping, address;
};

typedef VECTOR(struct bare_location) bare_location_vector;

/* Appends those with a mapping and an id in (after, last], in order. */
MUST_CHECK struct error *bare_locations_read(struct database *db, uint64_t after, uint64_t last,
                                             struct arena *arena, bare_location_vector *locations);

MUST_CHECK struct error *symbol_lookups_want(struct database *db, struct text gnu,
                                             uint64_t mapping);
/* The id that has waited longest among those that are due and have no file of `enough` quality.
 * Empty if there is none. */
MUST_CHECK struct error *symbol_lookups_next(struct database *db, int64_t now, int64_t enough,
                                             struct arena *arena, struct text *gnu);
/* Puts off the next try, for a time that grows with each. `problem` may be empty. */
MUST_CHECK struct error *symbol_lookups_defer(struct database *db, struct text gnu,
                                              struct text problem, int64_t now);
/* Why the last try failed, or empty. */
MUST_CHECK struct error *symbol_lookups_problem(struct database *db, struct text gnu,
                                                struct arena *arena, struct text *problem);
/* Drops those whose mapping was collected. */
MUST_CHECK struct error *symbol_lookups_prune(struct database *db);
