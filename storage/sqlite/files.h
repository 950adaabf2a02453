/* The writer's hold on a database's files. SQLite goes on writing to a file that was removed or
 * replaced, where nobody will ever read it, so this tells when that has happened. */
#pragma once

#include "storage/sqlite/database.h"

#include <sys/types.h>

enum database_file {
    FILE_MAIN,
    FILE_WAL,
    FILE_WAL_INDEX,
    FILE_COUNT,
};

struct files {
    struct database *db;
    int descriptor; /* of the main file */
    struct {
        const char *path;
        dev_t device;
        ino_t inode;
    } held[FILE_COUNT];
    uint32_t change_counter; /* the highest that the main file's header has had */
    struct error *loss;
};

/* Puts the database in WAL mode. `descriptor` stays the caller's. */
MUST_CHECK struct error *files_init(struct files *files, struct database *db, int descriptor);
/* Fails with ERROR_UNAVAILABLE once a file is not the one that was opened, and from then on. */
MUST_CHECK struct error *files_verify(struct files *files);
/* Before the connection is closed. Unless a reader is at work, it leaves the main file alone in
 * SQLite's plain mode, which can be read where no WAL can be made. Accepts a zeroed one. */
void files_deinit(struct files *files);
