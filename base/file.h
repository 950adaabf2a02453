/* Files whose names come from outside, and small files that are read and written whole. */
#pragma once

#include "base/text.h"

#include <stdio.h>
#include <sys/stat.h>

/* Closing any descriptor of a file drops every POSIX lock that the process holds on it. SQLite's
 * locks are of that kind, and without them another client would delete the live WAL. So the store
 * is named here, once and before there are threads, and all other files are opened by file_open. */
void file_reserve_store(const char *path);
/* Whether this is that store, or one of the files beside it that SQLite keeps. */
bool file_is_of_store(const struct stat *file);
/* Opens for reading, with `flags` added. ERROR_USAGE for a file of the store, under any name. */
MUST_CHECK struct error *file_open(const char *path, int flags, int *descriptor);
/* The same, as a stream. */
MUST_CHECK struct error *file_open_stream(const char *path, FILE **stream);

/* The contents are terminated. ERROR_NOT_FOUND if there is no such file. */
MUST_CHECK struct error *file_read(struct arena *arena, const char *path, size_t limit,
                                   struct text *contents);
/* The same for a file that is open. `path` is for messages. */
MUST_CHECK struct error *file_read_opened(struct arena *arena, int file, const char *path,
                                          size_t limit, struct text *contents);
/* Makes or replaces a text file that only its owner may read. A crash leaves either one. */
MUST_CHECK struct error *file_replace(const char *path, struct text contents);
/* Has `fill` write a new file, that only its owner may read, under a temporary name. It gets the
 * name `path`, which must be free, once it is whole and synced. */
MUST_CHECK struct error *file_create_whole(const char *path,
                                           struct error *(*fill)(void *context, const char *path),
                                           void *context);
/* `file` with a suffix; beside the file itself, if that is a symbolic link. NULL on failure. */
MUST_CHECK char *path_beside_file(struct arena *arena, const char *file, const char *suffix);
/* Makes a file with no name, so that nothing is left behind: in TMPDIR if that is set, else beside
 * the file `beside` unless that is NULL or its folder is read-only, else in /var/tmp. */
MUST_CHECK struct error *file_open_temporary(const char *beside, int *descriptor);
